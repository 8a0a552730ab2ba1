#include "step.h"

#include <signal.h>
#include <string.h>

bool command_is_running(const struct helper_progress *progress) {
    return progress->started && !progress->ending.time;
}

bool workdir_is_owed(const struct step_context *step) {
    const struct helper_progress *progress = &step->state->progress;
    return progress->keeps_workdir && progress->stored && !progress->failure.reason &&
           (step->inputs->is_terminating || step->state->order.is_last);
}

bool container_is_stuck(const struct helper_progress *progress) {
    return text_equal(progress->defect, REASON_CONTAINER_STUCK);
}

static bool must_stop(const struct helper_state *state) {
    return state->order.attempt > state->progress.attempt || state->order.step == STEP_STOP;
}

static bool has_failed(const struct ending *ending) {
    return ending->time && (ending->exit_code != 0 || ending->after_stop || ending->container_died);
}

bool command_has_finished(const struct helper_progress *progress) {
    return progress->started && progress->stored && !has_failed(&progress->ending);
}

bool command_is_broken(const struct step_context *step) {
    return must_stop(step->state) || step->inputs->is_terminating ||
           has_failed(&step->state->progress.ending) ||
           command_is_interrupted(step->state, &step->inputs->agent->status);
}

bool command_is_interrupted(const struct helper_state *state, const struct agent_status *status) {
    return command_is_running(&state->progress) && !must_stop(state) &&
           status->attempt == state->progress.attempt && status->after_stop;
}

enum agent_action command_action(const struct step_context *step) {
    const struct helper_progress *progress = &step->state->progress;
    if (step->inputs->checkpoints.is_superseded && command_is_running(progress))
        return AGENT_KILL;
    if (progress->attempt > 0 && (must_stop(step->state) || progress->ending.time))
        return AGENT_STOP;
    return progress->is_released && !progress->started ? AGENT_RUN : AGENT_WAIT;
}

bool is_spare(const struct helper_state *state) {
    return state->settings.takes_ranks && state->order.learner <= 0;
}

static bool is_attempt_open(const struct helper_progress *progress) {
    return (progress->is_released || progress->started) && !progress->stored && !progress->failure.reason;
}

int64_t helper_learner(const struct helper_state *state) {
    const struct helper_progress *progress = &state->progress;
    return is_attempt_open(progress) || state->order.attempt <= progress->attempt
               ? progress->membership.learner
               : state->order.learner;
}

// An earlier attempt is seen to its end first.
static void turn_to_ordered_attempt(struct helper_state *state) {
    struct helper_progress *progress = &state->progress;
    if (state->order.step < STEP_RUN || state->order.attempt <= progress->attempt ||
        is_attempt_open(progress) || is_spare(state))
        return;
    record_clear(&ending_type, &progress->ending);
    progress->attempt = state->order.attempt;
    progress->membership = order_membership(&state->order);
    progress->is_released = progress->started = progress->stored = progress->has_no_results = false;
    progress->checkpoint_time = 0;
    progress->steps = (struct step_timing){0};
    state->last_step = (struct last_step){0};
}

static char *printable_tail(const struct agent_status *status) {
    return text_printable(status->log_tail, strlen(status->log_tail), LOG_TAIL_LIMIT);
}

static struct ending reported_ending(const struct agent_status *status, int64_t wall_time) {
    return (struct ending){
        .time = status->end_time > 0 ? status->end_time : wall_time,
        .exit_code = status->exit_code,
        .signal = status->signal,
        .after_stop = status->after_stop,
        .container_died = status->container_died,
        .out_of_memory = status->out_of_memory,
        .process_killed = status->process_killed,
        .only_by_stop = status->only_by_stop,
        .log_tail = printable_tail(status),
        .errors = text_printable(status->errors, strlen(status->errors), ERRORS_LIMIT),
    };
}

// Told at once, not when the container is back: the other learners are about to fail for lack of this one.
static struct ending death(const struct agent_status *last_status, int64_t wall_time) {
    return (struct ending){
        .time = wall_time,
        .exit_code = 128 + SIGKILL,
        .signal = SIGKILL,
        .after_stop = last_status->after_stop,
        .container_died = true,
        .process_killed = true,
        .log_tail = printable_tail(last_status),
    };
}

// The exception may have been caught and logged, so the exit code stands.
static void warn_of_ignored_error(struct helper_progress *progress) {
    autofree char *error = has_failed(&progress->ending) ? NULL : STEAL(progress->ending.errors);
    if (text_is_empty(error))
        return;
    autofree char *message = text_format(
        "The command exited with 0, but its output ends with the exception \"%.300s\". If training "
        "died of that, its results are incomplete: start shell files with `set -eo pipefail`.",
        error);
    warnings_set(&progress->warnings, REASON_ERROR_IGNORED, message);
}

static void follow_agent(struct step_context *step) {
    struct helper_progress *progress = &step->state->progress;
    const struct agent_status *status = &step->inputs->agent->status;
    if (progress->attempt == 0 || progress->ending.time || progress->stored)
        return;
    bool is_ours = status->attempt == progress->attempt;
    bool has_begun = is_ours && (status->phase == AGENT_RUNNING || status->phase == AGENT_ENDED);
    // An agent that is stuck may have started the command without saying so.
    if (!progress->started && (has_begun || (progress->is_released && container_is_stuck(progress)))) {
        progress->started = true;
        progress->start_time = step->inputs->wall_time;
        step->state->start_time = step->inputs->now;
        step->state->sync_time = next_sync_time(step);
    }
    if (!progress->started)
        return;
    if (is_ours && status->phase == AGENT_ENDED)
        progress->ending = reported_ending(status, step->inputs->wall_time);
    // An agent that knows nothing of it has lost its record.
    else if (!is_ours || step->inputs->agent->absent_since || container_is_stuck(progress))
        progress->ending = death(status, step->inputs->wall_time);
    warn_of_ignored_error(progress);
}

static bool will_never_start(const struct step_context *step) {
    const struct helper_progress *progress = &step->state->progress;
    const struct agent_status *status = &step->inputs->agent->status;
    if (progress->attempt == 0 || progress->started || !must_stop(step->state))
        return false;
    if (progress->is_released)
        return status->attempt == progress->attempt && status->phase == AGENT_SKIPPED;
    return step->state->work.kind != WORK_PREPARE; // which may still be writing checkpoints
}

void command_advance(struct step_context *step) {
    struct helper_state *state = step->state;
    struct helper_progress *progress = &state->progress;
    // Twice, as settling one attempt lets the next be taken up.
    for (int pass = 0; pass < 2; pass++) {
        turn_to_ordered_attempt(state);
        follow_agent(step);
        progress->stored |= will_never_start(step);
    }
    if (progress->attempt > 0 && progress->prepared_attempt == progress->attempt && !must_stop(state) &&
        !step->inputs->is_terminating)
        progress->is_released = true;
}
