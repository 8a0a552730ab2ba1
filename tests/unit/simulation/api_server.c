// What the model's API server does with the operator's requests, and the promises that they must keep.
#include "model.h"

#include <ffdl/job/manifests.h>
#include <ffdl/operator/requests.h>

#include <stdio.h>
#include <stdlib.h>

#define OK 200
#define FORBIDDEN 403
#define NOT_FOUND 404
#define CONFLICT 409

static struct avoidance avoidance_of(const struct model *model) {
    const struct controller_state *controller = &model->job.status.controller;
    struct avoidance avoidance = {0};
    for (size_t i = 0; i < model->cluster->node_count; i++) {
        avoidance.barred |= (unsigned)texts_contain(&controller->barred_nodes, model->cluster->nodes[i].name)
                            << i;
        avoidance.shunned |=
            (unsigned)texts_contain(&controller->shunned_nodes, model->cluster->nodes[i].name) << i;
    }
    autofree char *digest = digest_avoidance(controller);
    autofree char *barred_digest = digest_barred_nodes(controller);
    snprintf(avoidance.digest, sizeof avoidance.digest, "%s", text_or(digest, ""));
    snprintf(avoidance.barred_digest, sizeof avoidance.barred_digest, "%s", text_or(barred_digest, ""));
    return avoidance;
}

static int create_set(struct model *model, const struct request *request) {
    const char *name = request->name;
    const struct job *job = &model->job;
    const struct group *groups[MODEL_SETS] = {job->groups.items,
                                              job->groups.count > 1 ? job->groups.items + 1 : NULL,
                                              &job->load_group, &job->store_group};
    size_t slot = 0;
    while (slot < MODEL_SETS - 1 && !(groups[slot] && text_equal(groups[slot]->name, name)))
        slot++;
    struct set_object *set = &model->sets[slot];
    bool trains = slot < 2;
    if (trains && !job->status.controller.admission.is_granted)
        model_violate(model, "learners were created with no admission in the status");
    if (trains && model->workload && !json_at(model->workload, "status.admission"))
        model_violate(model, "learners were created with no quota from Kueue");
    if (set->exists)
        return CONFLICT;
    *set = (struct set_object){
        .exists = true, .group = groups[slot], .created = model->cluster->now / 1000 * 1000};
    set->replicas = request->patch ? json_integer_at(request->patch, "spec.replicas") : set->group->replicas;
    set->queue_use = queue_use_of(job, set->group);
    const struct queue_config *queue = config_queue(&model->cluster->config, set->queue_use.queue);
    set->queue_use.queue = queue ? queue->name : NULL;
    snprintf(set->uid, sizeof set->uid, "set-%d", (int)++model->serial);
    snprintf(set->digest, sizeof set->digest, "%s", job->template_digest);
    if (set->group != &job->store_group)
        set->avoidance = avoidance_of(model);
    return OK;
}

static void scale_set(struct model *model, struct set_object *set, int64_t replicas) {
    for (int64_t slot = replicas; slot < set->replicas; slot++)
        if (model->processes[slot].is_running && !model->pods[slot].deletion_time)
            model_violate(model, "a set was scaled down under a command");
    set->replicas = replicas;
}

static int change_set(struct model *model, const struct request *request) {
    for (struct set_object *set = model->sets; set < model->sets + MODEL_SETS; set++) {
        if (set->exists && text_equal(set->uid, request->uid)) {
            set->exists = request->verb != VERB_DELETE;
            if (request->action == STEER_SET)
                set->avoidance = avoidance_of(model);
            else if (request->action == SCALE_SET)
                scale_set(model, set, json_integer_at(request->patch, "spec.replicas"));
            else
                set->nudged = model->cluster->now;
            return OK;
        }
    }
    return NOT_FOUND;
}

static void patch_pod(struct model *model, size_t slot, enum action_kind kind) {
    struct pod_object *pod = &model->pods[slot];
    model->pods_patched++;
    if (kind != CANCEL_EVICTION) {
        pod->is_unprotected = kind == UNPROTECT_POD;
        return;
    }
    pod->toleration_seconds = 0;
    model->evictions[slot] = (struct eviction){0};
}

static void force_pod(struct model *model, size_t slot) {
    const struct pod_process *process = &model->processes[slot];
    if (process->is_running && !process->is_unreachable && !process->was_partitioned && !process->hangs)
        model_violate(model, "a pod that was training and answering was force-deleted");
    // A controller that finds the replacement before it has heard of the deletion keeps its timer.
    struct eviction eviction = model->evictions[slot];
    model_remove_pod(model, slot);
    // The operator waits only so long for its patch, and then takes that risk.
    if (!model->refuses_pod_patches && !model->has_lost_pod_patch)
        model->evictions[slot] = eviction;
}

static int change_pod(struct model *model, const struct request *request) {
    size_t slot = 0;
    while (slot < MODEL_PODS && !text_equal(model->pods[slot].uid, request->uid))
        slot++;
    if (slot == MODEL_PODS)
        return NOT_FOUND;
    if (request->verb == VERB_PATCH && model->refuses_pod_patches)
        return FORBIDDEN;
    model->pods_deleted += request->verb == VERB_DELETE;
    if (request->verb == VERB_PATCH)
        patch_pod(model, slot, request->action);
    else if (request->action == DELETE_POD)
        model_delete_pod(model, slot, NULL);
    else
        force_pod(model, slot);
    return OK;
}

static int create_or_delete(bool *exists, const struct request *request) {
    bool creates = request->verb == VERB_CREATE;
    if (*exists == creates)
        return creates ? CONFLICT : NOT_FOUND;
    *exists = creates;
    return OK;
}

static int apply(struct model *model, const struct request *request) {
    switch (request->kind) {
    case KIND_JOB:
        model_delete_job(model, IN_BACKGROUND);
        return OK;
    case KIND_SET:
        return request->verb == VERB_CREATE ? create_set(model, request) : change_set(model, request);
    case KIND_POD:
        return change_pod(model, request);
    case KIND_WORKLOAD:
        return model_write_workload(model, request) ? OK : CONFLICT;
    case KIND_POD_GROUP:
        model->pod_group_is_orphaned &= model->has_pod_group;
        model->gang_size = model->has_pod_group ? model->gang_size : gang_size(&model->job);
        return create_or_delete(&model->has_pod_group, request);
    case KIND_CLAIM_TEMPLATE:
        return create_or_delete(&model->has_claim_template, request);
    case KIND_REVISION:
        model->revision_sweeps++;
        return OK;
    default:
        if (request->action == CREATE_WORKSPACE_CLAIM && !model->has_child[2])
            snprintf(model->claim_uid, sizeof model->claim_uid, "claim-%d", (int)++model->serial);
        return create_or_delete(&model->has_child[request->kind - KIND_SERVICE], request);
    }
}

static void land_request(struct model *model, struct model_request *sent) {
    const struct request *request = sent->request;
    bool creates = request->verb == VERB_CREATE;
    if (creates && job_is_finished(&model->job))
        model_violate(model, "a child was created after the verdict");
    if (creates && text_equal(model->refusal.kind, resources[request->kind].kind)) {
        sent->code = model->refusal.code;
        sent->message = model->refusal.message;
        return;
    }
    sent->code = apply(model, request);
    if (model->cluster->is_traced)
        printf("%s %s %s %s: %d\n", model->job.meta.name, verb_method(request->verb),
               resources[request->kind].kind, text_or(request->uid, ""), sent->code);
    model_check_queue(model);
    model->other_writes++;
    model->cluster->activity++;
    model->stale_actions += model->older_jobs.count > 0;
    model->orphan_actions += !model_cached_job(model);
}

static void check_completion(struct model *model, const struct job_status *status) {
    for (size_t slot = 0; slot < model_slots_of(model, model->job.groups.items); slot++) {
        int rank = model_rank_of(model, status, slot);
        bool decides = model->job.leader_completes ? rank == 0 : rank >= 0;
        if (decides && model->receipts[slot] != status->attempt &&
            model->bare_successes[slot] != status->attempt)
            model_violate(model, "Completed before a learner had succeeded and stored");
    }
    bool has_store = model->job.results_origin != RESULTS_CLAIM || status->controller.claim.is_granted;
    if (model->job.store_group.replicas && has_store && !model->workspace_is_stored)
        model_violate(model, "Completed before the workspace was stored");
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (model->processes[slot].is_running)
            model_violate(model, "Completed while a command ran");
}

static void check_status(struct model *model, const struct job_status *next) {
    if (!text_equal(model->job.status.phase, next->phase)) {
        texts_append(&model->phases, next->phase);
        if (job_is_finished(&model->job))
            model_violate(model, "a verdict changed");
        if (text_equal(next->phase, PHASE_COMPLETED))
            check_completion(model, next);
    }
    model_check_status(model, next);
    model_check_size(model, next);
    model_check_goodput(model, next);
}

static void land_status(struct model *model, struct model_request *sent) {
    struct job_status *stored = &model->job.status;
    sent->code = model->job_was_deleted ? NOT_FOUND : sent->version != model->job_version ? CONFLICT : OK;
    model->conflicts += sent->code != OK;
    if (sent->code != OK || record_equal(&job_status_type, &sent->status, stored))
        return;
    autojson *json = model->cluster->is_traced ? record_write(&job_status_type, &sent->status) : NULL;
    if (json)
        printf("%s at %s %s\n", model->job.meta.name, time_format(model->cluster->now).text,
               json_render(json));
    check_status(model, &sent->status);
    model_change_job(model, &sent->status);
    sent->version = model->job_version;
    if (stored->controller.claim.is_granted && !model->job.results_source) { // as job_read would
        model->job.results_source = text_copy("{\"claim\": {\"prefix\": \"id\"}}");
        model->job.results_location = text_copy("pvc://" RESULTS_CLAIM_NAME "/id");
    }
    // As stored, times have whole seconds.
    stored->completion_time -= stored->completion_time % 1000;
    stored->controller.admission.first_time -= stored->controller.admission.first_time % 1000;
    FOR_EACH (attempt, stored->attempts) {
        attempt->start_time -= attempt->start_time % 1000;
        attempt->end_time -= attempt->end_time % 1000;
    }
    model->status_writes++;
    model->cluster->activity++;
    model_check_queue(model);
}

void model_land(struct model *model, struct model_request *request) {
    if (!request->code)
        (request->request ? land_request : land_status)(model, request);
}
