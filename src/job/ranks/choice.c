// Gives ranks to pods. A pod keeps its rank where it can, since it holds that rank's logs and results.
#include <ffdl/job/nodes.h>
#include <ffdl/job/ranks.h>

#include <stdlib.h>

// A set's controller and the scheduler are done with a job once its pods have not changed for this long.
#define CREATION_PATIENCE SECONDS(3)

bool pod_is_broken(const struct member *member) {
    const struct report *report = &member->sync->report;
    return member_is_current(member) && (report->trouble.is_final || !text_is_empty(report->defect));
}

static bool can_keep_rank(const struct view *view, const struct member *member) {
    return member_is_loaded(view, member) && member->ordinal < member->set->replicas &&
           !diagnose_misplacement(view, member).kind;
}

bool pod_can_take_rank(const struct view *view, const struct member *member) {
    return can_keep_rank(view, member) && !pod_is_broken(member);
}

static bool is_placed(const struct view *view, const struct member *member) {
    return member->pod && member_is_current(member) && member->pod->node &&
           !diagnose_misplacement(view, member).kind;
}

bool pod_is_coming(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    if (pod_can_take_rank(view, member) || (pod && (pod->node_silent_since || pod->unschedulable)))
        return false;
    if (pod && pod->node && pod->meta.deletion_time)
        return !is_due(view, pod->meta.deletion_time);
    if (!pod || !is_placed(view, member))
        return !is_due(view, view->observed->pod_change_time + CREATION_PATIENCE);
    if (member->sync->has_report && member->sync->failing_since)
        return false;
    // What the last attempt did to a pod is mended by a restart of its container, or by a new pod.
    return member->is_bound ||
           (is_routine_wait(pod->waiting_reason) && !pod_is_broken(member) && !pod->helper_ran_out_of_memory);
}

bool is_learner_by_default(const struct view *view, const struct member *member) {
    autoordinals latest = ordinals_parse(latest_attempt(view)->ordinals);
    return latest.count > 0 ? LIST_ANY(ordinal, latest, *ordinal == member->ordinal)
                            : member->ordinal < member->group->replicas;
}

int64_t count_ready_spares(const struct view *view) {
    int64_t count = 0;
    FOR_EACH (spare, view->spares)
        count += pod_can_take_rank(view, spare);
    return count;
}

int64_t gathering_patience(const struct view *view) {
    return SECONDS(view->config->placement_timeout_seconds);
}

// The best first. A broken learner ends the job, as in any other, but a broken spare must not.
enum fitness { READY, STARTING, STUCK, BROKEN_LEARNER, UNPLACED, BROKEN_SPARE, FITNESS_COUNT };

struct candidate {
    const struct member *member;
    enum fitness fitness;
};

struct candidates {
    struct candidate *items;
    size_t count;
    int64_t of[FITNESS_COUNT];
    int64_t coming;
};

static enum fitness fitness_of(const struct view *view, const struct member *member) {
    if (pod_can_take_rank(view, member))
        return READY;
    if (pod_is_broken(member))
        return is_learner_by_default(view, member) ? BROKEN_LEARNER : BROKEN_SPARE;
    if (!is_placed(view, member))
        return UNPLACED;
    return pod_is_coming(view, member) ? STARTING : STUCK;
}

// Pods of the latest attempt have its checkpoint, and a spare whose node is silent may be gone.
static int preference_for(const struct candidate *candidate) {
    const struct member *member = candidate->member;
    return (int)candidate->fitness * 3 + (member->is_bound                                ? 0
                                          : member->pod && member->pod->node_silent_since ? 2
                                                                                          : 1);
}

static int compare_candidates(const void *first, const void *second) {
    const struct candidate *a = first, *b = second;
    int difference = preference_for(a) - preference_for(b);
    if (!difference && a->member->is_bound)
        difference = a->member->rank - b->member->rank;
    return difference ? difference : a->member->ordinal - b->member->ordinal;
}

static void add_candidates(struct candidates *all, const struct view *view, struct members members) {
    int64_t granted = learner_pods_granted(view);
    FOR_EACH (member, members) {
        if (member->ordinal >= granted)
            continue;
        struct candidate *candidate = LIST_APPEND(*all);
        *candidate = (struct candidate){member, fitness_of(view, member)};
        all->of[candidate->fitness]++;
        all->coming += pod_is_coming(view, member);
    }
}

// Gives the ranks to the best `size` candidates.
static struct ordinals assign(const struct candidates *all, int64_t size) {
    struct ordinals learners = {0};
    for (int64_t rank = 0; rank < size; rank++)
        *LIST_APPEND(learners) = -1;
    autoordinals newcomers = {0};
    for (const struct candidate *each = all->items; each < all->items + size; each++) {
        const struct member *member = each->member;
        // One with no rank takes its ordinal as that if it is free, which keeps the text short.
        int rank = member->rank >= 0 ? member->rank : member->ordinal;
        if (rank < size && learners.items[rank] < 0)
            learners.items[rank] = member->ordinal;
        else
            *LIST_APPEND(newcomers) = member->ordinal;
    }
    int *hole = learners.items;
    FOR_EACH (ordinal, newcomers) {
        while (*hole >= 0)
            hole++;
        *hole = *ordinal;
    }
    return learners;
}

// A preparation that has begun waits for no further pod. A fault that it meets is the job's, and so stays in
// sight.
static bool still_holds(const struct view *view, const struct candidates *all,
                        const struct ordinals *learners) {
    bool is_able[POD_LIMIT] = {0};
    FOR_EACH (candidate, *all)
        is_able[candidate->member->ordinal] = can_keep_rank(view, candidate->member);
    int64_t size = (int64_t)learners->count;
    return size > 0 && job_size_for(view->job, size) == size &&
           LIST_ALL(ordinal, *learners, is_able[*ordinal]);
}

// When the job could first have started.
static int64_t ready_time(const struct view *view, const struct candidates *all) {
    int64_t time = 0;
    FOR_EACH (each, *all)
        if (each - all->items < view->job->min_learners)
            time = GREATER(time, each->member->sync->loaded_time);
    return time;
}

// Those who decide may all have succeeded, which only a new pod of the same name can find out.
static bool awaits_receipt(const struct view *view) {
    return view->status->controller.may_have_receipt &&
           LIST_ALL(member, view->members, !member->decides || member->has_finished || !member->is_bound) &&
           LIST_ANY(member, view->members,
                    member->decides && !member->has_finished && pod_is_coming(view, member));
}

// Pods that an attempt has left idle go on at once. A job that has failed by its own fault is in no hurry,
// and may do worse with fewer.
static bool is_worth_waiting(const struct view *view, const struct candidates *all) {
    const struct attempt_record *last = latest_attempt(view);
    enum weight end = reason_named(last->reason)->weight;
    int64_t ready = all->of[READY], since = ready_time(view, all);
    bool goes_on = (end == WEIGHT_DISRUPTION || end == WEIGHT_PAUSE) && since / 1000 <= last->end_time / 1000;
    bool would_be_larger = job_size_for(view->job, ready + all->coming) > job_size_for(view->job, ready);
    return ((would_be_larger && !goes_on) || awaits_receipt(view)) &&
           !is_due(view, GREATER(since, last->end_time) + gathering_patience(view));
}

static struct rank_choice choose_among(const struct view *view, const struct candidates *all) {
    const struct job *job = view->job;
    autoordinals begun = ordinals_parse(view->status->controller.next_ordinals);
    if (still_holds(view, all, &begun))
        return (struct rank_choice){{STEAL(begun.items), begun.count}, RANKS_SETTLED};
    int64_t size = job_size_for(job, all->of[READY]);
    if (size == 0)
        return (struct rank_choice){assign(all, LESSER(job->min_learners, (int64_t)all->count)),
                                    RANKS_LACKING};
    return (struct rank_choice){assign(all, size),
                                is_worth_waiting(view, all) ? RANKS_GATHERING : RANKS_SETTLED};
}

struct rank_choice choose_ranks(const struct view *view) {
    struct candidates all = {0};
    add_candidates(&all, view, ranked_learners(view));
    add_candidates(&all, view, view->spares);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, compare_candidates);
    struct rank_choice choice = choose_among(view, &all);
    free(all.items);
    return choice;
}
