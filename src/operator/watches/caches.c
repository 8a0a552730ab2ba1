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

struct dependencies {
    struct index *dependents;
    size_t count;
    struct index_entry entries[];
};

struct dependencies *dependencies_add(struct index *dependents, const char *namespace,
                                      const struct texts *names, void *dependent) {
    if (names->count == 0)
        return NULL;
    struct dependencies *added = allocate(sizeof *added + names->count * sizeof *added->entries);
    added->dependents = dependents;
    FOR_EACH (name, *names) {
        autofree char *key = text_join(namespace, '/', *name);
        index_add(dependents, key, &added->entries[added->count++], dependent);
    }
    return added;
}

void dependencies_free(struct dependencies *dependencies) {
    for (size_t i = 0; dependencies && i < dependencies->count; i++)
        index_remove(dependencies->dependents, &dependencies->entries[i]);
    free(dependencies);
}

struct cached_job {
    struct job job; // first, so that the record can be read as a job
    struct dependencies *dependencies;
    struct dependencies *on_server;
    struct dependencies *on_devices;
};

static void start_cache(struct caches *caches, enum kind kind);

static void read_job(void *context, void *record, json_object *object) {
    struct caches *caches = context;
    struct cached_job *cached = record;
    struct job *job = &cached->job;
    job_read(job, caches->config, object);
    if (!job_is_finished(job))
        cached->dependencies =
            dependencies_add(&caches->dependents, job->meta.namespace, &job->source_jobs, job);
    if (job_needs_results_server(caches->config, job, &job->status))
        cached->on_server = dependencies_add(&caches->dependents, job->meta.namespace,
                                             &(struct texts){&(char *){SERVER_DEPENDENCY}, 1}, job);
    if (!job_uses_dra(job) || job_is_finished(job))
        return;
    if (!job->status.controller.admission.is_granted)
        cached->on_devices = dependencies_add(&caches->dependents, job->meta.namespace,
                                              &(struct texts){&(char *){DEVICE_DEPENDENCY}, 1}, job);
    if (job->claim_templates.count > 0 && !caches->of[KIND_CLAIM_TEMPLATE])
        start_cache(caches, KIND_CLAIM_TEMPLATE);
    if (job->shared_claims.count > 0 && !caches->of[KIND_DEVICE_CLAIM])
        start_cache(caches, KIND_DEVICE_CLAIM);
}

static void clear_job(void *record) {
    struct cached_job *cached = record;
    dependencies_free(cached->dependencies);
    dependencies_free(cached->on_server);
    dependencies_free(cached->on_devices);
    job_clear(&cached->job);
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
CACHED(device_claim)

static const char *const unread_of_job[] = {"metadata.annotations", NULL};
static const char *const unread_of_pod[] = {"spec.containers", "spec.initContainers", "spec.affinity", NULL};
static const char *const unread_of_workload[] = {"metadata.ownerReferences", "spec.podSets", NULL};
static const char *const unread_of_service[] = {"metadata.resourceVersion", "metadata.ownerReferences",
                                                "spec.selector", "status", NULL};
static const char *const unread_of_child[] = {"metadata.resourceVersion", "metadata.ownerReferences", "spec",
                                              "status", NULL};
static const char *const unread_of_device_claim[] = {"metadata.resourceVersion", "metadata.ownerReferences",
                                                     "metadata.finalizers", "status", NULL};

// Of the other kinds, only the metadata is read.
static const struct kube_record_type whole_types[KIND_COUNT] = {
    [KIND_JOB] = {unread_of_job, sizeof(struct cached_job), read_job, clear_job,
                  offsetof(struct job, meta.uid)},
    [KIND_POD] = {unread_of_pod, sizeof(struct pod), read_pod, clear_pod, offsetof(struct pod, job_uid)},
    [KIND_SERVICE] = {unread_of_service, sizeof(struct child), read_child, clear_child,
                      offsetof(struct child, job_uid)},
    [KIND_WORKLOAD] = {unread_of_workload, sizeof(struct workload), read_workload, clear_workload,
                       offsetof(struct workload, child.job_uid)},
    [KIND_CLAIM_TEMPLATE] = {unread_of_device_claim, sizeof(struct device_claim), read_device_claim,
                             clear_device_claim},
    [KIND_DEVICE_CLAIM] = {unread_of_device_claim, sizeof(struct device_claim), read_device_claim,
                           clear_device_claim},
};
static const struct kube_record_type metadata_type = {unread_of_child, sizeof(struct child), read_child,
                                                      clear_child, offsetof(struct child, job_uid)};

static void start_cache(struct caches *caches, enum kind kind) {
    const struct cache_handlers *handlers = caches->handlers;
    bool is_whole = whole_types[kind].size > 0;
    bool is_of_dra = kind == KIND_CLAIM_TEMPLATE || kind == KIND_DEVICE_CLAIM;
    struct kube_cache_options options = {
        .query = {resource_of(caches->config, kind), caches->namespace,
                  kind == KIND_JOB || is_of_dra ? NULL : LABEL_JOB_UID, .metadata_only = !is_whole},
        .watch_period = watch_period(caches->config),
        .type = is_whole ? whole_types[kind] : metadata_type,
        .on_change = kind == KIND_JOB   ? handlers->on_job_change
                     : kind == KIND_POD ? handlers->on_pod_change
                     : is_of_dra        ? handlers->on_device_claim_change
                                        : handlers->on_child_change,
        .on_synced = kind < KIND_FIRST_OPTIONAL ? handlers->on_synced : handlers->on_optional_synced,
        .context = caches};
    caches->of[kind] = kube_cache_start(caches->kube, &options);
}

void caches_start(struct caches *caches, struct kube_client *kube, const struct cache_handlers *handlers) {
    caches->kube = kube;
    caches->handlers = handlers;
    for (enum kind kind = 0; kind < KIND_FIRST_OPTIONAL; kind++)
        start_cache(caches, kind);
    if (caches->config->kueue_enabled)
        start_cache(caches, KIND_WORKLOAD);
    if (caches->config->gang.kind != GANG_NONE)
        start_cache(caches, KIND_POD_GROUP);
}

void caches_stop(struct caches *caches) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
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

static void find_claims(const struct owner *owner, enum kind kind, const struct texts *names,
                        struct device_claims *found, struct listing *listing) {
    FOR_EACH (name, *names) {
        const struct kube_cache *cache = owner->caches->of[kind];
        const struct device_claim *claim = cache ? kube_cache_get(cache, owner->namespace, *name) : NULL;
        if (claim)
            *LIST_APPEND(*found) = claim;
        if (listing->state == LISTED)
            *listing = cache_listing(cache);
    }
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
    for (const struct index_entry *each = all_owned(owner, KIND_WORKLOAD); each; each = each->next)
        if (text_starts_with(((const struct workload *)each->item)->child.meta.name, name))
            observe_workload(observed, each->item);
    observed->workload_listing = cache_listing(caches->of[KIND_WORKLOAD]);
    observed->pod_group = find_child(owner, KIND_POD_GROUP, name);
    observed->gang_listing = cache_listing(caches->of[KIND_POD_GROUP]);
    find_claims(owner, KIND_CLAIM_TEMPLATE, &job->claim_templates, &observed->claim_templates,
                &observed->device_listing);
    find_claims(owner, KIND_DEVICE_CLAIM, &job->shared_claims, &observed->shared_claims,
                &observed->device_listing);
    FOR_EACH (source_name, job->source_jobs) {
        const struct job *source = find_job(owner, *source_name);
        if (source)
            *LIST_APPEND(observed->source_jobs) = source;
    }
    const struct index_entry *client =
        job_is_results_server(job) ? caches_dependents(caches, namespace, SERVER_DEPENDENCY) : NULL;
    for (observed->has_clients = client != NULL; client; client = client->next)
        observed->has_host_clients |= job_count_host_groups(client->item) > 0;
    observed->cycle = find_cycle(job, find_job, owner);
    observed->is_awaited = caches_dependents(caches, namespace, job->meta.name) != NULL;
}
