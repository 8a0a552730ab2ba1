// A local copy of a job's event files. They only grow, and TensorBoard keeps them open, so each is extended
// in place by what it lacks, from wherever that comes. Names come from training code, and are not trusted.
#pragma once

#include <ffdl/export.h>

#define EVENT_FILE_PREFIX "events.out.tfevents"
#define MIRROR_FILE_LIMIT 10000
#define MIRROR_BYTE_LIMIT ((int64_t)16 << 30)

struct mirror {
    int root;
    int64_t files, bytes; // that this run has added
    bool has_any;
    struct texts warnings; // that have been given
};

// One stream of files into a mirror. Zero but for the first two to begin with.
struct mirror_feed {
    struct mirror *mirror;
    struct texts tops; // folders that paths may begin with, and that are left out of the local ones
    bool is_open;
    int file;
    int64_t offset, held; // of the next byte that comes; the local file's size
};

struct export_sink mirror_sink(struct mirror_feed *feed);
void mirror_feed_close(struct mirror_feed *feed); // it can be used again
