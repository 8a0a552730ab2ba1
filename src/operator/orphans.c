// The garbage collector removes what a deleted job owned. It leaves StatefulSets that were orphaned, whose
// pods would hold their GPUs for ever, a Workload or PodGroup that would hold their quota, and pods on a dead
// node. Services and claims cost no GPU and may hold data, so an orphaned one stays.
#include "controller.h"

static bool is_due(struct plan *plan, int64_t time, int64_t now) {
    if (time > now && (!plan->wake_at || time < plan->wake_at))
        plan->wake_at = time;
    return time <= now;
}

static bool is_stuck(struct plan *plan, const struct config *config, const struct pod *pod, int64_t now) {
    if (!pod->meta.deletion_time || pod->is_force_deleted)
        return false;
    // A pod that was not ready when its node died shows no sign of that.
    return is_due(plan, pod->meta.deletion_time + config->timeouts.stuck_pod, now) ||
           (pod->node_silent_since &&
            is_due(plan, pod->node_silent_since + SECONDS(config->node_lost_seconds), now));
}

// Only what an operator made has a digest.
static void remove_ours(struct plan *plan, enum action_kind kind, const struct child *child) {
    if (child && child->template_digest && !child->meta.deletion_time)
        *LIST_APPEND(plan->actions) = (struct action){kind, NULL, &child->meta};
}

void plan_orphans(struct plan *empty_plan, const struct config *config, const struct observed *observed,
                  int64_t orphaned_time, int64_t now) {
    struct plan *plan = empty_plan;
    if (!is_due(plan, orphaned_time + config->timeouts.orphan, now))
        return;
    FOR_EACH (set, observed->sets)
        remove_ours(plan, DELETE_SET, *set);
    if (observed->sets.count == 0 && observed->pods.count == 0) {
        remove_ours(plan, DELETE_WORKLOAD, observed->workload ? &observed->workload->child : NULL);
        remove_ours(plan, DELETE_POD_GROUP, observed->pod_group);
    }
    FOR_EACH (sighting, observed->pods)
        if (is_stuck(plan, config, sighting->pod, now))
            *LIST_APPEND(plan->actions) = (struct action){FORCE_DELETE_POD, NULL, &sighting->pod->meta};
}
