// Passes an object on as it arrives.
#include <ffdl/store/rest/transfer.h>

#include <strings.h>

struct stream {
    struct rest_call call;
    const struct rest_description *object;
    object_writer *write;
    void *context;
    int64_t position;
    bool accepted, has_claim;
    struct etag_claim claim;
    struct etag_sum sum; // started if the claim is certain
};

static void ask_for_rest(struct rest_call *call) {
    struct stream *stream = call->exchange.owner;
    stream->accepted = false;
    if (stream->position > 0)
        exchange_add_header(&call->exchange, "Range: bytes=%lld-%lld", (long long)stream->position,
                            (long long)stream->object->size - 1);
    curl_easy_setopt(call->exchange.handle, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
}

static bool accept_headers(struct stream *stream, struct error *error) {
    const struct rest_description *object = stream->object;
    if (!rest_reply_is_range(&stream->call, object->etag,
                             &(struct content_range){stream->position, object->size - 1, object->size},
                             error))
        return false;
    if (!stream->has_claim) {
        stream->claim = stream->call.bucket->protocol->claim(&stream->call, object->size, false);
        if (stream->claim.strength == CLAIM_CERTAIN)
            etag_sum_start(&stream->sum, -1, object->size, stream->claim.form);
    }
    stream->has_claim = stream->accepted = true;
    return true;
}

static bool receive(struct exchange *exchange, const char *data, size_t length) {
    struct stream *stream = exchange->owner;
    struct error *error = &exchange->refusal;
    if (!stream->accepted && !accept_headers(stream, error))
        return false;
    if ((int64_t)length > stream->object->size - stream->position)
        return store_fail(error, STORE_INVALID, "the store sent more than was asked for");
    if (!stream->write(stream->context, data, length, error))
        return store_classify(error, STORE_FILE_ERROR);
    backoff_end(&stream->call.backoff, true);
    exchange->pool->moved += (int64_t)length;
    stream->position += (int64_t)length;
    for (size_t summed = 0; stream->sum.parts && summed < length;)
        summed += etag_sum_add(&stream->sum, data + summed, length - summed);
    return true;
}

static bool accept_end(struct rest_call *call, struct error *error) {
    struct stream *stream = call->exchange.owner;
    return (stream->accepted || accept_headers(stream, error)) &&
           store_fail(error, STORE_UNAVAILABLE, "the reply ended early");
}

static bool check_sum(struct stream *stream, struct error *error) {
    char found[ETAG_SIZE] = "";
    if (stream->sum.parts)
        etag_sum_text(&stream->sum, found);
    if (!*found || strcasecmp(found, stream->claim.etag) == 0)
        return true;
    (void)store_fail(error, STORE_WRONG_CHECKSUM, "its checksum is %s, not %s", found, stream->claim.etag);
    return rest_explain(stream->call.bucket, "download", stream->call.key, error);
}

static void end_stream(struct stream *stream) {
    rest_call_clear(&stream->call);
    etag_sum_free(&stream->sum);
}

bool rest_stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                 void *context, struct error *error) {
    struct rest_bucket *bucket = rest_bucket_of(store);
    autofree char *full = object_full_key(store->prefix, key);
    CLEANUP(rest_head_clear) struct rest_head head = {0};
    if (!rest_head_finish(&head, bucket, full, error))
        return false;
    if (head.found.size != size) {
        (void)store_fail(error, STORE_CHANGED, "it has %lld bytes, not %lld", (long long)head.found.size,
                         (long long)size);
        return rest_explain(bucket, "download", full, error);
    }
    CLEANUP(end_stream)
    struct stream stream = {.call = {bucket, "download", .key = full, .before_try = ask_for_rest,
                                     .accept = accept_end, .exchange = {receive, &stream}},
                            .object = &head.found,
                            .write = write,
                            .context = context};
    // The last byte ends it, whatever then becomes of the connection.
    while (stream.position < size) {
        if (rest_call_advance(&stream.call, error) == IO_FAILED) {
            if (error->code == STORE_NOT_FOUND || text_equal(stream.call.code, "InvalidRange"))
                error->code = STORE_CHANGED;
            return false;
        }
        if (!pool_run(&bucket->pool, true, error))
            return false;
    }
    return check_sum(&stream, error);
}
