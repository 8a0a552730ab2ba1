// Progress never falls, whatever a script draws and writes. FFDL_SEED=N replays one history.
#include "scene.h"

#include <ffdl/metrics/series/recorder.h>

#include <inttypes.h>
#include <stdlib.h>

#define HISTORIES 150
#define PHASES 5

static void draw(struct scene *scene, const char *name, struct steps bar, int seconds, const char *values) {
    int elapsed = (int)(seconds * bar.done / bar.total), left = seconds - elapsed;
    autofree char *line =
        text_format("\r%s 50%%|# | %" PRId64 "/%" PRId64 " [%02d:%02d<%02d:%02d, 1it/s%s]\r", name, bar.done,
                    bar.total, elapsed / 60, elapsed % 60, left / 60, left % 60, values);
    append(scene, OUTPUT, line);
}

// As the PROGRESS column has it, after the step.
static const char *shown(struct scene *scene) {
    catch_up(scene);
    const struct metrics_summary *summary = scene->summary;
    free(scene->text);
    return scene->text = text_format(
               "%" PRId64 "/%" PRId64 " %" PRId64 "%%", summary->step, summary->total_steps,
               summary->total_steps ? summary->step * 100 / summary->total_steps : summary->percent);
}

static void a_bar_with_no_name_and_no_loss_gives_steps_and_no_percentage(void **state) {
    autoscene scene = scene_begin(NULL);
    draw(&scene, "", (struct steps){30, 100}, 60, "");
    assert_string_equal(shown(&scene), "30/0 0%");
    assert_int_equal(scene.summary->epoch_end, 100);
    assert_int_equal(scene.summary->latest_total, 100);
    draw(&scene, "", (struct steps){100, 100}, 60, "");
    finish(&scene);
    metrics_conclude(scene.reader, true);
    assert_string_equal(shown(&scene), "100/100 100%");
}

static void a_loss_beside_a_nested_bar_speaks_for_the_outer_one(void **state) {
    autoscene scene = scene_begin(NULL);
    draw(&scene, "", (struct steps){0, 4}, 60, "");
    append(&scene, OUTPUT, "\n\r 50%|# | 4/8 [00:01<00:01, 1it/s, loss=1]\x1b[A\r");
    assert_string_equal(shown(&scene), "4/32 12%");
}

static void training_is_counted_on_from_a_preparation_and_has_its_own_percentage(void **state) {
    autoscene scene = scene_begin(NULL);
    draw(&scene, "", (struct steps){500, 500}, 60, "");
    assert_string_equal(shown(&scene), "500/0 0%");
    draw(&scene, "", (struct steps){1, 50}, 600, "");
    assert_string_equal(shown(&scene), "501/0 0%");
    append(&scene, OUTPUT, "{'loss': '0.3'}\n");
    draw(&scene, "", (struct steps){10, 50}, 600, "");
    assert_string_equal(shown(&scene), "510/0 20%");
    draw(&scene, "", (struct steps){20, 50}, 600, "");
    assert_string_equal(shown(&scene), "520/0 40%");
    assert_int_equal(scene.summary->seconds_left, 3);
    assert_int_equal(scene.summary->latest_step, 20);
    assert_int_equal(scene.summary->epoch_end, 550);
}

static void a_brief_preparation_leaves_no_trace(void **state) {
    autoscene scene = scene_begin(NULL);
    draw(&scene, "", (struct steps){500, 500}, 3, "");
    assert_string_equal(shown(&scene), "0/0 0%");
    assert_int_equal(scene.summary->pulse, 500);
    assert_int_equal(scene.summary->latest_step, 500);
    draw(&scene, "Training:", (struct steps){1, 50}, 600, "");
    assert_string_equal(shown(&scene), "1/50 2%");
}

static void recorded_steps_leave_a_preparation_behind_and_vouch_for_a_bar_that_goes_on(void **state) {
    autoscene prepared = scene_begin(NULL);
    draw(&prepared, "", (struct steps){490, 500}, 60, "");
    assert_string_equal(shown(&prepared), "490/0 0%");
    for (int step = 1; step <= 3; step++) {
        autofree char *record = text_format("{\"step\": %d}\n", step);
        append(&prepared, METRICS, record);
        catch_up(&prepared);
    }
    assert_string_equal(shown(&prepared), "493/0 0%");

    autoscene scene = scene_begin(NULL);
    draw(&scene, "", (struct steps){100, 1000}, 60, "");
    append(&scene, METRICS, "{\"step\": 1}\n");
    assert_string_equal(shown(&scene), "100/0 0%");
    draw(&scene, "", (struct steps){110, 1000}, 60, "");
    assert_string_equal(shown(&scene), "110/1000 11%");
}

// A stretch of a script, in which each of its sources counts to its own total.
struct phase {
    uint64_t sources;
    const char *name, *values;
    int seconds;
    int64_t total, stated_total;
};

static struct phase random_phase(uint64_t *seed) {
    static const char *const names[] = {
        "", "", "", "train:", "Epoch 0:", "Epoch 3:", "Epoch 2/3:", "Indexing:"};
    static const int64_t totals[] = {3, 20, 20, 60, 1000, 50000};
    struct phase phase = {1 | random_below(seed, 64)};
    phase.sources &= random_below(seed, 64) | 1;
    phase.sources ^= random_below(seed, 4) == 0;
    phase.name = names[random_below(seed, COUNT_OF(names))];
    phase.values = random_below(seed, 4) ? "" : ", loss=0.3";
    phase.seconds = 1 << random_below(seed, 11);
    phase.total = totals[random_below(seed, COUNT_OF(totals))];
    phase.stated_total = totals[random_below(seed, COUNT_OF(totals))] * (int64_t)random_below(seed, 2);
    return phase;
}

static void write_tenth(struct scene *scene, const struct phase *phase, int64_t tenth) {
    int64_t done = phase->total * tenth / 10;
    autofree char *epoch = text_format("\nEpoch %" PRId64 "/10 loss 0.3\n", tenth);
    autofree char *row = text_format("step,loss\n%" PRId64 ",0.3\n", done);
    autofree char *record =
        text_format("{\"step\": %" PRId64 ", \"totalSteps\": %" PRId64 ", \"loss\": 1}\n",
                    (phase->stated_total ?: phase->total) * tenth / 10, phase->stated_total);
    const char *const writes[][2] = {{OUTPUT, "\n{'loss': '0.3'}\n"},
                                     {OUTPUT, "\n\r 50%|# | 4/8 [00:01<00:01, 1it/s]\x1b[A\r"},
                                     {OUTPUT, epoch},
                                     {"logs/metrics.csv", row},
                                     {METRICS, record}};
    if (phase->sources & 1)
        draw(scene, phase->name, (struct steps){done, phase->total}, phase->seconds, phase->values);
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        if (phase->sources & 2U << i)
            append(scene, writes[i][0], writes[i][1]);
}

static void play(int64_t number) {
    uint64_t seed = (uint64_t)number;
    autoscene scene = scene_begin(NULL);
    int64_t step = 0, percent = 0;
    for (int phases = 1; phases <= PHASES; phases++) {
        struct phase phase = random_phase(&seed);
        for (int64_t tenth = 0; tenth <= 10; tenth += 1 + (int64_t)random_below(&seed, 4)) {
            write_tenth(&scene, &phase, tenth);
            if (random_below(&seed, 20) == 0) {
                scene_open(&scene);
                assert_true(metrics_resume(scene.reader));
            }
            catch_up(&scene);
            const struct metrics_summary *now = scene.summary;
            int64_t share = now->total_steps ? LESSER(now->step * 100 / now->total_steps, 100) : now->percent;
            if (now->step < step || ((now->total_steps || share) && share < percent))
                fail_msg("FFDL_SEED=%" PRId64 ": %s after step %" PRId64 " and %" PRId64 "%%", number,
                         shown(&scene), step, percent);
            step = now->step;
            percent = GREATER(percent, share);
        }
    }
}

static void neither_the_step_nor_the_percentage_ever_falls(void **state) {
    int64_t chosen, count = HISTORIES;
    text_to_integer(getenv("FFDL_HISTORIES"), &count);
    if (text_to_integer(getenv("FFDL_SEED"), &chosen))
        play(chosen);
    else
        for (int64_t number = 1; number <= count; number++)
            play(number);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bar_with_no_name_and_no_loss_gives_steps_and_no_percentage),
        cmocka_unit_test(a_loss_beside_a_nested_bar_speaks_for_the_outer_one),
        cmocka_unit_test(training_is_counted_on_from_a_preparation_and_has_its_own_percentage),
        cmocka_unit_test(a_brief_preparation_leaves_no_trace),
        cmocka_unit_test(recorded_steps_leave_a_preparation_behind_and_vouch_for_a_bar_that_goes_on),
        cmocka_unit_test(neither_the_step_nor_the_percentage_ever_falls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
