// Pods that no kubelet will end. Kubernetes evicts from a silent node too, when a pod's toleration is over,
// and it does so by name: its timer outlives a pod that is force-deleted, and strikes the replacement. So the
// operator takes the time limit off the tolerations, which stops that timer, before it frees a name.
#include "../plan.h"

#include <json-c/json.h>

#define PATCH_PATIENCE SECONDS(10) // a policy may refuse it

static bool is_evicted_for_taint(const struct pod *pod) {
    return pod->meta.deletion_time && text_equal(pod->disruption, EVICTION_FOR_TAINT);
}

static int64_t loss_time(const struct planner *planner, const struct pod *pod) {
    return pod->node_silent_since + SECONDS(planner->config->node_lost_seconds);
}

// A node can look dead to Kubernetes while its pods train on, as when the control plane was away.
// So a pod whose helper still answers is kept.
bool node_is_lost(struct planner *planner, const struct pod *pod, const struct sync_state *sync) {
    if (!pod->node_silent_since || !(is_evicted_for_taint(pod) || is_due(planner, loss_time(planner, pod))))
        return false;
    // The pods of a deleted job are not called any more.
    if (!pod->address || (planner->job_meta->deletion_time && pod->meta.deletion_time))
        return true;
    int64_t silence = planner->config->timeouts.helper_silence;
    if (sync->failing_since && is_due(planner, sync->failing_since + silence))
        return true;
    // A call that is being held proves nothing.
    ask_again_after(planner, loss_time(planner, pod));
    return pod->meta.deletion_time &&
           (is_due(planner, pod->meta.deletion_time) ||
            (!sync->has_report && is_due(planner, planner->observed->leading_since + silence)));
}

// Since when the pod has had to go by force; or 0. One that was not ready when its node died shows no sign of
// that until Kubernetes evicts it, and then only by staying.
static int64_t forcing_time(struct planner *planner, const struct observed_pod *seen) {
    const struct pod *pod = seen->pod;
    if (node_is_lost(planner, pod, seen->sync))
        return loss_time(planner, pod);
    int64_t time =
        pod->meta.deletion_time + (is_evicted_for_taint(pod) ? 0 : planner->config->timeouts.stuck_pod);
    return pod->meta.deletion_time && is_due(planner, time) ? time : 0;
}

// True if Kubernetes may have a timer for the pod. Tolerations of fewer seconds are left to run out.
static bool cancel_eviction(struct planner *planner, const struct pod *pod, int64_t shortest) {
    json_object *patch = NULL;
    for (size_t i = 0; !is_evicted_for_taint(pod) && i < COUNT_OF(node_taints); i++) {
        const struct timed_toleration *toleration = &pod->node_tolerations[i];
        if (!toleration->number || toleration->seconds < shortest)
            continue;
        autofree char *path = text_format("/spec/tolerations/%d/tolerationSeconds", toleration->number - 1);
        patch = patch ? patch : patch_pod(planner, CANCEL_EVICTION, pod);
        json_append(patch, JSON_OBJECT({"op", json_text("remove")}, {"path", json_text(path)}));
    }
    return patch != NULL;
}

// No kubelet will ever confirm its end, and until then its name stays taken.
void force_if_lost(struct planner *planner, const struct observed_pod *seen) {
    const struct pod *pod = seen->pod;
    if (pod->is_force_deleted)
        return;
    int64_t since = forcing_time(planner, seen);
    if (!since && pod->node_silent_since)
        cancel_eviction(planner, pod, planner->config->node_lost_seconds);
    else if (since && (!cancel_eviction(planner, pod, 0) ||
                       is_due(planner, GREATER(since, planner->observed->leading_since) + PATCH_PATIENCE)))
        act(planner, FORCE_DELETE_POD, NULL, &pod->meta);
}

void remove_lost_pods(struct planner *planner) {
    FOR_EACH (seen, planner->observed->pods)
        force_if_lost(planner, seen);
}
