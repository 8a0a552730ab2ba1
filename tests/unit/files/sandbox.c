#include "sandbox.h"

#include <stdlib.h>

int sandbox_create(void **state) {
    struct sandbox *box = *state = allocate(sizeof *box);
    box->path = create_test_folder();
    box->outer = tree_open_root(box->path, false, &box->error);
    box->root = tree_open_folder(box->outer, "root", true, &box->error);
    return !tree_write(box->outer, "secret", "kept", 4, &box->error);
}

int sandbox_check_and_remove(void **state) {
    autofree struct sandbox *box = *state;
    assert_file_holds(box->outer, "secret", "kept");
    assert_int_equal(count_entries(box->outer, ""), count_entries(box->root, "") + 2);
    close_descriptor(&box->root);
    close_descriptor(&box->outer);
    remove_test_folder(&box->path);
    return 0;
}

void assert_file_holds(int root, const char *path, const char *text) {
    autobuffer content = {0};
    struct error error;
    if (!tree_read(root, path, &content, MIB, &error))
        fail_msg("%s", error.message);
    assert_string_equal(buffer_text(&content), text);
}

size_t count_entries(int root, const char *path) {
    struct error error;
    autowalk *walk = tree_walk_open(root, path);
    assert_non_null(walk);
    for (size_t count = 0;; count++) {
        const struct tree_entry *entry = NULL;
        entry = tree_walk_next(walk);
        assert_true(tree_walk_check(walk, &error));
        if (!entry)
            return count;
    }
}
