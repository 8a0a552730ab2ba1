// An object store beneath a prefix of a bucket.
#include <ffdl/store/s3.h>
#include <ffdl/store/s3/transfer.h>

#include <stdlib.h>
#include <string.h>

struct s3_bucket *s3_open(const struct s3_options *options, struct error *error) {
    autobucket *bucket = allocate(sizeof *bucket);
    if (!pool_open(&bucket->pool, text_or(options->ca_file, getenv("AWS_CA_BUNDLE")), options->observer,
                   error) ||
        !s3_address_parse(&bucket->address, options, error) ||
        !s3_credentials_open(&bucket->credentials, options, error)) {
        error_wrap(error, "cannot use the bucket %s", text_or(options->bucket, "\"\""));
        return NULL;
    }
    return STEAL(bucket);
}

void s3_close(struct s3_bucket **bucket) {
    if (!*bucket)
        return;
    multipart_abort_all(*bucket);
    pool_close(&(*bucket)->pool);
    s3_credentials_close(&(*bucket)->credentials);
    s3_address_free(&(*bucket)->address);
    free((*bucket)->prefix);
    free(STEAL(*bucket));
}

static struct s3_bucket *bucket_of(struct object_store *store) {
    return (struct s3_bucket *)store;
}

static char *full_key(struct object_store *store, const char *key) {
    return object_full_key(bucket_of(store)->prefix, key);
}

static bool list(struct object_store *store, const char *folder, object_visit *visit, void *context,
                 struct error *error) {
    const char *root = bucket_of(store)->prefix;
    autofree char *prefix = text_format("%s%s", root, folder);
    autolisting *listing = s3_listing_open(bucket_of(store), prefix, S3_LIST_ALL);
    for (const struct s3_object *listed; s3_listing_next(listing, &listed, error);) {
        if (!listed)
            return true;
        struct object object = {listed->key + strlen(root), listed->size, listed->modified, listed->etag};
        if (!listed->is_folder && !visit(context, &object, error))
            break;
    }
    return false;
}

static bool describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                     struct error *error) {
    autofree char *full = full_key(store, key);
    CLEANUP(s3_head_clear) struct s3_head head = {0};
    if (!s3_head_finish(&head, bucket_of(store), full, error))
        return false;
    const struct s3_description *found = &head.found;
    struct object object = {
        key, found->size, found->modified, found->etag, text_or(found->checksum.etag, NULL), found->label};
    return visit(context, &object, error);
}

static bool get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
                struct error *error) {
    autofree char *full = full_key(store, key);
    char found_before[ETAG_SIZE];
    autocall call = s3_get_call(bucket_of(store), full, limit, found_before);
    if (!s3_call_finish(&call, error))
        return false;
    buffer_append(content, call.exchange.reply.data, call.exchange.reply.length);
    return true;
}

static bool put(struct object_store *store, const char *key, const void *data, size_t length,
                const char *if_etag, struct error *error) {
    autofree char *full = full_key(store, key);
    return s3_put(bucket_of(store), full, data, length, if_etag, error);
}

static bool stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                   void *context, struct error *error) {
    autofree char *full = full_key(store, key);
    CLEANUP(s3_head_clear) struct s3_head head = {0};
    if (!s3_head_finish(&head, bucket_of(store), full, error))
        return false;
    if (head.found.size != size) {
        (void)store_fail(error, STORE_CHANGED, "it has %lld bytes, not %lld", (long long)head.found.size,
                         (long long)size);
        return s3_explain(bucket_of(store), "download", full, error);
    }
    return s3_stream(bucket_of(store), &(struct s3_object){full, .etag = head.found.etag, .size = size},
                     write, context, error);
}

static bool remove_keys(struct object_store *store, const struct texts *keys, struct error *error) {
    autotexts full_keys = {0};
    FOR_EACH (key, *keys)
        *LIST_APPEND(full_keys) = full_key(store, *key);
    return s3_delete_all(bucket_of(store), &full_keys, error);
}

static bool transfer(struct object_store *store, const struct transfer_kind *kind,
                     const struct object_batch *objects, struct error *error) {
    struct s3_run run = {{&bucket_of(store)->pool, kind, POOL_CONNECTIONS}, bucket_of(store)};
    return batch_transfer_objects(&run.batch, objects, bucket_of(store)->prefix, error);
}

static bool upload(struct object_store *store, const struct object_batch *batch, struct error *error) {
    return transfer(store, &s3_upload_kind, batch, error);
}

static bool copy(struct object_store *store, const struct object_batch *batch, struct error *error) {
    return transfer(store, &s3_copy_kind, batch, error);
}

static bool download(struct object_store *store, const struct object_batch *batch, struct error *error) {
    return transfer(store, &s3_download_kind, batch, error);
}

static bool abandon(struct object_store *store, const char *key, struct error *error) {
    autofree char *full = full_key(store, key);
    return multipart_abandon(bucket_of(store), full, error);
}

static void observe(struct object_store *store, const struct store_observer *observer) {
    bucket_of(store)->pool.observer = observer ? *observer : (struct store_observer){0};
}

static void close_store(struct object_store *store) {
    s3_close(&(struct s3_bucket *){bucket_of(store)});
}

struct object_store *s3_store_open(const struct s3_options *options, const char *prefix,
                                   struct error *error) {
    static const struct object_store_operations operations = {
        list, describe, get, put, stream, remove_keys, upload, copy, download, observe, close_store, abandon};
    struct s3_bucket *bucket = s3_open(options, error);
    if (!bucket)
        return NULL;
    bucket->store.operations = &operations;
    bucket->prefix = s3_folder_prefix(prefix);
    return &bucket->store;
}

static bool next_listed(void *context, struct transfer *file, struct error *error) {
    const struct s3_batch *batch = context;
    struct s3_object object = {0};
    if (!batch->next(batch->context, &object, error))
        return false;
    file->key = text_copy(object.key);
    file->path = text_copy(text_or(object.path, ""));
    file->etag = text_copy(text_or(object.etag, ""));
    file->size = object.size;
    file->modified = object.modified;
    file->is_folder = object.is_folder;
    file->is_listed = true;
    file->version_query = URL_QUERY({"versionId", object.version});
    return true;
}

static bool end_listed(void *context, const struct transfer *file, bool is_done, struct error *error) {
    const struct s3_batch *batch = context;
    if (!is_done && (error->code != STORE_CHANGED || !batch->changed))
        return false;
    s3_visit *tell = is_done ? batch->done : batch->changed;
    struct s3_object object = {file->key,  file->path,     file->etag,
                               file->size, file->modified, file->is_folder};
    return !tell || tell(batch->context, &object, error);
}

bool s3_download(struct s3_bucket *bucket, const struct s3_batch *batch, struct error *error) {
    struct s3_run run = {{&bucket->pool, &s3_download_kind, POOL_CONNECTIONS, batch->root, next_listed,
                          end_listed, (void *)batch},
                         bucket};
    return batch_transfer(&run.batch, error);
}
