#include "sample.h"

#include <ffdl/job/lifecycle.h>

#define BUCKET "defaultResults: {s3: {bucket: all, prefix: /runs/, secretName: keys, region: ''}}"
#define CLAIM "defaultResults: {pvc: {claimName: all, subPath: runs}}"
#define EXPORT "defaultResults: {nfs: {server: filer, path: /runs}}"
#define FOLDER "defaultResults: {hostPath: {path: /runs/}}"

// As an operator with these values reads the job next.
static void read_again(struct sample *sample, const char *spec, const char *config) {
    autojson *object = sample_yaml("metadata: {name: fashion, namespace: team, uid: " SAMPLE_UID "}");
    json_set(object, "status", record_write(&job_status_type, &sample->job.status));
    json_set(object, "spec", sample_yaml(spec));
    sample_release(sample);
    sample_read(sample, "{}", config);
    job_clear(&sample->job);
    job_read(&sample->job, &sample->config, object);
}

static void plan_once(struct sample *sample) {
    CLEANUP(plan_clear) struct plan plan = {0};
    text_replace(&sample->job.invalid, "a verdict needs no cluster");
    plan_job(&plan, &sample->config, &sample->job, &(struct observed){0}, SECONDS(1));
    assert_non_null(plan.status.phase);
    record_clear(&job_status_type, &sample->job.status);
    record_copy(&job_status_type, &sample->job.status, &plan.status);
}

static void only_a_new_job_with_no_store_takes_the_charts(void **state) {
    static const struct {
        const char *spec, *config;
        enum results_origin origin;
        const char *location;
    } cases[] = {
        {"{}", BUCKET, RESULTS_DEFAULT, "s3://all/runs/team/" SAMPLE_ID},
        {"results: {exclude: [a]}", CLAIM, RESULTS_DEFAULT, "pvc://all/runs/team/" SAMPLE_ID},
        {"{}", EXPORT, RESULTS_DEFAULT, "nfs://filer/runs/team/" SAMPLE_ID},
        {"{}", FOLDER, RESULTS_DEFAULT, "hostPath:///runs/team/" SAMPLE_ID},
        {"results: {s3: {bucket: own}}", BUCKET, RESULTS_OWN, "s3://own/" SAMPLE_ID},
        {"results: {discard: true}", BUCKET, RESULTS_DISCARDED},
        {"{}", "{}", RESULTS_CLAIM},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autosample *sample = sample_learners(cases[i].spec, cases[i].config);
        assert_int_equal(sample->job.results_origin, cases[i].origin);
        if (cases[i].origin != RESULTS_CLAIM)
            assert_string_equal(text_or(sample->job.results_location, ""), text_or(cases[i].location, ""));
    }
}

static void a_change_of_the_chart_moves_no_job(void **state) {
    static const char spec[] = "{image: busybox, script: train}";
    autosample *sample = sample_learners("{}", BUCKET);
    autofree char *digest = text_copy(sample->job.template_digest);
    plan_once(sample);
    read_again(sample, spec, EXPORT);
    assert_string_equal(sample->job.results_location, "s3://all/runs/team/" SAMPLE_ID);
    read_again(sample, spec, "{}"); // as the plugin does
    assert_contains(sample->job.results_source, "\"secretName\":\"keys\"");

    text_replace(&sample->job.status.controller.results, NULL); // as an earlier release left it
    read_again(sample, spec, BUCKET);
    assert_int_equal(sample->job.results_origin, RESULTS_NOWHERE);
    assert_null(sample->job.results_source);
    assert_string_equal(sample->job.template_digest, digest);

    autosample *on_claim = sample_learners("{}", "{}");
    plan_once(on_claim);
    read_again(on_claim, spec, BUCKET);
    assert_int_equal(on_claim->job.results_origin, RESULTS_CLAIM);
}

static void assert_image(struct sample *sample, const char *image) {
    sample_build(sample, sample->job.groups.items);
    assert_string_equal(json_text_at(sample->learner, "image"), image);
}

static void a_change_of_the_chart_gives_no_job_that_has_run_another_image(void **state) {
    static const char spec[] = "{framework: {name: own}, script: train}";
    static const char before[] = "frameworks: {own: {image: own, version: '1'}}";
    static const char after[] = "frameworks: {own: {image: own, version: '2'}, other: {image: other}}";
    autosample *sample = sample_learners("{}", "{}");
    read_again(sample, spec, before);
    CLEANUP(plan_clear) struct plan plan = {0};
    plan_job(&plan, &sample->config, &sample->job, &(struct observed){0}, SECONDS(1));
    record_copy(&job_status_type, &sample->job.status, &plan.status);
    autofree char *digest = text_copy(sample->job.template_digest);
    read_again(sample, spec, after); // an entry that is wrong can be mended
    assert_image(sample, "own:2");

    sample->job.status.attempt = 1;
    read_again(sample, spec, after);
    assert_image(sample, "own:1");
    assert_string_equal(sample->job.template_digest, digest);
    read_again(sample, "{framework: {name: own, version: '3'}, script: train}", after);
    assert_image(sample, "own:3");
    read_again(sample, "{framework: {name: other}, script: train}", after);
    assert_image(sample, "other");
}

static void keys_must_be_narrow_unless_namespaces_trust_each_other(void **state) {
    static const struct {
        const char *spec, *config;
        bool must;
    } cases[] = {
        {"{}", BUCKET, true},
        {"{}", "{watchNamespaces: [team, other], " BUCKET "}", true},
        {"{}", "{watchNamespaces: [team], " BUCKET "}"},
        {"{}", "defaultResults: {s3: {bucket: all}, namespacesTrustEachOther: true}"},
        {"results: {s3: {bucket: own}}", BUCKET},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autosample *sample = sample_learners(cases[i].spec, cases[i].config);
        assert_int_equal(sample->setup.needs_narrow_keys, cases[i].must);
    }
}

static void a_volume_is_mounted_at_the_namespaces_folder(void **state) {
    static const char *const cases[][3] = {
        {CLAIM, "{name: ffdl-results, persistentVolumeClaim: {claimName: all}}", "runs/team"},
        {EXPORT, "{name: ffdl-results, nfs: {server: filer, path: /runs}}", "team"},
        {FOLDER, "{name: ffdl-results, hostPath: {path: /runs, type: DirectoryOrCreate}}", "team"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autosample *sample = sample_learners("{}", cases[i][0]);
        assert_is_yaml(volume_at(sample, sample->learner, RESULTS_MOUNT), cases[i][1]);
        assert_string_equal(json_text_at(mount_at(sample->learner, RESULTS_MOUNT), "subPath"), cases[i][2]);
        assert_string_equal(json_text_at(mount_at(sample->helper, RESULTS_MOUNT), "subPath"), cases[i][2]);
    }
}

static struct sample *reader_of_default_results(const char *config) {
    autosample *first = sample_learners("{}", config);
    struct sample *sample = allocate(sizeof *sample);
    sample_read(sample,
                "{results: {discard: true}, checkpoint: {from: {job: {name: first}}},"
                " data: [{name: a, job: {name: first, subPath: link}}]}",
                config);
    *LIST_APPEND(sample->job.status.controller.sources) =
        (struct pinned_source){text_copy("first"), text_copy(first->job.results_source)};
    sample_build(sample, sample->job.groups.items);
    return sample;
}

static void no_symlink_in_another_jobs_results_leads_out(void **state) {
    autosample *on_nfs = reader_of_default_results(EXPORT);
    assert_string_equal(json_text_at(volume_at(on_nfs, on_nfs->learner, "/mnt/data/a"), "nfs.path"),
                        "/runs/team");
    assert_string_equal(json_text_at(mount_at(on_nfs->learner, "/mnt/data/a"), "subPath"), SAMPLE_ID "/link");
    assert_string_equal(
        json_text_at(volume_at(on_nfs, on_nfs->helper, "/mnt/sources/checkpoint"), "nfs.path"), "/runs/team");
    assert_string_equal(on_nfs->setup.checkpoint_from.path,
                        "/mnt/sources/checkpoint/" SAMPLE_ID "/checkpoints");

    autosample *on_claim = reader_of_default_results(CLAIM);
    assert_non_null(json_member(volume_at(on_claim, on_claim->learner, "/mnt/data/a"), "emptyDir"));
    assert_string_equal(json_text_at(mount_at(on_claim->helper, "/mnt/sources/source-0"), "subPath"),
                        "runs/team");
    assert_string_equal(on_claim->setup.data.items[0].from.path, "/mnt/sources/source-0/" SAMPLE_ID "/link");
    assert_string_equal(json_text_at(mount_at(on_claim->helper, "/mnt/sources/checkpoint"), "subPath"),
                        "runs/team");

    autosample *trusting =
        reader_of_default_results("defaultResults: {pvc: {claimName: all}, namespacesTrustEachOther: true}");
    assert_string_equal(json_text_at(mount_at(trusting->learner, "/mnt/data/a"), "subPath"),
                        "team/" SAMPLE_ID "/link");
}

static void no_field_names_the_default_volume(void **state) {
    static const char *const cases[][3] = {
        {CLAIM, "data: [{name: a, pvc: {claimName: all}}]", "spec.data[0] reaches"},
        {CLAIM, "code: {pvc: {claimName: all, subPath: ./runs//other}}", "spec.code reaches"},
        {CLAIM, "results: {pvc: {claimName: all, subPath: runs/team/link}}", "spec.results reaches"},
        {CLAIM, "workspace: {claimName: all}", "spec.workspace reaches"},
        {CLAIM, "podTemplate: {spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: all}}]}}",
         "spec.podTemplate.spec.volumes[0] reaches"},
        {CLAIM, "data: [{name: a, pvc: {claimName: all, subPath: runs-old}}]", ""},
        {CLAIM, "data: [{name: a, pvc: {claimName: other}}]", ""},
        {EXPORT, "checkpoint: {from: {nfs: {server: filer, path: /}}}", "spec.checkpoint.from reaches"},
        {EXPORT, "data: [{name: a, nfs: {server: filer, path: /datasets}}]", ""},
        {EXPORT,
         "podTemplate: {spec: {initContainers: [{name: a, image: a, volumeMounts: [{name: ffdl-results}]}]}}",
         "mounts the volume ffdl-results"},
        {FOLDER,
         "roles: [{name: a, podTemplate: {spec: {volumes: [{name: a, hostPath: {path: /tmp/../runs}}]}}}]",
         "spec.roles[0].podTemplate.spec.volumes[0] reaches"},
        {CLAIM,
         "{code: {job: {name: a}}, podTemplate: {spec: {containers: [{name: learner, volumeMounts: "
         "[{name: ffdl-code, mountPath: /all}]}]}}}",
         "mounts the volume ffdl-code"},
        {BUCKET,
         "podTemplate: {spec: {containers: [{name: a, image: a, volumeMounts: [{name: ffdl-results}]}]}}",
         ""},
        {"{watchNamespaces: [team], " CLAIM "}", "data: [{name: a, pvc: {claimName: all}}]", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(sample_release) struct sample sample;
        sample_read(&sample, cases[i][1], cases[i][0]);
        if (*cases[i][2])
            assert_contains(text_or(sample.job.invalid, cases[i][1]), cases[i][2]);
        else
            assert_string_equal(text_or(sample.job.invalid, ""), "");
    }
}

static void a_job_that_named_the_volume_before_the_chart_did_goes_on(void **state) {
    autosample *sample = sample_learners("{}", "{}");
    text_replace(&sample->job.status.phase, PHASE_SUSPENDED);
    sample->job.status.attempt = 1;
    read_again(sample, "{image: a, results: {pvc: {claimName: all}}}", CLAIM);
    assert_null(sample->job.invalid);
    read_again(sample, "{image: a, podTemplate: {spec: {volumes: [{name: a, hostPath: {path: /}}]}}}",
               FOLDER);
    assert_contains(sample->job.invalid, "volumes[0] reaches"); // an edit of a suspended job
}

static void a_job_that_was_created_suspended_may_not_name_the_volume_either(void **state) {
    autosample *sample = sample_learners("{}", "{}");
    text_replace(&sample->job.status.phase, PHASE_SUSPENDED);
    sample->job.status.attempt = 0;
    read_again(sample, "{image: a, data: [{name: a, pvc: {claimName: all}}]}", CLAIM);
    assert_contains(sample->job.invalid, "spec.data[0] reaches");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_new_job_with_no_store_takes_the_charts),
        cmocka_unit_test(a_change_of_the_chart_moves_no_job),
        cmocka_unit_test(a_change_of_the_chart_gives_no_job_that_has_run_another_image),
        cmocka_unit_test(keys_must_be_narrow_unless_namespaces_trust_each_other),
        cmocka_unit_test(a_volume_is_mounted_at_the_namespaces_folder),
        cmocka_unit_test(no_symlink_in_another_jobs_results_leads_out),
        cmocka_unit_test(no_field_names_the_default_volume),
        cmocka_unit_test(a_job_that_named_the_volume_before_the_chart_did_goes_on),
        cmocka_unit_test(a_job_that_was_created_suspended_may_not_name_the_volume_either),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
