// How long killed processes are waited for. The members are stand-ins, and no signal is sent.
#include "testing.h"

#include "agent/processes/member.h"

static void a_process_that_is_freeing_memory_is_waited_for(void **state) {
    struct member large = {0};
    struct tree tree = {.members = {&large, 1}};
    assert_false(tree_outlives_kill(&tree, SECONDS(60), false));
    tree.kill_wait.began_at -= SECONDS(300);
    tree.kill_wait.worked_at -= SECONDS(300);
    large.process.cpu_ticks++;
    assert_false(tree_outlives_kill(&tree, SECONDS(60), false));
    // Unless its pod is being deleted, or it goes quiet.
    assert_true(tree_outlives_kill(&tree, SECONDS(60), true));
    tree.kill_wait.worked_at -= SECONDS(60);
    assert_true(tree_outlives_kill(&tree, SECONDS(60), false));
}

static void one_that_spins_in_a_driver_is_not_waited_for_without_end(void **state) {
    struct member spinning = {0};
    struct tree tree = {.members = {&spinning, 1}};
    assert_false(tree_outlives_kill(&tree, SECONDS(30), false));
    tree.kill_wait.began_at -= SECONDS(600);
    spinning.process.cpu_ticks++;
    assert_true(tree_outlives_kill(&tree, SECONDS(30), false));
}

static void another_users_process_neither_prolongs_nor_shortens_that_wait(void **state) {
    struct member members[] = {{.has_refused_kill = true}, {.has_refused_kill = false}};
    struct tree tree = {.members = {members, 2}};
    assert_false(tree_outlives_kill(&tree, SECONDS(600), false));
    tree.kill_wait.worked_at -= SECONDS(10);
    assert_false(tree_outlives_kill(&tree, SECONDS(600), false));
    members[1].has_ended = true;
    assert_false(tree_outlives_kill(&tree, SECONDS(600), false));
    tree.kill_wait.worked_at -= SECONDS(10);
    members[0].process.cpu_ticks++;
    assert_true(tree_outlives_kill(&tree, SECONDS(600), false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_that_is_freeing_memory_is_waited_for),
        cmocka_unit_test(one_that_spins_in_a_driver_is_not_waited_for_without_end),
        cmocka_unit_test(another_users_process_neither_prolongs_nor_shortens_that_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
