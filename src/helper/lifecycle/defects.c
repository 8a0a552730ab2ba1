// What makes the learner's container unfit for a further attempt, and the bounds on waiting for it.
#include "step.h"

// How long the agent may leave a question unanswered, in units of the time that it gives a killed process.
// It blocks only in the kernel: on a mount that the command starts from, or on a stuck process in /proc.
#define SILENCE_FACTOR 10
#define SILENCE_FACTOR_AT_END 2
#define QUESTIONS_PER_UNIT 3

static void note_defect(struct step_context *step, const char *reason) {
    char **defect = &step->state->progress.defect;
    // The others also say who is to blame for an ending.
    if (!*defect || text_equal(*defect, REASON_UNKILLABLE_PROCESS))
        text_replace(defect, reason);
}

static void note_survivors(struct step_context *step) {
    const char *names = step->inputs->agent->status.survivors;
    autofree char *message =
        text_format("The command has left what cannot be killed: %s. Files are stored as they are now, and a "
                    "further attempt gets a new pod. Have the command end what it starts as another user; "
                    "for a process that is stuck, check the node's GPUs and mounts.",
                    names);
    warnings_set(&step->state->progress.warnings, REASON_UNKILLABLE_PROCESS, message);
    note_defect(step, REASON_UNKILLABLE_PROCESS);
}

static bool is_agent_unresponsive(struct step_context *step) {
    const struct observed_agent *agent = step->inputs->agent;
    const struct helper_progress *progress = &step->state->progress;
    int64_t unit = step->state->settings.stuck_patience;
    if (!progress->is_released || progress->stored || !agent->is_connected)
        return false;
    step->actions.asks_agent =
        !agent->asked_time && is_due(step, agent->status_time + unit / QUESTIONS_PER_UNIT);
    int64_t asked_time = step->actions.asks_agent ? step->inputs->now : agent->asked_time;
    bool is_ending = progress->ending.time || command_is_broken(step);
    return asked_time &&
           is_due(step, asked_time + unit * (is_ending ? SILENCE_FACTOR_AT_END : SILENCE_FACTOR));
}

// A mount that hangs gives no error, so no call will ever give up on it as on a store that is down.
static void bound_wait_for_volume(struct step_context *step) {
    struct helper_progress *progress = &step->state->progress;
    bool awaits_agent = step->state->awaits_share && step->state->share_for == WORK_FLUSH;
    bool is_waiting = progress->ending.time && !progress->stored && !progress->failure.reason &&
                      (awaits_agent || step->inputs->agent->status.is_output_stuck);
    if (!is_waiting)
        step->state->volume_wait_time = 0;
    else if (!step->state->volume_wait_time)
        step->state->volume_wait_time = step->inputs->now;
    int64_t limit = GREATER(step->state->settings.outage_limit, step->state->settings.stuck_patience);
    if (!is_waiting || !is_due(step, step->state->volume_wait_time + limit))
        return;
    autofree char *message =
        text_format("The command has ended, but %s has not answered within timeouts.storeOutageSeconds. "
                    "Check that disk or its server.",
                    step->state->settings.result_dir);
    trouble_set(&progress->failure, REASON_STORE_FAILED, message, true);
}

void defects_note(struct step_context *step) {
    if (*step->inputs->agent->status.survivors)
        note_survivors(step);
    if (step->inputs->agent->status.has_lost_gpus)
        note_defect(step, REASON_GPU_LOST);
    if (is_agent_unresponsive(step))
        note_defect(step, REASON_CONTAINER_STUCK);
    bound_wait_for_volume(step);
}
