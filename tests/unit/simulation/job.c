// The job as an object of the model's API server: its versions, its deletion, and the garbage collector.
#include "model.h"

#include <stdlib.h>
#include <string.h>

void model_change_job(struct model *model, struct job_status *status) {
    struct job *old = LIST_APPEND(model->older_jobs);
    *old = model->job;
    model->job.status = status ? *status : (struct job_status){0};
    if (status)
        *status = (struct job_status){0};
    else
        record_copy(&job_status_type, &model->job.status, &old->status);
    model->job.meta.resource_version = text_format("%d", (int)++model->job_version);
}

void model_refresh_job(struct model *model, size_t events) {
    events = LESSER(events, model->older_jobs.count);
    if (events == 0)
        return;
    struct job *versions = model->older_jobs.items;
    for (size_t i = 0; i < events; i++) {
        record_clear(&job_status_type, &versions[i].status);
        free(versions[i].meta.resource_version);
    }
    model->older_jobs.count -= events;
    memmove(versions, versions + events, model->older_jobs.count * sizeof *versions);
}

const struct job *model_cached_job(const struct model *model) {
    if (model->older_jobs.count > 0)
        return model->older_jobs.items;
    return model->job_was_deleted ? NULL : &model->job;
}

void model_delete_job(struct model *model, enum propagation propagation) {
    if (model->job_was_deleted || model->job.meta.deletion_time)
        return;
    model_change_job(model, NULL);
    model->propagation = propagation;
    if (propagation == IN_BACKGROUND)
        model->job_was_deleted = true;
    else
        model->job.meta.deletion_time = model->cluster->now / 1000 * 1000;
}

static void orphan_children(struct model *model) {
    for (size_t i = 0; i < MODEL_SETS; i++)
        model->sets[i].is_orphaned = model->sets[i].exists;
    memcpy(model->child_is_orphaned, model->has_child, sizeof model->has_child);
    model->workload_is_orphaned = model->workload != NULL;
    model->pod_group_is_orphaned = model->has_pod_group;
}

// Also those that an operator has made since, from a stale copy of their owner.
static void delete_children(struct model *model) {
    for (size_t i = 0; i < MODEL_SETS; i++)
        model->sets[i].exists &= model->sets[i].is_orphaned;
    for (size_t i = 0; i < COUNT_OF(model->has_child); i++)
        model->has_child[i] &= model->child_is_orphaned[i];
    model->has_pod_group &= model->pod_group_is_orphaned;
    if (!model->workload_is_orphaned) {
        json_release(&model->workload);
        json_release(&model->other_workload);
    }
}

static bool awaits_pods(const struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->pods[slot].exists && (!model->collector_is_blind || model->pods[slot].deletion_time))
            return true;
    return false;
}

void model_collect(struct model *model) {
    bool has_finalizer = model->job.meta.deletion_time && !model->job_was_deleted;
    if (has_finalizer && model->propagation == ORPHANING)
        orphan_children(model);
    else if (has_finalizer || model->job_was_deleted)
        delete_children(model);
    if (has_finalizer && (model->propagation == ORPHANING || !awaits_pods(model))) {
        model_change_job(model, NULL);
        model->job_was_deleted = true;
    }
}
