// Commands that give no sign of life, and helpers that cannot be asked for one.
#include "rules.h"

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

static struct quiet measure_quiet(const struct view *view, bool of_deciders) {
    struct quiet quiet = {GREATER(view->observed->leading_since, latest_attempt(view)->start_time), INT64_MAX,
                          INT64_MAX};
    FOR_EACH (member, view->members) {
        if (!member->is_bound || !member_is_training(view, member) || (of_deciders && !member->decides))
            continue;
        const struct report *report = report_on_attempt(view, member->sync);
        int64_t quiet_for = report ? report->quiet_for : 0;
        int64_t since = unreachable_since(view, member->pod, member->sync);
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
static bool has_lasted(const struct view *view, const struct quiet *quiet, int64_t timeout) {
    int64_t due = quiet->last_sign + timeout;
    if (!is_due(view, due))
        return false;
    bool is_confirmed = quiet->shortest >= timeout && quiet->oldest_question >= due - SECONDS(1);
    if (!is_confirmed)
        ask_again_after(view, due);
    return is_confirmed;
}

struct finding diagnose_stall(const struct view *view) {
    int64_t timeout = SECONDS(view->job->stall_timeout_seconds);
    if (timeout <= 0)
        return NOTHING_FOUND;
    struct quiet quiet = measure_quiet(view, false);
    if (!has_lasted(view, &quiet, timeout))
        return NOTHING_FOUND;
    // Ranks wait for each other, so the quiet of several does not tell whose fault it is.
    if (!quiet.unreachable)
        return (struct finding){FOUND_STALL, quiet.count == 1 ? quiet.last : NULL, .number = timeout / 1000};
    // The pod that cannot be asked may be the one that writes, so the job is not charged.
    int64_t since = GREATER(quiet.last_sign + timeout, quiet.unreachable_since);
    return is_due(view, since + silent_peer_patience(view))
               ? (struct finding){FOUND_SILENT_STALL, quiet.unreachable}
               : NOTHING_FOUND;
}

// Its command may have ended long ago. While another pod shows that training goes on, that costs nothing yet.
struct finding diagnose_lost_helper(const struct view *view) {
    bool deciders_succeeded = deciders_have_succeeded(view);
    const struct member *lost = LIST_FIND(member, view->members,
                                          member->is_bound && member_matters(member, deciders_succeeded) &&
                                              helper_is_lost(view, member));
    if (!lost)
        return NOTHING_FOUND;
    int64_t timeout = view->config->timeouts.helper_lost;
    struct quiet quiet = measure_quiet(view, true);
    if (!has_lasted(view, &quiet, timeout))
        return NOTHING_FOUND;
    return (struct finding){FOUND_HELPER_LOST, lost, .number = timeout / 1000};
}
