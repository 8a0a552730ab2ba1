// Asks what a key holds.
#pragma once

#include "call.h"

struct s3_description {
    char *etag, *label;
    int64_t size, modified;
    struct etag_claim checksum; // its text is empty unless we wrote the object
};

void s3_description_read(struct s3_description *description, const struct s3_call *call, int64_t size);
void s3_description_free(struct s3_description *description);

struct s3_head {
    struct s3_call call;
    struct s3_description found;
};

// Starts on a zeroed or cleared head. An absent key gives STORE_NOT_FOUND.
enum s3_progress s3_head_advance(struct s3_head *head, struct s3_bucket *bucket, const char *key,
                                 struct error *error);
bool s3_head_finish(struct s3_head *head, struct s3_bucket *bucket, const char *key, struct error *error);
void s3_head_clear(struct s3_head *head);
