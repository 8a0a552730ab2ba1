// Generations on a volume, as snapshots beside the checkpoints. The agent makes them, since the command's
// user owns the files, and a volume may be open to people who should not read those.
#include "engine.h"

#include "../storage_paths.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct agent_scan {
    struct checkpoints *self;
    folders_visit *visit;
    void *context;
    struct error error;
};

static bool explain_agent(struct error *error) {
    error->code = error->code == ECANCELED      ? STORE_CANCELLED
                  : error->code == ESTALE       ? STORE_CHANGED
                  : error->code == ECONNREFUSED ? STORE_UNAVAILABLE
                  : error->code == ENOSPC       ? STORE_DISK_FULL
                                                : STORE_FILE_ERROR;
    return false;
}

static bool tell_agent(const struct checkpoints *self, enum file_operation operation, int64_t number,
                       int64_t earlier, struct error *error) {
    return ask_agent(self, operation, number, earlier, NULL, NULL, error) || explain_agent(error);
}

// A version leaves out the inode and the time of change, which links and copies do not keep.
static bool on_listed(void *context, const struct file_entry *listed, const char *path) {
    struct agent_scan *scan = context;
    autofree char *name = folders_name(&scan->self->folders, path);
    struct entry entry = {name, S_ISLNK(listed->mode) ? "?" : NULL,
                          GREATER(LESSER(listed->size, (int64_t)1 << 42), 0), listed->modified,
                          .mode = (uint16_t)listed->mode};
    if (!name || !(S_ISREG(entry.mode) || S_ISDIR(entry.mode) || entry.link))
        return true;
    int64_t facts[] = {entry.mode & S_IFMT, entry.size, entry.modified};
    entry.version = hash_bytes(hash_bytes(0, name, strlen(name)), facts,
                               S_ISDIR(entry.mode) ? sizeof *facts : sizeof facts);
    return scan->visit(scan->context, &entry, entry.modified, &scan->error);
}

static bool scan(struct checkpoints *self, folders_visit *visit, void *context, struct error *error) {
    struct agent_scan scan = {self, visit, context};
    if (ask_agent(self, FILES_LIST, 0, -1, on_listed, &scan, error))
        return true;
    explain_agent(error);
    if (scan.error.code)
        *error = scan.error;
    return false;
}

static int64_t next_number(const struct commit *commit) {
    return commit->generations.count ? commit->generations.items[commit->generations.count - 1].number + 1
                                     : 0;
}

static bool has_snapshot(const struct checkpoints *self, int64_t number) {
    autofree char *path = text_format("%s/" SNAPSHOTS_FOLDER "/%" PRId64, self->setup->result_dir, number);
    struct error ignored;
    struct stat status;
    autoclose int top = tree_open_root("/", false, &ignored);
    return tree_stat(top, path, &status, &ignored);
}

static int64_t head_snapshot(const struct checkpoints *self) {
    return has_snapshot(self, self->history.commit.head) ? self->history.commit.head : -1;
}

// The one that a new snapshot can share files with.
static int64_t latest_snapshot(const struct checkpoints *self) {
    int64_t number = -1;
    FOR_EACH (generation, self->history.commit.generations)
        if (generation->number <= self->history.commit.head && has_snapshot(self, generation->number))
            number = generation->number;
    return number;
}

// With no room for copies, the links still outlast all but a rewriting.
static bool copy_snapshot(struct checkpoints *self, int64_t number, int64_t earlier, struct error *error) {
    self->lacks_room = !tell_agent(self, FILES_COPY, number, earlier, error);
    if (!self->lacks_room)
        return true;
    if (error->code != STORE_DISK_FULL || !has_snapshot(self, number))
        return false;
    warn(self, REASON_CHECKPOINT_BEHIND,
         "The volume has no room for a copy of the last save, so a crash while that is written over would "
         "spoil it. "
         "Free some space, or use a larger volume.");
    return true;
}

static char *digest_text(uint64_t digest) {
    return digest ? text_format("%016" PRIx64, digest) : NULL;
}

// What the tracker last saw.
static struct generation describe(const struct checkpoints *self, const struct part *part, uint64_t digest) {
    struct generation generation = {.attempt = self->tracker.attempt,
                                    .time = time_now(),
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

static void keep_only(struct commit *commit, int64_t first, int64_t second) {
    size_t kept = 0;
    FOR_EACH (generation, commit->generations) {
        if (generation->number == first || generation->number == second)
            commit->generations.items[kept++] = *generation;
        else
            record_clear(&generation_type, generation);
    }
    commit->generations.count = kept;
}

static bool write_commit(struct checkpoints *self, struct error *error) {
    struct history *history = &self->history;
    history->commit.sequence++;
    return commit_write(history->store, &history->commit, NULL, error) &&
           commit_supersede(history->store, &history->commit, &(bool){0}, error);
}

// A quiet may turn out to have been that of a killed process.
static bool keeps_fallback(const struct checkpoints *self) {
    return !self->lacks_room &&
           text_equal(commit_head(&self->history.commit)->confirmed_by, CONFIRMED_BY_QUIET);
}

// Each keeper does so for its own folder, once all have their snapshots.
static bool adopt_snapshot(struct checkpoints *self, int32_t cut, struct error *error) {
    struct commit *commit = &self->history.commit;
    if (!self->is_keeper || cut <= commit->cut || cut != self->standing.stored)
        return true;
    int64_t before = commit->head;
    commit_add(commit, self->snapshot);
    self->snapshot = (struct generation){0};
    keep_only(commit, commit->head, keeps_fallback(self) ? before : commit->head);
    commit->cut = cut;
    commit->save_gap = self->coordinator.save_gap;
    if (self->news.rank == 0)
        note_head(self);
    return write_commit(self, error) && memory_save(self, error);
}

static bool hold(struct checkpoints *self, struct error *error) {
    struct sight sight;
    if (!adopt_snapshot(self, (int32_t)self->directive.committed, error) ||
        !tell_agent(self, FILES_LINK, next_number(&self->history.commit), head_snapshot(self), error) ||
        !survey(self, 0, &sight, NULL, error))
        return false;
    record_clear(&generation_type, &self->snapshot);
    self->snapshot = describe(self, &self->hold.part, self->hold.digest);
    self->snapshot.confirmed_by = text_copy(self->hold.part.confirmed_by);
    listing_free(&self->tracker.deletions);
    return sight.digest == self->hold.digest || store_fail(error, STORE_CHANGED, "the next save has begun");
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

// Adds what the folders hold as a generation, unless it is the head. Gives the one that they hold.
static struct generation *add_what_is_left(struct checkpoints *self, struct part part, struct error *error) {
    struct commit *commit = &self->history.commit;
    if (!take_final_cut(self, &part, error))
        return NULL;
    struct generation left = describe(self, &part, self->sight.digest), *head = commit_head(commit);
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

// A file that the head only links to may have been written over. Then what was left is the best that there
// is.
static bool bring_back_head(struct checkpoints *self, struct error *error) {
    struct commit *commit = &self->history.commit;
    int64_t head = head_snapshot(self), aside = commit->set_aside;
    if (!has_snapshot(self, aside) && !tell_agent(self, FILES_SET_ASIDE, aside, head, error)) {
        if (error->code != STORE_DISK_FULL)
            return false;
        // A save that filled the volume must not keep the job from going back to the one before.
        warn(self, REASON_CHECKPOINT_LOST,
             "The volume has no room to keep generation %" PRId64
             " aside. Free some space, or use a larger volume.",
             aside);
    }
    bool is_gone = head < 0 && commit_head(commit)->listing;
    if (is_gone || !tell_agent(self, FILES_BRING_BACK, head, -1, error)) {
        if (!is_gone && error->code != STORE_CHANGED)
            return false;
        warn(self, REASON_CHECKPOINT_LOST,
             "Generation %" PRId64
             " cannot be brought back (%s), so training goes on from what the last attempt left.",
             commit->head, is_gone ? "its snapshot is gone" : error->message);
        commit->head = commit->restored = aside;
        if (!tell_agent(self, FILES_BRING_BACK, aside, -1, error))
            return false;
    }
    commit->is_going_back = false;
    return write_commit(self, error);
}

static bool snapshot_in_place(struct checkpoints *self, int64_t earlier, struct error *error) {
    const struct generation *head = commit_head(&self->history.commit);
    if (!head->listing || has_snapshot(self, head->number) ||
        (tell_agent(self, FILES_LINK, head->number, earlier, error) &&
         copy_snapshot(self, head->number, earlier, error)))
        return true;
    log_warning("cannot keep a snapshot of the checkpoints", "cause", error->message);
    return error->code != STORE_CANCELLED;
}

static bool begin(struct checkpoints *self, const struct order *order, struct error *error) {
    struct commit *commit = &self->history.commit;
    struct part ending = {0};
    bool have_all_ended = false;
    if (!memory_inherit(self, &ending, &have_all_ended) || self->tracker.attempt != commit->attempt)
        ending = (struct part){0};
    // Pods on other nodes count too, and only the operator knows how those ended.
    ending.was_killed = (have_all_ended && !self->setup->results.is_per_node) ? ending.was_killed
                                                                              : order->restore.was_cut_short;
    ending.has_succeeded &= !self->setup->results.is_per_node;
    int64_t earlier = latest_snapshot(self);
    const struct generation *left = add_what_is_left(self, ending, error);
    if (!left)
        return false;
    int64_t in_place = left->number;
    if (ending.was_killed && !ending.has_succeeded)
        commit_doubt_quiet(commit);
    commit_choose(commit, order->restore.rejected, order->restore.reinstated);
    warn_of_fresh_start(self);
    commit->sequence = commit->attempt == order->attempt ? commit->sequence : 0;
    commit->attempt = order->attempt;
    text_replace(&commit->roster, order->roster);
    commit->pods = self->sharers;
    commit->deciders = self->deciders;
    commit->cut = 0;
    commit->is_sealed = false;
    commit->is_going_back = in_place != commit->head;
    commit->set_aside = commit->is_going_back ? in_place : 0;
    if (!commit->is_going_back && !snapshot_in_place(self, earlier, error))
        return false;
    const struct generation *confirmed = commit_reserve(commit);
    bool keeps_two = !commit->is_going_back && !commit->rejected && confirmed;
    int64_t fallback = keeps_two ? confirmed->number : 0;
    if (keeps_two)
        keep_only(commit, commit->head, fallback);
    return write_commit(self, error) &&
           (!keeps_two || tell_agent(self, FILES_DISCARD, commit->head, fallback, error));
}

static bool prepare_volume(struct checkpoints *self, const struct order *order, int results,
                           struct error *error) {
    struct commit *commit = &self->history.commit;
    autotexts none = {0};
    if (!history_join(&self->history, NULL, error))
        return false;
    if (self->setup->results.is_per_node && commit->attempt < order->attempt - 1 &&
        (commit->version || tree_is_empty(results, CHECKPOINTS_FOLDER)))
        warn(self, REASON_CHECKPOINT_LOST,
             "This node's hostPath lacks the checkpoints of attempt %" PRId64
             ", which ran on another. Keep the job on "
             "its nodes, or store its results in s3 or a pvc.",
             order->attempt - 1);
    if ((!commit->version && !self->host->seed(self->host->context, self, order->attempt, &none, error)) ||
        (commit->is_going_back && !bring_back_head(self, error)))
        return false;
    if (!text_equal(commit->roster, order->roster) &&
        (!begin(self, order, error) || (commit->is_going_back && !bring_back_head(self, error))))
        return false;
    memory_forget(self);
    return take_baseline(self, NULL, error);
}

// Some volumes let only the learner's user in. Training goes on there, as it does on a full one.
static bool prepare(struct checkpoints *self, const struct order *order, struct error *error) {
    struct error cause;
    if (!self->is_keeper)
        return true;
    autoclose int results = open_folder_safely(self->setup->result_dir, false, &cause);
    autodraft probe = {0};
    if (results >= 0 && tree_draft_open(&probe, results, COMMITS_FOLDER "probe", 0666, &cause)) {
        tree_draft_discard(&probe);
        return prepare_volume(self, order, results, error);
    }
    warn(self, REASON_CHECKPOINT_BEHIND,
         "No save can be kept safe from a crash in the next: %s. Let the helper's user write there, or set "
         "runAsUser "
         "in podTemplate.",
         cause.message);
    self->is_keeper = false;
    self->share = self->sharers;
    return self->host->seed(self->host->context, self, order->attempt, &(struct texts){0}, error);
}

// The pod that comes last numbers what a sound ending left; the next attempt makes its snapshot. Those of a
// job that has succeeded would only take up room.
static bool seal(struct checkpoints *self, struct error *error) {
    struct commit *commit = &self->history.commit;
    struct part joined;
    self->news.is_over = self->sharers == self->news.pods && have_sharers_ended(self, &joined);
    if (!self->news.is_over || (joined.was_killed && !joined.has_succeeded) ||
        !memory_inherit(self, &joined, &self->news.is_over))
        return true;
    if (!history_join(&self->history, self->roster, error) || !commit->version ||
        !add_what_is_left(self, joined, error))
        return false;
    if ((commit->is_sealed = joined.has_succeeded))
        keep_only(commit, commit->head, commit->head);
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
        (self->is_keeper && !take_final_cut(self, &(struct part){0}, &cause)) || !seal(self, &cause))
        log_warning("cannot finish the record of the checkpoints", "cause", cause.message);
    return cause.code != STORE_CANCELLED || store_fail(error, STORE_CANCELLED, "cancelled");
}

const struct home on_volume = {prepare, scan, hold, store, adopt_snapshot, follow_commit, finish};
