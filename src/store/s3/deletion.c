// Deletes many keys in one request where it can, and otherwise each in its own.
#include "operations.h"

#include <ffdl/store/listing.h>

#include <string.h>

#define FEWEST_TOGETHER 16 // fewer go as fast side by side
#define MOST_TOGETHER 1000 // S3's limit

// XML cannot carry every key, and a store may tidy one as a path.
static bool is_plain(const char *key) {
    return *key && *key != '/' && strlen(key) <= OBJECT_KEY_LIMIT && !text_contains(key, "//") &&
           !text_contains(key, "./") &&
           !key[strspn(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=")];
}

// The store's answer is final, since single requests tell best what became of each key.
static enum io_progress advance_together(struct rest_call *call, struct error *error) {
    if (call->exchange.state != EXCHANGE_ENDED || !exchange_arrived(&call->exchange, error) ||
        exchange_status(&call->exchange) != 200)
        return rest_call_advance(call, error);
    backoff_end(&call->backoff, true);
    return s3_reply_check(call, error) ? IO_DONE : IO_FAILED;
}

static bool delete_together(struct s3_bucket *bucket, const struct texts *keys, char **versions,
                            struct error *error) {
    if (keys->count < FEWEST_TOGETHER || bucket->lacks_joint_deletion)
        return rest_delete_versions(&bucket->rest, *keys, versions, error);
    autobuffer list = {0};
    buffer_append_text(&list,
                       "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Quiet>true</Quiet>");
    for (size_t i = 0; i < keys->count; i++) {
        buffer_printf(&list, "<Object><Key>%s</Key>%s", keys->items[i], versions ? "<VersionId>" : "");
        xml_append_escaped(&list, versions ? versions[i] : "");
        buffer_printf(&list, "%s</Object>", versions ? "</VersionId>" : "");
    }
    buffer_append_text(&list, "</Delete>");
    unsigned char md5[MD5_SIZE];
    etag_md5(md5, list.data, list.length);
    autocall call = {&bucket->rest,
                     "delete",
                     "POST",
                     .subject = keys->items[0],
                     .query = "delete=",
                     .document = "DeleteResult",
                     .data = list.data,
                     .length = (int64_t)list.length,
                     .digest.md5 = md5};
    bool is_done = POOL_FINISH(&bucket->rest.pool, advance_together(&call, error), error);
    if (is_done || error->code == STORE_OUTAGE || error->code == STORE_CANCELLED)
        return is_done;
    bucket->lacks_joint_deletion = error->code == STORE_INVALID;
    return rest_delete_versions(&bucket->rest, *keys, versions, error);
}

bool s3_delete_all(struct object_store *store, const struct texts *keys, struct error *error) {
    struct s3_bucket *bucket = bucket_of(store);
    autotexts plain = {0}, odd = {0};
    FOR_EACH (key, *keys) {
        autofree char *full = object_full_key(store->prefix, *key);
        texts_append(is_plain(full) ? &plain : &odd, full);
    }
    for (size_t done = 0; done < plain.count; done += MOST_TOGETHER) {
        struct texts some = {plain.items + done, LESSER(plain.count - done, MOST_TOGETHER)};
        if (!delete_together(bucket, &some, NULL, error))
            return false;
    }
    return rest_delete_singly(&bucket->rest, odd, error);
}

// A key's newest delete marker stays, so that nothing can come back from under it. So does the version
// "null", which a write takes over once versioning is suspended.
static bool delete_noncurrent(struct object_store *store, const struct object_page *page,
                              struct error *error) {
    autotexts plain = {0}, plain_versions = {0}, odd = {0}, odd_versions = {0};
    FOR_EACH (entry, page->entries) {
        if (!entry->is_noncurrent || text_equal(text_or(entry->version, "null"), "null"))
            continue;
        bool is_joined = is_plain(entry->key) && plain.count < MOST_TOGETHER;
        texts_append(is_joined ? &plain : &odd, entry->key);
        texts_append(is_joined ? &plain_versions : &odd_versions, entry->version);
    }
    return delete_together(bucket_of(store), &plain, plain_versions.items, error) &&
           rest_delete_versions(&bucket_of(store)->rest, odd, odd_versions.items, error);
}

bool s3_delete_old_versions(struct object_store *store, bool (*is_chosen)(const char *key),
                            struct error *error) {
    return rest_delete_old_versions(store, is_chosen, delete_noncurrent, error);
}
