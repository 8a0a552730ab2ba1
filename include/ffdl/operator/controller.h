// All that exists only while this process leads. It is built afresh after each election, so its caches
// start from lists that hold every write of the leader before.
#pragma once

#include <ffdl/job/lifecycle.h>
#include <ffdl/kube.h>

#include <uthash.h>

#define OPERATOR_NAME "ffdl-operator" // also of its Lease and its Secret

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
    KIND_COUNT,
    KIND_FIRST_OPTIONAL = KIND_WORKLOAD,
};

extern const struct kube_resource resources[KIND_COUNT]; // with Volcano's PodGroup
const struct kube_resource *resource_of(const struct config *config, enum kind kind);
int64_t watch_period(const struct config *config);
struct listing cache_listing(const struct kube_cache *cache); // takes NULL

// What outlives a term as leader.
struct services {
    uv_loop_t *loop;
    const struct config *config;
    struct kube_client *kube;
    struct elector *elector;
    struct signer *signer;

    struct totals *totals;
    int64_t sync_call_count;
};

// One watched namespace, or all of them. Each starts by itself, so one that is refused holds up no other.
struct scope {
    struct controller *controller;
    const char *namespace;
    struct kube_cache *caches[KIND_COUNT];
    struct sweeps *sweeps; // NULL until the caches have synced
    int64_t synced_time;   // 0 until every cache has synced
};

struct controller {
    struct services *services;
    LIST_OF(struct scope) scopes;
    struct work_queue *queue;
    struct task *tasks;
    struct index dependents; // the unfinished jobs that name "namespace/name" as a source
    struct round *warning_rounds;
    int64_t warning_bucket;
    struct node_survey *node_survey;
    struct queues *queues;
    struct classes *classes;
    int64_t linked_jobs;
    int64_t linked_pods;
    bool key_is_new;
};

// A delete that has been made, and that the cache may not show yet; or a pod's patch that was answered.
struct settled_write {
    enum action_kind kind;
    char *uid;
};

// The memory of one job, or of what a deleted job has left.
struct task {
    UT_hash_handle hh;
    struct scope *scope;
    char *namespace;
    const char *job_uid; // the end of the key
    struct work *work;

    struct intent *intent; // while its writes are in flight
    LIST_OF(struct settled_write) settled_writes;
    struct refusal refusal;
    int64_t refused_generation;
    int64_t status_written_time;
    char *doubted_version;  // of the job, as for observed.job_may_be_stale
    bool status_is_refused; // and an Event has said so
    int64_t status_bucket;
    int64_t event_bucket;
    int64_t orphaned_time;
    struct pod *last_evicted; // as in `observed`
    int64_t eviction_time;
    int64_t pod_change_time;

    struct links *links;
    struct question *questions;
    struct claim_lookup *claim_lookup;
    struct index_entry wants_nodes;
    struct index_entry wants_classes;
    struct index_entry is_unfiled; // the job has changed since the queues looked at it
    struct ticket *ticket;         // while it waits in a queue of the chart, or holds a place there
    char *awaited_as;              // its key among the dependents, once they know that it runs
    char key[];                    // "namespace/job UID"
};

// ---- controller.c

struct controller *controller_start(struct services *services, bool key_is_new);
void controller_stop(struct controller *controller);                 // cancels all that is in flight
const char *controller_trouble(const struct controller *controller); // why it is not ready; or NULL

void wake_dependents(struct scope *scope, const char *namespace, const char *key);

// ---- task.c

struct task *task_find_or_create(struct scope *scope, const char *namespace, const char *job_uid);
void task_note_eviction(struct task *task, const struct pod *pod_or_null);
void task_run(void *context);
void task_free(struct task *task);
struct services *task_services(const struct task *task);
const struct job *task_job(const struct task *task); // NULL if it is gone

// ---- intent.c: writes the status, then carries out the rest of a plan, and then finishes the task's work

void intent_start(struct task *task, const struct job *job_or_null, const struct plan *plan);
void intent_cancel(struct task *task);

// ---- links.c: the sync calls

struct callee {
    char *uid;
    char *address;
    int port_block;
};

const struct sync_state *links_get(const struct task *task, const struct pod *pod);
void links_direct(struct task *task, const struct callee *callees, size_t count, const struct order *order,
                  int64_t ask_after);
int64_t links_progress_delay(const struct controller *controller); // as in `observed`
void links_report_departures(const struct task *task, const struct job *job, struct observed *observed);
void links_forget_absent(struct task *task, const struct observed *observed);

// ---- warnings.c, nodes.c and claims.c: listed again and again, for as long as a task's latest plan asks.
// What they report is borrowed: free observed->warnings.items and nothing else.

void warnings_follow_plan(struct task *task, const struct plan *plan, const struct observed *observed);
void warnings_report(const struct task *task, struct observed *observed);
void warnings_stop(struct controller *controller); // after every task

void nodes_follow_plan(struct task *task, const struct plan *plan);
void nodes_report(const struct task *task, struct observed *observed);

struct node_survey *node_survey_create(struct services *services);
void node_survey_free(struct node_survey *survey); // after every task

void claims_follow_plan(struct task *task, const struct job *job_or_null, const struct plan *plan);
void claims_report(const struct task *task, const struct job *job, struct observed *observed);

// ---- queues.c: runs `admit` when a job enters or leaves a queue of the chart

struct queues *queues_create(struct controller *controller);
void queues_free(struct queues *queues); // after every task
void queues_note_change(struct task *task);
void queues_reconsider(struct queues *queues); // every one of them
void queues_forget(struct task *task);
void queues_report(const struct task *task, const struct job *job, struct observed *observed);

// ---- classes.c: priority classes, and Kueue's flavors

struct classes *classes_start(struct controller *controller);
void classes_stop(struct classes *classes); // after every task
struct listing classes_priority_listing(const struct classes *classes);
struct priority classes_priority(const struct classes *classes, const struct job *job);
// Free observed->flavors.items. The task is woken when a class changes, for as long as its job waits for
// Kueue.
void classes_report(struct task *task, const struct job *job, struct observed *observed);
void classes_forget(struct task *task);
