#include "testing.h"

#include <ffdl/operator/prometheus/exposition.h>

#include <math.h>

static void a_label_cannot_end_its_line_or_its_quotes(void **state) {
    autofamily family = {"m", "Help.", {"name"}};
    FAMILY_ADD(&family, NAN, "a\"} 1\nforged{\\\xff");
    FAMILY_ADD(&family, -INFINITY, "b");
    autobuffer text = {0};
    family_write(&family, &text);
    assert_string_equal(text.data, "# HELP m Help.\n# TYPE m gauge\n"
                                   "m{name=\"a\\\"} 1\\nforged{\\\\\xef\xbf\xbd\"} NaN\n"
                                   "m{name=\"b\"} -Inf\n");
}

static void series_past_the_limit_are_summed(void **state) {
    autofamily family = {"m", "Help.", {"a", "b"}, 1};
    FAMILY_ADD(&family, 1, "first");
    FAMILY_ADD(&family, 2, "second");
    FAMILY_ADD(&family, 4, "third");
    FAMILY_ADD(&family, 8, "first");
    autobuffer text = {0};
    family_write(&family, &text);
    assert_true(text_ends_with(text.data, "gauge\nm{a=\"first\",b=\"\"} 9\nm{a=\"other\",b=\"other\"} 6\n"));
}

static void buckets_are_cumulative(void **state) {
    struct histogram histogram = {(const double[]){1, 5, 0}};
    histogram_observe(&histogram, 1);
    histogram_observe(&histogram, 2);
    histogram_observe(&histogram, 9);
    autobuffer text = {0};
    histogram_write(&histogram, "h", "", &text);
    assert_string_equal(
        text.data,
        "h_bucket{le=\"1\"} 1\nh_bucket{le=\"5\"} 2\nh_bucket{le=\"+Inf\"} 3\nh_sum 12\nh_count 3\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_label_cannot_end_its_line_or_its_quotes),
        cmocka_unit_test(series_past_the_limit_are_summed),
        cmocka_unit_test(buckets_are_cumulative),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
