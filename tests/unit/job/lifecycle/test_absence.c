// An operator that was away changes no outcome: its absence counts against none of a job's limits.
// Nor does one that has missed a reply.
#include "model.h"

static void return_after_an_hour(struct model *model) {
    model->cluster->now += SECONDS(3600);
    model_restart_operator(model);
    model_run(model, 5);
}

static void pods_that_were_ready_all_along_do_not_miss_the_start_deadline(void **state) {
    automodel *model = model_create(TWO "startDeadlineSeconds: 100");
    model_reconcile(model, 100);
    return_after_an_hour(model);
    assert_shows(model, "Running", "", "");
}

static void pods_that_are_still_stuck_miss_it_a_minute_after_the_return(void **state) {
    automodel *model = model_create("startDeadlineSeconds: 1000");
    model->fate[0].unschedulable = "2 Insufficient cpu.";
    model_run(model, 1);
    return_after_an_hour(model);
    model_run(model, 50);
    assert_shows(model, "Pending", "Unschedulable", "");
    model_run(model, 10);
    assert_shows(model, "Failed", "StartDeadlineExceeded", "Insufficient cpu");
}

static void the_time_after_a_crash_is_not_running_time(void **state) {
    automodel *model = model_running(TWO "activeDeadlineSeconds: 100, backoffLimit: 1");
    model_run(model, 39);
    model_exit(model, 1, (struct ending){.exit_code = 3});
    return_after_an_hour(model);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.controller.active_seconds, 40);
    model_run(model, 60);
    assert_shows(model, "Failed", "DeadlineExceeded", "");
}

static void nor_is_the_time_after_a_pod_was_replaced(void **state) {
    automodel *model = model_running("activeDeadlineSeconds: 100");
    model_run(model, 39);
    model_remove_pod(model, 0);
    model_advance_pod(model, 0);
    return_after_an_hour(model);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.controller.active_seconds, 40);
}

static void but_training_that_went_on_is(void **state) {
    automodel *model = model_running(TWO "activeDeadlineSeconds: 100");
    model_exit(model, 0, (struct ending){0});
    return_after_an_hour(model);
    assert_shows(model, "Failed", "DeadlineExceeded", "");
    assert_true(model->job.status.controller.active_seconds > 3600);
}

static void a_verdict_whose_reply_is_lost_brings_no_child_back(void **state) {
    automodel *model = model_running(WORKSPACE);
    struct pod_process *store = &model->processes[STORE_POD];
    store->holds_results = true;
    model_exit_all(model, 0);
    model_run(model, 5);
    store->holds_results = false;
    model_advance_pod(model, STORE_POD);
    model_call(model, STORE_POD);
    model->next_status_write = LOSES_REPLY;
    model_reconcile(model, 100);
    assert_shows(model, "Completed", "", "");

    model->sets[MODEL_SETS - 1].exists = false;
    model_refresh_sets(model);
    model_reconcile(model, 100);
    assert_false(model->sets[MODEL_SETS - 1].exists);
    assert_int_equal(model->conflicts, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pods_that_were_ready_all_along_do_not_miss_the_start_deadline),
        cmocka_unit_test(pods_that_are_still_stuck_miss_it_a_minute_after_the_return),
        cmocka_unit_test(the_time_after_a_crash_is_not_running_time),
        cmocka_unit_test(nor_is_the_time_after_a_pod_was_replaced),
        cmocka_unit_test(but_training_that_went_on_is),
        cmocka_unit_test(a_verdict_whose_reply_is_lost_brings_no_child_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
