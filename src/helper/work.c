#include "worker.h"

static bool load(struct worker *worker) {
    struct error error;
    if (metrics_check(worker->pod->setup.metrics, &error))
        return storage_load(worker->storage, &worker->outcome.receipt, &worker->outcome.trouble);
    trouble_set(&worker->outcome.trouble, REASON_HELPER_FAILED, error.message, true);
    return false;
}

static bool prepare(struct worker *worker, const struct work *work) {
    const struct own_pod *pod = worker->pod;
    struct error error;
    if (!launch_write_files(pod, &work->order, work->has_our_hosts, &error)) {
        trouble_set(&worker->outcome.trouble, REASON_HELPER_FAILED, error.message, true);
        return false;
    }
    if (!storage_change_rank(worker->storage, work->attempt, work->was_in_last, &worker->outcome.trouble))
        return false;
    bool is_prepared = storage_prepare(worker->storage, watcher_lend(worker->watcher), &work->order,
                                       work->overrides_modes, &worker->outcome.trouble);
    watcher_take_back(worker->watcher);
    if (!is_prepared)
        return false;
    metrics_follower_begin(worker->metrics, work->attempt, work->membership.learner);
    // Names come last, which gives DNS the longest time to learn them.
    return work->has_our_hosts || peers_await(&worker->resolver, pod, &work->order, &worker->observer);
}

static bool stand_by(struct worker *worker, const struct work *work) {
    bool is_ready = storage_stand_by(worker->storage, watcher_lend(worker->watcher), work->overrides_modes,
                                     &worker->outcome.trouble);
    watcher_take_back(worker->watcher);
    return is_ready;
}

static bool flush(struct worker *worker, const struct work *work) {
    struct ending ending = work->ending;
    metrics_follower_finish(worker->metrics, work->attempt, &ending);
    if (work->lacks_store || worker->pod->setup.results.kind == SOURCE_UNSET)
        metrics_follower_thin(worker->metrics, work->attempt);
    ending.after_stop |= work->lacks_log;
    struct command_state command = {.training =
                                        metrics_follower_training(worker->metrics, work->attempt, false),
                                    .is_leaving = work->is_leaving,
                                    .is_last = work->is_last};
    bool is_flushed = storage_flush(worker->storage, watcher_lend(worker->watcher), work->attempt, &ending,
                                    &command, &worker->outcome.trouble);
    watcher_take_back(worker->watcher);
    return is_flushed;
}

static bool store_workspace(struct worker *worker) {
    bool is_stored =
        storage_store_workspace(worker->storage, watcher_lend(worker->watcher), &worker->outcome.trouble);
    watcher_take_back(worker->watcher);
    return is_stored;
}

static bool look_for_files(struct worker *worker, const struct work *work) {
    return storage_find_files(worker->storage, work->attempt, &worker->outcome.files);
}

// Whether or not a last upload has worked, the operator learns if the job could do without it.
static bool end_last_upload(struct worker *worker, const struct work *work, bool is_stored) {
    if (work->lacks_store)
        return is_stored && look_for_files(worker, work);
    worker->outcome.has_no_results = worker->pod->setup.defers_store && look_for_files(worker, work) &&
                                     worker->outcome.files != HOLDS_RESULTS;
    return is_stored;
}

bool work_run(struct worker *worker, const struct work *work) {
    struct storage *storage = worker->storage;
    if (!work->lacks_store)
        storage_take_store(storage);
    storage_assign(storage, work->membership);
    switch (work->kind) {
    case WORK_CHECK_RESULTS:
        return storage_check_results(storage, &worker->outcome.receipt, &worker->outcome.trouble);
    case WORK_LOAD:
        return load(worker);
    case WORK_PREPARE:
        return prepare(worker, work);
    case WORK_STAND_BY:
        return stand_by(worker, work);
    case WORK_SYNC:
        return work->lacks_store ? look_for_files(worker, work)
                                 : storage_sync(storage, work->attempt, &worker->outcome.trouble);
    case WORK_FLUSH:
        return end_last_upload(worker, work, flush(worker, work));
    case WORK_STORE_WORKDIR:
        return storage_store_workdir(storage, work->attempt);
    case WORK_STORE_WORKSPACE:
        return end_last_upload(worker, work, store_workspace(worker));
    case WORK_NONE:
        break;
    }
    return true;
}
