// Pods that can run no attempt, though Kubernetes finds nothing wrong with them. They are replaced.
#include "plan.h"

#include <inttypes.h>

static const char *defect_of(const struct member *member) {
    return member->link->has_report ? text_or(member->link->report.defect, NULL) : NULL;
}

static struct cause lost_gpus(const struct member *member) {
    return cause_of(CAUSE_DISRUPTION, REASON_GPU_LOST,
                    "Node %s has taken the GPUs from the learner container of pod %s, as `systemctl "
                    "daemon-reload` can, so the pod is replaced. Have the node inject GPUs by CDI.",
                    member->pod->node, member->name);
}

struct cause blame_defect(const struct member *member, const struct ending *ending) {
    if (text_equal(defect_of(member), REASON_GPU_LOST) && !ending->out_of_memory)
        return lost_gpus(member);
    if (text_equal(defect_of(member), REASON_CONTAINER_STUCK) && ending->container_died)
        return cause_of(CAUSE_DISRUPTION, REASON_CONTAINER_STUCK,
                        "The learner container of pod %s stopped answering, so the pod is replaced. Look for "
                        "a hung GPU or mount on node %s.",
                        member->name, member->pod->node);
    return NO_CAUSE;
}

// Its agent may never hand over what the helper waits for.
bool waits_for_stuck_container(struct planner *planner, const struct link *link) {
    return text_equal(link->report.defect, REASON_CONTAINER_STUCK) && !moves_files(planner, link) &&
           text_is_empty(link->report.trouble.reason);
}

// Pods that were made together fail together, so only one that is newer than the last count adds to it.
static bool begins_round(struct planner *planner, struct failed_rounds *rounds, const struct pod *pod) {
    if (pod->meta.created / 1000 <= rounds->newest_pod_time / 1000)
        return false;
    rounds->count++;
    rounds->newest_pod_time = pod->meta.created;
    FOR_EACH (sighting, planner->observed->pods)
        rounds->newest_pod_time = GREATER(rounds->newest_pod_time, sighting->pod->meta.created);
    return true;
}

// The end of an attempt has been counted already. A pod that never gets as far must not be tried for ever.
static struct cause count_lost_gpus(struct planner *planner, const struct member *member) {
    struct cause cause = lost_gpus(member);
    if (!member->is_bound && begins_round(planner, &planner->ledger->gpu_losses, member->pod))
        planner->status->disruptions++;
    if (planner->ledger->gpu_losses.count > planner->config->max_disruptions)
        return cause_of(CAUSE_FATAL, REASON_TOO_MANY_DISRUPTIONS,
                        "New pods lost their GPUs %" PRId64 " times in a row. The last time: %s",
                        planner->ledger->gpu_losses.count, cause.message);
    cause.weight = CAUSE_PASSING;
    return cause;
}

struct cause replace_defective_pods(struct planner *planner, const struct members *members) {
    struct cause first = NO_CAUSE;
    FOR_EACH (member, *members) {
        if (!member_is_current(member) || !defect_of(member))
            continue;
        if (!first.reason && text_equal(defect_of(member), REASON_GPU_LOST)) {
            first = count_lost_gpus(planner, member);
            first.member = member;
        }
        if (member->is_bound)
            warn_of_replacement(planner, member);
        act(planner, DELETE_POD, NULL, &member->pod->meta);
    }
    return first;
}
