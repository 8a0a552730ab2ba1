// The books of a job's attempts: their start, their end, and what each end costs.
#include "../plan.h"

#include <inttypes.h>
#include <string.h>

#define ATTEMPTS_KEPT 10

const char *const attempt_failure_reasons[] = {
    REASON_COMMAND_FAILED, REASON_COMMAND_NOT_FOUND, REASON_KILLED_BY_SIGNAL, REASON_OUT_OF_MEMORY,
    REASON_OUT_OF_DISK,    REASON_CONTAINER_DIED,    REASON_STALLED,          NULL};
const char *const job_failure_reasons[] = {
    REASON_INVALID_SPEC,      REASON_DEPENDENCY_FAILED,    REASON_LOAD_FAILED,
    REASON_DATA_CHANGED,      REASON_RESULTS_UNWRITABLE,   REASON_STORE_FAILED,
    REASON_WORKSPACE_DELETED, REASON_HELPER_FAILED,        REASON_START_DEADLINE_EXCEEDED,
    REASON_DEADLINE_EXCEEDED, REASON_TOO_MANY_DISRUPTIONS, NULL};
const char *const disruption_reasons[] = {
    REASON_PREEMPTED,   REASON_EVICTED,           REASON_NODE_LOST,
    REASON_POD_DELETED, REASON_CONTAINER_STOPPED, REASON_HELPER_UNREACHABLE,
    REASON_GPU_LOST,    REASON_CONTAINER_STUCK,   NULL};

struct attempt_record *current_attempt(const struct planner *planner) {
    struct job_status *status = planner->status;
    if (status->attempts.count == 0) // only if someone has edited the status
        *LIST_APPEND(status->attempts) = (struct attempt_record){status->attempt, planner->now};
    return &status->attempts.items[status->attempts.count - 1];
}

void begin_attempt(struct planner *planner) {
    struct job_status *status = planner->status;
    if (status->attempts.count >= ATTEMPTS_KEPT) {
        record_clear(&attempt_record_type, status->attempts.items);
        memmove(status->attempts.items, status->attempts.items + 1,
                --status->attempts.count * sizeof(struct attempt_record));
    }
    *LIST_APPEND(status->attempts) = (struct attempt_record){++status->attempt, planner->now};
    if (!status->start_time)
        status->start_time = planner->now;

    struct controller_state *controller = planner->controller;
    texts_free(&controller->bound_pods);
    texts_free(&controller->finished);
    texts_free(&controller->departed_pods);
    texts_free(&controller->unstored_pods);
    controller->admission.placement_failures = 0;
    controller->idle_time = 0;
    controller->gpu_losses = controller->full_disks = (struct failed_rounds){0};
    FOR_EACH (member, planner->members) {
        texts_append(&controller->bound_pods, member->pod->meta.uid);
        member->is_bound = true;
        member->has_finished = false;
    }
    note_restoration(planner);
    note_nodes(planner);
    note_workspace(planner);
    enter_stage(planner, STAGE_RUNNING);
}

static const char *pod_of(const struct cause *cause) {
    return cause->member ? cause->member->name : NULL;
}

// A pod that has taken a lost one's place is on a node that had no part in the loss.
static const char *node_of(const struct cause *cause) {
    const struct member *member = cause->member;
    return member && member->pod && (member->is_bound || cause->weight == CAUSE_FATAL) ? member->pod->node
                                                                                       : NULL;
}

static void record_failure(struct planner *planner, const struct cause *cause) {
    struct failure *failure = &planner->status->failure;
    text_replace(&failure->reason, cause->reason);
    text_replace(&failure->message, cause->message);
    text_replace(&failure->pod, pod_of(cause));
    text_replace(&failure->node, node_of(cause));
    text_replace(&failure->log_tail, cause->log_tail);
    failure->exit_code = cause->exit_code;
}

void record_cause(struct planner *planner, const struct cause *cause) {
    struct attempt_record *attempt = current_attempt(planner);
    text_replace(&attempt->reason, text_or(cause->reason, REASON_SUCCEEDED));
    text_replace(&attempt->message, cause->message);
    text_replace(&attempt->pod, pod_of(cause));
    text_replace(&attempt->node, node_of(cause));
    if (cause->weight >= CAUSE_FAILURE)
        record_failure(planner, cause);
}

void conclude(struct planner *planner, const struct cause *cause) {
    struct controller_state *controller = planner->controller;
    text_replace(&controller->outcome, cause->reason ? PHASE_FAILED : PHASE_COMPLETED);
    text_replace(&controller->outcome_reason, cause->reason);
    text_replace(&controller->outcome_message, cause->message);
    if (cause->reason)
        record_failure(planner, cause);
    else
        record_clear(&failure_type, &planner->status->failure);
}

// For the failure that the status records.
static void charge_failure(struct planner *planner) {
    const struct failure *failure = &planner->status->failure;
    autofree char *code = text_format("%" PRId64, failure->exit_code);
    bool is_fatal = failure->exit_code != 0 && texts_contain(&planner->job->fatal_exit_codes, code);
    if (planner->status->restarts < planner->job->backoff_limit && !is_fatal) {
        planner->status->restarts++;
        return;
    }
    text_replace(&planner->controller->outcome, PHASE_FAILED);
    text_replace(&planner->controller->outcome_reason, failure->reason);
    text_replace(&planner->controller->outcome_message, failure->message);
}

static void count_disruption(struct planner *planner, const struct cause *cause) {
    planner->status->disruptions++;
    if (++planner->controller->fruitless_disruptions <= planner->config->max_disruptions)
        return;
    struct cause last_straw = cause_of(CAUSE_FATAL, REASON_TOO_MANY_DISRUPTIONS,
                                       "The job was disrupted %" PRId64
                                       " times in a row with no new checkpoint. Save to $CHECKPOINT_DIR "
                                       "more often, or run it on steadier nodes. The last time: %s",
                                       planner->controller->fruitless_disruptions, cause->message);
    conclude(planner, &last_straw);
}

// When the member left the attempt, at the latest; 0 if it has not, or if that is not known.
static int64_t breakdown_time(const struct planner *planner, const struct member *member) {
    if (member->has_finished || !member->pod)
        return 0;
    if (!member->is_bound)
        return member->pod->meta.created;
    const struct report *report = report_on_attempt(planner, member->sync);
    return report && !ended_well(report) ? member->sync->ending_time : 0;
}

// An attempt that broke down while the operator was away is not charged for the wait.
static int64_t training_end(const struct planner *planner) {
    int64_t end = planner->now;
    FOR_EACH (member, planner->members) {
        int64_t time = breakdown_time(planner, member);
        if (time > 0 && time < planner->observed->leading_since)
            end = LESSER(end, time);
    }
    return end;
}

void end_attempt(struct planner *planner, const struct cause *cause) {
    struct attempt_record *attempt = current_attempt(planner);
    attempt->end_time = planner->now;
    planner->controller->active_seconds +=
        GREATER(0, training_end(planner) / 1000 - attempt->start_time / 1000);
    record_cause(planner, cause);

    if (cause->weight == CAUSE_DISRUPTION) {
        count_disruption(planner, cause);
    } else if (cause->weight == CAUSE_FAILURE) {
        planner->controller->owes_failure = defer_failure(planner);
        if (!planner->controller->owes_failure)
            charge_failure(planner);
    } else if (cause->weight != CAUSE_PAUSE) {
        conclude(planner, cause);
    }
    enter_stage(planner, STAGE_STOPPING);
}

void settle_attempt(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    note_kills(planner);
    note_reinstatement(planner);
    if (controller->owes_failure && !controller->outcome && !reject_generation(planner))
        charge_failure(planner);
    if (controller->outcome)
        note_last_head(planner);
    controller->owes_failure = false;
    controller->trial_generation = 0;
}
