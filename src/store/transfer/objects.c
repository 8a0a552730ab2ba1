// Feeds a batch from the items of an object store's operation.
#include <ffdl/store/transfer.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct feed {
    enum object_direction direction;
    const struct object_batch *objects;
    const char *prefix;
};

char *object_full_key(const char *prefix, const char *key) {
    return text_is_empty(key) ? text_copy(key) : text_format("%s%s", prefix, key);
}

static bool next_item(void *context, struct transfer *file, struct error *error) {
    const struct feed *feed = context;
    struct object_item item = {.descriptor = -1};
    if (!feed->objects->next(feed->objects->context, &item, error))
        return false;
    if (!item.key)
        return true;
    bool is_upload = feed->direction == OBJECT_UPLOAD;
    file->key = object_full_key(feed->prefix, item.key);
    file->source = object_full_key(feed->prefix, is_upload ? item.extends : item.source);
    file->scratch = object_full_key(feed->prefix, item.scratch);
    file->guard = object_full_key(feed->prefix, item.guard);
    file->source_etag = text_copy(item.source_etag);
    snprintf(file->checksum, sizeof file->checksum, "%s", text_or(item.source_checksum, ""));
    file->path = text_copy(text_or(item.path, ""));
    file->is_listed = item.listed_etag;
    file->etag = text_copy(text_or(item.listed_etag, ""));
    file->version = text_copy(item.version);
    file->modified = item.modified;
    file->if_etag = text_copy(item.if_etag);
    file->label = text_copy(text_or(item.label, NULL));
    file->size = item.size;
    file->tag = item.tag;
    file->descriptor = is_upload ? item.descriptor : -1;
    file->may_grow = item.may_grow;
    file->may_resend = item.may_resend;
    return true;
}

static bool end_item(void *context, const struct transfer *file, bool is_done, struct error *error) {
    const struct feed *feed = context;
    struct object object = {*file->key ? file->key + strlen(feed->prefix) : "",
                            file->size,
                            feed->direction == OBJECT_DOWNLOAD ? file->modified : time_now(),
                            file->etag,
                            text_or(file->checksum, NULL),
                            file->label};
    return object_batch_end_item(feed->objects, file->tag, &object, is_done, error);
}

bool batch_transfer_objects(struct batch *batch, enum object_direction direction,
                            const struct object_batch *objects, const char *prefix, struct error *error) {
    batch->root = objects->root;
    batch->next = next_item;
    batch->ended = end_item;
    batch->context = &(struct feed){direction, objects, prefix};
    batch->scratch = allocate(ETAG_SCRATCH_SIZE);
    struct connection_pool *pool = batch->pool;
    int64_t moved_outside = pool->moved;
    pool->moved = 0;
    bool is_done = batch_run(batch, error) && store_report(&pool->observer, pool->moved, error);
    free(STEAL(batch->scratch));
    pool->moved = moved_outside;
    return is_done;
}
