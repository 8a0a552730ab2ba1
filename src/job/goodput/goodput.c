// Every change of stage is written at once, so the time between two writes belongs to the stored stage.
#include "attempt.h"

#include <ffdl/job/goodput.h>

#include <inttypes.h>

// A scheduler's time is by another clock, so it only divides a span of the operator's own.
static int64_t placed_time(const struct view *view, const struct pod *pod, int64_t from) {
    return pod_is_gone(pod) || !pod->node ? view->now : GREATER(from, LESSER(pod->scheduled_time, view->now));
}

static int64_t seconds_between(int64_t from, int64_t until) {
    return GREATER(until / 1000 - from / 1000, 0);
}

// Pods that went since the last write are taken to have gone with the latest change of any, but never to have
// overlapped with their replacements. Those of a job that was not admitted were already leaving.
static void count_gpus(struct job_status *status, const struct view *view, int64_t from) {
    struct ledger *ledger = &status->controller.ledger;
    int64_t before = LESSER(GREATER(ledger->gpus, 0), INT32_MAX), stayed = 0, held = 0;
    ledger->gpus = 0;
    const struct members all[] = {view->members, view->spares};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        FOR_EACH (member, all[i]) {
            if (pod_is_gone(member->pod) || !member->pod->node)
                continue;
            int64_t placed = placed_time(view, member->pod, from);
            int64_t gpus = pod_gpus(view->job, member->group);
            held += gpus * seconds_between(placed, view->now);
            stayed += seconds_between(from, placed) == 0 ? gpus : 0;
            ledger->gpus += gpus;
        }
    }
    if (before > stayed && view->job->status.controller.admission.is_granted)
        held += (before - stayed) * seconds_between(from, LESSER(view->observed->pod_change_time, view->now));
    status->goodput.gpu_seconds +=
        LESSER(held, GREATER(before, ledger->gpus) * seconds_between(from, view->now));
}

static void count_spare_time(struct job_status *status, const struct view *view, int64_t from) {
    int64_t size = LESSER(GREATER(view->job->status.size, 0), POD_LIMIT);
    status->controller.ledger.rank_seconds += size * seconds_between(from, view->now);
    FOR_EACH (spare, view->spares)
        status->goodput.spare_seconds += seconds_between(placed_time(view, spare->pod, from), view->now);
}

static void extend(struct timeline *timeline, struct ledger *ledger, const struct view *view, int64_t from) {
    const struct job_status *old = &view->job->status;
    const char *stage = old->controller.stage;
    int64_t first_pod = view->now, first_learner = view->now;
    FOR_EACH (member, view->members)
        first_learner = LESSER(first_learner, placed_time(view, member->pod, from));
    if (text_equal(stage, STAGE_RUNNING)) {
        timeline_extend(timeline, USE_TRAINING, view->now);
    } else if (text_equal(stage, STAGE_STOPPING)) {
        timeline_extend(timeline, use_after_training(view), view->now);
    } else if (text_equal(stage, STAGE_STORING)) {
        timeline_extend(timeline, USE_STORING, view->now);
        ledger->unheld += seconds_between(from, first_learner);
    } else if (!old->controller.admission.is_granted) {
        timeline_extend(timeline, USE_QUEUED, view->now);
    } else {
        FOR_EACH (seen, view->observed->pods)
            first_pod = LESSER(first_pod, placed_time(view, seen->pod, from));
        timeline_extend(timeline, USE_QUEUED, first_pod);
        timeline_extend(timeline, use_before_training(old->attempt + 1), view->now);
        ledger->unheld += seconds_between(first_pod, first_learner);
    }
}

// A job with no steps is seldom written, and would show 0% until it ends.
static void summarize(struct job_status *status) {
    struct goodput *goodput = &status->goodput;
    const int64_t *seconds = goodput->seconds;
    double held = -(double)status->controller.ledger.unheld;
    for (int use = USE_STARTING; use < USE_COUNT; use++)
        held += (double)seconds[use];
    double ranked = (double)status->controller.ledger.rank_seconds;
    if (ranked > 0)
        held *= 1 + (double)goodput->spare_seconds / ranked;
    goodput->percent =
        held > 0 ? (int64_t)LESSER(GREATER(100 * (double)seconds[USE_TRAINING] / held, 0), 100) : 0;
    bool has_trained = seconds[USE_TRAINING] || seconds[USE_REPEATED] || seconds[USE_STALLED];
    autofree char *summary = has_trained ? text_format("%" PRId64 "%%", goodput->percent) : NULL;
    text_replace(&goodput->summary, summary);
}

// A job that an earlier release has begun is counted from now on.
static int64_t counted_until(const struct view *view) {
    const struct job *job = view->job;
    if (job->status.goodput.update_time)
        return job->status.goodput.update_time;
    return job->status.phase || !job->meta.created ? view->now : LESSER(job->meta.created, view->now);
}

void update_goodput(struct job_status *planned, const struct view *view) {
    const struct job_status *old = &view->job->status;
    struct ledger *ledger = &planned->controller.ledger;
    int64_t from = counted_until(view);
    // A failed job may hold its pods, and gives up its admission with them.
    if (job_is_finished(view->job)) {
        if (old->goodput.update_time && old->controller.admission.is_granted &&
            !planned->controller.admission.is_granted)
            count_gpus(planned, view, from);
        return;
    }
    if (!planned->phase)
        return;
    struct timeline timeline;
    timeline_load(&timeline, &planned->goodput, from);
    extend(&timeline, ledger, view, from);
    count_gpus(planned, view, from);
    if (text_equal(old->controller.stage, STAGE_RUNNING)) {
        count_spare_time(planned, view, from);
        revise_attempt(&timeline, ledger, view);
    }
    bool has_begun = planned->attempt > old->attempt;
    if (old->attempt > 0 && (has_begun || text_equal(planned->phase, PHASE_FAILED)))
        discount_lost_work(&timeline, ledger, view, old->attempt);
    if (has_begun)
        *ledger =
            (struct ledger){ledger->gpus, ledger->unheld, ledger->rank_seconds, .command_start = view->now};
    timeline_store(&timeline, &planned->goodput);
    summarize(planned);
}
