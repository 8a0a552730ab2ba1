#include "sample.h"

#include <json-c/json.h>

static void an_empty_file_gives_the_defaults(void **state) {
    static const char *const files[] = {"", "{}",
                                        "{helper: null, nodeLostSeconds: null, gpu: {typeLabel: ~}}"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        autojson *values = sample_yaml(files[i]);
        CLEANUP(config_clear) struct config config = {0};
        struct error error;
        assert_true(config_read(&config, values, &error));
        assert_int_equal(config.watch_namespaces.count, 0);
        assert_int_equal(config.node_lost_seconds, 60);
        assert_int_equal(config.placement_timeout_seconds, 120);
        assert_int_equal(config.max_disruptions, 10);
        assert_int_equal(config.lease_seconds, 15);
        assert_int_equal(config.renew_seconds, 10);
        assert_int_equal(config.retry_seconds, 2);
        assert_is_yaml(config.helper.resources, "{cpu: 250m, memory: 128Mi}");
        assert_string_equal(config.gpu.type_label, "nvidia.com/gpu.product");
    }
}

static void settings_replace_only_their_own_defaults(void **state) {
    autojson *values = sample_yaml(
        "{watchNamespaces: [a, b, a], maxDisruptions: 0, helper: {resources: {cpu: 0.5}},"
        " leaderElection: {leaseSeconds: 30}, timeouts: {orphanSeconds: 7, helperConnectSeconds: 5}}");
    CLEANUP(config_clear) struct config config = {0};
    struct error error;
    assert_true(config_read(&config, values, &error));
    assert_int_equal(config.watch_namespaces.count, 2);
    assert_int_equal(config.max_disruptions, 0);
    assert_int_equal(config.lease_seconds, 30);
    assert_int_equal(config.timeouts.orphan, SECONDS(7));
    assert_int_equal(config.timeouts.helper_connect, SECONDS(5));
    assert_int_equal(config.timeouts.helper_answer, SECONDS(5));
    assert_int_equal(config.renew_seconds, 10);
    assert_is_yaml(config.helper.resources, "{cpu: 0.5, memory: 128Mi}");
}

static void the_charts_defaults_are_the_operators_own(void **state) {
    struct error error;
    autobuffer text = {0};
    assert_true(file_read(&text, FFDL_SOURCE_DIR "/deploy/helm/ffdl-operator/values.yaml", MIB, &error));
    autojson *chart = sample_yaml(text.data);
    autojson *defaults = config_defaults();
    // The operator has no frameworks or rules of its own, and the chart keeps the rest of these two blocks to
    // itself.
    json_set(chart, "frameworks", json_object_new_object());
    json_set(chart, "nodeHealth.signals", json_object_new_object());
    json_set(chart, "nodeHealth.errors", json_object_new_object());
    json_set(chart, "metrics", JSON_OBJECT({"perJob", json_clone(json_at(chart, "metrics.perJob"))}));
    json_object_object_del(json_member(chart, "kueue"), "serviceAccount");
    json_object_object_foreach (defaults, key, own)
        assert_is_yaml(json_member(chart, key), json_render(own));
}

static void a_wrong_setting_is_refused_by_name(void **state) {
    static const char *const cases[][2] = {
        {"notifications: {team: 'https://example.com/x'}",
         "notifications.team must be a mapping; its address"},
        {"notifications: {team: {url: x}}", "notifications.team.url is not a setting"},
        {"notifications: {team: {events: [Ended]}}", "events[0] must be Completed, Failed or Warning"},
        {"notifications: {team: {namespaces: [7]}}", "namespaces[0] must be a namespace's name"},
        {"notifications: {../team: {}}", "each named with 1 to 63 lower-case letters"},
        {"[a]", "the configuration must be a mapping"},
        {"nodeHealth: {signals: {a: {conditions: [GpuLost]}}}",
         "nodeHealth.signals.a.conditions[0] is \"GpuLost\"; give KEY=VALUE"},
        {"nodeHealth: {signals: {a: {taints: [3]}}}", "nodeHealth.signals.a.taints[0] is 3; give KEY=VALUE"},
        {"nodeHealth: {signals: {a: {taint: [a=b]}}}", "nodeHealth.signals.a.taint is not a setting"},
        {"nodeHealth: {signals: {a: {noticeSeconds: 30}}}", "noticeSeconds needs `leaving: true`"},
        {"nodeHealth: {maxSuspectedPercent: 101}", "maxSuspectedPercent is 101; give a number from 0 to 100"},
        {"NodeLostSeconds: 5", "NodeLostSeconds is not a setting; use one of watchNamespaces, helper"},
        {"helper: {imag: a}", "helper.imag is not a setting; use one of image,"},
        {"nodeLostSeconds: 60s", "nodeLostSeconds must be a whole number, not \"60s\""},
        {"nodeHealth: {errors: {a: {hardwear: []}}}",
         "nodeHealth.errors.a.hardwear is not a setting; use one of hardware"},
        {"nodeHealth: {errors: {a: {echo: [peer]}}}",
         "nodeHealth.errors.a.echo[0] is \"peer\"; give a part of one line"},
        {"nodeLostSeconds: 0", "nodeLostSeconds is 0; give a number from 1"},
        {"maxDisruptions: 99999999999", "maxDisruptions is 99999999999"},
        {"mount: {enabled: yes}", "mount.enabled must be true or false"},
        {"mount: {enabled: true}", "needs mount.image"},
        {"watchNamespaces: a", "watchNamespaces must be a list"},
        {"watchNamespaces: [a, ../b]", "watchNamespaces[1] is \"../b\""},
        {"watchNamespaces: [a, null]", "watchNamespaces[1] is empty"},
        {"leaderElection: {renewSeconds: 15}", "below leaseSeconds"},
        {"timeouts: {stop: 1}", "timeouts.stop is not a setting; use one of idlePodsSeconds,"},
        {"timeouts: {stopSeconds: 0}", "timeouts.stopSeconds is 0; give a number from 1 to 1000000"},
        {"timeouts: {orphanSeconds: 1m}", "timeouts.orphanSeconds must be a whole number"},
        {"timeouts: {helperConnectSeconds: 6}", "is 6, and must be at most helperAnswerSeconds, which is 5"},
        {"timeouts: {helperAnswerSeconds: 10}", "is 10, and must be below helperSilenceSeconds, which is 10"},
        {"timeouts: {apiRequestSeconds: 9}", "at most apiRequestSeconds"},
        {"timeouts: {apiListSeconds: 9}", "at most apiListSeconds"},
        {"helper: {resources: {cpu: lots}}", "helper.resources.cpu is \"lots\""},
        {"helper: {imagePullPolicy: always}", "use one of Always, IfNotPresent, Never"},
        {"helper: {imagePullSecrets: [a]}", "helper.imagePullSecrets[0] must be a mapping"},
        {"helper: {env: [{value: a}]}", "helper.env[0] needs a name"},
        {"helper: {env: [{name: A, value: 1}]}", "helper.env[0].value must be text"},
        {"helper: {caBundle: {name: a}}", "needs both"},
        {"defaultResults: {http: {url: a}}", "defaultResults.http is not a setting; use one of"},
        {"defaultResults: {s3: {bucket: a, encryption: {type: KMS}}}",
         "encryption.type is \"KMS\"; use one of"},
        {"defaultResults: {s3: {bucket: a, encryption: {type: 'aws:kms', kmsKeyId: \"a\\nb\"}}}",
         "ARN, ID or alias"},
        {"defaultResults: {s3: {prefix: a}}", "defaultResults.s3 needs a bucket"},
        {"defaultResults: {s3: {bucket: ''}}", "defaultResults.s3 needs a bucket"},
        {"defaultResults: {s3: {bucket: a, mode: Mount}}", "defaultResults.s3.mode is not a setting"},
        {"defaultResults: {s3: {bucket: a, secretName: b, anonymous: true}}",
         "both secretName and anonymous"},
        {"defaultResults: {s3: {bucket: a}, pvc: {claimName: b}}", "names two stores"},
        {"defaultResults: {pvc: {claimName: a, subPath: b/..}}",
         "defaultResults.pvc.subPath must not hold `..`"},
        {"defaultResults: {nfs: {server: a, path: b}}", "defaultResults.nfs.path must start with /"},
        {"gpu: {resource: gpu}", "gpu.resource must be"},
        {"helper: {syncSeconds: 0}", "helper.syncSeconds is 0"},
        {"queues: {a: 4}", "queues.a must be a mapping"},
        {"queues: {Team A: {}}", "queues.Team A: a queue's name"},
        {"queues: {a: {gpu: 4}}", "queues.a.gpu is not a setting; use one of jobs, gpus, gpusByType"},
        {"queues: {a: {jobs: -1}}", "queues.a.jobs is -1"},
        {"queues: {a: {gpusByType: {H100: '8'}}}", "queues.a.gpusByType.H100 is \"8\""},
        {"{queues: {a: {}, b: null}, defaultQueue: b}", "defaultQueue is \"b\""},
        {"{volcano: {enabled: true}, coscheduling: {enabled: true}}", "a pod has one scheduler"},
        {"extraIngress: [all]", "extraIngress[0] must be a mapping"},
        {"frameworks: {a: {version: 2.10}}", "frameworks.a.version must be text, not 2.10; put it in quotes"},
        {"frameworks: {a: {launcher: torch}}", "frameworks.a.launcher is \"torch\"; use one of None, Torch"},
        {"frameworks: {a: {podTemplate: {spec: {hostPID: true}}}}", "frameworks.a.podTemplate.spec.hostPID"},
        {"frameworks: {a: {podTemplate: {nodeSelector: {}}}}", "put it under metadata or spec"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autojson *values = sample_yaml(cases[i][0]);
        struct config config = {0};
        struct error error = {0};
        bool accepted = config_read(&config, values, &error);
        assert_contains(error.message, cases[i][1]);
        assert_false(accepted);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_file_gives_the_defaults),
        cmocka_unit_test(settings_replace_only_their_own_defaults),
        cmocka_unit_test(the_charts_defaults_are_the_operators_own),
        cmocka_unit_test(a_wrong_setting_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
