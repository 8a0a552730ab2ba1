// The small records that storage keeps: the attempt's mark, receipts, and the helper's own memory.
#include "storage_private.h"

#include <inttypes.h>
#include <string.h>

#define NOTE_VERSION 1
#define ATTEMPT_NOTE "attempt"

static char *note_path(enum note_home home, const char *name) {
    return text_format("%s%s.json", home == NOTE_IN_POD ? "storage-" : NOTES_FOLDER "/", name);
}

static int open_home(const struct storage *storage, enum note_home home, struct error *error) {
    return home == NOTE_IN_POD ? open_state_folder(storage, error) : open_results_folder(storage, error);
}

bool note_parse(const struct buffer *text, const char *name, json_object **note, struct error *error) {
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
        autofree char *key = results_key(storage, path);
        struct s3_bucket *bucket = results_bucket(storage, error);
        if (!bucket)
            return false;
        found = s3_get(bucket, key, &text, NOTE_SIZE_LIMIT, error);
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
        autofree char *key = results_key(storage, path);
        struct s3_bucket *bucket = results_bucket(storage, error);
        return bucket && s3_put(bucket, key, text, strlen(text), error);
    }
    autoclose int folder = open_home(storage, home, error);
    return folder >= 0 && tree_write(folder, path, text, strlen(text), error);
}

static bool outlives_pod(const struct storage *storage) {
    return has_results_bucket(storage) || storage->setup->has_workspace ||
           !text_is_empty(storage->setup->results.path);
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

static bool read_attempt(struct storage *storage, const char *name, int64_t *attempt, struct error *error) {
    autojson *note = NULL;
    bool is_read = !outlives_pod(storage) || note_read(storage, shared_home(storage), name, &note, error);
    *attempt = json_integer_at(note, "attempt");
    return is_read || is_bearable(storage, error);
}

static bool write_attempt(struct storage *storage, const char *name, int64_t attempt, struct error *error) {
    if (!outlives_pod(storage))
        return true;
    json_object *note =
        JSON_OBJECT({"attempt", json_integer(attempt)}, {"time", json_text(time_format(time_now()).text)});
    return note_write(storage, shared_home(storage), name, note, error) || is_bearable(storage, error);
}

static bool check_mark(struct storage *storage, int64_t attempt, int64_t *marked, struct error *error) {
    if (!read_attempt(storage, ATTEMPT_NOTE, marked, error))
        return false;
    return *marked <= attempt ||
           store_fail(error, STORE_INVALID,
                      "attempt %" PRId64 " has begun, so this pod of attempt %" PRId64 " writes no more",
                      *marked, attempt);
}

bool attempt_is_latest(struct storage *storage, int64_t attempt, struct error *error) {
    int64_t marked;
    return check_mark(storage, attempt, &marked, error);
}

bool attempt_mark(struct storage *storage, int64_t attempt, struct error *error) {
    int64_t marked;
    return check_mark(storage, attempt, &marked, error) &&
           (marked == attempt || write_attempt(storage, ATTEMPT_NOTE, attempt, error));
}

bool receipt_read(struct storage *storage, int64_t *attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->member);
    return read_attempt(storage, name, attempt, error);
}

bool receipt_write(struct storage *storage, int64_t attempt, struct error *error) {
    autofree char *name = text_format("receipts/%s", storage->member);
    return write_attempt(storage, name, attempt, error);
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
