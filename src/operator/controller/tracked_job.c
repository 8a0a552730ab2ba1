// Gathers what is known of one job, and asks for its plan.
#include <ffdl/operator/controller.h>
#include <ffdl/operator/prometheus/totals.h>
#include <ffdl/operator/sweeps.h>

struct services *task_services(const struct task *task) {
    return task->scope->controller->services;
}

struct task *task_find_or_create(struct scope *scope, const char *namespace, const char *job_uid) {
    struct controller *controller = scope->controller;
    autofree char *key = text_join(namespace, '/', job_uid);
    struct task *task = NULL;
    HASH_FIND_STR(controller->tasks, key, task);
    if (task)
        return task;
    size_t key_size = strlen(key) + 1;
    task = allocate(sizeof *task + key_size);
    memcpy(task->key, key, key_size);
    task->scope = scope;
    task->namespace = text_copy(namespace);
    task->job_uid = strchr(task->key, '/') + 1;
    task->work = work_create(controller->queue, task);
    HASH_ADD_STR(controller->tasks, key, task);
    return task;
}

void task_note_eviction(struct task *task, const struct pod *pod_or_null) {
    const struct pod *pod = pod_or_null;
    if (pod && task->last_evicted && text_equal(task->last_evicted->meta.uid, pod->meta.uid))
        return;
    if (task->last_evicted)
        pod_clear(task->last_evicted);
    free(STEAL(task->last_evicted));
    if (!pod)
        return;
    task->eviction_time = time_now();
    task->last_evicted = allocate(sizeof *task->last_evicted);
    *task->last_evicted = (struct pod){.meta = {.name = text_copy(pod->meta.name),
                                                .uid = text_copy(pod->meta.uid),
                                                .created = pod->meta.created},
                                       .node = text_copy(pod->node),
                                       .disruption = text_copy(pod->disruption),
                                       .disruption_message = text_copy(pod->disruption_message)};
}

void task_free(struct task *task) {
    HASH_DEL(task->scope->controller->tasks, task);
    intent_cancel(task);
    links_forget_absent(task, &(struct observed){0});
    warnings_follow_plan(task, &(struct plan){0}, &(struct observed){0});
    nodes_follow_plan(task, &(struct plan){0});
    claims_follow_plan(task, NULL, &(struct plan){0});
    task_note_eviction(task, NULL);
    queues_forget(task);
    classes_forget(task);
    work_free(task->work);
    free(task->awaited_as);
    free(task->doubted_version);
    free(task->namespace);
    free(task);
}

static const struct index_entry *owned(const struct task *task, enum kind kind) {
    return kube_cache_owned_by(task->scope->caches[kind], task->namespace, task->job_uid);
}

const struct job *task_job(const struct task *task) {
    const struct index_entry *entry = owned(task, KIND_JOB);
    return entry ? entry->item : NULL;
}

// A user's own Service or claim may carry the job's label, and must not be taken for the job's.
static const struct child *find_child(const struct task *task, enum kind kind, const char *name) {
    const struct kube_cache *cache = task->scope->caches[kind];
    const struct child *child = cache && name ? kube_cache_get(cache, task->namespace, name) : NULL;
    return child && text_equal(child->job_uid, task->job_uid) ? child : NULL;
}

static void observe_workloads(const struct task *task, struct observed *observed) {
    for (const struct index_entry *set = owned(task, KIND_SET); set; set = set->next)
        *LIST_APPEND(observed->sets) = set->item;
    for (const struct index_entry *pod = owned(task, KIND_POD); pod; pod = pod->next)
        *LIST_APPEND(observed->pods) = (struct observed_pod){pod->item, links_get(task, pod->item)};
}

static const struct job *find_job(const void *context, const char *name) {
    const struct task *task = context;
    return kube_cache_get(task->scope->caches[KIND_JOB], task->namespace, name);
}

static void observe_schedulers(struct task *task, const struct job *job, const char *name,
                               struct observed *observed) {
    observed->workload = (const struct workload *)find_child(task, KIND_WORKLOAD, name);
    observed->workload_listing = cache_listing(task->scope->caches[KIND_WORKLOAD]);
    observed->pod_group = find_child(task, KIND_POD_GROUP, name);
    observed->gang_listing = cache_listing(task->scope->caches[KIND_POD_GROUP]);
    queues_report(task, job, observed);
    classes_report(task, job, observed);
}

static void observe_abandoned_places(const struct task *task, struct observed *observed) {
    const struct index_entry *workload =
        task->scope->caches[KIND_WORKLOAD] ? owned(task, KIND_WORKLOAD) : NULL;
    const struct index_entry *group =
        task->scope->caches[KIND_POD_GROUP] ? owned(task, KIND_POD_GROUP) : NULL;
    observed->workload = workload ? workload->item : NULL;
    observed->pod_group = group ? group->item : NULL;
}

// A create that was answered with a server's error may have been stored all the same.
static bool refused_child_exists(const struct task *task) {
    for (enum kind kind = KIND_SET; kind < KIND_COUNT; kind++)
        if (kind != KIND_POD && text_equal(resources[kind].kind, task->refusal.kind))
            return find_child(task, kind, task->refusal.name) != NULL;
    return false;
}

static void observe_surroundings(struct task *task, const struct job *job, struct observed *observed) {
    const char *service_name = job->groups.count > 0 ? job->groups.items[0].name : NULL;
    observed->service = find_child(task, KIND_SERVICE, service_name);
    observed->network_policy = find_child(task, KIND_NETWORK_POLICY, service_name);
    observed->workspace_claim = find_child(task, KIND_CLAIM, job->workspace_claim);
    observe_schedulers(task, job, service_name, observed);
    FOR_EACH (name, job->source_jobs) {
        const struct job *source = find_job(task, *name);
        if (source)
            *LIST_APPEND(observed->source_jobs) = source;
    }
    autofree char *key = text_join(task->namespace, '/', job->meta.name);
    observed->is_awaited =
        index_find(&task->scope->controller->dependents, key) != NULL || sweeps_await(task, job);
    warnings_report(task, observed);
    nodes_report(task, observed);
    claims_report(task, job, observed);
    observed->last_evicted = task->last_evicted;
    observed->eviction_time = task->eviction_time;
    observed->pod_change_time = task->pod_change_time;
    if (task->refused_generation == job->generation && !refused_child_exists(task))
        observed->refusal = task->refusal;
    observed->job_may_be_stale = text_equal(task->doubted_version, job->meta.resource_version);
    observed->leading_since = task->scope->synced_time;
    observed->status_written_time = task->status_written_time;
    observed->progress_delay = links_progress_delay(task->scope->controller);
}

static void observed_free(struct observed *observed) {
    free(observed->sets.items);
    free(observed->pods.items);
    free(observed->departures.items);
    free(observed->source_jobs.items);
    free(observed->warnings.items);
    free(observed->flavors.items);
}

void task_run(void *context) {
    struct task *task = context;
    struct services *services = task_services(task);
    if (!elector_leads(services->elector)) {
        work_finish(task->work, false);
        return;
    }
    uint64_t start = uv_hrtime();
    int64_t now = time_now();
    const struct job *job = task_job(task);
    CLEANUP(observed_free) struct observed observed = {0};
    struct object_meta gone_job = {.uid = (char *)task->job_uid};
    CLEANUP(plan_clear) struct plan plan = {0};
    observe_workloads(task, &observed);
    if (!job && task->awaited_as) {
        autofree char *key = STEAL(task->awaited_as);
        wake_dependents(task->scope, task->namespace, key);
    }
    if (!job)
        observe_abandoned_places(task, &observed);
    if (!job && observed.sets.count == 0 && observed.pods.count == 0 && !observed.workload &&
        !observed.pod_group) {
        task_free(task);
        return;
    }
    links_report_departures(task, job, &observed);
    links_forget_absent(task, &observed);
    if (job) {
        autofree char *cycle = find_cycle(job, find_job, task);
        observed.cycle = cycle;
        observe_surroundings(task, job, &observed);
        plan_job(&plan, services->config, job, &observed, now);
    } else {
        task->orphaned_time = task->orphaned_time ? task->orphaned_time : now;
        gone_job.deletion_time = task->orphaned_time;
        plan_orphans(&plan, services->config, &gone_job, &observed, now);
    }
    if (plan.wake_at)
        work_add_after(task->work, plan.wake_at - now);
    warnings_follow_plan(task, &plan, &observed);
    nodes_follow_plan(task, &plan);
    claims_follow_plan(task, job, &plan);
    intent_start(task, job, &plan);
    histogram_observe(&services->totals->plans, (double)(uv_hrtime() - start) / 1e9);
}
