#include "server.h"

#include <ffdl/job/spec.h>

#define WATCH_PERIOD SECONDS(60)

// src/dashboard/web/data/model.ts has the types of these rows.
#define METADATA_COLUMNS \
    {"name", "metadata.name"}, {"namespace", "metadata.namespace"}, {"labels", "metadata.labels"}, \
        {"created", "metadata.creationTimestamp"}, { \
        "deleted", "metadata.deletionTimestamp" \
    }

static const struct column job_columns[] = {
    METADATA_COLUMNS,
    {"version", "metadata.resourceVersion"},
    {"owners", "metadata.ownerReferences"},
    {"description", "spec.description"},
    {"learners", "spec.learners"},
    {"roles", "spec.roles"},
    {"namedQueue", "spec.queueName"},
    {"suspend", "spec.suspend"},
    {"phase", "status.phase"},
    {"reason", "status.reason"},
    {"message", "status.message"},
    {"warningSummary", "status.warningSummary"},
    {"learnersUp", "status.learners"},
    {"queue", "status.queue"},
    {"gpus", "status.gpus"},
    {"attempt", "status.attempt"},
    {"restarts", "status.restarts"},
    {"progress", "status.progress"},
    {"metrics", "status.metrics"},
    {"metricsFrom", "status.metricsFrom"},
    {"failedLearner", "status.failure.learner"},
    {"results", "status.resultsLocation"},
    {"started", "status.startTime"},
    {"completed", "status.completionTime"},
    {0},
};

static const struct column sweep_columns[] = {
    METADATA_COLUMNS, {"objective", "spec.objective"}, {"suspend", "spec.suspend"}, {"status", "status"}, {0},
};

static const struct column pod_columns[] = {
    METADATA_COLUMNS,
    {"node", "spec.nodeName"},
    {"phase", "status.phase"},
    {"containers", "status.containerStatuses"},
    {0},
};

static const struct watched {
    const char *name;
    struct kube_resource resource;
    const char *labels;
    const struct column *columns;
} watched[WATCHED_COUNT] = {
    [WATCHED_JOBS] = {"jobs", {JOB_API_VERSION, "trainingjobs", JOB_KIND}, NULL, job_columns},
    [WATCHED_SWEEPS] = {"sweeps", {JOB_API_VERSION, "trainingsweeps", "TrainingSweep"}, NULL, sweep_columns},
    [WATCHED_PODS] = {"pods", {"v1", "pods", "Pod"}, LABEL_JOB_UID, pod_columns},
};

void cluster_start(struct dashboard *dashboard) {
    const struct dashboard_options *options = dashboard->options;
    dashboard->kube = kube_client_create(&dashboard->loop, options->config);
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        struct kube_query query = {.resource = &watched[i].resource,
                                   .namespace = options->all_namespaces ? NULL : options->config->namespace,
                                   .labels = watched[i].labels};
        dashboard->tables[i].columns = watched[i].columns;
        dashboard->watches[i] =
            kube_watch_start(dashboard->kube, &query, WATCH_PERIOD, &table_handler, &dashboard->tables[i]);
    }
}

void cluster_stop(struct dashboard *dashboard) {
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        kube_watch_stop(dashboard->watches[i]);
        table_clear(&dashboard->tables[i]);
    }
    kube_client_close(dashboard->kube);
}

static void append_text_member(struct buffer *json, const char *key, const char *text) {
    autojson *value = json_text(text_or(text, ""));
    buffer_printf(json, "\"%s\":%s,", key, json_render(value));
}

// Answered at once, not held: a browser has six connections to us for all its tabs.
void call_changes(const struct call *call) {
    const struct dashboard *dashboard = call->dashboard;
    autobuffer json = {0};
    buffer_append_text(&json, "{");
    append_text_member(&json, "server", dashboard->options->config->server);
    append_text_member(&json, "namespace", dashboard->options->config->namespace);
    buffer_printf(&json, "\"allNamespaces\":%s", dashboard->options->all_namespaces ? "true" : "false");
    for (size_t i = 0; i < WATCHED_COUNT; i++) {
        buffer_printf(&json, ",\"%s\":{", watched[i].name);
        append_text_member(&json, "trouble", kube_watch_trouble(dashboard->watches[i]).message);
        table_write_changes(&dashboard->tables[i], json_integer_at(call->arguments, watched[i].name), &json);
        buffer_append_text(&json, "}");
    }
    buffer_append_text(&json, "}");
    reply_json(call->exchange, json.data);
}

static void on_kube_reply(void *context, const struct kube_reply *reply) {
    struct http_exchange *exchange = context;
    autojson *object = reply->ok ? kube_reply_json(reply) : NULL;
    if (object)
        reply_json(exchange, json_render(object));
    else // the page takes a 401 to be about its own token
        reply_error(exchange, reply->status > 401 ? reply->status : 502, "%s",
                    text_or(reply->message, "the API server's reply is not JSON"));
}

static void on_abandoned(struct http_exchange *exchange) {
    kube_cancel(exchange->context);
}

static void send_to_object(const struct call *call, struct kube_request request) {
    const char *kind = json_text_at(call->arguments, "kind");
    const struct kube_resource *resource = NULL;
    for (size_t i = WATCHED_JOBS; i <= WATCHED_SWEEPS; i++)
        if (text_equal(kind, watched[i].resource.kind))
            resource = &watched[i].resource;
    if (!resource) {
        reply_error(call->exchange, 400, "\"kind\" must be TrainingJob or TrainingSweep");
        return;
    }
    const char *namespace = call_name(call, "namespace");
    const char *name = namespace ? call_name(call, "name") : NULL;
    if (!name)
        return;
    autofree char *path = kube_path(resource, namespace, name);
    request.path = path;
    request.on_done = on_kube_reply;
    request.context = call->exchange;
    call->exchange->on_abandoned = on_abandoned;
    call->exchange->context = kube_send(call->dashboard->kube, &request);
}

void call_get(const struct call *call) {
    send_to_object(call, (struct kube_request){0});
}

// A write names the UID that the page showed, so that it cannot hit a newer object of the same name.
static void set_suspend(const struct call *call, bool suspend) {
    const char *uid = call_name(call, "uid");
    if (!uid)
        return;
    autojson *patch = JSON_OBJECT({"metadata", JSON_OBJECT({"uid", json_text(uid)})},
                                  {"spec", JSON_OBJECT({"suspend", json_flag(suspend)})});
    send_to_object(call,
                   (struct kube_request){.method = "PATCH", .body = patch, .content_type = KUBE_MERGE_PATCH});
}

void call_suspend(const struct call *call) {
    set_suspend(call, true);
}

void call_resume(const struct call *call) {
    set_suspend(call, false);
}

void call_delete(const struct call *call) {
    const char *uid = call_name(call, "uid");
    if (!uid)
        return;
    autojson *options = JSON_OBJECT({"preconditions", JSON_OBJECT({"uid", json_text(uid)})});
    send_to_object(call, (struct kube_request){.method = "DELETE", .body = options});
}
