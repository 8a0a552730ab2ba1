// The part of Kueue's contract that falls to the owner of a Workload: the conditions that tell it of the
// pods, and quota that follows the size of an elastic job.
#include <ffdl/job/actions.h>
#include <ffdl/job/manifests.h>

#define GROWTH_STEPS 8 // at most, from nothing to the full size

// Kueue writes the same conditions, so each patch holds them all, and the version that they are of.
static json_object *status_patch(struct planner *planner) {
    struct action *update = LIST_FIND(action, planner->plan->actions, action->kind == UPDATE_WORKLOAD);
    if (update)
        return json_member(update->patch, "status");
    const struct object_meta *meta = &planner->observed->workload->child.meta;
    autojson *status = json_parse_text(planner->observed->workload->status);
    json_object *changes = JSON_OBJECT({"conditions", json_clone(list_in(status, "conditions"))});
    json_object *patch =
        JSON_OBJECT({"metadata", JSON_OBJECT({"resourceVersion", json_text(meta->resource_version)})},
                    {"status", changes});
    *LIST_APPEND(planner->plan->actions) = (struct action){UPDATE_WORKLOAD, NULL, meta, patch};
    return changes;
}

static void put_condition(struct planner *planner, const char *type, bool holds, const char *reason,
                          const char *message) {
    const char *status = holds ? "True" : "False";
    json_object *conditions = json_member(status_patch(planner), "conditions");
    json_object *condition = json_find(conditions, "type", type);
    if (!condition)
        json_append(conditions, condition = JSON_OBJECT({"type", json_text(type)}));
    if (!text_equal(json_text_at(condition, "status"), status))
        json_set(condition, "lastTransitionTime", json_text(time_format(planner->now).text));
    json_set(condition, "status", json_text(status));
    json_set(condition, "reason", json_text(reason));
    json_set(condition, "message", json_text(text_or(message, "")));
    json_set(condition, "observedGeneration", json_integer(planner->observed->workload->generation));
}

static void put_pods_ready(struct planner *planner, const char *reason) {
    bool are_ready = !text_starts_with(reason, "WaitFor");
    put_condition(planner, "PodsReady", are_ready, reason,
                  are_ready ? "Every pod of the TrainingJob is up." : "A pod of the TrainingJob is not up.");
}

static void release_quota(struct planner *planner, const struct workload *workload) {
    autojson *status = json_parse_text(workload->status);
    const char *reason = workload->eviction_reason;
    const char *words = json_text_at(workload_condition(status, "Evicted"), "message");
    // After any other eviction, Kueue itself decides when the Workload queues again.
    put_condition(planner, "Requeued", text_equal(reason, "Preempted") || text_equal(reason, "NodeFailures"),
                  reason, words);
    put_condition(planner, "QuotaReserved", false, "Pending", words);
    put_condition(planner, "Admitted", false, "NoReservation", "Its quota was given back.");
    put_pods_ready(planner, "WaitForStart");
    json_object *changes = status_patch(planner);
    json_object_object_add(changes, "admission", NULL);
    int64_t admitted =
        time_parse(json_text_at(workload_true_condition(status, "Admitted"), "lastTransitionTime"));
    if (admitted)
        json_set(changes, "accumulatedPastExecutionTimeSeconds",
                 json_integer(json_integer_at(status, "accumulatedPastExecutionTimeSeconds") +
                              GREATER(0, planner->now - admitted) / 1000));
}

// A pod that is still loading its data is ready: Kueue asks whether the pods found a place and started.
static void report_readiness(struct planner *planner, const struct workload *workload) {
    bool are_ready = LIST_ALL(member, planner->members, member->has_finished || member_helper_runs(member));
    const char *old = workload->pods_ready;
    bool were_ready = text_equal(old, "Started") || text_equal(old, "Recovered");
    // Kueue takes no condition for WaitForStart, which saves a write.
    if (were_ready && !are_ready)
        put_pods_ready(planner, "WaitForRecovery");
    else if (are_ready && !were_ready)
        put_pods_ready(planner, text_equal(old, "WaitForRecovery") ? "Recovered" : "Started");
}

// Kueue counts these from the number that was asked for, whatever it has admitted. A Workload that cannot
// grow keeps its quota for a checkpoint that may yet come.
static void return_unused_quota(struct planner *planner, const struct workload *workload) {
    int64_t needed = planner->controller->admission.pods;
    if (!workload->fixed_by)
        needed = LESSER(needed, learner_pods_usable(planner->view));
    needed = GREATER(needed, learner_pods_held(planner->view));
    if (planner->job->has_ranks && needed < workload->learner_pods)
        json_set(status_patch(planner), "reclaimablePods",
                 JSON_ARRAY(JSON_OBJECT({"name", json_text(ROLE_LEARNER)},
                                        {"count", json_integer(workload->child.replicas - needed)})));
}

// The pods to ask for next, or 0. A slice is admitted whole or not at all, so the job grows in steps.
static int64_t next_size(const struct planner *planner, const struct workload *workload) {
    const struct job *job = planner->job;
    const struct admission *admission = &planner->controller->admission;
    int64_t pods = admission->pods, most = learner_pods_usable(planner->view);
    if (!job->has_ranks || !admission->of_kueue || !text_equal(admission->of_kueue, workload->admission) ||
        pods >= most || workload->fixed_by || workload->eviction_reason || planner->controller->outcome ||
        planner->status->completion_time || job->suspend || job->invalid ||
        admission_is_outgrown(admission, job))
        return 0;
    int64_t least_step = pods < job->groups.items->replicas ? job->learners_multiple : 1;
    return job_pods_for(job, LESSER(most, pods + GREATER(least_step, most / GROWTH_STEPS)));
}

// Kueue may have just admitted a slice that is no longer wanted, and it is then the job's only quota.
static void remove_other(struct planner *planner, const struct object_meta *meta) {
    if (meta->deletion_time)
        return;
    json_object *unchanged =
        JSON_OBJECT({"preconditions", JSON_OBJECT({"resourceVersion", json_text(meta->resource_version)})});
    *LIST_APPEND(planner->plan->actions) = (struct action){DELETE_WORKLOAD, NULL, meta, unchanged};
}

static void ask_for_more(struct planner *planner, const struct workload *workload) {
    const struct observed *observed = planner->observed;
    int64_t pods = next_size(planner, workload);
    FOR_EACH (other, observed->other_workloads)
        if (!text_equal((*other)->replaces, workload->admission) || (*other)->child.replicas != pods)
            remove_other(planner, &(*other)->child.meta);
    // Its placement comes from the stored status.
    if (pods > 0 && observed->other_workloads.count == 0 && observed->class_listing.state == LISTED &&
        !observed->priority.is_missing && planner->job->status.controller.admission.is_granted)
        *LIST_APPEND(planner->plan->actions) = (struct action){
            GROW_WORKLOAD, .patch = manifest_larger_workload(planner->config, planner->job, observed, pods)};
}

void reconcile_workload(struct planner *planner) {
    const struct workload *workload = planner->observed->workload;
    const struct controller_state *controller = planner->controller;
    if (!workload || workload->child.meta.deletion_time || !knows_workload(planner->view))
        return;
    ask_for_more(planner, workload);
    if (controller->admission.is_granted && controller->admission.of_kueue) {
        if (controller->outcome || diagnose_eviction(planner->view).kind)
            return;
        report_readiness(planner, workload);
        return_unused_quota(planner, workload);
    } else if (planner->status->completion_time) {
        if (!workload->is_finished)
            put_condition(planner, "Finished", true,
                          text_equal(planner->status->phase, PHASE_COMPLETED) ? "Succeeded" : "Failed",
                          planner->status->message);
    } else if (!controller->admission.is_granted && has_pods_or_sets(planner->observed)) {
        return; // the quota is theirs until they are gone
    } else if (planner->job->suspend || controller->admission.retry_time ||
               workload_is_outdated(planner->view, workload)) {
        remove_child(planner, DELETE_WORKLOAD, &workload->child);
    } else if (workload->eviction_reason && workload->has_quota) {
        release_quota(planner, workload);
    }
}
