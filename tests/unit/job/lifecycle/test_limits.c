// How long a job keeps its pods and its workspace, and when its clocks run.
#include "model.h"

static void only_a_failed_job_is_held(void **state) {
    automodel *model = model_running(WORKSPACE "holdOnFailureSeconds: 100");
    model->processes[STORE_POD].holds_results = true;
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_shows(model, "Storing", "", "uploading");
    assert_false(model->pods[0].exists);
}

static void deleting_a_held_pod_ends_the_hold(void **state) {
    automodel *model = model_running(TWO "holdOnFailureSeconds: 100");
    model_exit_all(model, 1);
    model_run(model, 5);
    model_delete_pod(model, 0, NULL);
    model_run(model, 5);
    assert_false(model->pods[0].exists || model->pods[1].exists);
}

static void a_stored_workspace_is_removed(void **state) {
    automodel *model = model_running(WORKSPACE);
    assert_true(model->has_child[2]);
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_false(model->has_child[2]);
}

static void the_start_deadline_starts_again_on_resuming(void **state) {
    automodel *model = model_create("startDeadlineSeconds: 100");
    model->fate[0].unschedulable = "2 Insufficient cpu.";
    for (int turn = 0; turn < 3; turn++) {
        model->job.suspend = turn == 1;
        model_run(model, 90);
    }
    assert_shows(model, "Pending", "Unschedulable", "");
    model_run(model, 20);
    assert_shows(model, "Failed", "StartDeadlineExceeded", "");
}

static void and_does_not_apply_to_a_restart(void **state) {
    automodel *model = model_running("startDeadlineSeconds: 100");
    model->fate[0].unschedulable = "2 Insufficient cpu.";
    model_remove_pod(model, 0);
    model_run(model, 1000);
    assert_shows(model, "Restarting", "Unschedulable", "");
}

static void a_half_placed_job_waits_twice_as_long_each_time_until_it_has_run(void **state) {
    automodel *model = model_create_with(TWO, "placementTimeoutSeconds: 8", "");
    const struct controller_state *controller = &model->job.status.controller;
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    for (int second = 0; second < 100 && controller->admission.placement_failures < 3; second++)
        model_run(model, 1);
    assert_in_range(controller->admission.retry_time - model->cluster->now, SECONDS(38), SECONDS(50));
    model->fate[1].unschedulable = NULL;
    model_run(model, 55);
    assert_shows(model, "Running", "", "");
    assert_int_equal(controller->admission.placement_failures, 0);
}

static void a_job_that_a_new_chart_makes_invalid_restarts_in_the_pods_that_it_has(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    text_replace(&model->job.invalid, "no such framework");
    model_exit_all(model, 1);
    model_run(model, 5);
    assert_shows(model, "Running", "", "");
}

static void a_stopped_pod_has_as_long_as_it_needs_to_store(void **state) {
    automodel *model = model_running(TWO);
    model->processes[0].holds_results = model->job.suspend = true;
    model_run(model, 3000);
    assert_true(model->pods[0].exists && !model->pods[0].deletion_time);
}

static void a_pod_that_is_drained_while_it_stores_still_completes(void **state) {
    automodel *model = model_running("results: {pvc: {claimName: models}}");
    model_exit_all(model, 0);
    model_delete_pod(model, 0, "EvictionByEvictionAPI");
    model_refresh_pods(model);
    model_call(model, 0);
    model_reconcile(model, 100);
    model_run(model, 5);
    assert_shows(model, "Completed", "", "");
    assert_int_equal(model->job.status.disruptions, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_failed_job_is_held),
        cmocka_unit_test(deleting_a_held_pod_ends_the_hold),
        cmocka_unit_test(a_stored_workspace_is_removed),
        cmocka_unit_test(the_start_deadline_starts_again_on_resuming),
        cmocka_unit_test(and_does_not_apply_to_a_restart),
        cmocka_unit_test(a_half_placed_job_waits_twice_as_long_each_time_until_it_has_run),
        cmocka_unit_test(a_job_that_a_new_chart_makes_invalid_restarts_in_the_pods_that_it_has),
        cmocka_unit_test(a_stopped_pod_has_as_long_as_it_needs_to_store),
        cmocka_unit_test(a_pod_that_is_drained_while_it_stores_still_completes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
