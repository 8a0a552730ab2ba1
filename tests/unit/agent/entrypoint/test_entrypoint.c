#include "testing.h"

#include <ffdl/agent/entrypoint.h>
#include <ffdl/protocol/entrypoint.h>

#include <string.h>

// Each word of `line` ends with a |, which stands for the record's NUL.
static bool is_run(const char *line, bool has_args) {
    autofolder *folder = create_test_folder();
    autofree char *path = path_join(folder, ENTRYPOINT_RECORD_NAME), *record = text_copy(line);
    for (char *end = record; (end = strchr(end, '|'));)
        *end++ = '\0';
    struct error error;
    assert_true(file_replace(path, record, strlen(line), 0644, &error));
    autotexts words = {0};
    return entrypoint_read(&words, folder, has_args, &error);
}

static void a_prompt_is_refused_behind_a_wrapper_too(void **state) {
    assert_false(is_run("python3|", false));
    assert_false(is_run("/usr/bin/tini|--|/bin/bash|", false));
    assert_false(is_run("/bin/sh|-c|bash|", false));
    assert_false(is_run("/bin/bash|/entrypoint.sh|/bin/bash|", false));
    assert_false(is_run("/bin/bash|/opt/nvidia/nvidia_entrypoint.sh|", false));
}

static void a_command_with_work_to_do_is_run(void **state) {
    assert_true(is_run("python3|", true));
    assert_true(is_run("/bin/bash|/opt/nvidia/nvidia_entrypoint.sh|", true));
    assert_true(is_run("/bin/bash|/train.sh|", false));
    assert_true(is_run("python|train.py|--language|python|", false));
    assert_true(is_run("python|train.py|data/python|", false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prompt_is_refused_behind_a_wrapper_too),
        cmocka_unit_test(a_command_with_work_to_do_is_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
