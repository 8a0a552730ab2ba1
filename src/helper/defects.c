// What makes the learner's container unfit for a further attempt, and the bounds on waiting for it.
#include "helper.h"

#include <string.h>

// How long the agent may leave a question unanswered, in units of the time that it gives a killed process.
// It blocks only in the kernel: on a mount that the command starts from, or on a stuck process in /proc.
#define SILENCE_FACTOR 10
#define SILENCE_FACTOR_AT_END 2
#define QUESTIONS_PER_UNIT 3

static void note_defect(struct helper *helper, const char *reason) {
    char **defect = &helper->state.progress.defect;
    // The others also say who is to blame for an ending.
    if (*defect && (text_equal(*defect, reason) || !text_equal(*defect, REASON_UNKILLABLE_PROCESS)))
        return;
    log_warning("this pod can run no further attempt", "reason", reason);
    text_replace(defect, reason);
}

static void note_survivors(struct helper *helper) {
    const char *names = helper->agent.status.survivors;
    autofree char *message =
        text_format("The command has left what cannot be killed: %s. Files are stored as they are now, and a "
                    "further attempt gets a new pod. Have the command end what it starts as another user; "
                    "for a process that is stuck, check the node's GPUs and mounts.",
                    names);
    warnings_set(&helper->state.progress.warnings, REASON_UNKILLABLE_PROCESS, message);
    note_defect(helper, REASON_UNKILLABLE_PROCESS);
}

static bool has_fallen_silent(struct helper *helper) {
    struct agent_link *agent = &helper->agent;
    const struct progress *progress = &helper->state.progress;
    int64_t unit = stuck_patience();
    if (!progress->is_released || progress->stored || !agent->connection)
        return false;
    if (!agent->asked_time && helper_is_due(helper, agent->status_time + unit / QUESTIONS_PER_UNIT))
        agent_link_ask(agent);
    bool is_ending = progress->ending.time || attempt_is_broken(helper);
    return agent->asked_time &&
           helper_is_due(helper,
                         agent->asked_time + unit * (is_ending ? SILENCE_FACTOR_AT_END : SILENCE_FACTOR));
}

// A mount that hangs gives no error, so no call will ever give up on it as on a store that is down.
static void bound_wait_for_volume(struct helper *helper) {
    struct progress *progress = &helper->state.progress;
    bool is_waiting = progress->ending.time && !progress->stored && !progress->failure.reason &&
                      (helper->next_task == TASK_FLUSH || helper->agent.status.is_output_stuck);
    if (!is_waiting)
        helper->volume_wait_time = 0;
    else if (!helper->volume_wait_time)
        helper->volume_wait_time = time_monotonic();
    int64_t limit = storage_outage_limit(&helper->pod->setup);
    if (!is_waiting || !helper_is_due(helper, helper->volume_wait_time + GREATER(limit, stuck_patience())))
        return;
    autofree char *message =
        text_format("The command has ended, but %s has not answered within timeouts.storeOutageSeconds. "
                    "Check that disk or its server.",
                    helper->pod->setup.result_dir);
    trouble_set(&progress->failure, REASON_STORE_FAILED, message, true);
}

void defects_note(struct helper *helper) {
    if (*helper->agent.status.survivors)
        note_survivors(helper);
    if (helper->agent.status.has_lost_gpus)
        note_defect(helper, REASON_GPU_LOST);
    if (has_fallen_silent(helper))
        note_defect(helper, REASON_CONTAINER_STUCK);
    bound_wait_for_volume(helper);
}

bool container_is_stuck(const struct helper *helper) {
    return text_equal(helper->state.progress.defect, REASON_CONTAINER_STUCK);
}
