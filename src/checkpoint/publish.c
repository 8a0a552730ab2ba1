// Gives the head's files their plain names, by copies within the store, for people and other tools.
#include "keys.h"

#include <stdlib.h>
#include <string.h>

// A file that lacks its plain name.
struct copy {
    const struct entry *entry;
    char *etag; // of what the name holds
    bool is_needed;
};

struct publication {
    struct history *history;
    struct listing files;
    struct copy *copies; // one for each of the files
    size_t next;
    char *source;
    struct etag_facts facts;
    struct texts stale;
    struct texts in_the_way; // stale keys that are now folders, or lie in what is now a file
};

static uint64_t fact_of(const char *etag, const struct entry *entry) {
    uint64_t key = hash_bytes(0, entry->path, strlen(entry->path) + 1);
    return hash_bytes(hash_bytes(key, etag, strlen(etag)), entry->checksum, strlen(entry->checksum));
}

// What was learned is kept even from a round that was cut short.
static void publication_free(struct publication *self) {
    struct etag_facts *known = &self->history->published;
    if (self->facts.count > 0) {
        qsort(self->facts.items, self->facts.count, sizeof *self->facts.items, compare_hashes);
        free(known->items);
        *known = self->facts;
    }
    for (size_t i = 0; self->copies && i < self->files.count; i++)
        free(self->copies[i].etag);
    free(self->copies);
    listing_free(&self->files);
    free(self->source);
    texts_free(&self->stale);
    texts_free(&self->in_the_way);
}

static bool lies_in_a_file(const struct listing *files, const char *key) {
    size_t at = listing_seek(files, key);
    return at > 0 && !S_ISDIR(files->items[at - 1].mode) && path_is_within(key, files->items[at - 1].path);
}

// Encryption, or a copy in other parts than the upload, makes an ETag differ from the checksum.
static bool is_known_to_hold(struct publication *self, const char *etag, const struct entry *entry) {
    const struct etag_facts *known = &self->history->published;
    uint64_t fact = fact_of(etag, entry);
    if (!known->count || !bsearch(&fact, known->items, known->count, sizeof fact, compare_hashes))
        return text_equal(etag, entry->checksum);
    *LIST_APPEND(self->facts) = fact;
    return true;
}

static bool note_object(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct publication *self = context;
    const struct entry *entry = listing_find(&self->files, object->key);
    if (entry && S_ISREG(entry->mode)) {
        struct copy *copy = &self->copies[entry - self->files.items];
        copy->is_needed = !is_known_to_hold(self, text_or(object->etag, ""), entry);
        copy->etag = copy->is_needed ? text_copy(object->etag) : NULL;
    } else {
        bool is_in_the_way = entry || lies_in_a_file(&self->files, object->key);
        texts_append(is_in_the_way ? &self->in_the_way : &self->stale, object->key);
    }
    return true;
}

// The folders whose files are all ours: $CHECKPOINT_DIR, and each of checkpoint.paths that holds any.
static bool list_plain_names(struct publication *self, struct error *error) {
    struct object_store *store = self->history->store;
    if (!STORE_CALL(store, list, CHECKPOINTS_FOLDER "/", note_object, self, error))
        return false;
    FOR_EACH (root, *self->history->paths) {
        autofree char *folder = text_format("%s/", *root);
        if (!STORE_CALL(store, list, folder, note_object, self, error))
            return false;
    }
    return true;
}

static bool on_held(void *context, size_t index, const struct object *object, struct error *error) {
    (void)error;
    struct publication *self = context;
    self->copies[index].is_needed = false;
    *LIST_APPEND(self->facts) = fact_of(text_or(object->etag, ""), self->copies[index].entry);
    return true;
}

static bool compare_checksum(void *context, const struct object *object, struct error *error) {
    struct publication *self = context;
    return !text_equal(object->checksum, self->copies[self->next].entry->checksum) ||
           on_held(self, self->next, object, error);
}

static bool check_doubtful(struct publication *self, struct error *error) {
    for (; self->next < self->files.count; self->next++) {
        const struct copy *copy = &self->copies[self->next];
        if (copy->etag &&
            !STORE_CALL(self->history->store, describe, copy->entry->path, compare_checksum, self, error) &&
            error->code != STORE_NOT_FOUND)
            return false;
    }
    self->next = 0;
    return true;
}

static int compare_times(const void *first, const void *second) {
    const struct entry *a = ((const struct copy *)first)->entry, *b = ((const struct copy *)second)->entry;
    return a->modified < b->modified ? -1 : a->modified > b->modified;
}

static bool next_copy(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct publication *self = context;
    while (self->next < self->files.count && !self->copies[self->next].is_needed)
        self->next++;
    if (self->next == self->files.count)
        return true;
    const struct copy *copy = &self->copies[self->next++];
    free(self->source);
    self->source = entry_key(copy->entry);
    // A log that was rewritten while it was sent may have come to one key with two contents.
    bool is_log = entry_is_log(copy->entry);
    *item = (struct object_item){copy->entry->path,
                                 copy->entry->size,
                                 self->next - 1,
                                 .if_etag = text_or(copy->etag, IF_ABSENT),
                                 .source = self->source,
                                 .source_etag = is_log ? NULL : NEVER_REPLACED,
                                 .source_checksum = is_log ? NULL : copy->entry->checksum,
                                 .may_resend = !is_log || copy->entry->size < OBJECT_LEAST_EXTENDED};
    return true;
}

// A name that another pod has written meanwhile is that pod's business. The generation itself is whole.
static bool on_failed(void *context, size_t tag, const struct object *object, struct error *error) {
    (void)tag, (void)object;
    struct publication *self = context;
    if (error->code != STORE_CONDITION_FAILED && error->code != STORE_NOT_FOUND &&
        error->code != STORE_CHANGED && !self->history->unpublished)
        self->history->unpublished = text_copy(error->message);
    return true;
}

// In the order of their writing, and before any deletion, so that a whole checkpoint is there at all times.
bool publish_head(struct history *history, bool may_remove, struct error *error) {
    CLEANUP(publication_free) struct publication self = {history};
    if (!listing_fetch(history->store, commit_head(&history->commit), &self.files, error))
        return false;
    listing_select(&self.files, 0, false);
    self.copies = allocate((self.files.count + 1) * sizeof *self.copies);
    for (size_t i = 0; i < self.files.count; i++)
        self.copies[i] = (struct copy){&self.files.items[i], .is_needed = S_ISREG(self.files.items[i].mode)};
    if (!list_plain_names(&self, error) || !check_doubtful(&self, error) ||
        (may_remove && !remove_if_allowed(history->store, &self.in_the_way, error)))
        return false;
    qsort(self.copies, self.files.count, sizeof *self.copies, compare_times);
    struct object_batch batch = {.next = next_copy, .done = on_held, .failed = on_failed, .context = &self};
    return STORE_CALL(history->store, transfer, OBJECT_COPY, &batch, error) &&
           (!may_remove || remove_if_allowed(history->store, &self.stale, error));
}
