// Keeps interrupted multipart uploads until they go on, or are given up.
#include "multipart.h"

#include <stdlib.h>
#include <utlist.h>

#define UPLOADS_LIMIT 100 // as asked for in max-uploads
#define REPLY_LIMIT MIB

void multipart_free(struct multipart_upload *upload) {
    if (!upload)
        return;
    FOR_EACH (part, upload->parts)
        free(part->etag);
    free(upload->parts.items);
    free(upload->key);
    free(upload->metadata);
    free(upload->label);
    free(upload->source_etag);
    free(upload->id_query);
    free(upload);
}

// One brief try, since the caller may be shutting down.
bool multipart_abort(struct s3_bucket *bucket, struct multipart_upload *upload) {
    bool is_up = true;
    if (upload && upload->id_query) {
        struct store_observer observer = bucket->rest.pool.observer;
        bucket->rest.pool.observer = (struct store_observer){.patience = 1, .stall = SECONDS(3)};
        struct rest_call call = {&bucket->rest, "upload", "DELETE", upload->key, .query = upload->id_query};
        struct error error;
        is_up = rest_call_finish(&call, &error) || error.code != STORE_OUTAGE;
        rest_call_clear(&call);
        bucket->rest.pool.observer = observer;
    }
    multipart_free(upload);
    return is_up;
}

static struct multipart_upload *forget(struct s3_bucket *bucket, struct multipart_upload *upload) {
    if (upload)
        DL_DELETE(bucket->unfinished, upload);
    return upload;
}

static struct multipart_upload *find(const struct s3_bucket *bucket, const char *key) {
    struct multipart_upload *upload = bucket->unfinished;
    while (upload && !text_equal(upload->key, key))
        upload = upload->next;
    return upload;
}

struct multipart_upload *multipart_recall(struct s3_bucket *bucket, const char *key) {
    return forget(bucket, find(bucket, key));
}

bool multipart_unfinished_lacks_crcs(const struct s3_bucket *bucket, const char *key) {
    const struct multipart_upload *upload = find(bucket, key);
    return upload && !upload->has_crcs;
}

int64_t multipart_unfinished_size(const struct s3_bucket *bucket, const char *key) {
    const struct multipart_upload *upload = find(bucket, key);
    if (!upload || upload->parts.count == 0)
        return 0;
    const struct part *last = &upload->parts.items[upload->parts.count - 1];
    return last->offset + last->length;
}

void multipart_remember(struct s3_bucket *bucket, struct multipart_upload *upload) {
    const struct multipart_upload *each;
    int count;
    DL_COUNT(bucket->unfinished, each, count);
    if (count == UNFINISHED_LIMIT)
        multipart_abort(bucket, forget(bucket, bucket->unfinished));
    DL_APPEND(bucket->unfinished, upload);
}

void multipart_abort_all(struct s3_bucket *bucket) {
    while (bucket->unfinished && multipart_abort(bucket, forget(bucket, bucket->unfinished))) {
    }
    while (bucket->unfinished)
        multipart_free(forget(bucket, bucket->unfinished));
}

struct search {
    const char *key;
    bool is_that_key;
    char *id;
    struct texts ids;
};

static void collect(void *context, const char *parent, const char *name, const char *text) {
    struct search *search = context;
    if (text_equal(parent, "Upload") && text_equal(name, "Key"))
        search->is_that_key = text_equal(text, search->key);
    else if (text_equal(parent, "Upload") && text_equal(name, "UploadId"))
        text_replace(&search->id, text);
    else if (text_equal(name, "Upload") && search->is_that_key && search->id &&
             search->ids.count < UPLOADS_LIMIT)
        texts_append(&search->ids, search->id);
}

// MinIO lists uploads only for a whole key, so each key takes a request.
bool multipart_abandon(struct object_store *store, const char *own_key, struct error *error) {
    struct s3_bucket *bucket = bucket_of(store);
    autofree char *key = object_full_key(store->prefix, own_key);
    autofree char *query = URL_QUERY({"max-uploads", "100"}, {"prefix", text_or(key, "")}, {"uploads", ""});
    autocall listing = {&bucket->rest, "list the uploads to", .subject = key, .query = query,
                        .exchange = {.reply_limit = REPLY_LIMIT}};
    if (!rest_call_finish(&listing, error))
        return false;
    struct search search = {key};
    xml_read(&listing.exchange.reply, collect, &search);
    free(search.id);
    autotexts ids = search.ids;
    FOR_EACH (id, ids) {
        autofree char *of_upload = URL_QUERY({"uploadId", *id});
        autocall call = {&bucket->rest, "give up the upload to", "DELETE", key, .query = of_upload};
        if (!rest_call_finish(&call, error) && !text_equal(call.code, "NoSuchUpload"))
            return false;
    }
    return true;
}
