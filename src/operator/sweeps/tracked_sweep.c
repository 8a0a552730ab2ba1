// Asks for a sweep's plan and carries it out. The sweep is not planned again until every write is answered.
#include "tracked_sweep.h"

static struct kube_cache *jobs_of(const struct tracked_sweep *tracked) {
    return tracked->sweeps->jobs->of[KIND_JOB];
}

static const struct sweep *sweep_of(const struct tracked_sweep *tracked) {
    const struct index_entry *entry =
        kube_cache_owned_by(tracked->sweeps->cache, tracked->namespace, tracked->uid);
    return entry ? entry->item : NULL;
}

static void finish(struct tracked_sweep *tracked, bool succeeded) {
    sweep_plan_clear(&tracked->plan);
    work_finish(tracked->work, succeeded);
}

static void set_refusal(struct tracked_sweep *tracked, const char *job, const char *refusal) {
    if (!text_equal(tracked->refused_job, job) || !text_equal(tracked->refusal, refusal))
        work_add(tracked->work);
    text_replace(&tracked->refused_job, job);
    text_replace(&tracked->refusal, refusal);
}

// Whether a write failed only because the cache is behind. A job that is no trial may have a trial's name.
static bool awaits_news(const struct tracked_sweep *tracked, const struct sweep_action *action,
                        const struct kube_reply *reply) {
    if (action->kind != CREATE_TRIAL)
        return reply->status == 404 || reply->status == 409;
    const struct job *namesake = kube_cache_get(jobs_of(tracked), tracked->namespace, action->name);
    autofree char *sweep_uid = namesake ? sweep_uid_of_job(namesake) : NULL;
    return text_equal(reply->reason, "AlreadyExists") && (!namesake || text_equal(sweep_uid, tracked->uid));
}

static const char *method_of(const struct sweep_action *action) {
    return action->kind == CREATE_TRIAL ? "POST" : action->kind == DELETE_SWEEP ? "DELETE" : "PATCH";
}

static const char *name_of(const struct tracked_sweep *tracked) {
    const struct sweep *sweep = sweep_of(tracked);
    return sweep ? sweep->meta.name : tracked->uid;
}

static void send_next_action(struct tracked_sweep *tracked);

// Only the first refusal of a plan is kept. It may quote the template, so it goes to the status and not the
// log.
static void on_action_done(void *context, const struct kube_reply *reply) {
    struct tracked_sweep *tracked = context;
    const struct sweep_action *action = &tracked->plan.actions.items[tracked->next_action++];
    tracked->call = NULL;
    log_reply("sweep", tracked->namespace, name_of(tracked), method_of(action),
              action->kind == DELETE_SWEEP ? SWEEP_KIND : JOB_KIND, action->name, reply);
    bool is_outdated = awaits_news(tracked, action, reply);
    if (reply->ok && action->kind != DELETE_SWEEP) {
        kube_cache_note_write(jobs_of(tracked), reply);
    } else if (!reply->ok && !is_outdated && (!reply->status || action->kind == DELETE_SWEEP)) {
        log_warning("a write failed; will try again", "sweep", tracked->key, "error", reply->message);
    } else if (!reply->ok && !is_outdated && !tracked->is_refused) {
        autofree char *refusal = text_printable(reply->message, strlen(reply->message), REFUSAL_LIMIT);
        set_refusal(tracked, action->name, refusal);
        tracked->is_refused = true;
    }
    tracked->has_failed |= !reply->ok;
    send_next_action(tracked);
}

// After one refusal, further creates would only be refused too.
static const struct sweep_action *next_action(struct tracked_sweep *tracked) {
    for (; tracked->next_action < tracked->plan.actions.count; tracked->next_action++)
        if (!tracked->is_refused || tracked->plan.actions.items[tracked->next_action].kind != CREATE_TRIAL)
            return &tracked->plan.actions.items[tracked->next_action];
    return NULL;
}

static void send_next_action(struct tracked_sweep *tracked) {
    const struct sweep *sweep = sweep_of(tracked);
    if (!sweep || sweep->generation != tracked->generation) {
        finish(tracked, true); // it has been edited or deleted since, and that has woken it
        return;
    }
    const struct sweep_action *action = next_action(tracked);
    if (!action) {
        if (!tracked->has_failed)
            set_refusal(tracked, NULL, NULL);
        finish(tracked, !tracked->has_failed);
        return;
    }
    bool creates = action->kind == CREATE_TRIAL;
    bool deletes = action->kind == DELETE_SWEEP;
    autofree char *object = kube_path(deletes ? &sweep_resource : &resources[KIND_JOB], tracked->namespace,
                                      creates ? NULL : action->name);
    autofree char *path = text_format("%s%s", object, creates ? STRICT : "");
    tracked->call =
        kube_send(tracked->sweeps->kube,
                  &(struct kube_request){.method = method_of(action),
                                         .path = path,
                                         .body = action->body,
                                         .content_type = creates || deletes ? NULL : KUBE_MERGE_PATCH,
                                         .on_done = on_action_done,
                                         .context = tracked});
}

static void announce(struct tracked_sweep *tracked, const struct sweep *sweep) {
    const struct sweep_status *status = &tracked->plan.status;
    autofree char *name = text_format("%s/%s", tracked->namespace, sweep->meta.name);
    log_info("sweep changed", "sweep", name, "phase", status->phase, "reason", status->reason);
    struct kube_event event = {&sweep_resource,          tracked->namespace,
                               sweep->meta.name,         tracked->uid,
                               tracked->plan.is_warning, text_or(status->reason, status->phase),
                               status->message,          OPERATOR_NAME};
    kube_event_send(tracked->sweeps->kube, &event, &tracked->event_bucket);
    if (status->completion_time)
        notify(tracked->sweeps->notifier,
               &(struct notice){tracked->plan.is_warning ? NOTICE_FAILED : NOTICE_COMPLETED, "Sweep",
                                &sweep->meta, status->reason, status->message});
}

static void on_status_written(void *context, const struct kube_reply *reply) {
    struct tracked_sweep *tracked = context;
    tracked->call = NULL;
    log_reply("sweep", tracked->namespace, name_of(tracked), "PUT", "status", NULL, reply);
    if (!reply->ok) {
        if (reply->status != 404 && reply->status != 409)
            log_warning("cannot write a status; will try again", "sweep", tracked->key, "error",
                        reply->message);
        finish(tracked, false);
        return;
    }
    kube_cache_note_write(tracked->sweeps->cache, reply);
    const struct sweep *sweep = sweep_of(tracked);
    if (sweep && tracked->plan.announce)
        announce(tracked, sweep);
    send_next_action(tracked);
}

static const struct job *find_job(void *tracked, const char *name) {
    return kube_cache_get(jobs_of(tracked), ((struct tracked_sweep *)tracked)->namespace, name);
}

static bool is_awaited(const struct tracked_sweep *tracked, const struct sweep *sweep) {
    return LIST_ANY(trial, sweep->status.trials,
                    caches_dependents(tracked->sweeps->jobs, tracked->namespace, trial->job));
}

static void log_plan(const struct sweep *sweep, const struct sweep_plan *plan) {
    static const char *const verbs[] = {[CREATE_TRIAL] = "create",
                                        [STOP_TRIAL] = "stop",
                                        [PAUSE_TRIAL] = "pause",
                                        [RESUME_TRIAL] = "resume",
                                        [DELETE_SWEEP] = "delete"};
    autofree char *name = text_join(sweep->meta.namespace, '/', sweep->meta.name);
    autobuffer actions = {0};
    FOR_EACH (action, plan->actions)
        buffer_printf(&actions, "%s%s %s", actions.length ? ", " : "", verbs[action->kind], action->name);
    log_debug("planned", "sweep", name, "phase", plan->status.phase, "reason", plan->status.reason, "actions",
              actions.data);
}

void tracked_sweep_run(void *context) {
    struct tracked_sweep *tracked = context;
    const struct sweep *sweep = sweep_of(tracked);
    if (!sweep) {
        tracked_sweep_free(tracked);
        return;
    }
    if (!elector_leads(tracked->sweeps->elector)) {
        work_finish(tracked->work, false);
        return;
    }
    int64_t now = time_now();
    struct sweep_observed observed = {find_job, tracked, tracked->refused_job, tracked->refusal,
                                      sweep->ttl_seconds >= 0 && is_awaited(tracked, sweep)};
    plan_sweep(&tracked->plan, sweep, &observed, now);
    if (log_shows(LOG_LEVEL_DEBUG))
        log_plan(sweep, &tracked->plan);
    if (tracked->plan.wake_at)
        work_add_after(tracked->work, tracked->plan.wake_at - now);
    tracked->generation = sweep->generation;
    tracked->next_action = 0;
    tracked->has_failed = tracked->is_refused = false;
    if (record_equal(&sweep_status_type, &tracked->plan.status, &sweep->status))
        send_next_action(tracked);
    else
        tracked->call = send_status(
            (struct sender){tracked->sweeps->kube, tracked->namespace, on_status_written, tracked},
            &sweep_resource, &sweep->meta, record_write(&sweep_status_type, &tracked->plan.status));
}

void tracked_sweep_free(struct tracked_sweep *tracked) {
    HASH_DEL(tracked->sweeps->tracked, tracked);
    kube_cancel(tracked->call);
    sweep_plan_clear(&tracked->plan);
    work_free(tracked->work);
    free(tracked->refused_job);
    free(tracked->refusal);
    free(tracked->namespace);
    free(tracked->uid);
    free(tracked->key);
    free(tracked);
}
