#include "worker.h"

#include <ffdl/helper/launch/hosts.h>
#include <ffdl/helper/launch/launchers.h>
#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// How long a backlog of metrics may hold up the last upload. After a failure, a restart may be waiting.
#define METRICS_PATIENCE SECONDS(30)
#define METRICS_PATIENCE_AFTER_FAILURE SECONDS(2)

static bool load(struct work_context *context, struct work_outcome *outcome) {
    struct error error;
    if (metrics_check(context->pod->setup.metrics, &error))
        return storage_load(context->storage, &outcome->receipt, &outcome->trouble);
    trouble_set(&outcome->trouble, REASON_HELPER_FAILED, error.message, true);
    return false;
}

static bool write_environment(const struct own_pod *pod, const struct order *order, struct error *error) {
    autotexts variables = {0};
    if (!launch_variables(&variables, pod, order, error))
        return false;
    autobuffer content = {0};
    FOR_EACH (variable, variables)
        buffer_append(&content, *variable, strlen(*variable) + 1);
    autofree char *path = text_format("%s/" AGENT_ENVIRONMENT_NAME, pod->run_dir);
    return file_replace(path, content.data, content.length, 0644, error);
}

static bool write_hostfiles(const struct own_pod *pod, const struct order *order, struct error *error) {
    for (int is_for_hydra = 0; is_for_hydra <= 1 && pod_mpi_part(pod) != MPI_PART_NONE; is_for_hydra++) {
        autofree char *path =
            text_format("%s/%s", pod->run_dir, is_for_hydra ? HYDRA_HOSTFILE_NAME : HOSTFILE_NAME);
        autofree char *lines = launch_hostfile(pod, order, is_for_hydra);
        if (!file_replace(path, lines, strlen(lines), 0644, error))
            return false;
    }
    return true;
}

// Emptied in place where it can be, since other nodes' NFS clients remember which file a name stood for.
static bool empty_rendezvous_file(const struct own_pod *pod, struct error *error) {
    if (pod->setup.has_workspace && !pod_is_leader(pod))
        return true;
    autofree char *path = text_format("%s/%s", pod->job_dir, pod->setup.training_id);
    int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    autoclose int file = open(path, flags | O_TRUNC, 0666);
    if (file < 0 && errno != ENOENT) {
        int refusal = errno;
        if (unlink(path) == 0)
            file = open(path, flags | O_EXCL, 0666);
        else if (errno == EISDIR) // scripts may use it as a folder of their own
            return true;
        else
            errno = refusal;
    }
    if (file < 0)
        return error_from_errno(error, "user %u cannot empty %s", geteuid(), path);
    fchmod(file, 0666); // refused only if the learner's user has made it
    return true;
}

static bool prepare(const struct work *work, struct work_context *context, struct work_outcome *outcome) {
    const struct own_pod *pod = context->pod;
    struct error error;
    if (!write_environment(pod, &work->order, &error) || !write_hostfiles(pod, &work->order, &error) ||
        !empty_rendezvous_file(pod, &error) ||
        (work->has_our_hosts && !hosts_write(pod, &work->order, &error))) {
        trouble_set(&outcome->trouble, REASON_HELPER_FAILED, error.message, true);
        return false;
    }
    bool is_prepared = storage_prepare(context->storage, watcher_lend(context->watcher), &work->order,
                                       work->overrides_modes, &outcome->trouble);
    watcher_take_back(context->watcher);
    if (!is_prepared)
        return false;
    metrics_follower_begin(context->metrics, work->attempt);
    // Names come last, which gives DNS the longest time to learn them.
    return work->has_our_hosts || peers_await(&context->resolver, pod, &work->order, &context->observer);
}

static bool flush(const struct work *work, struct work_context *context, struct work_outcome *outcome) {
    struct ending ending = work->ending;
    bool has_failed = ending.exit_code != 0 || ending.after_stop;
    metrics_follower_finish(context->metrics, work->attempt,
                            has_failed ? METRICS_PATIENCE_AFTER_FAILURE : METRICS_PATIENCE);
    ending.after_stop |= work->lacks_log;
    struct command_state command = {.is_leaving = work->is_leaving, .is_last = work->is_last};
    metrics_follower_steps(context->metrics, work->attempt, false, &command.step, &command.total_steps);
    bool is_flushed = storage_flush(context->storage, watcher_lend(context->watcher), work->attempt, &ending,
                                    &command, &outcome->trouble);
    watcher_take_back(context->watcher);
    return is_flushed;
}

static bool store_workspace(struct work_context *context, struct work_outcome *outcome) {
    bool is_stored =
        storage_store_workspace(context->storage, watcher_lend(context->watcher), &outcome->trouble);
    watcher_take_back(context->watcher);
    return is_stored;
}

bool work_run(const struct work *work, struct work_context *context, struct work_outcome *outcome) {
    struct storage *storage = context->storage;
    switch (work->kind) {
    case WORK_LOAD:
        return load(context, outcome);
    case WORK_PREPARE:
        return prepare(work, context, outcome);
    case WORK_SYNC:
        return storage_sync(storage, work->attempt, &outcome->trouble);
    case WORK_FLUSH:
        return flush(work, context, outcome);
    case WORK_STORE_WORKDIR:
        return storage_store_workdir(storage, work->attempt);
    case WORK_STORE_WORKSPACE:
        return store_workspace(context, outcome);
    case WORK_NONE:
        break;
    }
    return true;
}
