// What runs in a pod: the real helper's steps, between a model of the agent and a model of its work.
#include "model.h"

#include <stdio.h>

static bool is_terminating(const struct model *model, size_t slot) {
    return model->pods[slot].deletion_time || model->pods[slot].is_terminal;
}

static int64_t node_time(const struct model *model, size_t slot) {
    return model->cluster->now + model->clock_skews[slot] +
           model->cluster->nodes[model->pods[slot].node].clock_skew;
}

// ---- The agent

void model_exit(struct model *model, size_t slot, struct ending ending) {
    struct pod_process *process = &model->processes[slot];
    struct agent_status *status = &process->agent.status;
    if (!process->is_running)
        return;
    process->is_running = false;
    model->cluster->now++;
    model->cluster->activity++;
    status->phase = AGENT_ENDED;
    status->end_time = node_time(model, slot);
    status->exit_code = ending.exit_code;
    status->signal = ending.signal;
    status->after_stop |= process->was_signalled;
    status->container_died = ending.container_died;
    status->out_of_memory = ending.out_of_memory;
    status->process_killed = ending.process_killed;
    status->only_by_stop = ending.only_by_stop;
    snprintf(status->log_tail, sizeof status->log_tail, "%s", text_or(ending.log_tail, ""));
    snprintf(status->errors, sizeof status->errors, "%s", text_or(ending.errors, ""));
    model->was_cut_short[status->attempt % MODEL_ATTEMPTS] |= ending.process_killed;
}

void model_exit_all(struct model *model, int64_t exit_code) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        model_exit(model, slot, (struct ending){.exit_code = exit_code, .log_tail = "last words"});
}

static void start_command(struct model *model, size_t slot, int64_t attempt) {
    struct pod_process *process = &model->processes[slot];
    if (model->starts[slot][attempt % MODEL_ATTEMPTS]++)
        model_violate(model, "an attempt ran twice");
    if (attempt > model->job.status.attempt)
        model_violate(model, "a command started in an attempt that the stored status does not have");
    if (job_is_finished(&model->job))
        model_violate(model, "a command started after the verdict");
    if (model->job.load_group.replicas && !model->job.status.controller.workspace_loaded)
        model_violate(model, "a command started before the workspace was loaded");
    for (size_t other = 0; other < MODEL_PODS; other++)
        if (model->processes[other].is_running && model->processes[other].agent.status.attempt != attempt)
            model_violate(model, "two attempts ran at once");
    model_check_rank(model, slot, attempt);
    process->is_running = true;
    process->last_output = model->cluster->now;
}

// True if its status has changed.
static bool obey(struct model *model, size_t slot, enum agent_action action) {
    struct pod_process *process = &model->processes[slot];
    struct agent_status *status = &process->agent.status;
    int64_t attempt = process->helper.progress.attempt;
    if (process->agent.absent_since)
        return false;
    bool is_asked_to_share = status->shared != process->helper.share_serial;
    status->shared = process->helper.share_serial;
    process->was_signalled |= process->is_running && (action == AGENT_STOP || attempt > status->attempt);
    if (attempt <= status->attempt || process->is_running || action == AGENT_WAIT)
        return is_asked_to_share;
    *status = (struct agent_status){.attempt = attempt,
                                    .phase = action == AGENT_RUN ? AGENT_RUNNING : AGENT_SKIPPED,
                                    .shared = status->shared};
    process->was_signalled = false;
    process->rank = (struct model_rank){0};
    process->report = (struct report){.checkpoint = process->report.checkpoint};
    if (action == AGENT_RUN)
        start_command(model, slot, attempt);
    return true;
}

// ---- The helper

static struct helper_inputs inputs_of(struct model *model, size_t slot) {
    struct pod_process *process = &model->processes[slot];
    int64_t now = model->cluster->now;
    process->agent.status_time = now;
    process->agent.status.quiet_for = now - process->last_output;
    process->agent.status.after_stop |= process->is_running && process->was_signalled;
    if (model_call_to(model, slot) && model_reaches(model, slot, model->pods[slot].uid))
        process->call_time = now;
    return (struct helper_inputs){now,
                                  node_time(model, slot),
                                  is_terminating(model, slot),
                                  &process->agent,
                                  .call_time = process->call_time,
                                  .checkpoints = {process->helper.order.attempt, process->report.checkpoint,
                                                  process->report.checkpoint_time},
                                  .step = process->report.step};
}

// Steps, until the helper and the agent have nothing more to tell each other.
static struct helper_actions converse(struct model *model, size_t slot, const struct work_outcome *outcome) {
    struct pod_process *process = &model->processes[slot];
    struct helper_actions actions;
    do {
        struct helper_inputs inputs = inputs_of(model, slot);
        inputs.outcome = STEAL(outcome);
        actions = helper_step(&process->helper, &inputs);
    } while (obey(model, slot, actions.agent));
    model_look_at_stacks(model, slot, actions.stack_interval);
    if (process->helper.progress.stored && !actions.lacks_store)
        model->stored_attempts[slot] = process->helper.progress.attempt;
    return actions;
}

void model_start_helper(struct model *model, size_t slot) {
    struct helper_state *helper = &model->processes[slot].helper;
    struct helper_state last = *helper;
    enum mode mode = slot == LOAD_POD ? MODE_LOAD : slot == STORE_POD ? MODE_STORE : MODE_LEARNER;
    *helper = (struct helper_state){{mode, model->pods[slot].uid, "/results", "the store",
                                     .stores_results = true, .sync_interval = SECONDS(60),
                                     .outage_limit = SECONDS(3600), .stuck_patience = SECONDS(30)},
                                    last.order,
                                    last.progress};
    helper->settings.defers_store = model->job.results_origin == RESULTS_CLAIM;
    helper->settings.takes_ranks =
        model->job.has_ranks && slot < model_slots_of(model, model->job.groups.items);
    helper->settings.has_peers = model_trainers(model) > 1 && !model->job.load_group.replicas;
    last.order = (struct order){0};
    last.progress = (struct helper_progress){0};
    helper_state_clear(&last);
    model->processes[slot].rank.watched_since = 0;
    converse(model, slot, NULL);
}

static bool is_held_up(const struct model *model, size_t slot, enum work_kind kind) {
    if (kind == WORK_LOAD)
        return model->loads_are_slow || model->trouble[slot].reason;
    return kind != WORK_PREPARE && (model->processes[slot].holds_results || model->trouble[slot].reason);
}

static void do_work(struct model *model, size_t slot, const struct work *work) {
    if (work->kind == WORK_PREPARE)
        model_restore(model, slot, &work->order);
    bool has_succeeded = work->kind == WORK_FLUSH && work->ending.exit_code == 0 && !work->ending.after_stop;
    if (has_succeeded && work->lacks_store &&
        (model->processes[slot].files != HOLDS_RESULTS || model->job.load_group.replicas))
        model->bare_successes[slot] = work->attempt;
    if (has_succeeded && !work->lacks_store)
        model->receipts[slot] = work->attempt;
    model->workspace_is_stored |= work->kind == WORK_STORE_WORKSPACE;
}

bool model_advance_helper(struct model *model, size_t slot) {
    struct pod_process *process = &model->processes[slot];
    const struct work *work = &process->helper.work;
    process->was_signalled |= process->is_running && is_terminating(model, slot);
    struct helper_actions actions = converse(model, slot, NULL);
    if (process->hangs)
        return false;
    if (actions.cancels_work)
        actions = converse(model, slot, &(struct work_outcome){0});
    if (process->is_running && process->was_signalled) {
        // The hard case: a command that traps SIGTERM and exits 0.
        model_exit(model, slot, (struct ending){0});
        return false;
    }
    bool fails = model->trouble[slot].is_final && work->kind != WORK_SYNC;
    if (work->kind == WORK_NONE || (!fails && is_held_up(model, slot, work->kind)))
        return actions.may_exit;
    bool is_last_upload =
        !work->lacks_store && (work->kind == WORK_FLUSH || work->kind == WORK_STORE_WORKSPACE);
    bool has_no_results = is_last_upload && process->helper.settings.defers_store &&
                          GREATER(process->files, model->last_files[slot]) != HOLDS_RESULTS;
    if (is_last_upload && model->refuses_last_upload[slot]) {
        model->workspace_is_stored |= slot == STORE_POD && has_no_results; // all that has to be
        converse(model, slot,
                 &(struct work_outcome){
                     false, {REASON_STORE_FAILED, "It is full."}, .has_no_results = has_no_results});
        return false;
    }
    model->cluster->activity += work->kind != WORK_SYNC;
    if (!fails)
        do_work(model, slot, work);
    converse(model, slot,
             &(struct work_outcome){!fails, fails ? model->trouble[slot] : (struct trouble){0},
                                    work->lacks_store ? 0 : model->receipts[slot], process->files,
                                    has_no_results});
    return false;
}

void model_take_order(struct model *model, size_t slot, const struct order *order) {
    struct pod_process *process = &model->processes[slot];
    struct helper_progress before = process->helper.progress;
    bool is_ahead = helper_take_order(&process->helper, order);
    model->cluster->activity += before.has_store != process->helper.progress.has_store ||
                                (before.awaits_store && order->claim.forgone_attempt >= before.attempt);
    if (!is_ahead)
        return;
    if (order->step == STEP_PREPARE && process->is_running)
        model_violate(model, "a pod was told to prepare while its command ran");
    model->cluster->activity++;
    converse(model, slot, NULL);
}

void model_report(struct model *model, size_t slot, struct report *report) {
    const struct trouble *trouble = &model->trouble[slot];
    converse(model, slot, NULL);
    record_copy(&report_type, report, &model->processes[slot].report);
    if (trouble->reason && !trouble->is_final)
        trouble_set(&report->trouble, trouble->reason, trouble->message, false);
    struct helper_inputs inputs = inputs_of(model, slot);
    helper_report(&model->processes[slot].helper, &inputs, report);
    report->time = inputs.wall_time;
}
