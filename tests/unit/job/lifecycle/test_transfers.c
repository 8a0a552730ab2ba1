// Loading and storing: what is shown meanwhile, and that Completed means stored.
#include "model.h"

static void the_loads_of_all_pods_are_added_up(void **state) {
    automodel *model = model_create(TWO);
    model->loads_are_slow = true;
    model_run(model, 1);
    model->processes[0].report.transfer = (struct transfer){"data d", 1 << 20, 4 << 20, 1 << 10};
    model->processes[1].report.transfer = (struct transfer){"data d", 2 << 20, 4 << 20, 1 << 10};
    model_run(model, 1);
    assert_shows(model, "Downloading", "", "Loading data d: 3.0 MiB of 8.0 MiB, at 2.0 KiB/s.");
    model->processes[0].report.transfer = model->processes[1].report.transfer = (struct transfer){"code"};
    model_run(model, 12);
    assert_shows(model, "Downloading", "", "Loading code.");
    model->processes[0].report.transfer = model->processes[1].report.transfer = (struct transfer){0};
    model_run(model, 1);
    assert_shows(model, "Downloading", "PodsStarting", "The files are loaded");
}

static void a_helper_that_lies_about_sizes_overflows_nothing(void **state) {
    automodel *model = model_create(TWO);
    model->loads_are_slow = true;
    model_run(model, 1);
    for (size_t slot = 0; slot < 2; slot++)
        model->processes[slot].report.transfer = (struct transfer){"code", INT64_MAX, INT64_MAX, INT64_MIN};
    model_run(model, 1);
    assert_shows(model, "Downloading", "", "4.0 PiB of 4.0 PiB, at 0 B/s");
}

static void a_slow_last_upload_is_shown(void **state) {
    automodel *model = model_running(TWO);
    model->processes[0].holds_results = true;
    model->processes[0].report.transfer = (struct transfer){"results", 1 << 20, 2 << 20, 1 << 20};
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_shows(model, "Storing", "", "Storing results: 1.0 MiB of 2.0 MiB");
}

static void a_workspace_that_cannot_be_stored_fails_the_job_and_is_kept(void **state) {
    automodel *model = model_running(WORKSPACE);
    model->trouble[STORE_POD] = (struct trouble){REASON_STORE_FAILED, "access denied", true};
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_shows(model, "Failed", "StoreFailed", "access denied");
    assert_true(model->has_child[2]);
}

static void a_failure_to_store_does_not_hide_the_failure_before_it(void **state) {
    automodel *model = model_running(WORKSPACE);
    model->trouble[STORE_POD] = (struct trouble){REASON_STORE_FAILED, "access denied", true};
    model_exit_all(model, 3);
    model_run(model, 5);
    assert_shows(model, "Failed", "CommandFailed", "code 3");
}

static void a_stopped_learner_whose_results_cannot_be_stored_fails_the_job(void **state) {
    automodel *model = model_running(TWO "completeOn: Leader");
    model->processes[1].holds_results = true;
    model_exit(model, 0, (struct ending){0});
    model_run(model, 5);
    assert_shows(model, "Storing", "", "the remaining pods are being stopped");
    model->trouble[1] = (struct trouble){REASON_STORE_FAILED, "cannot read shard.pt", true};
    model_run(model, 5);
    assert_shows(model, "Failed", "StoreFailed", "shard.pt");
}

static void trickle(struct model *model, int minutes) {
    for (; minutes > 0; minutes--) {
        model->processes[1].report.transfer.done_bytes += 60;
        model_run(model, 60);
    }
}

static struct model *with_a_throttled_load(void) {
    struct model *model = model_create(TWO);
    model->trouble[0] = model->trouble[1] = (struct trouble){"StoreUnavailable", "SlowDown"};
    model_run(model, 1);
    model->processes[1].report.transfer = (struct transfer){"data d", 1 << 20, 4 << 20, 1};
    return model;
}

static void a_load_that_hangs_gives_its_pods_back_whatever_rate_it_reports(void **state) {
    automodel *model = with_a_throttled_load();
    model_run(model, 2200);
    assert_true(texts_contain(&model->phases, "Queued"));
}

static void one_kill_for_memory_does_not_count_against_a_load_for_ever(void **state) {
    automodel *model = with_a_throttled_load();
    model->pods[1].helper_was_killed = true;
    trickle(model, 60);
    assert_int_equal(model->phases.count, 1);
}

static void a_throttled_load_keeps_its_pods_while_bytes_move(void **state) {
    automodel *model = with_a_throttled_load();
    trickle(model, 60);
    assert_shows(model, "Pending", "StoreUnavailable", "SlowDown");
    assert_int_equal(model->phases.count, 1);
    model->processes[1].report.transfer.bytes_per_second = 0;
    model_run(model, 1795);
    assert_shows(model, "Pending", "StoreUnavailable", "SlowDown");
    model_run(model, 10);
    assert_shows(model, "Queued", "StoreUnavailable", "idle for 30 minutes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_throttled_load_keeps_its_pods_while_bytes_move),
        cmocka_unit_test(a_load_that_hangs_gives_its_pods_back_whatever_rate_it_reports),
        cmocka_unit_test(one_kill_for_memory_does_not_count_against_a_load_for_ever),
        cmocka_unit_test(the_loads_of_all_pods_are_added_up),
        cmocka_unit_test(a_helper_that_lies_about_sizes_overflows_nothing),
        cmocka_unit_test(a_slow_last_upload_is_shown),
        cmocka_unit_test(a_workspace_that_cannot_be_stored_fails_the_job_and_is_kept),
        cmocka_unit_test(a_failure_to_store_does_not_hide_the_failure_before_it),
        cmocka_unit_test(a_stopped_learner_whose_results_cannot_be_stored_fails_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
