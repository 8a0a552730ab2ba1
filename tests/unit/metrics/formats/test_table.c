#include "scene.h"

#include <stdio.h>

#define TABLE "out/metrics.csv"
#define ROWS "1:{\"loss\":0.5} 2:{\"loss\":0.25}"

static void a_table_is_read_as_programs_and_people_write_it(void **state) {
    static const char *const tables[] = {
        "step;loss\n1;0.5\n2;0.25\n",
        "step;loss\r\n1;0,5\r\n2;2,5e-1\r\n",
        "step\tloss\n1\t0.5\n2\t0,25",
        "\xEF\xBB\xBF\"Step\",\"loss\",\n1,\"0,5\",\n,,\n\n2,0.25,\n",
        "sep=;\nRun 7, epoch 3\n\nstep;loss\n1;0.5\n# resumed\nloss;step\n0.25;2\n",
        "global_step | loss\n1 | 0.5\n2 | 0.25\n",
        "epoch,loss\n1,0.5\n2,0.25\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        autoscene scene = scene_begin(NULL);
        append(&scene, TABLE, tables[i]);
        finish(&scene);
        assert_string_equal(series(&scene), ROWS);
        assert_string_equal(warnings(&scene), "");
    }
    autoscene scene = scene_begin(NULL);
    static const uint16_t wide[] = u"\uFEFFstep\tloss\r\n1\t0.5\r\n2\t0.25\r\n";
    append_bytes(&scene, TABLE, wide, sizeof wide - sizeof *wide);
    finish(&scene);
    assert_string_equal(series(&scene), ROWS);
}

static void what_cannot_be_read_is_named(void **state) {
    static const char *const cases[][2] = {
        {"step,loss\n1,0,5\n", "more cells than the header"},
        {"step,loss\n1,\"1,234\"\n", "write 1234 or 1.234"},
        {"step;loss\n1.149;0,5\n", "step is no whole number"},
        {"step;loss\n1;1.234,5\n", "loss is not a plain number"},
        {"step,loss\ntotal,3\n", "no number for its step"},
        {"batch loss\n1 0.5\n", "no header with a column step"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoscene scene = scene_begin(NULL);
        append(&scene, "logs/metrics.csv", cases[i][0]);
        finish(&scene);
        assert_string_equal(series(&scene), "");
        assert_contains(warnings(&scene), cases[i][1]);
    }
}

static void a_dataset_is_no_log(void **state) {
    static const char *const files[][2] = {
        {"train.csv", "step,loss\n1,7\n"},        {"training_data.csv", "step,loss\n1,7\n"},
        {"data/metrics.csv", "step,loss\n1,7\n"}, {"payments_log.csv", "step,amount,account\n1,7,8\n"},
        {"losses.csv", "id,loss\n1,7\n"},
    };
    autoscene scene = scene_begin(NULL);
    append(&scene, "history.csv", "step,loss\n1,7\n");
    scene_open(&scene);
    metrics_begin(scene.reader);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        append(&scene, files[i][0], files[i][1]);
    append(&scene, "a/b/training.log", "epoch,loss\n1,0.5\n");
    catch_up(&scene);
    assert_string_equal(series(&scene), "1:{\"loss\":0.5}");
    // What is added to a file that was there is this attempt's.
    append(&scene, "history.csv", "2,0.25\n");
    finish(&scene);
    assert_string_equal(series(&scene), ROWS);
}

static void a_table_that_is_copied_or_moved_counts_once(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, TABLE, "step,loss\n1,0.5\n2,0.25\n");
    catch_up(&scene);
    append(&scene, "checkpoints/1/log.csv", "step,loss\n1,0.5\n");
    append(&scene, "fold2/metrics.csv", "step,loss\n1,0.75\n");
    catch_up(&scene);
    append(&scene, TABLE, "3,0.125\n");
    autofree char *first = text_copy(path_of(&scene, TABLE));
    assert_int_equal(rename(first, path_of(&scene, "metrics.csv")), 0);
    finish(&scene);
    assert_string_equal(series(&scene), ROWS " 1:{\"loss\":0.75} 3:{\"loss\":0.125}");
}

static void an_attempt_that_repeats_the_last_is_no_copy(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, "version_0/metrics.csv", "step,loss\n1,0.5\n2,0.25\n");
    scene_open(&scene);
    metrics_begin(scene.reader);
    append(&scene, "version_1/metrics.csv", "step,loss\n1,0.5\n2,0.25\n");
    finish(&scene);
    assert_string_equal(series(&scene), ROWS);
}

static void epochs_do_not_join_a_curve_of_batches(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, OUTPUT, "32/32 - 3s - loss: 0.5\n");
    catch_up(&scene);
    append(&scene, "training.log", "epoch,loss,lr\n0,0.5,0.1\n");
    finish(&scene);
    assert_string_equal(series(&scene), "32:{\"loss\":0.5} 0:{\"lr\":0.1}");
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_read_as_programs_and_people_write_it),
        cmocka_unit_test(what_cannot_be_read_is_named),
        cmocka_unit_test(a_dataset_is_no_log),
        cmocka_unit_test(a_table_that_is_copied_or_moved_counts_once),
        cmocka_unit_test(an_attempt_that_repeats_the_last_is_no_copy),
        cmocka_unit_test(epochs_do_not_join_a_curve_of_batches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
