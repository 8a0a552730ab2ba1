// Starts the watches, and says which job each change wakes.
#include "state.h"

#include <malloc.h>

#define JOBS_AT_A_TIME 32

// The progress of a running job is nothing to those that wait for it, however many they are. They hear of its
// deletion when it is next planned.
static void tell_dependents(struct tracked_job *tracked, const struct job *job) {
    bool runs = job->status.controller.admission.is_granted && !job_is_finished(job);
    if (!caches_dependents(&tracked->scope->caches, tracked->namespace, job->meta.name) ||
        (runs && tracked->awaited_as))
        return;
    text_replace(&tracked->awaited_as, runs ? job->meta.name : NULL);
    wake_dependents(tracked->scope, tracked->namespace, job->meta.name);
}

static void on_job_change(void *context, const void *record) {
    struct scope *scope = context;
    const struct job *job = record;
    const char *namespace = job->meta.namespace;
    if (text_is_empty(job->meta.uid))
        return;
    struct tracked_job *tracked = track_job(scope, namespace, job->meta.uid);
    if (scope->synced_time)
        work_add(tracked->work);
    admission_note_change(tracked);
    bad_nodes_note_job(scope->controller, job);
    sweeps_note_job(scope->sweeps, job);
    tell_dependents(tracked, job);
    if (job_needs_results_server(scope->caches.config, job, &job->status))
        wake_job(scope, namespace, RESULTS_SERVER_UID);
    FOR_EACH (name, job->source_jobs) {
        const struct job *source = kube_cache_get(scope->caches.of[KIND_JOB], namespace, *name);
        if (source)
            wake_job(scope, namespace, source->meta.uid);
    }
}

static void on_child_change(void *scope, const void *record) {
    const struct child *child = record;
    if (child->queue_use.queue && !text_is_empty(child->job_uid))
        admission_note_change(track_job(scope, child->meta.namespace, child->job_uid));
    wake_job(scope, child->meta.namespace, child->job_uid);
}

static void on_device_claim_change(void *scope, const void *record) {
    const struct device_claim *claim = record;
    if (claim->job_uid)
        wake_job(scope, claim->meta.namespace, claim->job_uid);
    else
        wake_dependents(scope, claim->meta.namespace, DEVICE_DEPENDENCY);
}

static void on_pod_change(void *scope, const void *record) {
    const struct pod *pod = record;
    if (text_is_empty(pod->job_uid))
        return;
    reconcile_pod_change(&track_job(scope, pod->meta.namespace, pod->job_uid)->reconciler, pod, time_now());
    if (pod->queue_use.queue)
        admission_note_change(track_job(scope, pod->meta.namespace, pod->job_uid));
    wake_job(scope, pod->meta.namespace, pod->job_uid);
}

static void warn_of_new_key(struct scope *scope) {
    static const char message[] =
        "The Secret " OPERATOR_NAME " was missing, so there is a new signing key. Pods that were made before "
        "refuse it: restore the Secret and restart the operator, or suspend and resume their jobs.";
    log_error(message, "namespace", scope->caches.namespace);
    for (struct tracked_job *tracked = scope->controller->jobs; tracked; tracked = tracked->hh.next) {
        const struct job *job = tracked->scope == scope ? cached_job(tracked) : NULL;
        if (job && kube_cache_owned_by(scope->caches.of[KIND_SET], tracked->namespace, tracked->uid))
            send_event(tracked, job, true, "SigningKeyReplaced", message);
    }
}

static void wake_all(void *context) {
    struct scope *scope = context;
    for (struct tracked_job *each = scope->controller->jobs; each && scope->synced_time; each = each->hh.next)
        if (each->scope == scope)
            work_add(each->work);
}

static void on_synced(void *context) {
    struct scope *scope = context;
    struct controller *controller = scope->controller;
    if (caches_trouble(&scope->caches))
        return;
    scope->synced_time = time_now();
    autofree char *count = text_format("%zu", kube_cache_count(scope->caches.of[KIND_JOB]));
    log_info("watching", "namespace", scope->caches.namespace, "jobs", count);
    if (controller->key_is_new && kube_cache_count(scope->caches.of[KIND_SET]) > 0)
        warn_of_new_key(scope);
    scope->sweeps = sweeps_start(controller->services->kube, controller->services->elector, &scope->caches,
                                 controller->services->notifier);
    wake_all(scope);
    admission_reconsider(controller);
}

static bool may_call(void *context) {
    const struct services *services = ((struct tracked_job *)context)->scope->controller->services;
    bool leads = elector_leads(services->elector);
    services->totals->sync_calls += leads;
    return leads;
}

static void on_sync_news(void *tracked) {
    work_add(((struct tracked_job *)tracked)->work);
}

static void add_scope(struct controller *controller, const char *namespace) {
    if (!LIST_ANY(scope, controller->scopes, text_equal(scope->caches.namespace, namespace)))
        *LIST_APPEND(controller->scopes) =
            (struct scope){{controller->services->config, namespace}, controller};
}

struct controller *controller_start(struct services *services, bool key_is_new) {
    // A refused create is tried again within seconds, so that a job goes on soon after its cause is mended.
    static const struct work_queue_options queue_options = {.parallel_limit = JOBS_AT_A_TIME,
                                                            .rate = {.interval = 50, .burst = 100},
                                                            .first_retry = 50,
                                                            .longest_retry = SECONDS(5),
                                                            .run = tracked_job_run};
    static const struct cache_handlers handlers = {on_job_change, on_pod_change, on_child_change,
                                                   on_synced,     wake_all,      on_device_claim_change};
    const struct config *config = services->config;
    struct controller *controller = allocate(sizeof *controller);
    *controller = (struct controller){
        .services = services,
        .work_queue = work_queue_create(services->loop, &queue_options),
        .sync = {services->loop, services->signer, &config->timeouts, SYNC_PORT, may_call, on_sync_news},
        .event_lists = {services->kube},
        .nodes = nodes_start(services->kube, config, bad_nodes_note_signals, controller),
        .classes = classes_start(services->kube, config, admission_reconsider, controller),
        .key_is_new = key_is_new,
        .queues = queues_create(config),
        .next_admission = wakeup_create(services->loop, admission_run, controller)};
    bad_nodes_start(controller);
    FOR_EACH (namespace, config->watch_namespaces)
        add_scope(controller, *namespace);
    if (controller->scopes.count == 0)
        add_scope(controller, NULL);
    FOR_EACH (scope, controller->scopes)
        caches_start(&scope->caches, services->kube, &handlers);
    return controller;
}

void controller_stop(struct controller *controller) {
    FOR_EACH (scope, controller->scopes)
        sweeps_stop(STEAL(scope->sweeps));
    while (controller->jobs)
        tracked_job_free(controller->jobs);
    FOR_EACH (scope, controller->scopes)
        caches_stop(&scope->caches);
    classes_stop(controller->classes);
    free(controller->queues.items);
    wakeup_free(controller->next_admission);
    events_stop(&controller->event_lists);
    bad_nodes_stop(&controller->bad_nodes);
    nodes_stop(controller->nodes);
    work_queue_free(controller->work_queue);
    free(controller->scopes.items);
    free(controller);
    malloc_trim(0);
}

const char *controller_trouble(const struct controller *controller) {
    const struct scope *troubled = LIST_FIND(scope, controller->scopes, caches_trouble(&scope->caches));
    return troubled ? caches_trouble(&troubled->caches) : NULL;
}

void controller_describe(const struct controller *controller, struct process_state *state) {
    state->has_controller = true;
    state->node_history = &controller->bad_nodes.history;
    state->work_queue_depth = work_queue_depth(controller->work_queue);
    for (const struct tracked_job *tracked = controller->jobs; tracked; tracked = tracked->hh.next) {
        const struct job *job = cached_job(tracked);
        if (job)
            *LIST_APPEND(state->jobs) = job;
    }
}
