// The model's StatefulSet controller, scheduler, taint-eviction controller and kubelets.
#include "model.h"

#include <stdio.h>
#include <string.h>

#define NODE_NOTICE SECONDS(50)
#define TAINT_DELAY 500

static const struct group *group_at(const struct model *model, size_t slot, int *ordinal) {
    *ordinal = 0;
    if (slot >= LOAD_POD)
        return slot == LOAD_POD ? &model->job.load_group : &model->job.store_group;
    FOR_EACH (group, model->job.groups) {
        *ordinal = (int)slot;
        if (slot < model_slots_of(model, group))
            return group;
        slot -= model_slots_of(model, group);
    }
    return NULL;
}

static const struct set_object *set_of(const struct model *model, const struct group *group) {
    for (size_t i = 0; i < MODEL_SETS; i++)
        if (model->sets[i].exists && model->sets[i].group == group)
            return &model->sets[i];
    return NULL;
}

void model_delete_pod(struct model *model, size_t slot, const char *disruption) {
    struct pod_object *pod = &model->pods[slot];
    if (!pod->exists || pod->deletion_time)
        return;
    pod->deletion_time = model->cluster->now + SECONDS(60);
    pod->disruption = disruption;
    model->cluster->activity++;
}

static void end_processes(struct model *model, struct pod_process *process) {
    model->was_cut_short[process->agent.status.attempt % MODEL_ATTEMPTS] |= process->is_running;
    model->cluster->activity++;
    helper_state_clear(&process->helper);
}

void model_remove_pod(struct model *model, size_t slot) {
    end_processes(model, &model->processes[slot]);
    if (text_equal(model->evictions[slot].pod_uid, model->pods[slot].uid))
        model->evictions[slot] = (struct eviction){0};
    model->pods[slot] = (struct pod_object){0};
    model->processes[slot] = (struct pod_process){0};
}

void model_kill_node(struct model *model, size_t slot) {
    struct pod_process *process = &model->processes[slot];
    if (!model->pods[slot].is_up || process->node_is_dead)
        return;
    end_processes(model, process);
    *process = (struct pod_process){
        .node_is_dead = true, .is_unreachable = true, .last_output = model->cluster->now};
}

static void create_pod(struct model *model, size_t slot, const struct set_object *set, int ordinal) {
    struct pod_object *pod = &model->pods[slot];
    *pod = (struct pod_object){.exists = true,
                               .created = model->cluster->now / 1000 * 1000,
                               .toleration_seconds = model->toleration_seconds,
                               .avoidance = set->avoidance,
                               .queue_use = set->queue_use};
    snprintf(pod->name, sizeof pod->name, "%s-%d", set->group->name, ordinal);
    snprintf(pod->uid, sizeof pod->uid, "pod-%d", (int)++model->serial);
    memcpy(pod->set_uid, set->uid, sizeof pod->set_uid);
    model->cluster->activity++;
}

// A dead node is replaced once its pods are gone.
static bool has_room(struct cluster *cluster, size_t node, int64_t gpus) {
    bool has_pods = false;
    FOR_EACH (model, cluster->jobs) {
        for (const struct pod_object *pod = (*model)->pods; pod < (*model)->pods + MODEL_PODS; pod++) {
            bool is_there = pod->scheduled_time && pod->node == node;
            has_pods |= is_there;
            gpus += is_there ? pod->gpus : 0;
        }
    }
    cluster->nodes[node].is_dead &= has_pods;
    return !cluster->nodes[node].is_dead && gpus <= cluster->nodes[node].gpus;
}

static bool place(struct cluster *cluster, struct pod_object *pod, int64_t gpus, unsigned ruled_out) {
    for (size_t tries = 0; tries < cluster->node_count; tries++) {
        size_t node = cluster->next_node++ % cluster->node_count;
        if (!(ruled_out >> node & 1) && !cluster->nodes[node].is_tainted && has_room(cluster, node, gpus)) {
            pod->node = node;
            pod->gpus = gpus;
            pod->scheduled_time = cluster->now / 1000 * 1000;
            return true;
        }
    }
    return false;
}

static void schedule(struct cluster *cluster, struct pod_object *pod, int64_t gpus) {
    unsigned barred = pod->avoidance.barred, shunned = pod->avoidance.shunned;
    if (place(cluster, pod, gpus, barred | shunned) || (shunned && place(cluster, pod, gpus, barred)))
        return;
    pod->unschedulable = barred + 1 == 1U << cluster->node_count
                             ? "No node matched Pod's node affinity/selector."
                             : "Insufficient nvidia.com/gpu.";
}

static void start_pod(struct model *model, size_t slot, const struct group *group) {
    struct pod_object *pod = &model->pods[slot];
    const struct pod_object *fate = &model->fate[slot];
    pod->unschedulable = fate->unschedulable;
    if (!text_equal(pod->scale_up.reason, fate->scale_up.reason)) {
        pod->scale_up = fate->scale_up;
        pod->scale_up.time = model->cluster->now;
    }
    pod->nominated_node = fate->nominated_node;
    pod->has_provisioning = fate->has_provisioning;
    if (!pod->unschedulable && !pod->scheduled_time && !model->scheduler_is_idle)
        schedule(model->cluster, pod, group->gpus);
    pod->waiting_reason = fate->waiting_reason;
    pod->waiting_message = fate->waiting_message;
    pod->is_up = pod->scheduled_time && !pod->waiting_reason;
    model->cluster->activity += pod->is_up;
    if (pod->is_up)
        model_start_helper(model, slot);
}

// As Kubernetes' controller does, this deletes whichever pod has the name when the time is up.
static void evict_for_taint(struct model *model, size_t slot) {
    struct eviction *eviction = &model->evictions[slot];
    struct pod_object *pod = &model->pods[slot];
    if (!eviction->time && pod->node_silent_since && pod->toleration_seconds &&
        !text_equal(pod->disruption, "DeletionByTaintManager")) {
        eviction->time = pod->node_silent_since + SECONDS(pod->toleration_seconds) + TAINT_DELAY;
        memcpy(eviction->pod_uid, pod->uid, sizeof eviction->pod_uid);
    }
    if (!eviction->time || model->cluster->now < eviction->time)
        return;
    if (pod->exists && !text_equal(eviction->pod_uid, pod->uid))
        model_violate(model, "a replacement was evicted for the node of the pod before it");
    model_delete_pod(model, slot, NULL);
    pod->disruption = pod->exists ? "DeletionByTaintManager" : NULL;
    *eviction = (struct eviction){0};
}

static bool is_killed(const struct model *model, size_t slot) {
    int64_t grace_end = model->pods[slot].deletion_time;
    return grace_end && model->cluster->now >= grace_end && !model->processes[slot].hangs;
}

void model_advance_pod(struct model *model, size_t slot) {
    evict_for_taint(model, slot);
    int ordinal;
    const struct group *group = group_at(model, slot, &ordinal);
    const struct set_object *set = set_of(model, group);
    struct pod_object *pod = &model->pods[slot];
    struct pod_process *process = &model->processes[slot];
    if (!pod->exists) {
        if (set && ordinal < set->replicas && !model->refused_with && !model->sets_are_idle)
            create_pod(model, slot, set, ordinal);
    } else if (!pod->deletion_time && !model->collector_is_blind && *pod->set_uid &&
               (!set || !text_equal(set->uid, pod->set_uid))) {
        model_delete_pod(model, slot, NULL);
    } else if (!pod->deletion_time && set && text_equal(set->uid, pod->set_uid) && ordinal >= set->replicas) {
        model_delete_pod(model, slot, NULL);
    } else if (process->node_is_dead) {
        if (!pod->node_silent_since && model->cluster->now >= process->last_output + NODE_NOTICE)
            pod->node_silent_since = model->cluster->now / 1000 * 1000;
    } else if (!pod->is_up && !pod->deletion_time && !pod->is_terminal) {
        start_pod(model, slot, group);
    } else if (!pod->is_up || model_advance_helper(model, slot) || is_killed(model, slot)) {
        model_remove_pod(model, slot);
    }
}
