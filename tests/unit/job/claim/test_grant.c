// Jobs that name no store.
#include "model.h"

#include <string.h>

#define NO_CLASS "Make a StorageClass the default."

static struct model *with_files(const char *spec, enum files_held files) {
    struct model *model = model_running(spec);
    model->processes[0].files = files;
    return model;
}

static void a_job_with_no_files_never_wants_the_claim(void **state) {
    automodel *model = with_files("learners: 2", HOLDS_NO_FILES);
    model_run(model, 100);
    model_exit_all(model, 0);
    model_run(model, 1);
    assert_shows(model, "Completed", "", "no files to keep");
    assert_false(model->job.status.controller.claim.is_wanted);
    assert_null(model->job.status.results_location);
}

static void fail_after_long_log(struct model *model) {
    char tail[LOG_TAIL_LIMIT + 1] = "";
    memset(tail, 'x', LOG_TAIL_LIMIT);
    model_exit(model, 0, (struct ending){.exit_code = 1, .log_tail = tail});
    model_run(model, 20);
}

static void a_job_that_fails_for_good_keeps_a_log_that_outgrows_the_status(void **state) {
    static const char *const specs[] = {"learners: 2, backoffLimit: 1",
                                        "backoffLimit: 1, workspace: {size: 1Gi}"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        automodel *model = with_files(specs[i], HOLDS_NO_FILES);
        fail_after_long_log(model);
        assert_shows(model, "Running", "", "");
        assert_false(model->job.status.controller.claim.is_wanted);
        fail_after_long_log(model);
        assert_shows(model, "Storing", "CommandFailed", "");
        model_set_server(model, true, NULL, false);
        model_run(model, 5);
        assert_shows(model, "Failed", "CommandFailed", "");
        assert_non_null(model->job.status.results_location);
        assert_int_equal(model->stored_attempts[0], 2);
    }
}

static void a_log_alone_holds_gpus_briefly_and_not_at_all_for_a_refusal(void **state) {
    for (int is_refused = 0; is_refused < 2; is_refused++) {
        automodel *model = with_files("backoffLimit: 0", HOLDS_NO_FILES);
        model_set_server(model, false, NO_CLASS, is_refused);
        fail_after_long_log(model);
        assert_int_equal(job_is_finished(&model->job), is_refused);
        model_run(model, 105);
        assert_shows(model, "Failed", "CommandFailed", "");
        assert_int_equal(model->job.status.warnings.count, 0);
    }
}

static void a_peer_that_had_finished_stores_its_part_too(void **state) {
    automodel *model = with_files("learners: 2", HOLDS_RESULTS);
    model_exit(model, 1, (struct ending){0});
    model_run(model, 2);
    assert_int_equal(model->job.status.controller.finished.count, 1);
    model_set_server(model, false, NULL, false);
    model_exit(model, 0, (struct ending){0});
    model_run(model, 20);
    assert_shows(model, "Storing", "PodsStarting", "ffdl-results-0");
    model_set_server(model, true, NULL, false);
    model_run(model, 1);
    assert_shows(model, "Completed", "", "The results are in pvc://ffdl-results/");
    assert_int_equal(model->receipts[1], 1);
    assert_int_equal(model->warnings + model->job.status.warnings.count, 0);
}

static void a_peer_that_had_finished_is_kept_however_late_the_first_file_comes(void **state) {
    automodel *model =
        model_create_with("learners: 2", "timeouts: {storeOutageSeconds: 20, storeRefusalSeconds: 20}", "");
    model_run(model, 1);
    model_exit(model, 1, (struct ending){0});
    model_run(model, 100);
    assert_false(model->pods[1].is_unprotected); // without its part, the attempt would be run again
    model->processes[0].files = HOLDS_RESULTS;
    model->processes[1].holds_results = true;
    model_set_server(model, true, NULL, false);
    model_exit(model, 0, (struct ending){0});
    model_run(model, 5);
    assert_shows(model, "Storing", "", "");
    model->processes[1].holds_results = false;
    model_run(model, 2);
    assert_shows(model, "Completed", "", "The results are in");
}

static void a_suspension_waits_for_the_first_save_and_a_resumption_for_the_server(void **state) {
    automodel *model = with_files("learners: 2", HOLDS_RESULTS);
    model->job.suspend = true;
    model_run(model, 30);
    assert_true(model->pods[0].exists && !model->pods[0].deletion_time && model->pods[1].exists);
    model_set_server(model, true, NULL, false);
    model_run(model, 30);
    assert_false(model->pods[0].exists);
    assert_true(model->stored_attempts[0] == 1 && model->stored_attempts[1] == 1);
    assert_false(job_needs_results_server(&model->cluster->config, &model->job, &model->job.status));

    model_set_server(model, false, "It has no node.", false);
    model->job.suspend = false;
    model_run(model, 100);
    assert_shows(model, "Pending", "ResultsClaimUnavailable", "It has no node.");
    model_run(model, 1750);
    assert_true(texts_contain(&model->phases, "Queued")); // it gave its GPUs back
    model_set_server(model, true, NULL, false);
    model_run(model, 30);
    assert_shows(model, "Running", "", "");
}

static void results_that_nothing_keeps_fail_the_job_after_time_for_a_remedy(void **state) {
    static const char *const specs[] = {"", "workspace: {size: 1Gi}"};
    for (size_t i = 0; i < 2 * COUNT_OF(specs); i++) {
        automodel *model = with_files(specs[i / 2], HOLDS_RESULTS);
        model_set_server(model, false, NO_CLASS, true);
        model_run(model, 2);
        model_run(model, 2);
        assert_shows(model, "Running", "", "");
        assert_contains(model_warning(model, "FilesNotKept"), NO_CLASS " While a pod runs");
        model_exit_all(model, 0);
        model_run(model, 3500);
        assert_shows(model, "Storing", "ResultsClaimUnavailable", NO_CLASS);
        assert_int_equal(model->pods[0].exists, i < 2); // a workspace needs no GPUs to wait
        if (i % 2)
            model_set_server(model, true, NULL, false);
        model_run(model, 200);
        if (i % 2)
            assert_shows(model, "Completed", "", "The results are in");
        else
            assert_shows(model, "Failed", "ResultsNotKept", NO_CLASS);
        assert_int_equal(model->job.status.warnings.count, i % 2 == 0);
    }
}

static void scratch_files_get_only_a_warning(void **state) {
    for (int is_refused = 0; is_refused < 2; is_refused++) {
        automodel *model = with_files("", HOLDS_SCRATCH);
        model_set_server(model, false, NO_CLASS, is_refused);
        model_exit_all(model, 0);
        model_run(model, is_refused ? 1 : 590);
        assert_int_equal(job_is_finished(&model->job), is_refused);
        model_run(model, 20);
        assert_shows(model, "Completed", "",
                     "working folder were not kept. It completed with warnings (FilesNotKept)");
    }
}

static void a_full_claim_fails_only_a_job_with_results(void **state) {
    static const char *const specs[] = {"learners: 2", "learners: 2, workspace: {size: 1Gi}"};
    for (size_t i = 0; i < 2 * COUNT_OF(specs); i++) {
        size_t refused = i < 2 ? 1 : STORE_POD, saver = i < 2 ? 0 : STORE_POD;
        automodel *model = with_files(specs[i / 2], HOLDS_SCRATCH);
        model_set_server(model, true, NULL, false);
        model_run(model, 5);
        model->refuses_last_upload[refused] = true;
        model->last_files[saver] = i % 2 ? HOLDS_RESULTS : HOLDS_SCRATCH;
        model_exit_all(model, 0);
        model_run(model, 30);
        if (i % 2)
            assert_shows(model, "Storing", "StoreFailed", "is full");
        else
            assert_shows(model, "Completed", "", "with warnings (ResultsIncomplete)");
    }
}

static void a_server_that_goes_right_after_the_grant_is_awaited_only_so_long(void **state) {
    automodel *model =
        model_create_with("", "timeouts: {storeOutageSeconds: 100, storeRefusalSeconds: 100}", "");
    model_run(model, 1000);
    model->job.status.controller.claim = (struct claim_state){.is_wanted = true, .is_granted = true};
    model_exit_all(model, 0);
    model_run(model, 150);
    model_set_server(model, false, "It has no node.", false);
    model_run(model, 190);
    assert_shows(model, "Storing", "ResultsClaimUnavailable", "It has no node.");
    model_run(model, 1000);
    assert_shows(model, "Failed", "StoreFailed", "It has no node.");
    assert_false(model->pods[0].exists);
}

static void no_claim_is_awaited_in_a_namespace_that_is_being_deleted(void **state) {
    automodel *model = with_files("", HOLDS_RESULTS);
    model_set_server(model, false, "It is being terminated.", true);
    model->extras.results_server.will_never_come = true;
    model_delete_pod(model, 0, NULL);
    model_run(model, 10);
    assert_int_equal(model->job.status.controller.claim.forgone_attempt, 1);
}

static void a_job_that_resumes_a_failed_one_begins_with_the_claim(void **state) {
    for (int has_failed = 0; has_failed < 2; has_failed++) {
        automodel *earlier = with_files("backoffLimit: 0", HOLDS_RESULTS);
        model_set_server(earlier, true, NULL, false);
        model_exit_all(earlier, has_failed);
        model_run(earlier, 5);
        text_replace(&earlier->job.meta.name, "earlier");
        automodel *heir = model_create("checkpoint: {from: {job: {name: earlier}}}");
        heir->extras.source_jobs.items = (const struct job *[]){&earlier->job};
        heir->extras.source_jobs.count = 1;
        model_set_server(heir, true, NULL, false);
        model_run(heir, 5);
        assert_shows(heir, "Running", "", "");
        assert_int_equal(heir->processes[0].helper.progress.has_store, has_failed);
    }
}

static void a_refused_claim_holds_up_a_suspension_but_no_restart_in_place(void **state) {
    automodel *model = with_files("backoffLimit: 1", HOLDS_RESULTS);
    model_set_server(model, false, NO_CLASS, true);
    model_exit_all(model, 3);
    model_run(model, 2);
    assert_shows(model, "Running", "", "");
    assert_int_equal(model->job.status.attempt, 2);

    model->job.suspend = true; // which would take the saves with the pods
    model_run(model, 590);
    assert_true(model->pods[0].exists && !model->pods[0].deletion_time);
    model_run(model, 100);
    assert_false(model->pods[0].exists);
}

static void with_the_claim_turned_off_there_is_no_wait(void **state) {
    automodel *model = model_create_with("", "resultsClaim: {enabled: false}", "");
    model_run(model, 1);
    model->processes[0].files = HOLDS_RESULTS;
    model_exit_all(model, 0);
    model_run(model, 1);
    assert_shows(model, "Failed", "ResultsNotKept", "resultsClaim.enabled");
}

static void discarded_files_and_those_of_an_older_job_fail_nothing(void **state) {
    for (int is_older = 0; is_older < 2; is_older++) {
        automodel *model = model_create("results: {discard: true}");
        model->job.results_origin = is_older ? RESULTS_NOWHERE : model->job.results_origin;
        model_run(model, 1);
        model->processes[0].files = HOLDS_RESULTS;
        model_exit_all(model, 0);
        model_run(model, 1);
        assert_shows(model, "Completed", "", is_older ? "no spec.results" : "results.discard");
    }
}

static void the_series_is_that_of_the_first_learner_that_reports(void **state) {
    automodel *model = model_running("learners: 3, backoffLimit: 1");
    struct metric latest = {"loss", "2.5"}, second = {"loss", "1,5,100,2.5"}, third = {"loss", "1,5,100,9"};
    model->processes[2].report.metrics = (struct metrics){&latest, 1};
    model_run(model, 20);
    assert_string_equal(model->job.status.metrics_from, "learner-3");
    model->processes[1].report.metrics = (struct metrics){&latest, 1};
    model_exit_all(model, 3);
    model->processes[1].report.series = (struct metrics){&second, 1};
    model->processes[2].report.series = (struct metrics){&third, 1};
    model_run(model, 60);
    assert_string_equal(model->job.status.series.items->value, "1,5,100,2.5");

    assert_int_equal(model->job.status.attempt, 2);
    model->processes[1].report.metrics = (struct metrics){0};
    model->processes[2].report.metrics = (struct metrics){&latest, 1};
    model_run(model, 20);
    assert_string_equal(model->job.status.metrics_from, "learner-2");
}

static void the_thinned_series_of_all_attempts_costs_no_write(void **state) {
    int writes[2];
    for (int has_series = 0; has_series < 2; has_series++) {
        automodel *model = model_running("backoffLimit: 1");
        struct metric points[] = {{"loss", "1,5,100,2.5"}, {"loss", "2,9,200,nan"}};
        for (int attempt = 0; attempt < 2; attempt++) {
            model_exit_all(model, attempt ? 0 : 3);
            model->processes[0].report.series = (struct metrics){&points[attempt], (size_t)has_series};
            model_run(model, 60);
        }
        writes[has_series] = model->status_writes;
        if (has_series)
            assert_string_equal(model->job.status.series.items->value, "1,5,100,2.5 2,9,200,nan");
    }
    assert_int_equal(writes[0], writes[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_with_no_files_never_wants_the_claim),
        cmocka_unit_test(a_job_that_fails_for_good_keeps_a_log_that_outgrows_the_status),
        cmocka_unit_test(a_log_alone_holds_gpus_briefly_and_not_at_all_for_a_refusal),
        cmocka_unit_test(a_peer_that_had_finished_stores_its_part_too),
        cmocka_unit_test(a_peer_that_had_finished_is_kept_however_late_the_first_file_comes),
        cmocka_unit_test(a_suspension_waits_for_the_first_save_and_a_resumption_for_the_server),
        cmocka_unit_test(results_that_nothing_keeps_fail_the_job_after_time_for_a_remedy),
        cmocka_unit_test(scratch_files_get_only_a_warning),
        cmocka_unit_test(a_full_claim_fails_only_a_job_with_results),
        cmocka_unit_test(a_server_that_goes_right_after_the_grant_is_awaited_only_so_long),
        cmocka_unit_test(no_claim_is_awaited_in_a_namespace_that_is_being_deleted),
        cmocka_unit_test(a_job_that_resumes_a_failed_one_begins_with_the_claim),
        cmocka_unit_test(a_refused_claim_holds_up_a_suspension_but_no_restart_in_place),
        cmocka_unit_test(with_the_claim_turned_off_there_is_no_wait),
        cmocka_unit_test(discarded_files_and_those_of_an_older_job_fail_nothing),
        cmocka_unit_test(the_series_is_that_of_the_first_learner_that_reports),
        cmocka_unit_test(the_thinned_series_of_all_attempts_costs_no_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
