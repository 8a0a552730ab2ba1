// S3 buckets: as an object store for results and checkpoints, and as a source of data.
#pragma once

#include <ffdl/store/s3/auth/options.h>

// The objects beneath a prefix. Sends nothing yet.
struct object_store *s3_store_open(const struct s3_options *options, const char *prefix, struct error *error);

// ---- Listings of a source, in such a store. Their prefixes and keys are whole, from the bucket's root.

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

RETURNS_MEMORY struct s3_listing *s3_listing_open(struct object_store *bucket, const char *prefix,
                                                  enum s3_list_mode mode);
// Sets *object, which lives until the next call, or to NULL at the end. Holds one page at a time.
bool s3_listing_next(struct s3_listing *listing, const struct s3_object **object, struct error *error);
void s3_listing_close(struct s3_listing **listing);
#define autolisting CLEANUP(s3_listing_close) struct s3_listing
