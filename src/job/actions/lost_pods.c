// Pods that no kubelet will end. Kubernetes evicts from a silent node too, when a pod's toleration is over,
// and it does so by name: its timer outlives a pod that is force-deleted, and strikes the replacement. So the
// operator takes the time limit off the tolerations, which stops that timer, before it frees a name.
#include <ffdl/job/actions.h>

#define PATCH_PATIENCE SECONDS(10) // a policy may refuse it

// Since when the pod has had to go by force; or 0. One that was not ready when its node died shows no sign of
// that until Kubernetes evicts it, and then only by staying.
static int64_t forcing_time(struct planner *planner, const struct observed_pod *seen) {
    const struct pod *pod = seen->pod;
    if (node_is_lost(planner->view, pod, seen->sync))
        return node_loss_time(planner->view, pod);
    int64_t time =
        pod->meta.deletion_time + (is_evicted_for_taint(pod) ? 0 : planner->config->timeouts.stuck_pod);
    return pod->meta.deletion_time && is_due(planner->view, time) ? time : 0;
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
    else if (since &&
             (!cancel_eviction(planner, pod, 0) ||
              is_due(planner->view, GREATER(since, planner->observed->leading_since) + PATCH_PATIENCE)))
        act(planner, FORCE_DELETE_POD, NULL, &pod->meta);
}

void remove_lost_pods(struct planner *planner) {
    FOR_EACH (seen, planner->observed->pods)
        force_if_lost(planner, seen);
}
