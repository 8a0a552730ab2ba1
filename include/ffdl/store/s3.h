// S3 buckets: as an object store for results and checkpoints, and as a source of data.
#pragma once

#include <ffdl/store/s3/auth/options.h>

struct s3_bucket;

struct s3_bucket *s3_open(const struct s3_options *options, struct error *error); // sends nothing yet
void s3_close(struct s3_bucket **bucket);
#define autobucket CLEANUP(s3_close) struct s3_bucket

struct s3_object {
    const char *key;
    const char *path; // where it belongs in a folder. In a listing, the key less the prefix
    const char *etag; // without quotes
    int64_t size;
    int64_t modified;
    bool is_folder;      // a folder marker, or a common prefix of S3_LIST_CHILDREN; key and path end with "/"
    const char *version; // of S3_LIST_VERSIONS. A download then fetches that one
    bool is_deleted;     // that version is a delete marker
};

enum s3_list_mode {
    S3_LIST_ALL, // every object beneath s3_folder_prefix(prefix), in key order, less that folder's marker
    S3_LIST_CHILDREN, // one level of it: objects and folders
    S3_LIST_SOURCE, // as ALL; if that is empty, the one object that the prefix names, with its last component
                    // as the path; if there is none, STORE_NOT_FOUND
    S3_LIST_VERSIONS, // every version of what SOURCE could give, in key order and then newest first
};

struct s3_listing;

RETURNS_MEMORY struct s3_listing *s3_listing_open(struct s3_bucket *bucket, const char *prefix,
                                                  enum s3_list_mode mode);
// Sets *object, which lives until the next call, or to NULL at the end. Holds one page at a time.
bool s3_listing_next(struct s3_listing *listing, const struct s3_object **object, struct error *error);
void s3_listing_close(struct s3_listing **listing);
#define autolisting CLEANUP(s3_listing_close) struct s3_listing

// The same by callback, which returns false to fail the call with its own error.
typedef bool s3_visit(void *context, const struct s3_object *object, struct error *error);
bool s3_list(struct s3_bucket *bucket, const char *prefix, enum s3_list_mode mode, s3_visit *visit,
             void *context, struct error *error);

// In parallel. Absent is fine.
bool s3_delete_all(struct s3_bucket *bucket, const struct texts *keys, struct error *error);

// Passes a listed object's bytes to `write` in order, and resumes after a cut. A wrong checksum shows only
// after the last byte. A failure of `write` gives STORE_FILE_ERROR.
bool s3_stream(struct s3_bucket *bucket, const struct s3_object *object, object_writer *write, void *context,
               struct error *error);

// Many files at once, each verified. The first failure ends the batch; what was done stays done.
struct s3_batch {
    int root;
    // Fills in the next file, whose texts are copied before the next call, or leaves object->key NULL at the
    // end. It is a listed object, whose path may be replaced.
    bool (*next)(void *context, struct s3_object *object, struct error *error);
    // Optional: a file has arrived.
    s3_visit *done;
    // Optional: the source changed or vanished while it was read, so the target is as it was. The batch goes
    // on. Without this callback it fails, with STORE_CHANGED.
    s3_visit *changed;
    void *context;
};

// Files land through temp_files, with the object's time as their own. Folder markers become folders.
bool s3_download(struct s3_bucket *bucket, const struct s3_batch *batch, struct error *error);

// The objects beneath a prefix. Sends nothing yet.
struct object_store *s3_store_open(const struct s3_options *options, const char *prefix, struct error *error);
