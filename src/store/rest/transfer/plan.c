// Sums a file, and finds out whether an object has its start already.
#include <ffdl/store/rest/transfer.h>

#include <stdlib.h>

// Each stage's function gives IO_DONE once it has chosen the next stage.

static enum io_progress finish(struct upload_plan *plan) {
    plan->stage = PLANNED;
    return IO_DONE;
}

static enum io_progress begin_sum(struct upload_plan *plan) {
    const struct transfer *file = plan->file;
    etag_sum_start(&plan->sum, file->descriptor, file->size, etag_form_for(file->size));
    plan->sum.has_md5 |= !plan->sends_crcs;
    plan->stage = SUMMING;
    return IO_DONE;
}

static enum io_progress open_file(struct upload_plan *plan, struct error *error) {
    struct transfer *file = plan->file;
    if (!store_check_label(file->label, error) ||
        !tree_has_size(file->descriptor, file->size, file->may_grow, &plan->status, error))
        return rest_fail(rest_bucket_of_file(file), "upload", file->key, error);
    plan->fixed_status = file->may_grow ? NULL : &plan->status;
    if (!file->source || file->size < OBJECT_LEAST_EXTENDED || rest_bucket_of_file(file)->refuses_extension)
        return begin_sum(plan);
    plan->stage = FINDING_BASE;
    return IO_DONE;
}

static enum io_progress find_base(struct upload_plan *plan, struct error *error) {
    const struct transfer *file = plan->file;
    enum io_progress progress =
        rest_head_advance(&plan->base, rest_bucket_of_file(file), file->source, error);
    if (progress == IO_WAITING || (progress == IO_FAILED && error->code == STORE_OUTAGE))
        return progress;
    const struct rest_description *base = &plan->base.found;
    int64_t part_size = etag_part_size(file->size), tail_size = file->size - base->size;
    if (!*base->checksum.etag || tail_size < 0 || (plan->may_extend && !plan->may_extend(file, base->size))) {
        rest_head_clear(&plan->base);
        return begin_sum(plan);
    }
    etag_sum_start(&plan->tail, file->descriptor, tail_size, part_size);
    plan->tail.start = base->size;
    plan->stage = SUMMING_TAIL;
    return IO_DONE;
}

static enum io_progress advance_sum(struct upload_plan *plan, struct etag_sum *sum, struct error *error) {
    struct transfer *file = plan->file;
    if (!etag_sum_advance(sum, sum->size, &file->batch->sum_budget, file->batch->scratch, error) ||
        (sum->part_size > 0 && !file->may_grow && !tree_is_unchanged(file->descriptor, &plan->status, error)))
        return rest_fail(rest_bucket_of_file(file), "upload", file->key, error);
    return etag_sum_is_done(sum) ? IO_DONE : IO_WAITING;
}

static enum io_progress sum_tail(struct upload_plan *plan, struct error *error) {
    enum io_progress progress = advance_sum(plan, &plan->tail, error);
    return progress == IO_DONE ? begin_sum(plan) : progress;
}

static enum io_progress sum_whole(struct upload_plan *plan, struct error *error) {
    enum io_progress progress = advance_sum(plan, &plan->sum, error);
    if (progress != IO_DONE)
        return progress;
    etag_sum_text(&plan->sum, plan->file->checksum);
    plan->metadata = etag_metadata(plan->file->checksum, plan->file->size, plan->sum.form);
    if (!plan->base.found.etag)
        return finish(plan);
    const struct rest_description *base = &plan->base.found;
    etag_sum_start(&plan->start, plan->file->descriptor, base->size, base->checksum.form);
    etag_sum_borrow(&plan->start, &plan->sum);
    plan->stage = SUMMING_START;
    return IO_DONE;
}

static enum io_progress sum_start(struct upload_plan *plan, struct error *error) {
    enum io_progress progress = advance_sum(plan, &plan->start, error);
    if (progress != IO_DONE)
        return progress;
    char found[ETAG_SIZE];
    etag_sum_text(&plan->start, found);
    if (!text_equal(found, plan->base.found.checksum.etag))
        rest_head_clear(&plan->base);
    return finish(plan);
}

enum io_progress upload_plan_advance(struct upload_plan *plan, struct error *error) {
    static enum io_progress (*const stages[])(struct upload_plan *,
                                              struct error *) = {[OPENING] = open_file,
                                                                 [FINDING_BASE] = find_base,
                                                                 [SUMMING_TAIL] = sum_tail,
                                                                 [SUMMING] = sum_whole,
                                                                 [SUMMING_START] = sum_start};
    enum io_progress progress = IO_DONE;
    while (progress == IO_DONE && plan->stage != PLANNED)
        progress = stages[plan->stage](plan, error);
    return progress;
}

enum io_progress upload_plan_put(struct upload_plan *plan, struct error *error) {
    struct transfer *file = plan->file;
    if (!plan->put.call.bucket) {
        if (!batch_take_room(file->batch, file->size))
            return IO_WAITING;
        plan->put = (struct rest_write){{rest_bucket_of_file(file), "upload", "PUT", file->key,
                                         .metadata = plan->metadata, .label = file->label,
                                         .file = file->descriptor, .file_status = plan->fixed_status,
                                         .length = file->size, .digest = etag_sum_digest(&plan->sum, 0),
                                         .accept = rest_bucket_of_file(file)->protocol->accept_upload},
                                        file->if_etag,
                                        file->checksum,
                                        file->label};
    }
    enum io_progress progress = rest_write_advance(&plan->put, error);
    if (progress == IO_DONE)
        text_replace(&file->etag, plan->put.etag);
    return progress;
}

// The base is gone, or the store copies no parts, or wants them all of one size.
bool upload_plan_drops_base(struct upload_plan *plan, const struct error *error) {
    if (!plan->base.found.etag ||
        (error->code != STORE_INVALID && error->code != STORE_DENIED && error->code != STORE_CHANGED))
        return false;
    rest_bucket_of_file(plan->file)->refuses_extension |= error->code == STORE_INVALID;
    rest_head_clear(&plan->base);
    return true;
}

void upload_plan_clear(struct upload_plan *plan) {
    if (plan->put.call.bucket)
        batch_return_room(plan->file->batch, plan->put.call.length);
    rest_write_clear(&plan->put);
    rest_head_clear(&plan->base);
    etag_sum_free(&plan->sum);
    etag_sum_free(&plan->start);
    etag_sum_free(&plan->tail);
    free(plan->metadata);
}

// Only the store's check shows that a file that may grow was rewritten since it was summed.
enum io_progress upload_outcome(const struct transfer *file, enum io_progress progress, struct error *error) {
    if (progress == IO_FAILED && error->code == STORE_WRONG_CHECKSUM && file->may_grow)
        error->code = STORE_CHANGED;
    return progress;
}
