// What a job's checkpoints start from: checkpoint.from, or what a release without generations stored.
#include "engine.h"
#include "host.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SEEDED_NOTE "seeded"
#define SEEDING_NOTE "seeding"

static bool place_in(struct storage *storage, const struct place *from, const char *folder,
                     struct error *error) {
    autofree char *what = text_format("checkpoints from %s", place_name(from));
    autoclose int to = open_folder_safely(folder, true, error);
    return to >= 0 && place_files(storage, &(struct placing){"checkpoint", what, from, to}, error);
}

// The results whose checkpoints a prefix or path names; or NULL.
static char *results_above(const char *location) {
    autofree char *folder = path_join(location, NULL);
    if (!text_equal(basename(folder), CHECKPOINTS_FOLDER))
        return NULL;
    return text_copy_bytes(folder, strlen(folder) - strlen(CHECKPOINTS_FOLDER));
}

static const struct generation *choose_generation(const struct commit *commit, int64_t number,
                                                  struct error *error) {
    const struct generation *generation = commit_find(commit, number ? number : commit->head);
    if (generation && generation->listing)
        return generation;
    if (number)
        (void)store_fail(error, STORE_NOT_FOUND,
                         "that job keeps no generation %" PRId64 "; `kubectl ffdl checkpoints` lists them",
                         number);
    else
        (void)store_fail(error, STORE_NOT_FOUND, "that job made no whole checkpoint%s",
                         commit->generations.count > 1
                             ? "; `kubectl ffdl checkpoints` lists what it left, which "
                               "checkpoint.from.job.generation can name"
                             : "");
    return NULL;
}

static bool remove_all(struct checkpoints *self, const struct texts *names, struct error *error) {
    autoclose int top = tree_open_root("/", false, error);
    FOR_EACH (name, *names) {
        autofree char *path = folders_locate(&self->folders, *name);
        if (top < 0 || !tree_remove(top, path, error))
            return false;
    }
    return true;
}

// What that job kept in its checkpoint.paths has no place in a job that does not name them.
static bool check_places(const struct checkpoints *self, const struct listing *files, struct error *error) {
    const char *homeless = NULL;
    bool has_any = false;
    FOR_EACH (entry, *files) {
        autofree char *path = folders_locate(&self->folders, entry->path);
        has_any |= path && S_ISREG(entry->mode) && !entry_is_log(entry);
        homeless =
            homeless || path || !path_is_within(entry->path, LINKED_PATHS_FOLDER) ? homeless : entry->path;
    }
    if (!homeless)
        return true;
    (void)store_fail(error, STORE_INVALID,
                     "that job saved .%.300s in its working folder; give this job the same checkpoint.paths",
                     homeless + strlen(LINKED_PATHS_FOLDER));
    if (has_any)
        warn(self, REASON_CHECKPOINT_LOST, "checkpoint.from is loaded in part: %s.", error->message);
    return has_any;
}

static bool load_from_bucket(struct storage *storage, struct checkpoints *self, const char *results,
                             struct error *error) {
    const struct place *from = &self->setup->checkpoint_from;
    autostore *source = place_open_store(storage, from, results, error);
    CLEANUP(history_clear) struct history history = {source};
    // Keys may be good for the plain names alone.
    if (!source || (!history_join(&history, NULL, error) && error->code != STORE_DENIED))
        return false;
    autotexts unfinished = {0};
    if (!history.commit.version && !self->setup->from_generation)
        return (find_unfinished_folders(source, &unfinished, error) || error->code == STORE_DENIED) &&
               place_in(storage, from, self->folders.roots.items->path, error) &&
               remove_all(self, &unfinished, error);
    const struct generation *generation =
        choose_generation(&history.commit, self->setup->from_generation, error);
    autolist files = {0};
    if (!generation || !history_load(&history, generation, &files, error))
        return false;
    listing_select(&files, 0, false);
    return check_places(self, &files, error) && restore_files(self, source, &files, error);
}

// The folder that has the generation: the results themselves, unless their last attempt was cut short.
static char *find_on_volume(const char *results, int64_t number, struct error *error) {
    autoclose int folder = open_folder_safely(results, false, error);
    autostore *source = folder < 0 ? NULL : folder_store_open(folder);
    autocommit commit = {0};
    if (!source || (!commit_read(source, &commit, error) && error->code != STORE_FILE_ERROR))
        return NULL;
    struct part ending;
    bool is_sound =
        endings_join(folder, commit.roster, commit.pods, commit.deciders, &ending) && !ending.was_killed;
    if (number ? number == commit.head && is_sound
               : !commit.version || commit.is_sealed || is_sound || ending.has_succeeded)
        return text_copy(results);
    const struct generation *generation = choose_generation(&commit, number, error);
    if (!generation)
        return NULL;
    return commit.is_sealed ? text_copy(results)
                            : text_format("%s" SNAPSHOTS_FOLDER "/%" PRId64, results, generation->number);
}

static bool load_from_volume(struct storage *storage, struct checkpoints *self, const char *results,
                             struct error *error) {
    autofree char *base = find_on_volume(results, self->setup->from_generation, error);
    autoclose int folder = base ? open_folder_safely(base, false, error) : -1;
    if (folder < 0)
        return false;
    bool has_any = false;
    for (const struct root *root = self->folders.roots.items + self->folders.fixed;
         root-- > self->folders.roots.items;) {
        struct place from = self->setup->checkpoint_from;
        autofree char *path = path_join(base, root->name);
        from.path = path;
        // If all are empty, the last one says so.
        if (tree_is_empty(folder, root->name) && (has_any || root > self->folders.roots.items))
            continue;
        if (!place_in(storage, &from, root->path, error))
            return false;
        has_any = true;
    }
    return true;
}

// A link by the full path of that job's $CHECKPOINT_DIR would lead nowhere, and pass for no checkpoint.
static bool mend_link(void *context, const struct entry *entry, int64_t changed, struct error *error) {
    (void)changed;
    const struct checkpoints *self = context;
    const char *results = self->setup->result_dir;
    size_t above = (size_t)(strrchr(results, '/') + 1 - results);
    const char *inner =
        entry->link && strncmp(entry->link, results, above) == 0 ? strchr(entry->link + above, '/') : NULL;
    if (!inner || !path_is_within(inner + 1, CHECKPOINTS_FOLDER) || access(entry->link, F_OK) == 0)
        return true;
    autofree char *path = folders_locate(&self->folders, entry->path), *target = path_join(results, inner);
    autoclose int top = tree_open_root("/", false, error);
    return top >= 0 && tree_link(top, path, target, error);
}

static bool load_seed(struct storage *storage, struct checkpoints *self, struct error *error) {
    const struct place *from = &self->setup->checkpoint_from;
    autofree char *results = results_above(text_or(from->path, text_or(from->prefix, "")));
    bool is_loaded =
        !results && self->setup->from_generation
            ? store_fail(error, STORE_INVALID, "a generation is of all checkpoints; remove subPath")
        : !results   ? place_in(storage, from, self->folders.roots.items->path, error)
        : from->path ? load_from_volume(storage, self, results, error)
                     : load_from_bucket(storage, self, results, error);
    is_loaded = is_loaded && folders_scan(&self->folders, false, mend_link, self, error);
    storage->is_explained = !is_loaded;
    return is_loaded || place_explain(from, "load checkpoint.from", error);
}

// Checkpoints that are there are not seeded over, unless they are the start of the seed itself.
static bool seed_in_place(struct storage *storage, struct checkpoints *self, struct error *error) {
    autojson *seeded = NULL, *seeding = NULL;
    autoclose int results = open_results_folder(storage, error);
    if (results < 0 || !note_read(storage, NOTE_ON_VOLUME, SEEDED_NOTE, &seeded, error) ||
        !note_read(storage, NOTE_ON_VOLUME, SEEDING_NOTE, &seeding, error))
        return false;
    if (seeded || (!seeding && !tree_is_empty(results, CHECKPOINTS_FOLDER)))
        return true;
    if (!note_write(storage, NOTE_ON_VOLUME, SEEDING_NOTE, JSON_OBJECT({"by", json_text(storage->member)}),
                    error) ||
        !load_seed(storage, self, error))
        return false;
    hand_over_files(self);
    return note_write(storage, NOTE_ON_VOLUME, SEEDED_NOTE, JSON_OBJECT({"by", json_text(storage->member)}),
                      error);
}

static bool note_any(void *context, const struct object *object, struct error *error) {
    (void)object, (void)error;
    *(bool *)context = true;
    return true;
}

bool seed_checkpoints(void *context, struct checkpoints *self, int64_t attempt, struct texts *left_out,
                      struct error *error) {
    struct storage *storage = context;
    bool has_seed = place_is_set(&self->setup->checkpoint_from), has_plain_names = false;
    if (self->home != &in_bucket)
        return !has_seed || seed_in_place(storage, self, error);
    // Earlier attempts that left no commit were run by a release without generations.
    autoclose int results = open_results_folder(storage, error);
    if (attempt > 1 && is_shared(self) && !tree_is_empty(results, CHECKPOINTS_FOLDER))
        return true;
    if (attempt > 1 &&
        !STORE_CALL(self->history.store, list, CHECKPOINTS_FOLDER "/", note_any, &has_plain_names, error))
        return false;
    if (!has_plain_names)
        return !has_seed || load_seed(storage, self, error);
    struct place own = self->setup->results;
    autofree char *prefix = path_join(own.prefix, CHECKPOINTS_FOLDER);
    own.prefix = prefix;
    return place_in(storage, &own, self->folders.roots.items->path, error) &&
           find_unfinished_folders(self->history.store, left_out, error);
}
