// Leaving bad nodes, and staying on good ones.
#include "model.h"

#define RETRIES TWO "backoffLimit: 5, "

static const char *node_of(const struct model *model, size_t slot) {
    return model->cluster->nodes[model->pods[slot].node].name;
}

static void fail_with(struct model *model, size_t slot, const char *errors) {
    model_exit(model, slot, (struct ending){.exit_code = 1, .errors = (char *)errors});
}

// And the others with its echo.
static void crash(struct model *model, size_t slot, const char *errors) {
    fail_with(model, slot, errors);
    for (size_t other = 0; other < model_trainers(model); other++)
        fail_with(model, other, ECHO_ERROR);
    model_run(model, 20);
}

static void assert_avoids(const struct model *model, const char *expected) {
    autobuffer listed = {0};
    FOR_EACH (avoided, model->job.status.avoided_nodes)
        buffer_printf(&listed, "%s%s %s", listed.length ? ", " : "", avoided->name, avoided->reason);
    assert_string_equal(buffer_text(&listed), expected);
}

// Learner 2 was on node2.
static void assert_moved_for_free(struct model *model, const char *reason, const char *words) {
    autofree char *expected = text_format("node2 %s", reason);
    assert_shows(model, "Running", "", "");
    assert_first_attempt(model, reason, words);
    assert_first_attempt(model, reason, "learner 2 in pod");
    assert_string_equal(model->job.status.attempts.items->node, "node2");
    assert_avoids(model, expected);
    assert_contains(model->job.status.avoided_nodes.items->message, words);
    assert_string_equal(node_of(model, 1), "node3");
    assert_true(model->job.status.attempt == 2 && model->job.status.restarts == 0 &&
                model->job.status.disruptions == 1);
    assert_true(model->pods_deleted == 1 && !model->job.status.failure.reason);
}

static void a_hardware_or_network_error_moves_only_its_pod(void **state) {
    static const char *const cases[][3] = {
        {ECC_ERROR, "HardwareFault", "node2: \"" ECC_ERROR "\""},
        {ADAPTER_ERROR, "NetworkFault", "\"NET/IB: Got completion from peer"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        automodel *model = model_running_on(3, 1, TWO "fatalExitCodes: [1]");
        crash(model, 1, cases[i][0]);
        assert_moved_for_free(model, cases[i][1], cases[i][2]);
    }
}

static void the_cause_is_blamed_though_its_echo_exits_first(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    fail_with(model, 0, ECHO_ERROR);
    model_run(model, 10);
    crash(model, 1, ECC_ERROR);
    assert_moved_for_free(model, "HardwareFault", "ECC");
}

static void and_though_it_hangs_until_it_is_stopped(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    model->processes[1].hangs = true;
    fail_with(model, 0, ECHO_ERROR);
    model_run(model, 20);
    model->processes[1].hangs = false;
    crash(model, 1, ECC_ERROR);
    assert_moved_for_free(model, "HardwareFault", "ECC");
}

static void a_users_error_is_charged_and_quoted_whatever_its_peers_say(void **state) {
    static const char *const of_peer[] = {ECHO_ERROR, ADAPTER_ERROR};
    for (size_t i = 0; i < COUNT_OF(of_peer); i++) {
        automodel *model = model_running_on(3, 1, TWO);
        fail_with(model, 0, of_peer[i]);
        model_run(model, 2);
        crash(model, 1, "MyError: no such split\nof these");
        assert_shows(model, "Failed", "CommandFailed",
                     "-1 exited with code 1, after \"MyError: no such split\".");
        assert_contains(model->job.status.message, "learner 2");
        assert_avoids(model, "");
    }
}

static void an_echo_with_no_cause_is_charged_in_the_end(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    fail_with(model, 0, ECHO_ERROR);
    model_run(model, 20);
    assert_shows(model, "Failed", "CommandFailed", "Connection closed by peer");
}

static void a_nodes_signal_ends_the_attempt_with_no_error_at_all(void **state) {
    for (int is_leaving = 0; is_leaving < 2; is_leaving++) {
        automodel *model = model_running_on(3, 1, TWO);
        model->cluster->nodes[1].signal = (struct node_signal){NULL, is_leaving, 120, "a sign"};
        model_run(model, 1);
        assert_moved_for_free(model, is_leaving ? "NodeLeaving" : "NodeUnhealthy",
                              is_leaving ? "notice of 2 minutes (a sign)" : "is unhealthy (a sign)");
        // Karpenter would add no node for a pod that is barred from one.
        assert_int_equal(model->pods[1].avoidance.barred, is_leaving ? 0 : 2);
    }
}

static void so_does_an_unhealthy_device(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    model->pods[1].unhealthy_device = "nvidia.com/gpu GPU-1";
    model_run(model, 1);
    assert_moved_for_free(model, "NodeUnhealthy", "GPU-1");
}

static void a_suspect_error_waits_a_moment_for_the_nodes_signal(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    fail_with(model, 1, LAUNCH_ERROR);
    fail_with(model, 0, ECHO_ERROR);
    model_run(model, 10);
    model->cluster->nodes[1].signal.evidence = "Xid 79";
    model_run(model, 1);
    assert_moved_for_free(model, "NodeUnhealthy", "Xid 79");
}

static void a_signal_takes_nothing_from_a_learner_that_has_succeeded(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    model->processes[1].holds_results = true;
    model_exit_all(model, 0);
    model_run(model, 1);
    model->cluster->nodes[1].signal.evidence = "Xid 79";
    model_run(model, 1);
    model->processes[1].holds_results = false;
    model_run(model, 5);
    assert_shows(model, "Completed", "", "");
    assert_int_equal(model->job.status.attempt, 1);
}

static void new_pods_wait_for_a_signal_to_pass_and_say_so(void **state) {
    automodel *model = model_create(TWO);
    model->cluster->nodes[0].signal.evidence = "Xid 79";
    model_run(model, 5000);
    assert_shows(model, "Pending", "Unschedulable", "keeps off node1");
    assert_avoids(model, "node1 NodeUnhealthy");
    assert_true(model->job.status.attempt == 0 && model->pods_deleted <= 4);
    model->cluster->nodes[0].signal.evidence = NULL;
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

static void a_suspected_node_is_used_only_for_lack_of_others(void **state) {
    for (int64_t gpus = 1; gpus <= 2; gpus++) {
        automodel *model = model_create(TWO "resources: {gpus: 1}");
        cluster_set_nodes(model->cluster, 2, gpus);
        model->extras.suspected_nodes = (struct texts){(char *[]){"node1"}, 1};
        model_run(model, 1);
        assert_shows(model, "Running", "", "");
        assert_int_equal(model->pods[0].node + model->pods[1].node, gpus);
    }
}

// Many releases of Karpenter add no node for a pod that so much as prefers to keep off a named one.
static void a_pod_that_finds_no_room_is_made_again_with_no_preference(void **state) {
    automodel *model = model_create(TWO "resources: {gpus: 1}");
    cluster_set_nodes(model->cluster, 1, 1);
    model->extras.suspected_nodes = (struct texts){(char *[]){"node1"}, 1};
    model_run(model, 10);
    assert_int_equal(model->pods[1].avoidance.shunned, 1);
    model_run(model, 100);
    assert_true(model->pods[1].exists && !model->pods[1].avoidance.shunned && model->pods_deleted == 1);
    cluster_set_nodes(model->cluster, 2, 1);
    model_run(model, 5);
    assert_shows(model, "Running", "", "");
    assert_false(model->job.status.controller.shuns_none);
}

static void no_pod_is_told_to_keep_off_a_node_that_is_gone(void **state) {
    automodel *model = model_running_on(2, 1, TWO "excludeNodes: [node4]");
    crash(model, 1, ECC_ERROR);
    assert_int_equal(model->job.status.controller.barred_nodes.count, 2);
    model->extras.nodes.items = &(struct node_offer){"node1", .resources = "{}"};
    model->extras.nodes.count = 1;
    model->cluster->nodes[1].gpus = 0;
    model_run(model, 5);
    assert_true(model->pods[1].exists && !model->pods[1].avoidance.barred &&
                !model->pods[1].avoidance.shunned);
    assert_int_equal(model->job.status.controller.barred_nodes.count, 0);
}

static void one_error_does_not_part_a_pod_from_its_checkpoints_in_a_host_path(void **state) {
    automodel *model = model_running_on(3, 1, "learners: 2, results: {hostPath: {path: /r}}");
    model->job.status.checkpoint.generation = 3;
    crash(model, 1, ADAPTER_ERROR);
    assert_first_attempt(model, "NetworkFault", "restarts there, at no cost, since its checkpoints");
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->pods_deleted, 0);
    model->job.status.checkpoint.generation = 3;
    crash(model, 1, ADAPTER_ERROR);
    assert_avoids(model, "node2 NetworkFault");
    assert_true(model->job.status.attempt == 3 && model->job.status.restarts == 0);
}

static void an_edit_of_exclude_nodes_moves_a_pod_and_counts_as_nothing(void **state) {
    automodel *model = model_running_on(3, 1, TWO);
    texts_append(&model->job.excluded_nodes, "node9");
    model_run(model, 1);
    assert_int_equal(model->job.status.attempt, 1);
    texts_append(&model->job.excluded_nodes, "node2");
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    assert_first_attempt(model, "SpecChanged", "excludeNodes");
    assert_string_equal(node_of(model, 1), "node3");
    assert_true(model->pods_deleted == 1 && model->job.status.disruptions + model->job.status.restarts == 0);
}

static void a_node_that_keeps_failing_first_is_left_and_its_retries_come_back(void **state) {
    for (int is_suspect = 0; is_suspect < 2; is_suspect++) {
        automodel *model = model_running_on(3, 1, RETRIES);
        for (int strikes = 3 - is_suspect; strikes > 0; strikes--) {
            assert_avoids(model, "");
            crash(model, 1, is_suspect ? LAUNCH_ERROR : NULL);
        }
        assert_avoids(model, "node2 NodeSuspected");
        assert_string_equal(node_of(model, 1), "node3");
        assert_int_equal(model->job.status.restarts, 3 - is_suspect);
        model_run(model, 600);
        assert_int_equal(model->job.status.restarts, 0);
        assert_avoids(model, "node2 NodeSuspected");
    }
}

static void a_failure_that_follows_the_job_clears_the_node_and_costs_no_extra_attempt(void **state) {
    automodel *model = model_running_on(3, 1, TWO "backoffLimit: 8");
    for (int attempt = 1; attempt <= 4; attempt++) {
        model_run(model, 700); // longer than the least proof
        crash(model, 1, "RuntimeError: shapes cannot be multiplied");
        assert_avoids(model, attempt == 3 ? "node2 NodeSuspected" : "");
    }
    assert_contains(model->job.status.failure.message, "counts as the job's own");
    for (int attempt = 5; attempt <= 9; attempt++)
        crash(model, 1, "RuntimeError: shapes cannot be multiplied");
    assert_shows(model, "Failed", "CommandFailed", "shapes");
    assert_true(model->job.status.attempt == 9 && model->pods_deleted == 1);
}

static void no_pod_moves_for_a_mistake_in_the_script_or_away_from_its_results(void **state) {
    for (int way = 0; way < 3; way++) {
        automodel *model = model_running_on(
            3, 1, way == 2 ? "learners: 2, backoffLimit: 5, results: {hostPath: {path: /r}}" : RETRIES);
        for (int attempt = 1; attempt <= 6; attempt++) {
            const char *error = way == 0 ? USER_ERROR : "RuntimeError: no";
            fail_with(model, 1, error);
            crash(model, 0, way == 1 ? error : ECHO_ERROR);
        }
        assert_shows(model, "Failed", "CommandFailed", "");
        assert_int_equal(model->pods_deleted, 0);
    }
}

// It saves each time, so that no limit on disruptions is what ends it.
static void fail_everywhere(struct model *model) {
    for (int tries = 0; tries < 40 && !job_is_finished(&model->job); tries++) {
        model->processes[0].report.checkpoint_time = model->cluster->now;
        model_run(model, 1);
        fail_with(model, 0, ECC_ERROR);
        crash(model, 1, ECC_ERROR);
        model_run(model, 60);
    }
}

static void a_job_that_prints_hardware_errors_everywhere_ends_and_clears_its_nodes(void **state) {
    for (size_t nodes = 1; nodes <= MODEL_NODES; nodes++) {
        automodel *model = model_running_on(nodes, 2, TWO "backoffLimit: 1");
        fail_everywhere(model);
        assert_shows(model, "Failed", "CommandFailed", "counts as the job's own");
        assert_avoids(model, "");
        assert_int_equal(model->job.status.restarts, 1);
        assert_int_equal(model->job.status.disruptions, nodes == 1 ? 11 : 2);
    }
}

static void faults_with_training_between_them_are_each_free(void **state) {
    automodel *model = model_running_on(4, 1, "results: {pvc: {claimName: models}}");
    for (int fault = 1; fault <= 3; fault++) {
        model->processes[0].report.step = INT64_C(100) * fault;
        model_run(model, 700);
        crash(model, 0, ECC_ERROR);
    }
    assert_shows(model, "Running", "", "");
    assert_avoids(model, "node1 HardwareFault, node2 HardwareFault, node3 HardwareFault");
}

static void but_not_if_the_job_gets_no_further(void **state) {
    automodel *model = model_running_on(4, 1, "results: {pvc: {claimName: models}}");
    for (int fault = 1; fault <= 3; fault++) {
        model->processes[0].report.step = 100;
        model_run(model, 700);
        crash(model, 0, ECC_ERROR);
    }
    assert_shows(model, "Failed", "CommandFailed", "ECC");
}

static void a_guess_is_given_up_when_no_other_node_takes_the_pod(void **state) {
    for (size_t nodes = 1; nodes <= 2; nodes++) {
        automodel *model = model_running_on(nodes, nodes == 1 ? 2 : 1, TWO);
        crash(model, 0, ECC_ERROR);
        model_run(model, nodes == 1 ? 1 : 800); // the other is busy, and may not stay so
        assert_shows(model, "Restarting", "Unschedulable", "keeps off node1");
        model_run(model, nodes == 1 ? 20 : 100);
        assert_shows(model, "Running", "", "");
        assert_contains(model_warning(model, "NoOtherNode"), "node1");
        assert_int_equal(model->job.status.restarts, 0);
    }
}

static void a_node_that_an_administrator_clears_is_used_again(void **state) {
    automodel *model = model_running_on(2, 1, TWO);
    crash(model, 1, ECC_ERROR);
    model->extras.cleared_nodes = (struct texts){(char *[]){"node2"}, 1};
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    assert_avoids(model, "");
}

static void a_node_is_used_again_once_it_has_been_rebooted(void **state) {
    automodel *model = model_running_on(2, 1, TWO);
    char gpus[] = "{\"nvidia.com/gpu\":\"1\"}";
    struct node_offer nodes[] = {{"node1", .resources = gpus, .boot_id = "a"},
                                 {"node2", .resources = gpus, .boot_id = "b"}};
    model->extras.nodes = (__typeof__(model->extras.nodes)){nodes, COUNT_OF(nodes)};
    for (int round = 0; round < 2; round++) {
        crash(model, 1, ECC_ERROR);
        nodes[0].boot_id = round ? "c" : "d";
        model_run(model, 10);
        assert_shows(model, "Restarting", "Unschedulable", "keeps off node2");
        nodes[1].boot_id = round ? "e" : "f";
        model_run(model, 2);
        assert_shows(model, "Running", "", "");
        assert_true(model->job.status.avoided_nodes.items->has_rebooted);
    }
    assert_int_equal(model->job.status.warnings.count, 0);
    assert_int_equal(model->job.status.restarts, 0);
}

static void a_pod_with_a_node_name_stays(void **state) {
    automodel *model = model_running(TWO "podTemplate: {spec: {nodeName: node1}}");
    model->cluster->nodes[0].signal.evidence = "Xid 79";
    model_run(model, 10);
    assert_int_equal(model->job.status.attempt, 1);
    crash(model, 1, LAUNCH_ERROR);
    assert_first_attempt(model, "NodeUnhealthy", "");
    model->cluster->nodes[0].signal.evidence = NULL;
    crash(model, 1, ECC_ERROR);
    assert_contains(model->job.status.attempts.items[1].message, "restarts there");
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->pods_deleted, 0);
}

static void an_mpi_leaders_node_is_not_blamed_for_what_its_ranks_print(void **state) {
    automodel *model = model_running_on(3, 1, RETRIES "framework: {launcher: MPI}");
    for (int attempt = 1; attempt <= 4; attempt++) {
        fail_with(model, 0, attempt == 1 ? ECC_ERROR : LAUNCH_ERROR);
        model_run(model, 20);
    }
    assert_first_attempt(model, "HardwareFault", "does not tell its node");
    assert_null(model->job.status.attempts.items->node);
    assert_true(model->job.status.restarts == 3 && model->pods_deleted == 0);
}

static void a_job_whose_nodes_kueue_has_chosen_queues_again(void **state) {
    automodel *model = model_create_with(TWO "resources: {gpus: 1}", MODEL_KUEUE, MODEL_KUEUE_LABEL);
    cluster_set_nodes(model->cluster, 3, 1);
    model_run(model, 1);
    text_replace(&model->job.status.controller.admission.placement,
                 "{\"learner\": {\"spec\": {\"schedulingGates\": []}}}");
    autofree char *first = text_copy(json_text_at(model->workload, "metadata.uid"));
    model->kueue_is_full = true;
    crash(model, 1, ECC_ERROR);
    assert_shows(model, "Queued", "WaitingForKueue", "");
    assert_false(model->pods[0].exists || text_equal(first, json_text_at(model->workload, "metadata.uid")));
    assert_true(texts_contain(&model->job.status.controller.barred_nodes, "node2"));
    text_replace(&first, json_text_at(model->workload, "metadata.uid"));
    model_run(model, 900);
    assert_false(text_equal(first, json_text_at(model->workload, "metadata.uid")));
    assert_int_equal(model->job.status.controller.barred_nodes.count, 0);
    model->kueue_is_full = false;
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hardware_or_network_error_moves_only_its_pod),
        cmocka_unit_test(the_cause_is_blamed_though_its_echo_exits_first),
        cmocka_unit_test(and_though_it_hangs_until_it_is_stopped),
        cmocka_unit_test(a_users_error_is_charged_and_quoted_whatever_its_peers_say),
        cmocka_unit_test(an_echo_with_no_cause_is_charged_in_the_end),
        cmocka_unit_test(a_nodes_signal_ends_the_attempt_with_no_error_at_all),
        cmocka_unit_test(so_does_an_unhealthy_device),
        cmocka_unit_test(a_suspect_error_waits_a_moment_for_the_nodes_signal),
        cmocka_unit_test(a_signal_takes_nothing_from_a_learner_that_has_succeeded),
        cmocka_unit_test(new_pods_wait_for_a_signal_to_pass_and_say_so),
        cmocka_unit_test(a_suspected_node_is_used_only_for_lack_of_others),
        cmocka_unit_test(a_pod_that_finds_no_room_is_made_again_with_no_preference),
        cmocka_unit_test(no_pod_is_told_to_keep_off_a_node_that_is_gone),
        cmocka_unit_test(one_error_does_not_part_a_pod_from_its_checkpoints_in_a_host_path),
        cmocka_unit_test(an_edit_of_exclude_nodes_moves_a_pod_and_counts_as_nothing),
        cmocka_unit_test(a_node_that_keeps_failing_first_is_left_and_its_retries_come_back),
        cmocka_unit_test(a_failure_that_follows_the_job_clears_the_node_and_costs_no_extra_attempt),
        cmocka_unit_test(no_pod_moves_for_a_mistake_in_the_script_or_away_from_its_results),
        cmocka_unit_test(a_job_that_prints_hardware_errors_everywhere_ends_and_clears_its_nodes),
        cmocka_unit_test(faults_with_training_between_them_are_each_free),
        cmocka_unit_test(but_not_if_the_job_gets_no_further),
        cmocka_unit_test(a_guess_is_given_up_when_no_other_node_takes_the_pod),
        cmocka_unit_test(a_node_that_an_administrator_clears_is_used_again),
        cmocka_unit_test(a_node_is_used_again_once_it_has_been_rebooted),
        cmocka_unit_test(a_pod_with_a_node_name_stays),
        cmocka_unit_test(an_mpi_leaders_node_is_not_blamed_for_what_its_ranks_print),
        cmocka_unit_test(a_job_whose_nodes_kueue_has_chosen_queues_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
