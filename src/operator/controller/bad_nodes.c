// Keeps the history of bad nodes in step with the jobs and the nodes, and in its ConfigMap.
#include "state.h"

#define UPDATE_DELAY 250 // changes that come together are written together
#define WRITE_RETRY SECONDS(5)

static const struct kube_resource config_maps = {"v1", "configmaps", "ConfigMap"};

struct stored_history {
    struct node_history history;
    char *resource_version;
};

static void read_stored(void *context, void *record, json_object *object) {
    (void)context;
    struct stored_history *stored = record;
    node_history_read(&stored->history, object);
    stored->resource_version = text_copy(json_text_at(object, "metadata.resourceVersion"));
}

static void clear_stored(void *record) {
    struct stored_history *stored = record;
    node_history_clear(&stored->history);
    free(stored->resource_version);
}

static void update_soon(void *context) {
    struct bad_nodes *bad = &((struct controller *)context)->bad_nodes;
    if (!bad->is_due)
        wakeup_set(bad->next_update, UPDATE_DELAY);
    bad->is_due = true;
}

static void on_stored_change(void *controller, const void *record) {
    (void)record;
    update_soon(controller);
}

static void on_written(void *context, const struct kube_reply *reply) {
    struct bad_nodes *bad = &((struct controller *)context)->bad_nodes;
    bad->write = NULL;
    if (reply->ok)
        kube_cache_note_write(bad->stored, reply);
    else if (reply->status != 409)
        log_warning("cannot store the history of nodes; will try again", "error", reply->message);
    if (!bad->is_due)
        wakeup_set(bad->next_update, reply->ok ? UPDATE_DELAY : WRITE_RETRY);
}

static void write_history(struct controller *controller, const struct stored_history *stored) {
    const struct services *services = controller->services;
    autofree char *path =
        kube_path(&config_maps, services->config->own_namespace, stored ? NODE_HISTORY_NAME : NULL);
    json_object *metadata =
        JSON_OBJECT({"name", json_text(NODE_HISTORY_NAME)},
                    {"labels", JSON_OBJECT({"app.kubernetes.io/name", json_text(OPERATOR_NAME)})},
                    {"resourceVersion", stored ? json_text(stored->resource_version) : NULL});
    autojson *body = JSON_OBJECT({"metadata", metadata});
    node_history_write(&controller->bad_nodes.history, body);
    struct kube_request request = {stored ? "PUT" : "POST", path, body, .on_done = on_written,
                                   .context = controller};
    controller->bad_nodes.write = kube_send(services->kube, &request);
}

static void update(void *context) {
    struct controller *controller = context;
    struct bad_nodes *bad = &controller->bad_nodes;
    const struct config *config = controller->services->config;
    bad->is_due = false;
    // Until the nodes are known, their signals and their share would seem to be none.
    if (nodes_listing(controller->nodes).state == LISTING) {
        update_soon(controller);
        return;
    }
    const struct stored_history *stored =
        kube_cache_get(bad->stored, config->own_namespace, NODE_HISTORY_NAME);
    const struct node_history *kept = stored ? &stored->history : &(struct node_history){0};
    autohistory earlier = bad->history;
    record_copy(&node_history_type, &bad->history, kept);
    for (const struct tracked_job *tracked = controller->jobs; tracked; tracked = tracked->hh.next) {
        const struct job *job = cached_job(tracked);
        if (job)
            node_history_note_job(&bad->history, job);
    }
    struct node_signals signals = nodes_signals(controller->nodes);
    node_history_note_signals(&bad->history, &signals);
    int64_t now = time_now();
    int64_t expiry =
        node_history_settle(&bad->history, &config->node_health, nodes_count(controller->nodes), now);
    if (expiry)
        wakeup_set(bad->next_update, expiry - now);
    struct node_history as_planned = earlier;
    as_planned.signals = bad->history.signals; // plans have those from the nodes, which woke them already
    if (!record_equal(&node_history_type, &as_planned, &bad->history))
        wake_unfinished_jobs(controller);
    if (!bad->write && kube_cache_is_synced(bad->stored) &&
        !record_equal(&node_history_type, kept, &bad->history))
        write_history(controller, stored);
}

void bad_nodes_start(struct controller *controller) {
    const struct services *services = controller->services;
    struct kube_cache_options options = {
        .query = {&config_maps, services->config->own_namespace,
                  .fields = "metadata.name=" NODE_HISTORY_NAME},
        .watch_period = watch_period(services->config),
        .type = {NULL, sizeof(struct stored_history), read_stored, clear_stored},
        .on_change = on_stored_change,
        .on_synced = update_soon,
        .context = controller};
    controller->bad_nodes.next_update = wakeup_create(services->loop, update, controller);
    controller->bad_nodes.stored = kube_cache_start(services->kube, &options);
}

void bad_nodes_stop(struct bad_nodes *bad) {
    kube_cancel(bad->write);
    kube_cache_free(bad->stored);
    wakeup_free(bad->next_update);
    node_history_clear(&bad->history);
}

void bad_nodes_note_signals(void *controller) {
    wake_unfinished_jobs(controller);
    update_soon(controller);
}

void bad_nodes_note_job(struct controller *controller, const struct job *job) {
    if (job->status.avoided_nodes.count > 0)
        update_soon(controller);
}
