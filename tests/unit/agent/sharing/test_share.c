#include "testing.h"

#include <ffdl/agent/files.h>
#include <ffdl/agent/sharing.h>

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static void share_with(uid_t helper, bool is_uploaded, bool is_seeded) {
    struct share_request request = {
        1, helper, true, is_uploaded, is_seeded, "results", "results/learner-1", .paths = {"runs/a"}};
    assert_true(folder_create("results/learner-1/workdir/runs/a", 0700, &(struct error){0}));
    autoclose int wake = eventfd(0, 0);
    struct share *share = share_start(&request, wake);
    assert_int_equal(eventfd_read(wake, &(eventfd_t){0}), 0);
    assert_string_equal(share->fault.message, "");
    share_free(share);
}

static mode_t mode_of(const char *path) {
    struct stat found;
    assert_int_equal(stat(path, &found), 0);
    return found.st_mode & ALLPERMS;
}

static int enter_private_results(void **state) {
    struct error error;
    *state = create_test_folder();
    umask(077);
    return !(chdir(*state) == 0 && folder_create("results/deep", 0700, &error) &&
             file_replace("results/deep/model", "", 0, 0600, &error) &&
             file_replace("outside", "", 0, 0600, &error) && symlink("../outside", "results/link") == 0);
}

static int remove_results(void **state) {
    remove_test_folder((char **)state);
    return 0;
}

static void results_that_are_uploaded_are_opened_but_not_what_they_link_to(void **state) {
    share_with(geteuid() + 1, true, false);
    assert_int_equal(mode_of("results/deep"), 0777);
    assert_int_equal(mode_of("results/deep/model"), 0644);
    assert_int_equal(mode_of("outside"), 0600);
}

static void on_a_volume_the_helper_gets_only_what_it_needs(void **state) {
    share_with(geteuid() + 1, false, false);
    assert_int_equal(mode_of("results"), 0755);
    assert_int_equal(mode_of("results/.ffdl"), 0777);
    assert_int_equal(mode_of("results/learner-1"), 01777);
    assert_int_equal(mode_of("results/checkpoints"), 0755);
    assert_int_equal(mode_of("results/deep"), 0700);
    assert_int_equal(mode_of("results/learner-1/workdir/runs/a"), 0700);
    share_with(geteuid() + 1, false, true);
    assert_int_equal(mode_of("results/learner-1/workdir/runs/a"), 0777);
    assert_int_equal(mode_of("results/learner-1/workdir"), 0777);
    assert_int_equal(mode_of("results/checkpoints"), 0777);
}

static void a_helper_of_the_same_user_needs_nothing(void **state) {
    share_with(geteuid(), true, true);
    assert_int_equal(mode_of("results/.ffdl"), 0700);
    assert_int_equal(mode_of("results/deep/model"), 0600);
}

static void assert_recorded(const char *path, const char *modes) {
    char text[16] = "";
    if (getxattr(path, MODE_ATTRIBUTE, text, sizeof text - 1) < 0 && errno == ENOTSUP)
        skip();
    assert_string_equal(text, modes);
}

static void the_commands_own_mode_is_recorded_and_nothing_is_changed_twice(void **state) {
    assert_int_equal(chmod("results/deep/model", 0400), 0);
    share_tree("results", geteuid() + 1);
    struct stat before, after;
    assert_int_equal(stat("results/deep/model", &before), 0);
    share_tree("results", geteuid() + 1);
    assert_int_equal(stat("results/deep/model", &after), 0);
    assert_memory_equal(&before.st_ctim, &after.st_ctim, sizeof after.st_ctim);
    assert_int_equal(mode_of("results/deep/model"), 0444);
    assert_recorded("results/deep/model", "400 444");
    assert_recorded("results/deep", "700 777");
}

static void what_the_helper_owns_is_left_alone_but_not_what_it_holds(void **state) {
    if (chown("results/deep", 4321, (gid_t)-1) != 0)
        skip();
    share_tree("results", 4321);
    assert_int_equal(mode_of("results/deep"), 0700);
    assert_int_equal(mode_of("results/deep/model"), 0644);
}

#define IN_RESULTS(test) cmocka_unit_test_setup_teardown(test, enter_private_results, remove_results)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_RESULTS(results_that_are_uploaded_are_opened_but_not_what_they_link_to),
        IN_RESULTS(on_a_volume_the_helper_gets_only_what_it_needs),
        IN_RESULTS(a_helper_of_the_same_user_needs_nothing),
        IN_RESULTS(the_commands_own_mode_is_recorded_and_nothing_is_changed_twice),
        IN_RESULTS(what_the_helper_owns_is_left_alone_but_not_what_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
