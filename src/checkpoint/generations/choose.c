// Which generation an attempt begins from, and which are kept.
#include <ffdl/checkpoint/generations.h>

#define NEWEST_KEPT 3
#define STEP_BOUND ((int64_t)1 << 50)

static struct generation *newest_of(const struct commit *commit) {
    return commit->generations.count ? &commit->generations.items[commit->generations.count - 1] : NULL;
}

bool generation_may_fail(const struct generation *generation) {
    return !generation->confirmed_by || generation->is_doubted ||
           text_equal(generation->confirmed_by, CONFIRMED_TENTATIVELY);
}

// A script that saves only when it is stopped has no other generations to go back to.
static void confirm_restored(struct commit *commit, const struct generation *next) {
    struct generation *restored = (struct generation *)commit_find(commit, commit->restored);
    if (restored && generation_may_fail(restored) && next->saved_bytes > commit_least_save(commit)) {
        text_replace(&restored->confirmed_by, CONFIRMED_BY_RESUMING);
        restored->is_doubted = false;
    }
}

struct generation *commit_add(struct commit *commit, struct generation generation) {
    confirm_restored(commit, &generation);
    generation.number = newest_of(commit) ? newest_of(commit)->number + 1 : 0;
    if (!generation.is_cut_short)
        commit->head = generation.number;
    *LIST_APPEND(commit->generations) = generation;
    return newest_of(commit);
}

struct generation *commit_head(const struct commit *commit) {
    return (struct generation *)commit_find(commit, commit->head);
}

const struct generation *commit_fallback(const struct commit *commit, int64_t number) {
    const struct generation *found = NULL;
    FOR_EACH (generation, commit->generations)
        if (generation->number < number && generation->confirmed_by)
            found = generation;
    return found;
}

// A launcher can outlive its killed worker for longer than the quiet that confirms.
void commit_doubt_quiet(struct commit *commit) {
    struct generation *head = commit_head(commit);
    const struct generation *fallback = commit_fallback(commit, head->number);
    bool is_last = head == newest_of(commit);
    head->is_doubted |= is_last && head->attempt == commit->attempt && fallback && fallback->number > 0 &&
                        text_equal(head->confirmed_by, CONFIRMED_BY_QUIET);
}

// The hints may be behind: a pod can be lost between a commit and its report of that.
void commit_choose(struct commit *commit, int64_t rejected, int64_t reinstated) {
    const struct generation *head = commit_head(commit);
    bool is_outdated = head->confirmed_by && head->number > GREATER(rejected, reinstated);
    if (rejected && !is_outdated) {
        const struct generation *fallback = commit_fallback(commit, rejected);
        commit->rejected = commit->rejected ? commit->rejected : commit->head;
        commit->head = fallback ? fallback->number : commit->head;
    } else if (reinstated && !is_outdated) {
        commit->head =
            commit->rejected && commit_find(commit, commit->rejected) ? commit->rejected : commit->head;
    } else {
        commit->rejected = 0;
    }
    commit->restored = commit->head;
}

bool commit_is_on_trial(const struct commit *commit) {
    const struct generation *restored = commit_find(commit, commit->restored);
    return restored && generation_may_fail(restored) && commit_fallback(commit, restored->number);
}

const struct generation *commit_reserve(const struct commit *commit) {
    return commit_fallback(commit, commit->head + !generation_may_fail(commit_head(commit)));
}

int64_t commit_least_save(const struct commit *commit) {
    int64_t largest = 0;
    FOR_EACH (generation, commit->generations)
        largest = GREATER(largest, generation->saved_bytes);
    return largest / 10;
}

static bool is_needed(const struct commit *commit, const struct generation *generation) {
    const struct generation *head = commit_head(commit);
    return newest_of(commit) - generation < NEWEST_KEPT || generation == head ||
           generation->number == commit->restored ||
           (commit->rejected && generation->number == commit->rejected) ||
           generation == commit_fallback(commit, INT64_MAX) || generation == commit_reserve(commit) ||
           commit_spares(commit, generation);
}

void commit_keep(struct commit *commit) {
    autofree bool *needed = allocate(commit->generations.count + 1);
    FOR_EACH (generation, commit->generations)
        needed[generation - commit->generations.items] = is_needed(commit, generation);
    commit_keep_marked(commit, needed);
}

void commit_keep_marked(struct commit *commit, const bool *needed) {
    size_t kept = 0;
    FOR_EACH (generation, commit->generations) {
        if (needed[generation - commit->generations.items])
            commit->generations.items[kept++] = *generation;
        else
            record_clear(&generation_type, generation);
    }
    commit->generations.count = kept;
}

void part_join_ending(struct part *joined, const struct part *part) {
    joined->was_killed |= part->was_killed;
    joined->was_evicted |= part->was_evicted;
    joined->has_handled |= part->has_handled;
    joined->stored = GREATER(joined->stored, LESSER(part->stored, FINAL_CUT - 1));
    joined->elapsed = GREATER(joined->elapsed, LESSER(part->elapsed, SAVED_AT_THE_END));
    soundness_join(&joined->soundness, part->soundness);
    if (joined->step == 0 && part->step > 0) {
        joined->step = LESSER(part->step, STEP_BOUND);
        joined->total_steps = LESSER(GREATER(part->total_steps, 0), STEP_BOUND);
    }
}

// Often rank 0 alone saves on SIGTERM. With no such save, the evicted pod may have had a share to write.
bool part_is_cut_short(const struct part *joined) {
    return joined->was_killed || (joined->was_evicted && !joined->has_handled);
}
