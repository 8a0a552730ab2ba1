// Commits. Each is written last, under a key of its own, and after all that it names.
//
// An attempt's leader writes its fence and then reads the last commit. A leader deletes only after it has
// written a commit and then found no later key. So a later attempt sees every commit that anything was
// deleted for.
#include "keys.h"

#include <inttypes.h>
#include <stdlib.h>

#define autoparts CLEANUP(parts_free) struct parts

void history_clear(struct history *history) {
    commit_clear(&history->commit);
    free(STEAL(history->published.items));
    history->published.count = 0;
    free(STEAL(history->conflict));
    free(STEAL(history->unpublished));
}

static void replace_commit(struct history *history, struct commit *commit) {
    commit_clear(&history->commit);
    history->commit = *commit;
    *commit = (struct commit){0};
}

bool history_join(struct history *history, const char *roster, struct error *error) {
    autocommit commit = {0};
    if (!commit_read(history->store, roster, &commit, error))
        return false;
    replace_commit(history, &commit);
    return true;
}

// Changes to logs alone make no new generation.
static bool apply(struct history *history, int32_t cut, struct listing *changes, struct generation next,
                  struct error *error) {
    struct commit *commit = &history->commit;
    struct generation *head = commit_head(commit);
    struct merge_outcome outcome = {0};
    autolist files = {0};
    bool has_changes = changes->count > 0;
    if (has_changes && !listing_fetch(history->store, head, &files, error))
        return false;
    listing_merge(&files, changes, commit, &outcome);
    history->has_removed |= outcome.has_removed;
    if (outcome.conflict)
        text_replace(&history->conflict, outcome.conflict);
    free(outcome.conflict);
    if (outcome.changes == 0) {
        if (text_equal(next.confirmed_by, CONFIRMED_BY_END) && generation_may_fail(head)) {
            text_replace(&head->confirmed_by, CONFIRMED_BY_END);
            head->is_doubted = false;
        }
        return !has_changes || listing_store(history, commit->attempt, cut, &files, head, error);
    }
    if (!listing_store(history, commit->attempt, cut, &files, &next, error))
        return false;
    next.attempt = commit->attempt;
    next.saved_bytes = outcome.saved_bytes;
    next.confirmed_by = text_copy(next.confirmed_by);
    commit_add(commit, next);
    return true;
}

static struct part join(const struct parts *parts) {
    struct part joined = {0};
    FOR_EACH (part, *parts)
        part_join_ending(&joined, part);
    return joined;
}

static struct generation describe(const struct part *joined, int64_t now) {
    return (struct generation){.time = now,
                               .elapsed = GREATER(joined->elapsed, 1),
                               .step = joined->step,
                               .total_steps = joined->total_steps};
}

// A pod stores a part only of a cut that was to confirm, so one that all have a part of is confirmed.
static bool apply_cut(struct history *history, int32_t cut, int64_t now, bool *is_whole,
                      struct error *error) {
    autoparts parts = {0};
    autolist changes = {0};
    if (!parts_fetch(history, cut, &parts, &changes, error))
        return false;
    *is_whole = parts.count > 0 && (int64_t)parts.count == history->commit.pods;
    if (!*is_whole)
        return true;
    struct part joined = join(&parts);
    struct generation next = describe(&joined, now);
    next.confirmed_by = parts.items->confirmed_by;
    if (!apply(history, cut, &changes, next, error))
        return false;
    history->commit.cut = cut;
    return true;
}

static bool have_succeeded(const struct commit *commit, const struct parts *parts) {
    int64_t deciders = 0;
    FOR_EACH (part, *parts)
        deciders += part->rank < commit->deciders && part->has_succeeded;
    return deciders == commit->deciders;
}

static const char *find_confirmation(const struct parts *parts) {
    bool is_cut = parts->items->accepted != 0, is_marked = parts->items->marker != 0;
    FOR_EACH (part, *parts) {
        is_cut &= part->accepted == parts->items->accepted;
        is_marked &= part->marker == parts->items->marker;
    }
    return is_cut ? parts->items->confirmed_by : is_marked ? CONFIRMED_BY_MARKER : NULL;
}

// What a lost pod had saved is unknown, so without its part the others' count only if the job succeeded.
static bool apply_endings(struct history *history, int64_t seen, int64_t now, struct error *error) {
    struct commit *commit = &history->commit;
    autoparts parts = {0};
    autolist changes = {0};
    if (!parts_fetch(history, FINAL_CUT, &parts, &changes, error))
        return false;
    if ((int64_t)parts.count < seen)
        return store_fail(error, STORE_CHANGED, "another pod has sealed the attempt and removed its parts");
    struct part joined = join(&parts);
    bool was_killed = part_is_cut_short(&joined), is_whole;
    if (joined.stored > commit->cut && !apply_cut(history, (int32_t)joined.stored, now, &is_whole, error))
        return false;
    bool has_succeeded = parts.count > 0 && have_succeeded(commit, &parts);
    commit_note_soundness(commit, joined.soundness);
    if (!has_succeeded && (parts.count == 0 || (int64_t)parts.count < commit->pods))
        return true;
    struct generation next = describe(&joined, now);
    next.confirmed_by = (char *)(has_succeeded ? CONFIRMED_BY_END : find_confirmation(&parts));
    next.is_cut_short = was_killed && !next.confirmed_by;
    if (!apply(history, FINAL_CUT, &changes, next, error))
        return false;
    commit_note_soundness(commit, joined.soundness);
    if (was_killed && !has_succeeded)
        commit_doubt_quiet(commit);
    return true;
}

bool history_fence(struct history *history, int64_t attempt, struct error *error) {
    autofree char *key = fence_key(attempt);
    if (!STORE_CALL(history->store, put, key, "", 0, NULL, error) || !history_join(history, NULL, error))
        return false;
    const struct commit *commit = &history->commit;
    return commit->attempt < attempt || (commit->attempt == attempt && commit->sequence < SEQUENCE_OF_CUTS) ||
           store_fail(error, STORE_INVALID, "attempt %" PRId64 " has begun, so this pod writes no more",
                      commit->attempt);
}

bool history_settle(struct history *history, int64_t now, struct error *error) {
    return history->commit.is_sealed || apply_endings(history, 0, now, error);
}

bool history_create(struct history *history, int64_t attempt, struct listing *files, int64_t now,
                    struct error *error) {
    struct generation start = {.attempt = attempt, .time = now, .elapsed = 1};
    if (!listing_store(history, attempt, 0, files, &start, error))
        return false;
    start.confirmed_by = text_copy(CONFIRMED_AS_START);
    commit_add(&history->commit, start);
    return true;
}

static void begin(struct commit *commit, int64_t attempt, const char *roster, int64_t pods,
                  int64_t deciders) {
    commit->sequence = commit->attempt == attempt ? commit->sequence + 1 : 1;
    commit->attempt = attempt;
    text_replace(&commit->roster, roster);
    commit->pods = pods;
    commit->deciders = deciders;
    commit->cut = 0;
    commit->is_sealed = false;
    commit_keep(commit);
}

bool history_begin(struct history *history, int64_t attempt, const char *roster, int64_t pods,
                   int64_t deciders, struct error *error) {
    begin(&history->commit, attempt, roster, pods, deciders);
    return commit_write(history->store, &history->commit, NULL, error);
}

void history_assume_start(struct history *history, int64_t attempt, const char *roster, int64_t pods,
                          int64_t deciders, int64_t now) {
    commit_add(
        &history->commit,
        (struct generation){.attempt = attempt, .time = now, .confirmed_by = text_copy(CONFIRMED_AS_START)});
    begin(&history->commit, attempt, roster, pods, deciders);
    history->commit.version = COMMIT_VERSION;
}

// A record that lands late sorts before all that followed it.
bool history_write_start(struct history *history, struct error *error) {
    autocommit last = {0};
    return commit_read(history->store, NULL, &last, error) &&
           (last.attempt >= history->commit.attempt ||
            commit_write(history->store, &history->commit, IF_ABSENT, error) ||
            error->code == STORE_CONDITION_FAILED);
}

// From the store and not from memory: a write that seemed to fail may have worked.
static bool catch_up(struct history *history, struct error *error) {
    autocommit commit = {0};
    if (!commit_read(history->store, history->commit.roster, &commit, error))
        return false;
    if (!commit.version)
        return store_fail(error, STORE_INVALID,
                          "the record of attempt %" PRId64
                          " is gone: a later attempt has begun, or " COMMITS_FOLDER " was deleted",
                          history->commit.attempt);
    replace_commit(history, &commit);
    return true;
}

bool history_commit(struct history *history, int32_t cut, int64_t save_gap, struct save_pattern usual_save,
                    int64_t now, struct error *error) {
    struct commit *commit = &history->commit;
    bool is_whole;
    if (!catch_up(history, error))
        return false;
    int64_t committed = commit->cut;
    if (committed >= cut)
        return true;
    if (commit->sequence >= SEQUENCE_DECIDED)
        return store_fail(error, STORE_INVALID,
                          "the learners have ended, so the rest is stored as the other pods end");
    if (!apply_cut(history, cut, now, &is_whole, error))
        return false;
    if (!is_whole)
        return store_fail(error, STORE_NOT_FOUND, "a pod's part of the checkpoint is gone from the store");
    commit->sequence = SEQUENCE_OF_CUTS + cut;
    commit->save_gap = GREATER(save_gap, 0);
    commit->usual_save = usual_save;
    commit_keep(commit);
    bool is_written = commit_write(history->store, commit, NULL, error);
    // A final part leaves out what this says is committed.
    commit->cut = is_written ? cut : committed;
    return is_written;
}

// Under the key that the commit has, since sequences are those of cuts.
bool history_note_soundness(struct history *history, struct soundness soundness, struct error *error) {
    struct commit *commit = &history->commit;
    if (!catch_up(history, error))
        return false;
    autocommit next = {0};
    record_copy(&commit_type, &next, commit);
    if (commit->sequence >= SEQUENCE_DECIDED || !commit_note_soundness(&next, soundness))
        return true;
    if (!commit_write(history->store, &next, NULL, error))
        return false;
    replace_commit(history, &next);
    return true;
}

static bool tidy(struct history *history, struct error *error) {
    bool is_last;
    return commit_supersede(history->store, &history->commit, &is_last, error) &&
           (!is_last || (publish_head(history, true, error) && collect_garbage(history, error)));
}

// Pods that end together all find every part there, and would each read them all. A decider leaves the work
// only to another decider, since the job waits for no other pod.
static bool elect_sealer(struct history *history, int64_t rank, bool is_last, bool *is_chosen,
                         struct error *error) {
    const struct commit *commit = &history->commit;
    autofree char *key = sealer_key(commit->attempt, is_last, rank < commit->deciders);
    autofree char *name = text_format("%" PRId64, rank);
    *is_chosen = true;
    return commit->pods == 1 || object_store_elect(history->store, key, name, is_chosen, error);
}

// A job is Completed once its deciders are, even if another pod is lost before its final part. So they commit
// what they left by themselves, and delete nothing.
static bool seal_once(struct history *history, int64_t rank, int64_t now, struct error *error) {
    struct commit *commit = &history->commit;
    int64_t pods, deciders;
    if (!parts_count(history, FINAL_CUT, &pods, &deciders, error) || !catch_up(history, error))
        return false;
    bool is_last = commit->is_sealed || pods == commit->pods, is_chosen;
    // The parts are deleted last.
    if (commit->is_sealed ? pods == 0 && commit->pods > 1 : !is_last && deciders < commit->deciders)
        return true;
    if (!elect_sealer(history, rank, is_last, &is_chosen, error))
        return false;
    if (!is_chosen || commit->is_sealed)
        return !is_chosen || tidy(history, error);
    if (is_last || commit->sequence != SEQUENCE_DECIDED) {
        if (!apply_endings(history, pods, now, error))
            return false;
        commit->is_sealed = is_last;
        commit->sequence = is_last ? SEQUENCE_SEALED : SEQUENCE_DECIDED;
        if (is_last)
            commit_keep(commit);
        if (!commit_write(history->store, commit, IF_ABSENT, error))
            return false;
    }
    return is_last ? tidy(history, error) : publish_head(history, false, error);
}

bool history_seal(struct history *history, int64_t rank, int64_t now, struct error *error) {
    // Another pod that seals at the same time may come first, and then removes the parts.
    for (int tries = 1; !seal_once(history, rank, now, error); tries++)
        if (tries == 3 || (error->code != STORE_CONDITION_FAILED && error->code != STORE_NOT_FOUND &&
                           error->code != STORE_CHANGED))
            return false;
    return true;
}

bool history_tidy(struct history *history, struct error *error) {
    return catch_up(history, error) && tidy(history, error);
}
