// Seeded histories of faults against the real steps of the operator and the helper. To replay one:
// FFDL_SEED=123 test_simulation_histories
#include "histories/history.h"

#include <stdio.h>
#include <stdlib.h>

#define HISTORIES 2000
#define OF_RANKS 10 // one history in so many is long, and of jobs that have ranks and seldom end

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

// ASan's defaults are slow here. Nothing outlives its history.
// For whole stacks of allocations, replay with ASAN_OPTIONS=malloc_context_size=30.
const char *__asan_default_options(void) {
    return "quarantine_size_mb=1:thread_local_quarantine_size_kb=64:malloc_context_size=2";
}
#endif

// ---- A step of a history

static const char *take_step(struct history *history, struct job_history *job) {
    struct model *model = job->model;
    job->stalled_steps -= job->stalled_steps > 0;
    if (job->deletion_step-- == 0)
        return delete_job(history, model);
    size_t roll = pick(history, 100);
    history->cluster->now += 1 + (int64_t)pick(history, roll % 25 == 0 ? 30000 / history->job_count : 40);
    if (roll < 22)
        return reconcile_with_faults(history, job);
    if (roll < 42) {
        advance_calls(history, model);
        return "calls";
    }
    if (roll < 68) {
        for (size_t slot = 0; slot < MODEL_PODS; slot++)
            for (size_t moves = pick(history, 4); moves > 0; moves--)
                model_advance_pod(model, slot);
        if (pick(history, 3) == 0)
            model_collect(model);
        model->kueue_pods = model->job.has_ranks ? (int64_t)pick(history, 4) : 0;
        model_admit_workload(model);
        return "pods advance";
    }
    if (roll < 90) {
        (roll < 80 ? model_refresh_pods : model_refresh_sets)(model);
        if (roll % 2)
            model_refresh_workload(model);
        if (!job->lags || (roll % 3 == 0 && job->stalled_steps == 0))
            model_refresh_job(model, 1 + pick(history, 2));
        return "a cache catches up";
    }
    if (roll < 92 && history->old_call_count > 0) {
        const struct old_call *call =
            &history->old_calls[pick(history, LESSER(history->old_call_count, OLD_CALLS))];
        if (model_reaches(call->model, call->slot, call->pod_uid))
            model_take_order(call->model, call->slot, &call->order);
        return "an old call arrives";
    }
    if (roll < 93 || (history->is_of_ranks && roll < 98 && pick(history, 50) > 0)) {
        if (model->job.results_origin == RESULTS_CLAIM)
            model_set_server(model, pick(history, 4) > 0, NULL, false);
        model_save(model, pick_trainer(history, model), pick(history, 3) == 0);
        return "a checkpoint is saved";
    }
    if (roll < 95) {
        model_exit(model, pick_trainer(history, model), (struct ending){0});
        return "a command succeeds";
    }
    // Or few jobs would get as far as an attempt.
    return job_is_in_attempt(&model->job) || pick(history, 2) ? inject_fault(history, job) : "nothing";
}

// ---- A history

// Each pod as "UID@node", and what is the matter with it.
static void trace(const struct model *model, const char *what) {
    printf("%s %-22s %zu behind, %zu in flight;", model->job.meta.name, what, model->older_jobs.count,
           model->requests.count);
    for (size_t slot = 0; slot < MODEL_PODS; slot++) {
        const struct pod_object *pod = &model->pods[slot];
        const struct pod_process *process = &model->processes[slot];
        if (pod->exists)
            printf(" %s@%s%s%s%s", pod->uid, pod->scheduled_time ? model->cluster->nodes[pod->node].name : "",
                   process->is_running ? ",running" : "",
                   process->node_is_dead     ? ",dead"
                   : process->is_unreachable ? ",cut-off"
                                             : "",
                   pod->deletion_time ? ",deleted" : "");
    }
    printf("\n");
}

// A job that waits in a queue, or for nodes, goes on for longer, so that it meets faults of its own.
static void run_with_faults(struct history *history) {
    size_t active = history->job_count;
    while (active > 0 && !history->cluster->violation) {
        struct job_history *job = &history->jobs[pick(history, history->job_count)];
        if (job->steps_left == 0 || (!job->model && history->cluster->jobs.count > 0 && pick(history, 40)))
            continue;
        if (!job->model)
            apply_job(history, job);
        const char *what = take_step(history, job);
        check_blame(job->model);
        check_avoided_nodes(history, job->model);
        if (history->cluster->is_traced)
            trace(job->model, what);
        bool is_in_queue = text_equal(job->model->job.status.reason, "WaitingInQueue");
        bool lacks_nodes = text_equal(job->model->job.status.reason, "Unschedulable");
        history->totals->waits_in_queue += is_in_queue;
        history->totals->waits_for_nodes += lacks_nodes;
        if (has_ended(job->model))
            job->steps_left = LESSER(job->steps_left, STEPS_AFTER_END);
        if (!(is_in_queue || lacks_nodes) || pick(history, 2))
            active -= --job->steps_left == 0;
    }
}

// The cluster's faults end. Some jobs fail a few times more, and whatever runs after that succeeds.
static void settle(struct history *history) {
    struct job_history *first = history->jobs, *end = first + history->job_count;
    int lost_helpers = 0;
    for (struct model_node *node = history->cluster->nodes; node < history->cluster->nodes + MODEL_NODES;
         node++) {
        node->signal = (struct node_signal){0};
        node->is_tainted = false;
    }
    for (struct job_history *job = first; job < end; job++) {
        set_suspend(job->model, false);
        job->model->kueue_pods = 0;
        model_set_server(job->model, true, NULL, false);
        lost_helpers += job->lost_helpers;
    }
    for (struct job_history *job = first; job < end; job++) {
        for (size_t failures = pick(history, 5) ? 0 : 1 + pick(history, 3); failures > 0; failures--) {
            model_run(job->model, 5);
            check_protection(job->model);
            model_exit_all(job->model, 3);
            job->own_failures++;
        }
    }
    bool is_settled = false;
    for (int rounds = 4 * (int)history->job_count + lost_helpers; rounds > 0 && !is_settled; rounds--) {
        for (struct job_history *job = first; job < end; job++)
            model_exit_all(job->model, 0);
        model_run(first->model, lost_helpers ? 4000 : history->faulty_node ? 1200 : 400);
        is_settled = true;
        for (struct job_history *job = first; job < end; job++) {
            check_blame(job->model);
            is_settled &= has_ended(job->model);
        }
    }
    model_run(first->model, 400);
    for (struct job_history *job = first; job < end; job++) {
        check_verdict(job);
        check_leftovers(job->model);
    }
}

static void count(struct totals *totals, const struct job_history *job) {
    const struct model *model = job->model;
    totals->jobs++;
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
    totals->lost_helpers += job->lost_helpers;
    totals->avoided_nodes += (int)model->job.status.avoided_nodes.count;
    totals->grants += model->job.status.controller.claim.is_granted;
    totals->shrinks += model->shrinks;
    totals->growths += model->growths;
    totals->takeovers += model->takeovers;
    totals->pod_patches += model->pods_patched;
}

static bool run_history(uint64_t seed, bool is_traced, struct totals *totals) {
    struct history history = {.seed = seed, .is_of_ranks = seed % OF_RANKS == 0, .totals = totals};
    create_cluster(&history);
    CLEANUP(cluster_free) struct cluster *cluster = history.cluster;
    history.job_count = 1 + pick(&history, history.is_of_ranks ? 2 : MOST_JOBS);
    for (size_t i = 0; i < history.job_count; i++)
        history.jobs[i].steps_left = history.is_of_ranks ? 8 * STEPS : STEPS;
    cluster->is_traced = is_traced;
    run_with_faults(&history);
    for (size_t i = 0; i < OLD_CALLS; i++)
        record_clear(&order_type, &history.old_calls[i].order);
    if (!cluster->violation)
        settle(&history);
    if (cluster->violation) {
        const struct job *job = &cluster->violated_job->job;
        print_error("FFDL_SEED=%lu: %s; %s is %s %s (%s)\n", (unsigned long)seed, cluster->violation,
                    job->meta.name, text_or(job->status.phase, "new"), text_or(job->status.message, ""),
                    job->spec);
        return false;
    }
    for (size_t i = 0; i < history.job_count; i++)
        count(totals, &history.jobs[i]);
    return true;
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
    // Histories in which little happens would prove little.
    const struct {
        const char *what;
        int count;
        int least_in_1000_jobs;
    } tallies[] = {{"attempts", totals.attempts, 1000},
                   {"restarts", totals.restarts, 20},
                   {"disruptions", totals.disruptions, 200},
                   {"conflicts", totals.conflicts, 1000},
                   {"actions on a stale job", totals.stale_actions, 50},
                   {"deletions", totals.deletions, 100},
                   {"actions on what those left", totals.orphan_actions, 20},
                   {"rejections", totals.rejections, 10},
                   {"reinstatements", totals.reinstatements, 5},
                   {"incomplete results", totals.incomplete_results, 1},
                   {"lost helpers", totals.lost_helpers, 100},
                   {"avoided nodes", totals.avoided_nodes, 50},
                   {"grants of the results claim", totals.grants, 20},
                   {"restarts with fewer learners", totals.shrinks, 10},
                   {"growths at a checkpoint", totals.growths, 10},
                   {"ranks that passed to another pod", totals.takeovers, 10},
                   {"patches of pods", totals.pod_patches, 100},
                   {"crashes with requests in flight", totals.crashes, 200},
                   {"steps in a queue", totals.waits_in_queue, 5000},
                   {"steps with too few nodes", totals.waits_for_nodes, 5000},
                   {"deaths of a node with several jobs", totals.shared_node_deaths, 50}};
    print_message("%d histories of %d jobs\n", (int)histories, totals.jobs);
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        print_message("%7d %s\n", tallies[i].count, tallies[i].what);
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        assert_true(tallies[i].count * INT64_C(1000) > (int64_t)tallies[i].least_in_1000_jobs * totals.jobs);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_history_keeps_the_promises)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
