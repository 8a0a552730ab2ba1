// Whether a node is on its way for the pods that the scheduler could not place.
#include "../plan.h"

// The cluster autoscaler's Event, and Karpenter's.
static bool is_promise(const char *reason) {
    return text_equal(reason, "TriggeredScaleUp") || text_equal(reason, "Nominated");
}

// Karpenter shares its reason with the scheduler.
bool event_tells_of_scale_up(const char *reason, const char *message) {
    return is_promise(reason) || text_equal(reason, "NotTriggerScaleUp") ||
           (text_equal(reason, "FailedScheduling") && text_starts_with(message, "Failed to schedule pod"));
}

bool replaces_lost_pods(const struct members *members) {
    FOR_EACH (member, *members)
        if (member->is_bound && member_is_current(member))
            return true;
    return false;
}

static bool lacks_room(const struct member *member) {
    return member_is_current(member) && !member->pod->node && member->pod->unschedulable;
}

// A promise lapses, but not before placed pods have had their staggered time.
static bool stands(struct planner *planner, int64_t time) {
    return !is_due(planner, time + planner->config->timeouts.node_arrival * 5 / 4);
}

static struct arrival promise(const struct member *member, struct cause cause) {
    cause.member = member;
    return (struct arrival){ARRIVAL_PROMISED, cause};
}

static struct arrival promise_by_event(const struct member *member, const struct observed_event *event) {
    return promise(member, cause_of(CAUSE_PASSING, REASON_WAITING_FOR_NODE,
                                    "Pod %s waits for a node that an autoscaler is adding (%.600s).",
                                    member->name, event->message));
}

static struct arrival expect_for(struct planner *planner, const struct member *member, bool is_replacement) {
    const struct pod *pod = member->pod;
    const struct observed_event *event = member->scale_up;
    if (pod->nominated_node && stands(planner, pod->meta.created))
        return promise(member, cause_of(CAUSE_PASSING, REASON_WAITING_FOR_NODE,
                                        "Pod %s waits for node %s, for which it has been nominated.",
                                        member->name, pod->nominated_node));
    if (event && !is_promise(event->reason))
        return (struct arrival){ARRIVAL_REFUSED,
                                cause_of(CAUSE_PASSING, NULL, "The autoscaler says: %s", event->message)};
    if (event && stands(planner, event->time))
        return promise_by_event(member, event);
    if (pod->has_provisioning && is_replacement)
        return (struct arrival){
            ARRIVAL_REFUSED,
            cause_of(CAUSE_PASSING, NULL, "Only a new ProvisioningRequest brings another node.")};
    if (pod->has_provisioning && stands(planner, pod->meta.created))
        return promise(member, cause_of(CAUSE_PASSING, REASON_WAITING_FOR_NODE,
                                        "Pod %s waits for a node of its ProvisioningRequest.", member->name));
    return (struct arrival){ARRIVAL_UNKNOWN};
}

// Karpenter limits the rate of its Events, and the cluster autoscaler says nothing to a pod that fits a node
// which is coming anyway. So what a pod of the same wait was told holds for those that were told nothing.
static struct arrival expect_as_for_others(struct planner *planner, const struct members *members,
                                           const struct member *waiting) {
    FOR_EACH (member, *members)
        if (!member->is_bound && member->scale_up && is_promise(member->scale_up->reason) &&
            stands(planner, member->scale_up->time))
            return promise_by_event(waiting, member->scale_up);
    return (struct arrival){ARRIVAL_UNKNOWN};
}

struct arrival expect_node(struct planner *planner, const struct members *members) {
    bool is_replacement = replaces_lost_pods(members);
    const struct member *first = NULL;
    struct arrival known = {ARRIVAL_UNKNOWN};
    FOR_EACH (member, *members) {
        if (!lacks_room(member))
            continue;
        if (!first)
            act(planner, LIST_SCALE_UPS, NULL, NULL);
        first = first ? first : member;
        struct arrival arrival = expect_for(planner, member, is_replacement);
        if (arrival.outlook == ARRIVAL_PROMISED)
            return arrival;
        if (known.outlook == ARRIVAL_UNKNOWN)
            known = arrival;
    }
    return first && known.outlook == ARRIVAL_UNKNOWN ? expect_as_for_others(planner, members, first) : known;
}
