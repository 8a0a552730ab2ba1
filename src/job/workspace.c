// What follows when someone deletes the claim that the operator made for a job's workspace.
#include "plan.h"

#define WAY_ON "To go on, apply a job with a new name, whose checkpoint.from names this one."

void note_workspace(struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    if (claim && !planner->ledger->workspace_uid)
        planner->ledger->workspace_uid = text_copy(claim->meta.uid);
}

static bool is_gone(const struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    const char *filled = planner->ledger->workspace_uid;
    return planner->job->workspace_claim && filled && !(claim && text_equal(claim->meta.uid, filled));
}

// It stays for as long as pods use it, but no new pod can.
static bool is_going(const struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    return claim && claim->meta.deletion_time;
}

// A new workspace starts empty, so its uploads would replace the checkpoints and logs that the bucket has.
static bool has_uploaded(const struct planner *planner) {
    return planner->job->store_group.replicas > 0 && planner->status->attempt > 0;
}

struct cause warn_of_deleted_workspace(const struct planner *planner) {
    if (!is_gone(planner) && !is_going(planner))
        return NO_CAUSE;
    return cause_of(CAUSE_PASSING, REASON_WORKSPACE_DELETED,
                    "Claim %s, the job's workspace, %s. Copy out what you need. %s",
                    planner->job->workspace_claim,
                    is_going(planner) ? "was deleted, and its files go when the pods do"
                                      : "is gone, unless it only needs its label " LABEL_JOB_UID " back",
                    has_uploaded(planner) ? "The job fails when this attempt ends. " WAY_ON
                                          : "Then suspend and resume the job to start on a new one.");
}

struct cause find_endangered_results(const struct planner *planner) {
    if (!has_uploaded(planner) || (!is_gone(planner) && !is_going(planner)))
        return NO_CAUSE;
    return cause_of(
        CAUSE_FATAL, REASON_WORKSPACE_DELETED,
        "Claim %s, the job's workspace, was deleted, replaced or relabelled, and a fresh start would "
        "overwrite the checkpoints in %s. " WAY_ON,
        planner->job->workspace_claim, planner->job->results_location);
}

bool give_up_deleted_workspace(struct planner *planner, const char *phase) {
    if (!is_gone(planner) && !is_going(planner))
        return false;
    planner->ledger->workspace_loaded = false;
    if (remove_sets_but(planner, NULL) && !is_going(planner)) {
        text_replace(&planner->ledger->workspace_uid, NULL);
        is_due(planner, planner->now + 1);
    }
    struct cause cause = cause_of(CAUSE_PASSING, REASON_WORKSPACE_DELETED,
                                  "Claim %s, the job's workspace, was deleted with its files. The job starts "
                                  "on a new one once no pod uses the old.",
                                  planner->job->workspace_claim);
    show(planner, phase, cause.reason, cause.message);
    return true;
}

struct cause find_lost_results(const struct planner *planner, const struct member *store) {
    bool is_mounted = member_is_current(store) && store->pod->helper_is_running;
    if (!is_gone(planner) && (!is_going(planner) || is_mounted))
        return NO_CAUSE;
    return cause_of(
        CAUSE_FATAL, REASON_STORE_FAILED,
        "Claim %s, the job's workspace, was deleted before the last results were uploaded. " WAY_ON,
        planner->job->workspace_claim);
}
