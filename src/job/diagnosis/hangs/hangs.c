// Each pod measures its own times, so no clocks are compared, and a new operator knows what the last did.
#include <ffdl/job/diagnosis/hangs.h>

#define GAPS_TO_END 2
#define UNSAVED_SHARE 10 // ranks must stand still for this part of the time that a restart would throw away,
#define CAUTION 5        // up to so many times hangSeconds
#define LOOKS_PER_TIMEOUT 20
#define LEAST_LOOK_INTERVAL 250
#define GREATEST_LOOK_INTERVAL SECONDS(10)
#define REPORT_SLACK SECONDS(2)
#define LOOKING_PATIENCE SECONDS(10) // for which the warning waits for stacks, since its Event is made once
#define STORING_PATIENCE SECONDS(30) // and a job's own timeout

static const struct report *running_report(const struct view *view, const struct member *member) {
    const struct report *report = bound_report(view, member);
    return report && report->started && member_is_training(view, member) ? report : NULL;
}

static bool is_heard(const struct member *member) {
    return member->sync->has_report && !member->sync->failing_since && member->pod && member->pod->address;
}

static bool has_stepped(const struct report *report) {
    return report && report->steps.startup > 0;
}

// ---- The pace

struct step_timing slowest_pace(const struct view *view) {
    struct step_timing slowest = view->status->controller.pace;
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        slowest.startup = GREATER(slowest.startup, report ? report->steps.startup : 0);
        slowest.longest_gap = GREATER(slowest.longest_gap, report ? report->steps.longest_gap : 0);
    }
    return slowest;
}

// Often only rank 0 reports steps. A job that has made some is also timed before an attempt's first.
struct steps {
    bool are_timed, are_known;
    bool has_begun;    // in this attempt
    int64_t gap;       // the longest to expect
    int64_t allowance; // for the start, if that is not over
    int64_t age;       // the least that a pod reports
    int64_t last_time;
    int64_t news_time; // by which a later step would have been reported
};

// The first step that is read may only be the one that a script resumes from, so the start lasts until the
// second.
static struct steps time_steps(const struct view *view) {
    struct step_timing slowest = slowest_pace(view);
    struct steps steps = {.are_known = true, .age = INT64_MAX, .last_time = latest_attempt(view)->start_time};
    bool has_started_up = false, has_any_ended = false;
    FOR_EACH (member, view->members) {
        steps.has_begun |= has_stepped(bound_report(view, member));
        has_any_ended |= !member_is_training(view, member);
        steps.are_known &= !member_has_failed(view, member); // the attempt is about to end
    }
    FOR_EACH (member, view->members) {
        const struct report *report = running_report(view, member);
        bool is_unheard = member_is_training(view, member) && !is_heard(member);
        steps.are_known &= !is_unheard || (steps.has_begun && !has_stepped(report));
        if (!report || (steps.has_begun ? !has_stepped(report) : has_any_ended || !slowest.startup))
            continue;
        int64_t time = member->sync->report_time;
        steps.are_timed = true;
        has_started_up |= report->steps.longest_gap > 0;
        steps.age = LESSER(steps.age, report->step_age);
        steps.last_time = GREATER(steps.last_time, time - report->step_age);
        if (report->step_age <= slowest.longest_gap) // otherwise it has told that they are late
            steps.news_time = GREATER(steps.news_time, time + SYNC_PROGRESS_INTERVAL +
                                                           view->observed->progress_delay + REPORT_SLACK);
    }
    steps.allowance = has_started_up ? 0 : slowest.startup;
    steps.gap = GREATER(slowest.longest_gap, steps.allowance);
    return steps;
}

// A pod tells of each step by itself, so a job that makes them is never asked.
static bool have_stopped_for(const struct view *view, const struct steps *steps, int64_t duration) {
    if (steps->age >= duration)
        return true;
    int64_t due = GREATER(steps->last_time + duration, steps->news_time);
    if (is_due(view, due))
        ask_again_after(view, due);
    return false;
}

// ---- When to end the attempt

// Of the run, or with no total of the epoch, which may be the last. Negative if nobody knows.
static int64_t steps_to_go(const struct view *view) {
    if (view->status->total_steps > 0)
        return GREATER(view->status->total_steps - view->status->step, 0);
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        // The status hides a total that has grown, so that its percentage does not fall.
        if (report && report->total_steps > 0 && report->step == view->status->step)
            return GREATER(report->total_steps - report->step, 0);
        // A bar that is brief gives no step, and so no end once it is full.
        if (report && (report->epoch_end > 0 || (has_stepped(report) && report->step == 0)))
            return report->epoch_end > report->step ? report->epoch_end - GREATER(report->step, 0) : 0;
    }
    return -1;
}

// Its pod's checkpoints count too, since a thread may save many small files between two looks.
static int64_t stillness_of(const struct report *report) {
    int64_t since_save = report->checkpoint_time ? report->time - report->checkpoint_time : INT64_MAX;
    return GREATER(0, LESSER(report->stacks.still_for, since_save));
}

// A job with no steps has got further if it has saved, which it could do for ever.
static bool has_hung_here(const struct view *view) {
    const struct job_status *status = view->status;
    bool may_be_further = status->step == 0 && status->checkpoint.attempt == status->attempt &&
                          status->disruptions < view->config->max_disruptions;
    return status->controller.has_hung && status->controller.hung_step == status->step && !may_be_further;
}

static int64_t unsaved_time(const struct view *view, const struct steps *steps) {
    const struct checkpoint_status *saved = &view->status->checkpoint;
    int64_t trained = steps->last_time - latest_attempt(view)->start_time;
    return trained - (saved->attempt == view->status->attempt ? GREATER(saved->elapsed, 0) : 0);
}

// A slow call to a server looks like a hang. If the last hang was one, it comes back at its step or soon
// after, and must then be let finish: from there on it counts as the longest gap.
static int64_t stillness_limit(const struct view *view, const struct steps *steps) {
    const struct timeouts *timeouts = &view->config->timeouts;
    bool follows_hang = LIST_ANY(attempt, view->status->attempts,
                                 text_equal(attempt->reason, REASON_HUNG) &&
                                     attempt->end_time + timeouts->repeated_hang > steps->last_time);
    int64_t cautious = CAUTION * timeouts->hang;
    int64_t limit = follows_hang ? cautious : LESSER(unsaved_time(view, steps) / UNSAVED_SHARE, cautious);
    limit = GREATER(limit, GREATER(timeouts->hang, GAPS_TO_END * steps->gap));
    return limit + (has_hung_here(view) ? timeouts->repeated_hang : 0);
}

static bool is_plainly_hung(const struct view *view, int64_t limit) {
    bool has_confirmed = false, has_waiter = false;
    int64_t due = 0; // when the last pod that has yet to stand still for that long may have
    FOR_EACH (member, view->members) {
        const struct report *report = running_report(view, member);
        if (!member_is_training(view, member))
            continue;
        if (!report || !is_heard(member) || report->stacks.looks == 0)
            return false;
        has_confirmed |= report->checkpoint.has_confirmed;
        has_waiter |= LIST_ANY(place, report->stacks.places, place->is_waiting);
        int64_t left = limit - stillness_of(report);
        if (left > 0)
            due = GREATER(due, member->sync->report_time + GREATER(left, stack_interval(view)));
    }
    if (!has_confirmed || !has_waiter || steps_to_go(view) <= 0)
        return false;
    if (due && is_due(view, due))
        ask_again_after(view, due);
    return !due;
}

// A helper of an earlier release never looks, so the wait for that has an end.
static bool has_looked(const struct view *view, const struct steps *steps, int64_t looks, int64_t until) {
    return LIST_ALL(member, view->members,
                    !running_report(view, member) || !is_heard(member) ||
                        member->sync->report.stacks.looks >= looks) ||
           have_stopped_for(view, steps, until);
}

// 0 if the job has none, or has made its last step: what follows that is no wait for a step.
static int64_t own_timeout(const struct view *view, const struct steps *steps) {
    bool has_finished = steps_to_go(view) == 0;
    int64_t seconds = view->job->hang_timeout_seconds;
    return seconds > 0 && !has_finished ? SECONDS(seconds) + steps->allowance : 0;
}

static struct finding hang_of(const struct view *view, enum finding_kind kind, int64_t duration) {
    const struct controller_state *controller = &view->status->controller;
    return (struct finding){has_hung_here(view) ? FOUND_REPEATED_HANG : kind,
                            LIST_FIND(member, view->members, text_equal(member->name, controller->stall_pod)),
                            .number = duration / 1000, .limit = view->status->step,
                            .stacks = controller->stall_stacks};
}

struct finding diagnose_collective_timeout(const struct view *view, const struct finding *failure) {
    struct finding hang = hang_of(view, FOUND_COLLECTIVE_TIMEOUT, 0);
    hang.evidence = failure->evidence;
    hang.exit_code = failure->exit_code;
    hang.log_tail = failure->log_tail;
    return hang;
}

struct progress_check diagnose_progress(const struct view *view) {
    struct steps steps = time_steps(view);
    struct progress_check check = {steps.are_known};
    if (!steps.are_known || !steps.are_timed)
        return check;
    int64_t timeout = own_timeout(view, &steps);
    int64_t patience = GREATER(view->config->timeouts.no_progress, GAPS_TO_WARN * steps.gap);
    patience = timeout ? LESSER(patience, timeout) : patience;
    if (!have_stopped_for(view, &steps, patience))
        return check;
    check.are_steps_overdue = true;
    if (view->status->controller.stalled_since || has_looked(view, &steps, 1, patience + LOOKING_PATIENCE))
        check.stall =
            (struct finding){FOUND_NO_PROGRESS, .number = patience / 1000, .limit = view->status->step};
    check.last_step_time = steps.last_time;

    int64_t limit = stillness_limit(view, &steps);
    if (view->job->hang_timeout_seconds < 0 && is_plainly_hung(view, limit))
        check.hang = hang_of(view, FOUND_HANG, patience + limit);
    if (timeout && have_stopped_for(view, &steps, timeout) &&
        has_looked(view, &steps, LOOKS_TO_STORE, timeout + STORING_PATIENCE))
        check.hang = hang_of(view, FOUND_HANG, SECONDS(view->job->hang_timeout_seconds));
    return check;
}

int64_t stack_interval(const struct view *view) {
    int64_t seconds = view->job->hang_timeout_seconds;
    int64_t timeout = seconds > 0 ? SECONDS(seconds) : view->config->timeouts.hang;
    return GREATER(LEAST_LOOK_INTERVAL, LESSER(timeout / LOOKS_PER_TIMEOUT, GREATEST_LOOK_INTERVAL));
}
