// Schedules many files' transfers over one pool of connections, for any protocol. Older files go first, so
// that few are ever half done.
#pragma once

#include <ffdl/store.h>
#include <ffdl/store/checksum.h>
#include <ffdl/store/http.h>

#define PARALLEL_PARTS 8 // of one file

// The start of each kind's own struct. Its fields are those of struct object_item, with texts of its own.
struct transfer {
    struct batch *batch;
    char *key, *path, *etag;
    int64_t size, modified;
    bool is_listed;
    char *version;
    size_t tag;
    char *if_etag, *label, *source; // `source` is also what an upload extends
    char *source_etag;              // if it is known, with the size, label and checksum
    char *scratch, *guard;
    char checksum[ETAG_SIZE];
    int descriptor;
    bool may_grow, may_resend;
    int load; // as it was admitted
    struct transfer *prev, *next;
};

struct transfer_kind {
    size_t size; // of its struct, which starts zeroed
    enum io_progress (*advance)(struct transfer *file, struct error *error);
    void (*release)(struct transfer *file);
};

struct batch {
    struct connection_pool *pool;
    const struct transfer_kind *kind;
    size_t most_files; // at once
    int root;          // of downloads
    // Fills in the file, or leaves its key NULL at the end.
    bool (*next)(void *context, struct transfer *file, struct error *error);
    // `error` says why a file is not done. False ends the batch, as does any failure without this callback.
    bool (*ended)(void *context, const struct transfer *file, bool is_done, struct error *error);
    void *context;

    // What the transfers share.
    int load;           // of the requests in flight
    int64_t sum_budget; // bytes that may be summed before the pool runs again
    unsigned char *scratch;
    int sum_threads;
};

bool batch_run(struct batch *batch, struct error *error);
// The same, for an object store whose keys are below `prefix`. It sets the callbacks, provides the scratch
// memory for checksums, and counts the observer's progress from 0.
bool batch_transfer_objects(struct batch *batch, enum object_direction direction,
                            const struct object_batch *objects, const char *prefix, struct error *error);
char *object_full_key(const char *prefix, const char *key); // an empty key stays empty, and so is refused
// A request that moves `length` bytes takes room while it lasts.
bool batch_take_room(struct batch *batch, int64_t length);
void batch_return_room(struct batch *batch, int64_t length);
