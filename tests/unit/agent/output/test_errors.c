#include "testing.h"

#include "agent/output/errors.h"

#include <stdlib.h>
#include <string.h>

#define ECC "RuntimeError: CUDA error: uncorrectable ECC error encountered"
#define ECHO(port) "RuntimeError: Connection closed by peer [10.0.0.2]:" port
#define RAISED(prefix, error) \
    prefix "Traceback (most recent call last):\n" prefix "  File \"train.py\", line 9, in <module>\n" prefix \
           "    step()\n" prefix error "\n"
#define TORCHRUN \
    "W1231 05:00:01.1 7 site-packages/torch/distributed/elastic/multiprocessing/api.py:900] Sending " \
    "process 9 closing signal SIGTERM\n" RAISED("", \
                                                "torch.distributed.elastic.multiprocessing.errors." \
                                                "ChildFailedError: ") "==========\ntrain.py " \
                                                                      "FAILED\n----------\nFailures:\n  " \
                                                                      "<NO_OTHER_FAILURES>\n----------\n" \
                                                                      "Root Cause (first observed " \
                                                                      "failure):\n[0]:\n  rank      : 1 " \
                                                                      "(local_rank: 1)\n==========\n"
#define STEPS "step 1\nstep 2\nstep 3\nstep 4\nstep 5\nstep 6\n"

static char *errors_in(const char *output) {
    autofree struct recent_output *recent = allocate(sizeof *recent);
    recent_output_append(recent, output, strlen(output));
    char *text = allocate(ERRORS_LIMIT + 1);
    find_errors(recent, text);
    return text;
}

static void check(const char *const cases[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        autofree char *found = errors_in(cases[i][0]);
        assert_string_equal(found, cases[i][1]);
    }
}

static void the_error_is_found_behind_whatever_follows_it(void **state) {
    static const char *const cases[][2] = {
        {"", ""},
        {STEPS RAISED("", "mine.Oops") "wandb: loss 0.3\n", "mine.Oops"},
        {RAISED("[rank1]: ",
                ECC) "[rank1]: CUDA kernel errors might be asynchronously reported\n\n" STEPS TORCHRUN,
         ECC},
        {RAISED("[default0]:[rank0]: ", ECC) TORCHRUN, ECC},
        {RAISED("[1,0]<stderr>:",
                ECC) "-----\nPrimary job  terminated normally, but 1 process returned\n-----\n",
         ECC},
        {RAISED("[1,1]<stderr>: ", ECC) "-----\nprterun detected that one or more processes exited\n-----\n",
         ECC},
        {"terminate called after throwing an instance of 'c10::Error'\n  what():  CUDA error: x\nframe #0: "
         "a\n" TORCHRUN,
         "CUDA error: x"},
        {RAISED("", ECC) "Exception ignored in: <function a>\n" RAISED("", "TypeError: b"), ECC},
        {" 10%|#  | 1/10\r 20%|## | 2/10" RAISED("", "\033[35mKeyError\033[0m: 'a'\r"), "KeyError: 'a'"},
        {RAISED(
             "[rank0]: ",
             "torch.DistBackendError: unhandled system error") "[rank0]: ncclSystemError: failed\n[rank0]: "
                                                               "Last error:\n[rank0]: NET/IB: b\nstep 3\n",
         "torch.DistBackendError: unhandled system error\nncclSystemError: failed\nLast error:\nNET/IB: b"},
        {RAISED("", ECC) "\nDuring handling of the above exception, another exception occurred:\n\n" RAISED(
             "", "OSError: b"),
         "OSError: b\n" ECC},
        {RAISED("[rank0]: ", ECHO("1")) RAISED("[rank1]: ", ECHO("22")) RAISED("[rank2]: ", ECC) TORCHRUN,
         ECHO("1") "\n\n" ECC},
    };
    check(cases, COUNT_OF(cases));
}

static void with_no_exception_it_is_the_commands_own_last_line(void **state) {
    static const char *const cases[][2] = {
        {STEPS "no newline", "no newline"},
        {"F1231 a.cu:9] Check failed: b\n*** Check failure stack trace: ***\n    @ 0x1\nAborted (core "
         "dumped)\n",
         "F1231 a.cu:9] Check failed: b"},
        {STEPS TORCHRUN, "step 6"},
        {STEPS TORCHRUN "upload failed\n", "upload failed"},
        {"a\n-----\nmpirun detected that one or more processes exited\nthe job is terminated\n-----\n", "a"},
    };
    check(cases, COUNT_OF(cases));
}

static void an_error_that_is_quoted_or_survived_does_not_count(void **state) {
    static const char *const cases[][2] = {
        {"the last run died of " ECC "\nno such file\n", "no such file"},
        {RAISED("", ECC) STEPS, "step 6"},
        {RAISED("", ECC) RAISED("", "KeyError: 1"), "KeyError: 1"},
        {RAISED("", ECC) RAISED("[rank0]: ", "KeyError: 1") TORCHRUN, "KeyError: 1"},
        {RAISED("[rank0]: ", ECC) RAISED("[rank0]: ", "KeyError: 1"), "KeyError: 1"},
        {RAISED("[rank0]: ", ECC) STEPS STEPS STEPS STEPS STEPS STEPS STEPS, "step 6"},
        {"Traceback (most recent call last):\n  File \"a.py\"\n    if \"" ECC "\" in log:\nNameError: log\n",
         "NameError: log"},
    };
    check(cases, COUNT_OF(cases));
}

static void it_is_found_far_above_the_end_and_only_so_much_is_kept(void **state) {
    autobuffer output = {0};
    for (int line = 0; line < 20000; line++)
        buffer_printf(&output, "step %d\n", line);
    buffer_append_text(&output, RAISED("[rank0]: ", ECC));
    for (int rank = 1; rank < 40; rank++)
        buffer_printf(&output, "[rank%d]: %cError: %02000d\n", rank, 'A' + rank % 26, 0);
    autofree char *found = errors_in(output.data);
    assert_true(text_starts_with(found, ECC "\n\nBError"));
    assert_int_equal(strlen(found), ERRORS_LIMIT);
}

static void after_a_success_only_a_traceback_that_no_work_has_followed_counts(void **state) {
    static const char *const cases[][2] = {
        {STEPS RAISED("", "KeyError: 7") "done\n", "KeyError: 7"},
        {RAISED("[rank1]: ", ECC) TORCHRUN "done\n", ECC},
        {RAISED("", "KeyError: 7") STEPS, ""},
        {STEPS "MeanSquaredError: 0.3\n", ""},
        {"Exception ignored in: <function a>\n" RAISED("", "TypeError: b"), ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree struct recent_output *recent = allocate(sizeof *recent);
        recent_output_append(recent, cases[i][0], strlen(cases[i][0]));
        char text[ERRORS_LIMIT + 1];
        find_last_traceback(recent, text);
        assert_string_equal(text, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_error_is_found_behind_whatever_follows_it),
        cmocka_unit_test(after_a_success_only_a_traceback_that_no_work_has_followed_counts),
        cmocka_unit_test(with_no_exception_it_is_the_commands_own_last_line),
        cmocka_unit_test(an_error_that_is_quoted_or_survived_does_not_count),
        cmocka_unit_test(it_is_found_far_above_the_end_and_only_so_much_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
