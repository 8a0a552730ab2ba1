// Kubernetes evicts from a silent node too, by the pod's name and on a timer of its own.
#include "model.h"

static struct model *running_with_toleration(int32_t seconds) {
    struct model *model = model_create(TWO);
    model->toleration_seconds = seconds;
    model_run(model, 1);
    return model;
}

static void a_replacement_is_not_evicted_for_the_pod_before_it(void **state) {
    static const int32_t tolerations[] = {40, 60, 300};
    for (size_t i = 0; i < 2 * COUNT_OF(tolerations); i++) {
        automodel *model = running_with_toleration(tolerations[i / 2]);
        model_kill_node(model, 1);
        while (!model->pods[1].node_silent_since)
            model_run(model, 1);
        if (i % 2) { // it is back just before the timer fires
            model->cluster->now = model->pods[1].node_silent_since + SECONDS(tolerations[i / 2]);
            model_restart_operator(model);
        }
        model_run(model, 600);
        assert_shows(model, "Running", "", "");
        assert_first_attempt(model, "NodeLost", "");
        assert_int_equal(model->job.status.disruptions, 1);
    }
}

static void a_pod_whose_helper_answers_outlasts_its_toleration(void **state) {
    automodel *model = running_with_toleration(60);
    model->pods[1].node_silent_since = model->cluster->now;
    model_run(model, 7200);
    assert_shows(model, "Running", "NodeUnreachable", "as long as its helper answers");
    model->processes[1].is_unreachable = true;
    model_run(model, 5);
    model->processes[1].is_unreachable = false;
    model_run(model, 60);
    assert_true(model->job.status.attempt == 1 && model->pods_patched == 1);
    model->processes[1].is_unreachable = true;
    model_run(model, 15);
    assert_first_attempt(model, "NodeLost", "");
}

static void unless_its_template_asks_for_a_shorter_one(void **state) {
    automodel *model = running_with_toleration(20);
    model->pods[1].node_silent_since = model->cluster->now;
    model_run(model, 25);
    assert_first_attempt(model, "NodeLost", "");
    assert_int_equal(model->pods_patched, 0);
}

static void a_lost_pod_that_may_not_be_patched_is_replaced_all_the_same(void **state) {
    automodel *model = model_running(TWO);
    model->refuses_pod_patches = true;
    model_kill_node(model, 1);
    model_run(model, 140);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);
}

static void an_eviction_for_a_taint_does_not_make_a_node_lost(void **state) {
    automodel *model = model_running(TWO);
    model->processes[1].hangs = model->processes[1].is_unreachable = true;
    model_run(model, 20);
    model_delete_pod(model, 1, "DeletionByTaintManager");
    model_run(model, 55);
    assert_first_attempt(model, "Evicted", "node1");
    assert_int_equal(model->pods_deleted, 0);
    model_run(model, 10); // no kubelet has ended it within its grace period
    assert_shows(model, "Running", "", "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replacement_is_not_evicted_for_the_pod_before_it),
        cmocka_unit_test(a_pod_whose_helper_answers_outlasts_its_toleration),
        cmocka_unit_test(unless_its_template_asks_for_a_shorter_one),
        cmocka_unit_test(a_lost_pod_that_may_not_be_patched_is_replaced_all_the_same),
        cmocka_unit_test(an_eviction_for_a_taint_does_not_make_a_node_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
