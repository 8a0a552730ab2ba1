// The model's operator: caches, calls and writes around the real plans, as in task.c and intent.c.
#include "model.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void model_refresh_pods(struct model *model) {
    memcpy(model->cached_pods, model->pods, sizeof model->pods);
}

void model_refresh_sets(struct model *model) {
    memcpy(model->cached_sets, model->sets, sizeof model->sets);
}

void model_restart_operator(struct model *model) {
    model_refresh_job(model, SIZE_MAX);
    model->gone_job.deletion_time = model->doubted_version = 0;
    model_refresh_pods(model);
    model_refresh_sets(model);
    model_refresh_workload(model);
    memset(model->links, 0, sizeof model->links);
    memset(model->departed_links, 0, sizeof model->departed_links);
    model->calls.count = 0;
    model->lists_scale_ups = false;
    model->extras.leading_since = model->now;
    model->extras.status_written_time = 0;
}

// The structs that one plan looks at. They borrow their texts from the model.
struct view {
    struct pod pods[MODEL_PODS];
    struct observed_pod observed_pods[MODEL_PODS];
    struct departure departures[MODEL_PODS];
    struct child sets[MODEL_SETS];
    const struct child *set_list[MODEL_SETS];
    struct child children[4];
    struct observed_event warnings[MODEL_SETS + MODEL_PODS];
    struct observed observed;
};

static struct pod view_pod(struct pod_object *pod) {
    return (struct pod){
        .meta = {.name = pod->name,
                 .uid = pod->uid,
                 .created = pod->created,
                 .deletion_time = pod->deletion_time},
        .set_uid = *pod->set_uid ? pod->set_uid : NULL,
        .node = pod->scheduled_time ? "node1" : NULL,
        .address = pod->is_up ? pod->uid : NULL,
        .claims = "models",
        .is_terminal = pod->is_terminal,
        .disruption = (char *)pod->disruption,
        .disruption_message = (char *)pod->disruption_message,
        .unschedulable = (char *)pod->unschedulable,
        .nominated_node = (char *)pod->nominated_node,
        .has_provisioning = pod->has_provisioning,
        .node_tolerations = {{pod->toleration_seconds > 0, pod->toleration_seconds}},
        .managed_protections = 1,
        .protections = !pod->is_unprotected,
        .scheduled_time = pod->scheduled_time,
        .node_silent_since = pod->node_silent_since,
        .helper_is_running = pod->is_up && !pod->helper_is_dead,
        .helper_start_time = pod->up_time,
        .helper_ran_out_of_memory = pod->helper_is_dead || pod->helper_was_killed,
        .init_container = (char *)pod->init_container,
        .init_start_time = pod->scheduled_time,
        .waiting_container = CONTAINER_LEARNER,
        .waiting_image = "localhost/busybox:1",
        .waiting_reason = (char *)pod->waiting_reason,
        .waiting_message = (char *)pod->waiting_message,
        .death_reason = (char *)pod->death_reason,
        .death_exit_code = 137,
        .death_time = pod->death_time,
    };
}

static void observe_departure(struct model *model, struct view *view, size_t place) {
    const struct job *job = model_cached_job(model);
    if (!job || !job_is_in_attempt(job))
        return;
    const struct texts *bound = &job->status.controller.bound_pods;
    struct model_link *sync = &model->links[place];
    struct model_link *departed = &model->departed_links[place];
    if (!text_equal(sync->pod_uid, model->cached_pods[place].uid) && texts_contain(bound, sync->pod_uid))
        *departed = *sync;
    if (texts_contain(bound, departed->pod_uid))
        view->departures[view->observed.departures.count++] =
            (struct departure){departed->pod_uid, &departed->sync};
}

static void observe_pods(struct model *model, struct view *view) {
    struct observed *observed = &view->observed;
    for (size_t place = 0; place < MODEL_PODS; place++) {
        struct pod_object *pod = &model->cached_pods[place];
        struct model_link *sync = &model->links[place];
        observe_departure(model, view, place);
        if (!pod->exists)
            continue;
        if (!text_equal(sync->pod_uid, pod->uid)) {
            *sync = (struct model_link){0};
            memcpy(sync->pod_uid, pod->uid, sizeof sync->pod_uid);
        }
        view->pods[place] = view_pod(pod);
        view->observed_pods[observed->pods.count++] =
            (struct observed_pod){&view->pods[place], &sync->sync,
                                  model->lists_scale_ups && pod->scale_up.reason ? &pod->scale_up : NULL};
        if (model->pod_warning.reason) {
            view->warnings[observed->warnings.count] = model->pod_warning;
            view->warnings[observed->warnings.count++].uid = pod->uid;
        }
    }
}

static int64_t cached_version(const struct model *model) {
    return model->job_version - (int64_t)model->older_jobs.count;
}

static void observe(struct model *model, struct view *view) {
    struct observed *observed = &view->observed;
    *observed = model->extras;
    observed->job_may_be_stale = model->doubted_version == cached_version(model);
    observed->pods.items = view->observed_pods;
    observed->departures.items = view->departures;
    observed->sets.items = view->set_list;
    observed->warnings.items = view->warnings;
    observe_pods(model, view);
    for (size_t i = 0; i < MODEL_SETS; i++) {
        struct set_object *set = &model->cached_sets[i];
        if (!set->exists)
            continue;
        view->sets[i] =
            (struct child){.meta = {.name = set->group->name, .uid = set->uid, .created = set->created},
                           .template_digest = set->digest,
                           .nudged = set->nudged};
        view->set_list[observed->sets.count++] = &view->sets[i];
        if (model->refused_with)
            view->warnings[observed->warnings.count++] =
                (struct observed_event){set->uid, "FailedCreate", (char *)model->refused_with};
    }
    for (size_t i = 0; i < COUNT_OF(view->children); i++)
        view->children[i] = (struct child){.template_digest = model->job.template_digest};
    view->children[2].meta =
        (struct object_meta){.uid = model->claim_uid, .deletion_time = model->claim_deletion_time};
    view->children[2].is_bound = true;
    observed->service = model->has_child[0] ? &view->children[0] : NULL;
    observed->network_policy = model->has_child[1] ? &view->children[1] : NULL;
    observed->workspace_claim = model->has_child[2] ? &view->children[2] : NULL;
    observed->pod_group = model->has_pod_group ? &view->children[3] : NULL;
    observed->workload = model->cached_workload.child.meta.uid ? &model->cached_workload : NULL;
}

static void create_set(struct model *model, const struct group *group) {
    const struct job *job = &model->job;
    size_t slot = text_equal(group->role, ROLE_LOAD)    ? 2
                  : text_equal(group->role, ROLE_STORE) ? 3
                                                        : (size_t)(group - job->groups.items);
    if (slot >= 2) // of the job itself, rather than of an older version
        group = slot == 2 ? &job->load_group : &job->store_group;
    struct set_object *set = &model->sets[slot];
    bool trains = slot < 2;
    if (trains && !job->status.controller.admission.is_granted)
        model_violate(model, "learners were created with no place in the status");
    if (trains && model->workload && !json_at(model->workload, "status.admission"))
        model_violate(model, "learners were created with no quota from Kueue");
    if (trains && job->status.controller.admission.gang && !model->has_pod_group)
        model_violate(model, "learners were created before their PodGroup");
    if (set->exists || model->extras.refusal.code)
        return;
    *set = (struct set_object){.exists = true, .group = group, .created = model->now / 1000 * 1000};
    snprintf(set->uid, sizeof set->uid, "set-%d", (int)++model->serial);
    snprintf(set->digest, sizeof set->digest, "%s", job->template_digest);
}

static void patch_pod(struct model *model, size_t place, enum action_kind kind) {
    struct pod_object *pod = &model->pods[place];
    model->pods_patched++;
    if (kind != CANCEL_EVICTION) {
        pod->is_unprotected = kind == UNPROTECT_POD;
        return;
    }
    pod->toleration_seconds = 0;
    model->evictions[place] = (struct eviction){0};
}

static void change_object(struct model *model, const struct action *action) {
    for (size_t i = 0; i < MODEL_SETS; i++) {
        if (model->sets[i].exists && text_equal(model->sets[i].uid, action->target->uid)) {
            model->sets[i].exists = action->kind != DELETE_SET;
            model->sets[i].nudged = model->now;
        }
    }
    for (size_t place = 0; place < MODEL_PODS; place++) {
        if (!model->pods[place].exists || !text_equal(model->pods[place].uid, action->target->uid))
            continue;
        if (action->patch) {
            patch_pod(model, place, action->kind);
            continue;
        }
        model->pods_deleted++;
        if (action->kind == DELETE_POD) {
            model_delete_pod(model, place, NULL);
            continue;
        }
        if (model->processes[place].is_running && !model->processes[place].is_unreachable &&
            !model->processes[place].hangs)
            model_violate(model, "a pod that was training and answering was force-deleted");
        // A controller that finds the replacement before it has heard of the deletion keeps its timer.
        struct eviction eviction = model->evictions[place];
        model_remove_pod(model, place);
        model->evictions[place] = model->refuses_pod_patches ? (struct eviction){0} : eviction;
    }
}

static void carry_out(struct model *model, const struct plan *plan, const struct action *action) {
    if (action->patch && model->refuses_pod_patches)
        return;
    if (action->kind <= CREATE_POD_GROUP && job_is_finished(&model->job))
        model_violate(model, "a child was created after the verdict");
    if (action->kind == CREATE_WORKSPACE_CLAIM && !model->has_child[2])
        snprintf(model->claim_uid, sizeof model->claim_uid, "claim-%d", (int)++model->serial);
    model->other_writes++;
    model->stale_actions += model->older_jobs.count > 0;
    model->orphan_actions += !model_cached_job(model);
    model->pod_group_is_orphaned &= model->has_pod_group;
    if (action->kind == CREATE_WORKLOAD || action->kind == UPDATE_WORKLOAD || action->kind == DELETE_WORKLOAD)
        model_write_workload(model, action, plan->workload_patch);
    else if (action->kind == CREATE_POD_GROUP || action->kind == DELETE_POD_GROUP)
        model->has_pod_group = action->kind == CREATE_POD_GROUP;
    else if (action->kind <= CREATE_WORKSPACE_CLAIM)
        model->has_child[action->kind - CREATE_SERVICE] = true;
    else if (action->kind >= DELETE_SERVICE && action->kind <= DELETE_WORKSPACE_CLAIM)
        model->has_child[action->kind - DELETE_SERVICE] = false;
    else if (action->kind == CREATE_SET)
        create_set(model, action->group);
    else if (action->kind == DELETE_JOB)
        model_delete_job(model, IN_BACKGROUND);
    else if (action->kind == DELETE_REVISIONS)
        model->revision_sweeps++;
    else
        change_object(model, action);
}

static void check_completion(struct model *model, const struct job_status *status) {
    size_t deciders = model->job.leader_completes ? 1 : (size_t)model->job.groups.items->replicas;
    for (size_t place = 0; place < deciders; place++)
        if (model->receipts[place] != status->attempt)
            model_violate(model, "Completed before a learner had succeeded and stored");
    if (model->job.store_group.replicas && !model->workspace_is_stored)
        model_violate(model, "Completed before the workspace was stored");
    for (size_t place = 0; place < MODEL_PODS; place++)
        if (model->processes[place].is_running)
            model_violate(model, "Completed while a command ran");
}

static void store_status(struct model *model, struct plan *plan) {
    struct job_status *stored = &model->job.status;
    if (job_is_finished(&model->job) && !text_equal(stored->phase, plan->status.phase))
        model_violate(model, "a verdict changed");
    if (!text_equal(stored->phase, plan->status.phase)) {
        texts_append(&model->phases, plan->status.phase);
        if (text_equal(plan->status.phase, PHASE_COMPLETED))
            check_completion(model, &plan->status);
    }
    model_check_status(model, &plan->status);
    FOR_EACH (reason, plan->new_warnings)
        texts_append(&model->events, *reason);
    if (plan->announce)
        texts_append(&model->events, text_or(plan->status.reason, plan->status.phase));
    model->warnings += plan->announce && plan->is_warning;
    record_clear(&job_status_type, stored);
    *stored = plan->status;
    plan->status = (struct job_status){0};
    // As stored, times have whole seconds.
    stored->completion_time -= stored->completion_time % 1000;
    stored->controller.admission.first_time -= stored->controller.admission.first_time % 1000;
    FOR_EACH (attempt, stored->attempts) {
        attempt->start_time -= attempt->start_time % 1000;
        attempt->end_time -= attempt->end_time % 1000;
    }
    model->status_writes++;
}

// True if the operator hears that it succeeded. It carries the version of the cached job.
static bool write_status(struct model *model, struct plan *plan) {
    enum write_luck luck = model->next_status_write;
    model->next_status_write = IS_ANSWERED;
    bool conflicts = model->older_jobs.count > 0;
    model->conflicts += conflicts;
    model->doubted_version = conflicts || luck != IS_ANSWERED ? cached_version(model) : 0;
    if (conflicts || luck == LOSES_REQUEST)
        return false;
    if (!record_equal(&job_status_type, &plan->status, &model->job.status)) {
        if (luck == LOSES_REPLY)
            model_change_job(model);
        else
            model->job_version++; // the cache takes the reply
        store_status(model, plan);
    }
    if (luck == IS_ANSWERED)
        model->extras.status_written_time = model->now;
    return luck == IS_ANSWERED;
}

static void plan_calls(struct model *model, const struct plan *plan, const struct view *view) {
    model->ordered_pins = (int)plan->order.pins.count;
    model->calls.count = 0;
    FOR_EACH (pod, plan->calls) {
        struct model_call *call = LIST_APPEND(model->calls);
        *call = (struct model_call){.place = (size_t)(*pod - view->pods),
                                    .attempt = plan->order.attempt,
                                    .step = plan->order.step,
                                    .restore = plan->order.restore};
        memcpy(call->pod_uid, (*pod)->meta.uid, sizeof call->pod_uid);
        snprintf(call->roster, sizeof call->roster, "%s", text_or(plan->order.roster, ""));
    }
}

// The operator forgets a job of which it sees nothing, and counts afresh if something of it turns up.
static void plan_for_gone_job(struct model *model, struct plan *plan, const struct observed *observed) {
    if (!observed->sets.count && !observed->pods.count && !observed->workload && !observed->pod_group) {
        model->gone_job.deletion_time = 0;
        return;
    }
    if (!model->gone_job.deletion_time)
        model->gone_job.deletion_time = model->now;
    plan_orphans(plan, &model->config, &model->gone_job, observed, model->now);
}

void model_reconcile(struct model *model, int writes) {
    struct view view;
    observe(model, &view);
    CLEANUP(plan_clear) struct plan plan = {0};
    const struct job *job = model_cached_job(model);
    if (job)
        plan_job(&plan, &model->config, job, &view.observed, model->now);
    else
        plan_for_gone_job(model, &plan, &view.observed);
    model->wake_at = plan.wake_at;
    model->lists_scale_ups = false;
    FOR_EACH (action, plan.actions)
        model->lists_scale_ups |= action->kind == LIST_SCALE_UPS;
    if (plan.writes_status) {
        if (!write_status(model, &plan))
            return; // the calls of the plan before go on
        writes--;
    }
    FOR_EACH (action, plan.actions) {
        if (writes > 0 && action->kind < LIST_WARNINGS) {
            carry_out(model, &plan, action);
            writes--;
        }
    }
    if (writes > 0)
        plan_calls(model, &plan, &view);
    else
        model_restart_operator(model);
}

void model_deliver(struct model *model, const struct model_call *call, bool loses_reply) {
    struct pod_process *process = &model->processes[call->place];
    const struct pod_object *pod = &model->pods[call->place];
    bool arrives = pod->is_up && text_equal(pod->uid, call->pod_uid) && !process->is_unreachable &&
                   !model->is_cut_off[call->place];
    if (arrives)
        model_obey(model, call);

    struct model_link *memory = &model->links[call->place];
    struct sync_state *sync = &memory->sync;
    if (!text_equal(memory->pod_uid, call->pod_uid) || call->sent < model->extras.leading_since)
        return;
    if (!arrives || loses_reply) {
        sync->failing_since = sync->failing_since ? sync->failing_since : call->sent;
        sync->failure = "timed out";
        return;
    }
    struct report report = process->report;
    report.trouble = model->trouble[call->place];
    report.time = model->now + model->clock_skews[call->place];
    sync_note_changes(sync, &report, model->now);
    sync->has_report = true;
    sync->report = report;
    sync->report_time = model->now;
    sync->asked_time = call->sent;
    sync->failing_since = 0;
    sync->failure = NULL;
    memcpy(memory->prepared, process->prepared, sizeof memory->prepared);
    sync->report.prepared = memory->prepared;
    sync->report.quiet_for = process->is_running ? model->now - process->last_output : 0;
}

static void release_claim(struct model *model) {
    for (size_t place = 0; place < MODEL_PODS; place++)
        if (model->pods[place].exists)
            return;
    model->has_child[2] &= !model->claim_deletion_time;
    model->claim_deletion_time = 0;
}

static void run_round(struct model *model) {
    model->now++;
    release_claim(model);
    model_collect(model);
    for (size_t place = 0; place < MODEL_PODS; place++)
        model_advance_pod(model, place);
    FOR_EACH (call, model->calls) {
        call->sent = model->now;
        model_deliver(model, call, false);
    }
    model_refresh_job(model, SIZE_MAX);
    model_refresh_pods(model);
    model_refresh_sets(model);
    model_admit_workload(model);
    model_refresh_workload(model);
    model_reconcile(model, INT_MAX);
}

// Time moves only to when the plan asks to be woken, so a plan that forgets to ask gets stuck.
static int64_t next_moment(const struct model *model, int64_t end) {
    int64_t next = model->wake_at ? LESSER(model->wake_at, end) : end;
    for (size_t place = 0; place < MODEL_PODS; place++) {
        if (model->processes[place].node_is_dead && !model->pods[place].node_silent_since)
            next = LESSER(next, model->now + SECONDS(25));
        if (model->evictions[place].time)
            next = LESSER(next, model->evictions[place].time);
    }
    return GREATER(next, model->now);
}

static void run_until_quiet(struct model *model) {
    for (int quiet_rounds = 0, rounds = 0; quiet_rounds < 4 && rounds < 500; rounds++) {
        struct pod_object before[MODEL_PODS];
        memcpy(before, model->pods, sizeof before);
        int writes = model->status_writes + model->other_writes;
        run_round(model);
        bool is_quiet = writes == model->status_writes + model->other_writes;
        for (size_t place = 0; place < MODEL_PODS; place++)
            is_quiet &= before[place].is_up == model->pods[place].is_up &&
                        before[place].exists == model->pods[place].exists;
        quiet_rounds = is_quiet ? quiet_rounds + 1 : 0;
    }
}

void model_run(struct model *model, int64_t seconds) {
    int64_t end = model->now + SECONDS(seconds);
    run_until_quiet(model);
    while ((model->now = next_moment(model, end)) < end)
        run_until_quiet(model);
}
