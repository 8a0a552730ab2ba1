// A listing, kept in a file: it is asked for once, and gone through several times. Each object is five texts
// that end with a NUL: its key, path, ETag, size and time.
#pragma once

#include <ffdl/store.h>
#include <ffdl/store/s3.h>

#include <stdio.h>

struct catalog {
    struct s3_bucket *bucket;
    const char *prefix;
    bool is_pinned; // so an object that has changed is not simply to be listed again

    FILE *file;
    int64_t objects, files;       // only the first counts folder markers
    int64_t newest;               // the latest time of an object
    char digest[SHA256_HEX_SIZE]; // of all but the times, once sealed

    int64_t position;
    bool is_broken;
    struct s3_object current;
    char texts[5][OBJECT_KEY_LIMIT + 1];
};

// Starts it empty, in a file with no name in that folder.
bool catalog_begin(struct catalog *catalog, const char *folder, struct error *error);
bool catalog_add(void *catalog, const struct s3_object *object, struct error *error);
bool catalog_append_bytes(void *catalog, const void *data, size_t length, struct error *error);
// Ends the writing, and works out the figures. Bytes that are no listing give STORE_INVALID.
bool catalog_seal(struct catalog *catalog, struct error *error);

// Each gives NULL at the end, but also on a failure, so ask catalog_was_read afterwards.
const struct s3_object *catalog_first(struct catalog *catalog);
const struct s3_object *catalog_next(struct catalog *catalog);
void catalog_rewind(struct catalog *catalog);
bool catalog_was_read(const struct catalog *catalog, struct error *error);

void catalog_free(struct catalog *catalog);
#define autocatalog CLEANUP(catalog_free) struct catalog
