// What the status and the Events tell of a job, the morning after.
#include "model.h"

static const char *condition_status(const struct model *model, const char *type) {
    FOR_EACH (condition, model->job.status.conditions)
        if (text_equal(condition->type, type))
            return condition->status;
    return "";
}

static void each_attempt_keeps_its_times_and_cause_and_only_a_failure_is_one(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    const struct job_status *status = &model->job.status;
    model_run(model, 9);
    model_exit(model, 1, (struct ending){.exit_code = 3});
    model_run(model, 20);
    model_remove_pod(model, 0);
    model_advance_pod(model, 0);
    model_advance_pod(model, 0);
    model_run(model, 30);
    assert_string_equal(status->failure.reason, "CommandFailed");

    model_exit_all(model, 0);
    model_run(model, 1);
    assert_null(status->failure.reason);
    assert_string_equal(condition_status(model, "Complete"), "True");
    const struct attempt_record *attempts = status->attempts.items;
    const char *const reasons[] = {"CommandFailed", "PodDeleted", "Succeeded"};
    assert_int_equal(status->attempts.count, COUNT_OF(reasons));
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        assert_string_equal(attempts[i].reason, reasons[i]);
        assert_int_equal(attempts[i].end_time - attempts[i].start_time, SECONDS(10 * (i + 1)));
    }
    assert_int_equal(status->controller.active_seconds, 60);
    assert_string_equal(attempts[0].node, "node1");
    assert_null(attempts[1].node); // that of the replacement had no part in it
}

static void a_failure_is_told_once_and_with_its_verdict(void **state) {
    automodel *model = model_running(TWO);
    model->processes[0].holds_results = true;
    model_exit_all(model, 3);
    model_run(model, 5);
    assert_shows(model, "Storing", "CommandFailed", "");
    model->processes[0].holds_results = false;
    model_run(model, 5);
    assert_true(model->events.count == 1 && model->warnings == 1);
    assert_string_equal(condition_status(model, "Failed"), "True");
    assert_string_equal(condition_status(model, "Running"), "False");
}

static void a_suspension_is_no_warning(void **state) {
    automodel *model = model_running(TWO);
    model->job.suspend = true;
    model_run(model, 5);
    assert_true(model->events.count == 1 && model->warnings == 0);
    assert_string_equal(condition_status(model, "Suspended"), "True");
}

static void a_container_that_is_stopped_from_outside_is_a_disruption(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].was_signalled = true;
    model_run(model, 20);
    assert_string_equal(text_or(model->job.status.attempts.items->reason, ""), "ContainerStopped");
    assert_true(model->job.status.attempt == 2 && model->job.status.disruptions == 1);
}

static void a_pod_that_no_scheduler_looks_at_is_named(void **state) {
    automodel *model = model_create("");
    model->scheduler_is_idle = true;
    model_run(model, 25);
    assert_shows(model, "Pending", "NotScheduled", "its scheduler");
}

static void a_quota_that_wants_resources_is_named(void **state) {
    automodel *model = model_create("");
    model->refused_with = "failed quota: compute: must specify limits.cpu";
    model_run(model, 10);
    assert_shows(model, "Pending", "QuotaExceeded", "Set the resources");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_attempt_keeps_its_times_and_cause_and_only_a_failure_is_one),
        cmocka_unit_test(a_failure_is_told_once_and_with_its_verdict),
        cmocka_unit_test(a_suspension_is_no_warning),
        cmocka_unit_test(a_container_that_is_stopped_from_outside_is_a_disruption),
        cmocka_unit_test(a_pod_that_no_scheduler_looks_at_is_named),
        cmocka_unit_test(a_quota_that_wants_resources_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
