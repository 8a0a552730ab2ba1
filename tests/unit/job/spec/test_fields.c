// Each field takes effect or is refused, alone and beside others.
#include "field_table.h"
#include "model.h"
#include "sample.h"

#include <glob.h>
#include <json-c/json.h>
#include <stdlib.h>

#define LEARNER(fields) "podTemplate: {spec: {containers: [{name: learner, " fields "}]}}"

static void describe_plan_inputs(struct buffer *text, const struct job *job) {
    buffer_printf(
        text, "retries %d, start within %d, active for %d, stalls after %d, held for %d, kept for %d, ",
        (int)job->backoff_limit, (int)job->start_deadline_seconds, (int)job->active_deadline_seconds,
        (int)job->stall_timeout_seconds, (int)job->hold_on_failure_seconds, (int)job->ttl_seconds);
    buffer_printf(text, "hangs after %d, ", (int)job->hang_timeout_seconds);
    buffer_printf(text, "queue %s, %s%s%s", text_or(job->queue, "none"), job->suspend ? "suspended, " : "",
                  job->isolated ? "" : "not isolated, ", job->leader_completes ? "leader completes, " : "");
    buffer_append_text(text, job->fail_on_divergence ? "fails on divergence, " : "");
    buffer_printf(text, "at least %d, in steps of %d, %d spares, ", (int)job->min_learners,
                  (int)job->learners_multiple, (int)job->spares);
    FOR_EACH (code, job->fatal_exit_codes)
        buffer_printf(text, "fatal %s, ", *code);
    FOR_EACH (node, job->excluded_nodes)
        buffer_printf(text, "keeps off %s, ", *node);
    FOR_EACH (name, job->source_jobs)
        buffer_printf(text, "after %s, ", *name);
    FOR_EACH (past, job->past_jobs)
        buffer_printf(text, "or else %s, ", past->training_id);
    FOR_EACH (group, job->groups)
        if (group->wait_for_completion)
            buffer_printf(text, "waits for %s, ", group->role);
}

// The helper's setup is JSON within JSON, and loses its escaped quotes here.
static void describe_manifest(struct buffer *text, json_object *given) {
    autojson *manifest = given;
    json_object_object_del(json_member(manifest, "metadata"), "annotations"); // the digest of the whole spec
    for (const char *at = json_render(manifest); *at; at++) {
        if (at[0] == '\\' && at[1] == '"')
            at++;
        else
            buffer_append(text, at, 1);
    }
}

static char *outcome(json_object *spec) {
    CLEANUP(sample_release) struct sample sample;
    sample_read(&sample, "{}", "mount: {enabled: true, image: mount}");
    autojson *object =
        sample_yaml("{metadata: {name: a, uid: a},"
                    " status: {controller: {sources: [{job: x, source: {s3: {bucket: b}}}]}}}");
    json_set(object, "spec", json_clone(spec));
    CLEANUP(job_clear) struct job job;
    job_read(&job, &sample.config, object);
    if (job.invalid || job_is_refused(&job))
        return text_format(REFUSED "%s", text_or(job.invalid, job.ignored));
    struct buffer text = {0};
    describe_plan_inputs(&text, &job);
    FOR_EACH (group, job.groups)
        describe_manifest(&text, manifest_stateful_set(&sample.config, &job, group));
    if (job.workspace_claim)
        describe_manifest(&text, manifest_workspace_claim(&job));
    return buffer_take(&text);
}

static void each_field_does_what_its_row_says(void **state) {
    assert_fields_take_effect("crds/trainingjobs.yaml", "tests/unit/job/fields.yaml", outcome);
}

static void a_field_that_others_leave_with_no_effect_is_refused(void **state) {
    static const char *const cases[][2] = {
        {LEARNER("image: other"), "spec.image has no effect, since spec.podTemplate"},
        {"{imagePullPolicy: Never, " LEARNER("imagePullPolicy: Always") "}", "spec.imagePullPolicy has no"},
        {"{env: [{name: A, value: a}], " LEARNER("env: [{name: A, value: b}]") "}", "spec.env[A] has no"},
        {"{resources: {gpus: 1}, " LEARNER("resources: {limits: {nvidia.com/gpu: 4}}") "}",
         "spec.resources.gpus has no"},
        {"{resources: {cpu: 1}, " LEARNER("resources: {limits: {cpu: 4}, requests: {cpu: 2}}") "}",
         "spec.resources.cpu has no"},
        {"{resources: {extended: {a/b: 1}}, " LEARNER("resources: {limits: {a/b: 2}}") "}",
         "spec.resources.extended.a/b has no"},
        {"{resources: {sharedMemory: 1Gi}, " LEARNER("volumeMounts: [{name: a, mountPath: /dev/shm}]") "}",
         "spec.resources.sharedMemory has no"},
        {"{resources: {gpus: 1, gpuType: a}, podTemplate: {spec: {nodeSelector: {nvidia.com/gpu.product: "
         "b}}}}",
         "spec.resources.gpuType has no"},
        {"{priorityClassName: a, podTemplate: {spec: {priorityClassName: b}}}",
         "spec.priorityClassName has no"},
        {"{serviceAccountName: a, podTemplate: {spec: {serviceAccountName: b}}}",
         "spec.serviceAccountName has no"},
        {"{serviceAccountName: a, podTemplate: {spec: {serviceAccount: b}}}", "spec.serviceAccount yields"},
        {"roles: [{name: ps, image: a, " LEARNER("image: b") "}]", "spec.roles[0].image has no"},
        {"{excludeNodes: [a], podTemplate: {spec: {nodeName: a}}}", "spec.excludeNodes has no effect on a"},
        {"resources: {gpuType: H100}", "set spec.resources.gpus"},
        {"resources: {gpuResource: amd.com/gpu}", "spec.resources.gpuResource has no effect"},
        {"{resources: {gpus: 1}, roles: [{name: ps, resources: {gpuType: a}}]}",
         "set spec.roles[0].resources.gpus"},
        {"resources: {gpus: 4, extended: {nvidia.com/gpu: 1}}", "extended.nvidia.com/gpu has no effect"},
        {"{image: 'own:1', framework: {name: pytorch, version: '2'}}",
         "spec.framework.version has no effect"},
        {"{checkpoint: {restore: Own}, results: {pvc: {claimName: a}}}", "spec.checkpoint.restore"},
        {"{checkpoint: {restore: Own}, results: {s3: {bucket: a}}, workspace: {size: 1Gi}}",
         "spec.checkpoint.restore"},
        {"metrics: {tensorboard: {enabled: false, paths: [a]}}", "spec.metrics.tensorboard.paths"},
        {"helper: {env: [{name: FFDL_SETUP}]}", "remove FFDL_SETUP from spec.helper.env"},
        {"roles: [{name: ps, podTemplate: {spec: {hostNetwork: true}}}]",
         "set spec.networkIsolation to false"},
        {"roles: [{name: ps, podTemplate: {spec: {schedulerName: own}}}]", "since volcano places all"},
        {"podTemplate: {spec: {containers: [{name: main, image: a, resources: {limits: {nvidia.com/gpu: "
         "1}}}]}}",
         "containers[0], \"main\", would run beside"},
        {"podTemplate: {spec: {containers: [{name: learner}, {name: learner}]}}",
         "containers[1] has the name"},
        {"podTemplate: {spec: {volumes: [{name: a}, {name: a}]}}", "volumes[1] has the name"},
        {LEARNER("volumeMounts: [{mountPath: /a}, {mountPath: /a}]"), "volumeMounts[1] has the mountPath"},
        {"podTemplate: {spec: {tolerations: {key: a}}}", "tolerations must be a list"},
        {"podTemplate: {metadata: {labels: {apps.kubernetes.io/pod-index: '1'}}}", "the StatefulSet sets it"},
        {"podTemplate: {metadata: {annotations: {kueue.x-k8s.io/podset-slice-size: '2'}}}", "not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(sample_release) struct sample sample;
        sample_read(&sample, cases[i][0], "volcano: {enabled: true}");
        assert_contains(sample.job.ignored, cases[i][1]);
        assert_true(job_is_refused(&sample.job));
    }
}

static void sizes_that_the_schema_refuses_are_invalid_too(void **state) {
    static const char *const cases[][2] = {
        {"{learners: 2, minLearners: 3}", "no size from spec.minLearners"},
        {"{learners: 7, minLearners: 5, learnersMultipleOf: 4}", "no size from spec.minLearners"},
        {"{minLearners: 1, roles: [{name: ps}]}", "the role ps cannot be resized"},
        {"{learners: 1000, spares: 99999999999}", "at most 1024"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(sample_release) struct sample sample;
        sample_read(&sample, cases[i][0], NULL);
        assert_contains(sample.job.invalid, cases[i][1]);
    }
}

static void scaling_an_elastic_job_outdates_no_pod(void **state) {
    autosample *small = sample_learners("{learners: 1, minLearners: 1}", NULL);
    autosample *large = sample_learners("{learners: 8, minLearners: 2, spares: 1}", NULL);
    autosample *fixed = sample_learners("{learners: 1}", NULL);
    assert_string_equal(small->job.template_digest, large->job.template_digest);
    assert_string_not_equal(small->job.template_digest, fixed->job.template_digest);
    assert_true(small->setup.takes_ranks && !fixed->setup.takes_ranks);
    assert_true(json_object_equal(small->learner, large->learner));
}

static void fields_that_work_together_are_let_through(void **state) {
    static const char *const specs[] = {
        LEARNER("image: busybox, tty: false, terminationMessagePath: /dev/termination-log"),
        "{env: [{name: A, value: a}], " LEARNER("env: [{name: A, value: '$(A):b'}]") "}",
        "{resources: {cpu: 2}, " LEARNER("resources: {requests: {cpu: 1}}") "}",
        "{resources: {memory: 1Gi}, " LEARNER(
            "resources: {requests: {memory: 1024Mi}, limits: {memory: 2Gi}}") "}",
        "resources: {gpus: 0, gpuType: H100}",
        "{resources: {gpuType: H100}, roles: [{name: evaluator, resources: {gpus: 1}}]}",
        "{resources: {gpuType: H100}, " LEARNER("resources: {limits: {nvidia.com/gpu: 1}}") "}",
        "{image: 'own:2-slim', framework: {name: pytorch, version: '2'}}",
        "podTemplate: {spec: {containers: [{name: pytorch, image: a, tty: true}, {name: learner}]}}",
        "podTemplate: {spec: {containers: [{name: tensorboard, image: a, livenessProbe: {}}]}}",
    };
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        autosample *sample = sample_learners(specs[i], NULL);
        assert_string_equal(text_or(sample->job.ignored, ""), "");
    }
}

static void a_field_beats_the_templates_of_wider_levels(void **state) {
    autosample *sample = sample_learners(
        "framework: {name: pytorch, version: '7'}\n"
        "serviceAccountName: job\n"
        "env: [{name: A, value: job}, {name: PATH, value: '$(PATH):/job'}]\n" LEARNER(
            "env: [{name: B, value: job}], resources: {limits: {nvidia.com/gpu: 4}}") "\n"
                                                                                      "roles: [{name: ps, "
                                                                                      "image: role, env: "
                                                                                      "[{name: B, value: "
                                                                                      "role}], resources: "
                                                                                      "{gpus: 1}}]",
        "frameworks: {pytorch: {podTemplate: {spec: {serviceAccountName: chart, containers: [{name: learner,"
        " image: chart, env: [{name: A, value: chart}, {name: PATH, value: /chart}, {name: C, value: "
        "chart}]}]}}}}");
    assert_null(sample->job.ignored);
    assert_string_equal(json_text_at(sample->learner, "image"), "busybox:7");
    assert_string_equal(json_text_at(sample->pod, "serviceAccountName"), "job");
    assert_string_equal(variable_of(sample->learner, "A"), "job");
    assert_string_equal(variable_of(sample->learner, "C"), "chart");
    assert_string_equal(json_text_at(json_find(json_at(sample->learner, "env"), "name", "PATH"), "value"),
                        "/chart");
    assert_string_equal(variable_of(sample->learner, "PATH"), "$(PATH):/job");
    assert_string_equal(variable_of(sample->learner, "GPU_COUNT"), "4");

    sample_build(sample, &sample->job.groups.items[1]);
    assert_string_equal(json_text_at(sample->learner, "image"), "role");
    assert_string_equal(variable_of(sample->learner, "B"), "role");
    assert_string_equal(variable_of(sample->learner, "GPU_COUNT"), "1");
    assert_is_yaml(json_at(sample->learner, "resources.limits"), "nvidia.com/gpu: '1'");
}

static void with_gpus_a_bare_version_means_the_entrys_image_for_gpus(void **state) {
    static const char *const cases[][2] = {
        {"framework: {name: tensorflow, version: '2.16.1'}, resources: {gpus: 1}", "tf-gpu:2.16.1-gpu"},
        {"framework: {name: tensorflow, version: latest}, resources: {gpus: 1}", "tf-gpu:latest-gpu"},
        {"framework: {name: tensorflow, version: 1.5.0-gpu-py3}, resources: {gpus: 1}",
         "tf-gpu:1.5.0-gpu-py3"},
        {"framework: {name: tensorflow, version: '2.16.1'}", "tf:2.16.1"},
        {"framework: {name: pytorch, version: '2.9'}, resources: {gpus: 1}", "torch:2.9"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *spec = text_format("{image: null, %s}", cases[i][0]);
        autosample *sample = sample_learners(spec, NULL);
        assert_string_equal(json_text_at(sample->learner, "image"), cases[i][1]);
        assert_null(sample->job.ignored);
    }
}

static void a_new_job_fails_even_if_it_is_suspended(void **state) {
    automodel *model = model_create("suspend: true, resources: {gpuType: H100}");
    model_run(model, 1);
    assert_shows(model, "Failed", "InvalidSpec", "set spec.resources.gpus");
    assert_int_equal(model->job.status.warnings.count, 0);
}

static void a_job_that_an_earlier_release_took_on_is_warned_and_completes(void **state) {
    automodel *model = model_create(LEARNER("tty: true"));
    text_replace(&model->job.status.phase, PHASE_SUSPENDED);
    model_run(model, 1);
    assert_string_equal(model->job.status.phase, "Running");
    model_exit_all(model, 0);
    model_run(model, 1);
    assert_shows(model, "Completed", "", "with warnings (FieldIgnored)");
    assert_contains(model_warning(model, "FieldIgnored"), "remove spec.podTemplate.spec.containers[0].tty");
}

static void one_that_trains_keeps_its_attempt_and_can_still_restart(void **state) {
    automodel *model = model_create("backoffLimit: 1, " LEARNER("tty: true"));
    char *ignored = STEAL(model->job.ignored); // the earlier release saw nothing wrong
    model->job.is_ignored_own = false;
    model_run(model, 1);
    model->job.ignored = ignored;
    model->job.is_ignored_own = true;
    model_restart_operator(model);
    model_run(model, 60);
    assert_shows(model, "Running", "", "");
    assert_true(model->job.status.attempt == 1 && model->pods_deleted == 0);
    assert_contains(model_warning(model, "FieldIgnored"), "tty");
    model_exit_all(model, 1);
    model_run(model, 60);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);
}

static void a_trial_is_only_warned_and_so_is_a_job_for_the_charts_template(void **state) {
    automodel *trial = model_create_with(LEARNER("tty: true"), "", LABEL_SWEEP_UID ": a");
    automodel *job = model_create_with("framework: {name: own}",
                                       "frameworks: {own: {podTemplate: {metadata: {name: a}}}}", "");
    model_run(trial, 1);
    model_run(job, 1);
    assert_true(job_is_in_attempt(&trial->job) && job_is_in_attempt(&job->job));
    assert_contains(model_warning(trial, "FieldIgnored"), "tty");
    assert_contains(model_warning(job, "FieldIgnored"),
                    "the chart's frameworks.own.podTemplate.metadata.name");
}

static void no_example_has_a_field_with_no_effect(void **state) {
    struct error error;
    autojson *values = yaml_read_file(FFDL_SOURCE_DIR "/deploy/helm/ffdl-operator/values.yaml", &error);
    autojson *settings = JSON_OBJECT({"frameworks", json_clone(json_member(values, "frameworks"))});
    json_set(settings, "helper.image", json_text("helper"));
    CLEANUP(config_clear) struct config config = {0};
    assert_true(config_read(&config, settings, &error));
    CLEANUP(globfree) glob_t paths = {0};
    assert_int_equal(glob(FFDL_SOURCE_DIR "/examples/*/*.yaml", 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        autobuffer text = {0};
        assert_true(file_read(&text, paths.gl_pathv[i], MIB, &error));
        autojson *documents = yaml_parse_documents(text.data, text.length, &error);
        JSON_FOR_EACH (document, documents) {
            CLEANUP(job_clear) struct job job = {0};
            if (text_equal(json_text_at(document, "kind"), JOB_KIND))
                job_read(&job, &config, document);
            if (job.invalid || job.ignored)
                fail_msg("%s: %s", paths.gl_pathv[i], text_or(job.invalid, job.ignored));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_does_what_its_row_says),
        cmocka_unit_test(a_field_that_others_leave_with_no_effect_is_refused),
        cmocka_unit_test(sizes_that_the_schema_refuses_are_invalid_too),
        cmocka_unit_test(scaling_an_elastic_job_outdates_no_pod),
        cmocka_unit_test(fields_that_work_together_are_let_through),
        cmocka_unit_test(a_field_beats_the_templates_of_wider_levels),
        cmocka_unit_test(with_gpus_a_bare_version_means_the_entrys_image_for_gpus),
        cmocka_unit_test(a_new_job_fails_even_if_it_is_suspended),
        cmocka_unit_test(a_job_that_an_earlier_release_took_on_is_warned_and_completes),
        cmocka_unit_test(one_that_trains_keeps_its_attempt_and_can_still_restart),
        cmocka_unit_test(a_trial_is_only_warned_and_so_is_a_job_for_the_charts_template),
        cmocka_unit_test(no_example_has_a_field_with_no_effect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
