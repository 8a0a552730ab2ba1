#include "budgets.h"

static bool covers(const struct budget *budget, const char *gpu_type) {
    return budget->limit->kind == LIMIT_GPUS || text_equal(gpu_type, budget->limit->gpu_type);
}

int64_t demand(const struct job *job, int64_t pods, const struct budget *budget) {
    if (pods == 0 || budget->limit->kind == LIMIT_JOBS)
        return pods > 0;
    int64_t gpus = 0;
    FOR_EACH (group, job->groups)
        if (covers(budget, group->gpu_type))
            gpus += group_gpus(job, group, group == job->groups.items ? pods : group->replicas);
    return gpus;
}

int64_t taken_by(const struct share *share, int64_t pods, const struct budget *budget) {
    const struct footprint *footprint = share->applicant->footprint;
    int64_t held = footprint && budget->limit->kind == LIMIT_JOBS;
    if (footprint && !held)
        FOR_EACH (type, footprint->gpus.types)
            held += covers(budget, type->name) ? type->held : 0;
    return GREATER(held, demand(share->job, pods, budget));
}

void set_taken(struct queue *queue, struct share *share, int64_t pods) {
    FOR_EACH (budget, queue->budgets)
        budget->taken += taken_by(share, pods, budget) - taken_by(share, share->has, budget);
    share->has = pods;
}

void set_owed(struct queue *queue, struct share *share, int64_t pods) {
    FOR_EACH (budget, queue->budgets)
        budget->owed += demand(share->job, pods, budget) - demand(share->job, share->owed, budget);
    share->owed = pods;
}
