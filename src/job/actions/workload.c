// The part of Kueue's contract that falls to the owner of a Workload: the conditions that tell it of the
// pods.
#include <ffdl/job/actions.h>
#include <ffdl/job/templates.h>

#include <json-c/json.h>

// Kueue writes the same conditions, so each patch holds them all, and the version that they are of.
struct patch {
    json_object *json;
    json_object *conditions;
    const struct workload *workload;
    int64_t now;
};

static struct patch start_patch(const struct workload *workload, json_object *status, int64_t now) {
    json_object *conditions = json_clone(list_in(status, "conditions"));
    json_object *json = JSON_OBJECT(
        {"metadata", JSON_OBJECT({"resourceVersion", json_text(workload->child.meta.resource_version)})},
        {"status", JSON_OBJECT({"conditions", conditions})});
    return (struct patch){json, conditions, workload, now};
}

static void put_condition(const struct patch *patch, const char *type, bool holds, const char *reason,
                          const char *message) {
    const char *status = holds ? "True" : "False";
    json_object *condition = json_find(patch->conditions, "type", type);
    if (!condition)
        json_append(patch->conditions, condition = JSON_OBJECT({"type", json_text(type)}));
    if (!text_equal(json_text_at(condition, "status"), status))
        json_set(condition, "lastTransitionTime", json_text(time_format(patch->now).text));
    json_set(condition, "status", json_text(status));
    json_set(condition, "reason", json_text(reason));
    json_set(condition, "message", json_text(text_or(message, "")));
    json_set(condition, "observedGeneration", json_integer(patch->workload->generation));
}

static void put_pods_ready(const struct patch *patch, const char *reason) {
    bool are_ready = !text_starts_with(reason, "WaitFor");
    put_condition(patch, "PodsReady", are_ready, reason,
                  are_ready ? "Every pod of the TrainingJob is up." : "A pod of the TrainingJob is not up.");
}

static json_object *patch_pods_ready(const struct workload *workload, const char *reason, int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    put_pods_ready(&patch, reason);
    return patch.json;
}

static json_object *patch_released(const struct workload *workload, int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    const char *reason = workload->eviction_reason;
    const char *words = json_text_at(workload_condition(status, "Evicted"), "message");
    // After any other eviction, Kueue itself decides when the Workload queues again.
    put_condition(&patch, "Requeued", text_equal(reason, "Preempted") || text_equal(reason, "NodeFailures"),
                  reason, words);
    put_condition(&patch, "QuotaReserved", false, "Pending", words);
    put_condition(&patch, "Admitted", false, "NoReservation", "Its quota was given back.");
    put_pods_ready(&patch, "WaitForStart");
    json_object *changes = json_member(patch.json, "status");
    json_object_object_add(changes, "admission", NULL);
    int64_t admitted =
        time_parse(json_text_at(workload_true_condition(status, "Admitted"), "lastTransitionTime"));
    if (admitted)
        json_set(changes, "accumulatedPastExecutionTimeSeconds",
                 json_integer(json_integer_at(status, "accumulatedPastExecutionTimeSeconds") +
                              GREATER(0, now - admitted) / 1000));
    return patch.json;
}

static json_object *patch_finished(const struct workload *workload, const struct job_status *job_status,
                                   int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    put_condition(&patch, "Finished", true,
                  text_equal(job_status->phase, PHASE_COMPLETED) ? "Succeeded" : "Failed",
                  job_status->message);
    return patch.json;
}

static void update_workload(struct planner *planner, json_object *patch) {
    planner->plan->workload_patch = patch;
    act(planner, UPDATE_WORKLOAD, NULL, &planner->observed->workload->child.meta);
}

// A pod that is still loading its data is ready: Kueue asks whether the pods found a place and started.
static void report_readiness(struct planner *planner, const struct workload *workload) {
    bool are_ready = LIST_ALL(member, planner->members, member->has_finished || member_helper_runs(member));
    const char *old = workload->pods_ready;
    bool were_ready = text_equal(old, "Started") || text_equal(old, "Recovered");
    // Kueue takes no condition for WaitForStart, which saves a write.
    if (are_ready == were_ready)
        return;
    const char *reason = !are_ready                           ? "WaitForRecovery"
                         : text_equal(old, "WaitForRecovery") ? "Recovered"
                                                              : "Started";
    update_workload(planner, patch_pods_ready(workload, reason, planner->now));
}

void tend_workload(struct planner *planner) {
    const struct workload *workload = planner->observed->workload;
    const struct controller_state *controller = planner->controller;
    if (!workload || workload->child.meta.deletion_time || !knows_workload(planner->view))
        return;
    if (controller->admission.is_granted && controller->admission.of_kueue) {
        if (!controller->outcome && !diagnose_eviction(planner->view).kind)
            report_readiness(planner, workload);
    } else if (planner->status->completion_time) {
        if (!workload->is_finished)
            update_workload(planner, patch_finished(workload, planner->status, planner->now));
    } else if (!controller->admission.is_granted && has_pods_or_sets(planner->observed)) {
        return; // the quota is theirs until they are gone
    } else if (planner->job->suspend || controller->admission.retry_time ||
               workload_is_outdated(planner->view, workload)) {
        remove_child(planner, DELETE_WORKLOAD, &workload->child);
    } else if (workload->eviction_reason && workload->has_quota) {
        update_workload(planner, patch_released(workload, planner->now));
    }
}
