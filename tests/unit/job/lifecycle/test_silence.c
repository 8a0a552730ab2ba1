// Every wait for a helper that cannot be reached has an end, also while its node is Ready.
#include "model.h"

#define HOUR 3600

static void keep_talking(struct model *model, size_t slot, int minutes) {
    for (; minutes > 0; minutes--) {
        model->processes[slot].last_output = model->cluster->now;
        model_run(model, 60);
    }
}

static void a_silent_helper_holds_up_the_stall_timeout_only_so_long(void **state) {
    for (int way = 0; way < 3; way++) {
        automodel *model = model_running(TWO "stallTimeoutSeconds: 100");
        model->processes[1].is_unreachable = true;
        model->processes[0].is_unreachable = way == 1;
        if (way == 2) // so that there is no report of that pod at all
            model_restart_operator(model);
        model_run(model, 330);
        assert_shows(model, "Running", "HelperUnreachable", "");
        model_run(model, 20);
        assert_first_attempt(model, "HelperUnreachable", "stallTimeoutSeconds");
        model_run(model, 160);
        assert_shows(model, "Running", "", "");
        assert_true(model->job.status.disruptions == 1 && model->job.status.restarts == 0);
    }
}

static void training_that_another_learner_shows_is_not_interrupted(void **state) {
    automodel *model = model_running(TWO "stallTimeoutSeconds: 100");
    model->processes[1].is_unreachable = true;
    keep_talking(model, 0, 150);
    assert_shows(model, "Running", "HelperUnreachable", "");
    assert_int_equal(model->job.status.attempt, 1);
}

static void a_learner_that_finishes_unheard_is_found_to_have_finished(void **state) {
    for (int was_heard_to_end = 0; was_heard_to_end < 2; was_heard_to_end++) {
        automodel *model = model_running(TWO);
        model->processes[1].is_unreachable = !was_heard_to_end;
        model->processes[1].holds_results = true;
        model_exit_all(model, 0);
        model_run(model, 1);
        model->processes[1].is_unreachable = true;
        model->processes[1].holds_results = false;
        model_run(model, HOUR + 300);
        assert_shows(model, "Completed", "", "");
        assert_int_equal(model->job.status.attempt, 1);
    }
}

static void the_output_of_workers_says_nothing_of_a_silent_leader(void **state) {
    automodel *model = model_running(TWO "completeOn: Leader");
    model->processes[0].is_unreachable = true;
    keep_talking(model, 1, 61);
    assert_first_attempt(model, "HelperUnreachable", "");
}

static void a_silent_worker_costs_nothing_once_the_leader_has_succeeded(void **state) {
    automodel *model = model_running(TWO "completeOn: Leader");
    model->processes[0].holds_results = model->processes[1].is_unreachable = true;
    model_exit(model, 0, (struct ending){0});
    model_run(model, 2 * HOUR);
    assert_string_equal(model->job.status.phase, "Storing");
    assert_int_equal(model->job.status.disruptions, 0);
}

static void a_pod_that_has_lost_its_address_is_silent_too(void **state) {
    automodel *model = model_running(TWO);
    model->fate[1].waiting_reason = "ContainerCreating";
    model->pods[1].is_up = false;
    model_run(model, 60);
    assert_shows(model, "Running", "HelperUnreachable", "no address");
    model_run(model, HOUR);
    assert_first_attempt(model, "HelperUnreachable", "");
}

static void a_pod_that_falls_silent_while_its_node_stops_it_is_not_awaited_for_ever(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].agent.status.after_stop = true;
    model_run(model, 1);
    model->processes[1].is_unreachable = true;
    model_run(model, 230);
    assert_shows(model, "Running", "ContainerStopped", "");
    model_run(model, 200);
    assert_first_attempt(model, "HelperUnreachable", "");
    assert_shows(model, "Running", "", "");
}

static void a_helper_that_comes_and_goes_gives_a_hung_command_no_more_time(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].hangs = model->job.suspend = true;
    for (int turn = 0; turn < 4; turn++) {
        model->processes[1].is_unreachable = turn % 2;
        model_run(model, 40);
    }
    assert_int_equal(model->pods_deleted, 1);
}

static void a_silent_load_pod_gives_the_jobs_place_up(void **state) {
    automodel *model = model_create(WORKSPACE);
    model->loads_are_slow = true;
    model_run(model, 5);
    model->processes[LOAD_POD].is_unreachable = true;
    model->loads_are_slow = false;
    model_run(model, HOUR + 5);
    assert_shows(model, "Queued", "HelperUnreachable", "");
    assert_false(model->job.status.controller.admission.is_granted);
    model_run(model, 15);
    assert_shows(model, "Running", "", "");
}

static struct model *with_a_silent_store_pod(void) {
    struct model *model = model_running(WORKSPACE);
    model->processes[STORE_POD].holds_results = true;
    model_exit_all(model, 0);
    model_run(model, 5);
    model->processes[STORE_POD].is_unreachable = true;
    model->processes[STORE_POD].holds_results = false;
    return model;
}

static void a_silent_store_pod_is_replaced(void **state) {
    automodel *model = with_a_silent_store_pod();
    model_run(model, HOUR - 5);
    assert_shows(model, "Storing", "HelperUnreachable", "");
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
}

static void and_if_that_never_helps_the_job_fails_and_keeps_its_workspace(void **state) {
    automodel *model = with_a_silent_store_pod();
    model->is_cut_off[STORE_POD] = true;
    model_run(model, 24 * HOUR);
    assert_string_equal(model->job.status.phase, "Storing");
    model_run(model, 3 * HOUR);
    assert_shows(model, "Failed", "StoreFailed", "cannot reach");
    assert_true(model->has_child[2] && !model->job.status.controller.admission.is_granted);
}

// Kubernetes notices a dead node after 50 s, and nodeLostSeconds is 60.
static void a_dead_node_is_waited_for_only_while_that_can_save_something(void **state) {
    enum { PEER_FAILS, STEPS_STOP, RESTARTS, PEER_TRAINS, HAS_SAVE, HAS_HOST_PATH, ALL_ARE_SILENT, CASES };
    for (int way = 0; way < CASES; way++) {
        automodel *model =
            model_running(way == HAS_HOST_PATH ? "learners: 3, results: {hostPath: {path: /a}}"
                                               : "learners: 3, results: {pvc: {claimName: models}}");
        model->processes[1].report.checkpoint.is_pending = way == HAS_SAVE;
        model_train(model, 5, 2);
        model_kill_node(model, 1);
        if (way == RESTARTS)
            model_delete_pod(model, 0, NULL);
        else if (way != STEPS_STOP && way != PEER_TRAINS)
            model_exit(model, 0, (struct ending){.exit_code = 1, .errors = ECHO_ERROR});
        model_run(model, 1);
        model->processes[0].is_unreachable = model->processes[2].is_unreachable = way == ALL_ARE_SILENT;
        for (int seconds = 0; seconds < 80; seconds++)
            if (way == PEER_TRAINS)
                model_train(model, 1, 1);
            else
                model_run(model, 1);
        assert_int_equal(model->processes[1].node_is_dead, way >= PEER_TRAINS);
        model->processes[0].is_unreachable = model->processes[2].is_unreachable = false;
        model_run(model, 45);
        assert_shows(model, "Running", "", "");
        assert_true(model->job.status.attempt == 2 && model->job.status.restarts == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dead_node_is_waited_for_only_while_that_can_save_something),
        cmocka_unit_test(a_silent_helper_holds_up_the_stall_timeout_only_so_long),
        cmocka_unit_test(training_that_another_learner_shows_is_not_interrupted),
        cmocka_unit_test(a_learner_that_finishes_unheard_is_found_to_have_finished),
        cmocka_unit_test(the_output_of_workers_says_nothing_of_a_silent_leader),
        cmocka_unit_test(a_silent_worker_costs_nothing_once_the_leader_has_succeeded),
        cmocka_unit_test(a_pod_that_has_lost_its_address_is_silent_too),
        cmocka_unit_test(a_pod_that_falls_silent_while_its_node_stops_it_is_not_awaited_for_ever),
        cmocka_unit_test(a_helper_that_comes_and_goes_gives_a_hung_command_no_more_time),
        cmocka_unit_test(a_silent_load_pod_gives_the_jobs_place_up),
        cmocka_unit_test(a_silent_store_pod_is_replaced),
        cmocka_unit_test(and_if_that_never_helps_the_job_fails_and_keeps_its_workspace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
