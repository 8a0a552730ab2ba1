// What keeps a job from starting: each cause is shown once, and the job goes on when it is mended.
#include "model.h"

#define REFUSED "create Pod j-0 in StatefulSet j failed error: pods \"j-0\" is forbidden: "
#define CONFIG_ERROR .waiting_reason = "CreateContainerConfigError", .waiting_message

static struct node_offer nodes[] = {
    {"node1", 16, 0x1p36, "A100", "{\"nvidia.com/gpu\":\"4\"}"},
    {"node2", 64, 0x1p35, "T4", "{\"nvidia.com/gpu\":\"2\"}"},
};

static const struct wait {
    const char *reason;
    const char *words;
    const char *spec;
    struct pod_object fate;
    const char *refused_with;
    const char *mount_warning;
    struct trouble trouble;
    const char *sandbox_warning;
} waits[] = {
    {"Unschedulable",
     "asks for 8 of nvidia.com/gpu, and the most that any node has is 4. Ask for less",
     "resources: {gpus: 8}",
     {.unschedulable = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu. preemption: no"}},
    {"Unschedulable",
     "has is 2. The job goes on when there is room",
     "resources: {gpus: 2, gpuType: T4}",
     {.unschedulable = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."}},
    {"Unschedulable", "asks for 100 CPUs", "resources: {cpu: 100}", {.unschedulable = "2 Insufficient cpu."}},
    {"Unschedulable",
     "has is 64.0 GiB",
     "resources: {memory: 1Ti}",
     {.unschedulable = "2 Insufficient memory."}},
    {"Unschedulable", "toleration", "", {.unschedulable = "2 node(s) had untolerated taint {a: b}."}},
    {"Unschedulable",
     "node selector",
     "",
     {.unschedulable = "2 node(s) didn't match Pod's node affinity/selector."}},
    {"Unschedulable", "names the gate", "", {.unschedulable = "blocked due to non-empty scheduling gates"}},
    {"Unschedulable", "when a node can take it", "", {.unschedulable = "2 node(s) were unschedulable."}},
    {"NoGPUNodes",
     "device plugin",
     "resources: {gpus: 1, gpuResource: amd.com/gpu}",
     {.unschedulable = "2 Insufficient amd.com/gpu."}},
    {"NoGPUNodes",
     "A100, T4",
     "resources: {gpus: 1, gpuType: H100}",
     {.unschedulable = "2 node(s) didn't match"}},
    {"DevicesUnavailable",
     "claims 2 of the DeviceClass gpu.example.com, and no node has that many free (0/2 nodes are available: "
     "2 cannot allocate all claims). The job",
     "resources: {gpus: 2, gpuClass: gpu.example.com}",
     {.unschedulable = "0/2 nodes are available: 2 cannot allocate all claims. still not schedulable"}},
    {"DeviceClassMissing",
     "DeviceClass nonesuch, which",
     "resources: {gpus: 2, gpuClass: nonesuch}",
     {.unschedulable = "0/2 nodes are available: request gpus: device class nonesuch does not exist. no"}},
    {"ClaimMissing",
     "claim models,",
     "",
     {.unschedulable = "0/2 nodes are available: persistentvolumeclaim \"models\" not found."}},
    {"ClaimUnbound", "models", "", {.unschedulable = "pod has unbound immediate PersistentVolumeClaims."}},
    {"ImagePullFailed",
     "localhost/busybox:1",
     "",
     {.waiting_reason = "ErrImagePull", .waiting_message = "not found"}},
    {"SecretMissing", "secret \"s\" not found", "", {CONFIG_ERROR = "secret \"s\" not found"}},
    {"ConfigMapMissing", "configmap \"c\"", "", {CONFIG_ERROR = "configmap \"c\" not found"}},
    {"KeyMissing", "key k in", "", {CONFIG_ERROR = "couldn't find key k in Secret ns/s"}},
    {"ContainerFailing",
     "will run as root",
     "",
     {CONFIG_ERROR = "container has runAsNonRoot and image will run as root"}},
    {"SecretMissing",
     "secret \"s\"",
     "",
     {.waiting_reason = "PodInitializing"},
     .mount_warning = "MountVolume.SetUp failed for volume \"v\" : secret \"s\" not found"},
    {"MountFailed",
     "/absent",
     "",
     {.waiting_reason = "PodInitializing"},
     .mount_warning = "MountVolume.SetUp failed for volume \"v\" : /absent is not a directory"},
    {"PodSandboxFailed",
     "no addresses left",
     "",
     {.waiting_reason = "PodInitializing"},
     .sandbox_warning = "no addresses left"},
    {"QuotaExceeded", "quota: gpus", "", .refused_with = REFUSED "exceeded quota: gpus, requested: pods=1"},
    {"LimitRangeViolated", "maximum cpu", "", .refused_with = REFUSED "maximum cpu usage per Container is 1"},
    {"PodSecurityViolated", "hostPath", "",
     .refused_with = REFUSED "violates PodSecurity \"baseline:latest\": hostPath"},
    {"ServiceAccountMissing", "ns/sa", "",
     .refused_with = REFUSED "error looking up service account ns/sa: not found"},
    {"PriorityClassMissing", "name high", "",
     .refused_with = REFUSED "no PriorityClass with name high was found"},
    {"CreationRefused", "'p'", "",
     .refused_with = REFUSED "ValidatingAdmissionPolicy 'p' denied request: x is invalid: y"},
    {"StoreUnavailable", "s3://b", "", .trouble = {REASON_STORE_UNAVAILABLE, "no answer from s3://b"}},
    {"HelperFailed", "lies", "", .trouble = {"Completed", "lies"}},
};

static void is_shown_and_then_mended(void **state) {
    const struct wait *wait = *state;
    automodel *model = model_create(wait->spec);
    model->extras.nodes.items = nodes;
    model->extras.nodes.count = COUNT_OF(nodes);
    model->fate[0] = wait->fate;
    model->refused_with = wait->refused_with;
    model->trouble[0] = wait->trouble;
    if (wait->mount_warning)
        model->pod_warning =
            (struct observed_event){.reason = "FailedMount", .message = (char *)wait->mount_warning};
    if (wait->sandbox_warning)
        model->pod_warning = (struct observed_event){.reason = "FailedCreatePodSandBox",
                                                     .message = (char *)wait->sandbox_warning};
    model_run(model, 10);
    const struct job_status *status = &model->job.status;
    assert_string_equal(status->phase, "Pending");
    assert_string_equal(status->reason, wait->reason);
    assert_contains(status->message, wait->words);

    int writes = model->status_writes;
    model_run(model, 600);
    assert_int_equal(model->status_writes, writes);
    assert_int_equal(model->events.count, 1);

    model->fate[0] = (struct pod_object){0};
    model->trouble[0] = (struct trouble){0};
    model->refused_with = NULL;
    model_run(model, 1);
    assert_string_equal(status->phase, "Running");
    assert_null(status->reason);
}

static void back_offs_are_cut_short(void **state) {
    automodel *refused = model_create("");
    refused->refused_with = REFUSED "exceeded quota";
    model_run(refused, 1000);
    assert_in_range(refused->cluster->now - refused->sets[0].nudged, 0, SECONDS(6));

    automodel *unpulled = model_create("");
    unpulled->fate[0].waiting_reason = "ImagePullBackOff";
    model_run(unpulled, 1000);
    assert_in_range(unpulled->cluster->now - unpulled->pods[0].created, 0, SECONDS(36));

    automodel *unmounted = model_create("");
    unmounted->fate[0].waiting_reason = "PodInitializing";
    unmounted->pod_warning =
        (struct observed_event){.reason = "FailedMount", .message = "MountVolume.SetUp failed"};
    model_run(unmounted, 1000);
    assert_in_range(unmounted->cluster->now - unmounted->pods[0].created, 0, SECONDS(21));

    automodel *throttled = model_create("");
    throttled->fate[0] =
        (struct pod_object){.waiting_reason = "ErrImagePull", .waiting_message = "toomanyrequests"};
    model_run(throttled, 1000);
    assert_int_equal(throttled->pods_deleted, 0);
}

// The kubelet warns of it while it walks a large volume for fsGroup.
static void a_slow_change_of_a_volumes_owner_is_no_failure(void **state) {
    automodel *model = model_create("");
    model->fate[0].waiting_reason = "PodInitializing";
    model->pod_warning = (struct observed_event){
        .reason = "VolumePermissionChangeInProgress",
        .message = "Setting volume ownership for /var/lib/kubelet/pods/a/volumes/data is "
                   "taking longer than expected"};
    model_run(model, 4000);
    assert_shows(model, "Pending", "PodsStarting", "");
    assert_true(model->pods_deleted == 0 && model->warnings == 0 && model->phases.count == 1);

    model->pod_warning.reason = "FailedAttachVolume";
    model_run(model, 5);
    assert_shows(model, "Pending", "MountFailed", "");
}

static void a_half_placed_job_gives_its_pods_back(void **state) {
    automodel *model = model_create("learners: 2");
    model->fate[1].unschedulable = "2 Insufficient nvidia.com/gpu.";
    model_run(model, 119);
    assert_true(model->pods[0].is_up);
    while (model->pods[0].exists && model->cluster->now < model->extras.leading_since + SECONDS(151))
        model_run(model, 1);
    assert_false(model->pods[0].exists);
    assert_string_equal(model->job.status.phase, "Queued");
    assert_contains(model->job.status.message, "Only 1 of 2");
    model->fate[1].unschedulable = NULL;
    model_run(model, 15);
    assert_string_equal(model->job.status.phase, "Running");
}

static void the_start_deadline_keeps_the_cause(void **state) {
    automodel *model = model_create("learners: 2, startDeadlineSeconds: 500");
    model->fate[1].unschedulable = "2 Insufficient cpu.";
    model_run(model, 495);
    assert_false(job_is_finished(&model->job));
    model_run(model, 10);
    assert_shows(model, "Failed", "StartDeadlineExceeded", "Insufficient cpu");
    assert_false(model->pods[0].exists);
}

static void what_cannot_be_mended_fails_the_job(void **state) {
    automodel *unknown = model_create("framework: {name: nonesuch}");
    model_run(unknown, 1);
    assert_string_equal(unknown->job.status.reason, "InvalidSpec");
    assert_int_equal(unknown->other_writes, 0);

    automodel *refused = model_create("");
    refused->refusal = (struct refusal){422, "StatefulSet", "j", "StatefulSet \"j\" is invalid: dnsPolicy"};
    model_run(refused, 1);
    assert_string_equal(refused->job.status.phase, "Failed");
    assert_contains(refused->job.status.message, "dnsPolicy");

    automodel *misnamed = model_create("");
    misnamed->fate[0].waiting_reason = "InvalidImageName";
    model_run(misnamed, 1);
    assert_shows(misnamed, "Failed", "InvalidSpec", "container learner");

    automodel *unloaded = model_create("workspace: {size: 1Gi}");
    unloaded->trouble[LOAD_POD] = (struct trouble){REASON_LOAD_FAILED, "no bucket b", true};
    model_run(unloaded, 1);
    assert_string_equal(unloaded->job.status.reason, "LoadFailed");
    assert_int_equal(unloaded->serial, 3); // the claim, the load pod and its set, and no learner
}

static void a_source_job_is_waited_for_and_pinned(void **state) {
    automodel *earlier = model_create("results: {pvc: {claimName: models}}");
    text_replace(&earlier->job.meta.name, "earlier");
    automodel *reader = model_create("data: [{name: d, job: {name: earlier}}]");
    automodel *resumer = model_create("checkpoint: {from: {job: {name: earlier}}}");
    model_run(reader, 1);
    assert_contains(reader->job.status.message, "earlier does not exist");

    const struct job *known[] = {&earlier->job};
    reader->extras.source_jobs.items = resumer->extras.source_jobs.items = known;
    reader->extras.source_jobs.count = resumer->extras.source_jobs.count = 1;
    model_run(earlier, 1);
    model_run(resumer, 1);
    assert_string_equal(resumer->job.status.reason, "WaitingForJob");

    model_exit_all(earlier, 1);
    model_run(earlier, 1);
    model_run(reader, 1);
    model_run(resumer, 1);
    assert_string_equal(reader->job.status.reason, "DependencyFailed");
    assert_string_equal(resumer->job.status.phase, "Running");
    assert_contains(resumer->job.status.controller.sources.items->source, earlier->job.training_id);
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(waits) + 6] = {
        cmocka_unit_test(back_offs_are_cut_short),
        cmocka_unit_test(a_slow_change_of_a_volumes_owner_is_no_failure),
        cmocka_unit_test(a_half_placed_job_gives_its_pods_back),
        cmocka_unit_test(the_start_deadline_keeps_the_cause),
        cmocka_unit_test(what_cannot_be_mended_fails_the_job),
        cmocka_unit_test(a_source_job_is_waited_for_and_pinned),
    };
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        tests[6 + i] = (struct CMUnitTest){waits[i].reason, is_shown_and_then_mended,
                                           .initial_state = (void *)&waits[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
