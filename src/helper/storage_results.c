// What is uploaded when: while the command runs, after it, and by the store pod.
#include "storage_private.h"

#include <string.h>

#define TRIES_WHILE_CHANGING 3

static bool is_other_path(void *unused, const char *path) {
    return !is_checkpoint_path(unused, path);
}

#define LOG_NOTE "log-continued"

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

bool results_prepare(struct storage *storage, int64_t attempt, struct error *error) {
    (void)attempt;
    while (has_private_results(storage) && !continue_logs(storage, error))
        if (!watch_may_retry(storage, error))
            return place_explain(&storage->setup->results, "load logs from", error);
    return true;
}

static bool upload_once(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                        const struct ending *ending, struct error *error) {
    const struct helper_setup *setup = storage->setup;
    autofree char *what = text_format("results to %s", place_name(&setup->results));
    autoupload upload = {0};
    if (!attempt_is_latest(storage, attempt, error) ||
        !upload_open(&upload, storage, occasion == UPLOAD_PERIODIC ? NULL : what, error))
        return false;
    (void)ending;
    if (!upload_scan(&upload, "", LEDGER_PENDING, error) || !upload_send(&upload, is_other_path, NULL, error))
        return false;
    // The other learners may still be writing, and the store pod will see to what was left out.
    if (setup->has_workspace && occasion == UPLOAD_STOPPED)
        return true;
    bool is_whole = upload_is_whole(&upload, error);
    if (occasion != UPLOAD_PERIODIC)
        return is_whole;
    return is_whole || error->code == STORE_CHANGED;
}

bool results_upload(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                    const struct ending *ending, struct error *error) {
    for (int tries = 1; !upload_once(storage, attempt, occasion, ending, error); tries++)
        if (occasion == UPLOAD_PERIODIC || tries == TRIES_WHILE_CHANGING || !watch_may_retry(storage, error))
            return place_explain(&storage->setup->results, "store the results in", error);
    return true;
}

// The results are stored by now, so what cannot be removed is only left behind.
static void empty_folder(const char *path) {
    struct error error;
    autoclose int folder = open_folder_safely(path, false, &error);
    autowalk *walk = folder < 0 ? NULL : tree_walk_open(folder, "", &error);
    for (const struct tree_entry *entry; walk && tree_walk_next(walk, &entry, &error) && entry;) {
        tree_walk_skip(walk);
        if (!tree_remove(folder, entry->path, &error))
            log_warning("leaving files in the workspace", "cause", error.message);
    }
}

bool workspace_store(struct storage *storage, struct error *error) {
    if (!has_results_bucket(storage))
        return true;
    autoclose int results = open_results_folder(storage, error);
    // A store pod runs only after learners have, and leaves their folder when it has emptied it.
    if (results < 0 && error->code == STORE_NOT_FOUND)
        return store_fail(
            error, STORE_NOT_FOUND,
            "the workspace no longer has the folder %s, so the last results are lost. Do not delete or "
            "clean its claim before the job has ended",
            storage->setup->result_dir);
    if (results < 0)
        return place_explain(&storage->setup->results, "store the results in", error);
    if (!results_upload(storage, INT64_MAX, UPLOAD_SUCCEEDED, NULL, error))
        return false;
    // The ledger goes first. A store pod that found it beside half the files would delete the others'
    // objects.
    if (!tree_remove(results, NOTES_FOLDER, error)) {
        log_warning("leaving files in the workspace", "cause", error->message);
        return true;
    }
    empty_folder(storage->setup->result_dir);
    empty_folder(storage->options.job_dir);
    return true;
}
