// The small records that storage keeps: the attempt's mark, receipts, and the helper's own memory.
#include <ffdl/helper/storage/session/metadata.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define METADATA_VERSION 1
#define METADATA_SIZE_LIMIT (256 * KIB)
#define ATTEMPT_FILE "attempt"
#define MARK_TRIES 4
#define MARK_PAUSE 200

static char *metadata_path(enum metadata_area area, const char *name) {
    return text_format("%s%s.json", area == METADATA_IN_POD ? "storage-" : METADATA_FOLDER "/", name);
}

static int open_area(const struct storage *storage, enum metadata_area area, struct error *error) {
    return area == METADATA_IN_POD ? open_state_folder(storage, error) : open_results_folder(storage, error);
}

static bool metadata_parse(const struct buffer *text, const char *name, json_object **metadata,
                           struct error *error) {
    autojson *json = json_parse(buffer_text(text), text->length, error);
    int64_t version = json_integer_at(json, "version");
    if (version > METADATA_VERSION)
        return store_fail(error, STORE_INVALID,
                          "%s has format version %" PRId64 ", and this helper reads version %d; "
                          "use a newer helper image",
                          name, version, METADATA_VERSION);
    if (version != METADATA_VERSION)
        log_warning("ignoring damaged metadata", "name", name);
    *metadata = version == METADATA_VERSION ? STEAL(json) : NULL;
    return true;
}

bool metadata_read(struct storage *storage, enum metadata_area area, const char *name, json_object **metadata,
                   struct error *error) {
    autofree char *path = metadata_path(area, name);
    autobuffer text = {0};
    bool found;
    if (area == METADATA_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        if (!store)
            return false;
        found = STORE_CALL(store, get, path, &text, METADATA_SIZE_LIMIT, error);
    } else {
        autoclose int folder = open_area(storage, area, error);
        found = folder >= 0 && tree_read(folder, path, &text, METADATA_SIZE_LIMIT, error);
    }
    *metadata = NULL;
    return found ? metadata_parse(&text, path, metadata, error) : error->code == STORE_NOT_FOUND;
}

bool metadata_write(struct storage *storage, enum metadata_area area, const char *name, json_object *metadata,
                    struct error *error) {
    autojson *owned = metadata;
    json_set(owned, "version", json_integer(METADATA_VERSION));
    const char *text = json_render(owned);
    autofree char *path = metadata_path(area, name);
    if (area == METADATA_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        return store && STORE_CALL(store, put, path, text, strlen(text), NULL, error);
    }
    autoclose int folder = open_area(storage, area, error);
    return folder >= 0 && tree_write(folder, path, text, strlen(text), error);
}

bool metadata_remove_in_pod(struct storage *storage, const char *name, struct error *error) {
    autofree char *path = metadata_path(METADATA_IN_POD, name);
    autoclose int folder = open_state_folder(storage, error);
    return folder >= 0 && tree_remove(folder, path, error);
}

static bool outlives_pod(const struct storage *storage) {
    return has_results_bucket(storage) || storage->setup->has_workspace ||
           storage->setup->results.kind == SOURCE_VOLUME;
}

// Some volumes let only the learner's user in. The results are safe there without our metadata.
static bool is_tolerable(const struct storage *storage, const struct error *error) {
    if (has_results_bucket(storage) || error->code != STORE_FILE_ERROR)
        return false;
    log_warning("cannot keep notes beside the results", "cause", error->message);
    return true;
}

static enum metadata_area shared_area(const struct storage *storage) {
    return has_private_results(storage) ? METADATA_IN_BUCKET : METADATA_ON_VOLUME;
}

// ---- Counters. Each value is a file of its own, "<name>/<attempt>", and the highest holds. So a write that
// comes late cannot lower one, in any store. The file "<name>" is what earlier versions read and write.

static bool take_value(void *context, const struct object *object, struct error *error) {
    (void)error;
    int64_t *highest = context;
    int64_t value = strtoll(strrchr(object->key, '/') + 1, NULL, 10);
    if (value <= INT32_MAX)
        *highest = GREATER(*highest, value);
    return true;
}

static bool find_highest(struct storage *storage, enum metadata_area area, const char *name, int64_t *highest,
                         struct error *error) {
    autofree char *folder = text_format(METADATA_FOLDER "/%s/", name);
    if (area == METADATA_IN_BUCKET) {
        struct object_store *store = results_store(storage, error);
        return store && STORE_CALL(store, list, folder, take_value, highest, error);
    }
    autoclose int results = open_results_folder(storage, error);
    if (results < 0)
        return error->code == STORE_NOT_FOUND;
    autowalk *walk = tree_walk_open(results, folder);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));)
        take_value(highest, &(struct object){entry->path}, error);
    return tree_walk_check(walk, error) || error->code == STORE_NOT_FOUND;
}

static bool counter_read(struct storage *storage, enum metadata_area area, const char *name, int64_t *attempt,
                         struct error *error) {
    autojson *metadata = NULL;
    bool is_read = metadata_read(storage, area, name, &metadata, error);
    *attempt = json_integer_at(metadata, "attempt");
    return is_read && find_highest(storage, area, name, attempt, error);
}

static bool counter_raise(struct storage *storage, enum metadata_area area, const char *name, int64_t attempt,
                          struct error *error) {
    autofree char *own = text_format("%s/%" PRId64, name, attempt);
    autojson *metadata =
        JSON_OBJECT({"attempt", json_integer(attempt)}, {"time", json_text(time_format(time_now()).text)});
    return metadata_write(storage, area, own, json_clone(metadata), error) &&
           metadata_write(storage, area, name, json_clone(metadata), error);
}

static bool is_not_behind(int64_t attempt, int64_t marked, struct error *error) {
    return marked <= attempt ||
           store_fail(error, STORE_INVALID,
                      "attempt %" PRId64 " has begun, so this pod of attempt %" PRId64 " writes no more",
                      marked, attempt);
}

bool mark_read(struct storage *storage, enum metadata_area area, int64_t *attempt, struct error *error) {
    return counter_read(storage, area, ATTEMPT_FILE, attempt, error);
}

static bool raise_at_once(struct storage *storage, int64_t attempt, struct error *error) {
    struct store_observer impatient = storage->progress;
    impatient.patience = 1;
    impatient.retrying = NULL;
    STORE_CALL(storage->results, observe, &impatient);
    bool is_raised = counter_raise(storage, METADATA_IN_BUCKET, ATTEMPT_FILE, attempt, error);
    STORE_CALL(storage->results, observe, &storage->progress);
    return is_raised;
}

// GCS and R2 take one write a second to a key, which another pod or the last attempt may just have made. The
// attempt's own key is enough, so one that is turned away looks again.
bool mark_raise(struct storage *storage, enum metadata_area area, int64_t attempt, struct error *error) {
    for (int tries = 1;; tries++) {
        int64_t marked = 0;
        if (!find_highest(storage, area, ATTEMPT_FILE, &marked, error) ||
            (marked == 0 && !mark_read(storage, area, &marked, error)) ||
            !is_not_behind(attempt, marked, error))
            return false;
        if (marked == attempt)
            return true;
        if (area != METADATA_IN_BUCKET || tries == MARK_TRIES)
            return counter_raise(storage, area, ATTEMPT_FILE, attempt, error);
        if (raise_at_once(storage, attempt, error))
            return true;
        if (error->code != STORE_OUTAGE || !storage_pause(storage, MARK_PAUSE, error))
            return false;
    }
}

bool mark_is_latest(struct storage *storage, enum metadata_area area, int64_t attempt, struct error *error) {
    int64_t marked = 0;
    return find_highest(storage, area, ATTEMPT_FILE, &marked, error) && is_not_behind(attempt, marked, error);
}

bool mark_remove(int results, struct error *error) {
    return tree_remove(results, METADATA_FOLDER "/" ATTEMPT_FILE ".json", error) &&
           tree_remove(results, METADATA_FOLDER "/" ATTEMPT_FILE, error);
}

bool attempt_is_latest(struct storage *storage, int64_t attempt, struct error *error) {
    return !outlives_pod(storage) || mark_is_latest(storage, shared_area(storage), attempt, error) ||
           is_tolerable(storage, error);
}

bool attempt_mark(struct storage *storage, int64_t attempt, struct error *error) {
    return !outlives_pod(storage) || mark_raise(storage, shared_area(storage), attempt, error) ||
           is_tolerable(storage, error);
}

bool receipt_read(struct storage *storage, int64_t *attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->pod);
    *attempt = 0;
    return !outlives_pod(storage) || counter_read(storage, shared_area(storage), name, attempt, error) ||
           is_tolerable(storage, error);
}

bool receipt_write(struct storage *storage, int64_t attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->pod);
    return !outlives_pod(storage) || counter_raise(storage, shared_area(storage), name, attempt, error) ||
           is_tolerable(storage, error);
}

bool results_check(struct storage *storage, struct error *error) {
    bool is_learner = runs_command(storage);
    bool checks_bucket = is_learner ? has_private_results(storage) : has_results_bucket(storage);
    if (checks_bucket)
        return bucket_check(storage, error);
    if (!is_learner || !outlives_pod(storage))
        return true;
    json_object *metadata = JSON_OBJECT({"trainingId", json_text(storage->setup->training_id)});
    return metadata_write(storage, METADATA_ON_VOLUME, "job", metadata, error) ||
           is_tolerable(storage, error);
}
