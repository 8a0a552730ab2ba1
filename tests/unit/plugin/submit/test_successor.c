#include "yaml_job.h"

#include "plugin/submit/successor.h"

#define SEEDED "{results: {s3: {bucket: b}}, checkpoint: {paths: [out], from: {huggingFace: {repo: base}}}}"
#define SAVED ((struct succession){.has_checkpoint = true})

static json_object *rerun(json_object *object, const char *name, struct succession how) {
    autojob old = {0};
    json_set(object, "metadata.name", json_text(name));
    json_set(object, "metadata.uid", json_text(name));
    job_from_object(&old, object);
    return successor_of(object, &old, how);
}

static void a_line_of_reruns_goes_on_from_the_last_save_and_fresh_from_the_first_seed(void **state) {
    autojob job = {0};
    autojson *a = yaml_job(&job, "spec: " SEEDED);
    autojson *b = rerun(a, "a", SAVED);
    assert_string_equal(
        json_render(json_at(b, "spec.checkpoint")),
        "{\"paths\":[\"out\"],\"from\":{\"job\":{\"name\":\"a\",\"trainingID\":\"a-ca978112ca\"}}}");
    autojson *c = rerun(b, "b", (struct succession){0});
    assert_string_equal(json_text_at(c, "spec.checkpoint.from.job.name"), "a");
    assert_string_equal(
        json_text_at(json_member(json_at(c, "metadata.annotations"), ANNOTATION_RERUN_OF), ""), "b");
    autojson *earlier = rerun(c, "c", (struct succession){.generation = 1});
    assert_int_equal(json_integer_at(earlier, "spec.checkpoint.from.job.generation"), 1);
    autojson *fresh = rerun(c, "c", (struct succession){.is_fresh = true});
    assert_string_equal(json_render(json_at(fresh, "spec.checkpoint")),
                        json_render(json_at(a, "spec.checkpoint")));
}

static void it_waits_for_nothing_that_the_old_job_had_and_belongs_to_nobody(void **state) {
    autojob old = {0};
    autojson *object = yaml_job(
        &old,
        "metadata: {name: a, labels: {team: x, ffdl.dev/sweep-uid: u, app.kubernetes.io/instance: i},\n"
        "           ownerReferences: [{name: sweep}]}\n"
        "spec: {suspend: true, after: [{name: met}, {name: unmet}], data: [{name: d, job: {name: prep}}]}\n"
        "status: {controller: {sources: [{job: met}, {job: prep, source: {s3: {prefix: "
        "r/prep-0123456789}}}]}}");
    autojson *next = successor_of(object, &old, (struct succession){0});
    assert_string_equal(
        json_render(json_member(next, "spec")),
        "{\"data\":[{\"name\":\"d\",\"job\":{\"name\":\"prep\",\"trainingID\":\"prep-0123456789\"}}],"
        "\"after\":[{\"name\":\"unmet\"}]}");
    assert_string_equal(json_render(json_at(next, "metadata.labels")), "{\"team\":\"x\"}");
    assert_null(json_at(next, "metadata.ownerReferences"));
}

static void only_a_reruns_number_is_counted_on(void **state) {
    static const char *const cases[][2] = {
        {"{name: gpt-2}", "gpt-2-3"},
        {"{name: gpt-2-9, annotations: {" ANNOTATION_RERUN_OF ": gpt-2}}", "gpt-2-11"},
        {"{name: mended, annotations: {" ANNOTATION_RERUN_OF ": gpt-2}}", "mended-3"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autojob job = {0};
        autofree char *text = text_format("metadata: %s", cases[i][0]);
        autojson *object = yaml_job(&job, text);
        autofree char *name = successor_name(object, 1);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_of_reruns_goes_on_from_the_last_save_and_fresh_from_the_first_seed),
        cmocka_unit_test(it_waits_for_nothing_that_the_old_job_had_and_belongs_to_nobody),
        cmocka_unit_test(only_a_reruns_number_is_counted_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
