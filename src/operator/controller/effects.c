// Carries out what a step of the reconciliation asks for, and brings it the replies.
#include "state.h"

#include <utlist.h>

struct sent_request {
    struct tracked_job *tracked;
    struct kube_call *call;
    struct request *request;     // NULL for the status
    struct status_change change; // of the status
    struct sent_request *prev, *next;
};

static void free_sent(struct sent_request *sent) {
    DL_DELETE(sent->tracked->sent, sent);
    status_change_clear(&sent->change);
    free(sent);
}

void cancel_requests(struct tracked_job *tracked) {
    while (tracked->sent) {
        kube_cancel(tracked->sent->call);
        free_sent(tracked->sent);
    }
}

void send_event(struct tracked_job *tracked, const struct job *job, bool is_warning, const char *reason,
                const char *message) {
    struct kube_event event = {
        &resources[KIND_JOB], tracked->namespace, job->meta.name, job->meta.uid, is_warning, reason, message,
        OPERATOR_NAME};
    kube_event_send(tracked->scope->controller->services->kube, &event, &tracked->event_bucket);
}

static void announce(struct tracked_job *tracked, const struct job *job, bool is_warning) {
    const struct job_status *status = &job->status;
    autofree char *name = text_join(tracked->namespace, '/', job->meta.name);
    log_info("job changed", "job", name, "phase", status->phase, "reason", status->reason);
    send_event(tracked, job, is_warning, text_or(status->reason, status->phase), status->message);
}

static void on_status_reply(void *context, const struct kube_reply *reply) {
    struct sent_request *sent = context;
    struct tracked_job *tracked = sent->tracked;
    if (reply->ok) {
        totals_add_change(tracked->scope->controller->services->totals, &sent->change);
        kube_cache_note_write(tracked->scope->caches.of[KIND_JOB], reply);
    }
    const char *verdict = reply->ok ? sent->change.verdict : NULL;
    free_sent(sent);
    const struct job *job = cached_job(tracked);
    if (job && verdict)
        notify_of_job(tracked->scope->controller->services->notifier, job,
                      text_equal(verdict, PHASE_FAILED) ? NOTICE_FAILED : NOTICE_COMPLETED,
                      job->status.reason, job->status.message);
    log_reply("job", tracked->namespace, job ? job->meta.name : tracked->uid, "PUT", "status", NULL, reply);
    autoeffects effects = {0};
    reconcile_status_reply(&tracked->reconciler, job, reply, time_now(), &effects);
    if (effects.fault)
        log_warning("cannot write a status; will try again", "job", tracked->key, "error", reply->message);
    carry_out(tracked, job, &effects);
}

static void on_reply(void *context, const struct kube_reply *reply) {
    struct sent_request *sent = context;
    struct tracked_job *tracked = sent->tracked;
    struct request *request = sent->request;
    free_sent(sent);
    if (reply->ok && request->verb != VERB_DELETE)
        kube_cache_note_write(tracked->scope->caches.of[request->kind], reply);
    const struct job *job = planned_job(tracked);
    log_reply("job", tracked->namespace, job ? job->meta.name : tracked->uid, verb_method(request->verb),
              resources[request->kind].kind, request->name, reply);
    autoeffects effects = {0};
    reconcile_reply(&tracked->reconciler, job, request, reply, &effects);
    if (effects.fault == FAULT_PATCH_REFUSED)
        log_warning("a pod's patch was refused", "job", tracked->key, "pod", request->name);
    if (effects.fault == FAULT_WRITE_FAILED)
        log_warning("a write failed; will try again", "job", tracked->key, "error", reply->message);
    if (effects.new_refusal) {
        log_warning("a create was refused", "job", tracked->key, "kind", effects.new_refusal->kind, "name",
                    effects.new_refusal->name);
        work_add(tracked->work);
    }
    carry_out(tracked, job, &effects);
}

static void send_one(struct tracked_job *tracked, const struct job *job, struct request *request,
                     const struct job_status *status) {
    const struct controller *controller = tracked->scope->controller;
    struct sent_request *sent = allocate(sizeof *sent);
    *sent = (struct sent_request){tracked, .request = request};
    DL_APPEND(tracked->sent, sent);
    struct sender sender = {controller->services->kube, tracked->namespace,
                            request ? on_reply : on_status_reply, sent};
    if (!request) {
        sent->change = status_change_between(&job->status, status);
        sent->call =
            send_status(sender, &resources[KIND_JOB], &job->meta, record_write(&job_status_type, status));
        return;
    }
    struct priority priority = request->action == CREATE_WORKLOAD ? classes_priority(controller->classes, job)
                                                                  : (struct priority){0};
    sent->call = send_request(sender, request, controller->services->config, job, priority);
}

void carry_out(struct tracked_job *tracked, const struct job *job, const struct effects *effects) {
    FOR_EACH (warning, effects->warnings) {
        if (!job)
            break;
        send_event(tracked, job, true, warning->reason, warning->message);
        notify_of_job(tracked->scope->controller->services->notifier, job, NOTICE_WARNING, warning->reason,
                      warning->message);
    }
    if (job && effects->announces)
        announce(tracked, job, effects->is_warning);
    long_polls_follow(&tracked->polls, &effects->calls, &tracked->scope->controller->sync, tracked);
    if (effects->writes_status)
        send_one(tracked, job, NULL, &effects->plan.status);
    FOR_EACH (request, effects->requests)
        send_one(tracked, job, request, NULL);
    if (effects->result != RECONCILE_WAITS)
        work_finish(tracked->work, effects->result == RECONCILE_DONE);
}
