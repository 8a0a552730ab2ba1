// Whether a node is on its way for the pods that the scheduler could not place.
#include "rules.h"

bool replaces_lost_pods(const struct members *members) {
    return LIST_ANY(member, *members, member->is_bound && member_is_current(member));
}

static bool lacks_room(const struct member *member) {
    return member_is_current(member) && !member->pod->node && member->pod->unschedulable;
}

// A promise lapses, but not before placed pods have had their staggered time.
static bool promise_holds(const struct view *view, int64_t time) {
    return !is_due(view, time + view->config->timeouts.node_arrival * 5 / 4);
}

static struct finding expect_for(const struct view *view, const struct member *member, bool is_replacement) {
    const struct pod *pod = member->pod;
    const struct observed_event *event = member->scale_up;
    if (pod->nominated_node && promise_holds(view, pod->meta.created))
        return (struct finding){FOUND_NODE_NOMINATED, member, .name = pod->nominated_node};
    if (event && !event_promises_node(event->reason))
        return (struct finding){FOUND_NO_SCALE_UP, member, .evidence = event->message};
    if (event && promise_holds(view, event->time))
        return (struct finding){FOUND_SCALE_UP, member, .evidence = event->message};
    if (pod->has_provisioning && is_replacement)
        return (struct finding){FOUND_PROVISIONING_SPENT, member};
    if (pod->has_provisioning && promise_holds(view, pod->meta.created))
        return (struct finding){FOUND_PROVISIONING, member};
    return NOTHING_FOUND;
}

// Karpenter limits the rate of its Events, and the cluster autoscaler says nothing to a pod that fits a node
// which is coming anyway. So what a pod of the same wait was told holds for those that were told nothing.
static struct finding expect_as_for_others(const struct view *view, const struct members *members,
                                           const struct member *waiting) {
    FOR_EACH (member, *members)
        if (!member->is_bound && member->scale_up && event_promises_node(member->scale_up->reason) &&
            promise_holds(view, member->scale_up->time))
            return (struct finding){FOUND_SCALE_UP, waiting, .evidence = member->scale_up->message};
    return NOTHING_FOUND;
}

bool promises_node(const struct finding *arrival) {
    return arrival->kind == FOUND_NODE_NOMINATED || arrival->kind == FOUND_SCALE_UP ||
           arrival->kind == FOUND_PROVISIONING;
}

struct finding expect_node(const struct view *view, const struct members *members) {
    bool is_replacement = replaces_lost_pods(members);
    const struct member *first = NULL;
    struct finding known = NOTHING_FOUND;
    FOR_EACH (member, *members) {
        if (!lacks_room(member))
            continue;
        view->questions->scale_ups = true;
        first = first ? first : member;
        struct finding arrival = expect_for(view, member, is_replacement);
        if (promises_node(&arrival))
            return arrival;
        if (!known.kind)
            known = arrival;
    }
    return first && !known.kind ? expect_as_for_others(view, members, first) : known;
}
