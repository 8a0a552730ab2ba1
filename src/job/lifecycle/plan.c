#include "stages.h"

#include <ffdl/job/goodput.h>
#include <ffdl/job/gpus.h>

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

static void plan_stages(struct planner *planner) {
    if (!job_is_finished(planner->job)) {
        if (planner->status->attempt > 0)
            current_attempt(planner); // so that the view has one
        pin_commits(planner);
        note_warnings(planner);
        note_repaired_nodes(planner);
        provide_claim(planner);
    }
    do
        plan_stage(planner);
    while (planner->has_moved);
    keep_spares(planner);
    order_commits(planner);
    order_claim(planner);
    remove_lost_pods(planner);
    reconcile_protections(planner);
    reconcile_workload(planner);
    remove_idle_pod_group(planner);
    if (planner->status->phase && !job_is_finished(planner->job))
        present_status(planner);
    if (planner->status->phase)
        planner->status->observed_generation = planner->job->generation;
    bool has_changed = !record_equal(&job_status_type, planner->status, &planner->job->status) ||
                       gpus_are_outdated(planner->view);
    if (has_changed) {
        update_gpus(planner->status, planner->view);
        update_goodput(planner->status, planner->view);
    }
    // The version that the cache lacks may hold the verdict. A write that changes nothing finds that out.
    planner->plan->writes_status = has_changed || planner->observed->job_may_be_stale;
}

void plan_job(struct plan *plan, const struct config *config, const struct job *job,
              const struct observed *observed, int64_t now) {
    record_copy(&job_status_type, &plan->status, &job->status);
    admission_follow(&plan->status.controller.admission, config, job, observed);
    struct view view = {config, job, &job->meta, observed, now, &plan->status, .questions = &plan->questions};
    view_assign(&view, NULL);
    struct planner planner = start_plan(plan, &view);
    // The garbage collector takes a deleted job from here, but would wait for ever for a pod on a dead node.
    if (job->meta.deletion_time)
        remove_lost_pods(&planner);
    else
        plan_stages(&planner);
    members_free(&view.members);
    members_free(&view.spares);
}
