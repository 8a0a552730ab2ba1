// How a job gets, keeps and loses its place: in a queue of the chart, with Kueue, and as a gang.
#include "model.h"
#include "sample.h"

static struct model *under_kueue(const char *spec) {
    struct model *model = model_create_with(spec, MODEL_KUEUE, MODEL_KUEUE_LABEL);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    return model;
}

static void a_queued_job_has_nothing_until_it_is_granted(void **state) {
    automodel *model = model_create_with(TWO "queueName: main", "queues: {main: {jobs: 1}}", "");
    model_run(model, 1);
    assert_int_equal(model->status_writes, 0);
    model->extras.queue_listing = (struct listing){LIST_FORBIDDEN, "namespace other is forbidden"};
    model_run(model, 1);
    assert_shows(model, "Queued", "QueueUnavailable", "namespace other");
    model->extras.queue_listing = (struct listing){LISTED};
    model->extras.queue_answer = (struct queue_answer){.reason = "WaitingInQueue", .message = "Place 3"};
    model_run(model, 100);
    assert_shows(model, "Queued", "WaitingInQueue", "Place 3");
    assert_int_equal(model->other_writes, 0);
    model->extras.queue_answer = (struct queue_answer){.is_granted = true};
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    assert_string_equal(job_queue(&model->job), "main");
}

static void an_edited_job_queues_again_even_if_it_has_no_set_yet(void **state) {
    automodel *model = model_create_with(TWO "queueName: main", "queues: {main: {gpus: 1}}", "");
    model->extras.queue_answer.is_granted = true;
    model_reconcile(model, 1);
    assert_true(model->job.status.controller.admission.is_granted && !model->sets[0].exists);
    text_replace(&model->job.template_digest, "larger");
    model->extras.queue_answer = (struct queue_answer){.reason = "ExceedsQueue", .message = "never"};
    model_run(model, 1);
    assert_shows(model, "Queued", "ExceedsQueue", "never");
    assert_false(model->job.status.controller.admission.is_granted || model->sets[0].exists);
}

static void the_start_deadline_runs_from_the_first_admission(void **state) {
    automodel *model =
        model_create_with(TWO "queueName: main, startDeadlineSeconds: 300", "queues: {main: {}}", "");
    struct queue_answer waiting = {.reason = "WaitingInQueue", .message = "Place 1"};
    model->extras.queue_answer = waiting;
    model_run(model, 1000);
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model->extras.queue_answer.is_granted = true;
    model_run(model, 1);
    model->extras.queue_answer = waiting;
    model_run(model, 290);
    assert_shows(model, "Queued", "WaitingInQueue", "Place 1");
    model_run(model, 20);
    assert_shows(model, "Failed", "StartDeadlineExceeded", "Place 1");
}

static void what_is_not_set_up_is_named(void **state) {
    automodel *unknown = model_create_with("queueName: nonesuch", "queues: {a: {}, b: {}}", "");
    model_run(unknown, 1);
    assert_shows(unknown, "Queued", "QueueMissing", "The queues are: a, b.");

    automodel *disabled = model_create_with("", "", MODEL_KUEUE_LABEL);
    model_run(disabled, 1);
    assert_shows(disabled, "Queued", "QueueUnavailable", "kueue.enabled is false");

    automodel *kueue = model_create_with("priorityClassName: high", MODEL_KUEUE, MODEL_KUEUE_LABEL);
    kueue->extras.workload_listing = (struct listing){LIST_NOT_FOUND, "HTTP 404: 404 page not found"};
    model_run(kueue, 1);
    assert_shows(kueue, "Queued", "CRDMissing", "Install Kueue");
    kueue->extras.workload_listing = (struct listing){LISTED};
    kueue->extras.priority.is_missing = true;
    model_run(kueue, 1);
    assert_shows(kueue, "Queued", "PriorityClassMissing", "PriorityClass high");

    automodel *volcano = model_create_with("", "volcano: {enabled: true}", "");
    volcano->extras.gang_listing =
        (struct listing){LIST_NOT_FOUND, "the server could not find the requested resource"};
    model_run(volcano, 1);
    assert_shows(volcano, "Pending", "CRDMissing", "Install Volcano");
    assert_false(volcano->sets[0].exists);
}

static void preemption_frees_the_quota_after_the_pods_and_spends_no_restart(void **state) {
    automodel *model = under_kueue(TWO);
    assert_string_equal(model_workload_condition(model, "PodsReady"), "True/Started");
    model_run(model, 100);
    model->kueue_is_full = model->processes[1].holds_results = true;
    model_evict_workload(model, "Preempted");
    model_run(model, 20);
    assert_shows(model, "Restarting", "Preempted", "as Kueue saw fit");
    assert_string_equal(model_workload_condition(model, "QuotaReserved"), "True/QuotaReserved");

    model->processes[1].holds_results = false;
    model_run(model, 5);
    assert_shows(model, "Queued", "WaitingForKueue", "LocalQueue team");
    assert_false(model->pods[0].exists || json_at(model->workload, "status.admission"));
    assert_string_equal(model_workload_condition(model, "Admitted"), "False/NoReservation");
    assert_string_equal(model_workload_condition(model, "Requeued"), "True/Preempted");
    assert_string_equal(model_workload_condition(model, "PodsReady"), "False/WaitForStart");
    assert_int_equal(json_integer_at(model->workload, "status.accumulatedPastExecutionTimeSeconds"), 121);

    model->kueue_is_full = false;
    model_run(model, 1);
    model_exit_all(model, 0);
    model_run(model, 1);
    assert_shows(model, "Completed", "", "");
    assert_true(model->job.status.attempt == 2 && model->job.status.disruptions == 1 &&
                model->job.status.restarts == 0);
    assert_string_equal(model_workload_condition(model, "Finished"), "True/Succeeded");
}

static void a_checkpoint_that_is_saved_on_the_stop_signal_counts_as_progress(void **state) {
    automodel *model = under_kueue(TWO);
    model->processes[0].holds_results = true;
    model_evict_workload(model, "Preempted");
    model_run(model, 1);
    assert_int_equal(model->job.status.controller.fruitless_disruptions, 1);
    model->processes[0].report.checkpoint_time = model->cluster->now;
    model_run(model, 1);
    assert_int_equal(model->job.status.controller.fruitless_disruptions, 0);
}

static void other_evictions_leave_the_requeue_to_kueue(void **state) {
    automodel *model = under_kueue(TWO);
    model->kueue_is_full = true;
    json_set(model->workload, "spec.active", json_flag(false));
    model_evict_workload(model, "Deactivated");
    model_run(model, 5);
    assert_shows(model, "Queued", "WorkloadInactive", "spec.active");
    assert_string_equal(model_workload_condition(model, "Requeued"), "False/Deactivated");
}

static void a_lost_pod_is_a_recovery(void **state) {
    automodel *model = under_kueue(TWO);
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model_remove_pod(model, 1);
    model_run(model, 5);
    assert_string_equal(model_workload_condition(model, "PodsReady"), "False/WaitForRecovery");
    model->fate[1].unschedulable = NULL;
    model_run(model, 5);
    assert_string_equal(model_workload_condition(model, "PodsReady"), "True/Recovered");
}

static void training_goes_on_while_workloads_cannot_be_read(void **state) {
    automodel *model = under_kueue(TWO);
    json_release(&model->workload);
    model->extras.workload_listing = (struct listing){LISTING};
    model_run(model, 100);
    assert_true(model->job.status.attempt == 1 && model->processes[0].is_running);
    model->extras.workload_listing = (struct listing){LISTED};
    model_run(model, 5);
    assert_true(model->job.status.attempt == 2 && model->workload);
    assert_string_equal(model->job.status.attempts.items->reason, "Evicted");
}

static void suspension_and_half_placement_give_the_quota_up(void **state) {
    automodel *suspended = under_kueue(TWO);
    suspended->job.suspend = true;
    model_run(suspended, 5);
    assert_shows(suspended, "Suspended", "Suspended", "");
    assert_null(suspended->workload);

    automodel *half = model_create_with(TWO, MODEL_KUEUE ", placementTimeoutSeconds: 8", MODEL_KUEUE_LABEL);
    half->fate[1].unschedulable = "2 Insufficient cpu.";
    model_run(half, 12);
    assert_shows(half, "Queued", "PartlyPlaced", "1 of 2");
    assert_null(half->workload);
}

static void pods_that_are_slow_to_go_still_give_the_quota_up(void **state) {
    automodel *model = model_create_with(TWO, MODEL_KUEUE ", placementTimeoutSeconds: 8", MODEL_KUEUE_LABEL);
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model->collector_is_blind = true;
    model_run(model, 12);
    assert_shows(model, "Queued", "PartlyPlaced", "1 of 2");
    autofree char *first = text_copy(model->cached_workloads[0].child.meta.uid);
    assert_non_null(first);
    model->cluster->now += SECONDS(60);
    model->fate[1].unschedulable = NULL;
    model_run(model, 5);
    assert_shows(model, "Running", "", "");
    assert_string_not_equal(model->cached_workloads[0].child.meta.uid, first);
}

static void held_pods_keep_the_quota_until_kueue_wants_it(void **state) {
    automodel *model = under_kueue(TWO "holdOnFailureSeconds: 1000");
    model_exit_all(model, 1);
    model_run(model, 100);
    assert_true(model->pods[0].exists);
    assert_string_equal(model_workload_condition(model, "Finished"), "");
    model_evict_workload(model, "Preempted");
    model_run(model, 1);
    assert_false(model->pods[0].exists);
    assert_string_equal(model_workload_condition(model, "Finished"), "True/Failed");
}

static void a_job_with_its_own_scheduler_gets_no_pod_group(void **state) {
    automodel *usual = model_create_with(TWO, "volcano: {enabled: true}", "");
    automodel *own =
        model_create_with(TWO "podTemplate: {spec: {schedulerName: mine}}", "volcano: {enabled: true}", "");
    model_run(usual, 1);
    model_reconcile(own, 100);
    assert_true(usual->has_pod_group && own->sets[0].exists && !own->has_pod_group);
}

static void a_workload_with_quota_waits_for_its_checks_and_its_flavors(void **state) {
    automodel *model = model_create_with(TWO, MODEL_KUEUE, MODEL_KUEUE_LABEL);
    model->kueue_is_full = true;
    model_run(model, 1);
    json_set(model->workload, "status",
             sample_yaml("{conditions: [{type: QuotaReserved, status: 'True'}], admissionChecks: ["
                         "{name: a, state: Ready}, {name: b, state: Pending, message: no nodes yet}]}"));
    json_set(model->workload, "metadata.resourceVersion", json_text("checked"));
    model_run(model, 5);
    assert_shows(model, "Queued", "WaitingForKueue", "admission checks: b (no nodes yet)");

    json_set(
        model->workload, "status",
        sample_yaml("{conditions: [{type: QuotaReserved, status: 'True'}, {type: Admitted, status: 'True'}],"
                    " admission: {podSetAssignments: [{name: learner, flavors: {cpu: spot}}]}}"));
    json_set(model->workload, "metadata.resourceVersion", json_text("admitted"));
    model_run(model, 5);
    assert_shows(model, "Queued", "WaitingForKueue", "ResourceFlavor spot");
    model->extras.flavors.items = &(struct flavor){"spot"};
    model->extras.flavors.count = 1;
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

static void what_the_api_server_refuses_of_a_scheduler_is_named(void **state) {
    automodel *kueue = model_create_with("", MODEL_KUEUE, MODEL_KUEUE_LABEL);
    kueue->extras.workload_listing = (struct listing){LISTING};
    model_run(kueue, 1);
    assert_int_equal(kueue->status_writes + kueue->other_writes, 0);
    kueue->extras.workload_listing = (struct listing){LIST_FORBIDDEN, "workloads is forbidden"};
    model_run(kueue, 1);
    assert_shows(kueue, "Queued", "QueueUnavailable", "workloads is forbidden");

    automodel *gang = model_create_with("", "coscheduling: {enabled: true}", "");
    gang->refusal = (struct refusal){404, "PodGroup", "job", "not found"};
    model_run(gang, 1);
    assert_shows(gang, "Pending", "CRDMissing", "Install scheduler-plugins");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queued_job_has_nothing_until_it_is_granted),
        cmocka_unit_test(an_edited_job_queues_again_even_if_it_has_no_set_yet),
        cmocka_unit_test(the_start_deadline_runs_from_the_first_admission),
        cmocka_unit_test(what_is_not_set_up_is_named),
        cmocka_unit_test(preemption_frees_the_quota_after_the_pods_and_spends_no_restart),
        cmocka_unit_test(a_checkpoint_that_is_saved_on_the_stop_signal_counts_as_progress),
        cmocka_unit_test(other_evictions_leave_the_requeue_to_kueue),
        cmocka_unit_test(a_lost_pod_is_a_recovery),
        cmocka_unit_test(training_goes_on_while_workloads_cannot_be_read),
        cmocka_unit_test(suspension_and_half_placement_give_the_quota_up),
        cmocka_unit_test(pods_that_are_slow_to_go_still_give_the_quota_up),
        cmocka_unit_test(held_pods_keep_the_quota_until_kueue_wants_it),
        cmocka_unit_test(a_job_with_its_own_scheduler_gets_no_pod_group),
        cmocka_unit_test(a_workload_with_quota_waits_for_its_checks_and_its_flavors),
        cmocka_unit_test(what_the_api_server_refuses_of_a_scheduler_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
