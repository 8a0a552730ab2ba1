// What outlasts a restart of the helper's container: the furthest order, and the progress.
#include "step.h"

static const struct field progress_fields[] = {
    {"hasLoaded", FIELD_FLAG, offsetof(struct helper_progress, has_loaded)},
    {"defect", FIELD_TEXT, offsetof(struct helper_progress, defect)},
    {"receipt", FIELD_INTEGER, offsetof(struct helper_progress, receipt)},
    {"preparedAttempt", FIELD_INTEGER, offsetof(struct helper_progress, prepared_attempt)},
    {"failure.reason", FIELD_TEXT, offsetof(struct helper_progress, failure.reason)},
    {"failure.message", FIELD_TEXT, offsetof(struct helper_progress, failure.message)},
    {"failure.isFinal", FIELD_FLAG, offsetof(struct helper_progress, failure.is_final)},
    {"warnings", FIELD_RECORDS, offsetof(struct helper_progress, warnings), &job_warning_type},
    {"contact", FIELD_INTEGER, offsetof(struct helper_progress, contact)},
    {"attempt", FIELD_INTEGER, offsetof(struct helper_progress, attempt)},
    {"learner", FIELD_INTEGER, offsetof(struct helper_progress, membership.learner)},
    {"learners", FIELD_INTEGER, offsetof(struct helper_progress, membership.learners)},
    {"pods", FIELD_INTEGER, offsetof(struct helper_progress, membership.pods)},
    {"isReleased", FIELD_FLAG, offsetof(struct helper_progress, is_released)},
    {"started", FIELD_FLAG, offsetof(struct helper_progress, started)},
    {"startTime", FIELD_INTEGER, offsetof(struct helper_progress, start_time)},
    {"ending", FIELD_RECORD, offsetof(struct helper_progress, ending), &ending_type},
    {"stored", FIELD_FLAG, offsetof(struct helper_progress, stored)},
    {"hasStore", FIELD_FLAG, offsetof(struct helper_progress, has_store)},
    {"owesResultsCheck", FIELD_FLAG, offsetof(struct helper_progress, owes_results_check)},
    {"awaitsStore", FIELD_FLAG, offsetof(struct helper_progress, awaits_store)},
    {"files", FIELD_INTEGER, offsetof(struct helper_progress, files)},
    {"hasNoResults", FIELD_FLAG, offsetof(struct helper_progress, has_no_results)},
    {"keepsWorkdir", FIELD_FLAG, offsetof(struct helper_progress, keeps_workdir)},
    {"checkpoint", FIELD_RECORD, offsetof(struct helper_progress, checkpoint), &checkpoint_report_type},
    {"steps", FIELD_RECORD, offsetof(struct helper_progress, steps), &step_timing_type},
    {"checkpointTime", FIELD_INTEGER, offsetof(struct helper_progress, checkpoint_time)},
};
const struct record_type helper_progress_type = RECORD_TYPE(struct helper_progress, progress_fields);

static bool is_ahead(const struct order *order, const struct order *current) {
    if (order->step == STEP_REPORT || order->attempt != current->attempt)
        return order->step != STEP_REPORT && order->attempt > current->attempt;
    if (order->step == STEP_PREPARE && current->step == STEP_PREPARE)
        return !text_equal(order->roster, current->roster);
    if (order->step == STEP_RUN && current->step == STEP_RUN)
        return order->stack_interval != current->stack_interval;
    return order->step > current->step || (order->step == STEP_STOP && order->is_last && !current->is_last);
}

// It has missed the roster that the attempt began with, or has taken a deposed leader's since.
static bool is_for_other_roster(const struct helper_state *state, const struct order *order) {
    const struct order *own = &state->order;
    return state->settings.takes_ranks && order->step >= STEP_RUN &&
           state->progress.attempt < order->attempt &&
           (order->attempt != own->attempt || order->learner != own->learner ||
            (order->roster && !text_equal(order->roster, own->roster)));
}

bool helper_take_order(struct helper_state *state, const struct order *order) {
    deferral_take_order(state, &order->claim);
    state->standby.generation = order->generation;
    if (!is_ahead(order, &state->order))
        return false;
    bool is_unprepared = is_for_other_roster(state, order);
    // Another pod may have been prepared for the rank that this one was.
    int64_t step = is_unprepared && order->learner ? STEP_STOP : order->step;
    if (order->attempt == state->order.attempt && order->step != STEP_PREPARE) {
        state->order.step = step;
        state->order.is_last = order->is_last;
        state->order.stack_interval = order->stack_interval;
        if (is_unprepared) {
            state->order.learner = order->learner;
            state->progress.prepared_attempt = 0;
        }
        return true;
    }
    // The agent must make the folder of this rank.
    state->awaits_share &= state->share_for != WORK_PREPARE || order->learner == state->order.learner;
    record_clear(&order_type, &state->order);
    record_copy(&order_type, &state->order, order);
    state->order.step = step;
    state->progress.prepared_attempt = 0;
    if (state->progress.stored)
        warnings_clear(&state->progress.warnings);
    if (order->step == STEP_PREPARE && state->progress.has_loaded)
        trouble_clear(&state->progress.failure);
    return true;
}
