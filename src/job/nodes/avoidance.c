// The nodes that a job's new pods are to keep off. A barred one is ruled out by their required affinity, and
// a shunned one by their preferred. Karpenter adds no node for a pod that requires anything of a node's name,
// so a node with a signal is only shunned until it proves to be in the way: a pod that lands there is
// replaced. For the same reason, no node is named that the cluster is known not to have.
#include <ffdl/job/nodes.h>

#define SHUNNED_LIMIT 100

bool is_guess(const char *reason) {
    return !text_equal(reason, REASON_NODE_UNHEALTHY) && !text_equal(reason, REASON_NODE_LEAVING);
}

bool is_barring_guess(const struct avoided_node *avoided) {
    return is_guess(avoided->reason) && !avoided->has_rebooted;
}

const struct avoided_node *find_avoided_node(const struct job_status *status, const char *node) {
    return LIST_FIND(avoided, status->avoided_nodes, text_equal(avoided->name, node));
}

bool keeps_off_guesses(const struct job_status *status) {
    return !status->controller.guesses.are_given_up &&
           LIST_ANY(avoided, status->avoided_nodes, is_barring_guess(avoided));
}

static bool is_guessed_bad(const struct job_status *status, const struct avoided_node *avoided) {
    return avoided && is_barring_guess(avoided) && !status->controller.guesses.are_given_up;
}

struct finding diagnose_misplacement(const struct view *view, const struct member *member) {
    if (!member_is_current(member) || !member->pod->node || member->group->has_node_name)
        return NOTHING_FOUND;
    if (texts_contain(&view->job->excluded_nodes, member->pod->node))
        return (struct finding){FOUND_NODE_EXCLUDED, member};
    const struct avoided_node *avoided = find_avoided_node(view->status, member->pod->node);
    if (!is_guessed_bad(view->status, avoided))
        return diagnose_node(view, member);
    return (struct finding){FOUND_VERBATIM, member, .evidence = avoided->message, .reason = avoided->reason};
}

static bool may_exist(const struct view *view, const char *node) {
    const struct observed *observed = view->observed;
    return observed->node_listing.state != LISTED || observed->nodes.count == 0 || find_node(observed, node);
}

static void add_once(struct texts *nodes, const struct view *view, const char *node) {
    if (!texts_contain(nodes, node) && may_exist(view, node))
        texts_append(nodes, node);
}

static void bar_if_signalled(struct texts *nodes, const struct view *view, const char *node) {
    if (find_node_signal(view->observed, node))
        add_once(nodes, view, node);
}

// A pod that leaves a node makes room there for its own replacement, unless a notice has tainted that node.
void list_barred_nodes(struct texts *nodes, const struct view *view, const struct members *members) {
    FOR_EACH (node, view->status->controller.barred_nodes)
        if (view->observed->node_listing.state == LISTING || find_node_signal(view->observed, *node) ||
            texts_contain(&view->job->excluded_nodes, *node) ||
            is_guessed_bad(view->status, find_avoided_node(view->status, *node)))
            add_once(nodes, view, *node);
    FOR_EACH (node, view->job->excluded_nodes)
        add_once(nodes, view, *node);
    FOR_EACH (avoided, view->status->avoided_nodes) {
        if (is_guessed_bad(view->status, avoided))
            add_once(nodes, view, avoided->name);
        else if (!text_equal(avoided->reason, REASON_NODE_LEAVING))
            bar_if_signalled(nodes, view, avoided->name);
    }
    FOR_EACH (member, *members)
        if (!member->is_bound && member_is_current(member) && member->pod->node)
            bar_if_signalled(nodes, view, member->pod->node);
}

static void shun(struct texts *nodes, const struct view *view, const struct texts *barred, const char *node) {
    if (nodes->count < SHUNNED_LIMIT && !texts_contain(barred, node))
        add_once(nodes, view, node);
}

void list_shunned_nodes(struct texts *nodes, const struct view *view, const struct texts *barred) {
    if (view->status->controller.shuns_none)
        return;
    FOR_EACH (avoided, view->status->avoided_nodes)
        shun(nodes, view, barred, avoided->name);
    FOR_EACH (signal, view->observed->node_signals)
        if (!signal->is_widespread)
            shun(nodes, view, barred, signal->node);
    FOR_EACH (node, view->observed->suspected_nodes)
        shun(nodes, view, barred, *node);
}
