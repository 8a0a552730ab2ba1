// The Running stage: the commands run until they finish, fail or must be stopped.
#include "stages.h"

#include <ffdl/job/ranks.h>

// Storing is shown only if it takes long enough to be seen.
#define STORING_NOTICE 500

// After a restart of the operator, nothing is judged on what it has not asked yet.
static bool has_tried_every_pod(struct planner *planner) {
    bool is_any_untried = LIST_ANY(member, planner->members,
                                   member->is_bound && !pod_is_gone(member->pod) && member->pod->address &&
                                       !member->sync->has_report && !member->sync->failing_since);
    return !is_any_untried ||
           is_due(planner->view, planner->observed->leading_since + planner->config->timeouts.helper_silence);
}

static bool is_visibly_storing(struct planner *planner) {
    int64_t last_ending = 0;
    FOR_EACH (member, planner->members)
        last_ending = GREATER(last_ending, member->sync->ending_seen);
    return !anyone_decisive_trains(planner->view) && (text_equal(planner->job->status.phase, PHASE_STORING) ||
                                                      is_due(planner->view, last_ending + STORING_NOTICE));
}

static void show_running(struct planner *planner, struct finding doubt) {
    const char *phase = !doubt.kind && is_visibly_storing(planner) ? PHASE_STORING : PHASE_RUNNING;
    FOR_EACH (member, planner->members)
        if (!has_words(&doubt) && member->is_bound && !member->has_finished)
            doubt = diagnose_helper(planner->view, member);
    if (!has_words(&doubt))
        doubt = diagnose_workspace(planner->view);
    if (doubt.kind)
        show_finding(planner, phase, &doubt);
    else if (!text_equal(phase, PHASE_STORING) && !show_shortfall(planner))
        show(planner, phase, NULL, NULL);
    else if (text_equal(phase, PHASE_STORING) && !show_transfers(planner, &planner->members, phase))
        show(planner, phase, NULL, "The commands have ended, and their results are being stored.");
}

void plan_running(struct planner *planner) {
    planner->plan->order = (struct order){.attempt = planner->status->attempt,
                                          .step = STEP_RUN,
                                          .roster = text_copy(planner->controller->roster)};
    order_stacks(planner);
    call_members(planner, &planner->members);
    if (!has_tried_every_pod(planner))
        return;
    note_finished(planner);
    note_progress(planner);
    note_stall(planner);
    note_departures(planner);

    bool is_complete = members_have_finished(planner->view);
    note_proof(planner, is_complete);
    struct finding end = is_complete ? NOTHING_FOUND : diagnose_attempt(planner->view);
    if (!is_complete && !end.kind)
        end = diagnose_resize(planner->view);
    if (is_complete || weight_of(&end) > WEIGHT_TRANSIENT) {
        end_attempt(planner, &end);
        return;
    }
    keep_shared_objects(planner);
    keep_pod_group(planner);
    FOR_EACH (group, planner->job->groups)
        if (!find_set(planner->view, group) && !planner->job->invalid)
            create_set(planner, group);
    show_running(planner, end);
}
