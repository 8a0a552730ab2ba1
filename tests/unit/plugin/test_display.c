#include "testing.h"

#include "plugin/output.h"
#include "plugin/progress_bar.h"
#include "plugin/series.h"

#include <json-c/json.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define BAD "\xEF\xBF\xBD"
#define autoset CLEANUP(series_set_clear) struct series_set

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

static void take(struct series_set *set, const char *text) {
    struct lines lines = {series_take_line, set};
    lines_feed(&lines, text, strlen(text));
    lines_reset(&lines);
}

static void past_the_limit_of_points_a_rare_metric_keeps_all_of_its_own(void **state) {
    autoset set = {0};
    autojson *value = json_integer(1);
    for (int64_t step = 0; step < SERIES_POINT_LIMIT; step++) {
        series_add(&set, "loss", (struct point){.step = step}, value);
        if (step % (SERIES_POINT_LIMIT / 100) == 0)
            series_add(&set, "accuracy", (struct point){.step = step}, value);
    }
    assert_true(set.is_thinned && set.points < SERIES_POINT_LIMIT * 3 / 4);
    assert_int_equal(set.series.items[0].count, SERIES_POINT_LIMIT);
    assert_int_equal(set.series.items[1].points.count, 100);
}

static void series_keep_odd_values_and_order_attempts(void **state) {
    autoset set = {0};
    take(&set, "{\"v\":1,\"attempt\":10,\"step\":3,\"values\":{\"loss\":\"NaN\",\"done\":true}}\n"
               "{\"v\":1,\"attempt\":2,\"step\":1,\"values\":{\"loss\":0.1}}\n"
               "{\"v\":1,\"attempt\":2,\"warning\":\"too long\"}\n"
               "{\"v\":2,\"attempt\":2,\"values\":{\"loss\":7}}\n"
               "garbage\n"
               "{\"v\":1,\"attempt\":2,\"values\":{\"loss\":9");
    series_finish(&set);
    autojson *values = JSON_ARRAY(NULL);
    FOR_EACH (series, set.series)
        FOR_EACH (point, series->points)
            json_append(values, point_value(point));
    assert_string_equal(json_render(values), "[true,0.1,\"NaN\"]");
    assert_int_equal(set.unreadable_lines, 1);
    assert_string_equal(set.warnings.items[0], "too long");
    assert_contains(set.warnings.items[1], "newer format");
}

static void add(struct series_set *set, int64_t step, double number) {
    autojson *value = json_object_new_double(number);
    series_add(set, "loss", (struct point){.step = step}, value);
}

static void thinning_keeps_both_ends_and_every_spike(void **state) {
    autoset set = {0};
    for (int step = 0; step < 1000; step++)
        add(&set, step, step == 333 ? 50 : step == 700 ? -50 : step == 555 ? strtod("nan", NULL) : step % 3);
    series_thin(set.series.items, 20);
    autobuffer steps = {0};
    FOR_EACH (point, set.series.items->points)
        buffer_printf(&steps, " %d ", (int)point->step);
    assert_in_range(set.series.items->points.count, 15, 20);
    assert_true(text_starts_with(steps.data, " 0 ") && text_ends_with(steps.data, " 999 "));
    assert_contains(steps.data, " 333 ");
    assert_contains(steps.data, " 555 ");
    assert_contains(steps.data, " 700 ");
}

static void a_curve_has_its_shape_and_its_axes(void **state) {
    autoset set = {0};
    add(&set, 0, 4);
    add(&set, 40, 0);
    add(&set, 80, 4);
    autobuffer picture = {0};
    assert_true(series_plot(&picture, set.series.items, (struct plot_size){23, 5}));
    assert_string_equal(picture.data, "          4 +*       *\n"
                                      "            | *     *\n"
                                      "          2 +  *   *\n"
                                      "            |   * *\n"
                                      "          0 +    *\n"
                                      "            +---------\n"
                                      "             0 step 80\n");
    add(&set, 81, 1.7e308);
    add(&set, INT64_MAX, -1.7e308);
    assert_true(series_plot(&picture, set.series.items, (struct plot_size){1, 1, true}));
}

static void a_progress_bar_fits_its_terminal(void **state) {
    struct progress_bar bar = {.total_bytes = 400 * MIB, .done_bytes = 100 * MIB};
    autofree char *text = progress_bar_text(&bar, SECONDS(10), 80);
    assert_contains(text, " 25% [#####---------------] 100");
    assert_contains(text, "0:00:31 left");
    for (int columns = 1; columns < 200; columns++) {
        autofree char *fitted = progress_bar_text(&bar, SECONDS(10), columns);
        assert_true(strlen(fitted) < (size_t)columns);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_shows_no_control_byte_and_lines_up_wide_letters),
        cmocka_unit_test(a_terminal_gets_colours_and_bars_but_no_commands),
        cmocka_unit_test(past_the_limit_of_points_a_rare_metric_keeps_all_of_its_own),
        cmocka_unit_test(series_keep_odd_values_and_order_attempts),
        cmocka_unit_test(thinning_keeps_both_ends_and_every_spike),
        cmocka_unit_test(a_curve_has_its_shape_and_its_axes),
        cmocka_unit_test(a_progress_bar_fits_its_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
