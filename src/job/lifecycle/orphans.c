// The garbage collector removes what a deleted job owned. It leaves StatefulSets that were orphaned and pods
// that it missed, which would hold their GPUs for ever, a Workload or PodGroup that would hold their quota,
// and pods on a dead node. Services and claims cost no GPU and may hold data, so an orphaned one stays.
#include "stages.h"

// Only what an operator made has a digest.
static void remove_ours(struct planner *planner, enum action_kind kind, const struct child *child) {
    if (child && child->template_digest)
        remove_child(planner, kind, child);
}

static void remove_orphans(struct planner *planner, int64_t collector_end) {
    const struct observed *observed = planner->observed;
    FOR_EACH (set, observed->sets)
        remove_ours(planner, DELETE_SET, *set);
    if (observed->sets.count == 0 && observed->pods.count == 0) {
        remove_ours(planner, DELETE_WORKLOAD, observed->workload ? &observed->workload->child : NULL);
        remove_ours(planner, DELETE_POD_GROUP, observed->pod_group);
    }
    FOR_EACH (seen, observed->pods) {
        if (seen->pod->meta.deletion_time)
            force_if_lost(planner, seen);
        else
            remove_if_abandoned(planner, seen->pod, collector_end);
    }
}

void plan_orphans(struct plan *empty_plan, const struct config *config, const struct object_meta *gone_job,
                  const struct observed *observed, int64_t now) {
    struct view view = {config, NULL, gone_job, observed, now, .questions = &empty_plan->questions};
    struct planner planner = start_plan(empty_plan, &view);
    int64_t collector_end = gone_job->deletion_time + config->timeouts.orphan;
    if (is_due(&view, collector_end))
        remove_orphans(&planner, collector_end);
}
