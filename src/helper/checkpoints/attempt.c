// The beginning and the end of an attempt, as every backend has them.
#include "attempt.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define SUPERSEDING_PAUSE 2500 // well above a round of the watcher

// Only a hostPath is a folder of its own on each node.
static void find_role(struct checkpoints *self, const struct order *order) {
    const struct helper_setup *setup = self->setup;
    int64_t count = (int64_t)order->peers.count, rank = 0, learners = 0;
    int64_t own = rank_of(setup, self->options.ordinal, order->learner);
    for (int64_t i = 0, in_role = 0; i < count; i++) {
        learners += text_equal(order->peers.items[i].role, "learner");
        if (text_equal(order->peers.items[i].role, setup->role) && in_role++ == own)
            rank = i;
    }
    self->sharers = self->share = 0;
    for (int64_t i = 0; i < count; i++) {
        bool shares = i == rank || (is_shared(self) &&
                                    (!source_is_per_node(&setup->results) ||
                                     text_equal(order->peers.items[i].node, order->peers.items[rank].node)));
        self->sharers += shares;
        self->share += shares && i < rank;
    }
    self->is_primary = self->share == 0;
    self->deciders = setup->leader_completes ? 1 : GREATER(learners, 1);
    self->news.rank = rank;
    self->news.pods = self->backend == &nowhere ? 0 : count;
    text_replace(&self->roster, order->roster);
}

// One answer speaks for pods whose folders differ by node.
static void describe_start(struct checkpoints *self) {
    const struct commit *commit = &self->history.commit;
    struct checkpoint_report *report = &self->news.report;
    // What an earlier attempt left in the pod, for lack of a store, is no generation.
    bool has_leftovers = self->owes_start && commit->attempt > 1 && self->tracker.files.count > 0;
    if (!commit->version || has_leftovers || !self->is_primary || (is_shared(self) && self->news.rank > 0))
        return;
    note_head(self);
    report->has_restored = true;
    report->restored = commit->restored;
    report->is_on_trial = commit_is_on_trial(commit);
}

// A pod that never told how it ended may only be cut off. It kills its command on seeing this attempt's mark.
static bool await_predecessors(struct checkpoints *self, int64_t attempt, struct error *error) {
    struct part ending;
    bool have_all_ended;
    return !is_shared(self) || !self->is_primary || !saved_state_inherit(self, &ending, &have_all_ended) ||
           have_all_ended || self->tracker.attempt == 0 || self->tracker.attempt == attempt ||
           pause_for(self, SUPERSEDING_PAUSE, error);
}

bool checkpoints_prepare(struct checkpoints *self, const struct checkpoints_host *host,
                         const struct order *order, bool keeps_modes, struct error *error) {
    forget_attempt(self);
    commit_clear(&self->history.commit);
    find_role(self, order);
    self->folders.keeps_modes = keeps_modes;
    if (!open_history(self, host, error) || !await_predecessors(self, order->attempt, error) ||
        !self->backend->prepare(self, order, error))
        return false;
    // What was seen so far was left by the attempt before.
    record_clear(&cut_status_type, &self->status);
    self->news = (struct checkpoints_news){0, self->news.rank, self->news.pods};
    self->has_stepped = false;
    self->write_bursts = self->burst_time = 0;
    self->tracker.attempt = (int32_t)order->attempt;
    self->tracker.rank = is_shared(self) ? 0 : (int32_t)self->news.rank;
    free(self->acceptance.confirmed_by);
    self->acceptance = (struct acceptance){0};
    if (!saved_state_write(self, error))
        return false;
    self->news.attempt = order->attempt;
    describe_start(self);
    return true;
}

// Folders that the pods share hold the newest save already.
bool checkpoints_stand_by(struct checkpoints *self, const struct checkpoints_host *host, bool keeps_modes,
                          struct error *error) {
    if (!is_in_bucket(self) || is_shared(self))
        return true;
    forget_attempt(self);
    self->folders.keeps_modes = keeps_modes;
    return open_history(self, host, error) && fetch_head(self, error);
}

bool checkpoints_resume(struct checkpoints *self, int64_t attempt) {
    if (self->news.attempt == attempt)
        return true;
    forget_attempt(self);
    if (!saved_state_load(self) || self->tracker.attempt != attempt)
        return false;
    self->news.attempt = attempt;
    self->status.asked = self->tracker.cut;
    self->status.epoch = self->is_primary ? time_now() : 0; // above any that the earlier helper has told
    describe_start(self);
    return true;
}

bool checkpoints_finish(struct checkpoints *self, const struct checkpoints_host *host, int64_t attempt,
                        const struct ending *ending, const struct command_state *command,
                        struct error *error) {
    if (!checkpoints_resume(self, attempt))
        return true;
    free(STEAL(self->news.delay));
    self->status.step = command->training.step;
    self->status.total_steps = command->training.total_steps;
    self->start_time = command->training.start_time;
    self->is_leaving = command->is_leaving;
    self->news.is_over = self->news.pods <= 1;
    bool has_succeeded = ending->exit_code == 0 && !ending->after_stop && !ending->container_died;
    bool was_killed = !has_succeeded && (ending->process_killed || ending->container_died || ending->signal);
    struct part part = {
        .roster = self->roster,
        .rank = self->news.rank,
        .step = command->training.step,
        .total_steps = command->training.total_steps,
        .elapsed = elapsed_at_last_change(self),
        .soundness = command->training.soundness,
        .has_succeeded = has_succeeded,
        .was_killed = was_killed,
        .has_handled = ending->after_stop && !was_killed,
    };
    self->was_only_stopped = was_killed && ending->only_by_stop;
    if (!open_history(self, host, error) || !self->backend->finish(self, &part, error))
        return false;
    if (ending->after_stop && ending->exit_code == 128 + SIGKILL && self->summary.has_changes &&
        self->summary.digest != self->acceptance.digest)
        checkpoints_warn(self, REASON_CHECKPOINT_LOST,
                         "Attempt %" PRId64
                         " was killed as it stopped, so its last save may not be whole and is passed over. "
                         "Raise terminationGracePeriodSeconds.",
                         attempt);
    return true;
}
