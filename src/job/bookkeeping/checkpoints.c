// Generations of checkpoints, as the operator sees them. The helpers commit them and choose which to restore;
// the operator shows what they report, and tells them when to go back.
//
//   on trial ── fails ──► rejected ── the older one fails too ──► reinstated
//
// A generation is on trial until an attempt has made progress from it. A failure on trial costs no restart,
// and before the next such one the job must have made progress or spent a restart.
#include "notes.h"

#include <inttypes.h>

static void note_latest_checkpoint(struct job_status *status, const struct checkpoint_report *report) {
    if (report->time && report->generation > status->checkpoint.generation)
        status->checkpoint = (struct checkpoint_status){report->generation, report->time,    report->step,
                                                        report->bytes,      report->attempt, report->elapsed};
}

static void reset_latest_checkpoint(struct planner *planner) {
    planner->status->checkpoint = (struct checkpoint_status){0};
    FOR_EACH (member, planner->members)
        note_latest_checkpoint(planner->status, &member->sync->report.checkpoint);
}

// status.checkpoint falls back when a kill turns out to have cut its save short.
void note_final_checkpoint(struct planner *planner) {
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (!report || !report->stored || !report->checkpoint.has_restored)
            return;
    }
    reset_latest_checkpoint(planner);
}

void note_checkpoint(struct planner *planner, const struct report *report) {
    struct controller_state *controller = planner->controller;
    note_latest_checkpoint(planner->status, &report->checkpoint);
    if (report->checkpoint.has_progressed)
        controller->trial_generation = controller->restore.rejected = controller->restore.reinstated = 0;
}

static int64_t restored_by(const struct member *member) {
    return member->sync->report.checkpoint.restored;
}

// A save that was cut short explains a step back, but neither a start from nothing, nor one on a node that
// may never have had the files.
static bool has_asked_for(const struct planner *planner, int64_t older) {
    const struct restoration *hints = &planner->controller->restore;
    return hints->rejected || (hints->was_cut_short && older > 0 && !planner->job->has_host_results);
}

static void warn_of_loss(struct planner *planner, const struct member *oldest, const struct member *newest) {
    const struct job_status *status = planner->status;
    const char *advice =
        planner->job->has_host_results
            ? " A hostPath stays on its node; keep results in a bucket, on a claim or on NFS."
            : "";
    autofree char *ahead = name_pod(planner->view, newest->name);
    autofree char *behind = name_pod(planner->view, oldest->name);
    if (restored_by(oldest) != restored_by(newest))
        warn(planner, REASON_CHECKPOINT_LOST,
             "Attempt %" PRId64 " began from generation %" PRId64
             " of the checkpoints in pod %s, but from %" PRId64 " in pod %s.%s",
             status->attempt, restored_by(newest), ahead, restored_by(oldest), behind, advice);
    else if (restored_by(oldest) < status->checkpoint.generation &&
             !has_asked_for(planner, restored_by(oldest)))
        warn(planner, REASON_CHECKPOINT_LOST,
             "Attempt %" PRId64 " began from generation %" PRId64 " of the checkpoints, although %" PRId64
             " had been committed: that one was out of reach or cut short.%s",
             status->attempt, restored_by(oldest), status->checkpoint.generation, advice);
}

void note_restoration(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    const struct member *oldest = NULL;
    const struct member *newest = NULL;
    FOR_EACH (member, planner->members) {
        const struct checkpoint_report *report = &member->sync->report.checkpoint;
        if (!report->has_restored)
            continue;
        oldest = oldest && restored_by(oldest) <= report->restored ? oldest : member;
        newest = newest && restored_by(newest) >= report->restored ? newest : member;
        if (report->is_on_trial && !controller->restore.rejected &&
            report->restored != controller->spared_generation)
            controller->trial_generation = report->restored;
    }
    if (oldest) {
        warn_of_loss(planner, oldest, newest);
        current_attempt(planner)->restored_generation = text_format("%" PRId64, restored_by(oldest));
        reset_latest_checkpoint(planner);
    }
    controller->restore.was_cut_short = false;
}

// Progress that is only reported as the pods stop still ends the trial, and cancels the reinstatement.
bool defer_failure(struct planner *planner) {
    struct restoration *hints = &planner->controller->restore;
    if (hints->rejected) {
        hints->reinstated = hints->rejected;
        hints->rejected = 0;
    }
    return planner->controller->trial_generation != 0;
}

bool reject_generation(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    if (!controller->trial_generation)
        return false;
    controller->restore.rejected = controller->trial_generation;
    controller->restore.reinstated = 0;
    struct attempt_record *attempt = current_attempt(planner);
    struct finding rejection = {FOUND_BAD_GENERATION, .evidence = attempt->message, .number = attempt->number,
                                .limit = controller->trial_generation};
    note_finding(planner, &rejection);
    text_replace(&attempt->reason, reason_of(&rejection));
    text_replace(&attempt->message, describe(planner->view, &rejection).text);
    warn(planner, attempt->reason, "%s", attempt->message);
    return true;
}

void withdraw_rejection(struct planner *planner) {
    if (!text_equal(current_attempt(planner)->reason, REASON_CHECKPOINT_REJECTED))
        return;
    planner->controller->restore.rejected = 0;
    withdraw_warning(planner->status, REASON_CHECKPOINT_REJECTED);
}

void note_reinstatement(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    if (!controller->restore.reinstated || controller->restore.reinstated == controller->spared_generation)
        return;
    controller->spared_generation = controller->restore.reinstated;
    warn(planner, REASON_CHECKPOINT_REJECTED,
         "The job failed from generation %" PRId64 " of the checkpoints, and from an earlier one too, so the "
         "fault lies elsewhere. A further attempt, or a job whose checkpoint.from.job.generation names it, "
         "gets generation %" PRId64 ".",
         controller->spared_generation, controller->spared_generation);
}
