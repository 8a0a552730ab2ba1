// JSON lines, and all that can happen to a file while it is followed.
#include "scene.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void a_line_gives_progress_values_and_a_record(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"step\": 10, \"totalSteps\": 500, \"loss\": 0.31}\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "10/500");
    assert_string_equal(latest(&scene), "loss=0.31");
    assert_int_equal(scene.summary->last_time, scene.now);
    assert_string_equal(content(&scene, SERIES),
                        "{\"v\":1,\"attempt\":1,\"time\":\"2030-01-02T03:04:06.000000Z\",\"source\":\"file\","
                        "\"step\":10,\"totalSteps\":500,\"values\":{\"loss\":0.31}}\n");
    catch_up(&scene);
    assert_int_equal(scene.summary->last_time, scene.now - SECONDS(1));
}

static void values_are_read_as_programs_spell_them(void **state) {
    static const char *const cases[][3] = {
        {"{\"a\": NaN, \"b\": Infinity, \"c\": -Infinity}", "a=NaN b=Infinity c=-Infinity", "0/0"},
        {"{\"a\": -nan, \"inf\": inf, \"c\": -inf, \"d\": 1e999}",
         "a=NaN inf=Infinity c=-Infinity d=Infinity", "0/0"},
        {"{'step': 3, 'a': 1e-05, 'b': None, 'c': True}", "a=1e-05 c=true", "3/0"},
        {"{\"Step\": \"4\", \"total_steps\": 8.0, \"a\": \" 0.50\"}", "a=0.5", "4/8"},
        {"{\"a\": 0.30000000000000004, \"b\": 9007199254740993}", "a=0.30000000000000004 b=9007199254740993",
         "0/0"},
        {"{\"val\": {\"loss\": 1, \"step\": 2}, \"list\": [1], \"is\": \"warm\"}",
         "val/loss=1 val/step=2 is=warm", "0/0"},
        {"{\"step\": NaN, \"totalSteps\": -1, \"\": 1}", "step=NaN totalSteps=-1", "0/0"},
        {"{\"step\": 1, \"a\": 1}{\"step\": 2, \"a\": 2}, ", "a=2", "2/0"},
        {"{\"a\": 1} // first", "a=1", "0/0"},
        {"{\"meta\": {\"time\": 1}, \"grouplabel\": \"test\", \"etimes\": {\"iteration\": {\"type\": 2, "
         "\"value\": \"7\"}}, \"values\": {\"acc\": {\"type\": 3, \"value\": \"0.9\"}}}",
         "test/acc=0.9", "7/0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoscene scene = scene_begin(NULL);
        append(&scene, METRICS, cases[i][0]);
        finish(&scene);
        assert_string_equal(latest(&scene), cases[i][1]);
        assert_string_equal(progress(&scene), cases[i][2]);
        assert_string_equal(warnings(&scene), "");
    }
}

static struct buffer as_utf16(const uint16_t *text, bool is_big) {
    struct buffer bytes = {0};
    for (; *text; text++)
        buffer_append(&bytes, (uint8_t[]){is_big ? *text >> 8 : *text, is_big ? *text : *text >> 8}, 2);
    return bytes;
}

#define SAVED_FILE(prefix) \
    prefix##"\uFEFF# run 1\r\n{\"step\":1,\"\u010A\U0001F600\":1}\r\n\r\n\uFEFF " \
            "{\"step\":2,\"b\":2}\r{\"step\":3}"

static void any_encoding_in_any_pieces_gives_the_same_series(void **state) {
    uint64_t seed = 1;
    for (int round = 0; round < 50; round++) {
        autobuffer bytes = round % 5 ? as_utf16(SAVED_FILE(u), round % 2) : (struct buffer){0};
        buffer_append_text(&bytes, round % 5 ? "" : SAVED_FILE(u8));
        autoscene scene = scene_begin(NULL);
        for (size_t at = 0, length; at < bytes.length; at += length) {
            length = 1 + random_below(&seed, 9);
            append_bytes(&scene, METRICS, bytes.data + at, LESSER(length, bytes.length - at));
            for (uint64_t rounds = random_below(&seed, 4); rounds > 0; rounds--)
                catch_up(&scene);
            if (random_below(&seed, 4) == 0) {
                scene_open(&scene);
                assert_true(metrics_resume(scene.reader));
            }
        }
        finish(&scene);
        assert_string_equal(series(&scene), "1:{\"\u010A\U0001F600\":1} 2:{\"b\":2} 3:{}");
        assert_string_equal(warnings(&scene), "");
    }
}

static void utf16_without_a_mark_gives_a_warning(void **state) {
    for (int is_big = 0; is_big < 2; is_big++) {
        autobuffer bytes = as_utf16(SAVED_FILE(u) + 1, is_big);
        autoscene scene = scene_begin(NULL);
        append_bytes(&scene, METRICS, bytes.data, bytes.length);
        finish(&scene);
        assert_string_equal(series(&scene), "");
        assert_contains(warnings(&scene), "UTF-16 without a byte order mark");
    }
}

static void a_half_written_line_waits_and_a_whole_one_needs_no_end(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"loss\": 0.3");
    catch_up(&scene);
    catch_up(&scene);
    assert_string_equal(latest(&scene), "");
    append(&scene, METRICS, "1}");
    catch_up(&scene);
    catch_up(&scene);
    assert_string_equal(latest(&scene), "loss=0.31");
    append(&scene, METRICS, "\n{\"loss\": 0.\nloss,2\n{\"step\": 1 // why}\n{\"loss\": 3}\n{\"lo");
    finish(&scene);
    assert_string_equal(series(&scene), "0:{\"loss\":0.31} 0:{\"loss\":3}");
    assert_contains(warnings(&scene), METRICS ": skipped a line that is not a JSON object");
}

static void a_rewritten_file_is_read_anew_and_a_longer_copy_is_not(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"step\":1}\n{\"step\":2}\n");
    catch_up(&scene);
    static const char *const contents[] = {"{\"step\":3}\n", "{\"step\":4}\n",
                                           "{\"step\":5}\n{\"step\":6}\n"};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        rewrite(&scene, METRICS, contents[i]);
        catch_up(&scene);
    }
    struct error error;
    const char *longer = "{\"step\":5}\n{\"step\":6}\n{\"step\":7}\n";
    assert_true(file_replace(path_of(&scene, METRICS), longer, strlen(longer), 0644, &error));
    catch_up(&scene);
    assert_int_equal(unlink(path_of(&scene, METRICS)), 0);
    catch_up(&scene);
    // A writer that keeps its offset in a file that was cut short leaves NULs before its next line.
    append_bytes(&scene, METRICS, "\0\0\0\0\0{\"step\":8}\n", 16);
    catch_up(&scene);
    assert_string_equal(series(&scene), "1:{} 2:{} 3:{} 4:{} 5:{} 6:{} 7:{} 8:{}");
}

static void append_many(struct scene *scene, const char *name, const char *piece, size_t count) {
    autobuffer text = {0};
    while (count-- > 0)
        buffer_append_text(&text, piece);
    append(scene, name, text.data);
}

static void a_10_mb_line_is_skipped_a_piece_at_a_time(void **state) {
    autoscene scene = scene_begin("{\"regex\": [{\"pattern\": \"b=%{INT:b}\"}]}");
    append_many(&scene, METRICS, "{\"a\":1000}", MIB);
    append(&scene, METRICS, "\n{\"a\": 1}\n");
    append_many(&scene, OUTPUT, "b=10000000", MIB);
    append(&scene, OUTPUT, "\nEpoch 2/4 b=2\n");
    assert_true(catch_up(&scene) >= 10);
    assert_string_equal(series(&scene), "0:{\"a\":1} 0:{\"b\":2}");
    assert_string_equal(progress(&scene), "1/4");
    assert_contains(warnings(&scene), "longer than 1 MiB");
}

static void a_line_that_would_take_much_memory_is_refused(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"a\":[");
    append_many(&scene, METRICS, "{},", 300000);
    append(&scene, METRICS, "0]}\n");
    append_many(&scene, METRICS, "{\"a\":", 100);
    append(&scene, METRICS, "1");
    append_many(&scene, METRICS, "}", 100);
    finish(&scene);
    assert_string_equal(series(&scene), "");
    assert_contains(warnings(&scene), "over 50,000 values");
}

static void of_10000_names_all_are_stored_and_the_loss_is_shown(void **state) {
    autobuffer line = {0};
    for (int i = 0; i < 10000; i++)
        buffer_printf(&line, "%s\"layer%d\":%d", i ? "," : "{\"step\":1,", i, i);
    buffer_append_text(&line, ",\"loss\":0.5}\n");
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, line.data);
    catch_up(&scene);
    assert_int_equal(scene.summary->latest.count, REPORTED_METRICS_LIMIT);
    assert_contains(latest(&scene), "layer30=30 loss=0.5");
    assert_contains(series(&scene), "\"layer9999\":9999");

    autoscene chosen = scene_begin("{\"show\": [\"layer777\"]}");
    append(&chosen, METRICS, line.data);
    catch_up(&chosen);
    assert_string_equal(latest(&chosen), "layer777=777");
    assert_contains(series(&chosen), "\"layer9999\":9999");
}

static void symlinks_and_fifos_are_left_alone(void **state) {
    autoscene scene = scene_begin("{\"file\": {\"paths\": [\"pipe\", \"link/key\"]}}");
    append(&scene, ".private/key", "{\"secret\": 1}\n");
    append(&scene, ".private/x.tfevents", "no event file, which would give a warning");
    assert_int_equal(symlink("../.private/key", path_of(&scene, METRICS)), 0);
    assert_int_equal(symlink("../.private", path_of(&scene, "logs/link")), 0);
    assert_int_equal(symlink("../.private/x.tfevents", path_of(&scene, "logs/y.tfevents")), 0);
    assert_int_equal(mkfifo(path_of(&scene, "logs/pipe"), 0644), 0);
    autoclose int opens = inotify_init();
    assert_true(inotify_add_watch(opens, path_of(&scene, "logs/pipe"), IN_OPEN) >= 0);
    finish(&scene);
    assert_int_equal(poll(&(struct pollfd){opens, POLLIN}, 1, 0), 0);
    assert_string_equal(latest(&scene), "");
    assert_contains(warnings(&scene), METRICS ": not read");
    assert_contains(warnings(&scene), "pipe: not read");
    assert_contains(warnings(&scene), "link/key: not read");
    assert_false(text_contains(warnings(&scene), "tfevents"));
}

static void records_wait_while_the_series_cannot_be_written(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, "other", "untouched");
    assert_int_equal(symlink("../other", path_of(&scene, SERIES)), 0);
    append(&scene, METRICS, "{\"step\":1}\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "1/0");
    assert_string_equal(content(&scene, "other"), "untouched");
    assert_int_equal(unlink(path_of(&scene, SERIES)), 0);
    catch_up(&scene);
    assert_string_equal(series(&scene), "1:{}");
}

static void a_series_ends_at_its_limit_and_the_status_goes_on(void **state) {
    autoscene scene = scene_begin(NULL);
    const off_t limit = (off_t)1 << 30;
    append(&scene, SERIES, "");
    assert_int_equal(truncate(path_of(&scene, SERIES), limit), 0);
    for (int round = 0; round < 2; round++) {
        append(&scene, METRICS, round ? "{\"a\":2}\n" : "{\"a\":1}\n");
        catch_up(&scene);
    }
    assert_string_equal(latest(&scene), "a=2");
    autoclose int file = open(path_of(&scene, SERIES), O_RDONLY);
    char end[KIB] = "";
    assert_true(pread(file, end, sizeof end - 1, limit) > 0);
    assert_contains(end, "the series ends here");
    assert_string_equal(strchr(end, '\n'), "\n");
}

static void a_full_disk_leaves_no_half_record(void **state) {
    autoscene scene = scene_begin(NULL);
    append_many(&scene, METRICS, "{\"step\":1}\n", 3);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){150, usual.rlim_max}), 0);
    metrics_read(scene.reader, scene.now);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_string_equal(content(&scene, SERIES), "");
    catch_up(&scene);
    assert_string_equal(series(&scene), "1:{} 1:{} 1:{}");
    assert_contains(warnings(&scene), "cannot be written for now");
}

static void a_crash_between_the_series_and_the_state_repeats_nothing(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"step\":1,\"totalSteps\":9,\"a\":1}\n");
    catch_up(&scene);
    autofree char *earlier = text_copy(content(&scene, "state"));
    append(&scene, METRICS, "{\"step\":2}\n");
    catch_up(&scene);
    rewrite(&scene, "state", earlier);
    append(&scene, SERIES, "{\"v\":1,\"att");
    scene_open(&scene);
    assert_true(metrics_resume(scene.reader));
    assert_string_equal(latest(&scene), "a=1");
    catch_up(&scene);
    assert_string_equal(series(&scene), "1:{\"a\":1} 2:{}");
    assert_string_equal(progress(&scene), "2/9");
}

static void an_attempt_leaves_out_what_earlier_ones_wrote(void **state) {
    autoscene scene = scene_begin(NULL);
    append(&scene, METRICS, "{\"step\":1,\"a\":1}\n{\"step\":2,\"a");
    append(&scene, OUTPUT, "Epoch 9/10\n");
    scene.attempt = 2;
    scene_open(&scene);
    assert_false(metrics_resume(scene.reader));
    metrics_begin(scene.reader);
    append(&scene, METRICS, "{\"step\":2,\"b\":2}\n");
    finish(&scene);
    assert_string_equal(series(&scene), "2:{\"b\":2}");
    assert_string_equal(progress(&scene), "2/0");
}

static void state_step(struct scene *scene, int64_t seconds_later, int step) {
    autofree char *line = text_format("{\"step\":%d,\"totalSteps\":10000}\n", step);
    append(scene, METRICS, line);
    scene->now += SECONDS(seconds_later - 1);
    catch_up(scene);
}

static void the_time_left_follows_the_recent_pace(void **state) {
    autoscene scene = scene_begin(NULL);
    state_step(&scene, 1, 0);
    state_step(&scene, 3600, 5000); // compiling, and then resuming from a checkpoint
    assert_int_equal(scene.summary->seconds_left, 0);
    state_step(&scene, 10, 5100);
    assert_int_equal(scene.summary->seconds_left, 490);
    for (int step = 5200; step <= 7000; step += 100)
        state_step(&scene, 100, step);
    assert_int_equal(scene.summary->seconds_left, 3000);
    state_step(&scene, 1, 6000);
    assert_int_equal(scene.summary->seconds_left, 0);
    state_step(&scene, 1, 10001);
    assert_int_equal(scene.summary->seconds_left, 0);
}

static void paths_are_spelled_in_many_ways_and_read_once(void **state) {
    autoscene scene =
        scene_begin("{\"file\": {\"paths\": [\"./a//m\", \"${LOG_DIR}/a/m\", \"$RESULT_DIR/logs/a/m\", "
                    "\"$CHECKPOINT_DIR/m\", \"$JOB_STATE_DIR/m\", \"metrics.jsonl\"]}}");
    append(&scene, METRICS, "{\"step\":1}\n");
    append(&scene, "logs/a/m", "{\"step\":2}\n");
    append(&scene, "checkpoints/m", "{\"step\":3}\n");
    finish(&scene);
    assert_string_equal(series(&scene), "1:{} 2:{} 3:{}");
}

static void the_metric_of_the_milestones_is_shown_whatever_else_is(void **state) {
    autoscene scene = scene_begin("{\"milestones\":{\"metric\":\"f1\",\"steps\":[2,3,9]}}");
    for (int i = 0; i < REPORTED_METRICS_LIMIT; i++) {
        autofree char *line = text_format("{\"loss%d\":1}\n", i);
        append(&scene, METRICS, line);
    }
    append(&scene, METRICS, "{\"step\":1,\"f1\":0.1}\n{\"step\":3}\n{\"f1\":NaN}\n{\"step\":4,\"f1\":0.4}\n");
    finish(&scene);
    assert_contains(latest(&scene), "f1=0.4");
    const struct metrics *reached = &scene.summary->milestones;
    assert_int_equal(reached->count, 2);
    assert_string_equal(reached->items[1].name, "3");
    assert_string_equal(reached->items[1].value, "NaN");

    struct error error;
    assert_false(metrics_check("{\"milestones\":{\"metric\":\"f1\",\"steps\":[3,2]}}", &error));
    assert_contains(error.message, "milestones.steps");
}

static void the_last_bar_after_a_flood_of_output_is_found(void **state) {
    autoscene scene = scene_begin(NULL);
    autobuffer flood = {0};
    while (flood.length < 9 * MIB)
        buffer_append_text(&flood, "a line that says nothing\n");
    append(&scene, OUTPUT, flood.data);
    append(&scene, OUTPUT, "train: 30%|###       | 3/10 [00:03<00:07, 1.0it/s]\n");
    catch_up(&scene);
    assert_string_equal(progress(&scene), "3/10");
}

static void stated_progress_does_not_fall(void **state) {
    static const char *const cases[][2] = {
        {"{'step':9,'loss':1}{'step':1,'loss':1}{'step':2,'loss':1}", "11/0"},
        {"{'step':9,'totalSteps':90,'loss':1}{'step':9,'acc':1}{'step':2,'loss':1}", "11/90"},
        {"{'step':9,'totalSteps':9,'loss':1}{'step':2,'loss':1}", "11/0"},
        {"{'step':90,'totalSteps':99,'loss':1}\n{'step':0,'val_loss':1}\n{'step':91,'loss':1}", "91/99"},
        {"{'step':90,'loss':1}\n{'step':0,'val_loss':1}", "90/0"},
        {"{'step':2,'totalSteps':9,'loss':1}\n{'step':1,'loss':1}", "2/9"},
        {"{'step':9,'totalSteps':10}\n{'step':11,'totalSteps':20}", "11/0"},
        {"{'step':9,'totalSteps':10}\n{'step':11,'totalSteps':20}\n{'step':19}", "19/20"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoscene scene = scene_begin(NULL);
        autofree char *lines = text_copy(cases[i][0]);
        for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
            append(&scene, METRICS, line);
            append(&scene, METRICS, "\n");
            catch_up(&scene);
        }
        assert_string_equal(progress(&scene), cases[i][1]);
    }
}

static void a_run_that_goes_back_or_logs_at_two_paces_shows_that_it_lives(void **state) {
    autoscene scene = scene_begin(NULL);
    state_step(&scene, 1, 900);
    int64_t pulse = scene.summary->pulse;
    state_step(&scene, 1, 800);
    assert_string_equal(progress(&scene), "900/10000");
    assert_true(scene.summary->latest_step == 800 && scene.summary->pulse != pulse);

    autoscene logged = scene_begin(NULL);
    append(&logged, "logs/a.csv", "step,loss\n0,1\n");
    catch_up(&logged);
    assert_int_equal(logged.summary->pulse, 0);
    append(&logged, "logs/b.csv", "step,val_loss\n5000,1\n");
    catch_up(&logged);
    pulse = logged.summary->pulse;
    append(&logged, "logs/a.csv", "7,1\n");
    catch_up(&logged);
    assert_true(logged.summary->step == 5000 && logged.summary->pulse != pulse);
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_metric_of_the_milestones_is_shown_whatever_else_is),
        cmocka_unit_test(the_last_bar_after_a_flood_of_output_is_found),
        cmocka_unit_test(a_line_gives_progress_values_and_a_record),
        cmocka_unit_test(values_are_read_as_programs_spell_them),
        cmocka_unit_test(any_encoding_in_any_pieces_gives_the_same_series),
        cmocka_unit_test(utf16_without_a_mark_gives_a_warning),
        cmocka_unit_test(a_half_written_line_waits_and_a_whole_one_needs_no_end),
        cmocka_unit_test(a_rewritten_file_is_read_anew_and_a_longer_copy_is_not),
        cmocka_unit_test(a_10_mb_line_is_skipped_a_piece_at_a_time),
        cmocka_unit_test(a_line_that_would_take_much_memory_is_refused),
        cmocka_unit_test(of_10000_names_all_are_stored_and_the_loss_is_shown),
        cmocka_unit_test(symlinks_and_fifos_are_left_alone),
        cmocka_unit_test(records_wait_while_the_series_cannot_be_written),
        cmocka_unit_test(a_series_ends_at_its_limit_and_the_status_goes_on),
        cmocka_unit_test(a_full_disk_leaves_no_half_record),
        cmocka_unit_test(a_crash_between_the_series_and_the_state_repeats_nothing),
        cmocka_unit_test(an_attempt_leaves_out_what_earlier_ones_wrote),
        cmocka_unit_test(the_time_left_follows_the_recent_pace),
        cmocka_unit_test(paths_are_spelled_in_many_ways_and_read_once),
        cmocka_unit_test(stated_progress_does_not_fall),
        cmocka_unit_test(a_run_that_goes_back_or_logs_at_two_paces_shows_that_it_lives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
