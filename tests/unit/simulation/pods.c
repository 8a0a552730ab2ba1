// The model's API server, StatefulSet controller, garbage collector, kubelets and helpers.
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NODE_NOTICE SECONDS(50)
#define TAINT_DELAY 500

static json_object *parse(const char *yaml) {
    struct error error;
    autojson *documents = yaml_parse_documents(yaml, strlen(yaml), &error);
    if (!documents)
        fail_msg("%s", error.message);
    return json_clone(json_item(documents, 0));
}

struct model *model_create(const char *spec) {
    return model_create_with(spec, "", "");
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
    struct config config;
    assert_true(config_read(&config, values, &error));
    texts_append(&known, more_values);
    return *LIST_APPEND(configs) = config;
}

struct model *model_create_with(const char *spec, const char *more_values, const char *labels) {
    struct model *model = allocate(sizeof *model);
    model->config = config_with(more_values);
    autofree char *text =
        text_format("{metadata: {name: job, namespace: ns, uid: job-uid, generation: 1, labels: {%s}},"
                    " spec: {image: localhost/busybox:1, script: train, %s}}",
                    labels, spec);
    autojson *object = parse(text);
    job_read(&model->job, &model->config, object);
    model->job_version = 1;
    model->toleration_seconds = 300;
    model->now = time_parse("2026-01-01T00:00:00Z");
    model->extras.leading_since = model->now;
    return model;
}

struct model *model_running(const char *spec) {
    struct model *model = model_create(spec);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    return model;
}

void model_free(struct model **model) {
    model_refresh_job(*model, SIZE_MAX);
    free((*model)->older_jobs.items);
    job_clear(&(*model)->job);
    texts_free(&(*model)->phases);
    texts_free(&(*model)->events);
    json_release(&(*model)->workload);
    workload_clear(&(*model)->cached_workload);
    free((*model)->calls.items);
    free(*model);
}

void model_violate(struct model *model, const char *promise) {
    if (!model->violation)
        model->violation = promise;
}

size_t model_trainers(const struct model *model) {
    size_t count = 0;
    FOR_EACH (group, model->job.groups)
        count += (size_t)group->replicas;
    return count;
}

static const struct group *group_at(const struct model *model, size_t place, int *ordinal) {
    *ordinal = 0;
    if (place >= MODEL_PODS - 2)
        return place == MODEL_PODS - 2 ? &model->job.load_group : &model->job.store_group;
    FOR_EACH (group, model->job.groups) {
        *ordinal = (int)place;
        if (place < (size_t)group->replicas)
            return group;
        place -= (size_t)group->replicas;
    }
    return NULL;
}

static const struct set_object *set_of(const struct model *model, const struct group *group) {
    for (size_t i = 0; i < MODEL_SETS; i++)
        if (model->sets[i].exists && model->sets[i].group == group)
            return &model->sets[i];
    return NULL;
}

void model_exit(struct model *model, size_t place, struct ending ending) {
    struct pod_process *process = &model->processes[place];
    if (!process->is_running)
        return;
    process->is_running = false;
    ending.time = ++model->now + model->clock_skews[place];
    ending.after_stop = process->was_signalled;
    process->report.ending = ending;
    model->was_cut_short[process->report.attempt % MODEL_ATTEMPTS] |= ending.process_killed;
}

void model_exit_all(struct model *model, int64_t exit_code) {
    for (size_t place = 0; place < MODEL_PODS; place++)
        model_exit(model, place, (struct ending){.exit_code = exit_code, .log_tail = "last words"});
}

void model_delete_pod(struct model *model, size_t place, const char *disruption) {
    struct pod_object *pod = &model->pods[place];
    if (!pod->exists || pod->deletion_time)
        return;
    pod->deletion_time = model->now + SECONDS(60);
    pod->disruption = disruption;
}

static void cut_short(struct model *model, const struct pod_process *process) {
    model->was_cut_short[process->report.attempt % MODEL_ATTEMPTS] |= process->is_running;
}

void model_remove_pod(struct model *model, size_t place) {
    cut_short(model, &model->processes[place]);
    if (text_equal(model->evictions[place].pod_uid, model->pods[place].uid))
        model->evictions[place] = (struct eviction){0};
    model->pods[place] = (struct pod_object){0};
    model->processes[place] = (struct pod_process){0};
    model->extras.pod_change_time = model->now;
}

void model_kill_node(struct model *model, size_t place) {
    struct pod_process *process = &model->processes[place];
    if (!model->pods[place].is_up || process->node_is_dead)
        return;
    cut_short(model, process);
    *process = (struct pod_process){.node_is_dead = true, .is_unreachable = true, .last_output = model->now};
}

static void start_command(struct model *model, size_t place) {
    struct pod_process *process = &model->processes[place];
    if (model->starts[place][process->attempt % MODEL_ATTEMPTS]++)
        model_violate(model, "an attempt ran twice");
    if (job_is_finished(&model->job))
        model_violate(model, "a command started after the verdict");
    if (model->job.load_group.replicas && !model->job.status.controller.workspace_loaded)
        model_violate(model, "a command started before the workspace was loaded");
    for (size_t other = 0; other < MODEL_PODS; other++)
        if (model->processes[other].is_running && model->processes[other].report.attempt != process->attempt)
            model_violate(model, "two attempts ran at once");
    process->is_running = process->report.started = true;
    process->last_output = model->now;
}

void model_obey(struct model *model, const struct model_call *call) {
    struct pod_process *process = &model->processes[call->place];
    bool is_ahead =
        call->attempt > process->attempt || (call->attempt == process->attempt && call->step > process->step);
    bool is_preparing = call->attempt == process->attempt && process->step == STEP_PREPARE;
    if (!is_ahead && !is_preparing)
        return;
    process->attempt = call->attempt;
    process->step = call->step;
    if (call->step == STEP_PREPARE) {
        if (process->is_running)
            model_violate(model, "a pod was told to prepare while its command ran");
        if (!text_equal(process->prepared, call->roster))
            model_restore(model, call);
        memcpy(process->prepared, call->roster, sizeof process->prepared);
        return;
    }
    if (process->report.attempt != call->attempt) {
        struct report *report = &process->report;
        *report = (struct report){.loaded = report->loaded,
                                  .defect = report->defect,
                                  .receipt = report->receipt,
                                  .attempt = call->attempt,
                                  .checkpoint = report->checkpoint};
        process->was_signalled = false;
        if (call->step == STEP_RUN)
            start_command(model, call->place);
    }
    process->was_signalled |= call->step == STEP_STOP && process->is_running;
}

static void create_pod(struct model *model, size_t place, const struct set_object *set, int ordinal) {
    struct pod_object *pod = &model->pods[place];
    *pod = (struct pod_object){
        .exists = true, .created = model->now / 1000 * 1000, .toleration_seconds = model->toleration_seconds};
    snprintf(pod->name, sizeof pod->name, "%s-%d", set->group->name, ordinal);
    snprintf(pod->uid, sizeof pod->uid, "pod-%d", (int)++model->serial);
    memcpy(pod->set_uid, set->uid, sizeof pod->set_uid);
}

static void start_pod(struct model *model, size_t place) {
    struct pod_object *pod = &model->pods[place];
    const struct pod_object *fate = &model->fate[place];
    pod->unschedulable = fate->unschedulable;
    if (!text_equal(pod->scale_up.reason, fate->scale_up.reason)) {
        pod->scale_up = fate->scale_up;
        pod->scale_up.time = model->now;
    }
    pod->nominated_node = fate->nominated_node;
    pod->has_provisioning = fate->has_provisioning;
    if (!pod->unschedulable && !pod->scheduled_time && !model->scheduler_is_idle)
        pod->scheduled_time = model->now / 1000 * 1000;
    pod->waiting_reason = fate->waiting_reason;
    pod->waiting_message = fate->waiting_message;
    pod->is_up = pod->scheduled_time && !pod->waiting_reason;
}

// True if it had something to do.
static bool advance_helper(struct model *model, size_t place) {
    struct pod_process *process = &model->processes[place];
    struct report *report = &process->report;
    if (process->hangs)
        return true;
    if (process->is_running && process->was_signalled) {
        // The hard case: a command that traps SIGTERM and exits 0.
        model_exit(model, place, (struct ending){0});
        return true;
    }
    bool has_files = place == MODEL_PODS - 1 || (report->attempt > 0 && !process->is_running);
    if (!has_files || report->stored || process->holds_results)
        return false;
    report->stored = true;
    model->stored_attempts[place] = report->attempt;
    model->workspace_is_stored |= place == MODEL_PODS - 1;
    if (report->started && report->ending.exit_code == 0 && !report->ending.after_stop)
        model->receipts[place] = report->attempt;
    return true;
}

// As Kubernetes' controller does, this deletes whichever pod has the name when the time is up.
static void evict_for_taint(struct model *model, size_t place) {
    struct eviction *eviction = &model->evictions[place];
    struct pod_object *pod = &model->pods[place];
    if (!eviction->time && pod->node_silent_since && pod->toleration_seconds &&
        !text_equal(pod->disruption, "DeletionByTaintManager")) {
        eviction->time = pod->node_silent_since + SECONDS(pod->toleration_seconds) + TAINT_DELAY;
        memcpy(eviction->pod_uid, pod->uid, sizeof eviction->pod_uid);
    }
    if (!eviction->time || model->now < eviction->time)
        return;
    if (pod->exists && !text_equal(eviction->pod_uid, pod->uid))
        model_violate(model, "a replacement was evicted for the node of the pod before it");
    model_delete_pod(model, place, NULL);
    pod->disruption = pod->exists ? "DeletionByTaintManager" : NULL;
    *eviction = (struct eviction){0};
}

void model_advance_pod(struct model *model, size_t place) {
    evict_for_taint(model, place);
    int ordinal;
    const struct set_object *set = set_of(model, group_at(model, place, &ordinal));
    struct pod_object *pod = &model->pods[place];
    struct pod_process *process = &model->processes[place];
    if (!pod->exists) {
        if (set && !model->refused_with && !model->sets_are_idle)
            create_pod(model, place, set, ordinal);
    } else if (!pod->deletion_time && !model->collector_is_blind && *pod->set_uid &&
               (!set || !text_equal(set->uid, pod->set_uid))) {
        model_delete_pod(model, place, NULL);
    } else if (process->node_is_dead) {
        if (!pod->node_silent_since && model->now >= process->last_output + NODE_NOTICE)
            pod->node_silent_since = model->now / 1000 * 1000;
    } else if (pod->deletion_time || pod->is_terminal) {
        process->was_signalled |= process->is_running;
        if (!pod->is_up || !advance_helper(model, place))
            model_remove_pod(model, place);
    } else if (!pod->is_up) {
        start_pod(model, place);
    } else if (!process->report.loaded && !process->report.defect) {
        process->report.loaded = !model->trouble[place].reason && !model->loads_are_slow;
        process->report.receipt = model->receipts[place];
    } else {
        advance_helper(model, place);
    }
}
