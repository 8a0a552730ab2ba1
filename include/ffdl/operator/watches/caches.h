// The jobs of one namespace, or of all, and their children: watched, and kept as small structs.
#pragma once

#include <ffdl/operator/reconcile/step.h>

// No job can have this name. Its dependents are the jobs that need their namespace's results server.
#define SERVER_DEPENDENCY "/" RESULTS_SERVER_UID
// Nor this, whose dependents are the jobs that use DRA and have yet to be admitted.
#define DEVICE_DEPENDENCY "/devices"

struct caches {
    const struct config *config;
    const char *namespace;
    struct kube_cache *of[KIND_COUNT];
    struct index dependents; // the unfinished jobs that name "namespace/name" as a source
    struct kube_client *kube;
    const struct cache_handlers *handlers;
};

// As in kube_cache_options. Their context is the `struct caches`.
struct cache_handlers {
    void (*on_job_change)(void *caches, const void *job);
    void (*on_pod_change)(void *caches, const void *pod);
    void (*on_child_change)(void *caches, const void *child);
    void (*on_synced)(void *caches);
    void (*on_optional_synced)(void *caches);
    void (*on_device_claim_change)(void *caches, const void *claim);
};

void caches_start(struct caches *caches, struct kube_client *kube, const struct cache_handlers *handlers);
void caches_stop(struct caches *caches);
const char *caches_trouble(const struct caches *caches); // NULL once all but the optional have synced

const struct job *caches_job(const struct caches *caches, const char *namespace, const char *uid); // or NULL
const struct index_entry *caches_dependents(const struct caches *caches, const char *namespace,
                                            const char *name);
void caches_observe(const struct caches *caches, const char *namespace, const char *job_uid,
                    const struct job *job_or_null, struct observed *observed);

// Enters an unfinished job or sweep in an index, under each job that it names. NULL if it names none.
struct dependencies *dependencies_add(struct index *dependents, const char *namespace,
                                      const struct texts *names, void *dependent);
void dependencies_free(struct dependencies *dependencies); // takes NULL

int64_t watch_period(const struct config *config);
struct listing cache_listing(const struct kube_cache *cache); // takes NULL
