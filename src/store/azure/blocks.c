#include "blocks.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#define COPIED_BLOCK ((int64_t)(64 * MIB))
#define WORTH_RECALLING ((int64_t)MIB)
#define COMMIT_TRIES 3
#define UNCOMMITTED_QUERY "blocklisttype=uncommitted&comp=blocklist"
#define COMMIT_QUERY "comp=blocklist"
#define LIST_START "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>"
#define LIST_END "</BlockList>"

struct block_name {
    unsigned char digest[MD5_SIZE];
    uint64_t index; // big-endian
};

struct block_request {
    struct rest_call call;
    struct block *block;
    char *query;
};

static void add_block(struct block_list *list, int64_t length, const unsigned char *md5,
                      const unsigned char *digest) {
    struct block_name name = {.index = htobe64(list->blocks.count)};
    memcpy(name.digest, digest, MD5_SIZE);
    autofree char *id = base64_encode(&name, sizeof name);
    struct block *block = LIST_APPEND(list->blocks);
    *block = (struct block){list->blocks.count > 1 ? block[-1].offset + block[-1].length : 0, length, md5};
    memcpy(block->id, id, sizeof block->id);
}

void blocks_add_copied(struct block_list *list, int64_t size) {
    int64_t step = GREATER(COPIED_BLOCK, etag_part_size(size));
    autofree char *origin = text_format("%s %lld %s", list->source_etag, (long long)size, list->file->source);
    unsigned char digest[MD5_SIZE];
    etag_md5(digest, origin, strlen(origin));
    for (int64_t left = size; left > 0; left -= step)
        add_block(list, LESSER(left, step), NULL, digest);
}

void blocks_add_sent(struct block_list *list, const struct etag_sum *sum) {
    for (size_t i = 0; sum->size > 0 && i < sum->part_count; i++)
        add_block(list, etag_sum_part_length(sum, i), sum->parts[i], sum->parts[i]);
}

struct staged_reader {
    struct block_list *list;
    size_t count;
};

static void note_block(void *context, const char *parent, const char *name, const char *text) {
    struct staged_reader *reader = context;
    if (!text_equal(parent, "Block") || !text_equal(name, "Name"))
        return;
    reader->count++;
    autobuffer bytes = {0};
    struct block_name found;
    if (!base64_decode(&bytes, text) || bytes.length != sizeof found)
        return;
    memcpy(&found, bytes.data, sizeof found);
    uint64_t index = be64toh(found.index);
    if (index < reader->list->blocks.count && text_equal(reader->list->blocks.items[index].id, text))
        reader->list->blocks.items[index].is_staged = true;
}

size_t blocks_note_staged(struct block_list *list, const struct buffer *document) {
    struct staged_reader reader = {list};
    xml_read(document, note_block, &reader);
    return reader.count;
}

static bool is_worth_recalling(const struct block_list *list) {
    const struct block *last = &list->blocks.items[list->blocks.count - 1];
    return list->blocks.count > 2 || (last->md5 && last->length > WORTH_RECALLING);
}

// Each stage's function gives IO_DONE once it has chosen the next stage, or the blob is made.

static enum io_progress begin_round(struct block_list *list) {
    rest_write_clear(&list->control);
    FOR_EACH (block, list->blocks)
        block->is_staged = false;
    list->started = 0;
    list->stage = is_worth_recalling(list) ? BLOCKS_RECALLING : BLOCKS_STAGING;
    list->control.call = (struct rest_call){rest_bucket_of_file(list->file), "upload", .key = list->file->key,
                                            .query = UNCOMMITTED_QUERY};
    return IO_DONE;
}

// So that a write that is bound to fail sends nothing.
static enum io_progress check(struct block_list *list, struct error *error) {
    const struct transfer *file = list->file;
    enum io_progress progress = file->if_etag
                                    ? rest_condition_advance(&list->control.head, rest_bucket_of_file(file),
                                                             file->key, file->if_etag, error)
                                    : IO_DONE;
    return progress == IO_DONE ? begin_round(list) : progress;
}

// Without an answer everything is sent, and a failure that matters shows then.
static enum io_progress recall(struct block_list *list, struct error *error) {
    enum io_progress progress = rest_call_advance(&list->control.call, error);
    if (progress == IO_WAITING ||
        (progress == IO_FAILED && (error->code == STORE_OUTAGE || error->code == STORE_CANCELLED)))
        return progress;
    if (progress == IO_DONE)
        blocks_note_staged(list, &list->control.call.exchange.reply);
    else
        backoff_end(&list->control.call.backoff, true);
    rest_write_clear(&list->control);
    list->stage = BLOCKS_STAGING;
    return IO_DONE;
}

static struct block_request *start_request(struct block_list *list) {
    const struct transfer *file = list->file;
    while (list->started < list->blocks.count && list->blocks.items[list->started].is_staged)
        list->started++;
    struct block *block = list->blocks.items + list->started;
    if (list->started == list->blocks.count || !batch_take_room(file->batch, block->length))
        return NULL;
    list->started++;
    struct block_request *request = allocate(sizeof *request);
    request->block = block;
    request->query = URL_QUERY({"blockid", block->id}, {"comp", "block"});
    request->call = (struct rest_call){rest_bucket_of_file(file),
                                       block->md5 ? "upload" : "copy to",
                                       "PUT",
                                       file->key,
                                       .query = request->query,
                                       .source = block->md5 ? NULL : file->source,
                                       .source_etag = block->md5 ? NULL : list->source_etag,
                                       .copies_range = !block->md5,
                                       .file = file->descriptor,
                                       .file_status = list->file_status,
                                       .offset = block->offset,
                                       .length = block->length,
                                       .digest.md5 = block->md5};
    return request;
}

static void end_request(struct block_list *list, struct block_request **request) {
    if (!*request)
        return;
    batch_return_room(list->file->batch, (*request)->block->length);
    rest_call_clear(&(*request)->call);
    free((*request)->query);
    free(STEAL(*request));
}

static bool classify_failure(const struct rest_call *call, struct error *error) {
    if (call->source && (error->code == STORE_NOT_FOUND || error->code == STORE_CONDITION_FAILED ||
                         (call->exchange.handle && exchange_status(&call->exchange) == 416)))
        error->code = STORE_CHANGED;
    return false;
}

static bool keep_busy(struct block_list *list, struct block_request **slot, struct error *error) {
    for (; *slot || (*slot = start_request(list)); end_request(list, slot)) {
        enum io_progress progress = rest_call_advance(&(*slot)->call, error);
        if (progress != IO_DONE)
            return progress == IO_WAITING || classify_failure(&(*slot)->call, error);
    }
    return true;
}

static void begin_commit(struct block_list *list) {
    const struct transfer *file = list->file;
    buffer_clear(&list->document);
    buffer_append_text(&list->document, LIST_START);
    FOR_EACH (block, list->blocks)
        buffer_printf(&list->document, "<Latest>%s</Latest>", block->id);
    buffer_append_text(&list->document, LIST_END);
    list->control =
        (struct rest_write){{rest_bucket_of_file(file), "upload", "PUT", file->key, .query = COMMIT_QUERY,
                             .metadata = list->metadata, .label = file->label, .data = list->document.data,
                             .length = (int64_t)list->document.length, .accept = rest_accept_object},
                            file->if_etag,
                            file->checksum,
                            file->label};
    list->commits++;
    list->stage = BLOCKS_COMMITTING;
}

static enum io_progress stage_blocks(struct block_list *list, struct error *error) {
    bool is_busy = false;
    for (struct block_request **slot = list->requests; slot < list->requests + PARALLEL_PARTS; slot++) {
        if (!keep_busy(list, slot, error))
            return IO_FAILED;
        is_busy |= *slot != NULL;
    }
    if (is_busy || list->started < list->blocks.count)
        return IO_WAITING;
    if (list->file_status && !tree_is_unchanged(list->file->descriptor, list->file_status, error))
        return rest_fail(rest_bucket_of_file(list->file), "upload", list->file->key, error);
    begin_commit(list);
    return IO_DONE;
}

// Any other write of the blob drops the blocks that are not committed, so they may have to be sent again.
static enum io_progress commit(struct block_list *list, struct error *error) {
    enum io_progress progress = rest_write_advance(&list->control, error);
    if (progress == IO_DONE)
        text_replace(&list->file->etag, list->control.etag);
    bool were_dropped = progress == IO_FAILED && error->code == STORE_UNAVAILABLE;
    return were_dropped && list->commits < COMMIT_TRIES ? begin_round(list) : progress;
}

enum io_progress blocks_advance(struct block_list *list, struct error *error) {
    static enum io_progress (*const stages[])(struct block_list *,
                                              struct error *) = {[BLOCKS_CHECKING] = check,
                                                                 [BLOCKS_RECALLING] = recall,
                                                                 [BLOCKS_STAGING] = stage_blocks,
                                                                 [BLOCKS_COMMITTING] = commit};
    enum io_progress progress = IO_DONE;
    while (progress == IO_DONE && !list->control.etag)
        progress = stages[list->stage](list, error);
    return progress;
}

void blocks_clear(struct block_list *list) {
    for (size_t i = 0; i < PARALLEL_PARTS; i++)
        end_request(list, &list->requests[i]);
    rest_write_clear(&list->control);
    buffer_free(&list->document);
    free(list->blocks.items);
    *list = (struct block_list){0};
}

// ---- Giving up. Azure has no request for that, so the commit that may be on its way is made to fail.

// A commit of no blocks drops the others. If a blob has come meanwhile, so has its write.
static bool drop_blocks(struct rest_bucket *bucket, const char *key, struct error *error) {
    autocall empty = {bucket,
                      "give up the upload to",
                      "PUT",
                      key,
                      .query = COMMIT_QUERY,
                      .if_etag = IF_ABSENT,
                      .data = LIST_START LIST_END,
                      .length = sizeof LIST_START LIST_END - 1,
                      .accept = rest_accept_object};
    if (!rest_call_finish(&empty, error))
        return false;
    autofree char *etag = rest_reply_etag(&empty);
    autocall removal = {bucket, empty.activity, "DELETE", key, .if_etag = etag};
    return rest_call_finish(&removal, error);
}

// Writing the same metadata again gives the blob a new ETag, which fails the commit's condition.
static bool renew_etag(struct rest_bucket *bucket, const char *key, const struct rest_head *head,
                       struct error *error) {
    autocall call = {bucket,
                     "give up the upload to",
                     "PUT",
                     key,
                     .query = "comp=metadata",
                     .metadata = exchange_header(&head->call.exchange, AZURE_SUM_METADATA),
                     .label = head->found.label,
                     .if_etag = head->found.etag};
    return rest_call_finish(&call, error);
}

bool azure_abandon(struct object_store *store, const char *own_key, struct error *error) {
    struct rest_bucket *bucket = rest_bucket_of(store);
    autofree char *key = object_full_key(store->prefix, own_key);
    autocall listing = {bucket, "list the blocks of", .key = key, .query = UNCOMMITTED_QUERY};
    CLEANUP(rest_head_clear) struct rest_head head = {0};
    if (!rest_call_finish(&listing, error))
        return error->code == STORE_NOT_FOUND;
    if (blocks_note_staged(&(struct block_list){0}, &listing.exchange.reply) == 0)
        return true;
    bool is_fenced = rest_head_finish(&head, bucket, key, error)
                         ? renew_etag(bucket, key, &head, error)
                         : error->code == STORE_NOT_FOUND && drop_blocks(bucket, key, error);
    return is_fenced || error->code == STORE_CONDITION_FAILED || error->code == STORE_NOT_FOUND;
}
