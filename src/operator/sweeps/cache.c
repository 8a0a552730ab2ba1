// The cache of sweeps, and which sweep each change wakes.
#include "tracked_sweep.h"

#define SWEEPS_AT_A_TIME 8

const struct kube_resource sweep_resource = {JOB_API_VERSION, "trainingsweeps", SWEEP_KIND};

struct cached_sweep {
    struct sweep sweep; // first, so that the record can be read as a sweep
    struct index *sources;
    struct index_entry *entries; // one for each job that its template names
    size_t entry_count;
};

static struct sweep_task *find_task(struct sweeps *sweeps, const char *key) {
    struct sweep_task *task = NULL;
    HASH_FIND_STR(sweeps->tasks, key, task);
    return task;
}

static void on_sweep_change(void *context, const void *record) {
    struct sweeps *sweeps = context;
    const struct object_meta *meta = &((const struct sweep *)record)->meta;
    autofree char *key = text_format("%s/%s", text_or(meta->namespace, ""), text_or(meta->uid, ""));
    struct sweep_task *task = find_task(sweeps, key);
    if (!task) {
        task = allocate(sizeof *task);
        *task = (struct sweep_task){.sweeps = sweeps,
                                    .key = STEAL(key),
                                    .namespace = text_copy(meta->namespace),
                                    .uid = text_copy(meta->uid),
                                    .work = work_create(sweeps->queue, task)};
        HASH_ADD_KEYPTR(hh, sweeps->tasks, task->key, strlen(task->key), task);
    }
    work_add(task->work);
}

void sweeps_note_job(struct sweeps *sweeps, const struct job *job) {
    autofree char *uid = sweeps && sweeps->tasks ? sweep_uid_of_job(job) : NULL;
    autofree char *key = uid ? text_format("%s/%s", job->meta.namespace, uid) : NULL;
    struct sweep_task *task = key ? find_task(sweeps, key) : NULL;
    if (task)
        work_add(task->work);
}

static void read_sweep(void *context, void *record, json_object *object) {
    struct sweeps *sweeps = context;
    struct cached_sweep *cached = record;
    sweep_read(&cached->sweep, object);
    sweep_check_effects(&cached->sweep, sweeps->scope->controller->services->config);
    if (cached->sweep.status.completion_time)
        return;
    CLEANUP(job_clear) struct job template = {0};
    job_read(&template, sweeps->scope->controller->services->config, json_at(object, "spec.template"));
    cached->sources = &sweeps->sources;
    cached->entries = allocate(template.source_jobs.count * sizeof *cached->entries);
    FOR_EACH (name, template.source_jobs) {
        autofree char *key = text_format("%s/%s", cached->sweep.meta.namespace, *name);
        index_add(cached->sources, key, &cached->entries[cached->entry_count++], cached);
    }
}

static void clear_sweep(void *record) {
    struct cached_sweep *cached = record;
    for (size_t i = 0; i < cached->entry_count; i++)
        index_remove(cached->sources, &cached->entries[i]);
    free(cached->entries);
    sweep_clear(&cached->sweep);
}

bool sweeps_await(struct task *task, const struct job *job) {
    const struct sweeps *sweeps = task->scope->sweeps;
    if (!sweeps || job->ttl_seconds < 0)
        return false;
    autofree char *key = text_format("%s/%s", task->namespace, job->meta.name);
    bool is_unknown = !kube_cache_is_synced(sweeps->cache) && !kube_cache_trouble(sweeps->cache).message;
    if (!is_unknown && !index_find(&sweeps->sources, key))
        return false;
    work_add_after(task->work, is_unknown ? SECONDS(1) : AWAITED_RECHECK);
    return true;
}

static const char *uid_of_sweep(const void *record) {
    return ((const struct sweep *)record)->meta.uid;
}

static void on_synced(void *context) {
    const struct sweeps *sweeps = context;
    autofree char *count = text_format("%zu", kube_cache_count(sweeps->cache));
    log_info("watching sweeps", "namespace", sweeps->scope->namespace, "sweeps", count);
}

struct sweeps *sweeps_start(struct scope *scope) {
    static const char *const unread[] = {"metadata.annotations", NULL};
    // A plan looks at every trial, so a sweep whose jobs keep changing is planned once a second.
    static const struct work_queue_options queue_options = {.parallel_limit = SWEEPS_AT_A_TIME,
                                                            .rate = {.interval = SECONDS(1), .burst = 100},
                                                            .first_retry = 50,
                                                            .longest_retry = SECONDS(5),
                                                            .run = sweep_task_run};
    const struct services *services = scope->controller->services;
    struct sweeps *sweeps = allocate(sizeof *sweeps);
    struct kube_cache_options options = {.query = {&sweep_resource, scope->namespace},
                                         .watch_period = watch_period(services->config),
                                         .unread = unread,
                                         .record_size = sizeof(struct cached_sweep),
                                         .read = read_sweep,
                                         .clear = clear_sweep,
                                         .owner = uid_of_sweep,
                                         .on_change = on_sweep_change,
                                         .on_synced = on_synced,
                                         .context = sweeps};
    sweeps->scope = scope;
    sweeps->queue = work_queue_create(services->loop, &queue_options);
    sweeps->cache = kube_cache_start(services->kube, &options);
    return sweeps;
}

void sweeps_stop(struct sweeps *sweeps) {
    if (!sweeps)
        return;
    while (sweeps->tasks)
        sweep_task_free(sweeps->tasks);
    kube_cache_free(sweeps->cache);
    work_queue_free(sweeps->queue);
    free(sweeps);
}
