// Waits that would hold GPUs for ever, or end in a wrong verdict, if nothing bounded them.
#include "model.h"

#define HOUR 3600
#define WORKSPACE_ALONE "learners: 2, code: {s3: {bucket: b, secretName: k}}, workspace: {size: 1Gi}, "

static void a_job_whose_workspace_was_deleted_restarts_on_a_new_one(void **state) {
    automodel *model = model_running(WORKSPACE_ALONE "backoffLimit: 1");
    autofree char *first = text_copy(model->claim_uid);
    model->claim_deletion_time = model->cluster->now;
    model_run(model, 5);
    assert_shows(model, "Running", "WorkspaceDeleted", "Copy out");
    model->loads_are_slow = true;
    model_exit_all(model, 1);
    model_run(model, 10);
    assert_string_not_equal(model->claim_uid, first);
    assert_true(model->pods[STORE_POD - 1].exists && !model->pods[0].exists);
    model->loads_are_slow = false;
    model_run(model, 10);
    assert_shows(model, "Running", "", "");
    model_exit_all(model, 0);
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
}

static void one_that_went_during_a_suspension_is_loaded_again(void **state) {
    automodel *model = model_running(WORKSPACE_ALONE);
    model->job.suspend = true;
    model_run(model, 10);
    model->has_child[2] = model->job.suspend = false;
    model->loads_are_slow = true;
    model_run(model, 10);
    assert_true(model->pods[STORE_POD - 1].exists && !model->pods[0].exists);
    assert_true(texts_contain(&model->events, "WorkspaceDeleted"));
    assert_contains(model_warning(model, "CheckpointLost"), "from the beginning");
}

static void a_job_with_a_bucket_goes_on_from_what_that_holds(void **state) {
    for (int way = 0; way < 4; way++) {
        bool is_suspended = way % 2, has_committed = way / 2;
        automodel *model = model_running(WORKSPACE "backoffLimit: 1");
        model->generations.is_kept = has_committed;
        model_save(model, 0, true);
        model->claim_deletion_time = model->cluster->now;
        model_run(model, 5);
        assert_shows(model, "Running", "WorkspaceDeleted", "a new one");
        model->job.suspend = is_suspended;
        if (!is_suspended)
            model_exit_all(model, 1);
        model_run(model, 10);
        model->job.suspend = false;
        model_run(model, 10);
        assert_shows(model, "Running", "", "");
        assert_int_equal(model->job.status.attempt, 2);
        assert_string_equal(text_or(model->job.status.warning_summary, ""),
                            has_committed ? "" : "CheckpointLost");
    }
}

static void results_that_went_with_the_workspace_fail_the_job(void **state) {
    automodel *model = model_running(WORKSPACE);
    model->claim_deletion_time = model->cluster->now;
    model_exit_all(model, 0);
    model_run(model, 10);
    assert_shows(model, "Failed", "StoreFailed", "was deleted before");
}

static void but_a_store_pod_that_has_it_mounted_goes_on(void **state) {
    automodel *model = model_running(WORKSPACE);
    model->processes[STORE_POD].holds_results = true;
    model_exit_all(model, 0);
    model_run(model, 10);
    model->claim_deletion_time = model->cluster->now;
    model_run(model, 10);
    model->processes[STORE_POD].holds_results = false;
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
}

static void held_pods_make_way_for_a_store_pod_when_the_hold_is_over(void **state) {
    automodel *model = model_running(WORKSPACE "holdOnFailureSeconds: 100");
    model->fate[STORE_POD].unschedulable = "2 Insufficient cpu.";
    model_exit_all(model, 1);
    model_run(model, 90);
    assert_true(model->pods[0].exists);
    model_run(model, 20);
    assert_false(model->pods[0].exists);
    assert_shows(model, "Storing", "Unschedulable", "");
}

static void a_slow_store_pod_takes_nothing_from_the_hold(void **state) {
    automodel *model = model_running(WORKSPACE "holdOnFailureSeconds: 100");
    model->processes[STORE_POD].holds_results = true;
    model_exit_all(model, 1);
    model_run(model, 300);
    model->processes[STORE_POD].holds_results = false;
    model_run(model, 90);
    assert_shows(model, "Failed", "CommandFailed", "");
    assert_true(model->pods[0].exists);
}

static void but_one_that_hangs_does_not_prolong_it_for_ever(void **state) {
    automodel *model = model_running(WORKSPACE "holdOnFailureSeconds: 100");
    model->processes[STORE_POD].holds_results = true;
    model_exit_all(model, 1);
    model_run(model, 2000);
    assert_false(model->pods[0].exists);
}

static struct model *with_a_hung_upload(int64_t exit_code) {
    struct model *model = model_running(TWO);
    model->processes[0].holds_results = true;
    model_exit_all(model, exit_code);
    model_run(model, 5);
    return model;
}

static void a_last_upload_that_hangs_ends_the_job(void **state) {
    for (int exit_code = 0; exit_code < 2; exit_code++) {
        automodel *model = with_a_hung_upload(exit_code);
        model_run(model, 25 * HOUR - 60);
        assert_string_equal(model->job.status.phase, "Storing");
        model->processes[0].is_unreachable = exit_code == 0;
        model_run(model, 600);
        assert_shows(model, "Failed", exit_code ? "CommandFailed" : "StoreFailed", "");
        assert_false(model->pods[0].exists);
    }
}

static void one_that_hangs_midway_does_so_whatever_rate_it_reports(void **state) {
    automodel *model = with_a_hung_upload(0);
    model->processes[0].report.transfer = (struct transfer){"results", 1 << 20, 4 << 20, 1};
    model_run(model, 26 * HOUR);
    assert_shows(model, "Failed", "StoreFailed", "");
}

static void lose_the_helper_for_a_minute(struct model *model) {
    model->processes[0].is_unreachable = true;
    model_run(model, 60);
    model->processes[0].is_unreachable = false;
    model_run(model, 60);
}

static void but_not_one_that_moves(void **state) {
    automodel *model = with_a_hung_upload(0);
    for (int hours = 0; hours < 30; hours += 10) {
        model->processes[0].report.transfer = (struct transfer){"results", hours << 20, 30 << 20, 1};
        model_run(model, 10 * HOUR);
    }
    lose_the_helper_for_a_minute(model);
    assert_shows(model, "Storing", "", "");
}

static void nor_one_that_a_more_patient_helper_is_retrying(void **state) {
    automodel *model = with_a_hung_upload(0);
    model->trouble[0] = (struct trouble){REASON_STORE_UNAVAILABLE, "no answer"};
    model_run(model, 30 * HOUR);
    model_run(model, 30); // the model calls only when it wakes, and the operator twice a minute
    lose_the_helper_for_a_minute(model);
    assert_shows(model, "Storing", "StoreUnavailable", "");
    model->trouble[0] = (struct trouble){0};
    model_run(model, 60);
    model->processes[0].holds_results = false;
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
}

static void a_job_whose_helper_is_silent_after_training_can_be_suspended(void **state) {
    automodel *model = with_a_hung_upload(0);
    model->job.suspend = true;
    model_run(model, 60);
    assert_shows(model, "Storing", "", "");
    model->processes[0].is_unreachable = true;
    model_run(model, 600);
    assert_shows(model, "Suspended", "Suspended", "");
    assert_false(model->pods[0].exists);
}

static void set_waiting(struct model *model, const char *reason) {
    model->fate[1] = (struct pod_object){.waiting_reason = reason, .waiting_message = "no route"};
}

static void pods_go_back_although_their_cause_comes_and_goes(void **state) {
    automodel *model = model_create(TWO);
    for (int minutes = 0; minutes < 34 && !texts_contain(&model->phases, "Queued"); minutes += 2) {
        set_waiting(model, "ErrImagePull");
        model_run(model, 10);
        set_waiting(model, "ContainerCreating");
        model_run(model, 110);
    }
    assert_true(texts_contain(&model->phases, "Queued"));
}

static void but_a_calm_spell_starts_the_clock_again(void **state) {
    automodel *model = model_create(TWO);
    set_waiting(model, "ErrImagePull");
    model_run(model, 10);
    set_waiting(model, "ContainerCreating");
    model_run(model, HOUR);
    set_waiting(model, "ErrImagePull");
    model_run(model, 600);
    assert_false(texts_contain(&model->phases, "Queued"));
}

static void so_does_a_wait_with_no_pod_placed(void **state) {
    automodel *model = model_create(TWO);
    model->fate[0].unschedulable = "2 Insufficient cpu.";
    model_run(model, 30);
    assert_true(model->job.status.controller.admission.idle_time > 0);
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model_delete_pod(model, 1, NULL);
    model_run(model, HOUR);
    model->fate[1].unschedulable = NULL;
    model_run(model, 30);
    assert_false(texts_contain(&model->phases, "Queued"));
}

static void a_pull_that_takes_half_a_minute_to_fail_is_told_once(void **state) {
    automodel *model = model_create(TWO);
    for (int tries = 0; tries < 5; tries++) {
        set_waiting(model, "ContainerCreating");
        model_run(model, 32);
        set_waiting(model, "ErrImagePull");
        model_run(model, 5);
    }
    assert_true(model->pods_deleted >= 3);
    assert_int_equal(model->warnings, 1);
}

static void a_refused_set_is_replaced_under_the_same_cause_unless_a_quota_refuses(void **state) {
    automodel *account = model_create(TWO);
    automodel *quota = model_create(TWO);
    account->refused_with = "error looking up service account a/b";
    quota->refused_with = "exceeded quota: gpus";
    model_run(account, 100);
    model_run(quota, 100);
    assert_shows(account, "Pending", "ServiceAccountMissing", "");
    assert_int_equal(account->warnings, 1);
    assert_in_range(account->cluster->now - account->sets[0].created, 0, SECONDS(46));
    assert_true(quota->cluster->now - quota->sets[0].created >= SECONDS(99));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_whose_workspace_was_deleted_restarts_on_a_new_one),
        cmocka_unit_test(one_that_went_during_a_suspension_is_loaded_again),
        cmocka_unit_test(a_job_with_a_bucket_goes_on_from_what_that_holds),
        cmocka_unit_test(results_that_went_with_the_workspace_fail_the_job),
        cmocka_unit_test(but_a_store_pod_that_has_it_mounted_goes_on),
        cmocka_unit_test(held_pods_make_way_for_a_store_pod_when_the_hold_is_over),
        cmocka_unit_test(a_slow_store_pod_takes_nothing_from_the_hold),
        cmocka_unit_test(but_one_that_hangs_does_not_prolong_it_for_ever),
        cmocka_unit_test(a_last_upload_that_hangs_ends_the_job),
        cmocka_unit_test(one_that_hangs_midway_does_so_whatever_rate_it_reports),
        cmocka_unit_test(but_not_one_that_moves),
        cmocka_unit_test(nor_one_that_a_more_patient_helper_is_retrying),
        cmocka_unit_test(a_job_whose_helper_is_silent_after_training_can_be_suspended),
        cmocka_unit_test(pods_go_back_although_their_cause_comes_and_goes),
        cmocka_unit_test(but_a_calm_spell_starts_the_clock_again),
        cmocka_unit_test(so_does_a_wait_with_no_pod_placed),
        cmocka_unit_test(a_pull_that_takes_half_a_minute_to_fail_is_told_once),
        cmocka_unit_test(a_refused_set_is_replaced_under_the_same_cause_unless_a_quota_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
