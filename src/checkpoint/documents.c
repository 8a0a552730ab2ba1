// Listings and parts, to and from the store. They pass through files, so that none is in memory twice.
#include "keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PARTS_SCRATCH "storage-parts"

bool listing_fetch(struct object_store *store, const struct generation *generation, struct listing *files,
                   struct error *error) {
    if (text_is_empty(generation->listing))
        return true;
    CLEANUP(listing_reader_free) struct listing_reader reader = {files};
    if (!STORE_CALL(store, stream, generation->listing, generation->listing_size, listing_reader_take,
                    &reader, error) ||
        !listing_reader_end(&reader, error))
        return error_wrap(error, "cannot read the listing of generation %" PRId64, generation->number);
    FOR_EACH (entry, *files)
        if (!entry->mode)
            entry_drop(entry);
    listing_compact(files);
    listing_sort(files);
    return true;
}

static bool upload_temp(struct history *history, const struct temp_file *temp, const char *key,
                        struct error *error) {
    struct object_item item = {key, lseek(temp->descriptor, 0, SEEK_CUR), .descriptor = temp->descriptor};
    return object_store_transfer_one(history->store, OBJECT_UPLOAD, item, NULL, NULL, error);
}

static bool write_temp(struct history *history, struct temp_file *temp, json_object *header,
                       const struct listing *listing, uint64_t *hash, struct error *error) {
    autojson *owned = header;
    json_set(owned, "version", json_integer(COMMIT_VERSION));
    return temp_file_open(temp, history->scratch, "storage-listing", 0600, error) &&
           listing_write(temp->descriptor, owned, (const struct listing *[]){listing, NULL}, hash, error);
}

static void count_files(const struct listing *files, struct generation *generation) {
    generation->files = generation->bytes = 0;
    FOR_EACH (entry, *files) {
        bool is_twin = entry > files->items && entry[-1].version == entry->version;
        generation->files += !S_ISDIR(entry->mode) && !is_twin;
        generation->bytes += S_ISREG(entry->mode) && !is_twin ? entry->size : 0;
    }
}

// Named by its content, since two pods may seal an attempt at once.
bool listing_store(struct history *history, int64_t attempt, int32_t cut, const struct listing *files,
                   struct generation *generation, struct error *error) {
    if (!listing_check_count(files->count, error))
        return false;
    count_files(files, generation);
    autotemp temp = {0};
    uint64_t hash;
    if (files->count > 0 && !write_temp(history, &temp, JSON_OBJECT({NULL, NULL}), files, &hash, error))
        return false;
    autofree char *key = files->count > 0 ? object_key(attempt, cut, hash) : NULL;
    if (key && text_ends_with(generation->listing, strrchr(key, '/')))
        return true;
    if (key && !upload_temp(history, &temp, key, error))
        return false;
    text_replace(&generation->listing, key);
    generation->listing_size = key ? lseek(temp.descriptor, 0, SEEK_END) : 0;
    return true;
}

bool history_put_part(struct history *history, int32_t cut, const struct part *part,
                      const struct listing *changes, struct error *error) {
    autotemp temp = {0};
    autofree char *folder = parts_folder(history->commit.attempt, cut);
    autofree char *key = text_format("%s%" PRId64, folder, part->rank);
    return write_temp(history, &temp, record_write(&part_type, part), changes, &(uint64_t){0}, error) &&
           upload_temp(history, &temp, key, error);
}

struct found_parts {
    char *folder;
    int64_t pods;
    int64_t *sizes; // by rank; 0 where there is none
    int64_t next;
    char *key;
};

static void found_parts_free(struct found_parts *found) {
    free(found->folder);
    free(found->sizes);
    free(found->key);
}

static bool note_part(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct found_parts *found = context;
    int64_t rank;
    if (text_to_integer(object->key + strlen(found->folder), &rank) && rank >= 0 && rank < found->pods)
        found->sizes[rank] = object->size;
    return true;
}

static bool find_parts(struct history *history, int32_t cut, struct found_parts *found, struct error *error) {
    found->folder = parts_folder(history->commit.attempt, cut);
    found->pods = LESSER(history->commit.pods, UINT16_MAX);
    found->sizes = allocate((size_t)(found->pods + 1) * sizeof *found->sizes);
    return STORE_CALL(history->store, list, found->folder, note_part, found, error);
}

bool parts_count(struct history *history, int32_t cut, int64_t *pods, int64_t *deciders,
                 struct error *error) {
    CLEANUP(found_parts_free) struct found_parts found = {0};
    if (!find_parts(history, cut, &found, error))
        return false;
    *pods = *deciders = 0;
    for (int64_t rank = 0; rank < found.pods; rank++) {
        *pods += found.sizes[rank] > 0;
        *deciders += found.sizes[rank] > 0 && rank < history->commit.deciders;
    }
    return true;
}

static bool next_part(void *context, struct object_item *item, struct error *error) {
    (void)error;
    struct found_parts *found = context;
    while (found->next < found->pods && !found->sizes[found->next])
        found->next++;
    if (found->next == found->pods)
        return true;
    free(found->key);
    found->key = text_format("%s%" PRId64, found->folder, found->next);
    *item =
        (struct object_item){found->key, found->sizes[found->next++], .path = strrchr(found->key, '/') + 1};
    return true;
}

static bool read_part(const struct commit *commit, int folder, int64_t rank, struct parts *parts,
                      struct listing *changes, struct error *error) {
    autofree char *name = text_format("%" PRId64, rank);
    autoclose int file = tree_open_file(folder, name, NULL, error);
    autojson *header = NULL;
    if (file < 0 || !listing_read(file, &header, changes, error))
        return error_wrap(error, "cannot read the part of rank %" PRId64, rank);
    record_read(&part_type, LIST_APPEND(*parts), header);
    return text_equal(json_text_at(header, "roster"), commit->roster) ||
           store_fail(error, STORE_CHANGED, "the part of rank %" PRId64 " is of other pods", rank);
}

bool parts_fetch(struct history *history, int32_t cut, struct parts *parts, struct listing *changes,
                 struct error *error) {
    CLEANUP(found_parts_free) struct found_parts found = {0};
    autoclose int folder = tree_open_folder(history->scratch, PARTS_SCRATCH, true, error);
    struct object_batch batch = {.next = next_part, .context = &found, .root = folder};
    bool is_read = folder >= 0 && find_parts(history, cut, &found, error) &&
                   STORE_CALL(history->store, transfer, OBJECT_DOWNLOAD, &batch, error);
    for (int64_t rank = 0; is_read && rank < found.pods; rank++)
        is_read = !found.sizes[rank] || read_part(&history->commit, folder, rank, parts, changes, error);
    return is_read && tree_remove(history->scratch, PARTS_SCRATCH, error);
}

void parts_free(struct parts *parts) {
    FOR_EACH (part, *parts)
        record_clear(&part_type, part);
    free(parts->items);
    *parts = (struct parts){0};
}
