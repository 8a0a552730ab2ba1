// Seeded histories in which the operator crashes after any write, reads from caches that lag, loses replies,
// and has writes arrive after it has died. FFDL_SEED=N replays one.
#include "world.h"

#include <inttypes.h>
#include <stdlib.h>

#define HISTORIES 120
#define TRIALS 8
#define TOTAL_STEPS 12
#define TROUBLED_TURNS 300
#define TURN_LIMIT 5000

enum fate { LEARNS, CRASHES, DIVERGES, IS_SILENT };

struct history {
    uint64_t number;
    uint64_t seed;
    struct world *world;
    bool is_troubled;
    enum fate fates[TRIALS + 1];
    int64_t qualities[TRIALS + 1]; // lower is better, at every step
    bool has_meddled;              // a job has been deleted

    // The operator's memory.
    struct sweep sweep;
    struct job jobs[WORLD_JOB_LIMIT];
    struct sweep_action late; // sent, and not yet arrived
};

#define CHECK(condition) \
    do { \
        if (!(condition)) \
            fail_msg("FFDL_SEED=%" PRIu64 ": %s", history->number, #condition); \
    } while (0)

static bool one_in(struct history *history, uint64_t count) {
    return random_below(&history->seed, count) == 0;
}

static bool mishap(struct history *history, uint64_t count) {
    return history->is_troubled && one_in(history, count);
}

static void see_sweep(struct history *history) {
    if (text_equal(history->sweep.meta.resource_version, history->world->sweep.meta.resource_version))
        return;
    sweep_clear(&history->sweep);
    sweep_read(&history->sweep, history->world->object);
}

static void see_job(struct history *history, int64_t trial) {
    if (!text_equal(history->jobs[trial].meta.resource_version,
                    history->world->jobs[trial].meta.resource_version))
        job_copy(&history->jobs[trial], &history->world->jobs[trial]);
}

static void restart(struct history *history) {
    see_sweep(history);
    for (int64_t trial = 1; trial <= TRIALS; trial++)
        see_job(history, trial);
}

static void check_status_change(struct history *history, const struct sweep_status *old,
                                const struct sweep_status *new) {
    CHECK(new->trials.count >= old->trials.count &&new->trials.count <= TRIALS);
    CHECK(!old->completion_time ||
          (text_equal(old->phase, new->phase) && old->best.number == new->best.number));
    CHECK(text_equal(new->phase, PHASE_RUNNING) || !text_is_empty(new->message));
    for (size_t i = 0; i < old->trials.count; i++) {
        const struct trial *before = &old->trials.items[i], *after = &new->trials.items[i];
        CHECK(text_equal(before->parameters, after->parameters));
        CHECK(!before->uid || !trial_has_ended(before) || text_equal(before->state, after->state));
    }
}

static void deliver_late_write(struct history *history) {
    if (history->late.name)
        world_act(history->world, &history->late);
    free(STEAL(history->late.name));
    json_release(&history->late.body);
}

static void run_operator(struct history *history) {
    struct world *world = history->world;
    CLEANUP(sweep_plan_clear) struct sweep_plan plan = {0};
    plan_sweep(&plan, &history->sweep, &(struct sweep_observed){world_find_job, history->jobs}, world->now);
    if (!record_equal(&sweep_status_type, &plan.status, &history->sweep.status)) {
        check_status_change(history, &history->sweep.status, &plan.status);
        if (!world_write_status(world, history->sweep.meta.resource_version, &plan.status) ||
            mishap(history, 8))
            return;
        see_sweep(history);
    }
    FOR_EACH (action, plan.actions) {
        if (!history->late.name && mishap(history, 8))
            history->late = (struct sweep_action){action->kind, STEAL(action->name), STEAL(action->body)};
        else if (!mishap(history, 8) && world_act(world, action) && !mishap(history, 4))
            see_job(history, world_find_job(world->jobs, action->name) - world->jobs);
        if (mishap(history, 8)) {
            restart(history);
            return;
        }
    }
}

static void run_job(struct history *history, int64_t trial) {
    struct world *world = history->world;
    const struct job *job = &world->jobs[trial];
    if (!job->meta.name || job_is_finished(job))
        return;
    int64_t step = job->status.step + 1;
    enum fate fate = history->fates[trial];
    autofree char *loss = text_format("%" PRId64, history->qualities[trial] * 100 - step);
    if (step > TOTAL_STEPS)
        world_set_phase(world, trial, PHASE_COMPLETED, NULL);
    else if (job->suspend && !text_equal(job->status.phase, PHASE_SUSPENDED))
        world_set_phase(world, trial, PHASE_SUSPENDED, "Suspended");
    else if (!job->suspend && fate == CRASHES && step > trial)
        world_set_phase(world, trial, PHASE_FAILED, "CommandFailed");
    else if (!job->suspend)
        world_report(world, trial, step,
                     fate == IS_SILENT                  ? NULL
                     : fate == DIVERGES && step > trial ? "NaN"
                                                        : loss);
}

// Of a job that the status records. One that is deleted before anyone has seen it cannot be told from none.
static void delete_job(struct history *history, int64_t trial) {
    const struct sweep_status *status = &history->world->sweep.status;
    if ((size_t)trial > status->trials.count || !status->trials.items[trial - 1].uid || history->late.name)
        return;
    see_sweep(history);
    job_clear(&history->world->jobs[trial]);
    history->has_meddled = true;
}

static void take_turn(struct history *history) {
    int64_t trial = 1 + (int64_t)random_below(&history->seed, TRIALS);
    history->world->now += SECONDS(1);
    run_job(history, trial);
    if (one_in(history, 2))
        see_job(history, 1 + (int64_t)random_below(&history->seed, TRIALS));
    if (one_in(history, 6))
        see_sweep(history);
    if (one_in(history, 4))
        run_operator(history);
    if (one_in(history, 20))
        deliver_late_write(history);
    if (mishap(history, 40))
        restart(history);
    if (mishap(history, 600))
        delete_job(history, trial);
    bool is_suspended = history->world->sweep.suspend;
    if (is_suspended ? one_in(history, 20)
                     : mishap(history, 100) && !history->world->sweep.status.completion_time)
        world_edit(history->world, is_suspended ? "suspend: false" : "suspend: true");
}

static int64_t count_running(const struct world *world) {
    int64_t running = 0;
    for (int64_t trial = 1; trial <= TRIALS; trial++)
        running += world->jobs[trial].status.controller.admission.is_granted;
    return running;
}

static void check_end(struct history *history) {
    const struct world *world = history->world;
    const struct sweep_status *status = &world->sweep.status;
    bool gave_up = text_equal(status->reason, REASON_TOO_MANY_FAILED_TRIALS);
    CHECK(gave_up == (status->counts.failed > world->sweep.max_failed_trials));
    CHECK(gave_up || status->trials.count == TRIALS);
    CHECK(status->counts.completed + status->counts.stopped + status->counts.failed ==
          (int64_t)status->trials.count);
    int64_t best_completed = 0, best_of_all = 1;
    FOR_EACH (trial, status->trials) {
        int64_t number = trial->number;
        const struct job *job = &world->jobs[number];
        CHECK(world->creations[number] == 1 || (gave_up && world->creations[number] == 0));
        CHECK(!job->meta.name || job_is_finished(job) ||
              (job->suspend && !job->status.controller.admission.is_granted));
        if (trial_is(trial, TRIAL_COMPLETED) && history->fates[number] == LEARNS &&
            (!best_completed || history->qualities[number] < history->qualities[best_completed]))
            best_completed = number;
        if (history->qualities[number] < history->qualities[best_of_all])
            best_of_all = number;
    }
    CHECK(status->best.number == best_completed);
    CHECK(text_equal(status->phase, PHASE_COMPLETED) == (best_completed && !gave_up));
    // These curves never cross, so early stopping cannot cost the best trial.
    CHECK(gave_up || history->has_meddled || history->fates[best_of_all] != LEARNS ||
          best_completed == best_of_all);
}

static int64_t run_history(uint64_t number) {
    struct history storage = {.number = number, .seed = number, .is_troubled = true}, *history = &storage;
    autofree char *spec =
        text_format("{parameters: [{name: X, range: {min: 0, max: 1, count: %d}}], parallelTrials: "
                    "%d, maxFailedTrials: %d, earlyStopping: %s}",
                    TRIALS, 1 + (int)(number % 5), (int)(number % 7),
                    number % 4 ? "{firstStep: 2, reductionFactor: 2, rungs: 3}" : "null");
    autoworld *world = history->world = world_create(spec);
    for (int64_t trial = 1; trial <= TRIALS; trial++) {
        history->fates[trial] = one_in(history, 3) ? (enum fate)random_below(&history->seed, 4) : LEARNS;
        history->qualities[trial] = 1 + (int64_t)random_below(&history->seed, 6);
    }
    restart(history);
    for (int turn = 0; !world->sweep.status.completion_time; turn++) {
        CHECK(turn < TURN_LIMIT);
        history->is_troubled = turn < TROUBLED_TURNS;
        take_turn(history);
        CHECK(count_running(world) <= world->sweep.parallel_trials);
    }
    deliver_late_write(history);
    for (int round = 0; round < 2; round++) {
        world_settle(world);
        for (int64_t trial = 1; trial <= TRIALS; trial++)
            run_job(history, trial);
    }
    check_end(history);
    sweep_clear(&history->sweep);
    for (size_t i = 0; i < WORLD_JOB_LIMIT; i++)
        job_clear(&history->jobs[i]);
    return world->sweep.status.counts.stopped;
}

static void test_no_history_repeats_or_loses_a_trial(void **state) {
    int64_t chosen = 0;
    if (text_to_integer(text_or(getenv("FFDL_SEED"), ""), &chosen)) {
        run_history((uint64_t)chosen);
        return;
    }
    int64_t stopped = 0;
    for (uint64_t number = 1; number <= HISTORIES; number++)
        stopped += run_history(number);
    assert_true(stopped > HISTORIES);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_history_repeats_or_loses_a_trial)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
