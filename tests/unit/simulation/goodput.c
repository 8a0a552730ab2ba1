// The promises about status.goodput.
#include "model.h"

static bool differs_only_in_goodput(const struct job_status *old, const struct job_status *next) {
    struct job_status rest = *next; // borrows its texts
    rest.goodput = old->goodput;
    rest.controller.ledger = old->controller.ledger;
    return record_equal(&job_status_type, &rest, old);
}

void model_check_goodput(struct model *model, const struct job_status *next) {
    const struct job *job = &model->job;
    const struct goodput *goodput = &next->goodput;
    if (differs_only_in_goodput(&job->status, next))
        model_violate(model, "a status was written for its goodput alone");
    if (!job->meta.created || !next->phase)
        return;
    int64_t life = (goodput->update_time - job->meta.created) / 1000, sum = 0, gpus = 0;
    for (size_t use = 0; use < USE_COUNT; use++) {
        int64_t shown = 0;
        FOR_EACH (period, goodput->timeline)
            shown += text_equal(period->state, time_uses[use]) ? period->seconds : 0;
        if (shown > goodput->seconds[use] || (goodput->timeline.count < 20 && shown != goodput->seconds[use]))
            model_violate(model, "the timeline and the seconds disagree");
        sum += goodput->seconds[use];
    }
    if (sum != life || (next->completion_time && goodput->update_time / 1000 != next->completion_time / 1000))
        model_violate(model, "the seconds do not add up to the job's life");
    FOR_EACH (group, job->groups)
        gpus += group->gpus * (int64_t)model_slots_of(model, group);
    if (goodput->gpu_seconds < job->status.goodput.gpu_seconds ||
        goodput->gpu_seconds > gpus * ((model->cluster->now - job->meta.created) / 1000))
        model_violate(model, "the GPU time has fallen, or is more than the job can have held");
}
