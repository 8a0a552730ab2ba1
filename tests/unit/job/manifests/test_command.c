#include "sample.h"

#include <ffdl/protocol/entrypoint.h>

static json_object *recorder_of(const struct sample *sample) {
    return json_find(json_at(sample->pod, "initContainers"), "name", ENTRYPOINT_CONTAINER);
}

static const char *value_of(json_object *container, const char *name) {
    return json_text_at(json_find(json_member(container, "env"), "name", name), "value");
}

static void the_agent_gets_scripts_and_commands_as_they_are_written(void **state) {
    autosample *script =
        sample_learners("{script: 'echo $$ $(date)', code: {s3: {bucket: b, prefix: $(HOME)$$}}}", NULL);
    assert_is_yaml(json_at(script->learner, "command"), "[" AGENT_PATH ", script, 'echo $$$$ $$(date)']");
    assert_string_equal(script->setup.code.from.path, "$(HOME)$$");
    autosample *command = sample_learners("{script: null, command: [ls], args: [$(DATA_DIR)]}", NULL);
    assert_is_yaml(json_at(command->learner, "command"), "[" AGENT_PATH ", run, --, ls, $$(DATA_DIR)]");
    assert_null(recorder_of(command));
    assert_null(value_of(command->learner, WORK_DIR_VARIABLE));
}

static void the_entrypoint_is_learned_without_the_jobs_secrets_volumes_or_gpus(void **state) {
    autosample *sample = sample_learners(
        "{script: null, image: own, resources: {gpus: 2}, envFrom: [{secretRef: {name: keys}}], "
        "data: [{name: d, pvc: {claimName: c}}], podTemplate: {spec: {securityContext: {runAsNonRoot: "
        "true}}}}",
        NULL);
    json_object *recorder = recorder_of(sample);
    assert_string_equal(json_text_at(recorder, "image"), "own");
    assert_false(json_member(recorder, "command") || json_member(recorder, "args") ||
                 json_member(recorder, "envFrom") ||
                 text_contains(json_render(json_at(recorder, "resources")), "gpu"));
    assert_string_equal(value_of(recorder, "NVIDIA_VISIBLE_DEVICES"), "void");
    assert_is_yaml(json_at(recorder, "securityContext.capabilities"), "drop: [ALL]");
    assert_true(json_count(json_member(recorder, "volumeMounts")) > 1);
    JSON_FOR_EACH (mount, json_member(recorder, "volumeMounts"))
        assert_string_equal(json_text_at(mount, "name"), "ffdl-run");
    assert_string_equal(value_of(sample->learner, WORK_DIR_VARIABLE), ".");
    assert_string_equal(value_of(sample->learner, LASTING_DIRS_VARIABLE), "/mnt/data/d\n");
}

static void with_code_the_entrypoint_starts_where_that_is(void **state) {
    autosample *sample = sample_learners("{script: null, args: [a], code: {s3: {bucket: b}}}", NULL);
    assert_is_yaml(json_at(sample->learner, "command"), "[" AGENT_PATH ", entrypoint, --, a]");
    assert_is_yaml(json_at(recorder_of(sample), "args"), "[" ENTRYPOINT_ARGS_MARK "]");
    assert_null(value_of(sample->learner, WORK_DIR_VARIABLE));
}

static void a_lone_learner_with_no_framework_gets_the_variables_that_it_refers_to(void **state) {
    autosample *referring =
        sample_learners("{script: null, command: [train], args: ['--rank=$(RANK)']}", NULL);
    assert_string_equal(referring->setup.launcher, "Torch");
    autosample *plain = sample_learners("{script: null, command: [train], args: [$(DATA_DIR)]}", NULL);
    assert_string_equal(plain->setup.launcher, "None");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_agent_gets_scripts_and_commands_as_they_are_written),
        cmocka_unit_test(the_entrypoint_is_learned_without_the_jobs_secrets_volumes_or_gpus),
        cmocka_unit_test(with_code_the_entrypoint_starts_where_that_is),
        cmocka_unit_test(a_lone_learner_with_no_framework_gets_the_variables_that_it_refers_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
