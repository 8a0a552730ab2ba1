// The claim of a job's workspace: whether it is bound, and what follows when the operator's own is deleted.
#include "../plan.h"

#define WAY_ON "To go on, apply a job with a new name, whose checkpoint.from names this one."

enum binding workspace_binding(struct planner *planner) {
    if (planner->job->named_claim) {
        act(planner, LIST_CLAIM, NULL, NULL);
        return planner->observed->named_claim;
    }
    const struct child *claim = planner->observed->workspace_claim;
    return !claim ? BINDING_UNKNOWN : claim->is_bound ? BINDING_DONE : BINDING_PENDING;
}

void note_workspace(struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    if (claim && !planner->controller->workspace_uid)
        planner->controller->workspace_uid = text_copy(claim->meta.uid);
}

static bool is_gone(const struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    const char *filled = planner->controller->workspace_uid;
    return planner->job->workspace_claim && filled && !(claim && text_equal(claim->meta.uid, filled));
}

// It stays for as long as pods use it, but no new pod can.
static bool is_going(const struct planner *planner) {
    const struct child *claim = planner->observed->workspace_claim;
    return claim && claim->meta.deletion_time;
}

struct cause warn_of_deleted_workspace(const struct planner *planner) {
    if (!is_gone(planner) && !is_going(planner))
        return NO_CAUSE;
    return cause_of(CAUSE_PASSING, REASON_WORKSPACE_DELETED,
                    "Claim %s, the job's workspace, %s. Copy out what you need. Then suspend and resume the "
                    "job to start on a new one.",
                    planner->job->workspace_claim,
                    is_going(planner) ? "was deleted, and its files go when the pods do"
                                      : "is gone, unless it only needs its label " LABEL_JOB_UID " back");
}

// Checkpoints on a volume of results were never in the workspace, and committed ones come back from a bucket.
static void warn_of_lost_checkpoints(struct planner *planner) {
    const struct job *job = planner->job;
    bool has_bucket = job->store_group.replicas > 0;
    if (planner->status->attempt == 0 || (has_bucket && planner->status->checkpoint.generation))
        return;
    if (has_bucket)
        warn(planner, REASON_CHECKPOINT_LOST,
             "Claim %s, the job's workspace, was deleted before a checkpoint was known to be committed. The "
             "job goes on from whatever %s holds, which may be nothing.",
             job->workspace_claim, job->results_location);
    else if (!job->results_source)
        warn(
            planner, REASON_CHECKPOINT_LOST,
            "Claim %s, the job's workspace, was deleted with whatever checkpoints it held, so the job starts "
            "again from the beginning. Set spec.results to keep them elsewhere.",
            job->workspace_claim);
}

bool give_up_deleted_workspace(struct planner *planner, const char *phase) {
    if (!is_gone(planner) && !is_going(planner))
        return false;
    planner->controller->workspace_loaded = false;
    warn_of_lost_checkpoints(planner);
    if (remove_sets_but(planner, NULL) && !is_going(planner)) {
        text_replace(&planner->controller->workspace_uid, NULL);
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
