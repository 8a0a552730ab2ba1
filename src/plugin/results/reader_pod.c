// Starts a reader pod, reads through it, and removes it.
#include "reader.h"

#include <ffdl/plugin/output.h>

#define START_DEADLINE SECONDS(180)
#define QUIET_START SECONDS(8) // after which the wait is explained
#define POLL_INTERVAL 200

static const struct kube_resource events = {"v1", "events", "Event"};

static json_object *create(struct cluster *cluster, const struct job *job, const char *node, bool may_be_root,
                           const struct results_query *query, struct export_request *request,
                           struct error *error) {
    export_request_clear(request);
    autojson *manifest = reader_pod_manifest(job, node, may_be_root, query, request);
    return cluster_write(cluster, "POST", &pods, NULL, NULL, manifest, error);
}

// The scheduler, image pulls and mounts all complain in Events.
static char *cause_of_wait(struct cluster *cluster, json_object *pod) {
    struct error ignored;
    autofree char *query = text_format("fieldSelector=type%%3DWarning,involvedObject.uid%%3D%s",
                                       text_or(json_text_at(pod, "metadata.uid"), ""));
    autojson *list = cluster_list(cluster, &events, cluster->namespace, query, &ignored);
    json_object *warnings = json_member(list, "items");
    json_object *waiting = json_at(json_item(json_at(pod, "status.containerStatuses"), 0), "state.waiting");
    const char *warning = json_text_at(json_item(warnings, json_count(warnings) - 1), "message");
    const char *reason = text_or(json_text_at(waiting, "reason"), "it is pending");
    const char *cause = text_or(json_text_at(waiting, "message"), text_or(warning, reason));
    if (!text_contains(reason, "Image")) // ErrImagePull, ImagePullBackOff, ErrImageNeverPull and the like
        return text_copy(cause);
    return text_format("its image cannot be had; " READER_IMAGE_VARIABLE
                       " can name another of the operator's images. The node says: %s",
                       cause);
}

static bool await_start(struct cluster *cluster, const char *name, struct error *error) {
    autofree char *told = NULL;
    for (int64_t start = time_monotonic();;) {
        autojson *pod = cluster_get(cluster, &pods, name, error);
        if (!pod || pod_runs_container(pod, CONTAINER_HELPER))
            return pod != NULL;
        const char *phase = json_text_at(pod, "status.phase");
        if (text_equal(phase, "Failed") || text_equal(phase, "Succeeded"))
            return error_set(error, "it ended at once: %s",
                             text_or(json_text_at(pod, "status.message"),
                                     "use the version of the plugin that the operator has"));
        int64_t waited = time_monotonic() - start;
        autofree char *cause = waited > QUIET_START ? cause_of_wait(cluster, pod) : NULL;
        if (waited > START_DEADLINE)
            return error_set(error, "it did not start in 3 minutes: %s", cause);
        if (!text_equal(cause, told))
            notice("Waiting for pod %s: %s", name, cause);
        text_replace(&told, cause);
        if (!cluster_pause(cluster, cause ? SECONDS(1) : POLL_INTERVAL, error))
            return false;
    }
}

// A pod that did not start gives STORE_UNAVAILABLE.
bool reader_pod_read(struct cluster *cluster, const struct job *job, const char *node,
                     const struct results_query *query, struct error *error) {
    if (!job->status.controller.helper)
        return error_set(error, "%s has not been admitted, so it has stored nothing", job->meta.name);
    autorequest request = {0};
    autojson *pod = create(cluster, job, node, true, query, &request, error);
    if (!pod && error->code >= 400) // policies that forbid root answer in many ways
        pod = create(cluster, job, node, false, query, &request, error);
    if (!pod)
        return error_wrap(error, "%s %s takes a short-lived pod, which could not be created",
                          query->upload ? "writing to" : "reading", job->results_location);
    const char *name = json_text_at(pod, "metadata.name");
    request_set_query(&request, query);
    bool has_started = await_start(cluster, name, error);
    if (!has_started) {
        error_wrap(error, "pod %s was to %s %s", name, query->upload ? "write to" : "read",
                   job->results_location);
        error->code = interrupting_signal() ? STORE_CANCELLED : STORE_UNAVAILABLE;
    }
    bool is_read = has_started && remote_read(cluster, name, &request, query, error);
    struct error refusal;
    autojson *gone = cluster_write(cluster, "DELETE", &pods, name, NULL, NULL, &refusal);
    if (!gone && refusal.code != 404)
        notice("warning: pod %s is left, and ends by itself in a minute: %s", name, refusal.message);
    return is_read;
}
