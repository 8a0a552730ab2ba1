#include <ffdl/operator/reconcile.h>

// The server would otherwise drop a field that it does not know: a typing error in a podTemplate, or a part
// of the status that an outdated CRD lacks.
#define STRICT "?fieldValidation=Strict"
#define METADATA_ONLY "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

bool action_creates(enum action_kind kind) {
    return kind == CREATE_SERVICE || kind == CREATE_NETWORK_POLICY || kind == CREATE_WORKSPACE_CLAIM ||
           kind == CREATE_SET || kind == CREATE_WORKLOAD || kind == CREATE_POD_GROUP;
}

bool action_patches_pod(enum action_kind kind) {
    return kind == CANCEL_EVICTION || kind == PROTECT_POD || kind == UNPROTECT_POD;
}

bool action_deletes(enum action_kind kind) {
    return !action_creates(kind) && !action_patches_pod(kind) && kind != NUDGE_SET &&
           kind != UPDATE_WORKLOAD && action_resource(kind) != KIND_COUNT;
}

enum kind action_resource(enum action_kind kind) {
    switch (kind) {
    case CREATE_SERVICE:
    case DELETE_SERVICE:
        return KIND_SERVICE;
    case CREATE_NETWORK_POLICY:
    case DELETE_NETWORK_POLICY:
        return KIND_NETWORK_POLICY;
    case CREATE_WORKSPACE_CLAIM:
    case DELETE_WORKSPACE_CLAIM:
        return KIND_CLAIM;
    case CREATE_SET:
    case NUDGE_SET:
    case DELETE_SET:
    case DELETE_REVISIONS:
        return KIND_SET;
    case CREATE_WORKLOAD:
    case UPDATE_WORKLOAD:
    case DELETE_WORKLOAD:
        return KIND_WORKLOAD;
    case CREATE_POD_GROUP:
    case DELETE_POD_GROUP:
        return KIND_POD_GROUP;
    case CANCEL_EVICTION:
    case PROTECT_POD:
    case UNPROTECT_POD:
    case DELETE_POD:
    case FORCE_DELETE_POD:
        return KIND_POD;
    case DELETE_JOB:
        return KIND_JOB;
    case LIST_WARNINGS:
    case LIST_SCALE_UPS:
    case LIST_NODES:
    case LIST_CLAIM:
        break;
    }
    return KIND_COUNT;
}

struct kube_call *send_status(const struct task *task, const struct job *job, const struct job_status *status,
                              reply_callback *on_done, void *context) {
    autofree char *object = kube_path(&resources[KIND_JOB], task->namespace, job->meta.name);
    autofree char *path = text_format("%s/status" STRICT, object);
    autojson *body = JSON_OBJECT(
        {"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(JOB_KIND)},
        {"metadata", JSON_OBJECT({"name", json_text(job->meta.name)}, {"uid", json_text(job->meta.uid)},
                                 {"resourceVersion", json_text(job->meta.resource_version)})},
        {"status", record_write(&job_status_type, status)});
    struct kube_request request = {
        .method = "PUT", .path = path, .body = body, .on_done = on_done, .context = context};
    return kube_send(task_services(task)->kube, &request);
}

static const struct group *find_group(const struct job *job, const char *name) {
    FOR_EACH (group, job->groups)
        if (text_equal(group->name, name))
            return group;
    if (text_equal(job->bind_group.name, name))
        return &job->bind_group;
    return text_equal(job->load_group.name, name) ? &job->load_group : &job->store_group;
}

static json_object *make_body(const struct task *task, const struct job *job, const struct write *write) {
    const struct config *config = task_services(task)->config;
    switch (write->kind) {
    case CREATE_SERVICE:
        return manifest_service(job);
    case CREATE_NETWORK_POLICY:
        return manifest_network_policy(config, job);
    case CREATE_WORKSPACE_CLAIM:
        return manifest_workspace_claim(job);
    case CREATE_SET:
        return manifest_stateful_set(config, job, find_group(job, write->name));
    case CREATE_WORKLOAD:
        return manifest_workload(config, job, classes_priority(task->scope->controller->classes, job));
    case CREATE_POD_GROUP:
        return manifest_pod_group(config, job);
    case UPDATE_WORKLOAD:
    case CANCEL_EVICTION:
    case PROTECT_POD:
    case UNPROTECT_POD:
        return json_clone(write->patch);
    case NUDGE_SET: {
        json_object *annotations = JSON_OBJECT({ANNOTATION_NUDGED, json_text(time_format(time_now()).text)});
        return JSON_OBJECT(
            {"metadata", JSON_OBJECT({"uid", json_text(write->uid)}, {"annotations", annotations})});
    }
    case DELETE_REVISIONS:
        return NULL;
    default:
        return JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("DeleteOptions")},
                           {"preconditions", JSON_OBJECT({"uid", json_text(write->uid)})},
                           {"propagationPolicy", json_text("Background")},
                           {"gracePeriodSeconds", write->kind == FORCE_DELETE_POD ? json_integer(0) : NULL});
    }
}

static char *make_path(const struct task *task, const struct write *write) {
    static const struct kube_resource revisions = {"apps/v1", "controllerrevisions", "ControllerRevision"};
    if (write->kind == DELETE_REVISIONS) {
        autofree char *collection = kube_path(&revisions, task->namespace, NULL);
        autofree char *selector = text_join(LABEL_JOB_UID, '=', write->uid);
        autofree char *encoded = text_url_encode(selector, "");
        return text_format("%s?labelSelector=%s", collection, encoded);
    }
    bool creates = action_creates(write->kind);
    const struct kube_resource *resource =
        resource_of(task_services(task)->config, action_resource(write->kind));
    autofree char *object = kube_path(resource, task->namespace, creates ? NULL : write->name);
    return text_format("%s%s", object, creates ? STRICT : write->kind == UPDATE_WORKLOAD ? "/status" : "");
}

struct kube_call *send_write(const struct task *task, const struct job *job, struct write *write,
                             reply_callback *on_done, void *context) {
    bool creates = action_creates(write->kind);
    autojson *body = make_body(task, job, write);
    if (creates)
        text_replace(&write->name, json_text_at(body, "metadata.name"));
    autofree char *path = make_path(task, write);
    struct kube_request request = {
        .method = "DELETE", .path = path, .body = body, .on_done = on_done, .context = context};
    if (!action_deletes(write->kind)) {
        request.method = creates ? "POST" : "PATCH";
        // The cache takes the reply, so it must be as whole as what that holds.
        enum kind kind = action_resource(write->kind);
        request.content_type = creates ? NULL : kind == KIND_POD ? KUBE_JSON_PATCH : KUBE_MERGE_PATCH;
        request.accept = kind == KIND_WORKLOAD || kind == KIND_POD ? NULL : METADATA_ONLY;
    }
    return kube_send(task_services(task)->kube, &request);
}
