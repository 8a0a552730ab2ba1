// What every load and upload works with: the job's stores, progress and retries, and free space. Errors carry
// an `enum store_failure`.
#pragma once

#include <ffdl/helper/storage/session/options.h>
#include <ffdl/helper/storage/session/paths.h>

// What storing results remembers from one round to the next. A helper that restarts can do without.
struct upload_state {
    int64_t begun_attempt;  // for which earlier ones have been fenced
    int64_t warned_attempt; // of checkpoints in the working folder
    int64_t receipt;        // the attempt for which one has been left
    bool knows_peers, has_peers;
    bool has_one_list, is_list_current; // in the bucket
    bool has_finished;                  // it has told its peers so
    bool has_warned_of_refusal;
};

// Of the input that is being copied.
struct disk_use {
    bool is_in_pod;        // it goes to an emptyDir
    bool may_come;         // it has failed for lack of room that another node, or a later time, may have
    int64_t input_bytes;   // that it adds to the pod's disk
    int64_t earlier_bytes; // that other inputs have added
};

struct storage {
    struct storage_options options;
    const struct helper_setup *setup;
    char *pod;    // "learner-1", by its ordinal: names its receipts and probes
    char *member; // the same by its rank, or its last one: names its log folder and its results
    struct membership membership; // in a pod that takes ranks

    struct store_observer progress;
    struct object_store *results; // see results_store
    bool lacks_store;             // it is deferred, and has not been given
    int64_t marked_attempt;       // in a store that was deferred, by this process

    struct transfer transfer;
    int64_t earlier_bytes; // of the transfer, moved by store calls that have returned
    int64_t rate_time, rate_bytes;
    struct disk_use disk_use;
    bool is_retrying;
    bool is_explained; // the last failure names its source already
    struct upload_state upload_state;
    int64_t refused_until; // when the last upload is given up, once the bucket has refused it
    int64_t versions_due;  // when old versions are next deleted while the command runs; -1: it is refused
    bool is_store_down;    // the last flush waited for it in vain
};

// ---- progress.c: progress, retries and cancellation

void storage_begin_call(struct storage *storage, int64_t patience);
// Ends a public call: clears what the observer was told, and turns a failure into a trouble.
bool storage_end_call(struct storage *storage, bool succeeded, const char *reason, const struct error *error,
                      struct trouble *trouble);
// The transfer that is awaited, or NULL.
void storage_announce(struct storage *storage, const char *what, int64_t total_bytes);
void storage_set_waiting(struct storage *storage, const char *reason, const char *message);
// For status.warnings. A later one of the same reason replaces it.
PRINTF_LIKE(3) void storage_warn(struct storage *storage, const char *reason, const char *format, ...);
bool storage_goes_on(struct storage *storage, struct error *error); // false once cancelled
bool storage_pause(struct storage *storage, int64_t duration, struct error *error);
// After a failure: whether it passes, and the pause before the next try was not cancelled.
bool storage_may_retry(struct storage *storage, struct error *error);

// ---- stores.c

const char *source_name(const struct source *source);
struct object_store *source_open_store(struct storage *storage, const struct source *source,
                                       const char *prefix, struct error *error);
// Says in which source a call failed, and what to do about it. Returns false.
bool source_explain(const struct source *source, const char *activity, struct error *error);

bool has_results_bucket(const struct storage *storage);  // that may be used
bool has_private_results(const struct storage *storage); // a $RESULT_DIR of this pod alone, which is uploaded
bool runs_command(const struct storage *storage);        // it is no load or store pod
bool is_first_learner(const struct storage *storage);
struct object_store *open_results_store(struct storage *storage, struct error *error); // a new handle
struct object_store *results_store(struct storage *storage, struct error *error);      // stays open
int open_results_folder(const struct storage *storage, struct error *error);
int open_state_folder(const struct storage *storage, struct error *error);

// ---- disk_space.c

bool disk_has_room(void *context, int folder, int64_t bytes, struct error *error);
int64_t disk_growth(int folder, const char *path, int64_t size); // less that of the file that is there
