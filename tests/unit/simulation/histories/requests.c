// The operator's requests and calls, which are late, lost or out of order.
#include "history.h"

#include <stdio.h>

static void keep_old_call(struct history *history, struct model *model, const struct model_call *call) {
    struct old_call *old = &history->old_calls[history->old_call_count++ % OLD_CALLS];
    record_clear(&order_type, &old->order);
    *old = (struct old_call){model, call->slot};
    snprintf(old->pod_uid, sizeof old->pod_uid, "%s", call->callee->pod_uid);
    struct order order = callee_order(call->callee);
    record_copy(&order_type, &old->order, &order);
}

void advance_calls(struct history *history, struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++) {
        struct model_call *call = model_call_to(model, slot);
        if (!call)
            continue;
        size_t fortune = pick(history, 12);
        if (!call->is_in_flight && fortune < 2)
            keep_old_call(history, model, call);
        if (!call->is_in_flight)
            model_send_call(model, call, fortune == 0);
        if (fortune != 3) // the helper holds it
            model_make_reply(model, call);
        // Endings are ordered only to within a reply's time on its way, and an echo follows at once.
        bool is_slow = fortune == 4 && !call->reply.ending.time;
        if (fortune != 3 && !is_slow)
            model_end_call(model, call, fortune == 2);
    }
}

// Each request in flight lands or is lost, in any order, before the next operator lists.
void crash_operator(struct history *history) {
    FOR_EACH (each, history->cluster->jobs) {
        struct model *model = *each;
        history->totals->crashes += model->requests.count > 0;
        for (size_t tries = model->requests.count; tries > 0; tries--)
            model_land(model, &model->requests.items[pick(history, model->requests.count)]);
    }
    model_restart_operator(history->cluster->jobs.items[0]);
}

static void answer_request(struct history *history, struct job_history *job, size_t index) {
    struct model *model = job->model;
    // The verdict is one write among many, and the one that matters most.
    size_t fortune = job->lags ? pick(history, model->job.status.controller.outcome ? 4 : 16) : SIZE_MAX;
    model_answer(model, index, fortune > 2 ? IS_ANSWERED : fortune > 0 ? LOSES_REPLY : LOSES_REQUEST);
    // What lost a reply may have cut the watch too.
    if (fortune <= 2 && model->older_jobs.count > 0 && pick(history, 2))
        job->stalled_steps = (int)pick(history, STEPS_AFTER_END);
}

// Plans, unless requests are in flight. It may leave some for a later step.
const char *reconcile_with_faults(struct history *history, struct job_history *job) {
    struct model *model = job->model;
    if (pick(history, 2))
        cluster_admit(history->cluster);
    model_plan(model);
    while (model->requests.count > 0) {
        size_t index = pick(history, model->requests.count);
        size_t fortune = pick(history, 40);
        if (fortune == 0) {
            advance_calls(history, model);
            crash_operator(history);
            return "operator crashes";
        }
        if (fortune < 5)
            return "requests in flight";
        if (fortune < 12)
            model_land(model, &model->requests.items[index]);
        else
            answer_request(history, job, index);
    }
    return "reconciled";
}
