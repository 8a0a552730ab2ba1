// The records of a job's attempts: their start, their end, and what each end costs.
#include "notes.h"

#include <ffdl/job/nodes.h>
#include <ffdl/job/pins.h>

#include <inttypes.h>
#include <string.h>

#define ATTEMPTS_KEPT 10
#define GROWTH_TRIAL SECONDS(600)

struct attempt_record *current_attempt(const struct planner *planner) {
    struct job_status *status = planner->status;
    if (status->attempts.count == 0) // only if someone has edited the status
        *LIST_APPEND(status->attempts) = (struct attempt_record){status->attempt, planner->now};
    return &status->attempts.items[status->attempts.count - 1];
}

static void note_ranks(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    struct attempt_record *attempt = current_attempt(planner);
    attempt->learners = (int64_t)ranked_learners(planner->view).count;
    if (!planner->job->has_ranks)
        return;
    if (controller->growth.is_on_trial && attempt->learners <= planner->status->size) {
        controller->growth.is_on_trial = false;
        controller->growth.setbacks++;
    }
    planner->status->size = attempt->learners;
    attempt->ordinals = STEAL(controller->next_ordinals);
    text_replace(&controller->roster, planner->plan->order.roster);
    controller->may_have_receipt = false;
    FOR_EACH (spare, planner->view->spares)
        spare->is_bound = spare->has_finished = false;
}

static void judge_growth(struct planner *planner, const struct finding *cause) {
    struct growth *growth = &planner->controller->growth;
    if (growth->is_on_trial && planner->now >= current_attempt(planner)->start_time + GROWTH_TRIAL)
        growth->setbacks = 0;
    else if (growth->is_on_trial)
        growth->setbacks += weight_of(cause) == WEIGHT_DISRUPTION || cause->kind == FOUND_GRANT_SHRUNK;
    growth->is_on_trial = cause->kind == FOUND_GROWTH || cause->kind == FOUND_GROWTH_ANEW;
    growth->has_begun_anew |= cause->kind == FOUND_GROWTH_ANEW;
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
    controller->shuns_none = false;
    controller->claim.unkept_files = HOLDS_NO_FILES;
    admission_note_start(&controller->admission);
    controller->gpu_losses = controller->full_disks = (struct failed_rounds){0};
    FOR_EACH (member, planner->members) {
        texts_append(&controller->bound_pods, member->pod->meta.uid);
        member->is_bound = true;
        member->has_finished = false;
    }
    note_ranks(planner);
    note_restoration(planner);
    note_nodes(planner);
    note_workspace(planner);
    enter_stage(planner, STAGE_RUNNING);
}

static const char *pod_of(const struct finding *cause) {
    return cause->member ? cause->member->name : NULL;
}

// A pod that has replaced a lost one is on a node that had no part in the loss.
static const char *node_of(const struct finding *cause) {
    const struct member *member = cause->member;
    return member && member->pod && (member->is_bound || weight_of(cause) == WEIGHT_FATAL) ? member->pod->node
                                                                                           : NULL;
}

static void record_failure(struct planner *planner, const struct finding *cause, const char *message) {
    struct failure *failure = &planner->status->failure;
    text_replace(&failure->reason, reason_of(cause));
    text_replace(&failure->message, message);
    text_replace(&failure->pod, pod_of(cause));
    bool is_of_learner = LIST_ANY(member, planner->members, text_equal(member->name, failure->pod));
    autofree char *learner = is_of_learner ? member_label(cause->member) : NULL;
    text_replace(&failure->learner, learner);
    text_replace(&failure->node, node_of(cause));
    text_replace(&failure->log_tail, cause->log_tail);
    failure->exit_code = cause->exit_code;
}

void record_cause(struct planner *planner, const struct finding *cause) {
    struct attempt_record *attempt = current_attempt(planner);
    note_finding(planner, cause);
    text_replace(&attempt->reason, text_or(reason_of(cause), REASON_SUCCEEDED));
    text_replace(&attempt->message, describe(planner->view, cause).text);
    text_replace(&attempt->pod, pod_of(cause));
    text_replace(&attempt->node, node_of(cause));
    if (weight_of(cause) >= WEIGHT_FAILURE)
        record_failure(planner, cause, attempt->message);
}

void conclude(struct planner *planner, const struct finding *cause) {
    struct controller_state *controller = planner->controller;
    note_finding(planner, cause);
    withdraw_warning(planner->status, REASON_SPARE_UNAVAILABLE);
    text_replace(&controller->outcome, cause->kind ? PHASE_FAILED : PHASE_COMPLETED);
    text_replace(&controller->outcome_reason, reason_of(cause));
    text_replace(&controller->outcome_message, describe(planner->view, cause).text);
    if (cause->kind)
        record_failure(planner, cause, controller->outcome_message);
    else
        record_clear(&failure_type, &planner->status->failure);
}

// For the failure that the status records.
static void charge_failure(struct planner *planner) {
    const struct failure *failure = &planner->status->failure;
    if (may_retry_failure(planner->view)) {
        planner->status->restarts++;
        return;
    }
    text_replace(&planner->controller->outcome, PHASE_FAILED);
    text_replace(&planner->controller->outcome_reason, failure->reason);
    text_replace(&planner->controller->outcome_message, failure->message);
}

static void count_disruption(struct planner *planner) {
    planner->status->disruptions++;
    int64_t in_a_row = ++planner->controller->fruitless_disruptions;
    if (in_a_row > planner->config->max_disruptions)
        conclude(planner,
                 &(struct finding){FOUND_MANY_DISRUPTIONS, .evidence = current_attempt(planner)->message,
                                   .number = in_a_row});
}

// An attempt that broke down while the operator was away is not charged for the wait.
static int64_t training_end(const struct planner *planner) {
    int64_t end = planner->now;
    FOR_EACH (member, planner->members) {
        int64_t time = breakdown_time(planner->view, member);
        if (time > 0 && time < planner->observed->leading_since)
            end = LESSER(end, time);
    }
    return end;
}

void end_attempt(struct planner *planner, const struct finding *cause) {
    struct attempt_record *attempt = current_attempt(planner);
    attempt->end_time = planner->now;
    planner->controller->active_seconds +=
        GREATER(0, training_end(planner) / 1000 - attempt->start_time / 1000);
    record_cause(planner, cause);
    note_blamed_node(planner, cause);
    remember_hang(planner, cause);
    remember_pace(planner);
    judge_growth(planner, cause);

    enum weight weight = weight_of(cause);
    if (weight == WEIGHT_DISRUPTION) {
        count_disruption(planner);
    } else if (weight == WEIGHT_FAILURE) {
        // The cause of an echo or a hang may show only once its command has been stopped.
        bool is_in_doubt = (may_be_echo(cause->error_class) || cause->kind == FOUND_REPEATED_HANG) &&
                           anyone_decisive_trains(planner->view);
        planner->controller->owes_failure = defer_failure(planner) || is_in_doubt;
        if (!planner->controller->owes_failure)
            charge_failure(planner);
    } else if (weight != WEIGHT_PAUSE) {
        conclude(planner, cause);
    }
    enter_stage(planner, STAGE_STOPPING);
}

void revise_cause(struct planner *planner, const struct finding *cause) {
    record_cause(planner, cause);
    note_blamed_node(planner, cause);
    remember_hang(planner, cause);
    bool is_disruption = weight_of(cause) == WEIGHT_DISRUPTION;
    if (is_disruption && planner->controller->owes_failure) { // or else it was counted as a hang
        record_clear(&failure_type, &planner->status->failure);
        planner->controller->owes_failure = false;
        count_disruption(planner);
    } else if (!is_disruption && text_equal(planner->controller->outcome, PHASE_FAILED)) {
        conclude(planner, cause);
    }
}

void settle_attempt(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    note_log_tails(planner);
    note_series(planner);
    forget_stacks(planner);
    note_kills(planner);
    note_reinstatement(planner);
    if (controller->owes_failure && !controller->outcome && !reject_generation(planner))
        charge_failure(planner);
    note_repetition(planner);
    if (controller->outcome)
        note_final_checkpoint(planner);
    controller->owes_failure = false;
    controller->trial_generation = 0;
}
