// Fills $CHECKPOINT_DIR before an attempt: from the results bucket, or once from checkpoint.from.
#include "storage_manifests.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define LOG_NOTE "log-continued"
#define STAGED_SEED "seed" // among the notes

static bool has_seed(const struct storage *storage) {
    return place_is_set(&storage->setup->checkpoint_from);
}

static bool place_seed(struct storage *storage, int results, const char *folder, struct error *error) {
    const struct place *from = &storage->setup->checkpoint_from;
    autofree char *what = text_format("checkpoints from %s", place_name(from));
    autoclose int to = tree_open_folder(results, folder, true, error);
    struct placing placing = {.input = "checkpoint",
                              .what = what,
                              .from = from,
                              .to = to,
                              .only_latest = storage->setup->restore_latest};
    return (to >= 0 && place_files(storage, &placing, error)) ||
           place_explain(from, "load checkpoint.from", error);
}

// ---- $RESULT_DIR is a volume, which other pods may share

// The lock only saves the others a download, so a volume that has no locks does without.
static bool await_turn(struct storage *storage, int lock, struct error *error) {
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        if (!watch_pause(storage, 100, error))
            return false;
    return true;
}

// A rename replaces a folder only if it is empty, so one pod's download becomes the seed, and it is whole.
static bool stage_seed(struct storage *storage, int notes, struct error *error) {
    autofree char *own = text_format(STAGED_SEED "-%s", storage->member);
    if (!place_seed(storage, notes, own, error))
        return false;
    if (renameat(notes, own, notes, STAGED_SEED) != 0 && errno != ENOTEMPTY && errno != EEXIST)
        return store_fail(error, STORE_FILE_ERROR, "cannot rename %s: %s", own, strerror(errno));
    return tree_remove(notes, own, error);
}

// Any pod may finish this for one that died, or do it alongside: no command starts until all are done.
static bool move_seed(struct storage *storage, int results, int notes, struct error *error) {
    autoclose int to = tree_open_folder(results, CHECKPOINTS_FOLDER, true, error);
    autowalk *walk = to < 0 ? NULL : tree_walk_open(notes, STAGED_SEED, error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, error);) {
        if (!entry)
            return true;
        tree_walk_skip(walk);
        if (renameat(entry->folder, entry->name, to, entry->name) == 0 || errno == ENOENT)
            continue;
        if (errno != ENOTEMPTY && errno != EEXIST)
            return store_fail(error, STORE_FILE_ERROR, "cannot put checkpoint.from in %s/%s: %s",
                              storage->setup->result_dir, CHECKPOINTS_FOLDER, strerror(errno));
        if (!tree_remove(notes, entry->path, error))
            return false;
    }
    return false;
}

static bool install_seed(struct storage *storage, int results, int notes, struct error *error) {
    // In this order, or another pod's first move could pass for checkpoints that were there before.
    bool is_occupied = !tree_is_empty(results, CHECKPOINTS_FOLDER);
    struct stat status;
    bool is_staged = tree_stat(notes, STAGED_SEED, &status, error);
    if (is_occupied && !is_staged)
        return true;
    return (is_staged || stage_seed(storage, notes, error)) && move_seed(storage, results, notes, error);
}

// Every pod tries, because a hostPath or an emptyDir is not the same folder for all.
static bool seed_volume(struct storage *storage, struct error *error) {
    autoclose int results = open_results_folder(storage, error);
    autoclose int notes = results < 0 ? -1 : tree_open_folder(results, NOTES_FOLDER, true, error);
    if (notes < 0)
        return false;
    autoclose int lock = openat(notes, "seed.lock", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    autojson *note = NULL;
    if (!await_turn(storage, lock, error) || !note_read(storage, NOTE_ON_VOLUME, SEED_NOTE, &note, error))
        return false;
    return note || (install_seed(storage, results, notes, error) &&
                    note_write(storage, NOTE_ON_VOLUME, SEED_NOTE,
                               JSON_OBJECT({"by", json_text(storage->member)}), error));
}

// ---- $RESULT_DIR is this pod's alone

static bool note_seed(struct storage *storage, struct error *error) {
    autosurvey survey = {0};
    if (!survey_take(storage, &survey, error))
        return false;
    json_object *folders = JSON_ARRAY(NULL);
    FOR_EACH (folder, survey.folders)
        json_append(folders, json_text(folder->name));
    json_object *note = JSON_OBJECT({"by", json_text(storage->member)}, {"folders", folders});
    return note_write(storage, NOTE_IN_BUCKET, SEED_NOTE, note, error);
}

// Every pod loads the seed, and learner 1 uploads it and then leaves the note. No command starts before
// that, so a pod gets the same files whether it finds the note and restores, or does not and comes here.
static bool seed_pod(struct storage *storage, struct error *error) {
    autofree char *what = text_format("checkpoints to %s", place_name(&storage->setup->results));
    autoupload upload = {0};
    if (!upload_open(&upload, storage, what, error) ||
        !place_seed(storage, upload.root, CHECKPOINTS_FOLDER, error))
        return false;
    if (!is_first_learner(storage))
        return upload_scan(&upload, CHECKPOINTS_FOLDER, LEDGER_STORED, error);
    return (upload_scan(&upload, CHECKPOINTS_FOLDER, LEDGER_PENDING, error) &&
            upload_send(&upload, is_checkpoint_path, NULL, error) && upload_is_whole(&upload, error) &&
            note_seed(storage, error)) ||
           place_explain(&storage->setup->results, "store checkpoint.from in", error);
}

static bool restore(struct storage *storage, int64_t attempt, struct choice *choice, struct error *error) {
    const struct helper_setup *setup = storage->setup;
    autofree char *results = results_key(storage, "");
    autofree char *prefix = results_key(storage, CHECKPOINTS_FOLDER);
    autofree char *what = text_format("checkpoints from %s", place_name(&setup->results));
    autoupload local = {0};
    autocatalog catalog = {0};
    if (!upload_open(&local, storage, NULL, error) ||
        !catalog_take(storage, &catalog, local.bucket, prefix, S3_LIST_ALL, error))
        return false;
    choice_free(choice);
    if (setup->restore_latest && !choose_latest(&catalog, results, attempt, storage->member, choice, error))
        return false;
    if (choice->folders.count > 0)
        log_info("restoring a checkpoint", "subfolder", choice->folders.items[choice->folders.count - 1]);
    else if (setup->restore_latest && catalog.files > 0)
        log_warning("restoring no subfolder, because none was finished by every learner", "from", what);
    struct fetch fetch = {
        .what = what,
        .root = local.root,
        .under = CHECKPOINTS_FOLDER "/",
        .folders = setup->restore_latest ? &choice->folders : NULL,
        .ledger = local.ledger,
    };
    autoclose int folder = tree_open_folder(local.root, CHECKPOINTS_FOLDER, true, error);
    return folder >= 0 && fetch_drop_others(&catalog, &fetch, INT64_MAX, error) &&
           fetch_objects(storage, &catalog, &fetch, error) && pointers_mend(&fetch, error);
}

// Commands and the agent append to logs, so a replaced pod continues them. Event files have unique names.
static bool continue_logs(struct storage *storage, struct error *error) {
    autojson *note = NULL;
    if (!note_read(storage, NOTE_IN_POD, LOG_NOTE, &note, error))
        return false;
    if (note)
        return true;
    autofree char *under = text_format("%s/", storage->member);
    autofree char *prefix = results_key(storage, under);
    autofree char *what = text_format("logs from %s", place_name(&storage->setup->results));
    autoupload local = {0};
    autocatalog catalog = {0};
    if (!upload_open(&local, storage, NULL, error) ||
        !catalog_take(storage, &catalog, local.bucket, prefix, S3_LIST_CHILDREN, error))
        return false;
    struct fetch fetch = {
        .what = what, .root = local.root, .under = under, .accepts = is_text_log, .ledger = local.ledger};
    return fetch_objects(storage, &catalog, &fetch, error) &&
           note_write(storage, NOTE_IN_POD, LOG_NOTE, JSON_OBJECT({"from", json_text(prefix)}), error);
}

static bool prepare_pod(struct storage *storage, int64_t attempt, struct error *error) {
    const struct place *results = &storage->setup->results;
    autojson *seeded = NULL;
    autochoice choice = {0};
    if (has_seed(storage) && !note_read(storage, NOTE_IN_BUCKET, SEED_NOTE, &seeded, error))
        return place_explain(results, "restore checkpoints from", error);
    bool needs_seed = has_seed(storage) && !seeded;
    if (needs_seed && !seed_pod(storage, error))
        return false;
    while (!((needs_seed || restore(storage, attempt, &choice, error)) && continue_logs(storage, error)))
        if (!watch_may_retry(storage, error))
            return place_explain(results, "restore checkpoints from", error);
    return !storage->setup->restore_latest || tracker_begin(storage, attempt, &choice.carried, error) ||
           place_explain(results, "write to", error);
}

bool checkpoints_prepare(struct storage *storage, int64_t attempt, struct error *error) {
    if (has_private_results(storage))
        return prepare_pod(storage, attempt, error);
    return !has_seed(storage) || seed_volume(storage, error);
}
