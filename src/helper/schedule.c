#include "helper.h"

#include <stdio.h>
#include <unistd.h>

#define RETRY_DELAY SECONDS(2)
#define AGENT_PATIENCE SECONDS(15) // a container that has died is back by then, unless it is backing off

static enum task_kind wanted_task(struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    const struct order *order = &helper->state.order;
    if (progress->failure.reason)
        return TASK_NONE;
    if (helper->pod->mode == MODE_STORE)
        return progress->stored ? TASK_NONE : TASK_STORE_WORKSPACE;
    if (attempt_is_running(progress))
        return helper_is_due(helper, helper->sync_time) ? TASK_SYNC : TASK_NONE;
    if (progress->started && !progress->stored)
        return TASK_FLUSH;
    if (attempt_owes_workdir(helper))
        return TASK_STORE_WORKDIR;
    if (helper->is_terminating || (progress->is_released && !progress->stored))
        return TASK_NONE;
    if (!progress->has_loaded)
        return TASK_LOAD;
    bool will_run = order->step == STEP_PREPARE || (order->step == STEP_RUN && !progress->started);
    return helper->pod->mode == MODE_LEARNER && will_run && progress->prepared_attempt != order->attempt
               ? TASK_PREPARE
               : TASK_NONE;
}

static bool is_wanted(struct helper *helper, const struct task *task) {
    const struct order *order = &helper->state.order;
    return task->kind == wanted_task(helper) &&
           (task->kind != TASK_PREPARE ||
            (task->attempt == order->attempt && text_equal(task->order.roster, order->roster)));
}

static void fail(struct helper *helper, const char *reason, const char *message) {
    log_error(message, "reason", reason);
    trouble_set(&helper->state.progress.failure, reason, message, true);
}

static const char *store_label(const struct own_pod *pod) {
    return pod->setup.results.bucket ? "the local copy" : text_or(pod->setup.results.label, "the pod");
}

// Completed promises a whole log. After any other ending, a gap in it is the lesser news.
static bool lacks_promised_log(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    const struct agent_status *status = &helper->agent.status;
    return progress->ending.exit_code == 0 && !progress->ending.after_stop &&
           status->attempt == progress->attempt && *status->log_fault;
}

static void note_flushed(struct helper *helper, const struct task *task) {
    if (!task->lacks_log) {
        helper->state.progress.stored = true;
        helper->state.progress.keeps_workdir =
            !task->is_last && !attempt_has_finished(&helper->state.progress);
        return;
    }
    autofree char *message =
        text_format("The command succeeded, but its log is incomplete in %s: %s. Give the results more room.",
                    store_label(helper->pod), helper->agent.status.log_fault);
    fail(helper, REASON_STORE_FAILED, message);
}

static void note_success(struct helper *helper, const struct task *task) {
    struct progress *progress = &helper->state.progress;
    trouble_clear(&helper->setback);
    if (task->kind == TASK_LOAD) {
        progress->has_loaded = true;
        progress->receipt = task->receipt;
    } else if (task->kind == TASK_PREPARE) {
        progress->prepared_attempt = task->attempt;
    } else if (task->kind == TASK_FLUSH) {
        note_flushed(helper, task);
    } else if (task->kind == TASK_STORE_WORKDIR) {
        progress->keeps_workdir = false;
    } else if (task->kind == TASK_STORE_WORKSPACE) {
        progress->stored = true;
    }
}

static void note_trouble(struct helper *helper, const struct task *task) {
    const struct trouble *trouble = &task->trouble;
    if (trouble->is_final && task->kind != TASK_SYNC) {
        bool is_disk_full = text_equal(trouble->reason, REASON_DISK_FULL);
        if (is_disk_full)
            text_replace(&helper->state.progress.defect, REASON_DISK_FULL);
        fail(helper, is_disk_full ? REASON_LOAD_FAILED : trouble->reason, trouble->message);
        return;
    }
    log_warning(trouble->message, "reason", trouble->reason);
    trouble_set(&helper->setback, trouble->reason, trouble->message, false);
    if (task->kind != TASK_SYNC)
        helper->retry_time = time_monotonic() + RETRY_DELAY;
}

void schedule_collect(struct helper *helper) {
    struct task task;
    if (!worker_collect(helper->worker, &task))
        return;
    bool still_matters = is_wanted(helper, &task);
    if (still_matters && task.has_succeeded)
        note_success(helper, &task);
    else if (still_matters && task.trouble.reason)
        note_trouble(helper, &task);
    if (task.kind == TASK_SYNC)
        helper->sync_time = time_monotonic() + worker_sync_interval(helper->worker);
    task_clear(&task);
}

// The agent gets these with every order, since it also finds its log by them.
void schedule_init(struct helper *helper) {
    const struct own_pod *pod = helper->pod;
    helper->share = (struct share_request){
        .helper_uid = geteuid(),
        .is_uploaded = pod->setup.results.bucket != NULL,
        .is_seeded = place_is_set(&pod->setup.checkpoint_from),
    };
    snprintf(helper->share.result_dir, sizeof helper->share.result_dir, "%s", pod->setup.result_dir);
    snprintf(helper->share.log_dir, sizeof helper->share.log_dir, "%s", pod->log_dir);
    if (place_is_set(&pod->setup.results))
        snprintf(helper->share.job_dir, sizeof helper->share.job_dir, "%s", pod->job_dir);
    const struct helper_setup *setup = &pod->setup;
    snprintf(helper->share.work_dir, sizeof helper->share.work_dir, "%s", text_or(setup->code.to, ""));
    for (size_t i = 0; i < LESSER(setup->checkpoint_paths.count, CHECKPOINT_PATH_LIMIT); i++)
        snprintf(helper->share.paths[i], sizeof helper->share.paths[i], "%s",
                 setup->checkpoint_paths.items[i]);
}

static void ask_to_share(struct helper *helper, enum task_kind kind) {
    // From the clock, so that the agent's answer to an earlier helper is not taken for one to this.
    int64_t clock = (int64_t)uv_hrtime();
    helper->share.serial = GREATER(helper->share.serial + 1, clock);
    helper->share.make_folders = kind == TASK_LOAD || kind == TASK_PREPARE;
    // The code is loaded by then.
    helper->share.links_work_dir =
        kind == TASK_PREPARE && *helper->share.work_dir && is_work_dir_on_volume(&helper->pod->setup);
    helper->share_time = time_monotonic();
}

static bool has_shared(struct helper *helper, enum task_kind kind) {
    const struct agent_link *agent = &helper->agent;
    if (helper->next_task != kind) {
        helper->next_task = kind;
        ask_to_share(helper, kind);
    }
    if (kind == TASK_FLUSH && container_is_stuck(helper))
        return true;
    if (agent->status.shared != helper->share.serial)
        return kind == TASK_FLUSH && agent->absent_since &&
               (helper->is_terminating || helper_is_due(helper, agent->absent_since + AGENT_PATIENCE));
    if (!*agent->status.share_fault)
        return true;
    if (!helper->share.make_folders) {
        autofree char *warning =
            text_format("Not all of the working folder is stored: %s.", agent->status.share_fault);
        warnings_set(&helper->state.progress.warnings, REASON_RESULTS_INCOMPLETE, warning);
        return true;
    }
    autofree char *message = text_format(
        "Results cannot be written in %s by %s. Let that user write there and see that there is room, or set "
        "runAsUser or fsGroup in spec.podTemplate.",
        store_label(helper->pod), agent->status.share_fault);
    fail(helper, REASON_RESULTS_UNWRITABLE, message);
    return false;
}

static struct task new_task(const struct helper *helper, enum task_kind kind) {
    const struct state *state = &helper->state;
    struct task task = {kind, kind == TASK_PREPARE ? state->order.attempt : state->progress.attempt};
    if (kind == TASK_PREPARE) {
        record_copy(&order_type, &task.order, &state->order);
        task.has_our_hosts = helper->agent.status.has_our_hosts;
        task.overrides_modes = helper->agent.status.overrides_modes;
    }
    if (kind == TASK_FLUSH) {
        record_copy(&ending_type, &task.ending, &state->progress.ending);
        task.is_leaving = helper->is_terminating;
        task.is_last = state->order.is_last || lacks_promised_log(helper);
        task.lacks_log = lacks_promised_log(helper);
    }
    return task;
}

void schedule_start(struct helper *helper) {
    const struct task *running = worker_task(helper->worker);
    if (running->kind != TASK_NONE) {
        if (!is_wanted(helper, running))
            worker_cancel(helper->worker);
        return;
    }
    enum task_kind kind = wanted_task(helper);
    if (kind != helper->next_task)
        helper->next_task = TASK_NONE;
    if (kind == TASK_NONE && !attempt_is_running(&helper->state.progress))
        trouble_clear(&helper->setback);
    if (kind == TASK_NONE || !helper_is_due(helper, helper->retry_time) ||
        (helper->pod->mode == MODE_LEARNER && kind != TASK_STORE_WORKDIR && !has_shared(helper, kind)))
        return;
    helper->next_task = TASK_NONE;
    worker_start(helper->worker, new_task(helper, kind));
}
