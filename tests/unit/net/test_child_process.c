#include "testing.h"

#include <ffdl/net.h>

static struct buffer outputs[STANDARD_STREAMS];
static int ends, exit_code;

static void on_output(void *context, int stream, const char *data, size_t length) {
    buffer_append(&outputs[stream], data, length);
    ends += length == 0;
}

static void on_end(void *context, int code) {
    exit_code = code;
}

static int start(struct child_process **child, char **command) {
    ends = 0;
    exit_code = -1;
    struct child_process_options options = {command,   NULL,   {STREAM_NONE, STREAM_PIPE, STREAM_PIPE},
                                            on_output, on_end, .context = NULL};
    return child_process_start(child, uv_default_loop(), &options);
}

static void finish(struct child_process *child) {
    child_process_free(child);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(uv_default_loop()), 0);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        buffer_free(&outputs[i]);
}

static void each_pipe_and_the_exit_are_told(void **state) {
    struct child_process *child;
    assert_int_equal(start(&child, (char *[]){"sh", "-c", "printf out; printf err >&2; kill $$", NULL}), 0);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    assert_string_equal(outputs[1].data, "out");
    assert_string_equal(outputs[2].data, "err");
    assert_int_equal(ends, 2);
    assert_int_equal(exit_code, 128 + SIGTERM);
    finish(child);
}

static void nothing_is_told_after_a_free_or_a_failed_start(void **state) {
    char *programs[] = {"cat", "/no/such/program"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        struct child_process *child;
        assert_int_equal(start(&child, (char *[]){programs[i], "/dev/zero", NULL}), i ? UV_ENOENT : 0);
        finish(child);
        assert_int_equal(ends, 0);
        assert_int_equal(exit_code, -1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_pipe_and_the_exit_are_told),
                                       cmocka_unit_test(nothing_is_told_after_a_free_or_a_failed_start)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
