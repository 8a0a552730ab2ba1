// A Workload's status, as far as a plan reads it.
#include <ffdl/job/observed.h>

#include <stdlib.h>
#include <string.h>

#define WORDS_LIMIT 700

json_object *workload_condition(json_object *status, const char *type) {
    return json_find(json_member(status, "conditions"), "type", type);
}

json_object *workload_true_condition(json_object *status, const char *type) {
    json_object *condition = workload_condition(status, type);
    return text_equal(json_text_at(condition, "status"), "True") ? condition : NULL;
}

void workload_add_flavors(struct texts *flavors, json_object *assignment) {
    json_object *by_resource = json_member(assignment, "flavors");
    JSON_FOR_EACH_KEY (resource, by_resource) {
        const char *flavor = json_text_at(json_member(by_resource, resource), "");
        if (!texts_contain(flavors, flavor))
            texts_append(flavors, flavor);
    }
}

// A replacement cannot keep the pods' places or a check's results, and would begin a time limit anew.
static void read_size(struct workload *workload, json_object *object) {
    json_object *status = json_member(object, "status");
    json_object *assignment = json_find(json_at(status, "admission.podSetAssignments"), "name", ROLE_LEARNER);
    int64_t returned =
        json_integer_at(json_find(json_member(status, "reclaimablePods"), "name", ROLE_LEARNER), "count");
    int64_t assigned = json_member(assignment, "count") ? json_integer_at(assignment, "count") : INT64_MAX;
    workload->has_returned_pods = returned > 0;
    workload->learner_pods = LESSER(assigned, GREATER(workload->child.replicas, 0) - GREATER(returned, 0));
    workload->fixed_by = json_member(assignment, "topologyAssignment")            ? "a topology"
                         : json_count(json_member(status, "admissionChecks")) > 0 ? "admission checks"
                         : json_at(object, "spec.maximumExecutionTimeSeconds")    ? "a time limit"
                                                                                  : NULL;
}

void workload_read(struct workload *workload, json_object *object) {
    json_object *status = json_member(object, "status");
    json_object *class_reference = json_at(object, "spec.priorityClassRef");
    child_read(&workload->child, object);
    workload->generation = json_integer_at(object, "metadata.generation");
    workload->queue = text_copy(json_text_at(object, "spec.queueName"));
    if (text_equal(json_text_at(class_reference, "group"), KUEUE_GROUP))
        workload->workload_class = text_copy(json_text_at(class_reference, "name"));
    json_object *annotations = json_at(object, "metadata.annotations");
    text_to_integer(json_text_at(json_member(annotations, ANNOTATION_MIN_REPLICAS), ""),
                    &workload->min_replicas);
    text_to_integer(json_text_at(json_member(annotations, ANNOTATION_SLICE), ""), &workload->slice);
    workload->slice = GREATER(0, LESSER(workload->slice, INT32_MAX));
    workload->replaces = text_copy(json_text_at(json_member(annotations, ANNOTATION_REPLACES), ""));
    workload->is_active = !json_at(object, "spec.active") || json_flag_at(object, "spec.active");
    workload->has_quota = workload_true_condition(status, "QuotaReserved") != NULL;
    workload->is_finished = workload_true_condition(status, "Finished") != NULL;
    if (workload->is_finished)
        return; // it may be kept for as long as its job, and nothing more is asked of it
    json_object *admitted =
        json_member(status, "admission") ? workload_true_condition(status, "Admitted") : NULL;
    if (admitted)
        workload->admission = text_format("%s/%s", text_or(workload->child.meta.uid, ""),
                                          text_or(json_text_at(admitted, "lastTransitionTime"), ""));
    workload->eviction_reason = text_copy(json_text_at(workload_true_condition(status, "Evicted"), "reason"));
    workload->pods_ready = text_copy(json_text_at(workload_condition(status, "PodsReady"), "reason"));
    JSON_FOR_EACH (assignment, json_at(status, "admission.podSetAssignments"))
        workload_add_flavors(&workload->flavors, assignment);
    read_size(workload, object);
    workload->status = text_copy(status ? json_render(status) : "{}");
}

void workload_clear(struct workload *workload) {
    child_clear(&workload->child);
    texts_free(&workload->flavors);
    char *texts[] = {workload->queue,           workload->workload_class, workload->admission,
                     workload->eviction_reason, workload->pods_ready,     workload->status,
                     workload->replaces};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    *workload = (struct workload){0};
}

// The job's is the latest that has quota, or else the earliest.
void observe_workload(struct observed *observed, const struct workload *workload) {
    const struct workload *first = observed->workload;
    bool is_better = !first || (workload->slice > first->slice ? workload->has_quota : !first->has_quota);
    observed->workload = is_better ? workload : first;
    if (first)
        *LIST_APPEND(observed->other_workloads) = is_better ? first : workload;
}

char *workload_words(const struct workload *workload, const char *type) {
    autojson *status = json_parse_text(workload->status);
    const char *words = json_text_at(workload_condition(status, type), "message");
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
