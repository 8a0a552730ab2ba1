// Uploads a file in one request or in parallel parts, each of which the store checks.
// Where an object has the file's start already, the store copies that, and only the tail is sent.
#include "composed.h"
#include "padded.h"

#define COPIED_PART ((int64_t)(64 * MIB))

struct upload {
    struct transfer file;
    enum { STARTING, PLANNING, PUTTING, ASSEMBLING, PADDING, COMPOSING } stage;
    int64_t full_size; // above the file's, while an earlier upload of its start is being finished
    struct upload_plan plan;
    struct multipart multipart;
    struct padded padded;
    struct composed composed;
};

static bool is_extension(const struct upload *upload) {
    return upload->plan.base.found.etag;
}

static bool composes(const struct transfer *file) {
    return s3_bucket_of(file)->address.is_gcs;
}

static bool needs_padding(const struct transfer *file, int64_t base_size) {
    return !composes(file) && base_size < S3_SMALLEST_PART && base_size < file->size &&
           !s3_bucket_of(file)->own_server;
}

static int64_t count_copied_parts(const struct transfer *file, int64_t base_size) {
    return GREATER(1, base_size / GREATER(COPIED_PART, 2 * etag_part_size(file->size)));
}

static bool may_extend(const struct transfer *file, int64_t base_size) {
    int64_t sent_parts = etag_count_parts(file->size - base_size, etag_part_size(file->size));
    return (!needs_padding(file, base_size) || padded_is_worthwhile(file, base_size)) &&
           count_copied_parts(file, base_size) + sent_parts <= S3_PART_LIMIT;
}

static int64_t unfinished_size(const struct transfer *file) {
    autofree char *tail = composes(file) ? composed_tail_key(file) : NULL;
    return multipart_unfinished_size(s3_bucket_of(file), file->key)
               ?: multipart_unfinished_size(s3_bucket_of(file), tail);
}

// An upload goes on as it began. A file that may grow has no other guard against being rewritten while it is
// sent, and a CRC32C would miss that in one that ends with its own.
static bool may_send_crcs(const struct transfer *file) {
    autofree char *tail = composes(file) ? composed_tail_key(file) : NULL;
    return etag_form_for(file->size) == ETAG_CRCS && !file->may_grow &&
           !multipart_unfinished_lacks_crcs(s3_bucket_of(file), file->key) &&
           !multipart_unfinished_lacks_crcs(s3_bucket_of(file), tail) && store_checks_crcs(file);
}

// Each stage's function gives IO_DONE once it has chosen the next stage, or set the object's ETag.

static void add_copied_parts(struct upload *upload) {
    int64_t size = upload->plan.base.found.size, count = count_copied_parts(&upload->file, size);
    for (int64_t i = 0; i < count; i++)
        multipart_add(&upload->multipart, size / count + (i == 0 ? size % count : 0), NULL);
}

static enum io_progress begin_sending(struct upload *upload) {
    struct transfer *file = &upload->file;
    bool is_put = !is_extension(upload) && upload->plan.sum.part_size == 0;
    bool is_composed = composes(file) && !is_put && (is_extension(upload) || file->if_etag);
    // What was left unfinished in another way will not go on.
    autofree char *tail = composes(file) && !is_composed ? composed_tail_key(file) : NULL;
    multipart_abort(s3_bucket_of(file), multipart_recall(s3_bucket_of(file), tail));
    if (is_put || is_composed) {
        multipart_abort(s3_bucket_of(file), multipart_recall(s3_bucket_of(file), file->key));
        upload->composed = (struct composed){file, upload->plan.metadata, upload->plan.fixed_status,
                                             upload->plan.base.found.etag,
                                             is_extension(upload) ? &upload->plan.tail : &upload->plan.sum};
        upload->stage = is_put ? PUTTING : COMPOSING;
        return IO_DONE;
    }
    if (is_extension(upload) && needs_padding(file, upload->plan.base.found.size)) {
        upload->padded = (struct padded){file, upload->plan.metadata, upload->plan.fixed_status,
                                         &upload->plan.base.found, upload->plan.tail.parts[0]};
        upload->stage = PADDING;
        return IO_DONE;
    }
    upload->multipart = (struct multipart){file, upload->plan.metadata, upload->plan.fixed_status,
                                           upload->plan.base.found.etag, upload->plan.base.found.size};
    if (is_extension(upload))
        add_copied_parts(upload);
    multipart_add_summed(&upload->multipart, is_extension(upload) ? &upload->plan.tail : &upload->plan.sum);
    upload->stage = ASSEMBLING;
    return IO_DONE;
}

// An unfinished upload has its checksum already, so it cannot take the bytes that have come since.
static enum io_progress start(struct upload *upload, struct error *error) {
    (void)error;
    struct transfer *file = &upload->file;
    int64_t unfinished = file->may_grow && !file->if_etag ? unfinished_size(file) : 0;
    upload->full_size = file->size;
    if (unfinished > 0 && unfinished < file->size)
        file->size = unfinished;
    upload->plan = (struct upload_plan){file, may_extend, may_send_crcs(file)};
    upload->stage = PLANNING;
    return IO_DONE;
}

static enum io_progress make_plan(struct upload *upload, struct error *error) {
    enum io_progress progress = upload_plan_advance(&upload->plan, error);
    return progress == IO_DONE ? begin_sending(upload) : progress;
}

static enum io_progress put(struct upload *upload, struct error *error) {
    return upload_plan_put(&upload->plan, error);
}

static enum io_progress assemble(struct upload *upload, struct error *error) {
    enum io_progress progress = multipart_advance(&upload->multipart, error);
    if (progress != IO_FAILED || !upload_plan_drops_base(&upload->plan, error))
        return progress;
    multipart_clear(&upload->multipart);
    return begin_sending(upload);
}

static enum io_progress extend_with_padding(struct upload *upload, struct error *error) {
    enum io_progress progress = padded_advance(&upload->padded, error);
    if (progress != IO_DONE || *upload->file.etag)
        return progress;
    rest_head_clear(&upload->plan.base);
    return begin_sending(upload);
}

// If the fault is not the base's, sending the whole file meets it too.
static enum io_progress compose(struct upload *upload, struct error *error) {
    enum io_progress progress = composed_advance(&upload->composed, error);
    if (progress != IO_FAILED || !is_extension(upload) || error->code == STORE_OUTAGE ||
        error->code == STORE_CANCELLED)
        return progress;
    composed_clear(&upload->composed);
    rest_head_clear(&upload->plan.base);
    return begin_sending(upload);
}

static void release(struct transfer *file) {
    struct upload *upload = (struct upload *)file;
    padded_clear(&upload->padded);
    composed_clear(&upload->composed);
    multipart_clear(&upload->multipart);
    upload_plan_clear(&upload->plan);
}

static enum io_progress start_again(struct upload *upload) {
    struct transfer *file = &upload->file;
    release(file);
    file->size = upload->full_size;
    text_replace(&file->etag, "");
    *upload = (struct upload){*file};
    return IO_DONE;
}

static enum io_progress advance(struct transfer *file, struct error *error) {
    static enum io_progress (*const stages[])(struct upload *, struct error *) = {
        [STARTING] = start,      [PLANNING] = make_plan,          [PUTTING] = put,
        [ASSEMBLING] = assemble, [PADDING] = extend_with_padding, [COMPOSING] = compose,
    };
    struct upload *upload = (struct upload *)file;
    enum io_progress progress;
    do {
        progress = stages[upload->stage](upload, error);
        if (*file->etag && file->size < upload->full_size) {
            text_replace(&file->source, file->key);
            start_again(upload);
        } else if (progress == IO_FAILED && error->code == STORE_INVALID && upload->plan.sends_crcs &&
                   upload->stage != PLANNING) {
            s3_bucket_of(file)->crcs = CRCS_UNCHECKED; // it may take them in parts, but not in their list
            progress = start_again(upload);
        }
    } while (progress == IO_DONE && !*file->etag);
    return upload_outcome(file, progress, error);
}

const struct transfer_kind s3_upload_kind = {sizeof(struct upload), advance, release};
