#include "testing.h"

#include <ffdl/job/admission.h>

static void grant(struct admission *admission, int64_t now) {
    const struct job job = {.queue = "main", .template_digest = "digest"};
    admission_grant(admission, &(struct config){0}, &job, &(struct observed){0}, now);
    assert_int_equal(admission_state(admission), ADMISSION_GRANTED);
}

static void backing_off_keeps_the_first_grants_time_and_stops_the_idle_clock(void **state) {
    struct admission admission = {0};
    grant(&admission, 1000);
    admission_note_idleness(&admission, 2000);
    assert_int_equal(admission.idle_time, 2000);
    admission_back_off(&admission, 3000, true);
    assert_int_equal(admission_state(&admission), ADMISSION_BACKING_OFF);
    assert_int_equal(admission.idle_time, 0);
    assert_null(admission.queue);

    admission_retry(&admission);
    assert_int_equal(admission_state(&admission), ADMISSION_WAITING);
    grant(&admission, 4000);
    assert_int_equal(admission.first_time, 1000);
    assert_int_equal(admission.placement_failures, 1);
    admission_note_start(&admission);
    assert_int_equal(admission.placement_failures, 0);
    admission_end(&admission);
}

static void a_reset_ends_a_back_off_and_the_start_deadlines_count(void **state) {
    struct admission admission = {0};
    grant(&admission, 1000);
    admission_back_off(&admission, 3000, false);
    admission_reset(&admission);
    assert_int_equal(admission_state(&admission), ADMISSION_WAITING);
    grant(&admission, 4000);
    assert_int_equal(admission.first_time, 4000);
    admission_end(&admission);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backing_off_keeps_the_first_grants_time_and_stops_the_idle_clock),
        cmocka_unit_test(a_reset_ends_a_back_off_and_the_start_deadlines_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
