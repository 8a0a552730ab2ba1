// Who is blamed when the evidence is late, missing or misleading.
#include "model.h"

static const struct ending killed_for_memory = {.exit_code = 137, .signal = 9, .out_of_memory = true};

static void a_kill_for_memory_with_no_limit_names_the_node(void **state) {
    automodel *model = model_running(TWO);
    model_exit(model, 0, killed_for_memory);
    model_run(model, 1);
    assert_shows(model, "Failed", "OutOfMemory", "node node1");
}

static void a_kill_for_memory_that_is_reported_after_its_echo_takes_the_blame(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].hangs = true;
    model_exit(model, 0, (struct ending){.exit_code = 1});
    model_run(model, 1);
    assert_shows(model, "Storing", "CommandFailed", "");
    model->processes[1].hangs = false;
    model_exit(model, 1, killed_for_memory);
    model_run(model, 1);
    assert_shows(model, "Failed", "OutOfMemory", "-1 was killed");
    assert_first_attempt(model, "OutOfMemory", "");
    assert_int_equal(model->job.status.failure.exit_code, 137);
}

static void a_container_that_dies_for_no_known_reason_is_charged_in_the_end(void **state) {
    automodel *model = model_running(TWO);
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true});
    model_run(model, 10);
    assert_shows(model, "Running", "ContainerDied", "Waiting for the kubelet");
    model_run(model, 10);
    assert_shows(model, "Failed", "ContainerDied", "kubectl logs --previous");
}

static void a_pod_that_kubernetes_collects_was_lost_with_its_node(void **state) {
    automodel *model = model_running(TWO);
    model_delete_pod(model, 1, "DeletionByPodGC");
    model_run(model, 5);
    assert_first_attempt(model, "NodeLost", "node1");
    assert_true(model->job.status.attempt == 2 && model->job.status.restarts == 0);
}

static void a_peer_that_never_answers_again_holds_up_the_restart_only_so_long(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].is_unreachable = true;
    model_exit(model, 0, (struct ending){.exit_code = 1});
    model_run(model, 230);
    assert_shows(model, "Running", "HelperUnreachable", "has not answered since");
    model_run(model, 200);
    assert_first_attempt(model, "HelperUnreachable", "never answered again");
    assert_shows(model, "Running", "", "");
    assert_true(model->job.status.disruptions == 1 && model->pods_deleted == 1);
}

static void a_stall_is_not_judged_on_old_reports(void **state) {
    automodel *model = model_running(TWO "stallTimeoutSeconds: 60");
    model->processes[1].is_unreachable = true;
    model_run(model, 100);
    assert_shows(model, "Running", "HelperUnreachable", "");
    model->processes[1].is_unreachable = false;
    model_run(model, 1);
    assert_shows(model, "Failed", "Stalled", "");
}

static void a_stall_is_blamed_on_a_learner_that_has_not_finished(void **state) {
    automodel *model = model_running(TWO "stallTimeoutSeconds: 60");
    model_exit(model, 0, (struct ending){0});
    model_run(model, 65);
    assert_shows(model, "Failed", "Stalled", "");
    assert_true(text_ends_with(model->job.status.failure.pod, "-1"));
}

static void but_on_none_of_several_that_are_all_quiet(void **state) {
    automodel *model = model_running(TWO "stallTimeoutSeconds: 60");
    model_run(model, 65);
    assert_shows(model, "Failed", "Stalled", "");
    assert_null(model->job.status.failure.pod);
    assert_null(model->job.status.attempts.items->node);
}

static void the_first_exit_counts_whatever_the_nodes_clocks_say(void **state) {
    for (int way = 0; way < 4; way++) {
        automodel *model = model_create(TWO "backoffLimit: 5, fatalExitCodes: [3]");
        model->clock_skews[way % 2] = way % 2 ? SECONDS(90) : -SECONDS(90);
        model_run(model, 1);
        model_exit(model, 1, (struct ending){.exit_code = 3});
        model->cluster->now += 20;
        model_exit(model, 0, (struct ending){.exit_code = 1});
        if (way >= 2) { // the operator hears of both at once, and of the echo first
            model->cluster->now += SECONDS(600);
            model_restart_operator(model);
        }
        model_run(model, 5);
        assert_shows(model, "Failed", "CommandFailed", "-1 exited with code 3");
    }
}

static void a_node_whose_clock_is_behind_is_still_known_to_have_restarted(void **state) {
    automodel *model = model_running(TWO);
    model->clock_skews[1] = -SECONDS(90);
    model->pods[1].death_reason = "Unknown";
    model->pods[1].death_time = model->cluster->now - SECONDS(90);
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true});
    model_run(model, 20);
    assert_first_attempt(model, "NodeLost", "restarted");
}

static void nor_does_it_cut_the_time_that_an_attempt_has_run(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    model->clock_skews[1] = -SECONDS(200);
    model_run(model, 100);
    model_exit(model, 1, (struct ending){.exit_code = 3});
    model_run(model, 1);
    assert_in_range(model->job.status.controller.active_seconds, 100, 102);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_for_memory_with_no_limit_names_the_node),
        cmocka_unit_test(a_kill_for_memory_that_is_reported_after_its_echo_takes_the_blame),
        cmocka_unit_test(a_container_that_dies_for_no_known_reason_is_charged_in_the_end),
        cmocka_unit_test(a_pod_that_kubernetes_collects_was_lost_with_its_node),
        cmocka_unit_test(a_peer_that_never_answers_again_holds_up_the_restart_only_so_long),
        cmocka_unit_test(a_stall_is_not_judged_on_old_reports),
        cmocka_unit_test(a_stall_is_blamed_on_a_learner_that_has_not_finished),
        cmocka_unit_test(but_on_none_of_several_that_are_all_quiet),
        cmocka_unit_test(the_first_exit_counts_whatever_the_nodes_clocks_say),
        cmocka_unit_test(a_node_whose_clock_is_behind_is_still_known_to_have_restarted),
        cmocka_unit_test(nor_does_it_cut_the_time_that_an_attempt_has_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
