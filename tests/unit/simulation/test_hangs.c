// Seeded histories of one job that hangs, evaluates and saves, while its operator and helpers restart or are
// cut off and its nodes' clocks differ. To replay one: FFDL_SEED=123 test_simulation_hangs
#include "model.h"

#include <stdlib.h>

#define HISTORIES 50
#define EPISODES 6
#define LONGEST_GAP 40 // seconds, of a step
#define REPEATED_HANG 7200
#define TOTAL_STEPS 1000

struct totals {
    int hangs, repeats, pauses, warned_pauses, disturbances;
};

struct history {
    uint64_t seed;
    struct model *model;
    struct totals *totals;
    int64_t longest_gap; // seconds
    int64_t hung_step;
};

static size_t pick(struct history *history, size_t bound) {
    return random_below(&history->seed, bound);
}

static void disturb(struct history *history) {
    struct model *model = history->model;
    size_t slot = pick(history, model_trainers(model)), fault = pick(history, 6);
    history->totals->disturbances += fault < 3;
    if (fault == 0)
        model_restart_operator(model);
    if (fault == 1)
        model_start_helper(model, slot);
    model->is_cut_off[slot] = fault == 2;
    model_run(model, 1 + (int64_t)pick(history, 60));
    model->is_cut_off[slot] = false;
}

static void train(struct history *history) {
    struct model *model = history->model;
    model_train(model, 3, 1 + (int64_t)pick(history, LONGEST_GAP));
    model_save(model, 0, true);
    model_run(model, 5);
    if (*model_warning(model, REASON_NO_PROGRESS))
        model_violate(model, "the warning outlasted the stall");
}

static void evaluate(struct history *history) {
    struct model *model = history->model;
    int64_t attempt = model->job.status.attempt, start = model->cluster->now;
    model_place_ranks(model, pick(history, model_trainers(model)), "evaluate", true);
    for (int turn = 0; turn < 3; turn++) {
        disturb(history);
        model_run(model, (int64_t)pick(history, 600));
    }
    history->totals->pauses++;
    history->totals->warned_pauses += *model_warning(model, REASON_NO_PROGRESS) != '\0';
    history->longest_gap =
        GREATER(history->longest_gap, (model->cluster->now - start) / 1000 + 2 * LONGEST_GAP);
    if (model->job.status.attempt != attempt || model->job.status.attempts.items[attempt - 1].reason)
        model_violate(model, "a job that was at work was taken for hung");
}

static void hang(struct history *history) {
    struct model *model = history->model;
    const struct job_status *status = &model->job.status;
    size_t odd = pick(history, model_trainers(model));
    int64_t attempt = status->attempt, restarts = status->restarts, start = model->cluster->now;
    bool is_repeat = model->step == history->hung_step;
    model_place_ranks(model, odd, "load_batch", false);
    for (int turn = 0; turn < 3; turn++)
        disturb(history);
    int64_t end = model->cluster->now + SECONDS(700 + 7 * history->longest_gap + is_repeat * REPEATED_HANG);
    while (status->attempt == attempt && model->cluster->now < end)
        model_run(model, 60);
    const struct attempt_record *record = &status->attempts.items[attempt - 1];
    if (!text_equal(record->reason, "Hung"))
        model_violate(model, "a hang never ended");
    else if (record->end_time - start < SECONDS(is_repeat ? REPEATED_HANG : 120))
        model_violate(model, "a hang was ended early");
    else if (!text_equal(record->pod, model->pods[odd].name))
        model_violate(model, "another learner was blamed for a hang");
    else if (status->restarts != restarts + is_repeat)
        model_violate(model, "a hang was charged, or its repeat was not");
    history->totals->hangs++;
    history->totals->repeats += is_repeat;
    history->hung_step = model->step;
    model->step -= 3; // back to a checkpoint
}

static const char *run_history(uint64_t seed, bool is_traced, struct totals *totals) {
    struct history history = {seed, .totals = totals, .longest_gap = 3 * LONGEST_GAP};
    autofree char *spec = text_format("learners: %zu, backoffLimit: 10, results: {pvc: {claimName: models}}",
                                      2 + pick(&history, 3));
    automodel *model = history.model = model_create(spec);
    model->cluster->is_traced = is_traced;
    model->generations.is_kept = true;
    model->total_steps = TOTAL_STEPS;
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        model->clock_skews[slot] = (int64_t)pick(&history, SECONDS(7200)) - SECONDS(3600);
    model_run(model, 1);
    for (int episode = 0; episode < EPISODES && !model->cluster->violation; episode++) {
        train(&history);
        (pick(&history, 2) ? hang : evaluate)(&history);
    }
    model_exit_all(model, 0);
    model_run(model, 60);
    if (!text_equal(model->job.status.phase, PHASE_COMPLETED) || model->job.status.warnings.count > 0)
        model_violate(model, "the job did not complete, or kept its warning");
    return model->cluster->violation;
}

static void every_hang_ends_and_nothing_else_does(void **state) {
    struct totals totals = {0};
    int64_t first = 1;
    bool is_replay = text_to_integer(getenv("FFDL_SEED"), &first);
    for (int64_t seed = first; seed < first + (is_replay ? 1 : HISTORIES); seed++) {
        const char *violation = run_history((uint64_t)seed, is_replay, &totals);
        if (violation)
            fail_msg("FFDL_SEED=%d: %s", (int)seed, violation);
    }
    print_message(
        "%d hangs, of which %d came back; %d evaluations, of which %d were warned of; %d disturbances\n",
        totals.hangs, totals.repeats, totals.pauses, totals.warned_pauses, totals.disturbances);
    assert_true(is_replay || (totals.repeats > HISTORIES / 2 && totals.warned_pauses > HISTORIES / 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_hang_ends_and_nothing_else_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
