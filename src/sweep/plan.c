// A trial enters the status before its job is created, under a name that is its alone, and a stop enters it
// before the job is told. So a crash after any write neither repeats nor loses a trial.
#include "planner.h"

#include <ffdl/job/lifecycle.h>
#include <inttypes.h>
#include <stdlib.h>

void sweep_fail(struct sweep_planner *planner, const char *reason, const char *format, ...) {
    if (planner->status->failure_reason)
        return;
    va_list values;
    va_start(values, format);
    planner->status->failure_message = text_vformat(format, values);
    va_end(values);
    planner->status->failure_reason = text_copy(reason);
}

static void count_trials(struct sweep_planner *planner) {
    struct sweep_status *status = planner->status;
    status->counts =
        (struct trial_counts){.total = GREATER(planner->sweep->trial_count, (int64_t)status->trials.count)};
    FOR_EACH (trial, status->trials) {
        status->counts.active += !trial_has_ended(trial);
        status->counts.completed += trial_is(trial, TRIAL_COMPLETED);
        status->counts.stopped += trial_is(trial, TRIAL_STOPPED);
        status->counts.failed += trial_is(trial, TRIAL_FAILED);
    }
}

static void follow_trials(struct sweep_planner *planner) {
    FOR_EACH (trial, planner->status->trials) {
        trial_note_job(planner, trial);
        trial_note_failure(planner, trial);
    }
    judge_rungs(planner);
    FOR_EACH (trial, planner->status->trials)
        trial_note_end(planner, trial);
    count_trials(planner);
}

static bool template_is_refused(const struct sweep_planner *planner) {
    const struct sweep_observed *observed = planner->observed;
    return refusal_is_final(observed->refusal) &&
           LIST_ANY(trial, planner->status->trials,
                    trial_is(trial, TRIAL_CREATING) && text_equal(trial->job, observed->refused_job));
}

static void find_failure(struct sweep_planner *planner) {
    const struct sweep *sweep = planner->sweep;
    const struct sweep_status *status = planner->status;
    if (sweep->invalid.reason)
        sweep_fail(planner, sweep->invalid.reason, "The sweep cannot run: %s.", sweep->invalid.message);
    if (template_is_refused(planner))
        sweep_fail(
            planner, REASON_INVALID_TEMPLATE,
            "Correct spec.template, then delete the sweep and apply it again. It is not a valid job: %s",
            planner->observed->refusal);
    if (status->counts.failed > sweep->max_failed_trials)
        sweep_fail(planner, REASON_TOO_MANY_FAILED_TRIALS,
                   "%" PRId64 " of the trials failed, and spec.maxFailedTrials is %" PRId64 ". %s",
                   status->counts.failed, sweep->max_failed_trials, text_or(status->trial_failure, ""));
}

static void stop_trials(struct sweep_planner *planner) {
    FOR_EACH (trial, planner->status->trials)
        if (!trial_has_ended(trial) && !trial_is(trial, TRIAL_STOPPING))
            trial_stop(trial, REASON_SWEEP_FAILED);
}

static void start_trials(struct sweep_planner *planner) {
    const struct sweep *sweep = planner->sweep;
    struct sweep_status *status = planner->status;
    int64_t room = (learn_commits(planner) ? sweep->parallel_trials : 1) - status->counts.active;
    for (int64_t number = (int64_t)status->trials.count + 1; number <= sweep->trial_count && room > 0;
         number++, room--) {
        autojson *parameters = search_choose(sweep, number);
        *LIST_APPEND(status->trials) = (struct trial){.number = number,
                                                      .job = name_trial(sweep, number),
                                                      .state = text_copy(TRIAL_CREATING),
                                                      .parameters = text_copy(json_render(parameters))};
        status->start_time = status->start_time ? status->start_time : planner->now;
    }
}

static void act(struct sweep_planner *planner, enum sweep_action_kind kind, const char *name,
                json_object *body) {
    *LIST_APPEND(planner->plan->actions) = (struct sweep_action){kind, text_copy(name), body};
}

static void change_job(struct sweep_planner *planner, const struct job *job, enum sweep_action_kind kind) {
    act(planner, kind, job->meta.name, patch_for_trial(job, kind));
}

// A job that its user has suspended lacks the sweep's mark, and is left to that user.
static void direct_trial(struct sweep_planner *planner, const struct trial *trial) {
    bool is_suspended = planner->sweep->suspend;
    if (trial_is(trial, TRIAL_CREATING) && !is_suspended) {
        json_object *manifest = manifest_trial(planner->sweep, trial);
        pin_revisions(planner->status, json_member(manifest, "spec"));
        act(planner, CREATE_TRIAL, trial->job, manifest);
    }
    const struct job *job = trial_has_ended(trial) ? NULL : trial_job(planner, trial);
    if (!job || job->meta.deletion_time)
        return;
    if (trial_is(trial, TRIAL_STOPPING)) {
        if (!job->suspend || job_is_paused_by_sweep(job))
            change_job(planner, job, STOP_TRIAL);
    } else if (is_suspended && !job->suspend) {
        change_job(planner, job, PAUSE_TRIAL);
    } else if (!is_suspended && job_is_paused_by_sweep(job)) {
        change_job(planner, job, RESUME_TRIAL);
    }
}

static void plan_unfinished(struct sweep_planner *planner) {
    struct sweep_status *status = planner->status;
    find_failure(planner);
    if (status->failure_reason)
        stop_trials(planner);
    else if (!planner->sweep->suspend)
        start_trials(planner);
    count_trials(planner);
    bool has_more = !status->failure_reason && (int64_t)status->trials.count < planner->sweep->trial_count;
    if (status->counts.active > 0 || has_more)
        sweep_show_progress(planner);
    else
        sweep_show_verdict(planner);
}

static void expire(struct sweep_planner *planner) {
    const struct sweep *sweep = planner->sweep;
    if (sweep->ttl_seconds < 0)
        return;
    int64_t due = planner->status->completion_time + SECONDS(sweep->ttl_seconds);
    if (due > planner->now)
        planner->plan->wake_at = due;
    else if (planner->observed->is_awaited)
        planner->plan->wake_at = planner->now + AWAITED_RECHECK;
    else
        act(planner, DELETE_SWEEP, sweep->meta.name,
            JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("DeleteOptions")},
                        {"preconditions", JSON_OBJECT({"uid", json_text(sweep->meta.uid)})},
                        {"propagationPolicy", json_text("Background")}));
}

void plan_sweep(struct sweep_plan *plan, const struct sweep *sweep, const struct sweep_observed *observed,
                int64_t now) {
    record_copy(&sweep_status_type, &plan->status, &sweep->status);
    if (sweep->meta.deletion_time)
        return; // the garbage collector takes it from here
    struct sweep_planner planner = {sweep, observed, now, plan, &plan->status};
    follow_trials(&planner);
    if (!sweep->status.completion_time)
        plan_unfinished(&planner);
    FOR_EACH (trial, plan->status.trials)
        direct_trial(&planner, trial);
    if (plan->status.completion_time)
        expire(&planner);
    plan->status.observed_generation = sweep->generation;
}

void sweep_plan_clear(struct sweep_plan *plan) {
    FOR_EACH (action, plan->actions) {
        free(action->name);
        json_release(&action->body);
    }
    free(plan->actions.items);
    record_clear(&sweep_status_type, &plan->status);
    *plan = (struct sweep_plan){0};
}
