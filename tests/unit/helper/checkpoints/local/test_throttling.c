#include "testing.h"

#include <ffdl/helper/checkpoints/local/files.h>

static void the_limit_is_named_only_when_it_took_most_of_a_notable_time(void **state) {
    static const struct {
        int64_t elapsed, throttled;
        enum throttled_work work;
        const char *words;
    } cases[] = {
        {40000, 30000, THROTTLED_UPLOAD, "for 30 of the 40 s of an upload. Raise spec.helper.resources.cpu"},
        {40000, 70000, THROTTLED_UPLOAD, "for 40 of the 40 s"},
        {4000, 3000, THROTTLED_DROPPED_UPLOAD, "for 3 of the 4 s of an upload that the next save overtook"},
        {4000, 3000, THROTTLED_UPLOAD},
        {40000, 30000, THROTTLED_RESTORE, "40 s of a restore. Raise"},
        {900, 800, THROTTLED_DROPPED_UPLOAD},
        {100000, 30000, THROTTLED_DROPPED_UPLOAD}, // the store is slow
        {100000, 0, THROTTLED_UPLOAD},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct throttling before = {5000, 900000};
        struct throttling after = {before.time + cases[i].elapsed, before.throttled + cases[i].throttled};
        autofree char *message = throttling_explain(before, after, cases[i].work);
        if (cases[i].words)
            assert_contains(message, cases[i].words);
        else
            assert_null(message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_limit_is_named_only_when_it_took_most_of_a_notable_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
