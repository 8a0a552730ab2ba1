#include "testing.h"

#include "plugin/logs/join.h"

#include <stdlib.h>
#include <string.h>

#define STARTED(attempt, minute) "[ffdl] attempt " #attempt " started at 2026-01-01T10:" #minute ":00Z\n"
#define ENDED(attempt, minute) \
    "[ffdl] attempt " #attempt " ended at 2026-01-01T10:" #minute ":30Z: exit code 1\n"

struct viewer {
    struct log_cursor cursor;
    struct buffer shown;
    struct buffer attempts; // a digit for each line
};

static void show(void *context, struct line line, int64_t attempt, bool is_marker) {
    struct viewer *viewer = context;
    buffer_append(&viewer->shown, line.text, line.length);
    buffer_append_text(&viewer->shown, line.is_end ? "\n" : "");
    buffer_printf(&viewer->attempts, "%d", (int)attempt);
}

static void viewer_clear(struct viewer *viewer) {
    log_cursor_clear(&viewer->cursor);
    buffer_free(&viewer->shown);
    buffer_free(&viewer->attempts);
}

#define VIEWER(name) CLEANUP(viewer_clear) struct viewer name = {{show, &(name)}}

// A reading that is cut off at `length`.
static void read_part(struct viewer *viewer, const char *log, size_t length, size_t step) {
    struct log_reading reading = {&viewer->cursor};
    struct lines lines = {log_reading_take, &reading};
    for (size_t at = 0; at < length; at += step)
        lines_feed(&lines, log + at, LESSER(step, length - at));
    lines_reset(&lines);
}

static void read_all(struct viewer *viewer, const char *log) {
    read_part(viewer, log, strlen(log), 4096);
}

static void readings_that_are_cut_anywhere_add_up_to_the_log(void **state) {
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        autobuffer log = {0};
        size_t starts[4];
        for (int attempt = 1; attempt <= 4; attempt++) {
            starts[attempt - 1] = log.length;
            buffer_printf(&log, "[ffdl] attempt %d started at 2026-01-01T10:0%d:00Z\n", attempt, attempt);
            for (uint64_t left = random_below(&seed, 12); left > 0; left--)
                buffer_append_text(&log, (const char *[]){"same\n", "\n", "a\rb\n"}[random_below(&seed, 3)]);
            if (random_below(&seed, 3))
                buffer_printf(&log, "[ffdl] attempt %d ended at 2026-01-01T10:0%d:30Z: stopped\n", attempt,
                              attempt);
        }
        VIEWER(viewer);
        for (int reading = 0; reading < 8; reading++) {
            // As from a container that began with a later attempt, once the earlier ones have been shown.
            size_t start = starts[random_below(&seed, 4)];
            start = start <= viewer.shown.length ? start : 0;
            read_part(&viewer, log.data + start, random_below(&seed, log.length - start),
                      1 + random_below(&seed, 50));
        }
        read_all(&viewer, log.data);
        assert_string_equal(viewer.shown.data, log.data);
    }
}

static void a_store_that_lags_behind_a_lost_pod_repeats_nothing(void **state) {
    VIEWER(viewer);
    read_all(&viewer, STARTED(1, 01) "a\nb\nc\n");
    read_all(&viewer, STARTED(1, 01) "a\n" STARTED(2, 02) "a\n" ENDED(2, 02));
    assert_string_equal(viewer.shown.data, STARTED(1, 01) "a\nb\nc\n" STARTED(2, 02) "a\n" ENDED(2, 02));
    assert_false(log_cursor_is_whole(&viewer.cursor, 1, 2));
    assert_true(log_cursor_is_whole(&viewer.cursor, 2, 2));
}

static void markers_that_a_command_prints_are_only_text(void **state) {
    VIEWER(viewer);
    read_all(&viewer, STARTED(2, 30) STARTED(1, 10) ENDED(2, 10) STARTED(7, 20) "[ffdl] attempt 9 started\n");
    assert_string_equal(viewer.attempts.data, "22222");
    assert_false(log_cursor_is_whole(&viewer.cursor, 2, 2));
}

static void an_attempt_that_was_seen_to_its_end_takes_no_more(void **state) {
    VIEWER(viewer);
    read_all(&viewer, STARTED(1, 01) "a\n" ENDED(1, 01) "the agent's last word\n");
    read_all(&viewer, STARTED(1, 01) "written straight\nto the\nfile\na\n" ENDED(1, 01));
    assert_string_equal(viewer.shown.data, STARTED(1, 01) "a\n" ENDED(1, 01) "the agent's last word\n");
}

static void a_long_line_comes_in_pieces_and_counts_once(void **state) {
    autofree char *bar = memset(allocate(2 * MIB + 6), '#', 2 * MIB + 5);
    autofree char *log = text_format(STARTED(1, 01) "%s\nb\nc\n", bar);
    VIEWER(viewer);
    read_part(&viewer, log, strlen(log) - 2, 100000);
    read_all(&viewer, log);
    assert_string_equal(viewer.attempts.data, "111111");
    assert_true(text_equal(viewer.shown.data, log));
}

static void a_tail_adds_what_follows_the_last_line_shown(void **state) {
    VIEWER(viewer);
    read_all(&viewer, STARTED(1, 01) "a\nb\n");
    assert_true(log_cursor_add_tail(&viewer.cursor, 1, "b\nc\n\nd"));
    assert_true(log_cursor_add_tail(&viewer.cursor, 1, "b\nc\n\nd"));
    assert_false(log_cursor_add_tail(&viewer.cursor, 2, "d\ne"));
    assert_string_equal(viewer.shown.data, STARTED(1, 01) "a\nb\nc\n\nd\nd\ne\n");
}

#define STARTED_AS(attempt, learner) \
    "[ffdl] attempt " #attempt " started at 2026-01-01T10:0" #attempt ":00Z: learner " #learner " of 4\n"

static void a_pods_attempts_as_another_learner_are_left_out(void **state) {
    VIEWER(viewer);
    viewer.cursor.learner = 2;
    read_all(&viewer, STARTED_AS(1, 2) "stored\n");
    read_all(&viewer, STARTED_AS(1, 4) "not\nours\n" ENDED(1, 01) STARTED_AS(2, 2) "live\n" ENDED(2, 02)
                          STARTED_AS(3, 1) "nor this\n");
    assert_string_equal(viewer.shown.data,
                        STARTED_AS(1, 2) "stored\n" STARTED_AS(2, 2) "live\n" ENDED(2, 02));
    assert_false(log_cursor_is_whole(&viewer.cursor, 1, 1));
    assert_false(log_cursor_has_begun(&viewer.cursor, 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pods_attempts_as_another_learner_are_left_out),
        cmocka_unit_test(readings_that_are_cut_anywhere_add_up_to_the_log),
        cmocka_unit_test(a_store_that_lags_behind_a_lost_pod_repeats_nothing),
        cmocka_unit_test(markers_that_a_command_prints_are_only_text),
        cmocka_unit_test(an_attempt_that_was_seen_to_its_end_takes_no_more),
        cmocka_unit_test(a_long_line_comes_in_pieces_and_counts_once),
        cmocka_unit_test(a_tail_adds_what_follows_the_last_line_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
