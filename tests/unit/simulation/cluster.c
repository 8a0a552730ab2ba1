// The model's cluster, and a run of it in which nothing is late or lost.
#include "model.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_object *parse(const char *yaml) {
    struct error error;
    autojson *documents = yaml_parse_documents(yaml, strlen(yaml), &error);
    if (!documents)
        fail_msg("%s", error.message);
    return json_clone(json_item(documents, 0));
}

// Each is read once, and shared by the thousands of models that have it.
static struct config config_with(const char *more_values) {
    static struct texts known;
    static LIST_OF(struct config) configs;
    for (size_t i = 0; i < known.count; i++)
        if (text_equal(known.items[i], more_values))
            return configs.items[i];
    struct error error;
    autofree char *text = text_format("{helper: {image: localhost/ffdl:1}, %s}", more_values);
    autojson *values = parse(text);
    autojson *chart = yaml_read_file(FFDL_SOURCE_DIR "/deploy/helm/ffdl-operator/values.yaml", &error);
    json_set(values, "nodeHealth.errors", json_clone(json_at(chart, "nodeHealth.errors")));
    struct config config;
    assert_true(config_read(&config, values, &error));
    texts_append(&known, more_values);
    return *LIST_APPEND(configs) = config;
}

struct cluster *cluster_create(const char *values) {
    struct cluster *cluster = allocate(sizeof *cluster);
    *cluster = (struct cluster){config_with(values), time_parse("2026-01-01T00:00:00Z"),
                                .nodes = {{"node1", INT_MAX}}, .node_count = 1};
    cluster->queues = queues_create(&cluster->config);
    return cluster;
}

void cluster_set_nodes(struct cluster *cluster, size_t count, int64_t gpus) {
    cluster->node_count = count;
    for (size_t i = 0; i < count; i++) {
        cluster->nodes[i].gpus = gpus;
        snprintf(cluster->nodes[i].name, sizeof cluster->nodes[i].name, "node%d", (int)i + 1);
    }
}

struct model *cluster_add_job(struct cluster *cluster, const char *name, const char *spec,
                              const char *labels) {
    struct model *model = *LIST_APPEND(cluster->jobs) = allocate(sizeof *model);
    autofree char *text = text_format("{metadata: {name: %s, namespace: ns, uid: %s-uid, resourceVersion: "
                                      "'1', generation: 1, labels: {%s}},"
                                      " spec: {image: localhost/busybox:1, script: train, %s}}",
                                      name, name, labels, spec);
    autojson *object = parse(text);
    job_read(&model->job, &cluster->config, object);
    model->cluster = cluster;
    model->job_version = 1;
    model->toleration_seconds = 300;
    model->extras.leading_since = cluster->now;
    return model;
}

static void free_job(struct model *model) {
    model_forget(model);
    model_refresh_job(model, SIZE_MAX);
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        helper_state_clear(&model->processes[slot].helper);
    free(model->older_jobs.items);
    free(model->requests.items);
    job_clear(&model->job);
    texts_free(&model->phases);
    texts_free(&model->events);
    json_release(&model->workload);
    json_release(&model->other_workload);
    model_refresh_workload(model);
    free(model);
}

void cluster_free(struct cluster **cluster) {
    FOR_EACH (model, (*cluster)->jobs)
        free_job(*model);
    free((*cluster)->jobs.items);
    free((*cluster)->queues.items);
    free(*cluster);
}

struct model *model_create(const char *spec) {
    return model_create_with(spec, "", "");
}

struct model *model_create_with(const char *spec, const char *values, const char *labels) {
    return cluster_add_job(cluster_create(values), "job", spec, labels);
}

struct model *model_running(const char *spec) {
    struct model *model = model_create(spec);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    return model;
}

struct model *model_running_on(size_t nodes, int64_t gpus, const char *spec) {
    autofree char *with_gpus = text_format("resources: {gpus: 1}, %s", spec);
    struct model *model = model_create(with_gpus);
    cluster_set_nodes(model->cluster, nodes, gpus);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    return model;
}

void model_free(struct model **model) {
    cluster_free(&(struct cluster *){(*model)->cluster});
}

void model_violate(struct model *model, const char *promise) {
    if (model->cluster->violation)
        return;
    model->cluster->violation = promise;
    model->cluster->violated_job = model;
}

size_t model_slots_of(const struct model *model, const struct group *group) {
    if (!takes_ranks(&model->job, group))
        return (size_t)group->replicas;
    return model->job.is_elastic ? LOAD_POD : (size_t)(group->replicas + model->job.spares);
}

size_t model_trainers(const struct model *model) {
    size_t count = 0;
    FOR_EACH (group, model->job.groups)
        count += model_slots_of(model, group);
    return count;
}

void model_set_server(struct model *model, bool is_ready, const char *obstacle, bool is_refused) {
    model->extras.results_server =
        (struct results_server){is_ready ? "http://10.0.0.1:7709" : NULL, (char *)obstacle, is_refused,
                                is_ready ? 0 : model->cluster->now};
    model->cluster->activity++;
}

static void release_claim(struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->pods[slot].exists)
            return;
    model->has_child[2] &= !model->claim_deletion_time;
    model->claim_deletion_time = 0;
}

static void run_round(struct model *model) {
    model->cluster->now++;
    release_claim(model);
    model_collect(model);
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        model_advance_pod(model, slot);
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        model_call(model, slot);
    model_refresh_job(model, SIZE_MAX);
    model_refresh_pods(model);
    model_refresh_sets(model);
    model_admit_workload(model);
    model_refresh_workload(model);
    cluster_admit(model->cluster);
    model_reconcile(model, INT_MAX);
}

// Time moves only to when a plan asks to be woken, so a plan that forgets to ask gets stuck.
static int64_t next_moment(const struct cluster *cluster, int64_t next) {
    FOR_EACH (each, cluster->jobs) {
        const struct model *model = *each;
        next = model->wake_at ? LESSER(model->wake_at, next) : next;
        for (size_t slot = 0; slot < MODEL_PODS; slot++) {
            if (model->processes[slot].node_is_dead && !model->pods[slot].node_silent_since)
                next = LESSER(next, cluster->now + SECONDS(25));
            if (model->pods[slot].deletion_time > cluster->now)
                next = LESSER(next, model->pods[slot].deletion_time);
            if (model->evictions[slot].time)
                next = LESSER(next, model->evictions[slot].time);
        }
    }
    return GREATER(next, cluster->now);
}

static void run_until_quiet(struct cluster *cluster) {
    for (int quiet_rounds = 0, rounds = 0; quiet_rounds < 2 && rounds < 500; rounds++) {
        int64_t activity = cluster->activity;
        FOR_EACH (model, cluster->jobs)
            run_round(*model);
        quiet_rounds = activity == cluster->activity ? quiet_rounds + 1 : 0;
    }
}

void model_run(struct model *model, int64_t seconds) {
    struct cluster *cluster = model->cluster;
    int64_t end = cluster->now + SECONDS(seconds);
    run_until_quiet(cluster);
    while ((cluster->now = next_moment(cluster, end)) < end)
        run_until_quiet(cluster);
}
