// A sweep's phase, the cause of its waiting, and its verdict.
#include "planner.h"

#include <inttypes.h>
#include <string.h>

#define MESSAGE_LIMIT (2 * KIB)

static void show(struct sweep_planner *planner, const char *phase, const char *reason, const char *message) {
    struct sweep_status *status = planner->status;
    autofree char *printable = text_printable(message, strlen(message), MESSAGE_LIMIT);
    text_replace(&status->phase, phase);
    text_replace(&status->reason, reason);
    text_replace(&status->message, printable);
}

static void announce(struct sweep_planner *planner, bool is_warning) {
    planner->plan->announce = !text_equal(planner->sweep->status.phase, planner->status->phase) ||
                              !text_equal(planner->sweep->status.reason, planner->status->reason);
    planner->plan->is_warning = is_warning;
}

static const struct job *active_job(const struct sweep_planner *planner, const struct trial *trial) {
    return trial_has_ended(trial) ? NULL : trial_job(planner, trial);
}

static bool is_under_way(const struct sweep_planner *planner) {
    FOR_EACH (trial, planner->status->trials) {
        const struct job *job = active_job(planner, trial);
        if (job &&
            (text_equal(job->status.phase, PHASE_RUNNING) || text_equal(job->status.phase, PHASE_STORING)))
            return true;
    }
    return false;
}

// The first job that is held up by more than its own start, or by a suspension that the sweep asked for.
static const struct job *find_held_up_job(const struct sweep_planner *planner) {
    FOR_EACH (trial, planner->status->trials) {
        const struct job *job = active_job(planner, trial);
        const char *reason = job ? job->status.reason : NULL;
        if (!job || text_is_empty(reason) || reason_named(reason)->weight == WEIGHT_NONE)
            continue;
        bool is_by_user = job->suspend && trial_is(trial, TRIAL_ACTIVE) && !job_is_paused_by_sweep(job);
        if (is_by_user || !text_equal(reason, REASON_SUSPENDED))
            return job;
    }
    return NULL;
}

// What keeps a trial from going on, as a sentence; or NULL.
static char *find_obstacle(const struct sweep_planner *planner, const char **reason) {
    const struct sweep_observed *observed = planner->observed;
    const struct job *job = find_held_up_job(planner);
    *reason = observed->refusal ? REASON_TRIAL_REFUSED : job ? job->status.reason : NULL;
    if (observed->refusal)
        return text_format("Job %s cannot be written: %s. The sweep goes on when that is mended.",
                           observed->refused_job, observed->refusal);
    return job ? text_format("Job %s: %s", job->meta.name, text_or(job->status.message, *reason)) : NULL;
}

void sweep_show_progress(struct sweep_planner *planner) {
    const struct sweep_status *status = planner->status;
    const char *reason = NULL;
    autofree char *obstacle = find_obstacle(planner, &reason);
    if (status->failure_reason) {
        autofree char *message =
            text_format("%s The other trials are being stopped.%s%s", status->failure_message,
                        obstacle ? " " : "", text_or(obstacle, ""));
        show(planner, PHASE_STOPPING, status->failure_reason, message);
    } else if (planner->sweep->suspend && !planner->observed->refusal) {
        show(planner, PHASE_SUSPENDED, REASON_SWEEP_SUSPENDED, "Set spec.suspend to false to go on.");
    } else if (obstacle) {
        show(planner, is_under_way(planner) ? PHASE_RUNNING : PHASE_PENDING, reason, obstacle);
        if (planner->observed->refusal)
            announce(planner, true);
    } else if (is_under_way(planner) || status->counts.active < (int64_t)status->trials.count) {
        show(planner, PHASE_RUNNING, NULL, "");
    } else {
        show(planner, PHASE_PENDING, REASON_TRIALS_STARTING, "The trials' jobs are starting.");
    }
}

static bool has_reached_a_rung(const struct sweep_status *status) {
    return LIST_ANY(trial, status->trials, trial->rungs.count > 0);
}

static char *describe_best(const struct sweep_planner *planner) {
    const struct best_trial *best = &planner->status->best;
    struct buffer text = {0};
    buffer_printf(&text, "Trial %" PRId64 " is best, with %s %s", best->number, planner->sweep->metric,
                  best->value);
    autojson *parameters = json_parse_text(best->parameters);
    const char *separator = " at ";
    FOR_EACH (parameter, planner->sweep->parameters) {
        buffer_printf(&text, "%s%s=%s", separator, parameter->name,
                      text_or(json_text_at(json_member(parameters, parameter->name), ""), ""));
        separator = ", ";
    }
    if (best->results_location)
        buffer_printf(&text, ". Its results are in %s.", best->results_location);
    else
        buffer_append_text(&text, ". It stored no files.");
    if (planner->sweep->rung_steps.count > 0 && !has_reached_a_rung(planner->status))
        buffer_append_text(&text,
                           " Nothing could be stopped early, since no trial reported the objective with a "
                           "`step` of earlyStopping.firstStep or more.");
    return buffer_take(&text);
}

static void add_condition(struct sweep_planner *planner, const char *type, const char *reason) {
    *LIST_APPEND(planner->status->conditions) =
        (struct condition){text_copy(type), text_copy("True"), text_copy(reason),
                           text_copy(planner->status->message), planner->now};
}

void sweep_show_verdict(struct sweep_planner *planner) {
    struct sweep_status *status = planner->status;
    if (!status->best.number)
        sweep_fail(planner, REASON_NO_RESULT,
                   "No trial completed with a finite \"%s\"; status.trials says what became of each.%s%s",
                   planner->sweep->metric, status->trial_failure ? " " : "",
                   text_or(status->trial_failure, ""));
    bool has_failed = status->failure_reason != NULL;
    autofree char *message = has_failed ? text_copy(status->failure_message) : describe_best(planner);
    show(planner, has_failed ? PHASE_FAILED : PHASE_COMPLETED, status->failure_reason, message);
    add_condition(planner, has_failed ? "Failed" : "Complete",
                  text_or(status->failure_reason, REASON_SUCCEEDED));
    announce(planner, has_failed);
    status->completion_time = planner->now;
}
