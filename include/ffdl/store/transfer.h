// Schedules a batch's files over the connections. Older files go first, so that few are ever half done.
#pragma once

#include <ffdl/store.h>
#include <ffdl/store/checksum.h>
#include <ffdl/store/http.h>

#define PARALLEL_PARTS 8 // of one file

enum io_progress { IO_WAITING, IO_DONE, IO_FAILED };

struct batch_run {
    struct s3_bucket *bucket;
    int root;
    int load;           // of the requests in flight
    int64_t sum_budget; // bytes that may be summed before the pool runs again
    unsigned char *scratch;
    int sum_threads;
    enum { PADDING_UNKNOWN, PADDING_ABSENT, PADDING_PRESENT } padding;
    const struct padded *padder; // who is looking for it, or sending it
    int padded_files;
};

// The start of each direction's own struct.
struct transfer {
    struct batch_run *run;
    char *key, *path, *etag;
    int64_t size, modified;
    bool is_folder, is_listed;
    char *version_query;
    size_t tag;
    char *if_etag, *label, *source; // `source` is also what an upload extends
    char *source_etag;              // if it is known, with the size, label and checksum
    char *scratch;
    char checksum[ETAG_SIZE];
    int descriptor;
    bool may_grow, may_resend;
    struct transfer *prev, *next;
};

struct transfer_kind {
    size_t file_size;
    enum io_progress (*advance)(struct transfer *file, struct error *error);
    void (*release)(struct transfer *file);
};

// Where the files come from, and who learns what became of them.
struct batch_feed {
    // Fills in the file with texts of its own, or leaves its key NULL at the end.
    bool (*next)(void *context, struct transfer *file, struct error *error);
    // `error` says why a file is not done. False ends the batch.
    bool (*ended)(void *context, const struct transfer *file, bool is_done, struct error *error);
    void *context;
    int root;
};

bool batch_transfer(struct s3_bucket *bucket, const struct batch_feed *feed,
                    const struct transfer_kind *direction, struct error *error);
// A request that moves `length` bytes takes room while it lasts.
bool batch_take_room(struct batch_run *run, int64_t length);
void batch_return_room(struct batch_run *run, int64_t length);
