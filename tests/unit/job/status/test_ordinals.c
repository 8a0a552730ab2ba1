#include "testing.h"

#include <ffdl/job/status.h>

#include <string.h>

static void runs_are_ranges_and_read_back_in_their_order(void **state) {
    autoordinals ordinals = ordinals_parse("0,4,2-3,1023");
    assert_int_equal(ordinals.count, 5);
    assert_memory_equal(ordinals.items, ((int[]){0, 4, 2, 3, 1023}), 5 * sizeof(int));
    autofree char *text = ordinals_format(&ordinals);
    assert_string_equal(text, "0,4,2-3,1023");
}

static void the_largest_job_takes_a_few_bytes_and_at_worst_4_kib(void **state) {
    autoordinals ordinals = ordinals_parse("0-1023");
    assert_int_equal(ordinals.count, POD_LIMIT);
    FOR_EACH (ordinal, ordinals)
        *ordinal = POD_LIMIT - 1 - *ordinal;
    autofree char *text = ordinals_format(&ordinals);
    assert_in_range(strlen(text), 3 * KIB, 4 * KIB);
}

static void a_text_that_could_give_one_pod_two_ranks_or_none_is_no_assignment(void **state) {
    static const char *const texts[] = {NULL,  "",   "0,0", "0-2,1", "1024", "0-1024",
                                        "3-1", "-1", "0,",  "0 1",   "0-",   "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(ordinals_parse(texts[i]).count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_are_ranges_and_read_back_in_their_order),
        cmocka_unit_test(the_largest_job_takes_a_few_bytes_and_at_worst_4_kib),
        cmocka_unit_test(a_text_that_could_give_one_pod_two_ranks_or_none_is_no_assignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
