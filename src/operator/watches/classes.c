#include <ffdl/operator/watches/caches.h>
#include <ffdl/operator/watches/classes.h>

#include <stdlib.h>

#define ASKERS ""       // the one key of the index
#define DEFAULTS "true" // the owner of the priority classes with globalDefault

enum class_kind { PRIORITY_CLASS, WORKLOAD_CLASS, FLAVOR, CLASS_KIND_COUNT };

static const struct kube_resource class_resources[CLASS_KIND_COUNT] = {
    [PRIORITY_CLASS] = {"scheduling.k8s.io/v1", "priorityclasses", "PriorityClass"},
    [WORKLOAD_CLASS] = {KUEUE_API_VERSION, "workloadpriorityclasses", "WorkloadPriorityClass"},
    [FLAVOR] = {KUEUE_API_VERSION, "resourceflavors", "ResourceFlavor"},
};

struct classes {
    void (*on_change)(void *context);
    void *context;
    struct kube_cache *caches[CLASS_KIND_COUNT];
    struct index askers;
};

struct class {
    char *name;
    int64_t value;
    char *global_default;
    char *spec;
};

static const struct field class_fields[] = {
    {"metadata.name", FIELD_TEXT, offsetof(struct class, name)},
    {"value", FIELD_INTEGER, offsetof(struct class, value)},
    {"globalDefault", FIELD_JSON, offsetof(struct class, global_default)},
    {"spec", FIELD_JSON, offsetof(struct class, spec)},
};
static const struct record_type class_type = RECORD_TYPE(struct class, class_fields);

static void read_class(void *context, void *record, json_object *object) {
    (void)context;
    record_read(&class_type, record, object);
}

static void clear_class(void *record) {
    record_clear(&class_type, record);
}

static void on_news(void *context) {
    struct classes *classes = context;
    classes->on_change(classes->context);
    for (const struct index_entry *asker = index_find(&classes->askers, ASKERS); asker; asker = asker->next)
        work_add(asker->item);
}

static void on_class_change(void *classes, const void *record) {
    (void)record;
    on_news(classes);
}

struct classes *classes_start(struct kube_client *kube, const struct config *config,
                              void (*on_change)(void *context), void *context) {
    struct classes *classes = allocate(sizeof *classes);
    *classes = (struct classes){on_change, context};
    struct kube_cache_options options = {
        .watch_period = watch_period(config),
        .type = {NULL, sizeof(struct class), read_class, clear_class, offsetof(struct class, global_default)},
        .on_change = on_class_change,
        .on_synced = on_news,
        .context = classes};
    for (enum class_kind kind = 0; kind < CLASS_KIND_COUNT; kind++) {
        options.query.resource = &class_resources[kind];
        if (config->kueue_enabled || (kind == PRIORITY_CLASS && config->queues.count > 0))
            classes->caches[kind] = kube_cache_start(kube, &options);
    }
    return classes;
}

void classes_stop(struct classes *classes) {
    for (enum class_kind kind = 0; kind < CLASS_KIND_COUNT; kind++)
        kube_cache_free(classes->caches[kind]);
    free(classes);
}

// An install that has only Roles may not read them, and does without priorities.
struct listing classes_priority_listing(const struct classes *classes) {
    struct listing listing = cache_listing(classes->caches[PRIORITY_CLASS]);
    return listing.state == LIST_FORBIDDEN ? (struct listing){LISTED} : listing;
}

struct priority classes_priority(const struct classes *classes, const struct job *job) {
    autofree char *of_kueue = job->kueue_queue ? job_workload_class(job) : NULL;
    const struct kube_cache *cache = classes->caches[of_kueue ? WORKLOAD_CLASS : PRIORITY_CLASS];
    if (!cache || !kube_cache_is_synced(cache))
        return (struct priority){0};
    const char *name = text_or(of_kueue, job->priority_class);
    const struct index_entry *fallback = name ? NULL : kube_cache_owned_by(cache, NULL, DEFAULTS);
    const struct class *class = name ? kube_cache_get(cache, NULL, name) : fallback ? fallback->item : NULL;
    return (struct priority){.class_name = class ? class->name : NULL,
                             .is_of_kueue = of_kueue != NULL,
                             .is_missing = name && !class,
                             .value = class ? class->value : 0};
}

void classes_observe(struct classes *classes, struct asker *asker, const struct job *job,
                     struct observed *observed) {
    classes_forget(classes, asker);
    if (!job->kueue_queue || !classes->caches[FLAVOR] || job_is_finished(job))
        return;
    struct listing listings[] = {cache_listing(classes->caches[FLAVOR]),
                                 cache_listing(classes->caches[WORKLOAD_CLASS]),
                                 classes_priority_listing(classes)};
    if (!job->status.controller.admission.is_granted)
        index_add(&classes->askers, ASKERS, &asker->wants_classes, asker->work);
    for (size_t i = 0; i < COUNT_OF(listings) && observed->class_listing.state == LISTED; i++)
        observed->class_listing = listings[i];
    observed->priority = classes_priority(classes, job);
    if (!observed->workload)
        return;
    FOR_EACH (name, observed->workload->flavors) {
        const struct class *flavor = kube_cache_get(classes->caches[FLAVOR], NULL, *name);
        if (flavor)
            *LIST_APPEND(observed->flavors) = (struct flavor){flavor->name, flavor->spec};
    }
}

void classes_forget(struct classes *classes, struct asker *asker) {
    index_remove(&classes->askers, &asker->wants_classes);
}
