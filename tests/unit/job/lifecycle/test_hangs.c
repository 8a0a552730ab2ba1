// Steps that stop: the warning, the end of the attempt, and all that must not be taken for a hang.
#include "model.h"

#define THREE "learners: 3, results: {pvc: {claimName: models}}, "
#define HOUR 3600

static struct model *training(const char *spec, bool is_confirmed) {
    struct model *model = model_create(spec);
    model->generations.is_kept = true;
    model->total_steps = 100;
    model_run(model, 1);
    model_train(model, 10, 2);
    model_save(model, 0, is_confirmed);
    return model;
}

static void hang(struct model *model, int64_t seconds) {
    model_place_ranks(model, 1, "load_batch", false);
    model_run(model, seconds);
}

static const char *warning_of(const struct model *model) {
    return model_warning(model, REASON_NO_PROGRESS);
}

static void assert_only_warns(struct model *model) {
    model_run(model, 10 * HOUR);
    assert_contains(warning_of(model), "No step has followed");
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 1);
}

static void the_warning_names_the_odd_learner_and_goes_when_steps_return(void **state) {
    automodel *model = training(THREE, true);
    hang(model, 58);
    assert_string_equal(warning_of(model), "");
    assert_true(model->job.status.estimated_completion_time > 0);
    model_run(model, 10);
    assert_contains(
        warning_of(model),
        "No step has followed step 10 for over 60 s. Learner 2 is in `load_batch` (train.py:41); the "
        "other 2 wait in `all_reduce`. The first is in pod job-");
    assert_int_equal(model->job.status.estimated_completion_time, 0);
    int writes = model->status_writes;
    model_run(model, 200);
    assert_int_equal(model->status_writes, writes);

    model_train(model, 1, 1);
    assert_string_equal(warning_of(model), "");
    assert_true(model->job.status.estimated_completion_time > 0 && !model->processes[1].rank.watched_since);
    // That gap is now the longest.
    hang(model, 5 * 269 - 10);
    assert_string_equal(warning_of(model), "");
    model_run(model, 20);
    assert_contains(warning_of(model), "step 11");
}

static void a_plain_hang_costs_no_retry_unless_it_comes_back_at_its_step(void **state) {
    automodel *model = training(THREE "backoffLimit: 1", true);
    hang(model, 655);
    assert_int_equal(model->job.status.attempt, 1);
    model_run(model, 10);
    const struct job_status *status = &model->job.status;
    assert_first_attempt(model, "Hung",
                         "hung at step 10 for 10 minutes, and restarts at no cost. Learner 2 is");
    assert_string_equal(status->attempts.items->pod, model->pods[1].name);
    assert_string_equal(status->attempts.items->node, "node1");
    assert_true(status->attempt == 2 && status->restarts == 0 && status->disruptions == 1);
    assert_true(status->warnings.count == 0 && status->avoided_nodes.count == 0);

    for (int64_t restarts = 0; restarts < 2; restarts++) {
        model->step = 8;
        model_train(model, 7, 2);
        model_save(model, 0, true);
        hang(model, 670);
        assert_int_equal(status->restarts, restarts);
    }
    // Before its first step, an attempt is at that of the last.
    hang(model, 700);
    assert_shows(model, "Failed", "Hung", "hung at step 15 again");
    assert_true(status->attempt == 4 && status->disruptions == 2);
}

static void a_job_with_long_gaps_gets_ten_of_them(void **state) {
    automodel *model = training(THREE, true);
    model_train(model, 1, 200);
    hang(model, 15 * 200 - 10);
    assert_int_equal(model->job.status.attempt, 1);
    model_run(model, 30);
    assert_first_attempt(model, "Hung", "");
}

static void a_long_evaluation_only_warns(void **state) {
    automodel *model = training(THREE, true);
    model_place_ranks(model, 0, "evaluate", true);
    assert_only_warns(model);
}

static void a_long_save_only_warns(void **state) {
    automodel *model = training(THREE, true);
    model_place_ranks(model, 0, "save", false);
    model->clock_skews[0] = SECONDS(HOUR);
    for (int minutes = 0; minutes < 60; minutes += 5) {
        model->processes[0].report.checkpoint_time = model->cluster->now + model->clock_skews[0];
        model_run(model, 300);
    }
    assert_contains(warning_of(model), "`save`");
    assert_int_equal(model->job.status.attempt, 1);
}

static void an_export_after_the_last_step_only_warns(void **state) {
    const char *const specs[] = {THREE, THREE "hangTimeoutSeconds: 100"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        automodel *model = training(specs[i], true);
        model_train(model, 90, 1);
        hang(model, 1);
        assert_only_warns(model);
        model_exit_all(model, 0);
        model_run(model, 5);
        assert_shows(model, "Completed", "", "");
        assert_int_equal(model->job.status.warnings.count, 0);
    }
}

static void what_is_not_safe_or_not_plain_only_warns(void **state) {
    enum { UNCONFIRMED, NO_TOTAL, NOBODY_WAITS, NO_STACKS, TURNED_OFF, CASES };
    for (int lack = 0; lack < CASES; lack++) {
        automodel *model =
            training(lack == TURNED_OFF ? THREE "hangTimeoutSeconds: 0" : THREE, lack != UNCONFIRMED);
        model->total_steps = lack == NO_TOTAL ? 0 : 100;
        model_train(model, 1, 2);
        model_place_ranks(model, 1, "load_batch", false);
        model->processes[0].rank.place.is_waiting = model->processes[2].rank.place.is_waiting =
            lack != NOBODY_WAITS;
        model->processes[2].rank.shows_no_stacks = lack == NO_STACKS;
        assert_only_warns(model);
    }
}

static void a_slow_first_step_and_a_job_with_no_steps_get_no_warning(void **state) {
    automodel *model = model_running(THREE "hangTimeoutSeconds: 100");
    model->total_steps = 100;
    hang(model, 2 * HOUR);
    assert_true(model->job.status.attempt == 1 && model->job.status.warnings.count == 0);

    // The next attempt is given as long.
    model_train(model, 5, 2);
    hang(model, 110);
    assert_first_attempt(model, "Hung", "");
    hang(model, 2 * HOUR);
    assert_true(model->job.status.attempt == 2 && model->job.status.warnings.count == 0);
    model_run(model, 200);
    assert_shows(model, "Failed", "Hung", "");
}

static void the_jobs_own_timeout_needs_no_checkpoint_and_no_stillness(void **state) {
    for (int shows_stacks = 0; shows_stacks < 2; shows_stacks++) {
        automodel *model = training(THREE "hangTimeoutSeconds: 20", false);
        model_place_ranks(model, 2, "spin", true);
        model->processes[0].rank.shows_no_stacks = !shows_stacks;
        model_run(model, shows_stacks ? 19 : 49);
        assert_null(model->job.status.attempts.items->reason);
        model_run(model, 8);
        assert_first_attempt(model, "Hung", "for 20 s, and restarts at no cost. Learner 3 is in `spin`");
    }
}

static void a_job_that_makes_progress_is_never_asked_and_keeps_no_notes(void **state) {
    automodel *model = training(THREE "hangTimeoutSeconds: 30", true);
    for (int i = 0; i < 20; i++) {
        model_train(model, 1, 29);
        assert_true(!model->reconciler.calls->ask_after && !model->reconciler.calls->order.stack_interval);
        assert_int_equal(model->job.status.controller.pace.longest_gap, 0);
    }
}

static void a_new_operator_neither_forgets_a_stall_nor_begins_it_anew(void **state) {
    automodel *model = training(THREE, true);
    hang(model, 400);
    int writes = model->status_writes;
    model_restart_operator(model);
    model_run(model, 200);
    assert_contains(warning_of(model), "`load_batch`");
    assert_int_equal(model->status_writes, writes);
    model_run(model, 70);
    assert_first_attempt(model, "Hung", "");
}

static void a_pod_that_cannot_be_heard_may_be_at_work(void **state) {
    for (size_t slot = 0; slot < 2; slot++) {
        automodel *model = training(THREE, true);
        model->processes[slot].is_unreachable = true;
        hang(model, 1800);
        assert_int_equal(*warning_of(model) != '\0', slot == 1);
        assert_null(model->job.status.attempts.items->reason);
    }
}

static void with_no_total_a_hang_is_ended_in_mid_epoch_alone(void **state) {
    const char *const specs[] = {THREE, THREE "hangTimeoutSeconds: 100"};
    for (size_t i = 0; i < 2 * COUNT_OF(specs); i++) {
        automodel *model = training(specs[i / 2], true);
        model->total_steps = 0;
        model->processes[0].report.epoch_end = i % 2 ? 20 : 30;
        model_train(model, 10, 2);
        hang(model, 30);
        const struct job_status *status = &model->job.status;
        assert_string_equal(status->percent_text, "step 20");
        assert_true(status->percent == 0 && status->estimated_completion_time == 0);
        if (i % 2) {
            assert_only_warns(model);
        } else {
            model_run(model, 700);
            assert_first_attempt(model, "Hung", "");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_warning_names_the_odd_learner_and_goes_when_steps_return),
        cmocka_unit_test(a_plain_hang_costs_no_retry_unless_it_comes_back_at_its_step),
        cmocka_unit_test(a_job_with_long_gaps_gets_ten_of_them),
        cmocka_unit_test(a_long_evaluation_only_warns),
        cmocka_unit_test(a_long_save_only_warns),
        cmocka_unit_test(an_export_after_the_last_step_only_warns),
        cmocka_unit_test(what_is_not_safe_or_not_plain_only_warns),
        cmocka_unit_test(a_slow_first_step_and_a_job_with_no_steps_get_no_warning),
        cmocka_unit_test(the_jobs_own_timeout_needs_no_checkpoint_and_no_stillness),
        cmocka_unit_test(a_job_that_makes_progress_is_never_asked_and_keeps_no_notes),
        cmocka_unit_test(a_new_operator_neither_forgets_a_stall_nor_begins_it_anew),
        cmocka_unit_test(a_pod_that_cannot_be_heard_may_be_at_work),
        cmocka_unit_test(with_no_total_a_hang_is_ended_in_mid_epoch_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
