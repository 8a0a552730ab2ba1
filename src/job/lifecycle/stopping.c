// The Stopping stage: every command of the attempt must be gone, and its files stored, before anything else.
#include "stages.h"

// Its agent may never hand over what the helper waits for.
static bool waits_for_stuck_container(struct planner *planner, const struct sync_state *sync) {
    return text_equal(sync->report.defect, REASON_CONTAINER_STUCK) && !moves_files(planner->view, sync) &&
           text_is_empty(sync->report.trouble.reason);
}

static bool is_settled(struct planner *planner, const struct observed_pod *seen) {
    const struct report *report = report_on_attempt(planner->view, seen->sync);
    bool is_over = report && (!report->started || report->ending.time);
    if (is_over && (is_stored(planner->view, report) || report->trouble.is_final))
        return true;
    if (pod_is_gone(seen->pod) || texts_contain(&planner->controller->finished, seen->pod->meta.name))
        return true;
    // One that is storing is left alone for as long as there is hope: its results are nowhere else.
    int64_t unreachable = is_over ? unreachable_since(planner->view, seen->pod, seen->sync) : 0;
    bool is_storing = is_over && !unreachable && !last_upload_hangs(planner->view, seen->sync) &&
                      !waits_for_stuck_container(planner, seen->sync);
    int64_t since = GREATER(current_attempt(planner)->end_time, planner->observed->leading_since);
    since = GREATER(since, unreachable);
    if (!is_storing && !seen->pod->meta.deletion_time &&
        is_due(planner->view, since + SECONDS(planner->job->grace_seconds) + planner->config->timeouts.stop))
        act(planner, DELETE_POD, NULL, &seen->pod->meta);
    return false;
}

// By UID rather than by member, since an edit may have changed the job's shape since the attempt began.
static bool stop_pods(struct planner *planner) {
    planner->plan->order = (struct order){.attempt = planner->status->attempt,
                                          .step = STEP_STOP,
                                          .is_last = planner->controller->outcome != NULL};
    bool are_settled = true;
    const struct texts *bound = &planner->controller->bound_pods;
    FOR_EACH (seen, planner->observed->pods) {
        char *const *uid = LIST_FIND(each, *bound, text_equal(*each, seen->pod->meta.uid));
        if (!uid)
            continue;
        int64_t learner = uid - bound->items + 1;
        if (!pod_is_gone(seen->pod) && seen->pod->address)
            *LIST_APPEND(planner->plan->calls) =
                (struct call){seen->pod, learner <= planner->status->size ? learner : 0};
        are_settled &= is_settled(planner, seen);
    }
    return are_settled;
}

// The last values may show a divergence, or that it began on another learner.
static void fail_if_diverged(struct planner *planner) {
    const struct controller_state *controller = planner->controller;
    struct finding cause = diagnose_divergence(planner->view);
    if (!cause.kind || (text_equal(controller->outcome, PHASE_FAILED) &&
                        !text_equal(controller->outcome_reason, REASON_DIVERGED)))
        return;
    record_cause(planner, &cause);
    conclude(planner, &cause);
}

static void show_stopping(struct planner *planner, struct finding obstacle) {
    const struct attempt_record *attempt = current_attempt(planner);
    const char *phase = planner->controller->outcome ? PHASE_STORING
                        : planner->job->suspend      ? PHASE_SUSPENDED
                                                     : PHASE_RESTARTING;
    if (obstacle.kind)
        show_finding(planner, phase, &obstacle);
    else if (!text_equal(planner->controller->outcome, PHASE_COMPLETED))
        show(planner, phase, attempt->reason, attempt->message);
    else if (!show_transfers(planner, &planner->members, phase))
        show(planner, phase, NULL, "Training has ended, and the remaining pods are being stopped.");
}

void plan_stopping(struct planner *planner) {
    note_finished(planner);
    note_progress(planner); // the last values come after the ending
    note_departures(planner);
    struct finding late_cause = diagnose_late_cause(planner->view);
    if (late_cause.kind)
        revise_cause(planner, &late_cause);
    fail_if_diverged(planner);
    struct finding obstacle = NOTHING_FOUND;
    FOR_EACH (member, planner->members) {
        struct finding cause = member->is_bound && !member->has_finished
                                   ? diagnose_upload(planner->view, member)
                                   : NOTHING_FOUND;
        if (weight_of(&cause) != WEIGHT_FATAL)
            obstacle = obstacle.kind ? obstacle : cause;
        else if (!text_equal(planner->controller->outcome, PHASE_FAILED))
            conclude(planner, &cause);
    }
    if (!stop_pods(planner) || awaits_claim_for_log(planner)) {
        if (!planner->controller->outcome && !planner->job->suspend)
            steer_new_pods(planner, &planner->members); // a set replaces a lost pod at once
        show_stopping(planner, obstacle);
        return;
    }
    settle_attempt(planner);
    // So that the cause of a restart is on show even if the pods were quicker than the status.
    show_stopping(planner, NOTHING_FOUND);
    enter_stage(planner, planner->controller->outcome ? STAGE_STORING : STAGE_STARTING);
}
