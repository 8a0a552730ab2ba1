#include "sandbox.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void no_path_leads_outside(void **state) {
    struct sandbox *box = *state;
    assert_true(tree_link(box->root, "a/up", "../..", &box->error));
    assert_true(tree_link(box->root, "absolute", box->path, &box->error));
    const char *const paths[] = {"../secret", "a/../../secret", "./..//secret", "a/up/secret",
                                 "absolute/secret"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(tree_open_file(box->root, paths[i], NULL, &box->error), -1);
        assert_contains(box->error.message, paths[i]);
        assert_false(tree_write(box->root, paths[i], "lost", 4, &box->error));
        assert_false(tree_link(box->root, paths[i], "lost", &box->error));
        assert_false(tree_stat(box->root, paths[i], &(struct stat){0}, &box->error));
        assert_false(tree_remove(box->root, paths[i], &box->error));
    }
    autowalk *walk = tree_walk_open(box->root, "a/up");
    assert_null(tree_walk_next(walk));
    assert_false(tree_walk_check(walk, &box->error));
    assert_int_equal(box->error.code, STORE_FILE_ERROR);
    assert_contains(box->error.message, "symlink");
    assert_int_equal(count_entries(box->root, ""), 3);
    assert_true(tree_remove(box->root, "", &box->error));
    assert_int_equal(count_entries(box->root, ""), 0);
}

static void a_symlink_is_replaced_and_never_read(void **state) {
    struct sandbox *box = *state;
    assert_true(tree_link(box->root, "link", "../secret", &box->error));
    assert_int_equal(tree_open_file(box->root, "link", NULL, &box->error), -1);
    assert_int_equal(box->error.code, STORE_FILE_ERROR);
    assert_true(tree_write(box->root, "/./link", "new", 3, &box->error));
    assert_file_holds(box->root, "link", "new");
}

static void only_regular_files_are_read(void **state) {
    struct sandbox *box = *state;
    assert_int_equal(mkfifoat(box->root, "pipe", 0600), 0);
    assert_int_equal(tree_open_file(box->root, "pipe", NULL, &box->error), -1);
    assert_contains(box->error.message, "not a regular file");
    assert_int_equal(tree_open_file(box->root, "absent/file", NULL, &box->error), -1);
    assert_int_equal(box->error.code, STORE_NOT_FOUND);
    assert_true(tree_remove(box->root, "absent/file", &box->error));
}

static void a_temp_file_appears_whole_or_not_at_all(void **state) {
    struct sandbox *box = *state;
    autotemp kept = {0};
    autotemp dropped = {0};
    assert_true(temp_file_open(&kept, box->root, "a/file", 0666, &box->error));
    assert_true(temp_file_open(&dropped, box->root, "a/file", 0666, &box->error));
    assert_true(file_write_all(kept.descriptor, "whole", 5));
    struct stat status;
    assert_false(tree_stat(box->root, "a/file", &status, &box->error));
    assert_true(temp_file_commit(&kept, 1500, &box->error));
    temp_file_discard(&dropped);
    assert_int_equal(count_entries(box->root, "a"), 1);
    assert_true(tree_stat(box->root, "a/file", &status, &box->error));
    assert_int_equal(status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec, 1500000000);
    const char *const folders[] = {"", ".", "a", "b/", "b/."};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_false(tree_write(box->root, folders[i], "x", 1, &box->error));
    assert_int_equal(count_entries(box->root, ""), 2);
}

static bool append_to_source(void *context, int64_t bytes) {
    autoclose int source = openat(*(int *)context, "source", O_WRONLY | O_APPEND);
    return file_write_all(source, "+", 1);
}

static void a_copy_keeps_execute_bits_and_refuses_a_moving_source(void **state) {
    struct sandbox *box = *state;
    assert_true(tree_write(box->root, "source", "script", 6, &box->error));
    assert_int_equal(fchmodat(box->root, "source", 0700, 0), 0);
    assert_true(tree_copy_file(box->root, "source", box->root, "bin/copy", NULL, &box->error));
    assert_int_equal(faccessat(box->root, "bin/copy", X_OK, 0), 0);
    struct store_observer meddler = {append_to_source, .context = &box->root};
    assert_false(tree_copy_file(box->root, "source", box->root, "bin/copy", &meddler, &box->error));
    assert_true(store_failure_passes(&box->error));
    assert_file_holds(box->root, "bin/copy", "script");
}

static void a_walk_gives_paths_from_the_root(void **state) {
    struct sandbox *box = *state;
    assert_true(tree_write(box->root, "top/a/b/file", "", 0, &box->error));
    assert_true(tree_write(box->root, "top/skipped/file", "", 0, &box->error));
    autowalk *walk = tree_walk_open(box->root, "top/");
    autobuffer seen = {0};
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));) {
        if (text_equal(entry->name, "skipped"))
            tree_walk_skip(walk);
        else
            buffer_printf(&seen, "%s ", entry->path);
    }
    assert_string_equal(buffer_text(&seen), "top/a top/a/b top/a/b/file ");
}

static void no_symlink_is_followed_from_the_top(void **state) {
    struct sandbox *box = *state;
    assert_true(tree_link(box->root, "up", "..", &box->error));
    autofree char *own = text_format("/proc/self/fd/%d", box->root);
    autofree char *root = realpath(own, NULL);
    autofree char *file = path_join(root, "a/file"), *outside = path_join(root, "up/secret");
    assert_true(tree_write(TREE_TOP, file, "kept", 4, &box->error));
    assert_file_holds(box->root, "a/file", "kept");
    assert_int_equal(tree_open_file(TREE_TOP, outside, NULL, &box->error), -1);
    assert_contains(box->error.message, "symlink");
}

static void depth_is_limited(void **state) {
    struct sandbox *box = *state;
    autobuffer path = {0};
    buffer_append_text(&path, "d");
    for (int depth = 1; depth < TREE_DEPTH_LIMIT; depth++)
        buffer_append_text(&path, "/d");
    assert_true(tree_write(box->root, path.data, "", 0, &box->error));
    assert_int_equal(count_entries(box->root, ""), TREE_DEPTH_LIMIT);
    buffer_append_text(&path, "/d");
    assert_false(tree_write(box->root, path.data, "", 0, &box->error));
    assert_contains(box->error.message, "nested");
    assert_true(tree_remove(box->root, "d", &box->error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(no_path_leads_outside),
        sandbox_test(a_symlink_is_replaced_and_never_read),
        sandbox_test(only_regular_files_are_read),
        sandbox_test(a_temp_file_appears_whole_or_not_at_all),
        sandbox_test(a_copy_keeps_execute_bits_and_refuses_a_moving_source),
        sandbox_test(a_walk_gives_paths_from_the_root),
        sandbox_test(no_symlink_is_followed_from_the_top),
        sandbox_test(depth_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
