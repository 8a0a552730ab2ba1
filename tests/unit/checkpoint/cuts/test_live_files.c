// Which open files a cut does not wait for.
#include "testing.h"

#include <ffdl/checkpoint/cuts.h>

#define QUIET SECONDS(1)
#define ROUND 250
#define SAVE_GAP SECONDS(10)

// The file grows by `rate` bytes a round while that many other saves come. Gives the last verdict on it.
static bool is_record_after(int saves, int64_t rate, int64_t closed_time) {
    CLEANUP(live_files_free) struct live_files live = {0};
    struct entry file = {"open"};
    bool is_record = false;
    for (int64_t now = SAVE_GAP; now < (saves + 2) * SAVE_GAP; now += ROUND) {
        is_record = now != closed_time && live_files_note_open(&live, file.path, now, QUIET);
        live_files_close_the_rest(&live, now);
        file.size += rate;
        live_files_note_change(&live, &file, now, QUIET);
        if (now % SAVE_GAP == 0)
            live_files_note_change(&live, &(struct entry){"model"}, now, QUIET);
        live_files_expire(&live, now, QUIET);
    }
    return is_record;
}

static void test_a_file_that_fills_slowly_is_a_record_once_it_outlasts_two_saves(void **state) {
    assert_false(is_record_after(1, 100, 0));
    assert_true(is_record_after(2, 100, 0));
}

static void test_a_file_that_fills_fast_is_being_saved_for_as_long_as_it_is_open(void **state) {
    assert_false(is_record_after(20, MIB, 0));
}

static void test_saves_count_only_since_the_file_was_last_closed(void **state) {
    assert_false(is_record_after(5, 100, 5 * SAVE_GAP + ROUND));
    assert_true(is_record_after(6, 100, 5 * SAVE_GAP + ROUND));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_that_fills_slowly_is_a_record_once_it_outlasts_two_saves),
        cmocka_unit_test(test_a_file_that_fills_fast_is_being_saved_for_as_long_as_it_is_open),
        cmocka_unit_test(test_saves_count_only_since_the_file_was_last_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
