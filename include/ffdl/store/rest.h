// What the clients of S3, GCS and Azure Blob Storage share: a request that is retried until it works or fails
// for good, a look at a key, and a conditional write. Each has a table of what it does differently.
#pragma once

#include <ffdl/store/transfer.h>

#define CHECKSUM_TRIES 3
#define NOTABLE_SKEW SECONDS(5 * 60) // stores allow 15 minutes

struct rest_call;
struct rest_write;

struct rest_protocol {
    // Starts one try, after rest_request_prepare.
    bool (*start)(struct rest_call *call, struct error *error);
    // Whether a whole reply is good. If not, sets the call's code.
    bool (*check)(struct rest_call *call, struct error *error);
    // Learns from a refusal. True if the request would now be sent differently.
    bool (*corrects)(struct rest_call *call, const struct error *refusal);
    bool (*has_dropped_parts)(const struct rest_write *write); // by its last failure

    // What a good reply tells of the object.
    char *(*etag)(const struct rest_call *call); // as the store's table gives it; empty if there is none
    struct etag_claim (*claim)(const struct rest_call *call, int64_t size, bool only_ours);
    bool (*is_folder)(const struct rest_call *call);                            // optional
    bool (*is_as_stored)(const struct exchange *exchange, struct error *error); // optional
    bool (*accept_upload)(struct rest_call *call, struct error *error);
    const char *label_header, *version_parameter;
};

// The start of each protocol's own struct.
struct rest_bucket {
    struct object_store store; // a call takes a whole key, with the store's prefix
    const struct rest_protocol *protocol;
    struct connection_pool pool;
    int etags_matched[2], etags_opaque[2]; // of other tools' objects: whole ones, and those made of parts
    unsigned refused_conditions;           // a bit for each kind of conditional write that the store lacks
    bool keeps_versions;                   // a reply has named one. Those of GCS do not tell
    bool refuses_extension;                // of an object by copied parts
};

#define CONDITIONS_ON_COMPLETION 3U
#define rest_bucket_of(store) ((struct rest_bucket *)(store))

struct rest_call {
    struct rest_bucket *bucket;
    const char *activity; // for messages: "cannot <activity> <url><key>"
    const char *method;   // NULL: GET
    const char *key;      // NULL: the bucket
    const char *subject;  // shown instead of the key, if set
    const char *query;    // percent-encoded and sorted, with "=" after every name
    const char *document; // the XML element that a good reply has
    const char *metadata; // our checksum, as etag_claim_of reads it
    const char *label;
    const char *if_etag;              // as in struct object_item
    const char *source, *source_etag; // a key to copy from; with `copies_range`, `length` bytes from `offset`
    bool copies_range;

    // The body is `length` bytes: of `data`, or else of `file` from `offset`.
    const char *data;
    int file;
    const struct stat *file_status; // optional: the body is not completed if the file has changed since
    int64_t offset, length;
    struct body_digest digest;
    bool announces_crcs; // of the parts of the upload that this begins

    void (*before_try)(struct rest_call *call);                  // optional
    bool (*accept)(struct rest_call *call, struct error *error); // optional: judges a good reply further
    struct exchange exchange;

    struct backoff backoff;
    int64_t sent, most_sent;
    unsigned route, generation; // of the last try
    int corrections, checksum_failures;
    char *location; // where the next try goes, with no credentials
    int redirects;  // that led to the last try
    char code[48];  // the store's name for the last failure
};

enum io_progress rest_call_advance(struct rest_call *call, struct error *error);
bool rest_call_finish(struct rest_call *call, struct error *error); // blocks
void rest_call_clear(struct rest_call *call);
#define autocall CLEANUP(rest_call_clear) struct rest_call
bool rest_explain(const struct rest_bucket *bucket, const char *activity, const char *key,
                  struct error *error);
// The same, for a function that advances: gives IO_FAILED.
#define rest_fail(...) (rest_explain(__VA_ARGS__), IO_FAILED)

// Reads a whole object into the reply, and verifies it. `memory` must last as long as the call.
struct rest_call rest_get_call(struct rest_bucket *bucket, const char *key, size_t limit,
                               char memory[ETAG_SIZE]);

// ---- For a protocol's requests and replies.

// Sets up the call's exchange, with its method and body.
void rest_request_prepare(struct rest_call *call, const char *url);
bool rest_has_body(const struct rest_call *call);
int64_t rest_body_length(const struct rest_call *call);

// The values of a call's headers, each NULL if it has none.
struct rest_headers {
    char *md5, *crc32c, *if_match, *source_etag, *source_range, *label;
    const char *if_none_match;
};

struct rest_headers rest_headers_of(const struct rest_call *call);
void rest_headers_free(struct rest_headers *headers);

bool rest_reply_is_not_implemented(const struct rest_call *call);
bool rest_reply_redirects(struct rest_call *call);                           // sets the call's location
bool rest_reply_clock_offset(const struct rest_call *call, int64_t *offset); // false if it has no date
RETURNS_MEMORY char *rest_reply_etag(const struct rest_call *call);
bool rest_reply_is_range(const struct rest_call *call, const char *listed_etag,
                         const struct content_range *asked, struct error *error);
bool rest_accept_object(struct rest_call *call, struct error *error); // an error in a 200 has no ETag

// ---- Asks what a key holds.

struct rest_description {
    char *etag, *label;
    int64_t size, modified;
    struct etag_claim checksum; // its text is empty unless we wrote the object
};

void rest_description_read(struct rest_description *description, const struct rest_call *call, int64_t size);
void rest_description_free(struct rest_description *description);

struct rest_head {
    struct rest_call call;
    struct rest_description found;
};

// Starts on a zeroed or cleared head. An absent key gives STORE_NOT_FOUND.
enum io_progress rest_head_advance(struct rest_head *head, struct rest_bucket *bucket, const char *key,
                                   struct error *error);
bool rest_head_finish(struct rest_head *head, struct rest_bucket *bucket, const char *key,
                      struct error *error);
void rest_head_clear(struct rest_head *head);

// ---- The request that gives a key its content: a PUT, a copy, or the completion of a multipart upload.

struct rest_write {
    struct rest_call call;
    const char *if_etag;
    const char *checksum, *label; // of the content, by which a write that lost its reply is known
    bool is_repeat;               // an earlier try may still be running in the store

    char *etag; // once done
    struct rest_head head;
    bool was_tried, is_checked;
    enum { WRITE_OPEN, WRITE_REFUSED, WRITE_DROPPED } outcome;
};

// An unfinished upload that the store has dropped gives STORE_UNAVAILABLE, and a copy's source that is no
// longer the same STORE_CHANGED.
enum io_progress rest_write_advance(struct rest_write *write, struct error *error);
void rest_write_clear(struct rest_write *write);
// Fails with STORE_CONDITION_FAILED if the key is seen to hold something else.
enum io_progress rest_condition_advance(struct rest_head *head, struct rest_bucket *bucket, const char *key,
                                        const char *if_etag, struct error *error);

// ---- Operations of the store's table.

bool rest_describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                   struct error *error);
bool rest_get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
              struct error *error);
bool rest_put(struct object_store *store, const char *key, const void *data, size_t length,
              const char *if_etag, struct error *error);
void rest_observe(struct object_store *store, const struct store_observer *observer);
