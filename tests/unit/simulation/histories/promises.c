// What must hold in every history. The model checks more as things happen.
#include "history.h"

#include <ffdl/job/nodes.h>

static bool is_deleted(const struct model *model) {
    return model->job_was_deleted || model->job.meta.deletion_time;
}

bool has_ended(const struct model *model) {
    return job_is_finished(&model->job) || is_deleted(model);
}

void check_blame(struct model *model) {
    if (model->job.status.failure.exit_code == 1) // only an echo exits with 1
        model_violate(model, "an echo was blamed");
    FOR_EACH (attempt, model->job.status.attempts)
        for (const struct model_node *node = model->cluster->nodes;
             node < model->cluster->nodes + MODEL_NODES; node++)
            if (!node->has_died && text_equal(attempt->reason, "NodeLost") && *node->name &&
                text_equal(attempt->node, node->name))
                model_violate(model, "a sound node was blamed");
}

// The job's own failures may make it suspect a node, and nothing more.
void check_avoided_nodes(const struct history *history, struct model *model) {
    for (size_t i = 0; i < history->cluster->node_count; i++) {
        const struct model_node *node = &history->cluster->nodes[i];
        const struct avoided_node *avoided = find_avoided_node(&model->job.status, node->name);
        if (avoided && !text_equal(avoided->reason, REASON_NODE_SUSPECTED) &&
            (is_guess(avoided->reason) ? node != history->faulty_node : !(history->signalled_nodes >> i & 1)))
            model_violate(model, "a sound node was avoided");
    }
}

// Once the operator has caught up.
void check_protection(struct model *model) {
    for (size_t slot = 0; slot < model_trainers(model); slot++) {
        const struct pod_object *pod = &model->pods[slot];
        if (!pod->exists || pod->deletion_time || is_deleted(model))
            continue;
        if (model->processes[slot].is_running && pod->is_unprotected)
            model_violate(model, "a command ran in a pod that an autoscaler may evict");
        if (job_is_finished(&model->job) && model->sets[0].exists && !pod->is_unprotected)
            model_violate(model, "a held pod kept its node from an autoscaler");
    }
}

void check_verdict(const struct job_history *job) {
    struct model *model = job->model;
    const struct job_status *status = &model->job.status;
    bool has_failed = text_equal(status->phase, PHASE_FAILED);
    if (!job_is_finished(&model->job) && !is_deleted(model))
        model_violate(model, "the job never settled");
    if (status->restarts + has_failed + model->rejections > job->own_failures)
        model_violate(model, "a disruption was charged to the job");
    if (has_failed && status->restarts != model->job.backoff_limit)
        model_violate(model, "the job failed with restarts to spare");
}

// Only a Service, policy or claim that its deleter chose to orphan may stay.
void check_leftovers(struct model *model) {
    if (is_deleted(model) && !model->job_was_deleted)
        model_violate(model, "the deletion never ended");
    if (model->has_pod_group || model->other_workload ||
        (model->workload && !text_starts_with(model_workload_condition(model, "Finished"), "True")))
        model_violate(model, "the job kept its PodGroup or its quota");
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->pods[slot].exists || model->sets[slot % MODEL_SETS].exists)
            model_violate(model, "a pod or its set outlived the job");
    for (size_t i = 0; i < (is_deleted(model) ? COUNT_OF(model->has_child) : 2); i++)
        if (model->has_child[i] && !model->child_is_orphaned[i])
            model_violate(model, "a Service, policy or claim outlived the job");
}
