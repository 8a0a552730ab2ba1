#include "contract.h"
#include "memory_store.h"
#include "testing.h"

static void assert_meets_contract(struct object_store *store, bool keeps_labels) {
    autofolder *path = create_test_folder();
    struct error error = {0};
    autoclose int scratch = tree_open_root(path, false, &error);
    if (!store_meets_contract(store, scratch, keeps_labels, &error))
        fail_msg("%s", error.message);
}

static void memory_meets_the_contract(void **state) {
    automemory *bucket = memory_bucket_open();
    autostore *store = memory_store_open(bucket);
    assert_meets_contract(store, true);
}

static void a_folder_meets_the_contract(void **state) {
    autofolder *path = create_test_folder();
    struct error error;
    autoclose int root = tree_open_root(path, false, &error);
    autostore *store = folder_store_open(root);
    assert_meets_contract(store, false);
}

static bool never_visited(void *context, const struct object *object, struct error *error) {
    return error_set(error, "%s was visited", object->key);
}

static void a_folder_follows_no_symlink(void **state) {
    autofolder *path = create_test_folder();
    struct error error;
    autoclose int top = tree_open_root(path, false, &error);
    assert_true(tree_write(top, "outside/token", "secret", 6, &error));
    assert_true(tree_link(top, "root/file", "../outside/token", &error));
    assert_true(tree_link(top, "root/folder", "../outside", &error));
    autoclose int root = tree_open_folder(top, "root", false, &error);
    autostore *store = folder_store_open(root);
    autobuffer content = {0};
    assert_true(STORE_CALL(store, list, "", never_visited, NULL, &error));
    assert_false(STORE_CALL(store, get, "file", &content, 9, &error));
    assert_false(STORE_CALL(store, get, "folder/token", &content, 9, &error));
    assert_false(STORE_CALL(store, put, "folder/token", "", 0, NULL, &error));
    assert_false(STORE_CALL(store, remove, (&(struct texts){(char *[]){"folder/token"}, 1}), &error));
    assert_true(STORE_CALL(store, put, "file", "", 0, NULL, &error));
    assert_true(tree_read(top, "outside/token", &content, 9, &error));
    assert_string_equal(content.data, "secret");
}

static enum memory_fate hold_back(void *context, enum memory_request request, const char *key) {
    return MEMORY_LATE;
}

static void a_late_write_lands_only_where_conditions_are_ignored(void **state) {
    for (int ignores = 0; ignores < 2; ignores++) {
        automemory *bucket = memory_bucket_open();
        autostore *cut_off = memory_store_open(bucket);
        autostore *later = memory_store_open(bucket);
        memory_bucket_ignore_conditions(bucket, ignores);
        memory_store_hook(cut_off, hold_back, NULL);
        struct error error;
        assert_false(STORE_CALL(cut_off, put, "key", "old", 3, IF_ABSENT, &error));
        assert_true(STORE_CALL(later, put, "key", "new", 3, IF_ABSENT, &error));
        assert_int_equal(memory_bucket_count_late(bucket), 1);
        assert_int_equal(memory_bucket_land(bucket, 0), ignores);
        autobuffer content = {0};
        assert_true(STORE_CALL(later, get, "key", &content, 9, &error));
        assert_string_equal(content.data, ignores ? "old" : "new");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_meets_the_contract),
        cmocka_unit_test(a_folder_meets_the_contract),
        cmocka_unit_test(a_folder_follows_no_symlink),
        cmocka_unit_test(a_late_write_lands_only_where_conditions_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
