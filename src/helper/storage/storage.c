// The calls of storage.h, each as its steps in order.
#include <ffdl/helper/inputs.h>
#include <ffdl/helper/results.h>
#include <ffdl/helper/storage.h>

#include <stdlib.h>
#include <unistd.h>

#define SYNC_PATIENCE SECONDS(30)
#define TRIES_WHILE_CHANGING 3
#define RESULTS_CHECKED_FILE "greeted"

struct storage *storage_open(const struct storage_options *options) {
    // The learner may be another user, and must be able to change what is loaded for it.
    umask(0);
    struct storage *storage = allocate(sizeof *storage);
    storage->options = *options;
    storage->setup = options->setup;
    storage->lacks_store = options->setup->defers_store;
    storage->pod = member_name(options->setup, options->ordinal);
    storage->member = text_copy(storage->pod);
    return storage;
}

void storage_assign(struct storage *storage, struct membership membership) {
    int64_t rank = rank_of(storage->setup, storage->options.ordinal, membership.learner);
    if (!storage->setup->takes_ranks || rank == NO_RANK)
        return;
    storage->membership = membership;
    free(storage->member);
    storage->member = member_name(storage->setup, rank);
}

// Only once for a pod: a helper that restarts beside a running command must not wait for the store.
static bool check_results_once(struct storage *storage, int64_t *receipt, struct error *error) {
    autojson *metadata = NULL;
    if (!metadata_read(storage, METADATA_IN_POD, RESULTS_CHECKED_FILE, &metadata, error))
        return false;
    *receipt = json_integer_at(metadata, "receipt");
    if (metadata || storage->lacks_store)
        return true;
    return results_check(storage, error) &&
           (!runs_command(storage) || receipt_read(storage, receipt, error)) &&
           metadata_write(storage, METADATA_IN_POD, RESULTS_CHECKED_FILE,
                          JSON_OBJECT({"receipt", json_integer(*receipt)}), error);
}

// The learners mount these two as subPaths. The kubelet would make them as root, with the mode of the
// volume's root, whereas any user can write in ours.
static bool make_workspace_folders(const struct storage *storage, struct error *error) {
    autofree char *results = path_parent(text_or(storage->setup->result_dir, ""));
    autoclose int first = open_folder_safely(storage->options.job_dir, true, error);
    autoclose int second = first < 0 ? -1 : open_folder_safely(results, true, error);
    autofree char *cause = second < 0 ? text_copy(error->message) : NULL;
    return !cause || store_fail(error, error->code,
                                "user %d cannot write in the workspace: %s. See that its claim has room, and "
                                "let that user write there, or set fsGroup or runAsUser in podTemplate",
                                (int)geteuid(), cause);
}

static bool fail_results_check(struct storage *storage, struct error *error, struct trouble *trouble) {
    source_explain(&storage->setup->results, "write results to", error);
    return storage_end_call(storage, false, REASON_RESULTS_UNWRITABLE, error, trouble);
}

void storage_take_store(struct storage *storage) {
    storage->lacks_store = false;
}

bool storage_check_results(struct storage *storage, int64_t *receipt, struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, 0);
    return check_results_once(storage, receipt, &error)
               ? storage_end_call(storage, true, NULL, &error, trouble)
               : fail_results_check(storage, &error, trouble);
}

bool storage_load(struct storage *storage, int64_t *receipt, struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, 0);
    if (!runs_command(storage) && !make_workspace_folders(storage, &error))
        return storage_end_call(storage, false, REASON_LOAD_FAILED, &error, trouble);
    // The results come first, so that a wrong key is not found only after a long download.
    if (!check_results_once(storage, receipt, &error))
        return fail_results_check(storage, &error, trouble);
    return storage_end_call(storage, inputs_load(storage, &error), REASON_LOAD_FAILED, &error, trouble);
}

// The agent made that folder of the results, as the command's user.
static bool is_commands_user(struct storage *storage, const char *folder) {
    struct error ignored;
    struct stat status;
    autoclose int results = open_results_folder(storage, &ignored);
    return tree_stat(results, folder, &status, &ignored) && status.st_uid == geteuid();
}

static bool restore_checkpoints(struct storage *storage, struct checkpoints *checkpoints,
                                const struct order *order, bool overrides_modes, struct error *error) {
    struct checkpoints_host host = checkpoints_host_of(storage);
    storage->is_explained = false;
    while (!checkpoints_prepare(checkpoints, &host, order,
                                overrides_modes || is_commands_user(storage, storage->member), error))
        if (!storage_may_retry(storage, error))
            return !storage->is_explained &&
                   source_explain(&storage->setup->results, "restore checkpoints from", error);
    return true;
}

bool storage_change_rank(struct storage *storage, int64_t attempt, bool was_in_last,
                         struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, 0);
    bool is_changed = results_change_rank(storage, attempt, was_in_last, &error) ||
                      error_wrap(&error, "cannot clear $RESULT_DIR for %s", storage->member);
    return storage_end_call(storage, is_changed, REASON_LOAD_FAILED, &error, trouble);
}

bool storage_stand_by(struct storage *storage, struct checkpoints *checkpoints, bool overrides_modes,
                      struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, SYNC_PATIENCE);
    struct checkpoints_host host = checkpoints_host_of(storage);
    bool keeps_modes = overrides_modes || is_commands_user(storage, CHECKPOINTS_FOLDER);
    bool is_ready = checkpoints_stand_by(checkpoints, &host, keeps_modes, &error) ||
                    source_explain(&storage->setup->results, "fetch checkpoints from", &error);
    return storage_end_call(storage, is_ready, REASON_LOAD_FAILED, &error, trouble);
}

bool storage_prepare(struct storage *storage, struct checkpoints *checkpoints, const struct order *order,
                     bool overrides_modes, struct trouble *trouble) {
    int64_t attempt = order->attempt;
    struct error error = {0};
    storage_begin_call(storage, 0);
    // In a bucket the others wait for the first learner's commit, which follows its mark.
    bool follows = has_private_results(storage) && !is_first_learner(storage);
    if (!(follows ? attempt_is_latest : attempt_mark)(storage, attempt, &error))
        return fail_results_check(storage, &error, trouble);
    bool is_prepared = restore_checkpoints(storage, checkpoints, order, overrides_modes, &error) &&
                       results_prepare(storage, attempt, &error);
    return storage_end_call(storage, is_prepared, REASON_LOAD_FAILED, &error, trouble);
}

// The attempt may have been prepared without the store.
static bool catch_up(struct storage *storage, int64_t attempt, struct error *error) {
    if (!storage->setup->defers_store || !has_private_results(storage) || storage->marked_attempt == attempt)
        return true;
    if (!results_check(storage, error) || !attempt_mark(storage, attempt, error))
        return source_explain(&storage->setup->results, "write results to", error);
    storage->marked_attempt = attempt;
    return true;
}

bool storage_find_files(struct storage *storage, int64_t attempt, int64_t *files) {
    storage_begin_call(storage, 0);
    *files = results_find_files(storage, attempt);
    return storage_goes_on(storage, &(struct error){0});
}

bool storage_sync(struct storage *storage, int64_t attempt, struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, SYNC_PATIENCE);
    bool is_synced =
        catch_up(storage, attempt, &error) && results_upload(storage, attempt, UPLOAD_PERIODIC, &error);
    storage_end_call(storage, is_synced, REASON_STORE_FAILED, &error, trouble);
    trouble->is_final = false;
    return is_synced;
}

static bool may_be_mended(const struct error *error) {
    return error->code == STORE_DENIED || error->code == STORE_NO_BUCKET || error->code == STORE_DISK_FULL ||
           error->code == STORE_BAD_CERTIFICATE || error->code == STORE_UNAVAILABLE ||
           error->code == STORE_OUTAGE;
}

// A workspace keeps what is refused now for the store pod, which waits for a remedy with no GPUs.
static bool flush_stopped(struct storage *storage, int64_t attempt, bool is_last, struct error *error) {
    if (results_upload(storage, attempt, is_last ? UPLOAD_STOPPED : UPLOAD_BEFORE_RESTART, error))
        return true;
    bool is_left = storage->setup->has_workspace && may_be_mended(error);
    if (is_left)
        log_warning("leaving the checkpoints to the store pod", "cause", error->message);
    return is_left;
}

static bool flush_checkpoints(struct storage *storage, struct checkpoints *checkpoints, int64_t attempt,
                              const struct ending *ending, const struct command_state *command,
                              struct error *error) {
    struct checkpoints_host host = checkpoints_host_of(storage);
    for (int tries = 1; !checkpoints_finish(checkpoints, &host, attempt, ending, command, error); tries++) {
        if (storage->setup->has_workspace && may_be_mended(error)) {
            log_warning("leaving the checkpoints in the workspace", "cause", error->message);
            break;
        }
        if (tries == TRIES_WHILE_CHANGING || !storage_may_retry(storage, error))
            return source_explain(&storage->setup->results, "store the checkpoints in", error);
    }
    return true;
}

// Checkpoints go first, because a pod that is being deleted has little time. One of them that cannot be
// stored does not keep the results back.
static bool flush(struct storage *storage, struct checkpoints *checkpoints, int64_t attempt,
                  const struct ending *ending, const struct command_state *command, struct error *error) {
    if (is_superseded_on_volume(storage, attempt))
        return attempt_is_latest(storage, attempt, error);
    if (!flush_checkpoints(storage, checkpoints, attempt, ending, command, error)) {
        if (!may_be_mended(error) && error->code != STORE_CANCELLED)
            flush_stopped(storage, attempt, true, &(struct error){0});
        return false;
    }
    if (ending->exit_code != 0 || ending->after_stop || ending->container_died)
        return flush_stopped(storage, attempt, command->is_last, error);
    if (!results_upload(storage, attempt, UPLOAD_SUCCEEDED, error))
        return false;
    return results_leave_receipt(storage, attempt, error) ||
           source_explain(&storage->setup->results, "leave a receipt in", error);
}

// A job's own variable goes before the chart's value.
static int64_t duration_in(const char *variable, int64_t of_chart) {
    int64_t seconds;
    bool is_set = text_to_integer(getenv(variable), &seconds) && seconds >= 0;
    return SECONDS(is_set ? LESSER(seconds, INT32_MAX) : of_chart);
}

int64_t storage_outage_limit(const struct helper_setup *setup) {
    return GREATER(duration_in("FFDL_OUTAGE_SECONDS", setup->store_outage_seconds), 1);
}

// Keys expire and buckets fill up in the course of a long job, and its results are nowhere else. So the user
// gets time to mend that, though not without end, since the pod may hold GPUs.
static bool finish_last_upload(struct storage *storage, bool is_stored, const struct error *error,
                               struct trouble *trouble) {
    storage_end_call(storage, is_stored, REASON_STORE_FAILED, error, trouble);
    if (is_stored || !may_be_mended(error) || !has_results_bucket(storage)) {
        storage->refused_until = 0;
        return is_stored;
    }
    if (!storage->refused_until)
        storage->refused_until =
            time_now() + duration_in("FFDL_REFUSAL_SECONDS", storage->setup->store_refusal_seconds);
    trouble->is_final = time_now() >= storage->refused_until;
    if (trouble->is_final) {
        text_replace(&trouble->reason, REASON_STORE_FAILED);
    } else {
        free(trouble->message);
        trouble->message = text_format("%s. The results wait in the %s, and are tried again until %s",
                                       error->message, storage->setup->has_workspace ? "workspace" : "pod",
                                       time_format(storage->refused_until).text);
    }
    return false;
}

bool storage_flush(struct storage *storage, struct checkpoints *checkpoints, int64_t attempt,
                   const struct ending *ending, const struct command_state *command,
                   struct trouble *trouble) {
    struct error error = {0};
    // A store that stays down counts in the end as one that refuses, since the pod may hold GPUs.
    int64_t outage = storage_outage_limit(storage->setup);
    storage_begin_call(storage, storage->is_store_down ? LESSER(outage, SYNC_PATIENCE) : outage);
    bool is_flushed =
        catch_up(storage, attempt, &error) && flush(storage, checkpoints, attempt, ending, command, &error);
    storage->is_store_down = !is_flushed && error.code == STORE_OUTAGE;
    return finish_last_upload(storage, is_flushed, &error, trouble);
}

bool storage_store_workdir(struct storage *storage, int64_t attempt) {
    struct error error = {0};
    storage_begin_call(storage, SYNC_PATIENCE);
    // Other learners may have written in a workspace since this one's flush, and a suspension has no store
    // pod.
    bool is_shared = storage->setup->has_workspace && has_results_bucket(storage);
    // The pod may have been prepared for the next attempt since, which fences this one.
    attempt = GREATER(attempt, storage->upload_state.begun_attempt);
    bool is_stored = results_upload(storage, attempt, is_shared ? UPLOAD_STOPPED : UPLOAD_WORKDIR, &error);
    if (!is_stored && error.code != STORE_CANCELLED)
        storage_warn(storage, REASON_RESULTS_INCOMPLETE, "Not all of the working folder is stored: %s.",
                     error.message);
    storage_end_call(storage, true, NULL, &error, &(struct trouble){0});
    return is_stored || error.code != STORE_CANCELLED;
}

bool storage_store_workspace(struct storage *storage, struct checkpoints *checkpoints,
                             struct trouble *trouble) {
    struct error error = {0};
    storage_begin_call(storage, 0);
    struct checkpoints_host host = checkpoints_host_of(storage);
    bool is_stored = (((!storage->setup->defers_store || results_check(storage, &error)) &&
                       checkpoints_store_workspace(checkpoints, &host, &error)) ||
                      source_explain(&storage->setup->results, "store the checkpoints in", &error)) &&
                     workspace_store(storage, &error);
    return finish_last_upload(storage, is_stored, &error, trouble);
}
