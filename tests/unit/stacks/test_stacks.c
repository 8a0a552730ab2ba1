#include "testing.h"

#include <ffdl/stacks.h>

#include <string.h>

// Each is a process's members, in YAML.
#define LIB "/opt/lib/python3.12/"
#define TORCH LIB "site-packages/torch/"
#define FRAMES(list) "state: S, frames: [" list "]"
#define MAIN "'<module> (/job/train.py:9)'"
#define LOADING FRAMES("'wait (" LIB "threading.py:355)', 'load_batch (/job/data.py:41)', " MAIN)
#define REDUCING FRAMES("'all_reduce (" TORCH "distributed/distributed_c10d.py:2942)', " MAIN)
#define AT_BARRIER \
    FRAMES("'barrier (" TORCH "distributed/distributed_c10d.py:4888)', '<module> (train.py:20)'")
#define TORCHRUN FRAMES("'run (" TORCH "distributed/run.py:927)'")
#define WORKER FRAMES("'_worker_loop (" TORCH "utils/data/_utils/worker.py:315)'")
#define ONE(members) "{pid: 2, parent: 1, " members "}"

static struct stack_dump dump_of(const char *processes) {
    struct error error;
    autofree char *yaml = text_format("{version: 1, processes: [%s]}", processes);
    autojson *documents = yaml_parse_documents(yaml, strlen(yaml), &error);
    const char *text = documents ? json_render(json_item(documents, 0)) : "";
    struct stack_dump dump = {0};
    if (!documents || !stack_dump_parse(&dump, text, strlen(text), &error))
        fail_msg("%s", error.message);
    return dump;
}

static const struct summary {
    const char *name;
    const char *pods[5];
    const char *words;
    int64_t odd;
} summaries[] = {
    {"one that the others wait for",
     {ONE(REDUCING), ONE(REDUCING), ONE(LOADING)},
     "Learner 3 is in `load_batch` (data.py:41); the other 2 wait in `all_reduce`.",
     3},
    {"one of two",
     {ONE(LOADING), ONE(REDUCING)},
     "Learner 1 is in `load_batch` (data.py:41); learner 2 waits in `all_reduce`.",
     1},
    {"one in another collective",
     {ONE(REDUCING), ONE(AT_BARRIER), ONE(REDUCING)},
     "Learner 2 waits in `barrier` (train.py:20); the other 2 wait in `all_reduce` (train.py:9).",
     2},
    {"none where all wait", {ONE(REDUCING), ONE(REDUCING)}, "All 2 ranks wait in `all_reduce` (train.py:9)."},
    {"none of two that are awaited",
     {ONE(LOADING), ONE(LOADING), ONE(REDUCING)},
     "Learner 1 and 1 more are in `load_batch` (data.py:41); learner 3 waits in `all_reduce`."},
    {"only three groups",
     {ONE(LOADING), ONE(WORKER), ONE(AT_BARRIER), ONE(REDUCING), ONE(REDUCING)},
     "Learner 1 is in `load_batch` (data.py:41); learner 2 is in `_worker_loop` (worker.py:315); learner 4 "
     "and 1 "
     "more wait in `all_reduce` (train.py:9); 1 more is elsewhere."},
    {"one that is stopped within a collective",
     {ONE(REDUCING), ONE("state: T, frames: ['all_reduce (" TORCH "distributed/distributed_c10d.py:2942)']")},
     "Learner 2 is in `all_reduce` (distributed_c10d.py:2942, stopped by a signal); learner 1 waits in "
     "`all_reduce`.",
     2},
    {"a library's frame with its caller",
     {ONE(FRAMES("'_try_get_data (" TORCH "utils/data/dataloader.py:1275)', " MAIN))},
     "Learner 1 is in `_try_get_data` (dataloader.py:1275, from train.py:9).",
     1},
    {"a backward pass waits only in a process group",
     {ONE(FRAMES("'backward (" TORCH "autograd/graph.py:841)'")),
      ONE("threadNames: [pt_gloo_runloop], " FRAMES("'_engine_run_backward (" TORCH
                                                    "autograd/graph.py:841)', 'backward (" TORCH
                                                    "autograd/__init__.py:354)'"))},
     "Learner 1 is in `backward` (graph.py:841); learner 2 waits in `backward`.",
     1},
    {"a value from the GPU waits only with NCCL",
     {ONE("threadNames: [pt_nccl_watchdg], " FRAMES("'item (<native>)', " MAIN)),
      ONE(FRAMES("'item (<native>)', " MAIN))},
     "Learner 2 is in `<module>` (train.py:9); learner 1 waits in `item`.",
     2},
    {"a model below DistributedDataParallel does not wait",
     {ONE(FRAMES("'forward (/job/model.py:7)', 'forward (" TORCH "nn/parallel/distributed.py:1661)'"))},
     "Learner 1 is in `forward` (model.py:7).",
     1},
    {"ranks below a wrapper and a launcher, beside a service",
     {"{pid: 2, parent: 1, " FRAMES(MAIN) "}, {pid: 3, parent: 1, " FRAMES(
          "'run (" LIB
          "site-packages/tensorboard/main.py:1)'") "},"
                                                   "{pid: 4, parent: 2, " TORCHRUN
                                                   "}, {pid: 5, parent: 4, localRank: '0', " REDUCING "},"
                                                   "{pid: 6, parent: 4, localRank: '1', " LOADING
                                                   "}, {pid: 7, parent: 6, localRank: '1', " WORKER "}",
      ONE(REDUCING)},
     "Learner 1 (local rank 1) is in `load_batch` (data.py:41); the other 2 wait in `all_reduce`.",
     1},
    {"ranks that the first has started",
     {ONE(REDUCING) ", {pid: 3, parent: 2, localRank: '1', " LOADING
                    "}, {pid: 4, parent: 2, localRank: '0', " WORKER "}"},
     "Learner 1 (local rank 1) is in `load_batch` (data.py:41); learner 1 (process 2) waits in `all_reduce`.",
     1},
    {"a monitor beside a rank whose memory is locked",
     {ONE(LOADING) ", {pid: 3, parent: 1, name: python, state: D, systemCall: ioctl, file: /dev/nvidiactl, "
                   "threadNames: [pt_nccl_watchdg]}",
      ONE(REDUCING)},
     "Learner 1 is in `ioctl` (python, on /dev/nvidiactl, in uninterruptible sleep); learner 2 waits in "
     "`all_reduce`.",
     1},
    {"programs with no Python",
     {ONE("name: sh") ", {pid: 3, parent: 2, name: caffe, systemCall: read, file: /data/a}, {pid: 4, parent: "
                      "2, name: tee}"},
     "Learner 1 is in `read` (caffe, on /data/a).",
     1},
    {"a Python that cannot be read",
     {ONE("name: python, state: S, systemCall: futex, obstacle: this version of Python cannot be read")},
     "Learner 1 is in `futex` (python; this version of Python cannot be read).",
     1},
    {"nothing", {""}, ""},
};

static void is_summarized(void **state) {
    const struct summary *summary = *state;
    struct stack_report reports[COUNT_OF(summary->pods)] = {0};
    struct pod_places pods[COUNT_OF(summary->pods)];
    size_t count = 0;
    for (; count < COUNT_OF(pods) && summary->pods[count]; count++) {
        autodump dump = dump_of(summary->pods[count]);
        places_find(&reports[count].places, &dump);
        pods[count] = (struct pod_places){"learner", (int64_t)count + 1, &reports[count].places};
    }
    const struct pod_places *odd;
    autofree char *words = places_describe(pods, count, &odd);
    assert_string_equal(words, summary->words);
    assert_int_equal(odd ? odd->index : 0, summary->odd);
    while (count > 0)
        record_clear(&stack_report_type, &reports[--count]);
}

#define RANK(members) ONE(LOADING ", " members)
#define BELOW(members) RANK("position: 1") ", {pid: 3, parent: 2, " members "}"

// Three dumps, ten seconds apart.
static const struct change {
    const char *name;
    const char *dumps[3];
    int64_t still_seconds;
} changes[] = {
    {"a rank that computes in one call",
     {RANK("position: 1"), RANK("position: 1, cpuTime: 10000"), RANK("position: 1, cpuTime: 20000")},
     0},
    {"a rank that spins in a collective",
     {ONE(REDUCING ", position: 1"), ONE(REDUCING ", position: 1, cpuTime: 10000"),
      ONE(REDUCING ", position: 1, cpuTime: 20000")},
     20},
    {"a rank that moves", {RANK("position: 1"), RANK("position: 2"), RANK("position: 2")}, 10},
    {"a rank that polls in a loop", {RANK("position: 1"), RANK("position: 2"), RANK("position: 1")}, 10},
    {"a rank whose variables take turns",
     {RANK("position: 1, variables: 1"), RANK("position: 1, variables: 2"),
      RANK("position: 1, variables: 1")},
     0},
    {"a rank that can no longer be read",
     {RANK("position: 1"), RANK("position: 0"), RANK("position: 0")},
     10},
    {"logs",
     {RANK("position: 1"), RANK("position: 1, ioBytes: 1000000"), RANK("position: 1, ioBytes: 2000000")},
     20},
    {"an upload", {RANK("position: 1"), RANK("position: 1"), RANK("position: 1, ioBytes: 20000000")}, 0},
    {"a file that grows",
     {RANK("position: 1, openFiles: 1"), RANK("position: 1, openFiles: 1"),
      RANK("position: 1, openFiles: 2")},
     0},
    {"a worker that is caught awake",
     {BELOW(WORKER ", position: 1"), BELOW(WORKER ", position: 2"), BELOW(WORKER ", position: 1")},
     20},
    {"a worker that works",
     {BELOW(WORKER ", position: 1"), BELOW(WORKER ", position: 2"), BELOW(WORKER ", position: 3")},
     0},
    {"a rank's program that idles", {BELOW("cpuTime: 0"), BELOW("cpuTime: 100"), BELOW("cpuTime: 200")}, 20},
    {"a rank's program that works", {BELOW("cpuTime: 0"), BELOW("cpuTime: 100"), BELOW("cpuTime: 5000")}, 0},
    {"a rank that ends",
     {RANK("position: 1") ", {pid: 3, " REDUCING "}", RANK("position: 1"), RANK("position: 1")},
     10},
    {"a look that fails", {RANK("position: 1"), "", RANK("position: 1")}, 0},
};

static void is_told_from_stillness(void **state) {
    const struct change *change = *state;
    CLEANUP(motion_clear) struct motion motion = {0};
    int64_t still_for = 0;
    for (size_t i = 0; i < COUNT_OF(change->dumps); i++) {
        autodump dump = dump_of(change->dumps[i]);
        still_for = motion_note(&motion, &dump, SECONDS(10 + 10 * i));
    }
    assert_int_equal(still_for, SECONDS(change->still_seconds));
}

static void texts_become_short_printable_lines(void **state) {
    autofree char *process = text_format(ONE("state: S, frames: [\"\\e[2Ja\\n%0999d (b.py:1)\"]"), 0);
    autodump dump = dump_of(process);
    struct stack_report report = {0};
    places_find(&report.places, &dump);
    assert_true(text_starts_with(report.places.items->function, "\xEF\xBF\xBD[2Ja 000"));
    assert_int_equal(strlen(report.places.items->function), 64);
    record_clear(&stack_report_type, &report);
}

static void what_is_too_large_or_of_another_version_is_refused(void **state) {
    struct stack_dump dump = {0};
    struct error error;
    autobuffer text = {0};
    buffer_append_text(&text, "{\"version\":1,\"processes\":[{}");
    for (int i = 0; i < STACK_DUMP_PROCESS_LIMIT; i++)
        buffer_append_text(&text, ",{}");
    buffer_append_text(&text, "]}");
    assert_false(stack_dump_parse(&dump, text.data, text.length, &error));
    assert_contains(error.message, "over 512 processes");
    assert_false(stack_dump_parse(&dump, "{\"version\":2}", 13, &error));
    assert_contains(error.message, "version 1");
}

int main(void) {
    struct CMUnitTest tests[2 + COUNT_OF(summaries) + COUNT_OF(changes)] = {
        cmocka_unit_test(texts_become_short_printable_lines),
        cmocka_unit_test(what_is_too_large_or_of_another_version_is_refused),
    };
    struct CMUnitTest *next = tests + 2;
    for (size_t i = 0; i < COUNT_OF(summaries); i++)
        *next++ =
            (struct CMUnitTest){summaries[i].name, is_summarized, .initial_state = (void *)&summaries[i]};
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        *next++ = (struct CMUnitTest){changes[i].name, is_told_from_stillness,
                                      .initial_state = (void *)&changes[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
