// Where a job's results and checkpoints are kept: one table of operations, with a bucket, a folder or memory
// behind it. Keys are relative to the store's root. Calls block, and fail as files/failure.h says. Use a
// store from one thread at a time; its callbacks run on that thread. Memory use does not grow with the files.
#pragma once

#include <ffdl/files.h>

#define OBJECT_KEY_LIMIT 1024
#define OBJECT_CHECKSUM_SIZE 40
#define OBJECT_LABEL_LIMIT 512
#define OBJECT_LEAST_EXTENDED ((int64_t)(16 * KIB)) // the requests that extend an object take about as much
#define OBJECT_LEAST_GUARDED ((int64_t)(64 * MIB))

// What a store tells of an object. The texts live until the callback returns.
struct object {
    const char *key;
    int64_t size;
    int64_t modified;
    const char *etag; // changes with the key's content. Two keys may have the same by chance
    // A listing leaves out the next two.
    const char *checksum; // the same for the same bytes, in any key of one store; NULL if we did not write it
    const char *label;    // as it was written, or NULL
};

typedef bool object_visit(void *context, const struct object *object, struct error *error);
typedef bool object_writer(void *context, const void *data, size_t length, struct error *error);
object_writer object_write_to_buffer; // appends to a struct buffer

// A write whose condition does not hold fails with STORE_CONDITION_FAILED. It works if the key comes to hold
// the same bytes and label while it is under way, since that is how a try looks whose reply was lost.
#define IF_ABSENT ""
#define NEVER_REPLACED "" // as a source_etag: the key has only ever these bytes, or none

// One object of a batch. Its texts are copied before the next item is asked for.
struct object_item {
    const char *key;
    int64_t size;
    size_t tag; // the caller's own

    // Upload and copy.
    const char *if_etag; // what the key must hold now: an ETag, IF_ABSENT, or NULL for anything
    const char *label;   // printable ASCII to keep with the object. A copy keeps its source's

    // Upload: the first `size` bytes of an open file, which the batch closes.
    int descriptor;
    bool may_grow; // otherwise a change of its size or time meanwhile gives STORE_CHANGED
    // Optional: a key that may hold the start of these bytes, which is then not sent again.
    const char *extends;
    // A folder without which S3 extends no object under 5 MiB. It is the same for the whole batch, and the
    // caller empties it in the end.
    const char *scratch;
    // Optional, in a store that `guards_uploads`, for OBJECT_LEAST_GUARDED bytes or more: a key that must
    // still be there just before the last request, or else it gives STORE_CHANGED. `abandon` stops that
    // request.
    const char *guard;

    // Copy: a key, whose bytes leave the store only if that cannot copy.
    const char *source;
    // Optional, and with `size` and `label` saves a look at the source: what its upload told of it.
    const char *source_etag, *source_checksum;
    // A small source of `size` bytes may be read and sent back, which takes fewer requests. Such a copy can
    // still land after its source was deleted.
    bool may_resend;

    // Download: through a temp_file, to this path below the batch's root.
    const char *path;
    // Optional, from an object_listing: the object must still have this ETag. The file gets the time
    // `modified`, and a folder marker becomes a folder.
    const char *listed_etag, *version;
    int64_t modified;
};

enum object_direction { OBJECT_UPLOAD, OBJECT_COPY, OBJECT_DOWNLOAD };

// Many objects at once, each verified. An upload that is cancelled, or outlasts the observer's patience, goes
// on where it stopped when the same bytes are next sent to that key. If they have grown since, and the
// write has no condition, the key holds the earlier bytes for a while.
struct object_batch {
    // Fills in the next item, or leaves its key NULL at the end.
    bool (*next)(void *context, struct object_item *item, struct error *error);
    // Optional. `object` is what the key holds now.
    bool (*done)(void *context, size_t tag, const struct object *object, struct error *error);
    // Optional: one item has failed with `error`, through no fault of the whole store. True goes on with the
    // others. Without it the batch fails; what was done stays done.
    bool (*failed)(void *context, size_t tag, const struct object *object, struct error *error);
    void *context;
    int root; // of a download
};

struct object_store {
    const struct object_store_operations *operations;
    // Of a store with `list_page`. object_store_close frees them.
    char *prefix; // of its keys in the bucket, as folder_prefix gives it
    char *url;    // of the bucket, for messages: "s3://bucket/"
    bool guards_uploads;
};

struct object_page;

struct object_store_operations {
    // Every object beneath `folder`, which is "" or ends with a slash, in the order of their keys.
    // In a hierarchical namespace, a slash comes before any other character.
    bool (*list)(struct object_store *store, const char *folder, object_visit *visit, void *context,
                 struct error *error);
    bool (*describe)(struct object_store *store, const char *key, object_visit *visit, void *context,
                     struct error *error);
    // Small objects, in memory. `get` appends.
    bool (*get)(struct object_store *store, const char *key, struct buffer *content, size_t limit,
                struct error *error);
    bool (*put)(struct object_store *store, const char *key, const void *data, size_t length,
                const char *if_etag, struct error *error);
    // Passes the bytes of an object of that size on, in order.
    bool (*stream)(struct object_store *store, const char *key, int64_t size, object_writer *write,
                   void *context, struct error *error);
    bool (*remove)(struct object_store *store, const struct texts *keys,
                   struct error *error); // absent is fine
    bool (*transfer)(struct object_store *store, enum object_direction direction,
                     const struct object_batch *batch, struct error *error);
    void (*observe)(struct object_store *store,
                    const struct store_observer *observer); // replaces the observer
    void (*close)(struct object_store *store);              // and gives up its unfinished uploads
    // Gives up everyone's unfinished uploads and copies to the key. NULL where a store has none.
    bool (*abandon)(struct object_store *store, const char *key, struct error *error);
    // For store/listing.h: fills the page that follows `before`, which is zeroed at first, with the objects
    // or versions whose whole keys begin with `prefix`. NULL in a store that is no source.
    bool (*list_page)(struct object_store *store, const char *prefix, bool versions,
                      const struct object_page *before, struct object_page *page, struct error *error);
    // Deletes for good what has been replaced or deleted at the chosen keys, if the store has been seen to
    // keep that. May be NULL.
    bool (*remove_old_versions)(struct object_store *store, bool (*is_chosen)(const char *key),
                                struct error *error);
};

#define STORE_CALL(store, operation, ...) ((store)->operations->operation(store, __VA_ARGS__))

// The regular files beneath an open folder, of which it keeps its own descriptor. It keeps no labels.
RETURNS_MEMORY struct object_store *folder_store_open(int root);
// A batch of one. It leaves the item's descriptor open, and `visit`, which is optional, gets the outcome.
bool object_store_transfer_one(struct object_store *store, enum object_direction direction,
                               struct object_item item, object_visit *visit, void *context,
                               struct error *error);
bool store_failure_is_local(const struct error *error); // of one object, and not of the whole store
// Chooses one of those who ask with the same key: the first, and again whenever it asks. In a store without
// conditional writes it may choose several.
bool object_store_elect(struct object_store *store, const char *key, const char *name, bool *is_chosen,
                        struct error *error);
void object_store_close(struct object_store **store);
#define autostore CLEANUP(object_store_close) struct object_store
// "/a/b", "a/b" and "a/b/" all give "a/b/"; "" and "/" give "".
RETURNS_MEMORY char *folder_prefix(const char *prefix);

// For those who implement a store.
bool store_check_label(const char *label, struct error *error);
// Tells the batch what became of an item, of which a failure needs only the key. False ends the batch.
bool object_batch_end_item(const struct object_batch *batch, size_t tag, const struct object *object,
                           bool is_done, struct error *error);

// ---- Mounted Secrets and tokens. Values are trimmed, and no message shows them.

// A Secret: mounted, and then read again as it rotates, or as the API gave it.
struct secret {
    const char *folder;
    json_object *values; // decoded
};

bool secret_is_given(const struct secret *secret);
struct secret secret_copy(const struct secret *secret);
void secret_clear(struct secret *copy);
// Each leaves *value as it is if the Secret has no such key.
bool secret_get(char **value, const struct secret *secret, const char *name, struct error *error);
bool secret_get_document(char **value, const struct secret *secret, const char *name,
                         struct error *error); // which may have lines
bool secret_find(char **value, const char *folder, const char *name, struct error *error);
char *secret_read(const char *path, struct error *error);
bool secret_tidy(char *value, const char *name, struct error *error); // refuses what cannot go in a header
