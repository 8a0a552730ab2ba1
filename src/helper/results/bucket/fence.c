// Keeps an attempt from changing the results once a later one has begun.
//
// A file is uploaded to a key of this pod and attempt, and is copied from there to its name only if the
// attempt's mark is then still ours. A later attempt sets its mark and then deletes those keys. So a copy
// that was on its way, however long, finds no source. A copy in parts needs none for its last step, and is
// aborted. That takes no conditional writes.
#include <ffdl/helper/results/bucket.h>

#include <stdlib.h>
#include <string.h>

#define DELETIONS_AFTER_A_LOOK 64
#define OWN_DELETIONS_AT_ONCE 1000

char *staging_key(const char *member, int64_t attempt, const char *path) {
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, path, strlen(path));
    autofree char *folder = staging_folder(member, attempt);
    return text_format("%s%.32s", folder, digest);
}

bool fence_holds(struct round *round, struct error *error) {
    return mark_is_latest(round->storage, METADATA_IN_BUCKET, round->attempt, error);
}

static bool tolerate_refusal(struct round *round, const struct error *error) {
    if (error->code != STORE_DENIED)
        return false;
    if (!round->storage->upload_state.has_warned_of_refusal)
        log_warning("deleted files and staged copies stay in the bucket", "cause", error->message);
    return round->storage->upload_state.has_warned_of_refusal = true;
}

bool remove_own(struct round *round, const struct texts *keys, struct error *error) {
    return keys->count == 0 || STORE_CALL(round->store, remove, keys, error) ||
           tolerate_refusal(round, error);
}

// A deletion has no source and takes no condition. So it is never tried again without a new look at the mark.
static bool remove_once(struct round *round, const struct texts *keys, struct error *error) {
    struct store_observer impatient = round->storage->progress;
    impatient.patience = 1;
    STORE_CALL(round->store, observe, &impatient);
    bool is_removed = remove_own(round, keys, error);
    STORE_CALL(round->store, observe, &round->storage->progress);
    return is_removed;
}

bool remove_fenced(struct round *round, const struct texts *keys, struct error *error) {
    int64_t patience = round->storage->progress.patience, progress_time = time_monotonic();
    for (size_t done = 0; done < keys->count;) {
        struct texts some = {keys->items + done, LESSER(keys->count - done, DELETIONS_AFTER_A_LOOK)};
        if (!fence_holds(round, error))
            return false;
        if (remove_once(round, &some, error)) {
            done += some.count;
            progress_time = time_monotonic();
        } else if (error->code != STORE_OUTAGE || (patience && time_monotonic() - progress_time > patience) ||
                   !storage_pause(round->storage, SECONDS(1), error)) {
            return false;
        }
    }
    return true;
}

struct purge {
    struct round *round;
    size_t folder_length;
    int64_t up_to_attempt;
    struct texts keys;
};

// The key goes on with "<member>/<attempt>".
static bool collect_if_old(void *context, const struct object *object, struct error *error) {
    struct purge *purge = context;
    const char *slash = strchr(object->key + purge->folder_length, '/');
    if (slash && strtoll(slash + 1, NULL, 10) <= purge->up_to_attempt)
        texts_append(&purge->keys, object->key);
    if (purge->keys.count < OWN_DELETIONS_AT_ONCE)
        return true;
    autotexts keys = purge->keys;
    purge->keys = (struct texts){0};
    return remove_own(purge->round, &keys, error);
}

static bool purge_folder(struct round *round, const char *top, const char *member, int64_t up_to_attempt,
                         struct error *error) {
    autofree char *folder = member ? text_format("%s%s/", top, member) : text_copy(top);
    struct purge purge = {round, strlen(top), up_to_attempt};
    bool is_purged = STORE_CALL(round->store, list, folder, collect_if_old, &purge, error) &&
                     remove_own(round, &purge.keys, error);
    texts_free(&purge.keys);
    return is_purged;
}

bool purge_staging(struct round *round, const char *member, int64_t up_to_attempt, struct error *error) {
    return purge_folder(round, STAGING_FOLDER, member, up_to_attempt, error);
}

struct leftovers {
    struct round *round;
    struct path_table names; // of this pod's staged objects, from earlier attempts
    struct texts paths;
};

static bool note_leftover(void *context, const struct object *object, struct error *error) {
    (void)error;
    struct leftovers *leftovers = context;
    const char *attempt = object->key + strlen(STAGING_FOLDER) + strlen(leftovers->round->owner) + 1;
    if (strtoll(attempt, NULL, 10) < leftovers->round->attempt)
        path_table_add(&leftovers->names, basename(object->key));
    return true;
}

static bool note_if_left_over(void *context, struct result_entry *entry, struct error *error) {
    (void)error;
    struct leftovers *leftovers = context;
    autofree char *key = staging_key("", 0, entry->path);
    if (path_table_find(&leftovers->names, basename(key)))
        texts_append(&leftovers->paths, entry->path);
    return true;
}

static bool find_copies_under_way(struct leftovers *leftovers, struct error *error) {
    struct round *round = leftovers->round;
    autolists lists = {0};
    if (!result_lists_find(round->store, &lists, error))
        return false;
    FOR_EACH (list, lists)
        if (text_equal(list->member, round->owner) && !list->is_finished)
            return result_list_read(round->store, list, note_if_left_over, leftovers, error);
    return true;
}

// Keys that may not list uploads, and stores that cannot, leave those copies to their conditions.
static bool abandon_copies(struct round *round, const struct texts *paths, struct error *error) {
    for (size_t i = 0; round->store->operations->abandon && i < paths->count; i++)
        if (!STORE_CALL(round->store, abandon, paths->items[i], error))
            return error->code != STORE_CANCELLED && error->code != STORE_OUTAGE;
    return true;
}

static bool fence_earlier_attempts(struct round *round, struct error *error) {
    autofree char *folder = text_format(STAGING_FOLDER "%s/", round->owner);
    struct leftovers leftovers = {round};
    bool is_fenced =
        STORE_CALL(round->store, list, folder, note_leftover, &leftovers, error) &&
        (leftovers.names.count == 0 || (find_copies_under_way(&leftovers, error) &&
                                        purge_staging(round, round->owner, round->attempt - 1, error) &&
                                        abandon_copies(round, &leftovers.paths, error)));
    path_table_free(&leftovers.names);
    texts_free(&leftovers.paths);
    return is_fenced;
}

bool fence_begin(struct round *round, struct error *error) {
    struct upload_state *state = &round->storage->upload_state;
    if (state->begun_attempt == round->attempt)
        return fence_holds(round, error);
    if (!mark_raise(round->storage, METADATA_IN_BUCKET, round->attempt, error) ||
        (round->attempt > 1 && !fence_earlier_attempts(round, error)))
        return false;
    *state = (struct upload_state){.begun_attempt = round->attempt, .warned_attempt = state->warned_attempt};
    return true;
}

// Readers take the list of the latest attempt, so one that comes late does no harm.
bool list_publish(struct round *round, struct error *error) {
    struct upload_state *state = &round->storage->upload_state;
    if (state->is_list_current)
        return true;
    struct stat status;
    if (fstat(upload_index_descriptor(round->uploads), &status) != 0)
        return store_fail(error, STORE_FILE_ERROR, "cannot read the list of stored files");
    autofree char *key = result_list_key(round->owner, round->attempt);
    struct object_item item = {key, status.st_size, .descriptor = upload_index_descriptor(round->uploads)};
    return state->is_list_current =
               object_store_transfer_one(round->store, OBJECT_UPLOAD, item, NULL, NULL, error);
}

// Not while a restart waits.
bool purge_earlier_lists(struct round *round, struct error *error) {
    struct upload_state *state = &round->storage->upload_state;
    if (state->has_one_list || round->attempt == 1 || round->occasion == UPLOAD_BEFORE_RESTART)
        return true;
    return state->has_one_list =
               purge_folder(round, RESULT_LISTS_FOLDER, round->owner, round->attempt - 1, error);
}
