#include <ffdl/operator/watches/caches.h>

#include <stdlib.h>

#define LEASES_IN_A_WATCH 4 // whoever shortens the lease wants dead connections found sooner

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

static void read_job(void *context, void *record, json_object *object) {
    struct caches *caches = context;
    struct cached_job *cached = record;
    struct job *job = &cached->job;
    job_read(job, caches->config, object);
    if (job->source_jobs.count == 0 || job_is_finished(job))
        return;
    cached->dependents = &caches->dependents;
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

// Gives a type's functions the form that a cache takes.
#define CACHED(type) \
    static void read_##type(void *context, void *record, json_object *object) { \
        (void)context; \
        type##_read(record, object); \
    } \
    static void clear_##type(void *record) { \
        type##_clear(record); \
    }
CACHED(child)
CACHED(workload)
CACHED(pod)

static const char *job_of_child(const void *record) {
    return ((const struct child *)record)->job_uid;
}

static const char *job_of_pod(const void *record) {
    return ((const struct pod *)record)->job_uid;
}

static struct kube_cache_options cache_options(enum kind kind, const struct cache_handlers *handlers) {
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
                                           .on_change = handlers->on_child_change};
    if (kind == KIND_JOB)
        return (struct kube_cache_options){.unread = unread_of_job,
                                           .record_size = sizeof(struct cached_job),
                                           .read = read_job,
                                           .clear = clear_job,
                                           .owner = uid_of_job,
                                           .on_change = handlers->on_job_change};
    if (kind == KIND_POD)
        return (struct kube_cache_options){.query.labels = LABEL_JOB_UID,
                                           .unread = unread_of_pod,
                                           .record_size = sizeof(struct pod),
                                           .read = read_pod,
                                           .clear = clear_pod,
                                           .owner = job_of_pod,
                                           .on_change = handlers->on_pod_change};
    return (struct kube_cache_options){.query = {.labels = LABEL_JOB_UID, .metadata_only = true},
                                       .unread = unread_of_child,
                                       .record_size = sizeof(struct child),
                                       .read = read_child,
                                       .clear = clear_child,
                                       .owner = job_of_child,
                                       .on_change = handlers->on_child_change};
}

void caches_start(struct caches *caches, struct kube_client *kube, const struct cache_handlers *handlers) {
    const struct config *config = caches->config;
    for (enum kind kind = 0; kind < KIND_REVISION; kind++) {
        if ((kind == KIND_WORKLOAD && !config->kueue_enabled) ||
            (kind == KIND_POD_GROUP && config->gang.kind == GANG_NONE))
            continue;
        struct kube_cache_options options = cache_options(kind, handlers);
        options.query.resource = resource_of(config, kind);
        options.query.namespace = caches->namespace;
        options.watch_period = watch_period(config);
        options.on_synced = kind < KIND_FIRST_OPTIONAL ? handlers->on_synced : handlers->on_optional_synced;
        options.context = caches;
        caches->of[kind] = kube_cache_start(kube, &options);
    }
}

void caches_stop(struct caches *caches) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (caches->of[kind])
            kube_cache_free(caches->of[kind]);
}

const char *caches_trouble(const struct caches *caches) {
    for (enum kind kind = 0; kind < KIND_FIRST_OPTIONAL; kind++)
        if (!kube_cache_is_synced(caches->of[kind]))
            return text_or(kube_cache_trouble(caches->of[kind]).message, "the first lists are being read");
    return NULL;
}

// ---- Reading

struct owner {
    const struct caches *caches;
    const char *namespace;
    const char *uid;
};

static const struct index_entry *all_owned(const struct owner *owner, enum kind kind) {
    const struct kube_cache *cache = owner->caches->of[kind];
    return cache ? kube_cache_owned_by(cache, owner->namespace, owner->uid) : NULL;
}

static const void *first_owned(const struct owner *owner, enum kind kind) {
    const struct index_entry *entry = all_owned(owner, kind);
    return entry ? entry->item : NULL;
}

// A user's own Service or claim may carry the job's label, and must not be taken for the job's.
static const struct child *find_child(const struct owner *owner, enum kind kind, const char *name) {
    const struct kube_cache *cache = owner->caches->of[kind];
    const struct child *child = cache && name ? kube_cache_get(cache, owner->namespace, name) : NULL;
    return child && text_equal(child->job_uid, owner->uid) ? child : NULL;
}

static const struct job *find_job(const void *context, const char *name) {
    const struct owner *owner = context;
    return kube_cache_get(owner->caches->of[KIND_JOB], owner->namespace, name);
}

const struct job *caches_job(const struct caches *caches, const char *namespace, const char *uid) {
    return first_owned(&(struct owner){caches, namespace, uid}, KIND_JOB);
}

const struct index_entry *caches_dependents(const struct caches *caches, const char *namespace,
                                            const char *name) {
    autofree char *key = text_join(namespace, '/', name);
    return index_find(&caches->dependents, key);
}

void caches_observe(const struct caches *caches, const char *namespace, const char *job_uid,
                    const struct job *job, struct observed *observed) {
    const struct owner *owner = &(struct owner){caches, namespace, job_uid};
    for (const struct index_entry *set = all_owned(owner, KIND_SET); set; set = set->next)
        *LIST_APPEND(observed->sets) = set->item;
    for (const struct index_entry *pod = all_owned(owner, KIND_POD); pod; pod = pod->next)
        *LIST_APPEND(observed->pods) = (struct observed_pod){pod->item};
    if (!job) {
        observed->workload = first_owned(owner, KIND_WORKLOAD);
        observed->pod_group = first_owned(owner, KIND_POD_GROUP);
        return;
    }
    const char *name = job->groups.count > 0 ? job->groups.items[0].name : NULL;
    observed->service = find_child(owner, KIND_SERVICE, name);
    observed->network_policy = find_child(owner, KIND_NETWORK_POLICY, name);
    observed->workspace_claim = find_child(owner, KIND_CLAIM, job->workspace_claim);
    observed->workload = (const struct workload *)find_child(owner, KIND_WORKLOAD, name);
    observed->workload_listing = cache_listing(caches->of[KIND_WORKLOAD]);
    observed->pod_group = find_child(owner, KIND_POD_GROUP, name);
    observed->gang_listing = cache_listing(caches->of[KIND_POD_GROUP]);
    FOR_EACH (source_name, job->source_jobs) {
        const struct job *source = find_job(owner, *source_name);
        if (source)
            *LIST_APPEND(observed->source_jobs) = source;
    }
    observed->cycle = find_cycle(job, find_job, owner);
    observed->is_awaited = caches_dependents(caches, namespace, job->meta.name) != NULL;
}
