// Keeps a job's pods off bad nodes. A StatefulSet is OnDelete, so a patch of its template's affinity touches
// no pod that exists. A pod that is in the wrong place is deleted once its set has the patch.
#include "stages.h"

#include <ffdl/job/manifests.h>
#include <ffdl/job/nodes.h>

static bool take_if_other(struct texts *kept, struct texts *next) {
    bool is_same = kept->count == next->count && LIST_ALL(node, *next, texts_contain(kept, *node));
    if (is_same)
        return false;
    texts_free(kept);
    *kept = *next;
    *next = (struct texts){0};
    return true;
}

bool is_misplaced(const struct planner *planner, const struct member *member) {
    return diagnose_misplacement(planner->view, member).kind != FOUND_NOTHING;
}

static bool needs_new_pod(const struct planner *planner, const struct member *member) {
    return !member_is_current(member) || is_misplaced(planner, member);
}

bool choose_barred_nodes(struct planner *planner, const struct members *members) {
    autotexts barred = {0};
    list_barred_nodes(&barred, planner->view, members);
    return take_if_other(&planner->controller->barred_nodes, &barred);
}

// Other jobs' nodes come and go all the time, and matter only when a pod is to be made.
void steer_new_pods(struct planner *planner, const struct members *members) {
    struct controller_state *controller = planner->controller;
    if (choose_barred_nodes(planner, members) || LIST_ANY(member, *members, needs_new_pod(planner, member))) {
        autotexts shunned = {0};
        list_shunned_nodes(&shunned, planner->view, &controller->barred_nodes);
        take_if_other(&controller->shunned_nodes, &shunned);
    }
    autofree char *digest = digest_avoidance(controller);
    FOR_EACH (member, *members) {
        const struct child *set = member->set;
        if (set && !set->meta.deletion_time && !set_is_outdated(planner->view, set) &&
            !planner->job->invalid && !text_equal(set->avoidance, digest))
            act(planner, STEER_SET, member->group, &set->meta);
    }
}

// Kueue's topology-aware scheduling gives each pod its node, and a replacement the same one.
bool kueue_places_pods(const struct planner *planner) {
    return text_contains(planner->controller->admission.placement, "schedulingGates");
}

void limit_wait_on_guesses(struct planner *planner, bool may_get_node) {
    // An autoscaler that adds a node says so within seconds.
    int64_t patience = may_get_node ? planner->config->timeouts.node_arrival
                                    : SECONDS(planner->config->placement_timeout_seconds) / 4;
    int64_t since =
        GREATER(latest_attempt(planner->view)->end_time, planner->controller->admission.first_time);
    if (keeps_off_guesses(planner->status) && is_due(planner->view, since + patience))
        give_up_guesses(planner);
}

static bool finds_no_room(const struct member *member) {
    return member_is_current(member) && !member->pod->node && member->pod->unschedulable &&
           !text_contains(member->pod->unschedulable, "scheduling gates");
}

static bool has_waited_for_autoscaler(const struct planner *planner, const struct member *waiting) {
    return is_due(planner->view,
                  waiting->pod->meta.created + SECONDS(planner->config->placement_timeout_seconds) / 4);
}

// The scheduler tells of resources only for the nodes that a pod's affinity allows.
static void give_up_hopeless_guesses(struct planner *planner, const struct members *members) {
    const struct member *waiting = LIST_FIND(member, *members, finds_no_room(member));
    if (!waiting || !keeps_off_guesses(planner->status))
        return;
    struct finding arrival = expect_node(planner->view, members);
    bool is_busy = text_contains(waiting->pod->unschedulable, "Insufficient");
    if (has_waited_for_autoscaler(planner, waiting))
        limit_wait_on_guesses(planner, is_busy || promises_node(&arrival));
}

// A pod that no node takes has no choice to make, and many releases of Karpenter add no node for one that
// prefers anything of a node's name.
static void give_up_preferences(struct planner *planner, const struct members *members) {
    struct controller_state *controller = planner->controller;
    const struct member *waiting = LIST_FIND(member, *members, finds_no_room(member));
    if (!waiting || controller->shunned_nodes.count == 0)
        return;
    struct finding arrival = expect_node(planner->view, members);
    if (has_waited_for_autoscaler(planner, waiting) && !promises_node(&arrival)) {
        controller->shuns_none = true;
        texts_free(&controller->shunned_nodes);
    }
}

static void avoid_their_nodes(struct planner *planner, const struct members *members) {
    FOR_EACH (member, *members) {
        struct finding cause = diagnose_misplacement(planner->view, member);
        if (cause.kind && cause.kind != FOUND_VERBATIM && cause.kind != FOUND_NODE_EXCLUDED)
            avoid_node(planner, &cause);
    }
}

static struct finding replace_misplaced_pods(struct planner *planner, const struct members *members) {
    struct finding first = NOTHING_FOUND;
    give_up_preferences(planner, members);
    steer_new_pods(planner, members);
    autofree char *avoidance = digest_avoidance(planner->controller);
    autofree char *barred = digest_barred_nodes(planner->controller);
    FOR_EACH (member, *members) {
        struct finding cause = diagnose_misplacement(planner->view, member);
        bool waits_in_vain = finds_no_room(member) && !text_equal(member->pod->barred_nodes, barred);
        if (cause.kind && member->is_bound)
            warn_of_replacement(planner, member);
        if ((cause.kind || waits_in_vain) && text_equal(member->set->avoidance, avoidance))
            act(planner, DELETE_POD, NULL, &member->pod->meta);
        first = first.kind ? first : cause;
    }
    first.certainty = PROVISIONAL;
    return first;
}

struct finding move_misplaced_pods(struct planner *planner, const struct members *members) {
    avoid_their_nodes(planner, members);
    give_up_hopeless_guesses(planner, members);
    return replace_misplaced_pods(planner, members);
}

// The job can do without them, so they never go back to a node that it has left.
void move_misplaced_spares(struct planner *planner) {
    const struct members *spares = &planner->view->spares;
    if (spares->count == 0 || kueue_places_pods(planner))
        return;
    avoid_their_nodes(planner, spares);
    replace_misplaced_pods(planner, spares);
}
