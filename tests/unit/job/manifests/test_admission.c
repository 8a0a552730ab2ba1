// Workloads, PodGroups, and what admission adds to pods.
#include "sample.h"

#include <ffdl/job/lifecycle.h>

#define WITH_PS "learners: 2, resources: {cpu: 2, memory: 1Gi, gpus: 3}, roles: [{name: ps, replicas: 1}], "

static void a_workload_has_a_pod_set_for_each_role(void **state) {
    autosample *sample =
        sample_learners("{" WITH_PS "workspace: {size: 1Gi}, podTemplate: {metadata: {annotations: "
                        "{kueue.x-k8s.io/podset-required-topology: rack}}}}",
                        NULL);
    text_replace(&sample->job.kueue_queue, "team");
    text_replace(&sample->job.labels, "{\"kueue.x-k8s.io/max-exec-time-seconds\": \"90\"}");
    autojson *workload =
        manifest_workload(&sample->config, &sample->job, (struct priority){"urgent", true, .value = 7});
    json_object *sets = json_at(workload, "spec.podSets");
    assert_int_equal(json_count(sets), 2);
    assert_int_equal(json_integer_at(json_find(sets, "name", "learner"), "count"), 2);
    assert_string_equal(json_render(json_at(json_item(sets, 0), "template.spec")), json_render(sample->pod));
    assert_is_yaml(json_at(json_item(sets, 0), "topologyRequest"),
                   "{required: rack, podIndexLabel: apps.kubernetes.io/pod-index}");
    assert_is_yaml(json_at(workload, "spec.priorityClassRef"),
                   "{group: kueue.x-k8s.io, kind: WorkloadPriorityClass, name: urgent}");
    assert_int_equal(json_integer_at(workload, "spec.priority"), 7);
    assert_int_equal(json_integer_at(workload, "spec.maximumExecutionTimeSeconds"), 90);
    assert_null(json_at(workload, "metadata.finalizers"));
}

static void pods_follow_the_flavors_checks_and_topology_of_the_admission(void **state) {
    autosample *sample = sample_learners("{" WITH_PS "workspace: {size: 1Gi}}", "kueue: {enabled: true}");
    text_replace(&sample->job.kueue_queue, "team");
    autojson *object = sample_yaml(
        "metadata: {name: w, uid: u}\n"
        "spec: {queueName: team}\n"
        "status:\n"
        "  conditions: [{type: QuotaReserved, status: 'True'}, {type: Admitted, status: 'True'}]\n"
        "  admissionChecks: [{podSetUpdates: [{name: learner, nodeSelector: {pool: new}, labels: {checked: "
        "'yes'}}]}]\n"
        "  admission:\n"
        "    podSetAssignments:\n"
        "    - {name: learner, flavors: {cpu: spot, memory: spot}, topologyAssignment: {levels: [rack]}}\n"
        "    - {name: ps, flavors: {cpu: plain}}\n");
    CLEANUP(workload_clear) struct workload workload = {0};
    workload_read(&workload, object);
    struct flavor flavors[] = {
        {"spot", "{\"nodeLabels\": {\"spot\": \"yes\"}, \"tolerations\": [{\"key\": \"spot\"}]}"},
        {"plain", NULL}};
    CLEANUP(plan_clear) struct plan plan = {0};
    plan_job(&plan, &sample->config, &sample->job,
             &(struct observed){.workload = &workload, .flavors = {flavors, 2}}, 1000000);
    text_replace(&sample->job.status.controller.admission.placement,
                 plan.status.controller.admission.placement);

    autojson *learners = manifest_stateful_set(&sample->config, &sample->job, &sample->job.groups.items[0]);
    json_object *pod = json_at(learners, "spec.template");
    assert_is_yaml(json_at(pod, "spec.nodeSelector"), "{spot: 'yes', pool: new}");
    assert_int_equal(json_count(json_at(pod, "spec.tolerations")),
                     json_count(json_at(sample->pod, "tolerations")) + 1);
    assert_is_yaml(json_at(pod, "spec.schedulingGates"), "[{name: kueue.x-k8s.io/topology}]");
    assert_is_yaml(json_member(json_at(pod, "metadata.labels"), "kueue.x-k8s.io/podset"), "learner");
    assert_is_yaml(json_at(pod, "metadata.labels.checked"), "'yes'");
    assert_is_yaml(
        json_member(json_at(pod, "metadata.annotations"), "kueue.x-k8s.io/podset-unconstrained-topology"),
        "'true'");

    autojson *servers = manifest_stateful_set(&sample->config, &sample->job, &sample->job.groups.items[1]);
    assert_false(json_at(servers, "spec.template.spec.nodeSelector") ||
                 json_at(servers, "spec.template.spec.schedulingGates"));
    autojson *load = manifest_stateful_set(&sample->config, &sample->job, &sample->job.load_group);
    assert_is_yaml(json_at(load, "spec.template.spec.nodeSelector"), "{spot: 'yes', pool: new}");
    assert_null(json_at(load, "spec.template.spec.schedulingGates"));
}

static void a_pod_group_counts_the_pods_that_run_together(void **state) {
    autosample *sample = sample_learners(
        "{" WITH_PS "workspace: {size: 1Gi}, priorityClassName: high}",
        "{volcano: {enabled: true, queue: research}, helper: {resources: {cpu: 100m, memory: 128Mi}}}");
    autojson *group = manifest_pod_group(&sample->config, &sample->job);
    assert_is_yaml(json_at(group, "spec"),
                   "{minMember: 3, queue: research, priorityClassName: high,"
                   " minResources: {cpu: 6300m, memory: '3623878656', nvidia.com/gpu: '6'}}");
    text_replace(&sample->job.status.controller.admission.gang, "volcano");
    autojson *learners = manifest_stateful_set(&sample->config, &sample->job, sample->job.groups.items);
    assert_is_yaml(json_at(learners, "spec.template.spec.schedulerName"), "volcano");
    assert_is_yaml(
        json_member(json_at(learners, "spec.template.metadata.annotations"), "scheduling.k8s.io/group-name"),
        json_text_at(group, "metadata.name"));
    autojson *load = manifest_stateful_set(&sample->config, &sample->job, &sample->job.load_group);
    assert_null(json_at(load, "spec.template.spec.schedulerName"));
}

static void of_several_topology_annotations_the_strictest_counts(void **state) {
    autosample *sample = sample_learners("podTemplate: {metadata: {annotations: {"
                                         "kueue.x-k8s.io/podset-preferred-topology: rack, "
                                         "kueue.x-k8s.io/podset-unconstrained-topology: 'true'}}}",
                                         NULL);
    autojson *workload = manifest_workload(&sample->config, &sample->job, (struct priority){0});
    assert_is_yaml(json_at(json_item(json_at(workload, "spec.podSets"), 0), "topologyRequest"),
                   "{preferred: rack, podIndexLabel: apps.kubernetes.io/pod-index}");
}

static void a_pod_group_counts_sidecars_and_not_other_init_containers(void **state) {
    autosample *sample = sample_learners(
        "podTemplate: {spec: {initContainers: [{name: once, image: i, resources: {requests: {cpu: 8}}},"
        " {name: side, image: i, restartPolicy: Always, resources: {limits: {cpu: 1}}}]}}",
        "{coscheduling: {enabled: true}, helper: {resources: {cpu: 100m}}}");
    autojson *group = manifest_pod_group(&sample->config, &sample->job);
    assert_is_yaml(json_at(group, "spec.minResources.cpu"), "1100m");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workload_has_a_pod_set_for_each_role),
        cmocka_unit_test(pods_follow_the_flavors_checks_and_topology_of_the_admission),
        cmocka_unit_test(a_pod_group_counts_the_pods_that_run_together),
        cmocka_unit_test(of_several_topology_annotations_the_strictest_counts),
        cmocka_unit_test(a_pod_group_counts_sidecars_and_not_other_init_containers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
