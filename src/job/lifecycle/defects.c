// Pods that can run no attempt are replaced, and new ones that keep meeting the same fault end the job.
#include "../plan.h"

#include <inttypes.h>

#define DISK_ROUNDS 4

static const char *defect_of(const struct member *member) {
    return member->sync->has_report ? text_or(member->sync->report.defect, NULL) : NULL;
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
bool waits_for_stuck_container(struct planner *planner, const struct sync_state *sync) {
    return text_equal(sync->report.defect, REASON_CONTAINER_STUCK) && !moves_files(planner, sync) &&
           text_is_empty(sync->report.trouble.reason);
}

// Pods that were made together fail together, so only one that is newer than the last count adds to it.
static bool begins_round(struct planner *planner, struct failed_rounds *rounds, const struct pod *pod) {
    if (pod->meta.created / 1000 <= rounds->newest_pod_time / 1000)
        return false;
    rounds->count++;
    rounds->newest_pod_time = pod->meta.created;
    FOR_EACH (seen, planner->observed->pods)
        if (!text_equal(seen->pod->meta.name, pod->meta.name)) // which is the next round's
            rounds->newest_pod_time = GREATER(rounds->newest_pod_time, seen->pod->meta.created);
    return true;
}

// The end of an attempt has been counted already. A pod that never gets as far must not be tried for ever.
static struct cause count_lost_gpus(struct planner *planner, const struct member *member) {
    struct cause cause = lost_gpus(member);
    if (!member->is_bound && begins_round(planner, &planner->controller->gpu_losses, member->pod))
        planner->status->disruptions++;
    if (planner->controller->gpu_losses.count > planner->config->max_disruptions)
        return cause_of(CAUSE_FATAL, REASON_TOO_MANY_DISRUPTIONS,
                        "New pods lost their GPUs %" PRId64 " times in a row. The last time: %s",
                        planner->controller->gpu_losses.count, cause.message);
    cause.weight = CAUSE_PASSING;
    return cause;
}

// The node may be full only for now, and the next pod may land on a larger one. Each waits four times as
// long.
static struct cause count_full_disk(struct planner *planner, const struct member *member, bool *is_replaced) {
    struct failed_rounds *rounds = &planner->controller->full_disks;
    const char *words = text_or(member->sync->report.trouble.message, "its disk is full");
    begins_round(planner, rounds, member->pod);
    if (rounds->count >= DISK_ROUNDS)
        return cause_of(CAUSE_FATAL, REASON_LOAD_FAILED,
                        "%d pods in a row had no room. Pod %s on node %s: %s", DISK_ROUNDS, member->name,
                        member->pod->node, words);
    int64_t pause = planner->config->timeouts.requeue << 2 * GREATER(rounds->count - 1, 0);
    *is_replaced =
        is_due(planner, GREATER(member->pod->meta.created, member->pod->helper_start_time) + pause);
    return cause_of(CAUSE_PASSING, REASON_DISK_FULL, "Try %" PRId64 " of %d. Pod %s on node %s: %s",
                    rounds->count, DISK_ROUNDS, member->name, member->pod->node, words);
}

// In the kubelet's words. One that only refuses a pod says that the node "had condition".
static bool was_evicted_for_disk(const struct pod *pod) {
    return text_contains(pod->disruption_message, "low on resource: ephemeral-storage") ||
           text_contains(pod->disruption_message, "low on resource: inodes");
}

// Of a pod that never had a part in an attempt.
static struct cause count_disk_eviction(struct planner *planner, const struct member *member) {
    const struct pod *evicted = planner->observed->last_evicted;
    struct controller_state *controller = planner->controller;
    int64_t since = GREATER(controller->admission.first_time,
                            planner->status->attempt > 0 ? current_attempt(planner)->start_time : 0);
    if (!evicted || !text_equal(evicted->meta.name, member->name) || !was_evicted_for_disk(evicted) ||
        planner->observed->eviction_time < since || texts_contain(&controller->bound_pods, evicted->meta.uid))
        return NO_CAUSE;
    if (!begins_round(planner, &controller->full_disks, evicted) ||
        controller->full_disks.count < DISK_ROUNDS)
        return NO_CAUSE;
    return cause_of(
        CAUSE_FATAL, REASON_OUT_OF_DISK,
        "%d pods in a row ran out of disk as they loaded their files. Set resources.ephemeralStorage, "
        "so that a node with that much is chosen, or give the job a workspace. Node %s said of pod "
        "%s: %s",
        DISK_ROUNDS, evicted->node, member->name, evicted->disruption_message);
}

static struct cause replace_if_defective(struct planner *planner, const struct member *member) {
    if (!member_is_current(member) || !defect_of(member))
        return NO_CAUSE;
    bool is_replaced = true;
    struct cause cause = NO_CAUSE;
    if (text_equal(defect_of(member), REASON_GPU_LOST))
        cause = count_lost_gpus(planner, member);
    else if (text_equal(defect_of(member), REASON_DISK_FULL))
        cause = count_full_disk(planner, member, &is_replaced);
    if (member->is_bound)
        warn_of_replacement(planner, member);
    if (is_replaced)
        act(planner, DELETE_POD, NULL, &member->pod->meta);
    return cause;
}

struct cause replace_defective_pods(struct planner *planner, const struct members *members) {
    struct cause first = NO_CAUSE;
    FOR_EACH (member, *members) {
        struct cause cause = count_disk_eviction(planner, member);
        if (!cause.reason)
            cause = replace_if_defective(planner, member);
        cause.member = member;
        if (cause.reason && (!first.reason || cause.weight > first.weight))
            first = cause;
    }
    return first;
}
