// Seeded histories of faults against the real plan. To replay one: FFDL_SEED=123 test_simulation_histories
#include "model.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define HISTORIES 10000
#define STEPS 360
#define STEPS_AFTER_END 60 // the verdict or the deletion
#define OLD_CALLS 16

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

// ASan's defaults are slow here. Nothing outlives its history, which frees about a third of this quarantine.
// For whole stacks of allocations, replay with ASAN_OPTIONS=malloc_context_size=30.
const char *__asan_default_options(void) {
    return "quarantine_size_mb=1:thread_local_quarantine_size_kb=64:malloc_context_size=2";
}
#endif

struct history {
    struct model *model;
    uint64_t seed;
    struct model_call old_calls[OLD_CALLS]; // in the network, or with a deposed leader
    size_t old_call_count;
    int own_failures;
    int lost_helpers;
    bool job_lags;     // its watch is slow, and writes of its status get lost
    int stalled_steps; // for which that watch brings nothing
};

// Over all histories.
struct totals {
    int attempts;
    int restarts;
    int disruptions;
    int conflicts;
    int stale_actions;
    int deletions;
    int orphan_actions;
    int rejections;
    int reinstatements;
    int incomplete_results;
    int lost_helpers;
    int pod_patches;
};

static size_t pick(struct history *history, size_t bound) {
    return random_below(&history->seed, bound);
}

static char *random_spec(struct history *history) {
    static const char *const storage[] = {
        "results: {pvc: {claimName: models}}",
        "results: {s3: {bucket: models, secretName: keys}}",
        "results: {s3: {bucket: models, secretName: keys}}, workspace: {size: 1Gi}",
    };
    static const char *const extras[] = {"", "completeOn: Leader", "roles: [{name: ps, replicas: 1}]",
                                         "holdOnFailureSeconds: 30"};
    size_t learners = 1 + pick(history, 3);
    size_t backoff_limit = pick(history, 3);
    const char *results = storage[pick(history, COUNT_OF(storage))];
    return text_format("learners: %zu, backoffLimit: %zu, %s, %s", learners, backoff_limit, results,
                       extras[pick(history, COUNT_OF(extras))]);
}

static struct model *random_model(struct history *history, const char *spec) {
    switch (pick(history, 8)) {
    case 0:
        return model_create_with(spec, MODEL_KUEUE, MODEL_KUEUE_LABEL);
    case 1:
        return model_create_with(spec, MODEL_KUEUE ", coscheduling: {enabled: true}", MODEL_KUEUE_LABEL);
    case 2:
        return model_create_with(spec, "queues: {main: {}}, defaultQueue: main, volcano: {enabled: true}",
                                 "");
    default:
        return model_create(spec);
    }
}

static const char *withdraw_admission(struct history *history) {
    struct model *model = history->model;
    switch (pick(history, 4)) {
    case 0:
        json_release(&model->workload);
        return "the Workload deleted";
    case 1:
        model->has_pod_group = false;
        return "the PodGroup deleted";
    default:
        model_evict_workload(model, "Preempted");
        return "Kueue preempts";
    }
}

// Ranks whose peer has vanished crash at once.
static void echo(struct history *history, size_t victim) {
    for (size_t place = 0; place < MODEL_PODS; place++)
        if (place != victim && pick(history, 4) > 0)
            model_exit(history->model, place, (struct ending){.exit_code = 1});
}

static void set_suspend(struct model *model, bool suspend) {
    if (model->job_was_deleted || model->job.suspend == suspend)
        return;
    model_change_job(model);
    model->job.suspend = suspend;
    model->job.generation++;
}

static const char *inject_fault(struct history *history) {
    struct model *model = history->model;
    size_t place = pick(history, 5) ? pick(history, model_trainers(model)) : pick(history, MODEL_PODS);
    struct pod_process *process = &model->processes[place];
    bool was_running = process->is_running;
    if (model->job.status.attempt > 0 && (model->workload || model->has_pod_group) && pick(history, 3) == 0)
        return withdraw_admission(history);
    switch (pick(history, 8)) {
    case 0:
        history->own_failures += was_running;
        model_exit(model, place, (struct ending){.exit_code = 3, .process_killed = pick(history, 4) == 0});
        break;
    case 1:
        model_kill_node(model, place);
        break;
    case 2:
        model_remove_pod(model, place);
        break;
    case 3:
        model_delete_pod(model, place, "EvictionByEvictionAPI");
        model_advance_pod(model, place);
        break;
    case 4:
        set_suspend(model, !model->job.suspend);
        return "suspend toggled";
    case 5:
        for (size_t i = 0; i < MODEL_SETS; i++)
            model->sets[i].exists &= pick(history, 3) > 0;
        return "sets deleted";
    case 6:
        history->lost_helpers += model->pods[place].is_up;
        process->is_unreachable |= model->pods[place].is_up;
        return "a helper cut off for good";
    default:
        model_restart_operator(model);
        return "operator restarted";
    }
    if (was_running && !process->is_running)
        echo(history, place);
    return "a pod struck";
}

static const char *delete_job(struct history *history) {
    static const char *const words[] = {"deleted", "deleted in foreground", "deleted, orphaning"};
    enum propagation propagation = pick(history, COUNT_OF(words));
    model_delete_job(history->model, propagation);
    return words[propagation];
}

static void send_calls(struct history *history) {
    FOR_EACH (call, history->model->calls) {
        call->sent = history->model->now;
        size_t fortune = pick(history, 12);
        if (fortune < 2)
            history->old_calls[history->old_call_count++ % OLD_CALLS] = *call;
        if (fortune > 0)
            model_deliver(history->model, call, fortune == 2);
    }
}

static void reconcile(struct history *history) {
    struct model *model = history->model;
    // The verdict is one write among many, and the one that matters most.
    size_t fortune =
        history->job_lags ? pick(history, model->job.status.controller.outcome ? 4 : 16) : SIZE_MAX;
    model->next_status_write = fortune > 2 ? IS_ANSWERED : fortune > 0 ? LOSES_REPLY : LOSES_REQUEST;
    size_t lag = model->older_jobs.count;
    model_reconcile(model, pick(history, 6) ? INT_MAX : 1 + (int)pick(history, 3));
    // What lost a reply may have cut the watch too.
    if (model->older_jobs.count > lag && pick(history, 2))
        history->stalled_steps = (int)pick(history, STEPS_AFTER_END);
}

static const char *take_step(struct history *history) {
    struct model *model = history->model;
    history->stalled_steps -= history->stalled_steps > 0;
    size_t roll = pick(history, 100);
    model->now += 1 + (int64_t)pick(history, roll % 25 == 0 ? 30000 : 40);
    if (roll < 20) {
        reconcile(history);
        return "plan";
    }
    if (roll < 42) {
        send_calls(history);
        return "calls";
    }
    if (roll < 68) {
        for (size_t place = 0; place < MODEL_PODS; place++)
            if (pick(history, 5))
                model_advance_pod(model, place);
        if (pick(history, 3) == 0)
            model_collect(model);
        model_admit_workload(model);
        model->extras.queue_answer.is_granted = pick(history, 4) > 0;
        return "pods advance";
    }
    if (roll < 90) {
        (roll < 80 ? model_refresh_pods : model_refresh_sets)(model);
        if (roll % 2)
            model_refresh_workload(model);
        if (!history->job_lags || (roll % 3 == 0 && history->stalled_steps == 0))
            model_refresh_job(model, 1 + pick(history, 2));
        return "a cache catches up";
    }
    if (roll < 92 && history->old_call_count > 0) {
        struct model_call *call =
            &history->old_calls[pick(history, LESSER(history->old_call_count, OLD_CALLS))];
        call->sent = 0; // its reply goes nowhere
        model_deliver(model, call, true);
        return "an old call arrives";
    }
    if (roll < 93) {
        model_save(model, pick(history, model_trainers(model)), pick(history, 3) == 0);
        return "a checkpoint is saved";
    }
    if (roll < 95) {
        model_exit(model, pick(history, model_trainers(model)), (struct ending){0});
        return "a command succeeds";
    }
    return inject_fault(history);
}

static bool is_deleted(const struct model *model) {
    return model->job_was_deleted || model->job.meta.deletion_time;
}

static bool has_ended(const struct model *model) {
    return job_is_finished(&model->job) || is_deleted(model);
}

// Only an echo exits with 1.
static void check_blame(struct model *model) {
    if (model->job.status.failure.exit_code == 1)
        model_violate(model, "an echo was blamed");
}

// Once the operator has caught up.
static void check_protection(struct model *model) {
    for (size_t place = 0; place < model_trainers(model); place++) {
        const struct pod_object *pod = &model->pods[place];
        if (!pod->exists || pod->deletion_time || is_deleted(model))
            continue;
        if (model->processes[place].is_running && pod->is_unprotected)
            model_violate(model, "a command ran in a pod that an autoscaler may evict");
        if (job_is_finished(&model->job) && model->sets[0].exists && !pod->is_unprotected)
            model_violate(model, "a held pod kept its node from an autoscaler");
    }
}

static void check_verdict(struct history *history) {
    struct model *model = history->model;
    const struct job_status *status = &model->job.status;
    bool has_failed = text_equal(status->phase, PHASE_FAILED);
    if (!job_is_finished(&model->job) && !is_deleted(model))
        model_violate(model, "the job never settled");
    if (status->restarts + has_failed + model->rejections > history->own_failures)
        model_violate(model, "a disruption was charged to the job");
    if (has_failed && status->restarts != model->job.backoff_limit)
        model_violate(model, "the job failed with restarts to spare");
}

// Only a Service, policy or claim that its deleter chose to orphan may stay.
static void check_leftovers(struct model *model) {
    if (is_deleted(model) && !model->job_was_deleted)
        model_violate(model, "the deletion never ended");
    if (model->has_pod_group ||
        (model->workload && !text_starts_with(model_workload_condition(model, "Finished"), "True")))
        model_violate(model, "the job kept its PodGroup or its quota");
    for (size_t place = 0; place < MODEL_PODS; place++)
        if (model->pods[place].exists || model->sets[place % MODEL_SETS].exists)
            model_violate(model, "a pod or its set outlived the job");
    for (size_t i = 0; i < (is_deleted(model) ? COUNT_OF(model->has_child) : 2); i++)
        if (model->has_child[i] && !model->child_is_orphaned[i])
            model_violate(model, "a Service, policy or claim outlived the job");
}

static bool run_history(uint64_t seed, bool is_traced, struct totals *totals) {
    struct history history = {.seed = seed};
    autofree char *spec = random_spec(&history);
    automodel *model = history.model = random_model(&history, spec);
    model->config.max_disruptions = MODEL_ATTEMPTS;
    model->collector_is_blind = seed % 8 == 0;
    // That of an earlier release ends just as nodeLostSeconds does.
    model->toleration_seconds = seed % 3 ? 300 : 60;
    for (size_t place = 0; place < MODEL_PODS; place++)
        model->clock_skews[place] = (int64_t)pick(&history, SECONDS(600)) - SECONDS(300);
    // Most begin from a generation that is on trial.
    if (seed % 4 > 0)
        model->generations =
            (struct model_generations){.is_kept = true, .last = 2, .head = 2, .confirmed = 1};
    history.job_lags = pick(&history, 2);
    size_t deletion_step = pick(&history, 4) == 0 ? pick(&history, STEPS) : SIZE_MAX;
    for (size_t step = 0, steps = STEPS; step < steps && !model->violation; step++) {
        const char *what = step == deletion_step ? delete_job(&history) : take_step(&history);
        check_blame(model);
        if (has_ended(model))
            steps = LESSER(steps, step + STEPS_AFTER_END);
        if (is_traced) {
            autojson *status = record_write(&job_status_type, &model->job.status);
            print_message("%3zu %-22s %zu behind %s\n", step, what, model->older_jobs.count,
                          json_render(status));
        }
    }
    // The cluster's faults end. Some jobs fail a few times more, and whatever runs after that succeeds.
    set_suspend(model, false);
    model->next_status_write = IS_ANSWERED;
    model->extras.queue_answer.is_granted = true;
    for (size_t failures = seed % 5 ? 0 : 1 + pick(&history, 3); failures > 0; failures--) {
        model_run(model, 5);
        check_protection(model);
        model_exit_all(model, 3);
        history.own_failures++;
    }
    for (int round = 0; round < 4 + history.lost_helpers && !has_ended(model); round++) {
        model_exit_all(model, 0);
        model_run(model, history.lost_helpers ? 4000 : 400);
        check_blame(model);
    }
    model_run(model, 400);
    check_verdict(&history);
    check_leftovers(model);
    totals->attempts += (int)model->job.status.attempt;
    totals->restarts += (int)model->job.status.restarts;
    totals->disruptions += (int)model->job.status.disruptions;
    totals->conflicts += model->conflicts;
    totals->stale_actions += model->stale_actions;
    totals->deletions += model->job_was_deleted;
    totals->orphan_actions += model->orphan_actions;
    totals->rejections += model->rejections;
    totals->reinstatements += model->job.status.controller.spared_generation > 0;
    totals->incomplete_results += *model_warning(model, REASON_RESULTS_INCOMPLETE) != '\0';
    totals->lost_helpers += history.lost_helpers;
    totals->pod_patches += model->pods_patched;
    if (model->violation)
        print_error("FFDL_SEED=%lu: %s (%s); the job is %s %s\n", (unsigned long)seed, model->violation, spec,
                    model->job.status.phase, text_or(model->job.status.message, ""));
    return !model->violation;
}

static void every_history_keeps_the_promises(void **state) {
    struct totals totals = {0};
    int64_t seed;
    if (text_to_integer(getenv("FFDL_SEED"), &seed)) {
        assert_true(run_history((uint64_t)seed, true, &totals));
        return;
    }
    int64_t histories;
    if (!text_to_integer(getenv("FFDL_HISTORIES"), &histories))
        histories = HISTORIES;
    for (seed = 1; seed <= histories; seed++)
        assert_true(run_history((uint64_t)seed, false, &totals));
    print_message(
        "%d histories: %d attempts, %d restarts, %d disruptions, %d conflicts, %d actions on a stale job, "
        "%d deletions, %d actions on what those left, %d rejections, %d reinstatements, %d incomplete "
        "results, %d lost helpers, %d patches of pods\n",
        (int)histories, totals.attempts, totals.restarts, totals.disruptions, totals.conflicts,
        totals.stale_actions, totals.deletions, totals.orphan_actions, totals.rejections,
        totals.reinstatements, totals.incomplete_results, totals.lost_helpers, totals.pod_patches);
    // Histories in which little happens would prove little.
    assert_true(totals.restarts > histories / 50 && totals.disruptions > histories / 5);
    assert_true(totals.conflicts > histories && totals.stale_actions > histories / 10);
    assert_true(totals.deletions > histories / 10 && totals.orphan_actions > histories / 50);
    assert_true(totals.rejections > histories / 100 && totals.reinstatements > histories / 200);
    assert_true(totals.incomplete_results > histories / 1000);
    assert_true(totals.lost_helpers > histories / 10 && totals.pod_patches > histories / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_history_keeps_the_promises)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
