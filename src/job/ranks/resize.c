// When an attempt ends so that the next has other ranks. A job shrinks at once, since someone waits for its
// pods, and grows only when that loses no work.
#include <ffdl/job/ranks.h>

#define COMMIT_FRESHNESS SECONDS(3)
#define SETBACK_DOUBLINGS 8

static int64_t size_of(const struct view *view) {
    return (int64_t)ranked_learners(view).count;
}

// A deposed leader's order to prepare may have come after the last one's. That pod then declines to run.
static struct finding diagnose_roster(const struct view *view) {
    FOR_EACH (member, ranked_learners(view)) {
        const struct report *report = bound_report(view, member);
        if (report && report->stored && !report->started &&
            !text_equal(report->prepared, view->status->controller.roster))
            return (struct finding){FOUND_OTHER_ROSTER, member};
    }
    return NOTHING_FOUND;
}

static struct finding diagnose_excess(const struct view *view) {
    int64_t size = size_of(view), granted = learner_pods_granted(view);
    if (job_size_for(view->job, size) != size)
        return (struct finding){FOUND_SCALED_DOWN, .number = size};
    const struct member *beyond = LIST_FIND(member, ranked_learners(view), member->ordinal >= granted);
    return beyond ? (struct finding){FOUND_GRANT_SHRUNK, beyond, .limit = granted} : NOTHING_FOUND;
}

// Pods that come one by one would otherwise cost a restart each.
static bool awaits_more_pods(const struct view *view, int64_t ready) {
    int64_t coming = 0, since = 0;
    FOR_EACH (spare, view->spares) {
        coming += pod_is_coming(view, spare);
        if (pod_can_take_rank(view, spare))
            since = since ? LESSER(since, spare->sync->loaded_time) : spare->sync->loaded_time;
    }
    return job_size_for(view->job, ready + coming) > job_size_for(view->job, ready) &&
           !is_due(view, since + gathering_patience(view));
}

static bool is_nearly_done(const struct view *view) {
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        if (!member_is_training(view, member) ||
            (report && report->total_steps > 0 &&
             (report->step >= report->total_steps ||
              (report->seconds_left > 0 && report->seconds_left < report->steps.startup / 1000))))
            return true;
    }
    return false;
}

static bool has_just_committed(const struct view *view) {
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        if (report && report->checkpoint.generation > report->checkpoint.restored &&
            member->sync->commit_time && view->now <= member->sync->commit_time + COMMIT_FRESHNESS)
            return true;
    }
    return false;
}

// All its steps at the new size must take less time than the rest at the old, with a margin of two for poor
// scaling. A job that saves within the patience never comes to this.
static bool gains_by_beginning_anew(const struct view *view, int64_t size, int64_t next) {
    const struct job_status *status = view->status;
    return !status->controller.growth.has_begun_anew && status->step > 0 &&
           2 * (double)status->step * (double)next < (double)status->total_steps * (double)(next - size) &&
           !LIST_ANY(member, view->members, member->sync->report.checkpoint_time) &&
           is_due(view, latest_attempt(view)->start_time + gathering_patience(view));
}

// That it grows now, or else why not. Nothing is found if its spares would not make it larger.
static struct finding diagnose_growth(const struct view *view) {
    int64_t size = size_of(view), ready = size + count_ready_spares(view);
    struct finding growth = {FOUND_NOTHING, .number = size, .limit = job_size_for(view->job, ready)};
    int64_t setbacks = LESSER(GREATER(view->status->controller.growth.setbacks, 0), SETBACK_DOUBLINGS);
    growth.time = latest_attempt(view)->start_time + (view->config->timeouts.requeue << setbacks);
    if (growth.limit <= size)
        return NOTHING_FOUND;
    if (is_nearly_done(view))
        growth.kind = FOUND_NEARLY_DONE;
    else if (setbacks > 0 && !is_due(view, growth.time))
        growth.kind = FOUND_GROWTH_HELD_BACK;
    else if (awaits_more_pods(view, ready))
        growth.kind = FOUND_MORE_PODS_STARTING;
    else if (view->status->checkpoint.generation > 0)
        growth.kind = has_just_committed(view) ? FOUND_GROWTH : FOUND_AWAITS_COMMIT;
    else
        growth.kind =
            gains_by_beginning_anew(view, size, growth.limit) ? FOUND_GROWTH_ANEW : FOUND_NOTHING_SAVED;
    return growth;
}

struct finding diagnose_resize(const struct view *view) {
    if (!view->job->has_ranks || !anyone_decisive_trains(view))
        return NOTHING_FOUND;
    struct finding cause = diagnose_roster(view);
    if (!cause.kind)
        cause = diagnose_excess(view);
    if (!cause.kind)
        cause = diagnose_growth(view);
    return weight_of(&cause) == WEIGHT_PAUSE ? cause : NOTHING_FOUND;
}

struct finding diagnose_shortfall(const struct view *view) {
    const struct job *job = view->job;
    int64_t size = size_of(view), granted = learner_pods_granted(view);
    struct finding growth = diagnose_growth(view);
    if (growth.kind)
        return growth;
    if (learner_pods_usable(view) < job_most_pods(job))
        return (struct finding){FOUND_NOTHING_SAVED, .limit = job->groups.items->replicas};
    bool is_all_it_gets = size < job->groups.items->replicas ? job_size_for(job, granted) <= size
                                                             : granted <= size + count_ready_spares(view);
    return is_all_it_gets ? diagnose_short_grant(view) : NOTHING_FOUND;
}
