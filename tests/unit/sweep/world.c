#include "world.h"

#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

static const char usual_sweep[] = "metadata: {name: lr, namespace: team, uid: sweep-1, generation: 0}\n"
                                  "spec:\n"
                                  "  template: {spec: {image: busybox, script: train}}\n"
                                  "  parameters: [{name: X, values: [1, 2, 3, 4]}]\n"
                                  "  objective: {metric: loss, direction: Minimize}\n"
                                  "  search: Grid\n"
                                  "  parallelTrials: 4\n"
                                  "  maxFailedTrials: 3\n";

json_object *yaml(const char *text) {
    struct error error;
    autojson *documents = yaml_parse_documents(text, strlen(text), &error);
    if (!documents)
        fail_msg("%s: %s", text, error.message);
    return json_object_get(json_item(documents, 0));
}

static void merge_keys(json_object *target, json_object *patch) {
    json_object_object_foreach (patch, key, value) {
        if (value)
            json_set_member(target, key, json_clone(value));
        else
            json_object_object_del(target, key);
    }
}

static void store_sweep(struct world *world) {
    autofree char *version = text_format("%" PRId64, ++world->version);
    json_set(world->object, "metadata.resourceVersion", json_text(version));
    sweep_clear(&world->sweep);
    sweep_read(&world->sweep, world->object);
}

void world_edit(struct world *world, const char *spec) {
    autojson *patch = yaml(spec);
    merge_keys(json_member(world->object, "spec"), patch);
    json_set(world->object, "metadata.generation", json_integer(world->sweep.generation + 1));
    store_sweep(world);
}

struct world *world_create(const char *spec) {
    struct world *world = allocate(sizeof *world);
    world->object = yaml(usual_sweep);
    world->now = WORLD_START;
    world_edit(world, spec);
    return world;
}

void world_free(struct world **world) {
    for (size_t i = 0; i < WORLD_JOB_LIMIT; i++)
        job_clear(&(*world)->jobs[i]);
    sweep_clear(&(*world)->sweep);
    json_release(&(*world)->object);
    free(*world);
}

const struct job *world_find_job(void *jobs, const char *name) {
    const struct job *job = (const struct job *)jobs + strtol(strrchr(name, '-') + 1, NULL, 10);
    return text_equal(job->meta.name, name) ? job : NULL;
}

void job_copy(struct job *target, const struct job *source) {
    job_clear(target);
    record_copy(&object_meta_type, &target->meta, &source->meta);
    record_copy(&job_status_type, &target->status, &source->status);
    target->labels = text_copy(source->labels);
    target->suspend = source->suspend;
}

bool world_write_status(struct world *world, const char *resource_version,
                        const struct sweep_status *status) {
    if (!text_equal(resource_version, world->sweep.meta.resource_version))
        return false;
    json_set(world->object, "status", record_write(&sweep_status_type, status));
    store_sweep(world);
    return true;
}

struct job *world_touch(struct world *world, int64_t trial) {
    struct job *job = &world->jobs[trial];
    free(job->meta.resource_version);
    job->meta.resource_version = text_format("%" PRId64, ++world->version);
    return job;
}

static void create_job(struct world *world, int64_t trial, json_object *body) {
    struct job *job = world_touch(world, trial);
    job->meta.name = text_copy(json_text_at(body, "metadata.name"));
    job->meta.uid = text_format("job-%" PRId64, world->version);
    job->labels = text_copy(json_render(json_at(body, "metadata.labels")));
    job->spec = text_copy(json_render(json_member(body, "spec")));
    job->status.results_location = text_format("s3://models/%" PRId64, trial);
    world->creations[trial]++;
}

bool world_act(struct world *world, const struct sweep_action *action) {
    int64_t trial = strtol(strrchr(action->name, '-') + 1, NULL, 10);
    struct job *job = &world->jobs[trial];
    if (action->kind == CREATE_TRIAL) {
        bool is_free = !job->meta.name;
        if (is_free)
            create_job(world, trial, action->body);
        return is_free;
    }
    if (!job->meta.name || job_is_finished(job) ||
        !text_equal(json_text_at(action->body, "metadata.resourceVersion"), job->meta.resource_version))
        return false;
    autojson *labels = json_parse_text(job->labels);
    merge_keys(labels, json_at(action->body, "metadata.labels"));
    text_replace(&job->labels, json_render(labels));
    world_touch(world, trial)->suspend = json_flag_at(action->body, "spec.suspend");
    return true;
}

void world_settle(struct world *world) {
    for (int round = 0; round < 5; round++) {
        CLEANUP(sweep_plan_clear) struct sweep_plan plan = {0};
        plan_sweep(&plan, &world->sweep, &(struct sweep_observed){world_find_job, world->jobs}, world->now);
        if (plan.actions.count == 0 && record_equal(&sweep_status_type, &plan.status, &world->sweep.status))
            return;
        world_write_status(world, world->sweep.meta.resource_version, &plan.status);
        FOR_EACH (action, plan.actions)
            assert_true(world_act(world, action));
    }
    fail_msg("the plans never come to rest");
}

void world_set_phase(struct world *world, int64_t trial, const char *phase, const char *reason) {
    struct job *job = world_touch(world, trial);
    text_replace(&job->status.phase, phase);
    text_replace(&job->status.reason, reason);
    text_replace(&job->status.message, reason ? "Its message." : NULL);
    job->status.controller.admission.is_granted = text_equal(phase, PHASE_RUNNING);
}

void world_report(struct world *world, int64_t trial, int64_t step, const char *loss) {
    world_set_phase(world, trial, PHASE_RUNNING, NULL);
    struct job_status *status = &world->jobs[trial].status;
    status->step = step;
    autojson *metrics = JSON_OBJECT({"loss", json_text(loss)}, {"speed", json_text("5")});
    text_replace(&status->metrics, json_render(metrics));
    autojson *milestones = json_parse_text(text_or(status->milestones, "{}"));
    FOR_EACH (rung, world->sweep.rung_steps) {
        autofree char *key = text_format("%" PRId64, *rung);
        if (*rung <= step && !json_member(milestones, key))
            json_set_member(milestones, key, json_text(loss));
    }
    text_replace(&status->milestones, json_render(milestones));
}
