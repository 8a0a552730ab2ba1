#include "../plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cause cause_of(int weight, const char *reason, const char *format, ...) {
    struct cause cause = {.reason = reason, .weight = weight};
    va_list values;
    va_start(values, format);
    char whole[sizeof cause.message + 4]; // so that a character that is cut lies past the limit
    vsnprintf(whole, sizeof whole, format, values);
    va_end(values);
    autofree char *printable = text_printable(whole, strlen(whole), sizeof cause.message - 1);
    memcpy(cause.message, printable, strlen(printable));
    return cause;
}

void show(struct planner *planner, const char *phase, const char *reason, const char *message) {
    text_replace(&planner->status->phase, phase);
    text_replace(&planner->status->reason, reason);
    text_replace(&planner->status->message, message);
}

void act(struct planner *planner, enum action_kind kind, const struct group *group,
         const struct object_meta *target) {
    FOR_EACH (action, planner->plan->actions)
        if (action->kind == kind && action->group == group && action->target == target)
            return;
    *LIST_APPEND(planner->plan->actions) = (struct action){kind, group, target};
}

bool plan_has_action(const struct plan *plan, enum action_kind kind) {
    FOR_EACH (action, plan->actions)
        if (action->kind == kind)
            return true;
    return false;
}

json_object *patch_pod(struct planner *planner, enum action_kind kind, const struct pod *pod) {
    json_object *patch =
        JSON_ARRAY(JSON_OBJECT({"op", json_text("test")}, {"path", json_text("/metadata/uid")},
                               {"value", json_text(pod->meta.uid)}));
    *LIST_APPEND(planner->plan->actions) = (struct action){kind, NULL, &pod->meta, patch};
    return patch;
}

bool is_due(struct planner *planner, int64_t time) {
    if (time <= planner->now)
        return true;
    if (!planner->plan->wake_at || time < planner->plan->wake_at)
        planner->plan->wake_at = time;
    return false;
}

void ask_again_after(struct planner *planner, int64_t time) {
    planner->plan->ask_after = GREATER(planner->plan->ask_after, LESSER(time, planner->now));
}

static void clear_requests(struct plan *plan) {
    FOR_EACH (action, plan->actions)
        json_release(&action->patch);
    free(plan->actions.items);
    free(plan->calls.items);
    json_release(&plan->workload_patch);
    record_clear(&order_type, &plan->order);
    *plan = (struct plan){.status = plan->status, .announce = plan->announce};
}

// What the stage before asked for is dropped: only the last stage of a plan acts.
void enter_stage(struct planner *planner, const char *stage) {
    planner->has_moved |= !text_equal(planner->controller->stage, stage);
    text_replace(&planner->controller->stage, stage);
    clear_requests(planner->plan);
}

static void plan_stage(struct planner *planner) {
    const char *stage = planner->controller->stage;
    planner->has_moved = false;
    if (phase_is_verdict(planner->status->phase))
        plan_finished(planner);
    else if (text_equal(stage, STAGE_RUNNING))
        plan_running(planner);
    else if (text_equal(stage, STAGE_STOPPING))
        plan_stopping(planner);
    else if (text_equal(stage, STAGE_STORING))
        plan_storing(planner);
    else
        plan_starting(planner);
}

void plan_job(struct plan *plan, const struct config *config, const struct job *job,
              const struct observed *observed, int64_t now) {
    record_copy(&job_status_type, &plan->status, &job->status);
    struct planner planner = {config,    job, observed, now, plan, &plan->status, &plan->status.controller,
                              &job->meta};
    // The garbage collector takes it from here, but would wait for ever for a pod on a dead node.
    if (job->meta.deletion_time) {
        remove_lost_pods(&planner);
        return;
    }
    FOR_EACH (group, job->groups)
        members_add(&planner.members, &planner, group);

    // A job that an earlier release admitted lacks it.
    if (job->status.attempt > 0 && !planner.controller->helper)
        note_helper_image(&planner);
    if (!job_is_finished(job)) {
        pin_commits(&planner);
        note_warnings(&planner);
    }
    do
        plan_stage(&planner);
    while (planner.has_moved);
    order_commits(&planner);
    remove_lost_pods(&planner);
    tend_protections(&planner);
    tend_workload(&planner);
    remove_idle_pod_group(&planner);
    if (plan->status.phase && !job_is_finished(job))
        present_status(&planner);
    if (plan->status.phase)
        plan->status.observed_generation = job->generation;
    // The version that the cache lacks may hold the verdict. A write that changes nothing finds that out.
    plan->writes_status =
        observed->job_may_be_stale || !record_equal(&job_status_type, &plan->status, &job->status);
    members_free(&planner.members);
}

void plan_clear(struct plan *plan) {
    texts_free(&plan->new_warnings);
    clear_requests(plan);
    record_clear(&job_status_type, &plan->status);
    *plan = (struct plan){0};
}
