// From a sweep's spec to its trials' jobs.
#include "world.h"

#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void test_the_values_of_a_parameter(void **state) {
    static const char *const cases[][2] = {
        {"values: [0.10, 1e-5, adam, true, [64, 32], adam, '']", "0.10 1e-5 adam true [64,32]  "},
        {"range: {min: 0, max: 1, count: 5}", "0 0.25 0.5 0.75 1 "},
        {"range: {min: -0.3, max: 0.1, count: 5}", "-0.3 -0.2 -0.1 0 0.1 "},
        {"range: {min: 0.00001, max: 0.1, scale: Log, count: 5}", "1e-05 0.0001 0.001 0.01 0.1 "},
        {"range: {min: 1, max: 10, scale: Log, count: 3}", "1 3.16228 10 "},
        {"range: {min: 0.12345649, max: 0.98765451, count: 2}", "0.12345649 0.98765451 "},
        {"range: {min: 0.9999990, max: 0.9999994, count: 3}", "0.999999 0.9999992 0.9999994 "},
        {"range: {min: 16, max: 256, scale: Log, count: 5, integer: true}", "16 32 64 128 256 "},
        {"range: {min: 1, max: 3, count: 9, integer: true}", "1 2 3 "},
        {"range: {min: 1000000, max: 3000000, count: 3}", "1000000 2000000 3000000 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *spec = text_format("parameters: [{name: X, %s}]", cases[i][0]);
        autoworld *world = world_create(spec);
        autobuffer values = {0};
        FOR_EACH (value, world->sweep.parameters.items->values)
            buffer_printf(&values, "%s ", *value);
        assert_string_equal(buffer_text(&values), cases[i][1]);
    }
}

static void test_a_grid_visits_each_combination_once(void **state) {
    for (int size = 2; size <= 24; size++) {
        autofree char *spec =
            text_format("{seed: %d, parameters: [{name: A, range: {min: 0, max: 1, count: %d}}, "
                        "{name: B, values: [%s]}]}",
                        size, size, size % 2 ? "a" : "a, b, c");
        autoworld *world = world_create(spec);
        assert_int_equal(world->sweep.trial_count, size * (size % 2 ? 1 : 3));
        autotexts seen = {0};
        for (int64_t number = 1; number <= world->sweep.trial_count; number++) {
            autojson *chosen = search_choose(&world->sweep, number);
            assert_false(texts_contain(&seen, json_render(chosen)));
            texts_append(&seen, json_render(chosen));
        }
    }
}

// In another order, a sweep that spans an upgrade would repeat some combinations and miss others.
static void test_a_seed_fixes_the_order_of_a_grid(void **state) {
    autoworld *world = world_create(
        "{seed: 7, parameters: [{name: A, values: [a, b, c, d]}, {name: B, values: [x, y, z]}]}");
    autobuffer order = {0};
    for (int64_t number = 1; number <= world->sweep.trial_count; number++) {
        autojson *chosen = search_choose(&world->sweep, number);
        buffer_printf(&order, "%s%s ", json_text_at(chosen, "A"), json_text_at(chosen, "B"));
    }
    assert_string_equal(buffer_text(&order), "cz by ax dy cx bz ay dz cy bx az dx ");
}

static const char random_search[] = "{search: Random, maxTrials: 500, seed: 7, parameters: ["
                                    "{name: RATE, range: {min: 0.0001, max: 1, scale: Log}},"
                                    "{name: DROP, range: {min: 0, max: 0.5}},"
                                    "{name: DEPTH, range: {min: 1, max: 4, integer: true}},"
                                    "{name: KIND, values: [0, 1, 2, 3]}]}";

static void test_random_draws_fill_each_quarter_of_their_scale(void **state) {
    autoworld *world = world_create(random_search);
    int quarters[4][4] = {0};
    for (int64_t number = 1; number <= 2000; number++) {
        autojson *chosen = search_choose(&world->sweep, number);
        double positions[] = {log10(strtod(json_text_at(chosen, "RATE"), NULL)) + 4,
                              strtod(json_text_at(chosen, "DROP"), NULL) * 8,
                              strtod(json_text_at(chosen, "DEPTH"), NULL) - 1,
                              strtod(json_text_at(chosen, "KIND"), NULL)};
        for (size_t i = 0; i < COUNT_OF(positions); i++) {
            assert_true(positions[i] >= 0 && positions[i] < 4);
            quarters[i][(int)positions[i]]++;
        }
    }
    for (size_t i = 0; i < 16; i++)
        assert_in_range(quarters[i / 4][i % 4], 430, 570);
}

// Users count on a seed to give the same trials in the next release.
static void test_a_seed_fixes_the_draws(void **state) {
    autoworld *world = world_create(random_search);
    autojson *first = search_choose(&world->sweep, 1);
    assert_string_equal(json_render(first),
                        "{\"RATE\":\"0.00124903\",\"DROP\":\"0.47707\",\"DEPTH\":\"2\",\"KIND\":\"3\"}");
    world_edit(world, "seed: 8");
    autojson *other = search_choose(&world->sweep, 1);
    assert_false(json_object_equal(first, other));
}

static void test_faults_that_the_schema_cannot_see(void **state) {
    static const char *const cases[][3] = {
        {"parameters: [{name: A, range: &r {min: 0, max: 1, count: 30}}, {name: B, range: *r}]",
         "InvalidSweep", "900 trials; set spec.maxTrials"},
        {"parameters: [&p {name: A, range: {min: 0, max: 1, count: 500}}, *p, *p, *p, *p, *p, *p, *p]",
         "InvalidSweep", "over 2^40"},
        {"parameters: [{name: A, range: {min: 0.5, max: 3, count: 3, integer: true}}]", "InvalidSweep",
         "spec.parameters[0]: range.integer"},
        {"parameters: [{name: A, range: {min: 0, max: 3, count: 3, scale: Log}}]", "InvalidSweep", "above 0"},
        {"parameters: [{name: A, range: {min: 0, max: 3}}]", "InvalidSweep", "A has no count"},
        {"template: {spec: {suspend: true}}", "InvalidTemplate", "own spec.suspend"},
        {"template: {spec: {ttlSecondsAfterFinished: 0}}", "InvalidTemplate", "own spec.ttl"},
        {"template: {spec: {metrics: {milestones: {}}}}", "InvalidTemplate", "metrics.milestones"},
        {"template: {spec: {env: [{name: X, value: '1'}]}}", "InvalidTemplate", "env has X"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoworld *world = world_create(cases[i][0]);
        world_settle(world);
        assert_string_equal(world->sweep.status.phase, PHASE_FAILED);
        assert_string_equal(world->sweep.status.reason, cases[i][1]);
        assert_contains(world->sweep.status.message, cases[i][2]);
        assert_int_equal(world->creations[1], 0);
    }
}

static void test_values_too_long_for_the_status_are_refused(void **state) {
    autofree char *spec =
        text_format("parameters: [{name: A, values: [x%600d]}, {name: B, values: [x%600d]}]", 1, 1);
    autoworld *world = world_create(spec);
    assert_contains(world->sweep.invalid.message, "with spec.parameters[1]");
}

static void test_the_job_of_a_trial(void **state) {
    autoworld *world = world_create(
        "{parameters: [{name: X, values: ['$(HOME) costs $5']}], earlyStopping: {firstStep: 10, "
        "reductionFactor: 3, rungs: 3}, template: {metadata: {labels: {team: a, ffdl.dev/trial: '9'}, "
        "annotations: "
        "{note: b}}, spec: {queueName: q, env: [{name: Y, value: $(X)}], metrics: {show: [a]}}}}");
    world_settle(world);
    autojson *job = manifest_trial(&world->sweep, world->sweep.status.trials.items);
    autojson *expected = yaml(
        "apiVersion: ffdl.dev/v1\n"
        "kind: TrainingJob\n"
        "metadata:\n"
        "  name: lr-68ff8-1\n"
        "  namespace: team\n"
        "  labels: {team: a, ffdl.dev/trial: '1', ffdl.dev/sweep-uid: sweep-1, ffdl.dev/sweep-name: lr}\n"
        "  annotations: {note: b}\n"
        "  ownerReferences: [{apiVersion: ffdl.dev/v1, kind: TrainingSweep, name: lr, uid: sweep-1,\n"
        "                     controller: true, blockOwnerDeletion: true}]\n"
        "spec:\n"
        "  queueName: q\n"
        "  env: [{name: FFDL_TRIAL, value: '1'}, {name: X, value: $$(HOME) costs $$5}, {name: Y, value: "
        "$(X)}]\n"
        "  metrics: {show: [a], milestones: {metric: loss, steps: [10, 30, 90]}}\n");
    if (!json_object_equal(job, expected))
        fail_msg("%s", json_render(job));
}

static void test_a_long_name_is_cut_to_fit_a_label(void **state) {
    autoworld *world = world_create("{}");
    free(world->sweep.meta.name);
    world->sweep.meta.name = text_format("%051d.%0100d", 1, 1);
    autofree char *name = name_trial(&world->sweep, TRIAL_LIMIT);
    assert_string_equal(name + 50, "1-68ff8-500");
    autojson *job = manifest_trial(&world->sweep, &(struct trial){1, name});
    assert_null(json_member(json_at(job, "metadata.labels"), LABEL_SWEEP_NAME));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_values_of_a_parameter),
        cmocka_unit_test(test_a_grid_visits_each_combination_once),
        cmocka_unit_test(test_a_seed_fixes_the_order_of_a_grid),
        cmocka_unit_test(test_random_draws_fill_each_quarter_of_their_scale),
        cmocka_unit_test(test_a_seed_fixes_the_draws),
        cmocka_unit_test(test_faults_that_the_schema_cannot_see),
        cmocka_unit_test(test_values_too_long_for_the_status_are_refused),
        cmocka_unit_test(test_the_job_of_a_trial),
        cmocka_unit_test(test_a_long_name_is_cut_to_fit_a_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
