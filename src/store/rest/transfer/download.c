// Downloads an object in parallel ranges, sums it, and only then gives it its name.
#include <ffdl/store/rest/transfer.h>

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WRITE_SIZE ((int64_t)(256 * KIB)) // curl hands over 16 KiB at a time, which file systems take slowly
#define THREADED_SIZE ((int64_t)(32 * MIB))
#define SUM_THREAD_LIMIT 4
#define SUM_POLL 5
#define OPAQUE_AFTER 2

struct range {
    struct rest_call call;
    struct download *download;
    int64_t start, end;
    int64_t written; // the file holds start..written, and `pending` what follows
    struct buffer pending;
    char last_byte; // which may come twice, and so is added to the CRCs only in the end
    bool accepted, progressed;
};

struct download {
    struct transfer file;
    struct temp_file temp;
    char *version_query;
    struct range *ranges[PARALLEL_PARTS];
    int64_t *starts; // of all ranges, in the order that they are asked for
    size_t range_count, requested;
    int64_t received;
    bool has_claim;
    struct etag_claim claim;
    struct rest_head head; // of an empty object. Otherwise its call may ask for the first part
    char *first_part;      // that call's query
    struct crcs *crcs;     // of each range, taken as it arrives, if the claim is of those
    struct etag_sum sum;   // of any other, from the file
    struct sum_thread *thread;
    int mismatches;
    enum { ENCODING_UNSEEN, ENCODING_SUSPECTED, ENCODING_ACCEPTED } encoding;
    char found_before[ETAG_SIZE];
};

static int64_t position_of(const struct range *range) {
    return range->written + (int64_t)range->pending.length;
}

static void ask_for_rest(struct rest_call *call) {
    struct range *range = call->exchange.owner;
    range->accepted = false;
    // If the connection failed after the last byte, only that is fetched again: the rest may have been
    // summed.
    if (position_of(range) == range->end) {
        range->download->received--;
        call->bucket->pool.moved--;
        range->written--;
    }
    int64_t length = range->end - position_of(range);
    if (length < range->download->file.size)
        exchange_add_header(&call->exchange, "Range: bytes=%lld-%lld", (long long)position_of(range),
                            (long long)range->end - 1);
    if (range->download->encoding == ENCODING_ACCEPTED) // unsigned, since GCS rewrites it
        exchange_add_header(&call->exchange, "Accept-Encoding: gzip");
    curl_easy_setopt(call->exchange.handle, CURLOPT_BUFFERSIZE,
                     (long)LESSER(length + (int64_t)(4 * KIB), WRITE_SIZE));
}

// With no listing to go by, the first reply says which object the other ranges must be of.
static void adopt(struct transfer *file, const struct rest_call *call) {
    CLEANUP(rest_description_free) struct rest_description found = {0};
    rest_description_read(&found, call, file->size);
    text_replace(&file->etag, found.etag);
    text_replace(&file->label, found.label);
    file->modified = found.modified;
    memcpy(file->checksum, found.checksum.etag, ETAG_SIZE);
}

static bool accept_headers(struct range *range, struct error *error) {
    struct download *download = range->download;
    const struct transfer *file = &download->file;
    struct content_range asked = {position_of(range), range->end - 1, file->size};
    if (!rest_reply_is_range(&range->call, file->etag, &asked, error))
        return false;
    if (!download->has_claim && !file->is_listed)
        adopt(&download->file, &range->call);
    if (!download->has_claim)
        download->claim = range->call.bucket->protocol->claim(&range->call, file->size, false);
    download->has_claim = true;
    if (download->claim.form == ETAG_CRCS && !download->crcs)
        download->crcs =
            allocate((size_t)etag_count_parts(file->size, etag_part_size(file->size)) * sizeof(struct crcs));
    range->accepted = true;
    return true;
}

static void add_to_crcs(const struct range *range, const char *data, size_t length) {
    struct download *download = range->download;
    int64_t part_size = etag_part_size(download->file.size);
    if (download->crcs)
        crcs_add(&download->crcs[part_size ? range->start / part_size : 0], data, length);
}

// Writes end on multiples of WRITE_SIZE, so the kernel can cache them in large pages, and fills none twice.
static bool keep(struct range *range, const char *data, size_t length) {
    for (size_t taken; length > 0; data += taken, length -= taken) {
        int64_t boundary = LESSER(range->end, (range->written / WRITE_SIZE + 1) * WRITE_SIZE);
        taken = LESSER(length, (size_t)(boundary - position_of(range)));
        buffer_append(&range->pending, data, taken);
        if (position_of(range) < boundary)
            break;
        if (!tree_write_at(range->download->temp.descriptor, range->pending.data, range->pending.length,
                           range->written))
            return false;
        range->last_byte = range->pending.data[range->pending.length - 1];
        add_to_crcs(range, range->pending.data, range->pending.length - (boundary == range->end));
        range->written = boundary;
        buffer_clear(&range->pending);
    }
    return true;
}

// GCS and R2 inflate an object that has Content-Encoding: gzip, whole and with no length, unless the client
// accepts gzip. That is not said from the start, since a proxy might then deflate every other object.
static bool refuse_reply(struct range *range, struct error *error) {
    const struct exchange *exchange = &range->call.exchange;
    if (range->download->encoding == ENCODING_ACCEPTED || exchange_status(exchange) != 200 ||
        exchange_length(exchange) >= 0)
        return false;
    range->download->encoding = ENCODING_SUSPECTED;
    return store_classify(error, STORE_INVALID);
}

static bool receive(struct exchange *exchange, const char *data, size_t length) {
    struct range *range = exchange->owner;
    struct download *download = range->download;
    if (!range->accepted && !accept_headers(range, &exchange->refusal))
        return refuse_reply(range, &exchange->refusal);
    if ((int64_t)length > range->end - position_of(range))
        return store_fail(&exchange->refusal, STORE_INVALID, "the store sent more than was asked for") ||
               refuse_reply(range, &exchange->refusal);
    range->progressed = true;
    download->received += (int64_t)length;
    exchange->pool->moved += (int64_t)length;
    return keep(range, data, length) ||
           store_fail_errno(&exchange->refusal, "cannot write %s", download->file.path);
}

static bool accept_range(struct rest_call *call, struct error *error) {
    struct range *range = call->exchange.owner;
    if (!range->accepted && !accept_headers(range, error))
        return refuse_reply(range, error);
    return range->written == range->end || store_fail(error, STORE_UNAVAILABLE, "the reply ended early") ||
           refuse_reply(range, error);
}

static int64_t end_of_range(const struct download *download, int64_t start) {
    int64_t size = download->file.size, part_size = etag_part_size(size);
    return part_size > 0 ? LESSER(start + part_size, size) : size;
}

static void plan_ranges(struct download *download) {
    int64_t size = download->file.size, part_size = etag_part_size(size);
    download->range_count = size > 0 ? (size_t)etag_count_parts(size, part_size) : 0;
    download->starts = reallocate(download->starts, download->range_count + 1, sizeof *download->starts);
    for (size_t i = 0; i < download->range_count; i++)
        download->starts[i] = (int64_t)i * part_size;
    download->requested = 0;
}

// The order of the other ranges may depend on it.
static bool awaits_part_size(const struct download *download) {
    return download->requested > 0 && download->file.size >= THREADED_SIZE &&
           (download->has_claim ? download->claim.form < 0 : etag_parts(download->file.etag) > 1);
}

static struct range *start_range(struct download *download) {
    const struct transfer *file = &download->file;
    if (download->requested == download->range_count || awaits_part_size(download))
        return NULL;
    int64_t start = download->starts[download->requested], end = end_of_range(download, start);
    if (!batch_take_room(file->batch, end - start))
        return NULL;
    struct range *range = allocate(sizeof *range);
    *range = (struct range){{rest_bucket_of_file(file), "download", .key = file->key,
                             .query = download->version_query, .before_try = ask_for_rest,
                             .accept = accept_range, .exchange = {receive, range}},
                            download,
                            start,
                            end,
                            start};
    download->requested++;
    return range;
}

static void end_range(struct range **range) {
    if (!*range)
        return;
    batch_return_room((*range)->download->file.batch, (*range)->end - (*range)->start);
    rest_call_clear(&(*range)->call);
    buffer_free(&(*range)->pending);
    free(STEAL(*range));
}

static bool advance_slot(struct download *download, struct range **slot, struct error *error) {
    while (*slot || (*slot = start_range(download))) {
        struct rest_call *call = &(*slot)->call;
        if ((*slot)->progressed && position_of(*slot) < (*slot)->end)
            backoff_end(&call->backoff, true);
        (*slot)->progressed = false;
        enum io_progress progress = rest_call_advance(call, error);
        bool was_there = download->file.is_listed || download->has_claim;
        if (progress == IO_FAILED &&
            ((error->code == STORE_NOT_FOUND && was_there) || text_equal(call->code, "InvalidRange")))
            error->code = STORE_CHANGED;
        if (progress != IO_DONE)
            return progress == IO_WAITING;
        add_to_crcs(*slot, &(*slot)->last_byte, 1);
        end_range(slot);
    }
    return true;
}

// Other clients' multipart objects: all parts but the last are nearly always as long as the first.
// Only the headers are wanted, but SeaweedFS answers HEAD with the length of the whole object.
static bool learn_part_size(struct download *download, struct error *error) {
    struct rest_call *call = &download->head.call;
    if (!call->bucket) {
        const char *version = download->version_query;
        download->first_part = text_format("partNumber=1%s%s", version ? "&" : "", text_or(version, ""));
        *call = (struct rest_call){rest_bucket_of_file(&download->file),
                                   "download",
                                   .key = download->file.key,
                                   .query = download->first_part,
                                   .accept = rest_accept_object,
                                   .exchange.receive = exchange_hang_up};
    }
    enum io_progress progress = rest_call_advance(call, error);
    if (progress == IO_WAITING)
        return true;
    if (progress == IO_FAILED && (error->code == STORE_OUTAGE || error->code == STORE_CANCELLED))
        return false;
    struct etag_claim *claim = &download->claim;
    claim->form = progress == IO_DONE ? GREATER(0, exchange_length(&call->exchange)) : 0;
    if (etag_count_parts(download->file.size, claim->form) != etag_parts(claim->etag))
        claim->strength = CLAIM_NONE;
    rest_head_clear(&download->head);
    return true;
}

static int64_t need_of_range(const struct download *download, int64_t start) {
    return etag_sum_need(&download->sum, start, end_of_range(download, start));
}

static int compare_needs(const void *first, const void *second, void *download) {
    int64_t a = need_of_range(download, *(const int64_t *)first);
    int64_t b = need_of_range(download, *(const int64_t *)second);
    return (a > b) - (a < b);
}

// A range's last byte may come again.
static int64_t find_available(const struct download *download) {
    int64_t available = download->requested < download->range_count
                            ? need_of_range(download, download->starts[download->requested])
                            : download->file.size;
    for (size_t i = 0; i < PARALLEL_PARTS; i++) {
        const struct range *range = download->ranges[i];
        int64_t need = range
                           ? etag_sum_need(&download->sum, LESSER(range->written, range->end - 1), range->end)
                           : available;
        available = LESSER(available, need);
    }
    return available;
}

// The rest is asked for in the order that the sum needs it, so that little is left to sum in the end.
static void start_sum(struct download *download) {
    struct batch *batch = download->file.batch;
    etag_sum_start(&download->sum, download->temp.descriptor, download->file.size, download->claim.form);
    qsort_r(download->starts + download->requested, download->range_count - download->requested,
            sizeof *download->starts, compare_needs, download);
    if (download->file.size >= THREADED_SIZE && batch->sum_threads < SUM_THREAD_LIMIT)
        download->thread = sum_thread_start(&download->sum);
    batch->sum_threads += download->thread != NULL;
}

static bool feed_thread(struct download *download, int64_t available, struct error *error) {
    struct batch *batch = download->file.batch;
    bool is_sound = sum_thread_offer(&download->thread, available, error);
    batch->sum_threads -= !download->thread;
    if (download->thread && available == download->file.size)
        pool_wake(batch->pool, time_monotonic() + SUM_POLL);
    return is_sound;
}

static bool advance_sum(struct download *download, struct error *error) {
    struct batch *batch = download->file.batch;
    if (download->claim.form < 0 && !learn_part_size(download, error))
        return false;
    if (download->claim.strength == CLAIM_NONE || download->claim.form < 0 ||
        download->claim.form == ETAG_CRCS)
        return true;
    if (!download->sum.parts)
        start_sum(download);
    int64_t available = find_available(download);
    return (download->thread
                ? feed_thread(download, available, error)
                : etag_sum_advance(&download->sum, available, &batch->sum_budget, batch->scratch, error)) ||
           rest_explain(rest_bucket_of_file(&download->file), "check", download->file.key, error);
}

static void stop_ranges(struct download *download) {
    for (size_t i = 0; i < PARALLEL_PARTS; i++)
        end_range(&download->ranges[i]);
    download->file.batch->sum_threads -= download->thread != NULL;
    sum_thread_stop(&download->thread);
    etag_sum_free(&download->sum);
    free(STEAL(download->crcs));
}

static enum io_progress start_over(struct download *download) {
    stop_ranges(download);
    download->file.batch->pool->moved -= download->received;
    download->received = 0;
    plan_ranges(download);
    download->file.batch->sum_budget = 0; // so that the next turn comes at once
    return IO_WAITING;
}

// Two readings that agree show that the transfer is sound, and that the ETag is just not an MD5. Where that
// has held for a few objects, and for none the opposite, it is the store's way.
static bool is_sound(struct download *download, const char *found) {
    struct rest_bucket *bucket = rest_bucket_of_file(&download->file);
    bool matches = strcasecmp(found, download->claim.etag) == 0, has_parts = download->claim.form > 0;
    if (download->claim.strength != CLAIM_LIKELY)
        return matches;
    bool agrees = !matches && text_equal(found, download->found_before);
    bucket->etags_matched[has_parts] |= matches;
    bucket->etags_opaque[has_parts] += agrees;
    return matches || agrees ||
           (bucket->etags_opaque[has_parts] >= OPAQUE_AFTER && !bucket->etags_matched[has_parts]);
}

static enum io_progress judge_sum(struct download *download, struct error *error) {
    char found[ETAG_SIZE];
    if (download->crcs)
        crcs_text(download->crcs, download->file.size, found);
    else
        etag_sum_text(&download->sum, found);
    if (is_sound(download, found))
        return IO_DONE;
    struct rest_bucket *bucket = rest_bucket_of_file(&download->file);
    if (++download->mismatches == CHECKSUM_TRIES) {
        (void)store_fail(error, STORE_WRONG_CHECKSUM, "its checksum is %s, not %s; upload it again", found,
                         download->claim.etag);
        return rest_fail(bucket, "download", download->file.key, error);
    }
    memcpy(download->found_before, found, sizeof found);
    return start_over(download);
}

static enum io_progress fill_temp(struct download *download, struct error *error) {
    bool receiving = false;
    for (struct range **slot = download->ranges; slot < download->ranges + PARALLEL_PARTS; slot++) {
        if (!advance_slot(download, slot, error))
            return IO_FAILED;
        receiving |= *slot != NULL;
    }
    if (!advance_sum(download, error))
        return IO_FAILED;
    if (receiving || download->thread || download->requested < download->range_count)
        return IO_WAITING;
    if (download->claim.strength == CLAIM_NONE)
        return IO_DONE;
    return download->crcs || etag_sum_is_done(&download->sum) ? judge_sum(download, error) : IO_WAITING;
}

// Some tools mark the folder "a/" with an empty object "a", which is listed, and so written, before it.
static bool remove_marker_above(const struct transfer *file) {
    autofree char *path = text_copy(file->path);
    struct stat status;
    struct error unimportant;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (tree_stat(file->batch->root, path, &status, &unimportant))
            return S_ISREG(status.st_mode) && status.st_size == 0 &&
                   tree_remove(file->batch->root, path, &unimportant);
    }
    return false;
}

static bool create_target(struct download *download, struct error *error) {
    const struct transfer *file = &download->file;
    struct stat status;
    if (file->is_listed && (text_ends_with(file->key, "/") ||
                            (file->size == 0 && tree_stat(file->batch->root, file->path, &status, error) &&
                             S_ISDIR(status.st_mode))))
        return tree_make_folder(file->batch->root, file->path, error);
    return temp_file_open(&download->temp, file->batch->root, file->path, 0666, error) &&
           temp_file_reserve(&download->temp, file->size, error);
}

// No range is asked of an empty object, so nothing else would show that it is there.
static enum io_progress find_empty(struct download *download, struct error *error) {
    struct transfer *file = &download->file;
    enum io_progress progress =
        rest_head_advance(&download->head, rest_bucket_of_file(file), file->key, error);
    if (progress != IO_DONE)
        return progress;
    if (!rest_reply_is_range(&download->head.call, NULL, &(struct content_range){0, -1, 0}, error))
        return rest_fail(rest_bucket_of_file(file), "download", file->key, error);
    adopt(file, &download->head.call);
    return IO_DONE;
}

static enum io_progress advance(struct transfer *file, struct error *error) {
    struct download *download = (struct download *)file;
    enum io_progress found = file->size == 0 && !file->is_listed ? find_empty(download, error) : IO_DONE;
    if (found != IO_DONE)
        return found;
    if (!download->temp.path) {
        if (!create_target(download, error) &&
            !(file->is_listed && remove_marker_above(file) && create_target(download, error)))
            return rest_fail(rest_bucket_of_file(file), "download", file->key, error);
        if (!download->temp.path)
            return IO_DONE;
        plan_ranges(download);
        download->version_query =
            URL_QUERY({rest_bucket_of_file(file)->protocol->version_parameter, file->version});
    }
    enum io_progress progress = fill_temp(download, error);
    if (progress == IO_FAILED && download->encoding == ENCODING_SUSPECTED) {
        download->encoding = ENCODING_ACCEPTED;
        download->has_claim = false;
        return start_over(download);
    }
    if (progress == IO_DONE && !temp_file_commit(&download->temp, file->modified, error))
        return rest_fail(rest_bucket_of_file(file), "download", file->key, error);
    return progress;
}

static void release(struct transfer *file) {
    struct download *download = (struct download *)file;
    stop_ranges(download);
    free(download->starts);
    free(download->version_query);
    free(download->first_part);
    rest_head_clear(&download->head);
    temp_file_discard(&download->temp);
}

const struct transfer_kind rest_download_kind = {sizeof(struct download), advance, release};
