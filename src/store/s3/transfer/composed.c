#include "composed.h"

#include <stdlib.h>
#include <string.h>

// The same for each try, so that an upload of it can go on, and different for rivals with other bytes.
char *composed_tail_key(const struct transfer *file) {
    autofree char *identity = text_join(file->key, '\n', file->if_etag ? file->checksum : "");
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, identity, strlen(identity));
    autofree char *beside = text_copy_bytes(file->key, (size_t)(basename(file->key) - file->key));
    return text_format("%s.ffdl-tail-%.32s", text_or(file->scratch, beside), digest);
}

static enum io_progress go_to(struct composed *composed, unsigned stage) {
    if (composed->has_room)
        batch_return_room(composed->file->batch, composed->tail->size);
    composed->has_room = false;
    multipart_clear(&composed->multipart);
    rest_write_clear(&composed->write);
    composed->stage = stage;
    return IO_DONE;
}

// Each stage's function gives IO_DONE once it has chosen the next stage.

// So that a write that is bound to fail sends nothing.
static enum io_progress check(struct composed *composed, struct error *error) {
    const struct transfer *file = composed->file;
    enum io_progress progress = file->if_etag
                                    ? rest_condition_advance(&composed->write.head, rest_bucket_of_file(file),
                                                             file->key, file->if_etag, error)
                                    : IO_DONE;
    if (progress != IO_DONE)
        return progress;
    composed->step = (struct transfer){file->batch, composed_tail_key(file), .descriptor = file->descriptor};
    if (composed->tail->part_count == 1)
        multipart_abort(s3_bucket_of(file), multipart_recall(s3_bucket_of(file), composed->step.key));
    return go_to(composed, composed->tail->size > 0 ? COMPOSED_SENDING : COMPOSED_JOINING);
}

static enum io_progress send_whole(struct composed *composed, struct error *error) {
    const struct etag_sum *tail = composed->tail;
    struct transfer *step = &composed->step;
    if (!composed->has_room) {
        if (!(composed->has_room = batch_take_room(step->batch, tail->size)))
            return IO_WAITING;
        composed->write.call = (struct rest_call){rest_bucket_of_file(step),
                                                  "upload",
                                                  "PUT",
                                                  step->key,
                                                  .file = step->descriptor,
                                                  .file_status = composed->file_status,
                                                  .offset = tail->start,
                                                  .length = tail->size,
                                                  .digest = etag_sum_digest(tail, 0),
                                                  .accept = gcs_protocol.accept_upload};
    }
    enum io_progress progress = rest_write_advance(&composed->write, error);
    step->etag = STEAL(composed->write.etag);
    return progress;
}

static enum io_progress send_tail(struct composed *composed, struct error *error) {
    const struct etag_sum *tail = composed->tail;
    if (tail->part_count > 1 && !composed->multipart.file) {
        etag_sum_text(tail, composed->step.checksum);
        composed->tail_metadata = etag_metadata(composed->step.checksum, tail->size, tail->form);
        composed->multipart =
            (struct multipart){&composed->step, composed->tail_metadata, composed->file_status};
        multipart_add_summed(&composed->multipart, tail);
    }
    enum io_progress progress =
        tail->part_count > 1 ? multipart_advance(&composed->multipart, error) : send_whole(composed, error);
    return progress == IO_DONE ? go_to(composed, COMPOSED_JOINING) : progress;
}

static void add_component(struct buffer *components, const char *key, const char *generation) {
    if (!generation)
        return;
    buffer_append_text(components, "<Component><Name>");
    xml_append_escaped(components, key);
    buffer_append_text(components, "</Name><IfGenerationMatch>");
    xml_append_escaped(components, generation);
    buffer_append_text(components, "</IfGenerationMatch></Component>");
}

static enum io_progress join(struct composed *composed, struct error *error) {
    const struct transfer *file = composed->file;
    struct buffer *components = &composed->components;
    if (components->length == 0) {
        buffer_append_text(components, "<ComposeRequest>");
        add_component(components, file->source, composed->base_etag);
        add_component(components, composed->step.key, composed->step.etag);
        buffer_append_text(components, "</ComposeRequest>");
        composed->write =
            (struct rest_write){{rest_bucket_of_file(file), "upload", "PUT", file->key,
                                 .query = "compose=", .metadata = composed->metadata, .label = file->label,
                                 .data = components->data, .length = (int64_t)components->length},
                                file->if_etag,
                                file->checksum,
                                file->label};
    }
    enum io_progress progress = rest_write_advance(&composed->write, error);
    if (progress == IO_WAITING ||
        (progress == IO_FAILED && (error->code == STORE_OUTAGE || error->code == STORE_CANCELLED)))
        return progress;
    if (progress == IO_FAILED)
        composed->failure = *error;
    composed->etag = STEAL(composed->write.etag);
    return go_to(composed, composed->step.etag ? COMPOSED_DELETING : COMPOSED_OVER);
}

// By its generation, or a bucket that keeps versions would keep it.
static enum io_progress delete_tail(struct composed *composed, struct error *error) {
    struct rest_call *call = &composed->write.call;
    if (!composed->query) {
        composed->query = URL_QUERY({"generation", composed->step.etag});
        *call = (struct rest_call){rest_bucket_of_file(composed->file), "delete", "DELETE",
                                   composed->step.key, .query = composed->query};
    }
    enum io_progress progress = rest_call_advance(call, error);
    call->bucket->refuses_extension |= progress == IO_FAILED && error->code == STORE_DENIED;
    return progress == IO_WAITING ? progress : go_to(composed, COMPOSED_OVER);
}

enum io_progress composed_advance(struct composed *composed, struct error *error) {
    static enum io_progress (*const stages[])(struct composed *, struct error *) = {
        [COMPOSED_CHECKING] = check,
        [COMPOSED_SENDING] = send_tail,
        [COMPOSED_JOINING] = join,
        [COMPOSED_DELETING] = delete_tail,
    };
    while (composed->stage != COMPOSED_OVER) {
        enum io_progress progress = stages[composed->stage](composed, error);
        if (progress != IO_DONE)
            return progress;
    }
    if (!composed->etag) {
        *error = composed->failure;
        return IO_FAILED;
    }
    text_replace(&composed->file->etag, composed->etag);
    return IO_DONE;
}

void composed_clear(struct composed *composed) {
    go_to(composed, COMPOSED_OVER);
    free(composed->step.key);
    free(composed->step.etag);
    free(composed->tail_metadata);
    free(composed->query);
    free(composed->etag);
    buffer_free(&composed->components);
    *composed = (struct composed){0};
}
