// Pods that can run no attempt are replaced, and new ones that keep meeting the same fault end the job.
#include "stages.h"

#define DISK_ROUNDS 4

// Pods that were made together fail together, so only one that is newer than the last count adds to it.
static bool begins_round(const struct planner *planner, struct failed_rounds *rounds, const struct pod *pod) {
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
static struct finding count_lost_gpus(struct planner *planner, const struct member *member) {
    struct failed_rounds *rounds = &planner->controller->gpu_losses;
    if (!member->is_bound && begins_round(planner, rounds, member->pod))
        planner->status->disruptions++;
    if (rounds->count > planner->config->max_disruptions)
        return (struct finding){FOUND_MANY_GPU_LOSSES, member, .number = rounds->count,
                                .because = FOUND_GPU_LOST};
    return (struct finding){FOUND_GPU_LOST, member, .certainty = PROVISIONAL};
}

static struct finding count_full_disk(struct planner *planner, const struct member *member) {
    struct failed_rounds *rounds = &planner->controller->full_disks;
    begins_round(planner, rounds, member->pod);
    return (struct finding){rounds->count < DISK_ROUNDS ? FOUND_DISK_FULL : FOUND_MANY_FULL_DISKS, member,
                            .evidence = text_or(member->sync->report.trouble.message, "its disk is full"),
                            .number = rounds->count, .limit = DISK_ROUNDS};
}

static struct finding count_disk_eviction(struct planner *planner, const struct member *member) {
    const struct pod *evicted = evicted_before_start(planner->view, member);
    struct failed_rounds *rounds = &planner->controller->full_disks;
    if (!evicted || !was_evicted_for_disk(evicted) || !begins_round(planner, rounds, evicted) ||
        rounds->count < DISK_ROUNDS)
        return NOTHING_FOUND;
    return (struct finding){FOUND_MANY_DISK_EVICTIONS,
                            member,
                            evicted,
                            .evidence = evicted->disruption_message,
                            .limit = DISK_ROUNDS,
                            .certainty = FINAL};
}

// The node may be full only for now, and the next pod may land on a larger one. Each waits four times as
// long.
static bool has_waited_for_room(struct planner *planner, const struct pod *pod) {
    int64_t pause = planner->config->timeouts.requeue
                    << 2 * GREATER(planner->controller->full_disks.count - 1, 0);
    return is_due(planner->view, GREATER(pod->meta.created, pod->helper_start_time) + pause);
}

static struct finding replace_if_defective(struct planner *planner, const struct member *member) {
    const char *defect = member->sync->report.defect;
    if (!member_is_current(member) || text_is_empty(defect))
        return NOTHING_FOUND;
    struct finding finding = text_equal(defect, REASON_GPU_LOST)    ? count_lost_gpus(planner, member)
                             : text_equal(defect, REASON_DISK_FULL) ? count_full_disk(planner, member)
                                                                    : NOTHING_FOUND;
    if (member->is_bound)
        warn_of_replacement(planner, member);
    if (finding.kind != FOUND_DISK_FULL || has_waited_for_room(planner, member->pod))
        act(planner, DELETE_POD, NULL, &member->pod->meta);
    return finding;
}

struct finding replace_defective_pods(struct planner *planner, const struct members *members) {
    struct finding first = NOTHING_FOUND;
    FOR_EACH (member, *members) {
        struct finding eviction = count_disk_eviction(planner, member);
        first = weightier(first, eviction.kind ? eviction : replace_if_defective(planner, member));
    }
    return first;
}
