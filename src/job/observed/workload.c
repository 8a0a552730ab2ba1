// A Workload's status: what we read of it, and our patches to it.
#include "../plan.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define WORDS_LIMIT 700

static json_object *condition_in(json_object *status, const char *type) {
    return json_find(json_member(status, "conditions"), "type", type);
}

// NULL unless it is true.
static json_object *holding(json_object *status, const char *type) {
    json_object *condition = condition_in(status, type);
    return text_equal(json_text_at(condition, "status"), "True") ? condition : NULL;
}

void workload_add_flavors(struct texts *flavors, json_object *assignment) {
    if (!is_object(json_member(assignment, "flavors")))
        return;
    json_object_object_foreach (json_member(assignment, "flavors"), resource, flavor) {
        (void)resource;
        if (!texts_contain(flavors, json_text_at(flavor, "")))
            texts_append(flavors, json_text_at(flavor, ""));
    }
}

void workload_read(struct workload *workload, json_object *object) {
    json_object *status = json_member(object, "status");
    json_object *class_reference = json_at(object, "spec.priorityClassRef");
    child_read(&workload->child, object);
    workload->generation = json_integer_at(object, "metadata.generation");
    workload->queue = text_copy(json_text_at(object, "spec.queueName"));
    if (text_equal(json_text_at(class_reference, "group"), KUEUE_GROUP))
        workload->workload_class = text_copy(json_text_at(class_reference, "name"));
    workload->is_active = !json_at(object, "spec.active") || json_flag_at(object, "spec.active");
    workload->has_quota = holding(status, "QuotaReserved") != NULL;
    workload->is_finished = holding(status, "Finished") != NULL;
    if (workload->is_finished)
        return; // it may be kept for as long as its job, and nothing more is asked of it
    json_object *admitted = json_member(status, "admission") ? holding(status, "Admitted") : NULL;
    if (admitted)
        workload->admission = text_format("%s/%s", text_or(workload->child.meta.uid, ""),
                                          text_or(json_text_at(admitted, "lastTransitionTime"), ""));
    workload->eviction_reason = text_copy(json_text_at(holding(status, "Evicted"), "reason"));
    workload->pods_ready = text_copy(json_text_at(condition_in(status, "PodsReady"), "reason"));
    JSON_FOR_EACH (assignment, json_at(status, "admission.podSetAssignments"))
        workload_add_flavors(&workload->flavors, assignment);
    workload->status = text_copy(status ? json_render(status) : "{}");
}

void workload_clear(struct workload *workload) {
    child_clear(&workload->child);
    texts_free(&workload->flavors);
    char *texts[] = {workload->queue,           workload->workload_class, workload->admission,
                     workload->eviction_reason, workload->pods_ready,     workload->status};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    *workload = (struct workload){0};
}

char *workload_words(const struct workload *workload, const char *type) {
    autojson *status = json_parse_text(workload->status);
    const char *words = json_text_at(condition_in(status, type), "message");
    return text_is_empty(words) ? NULL : text_printable(words, strlen(words), WORDS_LIMIT);
}

char *workload_pending_checks(const struct workload *workload) {
    autojson *status = json_parse_text(workload->status);
    autobuffer checks = {0};
    JSON_FOR_EACH (check, json_member(status, "admissionChecks"))
        if (!text_equal(json_text_at(check, "state"), "Ready"))
            buffer_printf(&checks, "%s%s (%.200s)", checks.length ? ", " : "",
                          text_or(json_text_at(check, "name"), ""),
                          text_or(json_text_at(check, "message"), text_or(json_text_at(check, "state"), "")));
    return text_copy(checks.data);
}

// ---- Patches. Kueue writes the same conditions, so each holds them all, and the version that they are of.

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

json_object *patch_pods_ready(const struct workload *workload, const char *reason, int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    put_pods_ready(&patch, reason);
    return patch.json;
}

json_object *patch_released(const struct workload *workload, int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    const char *reason = workload->eviction_reason;
    const char *words = json_text_at(condition_in(status, "Evicted"), "message");
    // After any other eviction, Kueue itself decides when the Workload queues again.
    put_condition(&patch, "Requeued", text_equal(reason, "Preempted") || text_equal(reason, "NodeFailures"),
                  reason, words);
    put_condition(&patch, "QuotaReserved", false, "Pending", words);
    put_condition(&patch, "Admitted", false, "NoReservation", "Its quota was given back.");
    put_pods_ready(&patch, "WaitForStart");
    json_object *changes = json_member(patch.json, "status");
    json_object_object_add(changes, "admission", NULL);
    int64_t admitted = time_parse(json_text_at(holding(status, "Admitted"), "lastTransitionTime"));
    if (admitted)
        json_set(changes, "accumulatedPastExecutionTimeSeconds",
                 json_integer(json_integer_at(status, "accumulatedPastExecutionTimeSeconds") +
                              GREATER(0, now - admitted) / 1000));
    return patch.json;
}

json_object *patch_finished(const struct workload *workload, const struct job_status *job_status,
                            int64_t now) {
    autojson *status = json_parse_text(workload->status);
    struct patch patch = start_patch(workload, status, now);
    put_condition(&patch, "Finished", true,
                  text_equal(job_status->phase, PHASE_COMPLETED) ? "Succeeded" : "Failed",
                  job_status->message);
    return patch.json;
}
