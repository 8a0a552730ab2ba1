// What is stored when: while the command runs, after it, and by the store pod.
#include "steps.h"

#include <ffdl/helper/results.h>

#define TRIES_WHILE_CHANGING 3
#define CLOCK_TICK 20 // two writes this close can leave a file with one time

static bool is_on_volume(const struct storage *storage) {
    return storage->setup->results.kind == SOURCE_VOLUME;
}

// One pod speaks for a workspace.
static bool has_own_folders(const struct storage *storage) {
    return !storage->setup->has_workspace || is_first_learner(storage);
}

static bool prepare_once(struct storage *storage, int64_t attempt, struct error *error) {
    autoround round = {0};
    if (!round_open(&round, storage, attempt, UPLOAD_PERIODIC, error))
        return is_on_volume(storage) && error->code == STORE_FILE_ERROR;
    if (has_own_folders(storage) && !code_record(&round, error))
        log_warning("the loaded code will be stored with the working folder", "cause", error->message);
    if (has_own_folders(storage) && !patterns_record(&round, error))
        log_warning("the agent does not learn results.exclude", "cause", error->message);
    if (is_on_volume(storage))
        return volume_prepare(&round, error);
    if (!has_own_folders(storage))
        return true;
    if ((round.store && !round_open_index(&round, error)) || !restore_results(&round, error))
        return false;
    // A workspace holds the results whatever the bucket says. Other pods' lists tell that there are peers.
    if (storage->setup->has_workspace)
        return view_record(&round, error);
    return !round.store || (fence_begin(&round, error) && list_publish(&round, error));
}

bool results_prepare(struct storage *storage, int64_t attempt, struct error *error) {
    while (storage->setup->results.kind != SOURCE_UNSET && !prepare_once(storage, attempt, error))
        if (!storage_may_retry(storage, error))
            return source_explain(&storage->setup->results, "load earlier results from", error);
    return true;
}

// Every pod has been prepared before any command starts.
static bool find_peers(struct round *round, struct error *error) {
    const struct helper_setup *setup = round->storage->setup;
    struct upload_state *state = &round->storage->upload_state;
    if (state->knows_peers || setup->has_workspace)
        return true;
    autolists lists = {0};
    if (setup->learners <= 1 && !result_lists_find(round->store, &lists, error))
        return false;
    // The job may have had more pods before.
    if (round->attempt > 1 && is_first_learner(round->storage) &&
        !purge_staging(round, NULL, round->attempt - 1, error))
        return false;
    state->has_peers = setup->learners > 1 || setup->pods > 1 || setup->takes_ranks || lists.count > 1;
    return state->knows_peers = true;
}

// Of what the last scan found. The list goes ahead of its files, so that a later pod knows of every object
// that this one may have made. Deletions come last, so that a renamed file always has one of its names.
static bool send_changes(struct round *round, struct error *error) {
    // A results claim that is deleted is replaced by an empty one, and no call fails for that.
    bool may_have_lost_files = round->storage->upload_state.has_peers || round->attempt > 1 ||
                               round->storage->setup->results.kind == SOURCE_CLAIM;
    if ((round->is_last && may_have_lost_files && !find_overwritten(round, error)) ||
        (!round->is_last && round->has_pending && !storage_pause(round->storage, CLOCK_TICK, error)))
        return false;
    if (!list_publish(round, error))
        return false;
    // While the command runs, a new size or time is not worth a new list.
    round->storage->upload_state.is_list_current = !(round->is_last && round->has_changes);
    round->has_changes = false;
    return pass_on_deletions(round, true, error) && send_files(round, error) &&
           ((!round->is_last && round->left_out.code == STORE_CHANGED) ||
            pass_on_deletions(round, false, error)) &&
           list_publish(round, error) && purge_earlier_lists(round, error);
}

static bool send_workdir(struct round *round, struct error *error) {
    if (!scan_workdir(round, error))
        return tolerate_workdir_failure(round, error);
    return put_receipt_first(round, send_changes, error) &&
           (send_changes(round, error) || tolerate_workdir_failure(round, error));
}

static bool finish(struct round *round, struct error *error) {
    const struct upload_state *state = &round->storage->upload_state;
    // A pod that was only prepared for this attempt has not finished it: its successor will run it.
    if (round->occasion == UPLOAD_WORKDIR && state->has_peers && !state->has_finished)
        return purge_staging(round, round->owner, round->attempt, error);
    return (state->has_peers ? settle_with_peers(round, error)
                             : purge_staging(round, round->owner, round->attempt, error) &&
                                   remove_old_versions(round, error)) ||
           (error->code == STORE_DISK_FULL && tolerate_workdir_failure(round, error));
}

static bool upload(struct round *round, struct error *error) {
    if (!fence_begin(round, error) || !find_peers(round, error) || !round_open_index(round, error) ||
        (!runs_command(round->storage) && !inherit_unless_restored(round, error)) ||
        (round->occasion != UPLOAD_WORKDIR && (!scan_results(round, error) || !send_changes(round, error))))
        return false;
    if (!round->is_last)
        return remove_old_versions(round, error);
    return (round->occasion == UPLOAD_BEFORE_RESTART || send_workdir(round, error)) && finish(round, error);
}

static bool run_round(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                      struct error *error) {
    autoround round = {0};
    if (!round_open(&round, storage, attempt, occasion, error))
        return is_on_volume(storage) && error->code == STORE_FILE_ERROR;
    if (!round.is_last)
        warn_of_stray_checkpoints(&round);
    if (is_on_volume(storage) ? round.is_last && !volume_store(&round, error) : !upload(&round, error))
        return false;
    // After the results, since a pod that is being deleted has little time.
    if (occasion == UPLOAD_BEFORE_RESTART || occasion == UPLOAD_STOPPED)
        warn_of_stray_checkpoints(&round);
    // The other learners may still be writing, and the store pod will see to what was left out.
    if (round.store && storage->setup->has_workspace && round.is_last && occasion != UPLOAD_SUCCEEDED)
        return true;
    // A peer that finishes its results meanwhile takes away what is staged.
    if (occasion == UPLOAD_WORKDIR && round.workdir_left_out.code == STORE_CHANGED) {
        *error = round.workdir_left_out;
        return false;
    }
    if (round.workdir_left_out.code)
        storage_warn(storage, REASON_RESULTS_INCOMPLETE,
                     "Not all of the working folder is stored: %s. To leave files out, list them in "
                     "results.exclude.",
                     round.workdir_left_out.message);
    *error = round.left_out;
    return !error->code || (!round.is_last && error->code == STORE_CHANGED);
}

static bool store(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                  struct error *error) {
    for (int tries = 1; !run_round(storage, attempt, occasion, error); tries++)
        if (occasion == UPLOAD_PERIODIC || tries == TRIES_WHILE_CHANGING ||
            !storage_may_retry(storage, error))
            return source_explain(&storage->setup->results, "store the results in", error);
    return true;
}

bool results_upload(struct storage *storage, int64_t attempt, enum upload_occasion occasion,
                    struct error *error) {
    bool is_left_to_store_pod = storage->setup->has_workspace && occasion == UPLOAD_SUCCEEDED;
    bool uploads = has_results_bucket(storage) && has_own_folders(storage) && !is_left_to_store_pod;
    return (!uploads && !is_on_volume(storage)) || store(storage, attempt, occasion, error);
}

// ---- The store pod

// The results are stored by now, so what cannot be removed is only left behind.
static void empty_folder(const char *path) {
    struct error error;
    autowalk *walk = tree_walk_open(TREE_TOP, path);
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        tree_walk_skip(walk);
        if (!tree_remove(entry->folder, entry->name, &error))
            log_warning("leaving files in the workspace", "cause", error.message);
    }
}

// The store pod counts as the next attempt, which fences the learners. Once the workspace has no mark, it is
// being emptied, and what is left there says nothing.
static bool store_workspace(struct storage *storage, struct error *error) {
    int64_t attempt;
    autojson *stored = NULL;
    if (!mark_read(storage, METADATA_ON_VOLUME, &attempt, error) ||
        (attempt == 0 && (!metadata_read(storage, METADATA_IN_BUCKET, STORED_FILE, &stored, error) ||
                          !mark_read(storage, METADATA_IN_BUCKET, &attempt, error))))
        return source_explain(&storage->setup->results, "store the results in", error);
    if (stored)
        return true;
    return store(storage, attempt + 1, UPLOAD_SUCCEEDED, error) &&
           (results_leave_receipt(storage, attempt + 1, error) ||
            source_explain(&storage->setup->results, "store the results in", error));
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
        return source_explain(&storage->setup->results, "store the results in", error);
    if (!store_workspace(storage, error))
        return false;
    if (!mark_remove(results, error)) {
        log_warning("leaving files in the workspace", "cause", error->message);
        return true;
    }
    empty_folder(storage->setup->result_dir);
    empty_folder(storage->options.job_dir);
    // Even links into a shared copy take room, since they keep the files that it has dropped or replaced.
    autofree char *own_folder = path_parent(storage->options.job_dir);
    autofree char *own_data = path_join(own_folder, "data");
    empty_folder(own_data);
    return true;
}
