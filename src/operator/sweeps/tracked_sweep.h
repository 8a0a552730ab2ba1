// The memory of one sweep, and the writes of its latest plan.
#pragma once

#include <ffdl/operator/sweeps.h>

#include <ffdl/operator/requests.h>
#include <ffdl/sweep.h>

extern const struct kube_resource sweep_resource;

struct sweeps {
    struct kube_client *kube;
    const struct elector *elector;
    const struct caches *jobs;
    struct notifier *notifier;
    struct kube_cache *cache;
    struct work_queue *queue;
    struct tracked_sweep *tracked;
    struct index sources; // the unfinished sweeps whose template names the job "namespace/name"
};

struct tracked_sweep {
    UT_hash_handle hh;
    struct sweeps *sweeps;
    char *key; // "namespace/UID"
    char *namespace;
    char *uid;
    struct work *work;

    // The plan's status is written first, and then its actions, one at a time.
    struct sweep_plan plan;
    int64_t generation;
    size_t next_action;
    struct kube_call *call;
    bool has_failed;
    bool is_refused;

    char *refused_job;
    char *refusal;
    int64_t event_bucket;
};

void tracked_sweep_run(void *context);
void tracked_sweep_free(struct tracked_sweep *tracked);
