#include "model.h"

#define QUEUE "defaultQueue: main, queues: {main: {gpus: 8}}"
#define GPU_LIMIT(count) "resources: {limits: {nvidia.com/gpu: " #count "}}"

#define assert_gpus(model, requested_, held_, queued_) \
    do { \
        assert_int_equal((model)->job.status.gpus.requested, requested_); \
        assert_int_equal((model)->job.status.gpus.held, held_); \
        assert_int_equal((model)->job.status.gpus.queued, queued_); \
    } while (0)

static void gpus_count_however_they_are_asked_for(void **state) {
    static const struct {
        const char *spec;
        int64_t gpus;
    } cases[] = {
        {TWO, 0},
        {TWO "resources: {gpus: 2}, roles: [{name: ps}]", 4},
        {TWO "roles: [{name: judge, replicas: 2, resources: {gpus: 3}}]", 6},
        {TWO "resources: {extended: {nvidia.com/gpu: 3, rdma/hca: 1}}", 6},
        {TWO "resources: {gpus: 1, extended: {amd.com/gpu: 2, nvidia.com/mig-1g.5gb: 1}}", 8},
        {TWO "podTemplate: {spec: {containers: [{name: learner, " GPU_LIMIT(4) "}]}}", 8},
        {TWO "resources: {gpus: 1}, podTemplate: {spec: {containers: [{name: learner}, {name: b, image: "
             "i, " GPU_LIMIT(2) "}]}}",
         6},
        {TWO "resources: {gpus: 1}, podTemplate: {spec: {initContainers: [{name: b, image: i, " GPU_LIMIT(
             2) "}]}}",
         4},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        automodel *model = model_running(cases[i].spec);
        assert_gpus(model, cases[i].gpus, cases[i].gpus, 0);
        assert_null(model->job.status.queue);
    }
}

static void they_are_queued_then_held_on_the_nodes_type_and_then_neither(void **state) {
    automodel *model = model_create_with(TWO "resources: {gpus: 2}", QUEUE, "");
    const struct gpu_status *gpus = &model->job.status.gpus;
    model->extras.queue_answer =
        (struct queue_answer){.reason = REASON_WAITING_IN_QUEUE, .message = "Place 1"};
    model->extras.nodes.items = &(struct node_offer){"node1", .gpu_type = "H100"};
    model->extras.nodes.count = 1;
    model_run(model, 1);
    assert_gpus(model, 4, 0, 4);
    assert_null(gpus->types.items->name);
    assert_string_equal(model->job.status.queue, "main");

    model->extras.queue_answer = (struct queue_answer){.is_granted = true};
    model_run(model, 1);
    assert_gpus(model, 4, 4, 0);
    assert_true(gpus->types.count == 1 && gpus->types.items->held == 4);

    model_exit_all(model, 0);
    model_run(model, 60);
    assert_gpus(model, 4, 0, 0);
    assert_true(gpus->types.count == 1 && gpus->types.items->held == 0);
    assert_string_equal(gpus->types.items->name, "H100");
    assert_string_equal(model->job.status.queue, "main");
}

static void a_job_that_waits_for_another_or_is_suspended_has_none_queued(void **state) {
    automodel *waiting = model_create(TWO "resources: {gpus: 2, gpuType: L4}, after: [{name: first}]");
    model_run(waiting, 1);
    assert_shows(waiting, "Queued", "WaitingForJob", "");
    assert_gpus(waiting, 4, 0, 0);
    assert_string_equal(waiting->job.status.gpus.types.items->name, "L4");
    automodel *suspended = model_create(TWO "resources: {gpus: 2}, suspend: true");
    model_run(suspended, 1);
    assert_gpus(suspended, 4, 0, 0);
}

static void a_pod_with_no_node_is_queued(void **state) {
    automodel *model = model_create(TWO "resources: {gpus: 2}");
    cluster_set_nodes(model->cluster, 1, 3);
    model_run(model, 5);
    assert_shows(model, "Pending", "Unschedulable", "");
    assert_gpus(model, 4, 2, 2);
}

static void they_cost_no_write(void **state) {
    int writes[2];
    for (int has_gpus = 0; has_gpus < 2; has_gpus++) {
        automodel *model = model_create(has_gpus ? TWO "resources: {gpus: 2}" : TWO);
        model->fate[0].waiting_reason = model->fate[1].waiting_reason = "ContainerCreating";
        model_run(model, 100);
        assert_gpus(model, has_gpus ? 4 : 0, has_gpus ? 4 : 0, 0);
        writes[has_gpus] = model->status_writes;
    }
    assert_int_equal(writes[0], writes[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpus_count_however_they_are_asked_for),
        cmocka_unit_test(they_are_queued_then_held_on_the_nodes_type_and_then_neither),
        cmocka_unit_test(a_job_that_waits_for_another_or_is_suspended_has_none_queued),
        cmocka_unit_test(a_pod_with_no_node_is_queued),
        cmocka_unit_test(they_cost_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
