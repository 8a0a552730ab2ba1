// Generations in a bucket: of each pod's own folders, or of a workspace's, which rank 0 keeps for all.
#include <ffdl/helper/checkpoints/backends.h>

#include <inttypes.h>

#define FIRST_POLL 5
#define LONGEST_POLL 500

static bool store_cut(struct checkpoints *self, struct error *error) {
    struct hold *hold = &self->hold;
    return hold_upload(self, error) &&
           history_put_part(&self->history, hold->cut, &hold->part, &hold->changes, error) &&
           saved_state_write(self, error);
}

static bool commit_cut(struct checkpoints *self, int32_t cut, struct error *error) {
    struct history *history = &self->history;
    struct directive *directive = &self->coordinator.directive;
    if (!history_commit(history, cut, self->coordinator.save_gap, self->coordinator.usual_save, time_now(),
                        error))
        return false;
    note_head(self);
    if (history->has_removed && history->commit.pods > 1) {
        text_replace(&directive->pruned, commit_head(&history->commit)->listing);
        directive->pruned_size = commit_head(&history->commit)->listing_size;
        directive->pruned_cut = cut;
    }
    history->has_removed = false;
    return true;
}

static bool follow_commit(struct checkpoints *self, struct error *error) {
    const struct directive *directive = &self->directive;
    autofree char *key = text_copy(directive->pruned); // a look may replace the directive meanwhile
    int64_t cut = directive->pruned_cut;
    if (cut > self->pruned_cut &&
        !prune_files(self, &(struct generation){.listing = key, .listing_size = directive->pruned_size},
                     (int32_t)cut, error))
        return false;
    self->pruned_cut = cut;
    if (self->news.rank > 0)
        return true;
    bool is_tidy = history_tidy(&self->history, error);
    note_head(self);
    return is_tidy;
}

static bool vouch(struct checkpoints *self, struct error *error) {
    return history_note_soundness(&self->history, self->directive.soundness, error);
}

// A confirmed save that is still held is what a restart would take, if what the command left is not whole.
static bool store_held_save(struct checkpoints *self, const struct part *part, struct error *error) {
    struct hold *hold = &self->hold;
    if (hold->cut && !part->has_succeeded && !part->accepted && (part->was_killed || !self->is_leaving)) {
        if (store_cut(self, error))
            self->status.stored = hold->cut;
        else if (error->code != STORE_CHANGED)
            return false;
    }
    hold_release(hold);
    return true;
}

static bool store_final_part(struct checkpoints *self, struct part part, struct error *error) {
    struct hold *hold = &self->hold;
    if (!take_final_cut(self, &part, error) || !store_held_save(self, &part, error))
        return false;
    part = is_shared(self) || self->folders.obstacle ? part : excuse_stop(self, part);
    part.roster = self->history.commit.roster;
    part.stored = self->status.stored;
    tracker_changes(&self->tracker, (int32_t)GREATER(self->directive.committed, self->history.commit.cut),
                    &hold->changes);
    bool is_stored =
        hold_upload(self, error) && history_put_part(&self->history, FINAL_CUT, &part, &hold->changes, error);
    hold_release(hold);
    return is_stored;
}

static bool seal(struct checkpoints *self, struct error *error) {
    if (!history_seal(&self->history, self->tracker.rank, time_now(), error))
        return false;
    note_head(self);
    self->news.report.is_pending = false;
    self->news.is_over |= self->history.commit.is_sealed;
    return !self->folders.obstacle || store_fail(error, STORE_FILE_ERROR, "%s", self->folders.obstacle);
}

// Whoever comes last speaks for all that shared the workspace.
static bool store_what_sharers_left(struct checkpoints *self, struct error *error) {
    const struct commit *commit = &self->history.commit;
    struct part joined;
    bool have_all_ended;
    return !saved_state_inherit(self, &joined, &have_all_ended) || commit->is_sealed ||
           self->tracker.attempt != commit->attempt || store_final_part(self, joined, error);
}

// The pod that comes last may be another, which does not hold it.
static bool commit_held_save(struct checkpoints *self, const struct part *ending, struct error *error) {
    int32_t cut = self->hold.cut;
    bool is_due = cut && ending->was_killed && self->directive.confirmed >= cut;
    bool is_done = !is_due || (store_cut(self, error) && commit_cut(self, cut, error));
    hold_release(&self->hold);
    return is_done;
}

static bool finish(struct checkpoints *self, const struct part *ending, struct error *error) {
    if (self->host->lacks_store)
        return is_shared(self) ? ending_save(self, ending, error)
                               : take_final_cut(self, &(struct part){.rank = ending->rank}, error);
    if (!is_shared(self))
        return store_final_part(self, *ending, error) && saved_state_write(self, error) && seal(self, error);
    // An ending that is missing would pass for a lost pod's, so the bucket's refusal must not hold it back.
    struct error refusal;
    if (!commit_held_save(self, ending, &refusal))
        log_warning("a checkpoint was not stored", "cause", refusal.message);
    if (!ending_save(self, ending, error))
        return false;
    struct part joined;
    self->news.is_over = have_sharers_ended(self, &joined);
    // After a success the store pod does the rest, while the GPUs are free.
    if (!self->news.is_over || joined.has_succeeded)
        return true;
    if (!history_join(&self->history, self->roster, error))
        return false;
    return !self->history.commit.version ||
           (store_what_sharers_left(self, error) && saved_state_write(self, error) && seal(self, error));
}

// What the folders hold becomes generation 0. That less `left_out`, if anything is, becomes the next.
static bool create_history(struct checkpoints *self, int64_t attempt, const struct texts *left_out,
                           struct error *error) {
    struct hold *hold = &self->hold;
    if (!take_baseline(self, NULL, error))
        return false;
    if (self->folders.obstacle)
        return store_fail(error, STORE_FILE_ERROR, "%s", self->folders.obstacle);
    FOR_EACH (entry, self->tracker.files)
        entry->attempt = (int32_t)attempt;
    tracker_changes(&self->tracker, -1, &hold->changes);
    bool is_created = (hold->changes.count == 0 || hold_upload(self, error)) &&
                      history_create(&self->history, attempt, &hold->changes, time_now(), error);
    FOR_EACH (entry, hold->changes)
        FOR_EACH (folder, *left_out)
            if (path_is_within(entry->path, *folder))
                entry_drop(entry);
    listing_compact(&hold->changes);
    is_created = is_created && (left_out->count == 0 ||
                                history_create(&self->history, attempt, &hold->changes, time_now(), error));
    hold_release(hold);
    return is_created;
}

static struct generation *keep_seed(struct checkpoints *self, int64_t attempt, struct error *error) {
    return create_history(self, attempt, &(struct texts){0}, error) ? commit_head(&self->history.commit)
                                                                    : NULL;
}

// The seed may have made the first generations itself.
static bool start_history(struct checkpoints *self, int64_t attempt, struct error *error) {
    autotexts left_out = {0};
    return self->host->seed(self->host->context, self, attempt, &left_out, error) &&
           (self->history.commit.generations.count > 0 || create_history(self, attempt, &left_out, error));
}

// An attempt that was prepared for other pods has never run, so it has left nothing.
static bool settle(struct checkpoints *self, int64_t attempt, struct error *error) {
    return self->history.commit.attempt == attempt ||
           ((!is_shared(self) || store_what_sharers_left(self, error)) &&
            history_settle(&self->history, time_now(), error));
}

static bool begin(struct checkpoints *self, const struct order *order, struct error *error) {
    struct history *history = &self->history;
    struct commit *commit = &history->commit;
    if (!history_fence(history, order->attempt, error))
        return false;
    if (commit->attempt == order->attempt && text_equal(commit->roster, order->roster))
        return true;
    bool was_tidy = commit->is_sealed;
    int64_t head = commit->head;
    if (!(commit->version ? settle : start_history)(self, order->attempt, error))
        return false;
    commit_choose(commit, order->restore.rejected, order->restore.reinstated);
    warn_of_fresh_start(self);
    self->is_untidy = commit->head != head || (!was_tidy && commit_head(commit)->listing);
    return history_begin(history, order->attempt, order->roster, is_shared(self) ? 1 : self->news.pods,
                         is_shared(self) ? 1 : self->deciders, error);
}

// The store alone says what the start is. Peers only say when to look.
static bool await_leader(struct checkpoints *self, const struct order *order, struct error *error) {
    struct ring ring = ring_of(self, order);
    enum peer_answer news = PEER_NOT_YET;
    for (int64_t pause = FIRST_POLL;; pause = LESSER(pause * 3 / 2, LONGEST_POLL)) {
        if (!(news == PEER_NOT_YET ? ring_await_start(&ring, &news, error) : pause_for(self, pause, error)) ||
            !history_join(&self->history, self->roster, error))
            return false;
        if (self->history.commit.version)
            return true;
    }
}

// Generation 0 is empty in a store that was deferred. Each pod loads checkpoint.from by itself, and what the
// folders then hold goes with the first commit. A pod that has saved nothing has only what rank 0 has.
static bool start_unstored(struct checkpoints *self, int64_t attempt, struct error *error) {
    autotexts none = {0};
    if (!self->host->seed(self->host->context, self, attempt, &none, error) ||
        !take_baseline(self, NULL, error))
        return false;
    self->tracker.owes_base = self->news.rank == 0 || self->has_saved;
    return true;
}

// The folders keep what an earlier attempt left, since nothing else has it.
static bool prepare_without_store(struct checkpoints *self, const struct order *order, struct error *error) {
    history_assume_start(&self->history, order->attempt, order->roster, is_shared(self) ? 1 : self->news.pods,
                         is_shared(self) ? 1 : self->deciders, time_now());
    self->owes_start = true;
    if (is_shared(self))
        saved_state_forget(self);
    return start_unstored(self, order->attempt, error);
}

static bool prepare(struct checkpoints *self, const struct order *order, struct error *error) {
    if (!self->is_primary)
        return true;
    if (self->host->lacks_store)
        return prepare_without_store(self, order, error);
    if (!(self->news.rank == 0 ? begin(self, order, error) : await_leader(self, order, error)))
        return false;
    offers_note_start(self->options.offers, order->roster);
    // A workspace that is half restored must not pass for what an attempt left.
    if (is_shared(self))
        saved_state_forget(self);
    const struct commit *commit = &self->history.commit;
    autolist wanted = {0};
    if (!listing_fetch(self->history.store, commit_find(commit, commit->restored), &wanted, error))
        return false;
    self->has_saved = false;
    FOR_EACH (entry, wanted)
        self->has_saved |= entry->rank == self->news.rank && S_ISREG(entry->mode) && !entry_is_log(entry);
    listing_select(&wanted, is_shared(self) ? 0 : (int32_t)self->news.rank,
                   self->setup->restore_own && !is_shared(self));
    FOR_EACH (entry, wanted)
        hold_note_log(self, entry);
    bool is_restored = restore_with_peers(self, order, &wanted, error);
    if (is_restored && self->setup->defers_store && !commit_find(commit, commit->restored)->listing)
        return start_unstored(self, order->attempt, error);
    if (is_restored)
        hand_over_files(self);
    return (is_restored && take_baseline(self, &wanted, error)) ||
           error_wrap(error, "generation %" PRId64, commit->restored);
}

// Of a path at which each rank has a file of its own, it gets rank 0's.
bool fetch_head(struct checkpoints *self, struct error *error) {
    autocommit commit = {0};
    autolist wanted = {0};
    if (!commit_read(self->history.store, NULL, &commit, error))
        return false;
    if (!commit.version || !commit_head(&commit)->listing)
        return true;
    if (!listing_fetch(self->history.store, commit_head(&commit), &wanted, error))
        return false;
    listing_select(&wanted, 0, self->setup->restore_own);
    // A log that is longer than the store's passes for this rank's own.
    FOR_EACH (entry, wanted)
        if (entry_is_log(entry))
            entry_drop(entry);
    listing_compact(&wanted);
    if (!restore_files(self, self->history.store, &wanted, error))
        return false;
    hand_over_files(self);
    return take_baseline(self, &wanted, error);
}

// Learners of a release without generations leave no commit, and only the workspace has their checkpoints.
bool store_workspace(struct checkpoints *self, struct error *error) {
    struct history *history = &self->history;
    self->is_primary = true;
    if (!history_join(history, NULL, error))
        return false;
    if (history->commit.version)
        return store_what_sharers_left(self, error) && seal(self, error);
    if (!create_history(self, 1, &(struct texts){0}, error))
        return false;
    return !commit_head(&history->commit)->listing ||
           (history_begin(history, 1, NULL, 1, 1, error) && history_tidy(history, error));
}

const struct backend in_bucket = {prepare,       scan_directly, hold_files, store_cut, commit_cut,
                                  follow_commit, vouch,         finish,     keep_seed};
