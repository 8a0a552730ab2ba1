// When a job that cannot start gives its pods back, so that others get their turn.
#include "../plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REQUEUE_DOUBLINGS 5
#define LONGEST_BACKOFF SECONDS(300) // the kubelet's
#define EVENTS_PATIENCE SECONDS(30)  // for a new operator to list them

// Up to a quarter more, by the job's UID: of two jobs that block each other, one must give way first.
static int64_t staggered(const struct planner *planner, int64_t delay) {
    char digest[SHA256_HEX_SIZE];
    autofree char *seed =
        text_format("%s/%" PRId64, planner->job->meta.uid, planner->controller->admission.placement_failures);
    sha256_hex(digest, seed, strlen(seed));
    digest[2] = '\0';
    return delay + delay * strtol(digest, NULL, 16) / 1024;
}

static const struct pod *find_unplaced_pod(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->pod && !member->pod->node)
            return member->pod;
    return NULL;
}

static void give_pods_back(struct planner *planner, int64_t delay, const char *reason, const char *why,
                           const struct cause *obstacle) {
    struct controller_state *controller = planner->controller;
    controller->admission.retry_time = (planner->now + staggered(planner, delay)) / 1000 * 1000;
    release_place(planner);
    struct cause cause =
        cause_of(CAUSE_PASSING, reason, "%s, so the job gave them back and tries again at %s. %s", why,
                 time_format(controller->admission.retry_time).text, obstacle->message);
    show(planner, PHASE_QUEUED, cause.reason, cause.message);
    enter_stage(planner, STAGE_STARTING);
    remove_sets_but(planner, NULL);
    is_due(planner, controller->admission.retry_time);
}

// A node group replaces a lost machine with no Event, and the other pods hold their copies of the data. Two
// jobs that both waited so might block each other, so that is only for one that is in no other's way.
static bool is_worth_a_node_arrival(const struct planner *planner, const struct arrival *arrival) {
    return arrival->outlook == ARRIVAL_PROMISED ||
           (arrival->outlook == ARRIVAL_UNKNOWN && replaces_lost_pods(&planner->members) &&
            !planner->observed->others_lack_nodes);
}

static bool waits_for_arrival(struct planner *planner, int64_t since, const struct arrival *arrival) {
    int64_t end = since + staggered(planner, planner->config->timeouts.node_arrival);
    if (!is_worth_a_node_arrival(planner, arrival) || is_due(planner, end))
        return false;
    struct cause wait =
        cause_of(CAUSE_PASSING, planner->status->reason, "%.900s The job keeps its other pods until %s.",
                 planner->status->message, time_format(end).text);
    text_replace(&planner->status->message, wait.message);
    return true;
}

// Placed pods hold GPUs that are no use without the others.
bool gives_back_partial_placement(struct planner *planner, const struct cause *obstacle) {
    int64_t since = INT64_MAX;
    size_t placed = 0;
    FOR_EACH (member, planner->members) {
        if (member_is_current(member) && member->pod->node) {
            placed++;
            since = LESSER(since, member->pod->scheduled_time);
        }
    }
    if (placed == 0 || placed == planner->members.count || !obstacle->reason)
        return false;
    // The pod that lacks a place may be a replacement, made long after the others.
    const struct pod *unplaced = find_unplaced_pod(planner);
    if (unplaced)
        since = GREATER(since, unplaced->meta.created);
    else if (obstacle->member ? obstacle->member->pod != NULL : !planner->observed->refusal.code)
        return false;
    if (planner->status->attempt > 0)
        since = GREATER(since, current_attempt(planner)->end_time);
    struct arrival arrival = expect_node(planner, &planner->members);
    int64_t timeout = staggered(planner, SECONDS(planner->config->placement_timeout_seconds));
    if ((unplaced && unplaced->unschedulable && waits_for_arrival(planner, since, &arrival)) ||
        !is_due(planner, GREATER(since + timeout,
                                 planner->observed->leading_since + LESSER(timeout, EVENTS_PATIENCE))))
        return false;

    int64_t delay = planner->config->timeouts.requeue
                    << LESSER(planner->controller->admission.placement_failures, REQUEUE_DOUBLINGS);
    autofree char *why = text_format("Only %zu of %zu pods found a place", placed, planner->members.count);
    struct cause lack = *obstacle;
    if (arrival.outlook == ARRIVAL_REFUSED)
        lack = cause_of(CAUSE_PASSING, obstacle->reason, "%s %s", obstacle->message, arrival.cause.message);
    give_pods_back(planner, delay, REASON_PARTLY_PLACED, why, &lack);
    planner->controller->admission.placement_failures++;
    return true;
}

static bool holds_a_node(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member_is_current(member) && member->pod->node)
            return true;
    return false;
}

// A store that throttles is complained of while the files keep coming. A helper that is killed for memory
// moves the same files on each try.
static bool makes_headway(struct planner *planner) {
    int64_t probation = planner->config->timeouts.idle_pods / 2;
    FOR_EACH (member, planner->members)
        if (moves_files(planner, member->sync) &&
            (!member->pod->helper_ran_out_of_memory ||
             (member->pod->helper_is_running && is_due(planner, member->pod->helper_start_time + probation))))
            return true;
    return false;
}

bool waits_for_a_node(const struct cause *obstacle) {
    return obstacle->member && obstacle->member->pod && !obstacle->member->pod->node;
}

// A cause is out of sight while each new try runs, so the clock stops only after a calm spell.
static void time_idleness(struct planner *planner, const struct cause *obstacle) {
    const struct job_status *shown = &planner->job->status;
    int64_t *since = &planner->controller->idle_time;
    bool shows_the_same = text_equal(shown->reason, planner->status->reason);
    bool is_over =
        obstacle->reason
            ? !holds_a_node(planner) && (!shows_the_same || waits_for_a_node(obstacle))
            : *since && shows_the_same && is_due(planner, shown->controller.reason_time + LONGEST_BACKOFF);
    if (is_over || makes_headway(planner))
        *since = 0;
    else if (!*since && obstacle->reason && holds_a_node(planner))
        *since = planner->now;
}

// Whatever else keeps the commands from starting, other jobs get their turn at the GPUs.
void give_back_idle_pods(struct planner *planner, const struct cause *obstacle) {
    time_idleness(planner, obstacle);
    if (!planner->controller->idle_time || !obstacle->reason || !holds_a_node(planner))
        return;
    planner->has_idle_pods = obstacle_has_persisted(planner, obstacle);
    int64_t since = GREATER(planner->controller->idle_time, planner->observed->leading_since);
    if (!is_due(planner, since + planner->config->timeouts.idle_pods))
        return;
    int seconds = (int)(planner->config->timeouts.idle_pods / 1000);
    bool in_minutes = seconds > 60 && seconds % 60 == 0;
    autofree char *why = text_format("Its pods have been idle for %d %s", in_minutes ? seconds / 60 : seconds,
                                     in_minutes ? "minutes" : "s");
    give_pods_back(planner, planner->config->timeouts.requeue, obstacle->reason, why, obstacle);
}

// It has no GPU, but the job's place in its queue stands for some.
void give_back_lost_load_pod(struct planner *planner, const struct member *load,
                             const struct cause *obstacle) {
    if (obstacle->reason && helper_is_lost(planner, load))
        give_pods_back(planner, planner->config->timeouts.requeue, obstacle->reason,
                       "None of its pods could be reached", obstacle);
}
