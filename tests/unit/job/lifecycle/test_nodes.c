// What kubelets do that shows late in a pod's status, briefly, or not at all.
#include "model.h"

#include <string.h>

#define OVER_LIMIT "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."

// The pod is replaced before any plan sees its end.
static void evict(struct model *model, const char *reason, const char *words) {
    model->pods[1].is_terminal = true;
    model->pods[1].disruption = reason;
    model->pods[1].disruption_message = words;
    model_refresh_pods(model);
    model_remove_pod(model, 1);
    model_run(model, 1);
}

static void a_peer_that_crashes_while_a_node_stops_a_pod_is_not_blamed(void **state) {
    automodel *model = model_running(TWO);
    model->processes[0].agent.status.after_stop = true;
    model_exit(model, 1, (struct ending){.exit_code = 1});
    model_run(model, 25);
    assert_shows(model, "Running", "ContainerStopped", "");
    model->processes[0].was_signalled = true;
    model_run(model, 1);
    model->pods[0].is_terminal = true;
    model->pods[0].disruption = "TerminationByKubelet";
    model_refresh_pods(model);
    model_reconcile(model, 100);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
    assert_string_equal(model->job.status.attempts.items->reason, "Evicted");
    assert_true(model->job.status.disruptions == 1 && model->job.status.restarts == 0);
}

static void a_pod_that_falls_before_its_attempt_is_named(void **state) {
    automodel *model = model_create(TWO);
    model->fate[1].waiting_reason = "ContainerCreating";
    model_run(model, 1);
    evict(model, "UnexpectedAdmissionError", "no healthy devices");
    assert_shows(model, "Pending", "PodRejected", "");
    assert_contains(model->job.status.message, "no healthy devices");
    evict(model, "Evicted", OVER_LIMIT);
    assert_shows(model, "Failed", "OutOfDisk", "");
}

static void an_eviction_for_disk_is_charged_though_the_pod_is_already_replaced(void **state) {
    automodel *model = model_running(TWO);
    model->job.backoff_limit = 1;
    evict(model, "Evicted", OVER_LIMIT);
    assert_shows(model, "Running", "", "");
    assert_true(model->job.status.restarts == 1 && model->job.status.disruptions == 0);
}

static void a_pod_that_cannot_be_killed_is_named_and_then_forced(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].hangs = true;
    model_delete_pod(model, 1, NULL);
    model_run(model, 90);
    assert_shows(model, "Restarting", "PodStuck", "");
    model_run(model, 95);
    assert_shows(model, "Running", "", "");
}

static void a_container_that_the_runtime_lost_is_a_lost_node(void **state) {
    automodel *model = model_running(TWO);
    model->pods[1].death_reason = "ContainerStatusUnknown";
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true});
    model_run(model, 20);
    assert_string_equal(model->job.status.attempts.items->reason, "NodeLost");
}

static void a_silent_helper_is_judged_from_its_start_and_by_its_last_death(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].is_unreachable = true;
    model->pods[1].up_time = model->cluster->now + SECONDS(60);
    model_run(model, 65);
    assert_shows(model, "Running", "", "");
    model_run(model, 10);
    assert_shows(model, "Running", "HelperUnreachable", "");
    model->pods[1].helper_is_dead = true;
    model_run(model, 1);
    assert_shows(model, "Running", "HelperOutOfMemory", "");
}

static void a_job_that_is_being_deleted_loses_its_pod_on_a_dead_node(void **state) {
    automodel *model = model_running(TWO);
    model_kill_node(model, 1);
    model->job.meta.deletion_time = model->cluster->now;
    model->sets[0].exists = false;
    model_run(model, 130);
    assert_false(model->pods[0].exists || model->pods[1].exists);
}

static void a_new_operator_calls_a_tainted_pod_before_it_forces_it(void **state) {
    automodel *model = model_running(TWO);
    model_delete_pod(model, 1, "DeletionByTaintManager");
    model_restart_operator(model);
    model_reconcile(model, 100);
    assert_true(model->pods[1].exists);
}

static void a_job_whose_service_is_refused_holds_no_pods(void **state) {
    automodel *model = model_create(TWO);
    model_reconcile(model, 100);
    model_refresh_sets(model);
    model->has_child[0] = false;
    model->refusal = (struct refusal){403, "Service", "job", "exceeded quota: services"};
    model_reconcile(model, 100);
    assert_shows(model, "Pending", "QuotaExceeded", "");
    assert_false(model->sets[0].exists);
}

static void half_placed_pods_go_back_whatever_else_is_wrong(void **state) {
    automodel *model = model_create(TWO);
    model->trouble[0] = (struct trouble){REASON_STORE_UNAVAILABLE, "down"};
    model->fate[1].unschedulable = "2 Insufficient nvidia.com/gpu.";
    model_run(model, 151);
    assert_true(texts_contain(&model->events, "PartlyPlaced"));
}

static void pods_that_the_garbage_collector_misses_do_not_block_a_resumed_job(void **state) {
    automodel *model = model_running(TWO);
    model->collector_is_blind = true;
    model->job.suspend = true;
    model_run(model, 2);
    assert_shows(model, "Suspended", "Suspended", "");
    assert_true(model->pods[0].exists && !model->pods[0].deletion_time);

    model->job.suspend = false;
    model_run(model, 10);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);

    model_exit_all(model, 0);
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
    assert_false(model->pods[0].exists || model->pods[1].exists);
}

static void nor_do_those_that_a_lagging_controller_makes_for_an_earlier_set(void **state) {
    automodel *model = model_running(TWO);
    model->collector_is_blind = true;
    model_run(model, 60);
    model_remove_pod(model, 1);
    model_advance_pod(model, 1);
    memcpy(model->pods[1].set_uid, "earlier", sizeof "earlier");
    model_run(model, 10);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);
}

static void nor_do_they_keep_the_gpus_of_a_job_that_gave_its_pods_back(void **state) {
    automodel *model = model_create_with(TWO, "placementTimeoutSeconds: 8", "");
    model->collector_is_blind = true;
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model_run(model, 17);
    assert_shows(model, "Queued", "PartlyPlaced", "");
    assert_false(model->pods[0].exists);
}

static void nor_do_they_hold_up_the_store_pod(void **state) {
    automodel *model = model_running(WORKSPACE);
    model->collector_is_blind = true;
    model_exit_all(model, 0);
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
}

static void orphaned_pods_end_with_their_job(void **state) {
    automodel *model = model_running(TWO);
    model->pods[1].set_uid[0] = '\0';
    model_exit_all(model, 0);
    model_run(model, 1);
    assert_false(model->pods[1].exists);
    assert_true(model->revision_sweeps > 0);
}

static void revisions_are_deleted_only_with_a_set_that_may_return(void **state) {
    automodel *suspended = model_running(TWO);
    suspended->job.suspend = true;
    model_run(suspended, 10);
    assert_int_equal(suspended->revision_sweeps, 1);

    automodel *completed = model_running(WORKSPACE);
    model_exit_all(completed, 0);
    model_run(completed, 10);
    assert_shows(completed, "Completed", "", "");
    assert_int_equal(completed->revision_sweeps, 0);
}

static void a_pod_whose_set_is_not_in_the_cache_yet_is_left_alone(void **state) {
    automodel *model = model_create(TWO "roles: [{name: ps}]");
    model_reconcile(model, 100);
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        model_advance_pod(model, slot);
    model_refresh_pods(model);
    model_refresh_sets(model);
    model->cached_sets[1].exists = false;
    model->cluster->now += SECONDS(60);
    model_reconcile(model, 100);
    assert_true(model->pods[2].exists && model->pods_deleted == 0);
}

static void a_container_that_backs_off_after_a_crash_gets_a_new_pod(void **state) {
    automodel *model = model_running(TWO "backoffLimit: 1");
    model_exit(model, 1, (struct ending){.exit_code = 137, .container_died = true, .out_of_memory = true});
    model->pods[1].waiting_reason = "CrashLoopBackOff";
    model->loads_are_slow = true;
    model_advance_pod(model, 1); // it stores its files
    model->processes[1].agent.absent_since = model->cluster->now;
    model_run(model, 1);
    assert_int_equal(model->pods_deleted, 1);
    model->loads_are_slow = false;
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

static void a_helper_that_runs_out_of_memory_while_loading_is_named(void **state) {
    automodel *model = model_create(TWO);
    model->loads_are_slow = true;
    model_run(model, 1);
    model->pods[1].helper_is_dead = true;
    model_run(model, 1);
    assert_shows(model, "Pending", "HelperOutOfMemory", "helper.resources.memory");
}

static void a_set_that_makes_no_pod_and_gives_no_reason_is_named(void **state) {
    automodel *fresh = model_create("");
    automodel *restarting = model_running("");
    fresh->sets_are_idle = restarting->sets_are_idle = true;
    model_remove_pod(restarting, 0);
    model_run(fresh, 290);
    model_run(restarting, 290);
    assert_shows(fresh, "Pending", "PodsStarting", "");
    assert_shows(restarting, "Restarting", "PodDeleted", "");
    model_run(fresh, 600);
    model_run(restarting, 20);
    assert_shows(fresh, "Pending", "PodMissing", "scaled down");
    assert_shows(restarting, "Restarting", "PodMissing", "");
    assert_int_equal(fresh->events.count, 1);
    fresh->sets_are_idle = false;
    model_run(fresh, 1);
    assert_shows(fresh, "Running", "", "");
}

static void a_pod_that_is_missing_for_a_moment_costs_no_other(void **state) {
    automodel *model = model_create(TWO);
    model->loads_are_slow = true;
    model_run(model, 400);
    model->sets_are_idle = true;
    model_remove_pod(model, 1);
    model_run(model, 5);
    assert_shows(model, "Pending", "PodsStarting", "");
    assert_true(model->pods[0].exists && !model->pods[0].deletion_time);
}

static void pods_that_cannot_restart_are_given_back_and_tried_again(void **state) {
    automodel *model = model_running(TWO);
    model->fate[1] = (struct pod_object){.waiting_reason = "CreateContainerConfigError",
                                         .waiting_message = "secret \"keys\" not found"};
    model_remove_pod(model, 1);
    model_run(model, 1795);
    assert_shows(model, "Restarting", "SecretMissing", "keys");
    assert_true(model->pods[0].exists);
    model_run(model, 10);
    assert_shows(model, "Queued", "SecretMissing", "idle for 30 minutes");
    assert_false(model->pods[0].exists || model->job.status.controller.admission.is_granted);
    model->fate[1] = (struct pod_object){0};
    model_run(model, 15);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);
}

static void a_long_init_container_is_named_and_left_to_finish(void **state) {
    automodel *model = model_create("");
    model->loads_are_slow = true;
    model_run(model, 1);
    model->pods[0].init_container = "wait-for-db";
    model_run(model, 15);
    assert_shows(model, "Pending", "PodsStarting", "The pods are starting");
    model_run(model, 4000);
    assert_shows(model, "Pending", "PodsStarting", "init container wait-for-db");
    assert_int_equal(model->pods_deleted, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_is_missing_for_a_moment_costs_no_other),
        cmocka_unit_test(pods_that_cannot_restart_are_given_back_and_tried_again),
        cmocka_unit_test(a_long_init_container_is_named_and_left_to_finish),
        cmocka_unit_test(a_peer_that_crashes_while_a_node_stops_a_pod_is_not_blamed),
        cmocka_unit_test(a_pod_that_falls_before_its_attempt_is_named),
        cmocka_unit_test(an_eviction_for_disk_is_charged_though_the_pod_is_already_replaced),
        cmocka_unit_test(a_pod_that_cannot_be_killed_is_named_and_then_forced),
        cmocka_unit_test(a_container_that_the_runtime_lost_is_a_lost_node),
        cmocka_unit_test(a_silent_helper_is_judged_from_its_start_and_by_its_last_death),
        cmocka_unit_test(a_job_that_is_being_deleted_loses_its_pod_on_a_dead_node),
        cmocka_unit_test(a_new_operator_calls_a_tainted_pod_before_it_forces_it),
        cmocka_unit_test(a_job_whose_service_is_refused_holds_no_pods),
        cmocka_unit_test(pods_that_the_garbage_collector_misses_do_not_block_a_resumed_job),
        cmocka_unit_test(half_placed_pods_go_back_whatever_else_is_wrong),
        cmocka_unit_test(nor_do_those_that_a_lagging_controller_makes_for_an_earlier_set),
        cmocka_unit_test(nor_do_they_keep_the_gpus_of_a_job_that_gave_its_pods_back),
        cmocka_unit_test(nor_do_they_hold_up_the_store_pod),
        cmocka_unit_test(orphaned_pods_end_with_their_job),
        cmocka_unit_test(revisions_are_deleted_only_with_a_set_that_may_return),
        cmocka_unit_test(a_pod_whose_set_is_not_in_the_cache_yet_is_left_alone),
        cmocka_unit_test(a_container_that_backs_off_after_a_crash_gets_a_new_pod),
        cmocka_unit_test(a_helper_that_runs_out_of_memory_while_loading_is_named),
        cmocka_unit_test(a_set_that_makes_no_pod_and_gives_no_reason_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
