// The caches, and which task each change wakes.
#include <ffdl/operator/controller.h>
#include <ffdl/operator/sweeps.h>

#include <malloc.h>

#define JOBS_AT_A_TIME 32
#define LEASES_IN_A_WATCH 4 // whoever shortens the lease wants dead connections found sooner

const struct kube_resource resources[KIND_COUNT] = {
    [KIND_JOB] = {JOB_API_VERSION, "trainingjobs", JOB_KIND},
    [KIND_SET] = {"apps/v1", "statefulsets", "StatefulSet"},
    [KIND_SERVICE] = {"v1", "services", "Service"},
    [KIND_NETWORK_POLICY] = {"networking.k8s.io/v1", "networkpolicies", "NetworkPolicy"},
    [KIND_CLAIM] = {"v1", "persistentvolumeclaims", "PersistentVolumeClaim"},
    [KIND_POD] = {"v1", "pods", "Pod"},
    [KIND_WORKLOAD] = {KUEUE_API_VERSION, "workloads", "Workload"},
    [KIND_POD_GROUP] = {VOLCANO_API_VERSION, "podgroups", "PodGroup"},
};

const struct kube_resource *resource_of(const struct config *config, enum kind kind) {
    static const struct kube_resource coscheduling = {COSCHEDULING_API_VERSION, "podgroups", "PodGroup"};
    return kind == KIND_POD_GROUP && config->gang.kind == GANG_COSCHEDULING ? &coscheduling
                                                                            : &resources[kind];
}

int64_t watch_period(const struct config *config) {
    return LEASES_IN_A_WATCH * SECONDS(config->lease_seconds);
}

struct listing cache_listing(const struct kube_cache *cache) {
    if (!cache || kube_cache_is_synced(cache))
        return (struct listing){LISTED};
    struct kube_trouble trouble = kube_cache_trouble(cache);
    return (struct listing){!trouble.message        ? LISTING
                            : trouble.status == 403 ? LIST_FORBIDDEN
                            : trouble.status == 404 ? LIST_NOT_FOUND
                                                    : LIST_FAILED,
                            trouble.message};
}

struct cached_job {
    struct job job; // first, so that the record can be read as a job
    struct index *dependents;
    struct index_entry *dependencies; // one for each source job, while it is unfinished
};

static void wake(struct scope *scope, const char *namespace, const char *job_uid) {
    if (text_is_empty(job_uid))
        return;
    struct task *task = task_find_or_create(scope, namespace, job_uid);
    if (scope->synced_time)
        work_add(task->work);
}

static void read_job(void *context, void *record, json_object *object) {
    struct controller *controller = ((struct scope *)context)->controller;
    struct cached_job *cached = record;
    struct job *job = &cached->job;
    job_read(job, controller->services->config, object);
    if (job->source_jobs.count == 0 || job_is_finished(job))
        return;
    cached->dependents = &controller->dependents;
    cached->dependencies = allocate(job->source_jobs.count * sizeof *cached->dependencies);
    for (size_t i = 0; i < job->source_jobs.count; i++) {
        autofree char *key = text_format("%s/%s", job->meta.namespace, job->source_jobs.items[i]);
        index_add(cached->dependents, key, &cached->dependencies[i], job);
    }
}

static void clear_job(void *record) {
    struct cached_job *cached = record;
    for (size_t i = 0; cached->dependencies && i < cached->job.source_jobs.count; i++)
        index_remove(cached->dependents, &cached->dependencies[i]);
    free(cached->dependencies);
    job_clear(&cached->job);
}

static const char *uid_of_job(const void *record) {
    return ((const struct job *)record)->meta.uid;
}

void wake_dependents(struct scope *scope, const char *namespace, const char *key) {
    for (const struct index_entry *each = index_find(&scope->controller->dependents, key); each;
         each = each->next)
        wake(scope, namespace, uid_of_job(each->item));
}

// The progress of a running job is nothing to those that wait for it, however many they are. They hear of its
// deletion from its task.
static void tell_dependents(struct task *task, const struct job *job) {
    autofree char *key = text_join(task->namespace, '/', job->meta.name);
    bool runs = job->status.controller.admission.is_granted && !job_is_finished(job);
    if (!index_find(&task->scope->controller->dependents, key) || (runs && task->awaited_as))
        return;
    text_replace(&task->awaited_as, runs ? key : NULL);
    wake_dependents(task->scope, task->namespace, key);
}

static void on_job_change(void *context, const void *record) {
    struct scope *scope = context;
    const struct job *job = record;
    const char *namespace = job->meta.namespace;
    if (text_is_empty(job->meta.uid))
        return;
    struct task *task = task_find_or_create(scope, namespace, job->meta.uid);
    if (scope->synced_time)
        work_add(task->work);
    queues_note_change(task);
    sweeps_note_job(scope->sweeps, job);
    tell_dependents(task, job);
    FOR_EACH (name, job->source_jobs) {
        const struct job *source = kube_cache_get(scope->caches[KIND_JOB], namespace, *name);
        if (source)
            wake(scope, namespace, source->meta.uid);
    }
}

static void read_child(void *context, void *record, json_object *object) {
    (void)context;
    child_read(record, object);
}

static void clear_child(void *record) {
    child_clear(record);
}

static const char *job_of_child(const void *record) {
    return ((const struct child *)record)->job_uid;
}

static void on_child_change(void *scope, const void *record) {
    const struct child *child = record;
    wake(scope, child->meta.namespace, child->job_uid);
}

static void read_workload(void *context, void *record, json_object *object) {
    (void)context;
    workload_read(record, object);
}

static void clear_workload(void *record) {
    workload_clear(record);
}

static void read_pod(void *context, void *record, json_object *object) {
    (void)context;
    pod_read(record, object);
}

static void clear_pod(void *record) {
    pod_clear(record);
}

static const char *job_of_pod(const void *record) {
    return ((const struct pod *)record)->job_uid;
}

static void on_pod_change(void *scope, const void *record) {
    const struct pod *pod = record;
    if (text_is_empty(pod->job_uid))
        return;
    struct task *task = task_find_or_create(scope, pod->meta.namespace, pod->job_uid);
    task->pod_change_time = time_now();
    if (pod->is_terminal && pod->disruption)
        task_note_eviction(task, pod);
    wake(scope, pod->meta.namespace, pod->job_uid);
}

static void warn_of_new_key(struct scope *scope) {
    static const char message[] =
        "The Secret " OPERATOR_NAME " was missing, so there is a new signing key. Pods that were made before "
        "refuse it: restore the Secret and restart the operator, or suspend and resume their jobs.";
    struct services *services = scope->controller->services;
    log_error(message, "namespace", scope->namespace);
    for (struct task *task = scope->controller->tasks; task; task = task->hh.next) {
        const struct job *job = task->scope == scope ? task_job(task) : NULL;
        if (job && kube_cache_owned_by(scope->caches[KIND_SET], task->namespace, task->job_uid))
            kube_event_send(services->kube,
                            &(struct kube_event){&resources[KIND_JOB], task->namespace, job->meta.name,
                                                 job->meta.uid, true, "SigningKeyReplaced", message,
                                                 OPERATOR_NAME},
                            &task->event_bucket);
    }
}

static void wake_all(void *context) {
    struct scope *scope = context;
    for (struct task *task = scope->controller->tasks; task && scope->synced_time; task = task->hh.next)
        if (task->scope == scope)
            work_add(task->work);
}

static void on_synced(void *context) {
    struct scope *scope = context;
    for (enum kind kind = 0; kind < KIND_FIRST_OPTIONAL; kind++)
        if (!kube_cache_is_synced(scope->caches[kind]))
            return;
    scope->synced_time = time_now();
    autofree char *count = text_format("%zu", kube_cache_count(scope->caches[KIND_JOB]));
    log_info("watching", "namespace", scope->namespace, "jobs", count);
    if (scope->controller->key_is_new && kube_cache_count(scope->caches[KIND_SET]) > 0)
        warn_of_new_key(scope);
    scope->sweeps = sweeps_start(scope);
    wake_all(scope);
    queues_reconsider(scope->controller->queues);
}

static struct kube_cache_options cache_options(enum kind kind) {
    static const char *const unread_of_job[] = {"metadata.annotations", NULL};
    static const char *const unread_of_pod[] = {"spec.containers", "spec.initContainers", "spec.affinity",
                                                NULL};
    static const char *const unread_of_child[] = {"metadata.resourceVersion", "metadata.ownerReferences",
                                                  "spec", "status", NULL};
    static const char *const unread_of_workload[] = {"metadata.ownerReferences", "spec.podSets", NULL};
    if (kind == KIND_WORKLOAD)
        return (struct kube_cache_options){.query.labels = LABEL_JOB_UID,
                                           .unread = unread_of_workload,
                                           .record_size = sizeof(struct workload),
                                           .read = read_workload,
                                           .clear = clear_workload,
                                           .owner = job_of_child,
                                           .on_change = on_child_change};
    if (kind == KIND_JOB)
        return (struct kube_cache_options){.unread = unread_of_job,
                                           .record_size = sizeof(struct cached_job),
                                           .read = read_job,
                                           .clear = clear_job,
                                           .owner = uid_of_job,
                                           .on_change = on_job_change};
    if (kind == KIND_POD)
        return (struct kube_cache_options){.query.labels = LABEL_JOB_UID,
                                           .unread = unread_of_pod,
                                           .record_size = sizeof(struct pod),
                                           .read = read_pod,
                                           .clear = clear_pod,
                                           .owner = job_of_pod,
                                           .on_change = on_pod_change};
    return (struct kube_cache_options){.query = {.labels = LABEL_JOB_UID, .metadata_only = true},
                                       .unread = unread_of_child,
                                       .record_size = sizeof(struct child),
                                       .read = read_child,
                                       .clear = clear_child,
                                       .owner = job_of_child,
                                       .on_change = on_child_change};
}

static void start_scope(struct scope *scope) {
    const struct services *services = scope->controller->services;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if ((kind == KIND_WORKLOAD && !services->config->kueue_enabled) ||
            (kind == KIND_POD_GROUP && services->config->gang.kind == GANG_NONE))
            continue;
        struct kube_cache_options options = cache_options(kind);
        options.query.resource = resource_of(services->config, kind);
        options.query.namespace = scope->namespace;
        options.watch_period = watch_period(services->config);
        options.on_synced = kind < KIND_FIRST_OPTIONAL ? on_synced : wake_all;
        options.context = scope;
        scope->caches[kind] = kube_cache_start(services->kube, &options);
    }
}

static void add_scope(struct controller *controller, const char *namespace) {
    FOR_EACH (scope, controller->scopes)
        if (text_equal(scope->namespace, namespace))
            return;
    *LIST_APPEND(controller->scopes) = (struct scope){controller, namespace};
}

struct controller *controller_start(struct services *services, bool key_is_new) {
    // A refused create is tried again within seconds, so that a job goes on soon after its cause is mended.
    static const struct work_queue_options queue_options = {.parallel_limit = JOBS_AT_A_TIME,
                                                            .rate = {.interval = 50, .burst = 100},
                                                            .first_retry = 50,
                                                            .longest_retry = SECONDS(5),
                                                            .run = task_run};
    struct controller *controller = allocate(sizeof *controller);
    controller->services = services;
    controller->key_is_new = key_is_new;
    controller->queue = work_queue_create(services->loop, &queue_options);
    controller->node_survey = node_survey_create(services);
    controller->queues = queues_create(controller);
    controller->classes = classes_start(controller);
    FOR_EACH (namespace, services->config->watch_namespaces)
        add_scope(controller, *namespace);
    if (controller->scopes.count == 0)
        add_scope(controller, NULL);
    FOR_EACH (scope, controller->scopes)
        start_scope(scope);
    return controller;
}

void controller_stop(struct controller *controller) {
    FOR_EACH (scope, controller->scopes)
        sweeps_stop(STEAL(scope->sweeps));
    while (controller->tasks)
        task_free(controller->tasks);
    FOR_EACH (scope, controller->scopes)
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            if (scope->caches[kind])
                kube_cache_free(scope->caches[kind]);
    classes_stop(controller->classes);
    queues_free(controller->queues);
    warnings_stop(controller);
    node_survey_free(controller->node_survey);
    work_queue_free(controller->queue);
    free(controller->scopes.items);
    free(controller);
    malloc_trim(0);
}

const char *controller_trouble(const struct controller *controller) {
    FOR_EACH (scope, controller->scopes)
        for (enum kind kind = 0; kind < KIND_FIRST_OPTIONAL; kind++)
            if (!kube_cache_is_synced(scope->caches[kind]))
                return text_or(kube_cache_trouble(scope->caches[kind]).message,
                               "the first lists are being read");
    return NULL;
}
