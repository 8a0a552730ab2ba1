// Which pods an attempt begins with, and when.
#include "model.h"

#define NO_ROOM "Insufficient nvidia.com/gpu."
#define ELASTIC "learners: 4, minLearners: 2, results: {pvc: {claimName: models}}, "
#define SPARE "learners: 2, spares: 1, results: {pvc: {claimName: models}}, "

static void a_job_that_sets_none_of_this_has_no_ranks_in_its_status(void **state) {
    automodel *model = model_running(TWO);
    const struct job_status *status = &model->job.status;
    assert_int_equal(status->attempts.items->learners, 2);
    assert_true(!status->attempts.items->ordinals && !status->size && !status->spares);
}

static void it_starts_with_the_pods_that_can_be_placed_and_says_why(void **state) {
    automodel *model = model_create(ELASTIC);
    model->fate[1].unschedulable = NO_ROOM;
    model_run(model, 1);
    assert_ranks(model, 1, "0,3,2");
    model_run(model, 1000);
    assert_shows(model, "Running", "BelowFullSize", "runs with 3 of its 4 learners. Pod job-");
    assert_contains(model->job.status.message, "has no node");
    assert_string_equal(model->job.status.learners, "3/4");
    assert_true(model->job.status.attempt == 1 && model->job.status.size == 3);
}

static void its_size_is_a_multiple(void **state) {
    automodel *model = model_create("learners: 5, minLearners: 1, learnersMultipleOf: 2");
    model->fate[3].unschedulable = NO_ROOM;
    model_run(model, 10);
    assert_ranks(model, 1, "0-1");
    assert_false(model->pods[4].exists);
}

static void below_its_minimum_it_waits_and_gives_its_pods_back(void **state) {
    automodel *model = model_create(ELASTIC);
    model->fate[0].unschedulable = model->fate[1].unschedulable = model->fate[3].unschedulable = NO_ROOM;
    model_run(model, 10);
    assert_shows(model, "Pending", "Unschedulable", "has no node");
    model_run(model, 150);
    assert_true(texts_contain(&model->events, "PartlyPlaced"));
    assert_int_equal(model->job.status.attempt, 0);
}

static void it_does_not_start_small_a_moment_before_the_rest_is_ready(void **state) {
    automodel *model = model_create(ELASTIC);
    model->fate[3].waiting_reason = "ContainerCreating";
    model_run(model, 60);
    assert_shows(model, "Pending", "PodsStarting", "");
    model->fate[3].waiting_reason = NULL;
    model_run(model, 1);
    assert_ranks(model, 1, "0-3");
}

static void a_pod_that_is_slow_or_stuck_holds_it_back_only_so_long(void **state) {
    automodel *slow = model_create(ELASTIC);
    slow->fate[3].waiting_reason = "ContainerCreating";
    model_run(slow, 125);
    assert_ranks(slow, 1, "0-2");
    automodel *stuck = model_create(ELASTIC);
    stuck->fate[3].waiting_reason = "ErrImagePull";
    model_run(stuck, 1);
    assert_ranks(stuck, 1, "0-2");
}

static void it_goes_on_at_once_without_a_lost_pod_and_the_others_keep_their_ranks(void **state) {
    automodel *model = model_running(ELASTIC);
    model->fate[1].waiting_reason = "ContainerCreating";
    model_remove_pod(model, 1);
    model_run(model, 0);
    assert_ranks(model, 2, "0,3,2");
    assert_int_equal(model->job.status.restarts, 0);
}

static void it_stays_off_a_bad_node_although_no_other_is_free(void **state) {
    automodel *model = model_running_on(2, 2, ELASTIC);
    size_t node = model->pods[1].node;
    model_exit(model, 1, (struct ending){.exit_code = 1, .errors = ECC_ERROR});
    model_run(model, 2000);
    assert_shows(model, "Running", "BelowFullSize", "2 of its 4");
    assert_int_equal(model->job.status.attempt, 2);
    for (size_t slot = 0; slot < 4; slot++)
        assert_false(model->pods[slot].scheduled_time && model->pods[slot].node == node);
}

static void after_its_own_failure_it_waits_for_a_pod_that_is_replaced(void **state) {
    automodel *model = model_running(ELASTIC "backoffLimit: 1");
    model_run(model, 5);
    model->processes[3].holds_results = true;
    model_exit(model, 3, (struct ending){.exit_code = 3});
    model_run(model, 5);
    model->fate[3].waiting_reason = "ContainerCreating";
    model_remove_pod(model, 3);
    model_run(model, 20);
    model->fate[3].waiting_reason = NULL;
    model_run(model, 1);
    assert_ranks(model, 2, "0-3");
}

static void a_container_that_its_command_has_killed_does_not_shrink_the_job(void **state) {
    automodel *model = model_running(ELASTIC "backoffLimit: 1");
    model_exit(model, 3, (struct ending){.exit_code = 137, .container_died = true, .out_of_memory = true});
    model_advance_pod(model, 3);
    model->processes[3].agent.absent_since = model->cluster->now;
    model->pods[3].waiting_reason = "CrashLoopBackOff";
    model_run(model, 100);
    assert_first_attempt(model, "OutOfMemory", "");
    assert_ranks(model, 2, "0-3");
}

static void a_spare_takes_a_lost_rank_at_once_and_a_new_one_is_made(void **state) {
    automodel *model = model_running(SPARE);
    model_run(model, 5);
    assert_string_equal(model->job.status.spares, "1/1");
    model->fate[0].waiting_reason = "ContainerCreating";
    model_remove_pod(model, 0);
    model_run(model, 0);
    assert_ranks(model, 2, "2,1");
    assert_true(model->processes[2].is_running);
    assert_string_equal(model->job.status.spares, "0/1");
    model->fate[0].waiting_reason = NULL;
    model_run(model, 5);
    assert_string_equal(model->job.status.spares, "1/1");
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_shows(model, "Completed", "", "");
    assert_ranks(model, 2, "2,1");
}

static void a_spare_is_told_of_each_generation_and_a_learner_is_not(void **state) {
    automodel *model = model_running(SPARE);
    model->generations.is_kept = true;
    model_save(model, 0, true);
    model_run(model, 15);
    assert_int_equal(callee_order(model_call_to(model, 2)->callee).generation, 1);
    assert_int_equal(callee_order(model_call_to(model, 2)->callee).learner, 0);
    assert_int_equal(callee_order(model_call_to(model, 1)->callee).generation, 0);
    assert_int_equal(callee_order(model_call_to(model, 1)->callee).learner, 2);
}

static void a_job_never_waits_for_a_spare_and_warns_of_one_that_cannot_start(void **state) {
    automodel *model = model_create(SPARE);
    model->fate[2].unschedulable = NO_ROOM;
    model_run(model, 0);
    assert_ranks(model, 1, "0-1");
    model_run(model, 4000);
    assert_shows(model, "Running", "", "");
    assert_contains(model_warning(model, "SpareUnavailable"), "0 of its 1 spares");
    model->fate[2].unschedulable = NULL;
    model_run(model, 5);
    assert_string_equal(model_warning(model, "SpareUnavailable"), "");
    assert_int_equal(model->job.status.attempt, 1);
}

static void a_spare_that_cannot_load_fails_nothing_and_is_replaced(void **state) {
    automodel *model = model_create(SPARE);
    model->trouble[2] = (struct trouble){REASON_LOAD_FAILED, "No such bucket.", true};
    model_run(model, 10);
    assert_contains(model_warning(model, "SpareUnavailable"), "No such bucket.");
    model->fate[1].unschedulable = NO_ROOM;
    model_remove_pod(model, 1);
    model_run(model, 10);
    assert_shows(model, "Restarting", "Unschedulable", "");
    model->fate[1].unschedulable = NULL;
    model->trouble[2] = (struct trouble){0};
    model_run(model, 400);
    assert_ranks(model, 2, "0-1");
    assert_string_equal(model->job.status.spares, "1/1");
}

static void a_fault_that_all_pods_have_fails_the_job(void **state) {
    automodel *model = model_create(ELASTIC "spares: 1");
    for (size_t slot = 0; slot < 5; slot++)
        model->trouble[slot] = (struct trouble){REASON_LOAD_FAILED, "No such bucket.", true};
    model_run(model, 10);
    assert_shows(model, "Failed", "LoadFailed", "No such bucket.");
}

static void the_loss_of_a_spare_disturbs_no_attempt(void **state) {
    automodel *model = model_running_on(3, 1, SPARE);
    model_kill_node(model, 2);
    model_run(model, 400);
    assert_ranks(model, 1, "0-1");
    assert_int_equal(model->job.status.disruptions, 0);
    assert_string_equal(model->job.status.spares, "1/1");
}

static void a_spare_does_not_run_again_what_had_finished_unseen(void **state) {
    automodel *model = model_running("learners: 1, spares: 1, results: {s3: {bucket: b, secretName: k}}");
    model_exit(model, 0, (struct ending){0});
    for (int i = 0; i < 5; i++)
        model_advance_pod(model, 0);
    model_remove_pod(model, 0);
    model->fate[0].waiting_reason = "ContainerCreating";
    model_restart_operator(model);
    model_run(model, 10);
    model->fate[0].waiting_reason = NULL;
    model_run(model, 10);
    assert_shows(model, "Completed", "", "");
    assert_int_equal(model->job.status.attempt, 1);
}

static void spares_count_in_goodput(void **state) {
    automodel *model = model_running_on(3, 1, SPARE);
    model_run(model, 999);
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_in_range(model->job.status.goodput.gpu_seconds, 2990, 3003);
    assert_in_range(model->job.status.goodput.spare_seconds, 995, 1001);
    assert_int_equal(model->job.status.goodput.percent, 66);
}

static void a_spare_never_has_the_room_that_a_role_needs(void **state) {
    automodel *model = model_create(SPARE "resources: {gpus: 1}, roles: [{name: ps, resources: {gpus: 1}}]");
    cluster_set_nodes(model->cluster, 3, 1);
    model_run(model, 10);
    assert_ranks(model, 1, "0-1");
    assert_string_equal(model->job.status.spares, "0/1");
    model_remove_pod(model, 3); // the spare has been waiting for its GPU
    model_run(model, 60);
    assert_ranks(model, 2, "0-1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_sets_none_of_this_has_no_ranks_in_its_status),
        cmocka_unit_test(it_starts_with_the_pods_that_can_be_placed_and_says_why),
        cmocka_unit_test(its_size_is_a_multiple),
        cmocka_unit_test(below_its_minimum_it_waits_and_gives_its_pods_back),
        cmocka_unit_test(it_does_not_start_small_a_moment_before_the_rest_is_ready),
        cmocka_unit_test(a_pod_that_is_slow_or_stuck_holds_it_back_only_so_long),
        cmocka_unit_test(it_goes_on_at_once_without_a_lost_pod_and_the_others_keep_their_ranks),
        cmocka_unit_test(it_stays_off_a_bad_node_although_no_other_is_free),
        cmocka_unit_test(after_its_own_failure_it_waits_for_a_pod_that_is_replaced),
        cmocka_unit_test(a_container_that_its_command_has_killed_does_not_shrink_the_job),
        cmocka_unit_test(a_spare_takes_a_lost_rank_at_once_and_a_new_one_is_made),
        cmocka_unit_test(a_spare_is_told_of_each_generation_and_a_learner_is_not),
        cmocka_unit_test(a_job_never_waits_for_a_spare_and_warns_of_one_that_cannot_start),
        cmocka_unit_test(a_spare_that_cannot_load_fails_nothing_and_is_replaced),
        cmocka_unit_test(a_fault_that_all_pods_have_fails_the_job),
        cmocka_unit_test(the_loss_of_a_spare_disturbs_no_attempt),
        cmocka_unit_test(a_spare_does_not_run_again_what_had_finished_unseen),
        cmocka_unit_test(spares_count_in_goodput),
        cmocka_unit_test(a_spare_never_has_the_room_that_a_role_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
