// Generations on a volume, as snapshots beside the checkpoints: while the command runs, and at its end.
#include "volume.h"

#include <inttypes.h>

static int64_t next_number(const struct commit *commit) {
    return commit->generations.count ? commit->generations.items[commit->generations.count - 1].number + 1
                                     : 0;
}

static char *digest_text(uint64_t digest) {
    return digest ? text_format("%016" PRIx64, digest) : NULL;
}

// What the tracker last saw.
static struct generation describe(const struct checkpoints *self, const struct part *part, uint64_t digest) {
    struct generation generation = {.attempt = self->tracker.attempt,
                                    .time = time_now(),
                                    .elapsed = GREATER(part->elapsed, 1),
                                    .step = part->step,
                                    .total_steps = part->total_steps,
                                    .listing = digest_text(digest)};
    FOR_EACH (entry, self->tracker.files) {
        generation.files += !S_ISDIR(entry->mode);
        generation.bytes += entry->size;
        generation.saved_bytes +=
            entry->cut > self->history.commit.cut && !entry_is_log(entry) ? entry->size : 0;
    }
    return generation;
}

void keep_only(struct checkpoints *self, int64_t first, int64_t second) {
    struct commit *commit = &self->history.commit;
    autofree bool *needed = allocate(commit->generations.count + 1);
    FOR_EACH (generation, commit->generations)
        needed[generation - commit->generations.items] =
            generation->number == first || generation->number == second || is_spared(self, generation);
    commit_keep_marked(commit, needed);
}

bool write_commit(struct checkpoints *self, struct error *error) {
    struct history *history = &self->history;
    history->commit.sequence++;
    return commit_write(history->store, &history->commit, NULL, error) &&
           commit_supersede(history->store, &history->commit, &(bool){0}, error);
}

// A quiet may turn out to have been that of a killed process, or a pause of a save in the background.
static bool keeps_fallback(const struct checkpoints *self) {
    const struct generation *head = commit_head(&self->history.commit);
    return !self->lacks_room && (text_equal(head->confirmed_by, CONFIRMED_BY_QUIET) ||
                                 text_equal(head->confirmed_by, CONFIRMED_TENTATIVELY));
}

// Each primary does so for its own folder, once all have their snapshots.
static bool adopt_snapshot(struct checkpoints *self, int32_t cut, struct error *error) {
    struct commit *commit = &self->history.commit;
    if (!self->is_primary || cut <= commit->cut || cut != self->status.stored)
        return true;
    int64_t before = commit->head;
    commit_add(commit, self->snapshot);
    self->snapshot = (struct generation){0};
    commit_note_soundness(commit, self->directive.soundness);
    keep_only(self, commit->head, keeps_fallback(self) ? before : commit->head);
    commit->cut = cut;
    commit->save_gap = self->coordinator.save_gap;
    commit->usual_save = self->coordinator.usual_save;
    if (self->news.rank == 0)
        note_head(self);
    return write_commit(self, error) && saved_state_write(self, error);
}

static bool hold(struct checkpoints *self, struct error *error) {
    struct scan_summary summary;
    if (!adopt_snapshot(self, (int32_t)self->directive.committed, error) ||
        !tell_agent(self, FILES_LINK, next_number(&self->history.commit), head_snapshot(self), error) ||
        !scan_checkpoints(self, 0, &summary, NULL, error))
        return false;
    record_clear(&generation_type, &self->snapshot);
    self->snapshot = describe(self, &self->hold.part, self->hold.digest);
    self->snapshot.confirmed_by = text_copy(self->hold.part.confirmed_by);
    listing_free(&self->tracker.deletions);
    return summary.digest == self->hold.digest || store_fail(error, STORE_CHANGED, "the next save has begun");
}

static bool discard_older(const struct checkpoints *self, struct error *error) {
    return tell_agent(self, FILES_DISCARD, self->history.commit.head, next_number(&self->history.commit),
                      error);
}

static bool store(struct checkpoints *self, struct error *error) {
    return discard_older(self, error) &&
           copy_snapshot(self, next_number(&self->history.commit), head_snapshot(self), error);
}

static bool follow_commit(struct checkpoints *self, struct error *error) {
    return adopt_snapshot(self, (int32_t)self->directive.committed, error) &&
           (keeps_fallback(self) || discard_older(self, error));
}

// The generation that was sound before is no longer needed. Until its first save an attempt keeps all.
static bool vouch(struct checkpoints *self, struct error *error) {
    struct commit *commit = &self->history.commit;
    bool may_drop = commit->cut > 0 && !keeps_fallback(self);
    commit_note_soundness(commit, self->directive.soundness);
    if (may_drop)
        keep_only(self, commit->head, commit->head);
    return write_commit(self, error) && saved_state_write(self, error) &&
           (!may_drop || discard_older(self, error));
}

struct generation *add_what_is_left(struct checkpoints *self, struct part part, struct error *error) {
    struct commit *commit = &self->history.commit;
    if (!take_final_cut(self, &part, error))
        return NULL;
    commit_note_soundness(commit, part.soundness);
    struct generation left = describe(self, &part, self->summary.digest), *head = commit_head(commit);
    if (head && text_equal(head->listing, left.listing)) {
        record_clear(&generation_type, &left);
        return head;
    }
    left.confirmed_by = text_copy(!head                ? CONFIRMED_AS_START
                                  : part.has_succeeded ? CONFIRMED_BY_END
                                  : part.accepted      ? part.confirmed_by
                                  : part.marker        ? CONFIRMED_BY_MARKER
                                                       : NULL);
    left.is_cut_short = part.was_killed && !left.confirmed_by;
    left.saved_bytes = head ? left.saved_bytes : 0;
    left.attempt = commit->attempt;
    struct generation *added = commit_add(commit, left);
    // A snapshot may have been finished that no commit came to name.
    while (has_snapshot(self, added->number))
        added->number++;
    commit->head = added->is_cut_short ? commit->head : added->number;
    return added;
}

// The pod that comes last numbers what a sound ending left; the next attempt makes its snapshot. Those of a
// job that has succeeded would only take up room.
static bool seal(struct checkpoints *self, struct error *error) {
    struct commit *commit = &self->history.commit;
    struct part joined;
    self->news.is_over = self->sharers == self->news.pods && have_sharers_ended(self, &joined);
    if (!self->news.is_over || (joined.was_killed && !joined.has_succeeded) ||
        !saved_state_inherit(self, &joined, &self->news.is_over))
        return true;
    if (!history_join(&self->history, self->roster, error) || !commit->version ||
        !add_what_is_left(self, joined, error))
        return false;
    if ((commit->is_sealed = joined.has_succeeded))
        keep_only(self, commit->head, commit->head);
    note_head(self);
    return write_commit(self, error) &&
           (!commit->is_sealed || tell_agent(self, FILES_DISCARD, -1, -1, error));
}

// The files are on the volume whatever becomes of our record of them. The last pod may seal as soon as the
// ending is there.
static bool finish(struct checkpoints *self, const struct part *ending, struct error *error) {
    struct error cause = {0};
    hold_release(&self->hold);
    bool is_adopted = adopt_snapshot(self, (int32_t)self->directive.committed, &cause);
    if (!ending_save(self, ending, &cause) || !is_adopted ||
        (self->is_primary && !take_final_cut(self, &(struct part){0}, &cause)) || !seal(self, &cause))
        log_warning("cannot finish the record of the checkpoints", "cause", cause.message);
    return cause.code != STORE_CANCELLED || store_fail(error, STORE_CANCELLED, "cancelled");
}

const struct backend on_volume = {prepare_volume, scan_by_agent,  hold,
                                  store,          adopt_snapshot, follow_commit,
                                  vouch,          finish,         keep_seed_on_volume};
