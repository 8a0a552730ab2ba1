#include "testing.h"

#include <ffdl/job/actions.h>

// Of a set with `replicas`, or none if that is 0, whose `made` pods came `rate` in a second.
static int64_t next_replicas(int64_t wanted, int64_t replicas, int64_t made, int64_t rate) {
    struct group group = {.name = "j"};
    struct child set = {.meta.name = "j", .replicas = replicas};
    const struct child *sets[] = {&set};
    autofree struct pod *pods = allocate((size_t)(made + 1) * sizeof *pods);
    autofree struct observed_pod *seen = allocate((size_t)(made + 1) * sizeof *seen);
    autotexts names = {0};
    for (int64_t i = 0; i < made; i++) {
        pods[i].meta.name = *LIST_APPEND(names) = text_format("j-%d", (int)i);
        pods[i].meta.created = SECONDS(1000 + i / rate);
        seen[i].pod = &pods[i];
    }
    struct observed observed = {.sets = {sets, replicas > 0}, .pods = {seen, (size_t)made}};
    return paced_replicas(&(struct view){.observed = &observed}, &group, wanted);
}

static void a_large_set_grows_by_what_its_controller_makes_in_a_second(void **state) {
    assert_int_equal(next_replicas(1024, 0, 0, 1), 32);
    assert_int_equal(next_replicas(1024, 110, 109, 20), 110);
    assert_int_equal(next_replicas(1024, 110, 110, 20), 130);
    assert_int_equal(next_replicas(1024, 110, 110, 1), 118);
    assert_int_equal(next_replicas(1024, 300, 300, 500), 500);
    assert_int_equal(next_replicas(1024, 1020, 1020, 20), 1024);
}

static void nothing_else_is_paced(void **state) {
    assert_int_equal(next_replicas(32, 0, 0, 1), 32);
    assert_int_equal(next_replicas(32, 4, 0, 1), 32);
    assert_int_equal(next_replicas(100, 200, 50, 20), 100);
    assert_int_equal(next_replicas(1024, 0, 1024, 20), 1024); // its set was deleted, and left them running
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_set_grows_by_what_its_controller_makes_in_a_second),
        cmocka_unit_test(nothing_else_is_paced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
