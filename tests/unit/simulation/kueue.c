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

void model_admit_workload(struct model *model) {
    if (!model->workload || model->kueue_is_full || holds(model, "QuotaReserved") || holds(model, "Finished"))
        return;
    set_condition(model, "QuotaReserved", "True", "QuotaReserved");
    set_condition(model, "Admitted", "True", "Admitted");
    set_condition(model, "Evicted", "False", "QuotaReserved");
    json_set(model->workload, "status.admission.podSetAssignments",
             JSON_ARRAY(JSON_OBJECT({"name", json_text(ROLE_LEARNER)})));
}

void model_evict_workload(struct model *model, const char *reason) {
    if (holds(model, "QuotaReserved") && !holds(model, "Finished"))
        set_condition(model, "Evicted", "True", reason);
}

void model_refresh_workload(struct model *model) {
    const char *version = json_text_at(model->workload, "metadata.resourceVersion");
    if (text_equal(version, model->cached_workload.child.meta.resource_version))
        return;
    workload_clear(&model->cached_workload);
    if (model->workload)
        workload_read(&model->cached_workload, model->workload);
}

static void create_workload(struct model *model) {
    autofree char *uid = text_format("workload-%d", (int)++model->serial);
    json_object *annotations = JSON_OBJECT({ANNOTATION_TEMPLATE, json_text(model->job.template_digest)});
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
    if (request->action == CREATE_WORKLOAD && !model->workload)
        create_workload(model);
    else if (request->action == UPDATE_WORKLOAD && version &&
             text_equal(json_text_at(request->patch, "metadata.resourceVersion"), version))
        merge_over(model->workload, request->patch);
    else if (request->action == DELETE_WORKLOAD &&
             text_equal(request->uid, json_text_at(model->workload, "metadata.uid")))
        json_release(&model->workload);
    else
        return false;
    if (trains(model) && (!holds(model, "QuotaReserved") || holds(model, "Finished")))
        model_violate(model, "Kueue's quota was given up while a command ran");
    if (model->workload)
        advance_version(model);
    return true;
}
