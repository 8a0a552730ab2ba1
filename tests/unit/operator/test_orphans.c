#include "testing.h"

#include "operator/controller.h"

#define GONE SECONDS(1000)
#define autoplan CLEANUP(plan_clear) struct plan

static const struct config config = {.node_lost_seconds = 60,
                                     .timeouts = {.orphan = SECONDS(7), .stuck_pod = SECONDS(99)}};

static void the_garbage_collector_goes_first_and_only_our_sets_follow(void **state) {
    const struct child ours = {.template_digest = "digest"};
    const struct child labelled_by_a_user = {0};
    const struct child *sets[] = {&labelled_by_a_user, &ours};
    struct observed observed = {.sets = {sets, COUNT_OF(sets)}};
    autoplan early = {0};
    plan_orphans(&early, &config, &observed, GONE, GONE);
    assert_int_equal(early.actions.count, 0);
    assert_int_equal(early.wake_at, GONE + SECONDS(7));
    autoplan late = {0};
    plan_orphans(&late, &config, &observed, GONE, early.wake_at);
    assert_int_equal(late.actions.count, 1);
    assert_int_equal(late.actions.items[0].kind, DELETE_SET);
    assert_ptr_equal(late.actions.items[0].target, &ours.meta);
}

static void a_deleted_pod_is_forced_on_a_lost_node_or_long_past_its_grace(void **state) {
    const struct pod stopping = {.meta.deletion_time = GONE};
    const struct pod not_deleted = {.node_silent_since = GONE};
    const struct pod stuck = {.meta.deletion_time = GONE, .node_silent_since = GONE};
    struct sighting pods[] = {{&stopping}, {&not_deleted}, {&stuck}};
    struct observed observed = {.pods = {pods, COUNT_OF(pods)}};
    autoplan early = {0};
    plan_orphans(&early, &config, &observed, GONE, GONE + SECONDS(7));
    assert_int_equal(early.actions.count, 0);
    assert_int_equal(early.wake_at, GONE + SECONDS(60));
    autoplan late = {0};
    plan_orphans(&late, &config, &observed, GONE, early.wake_at);
    assert_int_equal(late.actions.count, 1);
    assert_int_equal(late.actions.items[0].kind, FORCE_DELETE_POD);
    assert_ptr_equal(late.actions.items[0].target, &stuck.meta);
    autoplan last = {0};
    plan_orphans(&last, &config, &observed, GONE, late.wake_at);
    assert_int_equal(late.wake_at, GONE + SECONDS(99));
    assert_int_equal(last.actions.count, 2);
    assert_ptr_equal(last.actions.items[0].target, &stopping.meta);
}

static void quota_is_given_up_once_the_pods_are_gone(void **state) {
    struct workload workload = {.child.template_digest = "ours"};
    struct child group = {.template_digest = "ours"};
    const struct pod pod = {.meta.deletion_time = GONE};
    struct sighting sighting = {.pod = &pod};
    for (size_t pods = 0; pods < 2; pods++) {
        autoplan plan = {0};
        struct observed observed = {.pods = {&sighting, pods}, .workload = &workload, .pod_group = &group};
        plan_orphans(&plan, &config, &observed, GONE, GONE + SECONDS(7));
        assert_int_equal(plan.actions.count, pods ? 0 : 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quota_is_given_up_once_the_pods_are_gone),
        cmocka_unit_test(the_garbage_collector_goes_first_and_only_our_sets_follow),
        cmocka_unit_test(a_deleted_pod_is_forced_on_a_lost_node_or_long_past_its_grace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
