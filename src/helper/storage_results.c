// What is uploaded when: while the command runs, after it, and by the store pod.
#include "storage_manifests.h"

#include <string.h>

#define TRIES_WHILE_CHANGING 3

static bool is_other_path(void *unused, const char *path) {
    return !is_checkpoint_path(unused, path);
}

static bool is_in_subfolder(void *unused, const char *path) {
    return is_checkpoint_path(unused, path) && strchr(path + strlen(CHECKPOINTS_FOLDER "/"), '/');
}

static bool is_beside_subfolders(void *unused, const char *path) {
    return is_checkpoint_path(unused, path) && !is_in_subfolder(unused, path);
}

// One round may well catch a checkpoint half written. But if all do, a lost pod would lose everything.
static bool checkpoints_get_through(const struct upload *upload, struct error *error) {
    struct storage *storage = upload->storage;
    uint64_t file = upload->restless ? fingerprint_text(upload->restless) : 0;
    storage->restless_rounds = file && file == storage->restless_file ? storage->restless_rounds + 1 : 1;
    storage->restless_file = file;
    return storage->restless_rounds < TRIES_WHILE_CHANGING ||
           store_fail(
               error, STORE_CHANGED,
               "%s changes faster than it can be uploaded. Save it less often, or under a new name each time",
               upload->restless);
}

// New files go first, so that the bucket is never without a checkpoint, and subfolders before the files
// beside them, which may point to them.
static bool upload_checkpoints(struct upload *upload, int64_t attempt, struct error *error) {
    if (!upload_scan(upload, "", LEDGER_PENDING, error) ||
        !upload_send(upload, is_in_subfolder, NULL, error) ||
        !upload_send(upload, is_beside_subfolders, NULL, error))
        return false;
    return upload->left_out.code || (attempt_is_latest(upload->storage, attempt, error) &&
                                     upload_deletions(upload, NULL, NULL, error));
}

static bool upload_once(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                        const struct ending *ending, struct error *error) {
    const struct helper_setup *setup = storage->setup;
    autofree char *what = text_format("results to %s", place_name(&setup->results));
    autoupload upload = {0};
    if (!attempt_is_latest(storage, attempt, error) ||
        !upload_open(&upload, storage, occasion == UPLOAD_PERIODIC ? NULL : what, error))
        return false;
    // Checkpoints go first, because a pod that is being deleted has little time.
    bool keeps_manifest = setup->restore_latest && !setup->has_workspace;
    if (!(keeps_manifest ? tracker_upload(&upload, attempt, occasion, ending, error)
                         : upload_checkpoints(&upload, attempt, error)))
        return false;
    if (!upload_send(&upload, is_other_path, NULL, error))
        return false;
    // The other learners may still be writing, and the store pod will see to what was left out.
    if (setup->has_workspace && occasion == UPLOAD_STOPPED)
        return true;
    bool is_whole = upload_is_whole(&upload, error);
    if (occasion != UPLOAD_PERIODIC)
        return is_whole;
    return (is_whole || error->code == STORE_CHANGED) && checkpoints_get_through(&upload, error);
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
