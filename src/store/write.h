// The request that gives a key its content: a PUT, a copy, or the completion of a multipart upload.
#pragma once

#include "head.h"

struct s3_write {
    struct s3_call call;
    const char *if_etag;
    const char *checksum, *label; // of the content, by which a write that lost its reply is known
    bool is_repeat;               // an earlier try may still be running in the store

    char *etag; // once done
    struct s3_head head;
    bool was_tried, is_checked;
    enum { WRITE_OPEN, WRITE_REFUSED, WRITE_DROPPED } fate;
};

// An unfinished upload that the store has dropped gives STORE_UNAVAILABLE, and a copy's source that is no
// longer the same STORE_CHANGED.
enum s3_progress s3_write_advance(struct s3_write *write, struct error *error);
void s3_write_clear(struct s3_write *write);
// Fails with STORE_CONDITION_FAILED if the key is seen to hold something else.
enum s3_progress s3_condition_advance(struct s3_head *head, struct s3_bucket *bucket, const char *key,
                                      const char *if_etag, struct error *error);
bool s3_put(struct s3_bucket *bucket, const char *key, const void *data, size_t length, const char *if_etag,
            struct error *error);
