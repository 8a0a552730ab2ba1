// Why a job's pods are not ready: asks each rule in turn.
#include "rules.h"

// How long a new pod may take to run into the trouble that the pod before it had.
#define RETRY_PATIENCE SECONDS(12)
#define PULL_PATIENCE SECONDS(45) // a registry that drops packets fails a pull after 30 s

struct finding still_shown(const struct view *view, const struct member *member) {
    const struct job_status *shown = &view->job->status;
    return (struct finding){FOUND_VERBATIM, member, .evidence = shown->message, .reason = shown->reason,
                            .certainty = PROVISIONAL};
}

static struct finding diagnose_member(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    if (!pod)
        return diagnose_missing_pod(view, member);
    if (!member_is_current(member))
        return diagnose_lingering_pod(view, member);
    if (!pod->node)
        return diagnose_unscheduled_pod(view, member);
    if (pod->helper_ran_out_of_memory && !pod->helper_is_running)
        return (struct finding){FOUND_HELPER_OUT_OF_MEMORY, member};
    struct finding finding = diagnose_unstarted_pod(view, member);
    return finding.kind || !pod->helper_is_running ? finding : diagnose_helper(view, member);
}

const struct pod *evicted_before_start(const struct view *view, const struct member *member) {
    const struct pod *evicted = view->observed->last_evicted;
    const struct controller_state *controller = &view->status->controller;
    int64_t since = GREATER(controller->admission.first_time, latest_attempt(view)->start_time);
    return evicted && text_equal(evicted->meta.name, member->name) &&
                   view->observed->eviction_time >= since &&
                   !texts_contain(&controller->bound_pods, evicted->meta.uid)
               ? evicted
               : NULL;
}

// It stands until the pod's replacement has got further.
static struct finding diagnose_rejection(const struct view *view, const struct member *member) {
    const struct pod *evicted = evicted_before_start(view, member);
    if (!evicted || (member_is_current(member) && member->sync->report.loaded))
        return NOTHING_FOUND;
    struct finding removal = diagnose_removal(member, evicted);
    if (removal.kind != FOUND_DISK_LIMIT)
        return (struct finding){FOUND_POD_REJECTED, member, evicted, evicted->disruption,
                                text_or(evicted->disruption_message, "no more")};
    removal.certainty = FINAL; // every later pod would load the same files
    return removal;
}

static bool is_new_try(const struct view *view, const struct member *member) {
    if (!member_is_current(member))
        return true;
    bool is_starting = member->pod->waiting_reason || !member->pod->helper_is_running;
    bool pulls = text_equal(view->job->status.reason, REASON_IMAGE_PULL_FAILED);
    return is_starting && !is_due(view, member->pod->meta.created + (pulls ? PULL_PATIENCE : RETRY_PATIENCE));
}

// Stuck pods are replaced to end the kubelet's back-off. Their cause stays on show meanwhile.
static bool is_trying_again(const struct view *view, const struct members *members) {
    static const char *const retried[] = {REASON_IMAGE_PULL_FAILED, REASON_SECRET_MISSING, REASON_KEY_MISSING,
                                          REASON_CONFIG_MAP_MISSING, REASON_MOUNT_FAILED};
    bool was_stuck = false;
    for (size_t i = 0; i < COUNT_OF(retried); i++)
        was_stuck |= text_equal(view->job->status.reason, retried[i]);
    return was_stuck && LIST_ANY(member, *members, is_new_try(view, member));
}

struct finding diagnose_wait(const struct view *view, const struct members *members, struct findings *all) {
    struct finding first = diagnose_refusal(view);
    if (!first.kind && members == &view->members)
        first = diagnose_pod_group(view);
    FOR_EACH (member, *members) {
        struct finding rejection = diagnose_rejection(view, member);
        if (rejection.certainty == FINAL)
            return rejection;
        // One stuck pod's Events are enough, however many pods there are.
        if (first.kind && !member->sync->has_report && !(member->pod && member->pod->waiting_message))
            continue;
        struct finding finding = diagnose_member(view, member);
        if (finding.kind)
            *LIST_APPEND(*all) = finding;
        first = weightier(first, finding.kind ? finding : rejection);
    }
    struct finding arrival = expect_node(view, members);
    bool lacks_room = first.kind == FOUND_NO_ROOM || first.kind == FOUND_NO_GPUS ||
                      first.kind == FOUND_NO_GPU_TYPE || first.kind == FOUND_NO_GPUS_OF_CLASS ||
                      first.kind == FOUND_NO_DEVICES;
    if (lacks_room && promises_node(&arrival))
        return arrival;
    return !first.kind && is_trying_again(view, members) ? still_shown(view, NULL) : first;
}

// A claim stays for as long as pods use it, but no new pod can.
struct finding diagnose_workspace(const struct view *view) {
    const struct child *claim = view->observed->workspace_claim;
    const char *filled = view->status->controller.workspace_uid;
    if (claim && claim->meta.deletion_time)
        return (struct finding){FOUND_WORKSPACE_GOING};
    bool is_gone = view->job->workspace_claim && filled && !(claim && text_equal(claim->meta.uid, filled));
    return is_gone ? (struct finding){FOUND_WORKSPACE_GONE} : NOTHING_FOUND;
}
