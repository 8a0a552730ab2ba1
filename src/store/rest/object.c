// The operations that take one request: small objects in memory, and a look at a key.
#include <ffdl/store/rest.h>

#include <string.h>
#include <strings.h>

static bool accept_content(struct rest_call *call, struct error *error) {
    const struct buffer *content = &call->exchange.reply;
    if (!rest_accept_object(call, error))
        return false;
    struct etag_claim claim = call->bucket->protocol->claim(call, (int64_t)content->length, false);
    if (claim.strength == CLAIM_NONE || claim.form < 0)
        return true;
    char found[ETAG_SIZE];
    if (!etag_checksum(found, -1, buffer_text(content), (int64_t)content->length, claim.form, NULL, error))
        return false;
    char *found_before = call->exchange.owner;
    if (strcasecmp(found, claim.etag) == 0 ||
        (claim.strength == CLAIM_LIKELY && text_equal(found, found_before)))
        return true;
    memcpy(found_before, found, ETAG_SIZE);
    return store_fail(error, STORE_WRONG_CHECKSUM, "its checksum is %s, not %s", found, claim.etag);
}

struct rest_call rest_get_call(struct rest_bucket *bucket, const char *key, size_t limit,
                               char memory[ETAG_SIZE]) {
    *memory = '\0';
    return (struct rest_call){bucket, "read", .key = text_or(key, ""), .accept = accept_content,
                              .exchange = {.owner = memory, .reply_limit = GREATER(limit, 1)}};
}

bool rest_put(struct object_store *store, const char *key, const void *data, size_t length,
              const char *if_etag, struct error *error) {
    struct rest_bucket *bucket = rest_bucket_of(store);
    autofree char *full = object_full_key(store->prefix, text_or(key, ""));
    unsigned char md5[MD5_SIZE];
    char checksum[ETAG_SIZE];
    data = length > 0 ? data : "";
    etag_md5(md5, data, length);
    int64_t form = etag_form_for((int64_t)length);
    if (!etag_checksum(checksum, -1, data, (int64_t)length, form, NULL, error))
        return false;
    autofree char *metadata = etag_metadata(checksum, (int64_t)length, form);
    CLEANUP(rest_write_clear)
    struct rest_write write = {{bucket, "write", "PUT", full, .metadata = metadata, .data = data,
                                .length = (int64_t)length, .digest.md5 = md5,
                                .accept = bucket->protocol->accept_upload},
                               if_etag,
                               checksum};
    return POOL_FINISH(&bucket->pool, rest_write_advance(&write, error), error);
}

bool rest_describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                   struct error *error) {
    autofree char *full = object_full_key(store->prefix, key);
    CLEANUP(rest_head_clear) struct rest_head head = {0};
    if (!rest_head_finish(&head, rest_bucket_of(store), full, error))
        return false;
    const struct rest_description *found = &head.found;
    struct object object = {
        key, found->size, found->modified, found->etag, text_or(found->checksum.etag, NULL), found->label};
    return visit(context, &object, error);
}

bool rest_get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
              struct error *error) {
    autofree char *full = object_full_key(store->prefix, key);
    char found_before[ETAG_SIZE];
    autocall call = rest_get_call(rest_bucket_of(store), full, limit, found_before);
    if (!rest_call_finish(&call, error))
        return false;
    buffer_append(content, call.exchange.reply.data, call.exchange.reply.length);
    return true;
}

void rest_observe(struct object_store *store, const struct store_observer *observer) {
    rest_bucket_of(store)->pool.observer = observer ? *observer : (struct store_observer){0};
}
