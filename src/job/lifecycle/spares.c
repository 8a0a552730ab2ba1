// The learners' pods that have no rank: spares, and those that an elastic job is yet to grow into. The job
// never waits for one, and their troubles are only told.
#include "stages.h"

#include <ffdl/job/nodes.h>
#include <ffdl/job/ranks.h>

// A new pod would load its data only to meet the same fault, unless that has passed or was its node's.
#define RETRY_FACTOR 30

// Pods that hold a rank go only once they have stopped and stored.
static int64_t pods_to_keep(const struct planner *planner, const struct child *set) {
    const struct controller_state *controller = planner->controller;
    bool has_ended = controller->outcome && planner->status->attempt > 0;
    int64_t pods = has_ended ? 0 : learner_pods_wanted(planner->view);
    FOR_EACH (member, ranked_learners(planner->view))
        if (has_ended || !text_is_empty(controller->stage))
            pods = GREATER(pods, LESSER(member->ordinal + 1, set->replicas));
    return has_ended ? LESSER(pods, set->replicas) : pods;
}

// Until an attempt runs, a broken learner stays as the proof of a fault that all may have.
static void replace_if_broken(struct planner *planner, const struct member *spare) {
    const struct view *view = planner->view;
    if (!member_is_current(spare) || !(pod_is_broken(spare) || helper_is_lost(view, spare)))
        return;
    bool has_had_rank = spare->sync->report.attempt > 0;
    if (has_had_rank ||
        ((!text_is_empty(planner->controller->stage) || !is_learner_by_default(view, spare)) &&
         is_due(view, spare->pod->meta.created + RETRY_FACTOR * planner->config->timeouts.requeue)))
        act(planner, DELETE_POD, NULL, &spare->pod->meta);
}

void keep_spares(struct planner *planner) {
    const struct members *spares = &planner->view->spares;
    const struct child *set =
        planner->job->has_ranks ? find_set(planner->view, planner->job->groups.items) : NULL;
    if (!text_equal(planner->controller->stage, STAGE_RUNNING) &&
        !text_equal(planner->controller->stage, STAGE_STOPPING))
        withdraw_warning(planner->status, REASON_SPARE_UNAVAILABLE);
    admission_note_use(&planner->controller->admission, planner->job, learner_pods_usable(planner->view));
    if (!set || set->meta.deletion_time || set_is_outdated(planner->view, set) ||
        !planner->controller->admission.is_granted ||
        LIST_ANY(action, planner->plan->actions, action->kind == DELETE_SET && action->target == &set->meta))
        return;
    scale_learners(planner, pods_to_keep(planner, set));
    if (planner->controller->outcome)
        return;
    call_members(planner, spares);
    move_misplaced_spares(planner);
    retry_waiting_pods(planner, spares);
    FOR_EACH (spare, *spares)
        replace_if_broken(planner, spare);
}

static struct finding find_cause(struct planner *planner) {
    const struct members *spares = &planner->view->spares;
    struct finding cause = diagnose_shortfall(planner->view);
    FOR_EACH (spare, *spares)
        if (!cause.kind)
            cause = diagnose_misplacement(planner->view, spare);
    return cause.kind ? cause : retry_waiting_pods(planner, spares);
}

// The warning stays while another pod is tried.
static void warn_of_missing_spares(struct planner *planner) {
    int64_t ready = count_ready_spares(planner->view);
    if (ready >= planner->job->spares) {
        withdraw_warning(planner->status, REASON_SPARE_UNAVAILABLE);
        return;
    }
    struct finding cause = find_cause(planner);
    if (!has_words(&cause))
        return;
    struct description why = describe(planner->view, &cause);
    struct finding lack = {FOUND_NO_SPARE, .evidence = why.text, .number = ready,
                           .limit = planner->job->spares};
    warn(planner, reason_of(&lack), "%s", describe(planner->view, &lack).text);
}

bool show_shortfall(struct planner *planner) {
    int64_t size = (int64_t)ranked_learners(planner->view).count, full = planner->job->groups.items->replicas;
    if (size >= full) {
        warn_of_missing_spares(planner);
        return false;
    }
    withdraw_warning(planner->status, REASON_SPARE_UNAVAILABLE);
    struct finding cause = find_cause(planner);
    struct description why =
        describe(planner->view, has_words(&cause) ? &cause : &(struct finding){FOUND_MORE_PODS_STARTING});
    show_finding(
        planner, PHASE_RUNNING,
        &(struct finding){FOUND_BELOW_FULL_SIZE, .evidence = why.text, .number = size, .limit = full});
    return true;
}
