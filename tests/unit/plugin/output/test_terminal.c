#include "testing.h"

#include <ffdl/plugin/output.h>

#include <locale.h>

#define BAD "\xEF\xBF\xBD"

static void a_table_shows_no_control_byte_and_lines_up_wide_letters(void **state) {
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    const char *cells[] = {"NAME",
                           "LAST",
                           "\033]0;x\a",
                           "a\nb\tc\r",
                           "損失",
                           "\xC2\x9B"
                           "2J"};
    struct table table = {.columns = 2};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        table_add(&table, "%s", cells[i]);
    autofree char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    table_print(stream, &table);
    fclose(stream);
    assert_string_equal(text, "NAME     LAST\n" BAD "]0;x" BAD "   a b c" BAD "\n損失     " BAD BAD "2J\n");
}

static void a_terminal_gets_colours_and_bars_but_no_commands(void **state) {
    const char log[] = "\033[1;31mred\033[0m\r\033[K\b|\033]52;c;eA==\a|\033[6n|\033c|\0|"
                       "\033[?25l\033]8;;http://a\033\\link\033]8;;\033\\\033(B|\033]open|";
    autobuffer shown = {0};
    text_for_terminal(&shown, log, sizeof log - 1);
    assert_string_equal(shown.data, "\033[1;31mred\033[0m\r\033[K\b|||||link|open|");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_shows_no_control_byte_and_lines_up_wide_letters),
        cmocka_unit_test(a_terminal_gets_colours_and_bars_but_no_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
