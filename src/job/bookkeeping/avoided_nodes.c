// status.avoidedNodes, and the guesses that put nodes there.
//
//   guessed ──► an attempt outlasts the fault ──► proven: the node stays, and its retries are given back
//      ├──────► the failure follows the job   ──► the job's own: the node is cleared
//      ├──────► the node is rebooted          ──► repaired: pods only prefer other nodes
//      └──────► no other node takes the pod   ──► given up: the node may be used again
#include "notes.h"

#include <ffdl/job/nodes.h>

#include <string.h>

#define AVOIDED_NODES_KEPT 32
#define PROOF_SECONDS 600

static void drop_avoided_node(struct job_status *status, const char *node) {
    struct avoided_node *avoided = (struct avoided_node *)find_avoided_node(status, node);
    if (!avoided)
        return;
    record_clear(&avoided_node_type, avoided);
    size_t later = (size_t)(status->avoided_nodes.items + --status->avoided_nodes.count - avoided);
    memmove(avoided, avoided + 1, later * sizeof *avoided);
}

// A node's signal may pass, so it takes the place of no guess.
void avoid_node(struct planner *planner, const struct finding *cause) {
    struct job_status *status = planner->status;
    const char *node = cause->member->pod->node;
    const char *reason = reason_of(cause);
    const struct avoided_node *known = find_avoided_node(status, node);
    if (known && !is_guess(reason) && (is_guess(known->reason) || text_equal(known->reason, reason)))
        return;
    drop_avoided_node(status, node);
    if (status->avoided_nodes.count >= AVOIDED_NODES_KEPT)
        drop_avoided_node(status, status->avoided_nodes.items->name);
    const struct node_offer *offer = is_guess(reason) ? find_node(planner->observed, node) : NULL;
    *LIST_APPEND(status->avoided_nodes) = (struct avoided_node){
        text_copy(node), text_copy(reason), text_copy(describe(planner->view, cause).text), planner->now,
        offer ? text_copy(offer->boot_id) : NULL};
}

static void demand_proof(struct planner *planner, int64_t seconds) {
    struct guesses *guesses = &planner->controller->guesses;
    guesses->step = GREATER(guesses->step, planner->status->step);
    guesses->proof_seconds = GREATER(guesses->proof_seconds, GREATER(seconds, PROOF_SECONDS));
}

static void make_guess(struct planner *planner, const struct finding *cause, int64_t proof_seconds) {
    struct guesses *guesses = &planner->controller->guesses;
    avoid_node(planner, cause);
    if (!texts_contain(&guesses->nodes, cause->member->pod->node))
        texts_append(&guesses->nodes, cause->member->pod->node);
    demand_proof(planner, proof_seconds);
    guesses->are_given_up = false;
    withdraw_warning(planner->status, REASON_NO_OTHER_NODE);
}

// Those that are not proven, and have this reason, or any if it is NULL.
static void clear_guessed_nodes(struct planner *planner, const char *reason) {
    FOR_EACH (node, planner->controller->guesses.nodes) {
        const struct avoided_node *avoided = find_avoided_node(planner->status, *node);
        if (avoided && (reason ? text_equal(avoided->reason, reason) : is_guess(avoided->reason)))
            drop_avoided_node(planner->status, *node);
    }
    planner->controller->guesses.retries = 0;
    if (LIST_ALL(avoided, planner->status->avoided_nodes, !is_guess(avoided->reason)))
        withdraw_warning(planner->status, REASON_NO_OTHER_NODE);
}

static void withdraw_suspicion(struct planner *planner) {
    clear_guessed_nodes(planner, REASON_NODE_SUSPECTED);
    planner->controller->guesses.repeats_are_own = true;
}

void note_blamed_node(struct planner *planner, const struct finding *cause) {
    struct guesses *guesses = &planner->controller->guesses;
    if (cause->kind == FOUND_HARDWARE_FAULT || cause->kind == FOUND_NETWORK_FAULT) {
        make_guess(planner, cause, 0);
        guesses->texts++;
    } else if (cause->kind == FOUND_FAULT_OF_RANK || cause->kind == FOUND_FAULT_IN_PLACE) {
        demand_proof(planner, 0);
        guesses->texts++;
    } else if (cause->kind == FOUND_OWN_FAULT) {
        clear_guessed_nodes(planner, NULL);
        demand_proof(planner, 0);
        guesses->texts_are_own = true;
    } else if (cause->kind && !is_guess(reason_of(cause))) {
        avoid_node(planner, cause);
    }
}

void note_repetition(struct planner *planner) {
    struct attempt_record *attempt = current_attempt(planner);
    struct finding failure = diagnose_blamed(planner->view);
    struct finding found = failure.kind ? diagnose_repetition(planner->view, &failure) : NOTHING_FOUND;
    if (found.kind == FOUND_REPEATED_FAILURE) {
        make_guess(planner, &found, 2 * longest_recent_failure(planner->view) / 1000);
        planner->controller->guesses.retries = found.limit;
        text_replace(&attempt->message, describe(planner->view, &found).text);
    } else if (found.kind) {
        withdraw_suspicion(planner);
        record_cause(planner, &found);
        if (text_equal(planner->controller->outcome_reason, attempt->reason))
            conclude(planner, &found);
    }
}

void note_proof(struct planner *planner, bool has_succeeded) {
    struct guesses *guesses = &planner->controller->guesses;
    if (!has_succeeded && !attempt_proves_guesses(planner->view))
        return;
    planner->status->restarts = GREATER(planner->status->restarts - guesses->retries, 0);
    texts_free(&guesses->nodes);
    *guesses = (struct guesses){.are_given_up = guesses->are_given_up};
}

// A reboot is how a GPU is reset, and a part of every repair of the hardware.
void note_repaired_nodes(struct planner *planner) {
    FOR_EACH (node, planner->observed->cleared_nodes)
        drop_avoided_node(planner->status, *node);
    FOR_EACH (avoided, planner->status->avoided_nodes) {
        const struct node_offer *node = !text_is_empty(avoided->boot_id) && !avoided->has_rebooted
                                            ? find_node(planner->observed, avoided->name)
                                            : NULL;
        avoided->has_rebooted |=
            node && !text_is_empty(node->boot_id) && !text_equal(node->boot_id, avoided->boot_id);
    }
}

void give_up_guesses(struct planner *planner) {
    if (planner->controller->guesses.retries > 0)
        withdraw_suspicion(planner);
    autobuffer names = {0};
    FOR_EACH (avoided, planner->status->avoided_nodes)
        if (is_barring_guess(avoided))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", avoided->name);
    planner->controller->guesses.are_given_up = true;
    if (names.length > 0)
        warn(planner, REASON_NO_OTHER_NODE,
             "No other node took the job's pods, so they may go back to those that it avoided: %.600s. %s",
             names.data, reason_named(REASON_NO_OTHER_NODE)->remedy);
}
