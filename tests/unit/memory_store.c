#include "memory_store.h"

#include <ffdl/store/checksum.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct entry {
    char *key, *label;
    struct buffer content;
    char checksum[OBJECT_CHECKSUM_SIZE]; // also the ETag, as in S3
    int64_t modified;
};

struct change {
    struct entry entry;
    char *if_etag;
    bool removes;
};

struct memory_bucket {
    LIST_OF(struct entry) entries; // in the order of their keys
    LIST_OF(struct change) late;
    bool ignores_conditions;
    int64_t clock;
};

struct memory_store {
    struct object_store store;
    struct memory_bucket *bucket;
    memory_hook *hook;
    void *context;
    struct store_observer observer;
};

static struct memory_bucket *bucket_of(struct object_store *store) {
    return ((struct memory_store *)store)->bucket;
}

static struct entry make_entry(const char *key, const char *label, const void *data, size_t length) {
    struct entry entry = {text_copy(key), text_copy(text_or(label, NULL))};
    buffer_append(&entry.content, length > 0 ? data : "", length);
    char sum[ETAG_SIZE];
    etag_checksum(sum, -1, entry.content.data, (int64_t)length, etag_part_size((int64_t)length), NULL,
                  &(struct error){0});
    memcpy(entry.checksum, sum, LESSER(strlen(sum), sizeof entry.checksum - 1));
    return entry;
}

static struct entry clone_entry(const struct entry *entry) {
    struct entry clone = make_entry(entry->key, entry->label, entry->content.data, entry->content.length);
    clone.modified = entry->modified;
    return clone;
}

static void free_entry(struct entry *entry) {
    free(entry->key);
    free(entry->label);
    buffer_free(&entry->content);
}

#define autoentry CLEANUP(free_entry) struct entry

static struct object object_of(const struct entry *entry) {
    return (struct object){entry->key,      (int64_t)entry->content.length,
                           entry->modified, entry->checksum,
                           entry->checksum, entry->label};
}

// Of the first entry that is not before the key.
static size_t position_of(const struct memory_bucket *bucket, const char *key) {
    size_t low = 0;
    for (size_t high = bucket->entries.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(bucket->entries.items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry *find(const struct memory_bucket *bucket, const char *key) {
    size_t at = position_of(bucket, key);
    bool is_there = at < bucket->entries.count && text_equal(bucket->entries.items[at].key, key);
    return is_there ? &bucket->entries.items[at] : NULL;
}

static bool condition_holds(const struct memory_bucket *bucket, const char *key, const char *if_etag) {
    const struct entry *entry = find(bucket, key);
    return !if_etag || text_equal(if_etag, entry ? entry->checksum : IF_ABSENT);
}

static void apply(struct memory_bucket *bucket, const struct entry *entry, bool removes) {
    size_t at = position_of(bucket, entry->key);
    struct entry *old = find(bucket, entry->key);
    if (old) {
        free_entry(old);
        memmove(old, old + 1, (--bucket->entries.count - at) * sizeof *old);
    }
    if (removes)
        return;
    (void)LIST_APPEND(bucket->entries);
    struct entry *slot = &bucket->entries.items[at];
    memmove(slot + 1, slot, (bucket->entries.count - 1 - at) * sizeof *slot);
    *slot = clone_entry(entry);
    slot->modified = bucket->clock += SECONDS(1);
}

struct memory_bucket *memory_bucket_open(void) {
    return allocate(sizeof(struct memory_bucket));
}

void memory_bucket_close(struct memory_bucket **bucket) {
    if (!*bucket)
        return;
    while ((*bucket)->late.count > 0)
        memory_bucket_drop(*bucket, 0);
    FOR_EACH (entry, (*bucket)->entries)
        free_entry(entry);
    free((*bucket)->entries.items);
    free((*bucket)->late.items);
    free(STEAL(*bucket));
}

void memory_bucket_ignore_conditions(struct memory_bucket *bucket, bool ignores) {
    bucket->ignores_conditions = ignores;
}

size_t memory_bucket_count_late(const struct memory_bucket *bucket) {
    return bucket->late.count;
}

void memory_bucket_drop(struct memory_bucket *bucket, size_t index) {
    struct change *change = &bucket->late.items[index];
    free_entry(&change->entry);
    free(change->if_etag);
    memmove(change, change + 1, (--bucket->late.count - index) * sizeof *change);
}

bool memory_bucket_land(struct memory_bucket *bucket, size_t index) {
    const struct change *change = &bucket->late.items[index];
    bool lands = bucket->ignores_conditions || condition_holds(bucket, change->entry.key, change->if_etag);
    if (lands)
        apply(bucket, &change->entry, change->removes);
    memory_bucket_drop(bucket, index);
    return lands;
}

static enum memory_fate ask(struct object_store *base, enum memory_request request, const char *key,
                            struct error *error) {
    struct memory_store *store = (struct memory_store *)base;
    if (store->observer.progress && !store->observer.progress(store->observer.context, 0)) {
        (void)store_fail(error, STORE_CANCELLED, "the transfer was cancelled");
        return MEMORY_FAILED;
    }
    if (request != MEMORY_LIST && (text_is_empty(key) || strlen(key) > OBJECT_KEY_LIMIT)) {
        (void)store_fail(error, STORE_INVALID, "a key must have 1 to %d bytes", OBJECT_KEY_LIMIT);
        return MEMORY_FAILED;
    }
    enum memory_fate fate = store->hook ? store->hook(store->context, request, key) : MEMORY_SERVED;
    if (fate != MEMORY_SERVED)
        (void)store_fail(error, STORE_OUTAGE, "the store did not answer about %s", key);
    return fate;
}

static bool change_key(struct object_store *store, struct entry *entry, const char *if_etag, bool removes,
                       struct error *error) {
    struct memory_bucket *bucket = bucket_of(store);
    bool held_before = condition_holds(bucket, entry->key, if_etag);
    enum memory_fate fate = ask(store, removes ? MEMORY_REMOVE : MEMORY_WRITE, entry->key, error);
    bool holds = held_before && (bucket->ignores_conditions || condition_holds(bucket, entry->key, if_etag));
    if (fate == MEMORY_LATE && held_before)
        *LIST_APPEND(bucket->late) = (struct change){clone_entry(entry), text_copy(if_etag), removes};
    if ((fate == MEMORY_SERVED || fate == MEMORY_UNANSWERED) && holds)
        apply(bucket, entry, removes);
    entry->modified = bucket->clock;
    return fate == MEMORY_SERVED &&
           (holds || store_fail(error, STORE_CONDITION_FAILED, "another writer has changed %s", entry->key));
}

// Gives a clone, as callbacks may change the bucket. A negative size stands for any.
static bool read_key(struct object_store *store, const char *key, int64_t size, struct entry *clone,
                     struct error *error) {
    if (ask(store, MEMORY_READ, key, error) != MEMORY_SERVED)
        return false;
    const struct entry *entry = find(bucket_of(store), key);
    if (!entry)
        return store_fail(error, STORE_NOT_FOUND, "there is no %s", key);
    *clone = clone_entry(entry);
    return size < 0 || (size_t)size == entry->content.length ||
           store_fail(error, STORE_CHANGED, "%s has another size", key);
}

static bool list(struct object_store *store, const char *folder, object_visit *visit, void *context,
                 struct error *error) {
    if (ask(store, MEMORY_LIST, folder, error) != MEMORY_SERVED)
        return false;
    const struct memory_bucket *bucket = bucket_of(store);
    for (size_t at = position_of(bucket, folder);
         at < bucket->entries.count && text_starts_with(bucket->entries.items[at].key, folder);) {
        struct entry entry = bucket->entries.items[at];
        autofree char *key = text_copy(entry.key);
        if (!visit(context,
                   &(struct object){key, (int64_t)entry.content.length, entry.modified, entry.checksum},
                   error))
            return false;
        at = position_of(bucket, key) + (find(bucket, key) != NULL);
    }
    return true;
}

static bool describe(struct object_store *store, const char *key, object_visit *visit, void *context,
                     struct error *error) {
    autoentry entry = {0};
    if (!read_key(store, key, -1, &entry, error))
        return false;
    struct object object = object_of(&entry);
    return visit(context, &object, error);
}

static bool get(struct object_store *store, const char *key, struct buffer *content, size_t limit,
                struct error *error) {
    autoentry entry = {0};
    if (!read_key(store, key, -1, &entry, error))
        return false;
    if (entry.content.length > limit)
        return store_fail(error, STORE_INVALID, "%s is over the limit of %zu bytes", key, limit);
    buffer_append(content, entry.content.data, entry.content.length);
    return true;
}

static bool put(struct object_store *store, const char *key, const void *data, size_t length,
                const char *if_etag, struct error *error) {
    autoentry entry = make_entry(key, NULL, data, length);
    return change_key(store, &entry, if_etag, false, error);
}

static bool stream(struct object_store *store, const char *key, int64_t size, object_writer *write,
                   void *context, struct error *error) {
    autoentry entry = {0};
    return read_key(store, key, size, &entry, error) &&
           (size == 0 || write(context, entry.content.data, entry.content.length, error));
}

static bool remove_keys(struct object_store *store, const struct texts *keys, struct error *error) {
    FOR_EACH (key, *keys) {
        autoentry entry = make_entry(*key, NULL, "", 0);
        if (!change_key(store, &entry, NULL, true, error))
            return false;
    }
    return true;
}

typedef bool item_mover(struct object_store *store, const struct object_item *item, int root,
                        struct entry *entry, struct error *error);

static bool upload_item(struct object_store *store, const struct object_item *item, int root,
                        struct entry *entry, struct error *error) {
    (void)root;
    autoclose int file = item->descriptor;
    autofree char *data = allocate((size_t)item->size + 1);
    ssize_t length = pread(file, data, (size_t)item->size + !item->may_grow, 0);
    if (length != item->size)
        return store_fail(error, length < 0 ? STORE_FILE_ERROR : STORE_CHANGED, "cannot read %s", item->key);
    *entry = make_entry(item->key, item->label, data, (size_t)length);
    return store_check_label(item->label, error) && change_key(store, entry, item->if_etag, false, error);
}

static bool copy_item(struct object_store *store, const struct object_item *item, int root,
                      struct entry *entry, struct error *error) {
    (void)root;
    if (!read_key(store, item->source, -1, entry, error))
        return false;
    text_replace(&entry->key, item->key);
    return change_key(store, entry, item->if_etag, false, error);
}

static bool download_item(struct object_store *store, const struct object_item *item, int root,
                          struct entry *entry, struct error *error) {
    return read_key(store, item->key, item->size, entry, error) &&
           tree_write(root, item->path, entry->content.data, entry->content.length, error);
}

static bool transfer(struct object_store *store, enum object_direction direction,
                     const struct object_batch *batch, struct error *error) {
    item_mover *move = direction == OBJECT_UPLOAD ? upload_item
                       : direction == OBJECT_COPY ? copy_item
                                                  : download_item;
    for (;;) {
        struct object_item item = {.descriptor = -1};
        if (!batch->next(batch->context, &item, error))
            return false;
        if (!item.key)
            return true;
        autoentry entry = {0};
        bool is_done = move(store, &item, batch->root, &entry, error);
        struct object object = is_done ? object_of(&entry) : (struct object){item.key};
        if (!object_batch_end_item(batch, item.tag, &object, is_done, error))
            return false;
    }
}

static void observe(struct object_store *store, const struct store_observer *observer) {
    ((struct memory_store *)store)->observer = observer ? *observer : (struct store_observer){0};
}

static void close_store(struct object_store *store) {
    free(store);
}

struct object_store *memory_store_open(struct memory_bucket *bucket) {
    static const struct object_store_operations operations = {
        list, describe, get, put, stream, remove_keys, transfer, observe, close_store};
    struct memory_store *store = allocate(sizeof *store);
    *store = (struct memory_store){{&operations}, bucket};
    return &store->store;
}

void memory_store_hook(struct object_store *store, memory_hook *hook, void *context) {
    ((struct memory_store *)store)->hook = hook;
    ((struct memory_store *)store)->context = context;
}
