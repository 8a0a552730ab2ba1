// Each field takes effect or is refused.
#include "field_table.h"

#include "sweep/planner.h"

#include <string.h>

static void read_checked(struct sweep *sweep, json_object *object) {
    struct error error;
    autojson *values = json_parse_text("{\"helper\":{\"image\":\"helper\"}}");
    CLEANUP(config_clear) struct config config = {0};
    assert_true(config_read(&config, values, &error));
    sweep_read(sweep, object);
    sweep_check_effects(sweep, &config);
}

static char *outcome(json_object *spec) {
    autojson *object = JSON_OBJECT({"spec", json_clone(spec)});
    CLEANUP(sweep_clear) struct sweep sweep = {0};
    read_checked(&sweep, object);
    if (sweep.invalid.reason)
        return text_format(REFUSED "%s", sweep.invalid.message);
    struct buffer text = {0};
    buffer_printf(&text, "%d trials, %d at a time, %d may fail, seed %d, kept for %d, %s%s",
                  (int)sweep.trial_count, (int)sweep.parallel_trials, (int)sweep.max_failed_trials,
                  (int)sweep.seed, (int)sweep.ttl_seconds, sweep.maximizes ? "maximizes, " : "",
                  sweep.suspend ? "suspended, " : "");
    for (int64_t number = 1; number <= sweep.trial_count; number++) {
        autojson *chosen = search_choose(&sweep, number);
        autojson *job =
            manifest_trial(&sweep, &(struct trial){number, .parameters = (char *)json_render(chosen)});
        buffer_append_text(&text, json_render(job));
    }
    return buffer_take(&text);
}

static void each_field_does_what_its_row_says(void **state) {
    assert_fields_take_effect("crds/trainingsweeps.yaml", "tests/unit/sweep/fields.yaml", outcome);
}

static void only_a_new_sweep_is_refused_for_a_field_with_no_effect(void **state) {
    static const char *const cases[][2] = {
        {"spec: {image: x, script: x, resources: {gpuType: H100}}",
         "in each trial, spec.resources.gpuType has no"},
        {"spec: {image: x, script: x, podTemplate: {spec: {containers: [{name: learner, env: [{name: "
         "RATE}]}]}}}",
         "spec.env[RATE] has no effect"},
        {"spec: {image: x, script: x}, metadata: {labels: {ffdl.dev/trial: '1'}}", "the sweep sets it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *yaml =
            text_format("spec: {parameters: [{name: RATE, values: [1]}], template: {%s}}", cases[i][0]);
        struct error error;
        autojson *documents = yaml_parse_documents(yaml, strlen(yaml), &error);
        CLEANUP(sweep_clear) struct sweep new = {0}, running = {0};
        read_checked(&new, json_item(documents, 0));
        assert_string_equal(text_or(new.invalid.reason, ""), "InvalidTemplate");
        assert_contains(new.invalid.message, cases[i][1]);
        json_set(json_item(documents, 0), "status.phase", json_text("Running"));
        read_checked(&running, json_item(documents, 0));
        assert_null(running.invalid.reason);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_does_what_its_row_says),
        cmocka_unit_test(only_a_new_sweep_is_refused_for_a_field_with_no_effect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
