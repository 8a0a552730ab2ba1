// What the storage files share. Errors carry an `enum store_failure`.
#pragma once

#include "storage.h"
#include "storage_catalog.h"
#include "storage_paths.h"

#include <stdio.h>

// What storing results remembers from one round to the next. A helper that restarts can do without.
struct results_memory {
    int64_t begun_attempt;  // for which earlier ones have been fenced
    int64_t warned_attempt; // of checkpoints in the working folder
    int64_t receipt;        // the attempt for which one has been left
    bool knows_peers, has_peers;
    bool has_list, is_list_current; // in the bucket
    bool has_warned_of_refusal;
};

// Of the input that is being copied.
struct room {
    bool is_in_pod;        // it goes to an emptyDir
    bool may_come;         // it has failed for lack of room that another node, or a later time, may have
    int64_t input_bytes;   // that it adds to the pod's disk
    int64_t earlier_bytes; // that other inputs have added
};

struct storage {
    struct storage_options options;
    const struct helper_setup *setup;
    char *member; // "learner-1": names this pod's log folder and notes

    struct store_observer watch;
    struct object_store *results; // see results_store
    LIST_OF(int) held_copies;     // the locks of shared copies of data that this pod uses

    struct transfer transfer;
    int64_t earlier_bytes; // of the transfer, moved by store calls that have returned
    int64_t rate_time, rate_bytes;
    struct room room;
    bool is_retrying;
    bool is_explained; // the last failure names its source already
    struct results_memory results_memory;
    int64_t refused_until; // when the last upload is given up, once the bucket has refused it
    bool is_store_down;    // the last flush waited for it in vain
};

// ---- storage_watch.c: progress, retries and cancellation

void watch_start(struct storage *storage, int64_t patience);
// Ends a public call: clears what the observer was told, and turns a failure into a trouble.
bool watch_finish(struct storage *storage, bool succeeded, const char *reason, const struct error *error,
                  struct trouble *trouble);
void watch_transfer(struct storage *storage, const char *what, int64_t total_bytes); // NULL: none is awaited
void watch_waiting(struct storage *storage, const char *reason, const char *message);
// For status.warnings. A later one of the same reason replaces it.
PRINTF_LIKE(3) void watch_warn(struct storage *storage, const char *reason, const char *format, ...);
bool watch_goes_on(struct storage *storage, struct error *error); // false once cancelled
bool watch_pause(struct storage *storage, int64_t duration, struct error *error);
// After a failure: whether it passes, and the pause before the next try was not cancelled.
bool watch_may_retry(struct storage *storage, struct error *error);

// ---- storage_places.c

bool source_is_repository(const struct source *source);
const char *source_name(const struct source *source);
struct s3_bucket *source_open_bucket(struct storage *storage, const struct source *source,
                                     struct error *error);
struct object_store *source_open_store(struct storage *storage, const struct source *source,
                                       const char *prefix, struct error *error);
// Says in which source a call failed, and what to do about it. Returns false.
bool source_explain(const struct source *source, const char *activity, struct error *error);

bool has_results_bucket(const struct storage *storage);
bool has_private_results(const struct storage *storage); // a $RESULT_DIR of this pod alone, which is uploaded
bool runs_command(const struct storage *storage);        // it is no load or store pod
bool is_first_learner(const struct storage *storage);
struct object_store *open_results_store(struct storage *storage, struct error *error); // a new handle
struct object_store *results_store(struct storage *storage, struct error *error);      // stays open
int open_results_folder(const struct storage *storage, struct error *error);
int open_state_folder(const struct storage *storage, struct error *error);

// ---- storage_notes.c: small JSON objects with a version. One that is missing is read as NULL.

#define NOTE_SIZE_LIMIT (256 * KIB)

enum note_home {
    NOTE_IN_POD,    // the helper's state folder
    NOTE_ON_VOLUME, // $RESULT_DIR/.ffdl
    NOTE_IN_BUCKET, // <results>/.ffdl
};

bool note_parse(const struct buffer *text, const char *name, json_object **note, struct error *error);
bool note_read(struct storage *storage, enum note_home home, const char *name, json_object **note,
               struct error *error);
// Takes over the note.
bool note_write(struct storage *storage, enum note_home home, const char *name, json_object *note,
                struct error *error);

// The latest attempt that has begun. It never goes back.
bool mark_read(struct storage *storage, enum note_home home, int64_t *attempt, struct error *error);
bool mark_raise(struct storage *storage, enum note_home home, int64_t attempt, struct error *error);
bool mark_is_latest(struct storage *storage, enum note_home home, int64_t attempt, struct error *error);
bool mark_remove(int results, struct error *error);
// The same, in the home that the job's pods share.
bool attempt_is_latest(struct storage *storage, int64_t attempt, struct error *error); // fails if it is not
bool attempt_mark(struct storage *storage, int64_t attempt, struct error *error);
bool receipt_read(struct storage *storage, int64_t *attempt, struct error *error);
bool receipt_write(struct storage *storage, int64_t attempt, struct error *error);
bool results_check(struct storage *storage, struct error *error);

// ---- storage_fetch.c: from a bucket to a folder

#define DATA_CHANGED_REMEDY \
    "Put back what was there, or submit a new job for the new data. A job can go on with old versions if " \
    "the " \
    "bucket keeps them, and its keys have s3:ListBucketVersions and s3:GetObjectVersion"

struct fetch {
    const char *what;
    int root;
    const char *under; // "", or a folder below the root with its slash
};

// Downloads what is missing or out of date.
bool fetch_objects(struct storage *storage, struct catalog *catalog, const struct fetch *fetch,
                   struct error *error);
// Gives the folder what is current in another, by hard links where the volume has them.
bool fetch_links(struct storage *storage, struct catalog *catalog, const struct fetch *from, int to,
                 struct error *error);
// Removes what the catalog lacks, unless it came after `listed_at`: then another job knows better.
bool fetch_drop_others(struct catalog *catalog, const struct fetch *fetch, int64_t listed_at,
                       struct error *error);

// ---- storage_inputs.c, with storage_copy.c, _repository.c and _cache.c: code, data and seeds

struct placing {
    const char *input; // as pins name it
    const char *what;
    const struct source *from;
    int to;
    bool unpacks;         // a lone archive
    const char *shared;   // the path of `to`, if other jobs use it too
    const char *snapshot; // as in struct input
    bool is_pinned;       // though it is no repository
};

bool place_files(struct storage *storage, const struct placing *placing, struct error *error);
bool place_archive(struct storage *storage, const struct placing *placing, int folder, const char *name,
                   struct error *error);
bool copy_from_volume(struct storage *storage, const struct placing *placing, struct error *error);
bool copy_from_repository(struct storage *storage, const struct placing *placing, struct error *error);
bool copy_from_web(struct storage *storage, const struct placing *placing, struct error *error);
bool inputs_load(struct storage *storage, struct error *error);

#define ARCHIVE_FOLDER "storage-archive" // in the state folder, for a download that is to be unpacked

// Waits for the operator's first call. Gives "" if the input has no pin yet.
bool pin_find(struct storage *storage, const char *input, char pin[COMMIT_SIZE], struct error *error);
// Waits for the operator's choice, which may be another pod's; or "", if it pins no such source.
bool pin_propose(struct storage *storage, const struct placing *placing, char pin[COMMIT_SIZE],
                 struct error *error);
bool operator_pins_content(const struct storage *storage);
// Fills a catalog, which has its bucket and prefix, with the objects that the job is to get.
bool list_input(struct storage *storage, const struct placing *placing, struct catalog *catalog,
                struct error *error);

void cache_hold(struct storage *storage, const char *folder);
void cache_tidy(const char *folder, struct catalog *catalog, const struct fetch *fetch, int64_t listed_at);
// Fills the job's snapshot, by way of the shared copy.
bool cache_fetch_snapshot(struct storage *storage, const struct placing *placing, struct catalog *catalog,
                          int64_t listed_at, struct error *error);
// Makes one file serve both the snapshot, which has it, and the shared copy.
bool cache_share_file(struct storage *storage, const struct placing *placing, int snapshot, const char *name,
                      const char *sha256, struct error *error);
bool cache_link(struct storage *storage, int from, int to, const char *path, struct error *error);
bool sum_file(struct storage *storage, int folder, const char *name, char sha256[SHA256_HEX_SIZE],
              struct error *error);
bool cache_has_file(struct storage *storage, int folder, const char *name, const char *sha256);

// ---- storage_room.c

void room_begin(struct storage *storage, const struct placing *placing);
void room_end(struct storage *storage, const struct placing *placing, const struct error *failure); // or NULL
bool room_check(void *context, int folder, int64_t bytes, struct error *error); // the context is the storage
int64_t room_to_replace(int folder, const char *path, int64_t size); // less that of the file that is there

// ---- storage_mount.c

bool mount_check_settings(const struct source *from, struct error *error);
bool mount_await(struct storage *storage, const struct input *input, struct error *error);
