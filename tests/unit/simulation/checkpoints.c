// The model's generations of checkpoints, and the promises about them and about results.
#include "model.h"

static void report_head(struct model *model, size_t slot, int64_t head) {
    struct checkpoint_report *report = &model->processes[slot].report.checkpoint;
    report->generation = head;
    report->time = head ? model->cluster->now : 0;
    report->step = 100 * head;
    report->bytes = 1000 * head;
    report->has_confirmed = model->generations.confirmed > 0;
    report->attempt = model->generations.saves[head % MODEL_ATTEMPTS].attempt;
    report->elapsed = model->generations.saves[head % MODEL_ATTEMPTS].elapsed;
}

static void choose_head(struct model_generations *store, const struct restoration *hints) {
    if (hints->reinstated)
        store->head = hints->reinstated;
    else if (hints->rejected || hints->was_cut_short)
        store->head = store->confirmed;
}

void model_restore(struct model *model, size_t slot, const struct order *preparation) {
    struct model_generations *store = &model->generations;
    struct pod_process *process = &model->processes[slot];
    process->restore = preparation->restore;
    if (!store->is_kept || preparation->attempt <= model->job.status.attempt)
        return;
    choose_head(store, &preparation->restore);
    int64_t restored = store->is_out_of_reach[slot] ? 0 : store->head;
    process->report.checkpoint = (struct checkpoint_report){
        .has_restored = true, .restored = restored, .is_on_trial = restored > store->confirmed};
    report_head(model, slot, restored);
}

void model_save(struct model *model, size_t slot, bool is_confirmed) {
    struct model_generations *store = &model->generations;
    struct report *report = &model->processes[slot].report;
    if (model->processes[slot].is_running)
        model->processes[slot].files = HOLDS_RESULTS;
    if (!store->is_kept || !model->processes[slot].is_running)
        return;
    store->head = ++store->last;
    const struct helper_state *helper = &model->processes[slot].helper;
    store->saves[store->head % MODEL_ATTEMPTS].attempt = helper->progress.attempt;
    store->saves[store->head % MODEL_ATTEMPTS].elapsed = model->cluster->now - helper->start_time + 1;
    store->confirmed = is_confirmed ? store->head : store->confirmed;
    report_head(model, slot, store->head);
    report->checkpoint.has_progressed =
        model->has_progressed[model->processes[slot].agent.status.attempt % MODEL_ATTEMPTS] = true;
    report->checkpoint_time = model->cluster->now + model->clock_skews[slot];
}

static const char *warning_in(const struct job_status *status, const char *reason) {
    const struct job_warning *warning = warnings_find(&status->warnings, reason);
    return warning ? warning->message : "";
}

const char *model_warning(const struct model *model, const char *reason) {
    return warning_in(&model->job.status, reason);
}

static void check_results(struct model *model, const struct job_status *next) {
    bool is_per_pod =
        (text_starts_with(model->job.results_location, "s3:") || next->controller.claim.is_granted) &&
        !model->job.load_group.replicas;
    bool says_so = *warning_in(next, REASON_RESULTS_INCOMPLETE);
    for (size_t slot = 0; slot < model_trainers(model); slot++)
        if (is_per_pod && model_rank_of(model, next, slot) >= 0 &&
            model->stored_attempts[slot] != next->attempt && !says_so)
            model_violate(model, "a plain Completed, although a pod went with its results");
    if (next->warnings.count > 0 && !text_contains(next->message, next->warning_summary))
        model_violate(model, "Completed did not mention its warnings");
}

static void check_start(struct model *model, const struct job_status *next) {
    for (size_t slot = 0; slot < model_trainers(model); slot++) {
        const struct pod_process *process = &model->processes[slot];
        if (model_rank_of(model, next, slot) >= 0 &&
            process->helper.progress.prepared_attempt == next->attempt && !process->restore.was_cut_short &&
            model->was_cut_short[(next->attempt - 1) % MODEL_ATTEMPTS])
            model_violate(model, "an attempt began without knowing that the last was cut short");
    }
}

static void check_rejection(struct model *model, const struct job_status *next) {
    const struct job_status *old = &model->job.status;
    int progressed = 0;
    for (int64_t attempt = 1; attempt <= next->attempt; attempt++)
        progressed += model->has_progressed[attempt % MODEL_ATTEMPTS];
    if (++model->rejections > 1 + progressed + next->restarts)
        model_violate(model, "two restarts were free, with neither progress nor a charge between them");
    if (next->restarts != old->restarts || next->controller.outcome)
        model_violate(model, "a rejection was charged to the job");
    if (next->controller.restore.rejected == old->controller.spared_generation)
        model_violate(model, "a reinstated generation was rejected again");
    if (!*warning_in(next, "CheckpointRejected"))
        model_violate(model, "a generation was rejected in silence");
}

void model_check_status(struct model *model, const struct job_status *next) {
    const struct job_status *old = &model->job.status;
    if (text_equal(next->phase, PHASE_COMPLETED) && !text_equal(old->phase, PHASE_COMPLETED))
        check_results(model, next);
    if (next->attempt > old->attempt)
        check_start(model, next);
    if (next->controller.restore.rejected &&
        next->controller.restore.rejected != old->controller.restore.rejected)
        check_rejection(model, next);
}
