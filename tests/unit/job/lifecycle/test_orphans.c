// What a deleted job leaves.
#include "testing.h"

#include <ffdl/job/lifecycle.h>

#define GONE SECONDS(1000)
#define autoplan CLEANUP(plan_clear) struct plan

static const struct config config = {
    .node_lost_seconds = 60,
    .timeouts = {.orphan = SECONDS(7), .stuck_pod = SECONDS(99), .abandoned_pod = SECONDS(2)}};
static const struct object_meta job = {.uid = "job", .deletion_time = GONE};
static const struct sync_state answered = {.has_report = true};

static void the_garbage_collector_goes_first_and_only_our_sets_follow(void **state) {
    const struct child ours = {.template_digest = "digest"};
    const struct child labelled_by_a_user = {0};
    const struct child *sets[] = {&labelled_by_a_user, &ours};
    struct observed observed = {.sets = {sets, COUNT_OF(sets)}};
    autoplan early = {0};
    plan_orphans(&early, &config, &job, &observed, GONE);
    assert_int_equal(early.actions.count, 0);
    assert_int_equal(early.questions.wake_at, GONE + SECONDS(7));
    autoplan late = {0};
    plan_orphans(&late, &config, &job, &observed, early.questions.wake_at);
    assert_int_equal(late.actions.count, 1);
    assert_int_equal(late.actions.items[0].kind, DELETE_SET);
    assert_ptr_equal(late.actions.items[0].target, &ours.meta);
}

static void a_deleted_pod_is_forced_on_a_lost_node_or_long_past_its_grace(void **state) {
    const struct pod stopping = {.meta.deletion_time = GONE};
    const struct pod not_deleted = {.set_uid = "set", .node_silent_since = GONE};
    const struct child users_set = {.meta.uid = "set"};
    const struct child *sets[] = {&users_set};
    const struct pod stuck = {
        .meta.deletion_time = GONE + SECONDS(90), .address = "a", .node_silent_since = GONE};
    struct observed_pod pods[] = {{&stopping, &answered}, {&not_deleted, &answered}, {&stuck, &answered}};
    struct observed observed = {.sets = {sets, 1}, .pods = {pods, COUNT_OF(pods)}};
    autoplan early = {0};
    plan_orphans(&early, &config, &job, &observed, GONE + SECONDS(7));
    assert_int_equal(early.actions.count, 0);
    assert_int_equal(early.questions.wake_at, GONE + SECONDS(60));
    autoplan late = {0};
    plan_orphans(&late, &config, &job, &observed, early.questions.wake_at);
    assert_int_equal(late.actions.count, 1);
    assert_int_equal(late.actions.items[0].kind, FORCE_DELETE_POD);
    assert_ptr_equal(late.actions.items[0].target, &stuck.meta);
    autoplan last = {0};
    plan_orphans(&last, &config, &job, &observed, late.questions.wake_at);
    assert_int_equal(late.questions.wake_at, GONE + SECONDS(99));
    assert_int_equal(last.actions.count, 2);
    assert_ptr_equal(last.actions.items[0].target, &stopping.meta);
}

static void a_pod_that_the_collector_missed_is_deleted_with_its_revision(void **state) {
    const struct pod pod = {.set_uid = "gone"};
    struct observed_pod seen = {&pod, &answered};
    struct observed observed = {.pods = {&seen, 1}};
    autoplan early = {0};
    plan_orphans(&early, &config, &job, &observed, GONE + SECONDS(7));
    assert_int_equal(early.actions.count, 0);
    autoplan late = {0};
    plan_orphans(&late, &config, &job, &observed, early.questions.wake_at);
    assert_int_equal(late.actions.count, 2);
    assert_true(late.actions.items[0].kind == DELETE_POD && late.actions.items[0].target == &pod.meta);
    assert_true(late.actions.items[1].kind == DELETE_REVISIONS && late.actions.items[1].target == &job);
}

static void quota_is_given_up_once_the_pods_are_gone(void **state) {
    struct workload workload = {.child.template_digest = "ours"};
    struct child group = {.template_digest = "ours"};
    const struct pod pod = {.meta.deletion_time = GONE};
    struct observed_pod seen = {&pod, &answered};
    for (size_t pods = 0; pods < 2; pods++) {
        autoplan plan = {0};
        struct observed observed = {.pods = {&seen, pods}, .workload = &workload, .pod_group = &group};
        plan_orphans(&plan, &config, &job, &observed, GONE + SECONDS(7));
        assert_int_equal(plan.actions.count, pods ? 0 : 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pod_that_the_collector_missed_is_deleted_with_its_revision),
        cmocka_unit_test(quota_is_given_up_once_the_pods_are_gone),
        cmocka_unit_test(the_garbage_collector_goes_first_and_only_our_sets_follow),
        cmocka_unit_test(a_deleted_pod_is_forced_on_a_lost_node_or_long_past_its_grace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
