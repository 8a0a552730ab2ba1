#include "helper.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#define LOG_ATTEMPT(message, progress) \
    do { \
        autofree char *number_ = text_format("%" PRId64, (progress)->attempt); \
        log_info(message, "attempt", number_); \
    } while (0)

bool attempt_is_running(const struct progress *progress) {
    return progress->started && !progress->ending.time;
}

bool attempt_owes_workdir(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    return progress->keeps_workdir && progress->stored && !progress->failure.reason &&
           (helper->is_terminating || helper->state.order.is_last);
}

bool attempt_is_unsettled(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    if (progress->stored || progress->failure.reason)
        return false;
    return helper->pod->mode == MODE_STORE || progress->started ||
           (progress->is_released && !helper->agent.absent_since);
}

static bool must_stop(const struct state *state) {
    return state->order.attempt > state->progress.attempt || state->order.step == STEP_STOP;
}

static bool has_failed(const struct ending *ending) {
    return ending->time && (ending->exit_code != 0 || ending->after_stop || ending->container_died);
}

bool attempt_has_finished(const struct progress *progress) {
    return progress->started && progress->stored && !has_failed(&progress->ending);
}

bool attempt_is_broken(const struct helper *helper) {
    return must_stop(&helper->state) || helper->is_terminating ||
           has_failed(&helper->state.progress.ending) || attempt_is_interrupted(helper);
}

bool attempt_is_interrupted(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    const struct agent_status *status = &helper->agent.status;
    return attempt_is_running(progress) && !must_stop(&helper->state) &&
           status->attempt == progress->attempt && status->after_stop;
}

enum agent_action attempt_action(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    if (helper->is_superseded && attempt_is_running(progress))
        return AGENT_KILL;
    if (progress->attempt > 0 && (must_stop(&helper->state) || progress->ending.time))
        return AGENT_STOP;
    return progress->is_released && !progress->started ? AGENT_RUN : AGENT_WAIT;
}

// An earlier attempt is seen to its end first.
static void turn_to_ordered_attempt(struct state *state) {
    struct progress *progress = &state->progress;
    bool is_earlier_open =
        (progress->is_released || progress->started) && !progress->stored && !progress->failure.reason;
    if (state->order.step < STEP_RUN || state->order.attempt <= progress->attempt || is_earlier_open)
        return;
    record_clear(&ending_type, &progress->ending);
    progress->attempt = state->order.attempt;
    progress->is_released = progress->started = progress->stored = false;
    progress->checkpoint_time = 0;
}

static char *printable_tail(const struct agent_status *status) {
    return text_printable(status->log_tail, strlen(status->log_tail), LOG_TAIL_LIMIT);
}

static struct ending reported_ending(const struct agent_status *status) {
    return (struct ending){
        .time = status->end_time > 0 ? status->end_time : time_now(),
        .exit_code = status->exit_code,
        .signal = status->signal,
        .after_stop = status->after_stop,
        .container_died = status->container_died,
        .out_of_memory = status->out_of_memory,
        .process_killed = status->process_killed,
        .only_by_stop = status->only_by_stop,
        .log_tail = printable_tail(status),
    };
}

// Told at once, not when the container is back: the other learners are about to fail for lack of this one.
static struct ending death(const struct agent_status *last_status) {
    return (struct ending){
        .time = time_now(),
        .exit_code = 128 + SIGKILL,
        .signal = SIGKILL,
        .after_stop = last_status->after_stop,
        .container_died = true,
        .process_killed = true,
        .log_tail = printable_tail(last_status),
    };
}

static void follow_agent(struct helper *helper) {
    struct progress *progress = &helper->state.progress;
    const struct agent_status *status = &helper->agent.status;
    if (progress->attempt == 0 || progress->ending.time || progress->stored)
        return;
    bool is_ours = status->attempt == progress->attempt;
    bool has_begun = is_ours && (status->phase == AGENT_RUNNING || status->phase == AGENT_ENDED);
    // An agent that is stuck may have started the command without saying so.
    if (!progress->started && (has_begun || (progress->is_released && container_is_stuck(helper)))) {
        progress->started = true;
        helper->start_time = time_monotonic();
        helper->sync_time = helper->start_time + worker_sync_interval(helper->worker);
        LOG_ATTEMPT("the command has started", progress);
    }
    if (!progress->started)
        return;
    if (is_ours && status->phase == AGENT_ENDED)
        progress->ending = reported_ending(status);
    // An agent that knows nothing of it has lost its record.
    else if (!is_ours || helper->agent.absent_since || container_is_stuck(helper))
        progress->ending = death(status);
    if (progress->ending.time)
        LOG_ATTEMPT("the command has ended", progress);
}

static bool will_never_start(const struct helper *helper) {
    const struct progress *progress = &helper->state.progress;
    const struct agent_status *status = &helper->agent.status;
    if (progress->attempt == 0 || progress->started || !must_stop(&helper->state))
        return false;
    if (progress->is_released)
        return status->attempt == progress->attempt && status->phase == AGENT_SKIPPED;
    return worker_task(helper->worker)->kind != TASK_PREPARE; // which may still be writing checkpoints
}

void attempt_advance(struct helper *helper) {
    struct state *state = &helper->state;
    struct progress *progress = &state->progress;
    // Twice, as settling one attempt lets the next be taken up.
    for (int pass = 0; pass < 2; pass++) {
        turn_to_ordered_attempt(state);
        follow_agent(helper);
        progress->stored |= will_never_start(helper);
    }
    if (progress->attempt > 0 && progress->prepared_attempt == progress->attempt && !must_stop(state) &&
        !helper->is_terminating)
        progress->is_released = true;
}
