// The reconciliation of one job, as steps from an event to its effects. Nothing in this folder does I/O or
// reads a clock, so the simulation runs the very steps that the controller runs.
//
// A plan's status is written first. Only once that has succeeded do its calls and other requests go out, and
// those may land in any order. The job is not planned again until every request has been answered.
#pragma once

#include <ffdl/job/claim/server.h>
#include <ffdl/job/lifecycle.h>
#include <ffdl/kube.h>
#include <ffdl/operator/reconcile/calls.h>

enum kind {
    KIND_JOB,
    KIND_SET,
    KIND_SERVICE,
    KIND_NETWORK_POLICY,
    KIND_CLAIM,
    KIND_POD,
    // These have a cache only if the chart enables them, and one that cannot sync holds up only the jobs that
    // need it.
    KIND_WORKLOAD,
    KIND_POD_GROUP,
    // These have one from the first job that uses DRA, since a cluster need not have that API.
    KIND_CLAIM_TEMPLATE,
    KIND_DEVICE_CLAIM,
    KIND_REVISION, // never cached
    KIND_COUNT,
    KIND_FIRST_OPTIONAL = KIND_WORKLOAD,
};

extern const struct kube_resource resources[KIND_COUNT]; // with Volcano's PodGroup
const struct kube_resource *resource_of(const struct config *config, enum kind kind);

#define REFUSAL_LIMIT KIB // of the API server's words, where a status quotes them

// An action that writes, with nothing that points into the caches.
struct request {
    enum action_kind action;
    enum verb { VERB_CREATE, VERB_PATCH, VERB_DELETE } verb;
    enum kind kind;
    char *name;
    char *uid; // NULL in a create
    json_object *patch;
    int refused_with; // as in `struct refusal`
    char *refusal;
};

struct request request_for(enum action_kind action);

// A delete that has been made, and that the cache may not show yet; or a pod's patch that was answered.
struct settled_write {
    enum action_kind action;
    char *uid;
};

// The memory of one job, or of what a deleted job has left. It starts as zero, and a crash loses it.
struct reconciler {
    struct pending_plan *pending; // while requests are in flight
    struct calls *calls;
    LIST_OF(struct settled_write) settled_writes;
    struct refused_create *refused;
    struct evicted_pod *last_evicted;
    char *doubted_version; // of the job, as for observed.job_may_be_stale
    int64_t status_written_time;
    int64_t status_bucket;
    int64_t pod_change_time;
    int64_t orphaned_time;
    bool status_is_refused; // and an Event has said so
    // Of a namespace's results server alone: the job that it is planned as, and how it stands.
    struct job *server_job;
    struct results_server server;
};

struct effects {
    struct plan plan;                 // from reconcile_plan
    bool writes_status;               // the plan's, with the resourceVersion of the job
    LIST_OF(struct request) requests; // borrowed: they last until all have been answered
    struct call_changes calls;

    struct job_warnings warnings; // an Event for each
    bool announces;               // and one for the reason and message of the stored status
    bool is_warning;
    bool has_server_news; // for the jobs that need it
    // For the log.
    enum { FAULT_NONE, FAULT_WRITE_FAILED, FAULT_PATCH_REFUSED } fault;
    const struct refusal *new_refusal; // plan again at once

    // The job may be planned again once it is no longer waiting: after a failure, with a back-off.
    enum { RECONCILE_WAITS, RECONCILE_DONE, RECONCILE_FAILED, RECONCILE_NOTHING_LEFT } result;
    int64_t wake_at;
    struct pending_plan *ended; // keeps the answered request until the effects are cleared
};

void effects_clear(struct effects *effects);
#define autoeffects CLEANUP(effects_clear) struct effects

// A job as the caches show it.
struct snapshot {
    const struct config *config;
    const struct job *job;       // NULL once it is gone
    struct object_meta gone_job; // give it the job's UID
    struct observed observed;    // the step adds what the reconciler remembers
    int64_t now;
    int64_t monotonic_time;
};

// The job to give the steps of a results server's reconciler.
const struct job *reconciler_server_job(struct reconciler *reconciler, const struct config *config,
                                        const char *namespace);

// Frees the cycle and the lists of `observed`, but for its nodes.
void snapshot_clear(struct snapshot *snapshot);

// ---- The events. Each takes empty effects. The caches take a successful reply first, and give the job.

void reconcile_plan(struct reconciler *reconciler, struct snapshot *snapshot, struct effects *effects);
void reconcile_status_reply(struct reconciler *reconciler, const struct job *job_or_null,
                            const struct kube_reply *reply, int64_t now, struct effects *effects);
void reconcile_reply(struct reconciler *reconciler, const struct job *job_or_null, struct request *request,
                     const struct kube_reply *reply, struct effects *effects);
void reconcile_pod_change(struct reconciler *reconciler, const struct pod *pod, int64_t now);
void reconcile_forget(struct reconciler *reconciler, struct effects *effects); // no reply may follow
