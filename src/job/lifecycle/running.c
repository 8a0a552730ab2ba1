// The Running stage: the commands run until they finish, fail or must be stopped.
#include "../plan.h"

#include <inttypes.h>

// Storing is shown only if it takes long enough to be seen.
#define STORING_NOTICE 500

// After a restart of the operator, nothing is judged on what it has not asked yet.
static bool has_tried_every_pod(struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->is_bound && !pod_is_gone(member->pod) && member->pod->address &&
            !member->sync->has_report && !member->sync->failing_since)
            return is_due(planner,
                          planner->observed->leading_since + planner->config->timeouts.helper_silence);
    return true;
}

static struct cause find_store_failure(struct planner *planner) {
    FOR_EACH (member, planner->members) {
        struct cause cause = member->is_bound ? explain_upload(planner, member) : NO_CAUSE;
        if (cause.weight == CAUSE_FATAL)
            return cause;
    }
    return NO_CAUSE;
}

static bool awaits_a_silent_helper(struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->is_bound && !member->has_finished && member->sync->failing_since &&
            is_due(planner, member->sync->failing_since + planner->config->timeouts.helper_silence))
            return true;
    return false;
}

static bool anyone_decisive_trains(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->decides && member_is_training(planner, member))
            return true;
    return false;
}

static struct cause find_deadline(struct planner *planner) {
    int64_t limit = planner->job->active_deadline_seconds;
    int64_t left = SECONDS(limit - planner->controller->active_seconds);
    if (limit <= 0 || !is_due(planner, current_attempt(planner)->start_time + left))
        return NO_CAUSE;
    return cause_of(CAUSE_FATAL, REASON_DEADLINE_EXCEEDED,
                    "The job has run for its activeDeadlineSeconds of %" PRId64 ". To go on, apply a new job "
                    "with a higher limit and with checkpoint.from naming this one.",
                    limit);
}

static struct cause find_pause(const struct planner *planner) {
    if (planner->job->suspend)
        return cause_of(CAUSE_PAUSE, REASON_SUSPENDED, "spec.suspend was set.");
    FOR_EACH (set, planner->observed->sets)
        if (set_is_outdated(planner, *set))
            return cause_of(CAUSE_PAUSE, REASON_SPEC_CHANGED,
                            "The spec was edited, so the pods are replaced.");
    return NO_CAUSE;
}

static struct cause find_end(struct planner *planner) {
    struct cause fault = find_store_failure(planner);
    if (!fault.reason)
        fault = find_attempt_fault(planner);
    if (!fault.reason)
        fault = find_lost_helper(planner);
    // A failure that is in doubt is settled first, and work that is done is not thrown away.
    bool trains = anyone_decisive_trains(planner);
    if (fault.reason || (!trains && !awaits_a_silent_helper(planner)))
        return fault;
    struct cause cause = trains ? find_deadline(planner) : NO_CAUSE;
    if (!cause.reason)
        cause = find_pause(planner);
    if (!cause.reason)
        cause = find_eviction(planner);
    return cause.reason || !trains ? cause : find_stall(planner);
}

static bool is_visibly_storing(struct planner *planner) {
    int64_t last_ending = 0;
    FOR_EACH (member, planner->members)
        last_ending = GREATER(last_ending, member->sync->ending_seen);
    return !anyone_decisive_trains(planner) && (text_equal(planner->job->status.phase, PHASE_STORING) ||
                                                is_due(planner, last_ending + STORING_NOTICE));
}

static void show_running(struct planner *planner, struct cause doubt) {
    const char *phase = !doubt.reason && is_visibly_storing(planner) ? PHASE_STORING : PHASE_RUNNING;
    FOR_EACH (member, planner->members)
        if (!doubt.message[0] && member->is_bound && !member->has_finished)
            doubt = explain_helper(planner, member);
    if (!doubt.message[0])
        doubt = warn_of_deleted_workspace(planner);
    if (doubt.message[0])
        show(planner, phase, doubt.reason, doubt.message);
    else if (!text_equal(phase, PHASE_STORING))
        show(planner, phase, NULL, NULL);
    else if (!show_transfers(planner, &planner->members, phase))
        show(planner, phase, NULL, "The commands have ended, and their results are being stored.");
}

void plan_running(struct planner *planner) {
    planner->plan->order = (struct order){.attempt = planner->status->attempt, .step = STEP_RUN};
    members_call(planner, &planner->members);
    if (!has_tried_every_pod(planner))
        return;
    members_note_finished(planner);
    note_progress(planner);
    note_departures(planner);

    bool is_complete = members_have_finished(planner);
    struct cause end = is_complete ? NO_CAUSE : find_end(planner);
    if (is_complete || end.weight != CAUSE_PASSING) {
        end_attempt(planner, &end);
        return;
    }
    keep_surroundings(planner);
    keep_pod_group(planner);
    FOR_EACH (group, planner->job->groups)
        if (!find_set(planner, group) && !planner->job->invalid)
            act(planner, CREATE_SET, group, NULL);
    show_running(planner, end);
}
