// The small records that storage keeps: the attempt's mark, receipts, and the helper's own memory.
#include <ffdl/helper/storage/session/metadata.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NOTE_VERSION 1
#define NOTE_SIZE_LIMIT (256 * KIB)
#define ATTEMPT_NOTE "attempt"

static char *note_path(enum note_home home, const char *name) {
    return text_format("%s%s.json", home == NOTE_IN_POD ? "storage-" : NOTES_FOLDER "/", name);
}

static int open_home(const struct storage *storage, enum note_home home, struct error *error) {
    return home == NOTE_IN_POD ? open_state_folder(storage, error) : open_results_folder(storage, error);
}

static bool note_parse(const struct buffer *text, const char *name, json_object **note, struct error *error) {
    autojson *json = json_parse(buffer_text(text), text->length, error);
    int64_t version = json_integer_at(json, "version");
    if (version > NOTE_VERSION)
        return store_fail(error, STORE_INVALID,
                          "%s has format version %" PRId64 ", and this helper reads version %d; "
                          "use a newer helper image",
                          name, version, NOTE_VERSION);
    if (version != NOTE_VERSION)
        log_warning("ignoring a damaged note", "name", name);
    *note = version == NOTE_VERSION ? STEAL(json) : NULL;
    return true;
}

bool note_read(struct storage *storage, enum note_home home, const char *name, json_object **note,
               struct error *error) {
    autofree char *path = note_path(home, name);
    autobuffer text = {0};
    bool found;
    if (home == NOTE_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        if (!store)
            return false;
        found = STORE_CALL(store, get, path, &text, NOTE_SIZE_LIMIT, error);
    } else {
        autoclose int folder = open_home(storage, home, error);
        found = folder >= 0 && tree_read(folder, path, &text, NOTE_SIZE_LIMIT, error);
    }
    *note = NULL;
    return found ? note_parse(&text, path, note, error) : error->code == STORE_NOT_FOUND;
}

bool note_write(struct storage *storage, enum note_home home, const char *name, json_object *note,
                struct error *error) {
    autojson *owned = note;
    json_set(owned, "version", json_integer(NOTE_VERSION));
    const char *text = json_render(owned);
    autofree char *path = note_path(home, name);
    if (home == NOTE_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        return store && STORE_CALL(store, put, path, text, strlen(text), NULL, error);
    }
    autoclose int folder = open_home(storage, home, error);
    return folder >= 0 && tree_write(folder, path, text, strlen(text), error);
}

static bool outlives_pod(const struct storage *storage) {
    return has_results_bucket(storage) || storage->setup->has_workspace ||
           storage->setup->results.kind == SOURCE_VOLUME;
}

// Some volumes let only the learner's user in. The results are safe there without our notes.
static bool is_bearable(const struct storage *storage, const struct error *error) {
    if (has_results_bucket(storage) || error->code != STORE_FILE_ERROR)
        return false;
    log_warning("cannot keep notes beside the results", "cause", error->message);
    return true;
}

static enum note_home shared_home(const struct storage *storage) {
    return has_private_results(storage) ? NOTE_IN_BUCKET : NOTE_ON_VOLUME;
}

// ---- Counters. Each value is a note of its own, "<name>/<attempt>", and the highest holds. So a write that
// comes late cannot lower one, in any store. The note "<name>" is what earlier versions read and write.

static bool take_value(void *context, const struct object *object, struct error *error) {
    (void)error;
    int64_t *highest = context;
    int64_t value = strtoll(strrchr(object->key, '/') + 1, NULL, 10);
    if (value <= INT32_MAX)
        *highest = GREATER(*highest, value);
    return true;
}

static bool find_highest(struct storage *storage, enum note_home home, const char *name, int64_t *highest,
                         struct error *error) {
    autofree char *folder = text_format(NOTES_FOLDER "/%s/", name);
    if (home == NOTE_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        return store && STORE_CALL(store, list, folder, take_value, highest, error);
    }
    autoclose int results = open_results_folder(storage, error);
    autowalk *walk = results < 0 ? NULL : tree_walk_open(results, folder, error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return true;
        take_value(highest, &(struct object){entry->path}, error);
    }
    return error->code == STORE_NOT_FOUND;
}

static bool counter_read(struct storage *storage, enum note_home home, const char *name, int64_t *attempt,
                         struct error *error) {
    autojson *note = NULL;
    bool is_read = note_read(storage, home, name, &note, error);
    *attempt = json_integer_at(note, "attempt");
    return is_read && find_highest(storage, home, name, attempt, error);
}

static bool counter_raise(struct storage *storage, enum note_home home, const char *name, int64_t attempt,
                          struct error *error) {
    autofree char *own = text_format("%s/%" PRId64, name, attempt);
    autojson *note =
        JSON_OBJECT({"attempt", json_integer(attempt)}, {"time", json_text(time_format(time_now()).text)});
    return note_write(storage, home, own, json_clone(note), error) &&
           note_write(storage, home, name, json_clone(note), error);
}

static bool is_not_behind(int64_t attempt, int64_t marked, struct error *error) {
    return marked <= attempt ||
           store_fail(error, STORE_INVALID,
                      "attempt %" PRId64 " has begun, so this pod of attempt %" PRId64 " writes no more",
                      marked, attempt);
}

bool mark_read(struct storage *storage, enum note_home home, int64_t *attempt, struct error *error) {
    return counter_read(storage, home, ATTEMPT_NOTE, attempt, error);
}

bool mark_raise(struct storage *storage, enum note_home home, int64_t attempt, struct error *error) {
    int64_t marked;
    return mark_read(storage, home, &marked, error) && is_not_behind(attempt, marked, error) &&
           (marked == attempt || counter_raise(storage, home, ATTEMPT_NOTE, attempt, error));
}

bool mark_is_latest(struct storage *storage, enum note_home home, int64_t attempt, struct error *error) {
    int64_t marked = 0;
    return find_highest(storage, home, ATTEMPT_NOTE, &marked, error) && is_not_behind(attempt, marked, error);
}

bool mark_remove(int results, struct error *error) {
    return tree_remove(results, NOTES_FOLDER "/" ATTEMPT_NOTE ".json", error) &&
           tree_remove(results, NOTES_FOLDER "/" ATTEMPT_NOTE, error);
}

bool attempt_is_latest(struct storage *storage, int64_t attempt, struct error *error) {
    return !outlives_pod(storage) || mark_is_latest(storage, shared_home(storage), attempt, error) ||
           is_bearable(storage, error);
}

bool attempt_mark(struct storage *storage, int64_t attempt, struct error *error) {
    return !outlives_pod(storage) || mark_raise(storage, shared_home(storage), attempt, error) ||
           is_bearable(storage, error);
}

bool receipt_read(struct storage *storage, int64_t *attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->member);
    *attempt = 0;
    return !outlives_pod(storage) || counter_read(storage, shared_home(storage), name, attempt, error) ||
           is_bearable(storage, error);
}

bool receipt_write(struct storage *storage, int64_t attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->member);
    return !outlives_pod(storage) || counter_raise(storage, shared_home(storage), name, attempt, error) ||
           is_bearable(storage, error);
}

bool results_check(struct storage *storage, struct error *error) {
    bool is_learner = runs_command(storage);
    bool checks_bucket = is_learner ? has_private_results(storage) : has_results_bucket(storage);
    if (!checks_bucket && !(is_learner && outlives_pod(storage)))
        return true;
    json_object *note = JSON_OBJECT({"trainingId", json_text(storage->setup->training_id)});
    return note_write(storage, checks_bucket ? NOTE_IN_BUCKET : NOTE_ON_VOLUME, "job", note, error) ||
           is_bearable(storage, error);
}
