// The promises about ranks and sizes.
#include "model.h"

static const struct attempt_record *last_attempt(const struct job_status *status) {
    static const struct attempt_record none;
    return status->attempts.count > 0 ? &status->attempts.items[status->attempts.count - 1] : &none;
}

static int rank_in(const struct model *model, const struct attempt_record *attempt, size_t slot) {
    if (!model->job.has_ranks || slot >= model_slots_of(model, model->job.groups.items))
        return (int)slot;
    autoordinals ordinals = ordinals_parse(attempt->ordinals);
    const int *own = LIST_FIND(ordinal, ordinals, (size_t)*ordinal == slot);
    return own ? (int)(own - ordinals.items) : -1;
}

int model_rank_of(const struct model *model, const struct job_status *status, size_t slot) {
    return rank_in(model, last_attempt(status), slot);
}

void model_check_rank(struct model *model, size_t slot, int64_t number) {
    const struct order *order = &model->processes[slot].helper.order;
    const struct attempt_record *attempt =
        LIST_FIND(each, model->job.status.attempts, each->number == number);
    if (!model->job.has_ranks || slot >= model_slots_of(model, model->job.groups.items) || !attempt)
        return;
    int rank = (int)order->learner - 1;
    if (rank < 0) {
        model_violate(model, "a spare ran the command");
        return;
    }
    if (model->has_started[number % MODEL_ATTEMPTS][rank])
        model_violate(model, "two pods held one rank");
    model->has_started[number % MODEL_ATTEMPTS][rank] = true;
    int64_t size = 0;
    FOR_EACH (peer, order->peers)
        size += text_equal(peer->role, ROLE_LEARNER);
    if (rank != rank_in(model, attempt, slot) || size != attempt->learners)
        model_violate(model, "a command ran with a rank or a size that the status does not give it");
    else if (!text_equal(order->peers.items[rank].address, model->pods[slot].uid))
        model_violate(model, "a pod's rank is another's among its peers");
}

void model_check_order(struct model *model, size_t slot, const struct order *order) {
    if (order->attempt == model->job.status.attempt && order->step >= STEP_RUN && order->learner == 0 &&
        model->job.has_ranks && slot < model_slots_of(model, model->job.groups.items) &&
        texts_contain(&model->job.status.controller.bound_pods, model->pods[slot].uid))
        model_violate(model, "a pod of the attempt was called as a spare");
}

static void check_growth(struct model *model, const struct attempt_record *ended) {
    const struct model_generations *store = &model->generations;
    bool has_saved = false;
    for (int64_t generation = 1; generation <= store->last; generation++)
        has_saved |= store->saves[generation % MODEL_ATTEMPTS].attempt == ended->number;
    model->growths++;
    if (!has_saved)
        model_violate(model, "a job grew with no new checkpoint");
}

void model_check_size(struct model *model, const struct job_status *next) {
    const struct job *job = &model->job;
    const struct attempt_record *attempt = last_attempt(next), *before = last_attempt(&job->status);
    if (!job->has_ranks && (attempt->ordinals || next->size || next->spares || next->controller.roster))
        model_violate(model, "a job with no ranks has them in its status");
    if (next->attempt > job->status.attempt && job_size_for(job, attempt->learners) != attempt->learners)
        model_violate(model, "an attempt began at a size that the spec does not allow");
    if (next->attempt > job->status.attempt && before->ordinals) {
        model->shrinks += attempt->learners < before->learners;
        model->takeovers +=
            attempt->learners == before->learners && !text_equal(attempt->ordinals, before->ordinals);
    }
    if (!text_equal(attempt->reason, REASON_RESIZED) || before->end_time)
        return;
    if (next->restarts > job->status.restarts || next->disruptions > job->status.disruptions)
        model_violate(model, "a resize was charged to the job");
    if (next->controller.growth.is_on_trial && !next->controller.growth.has_begun_anew)
        check_growth(model, attempt);
}

void model_scale(struct model *model, int64_t learners) {
    if (model->job_was_deleted || job_is_finished(&model->job))
        return;
    model_change_job(model, NULL);
    model->job.groups.items->replicas = learners;
    model->job.generation++;
}
