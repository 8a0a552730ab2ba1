#include <ffdl/operator/reconcile/step.h>

// The client's queue is shared, and another job's request would wait in it behind one for each of 1,024 pods.
#define REQUESTS_AT_ONCE 16

// Far above what a job needs, and all that a helper whose reports flap can cost the API server.
static const struct rate status_rate = {.interval = SECONDS(1), .burst = 30};

// A plan points into caches that change while its status is being written, so the rest of it is copied.
struct pending_plan {
    int64_t generation;
    char *version; // of the job whose status is written
    bool announces;
    bool is_warning;
    struct job_warnings new_warnings;
    struct call_plan calls;
    LIST_OF(struct request) requests;
    size_t sent, answered;
    bool has_failed;
};

struct refused_create {
    struct refusal refusal;
    enum kind kind;
    int64_t generation;
};

struct evicted_pod {
    struct pod pod; // as observed.last_evicted
    int64_t time;
};

static void free_pending(struct pending_plan *pending) {
    if (!pending)
        return;
    FOR_EACH (request, pending->requests) {
        free(request->name);
        free(request->uid);
        json_release(&request->patch);
        free(request->refusal);
    }
    FOR_EACH (target, pending->calls.targets) {
        free(target->pod_uid);
        free(target->address);
    }
    free(pending->requests.items);
    free(pending->calls.targets.items);
    record_clear(&order_type, &pending->calls.order);
    warnings_clear(&pending->new_warnings);
    free(pending->version);
    free(pending);
}

void effects_clear(struct effects *effects) {
    plan_clear(&effects->plan);
    call_changes_clear(&effects->calls);
    warnings_clear(&effects->warnings);
    free_pending(effects->ended);
}

void snapshot_clear(struct snapshot *snapshot) {
    struct observed *observed = &snapshot->observed;
    free(observed->sets.items);
    free(observed->pods.items);
    free(observed->departures.items);
    free(observed->source_jobs.items);
    free(observed->warnings.items);
    free(observed->flavors.items);
    free(observed->other_workloads.items);
    free(observed->claim_templates.items);
    free(observed->shared_claims.items);
    free(observed->suspected_nodes.items);
    free(observed->cleared_nodes.items);
    free((char *)observed->cycle);
}

static void finish(struct reconciler *reconciler, bool succeeded, struct effects *effects) {
    effects->ended = STEAL(reconciler->pending);
    effects->result = succeeded ? RECONCILE_DONE : RECONCILE_FAILED;
}

// Kubernetes' timer strikes the replacement of a pod that is forced out before its eviction is cancelled, so
// such a delete, and all after it, waits for the answers so far.
static void send_requests(struct reconciler *reconciler, struct effects *effects) {
    struct pending_plan *pending = reconciler->pending;
    bool cancels_eviction = false;
    for (; pending->sent < pending->requests.count && effects->requests.count < REQUESTS_AT_ONCE;
         pending->sent++) {
        struct request *request = &pending->requests.items[pending->sent];
        if (cancels_eviction && request->action == FORCE_DELETE_POD)
            break;
        cancels_eviction |= request->action == CANCEL_EVICTION;
        if (effects->requests.count++ == 0)
            effects->requests.items = request;
    }
    if (effects->requests.count == 0)
        finish(reconciler, !pending->has_failed, effects);
}

static void carry_out(struct reconciler *reconciler, struct effects *effects) {
    calls_direct(&reconciler->calls, &reconciler->pending->calls, &effects->calls);
    send_requests(reconciler, effects);
}

// A job that has been edited or deleted since will be planned again.
static bool is_still_valid(const struct pending_plan *pending, const struct job *job) {
    return pending->generation == (job ? job->generation : 0);
}

// ---- Planning

// A create that was answered with a server's error may have been stored all the same.
static bool refused_child_exists(const struct refused_create *refused, const struct observed *observed) {
    if (refused->kind == KIND_SET)
        return LIST_ANY(set, observed->sets, text_equal((*set)->meta.name, refused->refusal.name));
    if (refused->kind == KIND_CLAIM_TEMPLATE)
        return find_device_claim(&observed->claim_templates, refused->refusal.name) != NULL;
    const void *only_child[KIND_COUNT] = {[KIND_SERVICE] = observed->service,
                                          [KIND_NETWORK_POLICY] = observed->network_policy,
                                          [KIND_CLAIM] = observed->workspace_claim,
                                          [KIND_WORKLOAD] = observed->workload,
                                          [KIND_POD_GROUP] = observed->pod_group};
    return only_child[refused->kind] != NULL;
}

static void recall(const struct reconciler *reconciler, const struct job *job, struct observed *observed) {
    const struct refused_create *refused = reconciler->refused;
    if (refused && refused->generation == job->generation && !refused_child_exists(refused, observed))
        observed->refusal = refused->refusal;
    if (reconciler->last_evicted) {
        observed->last_evicted = &reconciler->last_evicted->pod;
        observed->eviction_time = reconciler->last_evicted->time;
    }
    observed->pod_change_time = reconciler->pod_change_time;
    observed->job_may_be_stale = text_equal(reconciler->doubted_version, job->meta.resource_version);
    observed->status_written_time = reconciler->status_written_time;
}

static const char *object_name(const struct job *job, const struct action *action) {
    if (action->target)
        return action->target->name;
    if (action->kind == CREATE_WORKSPACE_CLAIM)
        return job->workspace_claim;
    if (action->kind == GROW_WORKLOAD)
        return json_text_at(action->patch, "metadata.name");
    if (action->kind == CREATE_CLAIM_TEMPLATE)
        return action->group->claim_template;
    return action->group ? action->group->name : job->groups.items[0].name;
}

static void settle(struct reconciler *reconciler, enum action_kind action, const char *uid) {
    *LIST_APPEND(reconciler->settled_writes) = (struct settled_write){action, text_copy(uid)};
}

// Keeps the memory of a settled write for as long as plans ask for it.
static void add_requests(struct reconciler *reconciler, const struct job *job, const struct plan *plan) {
    __typeof__(reconciler->settled_writes) earlier = reconciler->settled_writes;
    reconciler->settled_writes = (__typeof__(earlier)){0};
    FOR_EACH (action, plan->actions) {
        struct request request = request_for(action->kind);
        const char *uid = action->target ? action->target->uid : NULL;
        bool is_settled = LIST_ANY(old, earlier, old->action == action->kind && text_equal(old->uid, uid));
        if (is_settled) {
            settle(reconciler, action->kind, uid);
            continue;
        }
        request.name = text_copy(object_name(job, action));
        request.uid = text_copy(uid);
        request.patch = json_clone(action->patch);
        *LIST_APPEND(reconciler->pending->requests) = request;
    }
    FOR_EACH (settled, earlier)
        free(settled->uid);
    free(earlier.items);
}

static void keep_plan(struct reconciler *reconciler, const struct job *job, const struct plan *plan) {
    struct pending_plan *pending = reconciler->pending = allocate(sizeof *pending);
    pending->generation = job ? job->generation : 0;
    pending->announces = plan->announce;
    pending->is_warning = plan->is_warning;
    FOR_EACH (reason, plan->new_warnings)
        warnings_set(&pending->new_warnings, *reason,
                     warnings_find(&plan->status.warnings, *reason)->message);
    pending->calls.ask_after = plan->questions.ask_after;
    record_copy(&order_type, &pending->calls.order, &plan->order);
    FOR_EACH (call, plan->calls)
        *LIST_APPEND(pending->calls.targets) =
            (struct call_target){text_copy(call->pod->meta.uid), text_copy(call->pod->address),
                                 call->pod->port_block, call->learner, call->generation};
    add_requests(reconciler, job, plan);
}

const struct job *reconciler_server_job(struct reconciler *reconciler, const struct config *config,
                                        const char *namespace) {
    if (!reconciler->server_job)
        results_server_job(reconciler->server_job = allocate(sizeof(struct job)), config, namespace);
    return reconciler->server_job;
}

// Its status is kept here alone, since all of it follows again from its objects.
static void plan_server(struct reconciler *reconciler, struct snapshot *snapshot, struct effects *effects) {
    struct job *server = reconciler->server_job;
    effects->has_server_news = plan_results_server(&effects->plan, &reconciler->server, snapshot->config,
                                                   server, &snapshot->observed, snapshot->now);
    record_clear(&job_status_type, &server->status);
    record_copy(&job_status_type, &server->status, &effects->plan.status);
}

static bool has_nothing_left(const struct job *job, const struct observed *observed) {
    if (observed->sets.count || observed->pods.count)
        return false;
    if (job)
        return job_is_results_server(job) && !observed->has_clients && !observed->service &&
               !observed->network_policy;
    return !observed->workload && !observed->pod_group;
}

void reconcile_plan(struct reconciler *reconciler, struct snapshot *snapshot, struct effects *effects) {
    const struct job *job = snapshot->job;
    struct observed *observed = &snapshot->observed;
    struct plan *plan = &effects->plan;
    if (has_nothing_left(job, observed)) {
        effects->result = RECONCILE_NOTHING_LEFT;
        return;
    }
    calls_observe(&reconciler->calls, job, observed, &effects->calls);
    if (job) {
        recall(reconciler, job, observed);
        if (job_is_results_server(job))
            plan_server(reconciler, snapshot, effects);
        else
            plan_job(plan, snapshot->config, job, observed, snapshot->now);
    } else {
        reconciler->orphaned_time = reconciler->orphaned_time ? reconciler->orphaned_time : snapshot->now;
        snapshot->gone_job.deletion_time = reconciler->orphaned_time;
        plan_orphans(plan, snapshot->config, &snapshot->gone_job, observed, snapshot->now);
    }
    effects->wake_at = plan->questions.wake_at;
    if (!job || !plan->writes_status) {
        keep_plan(reconciler, job, plan);
        carry_out(reconciler, effects);
        return;
    }
    int64_t wait = rate_wait(status_rate, reconciler->status_bucket, snapshot->monotonic_time);
    if (wait > 0) {
        effects->wake_at = LESSER(effects->wake_at ? effects->wake_at : INT64_MAX, snapshot->now + wait);
        effects->result = RECONCILE_DONE;
        return;
    }
    rate_spend(status_rate, &reconciler->status_bucket, snapshot->monotonic_time);
    keep_plan(reconciler, job, plan);
    reconciler->pending->version = text_copy(job->meta.resource_version);
    effects->writes_status = true;
}

// ---- Replies

void reconcile_status_reply(struct reconciler *reconciler, const struct job *job,
                            const struct kube_reply *reply, int64_t now, struct effects *effects) {
    struct pending_plan *pending = reconciler->pending;
    // Then the watch is about to bring the news.
    bool cache_is_behind = reply->status == 404 || reply->status == 409;
    bool is_in_doubt = cache_is_behind || reply->status == 0 || reply->status >= 500;
    if (reply->ok || is_in_doubt)
        text_replace(&reconciler->doubted_version, is_in_doubt ? pending->version : NULL);
    if (job && !reconciler->status_is_refused && (reply->status == 400 || reply->status == 422)) {
        reconciler->status_is_refused = true;
        autofree char *message =
            text_format("The status cannot be written. Apply the CRD of this release. %s", reply->message);
        warnings_set(&effects->warnings, "StatusRefused", message);
    }
    if (!reply->ok) {
        effects->fault = cache_is_behind ? FAULT_NONE : FAULT_WRITE_FAILED;
        finish(reconciler, false, effects);
        return;
    }
    reconciler->status_written_time = now;
    reconciler->status_is_refused = false;
    if (job) {
        effects->warnings = pending->new_warnings;
        pending->new_warnings = (struct job_warnings){0};
        effects->announces = pending->announces;
        effects->is_warning = pending->is_warning;
    }
    if (is_still_valid(pending, job))
        carry_out(reconciler, effects);
    else
        finish(reconciler, true, effects);
}

static void forget_refusal(struct reconciler *reconciler) {
    struct refused_create *refused = STEAL(reconciler->refused);
    if (!refused)
        return;
    free(refused->refusal.name);
    free(refused->refusal.message);
    free(refused);
}

static bool is_about(const struct refused_create *refused, const struct request *request) {
    return refused && refused->kind == request->kind && text_equal(refused->refusal.name, request->name);
}

// Of several, the first in the plan is kept, so that the status does not follow the order of the replies.
static void note_refusal(struct reconciler *reconciler, struct effects *effects) {
    const struct refused_create *known = reconciler->refused;
    int64_t generation = reconciler->pending->generation;
    FOR_EACH (request, reconciler->pending->requests) {
        if (!request->refused_with)
            continue;
        if (is_about(known, request) && text_equal(known->refusal.message, request->refusal) &&
            known->generation == generation)
            return;
        forget_refusal(reconciler);
        struct refusal refusal = {request->refused_with, (char *)resources[request->kind].kind,
                                  text_copy(request->name), text_copy(request->refusal)};
        reconciler->refused = allocate(sizeof *reconciler->refused);
        *reconciler->refused = (struct refused_create){refusal, request->kind, generation};
        effects->new_refusal = &reconciler->refused->refusal;
        return;
    }
}

// Whether the request has done all that it can.
static bool take_reply(struct reconciler *reconciler, struct request *request, const struct kube_reply *reply,
                       struct effects *effects) {
    if (request->verb == VERB_CREATE) {
        bool exists = reply->ok || text_equal(reply->reason, "AlreadyExists");
        if (exists && is_about(reconciler->refused, request))
            forget_refusal(reconciler);
        if (!exists && reply->status) {
            request->refused_with = reply->status;
            request->refusal = text_printable(reply->message, strlen(reply->message), REFUSAL_LIMIT);
        }
        return reply->ok;
    }
    if (request->verb == VERB_PATCH && request->kind != KIND_POD)
        return reply->ok;
    if (request->action == DELETE_WORKLOAD && request->patch && reply->status == 409)
        return false;
    // A job goes on without a pod's patch, so a policy that refuses one, or takes it back, is not asked again
    // and again. The conflict of a delete means that the name belongs to another object.
    bool is_patch = request->verb == VERB_PATCH;
    bool is_refused = is_patch && (reply->status == 400 || reply->status == 403 || reply->status == 422);
    if (!reply->ok && !is_refused && reply->status != 404 && (is_patch || reply->status != 409))
        return false;
    effects->fault = is_refused ? FAULT_PATCH_REFUSED : FAULT_NONE;
    settle(reconciler, request->action, request->uid);
    return true;
}

void reconcile_reply(struct reconciler *reconciler, const struct job *job, struct request *request,
                     const struct kube_reply *reply, struct effects *effects) {
    struct pending_plan *pending = reconciler->pending;
    bool succeeded = take_reply(reconciler, request, reply, effects);
    // A refusal may quote the job's spec, so it goes to the job's status and not to the log. A conflict is
    // routine where Kueue writes too.
    if (!succeeded && !request->refused_with && !(request->kind == KIND_WORKLOAD && reply->status == 409))
        effects->fault = FAULT_WRITE_FAILED;
    pending->has_failed |= !succeeded;
    if (++pending->answered < pending->sent)
        return;
    note_refusal(reconciler, effects);
    if (is_still_valid(pending, job))
        send_requests(reconciler, effects);
    else
        finish(reconciler, !pending->has_failed, effects);
}

// ---- Other events

static void forget_eviction(struct reconciler *reconciler) {
    if (reconciler->last_evicted)
        pod_clear(&reconciler->last_evicted->pod);
    free(STEAL(reconciler->last_evicted));
}

void reconcile_pod_change(struct reconciler *reconciler, const struct pod *pod, int64_t now) {
    const struct evicted_pod *last = reconciler->last_evicted;
    reconciler->pod_change_time = now;
    if (!pod->is_terminal || !pod->disruption || (last && text_equal(last->pod.meta.uid, pod->meta.uid)))
        return;
    forget_eviction(reconciler);
    struct pod copy = {.meta = {.name = text_copy(pod->meta.name),
                                .uid = text_copy(pod->meta.uid),
                                .created = pod->meta.created},
                       .node = text_copy(pod->node),
                       .disruption = text_copy(pod->disruption),
                       .disruption_message = text_copy(pod->disruption_message)};
    reconciler->last_evicted = allocate(sizeof *reconciler->last_evicted);
    *reconciler->last_evicted = (struct evicted_pod){copy, now};
}

void reconcile_forget(struct reconciler *reconciler, struct effects *effects) {
    free_pending(reconciler->pending);
    calls_observe(&reconciler->calls, NULL, &(struct observed){0}, &effects->calls);
    add_requests(reconciler, NULL, &(struct plan){0});
    forget_refusal(reconciler);
    forget_eviction(reconciler);
    free(reconciler->doubted_version);
    if (reconciler->server_job)
        job_clear(reconciler->server_job);
    free(reconciler->server_job);
    results_server_clear(&reconciler->server);
    *reconciler = (struct reconciler){0};
}
