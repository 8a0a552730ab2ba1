#include "testing.h"

#include "agent/output/tail.h"

#include <string.h>

static char *tail_of(const char *output, size_t length, size_t piece) {
    struct tail tail = {0};
    for (size_t at = 0; at < length; at += piece)
        tail_append(&tail, output + at, LESSER(piece, length - at));
    char *text = allocate(LOG_TAIL_LIMIT + 1);
    tail_text(&tail, text);
    return text;
}

static void the_tail_is_what_a_terminal_shows_however_it_is_cut(void **state) {
    static const char *const cases[][2] = {
        {"", ""},
        {"one\ntwo\n\n", "one\ntwo"},
        {"one\r\ntwo\r\n", "one\ntwo"},
        {"loading\n\r 10%\r 50%\r100%\ndone", "loading\n100%\ndone"},
        {"last state\r", "last state"},
        {"1/2\b\b\b\r2/2\n", "2/2"},
        {"\033[1;31mError\033[0m\033[K: \033(Bbad", "Error: bad"},
        {"\033]0;title\aa \033]8;;http://x\033\\link\033]8;;\033\\", "a link"},
        {"\033]never closed\nnext", "\nnext"},
        {"caf\xC3\xA9 \xFF", "caf\xC3\xA9 \xEF\xBF\xBD"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t piece = 1; piece <= 64; piece++) {
            autofree char *text = tail_of(cases[i][0], strlen(cases[i][0]), piece);
            assert_string_equal(text, cases[i][1]);
        }
    }
}

static void a_long_progress_bar_keeps_the_lines_before_it(void **state) {
    autobuffer output = {0};
    buffer_append_text(&output, "epoch 1\n");
    for (int step = 0; step <= 100000; step++)
        buffer_printf(&output, "\rstep %d", step);
    autofree char *text = tail_of(output.data, output.length, 4000);
    assert_string_equal(text, "epoch 1\nstep 100000");
}

static void a_long_output_gives_its_last_whole_lines(void **state) {
    autobuffer output = {0};
    for (int line = 0; line < 20000; line++)
        buffer_printf(&output, "line %d\n", line);
    for (size_t piece = 7; piece < output.length; piece *= 5) {
        autofree char *text = tail_of(output.data, output.length, piece);
        autofree char *lines = text_format("\n%s\n", text);
        assert_true(text_ends_with(output.data, lines));
        assert_in_range(strlen(text), LOG_TAIL_LIMIT - 12, LOG_TAIL_LIMIT);
    }
}

static void one_long_line_is_cut_between_characters(void **state) {
    autobuffer output = {0};
    for (int i = 0; i < 50000; i++)
        buffer_append_text(&output, "\xE2\x96\x88");
    autofree char *text = tail_of(output.data, output.length, output.length);
    assert_int_equal(strlen(text), LOG_TAIL_LIMIT / 3 * 3);
    assert_true(text_ends_with(output.data, text));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tail_is_what_a_terminal_shows_however_it_is_cut),
        cmocka_unit_test(a_long_progress_bar_keeps_the_lines_before_it),
        cmocka_unit_test(a_long_output_gives_its_last_whole_lines),
        cmocka_unit_test(one_long_line_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
