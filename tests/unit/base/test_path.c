#include "testing.h"

static void paths_join_with_one_slash(void **state) {
    static const char *const cases[][3] = {{"/a/", "/b//./c/", "/a/b/c"},
                                           {"", "/b", "b"},
                                           {NULL, NULL, ""},
                                           {"/", ".", "/"},
                                           {"a", "../b", "a/../b"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *path = path_join(cases[i][0], cases[i][1]);
        assert_string_equal(path, cases[i][2]);
    }
}

static void a_path_is_within_a_folder_however_either_is_spelt(void **state) {
    assert_true(path_is_within("/job", "/job") && path_is_within("//job/./code", "/job/"));
    assert_true(path_is_within("./.ffdl/job.json", ".ffdl"));
    assert_false(path_is_within("/jobs", "/job") || path_is_within("a/job", "job") ||
                 path_is_within("", "job"));
}

static void only_the_last_slashes_are_trimmed(void **state) {
    assert_string_equal(path_trim_slashes((char[]){"http://host/a//"}), "http://host/a");
    assert_string_equal(path_trim_slashes((char[]){"/"}), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_join_with_one_slash),
        cmocka_unit_test(a_path_is_within_a_folder_however_either_is_spelt),
        cmocka_unit_test(only_the_last_slashes_are_trimmed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
