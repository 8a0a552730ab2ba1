// Matches the pods that exist to those that a job should have.
#include <ffdl/job/admission.h>
#include <ffdl/job/view.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RATE_LIFETIME SECONDS(300)

static const struct sync_state never_called;

int64_t ordinal_in(const struct group *group, const char *pod_name) {
    size_t length = strlen(group->name);
    int64_t ordinal = -1;
    bool is_in_group = text_starts_with(pod_name, group->name) && pod_name[length] == '-' &&
                       text_to_integer(pod_name + length + 1, &ordinal);
    return is_in_group ? ordinal : -1;
}

char *member_label(const struct member *member) {
    return member->rank < 0 ? NULL : text_format("%s-%d", member->group->role, member->rank + 1);
}

static bool decides(const struct job *job, const struct group *group, int64_t rank) {
    if (group != job->groups.items)
        return group->wait_for_completion;
    return rank == 0 || !job->leader_completes;
}

// Adds one for each ordinal below `count`, with no rank, and returns the first.
static struct member *add_pods(struct members *members, const struct view *view, const struct group *group,
                               int64_t count) {
    const struct child *set = find_set(view, group);
    members->count += (size_t)count;
    members->items = reallocate(members->items, members->count, sizeof *members->items);
    struct member *added = count ? members->items + members->count - count : NULL;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        added[ordinal] = (struct member){
            .group = group, .set = set, .ordinal = ordinal, .rank = -1, .sync = &never_called};
        snprintf(added[ordinal].name, sizeof added->name, "%s-%d", group->name, ordinal);
    }
    FOR_EACH (seen, view->observed->pods) {
        int64_t ordinal = ordinal_in(group, seen->pod->meta.name);
        if (ordinal < 0 || ordinal >= count)
            continue;
        added[ordinal].pod = seen->pod;
        added[ordinal].sync = seen->sync;
        added[ordinal].scale_up = seen->scale_up;
    }
    FOR_EACH (name, view->status->controller.finished) {
        int64_t ordinal = ordinal_in(group, *name);
        if (ordinal >= 0 && ordinal < count)
            added[ordinal].has_finished = true;
    }
    return added;
}

static void give_rank(const struct view *view, struct member *member, int rank) {
    member->rank = rank;
    member->decides = decides(view->job, member->group, rank);
}

static void bind_to(const struct view *view, struct member *member, size_t position) {
    const struct texts *bound = &view->status->controller.bound_pods;
    member->is_bound =
        member->pod && position < bound->count && text_equal(bound->items[position], member->pod->meta.uid);
}

void members_add(struct members *members, const struct view *view, const struct group *group) {
    size_t first = members->count;
    struct member *added = add_pods(members, view, group, group->replicas);
    for (int ordinal = 0; ordinal < group->replicas; ordinal++) {
        give_rank(view, &added[ordinal], ordinal);
        bind_to(view, &added[ordinal], first + (size_t)ordinal);
    }
}

int64_t learner_pods_granted(const struct view *view) {
    int64_t granted = admission_learner_pods(view->job, &view->status->controller.admission);
    return GREATER(LESSER(granted, POD_LIMIT), view->job->min_learners);
}

// A job grows only at a commit, so further pods would just hold GPUs once none is to be expected. Its saves
// are no further apart than the last one was from the start of its attempt.
int64_t learner_pods_usable(const struct view *view) {
    const struct job *job = view->job;
    const struct attempt_record *attempt = latest_attempt(view);
    const struct checkpoint_status *saved = &view->status->checkpoint;
    int64_t most = job_most_pods(job), needed = attempt->learners + job->spares;
    int64_t gap = LESSER(saved->elapsed, saved->time - view->status->start_time); // which may be unknown
    int64_t expected = GREATER(attempt->start_time, saved->time) + GREATER(gap, 0);
    if (!job->is_elastic || !text_equal(view->status->controller.stage, STAGE_RUNNING) || needed >= most ||
        !is_due(view, expected + view->config->timeouts.idle_pods))
        return most;
    autoordinals ordinals = ordinals_parse(attempt->ordinals);
    FOR_EACH (ordinal, ordinals)
        needed = GREATER(needed, *ordinal + 1);
    while (needed < most && job_pods_for(job, needed) < needed) // a grant is rounded down
        needed++;
    return LESSER(needed, most);
}

// A spare must not have the room that a role's pod needs. So it is made after those are placed, and goes if
// one of them finds no node.
static bool roles_need_room(const struct view *view) {
    const struct group *learners = view->job->groups.items;
    if (view->job->groups.count == 1 || !text_is_empty(view->status->controller.stage))
        return false;
    int64_t placed_learners = 0, lacking = 0;
    bool is_any_refused = false;
    FOR_EACH (group, view->job->groups) {
        lacking += group == learners ? 0 : group->replicas;
        FOR_EACH (seen, view->observed->pods) {
            const struct pod *pod = seen->pod;
            if (pod_is_gone(pod) || pod->meta.deletion_time || ordinal_in(group, pod->meta.name) < 0)
                continue;
            placed_learners += group == learners && pod->node;
            lacking -= group != learners && pod->node;
            is_any_refused |= group != learners && !pod->node && pod->unschedulable;
        }
    }
    const struct child *set = find_set(view, learners);
    return lacking > 0 && (!set || set->replicas <= learners->replicas ||
                           (is_any_refused && placed_learners > learners->replicas));
}

int64_t learner_pods_wanted(const struct view *view) {
    return LESSER(admission_learner_pods(view->job, &view->status->controller.admission),
                  roles_need_room(view) ? view->job->groups.items->replicas : learner_pods_usable(view));
}

int64_t learner_pods_held(const struct view *view) {
    const struct group *learners = view->job->groups.items;
    const struct child *set = find_set(view, learners);
    int64_t held = !set ? 0 : view->job->has_ranks ? set->replicas : learners->replicas;
    FOR_EACH (seen, view->observed->pods)
        if (!pod_is_gone(seen->pod))
            held = GREATER(held, LESSER(ordinal_in(learners, seen->pod->meta.name), POD_LIMIT - 1) + 1);
    return held;
}

// The latest attempt may have pods that the job is no longer granted.
static void assign_learners(struct view *view, const struct ordinals *learners) {
    autoordinals latest = ordinals_parse(latest_attempt(view)->ordinals);
    for (int ordinal = 0, size = (int)latest.count; size == 0 && ordinal < view->job->min_learners; ordinal++)
        *LIST_APPEND(latest) = ordinal;
    int64_t wanted = learner_pods_wanted(view), count = wanted;
    FOR_EACH (ordinal, latest)
        count = GREATER(count, *ordinal + 1);
    automembers all = {0};
    add_pods(&all, view, view->job->groups.items, count);
    FOR_EACH (ordinal, latest)
        bind_to(view, &all.items[*ordinal], (size_t)(ordinal - latest.items));
    learners = learners ? learners : &latest;
    FOR_EACH (ordinal, *learners) {
        give_rank(view, &all.items[*ordinal], (int)view->members.count);
        *LIST_APPEND(view->members) = all.items[*ordinal];
    }
    FOR_EACH (member, all)
        if (member->rank < 0 && member->ordinal < wanted)
            *LIST_APPEND(view->spares) = *member;
}

void view_assign(struct view *view, const struct ordinals *learners) {
    members_free(&view->members);
    members_free(&view->spares);
    FOR_EACH (group, view->job->groups) {
        if (takes_ranks(view->job, group))
            assign_learners(view, learners);
        else
            members_add(&view->members, view, group);
    }
}

struct members ranked_learners(const struct view *view) {
    struct members learners = view->members;
    for (size_t role = 1; role < view->job->groups.count; role++)
        learners.count -= (size_t)view->job->groups.items[role].replicas;
    return learners;
}

void members_free(struct members *members) {
    free(members->items);
    *members = (struct members){0};
}

bool member_is_current(const struct member *member) {
    return !pod_is_gone(member->pod) && !member->pod->meta.deletion_time && member->set &&
           !member->set->meta.deletion_time && text_equal(member->pod->set_uid, member->set->meta.uid);
}

bool member_helper_runs(const struct member *member) {
    return member_is_current(member) && member->pod->helper_is_running;
}

bool member_is_loaded(const struct view *view, const struct member *member) {
    return member_is_current(member) && member->pod->address && member->sync->has_report &&
           member->sync->report.loaded && !owes_claim(view, &member->sync->report) &&
           !member->sync->failing_since;
}

const struct report *report_on_attempt(const struct view *view, const struct sync_state *sync) {
    return sync->has_report && sync->report.attempt == view->status->attempt ? &sync->report : NULL;
}

const struct report *bound_report(const struct view *view, const struct member *member) {
    return member->is_bound ? report_on_attempt(view, member->sync) : NULL;
}

bool owes_claim(const struct view *view, const struct report *report) {
    return report->lacks_store && view->status->controller.claim.is_granted;
}

bool is_stored(const struct view *view, const struct report *report) {
    return report->stored && !(report->started && owes_claim(view, report));
}

bool awaits_store(const struct report *report) {
    return report && report->lacks_store && report->files && report->ending.time && !report->stored;
}

bool ended_well(const struct report *report) {
    if (!report || !report->started || !report->ending.time)
        return false;
    return report->ending.exit_code == 0 && !report->ending.after_stop && !report->ending.container_died;
}

bool member_is_training(const struct view *view, const struct member *member) {
    const struct report *report = report_on_attempt(view, member->sync);
    return !member->has_finished && !(report && report->ending.time);
}

bool member_has_failed(const struct view *view, const struct member *member) {
    const struct report *report = bound_report(view, member);
    return report && report->ending.time && !ended_well(report);
}

int64_t breakdown_time(const struct view *view, const struct member *member) {
    if (member->has_finished || !member->pod)
        return 0;
    if (!member->is_bound)
        return member->pod->meta.created;
    const struct report *report = report_on_attempt(view, member->sync);
    return report && !ended_well(report) ? member->sync->ending_time : 0;
}

// A helper that hangs on a volume goes on reporting the last rate that it measured.
bool moves_files(const struct view *view, const struct sync_state *sync) {
    return !sync->failing_since && sync->report.transfer.bytes_per_second > 0 &&
           !is_due(view, sync->moved_time + RATE_LIFETIME);
}

bool members_have_finished(const struct view *view) {
    return LIST_ALL(member, view->members, !member->decides || member->has_finished);
}

bool may_retry_failure(const struct view *view) {
    int64_t exit_code = view->status->failure.exit_code;
    autofree char *code = text_format("%" PRId64, exit_code);
    bool is_fatal = exit_code != 0 && texts_contain(&view->job->fatal_exit_codes, code);
    return view->status->restarts < view->job->backoff_limit && !is_fatal;
}
