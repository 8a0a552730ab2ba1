#include "sample.h"

#include "job/spec/private.h"

#include <regex.h>
#include <string.h>

#define READ(name, spec) \
    CLEANUP(sample_release) struct sample name##_sample; \
    sample_read(&name##_sample, spec, NULL); \
    const struct job *const name = &name##_sample.job

static void the_smallest_job_has_the_defaults(void **state) {
    READ(job, "{}");
    assert_null(job->invalid);
    assert_int_equal(job->generation, 3);
    assert_string_equal(job->training_id, SAMPLE_ID);
    assert_int_equal(job->groups.count, 1);
    assert_string_equal(job->groups.items[0].name, SAMPLE_ID);
    assert_int_equal(job->groups.items[0].replicas, 1);
    assert_int_equal(job->load_group.replicas + job->store_group.replicas, 0);
    assert_int_equal(job->grace_seconds, 30);
    assert_int_equal(job->ttl_seconds, -1);
    assert_true(job->isolated);
    assert_null(job->results_source);
    assert_false(job_is_finished(job));
}

static void limits_are_read(void **state) {
    READ(job, "{backoffLimit: 1, fatalExitCodes: [2, 42], startDeadlineSeconds: 3, activeDeadlineSeconds: 4,"
              " stallTimeoutSeconds: 5, holdOnFailureSeconds: 6, terminationGracePeriodSeconds: 0,"
              " ttlSecondsAfterFinished: 0, suspend: true, networkIsolation: false, completeOn: Leader}");
    assert_int_equal(job->backoff_limit, 1);
    assert_true(texts_contain(&job->fatal_exit_codes, "42"));
    assert_int_equal(job->start_deadline_seconds, 3);
    assert_int_equal(job->active_deadline_seconds, 4);
    assert_int_equal(job->stall_timeout_seconds, 5);
    assert_int_equal(job->hold_on_failure_seconds, 6);
    assert_int_equal(job->grace_seconds, 0);
    assert_int_equal(job->ttl_seconds, 0);
    assert_true(job->suspend && job->leader_completes && !job->isolated);
}

static void roles_inherit_all_but_gpus(void **state) {
    READ(job,
         "{learners: 4, resources: {cpu: 0.5, memory: 1Gi, gpus: 2, gpuType: H100, gpuResource: amd.com/gpu},"
         " roles: [{name: ps, replicas: 2, resources: {cpu: 2}},"
         "         {name: evaluator, waitForCompletion: true, resources: {gpus: 1}}]}");
    const struct group *groups = job->groups.items;
    assert_true(groups[0].cpu == 0.5 && groups[0].gpus == 2 && groups[0].wait_for_completion);
    assert_true(groups[1].cpu == 2 && groups[1].memory == 0x1p30 && groups[1].gpus == 0 &&
                !groups[1].gpu_type);
    assert_true(groups[1].replicas == 2 && !groups[1].wait_for_completion && groups[2].wait_for_completion);
    assert_string_equal(groups[1].name, SAMPLE_ID "-ps");
    assert_string_equal(groups[2].gpu_type, "H100");
    assert_string_equal(groups[2].gpu_resource, "amd.com/gpu");
}

static void results_lie_in_the_jobs_own_folder(void **state) {
    static const char *const cases[][2] = {
        {"results: {s3: {bucket: b}, syncSeconds: 5}", "s3://b/" SAMPLE_ID},
        {"results: {s3: {bucket: b, prefix: /a//b/}}", "s3://b/a//b/" SAMPLE_ID},
        {"results: {pvc: {claimName: c}}", "pvc://c/" SAMPLE_ID},
        {"results: {pvc: {claimName: c, subPath: ./runs/}}", "pvc://c/runs/" SAMPLE_ID},
        {"results: {nfs: {server: s, path: /}}", "nfs://s/" SAMPLE_ID},
        {"results: {hostPath: {path: /data/}}", "hostPath:///data/" SAMPLE_ID},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        READ(job, cases[i][0]);
        assert_string_equal(job->results_location, cases[i][1]);
        assert_contains(job->results_source, SAMPLE_ID "\"}}");
    }
}

static void only_a_checkpoint_may_come_from_a_failed_job(void **state) {
    READ(job,
         "{code: {job: {name: a}}, data: [{name: d, job: {name: a}}], checkpoint: {from: {job: {name: b}}}}");
    assert_int_equal(job->source_jobs.count, 2);
    assert_int_equal(job->must_complete.count, 1);
    assert_string_equal(job->must_complete.items[0], "a");
}

static void after_waits_for_a_job_and_reads_nothing(void **state) {
    READ(job, "{after: [{name: a}, {name: b}, {name: a}], checkpoint: {from: {job: {name: b}}}}");
    assert_int_equal(job->source_jobs.count, 2);
    assert_int_equal(job->must_complete.count, 2);
    assert_int_equal(job->read_jobs.count, 1);
    assert_string_equal(job->read_jobs.items[0], "b");
}

static void sources_to_pin_are_named_as_helpers_name_them(void **state) {
    READ(job, "{code: {git: {url: u}}, checkpoint: {from: {huggingFace: {repo: r}}},"
              " data: [{name: a, s3: {bucket: b}}, {name: B, huggingFace: {repo: r}},"
              " {name: c, pvc: {claimName: c}}]}");
    assert_int_equal(job->pinned_inputs.count, 4);
    assert_string_equal(job->pinned_inputs.items[0], "code");
    assert_string_equal(job->pinned_inputs.items[1], "data a");
    assert_string_equal(job->pinned_inputs.items[2], "data B");
    assert_string_equal(job->pinned_inputs.items[3], "checkpoint");
}

static void a_job_is_in_at_most_one_queue(void **state) {
    static const char *const cases[][4] = {
        {"{spec: {}}", "usual", "", ""},
        {"{spec: {queueName: unknown}}", "unknown", "", ""},
        {"{metadata: {labels: {" LABEL_KUEUE_QUEUE ": local}}}", "", "local", ""},
        {"{metadata: {labels: {" LABEL_KUEUE_QUEUE ": local}}, spec: {queueName: usual}}", "", "local",
         "the job has both spec.queueName and the label " LABEL_KUEUE_QUEUE "; remove one"},
    };
    CLEANUP(sample_release) struct sample sample;
    sample_read(&sample, "{}", "{queues: {usual: {jobs: 1}}, defaultQueue: usual}");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autojson *object = sample_yaml("spec: {image: i, script: s}");
        autojson *patch = sample_yaml(cases[i][0]);
        merge_over(object, patch);
        CLEANUP(job_clear) struct job job;
        job_read(&job, &sample.config, object);
        assert_string_equal(text_or(job.queue, ""), cases[i][1]);
        assert_string_equal(text_or(job.kueue_queue, ""), cases[i][2]);
        assert_string_equal(text_or(job.invalid, ""), cases[i][3]);
    }
    READ(unqueued, "{}");
    assert_null(unqueued->queue);
}

static void the_learners_decide_priority_scheduler_and_completion(void **state) {
    READ(plain, "priorityClassName: low");
    assert_string_equal(plain->priority_class, "low");
    assert_true(!plain->scheduler_name && !plain->leader_completes);
    READ(job, "{priorityClassName: low, framework: {name: horovod},"
              " podTemplate: {spec: {priorityClassName: high, schedulerName: own}},"
              " roles: [{name: ps, podTemplate: {spec: {priorityClassName: other}}}]}");
    assert_string_equal(job->priority_class, "high");
    assert_string_equal(job->scheduler_name, "own");
    assert_true(job->leader_completes && !job->invalid);
}

static void gpus_are_counted_however_they_are_asked_for(void **state) {
    static const char *const specs[] = {
        "resources: {extended: {nvidia.com/gpu: 4}}",
        "resources: {gpus: 4, extended: {nvidia.com/gpu: 1}}",
        "resources: {gpuResource: amd.com/gpu, extended: {amd.com/gpu: '4'}}",
        "{resources: {gpus: 1}, podTemplate: {spec: {containers: [{name: learner, resources: {limits: "
        "{nvidia.com/gpu: 4}}}]}}}",
    };
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        autosample *sample = sample_learners(specs[i], NULL);
        const struct group *learners = sample->job.groups.items;
        assert_int_equal(learners->gpus, 4);
        assert_string_equal(variable_of(sample->learner, "GPU_COUNT"), "4");
        assert_true(quantity_value(json_member(json_at(sample->learner, "resources.requests"),
                                               learners->gpu_resource)) == 4);
    }
}

static void a_spec_past_a_size_limit_is_refused(void **state) {
    autofree char *long_url = text_format("code: {http: {url: 'http://h/%0*d'}}", 49 * 1024, 0);
    READ(job, long_url);
    assert_contains(job->invalid, "have 50 KiB together, and the limit is 48");
    autofree char *long_args = text_format("{ttlSecondsAfterFinished: 5, args: ['%0*d']}", 600 * 1024, 0);
    READ(large, long_args);
    assert_contains(large->invalid, "the spec has 600 KiB, and the limit is 512");
    assert_string_equal(large->spec, "{}");
    assert_int_equal(large->ttl_seconds, 5);
}

static void the_digest_follows_only_what_shapes_pods(void **state) {
    READ(job, "{resources: {cpu: 1, memory: 1Gi}}");
    READ(same, "{resources: {memory: 1Gi, cpu: 1}, suspend: true, backoffLimit: 4, description: words}");
    READ(other, "{resources: {cpu: 2, memory: 1Gi}}");
    assert_string_equal(job->template_digest, same->template_digest);
    assert_string_not_equal(job->template_digest, other->template_digest);
    // If this changes, an upgraded operator restarts every running job.
    assert_string_equal(job->template_digest, "6cd29c92d976d66f");
}

static void what_the_schema_lets_through_is_named(void **state) {
    static const char *const cases[][2] = {
        {"framework: {name: keras}",
         "\"keras\" is not in the chart's frameworks table (pytorch, tensorflow, "},
        {"framework: {name: removed}", "jax, horovod)"},
        {"{image: null, framework: {name: jax}}", "set spec.image"},
        {"{framework: {name: horovod}, completeOn: AllLearners}", "remove completeOn"},
        {"after: [{name: fashion}]", "spec.after names this job itself"},
        {"data: [{name: a, s3: {bucket: b, mode: Mount}}]", "spec.data[0].s3.mode is Mount"},
        {"resources: {cpu: [1]}", "spec.resources.cpu is [1]"},
        {"resources: {memory: 16}", "spec.resources.memory is 16, which is under 6Mi"},
        {"resources: {memory: 1Gi, sharedMemory: 2Gi}", "raise memory"},
        {"roles: [{name: ps, resources: {memory: 512}}]", "spec.roles[0].resources.memory"},
        {"metrics: {regex: [{pattern: '(?<loss>'}]}", "spec.metrics.regex[0].pattern cannot be used"},
        {"learners: 1025", "at most 1024"},
        {"code: {job: {name: fashion}}", "names this job itself"},
        {"podTemplate: {spec: {hostPID: true}}", "remove spec.podTemplate.spec.hostPID"},
        {"podTemplate: {spec: {restartPolicy: Never}}", "spec.backoffLimit"},
        {"podTemplate: {spec: {hostname: a}}", "spec.podTemplate.spec.hostname"},
        {"podTemplate: {spec: {containers: null}}", "containers must be a list"},
        {"podTemplate: {spec: {containers: [{name: main}]}}", "\"main\" has no image"},
        {"podTemplate: {spec: {containers: [{name: ffdl-helper}]}}", "spec.helper"},
        {"podTemplate: {spec: {initContainers: [{name: learner}]}}", "initContainers[0] needs a name"},
        {"podTemplate: {spec: {containers: [{name: learner, args: [a]}]}}", "spec.args"},
        {"podTemplate: {spec: {containers: [{name: a, ports: [{containerPort: 7708}]}]}}", "on 7708"},
        {"podTemplate: {spec: {containers: [{name: a, ports: [{containerPort: 7707}]}]}}", "another port"},
        {"podTemplate: {spec: {containers: [{name: learner, volumeMounts: [{mountPath: /job/}]}]}}",
         "uses /job"},
        {"{data: [{name: a, pvc: {claimName: c}}],"
         " podTemplate: {spec: {containers: [{name: learner, volumeMounts: [{mountPath: /mnt/data/a}]}]}}}",
         "uses /mnt/data/a"},
        {"podTemplate: {spec: {volumes: [{name: ffdl-run}]}}", "volumes[0]"},
        {"roles: [{name: ps, podTemplate: {metadata: {labels: {ffdl.dev/role: a}}}}]",
         "spec.roles[0].podTemplate"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        READ(job, cases[i][0]);
        assert_contains(job->invalid, cases[i][1]);
    }
}

static char *random_name(uint64_t *seed) {
    size_t length = 1 + random_below(seed, random_below(seed, 2) ? 253 : 60);
    char *name = allocate(length + 1);
    for (size_t i = 0; i < length; i++)
        name[i] = "a7-."[random_below(seed, i == 0 || i == length - 1 ? 2 : 4)];
    return name;
}

static void any_legal_name_gives_legal_and_distinct_names(void **state) {
    static const char *const suffixes[] = {NULL, ROLE_LOAD, ROLE_STORE, "a-role-of-20-letters"};
    regex_t legal;
    assert_int_equal(regcomp(&legal, "^[a-z][-a-z0-9]{0,50}[a-z0-9]$", REG_EXTENDED | REG_NOSUB), 0);
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        autofree char *name = random_name(&seed);
        const struct object_meta metas[] = {{.name = name, .uid = "one"}, {.name = name, .uid = "two"}};
        autotexts seen = {0};
        for (size_t i = 0; i < 2 * COUNT_OF(suffixes); i++) {
            autofree char *child = name_child(&metas[i % 2], suffixes[i / 2]);
            if (regexec(&legal, child, 0, NULL, 0) != 0 || texts_contain(&seen, child))
                fail_msg("%s gives %s", name, child);
            texts_append(&seen, child);
        }
        autofree char *id = name_training(&metas[0]);
        autofree char *other_id = name_training(&metas[1]);
        assert_in_range(strlen(id), 1, 255);
        assert_string_not_equal(id, other_id);
    }
    regfree(&legal);
}

// A running job's objects, and a finished job's results, are found again by these names.
static void names_are_the_same_in_every_version(void **state) {
    static const char *const cases[][3] = {
        {"mnist", NULL, "mnist-7692c3ad35"},
        {"mnist", ROLE_LOAD, "mnist-7692c3ad35-ffdl-load"},
        {"mnist", ROLE_STORE, "mnist-7692c3ad35-ffdl-store"},
        {"3d.net", "ps", "j3d-net-7692c3ad35-ps"},
        {"a-name-that-is-too-long-for-a-statefulset-by-far", NULL,
         "a-name-that-is-too-long-for-a-statefulset-7692c3ad35"},
        {"a-name-that-is-too-long-for-a-statefulset-by-far", "evaluators",
         "a-name-that-is-too-long-for-a-7692c3ad35-evaluators"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *child =
            name_child(&(struct object_meta){.name = (char *)cases[i][0], .uid = "one"}, cases[i][1]);
        assert_string_equal(child, cases[i][2]);
    }
    autofree char *long_name = text_format("3d.%0250d", 0);
    autofree char *id = name_training(&(struct object_meta){.name = long_name, .uid = "one"});
    assert_true(text_starts_with(id, "3d.0"));
    assert_string_equal(id + 199, "0-7692c3ad35");
}

static void checkpoint_paths_lie_within_the_working_folder_and_apart(void **state) {
    static const char *const cases[][2] = {
        {"[a, /b]", "paths[1] is \"/b\""},
        {"[a/../../b]", "paths[0] is \"a/../../b\""},
        {"[a, ./]", "paths[1] is \".\""},
        {"[./out/a/, out]", "\"out/a\", is already part of \"out\""},
        {"[out, out/]", "is already part of"},
        {"['out*']", "paths[0] is \"out*\", but patterns"},
        {"[a, 'run?']", "paths[1] is \"run?\", but patterns"},
        {"['out/$RANK']", "are not expanded"},
        {"['~/out']", "are not expanded"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *spec = text_format("checkpoint: {paths: %s}", cases[i][0]);
        READ(job, spec);
        assert_contains(job->invalid, cases[i][1]);
    }
}

static void a_pattern_to_exclude_starts_with_no_variable(void **state) {
    READ(job, "results: {pvc: {claimName: a}, exclude: ['a$', '$RESULT_DIR/data']}");
    assert_contains(job->invalid, "spec.results.exclude[1]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smallest_job_has_the_defaults),
        cmocka_unit_test(limits_are_read),
        cmocka_unit_test(roles_inherit_all_but_gpus),
        cmocka_unit_test(results_lie_in_the_jobs_own_folder),
        cmocka_unit_test(only_a_checkpoint_may_come_from_a_failed_job),
        cmocka_unit_test(after_waits_for_a_job_and_reads_nothing),
        cmocka_unit_test(sources_to_pin_are_named_as_helpers_name_them),
        cmocka_unit_test(a_job_is_in_at_most_one_queue),
        cmocka_unit_test(the_learners_decide_priority_scheduler_and_completion),
        cmocka_unit_test(gpus_are_counted_however_they_are_asked_for),
        cmocka_unit_test(a_spec_past_a_size_limit_is_refused),
        cmocka_unit_test(the_digest_follows_only_what_shapes_pods),
        cmocka_unit_test(names_are_the_same_in_every_version),
        cmocka_unit_test(what_the_schema_lets_through_is_named),
        cmocka_unit_test(any_legal_name_gives_legal_and_distinct_names),
        cmocka_unit_test(checkpoint_paths_lie_within_the_working_folder_and_apart),
        cmocka_unit_test(a_pattern_to_exclude_starts_with_no_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
