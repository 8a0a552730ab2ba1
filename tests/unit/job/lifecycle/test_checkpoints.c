// Generations in the status, the hints for a restore, going back, and warnings.
#include "model.h"

#define BUCKET "learners: 2, results: {s3: {bucket: b, secretName: k}}, "
#define FAILURE ((struct ending){.exit_code = 1})

static struct model *keeping_generations(const char *spec) {
    struct model *model = model_create(spec);
    model->generations.is_kept = true;
    model_run(model, 1);
    return model;
}

static void suspend_and_resume(struct model *model) {
    model->job.suspend = true;
    model_run(model, 10);
    model_restart_operator(model);
    model->job.suspend = false;
    model_run(model, 10);
}

// In its second attempt, from generation 2. Only generation 1 is confirmed.
static struct model *on_trial(const char *spec) {
    struct model *model = keeping_generations(spec);
    model_save(model, 0, true);
    model_save(model, 0, false);
    suspend_and_resume(model);
    return model;
}

static void fail_attempt(struct model *model) {
    model_exit_all(model, 1);
    model_run(model, 10);
}

static const char *restored(const struct model *model) {
    const struct job_status *status = &model->job.status;
    return text_or(status->attempts.items[status->attempts.count - 1].restored_generation, "none");
}

static int count_events(const struct model *model, const char *reason) {
    int count = 0;
    FOR_EACH (event, model->events)
        count += text_equal(*event, reason);
    return count;
}

static void the_status_has_the_highest_generation_of_any_pod(void **state) {
    automodel *model = keeping_generations(BUCKET);
    const struct checkpoint_status *shown = &model->job.status.checkpoint;
    assert_string_equal(restored(model), "0");
    model_save(model, 0, true);
    model_save(model, 1, true);
    model_run(model, 1);
    assert_int_equal(shown->generation, 0); // it waits as progress does
    model_run(model, 10);
    assert_true(shown->generation == 2 && shown->step == 200 && shown->bytes == 2000 && shown->time);
    model_save(model, 0, true);
    model->job.suspend = true;
    model_reconcile(model, 99);
    model_run(model, 0);
    assert_shows(model, "Suspended", "Suspended", "");
    assert_int_equal(shown->generation, 3);
}

static void a_verdict_has_the_head_that_the_pods_ended_with(void **state) {
    automodel *model = keeping_generations(BUCKET);
    model_save(model, 1, true);
    model_save(model, 0, false);
    model_run(model, 20);
    model->processes[0].report.checkpoint = model->processes[1].report.checkpoint;
    fail_attempt(model);
    assert_shows(model, "Failed", "CommandFailed", "");
    assert_int_equal(model->job.status.checkpoint.generation, 1);
}

static void helpers_without_generations_are_driven_as_ever(void **state) {
    automodel *model = model_running(BUCKET "backoffLimit: 1");
    fail_attempt(model);
    assert_string_equal(restored(model), "none");
    fail_attempt(model);
    assert_shows(model, "Failed", "CommandFailed", "");
    assert_int_equal(model->job.status.warnings.count, 0);
}

static void a_lost_pod_or_a_killed_process_cuts_an_attempt_short(void **state) {
    for (int way = 0; way < 3; way++) {
        automodel *model = on_trial(BUCKET "backoffLimit: 5");
        model_save(model, 0, false);
        model_run(model, 20);
        if (way == 0)
            model_remove_pod(model, 1);
        else
            model_exit(
                model, 1,
                (struct ending){.exit_code = 137, .process_killed = way == 1, .container_died = way == 2});
        model->job.suspend = true;
        model_run(model, 60);
        suspend_and_resume(model);
        assert_true(model->processes[0].restore.was_cut_short);
        assert_string_equal(restored(model), "1");
        assert_int_equal(model->job.status.checkpoint.generation, 1);
        assert_string_equal(model_warning(model, "CheckpointLost"), "");
        suspend_and_resume(model);
        assert_false(model->processes[0].restore.was_cut_short);
    }
}

static void a_pod_that_reported_before_it_went_is_not_lost(void **state) {
    automodel *model = on_trial(BUCKET);
    model->processes[0].holds_results = true;
    model_delete_pod(model, 1, "EvictionByEvictionAPI");
    model_run(model, 5);
    model_restart_operator(model);
    model->processes[0].holds_results = false;
    model_run(model, 5);
    assert_int_equal(model->job.status.attempt, 3);
    assert_false(model->processes[0].restore.was_cut_short);
    assert_string_equal(restored(model), "2");
}

static void a_failure_on_trial_goes_back_at_no_cost(void **state) {
    automodel *model = on_trial(BUCKET "fatalExitCodes: [1]");
    fail_attempt(model);
    assert_shows(model, "Running", "", "");
    assert_string_equal(model->job.status.attempts.items[1].reason, "CheckpointRejected");
    assert_int_equal(model->processes[1].restore.rejected, 2);
    assert_string_equal(restored(model), "1");
    assert_int_equal(model->job.status.restarts, 0);
    assert_int_equal(count_events(model, "CheckpointRejected"), 1);
    assert_string_equal(model->job.status.warning_summary, "CheckpointRejected");
    model_exit_all(model, 0);
    model_run(model, 10);
    assert_shows(model, "Completed", "", "with warnings (CheckpointRejected)");
}

static void progress_that_comes_with_the_last_report_rejects_nothing(void **state) {
    automodel *model = on_trial(BUCKET);
    model->processes[1].holds_results = true;
    fail_attempt(model);
    model_restart_operator(model);
    model->processes[1].report.checkpoint.has_progressed = true;
    model->processes[1].holds_results = false;
    model_run(model, 10);
    assert_shows(model, "Failed", "CommandFailed", "code 1");
    assert_int_equal(model->job.status.warnings.count, 0);
}

static void a_disruption_rejects_nothing_and_keeps_the_hints(void **state) {
    automodel *model = on_trial(BUCKET);
    model_delete_pod(model, 1, "EvictionByEvictionAPI");
    model_run(model, 10);
    assert_int_equal(model->processes[0].restore.rejected, 0);
    fail_attempt(model);
    model_delete_pod(model, 1, "EvictionByEvictionAPI");
    model_run(model, 10);
    assert_int_equal(model->job.status.attempt, 5);
    assert_int_equal(model->processes[1].restore.rejected, 2);
    model_save(model, 1, true);
    suspend_and_resume(model);
    assert_int_equal(model->processes[1].restore.rejected, 0);
}

static void if_the_older_fails_too_the_newer_is_reinstated_and_the_job_pays(void **state) {
    automodel *model = on_trial(BUCKET "backoffLimit: 2");
    fail_attempt(model);
    fail_attempt(model);
    assert_true(model->processes[0].restore.reinstated == 2 && !model->processes[0].restore.rejected);
    assert_string_equal(restored(model), "2");
    assert_int_equal(model->job.status.restarts, 1);
    assert_contains(model_warning(model, "CheckpointRejected"), "lies elsewhere");
    fail_attempt(model);
    assert_int_equal(model->job.status.restarts, 2);
    fail_attempt(model);
    assert_shows(model, "Failed", "CommandFailed", "");
    assert_int_equal(model->job.status.attempt, 5);
}

static void other_hints_make_another_roster(void **state) {
    automodel *plain = model_running(BUCKET "backoffLimit: 1");
    automodel *killed = model_running(BUCKET "backoffLimit: 1");
    model_exit(plain, 0, FAILURE);
    model_exit(killed, 0, (struct ending){.exit_code = 1, .process_killed = true});
    model_run(plain, 10);
    model_run(killed, 10);
    assert_string_equal(plain->pods[1].uid, killed->pods[1].uid);
    assert_string_not_equal(plain->processes[0].helper.order.roster,
                            killed->processes[0].helper.order.roster);
}

static void checkpoints_that_are_out_of_reach_are_a_warning(void **state) {
    for (int all = 0; all < 2; all++) {
        automodel *model = keeping_generations("learners: 2, results: {hostPath: {path: /runs}}");
        model_save(model, 0, true);
        model_run(model, 20);
        model->generations.is_out_of_reach[0] = all;
        model->generations.is_out_of_reach[1] = true;
        model_remove_pod(model, 1);
        model_run(model, 10);
        assert_string_equal(restored(model), "0");
        assert_contains(model_warning(model, "CheckpointLost"), all ? "although 1" : "but from 0 in pod");
    }
}

static void so_is_a_save_that_went_with_its_pod(void **state) {
    for (int is_pending = 0; is_pending < 2; is_pending++) {
        automodel *model = keeping_generations(BUCKET);
        model->processes[1].report.checkpoint.is_pending = is_pending;
        model_run(model, 1);
        model_remove_pod(model, 1);
        model_run(model, 10);
        assert_int_equal(text_contains(model_warning(model, "CheckpointLost"), "-1 (learner 2) was lost"),
                         is_pending);
    }
}

static void and_one_that_has_no_store_to_go_to(void **state) {
    for (int is_suspended = 0; is_suspended < 2; is_suspended++) {
        automodel *model = keeping_generations("results: {discard: true}");
        struct report *report = &model->processes[0].report;
        report->checkpoint.is_pending = true;
        model->job.suspend = is_suspended;
        if (!is_suspended)
            model_delete_pod(model, 0, "EvictionByEvictionAPI");
        model_run(model, 10);
        assert_contains(model_warning(model, "CheckpointLost"), "had no store");
    }
}

static void only_checkpoint_behind_goes_away(void **state) {
    automodel *model = keeping_generations(BUCKET);
    struct job_warning both[] = {{"CheckpointBehind", "a.pt is open"}, {"ResultsConflict", "two of b.txt"}};
    model->processes[1].report.warnings = (struct job_warnings){both, 2};
    model_run(model, 1);
    model->processes[0].report.warnings = (struct job_warnings){both, 1};
    model_restart_operator(model);
    model_run(model, 10);
    assert_string_equal(model->job.status.warning_summary, "CheckpointBehind,ResultsConflict");
    assert_contains(model_warning(model, "CheckpointBehind"), "-1 (learner 2): a.pt is open");
    model->processes[1].report.warnings.count = 0;
    model_run(model, 10);
    assert_int_equal(model->job.status.warnings.count, 2);
    model->processes[0].report.warnings.count = 0;
    model_run(model, 10);
    assert_string_equal(model->job.status.warning_summary, "ResultsConflict");
    assert_true(count_events(model, "CheckpointBehind") == 1 && count_events(model, "ResultsConflict") == 1);
}

static void a_worker_that_goes_with_its_results_is_named(void **state) {
    static const char *const specs[] = {BUCKET "completeOn: Leader", TWO "completeOn: Leader",
                                        WORKSPACE "completeOn: Leader"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        automodel *model = model_running(specs[i]);
        model->processes[1].holds_results = true;
        model_exit(model, 0, (struct ending){0});
        model_run(model, 5);
        model_remove_pod(model, 1);
        model_run(model, 10);
        assert_shows(model, "Completed", "", i == 0 ? "ResultsIncomplete" : "");
        assert_int_equal(text_contains(model_warning(model, "ResultsIncomplete"), "-1 went"), i == 0);
    }
}

static void but_while_the_leader_trains_the_job_restarts(void **state) {
    automodel *model = model_running(BUCKET "completeOn: Leader");
    model_remove_pod(model, 1);
    model_run(model, 10);
    model_exit(model, 0, (struct ending){0});
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
    assert_true(model->job.status.attempt == 2 && model->job.status.warnings.count == 0);
}

static void changed_data_fails_the_job(void **state) {
    automodel *model = model_running(BUCKET "backoffLimit: 3");
    model->trouble[1] = (struct trouble){REASON_DATA_CHANGED, "a.csv has changed", true};
    model_remove_pod(model, 1);
    model_run(model, 10);
    assert_shows(model, "Failed", "DataChanged", "a.csv");
}

static void an_attempt_that_succeeds_after_all_rejects_nothing(void **state) {
    automodel *model = on_trial(BUCKET "completeOn: Leader");
    model_exit(model, 1, FAILURE);
    for (int round = 0; round < 10 && !model->job.status.controller.owes_failure; round++) {
        model_call(model, 0);
        model_call(model, 1);
        model_reconcile(model, 99);
    }
    assert_true(model->job.status.controller.owes_failure);
    model_exit(model, 0, (struct ending){0}); // before the order to stop has come
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
    assert_true(model->job.status.warnings.count == 0 && !model->job.status.controller.restore.rejected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_status_has_the_highest_generation_of_any_pod),
        cmocka_unit_test(an_attempt_that_succeeds_after_all_rejects_nothing),
        cmocka_unit_test(a_verdict_has_the_head_that_the_pods_ended_with),
        cmocka_unit_test(helpers_without_generations_are_driven_as_ever),
        cmocka_unit_test(a_lost_pod_or_a_killed_process_cuts_an_attempt_short),
        cmocka_unit_test(a_pod_that_reported_before_it_went_is_not_lost),
        cmocka_unit_test(a_failure_on_trial_goes_back_at_no_cost),
        cmocka_unit_test(progress_that_comes_with_the_last_report_rejects_nothing),
        cmocka_unit_test(a_disruption_rejects_nothing_and_keeps_the_hints),
        cmocka_unit_test(if_the_older_fails_too_the_newer_is_reinstated_and_the_job_pays),
        cmocka_unit_test(other_hints_make_another_roster),
        cmocka_unit_test(checkpoints_that_are_out_of_reach_are_a_warning),
        cmocka_unit_test(so_is_a_save_that_went_with_its_pod),
        cmocka_unit_test(and_one_that_has_no_store_to_go_to),
        cmocka_unit_test(only_checkpoint_behind_goes_away),
        cmocka_unit_test(a_worker_that_goes_with_its_results_is_named),
        cmocka_unit_test(but_while_the_leader_trains_the_job_restarts),
        cmocka_unit_test(changed_data_fails_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
