// Copies for a store that cannot: reads each part of the source into memory, and sends it back.
#include "multipart.h"

struct reading {
    struct content_range range;
    const char *etag;
};

static void ask_for_range(struct rest_call *call) {
    const struct reading *reading = call->exchange.owner;
    exchange_add_header(&call->exchange, "Range: bytes=%lld-%lld", (long long)reading->range.first,
                        (long long)reading->range.last);
}

static bool accept_range(struct rest_call *call, struct error *error) {
    const struct reading *reading = call->exchange.owner;
    return rest_reply_is_range(call, reading->etag, &reading->range, error) &&
           (call->exchange.reply.length == call->exchange.reply_limit ||
            store_fail(error, STORE_UNAVAILABLE, "the reply ended early"));
}

static bool relay_part(struct multipart *multipart, struct etag_sum *sum, struct error *error) {
    const struct transfer *file = multipart->file;
    struct s3_bucket *bucket = s3_bucket_of(file);
    size_t index = sum->done;
    struct part *part = &multipart->upload->parts.items[index];
    struct reading reading = {{part->offset, part->offset + part->length - 1, multipart->source_size},
                              multipart->source_etag};
    autocall get = {
        &bucket->rest,          "copy from",
        .key = file->source,    .before_try = ask_for_range,
        .accept = accept_range, .exchange = {.owner = &reading, .reply_limit = (size_t)part->length}};
    if (!rest_call_finish(&get, error))
        return multipart_classify_failure(&get, true, error);
    etag_sum_add(sum, get.exchange.reply.data, get.exchange.reply.length);
    if (part->etag)
        return true;
    autofree char *query = text_format("partNumber=%zu&%s", index + 1, multipart->upload->id_query);
    autocall put = {&bucket->rest,
                    "copy to",
                    "PUT",
                    file->key,
                    .query = query,
                    .data = get.exchange.reply.data,
                    .length = part->length,
                    .digest.md5 = sum->parts[index],
                    .accept = rest_bucket_of_file(file)->protocol->accept_upload};
    if (!rest_call_finish(&put, error))
        return multipart_classify_failure(&put, false, error);
    part->etag = rest_reply_etag(&put);
    bucket->rest.pool.moved += part->length;
    return true;
}

bool multipart_relay(struct multipart *multipart, struct error *error) {
    const struct transfer *file = multipart->file;
    CLEANUP(etag_sum_free) struct etag_sum sum = {0};
    bool has_crcs = etag_form_of(file->checksum, file->size) == ETAG_CRCS;
    etag_sum_start(&sum, -1, file->size, has_crcs ? ETAG_CRCS : etag_part_size(file->size));
    sum.has_md5 = true;
    while (!etag_sum_is_done(&sum))
        if (!relay_part(multipart, &sum, error))
            return false;
    char found[ETAG_SIZE];
    etag_sum_text(&sum, found);
    if (!*file->checksum || text_equal(found, file->checksum))
        return true;
    (void)store_fail(error, STORE_UNAVAILABLE, "its checksum is %s, not %s", found, file->checksum);
    return rest_explain(rest_bucket_of_file(file), "copy from", file->source, error);
}
