// Elastic jobs and spares, in a queue of the chart and under Kueue.
#include "model.h"
#include "sample.h"

#define ONE_GPU "resources: {gpus: 1}, results: {pvc: {claimName: models}}, "
#define QUEUE(limits) "defaultQueue: main, queues: {main: {" limits "}}"
#define autocluster CLEANUP(cluster_free) struct cluster

static struct cluster *with_queue(const char *values) {
    struct cluster *cluster = cluster_create(values);
    cluster->runs_admit = true;
    return cluster;
}

static struct model *submit(struct cluster *cluster, const char *name, const char *spec) {
    struct model *model = cluster_add_job(cluster, name, spec, "");
    model->job.meta.created = cluster->now / 1000 * 1000;
    model->generations.is_kept = true;
    model_run(model, 5);
    return model;
}

static void save(struct model *model) {
    model_save(model, 0, true);
    model_run(model, 1);
}

static int64_t granted(const struct model *model) {
    return model->job.status.controller.admission.pods;
}

static void a_job_starts_in_what_is_free_gives_it_back_and_grows_again(void **state) {
    autocluster *cluster = with_queue(QUEUE("gpus: 5"));
    struct model *elastic =
        submit(cluster, "elastic", ONE_GPU "learners: 6, minLearners: 2, learnersMultipleOf: 2");
    assert_ranks(elastic, 1, "0-3");
    assert_shows(elastic, "Running", "BelowFullSize", "Its queue has room for 4 pods");
    assert_true(elastic->job.status.gpus.held == 4 && elastic->job.status.gpus.queued == 2);

    elastic->processes[3].holds_results = true;
    struct model *rigid = submit(cluster, "rigid", ONE_GPU "learners: 3");
    assert_shows(rigid, "Queued", "WaitingInQueue", "Next in queue main");
    assert_int_equal(granted(elastic), 2);
    elastic->processes[3].holds_results = false;
    model_run(rigid, 5);
    assert_shows(rigid, "Running", "", "");
    assert_ranks(elastic, 2, "0-1");

    model_exit_all(rigid, 0);
    model_run(rigid, 5);
    save(elastic);
    assert_ranks(elastic, 3, "0-3");
    assert_true(elastic->job.status.restarts == 0 && elastic->job.status.disruptions == 0);
}

static void nothing_is_given_back_for_a_job_that_would_not_fit_or_for_growth(void **state) {
    autocluster *cluster = with_queue(QUEUE("gpus: 5"));
    struct model *first = submit(cluster, "first", ONE_GPU "learners: 4, minLearners: 2");
    struct model *second = submit(cluster, "second", ONE_GPU "learners: 4, minLearners: 1");
    second->extras.priority.value = 9;
    struct model *large = submit(cluster, "large", ONE_GPU "learners: 3");
    assert_shows(large, "Queued", "WaitingInQueue", "Place 1 in queue main, waiting for 3");
    assert_ranks(first, 1, "0-3");
    assert_ranks(second, 1, "0");
}

static void spares_count_but_go_first_and_are_never_waited_for(void **state) {
    autocluster *cluster = with_queue(QUEUE("gpus: 6"));
    struct model *elastic = submit(cluster, "elastic", ONE_GPU "learners: 2, minLearners: 1");
    struct model *careful = submit(cluster, "careful", ONE_GPU "learners: 2, spares: 3");
    assert_string_equal(careful->job.status.spares, "2/3");
    assert_contains(model_warning(careful, "SpareUnavailable"), "room for 4 pods");
    assert_true(careful->job.status.gpus.requested == 5 && careful->job.status.gpus.held == 4);
    struct model *third = submit(cluster, "third", ONE_GPU "learners: 2");
    assert_shows(third, "Running", "", "");
    assert_ranks(elastic, 1, "0-1");
    assert_ranks(careful, 1, "0-1");
    assert_int_equal(granted(careful), 2);
}

static void room_that_a_job_cannot_grow_into_is_lent_to_another(void **state) {
    autocluster *cluster = with_queue(QUEUE("gpus: 5"));
    struct model *rigid = submit(cluster, "rigid", ONE_GPU "learners: 3");
    struct model *unsaved = submit(cluster, "unsaved", ONE_GPU "learners: 4, minLearners: 1");
    struct model *saving = submit(cluster, "saving", ONE_GPU "learners: 3, minLearners: 1");
    model_exit_all(rigid, 0);
    model_run(rigid, 1700);
    save(saving);
    assert_true(granted(unsaved) == 4 && granted(saving) == 1);
    model_run(saving, 200);
    save(saving);
    assert_ranks(saving, 2, "0-2");
    assert_shows(unsaved, "Running", "BelowFullSize", "once it commits a checkpoint");
    assert_int_equal(unsaved->job.status.gpus.queued, 0);
}

static void the_room_of_a_deleted_job_is_its_pods_until_they_are_gone(void **state) {
    autocluster *cluster = with_queue(QUEUE("jobs: 1"));
    struct model *first = submit(cluster, "first", ONE_GPU "learners: 1");
    struct model *second = submit(cluster, "second", ONE_GPU "learners: 1");
    first->processes[0].holds_results = true;
    model_delete_job(first, IN_BACKGROUND);
    model_run(first, 5);
    model_restart_operator(first);
    model_run(first, 5);
    assert_shows(second, "Queued", "WaitingInQueue", "Next in queue");
    model_run(first, 100);
    assert_shows(second, "Running", "", "");
}

static void a_higher_minimum_queues_again(void **state) {
    autocluster *cluster = with_queue(QUEUE("gpus: 4"));
    submit(cluster, "rigid", ONE_GPU "learners: 2");
    struct model *elastic = submit(cluster, "elastic", ONE_GPU "learners: 4, minLearners: 1");
    model_scale(elastic, 4);
    elastic->job.min_learners = 3;
    elastic->processes[0].holds_results = true;
    model_run(elastic, 5);
    assert_false(elastic->pods[2].exists);
    elastic->processes[0].holds_results = false;
    model_run(elastic, 5);
    assert_shows(elastic, "Queued", "WaitingInQueue", "waiting for 3 of its 4 GPUs");
}

static void a_queue_is_only_for_its_namespaces(void **state) {
    autocluster *theirs = with_queue(QUEUE("namespaces: [other]"));
    struct model *refused = submit(theirs, "job", ONE_GPU);
    assert_shows(refused, "Queued", "QueueForbidden", "Queue main is not for the namespace ns.");
    autocluster *ours = with_queue(QUEUE("namespaces: [other, ns]"));
    struct model *admitted = submit(ours, "job", ONE_GPU);
    assert_shows(admitted, "Running", "", "");
}

static struct model *under_kueue(const char *spec, int64_t room) {
    struct model *model = model_create_with(spec, MODEL_KUEUE, MODEL_KUEUE_LABEL);
    model->generations.is_kept = true;
    model->kueue_pods = room;
    model_run(model, 5);
    return model;
}

static int64_t quota(const struct model *model) {
    return model->cached_workloads[0].learner_pods;
}

static void kueues_quota_follows_the_job(void **state) {
    automodel *model =
        under_kueue(ONE_GPU "learners: 4, minLearners: 2, learnersMultipleOf: 2, spares: 1", 3);
    assert_ranks(model, 1, "0-1");
    assert_shows(model, "Running", "BelowFullSize", "Kueue has admitted 2 pods, and is being asked for more");
    assert_int_equal(quota(model), 2);
    assert_string_equal(model_workload_condition(model, "PodsReady"), "True/Started");

    model->kueue_pods = 0;
    model_run(model, 5);
    save(model);
    assert_ranks(model, 2, "0-3");
    assert_true(quota(model) == 5 && !model->other_workload && model->job.status.disruptions == 0);
    assert_string_equal(model_workload_condition(model, "PodsReady"), "True/Started");

    model->processes[3].holds_results = true;
    model_scale(model, 2);
    model_run(model, 5);
    assert_int_equal(quota(model), 4);
    model->processes[3].holds_results = false;
    model_run(model, 5);
    assert_int_equal(quota(model), 3);

    model->kueue_pods = 2;
    model_evict_workload(model, "Preempted");
    model_run(model, 5);
    assert_ranks(model, 4, "0-1");
    assert_int_equal(model->cached_workloads[0].slice, 0);
    model_exit_all(model, 0);
    model_run(model, 5);
    assert_string_equal(model_workload_condition(model, "Finished"), "True/Succeeded");
    assert_null(model->other_workload);
}

static void kueues_quota_is_not_held_for_growth_that_cannot_come(void **state) {
    automodel *model = under_kueue(ONE_GPU "learners: 4, minLearners: 2", 2);
    model->kueue_pods = 3;
    model_run(model, 5);
    assert_int_equal(quota(model), 3);
    model_run(model, 1800);
    assert_true(quota(model) == 2 && !model->other_workload);
    model->kueue_pods = 0;
    save(model);
    model_run(model, 5);
    save(model);
    assert_ranks(model, 2, "0-3");
}

static void a_workload_that_cannot_grow_says_so(void **state) {
    automodel *model = under_kueue(ONE_GPU "learners: 4, minLearners: 2", 2);
    json_set(model->workload, "spec.maximumExecutionTimeSeconds", json_integer(600));
    json_set(model->workload, "metadata.resourceVersion", json_text("edited"));
    model_run(model, 5);
    assert_shows(model, "Running", "BelowFullSize", "cannot enlarge a Workload that has a time limit");
    assert_null(model->other_workload);
}

static void a_gang_is_what_the_job_cannot_start_without(void **state) {
    autosample *elastic = sample_learners(
        "{learners: 8, minLearners: 3, learnersMultipleOf: 2, spares: 1, resources: {gpus: 2}}",
        "{volcano: {enabled: true}}");
    autojson *group = manifest_pod_group(&elastic->config, &elastic->job);
    assert_int_equal(json_integer_at(group, "spec.minMember"), 4);
    assert_string_equal(json_text_at(json_member(json_at(group, "spec.minResources"), "nvidia.com/gpu"), ""),
                        "8");
    autosample *roles =
        sample_learners("{learners: 2, spares: 1, roles: [{name: ps}]}", "{volcano: {enabled: true}}");
    autojson *of_roles = manifest_pod_group(&roles->config, &roles->job);
    assert_int_equal(json_integer_at(of_roles, "spec.minMember"), 3);
    assert_is_yaml(json_at(of_roles, "spec.minTaskMember"), "{learner: 2, ps: 1}");

    automodel *model =
        model_create_with(ONE_GPU "learners: 4, minLearners: 3", "volcano: {enabled: true}", "");
    model_run(model, 5);
    model_scale(model, 4);
    model->job.min_learners = 2;
    model_run(model, 5);
    assert_true(model->has_pod_group && model->gang_size == 2 && model->job.status.attempt == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_starts_in_what_is_free_gives_it_back_and_grows_again),
        cmocka_unit_test(nothing_is_given_back_for_a_job_that_would_not_fit_or_for_growth),
        cmocka_unit_test(spares_count_but_go_first_and_are_never_waited_for),
        cmocka_unit_test(room_that_a_job_cannot_grow_into_is_lent_to_another),
        cmocka_unit_test(the_room_of_a_deleted_job_is_its_pods_until_they_are_gone),
        cmocka_unit_test(a_higher_minimum_queues_again),
        cmocka_unit_test(a_queue_is_only_for_its_namespaces),
        cmocka_unit_test(kueues_quota_follows_the_job),
        cmocka_unit_test(kueues_quota_is_not_held_for_growth_that_cannot_come),
        cmocka_unit_test(a_workload_that_cannot_grow_says_so),
        cmocka_unit_test(a_gang_is_what_the_job_cannot_start_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
