// Commands that give no sign of life, and helpers that cannot be asked for one.
#include "../plan.h"

#include <inttypes.h>

int64_t unreachable_since(const struct planner *planner, const struct pod *pod,
                          const struct sync_state *sync) {
    if (sync->failing_since || pod->address)
        return sync->failing_since;
    return GREATER(sync->report_time, planner->observed->leading_since); // no call is made, so none fails
}

// By then Kubernetes would have noticed a dead node, and its pod would have been lost with it.
int64_t silent_peer_patience(const struct planner *planner) {
    return SECONDS(planner->config->node_lost_seconds) + planner->config->timeouts.silent_peer;
}

bool helper_is_lost(struct planner *planner, const struct member *member) {
    bool is_called = member->is_bound || (member_is_current(member) && member->sync->failing_since);
    int64_t since = is_called ? unreachable_since(planner, member->pod, member->sync) : 0;
    return since && is_due(planner, since + planner->config->timeouts.helper_lost);
}

// What the pods whose commands run have told of their output.
struct quiet {
    int64_t last_sign;
    int64_t shortest;                 // by the pods' own measure
    int64_t oldest_question;          // to one that can be reached
    const struct member *unreachable; // the latest to become so
    int64_t unreachable_since;
    const struct member *last;
    size_t count;
};

static struct quiet measure_quiet(const struct planner *planner, bool of_deciders) {
    struct quiet quiet = {GREATER(planner->observed->leading_since, current_attempt(planner)->start_time),
                          INT64_MAX, INT64_MAX};
    FOR_EACH (member, planner->members) {
        if (!member->is_bound || !member_is_training(planner, member) || (of_deciders && !member->decides))
            continue;
        const struct report *report = report_on_attempt(planner, member->sync);
        int64_t quiet_for = report ? report->quiet_for : 0;
        int64_t since = unreachable_since(planner, member->pod, member->sync);
        quiet.last = member;
        quiet.count++;
        quiet.last_sign = GREATER(quiet.last_sign, member->sync->report_time - quiet_for);
        if (!since) {
            quiet.shortest = LESSER(quiet.shortest, quiet_for);
            quiet.oldest_question = LESSER(quiet.oldest_question, member->sync->asked_time);
        } else if (since > quiet.unreachable_since) {
            quiet.unreachable = member;
            quiet.unreachable_since = since;
        }
    }
    return quiet;
}

// The pods measure the silence, and each that can be reached must confirm it once it is long enough.
static bool has_lasted(struct planner *planner, const struct quiet *quiet, int64_t timeout) {
    int64_t due = quiet->last_sign + timeout;
    if (!is_due(planner, due))
        return false;
    bool is_confirmed = quiet->shortest >= timeout && quiet->oldest_question >= due - SECONDS(1);
    if (!is_confirmed)
        ask_again_after(planner, due);
    return is_confirmed;
}

// The pod that cannot be asked may be the one that writes, so the job is not charged.
static struct cause doubt_stall(struct planner *planner, const struct quiet *quiet, int64_t timeout) {
    const struct member *member = quiet->unreachable;
    if (!is_due(planner, GREATER(quiet->last_sign + timeout, quiet->unreachable_since) +
                             silent_peer_patience(planner)))
        return NO_CAUSE;
    struct cause cause =
        cause_of(CAUSE_DISRUPTION, REASON_HELPER_UNREACHABLE,
                 "No learner was heard from for stallTimeoutSeconds, and pod %s on node %s never "
                 "answered again.",
                 member->name, member->pod->node);
    cause.member = member;
    return cause;
}

struct cause find_stall(struct planner *planner) {
    int64_t timeout = SECONDS(planner->job->stall_timeout_seconds);
    if (timeout <= 0)
        return NO_CAUSE;
    struct quiet quiet = measure_quiet(planner, false);
    if (!has_lasted(planner, &quiet, timeout))
        return NO_CAUSE;
    if (quiet.unreachable)
        return doubt_stall(planner, &quiet, timeout);
    struct cause cause = cause_of(CAUSE_FAILURE, REASON_STALLED,
                                  "No learner wrote output or a metric for %" PRId64 " s. Look for a hang in "
                                  "the logs, or raise stallTimeoutSeconds.",
                                  timeout / 1000);
    // Ranks wait for each other, so the quiet of several does not tell whose fault it is.
    cause.member = quiet.count == 1 ? quiet.last : NULL;
    return cause;
}

// Its command may have ended long ago. While another pod shows that training goes on, that costs nothing yet.
struct cause find_lost_helper(struct planner *planner) {
    bool deciders_succeeded = deciders_have_succeeded(planner);
    const struct member *lost = NULL;
    FOR_EACH (member, planner->members)
        if (!lost && member->is_bound && member_matters(member, deciders_succeeded) &&
            helper_is_lost(planner, member))
            lost = member;
    if (!lost)
        return NO_CAUSE;
    int64_t timeout = planner->config->timeouts.helper_lost;
    struct quiet quiet = measure_quiet(planner, true);
    if (!has_lasted(planner, &quiet, timeout))
        return NO_CAUSE;
    struct cause cause = cause_of(CAUSE_DISRUPTION, REASON_HELPER_UNREACHABLE,
                                  "The helper of pod %s on node %s could not be reached for %" PRId64
                                  " s, and no other learner showed that training went on.",
                                  lost->name, lost->pod->node, timeout / 1000);
    cause.member = lost;
    return cause;
}
