// The part of Kueue's contract that falls to the owner of a Workload: no pod before admission, none after an
// eviction, and the conditions that tell Kueue so.
#include "../plan.h"

// Kueue normally answers well within this.
#define KUEUE_PATIENCE SECONDS(10)

static bool knows_workload(const struct planner *planner) {
    return planner->config->kueue_enabled && planner->observed->workload_listing.state == LISTED;
}

static bool is_admitted(const struct workload *workload) {
    return workload && workload->admission && !workload->eviction_reason && !workload->is_finished &&
           !workload->child.meta.deletion_time;
}

struct cause find_eviction(const struct planner *planner) {
    const struct workload *workload = planner->observed->workload;
    const char *admission = planner->controller->admission.of_kueue;
    if (!admission || !knows_workload(planner) ||
        (is_admitted(workload) && text_equal(workload->admission, admission)))
        return NO_CAUSE;
    if (!workload || !workload->eviction_reason)
        return cause_of(CAUSE_DISRUPTION, REASON_EVICTED,
                        "Workload %s was deleted or lost its admission, so the job queues again.",
                        planner->job->groups.items->name);
    autofree char *words = workload_words(workload, "Evicted");
    return cause_of(CAUSE_DISRUPTION,
                    text_equal(workload->eviction_reason, "Preempted") ? REASON_PREEMPTED : REASON_EVICTED,
                    "Kueue evicted Workload %s (%s), so the job queues again. Kueue says: %s",
                    workload->child.meta.name, workload->eviction_reason, text_or(words, "no more"));
}

static bool has_pods(const struct observed *observed) {
    FOR_EACH (seen, observed->pods)
        if (!pod_is_gone(seen->pod))
            return true;
    return observed->sets.count > 0;
}

// Its pod sets, queue and class are not edited: a new Workload takes its place.
static bool is_outdated(const struct planner *planner, const struct workload *workload) {
    autofree char *class_name = job_workload_class(planner->job);
    return workload->is_finished || set_is_outdated(planner, &workload->child) ||
           !text_equal(workload->queue, planner->job->kueue_queue) ||
           !text_equal(workload->workload_class, class_name);
}

static struct cause create_workload(struct planner *planner) {
    const struct priority *priority = &planner->observed->priority;
    autofree char *of_kueue = job_workload_class(planner->job);
    if (priority->is_missing)
        return cause_of(CAUSE_PASSING, REASON_PRIORITY_CLASS_MISSING,
                        "%sPriorityClass %s does not exist. Create it.", of_kueue ? "Workload" : "",
                        text_or(of_kueue, planner->job->priority_class));
    act(planner, CREATE_WORKLOAD, NULL, NULL);
    struct cause refusal = explain_refusal(planner);
    return refusal.reason ? refusal : (struct cause){REASON_WAITING_FOR_KUEUE};
}

static struct cause await_flavors(const struct observed *observed) {
    FOR_EACH (name, observed->workload->flavors) {
        bool exists = false;
        FOR_EACH (flavor, observed->flavors)
            exists |= text_equal(flavor->name, *name);
        if (!exists)
            return cause_of(CAUSE_PASSING, REASON_WAITING_FOR_KUEUE,
                            "Workload %s was given the ResourceFlavor %s, which does not exist. Create it.",
                            observed->workload->child.meta.name, *name);
    }
    return NO_CAUSE;
}

static struct cause explain_pending(struct planner *planner, const struct workload *workload) {
    const char *name = workload->child.meta.name;
    autofree char *words = workload_words(workload, workload->is_active ? "QuotaReserved" : "Evicted");
    if (!workload->is_active)
        return cause_of(CAUSE_PASSING, REASON_WORKLOAD_INACTIVE,
                        "Workload %s is deactivated. Set its spec.active to true, or suspend and resume the "
                        "job. Kueue says: %s",
                        name, text_or(words, "no more"));
    if (workload->has_quota && workload->eviction_reason)
        return (struct cause){REASON_WAITING_FOR_KUEUE};
    if (workload->has_quota) {
        autofree char *checks = workload_pending_checks(workload);
        return cause_of(CAUSE_PASSING, REASON_WAITING_FOR_KUEUE,
                        "Workload %s has its quota, and waits for admission checks: %s", name,
                        text_or(checks, "none is listed."));
    }
    if (words)
        return cause_of(CAUSE_PASSING, REASON_WAITING_FOR_KUEUE,
                        "Workload %s waits in LocalQueue %s. Kueue says: %s", name, workload->queue, words);
    bool is_late = is_due(planner, workload->child.meta.created + KUEUE_PATIENCE);
    return cause_of(
        CAUSE_PASSING, REASON_WAITING_FOR_KUEUE, "Workload %s waits in LocalQueue %s.%s", name,
        workload->queue,
        is_late
            ? " Kueue has not looked at it yet: others are ahead of it, or Kueue's controller is not running."
            : "");
}

struct cause await_kueue(struct planner *planner) {
    const struct observed *observed = planner->observed;
    const struct workload *workload = observed->workload;
    if (!planner->config->kueue_enabled)
        return cause_of(
            CAUSE_PASSING, REASON_QUEUE_UNAVAILABLE,
            "The job has the label " LABEL_KUEUE_QUEUE
            ", but the chart's kueue.enabled is false. Have that turned on, or remove the label.");
    if (observed->workload_listing.state || observed->class_listing.state)
        return explain_unread_kind(planner, "kueue",
                                   observed->workload_listing.state ? observed->workload_listing
                                                                    : observed->class_listing);
    if (has_pods(observed) ||
        (workload && (workload->child.meta.deletion_time || is_outdated(planner, workload))))
        return text_equal(planner->status->phase, PHASE_QUEUED)
                   ? (struct cause){REASON_WAITING_FOR_KUEUE}
                   : cause_of(CAUSE_PASSING, REASON_WAITING_FOR_KUEUE,
                              "The job queues once its earlier pods and Workload are gone.");
    if (!workload)
        return create_workload(planner);
    return is_admitted(workload) ? await_flavors(observed) : explain_pending(planner, workload);
}

static void update_workload(struct planner *planner, json_object *patch) {
    planner->plan->workload_patch = patch;
    act(planner, UPDATE_WORKLOAD, NULL, &planner->observed->workload->child.meta);
}

// A pod that is still loading its data is ready: Kueue asks whether the pods found a place and started.
static void report_readiness(struct planner *planner, const struct workload *workload) {
    bool are_ready = true;
    FOR_EACH (member, planner->members)
        are_ready &= member->has_finished || (member_is_current(member) && member->pod->helper_is_running);
    const char *old = workload->pods_ready;
    bool were_ready = text_equal(old, "Started") || text_equal(old, "Recovered");
    // Kueue takes no condition for WaitForStart, which saves a write.
    if (are_ready == were_ready)
        return;
    const char *reason = !are_ready                           ? "WaitForRecovery"
                         : text_equal(old, "WaitForRecovery") ? "Recovered"
                                                              : "Started";
    update_workload(planner, patch_pods_ready(workload, reason, planner->now));
}

void tend_workload(struct planner *planner) {
    const struct workload *workload = planner->observed->workload;
    const struct controller_state *controller = planner->controller;
    if (!workload || workload->child.meta.deletion_time || !knows_workload(planner))
        return;
    if (controller->admission.is_granted && controller->admission.of_kueue) {
        if (!controller->outcome && !find_eviction(planner).reason)
            report_readiness(planner, workload);
    } else if (planner->status->completion_time) {
        if (!workload->is_finished)
            update_workload(planner, patch_finished(workload, planner->status, planner->now));
    } else if (!controller->admission.is_granted && has_pods(planner->observed)) {
        return; // the quota is theirs until they are gone
    } else if (planner->job->suspend || controller->admission.retry_time || is_outdated(planner, workload)) {
        remove_child(planner, DELETE_WORKLOAD, &workload->child);
    } else if (workload->eviction_reason && workload->has_quota) {
        update_workload(planner, patch_released(workload, planner->now));
    }
}
