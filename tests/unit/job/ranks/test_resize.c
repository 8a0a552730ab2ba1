// When an elastic job changes its size.
#include "model.h"

#define NO_ROOM "Insufficient nvidia.com/gpu."
#define ELASTIC "learners: 4, minLearners: 2, results: {pvc: {claimName: models}}, "

// It runs with two learners, and has had room for four for ten seconds.
static struct model *start_small(void) {
    struct model *model = model_create(ELASTIC);
    model->generations.is_kept = true;
    model->fate[2].unschedulable = model->fate[3].unschedulable = NO_ROOM;
    model_run(model, 10);
    model->fate[2].unschedulable = model->fate[3].unschedulable = NULL;
    model_run(model, 10);
    assert_ranks(model, 1, "0-1");
    return model;
}

static void commit(struct model *model) {
    model_save(model, 0, true);
    model_run(model, 5);
}

static void it_grows_as_a_generation_is_committed_and_spends_nothing(void **state) {
    automodel *model = start_small();
    assert_shows(model, "Running", "BelowFullSize", "once it commits a checkpoint");
    commit(model);
    assert_ranks(model, 2, "0-3");
    assert_first_attempt(model, "Resized", "from 2 learners to 4");
    assert_shows(model, "Running", "", "");
    assert_true(model->job.status.restarts == 0 && model->job.status.disruptions == 0 &&
                model->warnings == 0);
}

static void an_earlier_generation_is_no_reason_to_grow_even_to_a_new_operator(void **state) {
    automodel *model = model_create(ELASTIC);
    model->generations.is_kept = true;
    model->fate[3].unschedulable = NO_ROOM;
    model_run(model, 10);
    commit(model);
    model->fate[3].unschedulable = NULL;
    model_run(model, 100);
    model_restart_operator(model);
    model_run(model, 100);
    assert_ranks(model, 1, "0-2");
    assert_shows(model, "Running", "BelowFullSize", "grows to 4 as soon as its next checkpoint");
}

static void pods_that_come_one_by_one_cost_one_restart(void **state) {
    automodel *model = start_small();
    model->fate[3].waiting_reason = "ContainerCreating";
    model_remove_pod(model, 3);
    model_run(model, 1);
    commit(model);
    assert_ranks(model, 1, "0-1");
    model->fate[3].waiting_reason = NULL;
    model_run(model, 1);
    commit(model);
    assert_ranks(model, 2, "0-3");
}

static void a_node_that_comes_and_goes_is_used_ever_more_rarely(void **state) {
    automodel *model = start_small();
    for (int64_t end = model->cluster->now + SECONDS(3600); model->cluster->now < end;) {
        model_run(model, 25);
        commit(model);
        model->fate[3].waiting_reason = "ContainerCreating";
        model_remove_pod(model, 3);
        model_run(model, 1);
        model->fate[3].waiting_reason = NULL;
    }
    model_run(model, 10);
    assert_shows(model, "Running", "BelowFullSize", "soon after it last grew");
    assert_in_range(model->growths, 3, 9); // of over 100 chances
}

static void it_does_not_grow_for_its_last_save(void **state) {
    automodel *model = start_small();
    model->total_steps = 3;
    model_train(model, 3, 1);
    commit(model);
    assert_ranks(model, 1, "0-1");
}

static void with_no_checkpoint_it_begins_anew_once_if_that_ends_sooner(void **state) {
    automodel *model = start_small();
    model->total_steps = 1000;
    model_train(model, 12, 10);
    assert_ranks(model, 2, "0-3");
    assert_first_attempt(model, "Resized", "ends sooner");
    model_scale(model, 2);
    model_run(model, 5);
    model_scale(model, 4);
    model_train(model, 30, 10);
    assert_ranks(model, 3, "0-1");
}

static void with_no_checkpoint_it_keeps_its_work_and_lets_the_idle_pods_go(void **state) {
    automodel *model = start_small();
    model->total_steps = 30;
    model_train(model, 20, 10);
    model_run(model, 1800);
    assert_ranks(model, 1, "0-1");
    assert_false(model->pods[2].exists || model->pods[3].exists);
    assert_shows(model, "Running", "BelowFullSize", "once it commits a checkpoint");
    commit(model);
    assert_true(model->pods[3].is_up);
}

static void one_that_saves_no_more_lets_the_idle_pods_go_too(void **state) {
    automodel *model = model_create(ELASTIC);
    model->generations.is_kept = true;
    model->fate[3].unschedulable = NO_ROOM;
    model_run(model, 3600);
    commit(model);
    model->fate[3].unschedulable = NULL;
    model_run(model, 3700); // it may save once an hour
    assert_true(model->pods[3].is_up);
    model_run(model, 1800);
    assert_false(model->pods[3].exists);
    assert_ranks(model, 1, "0-2");
}

static void scaling_down_stops_and_stores_before_a_pod_goes(void **state) {
    automodel *model = model_running(ELASTIC);
    model->processes[3].holds_results = true;
    model_scale(model, 2);
    model_run(model, 20);
    assert_shows(model, "Restarting", "Resized", "no longer allows 4");
    assert_false(model->pods[3].deletion_time);
    model->processes[3].holds_results = false;
    model_run(model, 5);
    assert_ranks(model, 2, "0-1");
    assert_false(model->pods[2].exists || model->pods[3].exists);
    assert_true(model->job.status.restarts == 0 && model->job.status.disruptions == 0);
    assert_string_equal(model->job.status.learners, "2/2");
}

static void scaling_up_interrupts_nothing_until_a_commit(void **state) {
    automodel *model = model_running(ELASTIC);
    model->generations.is_kept = true;
    model_scale(model, 6);
    model_run(model, 20);
    assert_ranks(model, 1, "0-3");
    commit(model);
    assert_ranks(model, 2, "0-5");
}

static void a_late_order_gives_no_rank_twice(void **state) {
    automodel *model = model_create(ELASTIC);
    while (model->job.status.attempt == 0) {
        for (size_t slot = 0; slot < 4; slot++) {
            model_advance_pod(model, slot);
            model_call(model, slot);
        }
        model_refresh_pods(model);
        model_reconcile(model, 100);
    }
    model_take_order(model, 3, &(struct order){1, STEP_PREPARE, "a deposed leader's", .learner = 1});
    model_run(model, 5);
    assert_first_attempt(model, "RanksReassigned", "late order");
    assert_ranks(model, 2, "0-3");
    assert_int_equal(model->job.status.restarts, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_grows_as_a_generation_is_committed_and_spends_nothing),
        cmocka_unit_test(an_earlier_generation_is_no_reason_to_grow_even_to_a_new_operator),
        cmocka_unit_test(pods_that_come_one_by_one_cost_one_restart),
        cmocka_unit_test(a_node_that_comes_and_goes_is_used_ever_more_rarely),
        cmocka_unit_test(it_does_not_grow_for_its_last_save),
        cmocka_unit_test(with_no_checkpoint_it_begins_anew_once_if_that_ends_sooner),
        cmocka_unit_test(with_no_checkpoint_it_keeps_its_work_and_lets_the_idle_pods_go),
        cmocka_unit_test(one_that_saves_no_more_lets_the_idle_pods_go_too),
        cmocka_unit_test(scaling_down_stops_and_stores_before_a_pod_goes),
        cmocka_unit_test(scaling_up_interrupts_nothing_until_a_commit),
        cmocka_unit_test(a_late_order_gives_no_rank_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
