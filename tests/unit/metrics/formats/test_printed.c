// The lines are as transformers 5.17, Lightning 2.6 and Keras write them to a pipe.
#include "scene.h"

#define TQDM(counts, values) "\r 50%|█████     | " counts " [00:01<00:01,  3.61it/s" values "]"
#define WRITTEN(text) "\r        \r" text "\n"
#define TABLE "lightning_logs/version_0/metrics.csv"

static const char *after_output(struct scene *scene, const char *text) {
    append(scene, OUTPUT, text);
    catch_up(scene);
    catch_up(scene);
    return series(scene);
}

static void a_trainers_dictionary_gets_the_step_of_the_bar_that_follows_it(void **state) {
    autoscene scene = scene_begin(NULL);
    assert_string_equal(after_output(&scene, TQDM("7/40", "") WRITTEN("{'loss': '2.5', 'grad_norm': '1e-05'}")
                                                 TQDM("10/40", "") WRITTEN("{'loss': 0.0, 'grad_norm': nan}")
                                                     TQDM("20/40", "") "\n"),
                        "10:{\"loss\":2.5,\"grad_norm\":1e-05} 20:{\"loss\":0,\"grad_norm\":\"NaN\"}");
    assert_string_equal(progress(&scene), "20/40");
}

static void the_bar_that_follows_a_dictionary_may_be_the_last_output(void **state) {
    autoscene scene = scene_begin(NULL);
    assert_string_equal(after_output(&scene, TQDM("7/40", "") WRITTEN("{'loss': 2.5}") TQDM("10/40", "")),
                        "10:{\"loss\":2.5}");
}

static void a_dictionary_needs_no_bar_and_may_have_a_prefix_or_a_step(void **state) {
    autoscene scene = scene_begin(NULL);
    assert_string_equal(after_output(&scene, "[default0]:{'eval_loss': inf}\n{\"step\": 3, \"loss\": 1}\n"),
                        "0:{\"eval_loss\":\"Infinity\"} 3:{\"loss\":1}");
    assert_string_equal(progress(&scene), "0/0");
}

static void other_output_is_no_metric(void **state) {
    autoscene scene = scene_begin(NULL);
    assert_string_equal(after_output(&scene,
                                     "{'lr': 0.1}\n{'loss': 'mse', 'lr': 1}\n{'best_loss': inf}\n"
                                     "{'use_aux_loss': True, 'loss_weight': 1}\nthe loss=nan is feared\n"
                                     "it said {'loss': nan} once\n"
                                     "\rValidation:  50%|# | 1/2 [00:01<00:01,  3.61it/s, loss=1]\n"
                                     "\rtrain:  50%|# | 1/2 [00:01<00:01,  3.61it/s, v_num=0, mem=3GB]\n"),
                        "");
}

static void a_bar_gives_one_sample_a_round_and_counts_on_through_epochs(void **state) {
    autoscene scene = scene_begin(NULL);
    assert_string_equal(
        after_output(&scene, TQDM("1/9", ", loss=0.900") TQDM("9/9", ", loss=0.310, val/acc=1.000") "\r"),
        "9:{\"loss\":0.31,\"val/acc\":1}");
    assert_contains(after_output(&scene, TQDM("2/9", ", loss=nan.0, norm=inf.0, lr=1.2e-5")),
                    " 11:{\"loss\":\"NaN\",\"norm\":\"Infinity\",\"lr\":1.2e-05}");
    autoscene keras = scene_begin(NULL);
    assert_string_equal(after_output(&keras, " 5/32 [==>.....] - ETA: 1:03 - loss: 0.3 - accuracy: 0.5\n"),
                        "5:{\"loss\":0.3,\"accuracy\":0.5}");
}

static void what_is_stated_goes_before_what_is_printed(void **state) {
    autoscene scene = scene_begin("{\"milestones\": {\"metric\": \"acc\", \"steps\": [1]}}");
    append(&scene, METRICS, "{\"step\": 1, \"loss\": 0.31234}\n");
    after_output(&scene, TQDM("5/9", ", loss=0.312, acc=0.5"));
    assert_string_equal(latest(&scene), "loss=0.31234 acc=0.5");
    assert_int_equal(scene.summary->milestones.count, 0);
}

static void printed_values_and_bars_are_switched_off_separately(void **state) {
    const char *output = TQDM("5/9", ", acc=0.5") WRITTEN("{'loss': 1}");
    autoscene without_bars = scene_begin("{\"progressBars\": false}");
    assert_string_equal(after_output(&without_bars, output), "0:{\"loss\":1}");
    autoscene without_values = scene_begin("{\"printed\": false}");
    assert_string_equal(after_output(&without_values, output), "");
    assert_string_equal(progress(&without_values), "5/9");
}

static void lightnings_table_is_read_once_though_it_is_rewritten_for_a_new_column(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, TABLE, "loss,step\r\n0.5,49\r\n0.25,9");
    append(&scene, "logs/metrics.csv", "name,score\nsmall,1\n");
    catch_up(&scene);
    append(&scene, TABLE, "9\r\n");
    catch_up(&scene);
    scene_open(&scene);
    assert_true(metrics_resume(scene.reader));
    rewrite(&scene, TABLE, "loss,step,\"top \"\"1\"\", val\"\r\n0.5,49,\r\n0.25,99,\r\n,99,nan\r\n");
    catch_up(&scene);
    assert_string_equal(series(&scene),
                        "49:{\"loss\":0.5} 99:{\"loss\":0.25} 99:{\"top \\\"1\\\", val\":\"NaN\"}");
    assert_string_equal(progress(&scene), "99/0");
}

static void a_table_may_have_spaces_after_its_commas(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, "logs/metrics.csv", "loss, step\n0.5, 3\n");
    catch_up(&scene);
    assert_string_equal(series(&scene), "3:{\"loss\":0.5}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trainers_dictionary_gets_the_step_of_the_bar_that_follows_it),
        cmocka_unit_test(the_bar_that_follows_a_dictionary_may_be_the_last_output),
        cmocka_unit_test(a_dictionary_needs_no_bar_and_may_have_a_prefix_or_a_step),
        cmocka_unit_test(other_output_is_no_metric),
        cmocka_unit_test(a_bar_gives_one_sample_a_round_and_counts_on_through_epochs),
        cmocka_unit_test(what_is_stated_goes_before_what_is_printed),
        cmocka_unit_test(printed_values_and_bars_are_switched_off_separately),
        cmocka_unit_test(lightnings_table_is_read_once_though_it_is_rewritten_for_a_new_column),
        cmocka_unit_test(a_table_may_have_spaces_after_its_commas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
