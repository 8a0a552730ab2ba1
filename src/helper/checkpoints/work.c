// While the command runs: leads the cuts on rank 0, and stores, commits or tidies as the directive says.
#include "attempt.h"

#include <stdlib.h>

#define VOUCH_RETRY_DELAY SECONDS(10)

const struct coordinator *checkpoints_lead(struct checkpoints *self, const struct cut_status *statuses,
                                           int64_t now) {
    struct coordinator *coordinator = &self->coordinator;
    if (!coordinator->pods) {
        const struct commit *commit = &self->history.commit;
        // An attempt that went back may fail for the same reason, which reinstates the newer generation.
        *coordinator = (struct coordinator){.pods = (size_t)self->news.pods,
                                            .is_on_trial = self->news.report.is_on_trial || commit->rejected,
                                            .patience = SYNCS_TO_WAIT * sync_interval(self->setup),
                                            .changed_time = now,
                                            .save_gap = commit->save_gap,
                                            .log_interval = sync_interval(self->setup),
                                            .usual_save = commit->usual_save,
                                            .directive = {time_now(), .committed = commit->cut}};
    }
    self->may_commit = coordinator_step(coordinator, statuses, now);
    free(self->news.delay);
    self->news.delay = coordinator_explain_delay(coordinator, statuses, now);
    return coordinator;
}

static bool is_held_for_storing(const struct checkpoints *self) {
    return self->hold.cut && self->hold.cut == self->directive.storing;
}

bool checkpoints_wants_work(const struct checkpoints *self) {
    return !self->hold.is_busy || is_held_for_storing(self);
}

static void store_hold(struct checkpoints *self) {
    struct hold *hold = &self->hold;
    struct cut_status *status = &self->status;
    struct error error = {0};
    hold->is_busy = true;
    bool is_stored = self->backend->store(self, &error);
    hold->is_busy = false;
    // The command's end cancels it too, and then it is wanted more than ever.
    if (!is_stored && error.code == STORE_CANCELLED && is_held_for_storing(self))
        return;
    *(is_stored ? &status->stored : &status->dropped) = hold->cut;
    bool was_outrun = error.code == STORE_CHANGED || error.code == STORE_CANCELLED;
    text_replace(&status->failure, is_stored || was_outrun ? NULL : error.message);
    if (is_stored)
        self->stored_epoch = hold->epoch;
    else
        log_info("a checkpoint was not stored", "cause", error.message);
    hold_release(hold);
}

static void commit_cut(struct checkpoints *self, int64_t now) {
    struct error error = {0};
    int32_t cut = (int32_t)self->coordinator.directive.storing;
    bool is_committed = self->backend->commit(self, cut, &error);
    if (error.code != STORE_CANCELLED && self->coordinator.directive.storing == cut)
        coordinator_finish(&self->coordinator, is_committed ? NULL : error.message, now);
    self->may_commit = false;
}

// Each primary of a volume has a commit of its own.
static bool must_vouch(const struct checkpoints *self, int64_t now) {
    struct commit trial = self->history.commit; // borrows its generations
    return self->is_primary && (self->news.rank == 0 || !is_in_bucket(self)) && trial.version &&
           now >= self->vouch_time && commit_note_soundness(&trial, self->directive.soundness);
}

static void vouch(struct checkpoints *self, int64_t now) {
    struct error error = {0};
    if (!self->backend->vouch(self, &error) && error.code != STORE_CANCELLED)
        log_warning("cannot record which checkpoint is sound", "cause", error.message);
    if (must_vouch(self, now))
        self->vouch_time = now + VOUCH_RETRY_DELAY;
    if (self->news.rank == 0)
        note_head(self);
}

bool checkpoints_work(struct checkpoints *self, const struct checkpoints_host *host, int64_t now) {
    struct error error = {0};
    bool may_store = is_held_for_storing(self) && self->directive.confirmed >= self->hold.cut;
    bool must_follow =
        self->is_primary && (self->followed_cut < self->directive.committed || self->is_untidy);
    if (host->lacks_store || !(may_store || self->may_commit || must_follow || must_vouch(self, now)))
        return false;
    if (!open_history(self, host, &error)) {
        if (error.code == STORE_CANCELLED)
            return false;
        text_replace(&self->status.failure, error.message);
        self->status.dropped = self->directive.storing;
        return false;
    }
    if (must_follow) {
        self->followed_cut = self->directive.committed;
        if (!self->backend->follow(self, &error) && error.code != STORE_CANCELLED)
            log_warning("cannot tidy the checkpoints", "cause", error.message);
        self->is_untidy = false;
    } else if (may_store) {
        store_hold(self);
    } else if (self->may_commit) {
        commit_cut(self, now);
    } else {
        vouch(self, now);
    }
    return true;
}
