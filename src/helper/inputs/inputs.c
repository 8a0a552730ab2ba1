// Puts code, data and seeds in place, from any kind of source.
#include "kinds.h"

#include <ffdl/helper/mount.h>
#include <ffdl/helper/storage/session/metadata.h>
#include <ffdl/store/s3.h>

#include <inttypes.h>
#include <string.h>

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
    if (folder < 0 || !fetch_objects(storage, catalog, &fetch, error))
        return false;
    const struct s3_object *archive = catalog_first(catalog);
    return catalog_was_read(catalog, error) &&
           place_archive(storage, placing, folder, archive->path, error) &&
           tree_remove(state, ARCHIVE_FOLDER, error);
}

static bool is_lone_archive(struct catalog *catalog) {
    const struct s3_object *first = catalog_first(catalog);
    return first && !strchr(first->path, '/') && unpack_recognizes(first->path) && catalog->objects == 1;
}

static void close_listing(struct catalog *catalog) {
    file_list_close(&catalog->list);
}

static bool copy_from_bucket(struct storage *storage, const struct placing *placing, struct error *error) {
    int64_t listed_at = time_now();
    autobucket *bucket = source_open_bucket(storage, placing->from, error);
    CLEANUP(close_listing) struct catalog catalog = {bucket, placing->from->path};
    if (!bucket || !list_input(storage, placing, &catalog, error))
        return false;
    if (catalog.is_pinned && placing->snapshot)
        return cache_fetch_snapshot(storage, placing, &catalog, listed_at, error);
    if (placing->unpacks && is_lone_archive(&catalog))
        return fetch_archive(storage, placing, &catalog, error);
    struct fetch fetch = {.what = placing->what, .root = placing->to};
    if (placing->shared)
        cache_tidy(placing->shared, &catalog, &fetch, listed_at);
    return fetch_objects(storage, &catalog, &fetch, error);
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
    switch (placing->from->kind) {
    case SOURCE_VOLUME:
        return copy_from_volume(storage, placing, error);
    case SOURCE_S3:
        return copy_from_bucket(storage, placing, error) && results_dress_source(storage, placing, error);
    case SOURCE_HTTP:
        return copy_from_web(storage, placing, error);
    case SOURCE_GIT:
    case SOURCE_HUB:
        return copy_from_repository(storage, placing, error);
    case SOURCE_UNSET:
        break;
    }
    return true;
}

static void room_begin(struct storage *storage, const struct placing *placing) {
    bool is_seed_on_volume = !placing->is_pinned && storage->setup->results.kind == SOURCE_VOLUME;
    storage->room = (struct room){.is_in_pod = !storage->setup->has_workspace && !is_seed_on_volume,
                                  .earlier_bytes = storage->room.earlier_bytes};
}

static void room_end(struct storage *storage, const struct placing *placing, const struct error *failure) {
    struct room *room = &storage->room;
    if (failure)
        room->may_come |= room->is_in_pod && failure->code == STORE_DISK_FULL;
    else if (placing->is_pinned && !placing->unpacks) // an archive does not stay, and a seed is replaced
        room->earlier_bytes += room->input_bytes;
}

bool place_files(struct storage *storage, const struct placing *placing, struct error *error) {
    room_begin(storage, placing);
    bool is_placed = place_once(storage, placing, error);
    while (!is_placed && watch_may_retry(storage, error))
        is_placed = place_once(storage, placing, error);
    room_end(storage, placing, is_placed ? NULL : error);
    watch_transfer(storage, NULL, 0);
    return is_placed;
}

// A workspace keeps the link, and its load pod runs again after a suspension.
static bool has_moved_to_volume(const struct storage *storage) {
    struct stat status;
    return is_work_dir_on_volume(storage->setup) && lstat(storage->setup->code.to, &status) == 0 &&
           S_ISLNK(status.st_mode);
}

static bool copy_input(struct storage *storage, const struct input *input, struct error *error) {
    // Once a command may have run, the folder is the learner's.
    autofree char *note_name = text_format("loaded-%016" PRIx64, fingerprint_text(input->to));
    autojson *note = NULL;
    if (!note_read(storage, NOTE_IN_POD, note_name, &note, error))
        return false;
    bool is_code = input == &storage->setup->code;
    if (note || (is_code && has_moved_to_volume(storage)))
        return true;
    autofree char *what = text_format("%s from %s", input->name, source_name(&input->from));
    autoclose int to = open_folder_safely(input->to, true, error);
    struct placing placing = {
        .input = input->name,
        .what = what,
        .from = &input->from,
        .to = to,
        .unpacks = is_code,
        .shared = !is_code && storage->setup->has_workspace ? input->to : NULL,
        .snapshot = input->snapshot,
        .is_pinned = true,
    };
    return to >= 0 && place_files(storage, &placing, error) &&
           note_write(storage, NOTE_IN_POD, note_name, JSON_OBJECT({"to", json_text(input->to)}), error);
}

static bool load_input(struct storage *storage, const struct input *input, struct error *error) {
    const struct source *from = &input->from;
    bool is_learner = runs_command(storage), is_loaded = true;
    if (from->kind == SOURCE_UNSET)
        return true;
    if (source_is_mounted_bucket(from))
        is_loaded = !is_learner || mount_await(storage, input, error);
    else if (!is_learner || !storage->setup->has_workspace)
        is_loaded = copy_input(storage, input, error);
    else if (input != &storage->setup->code)
        cache_hold(storage, input->to);
    autofree char *activity = text_format("load %s from", input->name);
    return is_loaded || source_explain(from, activity, error);
}

bool inputs_load(struct storage *storage, struct error *error) {
    if (!load_input(storage, &storage->setup->code, error))
        return false;
    FOR_EACH (input, storage->setup->data)
        if (!load_input(storage, input, error))
            return false;
    return true;
}
