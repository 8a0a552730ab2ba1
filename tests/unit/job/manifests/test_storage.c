#include "sample.h"

#define RESULTS "/mnt/results"
#define OWN_FOLDER "/mnt/workspace/ffdl-jobs/" SAMPLE_ID

static size_t count_claims(const struct sample *sample) {
    size_t count = 0;
    JSON_FOR_EACH (volume, json_at(sample->pod, "volumes"))
        count += json_at(volume, "persistentVolumeClaim") != NULL;
    return count;
}

static const char *sub_path_at(json_object *container, const char *path) {
    return text_or(json_text_at(mount_at(container, path), "subPath"), "");
}

static void with_no_store_files_are_the_pods_own(void **state) {
    autosample *unnamed =
        sample_learners("{learners: 2, roles: [{name: ps}]}", "helper: {caBundle: {name: a, key: b}}");
    assert_true(unnamed->setup.results.kind == SOURCE_CLAIM && unnamed->setup.defers_store);
    assert_true(unnamed->setup.pods == 3 && !unnamed->setup.ca_file && !unnamed->job.results_location);
    assert_string_equal(unnamed->setup.results.path, SAMPLE_ID);
    autosample *sample = sample_learners("{results: {discard: true}}", NULL);
    assert_non_null(json_at(volume_at(sample, sample->learner, RESULTS), "emptyDir"));
    assert_ptr_equal(volume_at(sample, sample->learner, JOB_DIR), volume_at(sample, sample->helper, JOB_DIR));
    assert_string_equal(sample->setup.result_dir, RESULTS "/" SAMPLE_ID);
    assert_int_equal(sample->setup.results.kind, SOURCE_UNSET);
    assert_true(mount_at(sample->helper, HELPER_STATE_DIR) && !mount_at(sample->learner, HELPER_STATE_DIR));
}

static void peers_are_in_a_hosts_file_unless_the_template_has_its_own(void **state) {
    autosample *alone = sample_learners("{}", NULL);
    assert_null(mount_at(alone->learner, "/etc/hosts"));
    autosample *several = sample_learners("roles: [{name: ps}]", NULL);
    assert_is_yaml(mount_at(several->learner, "/etc/hosts"),
                   "{name: ffdl-run, mountPath: /etc/hosts, subPath: hosts}");
    autosample *own = sample_learners("{learners: 2, podTemplate: {spec: {containers: [{name: learner,"
                                      " volumeMounts: [{name: own, mountPath: /etc/hosts}]}]}}}",
                                      NULL);
    assert_is_yaml(mount_at(own->learner, "/etc/hosts"), "{name: own, mountPath: /etc/hosts}");
}

static void a_claim_used_many_times_is_one_volume(void **state) {
    autosample *sample = sample_learners(
        "code: {pvc: {claimName: c, subPath: src/code.zip}}\n"
        "data: [{name: a, pvc: {claimName: c, subPath: /sets/a/}}, {name: b, pvc: {claimName: other}}]\n"
        "results: {pvc: {claimName: c, subPath: runs}}\n"
        "podTemplate: {spec: {volumes: [{name: own, persistentVolumeClaim: {claimName: c, readOnly: "
        "true}}],\n"
        "  containers: [{name: learner, volumeMounts: [{name: own, mountPath: /own}]}]}}",
        NULL);
    assert_int_equal(count_claims(sample), 2);
    assert_is_yaml(json_at(volume_at(sample, sample->learner, "/own"), "persistentVolumeClaim"),
                   "claimName: c");
    assert_true(
        json_flag_at(volume_at(sample, sample->learner, "/mnt/data/b"), "persistentVolumeClaim.readOnly"));
    assert_true(json_flag_at(mount_at(sample->learner, "/own"), "readOnly"));
    assert_true(json_flag_at(mount_at(sample->learner, "/mnt/data/a"), "readOnly"));
    assert_false(json_flag_at(mount_at(sample->learner, RESULTS), "readOnly"));
    assert_string_equal(sub_path_at(sample->learner, "/mnt/data/a"), "sets/a");
    assert_string_equal(sub_path_at(sample->learner, RESULTS), "runs");
    assert_string_equal(sample->setup.code.from.path, "/mnt/sources/code/src/code.zip");
    assert_string_equal(sample->setup.results.path, sample->setup.result_dir);
    assert_int_equal(sample->setup.data.count, 0);
}

static void an_archive_on_a_node_is_reached_through_its_folder(void **state) {
    autosample *sample = sample_learners("code: {hostPath: {path: /src/code.TGZ}}", NULL);
    assert_is_yaml(json_at(volume_at(sample, sample->helper, "/mnt/sources/code"), "hostPath"),
                   "{path: /src, type: Directory}");
    assert_string_equal(sample->setup.code.from.path, "/mnt/sources/code/code.TGZ");
}

static void keys_and_certificates_are_the_helpers_alone(void **state) {
    const char *config = "helper: {caBundle: {name: ca, key: pem}}";
    autosample *sample = sample_learners("data: [{name: a, s3: {bucket: b, secretName: keys}}, {name: b, "
                                         "readOnly: false, http: {url: 'https://u:p@h/f?t=1'}}]\n"
                                         "results: {s3: {bucket: b, prefix: runs/, secretName: keys}}",
                                         config);
    const char *keys = sample->setup.results.secret_dir;
    assert_string_equal(sample->setup.data.items[0].from.secret_dir, keys);
    assert_string_equal(json_text_at(volume_at(sample, sample->helper, keys), "secret.secretName"), "keys");
    assert_string_equal(sample->setup.ca_file, "/etc/ffdl/ca/ca.pem");
    JSON_FOR_EACH (mount, json_at(sample->learner, "volumeMounts"))
        assert_non_null(
            json_at(volume_at(sample, sample->learner, json_text_at(mount, "mountPath")), "emptyDir"));
    assert_true(json_flag_at(mount_at(sample->learner, "/mnt/data/a"), "readOnly"));
    assert_false(json_flag_at(mount_at(sample->learner, "/mnt/data/b"), "readOnly"));
    assert_string_equal(sample->setup.data.items[1].from.label, "https://h/f");
    assert_string_equal(sample->setup.results.path, "runs/" SAMPLE_ID);
    assert_int_equal(sample->setup.sync_seconds, 60);
    assert_int_equal(json_integer_at(sample->pod, "terminationGracePeriodSeconds"), 150);

    autosample *offline = sample_learners("{}", config);
    assert_null(offline->setup.ca_file);
}

static void jobs_share_a_dataset_in_a_workspace(void **state) {
    autosample *one =
        sample_learners("{workspace: {claimName: w}, data: [{name: a, s3: {bucket: b, prefix: p,"
                        " endpoint: 'http://s'}}, {name: own, readOnly: false, s3: {bucket: b}}]}",
                        NULL);
    autosample *two =
        sample_learners("{workspace: {claimName: w}, data: [{name: b, s3: {bucket: b, prefix: /p/,"
                        " endpoint: 'http://s/', secretName: k}}, {name: c, s3: {bucket: b, prefix: p}}]}",
                        NULL);
    assert_string_equal(sub_path_at(one->learner, "/mnt/data/a"), sub_path_at(two->learner, "/mnt/data/b"));
    assert_string_not_equal(sub_path_at(one->learner, "/mnt/data/a"),
                            sub_path_at(two->learner, "/mnt/data/c"));
    assert_true(text_ends_with(one->setup.data.items[0].to, sub_path_at(one->learner, "/mnt/data/a")));
    assert_string_equal(sub_path_at(one->learner, "/mnt/data/own"), "ffdl-jobs/" SAMPLE_ID "/data/own");
    assert_string_equal(sub_path_at(one->learner, JOB_DIR), "ffdl-jobs/" SAMPLE_ID "/job");
    assert_null(mount_at(one->learner, "/mnt/workspace"));
    assert_true(one->job.load_group.replicas == 1 && one->job.store_group.replicas == 1 &&
                !one->job.workspace_claim);
}

static void repositories_reach_the_helper_whole(void **state) {
    autosample *sample =
        sample_learners("code: {git: {url: 'https://h/r.git', revision: v1, secretName: token}}\n"
                        "data: [{name: a, huggingFace: {repo: o/n, type: Dataset, endpoint: 'http://m', "
                        "include: [a, b], exclude: [c]}}]\n"
                        "checkpoint: {from: {huggingFace: {repo: o/n, type: Model, secretName: hub}}}\n"
                        "metrics: {show: [loss]}",
                        NULL);
    autojson *code = record_write(&source_type, &sample->setup.code.from);
    assert_is_yaml(code,
                   "{label: 'https://h/r.git', gitURL: 'https://h/r.git', revision: v1, secretName: token,"
                   " secretDir: /etc/ffdl/secrets/token}");
    autojson *data = record_write(&source_type, &sample->setup.data.items[0].from);
    assert_is_yaml(data, "{label: 'hf://datasets/o/n', hubRepo: o/n, hubDataset: true, endpoint: 'http://m',"
                         " include: [a, b], exclude: [c]}");
    assert_string_equal(sample->setup.checkpoint_from.label, "hf://o/n");
    assert_non_null(mount_at(sample->helper, sample->setup.checkpoint_from.secret_dir));
    assert_string_equal(sample->setup.metrics, "{\"show\":[\"loss\"]}");
}

#define AT_COMMIT "huggingFace: {repo: r, revision: 0123456789abcdef0123456789abcdef01234567"

// With another name, a later version would fetch each copy again, and leave the earlier one for ever.
static void shared_copies_have_the_same_folders_in_every_version(void **state) {
    static const char *const cases[][2] = {
        {"s3: {bucket: b, prefix: p, endpoint: 'http://s'}",
         "ffdl-datasets/8be94a51bf12c19c23d83f0ad9dab188"},
        {"gcs: {bucket: b, prefix: p, endpoint: 'http://s'}",
         "ffdl-datasets/cb44c245e37b7af1f76f3236ac31cb2c"},
        {"azure: {account: a, container: b, prefix: p}", "ffdl-datasets/2906535f1d56a320dd812b0821d9936b"},
        {"http: {url: 'http://h/f', sha256: abc}", "ffdl-datasets/bf6d82883660ce78b52f157a5445bd3d"},
        {AT_COMMIT ", include: [x], exclude: [y]}", "ffdl-datasets/f1584ed0ad6c061dd591cb624f701877"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *spec = text_format("{workspace: {claimName: w}, data: [{name: a, %s}]}", cases[i][0]);
        autosample *sample = sample_learners(spec, NULL);
        assert_string_equal(sub_path_at(sample->learner, "/mnt/data/a"), cases[i][1]);
    }
}

static void learners_read_a_snapshot_of_a_shared_copy_that_is_pinned(void **state) {
    autosample *sample = sample_learners("{workspace: {claimName: w}, data: [{name: a, s3: {bucket: b}},"
                                         " {name: hub, " AT_COMMIT "}}]}",
                                         NULL);
    assert_contains(sub_path_at(sample->learner, "/mnt/data/a"), "ffdl-datasets/");
    *LIST_APPEND(sample->job.status.commits) = (struct pinned_commit){text_copy("data a"), text_copy("1")};
    *LIST_APPEND(sample->job.status.commits) = (struct pinned_commit){text_copy("data hub"), text_copy("2")};
    sample_build(sample, &sample->job.groups.items[0]);
    assert_string_equal(sub_path_at(sample->learner, "/mnt/data/a"), "ffdl-jobs/" SAMPLE_ID "/data/a");
    assert_contains(sub_path_at(sample->learner, "/mnt/data/hub"), "ffdl-datasets/");
    sample_build(sample, &sample->job.load_group);
    assert_contains(sample->setup.data.items[0].to, "/ffdl-datasets/");
    assert_string_equal(sample->setup.data.items[0].snapshot, OWN_FOLDER "/data/a");
    assert_null(sample->setup.data.items[1].snapshot);
}

#define AZURE "azure: {account: a, container: c"
#define SKIPPED "azure.workload.identity/skip-containers"

static void only_the_helper_gets_azures_token(void **state) {
    static const struct {
        const char *spec, *label, *skipped;
    } cases[] = {
        {"results: {" AZURE "}}", "true", "ffdl-install;learner"},
        {"code: {" AZURE "}}", "true", "ffdl-install;learner"},
        {"checkpoint: {from: {" AZURE "}}}", "true", "ffdl-install;learner"},
        {"{data: [{name: d, " AZURE "}}], podTemplate: {spec: {containers: [{name: side, image: s}]}}}",
         "true", "ffdl-install;learner;side"},
        {"{results: {" AZURE ", secretName: k}}, code: {" AZURE ", anonymous: true}}}", "", ""},
        {"{results: {" AZURE "}}, podTemplate: {metadata: {labels: {" LABEL_AZURE_IDENTITY ": 'true'}}}}",
         "true", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autosample *sample = sample_learners(cases[i].spec, NULL);
        json_object *metadata = json_at(sample->set, "spec.template.metadata");
        json_object *label = json_member(json_member(metadata, "labels"), LABEL_AZURE_IDENTITY);
        json_object *skipped = json_member(json_member(metadata, "annotations"), SKIPPED);
        assert_string_equal(text_or(json_text_at(label, ""), ""), cases[i].label);
        assert_string_equal(text_or(json_text_at(skipped, ""), ""), cases[i].skipped);
    }
}

static void only_the_helper_gets_the_role_of_the_default_store(void **state) {
    const char *keyless = "defaultResults: {s3: {bucket: all}}";
    const struct {
        const char *spec, *config, *skipped;
    } cases[] = {
        {"{}", keyless, "ffdl-install,learner"},
        {"results: {s3: {bucket: own, secretName: k}}", keyless, "ffdl-install,learner"},
        {"data: [{name: d, s3: {bucket: b, mount: true}}]", keyless, "ffdl-install,learner"},
        {"serviceAccountName: default", keyless, ""},
        {"podTemplate: {spec: {serviceAccountName: mine}}", keyless, ""},
        {"{}", "defaultResults: {s3: {bucket: all, secretName: k}}", ""},
        {"results: {s3: {bucket: own}}", NULL, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autosample *sample = sample_learners(cases[i].spec, cases[i].config);
        json_object *skipped = json_member(json_at(sample->set, "spec.template.metadata.annotations"),
                                           "eks.amazonaws.com/skip-containers");
        assert_string_equal(text_or(json_text_at(skipped, ""), ""), cases[i].skipped);
    }
}

static void jobs_share_a_repository_only_at_a_commit(void **state) {
    autosample *sample = sample_learners(
        "{workspace: {claimName: w}, data: [{name: a, " AT_COMMIT "}}, {name: same, " AT_COMMIT
        ", secretName: k}},"
        " {name: some, " AT_COMMIT ", include: [x]}}, {name: rest, " AT_COMMIT ", exclude: [x]}},"
        " {name: set, " AT_COMMIT
        ", type: Dataset}}, {name: main, huggingFace: {repo: r}}, {name: git, git: {url: u}}]}",
        NULL);
    autotexts shared = {0};
    FOR_EACH (input, sample->setup.data)
        if (text_contains(input->to, "/ffdl-datasets/") && !texts_contain(&shared, input->to))
            texts_append(&shared, input->to);
    assert_int_equal(shared.count, 4);
    assert_string_equal(sample->setup.data.items[0].to, sample->setup.data.items[1].to);
    assert_string_equal(sample->setup.data.items[5].to, OWN_FOLDER "/data/main");
    assert_string_equal(sample->setup.data.items[6].to, OWN_FOLDER "/data/git");
}

static void helper_pods_are_placed_like_learners_and_hold_no_gpus(void **state) {
    autosample *sample = sample_learners(
        "{workspace: {size: 1Gi}, learners: 2, resources: {gpus: 1, gpuType: H100}, serviceAccountName: irsa,"
        " code: {configMap: {name: c}}, results: {s3: {bucket: b}},"
        " podTemplate: {spec: {nodeSelector: {zone: a}, affinity: {podAffinity: {}}, containers: [{name: "
        "side, image: s}]}}}",
        "gpu: {runtimeClassName: nvidia}");
    assert_string_equal(sub_path_at(sample->learner, RESULTS), "ffdl-jobs/" SAMPLE_ID "/results");
    assert_true(!mount_at(sample->helper, "/mnt/sources/code") && !json_at(sample->pod, "securityContext"));

    sample_build(sample, &sample->job.load_group);
    assert_is_yaml(json_at(sample->set, "spec.selector.matchLabels"),
                   "{ffdl.dev/job-uid: " SAMPLE_UID ", ffdl.dev/role: helper, ffdl.dev/helper: load}");
    assert_is_yaml(json_at(sample->pod, "nodeSelector"), "{zone: a, nvidia.com/gpu.product: H100}");
    assert_is_yaml(json_at(sample->helper, "resources.limits"), "{cpu: 250m, memory: 128Mi}");
    assert_is_yaml(json_item(json_at(sample->pod, "tolerations"), 0),
                   "{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}");
    assert_is_yaml(json_at(sample->pod, "automountServiceAccountToken"), "false");
    assert_int_equal(json_count(json_at(sample->pod, "containers")), 1);
    assert_true(!json_at(sample->pod, "initContainers") && !json_at(sample->pod, "affinity") &&
                !json_at(sample->pod, "runtimeClassName"));
    assert_string_equal(sample->setup.mode, "load");
    assert_string_equal(sample->setup.code.to, OWN_FOLDER "/job/model-code");
    assert_int_equal(json_integer_at(sample->pod, "securityContext.fsGroup"), 65532);
    assert_false(text_contains(json_render(json_at(sample->helper, "volumeMounts")), "subPath"));
    assert_string_equal(sample->setup.code.from.path, "/mnt/sources/code");

    sample_build(sample, &sample->job.store_group);
    assert_string_equal(sample->setup.mode, "store");
    assert_string_equal(sample->setup.result_dir, OWN_FOLDER "/results/" SAMPLE_ID);
    assert_is_yaml(json_at(sample->helper, "command"), "[/usr/bin/ffdl-agent, exec, /usr/bin/ffdl-helper]");
    assert_is_yaml(json_at(sample->helper, "args"), "[--job-dir, " OWN_FOLDER "/job]");
    assert_null(mount_at(sample->helper, "/mnt/sources/code"));
    autojson *claim = manifest_workspace_claim(&sample->job);
    assert_is_yaml(json_at(claim, "spec"),
                   "{accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}");
    assert_string_equal(
        json_text_at(claim, "metadata.name"),
        json_text_at(volume_at(sample, sample->helper, "/mnt/workspace"), "persistentVolumeClaim.claimName"));
}

static void pin(struct sample *sample, const char *job, const char *source) {
    autojson *json = sample_yaml(source);
    *LIST_APPEND(sample->job.status.controller.sources) =
        (struct pinned_source){text_copy(job), text_copy(json_render(json))};
    sample_build(sample, &sample->job.groups.items[0]);
}

static void job_sources_come_from_the_status(void **state) {
    autosample *sample = sample_learners(
        "{code: {job: {name: s3, subPath: /src/}}, checkpoint: {from: {job: {name: nfs}}},"
        " data: [{name: a, job: {name: pvc, subPath: out}}, {name: b, job: {name: nfs, subPath: out}}]}",
        NULL);
    pin(sample, "s3", "s3: {bucket: b, prefix: runs/one, secretName: keys}");
    pin(sample, "pvc", "pvc: {claimName: c, subPath: two}");
    pin(sample, "nfs", "nfs: {server: s, path: /three}");
    assert_string_equal(sample->setup.code.from.path, "runs/one/src");
    assert_non_null(mount_at(sample->helper, sample->setup.code.from.secret_dir));
    assert_string_equal(sub_path_at(sample->learner, "/mnt/data/a"), "two/out");
    assert_string_equal(sub_path_at(sample->learner, "/mnt/data/b"), "out");
    assert_string_equal(sample->setup.checkpoint_from.path, "/mnt/sources/checkpoint/checkpoints");
    assert_is_yaml(json_at(volume_at(sample, sample->helper, "/mnt/sources/checkpoint"), "nfs"),
                   "{server: s, path: /three, readOnly: true}");
}

static void a_mounted_bucket_adds_a_container_that_the_job_cannot_steer(void **state) {
    autosample *sample =
        sample_learners("{data: [{name: a, s3: {bucket: b, mode: Mount, secretName: keys}}],"
                        " helper: {env: [{name: LD_PRELOAD, value: x}, {name: HTTPS_PROXY, value: p}]}}",
                        "mount: {enabled: true, image: fuse}");
    json_object *fuse = json_find(json_at(sample->pod, "containers"), "name", "ffdl-mount");
    assert_string_equal(json_text_at(fuse, "image"), "fuse");
    assert_true(json_flag_at(fuse, "securityContext.privileged"));
    assert_contains(variable_of(fuse, HELPER_SETUP_VARIABLE), "\"mode\":\"mount\"");
    assert_string_equal(variable_of(fuse, "HTTPS_PROXY"), "p");
    assert_string_equal(variable_of(fuse, "LD_PRELOAD"), "(unset)");
    assert_non_null(mount_at(fuse, sample->setup.data.items[0].from.secret_dir));
    assert_string_equal(json_text_at(mount_at(fuse, "/mnt/data/a"), "mountPropagation"), "Bidirectional");
    assert_string_equal(json_text_at(mount_at(sample->learner, "/mnt/data/a"), "mountPropagation"),
                        "HostToContainer");
}

static void helpers_are_told_which_files_to_keep(void **state) {
    autosample *plain = sample_learners("checkpoint: {restore: Latest}", NULL);
    assert_false(plain->setup.restore_own || plain->setup.has_results_exclude ||
                 plain->setup.from_generation);
    autosample *all = sample_learners("results: {s3: {bucket: b}, exclude: []}", NULL);
    assert_true(all->setup.has_results_exclude && all->setup.results_exclude.count == 0);
    autosample *own = sample_learners("results: {s3: {bucket: b}, exclude: ['*.tmp']}\n"
                                      "checkpoint: {restore: Own, paths: [./outputs/, outputs2//..a], from: "
                                      "{job: {name: a, generation: 3}}}",
                                      NULL);
    assert_true(own->setup.restore_own && own->setup.from_generation == 3);
    assert_string_equal(own->setup.results_exclude.items[0], "*.tmp");
    assert_string_equal(own->setup.checkpoint_paths.items[0], "outputs");
    assert_string_equal(own->setup.checkpoint_paths.items[1], "outputs2/..a");
}

static void every_kind_of_archive_that_is_unpacked_is_reached_so(void **state) {
    static const char *const endings[] = {"zip",    "tar", "tar.gz",  "tar.bz2", "tbz2",
                                          "tar.xz", "txz", "tar.zst", "tzst"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        autofree char *spec = text_format("code: {nfs: {server: s, path: /src/code.%s}}", endings[i]);
        autosample *sample = sample_learners(spec, NULL);
        json_object *volume = volume_at(sample, sample->helper, "/mnt/sources/code");
        assert_string_equal(json_text_at(volume, "nfs.path"), "/src");
    }
}

// A zonal disk among them would otherwise be out of the workspace's reach.
static void the_bind_pod_goes_where_the_claims_of_learners_and_load_pod_are(void **state) {
    autosample *sample = sample_learners(
        "{resources: {gpus: 1}, workspace: {size: 1Gi}, code: {pvc: {claimName: code}},"
        " data: [{name: a, pvc: {claimName: data}}], results: {pvc: {claimName: results}},"
        " podTemplate: {spec: {volumes: [{name: own, persistentVolumeClaim: {claimName: own}}]}}}",
        NULL);
    autojson *set = manifest_stateful_set(&sample->config, &sample->job, &sample->job.bind_group);
    json_object *volumes = json_at(set, "spec.template.spec.volumes");
    const char *const claims[] = {sample->job.workspace_claim, "code", "data", "results", "own"};
    for (size_t i = 0; i < COUNT_OF(claims); i++)
        assert_non_null(json_find(volumes, "persistentVolumeClaim.claimName", claims[i]));
    JSON_FOR_EACH (volume, volumes)
        assert_ptr_equal(json_find(volumes, "name", json_text_at(volume, "name")), volume);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_store_files_are_the_pods_own),
        cmocka_unit_test(peers_are_in_a_hosts_file_unless_the_template_has_its_own),
        cmocka_unit_test(a_claim_used_many_times_is_one_volume),
        cmocka_unit_test(an_archive_on_a_node_is_reached_through_its_folder),
        cmocka_unit_test(keys_and_certificates_are_the_helpers_alone),
        cmocka_unit_test(jobs_share_a_dataset_in_a_workspace),
        cmocka_unit_test(repositories_reach_the_helper_whole),
        cmocka_unit_test(shared_copies_have_the_same_folders_in_every_version),
        cmocka_unit_test(learners_read_a_snapshot_of_a_shared_copy_that_is_pinned),
        cmocka_unit_test(only_the_helper_gets_azures_token),
        cmocka_unit_test(only_the_helper_gets_the_role_of_the_default_store),
        cmocka_unit_test(jobs_share_a_repository_only_at_a_commit),
        cmocka_unit_test(helper_pods_are_placed_like_learners_and_hold_no_gpus),
        cmocka_unit_test(job_sources_come_from_the_status),
        cmocka_unit_test(a_mounted_bucket_adds_a_container_that_the_job_cannot_steer),
        cmocka_unit_test(helpers_are_told_which_files_to_keep),
        cmocka_unit_test(every_kind_of_archive_that_is_unpacked_is_reached_so),
        cmocka_unit_test(the_bind_pod_goes_where_the_claims_of_learners_and_load_pod_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
