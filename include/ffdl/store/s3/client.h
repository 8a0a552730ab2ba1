// A bucket, and S3's form of its requests and replies.
#pragma once

#include <ffdl/store/rest.h>
#include <ffdl/store/s3/auth.h>

#define PART_OFFSET_HEADER "ffdl-offset" // for a server of our own
#define LABEL_METADATA "x-amz-meta-ffdl-label"
#define GCS_LABEL_METADATA "x-goog-meta-ffdl-label"
#define GCS_ETAG_METADATA "x-goog-meta-ffdl-md5"

struct s3_bucket {
    struct rest_bucket rest;
    struct s3_address address;
    struct s3_credentials credentials;
    struct s3_own_server *own_server;
    char *encryption, *kms_key_id;
    bool requester_pays;
    int64_t clock_offset;
    unsigned route;       // grows when the store corrects our region, addressing or clock
    bool refuses_padding; // of a small object, to extend it
    int64_t resent_bytes; // for want of padding
    bool lacks_part_copy, lacks_whole_copy, lacks_joint_deletion;
    enum { CRCS_UNTRIED, CRCS_CHECKED, CRCS_UNCHECKED } crcs;
    int64_t bytes_before_trial;          // that could have been sent with CRCs
    struct multipart_upload *unfinished; // oldest first
};

#define bucket_of(store) ((struct s3_bucket *)(store))

extern const struct rest_protocol s3_protocol, gcs_protocol;

bool s3_request_start(struct rest_call *call, struct error *error);
bool s3_reply_check(struct rest_call *call, struct error *error);
bool s3_reply_corrects(struct rest_call *call, const struct error *refusal);
bool s3_has_dropped_parts(const struct rest_write *write);

// ---- What a reply of GCS tells of an object. Its generation serves as its ETag, which conditions cannot
// name.

bool gcs_hash_parse(const char *header, const char *algorithm, char hexadecimal[ETAG_SIZE]); // of x-goog-hash
bool gcs_reply_is_as_stored(const struct exchange *exchange, struct error *error);
