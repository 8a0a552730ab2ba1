// What the protocols share of their transfers: all of a download and a deletion, and the start of the others.
#pragma once

#include <ffdl/store/listing.h>
#include <ffdl/store/rest.h>

#include <stddef.h>

static inline struct rest_bucket *rest_bucket_of_file(const struct transfer *file) {
    return (struct rest_bucket *)((char *)file->batch->pool - offsetof(struct rest_bucket, pool));
}

extern const struct transfer_kind rest_download_kind;

// It resumes after a cut. A wrong checksum shows only after the last byte. A failure of `write` gives
// STORE_FILE_ERROR.
bool rest_stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                 void *context, struct error *error);
bool rest_delete_singly(struct rest_bucket *bucket, struct texts whole_keys, struct error *error);
// The same, with the version to delete of each key; or NULL.
bool rest_delete_versions(struct rest_bucket *bucket, struct texts whole_keys, char **versions,
                          struct error *error);
// Passes each page of the store's versions on, if it keeps any. Only those of chosen keys are noncurrent.
typedef bool page_deleter(struct object_store *store, const struct object_page *page, struct error *error);
bool rest_delete_old_versions(struct object_store *store, bool (*is_chosen)(const char *key),
                              page_deleter *delete_noncurrent, struct error *error);

// ---- An upload's checksums, and the object that has its start already.

struct upload_plan {
    // Set by the owner.
    struct transfer *file;
    bool (*may_extend)(const struct transfer *file, int64_t base_size); // optional
    bool sends_crcs; // in place of MD5s, which the whole's sum then need not have

    // The tail is summed before the whole and checked again as it is sent, and the start is summed after the
    // whole. So the checksum is of the bytes that are stored, even if a file that may grow is rewritten.
    enum { OPENING, FINDING_BASE, SUMMING_TAIL, SUMMING, SUMMING_START, PLANNED } stage;
    struct stat status;
    const struct stat *fixed_status; // NULL if the file may grow
    struct rest_head base;           // the object to extend; cleared if there is none
    struct etag_sum sum, start, tail;
    char *metadata;
    struct rest_write put;
};

// Sets the file's checksum when done, and stays done.
enum io_progress upload_plan_advance(struct upload_plan *plan, struct error *error);
// Sends a file that has no parts, and sets its ETag.
enum io_progress upload_plan_put(struct upload_plan *plan, struct error *error);
// After an extension has failed: true, and with no base, if the whole file may still be sent.
bool upload_plan_drops_base(struct upload_plan *plan, const struct error *error);
void upload_plan_clear(struct upload_plan *plan);
// What an upload gives in the end.
enum io_progress upload_outcome(const struct transfer *file, enum io_progress progress, struct error *error);

// ---- Gives a copy its source's size, label and checksum, which it takes on trust from the item if it may.

enum io_progress copy_source_advance(struct rest_head *source, struct transfer *file, bool needs_look,
                                     char **metadata, struct error *error);
