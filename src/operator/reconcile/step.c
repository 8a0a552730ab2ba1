// A plan points into caches that change while its status is being written, so the rest of it is copied.
// The job is not planned again until every write has been answered, and the caches have taken the answers.
#include <ffdl/operator/prometheus/totals.h>
#include <ffdl/operator/reconcile.h>

#define REFUSAL_LIMIT KIB

// Far above what a job needs, and all that a helper whose reports flap can cost the API server.
static const struct rate status_rate = {.interval = SECONDS(1), .burst = 30};

struct errand {
    struct task *task;
    struct write write;
    struct kube_call *call;
    int refused_with;
    char *refusal;
};

struct intent {
    int64_t generation;
    char *version; // of the job whose status is written
    struct kube_call *status_call;
    struct turn turn;
    bool announces;
    bool is_warning;
    struct job_warnings new_warnings;
    LIST_OF(struct errand) errands;
    size_t errands_in_flight;
    bool has_failed;
    LIST_OF(struct callee) callees;
    struct order order;
    int64_t ask_after;
};

static void free_intent(struct task *task) {
    struct intent *intent = STEAL(task->intent);
    if (!intent)
        return;
    kube_cancel(intent->status_call);
    free(intent->version);
    turn_clear(&intent->turn);
    warnings_clear(&intent->new_warnings);
    FOR_EACH (errand, intent->errands) {
        kube_cancel(errand->call);
        free(errand->write.name);
        free(errand->write.uid);
        json_release(&errand->write.patch);
        free(errand->refusal);
    }
    FOR_EACH (callee, intent->callees) {
        free(callee->uid);
        free(callee->address);
    }
    free(intent->errands.items);
    free(intent->callees.items);
    record_clear(&order_type, &intent->order);
    free(intent);
}

static void end_intent(struct task *task, bool succeeded) {
    free_intent(task);
    work_finish(task->work, succeeded);
}

static void clear_refusal(struct refusal *refusal) {
    free(refusal->kind);
    free(refusal->name);
    free(refusal->message);
    *refusal = (struct refusal){0};
}

static bool is_about(const struct refusal *refusal, const struct write *write) {
    return refusal->code && text_equal(refusal->kind, resources[action_resource(write->kind)].kind) &&
           text_equal(refusal->name, write->name);
}

// Of several, the first in the plan is kept, so that the status does not follow the order of the replies.
static void note_refusal(struct task *task) {
    FOR_EACH (errand, task->intent->errands) {
        if (!errand->refused_with)
            continue;
        if (is_about(&task->refusal, &errand->write) && text_equal(task->refusal.message, errand->refusal) &&
            task->refused_generation == task->intent->generation)
            return;
        const char *kind = resources[action_resource(errand->write.kind)].kind;
        log_warning("a create was refused", "job", task->key, "kind", kind, "name", errand->write.name);
        clear_refusal(&task->refusal);
        task->refusal = (struct refusal){errand->refused_with, text_copy(kind), text_copy(errand->write.name),
                                         STEAL(errand->refusal)};
        task->refused_generation = task->intent->generation;
        work_add(task->work);
        return;
    }
}

static bool take_create_reply(struct errand *errand, const struct kube_reply *reply) {
    struct task *task = errand->task;
    bool exists = reply->ok || text_equal(reply->reason, "AlreadyExists");
    if (exists && is_about(&task->refusal, &errand->write))
        clear_refusal(&task->refusal);
    if (!exists && reply->status) {
        errand->refused_with = reply->status;
        errand->refusal = text_printable(reply->message, strlen(reply->message), REFUSAL_LIMIT);
    }
    return reply->ok;
}

static void never_repeat(const struct errand *errand) {
    *LIST_APPEND(errand->task->settled_writes) =
        (struct settled_write){errand->write.kind, text_copy(errand->write.uid)};
}

static bool take_delete_reply(struct errand *errand, const struct kube_reply *reply) {
    // A conflict means that the name now belongs to another object.
    if (!reply->ok && reply->status != 404 && reply->status != 409)
        return false;
    never_repeat(errand);
    return true;
}

// A job goes on without these, so a policy that refuses one, or takes it back, is not asked again and again.
static bool take_pod_patch_reply(struct errand *errand, const struct kube_reply *reply) {
    bool is_refused = reply->status == 400 || reply->status == 403 || reply->status == 422;
    if (!reply->ok && !is_refused && reply->status != 404)
        return false;
    if (is_refused)
        log_warning("a pod's patch was refused", "job", errand->task->key, "pod", errand->write.name);
    never_repeat(errand);
    return true;
}

static bool take_reply(struct errand *errand, const struct kube_reply *reply) {
    enum action_kind kind = errand->write.kind;
    if (action_creates(kind))
        return take_create_reply(errand, reply);
    if (action_patches_pod(kind))
        return take_pod_patch_reply(errand, reply);
    return action_deletes(kind) ? take_delete_reply(errand, reply) : reply->ok;
}

static void on_errand_done(void *context, const struct kube_reply *reply) {
    struct errand *errand = context;
    struct task *task = errand->task;
    struct intent *intent = task->intent;
    enum action_kind kind = errand->write.kind;
    errand->call = NULL;
    if (reply->ok && !action_deletes(kind))
        kube_cache_note_write(task->scope->caches[action_resource(kind)], reply);
    bool succeeded = take_reply(errand, reply);
    // A refusal may quote the job's spec, so it goes to the job's status and not to the log. A conflict is
    // routine where Kueue writes too.
    if (!succeeded && !errand->refused_with && !(kind == UPDATE_WORKLOAD && reply->status == 409))
        log_warning("a write failed; will try again", "job", task->key, "error", reply->message);
    intent->has_failed |= !succeeded;
    if (--intent->errands_in_flight > 0)
        return;
    note_refusal(task);
    end_intent(task, !intent->has_failed);
}

static void carry_out(struct task *task, const struct job *job) {
    struct intent *intent = task->intent;
    links_direct(task, intent->callees.items, intent->callees.count, &intent->order, intent->ask_after);
    FOR_EACH (errand, intent->errands)
        errand->call = send_write(task, job, &errand->write, on_errand_done, errand);
    intent->errands_in_flight = intent->errands.count;
    if (intent->errands.count == 0)
        end_intent(task, true);
}

static void send_event(struct task *task, const struct job *job, bool is_warning, const char *reason,
                       const char *message) {
    struct kube_event event = {&resources[KIND_JOB], task->namespace, job->meta.name, job->meta.uid,
                               is_warning,           reason,          message,        OPERATOR_NAME};
    kube_event_send(task_services(task)->kube, &event, &task->event_bucket);
}

static void announce(struct task *task, const struct job *job) {
    const struct job_status *status = &job->status;
    autofree char *name = text_format("%s/%s", task->namespace, job->meta.name);
    log_info("job changed", "job", name, "phase", status->phase, "reason", status->reason);
    send_event(task, job, task->intent->is_warning, text_or(status->reason, status->phase), status->message);
}

static void report_status_failure(struct task *task, const struct kube_reply *reply) {
    if (reply->status == 404 || reply->status == 409)
        return; // the watch is about to bring the news
    log_warning("cannot write a status; will try again", "job", task->key, "error", reply->message);
    const struct job *job = task_job(task);
    if (job && !task->status_is_refused && (reply->status == 400 || reply->status == 422)) {
        task->status_is_refused = true;
        autofree char *message =
            text_format("The status cannot be written. Apply the CRD of this release. %s", reply->message);
        send_event(task, job, true, "StatusRefused", message);
    }
}

static void on_status_written(void *context, const struct kube_reply *reply) {
    struct task *task = context;
    task->intent->status_call = NULL;
    bool is_in_doubt =
        reply->status == 0 || reply->status == 404 || reply->status == 409 || reply->status >= 500;
    if (reply->ok || is_in_doubt)
        text_replace(&task->doubted_version, is_in_doubt ? task->intent->version : NULL);
    if (!reply->ok) {
        report_status_failure(task, reply);
        end_intent(task, false);
        return;
    }
    task->status_written_time = time_now();
    task->status_is_refused = false;
    totals_add_turn(task_services(task)->totals, &task->intent->turn);
    kube_cache_note_write(task->scope->caches[KIND_JOB], reply);
    const struct job *job = task_job(task);
    FOR_EACH (warning, task->intent->new_warnings)
        if (job)
            send_event(task, job, true, warning->reason, warning->message);
    if (job && task->intent->announces)
        announce(task, job);
    if (job && job->generation == task->intent->generation)
        carry_out(task, job);
    else
        end_intent(task, true); // it has been edited or deleted since, and that has woken the task
}

// Keeps the memory of a settled write for as long as plans ask for it.
static void add_errands(struct task *task, const struct plan *plan) {
    __typeof__(task->settled_writes) earlier = task->settled_writes;
    task->settled_writes = (__typeof__(earlier)){0};
    FOR_EACH (action, plan->actions) {
        const char *uid = action->target ? action->target->uid : NULL;
        const char *name = action->target ? action->target->name : action->group ? action->group->name : NULL;
        bool is_done = false;
        FOR_EACH (settled, earlier)
            is_done |= settled->kind == action->kind && text_equal(settled->uid, uid);
        if (is_done)
            *LIST_APPEND(task->settled_writes) = (struct settled_write){action->kind, text_copy(uid)};
        else if (action_resource(action->kind) != KIND_COUNT)
            *LIST_APPEND(task->intent->errands) = (struct errand){
                task,
                {action->kind, text_copy(name), text_copy(uid),
                 json_clone(action->kind == UPDATE_WORKLOAD ? plan->workload_patch : action->patch)}};
    }
    FOR_EACH (settled, earlier)
        free(settled->uid);
    free(earlier.items);
}

void intent_start(struct task *task, const struct job *job, const struct plan *plan) {
    bool writes_status = job && plan->writes_status;
    int64_t wait = writes_status ? rate_wait(status_rate, task->status_bucket, time_monotonic()) : 0;
    if (wait > 0) {
        work_add_after(task->work, wait);
        work_finish(task->work, true);
        return;
    }
    struct intent *intent = task->intent = allocate(sizeof *intent);
    intent->generation = job ? job->generation : 0;
    intent->announces = plan->announce;
    intent->is_warning = plan->is_warning;
    FOR_EACH (reason, plan->new_warnings)
        warnings_set(&intent->new_warnings, *reason, warnings_find(&plan->status.warnings, *reason)->message);
    intent->ask_after = plan->ask_after;
    record_copy(&order_type, &intent->order, &plan->order);
    FOR_EACH (pod, plan->calls)
        *LIST_APPEND(intent->callees) =
            (struct callee){text_copy((*pod)->meta.uid), text_copy((*pod)->address), (*pod)->port_block};
    add_errands(task, plan);
    if (!writes_status) {
        carry_out(task, job);
        return;
    }
    rate_spend(status_rate, &task->status_bucket, time_monotonic());
    intent->version = text_copy(job->meta.resource_version);
    intent->turn = turn_between(&job->status, &plan->status);
    intent->status_call = send_status(task, job, &plan->status, on_status_written, task);
}

void intent_cancel(struct task *task) {
    free_intent(task);
    add_errands(task, &(struct plan){0});
    clear_refusal(&task->refusal);
}
