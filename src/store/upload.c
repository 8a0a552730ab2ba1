// Sums a file, then uploads it in one request or in parallel parts, each of which the store checks.
#include "batch.h"
#include "tree.h"
#include "xml.h"

#include <stdlib.h>
#include <string.h>

struct part {
    struct s3_call call;
    size_t index;
    char *query;
};

struct upload {
    struct batch_file file;
    enum { OPENING, SUMMING, CREATING, SENDING, COMPLETING, CONFIRMING } stage;
    int descriptor;
    struct stat status;
    struct etag_sum sum;
    char *metadata;
    struct part *parts[PARALLEL_PARTS];
    size_t started;
    struct texts etags; // of the parts

    // Multipart only.
    struct s3_call control;
    char *id_query; // set while the store holds an unfinished upload
    struct buffer manifest;
};

static bool is_multipart(const struct upload *upload) {
    return upload->sum.part_size > 0;
}

static void begin_control(struct upload *upload, const char *method, const char *query,
                          const char *document) {
    s3_call_clear(&upload->control);
    upload->control = (struct s3_call){upload->file.run->bucket, "upload",       method,
                                       upload->file.key,         .query = query, .document = document};
}

static enum s3_progress fail_locally(const struct batch_file *file, struct error *error) {
    error_wrap(error, "cannot upload %s to s3://%s/%s", file->path, file->run->bucket->address.bucket,
               file->key);
    return S3_FAILED;
}

// Each stage's function gives S3_DONE once it has chosen the next stage, or set the object's ETag.

static enum s3_progress open_file(struct upload *upload, struct error *error) {
    struct batch_file *file = &upload->file;
    upload->descriptor = tree_open_file(file->run->root, file->path, &upload->status, error);
    if (upload->descriptor < 0) {
        if (error->code == STORE_NOT_FOUND)
            error->code = STORE_CHANGED;
        return fail_locally(file, error);
    }
    file->size = upload->status.st_size;
    file->modified = tree_modified(&upload->status);
    text_replace(&file->etag, "");
    etag_sum_start(&upload->sum, upload->descriptor, file->size, batch_part_size(file->size));
    upload->stage = SUMMING;
    return S3_DONE;
}

static enum s3_progress sum_file(struct upload *upload, struct error *error) {
    struct batch_run *run = upload->file.run;
    if (!etag_sum_advance(&upload->sum, upload->file.size, &run->sum_budget, run->scratch, error) ||
        (is_multipart(upload) && !tree_is_unchanged(upload->descriptor, &upload->status, error)))
        return fail_locally(&upload->file, error);
    if (!etag_sum_is_done(&upload->sum))
        return S3_WAITING;
    char etag[ETAG_SIZE];
    etag_sum_text(&upload->sum, etag);
    upload->metadata = text_format("%s/%lld", etag, (long long)upload->sum.part_size);
    upload->stage = is_multipart(upload) ? CREATING : SENDING;
    if (is_multipart(upload)) {
        begin_control(upload, "POST", "uploads=", "UploadId");
        upload->control.metadata = upload->metadata;
    }
    return S3_DONE;
}

static enum s3_progress create(struct upload *upload, struct error *error) {
    enum s3_progress progress = s3_call_advance(&upload->control, error);
    if (progress != S3_DONE)
        return progress;
    autofree char *id = xml_find(&upload->control.exchange.reply, "UploadId");
    autofree char *encoded = text_url_encode(id, "");
    upload->id_query = text_format("uploadId=%s", encoded);
    s3_call_clear(&upload->control);
    upload->stage = SENDING;
    return S3_DONE;
}

static struct part *start_part(struct upload *upload) {
    const struct batch_file *file = &upload->file;
    size_t index = upload->started;
    int64_t offset = (int64_t)index * upload->sum.part_size;
    int64_t length = index + 1 == upload->sum.part_count ? file->size - offset : upload->sum.part_size;
    if (index == upload->sum.part_count || !batch_take_room(file->run, length))
        return NULL;
    upload->started++;
    texts_append(&upload->etags, "");
    struct part *part = allocate(sizeof *part);
    part->index = index;
    part->query = is_multipart(upload) ? text_format("partNumber=%zu&%s", index + 1, upload->id_query) : NULL;
    part->call = (struct s3_call){file->run->bucket,
                                  "upload",
                                  "PUT",
                                  file->key,
                                  .query = part->query,
                                  .metadata = is_multipart(upload) ? NULL : upload->metadata,
                                  .file = upload->descriptor,
                                  .file_status = &upload->status,
                                  .offset = offset,
                                  .length = length,
                                  .md5 = upload->sum.parts[index],
                                  .accept = s3_accept_upload};
    return part;
}

static void end_part(struct upload *upload, struct part **part) {
    if (!*part)
        return;
    batch_return_room(upload->file.run, (*part)->call.length);
    s3_call_clear(&(*part)->call);
    free((*part)->query);
    free(STEAL(*part));
}

static bool advance_slot(struct upload *upload, struct part **slot, struct error *error) {
    while (*slot || (*slot = start_part(upload))) {
        enum s3_progress progress = s3_call_advance(&(*slot)->call, error);
        if (progress == S3_FAILED && text_equal((*slot)->call.code, "NoSuchUpload"))
            error->code = STORE_UNAVAILABLE; // the store dropped the parts, and a new upload can work
        if (progress != S3_DONE)
            return progress == S3_WAITING;
        autofree char *etag = s3_reply_etag(&(*slot)->call);
        text_replace(&upload->etags.items[(*slot)->index], etag);
        end_part(upload, slot);
    }
    return true;
}

static void begin_completion(struct upload *upload) {
    struct buffer *manifest = &upload->manifest;
    buffer_append_text(manifest,
                       "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < upload->etags.count; i++) {
        buffer_printf(manifest, "<Part><PartNumber>%zu</PartNumber><ETag>\"", i + 1);
        xml_append_escaped(manifest, upload->etags.items[i]);
        buffer_append_text(manifest, "\"</ETag></Part>");
    }
    buffer_append_text(manifest, "</CompleteMultipartUpload>");
    begin_control(upload, "POST", upload->id_query, "ETag");
    upload->control.data = manifest->data;
    upload->control.length = (int64_t)manifest->length;
    upload->stage = COMPLETING;
}

static enum s3_progress send_parts(struct upload *upload, struct error *error) {
    bool sending = false;
    for (struct part **slot = upload->parts; slot < upload->parts + PARALLEL_PARTS; slot++) {
        if (!advance_slot(upload, slot, error))
            return S3_FAILED;
        sending |= *slot != NULL;
    }
    if (sending || upload->started < upload->sum.part_count)
        return S3_WAITING;
    if (!is_multipart(upload))
        text_replace(&upload->file.etag, upload->etags.items[0]);
    else if (tree_is_unchanged(upload->descriptor, &upload->status, error))
        begin_completion(upload);
    else
        return fail_locally(&upload->file, error);
    return S3_DONE;
}

static void begin_confirmation(struct upload *upload) {
    begin_control(upload, "HEAD", NULL, NULL);
    upload->control.accept = s3_accept_object;
    upload->stage = CONFIRMING;
}

static enum s3_progress complete(struct upload *upload, struct error *error) {
    enum s3_progress progress = s3_call_advance(&upload->control, error);
    if (progress == S3_FAILED && text_equal(upload->control.code, "NoSuchUpload")) {
        // An earlier try may have worked, with only its reply lost.
        begin_confirmation(upload);
        return S3_DONE;
    }
    if (progress != S3_DONE)
        return progress;
    autofree char *quoted = xml_find(&upload->control.exchange.reply, "ETag");
    autofree char *etag = etag_unquote(quoted);
    text_replace(&upload->file.etag, etag);
    free(STEAL(upload->id_query));
    if (*etag)
        return S3_DONE;
    begin_confirmation(upload);
    return S3_DONE;
}

static enum s3_progress confirm(struct upload *upload, struct error *error) {
    enum s3_progress progress = s3_call_advance(&upload->control, error);
    if (progress == S3_WAITING || (progress == S3_FAILED && error->code != STORE_NOT_FOUND))
        return progress;
    free(STEAL(upload->id_query));
    autofree char *etag = s3_reply_etag(&upload->control);
    if (!*etag || !text_equal(exchange_header(&upload->control.exchange, ETAG_METADATA), upload->metadata)) {
        (void)store_fail(error, STORE_UNAVAILABLE, "the store dropped the unfinished upload");
        return fail_locally(&upload->file, error);
    }
    text_replace(&upload->file.etag, etag);
    return S3_DONE;
}

static enum s3_progress advance(struct batch_file *file, struct error *error) {
    static enum s3_progress (*const stages[])(struct upload *, struct error *) = {
        [OPENING] = open_file,  [SUMMING] = sum_file,    [CREATING] = create,
        [SENDING] = send_parts, [COMPLETING] = complete, [CONFIRMING] = confirm,
    };
    struct upload *upload = (struct upload *)file;
    enum s3_progress progress;
    do
        progress = stages[upload->stage](upload, error);
    while (progress == S3_DONE && !*file->etag);
    return progress;
}

// Stores charge for unfinished parts. This is one brief try, since the caller may be shutting down.
static void abort_upload(struct upload *upload) {
    struct batch_run *run = upload->file.run;
    struct store_observer observer = run->bucket->wire.observer;
    run->bucket->wire.observer = (struct store_observer){.patience = 1, .stall = SECONDS(3)};
    begin_control(upload, "DELETE", upload->id_query, NULL);
    struct error error;
    run->abort_failed = !s3_call_finish(&upload->control, &error) && error.code == STORE_OUTAGE;
    run->bucket->wire.observer = observer;
}

static void release(struct batch_file *file) {
    struct upload *upload = (struct upload *)file;
    for (size_t i = 0; i < PARALLEL_PARTS; i++)
        end_part(upload, &upload->parts[i]);
    if (upload->id_query && !file->run->abort_failed)
        abort_upload(upload);
    s3_call_clear(&upload->control);
    if (upload->stage != OPENING)
        close_descriptor(&upload->descriptor);
    etag_sum_free(&upload->sum);
    texts_free(&upload->etags);
    buffer_free(&upload->manifest);
    free(upload->metadata);
    free(upload->id_query);
}

bool s3_upload(struct s3_bucket *bucket, const struct s3_batch *batch, struct error *error) {
    static const struct batch_direction up = {sizeof(struct upload), advance, release};
    return batch_transfer(bucket, batch, &up, error);
}
