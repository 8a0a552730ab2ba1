// The promise of the chart's queues, counted from what the API server holds.
#include "model.h"

static bool is_limited(const struct queue_limit *limit, const char *gpu_type) {
    return limit->kind == LIMIT_GPUS || (limit->gpu_type && text_equal(limit->gpu_type, gpu_type));
}

static int64_t granted_to(const struct model *model, const struct queue_config *queue,
                          const struct queue_limit *limit) {
    const struct job *job = &model->job;
    const struct admission *admission = &job->status.controller.admission;
    if (model->job_was_deleted || !admission->is_granted || !text_equal(admission->queue, queue->name))
        return 0;
    int64_t used = limit->kind == LIMIT_JOBS;
    FOR_EACH (group, job->groups)
        if (is_limited(limit, group->gpu_type))
            used += group->gpus * (takes_ranks(job, group) ? admission->pods : group->replicas);
    return used;
}

// Of the pods that the operator has called. No operator can count one that its watch is yet to bring.
static int64_t held_by(const struct model *model, const struct queue_config *queue,
                       const struct queue_limit *limit) {
    int64_t gpus = 0, pods = 0;
    for (size_t slot = 0; slot < LOAD_POD; slot++) {
        const struct pod_object *pod = &model->pods[slot];
        if (!pod->exists || pod->is_terminal || !model->processes[slot].call_time ||
            !text_equal(pod->queue_use.queue, queue->name))
            continue;
        pods++;
        gpus += is_limited(limit, pod->queue_use.gpu_type) ? pod->gpus : 0;
    }
    return limit->kind == LIMIT_JOBS ? pods > 0 : gpus;
}

void model_check_queue(struct model *model) {
    const struct queue_config *queue = config_queue(&model->cluster->config, job_queue(&model->job));
    if (!queue || !model->cluster->runs_admit)
        return;
    FOR_EACH (limit, queue->limits) {
        int64_t used = 0;
        FOR_EACH (other, model->cluster->jobs)
            used += GREATER(granted_to(*other, queue, limit), held_by(*other, queue, limit));
        if (used > limit->amount)
            model_violate(model, "a queue's limit was passed");
    }
}
