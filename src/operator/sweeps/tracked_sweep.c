// Asks for a sweep's plan and carries it out. The sweep is not planned again until every write is answered.
#include "tracked_sweep.h"

#define STRICT "?fieldValidation=Strict" // or a misspelt field of the template would be dropped in silence
#define REFUSAL_LIMIT KIB

static struct services *services_of(const struct sweep_task *task) {
    return task->sweeps->scope->controller->services;
}

static struct kube_cache *jobs_of(const struct sweep_task *task) {
    return task->sweeps->scope->caches[KIND_JOB];
}

static const struct sweep *sweep_of(const struct sweep_task *task) {
    const struct index_entry *entry = kube_cache_owned_by(task->sweeps->cache, task->namespace, task->uid);
    return entry ? entry->item : NULL;
}

static void finish(struct sweep_task *task, bool succeeded) {
    sweep_plan_clear(&task->plan);
    work_finish(task->work, succeeded);
}

static void set_refusal(struct sweep_task *task, const char *job, const char *refusal) {
    if (!text_equal(task->refused_job, job) || !text_equal(task->refusal, refusal))
        work_add(task->work);
    text_replace(&task->refused_job, job);
    text_replace(&task->refusal, refusal);
}

// Whether a write failed only because the cache is behind. A job that is no trial may have a trial's name.
static bool awaits_news(const struct sweep_task *task, const struct sweep_action *action,
                        const struct kube_reply *reply) {
    if (action->kind != CREATE_TRIAL)
        return reply->status == 404 || reply->status == 409;
    const struct job *namesake = kube_cache_get(jobs_of(task), task->namespace, action->name);
    autofree char *sweep_uid = namesake ? sweep_uid_of_job(namesake) : NULL;
    return text_equal(reply->reason, "AlreadyExists") && (!namesake || text_equal(sweep_uid, task->uid));
}

static void send_next_action(struct sweep_task *task);

// Only the first refusal of a plan is kept. It may quote the template, so it goes to the status and not the
// log.
static void on_action_done(void *context, const struct kube_reply *reply) {
    struct sweep_task *task = context;
    const struct sweep_action *action = &task->plan.actions.items[task->next_action++];
    task->call = NULL;
    bool is_outdated = awaits_news(task, action, reply);
    if (reply->ok && action->kind != DELETE_SWEEP) {
        kube_cache_note_write(jobs_of(task), reply);
    } else if (!reply->ok && !is_outdated && (!reply->status || action->kind == DELETE_SWEEP)) {
        log_warning("a write failed; will try again", "sweep", task->key, "error", reply->message);
    } else if (!reply->ok && !is_outdated && !task->is_refused) {
        autofree char *refusal = text_printable(reply->message, strlen(reply->message), REFUSAL_LIMIT);
        set_refusal(task, action->name, refusal);
        task->is_refused = true;
    }
    task->has_failed |= !reply->ok;
    send_next_action(task);
}

// After one refusal, further creates would only be refused too.
static const struct sweep_action *next_action(struct sweep_task *task) {
    for (; task->next_action < task->plan.actions.count; task->next_action++)
        if (!task->is_refused || task->plan.actions.items[task->next_action].kind != CREATE_TRIAL)
            return &task->plan.actions.items[task->next_action];
    return NULL;
}

static void send_next_action(struct sweep_task *task) {
    const struct sweep *sweep = sweep_of(task);
    if (!sweep || sweep->generation != task->generation) {
        finish(task, true); // it has been edited or deleted since, and that has woken the task
        return;
    }
    const struct sweep_action *action = next_action(task);
    if (!action) {
        if (!task->has_failed)
            set_refusal(task, NULL, NULL);
        finish(task, !task->has_failed);
        return;
    }
    bool creates = action->kind == CREATE_TRIAL;
    bool deletes = action->kind == DELETE_SWEEP;
    autofree char *object = kube_path(deletes ? &sweep_resource : &resources[KIND_JOB], task->namespace,
                                      creates ? NULL : action->name);
    autofree char *path = text_format("%s%s", object, creates ? STRICT : "");
    task->call =
        kube_send(services_of(task)->kube,
                  &(struct kube_request){.method = creates   ? "POST"
                                                   : deletes ? "DELETE"
                                                             : "PATCH",
                                         .path = path,
                                         .body = action->body,
                                         .content_type = creates || deletes ? NULL : KUBE_MERGE_PATCH,
                                         .on_done = on_action_done,
                                         .context = task});
}

static void announce(struct sweep_task *task, const struct sweep *sweep) {
    const struct sweep_status *status = &task->plan.status;
    autofree char *name = text_format("%s/%s", task->namespace, sweep->meta.name);
    log_info("sweep changed", "sweep", name, "phase", status->phase, "reason", status->reason);
    struct kube_event event = {&sweep_resource, task->namespace,       sweep->meta.name,
                               task->uid,       task->plan.is_warning, text_or(status->reason, status->phase),
                               status->message, OPERATOR_NAME};
    kube_event_send(services_of(task)->kube, &event, &task->event_bucket);
}

static void on_status_written(void *context, const struct kube_reply *reply) {
    struct sweep_task *task = context;
    task->call = NULL;
    if (!reply->ok) {
        if (reply->status != 404 && reply->status != 409)
            log_warning("cannot write a status; will try again", "sweep", task->key, "error", reply->message);
        finish(task, false);
        return;
    }
    kube_cache_note_write(task->sweeps->cache, reply);
    const struct sweep *sweep = sweep_of(task);
    if (sweep && task->plan.announce)
        announce(task, sweep);
    send_next_action(task);
}

static void send_status(struct sweep_task *task, const struct sweep *sweep) {
    autofree char *object = kube_path(&sweep_resource, task->namespace, sweep->meta.name);
    autofree char *path = text_format("%s/status" STRICT, object);
    json_object *metadata = JSON_OBJECT({"name", json_text(sweep->meta.name)}, {"uid", json_text(task->uid)},
                                        {"resourceVersion", json_text(sweep->meta.resource_version)});
    autojson *body =
        JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(SWEEP_KIND)},
                    {"metadata", metadata}, {"status", record_write(&sweep_status_type, &task->plan.status)});
    struct kube_request request = {
        .method = "PUT", .path = path, .body = body, .on_done = on_status_written, .context = task};
    task->call = kube_send(services_of(task)->kube, &request);
}

static const struct job *find_job(void *task, const char *name) {
    return kube_cache_get(jobs_of(task), ((struct sweep_task *)task)->namespace, name);
}

static bool is_awaited(const struct sweep_task *task, const struct sweep *sweep) {
    FOR_EACH (trial, sweep->status.trials) {
        autofree char *key = text_format("%s/%s", task->namespace, text_or(trial->job, ""));
        if (index_find(&task->sweeps->scope->controller->dependents, key))
            return true;
    }
    return false;
}

void sweep_task_run(void *context) {
    struct sweep_task *task = context;
    const struct sweep *sweep = sweep_of(task);
    if (!sweep) {
        sweep_task_free(task);
        return;
    }
    if (!elector_leads(services_of(task)->elector)) {
        work_finish(task->work, false);
        return;
    }
    int64_t now = time_now();
    struct sweep_observed observed = {find_job, task, task->refused_job, task->refusal,
                                      sweep->ttl_seconds >= 0 && is_awaited(task, sweep)};
    plan_sweep(&task->plan, sweep, &observed, now);
    if (task->plan.wake_at)
        work_add_after(task->work, task->plan.wake_at - now);
    task->generation = sweep->generation;
    task->next_action = 0;
    task->has_failed = task->is_refused = false;
    if (record_equal(&sweep_status_type, &task->plan.status, &sweep->status))
        send_next_action(task);
    else
        send_status(task, sweep);
}

void sweep_task_free(struct sweep_task *task) {
    HASH_DEL(task->sweeps->tasks, task);
    kube_cancel(task->call);
    sweep_plan_clear(&task->plan);
    work_free(task->work);
    free(task->refused_job);
    free(task->refusal);
    free(task->namespace);
    free(task->uid);
    free(task->key);
    free(task);
}
