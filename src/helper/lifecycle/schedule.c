#include "step.h"

#define RETRY_DELAY SECONDS(2)
#define STANDBY_RETRY_DELAY SECONDS(10)
#define SHARE_PATIENCE SECONDS(10)
#define AGENT_PATIENCE SECONDS(15) // a container that has died is back by then, unless it is backing off

// An attempt may begin from what is no commit's news: checkpoint.from, or a generation that it went back to.
static bool is_standby_behind(struct step_context *step) {
    const struct order *order = &step->state->order;
    const struct standby *standby = &step->state->standby;
    bool has_news = (standby->generation && standby->generation != standby->fetched_generation) ||
                    (order->step == STEP_RUN && order->attempt != standby->fetched_attempt);
    return has_news && order->step != STEP_PREPARE && !order->is_last && !lacks_store(step->state) &&
           is_due(step, standby->retry_time);
}

static enum work_kind wanted_work(struct step_context *step) {
    const struct helper_progress *progress = &step->state->progress;
    const struct order *order = &step->state->order;
    if (progress->failure.reason)
        return WORK_NONE;
    if (step->state->settings.mode == MODE_STORE)
        return progress->stored || lacks_store(step->state) ? WORK_NONE : WORK_STORE_WORKSPACE;
    if (command_is_running(progress))
        return is_due(step, step->state->sync_time) ? WORK_SYNC : WORK_NONE;
    if (progress->started && !progress->stored)
        return progress->awaits_store ? WORK_NONE : WORK_FLUSH;
    if (workdir_is_owed(step))
        return WORK_STORE_WORKDIR;
    if (step->inputs->is_terminating || (progress->is_released && !progress->stored))
        return WORK_NONE;
    if (!progress->has_loaded)
        return WORK_LOAD;
    if (progress->owes_results_check && progress->has_store)
        return WORK_CHECK_RESULTS;
    if (is_spare(step->state))
        return is_standby_behind(step) ? WORK_STAND_BY : WORK_NONE;
    bool will_run = order->step == STEP_PREPARE || (order->step == STEP_RUN && !progress->started);
    return step->state->settings.mode == MODE_LEARNER && will_run &&
                   progress->prepared_attempt != order->attempt
               ? WORK_PREPARE
               : WORK_NONE;
}

static bool is_wanted(struct step_context *step, const struct work *work) {
    const struct order *order = &step->state->order;
    return work->kind == wanted_work(step) &&
           (work->kind == WORK_LOAD || work->lacks_store == lacks_store(step->state)) &&
           (work->kind != WORK_PREPARE ||
            (work->attempt == order->attempt && text_equal(work->order.roster, order->roster)));
}

// Completed promises a whole log. After any other ending, a gap in it is the lesser news.
static bool lacks_promised_log(const struct step_context *step) {
    const struct helper_progress *progress = &step->state->progress;
    const struct agent_status *status = &step->inputs->agent->status;
    return progress->ending.exit_code == 0 && !progress->ending.after_stop &&
           status->attempt == progress->attempt && *status->log_fault;
}

static void note_flushed(struct step_context *step) {
    struct helper_state *state = step->state;
    struct helper_progress *progress = &state->progress;
    if (state->work.lacks_store) {
        progress->awaits_store = progress->files != HOLDS_NO_FILES;
        progress->stored = !progress->awaits_store;
        return;
    }
    if (!state->work.lacks_log) {
        progress->stored = true;
        progress->keeps_workdir = !state->work.is_last && !command_has_finished(progress);
        return;
    }
    autofree char *message =
        text_format("The command succeeded, but its log is incomplete in %s: %s. Give the results more room.",
                    state->settings.store_label, step->inputs->agent->status.log_fault);
    trouble_set(&progress->failure, REASON_STORE_FAILED, message, true);
}

static void note_success(struct step_context *step) {
    struct helper_progress *progress = &step->state->progress;
    const struct work *work = &step->state->work;
    trouble_clear(&step->state->setback);
    if (work->lacks_store && (work->kind == WORK_SYNC || work->kind == WORK_FLUSH))
        progress->files = step->inputs->outcome->files;
    if (work->kind == WORK_LOAD || work->kind == WORK_CHECK_RESULTS) {
        progress->has_loaded = true;
        progress->owes_results_check = work->lacks_store;
        progress->receipt = step->inputs->outcome->receipt;
    } else if (work->kind == WORK_PREPARE) {
        progress->prepared_attempt = work->attempt;
        step->state->standby = (struct standby){0};
        progress->owes_results_check =
            false; // an attempt without the store means that no pod has left a receipt
    } else if (work->kind == WORK_FLUSH) {
        note_flushed(step);
    } else if (work->kind == WORK_STORE_WORKDIR) {
        progress->keeps_workdir = false;
    } else if (work->kind == WORK_STORE_WORKSPACE) {
        progress->stored = true;
    }
}

static void note_trouble(struct step_context *step, const struct trouble *trouble) {
    struct helper_state *state = step->state;
    if (trouble->is_final && state->work.kind != WORK_SYNC) {
        bool is_disk_full = text_equal(trouble->reason, REASON_DISK_FULL);
        if (is_disk_full)
            text_replace(&state->progress.defect, REASON_DISK_FULL);
        trouble_set(&state->progress.failure, is_disk_full ? REASON_LOAD_FAILED : trouble->reason,
                    trouble->message, true);
        return;
    }
    step->actions.logs_setback = true;
    trouble_set(&state->setback, trouble->reason, trouble->message, false);
    if (state->work.kind != WORK_SYNC)
        state->retry_time = step->inputs->now + RETRY_DELAY;
}

// Whatever keeps a spare from fetching, the preparation will meet it too, or no longer.
static void note_standby(struct step_context *step) {
    const struct work *work = &step->state->work;
    struct standby *standby = &step->state->standby;
    if (step->inputs->outcome->has_succeeded) {
        standby->fetched_generation = work->generation;
        standby->fetched_attempt = work->attempt;
    } else if (step->inputs->outcome->trouble.reason) {
        step->actions.logs_setback = true;
        standby->retry_time = step->inputs->now + STANDBY_RETRY_DELAY;
    }
}

void schedule_take_outcome(struct step_context *step) {
    struct helper_state *state = step->state;
    const struct work_outcome *outcome = step->inputs->outcome;
    bool still_matters = state->work.kind != WORK_STAND_BY && is_wanted(step, &state->work);
    if (state->work.kind == WORK_STAND_BY)
        note_standby(step);
    if (still_matters && state->work.kind != WORK_STORE_WORKDIR)
        state->progress.has_no_results = outcome->has_no_results;
    if (still_matters && outcome->has_succeeded)
        note_success(step);
    else if (still_matters && outcome->trouble.reason)
        note_trouble(step, &outcome->trouble);
    if (state->work.kind == WORK_SYNC && state->work.lacks_store == lacks_store(state))
        state->sync_time = next_sync_time(step);
    record_clear(&order_type, &state->work.order);
    record_clear(&ending_type, &state->work.ending);
    state->work = (struct work){0};
}

int64_t share_deadline(const struct helper_state *state, const struct observed_agent *agent) {
    return state->awaits_share && !agent->absent_since
               ? GREATER(state->share_time, agent->return_time) + SHARE_PATIENCE
               : INT64_MAX;
}

static void ask_to_share(struct helper_state *state, enum work_kind kind, int64_t now) {
    state->awaits_share = true;
    state->share_for = kind;
    // From the clock, so that the agent's answer to an earlier helper is not taken for one to this.
    state->share_serial = GREATER(state->share_serial + 1, now * 1000);
    state->share_time = now;
}

static bool has_shared(struct step_context *step, enum work_kind kind) {
    struct helper_state *state = step->state;
    const struct observed_agent *agent = step->inputs->agent;
    if (!state->awaits_share)
        ask_to_share(state, kind, step->inputs->now);
    if (kind == WORK_FLUSH && container_is_stuck(&state->progress))
        return true;
    if (agent->status.shared != state->share_serial)
        return kind == WORK_FLUSH && agent->absent_since &&
               (step->inputs->is_terminating || is_due(step, agent->absent_since + AGENT_PATIENCE));
    if (!*agent->status.share_fault)
        return true;
    if (kind != WORK_LOAD && kind != WORK_PREPARE) {
        autofree char *warning =
            text_format("Not all of the working folder is stored: %s.", agent->status.share_fault);
        warnings_set(&state->progress.warnings, REASON_RESULTS_INCOMPLETE, warning);
        return true;
    }
    autofree char *message = text_format(
        "Results cannot be written in %s by %s. Let that user write there and see that there is room, or set "
        "runAsUser or fsGroup in spec.podTemplate.",
        state->settings.store_label, agent->status.share_fault);
    trouble_set(&state->progress.failure, REASON_RESULTS_UNWRITABLE, message, true);
    return false;
}

static struct work new_work(const struct step_context *step, enum work_kind kind) {
    const struct helper_state *state = step->state;
    struct work work = {kind, state->progress.attempt, state->progress.membership};
    if (kind == WORK_PREPARE || kind == WORK_STAND_BY) {
        work.attempt = state->order.attempt;
        work.membership = order_membership(&state->order);
        work.generation = state->standby.generation;
        work.was_in_last = state->progress.attempt == work.attempt - 1;
        work.overrides_modes = step->inputs->agent->status.overrides_modes;
    }
    work.lacks_store = lacks_store(state);
    if (kind == WORK_PREPARE) {
        record_copy(&order_type, &work.order, &state->order);
        work.has_our_hosts = step->inputs->agent->status.has_our_hosts;
    }
    if (kind == WORK_FLUSH) {
        record_copy(&ending_type, &work.ending, &state->progress.ending);
        work.is_leaving = step->inputs->is_terminating;
        work.lacks_log = lacks_promised_log(step);
        work.is_last = state->order.is_last || work.lacks_log || state->settings.takes_ranks;
    }
    return work;
}

void schedule_work(struct step_context *step) {
    struct helper_state *state = step->state;
    if (state->work.kind != WORK_NONE) {
        // What a spare is fetching is most likely what its first attempt begins from.
        step->actions.cancels_work =
            state->work.kind == WORK_STAND_BY ? step->inputs->is_terminating : !is_wanted(step, &state->work);
        return;
    }
    enum work_kind kind = wanted_work(step);
    state->awaits_share &= kind == state->share_for;
    if (kind == WORK_NONE && !command_is_running(&state->progress))
        trouble_clear(&state->setback);
    if (kind == WORK_NONE || !is_due(step, state->retry_time) ||
        (state->settings.mode == MODE_LEARNER && kind != WORK_STORE_WORKDIR && kind != WORK_CHECK_RESULTS &&
         !has_shared(step, kind)))
        return;
    state->awaits_share = false;
    state->work = new_work(step, kind);
    step->actions.starts_work = true;
}
