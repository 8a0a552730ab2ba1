// A stand-in for a cluster with one job, around the real plans. Its pods obey the sync protocol, and
// its operator sees the cluster only through caches and calls, which a test may delay or lose.
#pragma once

#include "testing.h"

#include <ffdl/job/lifecycle.h>

#define MODEL_PODS 8 // places: the learners and roles, then the load pod and the store pod
#define MODEL_SETS 4
#define MODEL_ATTEMPTS 128

// What the API server holds of a pod.
struct pod_object {
    bool exists;
    char name[64];
    char uid[16];
    char set_uid[16];
    int64_t created;
    int64_t scheduled_time;
    bool is_up;
    int64_t up_time;
    bool helper_is_dead;    // for want of memory
    bool helper_was_killed; // likewise, and runs again
    bool is_terminal;
    int64_t deletion_time;
    int64_t node_silent_since;
    int32_t toleration_seconds; // of a silent node; 0: for ever
    bool is_unprotected;
    bool has_provisioning;
    const char *nominated_node;
    struct observed_event scale_up;
    const char *disruption;
    const char *disruption_message;
    const char *unschedulable;
    const char *init_container;
    const char *waiting_reason;
    const char *waiting_message;
    const char *death_reason;
    int64_t death_time;
};

struct set_object {
    bool exists;
    const struct group *group;
    char uid[16];
    char digest[32];
    int64_t created;
    int64_t nudged;
    bool is_orphaned;
};

// The taint-eviction controller's timer for a pod's name.
struct eviction {
    int64_t time;
    char pod_uid[16];
};

enum propagation { IN_BACKGROUND, IN_FOREGROUND, ORPHANING };

// What becomes of a write of the status that the API server would take.
enum write_luck { IS_ANSWERED, LOSES_REQUEST, LOSES_REPLY };

// What runs on the node.
struct pod_process {
    bool is_unreachable;
    bool node_is_dead;
    bool holds_results; // its store is down
    bool is_running;
    bool was_signalled;
    bool hangs; // no signal ends it
    int64_t last_output;
    int64_t attempt; // with step: the furthest order that it has had
    int64_t step;
    char prepared[40];
    struct restoration restore; // of its last preparation
    struct report report;
};

struct model_link {
    char pod_uid[16];
    char prepared[40];
    struct sync_state sync;
};

struct model_call {
    size_t place;
    char pod_uid[16];
    int64_t sent;
    int64_t attempt;
    int64_t step;
    char roster[40];
    struct restoration restore;
};

// The job's checkpoints in its store. Without `is_kept`, the helpers are of a release that has no
// generations.
struct model_generations {
    bool is_kept;
    int64_t last; // the highest number so far
    int64_t head;
    int64_t confirmed; // the newest that is
    bool is_out_of_reach[MODEL_PODS];
};

struct model {
    struct config config;
    struct job job; // as the API server has it
    int64_t now;
    int64_t serial;
    struct pod_object pods[MODEL_PODS];
    struct pod_process processes[MODEL_PODS];
    struct eviction evictions[MODEL_PODS];
    int64_t clock_skews[MODEL_PODS]; // of the nodes
    struct set_object sets[MODEL_SETS];
    bool has_child[3]; // the Service, policy and claim
    char claim_uid[16];
    int64_t claim_deletion_time; // it then stays until no pod is left
    int64_t job_version;         // from 1
    bool job_was_deleted;
    enum propagation propagation;
    bool child_is_orphaned[3];
    bool workload_is_orphaned;
    bool pod_group_is_orphaned;
    bool collector_is_blind; // the garbage collector takes no pods
    json_object *workload;   // as the API server has it, or NULL
    bool has_pod_group;
    bool kueue_is_full;

    struct model_generations generations;

    // What new pods meet.
    const char *refused_with; // the warning of a set that may make none
    bool sets_are_idle;       // they make none, and give no warning
    bool scheduler_is_idle;
    bool loads_are_slow;
    int32_t toleration_seconds;
    bool refuses_pod_patches;
    struct pod_object fate[MODEL_PODS];
    struct trouble trouble[MODEL_PODS];
    bool is_cut_off[MODEL_PODS]; // from the operator

    // The operator.
    // The versions of the job that its cache has yet to pass; it is at the first. They own only their status.
    LIST_OF(struct job) older_jobs;
    enum write_luck next_status_write;
    int64_t doubted_version;
    struct object_meta gone_job; // as for plan_orphans
    struct pod_object cached_pods[MODEL_PODS];
    struct set_object cached_sets[MODEL_SETS];
    struct workload cached_workload; // it has no UID if there is none
    struct model_link links[MODEL_PODS];
    struct model_link departed_links[MODEL_PODS]; // of the attempt's pods that no longer exist
    LIST_OF(struct model_call) calls;             // what the last plan wants sent
    struct observed extras;                       // refusal, nodes, source jobs and times
    struct observed_event pod_warning;
    bool lists_scale_ups; // the last plan has asked for them
    int64_t wake_at;
    int ordered_pins; // by the last plan

    // History.
    int starts[MODEL_PODS][MODEL_ATTEMPTS];
    int64_t receipts[MODEL_PODS];
    int64_t stored_attempts[MODEL_PODS];
    bool was_cut_short[MODEL_ATTEMPTS]; // a command went with its pod or node, or a process was killed
    bool has_progressed[MODEL_ATTEMPTS];
    int rejections;
    bool workspace_is_stored;
    int status_writes;
    int other_writes;
    int conflicts;
    int stale_actions; // carried out on an older version of the job
    int orphan_actions;
    int pods_deleted;
    int pods_patched;
    int revision_sweeps;
    struct texts phases;
    struct texts events;
    int warnings;          // among them
    const char *violation; // the first promise that was broken
};

// Starts of specs.
#define TWO "learners: 2, results: {pvc: {claimName: models}}, "
#define WORKSPACE "learners: 2, results: {s3: {bucket: b, secretName: k}}, workspace: {size: 1Gi}, "

// `spec` is YAML, and gets an image and a script.
struct model *model_create(const char *spec);
// `values` and `labels` are the members of a YAML mapping too.
struct model *model_create_with(const char *spec, const char *values, const char *labels);
struct model *model_running(const char *spec); // in its first attempt
void model_free(struct model **model);
#define automodel CLEANUP(model_free) struct model
size_t model_trainers(const struct model *model);

#define assert_shows(model, phase_, reason_, words) \
    do { \
        assert_string_equal(text_or((model)->violation, ""), ""); \
        assert_string_equal(text_or((model)->job.status.phase, ""), phase_); \
        assert_string_equal(text_or((model)->job.status.reason, ""), reason_); \
        assert_contains((model)->job.status.message, words); \
    } while (0)

#define assert_first_attempt(model, reason_, words) \
    do { \
        assert_string_equal(text_or((model)->job.status.attempts.items->reason, ""), reason_); \
        assert_contains((model)->job.status.attempts.items->message, words); \
    } while (0)

// model_operator.c
void model_refresh_pods(struct model *model);
void model_refresh_sets(struct model *model);
// Plans once. The operator crashes after `writes` writes, if it gets that far.
void model_reconcile(struct model *model, int writes);
void model_restart_operator(struct model *model);
void model_deliver(struct model *model, const struct model_call *call, bool loses_reply);
// Lets everything happen promptly and in order, for this long.
void model_run(struct model *model, int64_t seconds);

// model_cluster.c
void model_advance_pod(struct model *model, size_t place); // one step of its controller, kubelet or helper
void model_obey(struct model *model, const struct model_call *call);
void model_exit(struct model *model, size_t place, struct ending ending);
void model_exit_all(struct model *model, int64_t exit_code);
void model_delete_pod(struct model *model, size_t place, const char *disruption);
void model_remove_pod(struct model *model, size_t place);
void model_kill_node(struct model *model, size_t place);
void model_violate(struct model *model, const char *promise);

// model_checkpoints.c
void model_restore(struct model *model, const struct model_call *preparation);
void model_save(struct model *model, size_t place, bool is_confirmed); // that pod commits a new generation
void model_check_status(struct model *model, const struct job_status *next); // before it is stored
const char *model_warning(const struct model *model, const char *reason);    // its message, or ""

// model_job.c
// Call it before a change of `job` that the operator's cache is to show only later.
void model_change_job(struct model *model);
void model_refresh_job(struct model *model, size_t events);    // at most that many
const struct job *model_cached_job(const struct model *model); // NULL once the cache shows it gone
void model_delete_job(struct model *model, enum propagation propagation);
void model_collect(struct model *model); // one pass of the garbage collector over the job's own children

// model_kueue.c
#define MODEL_KUEUE "kueue: {enabled: true}"
#define MODEL_KUEUE_LABEL LABEL_KUEUE_QUEUE ": team"
void model_admit_workload(struct model *model); // if it waits, and Kueue is not full
void model_evict_workload(struct model *model, const char *reason);
void model_refresh_workload(struct model *model);
void model_write_workload(struct model *model, const struct action *action, json_object *patch);
// "True/Admitted", or "" if the Workload has no such condition. It lives until the next call.
const char *model_workload_condition(const struct model *model, const char *type);
