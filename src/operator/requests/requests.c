#include <ffdl/job/manifests.h>
#include <ffdl/operator/requests.h>

#define METADATA_ONLY "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

struct kube_call *send_status(struct sender sender, const struct kube_resource *resource,
                              const struct object_meta *owner, json_object *status) {
    autofree char *object = kube_path(resource, sender.namespace, owner->name);
    autofree char *path = text_format("%s/status" STRICT, object);
    json_object *metadata = JSON_OBJECT({"name", json_text(owner->name)}, {"uid", json_text(owner->uid)},
                                        {"resourceVersion", json_text(owner->resource_version)});
    autojson *body =
        JSON_OBJECT({"apiVersion", json_text(resource->api_version)}, {"kind", json_text(resource->kind)},
                    {"metadata", metadata}, {"status", status});
    struct kube_request request = {
        .method = "PUT", .path = path, .body = body, .on_done = sender.on_done, .context = sender.context};
    return kube_send(sender.kube, &request);
}

static const struct group *find_group(const struct job *job, const char *name) {
    FOR_EACH (group, job->groups)
        if (text_equal(group->name, name) || text_equal(group->claim_template, name))
            return group;
    if (text_equal(job->bind_group.name, name))
        return &job->bind_group;
    return text_equal(job->load_group.name, name) ? &job->load_group : &job->store_group;
}

static json_object *make_server_object(enum action_kind action, const struct config *config,
                                       const struct job *server) {
    return action == CREATE_WORKSPACE_CLAIM ? manifest_results_claim(config, server)
           : action == CREATE_SET           ? manifest_results_set(config, server)
           : action == CREATE_SERVICE       ? manifest_results_service(server)
                                            : manifest_results_policy(server, action == CREATE_OPEN_POLICY);
}

static json_object *make_body(const struct request *request, const struct config *config,
                              const struct job *job, struct priority priority) {
    if (request->verb == VERB_CREATE && job_is_results_server(job))
        return make_server_object(request->action, config, job);
    switch (request->action) {
    case CREATE_SERVICE:
        return manifest_service(job);
    case CREATE_NETWORK_POLICY:
        return manifest_network_policy(config, job);
    case CREATE_WORKSPACE_CLAIM:
        return manifest_workspace_claim(job);
    case CREATE_SET: {
        json_object *set = manifest_stateful_set(config, job, find_group(job, request->name));
        if (request->patch)
            merge_over(set, request->patch);
        return set;
    }
    case CREATE_CLAIM_TEMPLATE:
        return manifest_claim_template(job, find_group(job, request->name));
    case CREATE_WORKLOAD:
        return manifest_workload(config, job, priority);
    case CREATE_POD_GROUP:
        return manifest_pod_group(config, job);
    case STEER_SET:
        return manifest_steering_patch(config, job, find_group(job, request->name), request->uid);
    case NUDGE_SET: {
        json_object *annotations = JSON_OBJECT({ANNOTATION_NUDGED, json_text(time_format(time_now()).text)});
        return JSON_OBJECT(
            {"metadata", JSON_OBJECT({"uid", json_text(request->uid)}, {"annotations", annotations})});
    }
    case DELETE_REVISIONS:
        return NULL;
    default:
        if (request->verb != VERB_DELETE)
            return json_clone(request->patch);
        return JSON_OBJECT(
            {"apiVersion", json_text("v1")}, {"kind", json_text("DeleteOptions")},
            {"preconditions",
             JSON_OBJECT(
                 {"uid", json_text(request->uid)},
                 {"resourceVersion", json_clone(json_at(request->patch, "preconditions.resourceVersion"))})},
            {"propagationPolicy", json_text("Background")},
            {"gracePeriodSeconds", request->action == FORCE_DELETE_POD ? json_integer(0) : NULL});
    }
}

static char *make_path(const struct request *request, const struct config *config, const char *namespace) {
    const struct kube_resource *resource = resource_of(config, request->kind);
    bool is_collection = request->verb == VERB_CREATE || request->action == DELETE_REVISIONS;
    autofree char *path = kube_path(resource, namespace, is_collection ? NULL : request->name);
    if (request->action == DELETE_REVISIONS) {
        autofree char *selector = text_join(LABEL_JOB_UID, '=', request->uid);
        autofree char *encoded = text_url_encode(selector, "");
        return text_format("%s?labelSelector=%s", path, encoded);
    }
    return text_format("%s%s", path,
                       is_collection                        ? STRICT
                       : request->action == UPDATE_WORKLOAD ? "/status"
                                                            : "");
}

struct kube_call *send_request(struct sender sender, const struct request *request,
                               const struct config *config, const struct job *job, struct priority priority) {
    autojson *body = make_body(request, config, job, priority);
    autofree char *path = make_path(request, config, sender.namespace);
    struct kube_request sent = {.method = verb_method(request->verb),
                                .path = path,
                                .body = body,
                                .on_done = sender.on_done,
                                .context = sender.context};
    if (request->verb == VERB_PATCH)
        sent.content_type = request->kind == KIND_POD ? KUBE_JSON_PATCH : KUBE_MERGE_PATCH;
    // The cache takes the reply, so it must be as whole as what that holds.
    if (request->verb != VERB_DELETE && request->kind != KIND_WORKLOAD && request->kind != KIND_POD &&
        request->kind != KIND_SERVICE && request->kind != KIND_CLAIM_TEMPLATE)
        sent.accept = METADATA_ONLY;
    return kube_send(sender.kube, &sent);
}

const char *verb_method(enum verb verb) {
    return verb == VERB_CREATE ? "POST" : verb == VERB_PATCH ? "PATCH" : "DELETE";
}

// The server's message may quote a spec, so only its code and reason are told.
void log_reply(const char *key, const char *namespace, const char *owner, const char *method,
               const char *kind, const char *name, const struct kube_reply *reply) {
    if (!log_shows(LOG_LEVEL_DEBUG))
        return;
    autofree char *whose = text_join(namespace, '/', owner);
    autofree char *request = text_format("%s %s %s", method, kind, text_or(name, ""));
    autofree char *result = text_format("%d %s", reply->status, reply->status ? reply->reason : "no answer");
    log_debug("request ended", key, whose, "request", text_trim(request), "result", text_trim(result));
}
