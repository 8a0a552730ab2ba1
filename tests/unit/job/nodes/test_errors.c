#include "model.h"

#include <ffdl/job/nodes.h>

#include <string.h>

static void the_charts_rules_give_each_error_its_class_and_line(void **state) {
    static const struct {
        const char *errors;
        enum error_class class;
        const char *line;
    } cases[] = {
        {ECC_ERROR, ERROR_HARDWARE, ECC_ERROR},
        {"DistBackendError: unhandled cuda error\nLast error:\nCuda failure 214 'uncorrectable ECC error "
         "encountered'",
         ERROR_HARDWARE, "Cuda failure"},
        {"OSError: can't sync 'a': GPU has fallen off the bus", ERROR_HARDWARE, "OSError"},
        {ADAPTER_ERROR, ERROR_NETWORK, "NET/IB"},
        {LAUNCH_ERROR, ERROR_SUSPECT, LAUNCH_ERROR},
        {"ValueError: ProcessGroupNCCL is only supported with GPUs, no GPUs found!", ERROR_SUSPECT,
         "ValueError"},
        {"ValueError: all-reduce failed: Connection closed by peer", ERROR_ECHO, "ValueError"},
        {"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", ERROR_USER, "torch.Out"},
        {"MyError: a\nb", ERROR_UNKNOWN, "MyError"},
        {TIMEOUT_ERROR, ERROR_TIMEOUT, "[PG ID"},
        {"RuntimeError: [unbound_buffer.cc:78] Timed out waiting 1800000ms for recv operation to complete",
         ERROR_TIMEOUT, "RuntimeError"},
        {"[F919 07:00:13 ProcessGroupNCCL.cpp:1653] Terminating the process after attempting to dump debug "
         "info, due to ProcessGroupNCCL watchdog hang.",
         ERROR_TIMEOUT, "[F919"},
        {"RuntimeError: Timed out waiting for lock: /tmp/a", ERROR_ECHO, "RuntimeError"},
        // Quotations.
        {"KeyError: 'uncorrectable ECC error encountered'", ERROR_USER, "KeyError"},
        {"AssertionError: expected \"" ECC_ERROR "\"", ERROR_UNKNOWN, "AssertionError"},
        // Several ranks of one pod.
        {ECHO_ERROR "\n\n" TIMEOUT_ERROR, ERROR_TIMEOUT, "[PG ID"},
        {TIMEOUT_ERROR "\n\nMyError: a", ERROR_UNKNOWN, "MyError"},
        {ECHO_ERROR "\n\nMyError: a", ERROR_UNKNOWN, "MyError"},
        {ADAPTER_ERROR "\n\n" USER_ERROR "\n\n" ECHO_ERROR, ERROR_USER, USER_ERROR},
        {USER_ERROR "\n\n" ECC_ERROR, ERROR_HARDWARE, ECC_ERROR},
    };
    CLEANUP(cluster_free) struct cluster *cluster = cluster_create("");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct classified_error error = classify_errors(&cluster->config, cases[i].errors);
        if (error.class != cases[i].class || !text_starts_with(error.line, cases[i].line))
            fail_msg("'%s' has class %d, by '%s'", cases[i].errors, error.class, error.line);
    }
    assert_null(classify_errors(&cluster->config, NULL).line);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_charts_rules_give_each_error_its_class_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
