// What `kubectl ffdl rerun` and large code need: sources whose job is gone, and the wait for an upload.
#include "model.h"

#include <ffdl/job/admission.h>

#define FROM_OLD "checkpoint: {from: {job: {name: old, trainingID: old-0123456789}}}"
#define IN_BUCKET "results: {s3: {bucket: b, prefix: runs}}"
#define UPLOAD "code: {upload: {file: code.tar.gz, sha256: a}}"

static void assert_pinned(const struct model *model, const char *part) {
    assert_int_equal(model->job.status.controller.sources.count, 1);
    assert_contains(model->job.status.controller.sources.items->source, part);
}

static void a_deleted_job_is_looked_for_in_the_own_store_even_if_another_has_its_name(void **state) {
    automodel *other = model_running("");
    text_replace(&other->job.meta.name, "old");
    for (size_t count = 0; count <= 1; count++) {
        automodel *model = model_create(FROM_OLD ", " IN_BUCKET);
        model->extras.source_jobs.items = (const struct job *[]){&other->job};
        model->extras.source_jobs.count = count;
        model_run(model, 1);
        assert_shows(model, "Running", "", "");
        assert_pinned(model, "runs/old-0123456789");
    }
    automodel *storeless = model_create(FROM_OLD ", results: {discard: true}");
    model_run(storeless, 1);
    assert_shows(storeless, "Failed", "InvalidSpec", "old has been deleted");
}

static void a_job_that_still_exists_tells_its_store_even_to_a_suspended_one(void **state) {
    automodel *old = model_running("results: {s3: {bucket: elsewhere}}");
    text_replace(&old->job.meta.name, "old");
    model_exit_all(old, 3);
    model_run(old, 1);
    autofree char *spec =
        text_format("suspend: true, " IN_BUCKET ", checkpoint: {from: {job: {name: old, trainingID: %s}}}",
                    old->job.training_id);
    automodel *model = model_create(spec);
    model->extras.source_jobs.items = (const struct job *[]){&old->job};
    model->extras.source_jobs.count = 1;
    model_run(model, 1);
    assert_pinned(model, "elsewhere");
}

static void a_job_waits_for_its_code_outside_any_queue(void **state) {
    automodel *model = model_create(UPLOAD ", " IN_BUCKET);
    model_run(model, 100);
    assert_shows(model, "Queued", "WaitingForCode", "submit it again");
    assert_false(job_awaits_admission(&model->job) || model->pods[0].exists);
    assert_non_null(model->job.status.controller.helper);
}

static void only_its_own_uid_in_the_label_ends_the_wait(void **state) {
    automodel *copy = model_create_with(UPLOAD ", " IN_BUCKET, "", LABEL_CODE_UPLOADED ": other");
    assert_true(copy->job.awaits_code);
    autofree char *label = text_format(LABEL_CODE_UPLOADED ": '%s'", copy->job.meta.uid);
    automodel *model = model_create_with(UPLOAD ", " IN_BUCKET, "", label);
    model_run(model, 1);
    assert_shows(model, "Running", "", "");
}

static void code_goes_to_the_claim_where_no_store_reaches_every_node(void **state) {
    static const char *const stores[] = {"", ", results: {discard: true}",
                                         ", results: {hostPath: {path: /a}}"};
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        autofree char *spec = text_format(UPLOAD ", suspend: true%s", stores[i]);
        automodel *model = model_create(spec);
        model_run(model, 1);
        assert_true(job_needs_results_server(&model->cluster->config, &model->job, &model->job.status));
        assert_shows(model, "Queued", "PodsStarting", "ffdl-results-0");
        model_set_server(model, true, NULL, false);
        model_run(model, 1);
        assert_shows(model, "Queued", "WaitingForCode", "");
        automodel *refused = model_create_with(spec, "resultsClaim: {enabled: false}", "");
        model_run(refused, 1);
        assert_shows(refused, "Failed", "InvalidSpec", "Name a bucket");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deleted_job_is_looked_for_in_the_own_store_even_if_another_has_its_name),
        cmocka_unit_test(a_job_that_still_exists_tells_its_store_even_to_a_suspended_one),
        cmocka_unit_test(a_job_waits_for_its_code_outside_any_queue),
        cmocka_unit_test(only_its_own_uid_in_the_label_ends_the_wait),
        cmocka_unit_test(code_goes_to_the_claim_where_no_store_reaches_every_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
