// What strikes a job. Each gives its words for the trace.
#include "history.h"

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

void set_suspend(struct model *model, bool suspend) {
    if (model->job_was_deleted || model->job.suspend == suspend)
        return;
    model_change_job(model, NULL);
    model->job.suspend = suspend;
    model->job.generation++;
}

size_t pick_trainer(struct history *history, const struct model *model) {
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

const char *inject_fault(struct history *history, struct job_history *job) {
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
        crash_operator(history);
        return "operator restarted";
    }
    if (was_running && !process->is_running)
        echo(history, model, slot);
    return "a pod struck";
}

const char *delete_job(struct history *history, struct model *model) {
    static const char *const words[] = {"deleted", "deleted in foreground", "deleted, orphaning"};
    enum propagation propagation = pick(history, COUNT_OF(words));
    model_delete_job(model, propagation);
    return words[propagation];
}
