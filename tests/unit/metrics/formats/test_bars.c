#include "scene.h"

#include <inttypes.h>

#define TQDM(name, counts, times) "\r" name " 50%|█████     | " counts " [" times ",  3.61it/s]"
#define NESTED(counts) "\n" TQDM("", counts, "00:01<00:01") "\x1b[A"
#define KERAS_2(counts) "\b\b\b\r" counts " [==>.....] - ETA: 3s - loss: 0.3"
#define KERAS_3(counts) \
    "\b\b\r\x1b[1m" counts \
    "\x1b[0m \x1b[32m━━\x1b[0m\x1b[37m━━━\x1b[0m \x1b[1m1:03\x1b[0m 9ms/step - loss: 0.3"

// Pieces of output, each followed by where the bars then say that the run is.
#define assert_progress(...) follow_script((const char *[]){__VA_ARGS__, NULL})

static void follow_script(const char *const *script) {
    autoscene scene = scene_begin("{\"printed\": false}");
    for (; *script; script += 2) {
        append(&scene, OUTPUT, script[0]);
        catch_up(&scene);
        catch_up(&scene);
        autofree char *found =
            text_format("%" PRId64 "/%" PRId64, scene.summary->latest_step, scene.summary->latest_total);
        if (!text_equal(found, script[1]))
            fail_msg("%s in place of %s after: %s", found, script[1], script[0]);
    }
    assert_string_equal(series(&scene), "");
}

static void a_bar_counts_before_anything_follows_it(void **state) {
    assert_progress(TQDM("", "0/100", "00:00<?"), "0/100", "\r 45%|##  | 45/1", "0/100",
                    "00 [00:12<00:15, 1it/s]", "45/100", "\r 50% 50/100 [00:12<00:15, 1it/s]", "50/100");
    assert_progress(TQDM("train:", "1.20k/2.40M", "00:12<1:00:15"), "1200/2400000");
    assert_progress(TQDM("val_loss 1, test 0.5, val=0.1:", "1/2", "00:01<00:01"), "1/2");
}

static void downloads_and_other_chores_are_not_training(void **state) {
    assert_progress("\rmodel.bin: 45%|## | 450M/1.00G [00:12<00:15, 36.1MB/s]\n", "0/0",
                    TQDM("Loading checkpoint shards:", "1/2", "00:09<00:09"), "0/0",
                    "\rTrain: 45%|## | 450/1000 [00:12<00:15, 36.10 examples/s]\n", "0/0",
                    "\r8192/11490434 [....] - ETA: 0s\r11490434/11490434 [====] - 0s 0us/step\n", "0/0",
                    "1/1 ━━━━ 0s 40ms/step\n", "0/0", "12/25 - see you at 10/10, epoch 11/10\n", "0/0",
                    TQDM("", "3/100", "00:00<00:00"), "3/100",
                    TQDM("Validation DataLoader 0:", "1/2", "09:00<09:00"), "3/100");
}

static void a_bar_that_is_named_for_other_work_counts_only_with_a_value(void **state) {
    assert_progress(TQDM("Building the vocabulary:", "900/900", "01:00<00:00") "\n", "0/0",
                    TQDM("Building the vocabulary:", "3/900", "00:01<00:59") "\n", "0/0",
                    TQDM("", "1/50", "00:00<00:09"), "1/50");
    assert_progress(TQDM("GPT:", "0/50", "00:00<?"), "0/0", "\rGPT: 2% 1/50 [00:01<00:49, 1it/s, reward=3]",
                    "1/50", TQDM("GPT:", "2/50", "00:02<00:48"), "2/50");
    assert_progress(TQDM("Fine-tuning:", "1/50", "00:01<00:49"), "1/50");
    assert_progress(TQDM("[default0]:", "1/50", "00:01<00:49"), "1/50");
}

static void a_short_bar_does_not_displace_a_long_one(void **state) {
    assert_progress(TQDM("", "100/100", "01:00<00:00") "\n", "100/100", TQDM("", "5/20", "00:02<00:06"),
                    "100/100", TQDM("", "10/5000", "00:02<16:00"), "10/5000");
    // Short bars that go on and on are the work after all.
    assert_progress(TQDM("", "9/9", "01:00<00:00"), "9/9", TQDM("", "20/20", "00:40<00:00"), "9/9",
                    TQDM("", "5/20", "00:10<00:30"), "5/20");
}

static void nested_bars_refine_the_outer_one(void **state) {
    assert_progress(TQDM("", "0/3", "00:00<?") NESTED("40/100"), "40/300",
                    TQDM("", "100/100", "00:09<00:00") "\n" NESTED("3/7"), "100/300",
                    TQDM("", "1/3", "00:10<00:20") NESTED("10/100"), "110/300",
                    TQDM("", "3/3", "00:30<00:00"), "300/300");
    assert_progress(TQDM("", "500/9000", "01:00<17:00") NESTED("40/50"), "500/9000",
                    TQDM("", "501/9000", "01:00<17:00"), "501/9000");
}

static void keras_counts_epochs_and_batches(void **state) {
    assert_progress("Epoch 1/4\n", "0/4", KERAS_2(" 5/32"), "5/128", "\nEpoch 2/4\n", "32/128",
                    KERAS_2(" 1/32"), "33/128",
                    "\nEpoch 3/4\n32/32 - 0s - loss: 0.3 - 200ms/epoch - 6ms/step\n", "96/128",
                    "Epoch 4/4\n" KERAS_3("32/32"), "128/128", "\n" KERAS_3("1/8"), "128/128");
    assert_progress("Epoch 2/2\n32/32 - 0s - 5ms/step - loss: 0.3\n", "64/64");
    assert_progress(KERAS_3(" 5/32"), "5/32");
}

static void epochs_are_spelled_in_many_ways(void **state) {
    assert_progress("INFO Epoch [3/10], Step [100/600]\n", "2/10", "epoch: 4 of 10\n", "3/10");
    assert_progress("Epoch 0/9\n", "0/10", "Epoch 9/9\n", "9/10");
    assert_progress(TQDM("Epoch 1/2:", "97/100", "00:09<00:00"), "97/200", TQDM("", "1/20", "00:00<00:01"),
                    "97/200", TQDM("Epoch 2/2:", "0/100", "00:00<?"), "100/200");
    assert_progress(TQDM("Epoch 1/2:", "50/100", "00:09<00:09"), "50/200",
                    TQDM("Epoch 2/2:", "60/100", "00:10<00:08"), "60/100");
    assert_progress("Epoch 1/3\n" NESTED("100/100"), "100/300",
                    TQDM("", "1/3", "00:09<00:18") "Epoch 2/3\n" NESTED("5/100"), "105/300");
}

static void a_stated_total_wins_and_bars_can_be_switched_off(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"step\": 7}\n");
    append(&scene, OUTPUT, "Epoch 2/4\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "1/4");
    append(&scene, METRICS, "{\"totalSteps\": 70}\n");
    append(&scene, OUTPUT, "Epoch 3/4\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "7/0"); // 10% is less than has been shown
    append(&scene, METRICS, "{\"step\": 18}\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "18/70");

    autoscene without = scene_begin("{\"progressBars\": false}");
    append(&without, OUTPUT, "Epoch 2/4\n");
    catch_up(&without);
    assert_string_equal(progress(&without), "0/0");
}

#define BAR(name, counts) TQDM(name, counts, "00:09<00:09")
#define WITH_LOSS(counts, times) "\r 50%|# | " counts " [" times ",  3.61it/s, loss=0.3]"
#define LIGHTNING "\rTraining: |          | 0/? [00:00<?, ?it/s]"

static void one_epochs_bar_is_not_the_run(void **state) {
    assert_progress(BAR("Epoch 0:", "0/20") BAR("Epoch 0:", "7/20"), "7/0", BAR("Epoch 0:", "20/20"), "20/0",
                    BAR("Epoch 1:", "0/20") BAR("Epoch 1:", "3/20"), "23/0",
                    BAR("Epoch 1:", "19/20") BAR("Epoch 2:", "5/30"), "45/0");
    // Lightning empties its bar before it renames it.
    assert_progress(LIGHTNING BAR("Epoch 0:", "0/20") BAR("Epoch 0:", "20/20") BAR("Epoch 0:", "0/20")
                        BAR("Epoch 1:", "0/20") BAR("Epoch 1:", "4/20"),
                    "24/0");
    assert_progress(BAR("", "9/20"), "9/20", BAR("", "19/20") BAR("", "0/20"), "20/0", BAR("", "6/20"),
                    "26/0");
    assert_progress(BAR("", "20/20") "\nEpoch 1/3 loss 0.3\n", "20/20",
                    BAR("", "0/20") BAR("", "20/20") "\nEpoch 2/3 loss 0.2\n", "40/0");
}

static void a_resumed_run_has_made_the_earlier_epochs(void **state) {
    assert_progress(LIGHTNING BAR("Epoch 3:", "0/20") BAR("Epoch 3:", "4/20"), "64/0");
    assert_progress(BAR("", "0/20") BAR("Epoch 1:", "0/20") BAR("Epoch 1:", "4/20"), "4/0");
}

static void a_bar_that_goes_on_through_epochs_is_the_run(void **state) {
    assert_progress(BAR("Epoch 0:", "0/60") BAR("Epoch 0:", "20/60"), "20/0", BAR("Epoch 1:", "20/60"),
                    "20/60");
    assert_progress(BAR("Epoch:", "5/10"), "5/10");
}

static void lightnings_rich_bar_counts_its_epochs_from_zero(void **state) {
    assert_progress("Epoch 2/2  ━━━━━━━━━━ 100/100 0:00:01 • 0:00:00 90.10it/s v_num: 0.000\n", "300/300");
    assert_progress("Epoch 0/0  ━━━╸━━━━━━ 40/100 0:00:01 • 0:00:02 90.10it/s\n", "40/100");
    assert_progress("Epoch 2/-2 ━━━╺━━━━━━ 40/100 0:00:01 • 0:00:02 90.10it/s\n", "240/0");
}

static void what_follows_training_takes_nothing_from_it(void **state) {
    assert_progress(
        BAR("", "60/60") "\n{'loss': '0.3'}\n" BAR("", "60/60"), "60/60",
        TQDM("", "5/900", "00:09<30:00") "\n{'eval_loss': '0.3'}\n" TQDM("", "6/900", "00:09<30:00"), "60/60",
        "\n{'loss': '0.3'}\n" TQDM("", "7/900", "00:09<30:00"), "67/0");
    assert_progress(WITH_LOSS("9/9", "00:09<00:00") WITH_LOSS("2/50", "00:09<09:00"), "11/0");
    assert_progress("Epoch 2/2\n" KERAS_2("32/32"), "64/64", "\nEpoch 1/2\n" KERAS_2(" 5/32"), "69/0");
    assert_progress("Epoch 5/9\n", "4/9", "the best was epoch 2/9\n", "4/9");
    assert_progress(BAR("", "50/90") BAR("", "49/90"), "50/90");
    // A bar may have been a preparation's, if the epochs have none.
    assert_progress(BAR("", "20/20") "\nEpoch 1/3 loss 0.3\nEpoch 2/3 loss 0.2\n", "1/3");
}

static void a_better_source_takes_nothing_back(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, "logs/metrics.csv", "step,loss\n40,1\n");
    catch_up(&scene);
    append(&scene, METRICS, "{\"step\": 38}\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "40/0");
    append(&scene, OUTPUT, WITH_LOSS("45/90", "00:09<00:09"));
    catch_up(&scene);
    catch_up(&scene);
    assert_string_equal(progress(&scene), "45/90");
    append(&scene, METRICS, "{\"totalSteps\": 900}\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "45/0");
}

static void the_end_of_an_epoch_is_known_and_outlasts_the_helper(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, OUTPUT, BAR("Epoch 0:", "20/20") BAR("Epoch 1:", "3/20") "\r");
    catch_up(&scene);
    scene_open(&scene);
    assert_true(metrics_resume(scene.reader));
    append(&scene, OUTPUT, BAR("Epoch 1:", "9/20") "\r");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "29/0");
    assert_int_equal(scene.summary->epoch_end, 40);
    assert_int_equal(scene.summary->seconds_left, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bar_counts_before_anything_follows_it),
        cmocka_unit_test(downloads_and_other_chores_are_not_training),
        cmocka_unit_test(a_bar_that_is_named_for_other_work_counts_only_with_a_value),
        cmocka_unit_test(a_short_bar_does_not_displace_a_long_one),
        cmocka_unit_test(nested_bars_refine_the_outer_one),
        cmocka_unit_test(keras_counts_epochs_and_batches),
        cmocka_unit_test(epochs_are_spelled_in_many_ways),
        cmocka_unit_test(a_stated_total_wins_and_bars_can_be_switched_off),
        cmocka_unit_test(one_epochs_bar_is_not_the_run),
        cmocka_unit_test(a_resumed_run_has_made_the_earlier_epochs),
        cmocka_unit_test(a_bar_that_goes_on_through_epochs_is_the_run),
        cmocka_unit_test(lightnings_rich_bar_counts_its_epochs_from_zero),
        cmocka_unit_test(what_follows_training_takes_nothing_from_it),
        cmocka_unit_test(a_better_source_takes_nothing_back),
        cmocka_unit_test(the_end_of_an_epoch_is_known_and_outlasts_the_helper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
