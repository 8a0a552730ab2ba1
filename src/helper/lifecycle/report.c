#include "step.h"

#include <string.h>

#define MESSAGE_LIMIT KIB

static void describe_output_trouble(const struct helper_progress *progress, const struct agent_status *status,
                                    struct trouble *trouble) {
    if (!progress->started || progress->stored || status->attempt != progress->attempt || !*status->log_fault)
        return;
    autofree char *message =
        status->is_output_stuck
            ? text_format("The command's output is held up: %s. Check that disk or its server.",
                          status->log_fault)
            : text_format("Output is missing from the stored log, though `kubectl logs` has it: %s. Give the "
                          "results more room.",
                          status->log_fault);
    trouble_set(trouble, status->is_output_stuck ? REASON_STORE_UNAVAILABLE : REASON_STORE_FAILED, message,
                false);
}

// The pod's status tells of an agent that is absent, but nothing would tell of one that hangs on a volume.
static void describe_slow_share(const char *result_dir, struct trouble *trouble) {
    autofree char *message = text_format(
        "The learner's container has waited over 10 s for %s. Check that disk or its server.", result_dir);
    trouble_set(trouble, REASON_STORE_UNAVAILABLE, message, false);
}

static void choose_trouble(const struct helper_state *state, const struct helper_inputs *inputs,
                           struct trouble *trouble) {
    const struct trouble *failure = &state->progress.failure;
    if (failure->reason)
        trouble_set(trouble, failure->reason, failure->message, true);
    if (!trouble->reason && state->setback.reason)
        trouble_set(trouble, state->setback.reason, state->setback.message, false);
    if (!trouble->reason)
        describe_output_trouble(&state->progress, &inputs->agent->status, trouble);
    if (!trouble->reason && inputs->now >= share_deadline(state, inputs->agent))
        describe_slow_share(state->settings.result_dir, trouble);
    autofree char *raw = trouble->message;
    trouble->message = raw ? text_printable(raw, strlen(raw), MESSAGE_LIMIT) : NULL;
}

static int64_t quiet_for(const struct observed_agent *agent, int64_t now) {
    return GREATER(0, LESSER(agent->status.quiet_for, INT64_MAX / 2)) + now - agent->status_time;
}

void helper_report(const struct helper_state *state, const struct helper_inputs *inputs,
                   struct report *report) {
    const struct helper_progress *progress = &state->progress;
    bool is_running = command_is_running(progress);
    report->version = SYNC_VERSION;
    report->pod_uid = text_copy(state->settings.pod_uid);
    report->loaded = progress->has_loaded && !inputs->agent->absent_since && !progress->defect &&
                     !(progress->owes_results_check && progress->has_store);
    report->defect = text_copy(progress->defect);
    report->takes_ranks = state->settings.takes_ranks;
    report->receipt = progress->receipt;
    report->prepared = progress->prepared_attempt ? text_copy(state->order.roster) : NULL;
    report->attempt = progress->attempt;
    report->started = progress->started;
    report->start_time = progress->started ? progress->start_time : 0;
    report->is_stopping = command_is_interrupted(state, &inputs->agent->status);
    record_copy(&ending_type, &report->ending, &progress->ending);
    report->stored = progress->stored;
    report->lacks_store = lacks_store(state);
    report->files = progress->files;
    report->has_no_results = progress->has_no_results;
    report->quiet_for = is_running ? quiet_for(inputs->agent, inputs->now) : 0;
    report->steps = progress->steps;
    report->step_age = is_running && state->last_step.time ? inputs->now - state->last_step.time : 0;
    report->checkpoint_time = progress->checkpoint_time;
    report->checkpoint = progress->checkpoint;
    FOR_EACH (warning, progress->warnings)
        warnings_set(&report->warnings, warning->reason, warning->message);
    if (is_running && inputs->checkpoints.delay && !report->lacks_store) {
        autofree char *message =
            text_format("Saves are not reaching the store: %s.", inputs->checkpoints.delay);
        warnings_set(&report->warnings, REASON_CHECKPOINT_BEHIND, message);
    }
    choose_trouble(state, inputs, &report->trouble);
}
