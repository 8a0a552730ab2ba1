// A stand-in for Kueue, and for what the API server does with a Workload.
#include "model.h"

#include <json-c/json.h>
#include <stdio.h>

static json_object *condition(const struct model *model, const char *type) {
    return json_find(json_at(model->workload, "status.conditions"), "type", type);
}

const char *model_workload_condition(const struct model *model, const char *type) {
    static char text[100];
    json_object *found = condition(model, type);
    snprintf(text, sizeof text, "%s/%s", text_or(json_text_at(found, "status"), ""),
             text_or(json_text_at(found, "reason"), ""));
    return found ? text : "";
}

static bool holds(const struct model *model, const char *type) {
    return text_starts_with(model_workload_condition(model, type), "True");
}

static void advance_version(struct model *model) {
    autofree char *version = text_format("%d", (int)++model->serial);
    json_set(model->workload, "metadata.resourceVersion", json_text(version));
    model->cluster->activity++;
}

static void set_condition(struct model *model, const char *type, const char *status, const char *reason) {
    if (!condition(model, type))
        json_append(list_in(object_in(model->workload, "status"), "conditions"),
                    JSON_OBJECT({"type", json_text(type)}));
    json_set(condition(model, type), "status", json_text(status));
    json_set(condition(model, type), "reason", json_text(reason));
    json_set(condition(model, type), "message", json_text("as Kueue saw fit"));
    json_set(condition(model, type), "lastTransitionTime", json_text(time_format(model->cluster->now).text));
    advance_version(model);
}

static int64_t annotated(json_object *workload, const char *key) {
    int64_t number = 0;
    text_to_integer(json_text_at(json_member(json_at(workload, "metadata.annotations"), key), ""), &number);
    return number;
}

static bool fits(const struct model *model, json_object *workload) {
    return workload && !model->kueue_is_full &&
           (!model->kueue_pods || annotated(workload, ANNOTATION_MIN_REPLICAS) <= model->kueue_pods);
}

// A slice takes the place of the Workload that it names, which is finished.
static void replace_workload(struct model *model) {
    if (holds(model, "QuotaReserved"))
        set_condition(model, "Finished", "True", "WorkloadSliceReplaced");
    json_object *old = model->workload;
    model->workload = model->other_workload;
    model->other_workload = old;
}

void model_admit_workload(struct model *model) {
    if (fits(model, model->other_workload) && !json_member(model->other_workload, "status") &&
        (!model->workload || (holds(model, "QuotaReserved") && !holds(model, "Finished"))))
        replace_workload(model);
    if (!fits(model, model->workload) || holds(model, "QuotaReserved") || holds(model, "Finished"))
        return;
    set_condition(model, "QuotaReserved", "True", "QuotaReserved");
    set_condition(model, "Admitted", "True", "Admitted");
    set_condition(model, "Evicted", "False", "QuotaReserved");
    int64_t count = LESSER(annotated(model->workload, ANNOTATION_REPLICAS), model->kueue_pods ?: POD_LIMIT);
    json_set(model->workload, "status.admission.podSetAssignments",
             JSON_ARRAY(JSON_OBJECT({"name", json_text(ROLE_LEARNER)}, {"count", json_integer(count)})));
}

void model_evict_workload(struct model *model, const char *reason) {
    if (holds(model, "QuotaReserved") && !holds(model, "Finished"))
        set_condition(model, "Evicted", "True", reason);
}

void model_refresh_workload(struct model *model) {
    json_object *stored[] = {model->workload, model->other_workload};
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        struct workload *cached = &model->cached_workloads[i];
        if (text_equal(json_text_at(stored[i], "metadata.resourceVersion"),
                       cached->child.meta.resource_version))
            continue;
        workload_clear(cached);
        if (stored[i])
            workload_read(cached, stored[i]);
    }
}

static json_object *number_text(int64_t number) {
    autofree char *text = text_format("%d", (int)number);
    return json_text(text);
}

static void create_slice(struct model *model, const struct request *request) {
    model->other_workload =
        JSON_OBJECT({"metadata", json_clone(json_member(request->patch, "metadata"))},
                    {"spec", JSON_OBJECT({"queueName", json_text(model->job.kueue_queue)})});
    json_set(model->other_workload, "metadata.uid", number_text(++model->serial));
    json_set(model->other_workload, "metadata.resourceVersion", number_text(++model->serial));
}

static void create_workload(struct model *model) {
    autofree char *uid = text_format("workload-%d", (int)++model->serial);
    json_object *annotations = JSON_OBJECT({ANNOTATION_TEMPLATE, json_text(model->job.template_digest)},
                                           {ANNOTATION_REPLICAS, number_text(job_most_pods(&model->job))},
                                           {ANNOTATION_MIN_REPLICAS, number_text(model->job.min_learners)});
    json_object *metadata =
        JSON_OBJECT({"name", json_text("job")}, {"uid", json_text(uid)}, {"annotations", annotations},
                    {"creationTimestamp", json_text(time_format(model->cluster->now).text)});
    model->workload_is_orphaned = false;
    model->workload = JSON_OBJECT({"metadata", metadata},
                                  {"spec", JSON_OBJECT({"queueName", json_text(model->job.kueue_queue)})});
}

static bool trains(const struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->processes[slot].is_running)
            return true;
    return false;
}

bool model_write_workload(struct model *model, const struct request *request) {
    const char *version = json_text_at(model->workload, "metadata.resourceVersion");
    const char *expected = json_text_at(request->patch, "preconditions.resourceVersion");
    if (expected && !text_equal(expected, version) &&
        !text_equal(expected, json_text_at(model->other_workload, "metadata.resourceVersion")))
        return false;
    if (request->action == CREATE_WORKLOAD && !model->workload)
        create_workload(model);
    else if (request->action == UPDATE_WORKLOAD && version &&
             text_equal(json_text_at(request->patch, "metadata.resourceVersion"), version))
        merge_over(model->workload, request->patch);
    else if (request->action == DELETE_WORKLOAD &&
             text_equal(request->uid, json_text_at(model->workload, "metadata.uid")))
        json_release(&model->workload);
    else if (request->action == GROW_WORKLOAD && !model->other_workload)
        create_slice(model, request);
    else if (request->action == DELETE_WORKLOAD &&
             text_equal(request->uid, json_text_at(model->other_workload, "metadata.uid")))
        json_release(&model->other_workload);
    else
        return false;
    if (request->action != GROW_WORKLOAD && trains(model) &&
        (!holds(model, "QuotaReserved") || holds(model, "Finished")))
        model_violate(model, "Kueue's quota was given up while a command ran");
    if (model->workload)
        advance_version(model);
    return true;
}
