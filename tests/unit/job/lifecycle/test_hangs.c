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
    model_run(model, 100);
    assert_int_equal(model->status_writes, writes);

    model_train(model, 1, 1);
    assert_string_equal(warning_of(model), "");
    assert_true(model->job.status.estimated_completion_time > 0 && !model->processes[1].rank.watched_since);
    // That gap is now the longest.
    hang(model, 5 * 169 - 10);
    assert_string_equal(warning_of(model), "");
    model_run(model, 20);
    assert_contains(warning_of(model), "step 11");
}

static void a_plain_hang_costs_no_retry_unless_it_comes_back_at_its_step(void **state) {
    automodel *model = training(THREE "backoffLimit: 1", true);
    hang(model, 175);
    assert_int_equal(model->job.status.attempt, 1);
    model_run(model, 10);
    const struct job_status *status = &model->job.status;
    assert_first_attempt(model, "Hung",
                         "hung at step 10 for 3 minutes, and restarts at no cost. Learner 2 is");
    assert_string_equal(status->attempts.items->pod, model->pods[1].name);
    assert_string_equal(status->attempts.items->node, "node1");
    assert_true(status->attempt == 2 && status->restarts == 0 && status->disruptions == 1);
    assert_true(status->warnings.count == 0 && status->avoided_nodes.count == 0);

    for (int64_t restarts = 0; restarts < 2; restarts++) {
        model->step = 8;
        model_train(model, 7, 2);
        model_save(model, 0, true);
        hang(model, 650 + restarts * 2 * HOUR);
        assert_int_equal(status->attempt, 2 + restarts);
        model_run(model, 20);
        assert_true(status->attempt == 3 + restarts && status->restarts == restarts);
    }
    // Before its first step, an attempt is at that of the last.
    hang(model, 700 + 2 * HOUR);
    assert_shows(model, "Failed", "Hung", "hung at step 15 again");
    assert_true(status->attempt == 4 && status->disruptions == 2);
}

static void a_slow_call_costs_one_restart(void **state) {
    static const struct {
        int steps_later;
        int64_t seconds;
    } calls[] = {{0, 2 * HOUR}, {3, 600}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        automodel *model = training(THREE, true);
        hang(model, 190);
        assert_first_attempt(model, "Hung", "at no cost");
        model->step = 5;
        for (int round = 0; round < 3; round++) {
            model_train(model, 5 + calls[i].steps_later, 2);
            hang(model, calls[i].seconds);
        }
        assert_shows(model, "Running", "", "");
        assert_true(model->job.status.attempt == 2 && model->job.status.restarts == 0);
    }
}

static void assert_hang_ends_after(struct model *model, int64_t seconds) {
    int64_t attempt = model->job.status.attempt;
    hang(model, seconds - 5);
    assert_int_equal(model->job.status.attempt, attempt);
    model_run(model, 15);
    assert_int_equal(model->job.status.attempt, attempt + 1);
}

static void the_more_is_unsaved_the_longer_the_wait(void **state) {
    static const int cases[][2] = {{10, 180}, {50, 360}, {300, 660}}; // minutes unsaved, and seconds
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        automodel *model = training(THREE, true);
        model->total_steps = 10000;
        model_train(model, 6 * cases[i][0], 10);
        assert_hang_ends_after(model, cases[i][1]);
    }
}

static void a_hang_long_after_the_last_is_ended_as_soon(void **state) {
    automodel *model = training(THREE, true);
    model->total_steps = 10000;
    assert_hang_ends_after(model, 180);
    model_train(model, 2 * HOUR / 10 + 1, 10);
    model_save(model, 0, true);
    assert_hang_ends_after(model, 180);
}

static void a_job_with_long_gaps_gets_seven_of_them(void **state) {
    automodel *model = training(THREE, true);
    model_train(model, 1, 200);
    assert_hang_ends_after(model, 7 * 200);
}

static void time_out(struct model *model, size_t slot) {
    model_exit(model, slot, (struct ending){.exit_code = 134, .signal = 6, .errors = TIMEOUT_ERROR});
}

// The rank that the others wait for goes with the rest of its pod's, or stays.
static void a_collectives_timeout_is_a_hang_of_the_rank_that_was_odd(void **state) {
    for (int stays = 0; stays < 2; stays++) {
        automodel *model = training(THREE, false);
        const struct job_status *status = &model->job.status;
        hang(model, 600);
        model_exit(model, 0, (struct ending){.exit_code = 1, .errors = ECHO_ERROR});
        model_run(model, 2);
        time_out(model, 2);
        if (!stays)
            time_out(model, 1);
        model_run(model, 2);
        assert_first_attempt(model, "Hung",
                             "A collective timed out at step 10, and the job restarts at no cost");
        assert_first_attempt(model, "Hung",
                             "600000)\". Learner 2 is in `load_batch` (train.py:41); the other 2 wait");
        assert_string_equal(status->attempts.items->pod, model->pods[1].name);
        assert_true(status->attempt == 2 && status->disruptions == 1 && !status->failure.reason);
        assert_null(status->controller.stall_stacks);

        model->step = 5;
        model_train(model, 5, 2);
        model_save(model, 0, true);
        hang(model, 600);
        time_out(model, 0);
        model_run(model, 2);
        assert_shows(model, "Failed", "Hung", "hung at step 10 again, after \"[PG ID 0");
        assert_int_equal(status->failure.exit_code, 134);
    }
}

static void a_timeout_that_is_reported_after_its_echo_is_a_hang_too(void **state) {
    automodel *model = training(THREE, true);
    model->processes[2].hangs = true;
    model_exit(model, 0, (struct ending){.exit_code = 1, .errors = ECHO_ERROR});
    model_run(model, 20);
    assert_first_attempt(model, "CommandFailed", "");
    model->processes[2].hangs = false;
    time_out(model, 2);
    model_run(model, 2);
    assert_first_attempt(model, "Hung", "");
    const struct job_status *status = &model->job.status;
    assert_true(status->attempt == 2 && status->disruptions == 1 && status->controller.hung_step == 10);
}

static void a_timeout_is_no_hang_beside_a_failure(void **state) {
    automodel *model = training(THREE, true);
    time_out(model, 0);
    model_run(model, 5);
    model_exit(model, 1, (struct ending){.exit_code = 3, .errors = "MyError: a"});
    model_run(model, 5);
    assert_shows(model, "Failed", "CommandFailed", "MyError");
}

static void a_rank_that_hangs_after_its_error_is_blamed_once_it_has_stopped(void **state) {
    for (int is_hardware = 0; is_hardware < 2; is_hardware++) {
        automodel *model = training(THREE, true);
        const struct job_status *status = &model->job.status;
        for (int round = 0; round < 2 - is_hardware; round++) {
            model->processes[1].hangs = true;
            hang(model, 100);
            time_out(model, 0);
            model_run(model, 2);
            model->processes[1].hangs = false;
            model_exit(model, 1,
                       (struct ending){.exit_code = 137, .errors = is_hardware ? ECC_ERROR : USER_ERROR});
            model_run(model, 2);
        }
        assert_first_attempt(model, is_hardware ? "HardwareFault" : "Hung", "");
        assert_int_equal(status->disruptions, 1);
        if (!is_hardware)
            assert_shows(model, "Failed", "CommandFailed", "KeyError");
    }
}

static void with_no_steps_a_timeout_is_free_after_a_save_and_only_so_often(void **state) {
    for (int saves = 0; saves < 2; saves++) {
        automodel *model = model_running(THREE);
        model->generations.is_kept = true;
        for (int round = 0; round < 20; round++) {
            if (saves)
                model_save(model, 0, true);
            time_out(model, 0);
            model_run(model, 30);
        }
        assert_shows(model, "Failed", "Hung", "The job hung again");
        assert_int_equal(model->job.status.disruptions, saves ? 10 : 1);
    }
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
    for (int minutes = 0; minutes < 60; minutes++) {
        model->processes[0].report.checkpoint_time = model->cluster->now + model->clock_skews[0];
        model_run(model, 60);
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
    hang(model, 100);
    int writes = model->status_writes;
    model_restart_operator(model);
    model_run(model, 70);
    assert_contains(warning_of(model), "`load_batch`");
    assert_int_equal(model->status_writes, writes);
    model_run(model, 20);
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
        cmocka_unit_test(a_slow_call_costs_one_restart),
        cmocka_unit_test(the_more_is_unsaved_the_longer_the_wait),
        cmocka_unit_test(a_hang_long_after_the_last_is_ended_as_soon),
        cmocka_unit_test(a_job_with_long_gaps_gets_seven_of_them),
        cmocka_unit_test(a_collectives_timeout_is_a_hang_of_the_rank_that_was_odd),
        cmocka_unit_test(a_timeout_that_is_reported_after_its_echo_is_a_hang_too),
        cmocka_unit_test(a_timeout_is_no_hang_beside_a_failure),
        cmocka_unit_test(a_rank_that_hangs_after_its_error_is_blamed_once_it_has_stopped),
        cmocka_unit_test(with_no_steps_a_timeout_is_free_after_a_save_and_only_so_often),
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
