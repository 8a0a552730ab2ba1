#include "multipart.h"

#include <stdlib.h>

struct part_request {
    struct rest_call call;
    struct part *part;
    char *query;
};

struct part *multipart_add(struct multipart *multipart, int64_t length, const unsigned char *md5) {
    if (!multipart->upload) {
        multipart->upload = allocate(sizeof *multipart->upload);
        *multipart->upload =
            (struct multipart_upload){text_copy(multipart->file->key), text_copy(multipart->metadata),
                                      text_copy(multipart->file->label), text_copy(multipart->source_etag)};
    }
    struct multipart_upload *upload = multipart->upload;
    struct part *part = LIST_APPEND(upload->parts);
    *part =
        (struct part){upload->parts.count > 1 ? part[-1].offset + part[-1].length : 0, length, {md5}, !md5};
    return part;
}

void multipart_add_summed(struct multipart *multipart, const struct etag_sum *sum) {
    for (size_t i = 0; sum->size > 0 && i < sum->part_count; i++) {
        struct part *part = multipart_add(multipart, etag_sum_part_length(sum, i), sum->parts[i]);
        part->offset = sum->start + (int64_t)i * sum->part_size;
        part->digest = etag_sum_digest(sum, i);
        multipart->upload->has_crcs = part->digest.crcs;
    }
}

// The store took the checksum and the label as the upload began, so only the same bytes can finish it.
static void resume(struct multipart *multipart) {
    struct multipart_upload *upload = multipart->upload;
    struct multipart_upload *earlier = multipart_recall(s3_bucket_of(multipart->file), upload->key);
    multipart->is_resumed = earlier && earlier->metadata && text_equal(earlier->metadata, upload->metadata) &&
                            text_equal(earlier->label, upload->label) &&
                            earlier->has_crcs == upload->has_crcs;
    if (multipart->is_resumed) {
        upload->id_query = STEAL(earlier->id_query);
        bool has_same_source = text_equal(earlier->source_etag, upload->source_etag);
        for (size_t i = 0; i < LESSER(upload->parts.count, earlier->parts.count); i++) {
            struct part *part = &upload->parts.items[i], *sent = &earlier->parts.items[i];
            if (part->offset == sent->offset && part->length == sent->length &&
                (!sent->is_copied || has_same_source))
                part->etag = STEAL(sent->etag);
        }
    }
    multipart_abort(s3_bucket_of(multipart->file), earlier);
}

static void begin_control(struct multipart *multipart, const char *query, const char *document) {
    rest_write_clear(&multipart->control);
    multipart->control.call = (struct rest_call){rest_bucket_of_file(multipart->file),
                                                 "upload",
                                                 "POST",
                                                 multipart->file->key,
                                                 .query = query,
                                                 .document = document};
}

static void begin_creation(struct multipart *multipart) {
    begin_control(multipart, "uploads=", "UploadId");
    multipart->control.call.metadata = multipart->metadata;
    multipart->control.call.label = multipart->file->label;
    multipart->control.call.announces_crcs = multipart->upload->has_crcs;
    multipart->stage = MULTIPART_CREATING;
}

// Each stage's function gives IO_DONE once it has chosen the next stage, or the object is made.

// So that a write that is bound to fail sends nothing. For one copied part, that is not worth a request.
static enum io_progress check(struct multipart *multipart, struct error *error) {
    const struct transfer *file = multipart->file;
    const struct multipart_upload *upload = multipart->upload;
    bool is_cheap = upload->parts.count == 1 && upload->parts.items[0].is_copied && !multipart->is_relayed;
    enum io_progress progress =
        file->if_etag && !is_cheap
            ? rest_condition_advance(&multipart->control.head, rest_bucket_of_file(multipart->file),
                                     file->key, file->if_etag, error)
            : IO_DONE;
    if (progress != IO_DONE)
        return progress;
    resume(multipart);
    if (multipart->is_resumed)
        multipart->stage = MULTIPART_SENDING;
    else
        begin_creation(multipart);
    return IO_DONE;
}

static enum io_progress create(struct multipart *multipart, struct error *error) {
    enum io_progress progress = rest_call_advance(&multipart->control.call, error);
    if (progress != IO_DONE)
        return progress;
    autofree char *id = xml_find(&multipart->control.call.exchange.reply, "UploadId");
    multipart->upload->id_query = URL_QUERY({"uploadId", id});
    rest_write_clear(&multipart->control);
    multipart->stage = MULTIPART_SENDING;
    return IO_DONE;
}

static struct part_request *start_request(struct multipart *multipart) {
    const struct transfer *file = multipart->file;
    struct multipart_upload *upload = multipart->upload;
    while (multipart->started < upload->parts.count && upload->parts.items[multipart->started].etag)
        multipart->started++;
    struct part *part = upload->parts.items + multipart->started;
    if (multipart->started == upload->parts.count || !batch_take_room(file->batch, part->length))
        return NULL;
    struct part_request *request = allocate(sizeof *request);
    request->part = part;
    request->query = text_format("partNumber=%zu&%s", ++multipart->started, upload->id_query);
    struct rest_call *call = &request->call;
    *call = (struct rest_call){rest_bucket_of_file(file),
                               "upload",
                               "PUT",
                               file->key,
                               .query = request->query,
                               .offset = part->offset,
                               .length = part->length};
    if (!part->is_copied) {
        call->file = file->descriptor;
        call->file_status = multipart->file_status;
        call->digest = part->digest;
        call->accept = call->bucket->protocol->accept_upload;
    } else {
        call->source = text_or(part->source, file->source);
        // S3 takes no range of a small source.
        call->copies_range = !part->source && part->length < multipart->source_size;
        call->document = "ETag";
    }
    return request;
}

static void end_request(struct multipart *multipart, struct part_request **request) {
    if (!*request)
        return;
    batch_return_room(multipart->file->batch, (*request)->call.length);
    rest_call_clear(&(*request)->call);
    free((*request)->query);
    free(STEAL(*request));
}

static void end_requests(struct multipart *multipart) {
    for (size_t i = 0; i < PARALLEL_PARTS; i++)
        end_request(multipart, &multipart->requests[i]);
}

bool multipart_classify_failure(const struct rest_call *call, bool reads_source, struct error *error) {
    bucket_of(call->bucket)->lacks_part_copy |= call->source && rest_reply_is_not_implemented(call);
    if (text_equal(call->code, "NoSuchUpload"))
        return store_classify(error, STORE_UNAVAILABLE); // the store dropped the parts
    if (reads_source && (error->code == STORE_NOT_FOUND || text_equal(call->code, "InvalidRange") ||
                         text_equal(call->code, "InvalidArgument")))
        return store_classify(error, STORE_CHANGED);
    return false;
}

static bool advance_slot(struct multipart *multipart, struct part_request **slot, struct error *error) {
    while (*slot || (*slot = start_request(multipart))) {
        struct rest_call *call = &(*slot)->call;
        enum io_progress progress = rest_call_advance(call, error);
        if (progress != IO_DONE)
            return progress == IO_WAITING || multipart_classify_failure(call, call->source, error);
        autofree char *quoted = call->source ? xml_find(&call->exchange.reply, "ETag") : NULL;
        (*slot)->part->etag = call->source ? etag_unquote(quoted) : rest_reply_etag(call);
        end_request(multipart, slot);
    }
    return true;
}

static void begin_completion(struct multipart *multipart) {
    const struct multipart_upload *upload = multipart->upload;
    struct buffer *part_list = &multipart->part_list;
    buffer_clear(part_list);
    buffer_append_text(part_list,
                       "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < upload->parts.count; i++) {
        buffer_printf(part_list, "<Part><PartNumber>%zu</PartNumber><ETag>\"", i + 1);
        xml_append_escaped(part_list, upload->parts.items[i].etag);
        buffer_append_text(part_list, "\"</ETag>");
        autofree char *crc = crcs_header(upload->parts.items[i].digest.crcs);
        if (crc && !s3_bucket_of(multipart->file)->address.is_gcs)
            buffer_printf(part_list, "<ChecksumCRC32C>%s</ChecksumCRC32C>", crc);
        buffer_append_text(part_list, "</Part>");
    }
    buffer_append_text(part_list, "</CompleteMultipartUpload>");
    begin_control(multipart, upload->id_query, "ETag");
    struct rest_write *write = &multipart->control;
    write->call.data = part_list->data;
    write->call.length = (int64_t)part_list->length;
    write->if_etag = multipart->file->if_etag;
    write->checksum = multipart->file->checksum;
    write->label = multipart->file->label;
    write->is_repeat = multipart->is_resumed;
    multipart->stage = MULTIPART_COMPLETING;
}

static enum io_progress send_parts(struct multipart *multipart, struct error *error) {
    if (multipart->is_relayed && !multipart_relay(multipart, error))
        return IO_FAILED;
    bool sending = false;
    for (size_t i = 0; i < PARALLEL_PARTS; i++) {
        if (!advance_slot(multipart, &multipart->requests[i], error))
            return IO_FAILED;
        sending |= multipart->requests[i] != NULL;
    }
    if (sending || multipart->started < multipart->upload->parts.count)
        return IO_WAITING;
    const struct transfer *file = multipart->file;
    if (multipart->file_status && !tree_is_unchanged(file->descriptor, multipart->file_status, error))
        return rest_fail(rest_bucket_of_file(multipart->file), "upload", file->key, error);
    rest_write_clear(&multipart->control);
    multipart->stage = MULTIPART_VERIFYING;
    return IO_DONE;
}

// A condition on each part's source would do, but SeaweedFS compares that with another ETag than it gives.
static enum io_progress verify_source(struct multipart *multipart, struct error *error) {
    struct rest_head *head = &multipart->control.head;
    const struct transfer *file = multipart->file;
    enum io_progress progress =
        multipart->source_etag
            ? rest_head_advance(head, rest_bucket_of_file(multipart->file), file->source, error)
            : IO_DONE;
    if (progress == IO_WAITING || (progress == IO_FAILED && error->code != STORE_NOT_FOUND))
        return progress;
    if (!text_equal(head->found.etag, multipart->source_etag)) {
        (void)store_fail(error, STORE_CHANGED, "its source was replaced or deleted meanwhile");
        return rest_fail(rest_bucket_of_file(multipart->file), "copy to", file->key, error);
    }
    rest_write_clear(&multipart->control);
    multipart->stage = MULTIPART_GUARDING;
    return IO_DONE;
}

static enum io_progress find_guard(struct multipart *multipart, struct error *error) {
    const struct transfer *file = multipart->file;
    enum io_progress progress = file->guard ? rest_head_advance(&multipart->control.head,
                                                                rest_bucket_of_file(file), file->guard, error)
                                            : IO_DONE;
    if (progress == IO_DONE)
        begin_completion(multipart);
    if (progress == IO_FAILED && error->code == STORE_NOT_FOUND)
        error->code = STORE_CHANGED;
    return progress;
}

static enum io_progress complete(struct multipart *multipart, struct error *error) {
    struct rest_write *write = &multipart->control;
    enum io_progress progress = rest_write_advance(write, error);
    if (progress != IO_DONE)
        return progress;
    text_replace(&multipart->file->etag, write->etag);
    // If a look found the object, another upload may have made it, and this one is still to be given up.
    if (!write->head.call.bucket)
        free(STEAL(multipart->upload->id_query));
    multipart_abort(s3_bucket_of(multipart->file), STEAL(multipart->upload));
    return IO_DONE;
}

// The store has dropped the parts of an upload that waited for long, or an earlier completion has taken them.
static enum io_progress start_over(struct multipart *multipart) {
    end_requests(multipart);
    FOR_EACH (part, multipart->upload->parts)
        free(STEAL(part->etag));
    begin_creation(multipart);
    struct multipart_upload *earlier = allocate(sizeof *earlier);
    *earlier = (struct multipart_upload){text_copy(multipart->upload->key),
                                         .id_query = STEAL(multipart->upload->id_query)};
    multipart_abort(s3_bucket_of(multipart->file), earlier);
    multipart->started = 0;
    multipart->is_resumed = false;
    return IO_DONE;
}

enum io_progress multipart_advance(struct multipart *multipart, struct error *error) {
    static enum io_progress (*const stages[])(struct multipart *, struct error *) = {
        [MULTIPART_CHECKING] = check,      [MULTIPART_CREATING] = create,
        [MULTIPART_SENDING] = send_parts,  [MULTIPART_VERIFYING] = verify_source,
        [MULTIPART_GUARDING] = find_guard, [MULTIPART_COMPLETING] = complete,
    };
    enum io_progress progress = IO_DONE;
    while (progress == IO_DONE && multipart->upload) {
        progress = stages[multipart->stage](multipart, error);
        if (progress == IO_FAILED && error->code == STORE_UNAVAILABLE && multipart->is_resumed)
            progress = start_over(multipart);
    }
    if (progress == IO_FAILED && error->code != STORE_OUTAGE && error->code != STORE_CANCELLED) {
        end_requests(multipart);
        multipart_abort(s3_bucket_of(multipart->file), STEAL(multipart->upload));
    }
    return progress;
}

void multipart_clear(struct multipart *multipart) {
    end_requests(multipart);
    rest_write_clear(&multipart->control);
    buffer_free(&multipart->part_list);
    if (multipart->upload && multipart->upload->id_query)
        multipart_remember(s3_bucket_of(multipart->file), multipart->upload);
    else
        multipart_free(multipart->upload);
    *multipart = (struct multipart){0};
}
