// Puts code, data and seeds in place, from any kind of source.
#include "storage_private.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define ARCHIVE_FOLDER "storage-archive" // in the state folder, for a download that is to be unpacked

bool place_archive(struct storage *storage, const struct placing *placing, int folder, const char *name,
                   struct error *error) {
    autoclose int archive = tree_open_file(folder, name, NULL, error);
    watch_transfer(storage, placing->what, 0);
    struct unpack_options options = {.name = name, .observer = &storage->watch};
    return archive >= 0 && unpack_archive(archive, placing->to, &options, error);
}

static bool fetch_archive(struct storage *storage, const struct placing *placing, struct catalog *catalog,
                          struct error *error) {
    autoclose int state = open_state_folder(storage, error);
    struct fetch fetch = {.what = placing->what, .root = state, .under = ARCHIVE_FOLDER "/"};
    autoclose int folder = state < 0 ? -1 : tree_open_folder(state, ARCHIVE_FOLDER, true, error);
    return folder >= 0 && fetch_objects(storage, catalog, &fetch, error) &&
           place_archive(storage, placing, folder, catalog_first(catalog)->path, error) &&
           tree_remove(state, ARCHIVE_FOLDER, error);
}

static bool is_lone_archive(struct catalog *catalog) {
    const struct s3_object *first = catalog_first(catalog);
    return first && !strchr(first->path, '/') && unpack_recognizes(first->path) && !catalog_next(catalog);
}

static bool copy_from_bucket(struct storage *storage, const struct placing *placing, struct error *error) {
    int64_t listed_at = time_now();
    autobucket *bucket = place_open_bucket(storage, placing->from, error);
    autocatalog catalog = {0};
    if (!bucket || !catalog_take(storage, &catalog, bucket, placing->from->prefix, S3_LIST_SOURCE, error))
        return false;
    if (catalog.files == 0)
        return store_fail(error, STORE_NOT_FOUND, "it holds no files; check the prefix");
    if (placing->unpacks && is_lone_archive(&catalog))
        return fetch_archive(storage, placing, &catalog, error);
    struct fetch fetch = {.what = placing->what, .root = placing->to};
    if (placing->shared)
        cache_tidy(placing->shared, &catalog, &fetch, listed_at);
    return fetch_objects(storage, &catalog, &fetch, error);
}

// Forges serve archives at addresses such as /zip/main.
static bool is_unnamed_archive(int folder, const char *name) {
    struct error ignored;
    autoclose int file = tree_open_file(folder, name, NULL, &ignored);
    char start[4];
    const char *dot = strrchr(name, '.');
    bool has_extension = dot && strspn(dot + 1, "0123456789") == 0;
    return !has_extension && file >= 0 && read(file, start, sizeof start) == sizeof start &&
           (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\x1f\x8b", 2) == 0);
}

static bool download(struct storage *storage, const struct place *from, int folder, const char *name,
                     struct error *error) {
    struct web_download request = {
        .url = from->url,
        .sha256 = from->sha256,
        .ca_file = storage->setup->ca_file,
        .root = folder,
        .path = name,
        .total = &storage->transfer.total_bytes,
        .observer = &storage->watch,
    };
    return cache_has_file(storage, folder, name, from->sha256) || web_download(&request, error);
}

static bool copy_from_web(struct storage *storage, const struct placing *placing, struct error *error) {
    autofree char *name = web_file_name(placing->from->url);
    if (!placing->unpacks)
        return download(storage, placing->from, placing->to, name, error);
    autoclose int state = open_state_folder(storage, error);
    autoclose int folder = state < 0 ? -1 : tree_open_folder(state, ARCHIVE_FOLDER, true, error);
    if (folder < 0 || !download(storage, placing->from, folder, name, error))
        return false;
    bool is_placed = unpack_recognizes(name) || is_unnamed_archive(folder, name)
                         ? place_archive(storage, placing, folder, name, error)
                         : tree_copy_file(folder, name, placing->to, name, &storage->watch, error);
    return is_placed && tree_remove(state, ARCHIVE_FOLDER, error);
}

// Those of a helper that died in mid-download.
static bool remove_drafts(int folder, struct error *error) {
    autowalk *walk = tree_walk_open(folder, "", error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return true;
        if (S_ISDIR(entry->status.st_mode) && !is_readable(entry))
            tree_walk_skip(walk);
        if (S_ISREG(entry->status.st_mode) && is_draft(entry->name) &&
            !tree_remove(folder, entry->path, error))
            return false;
    }
    return false;
}

static bool place_once(struct storage *storage, const struct placing *placing, struct error *error) {
    watch_transfer(storage, placing->what, 0);
    if (!placing->shared && !remove_drafts(placing->to, error))
        return false;
    if (!text_is_empty(placing->from->bucket))
        return copy_from_bucket(storage, placing, error);
    if (place_is_repository(placing->from))
        return copy_from_repository(storage, placing, error);
    if (!text_is_empty(placing->from->url))
        return copy_from_web(storage, placing, error);
    return copy_from_volume(storage, placing, error);
}

bool place_files(struct storage *storage, const struct placing *placing, struct error *error) {
    while (!place_once(storage, placing, error))
        if (!watch_may_retry(storage, error))
            return false;
    watch_transfer(storage, NULL, 0);
    return true;
}

static bool copy_input(struct storage *storage, const struct input *input, struct error *error) {
    // Once a command may have run, the folder is the learner's.
    autofree char *note_name = text_format("loaded-%016" PRIx64, fingerprint_text(input->to));
    autojson *note = NULL;
    if (!note_read(storage, NOTE_IN_POD, note_name, &note, error))
        return false;
    if (note)
        return true;
    bool is_code = input == &storage->setup->code;
    autofree char *what = text_format("%s from %s", input->name, place_name(&input->from));
    autoclose int to = open_folder_safely(input->to, true, error);
    struct placing placing = {
        .input = input->name,
        .what = what,
        .from = &input->from,
        .to = to,
        .unpacks = is_code,
        .shared = !is_code && storage->setup->has_workspace ? input->to : NULL,
    };
    return to >= 0 && place_files(storage, &placing, error) &&
           note_write(storage, NOTE_IN_POD, note_name, JSON_OBJECT({"to", json_text(input->to)}), error);
}

static bool load_input(struct storage *storage, const struct input *input, struct error *error) {
    const struct place *from = &input->from;
    bool is_learner = runs_command(storage), is_loaded = true;
    if (!place_is_set(from))
        return true;
    if (from->mount)
        is_loaded = !is_learner || mount_await(storage, input, error);
    else if (!is_learner || !storage->setup->has_workspace)
        is_loaded = copy_input(storage, input, error);
    else if (input != &storage->setup->code)
        cache_hold(storage, input->to);
    autofree char *activity = text_format("load %s from", input->name);
    return is_loaded || place_explain(from, activity, error);
}

bool inputs_load(struct storage *storage, struct error *error) {
    if (!load_input(storage, &storage->setup->code, error))
        return false;
    FOR_EACH (input, storage->setup->data)
        if (!load_input(storage, input, error))
            return false;
    return true;
}
