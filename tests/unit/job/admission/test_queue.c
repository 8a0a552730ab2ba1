#include "testing.h"

#include <ffdl/job/lifecycle.h>

#include <stdlib.h>

#define ROOM 64

struct entry {
    struct job job;
    struct group group;
    struct queue_answer answer;
    int64_t priority;
    bool lacks_class;
};

struct line {
    struct entry entries[ROOM];
    size_t count;
};

static void line_clear(struct line *line) {
    for (size_t i = 0; i < line->count; i++)
        free(line->entries[i].answer.message);
}
#define autoline CLEANUP(line_clear) struct line

static struct entry *join(struct line *line, int64_t gpus, char *gpu_type) {
    struct entry *entry = &line->entries[line->count++];
    entry->group = (struct group){.replicas = 1, .gpus = gpus, .gpu_type = gpu_type};
    entry->job = (struct job){.meta = {.name = "job", .uid = "uid", .created = (int64_t)line->count},
                              .groups = {&entry->group, 1},
                              .min_learners = 1};
    return entry;
}

static void finish(struct entry *entry) {
    entry->job.status.controller = (struct controller_state){.outcome = PHASE_COMPLETED};
}

static void run_admit(struct line *line, const char *limits_text) {
    autojson *values = JSON_OBJECT({"queues", JSON_OBJECT({"main", json_parse_text(limits_text)})});
    CLEANUP(config_clear) struct config config = {0};
    struct error error;
    assert_true(config_read(&config, values, &error));
    struct applicant applicants[ROOM];
    for (size_t i = 0; i < line->count; i++) {
        struct entry *entry = &line->entries[line->count - 1 - i];
        applicants[i] = (struct applicant){
            &entry->job,
            NULL,
            {.value = entry->priority, .class_name = "high", .is_missing = entry->lacks_class},
            &entry->answer};
    }
    admit(config.queues.items, applicants, line->count);
}

static void priority_comes_before_age_and_a_grant_is_kept(void **state) {
    autoline line = {0};
    struct entry *old = join(&line, 0, NULL);
    struct entry *young = join(&line, 0, NULL);
    struct entry *urgent = join(&line, 0, NULL);
    urgent->priority = 5;
    run_admit(&line, "{\"jobs\": 1}");
    assert_true(urgent->answer.is_granted);
    assert_string_equal(old->answer.message, "Place 1 in queue main, waiting for 1 of its 1 running jobs.");
    assert_contains(young->answer.message, "Place 2 ");
    young->priority = 9;
    run_admit(&line, "{\"jobs\": 1}");
    assert_true(urgent->answer.is_granted && !young->answer.is_granted);
}

static void small_jobs_pass_only_while_they_leave_room(void **state) {
    autoline line = {0};
    struct entry *running = join(&line, 4, NULL);
    struct entry *large = join(&line, 6, NULL);
    struct entry *small = join(&line, 2, NULL);
    struct entry *tiny = join(&line, 1, NULL);
    struct entry *cpu_only = join(&line, 0, NULL);
    run_admit(&line, "{\"gpus\": 8}");
    assert_true(small->answer.is_granted && cpu_only->answer.is_granted);
    assert_false(large->answer.is_granted || tiny->answer.is_granted);
    finish(running);
    run_admit(&line, "{\"gpus\": 8}");
    assert_true(large->answer.is_granted);
}

static void a_job_that_can_never_fit_says_so_and_blocks_nobody(void **state) {
    autoline line = {0};
    struct entry *huge = join(&line, 5, "A100");
    struct entry *untyped = join(&line, 1, NULL);
    struct entry *classless = join(&line, 4, "A100");
    classless->lacks_class = true;
    struct entry *fitting = join(&line, 4, "A100");
    run_admit(&line, "{\"gpusByType\": {\"A100\": 4, \"T4\": 2}}");
    assert_true(fitting->answer.is_granted);
    assert_string_equal(huge->answer.reason, "ExceedsQueue");
    assert_string_equal(untyped->answer.reason, "ExceedsQueue");
    assert_string_equal(classless->answer.reason, "PriorityClassMissing");
    assert_contains(huge->answer.message, "needs 5, and queue main allows 4 GPUs of type A100");
    assert_contains(untyped->answer.message, "A100, T4");
}

static void places_far_back_are_ranges(void **state) {
    autoline line = {0};
    while (line.count < 40)
        join(&line, 1, NULL);
    run_admit(&line, "{\"gpus\": 1}");
    assert_contains(line.entries[20].answer.message, "Place 20 in");
    assert_contains(line.entries[21].answer.message, "Place 21 to 30 in");
}

// Jobs come and go, grants are written late, and the operator forgets those that it has not written.
static void the_limit_is_never_passed_and_every_job_runs(void **state) {
    for (uint64_t start = 0; start < 100; start++) {
        uint64_t seed = start;
        autoline line = {0};
        size_t finished = 0;
        for (int round = 0; round < 5000 && finished < 24; round++) {
            if (line.count < 24 && random_below(&seed, 2))
                join(&line, (int64_t)random_below(&seed, 9), NULL)->priority =
                    (int64_t)random_below(&seed, 3);
            run_admit(&line, "{\"jobs\": 3, \"gpus\": 8}");
            bool restarts = random_below(&seed, 10) == 0;
            int64_t jobs = 0;
            int64_t gpus = 0;
            for (struct entry *entry = line.entries; entry < line.entries + line.count; entry++) {
                struct controller_state *controller = &entry->job.status.controller;
                controller->admission.is_granted |= entry->answer.is_granted && random_below(&seed, 2);
                entry->answer.is_granted &= !restarts;
                jobs += controller->admission.is_granted;
                gpus += controller->admission.is_granted ? entry->group.gpus : 0;
                if (controller->admission.is_granted && random_below(&seed, 4) == 0) {
                    finish(entry);
                    finished++;
                }
            }
            assert_true(jobs <= 3 && gpus <= 8);
        }
        assert_int_equal(finished, 24);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(priority_comes_before_age_and_a_grant_is_kept),
        cmocka_unit_test(small_jobs_pass_only_while_they_leave_room),
        cmocka_unit_test(a_job_that_can_never_fit_says_so_and_blocks_nobody),
        cmocka_unit_test(places_far_back_are_ranges),
        cmocka_unit_test(the_limit_is_never_passed_and_every_job_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
