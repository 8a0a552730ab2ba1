// The model's operator: the real steps of src/operator/reconcile, with caches, requests and calls that are
// models. It stands in for src/operator/controller.
#include "model.h"

#include <stdlib.h>
#include <string.h>

// ---- Caches

static struct pod view_pod(struct cluster *cluster, struct pod_object *pod) {
    return (struct pod){
        .meta = {.name = pod->name,
                 .uid = pod->uid,
                 .created = pod->created,
                 .deletion_time = pod->deletion_time},
        .set_uid = *pod->set_uid ? pod->set_uid : NULL,
        .node = pod->scheduled_time ? cluster->nodes[pod->node].name : NULL,
        .address = pod->is_up ? pod->uid : NULL,
        .claims = "models",
        .is_terminal = pod->is_terminal,
        .disruption = (char *)pod->disruption,
        .disruption_message = (char *)pod->disruption_message,
        .unschedulable = (char *)pod->unschedulable,
        .nominated_node = (char *)pod->nominated_node,
        .has_provisioning = pod->has_provisioning,
        .barred_nodes = pod->avoidance.barred_digest,
        .queue_use = pod->queue_use,
        .unhealthy_device = (char *)pod->unhealthy_device,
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

static void refresh_pod(struct model *model, size_t slot) {
    struct pod_object *cached = &model->cached_pods[slot];
    if (memcmp(cached, &model->pods[slot], sizeof *cached) == 0)
        return;
    memcpy(cached, &model->pods[slot], sizeof *cached);
    struct pod pod = view_pod(model->cluster, cached);
    reconcile_pod_change(&model->reconciler, &pod, model->cluster->now);
}

void model_refresh_pods(struct model *model) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        refresh_pod(model, slot);
}

void model_refresh_sets(struct model *model) {
    memcpy(model->cached_sets, model->sets, sizeof model->sets);
}

static int64_t cached_version(const struct model *model) {
    return model->job_version - (int64_t)model->older_jobs.count;
}

// As kube_cache_note_write.
static void note_write(struct model *model, const struct model_request *sent) {
    const struct request *request = sent->request;
    if (!request) {
        model_refresh_job(model, (size_t)GREATER(sent->version - cached_version(model), 0));
        return;
    }
    if (request->verb == VERB_DELETE)
        return;
    for (size_t slot = 0; slot < MODEL_PODS; slot++)
        if (request->kind == KIND_POD && text_equal(model->pods[slot].uid, request->uid))
            refresh_pod(model, slot);
    for (size_t i = 0; i < MODEL_SETS; i++)
        if (request->kind == KIND_SET && model->sets[i].exists &&
            text_equal(model->sets[i].group->name, request->name))
            model->cached_sets[i] = model->sets[i];
    if (request->kind == KIND_WORKLOAD)
        model_refresh_workload(model);
}

// The structs that one plan looks at. They borrow their texts from the model.
struct view {
    struct pod pods[MODEL_PODS];
    struct observed_pod observed_pods[MODEL_PODS];
    struct child sets[MODEL_SETS];
    const struct child *set_list[MODEL_SETS];
    struct child children[4];
    struct device_claim claim_template;
    const struct device_claim *claim_templates[1];
    struct node_signal signals[MODEL_NODES];
    struct observed_event warnings[MODEL_SETS + MODEL_PODS];
};

static void observe_pods(struct model *model, struct view *view, struct observed *observed) {
    for (size_t slot = 0; slot < MODEL_PODS; slot++) {
        struct pod_object *pod = &model->cached_pods[slot];
        if (!pod->exists)
            continue;
        view->pods[slot] = view_pod(model->cluster, pod);
        view->observed_pods[observed->pods.count++] = (struct observed_pod){
            &view->pods[slot],
            .scale_up = model->lists_scale_ups && pod->scale_up.reason ? &pod->scale_up : NULL};
        if (model->pod_warning.reason) {
            view->warnings[observed->warnings.count] = model->pod_warning;
            view->warnings[observed->warnings.count++].uid = pod->uid;
        }
    }
}

static void observe(struct model *model, struct view *view, struct observed *observed) {
    *observed = model->extras;
    if (model->cluster->runs_admit && model_cached_job(model))
        observed->queue_answer = queue_entry_answer(model->queue_entry, model_cached_job(model));
    observed->pods.items = view->observed_pods;
    observed->sets.items = view->set_list;
    observed->warnings.items = view->warnings;
    observe_pods(model, view, observed);
    observed->node_signals = (struct node_signals){view->signals};
    for (struct model_node *node = model->cluster->nodes; node < model->cluster->nodes + MODEL_NODES;
         node++) {
        node->signal.node = node->name;
        if (node->signal.evidence)
            view->signals[observed->node_signals.count++] = node->signal;
    }
    for (size_t i = 0; i < MODEL_SETS; i++) {
        struct set_object *set = &model->cached_sets[i];
        if (!set->exists)
            continue;
        view->sets[i] =
            (struct child){.meta = {.name = set->group->name, .uid = set->uid, .created = set->created},
                           .template_digest = set->digest,
                           .avoidance = set->avoidance.digest,
                           .nudged = set->nudged,
                           .replicas = set->replicas,
                           .queue_use = set->queue_use};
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
    view->claim_template = (struct device_claim){.meta.name = model->job.groups.items->claim_template};
    view->claim_templates[0] = &view->claim_template;
    if (model->has_claim_template)
        observed->claim_templates = (struct device_claims){view->claim_templates, 1};
    view->children[3].replicas = model->gang_size;
    observed->pod_group = model->has_pod_group ? &view->children[3] : NULL;
    for (size_t i = 0; i < COUNT_OF(model->cached_workloads); i++)
        if (model->cached_workloads[i].child.meta.uid)
            observe_workload(observed, &model->cached_workloads[i]);
}

// ---- Queues

static void describe(void *context, struct applicant *applicant) {
    const struct model *model = context;
    applicant->job = model_cached_job(model);
    applicant->priority = model->extras.priority;
}

static void on_new_answer(void *model, const struct applicant *applicant) {
    (void)applicant;
    ((struct model *)model)->cluster->activity++;
}

void cluster_admit(struct cluster *cluster) {
    if (!cluster->runs_admit)
        return;
    FOR_EACH (model, cluster->jobs) {
        struct view view;
        struct observed observed;
        observe(*model, &view, &observed);
        queues_update(&cluster->queues, &(*model)->queue_entry, model_cached_job(*model), &observed, *model);
        free(observed.other_workloads.items);
    }
    queues_admit(&cluster->queues, &(struct queue_client){describe, on_new_answer});
}

// ---- Effects

static void hang_up(struct model_call *call) {
    if (call->has_reply)
        record_clear(&report_type, &call->reply);
    *call = (struct model_call){call->callee, call->slot};
}

static struct model_call *create_call(const struct model *model, struct callee *callee) {
    struct model_call *call = allocate(sizeof *call);
    call->callee = callee;
    while (call->slot < MODEL_PODS && !text_equal(model->cached_pods[call->slot].uid, callee->pod_uid))
        call->slot++;
    return call;
}

static void follow_calls(struct model *model, const struct call_changes *changes) {
    FOR_EACH (call, changes->forgotten) {
        hang_up(*call);
        free(*call);
    }
    FOR_EACH (callee, changes->redirected) {
        if (!(*callee)->transport)
            (*callee)->transport = create_call(model, *callee);
        hang_up((*callee)->transport);
        model->cluster->activity++;
    }
}

static void carry_out(struct model *model, struct effects *effects) {
    const struct job *job = model_cached_job(model);
    FOR_EACH (warning, effects->warnings)
        texts_append(&model->events, warning->reason);
    if (effects->announces)
        texts_append(&model->events, text_or(job->status.reason, job->status.phase));
    model->warnings += effects->announces && effects->is_warning;
    follow_calls(model, &effects->calls);
    if (effects->writes_status) {
        *LIST_APPEND(model->requests) =
            (struct model_request){NULL, effects->plan.status, cached_version(model)};
        effects->plan.status = (struct job_status){0};
    }
    FOR_EACH (request, effects->requests)
        *LIST_APPEND(model->requests) = (struct model_request){request};
}

void model_forget(struct model *model) {
    autoeffects effects = {0};
    reconcile_forget(&model->reconciler, &effects);
    carry_out(model, &effects);
    queues_update(&model->cluster->queues, &model->queue_entry, NULL, &(struct observed){0}, NULL);
    FOR_EACH (request, model->requests)
        record_clear(&job_status_type, &request->status);
    model->requests.count = 0;
    model->lists_scale_ups = false;
}

void model_restart_operator(struct model *model) {
    FOR_EACH (each, model->cluster->jobs) {
        model_forget(*each);
        model_refresh_job(*each, SIZE_MAX);
        memset((*each)->cached_pods, 0, sizeof model->cached_pods);
        model_refresh_pods(*each);
        model_refresh_sets(*each);
        model_refresh_workload(*each);
        (*each)->extras.leading_since = model->cluster->now;
    }
}

// A PodGroup may be deleted while a set is on its way, and a running job gets both back at once.
static void check_gang(struct model *model, const struct plan *plan) {
    FOR_EACH (action, plan->actions)
        if (action->kind == CREATE_SET && plan->status.controller.admission.gang && !model->has_pod_group &&
            !text_starts_with(action->group->role, "ffdl-"))
            model_violate(model, "learners were created before their PodGroup");
}

void model_plan(struct model *model) {
    if (model->requests.count > 0)
        return;
    struct view view;
    int64_t now = model->cluster->now;
    struct snapshot snapshot = {&model->cluster->config, model_cached_job(model),
                                .gone_job.uid = model->job.meta.uid, .now = now, .monotonic_time = now};
    observe(model, &view, &snapshot.observed);
    autoeffects effects = {0};
    reconcile_plan(&model->reconciler, &snapshot, &effects);
    free(snapshot.observed.departures.items);
    free(snapshot.observed.other_workloads.items);
    model->wake_at = effects.wake_at;
    bool lists_scale_ups = effects.plan.questions.scale_ups;
    model->cluster->activity += lists_scale_ups && !model->lists_scale_ups;
    model->lists_scale_ups = lists_scale_ups;
    if (snapshot.job && !job_is_in_attempt(snapshot.job))
        check_gang(model, &effects.plan);
    if (effects.result == RECONCILE_NOTHING_LEFT)
        model_forget(model);
    carry_out(model, &effects);
}

bool model_answer(struct model *model, size_t index, enum luck luck) {
    struct model_request *requests = model->requests.items;
    struct model_request sent = requests[index];
    memmove(requests + index, requests + index + 1, (--model->requests.count - index) * sizeof sent);
    if (luck != LOSES_REQUEST)
        model_land(model, &sent);
    model->has_lost_pod_patch |= !sent.code && sent.request && sent.request->action == CANCEL_EVICTION;
    int code = luck == IS_ANSWERED ? sent.code : 0;
    bool exists = code == 409 && sent.request && sent.request->verb == VERB_CREATE;
    struct kube_reply reply = {code, code == 200, exists ? "AlreadyExists" : "", text_or(sent.message, "")};
    if (reply.ok)
        note_write(model, &sent);
    autoeffects effects = {0};
    if (sent.request)
        reconcile_reply(&model->reconciler, model_cached_job(model), sent.request, &reply, &effects);
    else
        reconcile_status_reply(&model->reconciler, model_cached_job(model), &reply, model->cluster->now,
                               &effects);
    record_clear(&job_status_type, &sent.status);
    carry_out(model, &effects);
    return effects.new_refusal != NULL;
}

void model_reconcile(struct model *model, int writes) {
    model_plan(model);
    for (; model->requests.count > 0 && writes > 0; writes--) {
        enum luck luck = model->requests.items->request ? IS_ANSWERED : model->next_status_write;
        if (luck != IS_ANSWERED)
            model->next_status_write = IS_ANSWERED;
        if (model_answer(model, 0, luck))
            model_plan(model);
    }
    if (writes == 0)
        model_restart_operator(model);
}

// ---- Calls

struct model_call *model_call_to(const struct model *model, size_t slot) {
    const struct calls *calls = model->reconciler.calls;
    for (const struct callee *callee = calls ? calls->callees : NULL; callee; callee = callee->hh.next) {
        struct model_call *call = callee->transport;
        if (callee->address && call->slot == slot)
            return call;
    }
    return NULL;
}

bool model_reaches(const struct model *model, size_t slot, const char *pod_uid) {
    return model->pods[slot].is_up && text_equal(model->pods[slot].uid, pod_uid) &&
           !model->processes[slot].is_unreachable && !model->is_cut_off[slot];
}

void model_send_call(struct model *model, struct model_call *call, bool is_lost) {
    struct sync_call sent = callee_begin_call(call->callee, 0, model->cluster->now);
    call->is_in_flight = true;
    call->has_arrived = !is_lost && model_reaches(model, call->slot, sent.pod_uid);
    if (!call->has_arrived)
        return;
    model_check_order(model, call->slot, &sent.order);
    model_take_order(model, call->slot, &sent.order);
}

void model_make_reply(struct model *model, struct model_call *call) {
    if (!call->has_arrived || call->has_reply || !model_reaches(model, call->slot, call->callee->pod_uid))
        return;
    model_report(model, call->slot, &call->reply);
    call->has_reply = true;
}

void model_end_call(struct model *model, struct model_call *call, bool loses_reply) {
    if (call->has_reply && !loses_reply) {
        callee_take_report(call->callee, &call->reply, model->cluster->now);
        call->has_reply = false;
    } else {
        callee_take_failure(call->callee, "timed out");
    }
    hang_up(call);
}

void model_call(struct model *model, size_t slot) {
    struct model_call *call = model_call_to(model, slot);
    if (!call)
        return;
    hang_up(call);
    model_send_call(model, call, false);
    model_make_reply(model, call);
    model_end_call(model, call, false);
}
