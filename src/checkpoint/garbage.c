// Deletes by reference: whatever no kept generation names, and no later cut can come to name.
#include "keys.h"

#include <stdlib.h>
#include <string.h>

#define REMOVALS_AT_ONCE 1000

struct collection {
    struct history *history;
    LIST_OF(uint64_t) named; // hashes of keys
    struct texts garbage;
};

static uint64_t hash_key(const char *key) {
    return hash_bytes(0, key, strlen(key));
}

int compare_hashes(const void *a, const void *b) {
    return *(const uint64_t *)a < *(const uint64_t *)b ? -1 : *(const uint64_t *)a > *(const uint64_t *)b;
}

// Somebody may have deleted an older generation by hand.
static bool note_names(struct collection *collection, const struct generation *generation,
                       struct error *error) {
    autolist files = {0};
    if (!listing_fetch(collection->history->store, generation, &files, error))
        return generation->number != collection->history->commit.head &&
               (error->code == STORE_CHANGED || error->code == STORE_NOT_FOUND);
    *LIST_APPEND(collection->named) = hash_key(text_or(generation->listing, ""));
    FOR_EACH (entry, files) {
        autofree char *key = entry_key(entry);
        *LIST_APPEND(collection->named) = hash_key(key);
    }
    return true;
}

static bool remove_garbage(struct collection *collection, struct error *error) {
    autotexts keys = collection->garbage;
    collection->garbage = (struct texts){0};
    return remove_if_allowed(collection->history->store, &keys, error);
}

static bool judge(void *context, const struct object *object, struct error *error) {
    struct collection *collection = context;
    const struct commit *commit = &collection->history->commit;
    int64_t attempt, cut;
    if (!key_parse(object->key, &attempt, &cut) || attempt > commit->attempt ||
        (attempt == commit->attempt && cut > commit->cut && !commit->is_sealed))
        return true;
    uint64_t hash = hash_key(object->key);
    if (!bsearch(&hash, collection->named.items, collection->named.count, sizeof hash, compare_hashes))
        texts_append(&collection->garbage, object->key);
    return collection->garbage.count < REMOVALS_AT_ONCE || remove_garbage(collection, error);
}

bool collect_garbage(struct history *history, struct error *error) {
    struct collection collection = {history};
    bool is_done = true;
    FOR_EACH (generation, history->commit.generations)
        is_done = is_done && note_names(&collection, generation, error);
    if (is_done && collection.named.items) {
        qsort(collection.named.items, collection.named.count, sizeof *collection.named.items, compare_hashes);
        is_done = STORE_CALL(history->store, list, OBJECTS_FOLDER, judge, &collection, error) &&
                  remove_garbage(&collection, error);
    }
    free(collection.named.items);
    texts_free(&collection.garbage);
    return is_done;
}
