// What happens to a running job, and where it stands afterwards.
#include "model.h"

static void succeed(struct model *model) {
    model_exit_all(model, 0);
}

static void nothing(struct model *model) {
    model_run(model, 200);
}

static void second_fails_then_first(struct model *model) {
    model_exit(model, 1, (struct ending){.exit_code = 3, .log_tail = "bad tensor"});
    model_exit(model, 0, (struct ending){.exit_code = 1});
}

static void fails_twice(struct model *model) {
    model_exit_all(model, 3);
    model_run(model, 1);
    model_exit_all(model, 4);
}

static void only_leader_succeeds(struct model *model) {
    model_exit(model, 0, (struct ending){0});
    model_exit(model, 1, (struct ending){.exit_code = 1});
}

static void learners_succeed(struct model *model) {
    model_exit(model, 0, (struct ending){0});
    model_exit(model, 1, (struct ending){0});
}

static void role_fails(struct model *model) {
    model_exit(model, 2, (struct ending){.exit_code = 5});
}

static void command_is_missing(struct model *model) {
    model_exit_all(model, 127);
}

static void segfault(struct model *model) {
    model_exit(model, 0, (struct ending){.exit_code = 139, .signal = 11});
}

static void echo_then_process_oom(struct model *model) {
    model_exit(model, 0, (struct ending){.exit_code = 1});
    model_exit(model, 1, (struct ending){.exit_code = 137, .signal = 9, .out_of_memory = true});
}

static void container_dies(struct model *model, const char *reason) {
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true});
    model_exit(model, 0, (struct ending){.exit_code = 1});
    model_run(model, 2);
    model->pods[1].death_reason = reason;
    model->pods[1].death_time = model->cluster->now;
}

static void container_oom(struct model *model) {
    container_dies(model, "OOMKilled");
}

static void node_reboots(struct model *model) {
    container_dies(model, "Unknown");
}

static void node_dies(struct model *model) {
    model_kill_node(model, 1);
    model_exit(model, 0, (struct ending){.exit_code = 1});
    model_run(model, 130);
}

static void node_only_looks_dead(struct model *model) {
    model->pods[1].node_silent_since = model->cluster->now;
    model_run(model, 300);
}

static void preempted(struct model *model) {
    model_delete_pod(model, 1, "PreemptionByScheduler");
}

static void drained(struct model *model) {
    model_delete_pod(model, 0, "EvictionByEvictionAPI");
}

static void fills_its_disk(struct model *model) {
    model_exit(model, 1, (struct ending){.exit_code = 137});
    model->pods[1].is_terminal = true;
    model->pods[1].disruption = "Evicted";
    model->pods[1].disruption_message =
        "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.";
    model_refresh_pods(model);
    model_reconcile(model, 100);
}

static void disrupted_again_and_again(struct model *model) {
    for (int i = 0; i < 11; i++) {
        model_remove_pod(model, 0);
        model_run(model, 5);
    }
}

static void disrupted_between_checkpoints(struct model *model) {
    for (int i = 0; i < 12; i++) {
        model->processes[0].report.checkpoint_time = model->cluster->now;
        model_run(model, 1);
        model_remove_pod(model, 0);
        model_run(model, 5);
    }
}

static void suspended(struct model *model) {
    model->job.suspend = true;
}

static void suspended_for_long(struct model *model) {
    model->job.suspend = true;
    model_run(model, 1000);
    assert_false(model->pods[0].exists);
    model->job.suspend = false;
}

static void edited_unseen(struct model *model) {
    text_replace(&model->job.template_digest, "edited");
}

static void helper_is_cut_off(struct model *model) {
    model->processes[1].is_unreachable = true;
    model_run(model, 1000);
}

static void store_is_down(struct model *model) {
    model->processes[0].holds_results = true;
    model->trouble[0] = (struct trouble){REASON_STORE_UNAVAILABLE, "503 from s3://b"};
    model_exit_all(model, 0);
    model_run(model, 10000);
}

static void file_is_unreadable(struct model *model) {
    model->processes[0].holds_results = true;
    model->trouble[0] = (struct trouble){REASON_STORE_FAILED, "cannot read model.pt", true};
    model_exit_all(model, 0);
}

static void pods_finish_and_vanish_unseen(struct model *model) {
    model_exit_all(model, 0);
    for (size_t slot = 0; slot < 2; slot++) {
        model_advance_pod(model, slot);
        model_remove_pod(model, slot);
    }
    model_restart_operator(model);
}

static void one_keeps_talking(struct model *model) {
    for (int i = 0; i < 10; i++) {
        model->processes[1].last_output = model->cluster->now;
        model_run(model, 40);
    }
}

static void operator_returns_late(struct model *model) {
    model->cluster->now += SECONDS(3600);
    model_restart_operator(model);
}

static void operator_returns_after_the_end(struct model *model) {
    model_exit_all(model, 0);
    operator_returns_late(model);
}

static const struct scenario {
    const char *name;
    const char *spec;
    void (*happens)(struct model *model);
    const char *phase;
    const char *reason; // of the status, or else of the first attempt
    const char *words;  // in the message that goes with it
    struct {
        int attempt, restarts, disruptions;
    } counts;
} scenarios[] = {
    {"all succeed", TWO, succeed, "Completed", "Succeeded", "", {1}},
    {"a workspace is stored first", WORKSPACE, succeed, "Completed", "Succeeded", "", {1}},
    {"the earliest exit is the cause",
     TWO,
     second_fails_then_first,
     "Failed",
     "CommandFailed",
     "-1 exited with code 3",
     {1}},
    {"backoffLimit buys a restart",
     TWO "backoffLimit: 1",
     second_fails_then_first,
     "Running",
     "CommandFailed",
     "code 3",
     {2, 1}},
    {"and no more", TWO "backoffLimit: 1", fails_twice, "Failed", "CommandFailed", "code 4", {2, 1}},
    {"a fatal exit code is not retried",
     TWO "backoffLimit: 5, fatalExitCodes: [3]",
     fails_twice,
     "Failed",
     "CommandFailed",
     "code 3",
     {1}},
    {"the leader decides", TWO "completeOn: Leader", only_leader_succeeds, "Completed", "Succeeded", "", {1}},
    {"only if asked to", TWO, only_leader_succeeds, "Failed", "CommandFailed", "code 1", {1}},
    {"roles are stopped", TWO "roles: [{name: ps}]", learners_succeed, "Completed", "Succeeded", "", {1}},
    {"or waited for",
     TWO "roles: [{name: ps, waitForCompletion: true}]",
     learners_succeed,
     "Running",
     "",
     "",
     {1}},
    {"a role fails an attempt",
     TWO "roles: [{name: ps}]",
     role_fails,
     "Failed",
     "CommandFailed",
     "-ps-0",
     {1}},
    {"a missing command", TWO, command_is_missing, "Failed", "CommandNotFound", "127", {1}},
    {"a signal is named", TWO, segfault, "Failed", "KilledBySignal", "SIGSEGV", {1}},
    {"a kill for memory outranks its echo",
     TWO "resources: {memory: 2Gi}",
     echo_then_process_oom,
     "Failed",
     "OutOfMemory",
     "2.0 GiB",
     {1}},
    {"also when it takes the container",
     TWO "resources: {memory: 2Gi}",
     container_oom,
     "Failed",
     "OutOfMemory",
     "2.0 GiB",
     {1}},
    {"a full disk is the job's own", TWO, fills_its_disk, "Failed", "OutOfDisk", "ephemeralStorage", {1}},
    {"a reboot is not", TWO, node_reboots, "Running", "NodeLost", "restarted", {2, 0, 1}},
    {"nor is the echo of a dead node", TWO, node_dies, "Running", "NodeLost", "node1", {2, 0, 1}},
    {"pods that answer outlive their node's silence",
     TWO,
     node_only_looks_dead,
     "Running",
     "NodeUnreachable",
     "node1",
     {1}},
    {"preemption", TWO, preempted, "Running", "Preempted", "priorityClassName", {2, 0, 1}},
    {"exit 0 after SIGTERM is no success",
     "results: {discard: true}",
     drained,
     "Running",
     "Evicted",
     "node1",
     {2, 0, 1}},
    {"disruptions have a cap",
     TWO,
     disrupted_again_and_again,
     "Failed",
     "TooManyDisruptions",
     "11 times",
     {11, 0, 11}},
    {"which checkpoints reset", TWO, disrupted_between_checkpoints, "Running", "PodDeleted", "", {13, 0, 12}},
    {"suspension", TWO, suspended, "Suspended", "Suspended", "spec.suspend", {1}},
    {"which is not running time",
     TWO "activeDeadlineSeconds: 100",
     suspended_for_long,
     "Running",
     "Suspended",
     "",
     {2}},
    {"an edit replaces the pods", TWO, edited_unseen, "Running", "SpecChanged", "", {2}},
    {"a silent helper interrupts nothing",
     TWO,
     helper_is_cut_off,
     "Running",
     "HelperUnreachable",
     "7707",
     {1}},
    {"results wait for their store",
     TWO "activeDeadlineSeconds: 100",
     store_is_down,
     "Storing",
     "StoreUnavailable",
     "s3://b",
     {1}},
    {"an unreadable result",
     TWO "backoffLimit: 3",
     file_is_unreadable,
     "Failed",
     "StoreFailed",
     "model.pt",
     {1}},
    {"receipts spare a second run",
     TWO,
     pods_finish_and_vanish_unseen,
     "Completed",
     "Succeeded",
     "",
     {1, 0, 1}},
    {"the active deadline",
     TWO "activeDeadlineSeconds: 100, backoffLimit: 3",
     nothing,
     "Failed",
     "DeadlineExceeded",
     "100",
     {1}},
    {"is not judged before asking",
     TWO "activeDeadlineSeconds: 100",
     operator_returns_after_the_end,
     "Completed",
     "Succeeded",
     "",
     {1}},
    {"a stall", TWO "stallTimeoutSeconds: 60", nothing, "Failed", "Stalled", "60 s", {1}},
    {"needs every learner quiet", TWO "stallTimeoutSeconds: 60", one_keeps_talking, "Running", "", "", {1}},
    {"and an operator that was there",
     TWO "stallTimeoutSeconds: 60",
     operator_returns_late,
     "Running",
     "",
     "",
     {1}},
};

static void play(void **state) {
    const struct scenario *scenario = *state;
    automodel *model = model_running(scenario->spec);
    scenario->happens(model);
    model_run(model, 5);
    const struct job_status *status = &model->job.status;
    const struct attempt_record *first = status->attempts.items;
    assert_string_equal(text_or(model->cluster->violation, ""), "");
    assert_string_equal(status->phase, scenario->phase);
    assert_string_equal(text_or(status->reason, text_or(first->reason, "")), scenario->reason);
    assert_contains(status->reason ? status->message : first->message, scenario->words);
    assert_int_equal(status->attempt, scenario->counts.attempt);
    assert_int_equal(status->restarts, scenario->counts.restarts);
    assert_int_equal(status->disruptions, scenario->counts.disruptions);
    assert_int_equal(status->attempts.count, LESSER(status->attempt, 10));
    assert_int_equal(model->pods[0].exists, !status->completion_time && !model->job.suspend);
}

static void a_restart_keeps_the_pods_and_tells_the_cause_once(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    int64_t objects_made = model->serial;
    second_fails_then_first(model);
    model_run(model, 60);
    assert_int_equal(model->serial, objects_made);
    assert_int_equal(model->events.count, 1);
    assert_int_equal(model->job.status.failure.exit_code, 3);
    assert_string_equal(model->job.status.failure.log_tail, "bad tensor");
    assert_string_equal(model->job.status.failure.node, "node1");
}

static void a_job_that_has_not_changed_costs_no_writes(void **state) {
    automodel *model = model_running(TWO "stallTimeoutSeconds: 9000");
    for (int finished = 0; finished < 2; finished++) {
        model_run(model, 20);
        int writes = model->status_writes + model->other_writes;
        model_restart_operator(model);
        model_run(model, 3600);
        assert_int_equal(model->status_writes + model->other_writes, writes);
        succeed(model);
    }
    assert_int_equal(model->status_writes, 3); // Pending, Running, Completed
}

static void learners_that_finish_together_share_the_write_of_the_verdict(void **state) {
    automodel *model = model_running("learners: 3");
    int writes = model->status_writes;
    model_exit(model, 0, (struct ending){0});
    model_run(model, 0);
    assert_int_equal(model->status_writes, writes);
    model_run(model, 2);
    assert_int_equal(model->job.status.controller.finished.count, 1);
    for (size_t slot = 1; slot < 3; slot++) {
        model_exit(model, slot, (struct ending){0});
        model_run(model, 0);
    }
    assert_string_equal(model->job.status.phase, "Completed");
    assert_int_equal(model->status_writes, writes + 2);
}

static void progress_is_written_at_most_every_ten_seconds(void **state) {
    automodel *model = model_running(TWO);
    int writes = model->status_writes;
    for (int step = 1; step <= 100; step++) {
        model->processes[0].report.step = step;
        model->processes[0].report.total_steps = 200;
        model->processes[0].report.seconds_left = 200 - step;
        model_run(model, 1);
    }
    assert_in_range(model->status_writes - writes, 9, 10);
    model_run(model, 11);
    assert_string_equal(model->job.status.percent_text, "50%");
    assert_in_range(model->job.status.estimated_completion_time - model->cluster->now, SECONDS(85),
                    SECONDS(101));
}

static void assert_progress(struct model *model, size_t slot, struct report news, const char *shown) {
    struct report *report = &model->processes[slot].report;
    report->step = news.step;
    report->total_steps = news.total_steps;
    report->percent = news.percent;
    model_run(model, 11);
    assert_string_equal(model->job.status.percent_text, shown);
}

static void progress_falls_only_with_a_new_attempt_whichever_learner_reports_it(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    assert_progress(model, 1, (struct report){.step = 40, .total_steps = 100}, "40%");
    assert_progress(model, 0, (struct report){.step = 30, .total_steps = 100}, "40%");
    assert_progress(model, 0, (struct report){.step = 50, .total_steps = 500}, "step 50");
    assert_progress(model, 0, (struct report){.step = 60, .percent = 45}, "45%");
    model_exit_all(model, 1);
    model_run(model, 30);
    assert_int_equal(model->job.status.attempt, 2);
    assert_progress(model, 0, (struct report){.step = 10, .total_steps = 100}, "10%");
}

static void failed_pods_are_held_and_then_the_ttl_runs_out(void **state) {
    automodel *model = model_running(TWO "holdOnFailureSeconds: 100, ttlSecondsAfterFinished: 200");
    model_exit_all(model, 1);
    model_run(model, 95);
    assert_string_equal(model->job.status.phase, "Failed");
    assert_true(model->pods[0].exists);
    model_run(model, 10);
    assert_false(model->pods[0].exists || model->job_was_deleted);
    model->extras.is_awaited = true;
    model_run(model, 200);
    assert_false(model->job_was_deleted);
    model->extras.is_awaited = false;
    model_run(model, 1);
    assert_true(model->job_was_deleted);
}

static void deleted_children_come_back_only_before_the_verdict(void **state) {
    automodel *model = model_running(TWO);
    model->has_child[0] = model->has_child[1] = model->sets[0].exists = false;
    model_run(model, 5);
    assert_true(model->has_child[0] && model->has_child[1] && model->sets[0].exists);
    assert_string_equal(model->job.status.phase, "Running");
    succeed(model);
    model_run(model, 5);
    assert_false(model->has_child[0] || model->has_child[1] || model->sets[0].exists);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(scenarios) + 7] = {
        cmocka_unit_test(a_restart_keeps_the_pods_and_tells_the_cause_once),
        cmocka_unit_test(a_job_that_has_not_changed_costs_no_writes),
        cmocka_unit_test(learners_that_finish_together_share_the_write_of_the_verdict),
        cmocka_unit_test(progress_is_written_at_most_every_ten_seconds),
        cmocka_unit_test(progress_falls_only_with_a_new_attempt_whichever_learner_reports_it),
        cmocka_unit_test(failed_pods_are_held_and_then_the_ttl_runs_out),
        cmocka_unit_test(deleted_children_come_back_only_before_the_verdict),
    };
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        tests[7 + i] = (struct CMUnitTest){scenarios[i].name, play, .initial_state = (void *)&scenarios[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
