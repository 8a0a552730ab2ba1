// Seeded histories of faults against the real steps of the operator and the helper. To replay one:
// FFDL_SEED=123 test_simulation_histories
#include "model.h"

#include <ffdl/job/nodes.h>

#include <stdio.h>
#include <stdlib.h>

#define HISTORIES 2000
#define MOST_JOBS 4
#define STEPS 400          // of each job
#define STEPS_AFTER_END 60 // its verdict or its deletion
#define OF_RANKS 10        // one history in so many is long, and of jobs that have ranks and seldom end
#define OLD_CALLS 16
#define QUEUE(limits) "defaultQueue: main, queues: {main: {" limits "}}"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

// ASan's defaults are slow here. Nothing outlives its history.
// For whole stacks of allocations, replay with ASAN_OPTIONS=malloc_context_size=30.
const char *__asan_default_options(void) {
    return "quarantine_size_mb=1:thread_local_quarantine_size_kb=64:malloc_context_size=2";
}
#endif

// In the network, or with a deposed leader. Its reply goes nowhere.
struct old_call {
    struct model *model;
    size_t slot;
    char pod_uid[16];
    struct order order;
};

// One job's part in a history.
struct job_history {
    struct model *model; // NULL until it is applied
    int steps_left;
    int deletion_step; // counted down to, or -1
    int own_failures;
    int lost_helpers;
    bool lags;         // its watch is slow, and its requests get lost
    int stalled_steps; // for which that watch brings nothing
};

// Over all histories.
struct totals {
    int jobs;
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
    int grants;  // of the results claim
    int crashes; // with requests in flight
    int waits_in_queue;
    int waits_for_nodes;
    int shared_node_deaths;
    int avoided_nodes;
    int shrinks, growths, takeovers;
};

struct history {
    uint64_t seed;
    bool is_of_ranks;
    struct cluster *cluster;
    const char *labels;
    struct job_history jobs[MOST_JOBS];
    size_t job_count;
    struct old_call old_calls[OLD_CALLS];
    size_t old_call_count;
    struct model_node *faulty_node; // whose GPUs fail now and then
    unsigned signalled_nodes;       // a bit for each that has ever had a signal
    struct totals *totals;
};

static size_t pick(struct history *history, size_t bound) {
    return random_below(&history->seed, bound);
}

// ---- The cluster and its jobs

static void create_cluster(struct history *history) {
    static const char *const values[] = {MODEL_KUEUE,
                                         MODEL_KUEUE ", coscheduling: {enabled: true}",
                                         QUEUE("gpus: 4") ", volcano: {enabled: true}",
                                         QUEUE("gpus: 3"),
                                         QUEUE("jobs: 2, gpus: 5"),
                                         "",
                                         "",
                                         ""};
    size_t choice = pick(history, COUNT_OF(values));
    struct cluster *cluster = history->cluster = cluster_create(values[choice]);
    history->labels = choice < 2 ? MODEL_KUEUE_LABEL : "";
    cluster->config.max_disruptions = MODEL_ATTEMPTS;
    cluster->runs_admit = true;
    cluster_set_nodes(cluster, 2 + pick(history, MODEL_NODES - 1), 2);
    for (size_t i = 0; i < cluster->node_count; i++)
        cluster->nodes[i].clock_skew = (int64_t)pick(history, SECONDS(600)) - SECONDS(300);
}

static char *random_spec(struct history *history) {
    static const char *const storage[] = {
        "results: {pvc: {claimName: models}}",
        "results: {s3: {bucket: models, secretName: keys}}",
        "results: {s3: {bucket: models, secretName: keys}}, workspace: {size: 1Gi}",
        "results: {}",
        "workspace: {size: 1Gi}",
    };
    static const char *const extras[] = {"", "completeOn: Leader", "roles: [{name: ps, replicas: 1}]",
                                         "holdOnFailureSeconds: 30"};
    size_t learners = 1 + pick(history, 3);
    size_t backoff_limit = history->is_of_ranks ? 10 : pick(history, 3);
    const char *results = storage[pick(history, COUNT_OF(storage))];
    const char *extra = extras[pick(history, COUNT_OF(extras))];
    // An elastic job may ask for more than any queue or cluster here has.
    static const char *const sizes[] = {"learners: 4, minLearners: 1",
                                        "learners: 3, minLearners: 2, spares: 1",
                                        "learners: 4, minLearners: 1, learnersMultipleOf: 2"};
    bool is_elastic = (history->is_of_ranks ? pick(history, 4) > 0 : pick(history, 8) == 0) &&
                      !text_starts_with(extra, "roles");
    autofree char *size = is_elastic ? text_copy(sizes[pick(history, COUNT_OF(sizes))])
                                     : text_format("learners: %zu, spares: %d", learners,
                                                   history->is_of_ranks || pick(history, 8) == 0);
    return text_format("%s, resources: {gpus: 1}, backoffLimit: %zu, %s, %s", size, backoff_limit, results,
                       extra);
}

static void apply_job(struct history *history, struct job_history *job) {
    autofree char *spec = random_spec(history);
    autofree char *name = text_format("job%zu", history->cluster->jobs.count + 1);
    struct model *model = job->model = cluster_add_job(history->cluster, name, spec, history->labels);
    model->job.meta.created = history->cluster->now / 1000 * 1000;
    model->extras.priority.value = (int64_t)pick(history, 3);
    model->collector_is_blind = pick(history, 8) == 0;
    // That of an earlier release ends just as nodeLostSeconds does.
    model->toleration_seconds = pick(history, 3) ? 300 : 60;
    // Most begin from a generation that is on trial.
    if (pick(history, 4) > 0)
        model->generations =
            (struct model_generations){.is_kept = true, .last = 2, .head = 2, .confirmed = 1};
    job->lags = pick(history, 2);
    job->deletion_step = !history->is_of_ranks && pick(history, 4) == 0 ? (int)pick(history, STEPS) : -1;
}

// ---- The operator's requests and calls

static void keep_old_call(struct history *history, struct model *model, const struct model_call *call) {
    struct old_call *old = &history->old_calls[history->old_call_count++ % OLD_CALLS];
    record_clear(&order_type, &old->order);
    *old = (struct old_call){model, call->slot};
    snprintf(old->pod_uid, sizeof old->pod_uid, "%s", call->callee->pod_uid);
    struct order order = callee_order(call->callee);
    record_copy(&order_type, &old->order, &order);
}

static void advance_calls(struct history *history, struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++) {
        struct model_call *call = model_call_to(model, slot);
        if (!call)
            continue;
        size_t fortune = pick(history, 12);
        if (!call->is_in_flight && fortune < 2)
            keep_old_call(history, model, call);
        if (!call->is_in_flight)
            model_send_call(model, call, fortune == 0);
        if (fortune != 3) // the helper holds it
            model_make_reply(model, call);
        // Endings are ordered only to within a reply's time on its way, and an echo follows at once.
        bool is_slow = fortune == 4 && !call->reply.ending.time;
        if (fortune != 3 && !is_slow)
            model_end_call(model, call, fortune == 2);
    }
}

// Each request in flight lands or is lost, in any order, before the next operator lists.
static void crash(struct history *history) {
    FOR_EACH (each, history->cluster->jobs) {
        struct model *model = *each;
        history->totals->crashes += model->requests.count > 0;
        for (size_t tries = model->requests.count; tries > 0; tries--)
            model_land(model, &model->requests.items[pick(history, model->requests.count)]);
    }
    model_restart_operator(history->cluster->jobs.items[0]);
}

static void answer_request(struct history *history, struct job_history *job, size_t index) {
    struct model *model = job->model;
    // The verdict is one write among many, and the one that matters most.
    size_t fortune = job->lags ? pick(history, model->job.status.controller.outcome ? 4 : 16) : SIZE_MAX;
    model_answer(model, index, fortune > 2 ? IS_ANSWERED : fortune > 0 ? LOSES_REPLY : LOSES_REQUEST);
    // What lost a reply may have cut the watch too.
    if (fortune <= 2 && model->older_jobs.count > 0 && pick(history, 2))
        job->stalled_steps = (int)pick(history, STEPS_AFTER_END);
}

// Plans, unless requests are in flight. It may leave some for a later step.
static const char *reconcile(struct history *history, struct job_history *job) {
    struct model *model = job->model;
    if (pick(history, 2))
        cluster_admit(history->cluster);
    model_plan(model);
    while (model->requests.count > 0) {
        size_t index = pick(history, model->requests.count);
        size_t fortune = pick(history, 40);
        if (fortune == 0) {
            advance_calls(history, model);
            crash(history);
            return "operator crashes";
        }
        if (fortune < 5)
            return "requests in flight";
        if (fortune < 12)
            model_land(model, &model->requests.items[index]);
        else
            answer_request(history, job, index);
    }
    return "reconciled";
}

// ---- Faults

static const char *withdraw_admission(struct history *history, struct model *model) {
    switch (pick(history, 4)) {
    case 0:
        json_release(&model->workload);
        json_release(&model->other_workload);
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
static void echo(struct history *history, struct model *model, size_t victim) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (slot != victim && pick(history, 4) > 0)
            model_exit(model, slot, (struct ending){.exit_code = 1});
}

static void kill_node(struct history *history, size_t node) {
    int struck_jobs = 0;
    history->cluster->nodes[node].is_dead = history->cluster->nodes[node].has_died = true;
    FOR_EACH (each, history->cluster->jobs) {
        struct model *model = *each;
        size_t victim = MODEL_PODS;
        bool is_struck = false;
        for (size_t slot = 0; slot < MODEL_PODS; slot++) {
            if (!model->pods[slot].is_up || model->pods[slot].node != node)
                continue;
            victim = model->processes[slot].is_running ? slot : victim;
            model_kill_node(model, slot);
            is_struck = true;
        }
        if (victim < MODEL_PODS)
            echo(history, model, victim);
        struck_jobs += is_struck;
    }
    history->totals->shared_node_deaths += struck_jobs > 1;
}

// Its peers may be quicker to exit than the command that meets the fault.
static const char *fail_gpu(struct history *history, struct model *model, size_t victim) {
    struct model_node *node = &history->cluster->nodes[model->pods[victim].node];
    if (!model->processes[victim].is_running || (history->faulty_node && history->faulty_node != node))
        return "nothing";
    history->faulty_node = node;
    if (pick(history, 2))
        echo(history, model, victim);
    model_exit(model, victim, (struct ending){.exit_code = 4, .errors = ECC_ERROR});
    echo(history, model, victim);
    return "a GPU fails";
}

static const char *toggle_signal(struct history *history, size_t index) {
    struct model_node *node = &history->cluster->nodes[index];
    bool is_leaving = pick(history, 2);
    node->signal = node->signal.evidence
                       ? (struct node_signal){0}
                       : (struct node_signal){.is_leaving = is_leaving, .evidence = "a signal"};
    node->is_tainted = node->signal.is_leaving && pick(history, 2);
    history->signalled_nodes |= 1U << index;
    return "a node's signal toggled";
}

static void set_suspend(struct model *model, bool suspend) {
    if (model->job_was_deleted || model->job.suspend == suspend)
        return;
    model_change_job(model, NULL);
    model->job.suspend = suspend;
    model->job.generation++;
}

static size_t pick_trainer(struct history *history, const struct model *model) {
    return pick(history, model->job.is_elastic
                             ? (size_t)(model->job.groups.items->replicas + model->job.spares)
                             : model_trainers(model));
}

// Its command runs on meanwhile, and it may return just as it is given up.
static const char *toggle_partition(struct history *history, struct model *model, size_t slot) {
    struct pod_object *pod = &model->pods[slot];
    struct pod_process *process = &model->processes[slot];
    if (!pod->is_up || process->node_is_dead)
        return "nothing";
    history->cluster->nodes[pod->node].has_died = process->was_partitioned = true;
    process->is_unreachable = !pod->node_silent_since;
    pod->node_silent_since = process->is_unreachable ? history->cluster->now / 1000 * 1000 : 0;
    if (text_equal(model->evictions[slot].pod_uid, pod->uid))
        model->evictions[slot] = (struct eviction){0};
    return process->is_unreachable ? "a node is cut off" : "a node returns";
}

static const char *strike_ranks(struct history *history, struct model *model, size_t slot) {
    const struct job *job = &model->job;
    if (job->is_elastic && pick(history, 2)) {
        model_scale(model, LESSER(job->min_learners + job->learners_multiple * (int64_t)pick(history, 3), 4));
        return "scaled";
    }
    for (size_t other = 0; other < MODEL_PODS; other++)
        slot = model->pods[other].node_silent_since && !model->processes[other].node_is_dead ? other : slot;
    return toggle_partition(history, model, slot);
}

static const char *inject_fault(struct history *history, struct job_history *job) {
    struct model *model = job->model;
    size_t slot = pick(history, 5) ? pick_trainer(history, model) : pick(history, MODEL_PODS);
    if (model->job.has_ranks && pick(history, 3) == 0)
        return strike_ranks(history, model, slot);
    struct pod_process *process = &model->processes[slot];
    bool was_running = process->is_running;
    if (model->job.status.attempt > 0 && (model->workload || model->has_pod_group) && pick(history, 3) == 0)
        return withdraw_admission(history, model);
    if (pick(history, 5) == 0)
        return pick(history, 3) ? fail_gpu(history, model, slot)
                                : toggle_signal(history, model->pods[slot].node);
    switch (pick(history, 9)) {
    case 0:
        job->own_failures += was_running;
        model_exit(model, slot, (struct ending){.exit_code = 3, .process_killed = pick(history, 4) == 0});
        break;
    case 1:
        if (model->pods[slot].is_up)
            kill_node(history, model->pods[slot].node);
        return "a node dies";
    case 2:
        model_remove_pod(model, slot);
        break;
    case 3:
        model_delete_pod(model, slot, "EvictionByEvictionAPI");
        model_advance_pod(model, slot);
        break;
    case 4:
        set_suspend(model, !model->job.suspend);
        return "suspend toggled";
    case 5:
        for (size_t i = 0; i < MODEL_SETS; i++)
            model->sets[i].exists &= pick(history, 3) > 0;
        return "sets deleted";
    case 6:
        job->lost_helpers += model->pods[slot].is_up;
        process->is_unreachable |= model->pods[slot].is_up;
        return "a helper cut off for good";
    case 7:
        if (model->pods[slot].is_up && !process->node_is_dead)
            model_start_helper(model, slot);
        return "a helper restarts";
    default:
        crash(history);
        return "operator restarted";
    }
    if (was_running && !process->is_running)
        echo(history, model, slot);
    return "a pod struck";
}

static const char *delete_job(struct history *history, struct model *model) {
    static const char *const words[] = {"deleted", "deleted in foreground", "deleted, orphaning"};
    enum propagation propagation = pick(history, COUNT_OF(words));
    model_delete_job(model, propagation);
    return words[propagation];
}

// ---- A step of a history

static const char *take_step(struct history *history, struct job_history *job) {
    struct model *model = job->model;
    job->stalled_steps -= job->stalled_steps > 0;
    if (job->deletion_step-- == 0)
        return delete_job(history, model);
    size_t roll = pick(history, 100);
    history->cluster->now += 1 + (int64_t)pick(history, roll % 25 == 0 ? 30000 / history->job_count : 40);
    if (roll < 22)
        return reconcile(history, job);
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

// ---- Promises. The model checks more as things happen.

static bool is_deleted(const struct model *model) {
    return model->job_was_deleted || model->job.meta.deletion_time;
}

static bool has_ended(const struct model *model) {
    return job_is_finished(&model->job) || is_deleted(model);
}

static void check_blame(struct model *model) {
    if (model->job.status.failure.exit_code == 1) // only an echo exits with 1
        model_violate(model, "an echo was blamed");
    FOR_EACH (attempt, model->job.status.attempts)
        for (const struct model_node *node = model->cluster->nodes;
             node < model->cluster->nodes + MODEL_NODES; node++)
            if (!node->has_died && text_equal(attempt->reason, "NodeLost") && *node->name &&
                text_equal(attempt->node, node->name))
                model_violate(model, "a sound node was blamed");
}

// The job's own failures may make it suspect a node, and nothing more.
static void check_avoided_nodes(const struct history *history, struct model *model) {
    for (size_t i = 0; i < history->cluster->node_count; i++) {
        const struct model_node *node = &history->cluster->nodes[i];
        const struct avoided_node *avoided = find_avoided_node(&model->job.status, node->name);
        if (avoided && !text_equal(avoided->reason, REASON_NODE_SUSPECTED) &&
            (is_guess(avoided->reason) ? node != history->faulty_node : !(history->signalled_nodes >> i & 1)))
            model_violate(model, "a sound node was avoided");
    }
}

// Once the operator has caught up.
static void check_protection(struct model *model) {
    for (size_t slot = 0; slot < model_trainers(model); slot++) {
        const struct pod_object *pod = &model->pods[slot];
        if (!pod->exists || pod->deletion_time || is_deleted(model))
            continue;
        if (model->processes[slot].is_running && pod->is_unprotected)
            model_violate(model, "a command ran in a pod that an autoscaler may evict");
        if (job_is_finished(&model->job) && model->sets[0].exists && !pod->is_unprotected)
            model_violate(model, "a held pod kept its node from an autoscaler");
    }
}

static void check_verdict(const struct job_history *job) {
    struct model *model = job->model;
    const struct job_status *status = &model->job.status;
    bool has_failed = text_equal(status->phase, PHASE_FAILED);
    if (!job_is_finished(&model->job) && !is_deleted(model))
        model_violate(model, "the job never settled");
    if (status->restarts + has_failed + model->rejections > job->own_failures)
        model_violate(model, "a disruption was charged to the job");
    if (has_failed && status->restarts != model->job.backoff_limit)
        model_violate(model, "the job failed with restarts to spare");
}

// Only a Service, policy or claim that its deleter chose to orphan may stay.
static void check_leftovers(struct model *model) {
    if (is_deleted(model) && !model->job_was_deleted)
        model_violate(model, "the deletion never ended");
    if (model->has_pod_group || model->other_workload ||
        (model->workload && !text_starts_with(model_workload_condition(model, "Finished"), "True")))
        model_violate(model, "the job kept its PodGroup or its quota");
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->pods[slot].exists || model->sets[slot % MODEL_SETS].exists)
            model_violate(model, "a pod or its set outlived the job");
    for (size_t i = 0; i < (is_deleted(model) ? COUNT_OF(model->has_child) : 2); i++)
        if (model->has_child[i] && !model->child_is_orphaned[i])
            model_violate(model, "a Service, policy or claim outlived the job");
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
