// The folders whose files are checkpoints. Training code writes there, so no symlink is followed but those
// that lead into the job's own scratch folder.
#pragma once

#include <ffdl/checkpoint/generations/listing.h>
#include <ffdl/protocol/agent.h>
#include <ffdl/protocol/setup.h>

struct root {
    char *name; // below the results
    char *path; // on the disk
};

struct folders {
    LIST_OF(struct root) roots; // $CHECKPOINT_DIR, checkpoint.paths, and then the links of the last scan
    size_t fixed;               // all but those
    struct texts path_names;
    const char *job_dir;
    bool is_remote;   // other machines write there too
    bool keeps_modes; // what is restored need not be opened to all
    char *obstacle;   // of the last scan: why something is left out
};

// `changed` is when, in nanoseconds.
typedef bool folders_visit(void *context, const struct entry *entry, int64_t changed, struct error *error);

void folders_init(struct folders *folders, const struct helper_setup *setup, const char *job_dir,
                  bool paths_are_linked);
bool folders_scan(struct folders *folders, bool follows_links, folders_visit *visit, void *context,
                  struct error *error);
char *folders_locate(const struct folders *folders, const char *name); // NULL if it is in none
char *folders_name(const struct folders *folders, const char *path);   // the reverse
int folders_open_file(const struct folders *folders, const char *name, struct stat *status,
                      struct error *error);
uint64_t version_of(const char *name, const struct stat *status);
