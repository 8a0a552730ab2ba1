#include "testing.h"

#include "plugin/metrics/series.h"

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define autoset CLEANUP(series_set_clear) struct series_set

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(past_the_limit_of_points_a_rare_metric_keeps_all_of_its_own),
        cmocka_unit_test(series_keep_odd_values_and_order_attempts),
        cmocka_unit_test(thinning_keeps_both_ends_and_every_spike),
        cmocka_unit_test(a_curve_has_its_shape_and_its_axes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
