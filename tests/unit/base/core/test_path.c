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

static void a_log_is_known_by_its_last_component(void **state) {
    static const char *const logs[] = {
        "a/train.log", "slurm.out", "x.err",      "/metrics.csv",
        "rows.jsonl",  "log.txt",   "stdout.txt", "events.out.tfevents.1.host"};
    static const char *const others[] = {"a.log/model.pt", "logs/latest.txt", "logits.pt", "state.json", ""};
    for (size_t i = 0; i < COUNT_OF(logs); i++)
        assert_true(is_log_name(logs[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(is_log_name(others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_join_with_one_slash),
        cmocka_unit_test(a_path_is_within_a_folder_however_either_is_spelt),
        cmocka_unit_test(only_the_last_slashes_are_trimmed),
        cmocka_unit_test(a_log_is_known_by_its_last_component),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
