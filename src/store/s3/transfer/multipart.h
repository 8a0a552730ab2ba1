// Makes an object from parts, each sent from a file or copied from another object.
#pragma once

#include <ffdl/store/s3/transfer.h>

#define S3_SMALLEST_PART ((int64_t)(5 * MIB)) // but for the last

struct part {
    int64_t offset, length;    // in the file, or in what it is copied from
    struct body_digest digest; // the owner's
    bool is_copied;
    const char *source; // the owner's: a key to copy all of, in place of the file's source
    char *etag;         // once the store has it
};

// What the store holds of an upload. The bucket remembers one that was interrupted.
struct multipart_upload {
    char *key, *metadata, *label, *source_etag;
    char *id_query;
    bool has_crcs; // the store checks its parts by those
    LIST_OF(struct part) parts;
    struct multipart_upload *prev, *next;
};

struct multipart {
    // Set by the owner, before it adds the parts.
    struct transfer *file;
    const char *metadata;
    const struct stat *file_status; // optional
    const char *source_etag;
    int64_t source_size;
    bool is_relayed; // the copied parts pass through this process

    enum {
        MULTIPART_CHECKING,
        MULTIPART_CREATING,
        MULTIPART_SENDING,
        MULTIPART_VERIFYING,
        MULTIPART_GUARDING,
        MULTIPART_COMPLETING
    } stage;
    struct multipart_upload *upload;
    struct part_request *requests[PARALLEL_PARTS];
    size_t started;
    struct rest_write control;
    struct buffer part_list;
    bool is_resumed;
};

// With no MD5, the part is copied. Its offset is where the one before ends.
struct part *multipart_add(struct multipart *multipart, int64_t length, const unsigned char *md5);
void multipart_add_summed(struct multipart *multipart, const struct etag_sum *sum); // parts to be sent
// Sets the file's ETag when done.
enum io_progress multipart_advance(struct multipart *multipart, struct error *error);
void multipart_clear(struct multipart *multipart); // an upload that has not failed for good is remembered
bool multipart_classify_failure(const struct rest_call *call, bool reads_source,
                                struct error *error); // false
// Blocks until the store has every part. They must be those of etag_part_size.
bool multipart_relay(struct multipart *multipart, struct error *error);

// Whether the store is known to refuse a body that does not have its CRC32C. It may ask, and then blocks.
bool store_checks_crcs(const struct transfer *file);

// Unfinished uploads, for which stores charge.
#define UNFINISHED_LIMIT 64
// Each takes the upload over.
void multipart_free(struct multipart_upload *upload);
void multipart_remember(struct s3_bucket *bucket, struct multipart_upload *upload);
bool multipart_abort(struct s3_bucket *bucket, struct multipart_upload *upload); // false if the store is down
struct multipart_upload *multipart_recall(struct s3_bucket *bucket, const char *key); // and forgets; or NULL
bool multipart_unfinished_lacks_crcs(const struct s3_bucket *bucket, const char *key);
int64_t multipart_unfinished_size(const struct s3_bucket *bucket, const char *key); // 0 if there is none
