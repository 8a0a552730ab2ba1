// The parts of a status that follow from the rest, and whether a change is worth a write or an Event.
#include "notes.h"

#include <ffdl/job/ranks.h>

#include <inttypes.h>

// The least time between two writes that change nothing but the message or the count of learners.
#define WORDING_INTERVAL SECONDS(3)
// Learners mostly finish together, so the first waits this long for the verdict to make its write needless.
#define FINISH_PATIENCE SECONDS(1)
// They mostly start together too. A container's start is known only to the second.
#define START_PATIENCE SECONDS(2)

void show(struct planner *planner, const char *phase, const char *reason, const char *message) {
    text_replace(&planner->status->phase, phase);
    text_replace(&planner->status->reason, reason);
    text_replace(&planner->status->message, message);
    text_replace(&planner->controller->refused_pod, NULL);
}

void show_finding(struct planner *planner, const char *phase, const struct finding *finding) {
    const struct member *member = finding->member;
    note_finding(planner, finding);
    show(planner, phase, reason_of(finding), describe(planner->view, finding).text);
    if (finding->backoff == BACKOFF_OF_SET || (finding->kind == FOUND_VERBATIM && member && !member->pod))
        planner->controller->refused_pod = text_copy(member->name);
}

static void set_condition(struct planner *planner, const char *type, bool holds, const char *reason,
                          const char *message) {
    struct condition *condition = LIST_FIND(each, planner->status->conditions, text_equal(each->type, type));
    const char *status = holds ? "True" : "False";
    if (condition ? text_equal(condition->status, status) : !holds)
        return;
    if (!condition)
        condition = LIST_APPEND(planner->status->conditions);
    text_replace(&condition->type, type);
    text_replace(&condition->status, status);
    text_replace(&condition->reason, holds ? reason : planner->status->phase);
    text_replace(&condition->message, holds ? message : NULL);
    condition->last_transition_time = planner->now;
}

static bool is_in(const struct job_status *status, const char *phase) {
    return text_equal(status->phase, phase);
}

static void set_conditions(struct planner *planner) {
    const struct job_status *status = planner->status;
    set_condition(planner, "Running", is_in(status, PHASE_RUNNING), "CommandsStarted", NULL);
    set_condition(planner, "Suspended", is_in(status, PHASE_SUSPENDED), REASON_SUSPENDED, NULL);
    set_condition(planner, "Complete", is_in(status, PHASE_COMPLETED), REASON_SUCCEEDED, status->message);
    set_condition(planner, "Failed", is_in(status, PHASE_FAILED), status->reason, status->message);
}

static void count_learners(struct planner *planner) {
    const struct group *learners = planner->job->groups.items;
    const struct job_status *status = planner->status;
    bool runs = text_equal(planner->controller->stage, STAGE_RUNNING);
    int64_t up = 0;
    FOR_EACH (member, planner->members)
        if (member->group == learners)
            up += status->completion_time ? is_in(status, PHASE_COMPLETED) || member->has_finished
                  : runs                  ? member->is_bound || member->has_finished
                                          : member_helper_runs(member);
    FOR_EACH (spare, planner->view->spares)
        up += text_is_empty(planner->controller->stage) && !status->completion_time &&
              up < learners->replicas && member_helper_runs(spare);
    autofree char *text = text_format("%" PRId64 "/%" PRId64, up, learners->replicas);
    text_replace(&planner->status->learners, text);
}

static void count_spares(struct planner *planner) {
    int64_t wanted = planner->job->spares;
    int64_t ready = planner->controller->outcome ? 0 : LESSER(count_ready_spares(planner->view), wanted);
    autofree char *text = wanted > 0 ? text_format("%" PRId64 "/%" PRId64, ready, wanted) : NULL;
    text_replace(&planner->status->spares, text);
}

static void close_progress(struct job_status *status) {
    if (!is_in(status, PHASE_RUNNING))
        status->estimated_completion_time = 0;
    if (is_in(status, PHASE_COMPLETED) && (status->total_steps > 0 || status->percent > 0)) {
        status->percent = 100;
        text_replace(&status->percent_text, "100%");
    }
}

static int64_t first_unwritten_finish(const struct planner *planner) {
    int64_t first = planner->now;
    FOR_EACH (member, planner->members)
        if (member->has_finished && !texts_contain(&planner->job->status.controller.finished, member->name))
            first = LESSER(first, member->sync->ending_seen);
    return first;
}

// Until when the attempt's start may yet make a new count of learners needless; or 0.
static int64_t start_patience(const struct planner *planner) {
    int64_t first = INT64_MAX;
    FOR_EACH (member, planner->members)
        if (member_helper_runs(member))
            first = LESSER(first, member->pod->helper_start_time);
    // A node whose clock is ahead must not hold the count back.
    return text_equal(planner->controller->stage, STAGE_STARTING) && first <= planner->now
               ? first + START_PATIENCE
               : 0;
}

// Until when the write can wait.
static int64_t write_time(const struct planner *planner) {
    const struct job_status *old = &planner->job->status;
    int64_t last_write = planner->observed->status_written_time;
    struct job_status rest = *planner->status; // borrows its texts
    rest.percent = old->percent;
    rest.percent_text = old->percent_text;
    rest.step = old->step;
    rest.controller.progress = old->controller.progress;
    rest.total_steps = old->total_steps;
    rest.estimated_completion_time = old->estimated_completion_time;
    rest.metrics = old->metrics;
    rest.metrics_from = old->metrics_from;
    if (text_equal(planner->controller->stage, STAGE_RUNNING))
        rest.checkpoint = old->checkpoint;
    if (record_equal(&job_status_type, &rest, old))
        return last_write + STATUS_PROGRESS_INTERVAL + planner->observed->progress_delay;
    rest.learners = old->learners;
    rest.spares = old->spares;
    if (record_equal(&job_status_type, &rest, old))
        return GREATER(last_write + WORDING_INTERVAL, start_patience(planner));
    rest.message = old->message;
    rest.controller.refused_pod = old->controller.refused_pod;
    rest.warnings = old->warnings; // one that comes or goes also changes the summary
    if (record_equal(&job_status_type, &rest, old))
        return last_write + WORDING_INTERVAL;
    rest.controller.finished = old->controller.finished;
    return record_equal(&job_status_type, &rest, old) ? first_unwritten_finish(planner) + FINISH_PATIENCE : 0;
}

static void decide_event(struct planner *planner) {
    const struct job_status *old = &planner->job->status;
    const struct job_status *new = planner->status;
    enum event_type event = text_is_empty(new->reason) ? EVENT_NONE : reason_named(new->reason)->event;
    // A failure is told with its verdict, and not also while its pods stop.
    bool awaits_verdict =
        is_in(new, PHASE_STORING) && text_equal(new->reason, new->controller.outcome_reason);
    planner->plan->announce = new->completion_time || (event != EVENT_NONE && !awaits_verdict &&
                                                       !text_equal(old->reason, new->reason));
    planner->plan->is_warning = event == EVENT_WARNING;
    FOR_EACH (warning, new->warnings)
        if (!warnings_find(&old->warnings, warning->reason))
            texts_append(&planner->plan->new_warnings, warning->reason);
}

void present_status(struct planner *planner) {
    const struct job_status *old = &planner->job->status;
    struct job_status *new = planner->status;
    text_replace(&new->results_location, planner->job->results_location);
    text_replace(&new->controller.results, planner->job->taken_results);
    if (!text_equal(old->phase, new->phase))
        new->controller.phase_time = planner->now;
    if (!text_equal(old->reason, new->reason))
        new->controller.reason_time = planner->now;
    count_learners(planner);
    count_spares(planner);
    close_progress(new);
    set_conditions(planner);
    if (record_equal(&job_status_type, old, new))
        return;
    if (!is_due(planner->view, write_time(planner))) {
        record_clear(&job_status_type, new);
        record_copy(&job_status_type, new, old);
        return;
    }
    decide_event(planner);
}
