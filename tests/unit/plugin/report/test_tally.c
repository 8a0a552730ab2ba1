#include "yaml_job.h"

#include "plugin/report/tally.h"

#define NOON "2026-03-02T12:00:00Z"

static void add(struct jobs *jobs, const char *queue, const char *status, const char *goodput) {
    autofree char *text =
        text_format("{spec: {queueName: %s}, status: {queue: %s, %s, goodput: {updateTime: " NOON ", %s}}}",
                    queue, queue, status, goodput);
    json_object_put(yaml_job(LIST_APPEND(*jobs), text));
}

static void a_group_is_weighed_by_gpus_and_its_losses_have_causes(void **state) {
    autojobs jobs = {0};
    add(&jobs, "a", "phase: Completed, completionTime: " NOON,
        "gpuSeconds: 0, seconds: {starting: 9000, training: 1}");
    add(&jobs, "a",
        "phase: Failed, completionTime: " NOON
        ", attempt: 4, checkpoint: {generation: 1}, attempts: [{number: 1, reason: Hung},"
        "{number: 2, reason: NodeLost}, {number: 3, reason: NodeLost}, {number: 4, reason: CommandFailed}]",
        "gpuSeconds: 8000, seconds: {queued: 50, training: 600, repeated: 200, stalled: 150, restarting: "
        "50}");
    add(&jobs, "b", "phase: Completed, completionTime: 2026-01-01T00:00:00Z",
        "gpuSeconds: 1, seconds: {training: 1}");
    CLEANUP(tally_clear) struct tally tally = {0};
    tally_jobs(&tally, jobs.items, jobs.count, BY_QUEUE, time_parse(NOON), time_parse(NOON) + SECONDS(99));
    assert_int_equal(tally.rows.count, 1);
    assert_int_equal(tally.rows.items->jobs, 2);
    assert_int_equal(spending_goodput(&tally.total.spending), 60);
    static const char *const causes[] = {"NodeLost (2), Hung, CommandFailed", "Hung", "NodeLost (2), Hung"};
    static const int gpu_seconds[] = {1600, 1200, 400};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        assert_string_equal(tally.losses.items[i].cause, causes[i]);
        assert_int_equal(tally.losses.items[i].gpu_seconds, gpu_seconds[i]);
    }
    assert_ptr_equal(tally.rows.items->largest_loss, tally.losses.items);
}

static void each_row_has_its_own_largest_loss(void **state) {
    autojobs jobs = {0};
    add(&jobs, "a", "phase: Completed", "gpuSeconds: 10, seconds: {training: 10}");
    add(&jobs, "b", "phase: Completed", "gpuSeconds: 30, seconds: {starting: 10, storing: 20}");
    add(&jobs, "c", "phase: Completed", "gpuSeconds: 90, seconds: {starting: 50, storing: 40}");
    CLEANUP(tally_clear) struct tally tally = {0};
    tally_jobs(&tally, jobs.items, jobs.count, BY_JOB, 0, time_parse(NOON));
    assert_int_equal(tally.rows.items[0].largest_loss->seconds, 50);
    assert_int_equal(tally.rows.items[1].largest_loss->seconds, 20);
    assert_null(tally.rows.items[2].largest_loss);
}

static void time_since_the_last_write_counts_and_a_load_pods_does_not(void **state) {
    autojobs jobs = {0};
    add(&jobs, "a", "phase: Queued", "seconds: {queued: 1}");
    add(&jobs, "a",
        "phase: Running, attempt: 1, controller: {stage: Running, ledger: {gpus: 2, unheld: 900}}",
        "gpuSeconds: 200, seconds: {starting: 1000}");
    CLEANUP(tally_clear) struct tally tally = {0};
    tally_jobs(&tally, jobs.items, jobs.count, BY_JOB, 0, time_parse(NOON) + SECONDS(300));
    const struct spending *running = &tally.rows.items[0].spending, *queued = &tally.rows.items[1].spending;
    assert_float_equal(spending_sum(running->gpu_seconds), 800, 0.01);
    assert_float_equal(spending_goodput(running), 75, 0.01);
    assert_int_equal(queued->seconds[USE_QUEUED], 301);
    assert_true(spending_goodput(queued) < 0);
}

static void spares_are_a_loss_as_in_the_status(void **state) {
    autojobs jobs = {0};
    add(&jobs, "a", "phase: Completed, controller: {ledger: {rankSeconds: 400}}",
        "gpuSeconds: 500, spareSeconds: 100, seconds: {training: 100}");
    CLEANUP(tally_clear) struct tally tally = {0};
    tally_jobs(&tally, jobs.items, jobs.count, BY_JOB, 0, time_parse(NOON));
    assert_float_equal(spending_goodput(&tally.total.spending), 80, 0.01);
    assert_string_equal(use_name(tally.losses.items->use), "spare");
    assert_float_equal(tally.losses.items->gpu_seconds, 100, 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_is_weighed_by_gpus_and_its_losses_have_causes),
        cmocka_unit_test(each_row_has_its_own_largest_loss),
        cmocka_unit_test(time_since_the_last_write_counts_and_a_load_pods_does_not),
        cmocka_unit_test(spares_are_a_loss_as_in_the_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
