// A model of a cluster, around the operator's and the helper's real steps. Its operator sees the cluster only
// through caches, requests and calls, which a test may delay or lose.
#pragma once

#include "helper_state.h"
#include "testing.h"

#include <ffdl/helper/lifecycle.h>
#include <ffdl/operator/reconcile/queues.h>
#include <ffdl/operator/reconcile/step.h>

#define MODEL_PODS 8 // slots of one job: the learners and roles, and then these two
#define LOAD_POD (MODEL_PODS - 2)
#define STORE_POD (MODEL_PODS - 1)
#define MODEL_NODES 4
#define MODEL_SETS 4
#define MODEL_ATTEMPTS 128

// What a template's affinity says, with a bit for each node.
struct avoidance {
    unsigned barred, shunned;
    char digest[20], barred_digest[20];
};

// What the API server holds of a pod.
struct pod_object {
    bool exists;
    char name[64];
    char uid[16];
    char set_uid[16];
    int64_t created;
    int64_t scheduled_time;
    size_t node;
    int64_t gpus; // that it has taken there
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
    struct avoidance avoidance;
    struct queue_use queue_use; // borrowed
    const char *unhealthy_device;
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
    int64_t replicas;
    struct queue_use queue_use; // borrowed
    bool is_orphaned;
    struct avoidance avoidance;
};

// The taint-eviction controller's timer for a pod's name.
struct eviction {
    int64_t time;
    char pod_uid[16];
};

enum propagation { IN_BACKGROUND, IN_FOREGROUND, ORPHANING };

// What becomes of a request or a call.
enum luck { IS_ANSWERED, LOSES_REQUEST, LOSES_REPLY };

// A pod's one rank.
struct model_rank {
    struct place place;    // borrowed
    int64_t still_since;   // 0 while it moves
    int64_t watched_since; // by its helper, or 0
    bool shows_no_stacks;  // its helper is of an earlier release
};

// What runs on the node.
struct pod_process {
    bool is_unreachable;
    bool was_partitioned;
    bool node_is_dead;
    bool holds_results; // its store is down
    bool is_running;
    bool was_signalled;
    bool hangs; // no signal ends it
    int64_t last_output;
    struct model_rank rank;
    enum files_held files; // that its commands have made
    int64_t call_time;
    struct observed_agent agent;
    struct helper_state helper;
    struct restoration restore; // of its last preparation
    struct report report;       // borrowed: what its work, checkpoints and metrics add to the helper's report
};

// A request that the operator has sent, and has had no answer to.
struct model_request {
    struct request *request; // NULL for the status
    struct job_status status;
    int64_t version; // of the job: the one that the status is for, and then the one that has it
    int code;        // 0 until it has landed
    const char *message;
};

// The transport of a callee.
struct model_call {
    struct callee *callee;
    size_t slot;
    bool is_in_flight;
    bool has_arrived;
    bool has_reply; // which is on its way
    struct report reply;
};

// The job's checkpoints in its store. Without `is_kept`, the helpers are of a release that has no
// generations.
struct model_generations {
    bool is_kept;
    int64_t last; // the highest number so far
    int64_t head;
    int64_t confirmed; // the newest that is
    bool is_out_of_reach[MODEL_PODS];
    struct {
        int64_t attempt, elapsed;
    } saves[MODEL_ATTEMPTS]; // by number
};

struct model_node {
    char name[16];
    int64_t gpus;
    int64_t clock_skew;
    bool is_dead; // until its last pod is gone
    bool has_died;
    struct node_signal signal; // borrowed; with no evidence, it has none
    bool is_tainted;           // so it takes no new pod
};

struct cluster {
    struct config config;
    int64_t now;
    LIST_OF(struct model *) jobs;
    struct model_node nodes[MODEL_NODES];
    size_t node_count;
    size_t next_node; // that the scheduler tries first
    int64_t activity; // grows with whatever may lead to more
    bool runs_admit;  // otherwise a test gives each job its `extras.queue_answer`
    struct queues queues;
    bool is_traced;        // each status is printed as it is stored
    const char *violation; // the first promise that was broken
    const struct model *violated_job;
};

// One job, and all that the cluster has of it.
struct model {
    struct cluster *cluster;
    struct job job; // as the API server has it
    int64_t serial;
    struct pod_object pods[MODEL_PODS];
    struct pod_process processes[MODEL_PODS];
    struct eviction evictions[MODEL_PODS];
    int64_t clock_skews[MODEL_PODS]; // added to those of the nodes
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
    bool collector_is_blind;     // the garbage collector takes no pods
    json_object *workload;       // as the API server has it, or NULL
    json_object *other_workload; // one that is to replace it, or that it has replaced
    int64_t kueue_pods;          // the learners that Kueue has room for; 0: any number
    int64_t gang_size;           // of its PodGroup
    bool has_pod_group;
    bool has_claim_template; // of the learners' gpuClass
    bool kueue_is_full;

    struct model_generations generations;
    int64_t step, total_steps; // of training

    // What new pods meet.
    const char *refused_with; // the warning of a set that may make none
    bool sets_are_idle;       // they make none, and give no warning
    bool scheduler_is_idle;
    bool refuses_last_upload[MODEL_PODS];   // as a full claim does
    enum files_held last_files[MODEL_PODS]; // at least these are found then
    bool loads_are_slow;
    int32_t toleration_seconds;
    bool refuses_pod_patches;
    bool has_lost_pod_patch;
    struct refusal refusal; // of every create of its kind
    struct pod_object fate[MODEL_PODS];
    struct trouble trouble[MODEL_PODS];
    bool is_cut_off[MODEL_PODS]; // from the operator

    // The operator.
    struct reconciler reconciler;
    struct queue_entry *queue_entry;
    LIST_OF(struct model_request) requests;
    enum luck next_status_write; // in model_reconcile
    // The versions of the job that its cache has yet to pass; it is at the first. They own only their status
    // and their resourceVersion.
    LIST_OF(struct job) older_jobs;
    struct pod_object cached_pods[MODEL_PODS];
    struct set_object cached_sets[MODEL_SETS];
    struct workload cached_workloads[2]; // with no UID if there is none
    struct observed extras;              // nodes, source jobs, listings and the like
    struct observed_event pod_warning;
    bool lists_scale_ups; // the last plan has asked for them
    int64_t wake_at;

    // History.
    int starts[MODEL_PODS][MODEL_ATTEMPTS];
    bool has_started[MODEL_ATTEMPTS][MODEL_PODS]; // by rank
    int64_t receipts[MODEL_PODS];
    int64_t stored_attempts[MODEL_PODS];
    int64_t
        bare_successes[MODEL_PODS]; // the last attempt that succeeded with no store, and no results for one
    bool was_cut_short[MODEL_ATTEMPTS]; // a command went with its pod or node, or a process was killed
    bool has_progressed[MODEL_ATTEMPTS];
    int rejections;
    int shrinks, growths, takeovers;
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
    int warnings; // among them
};

// Errors as the agent reports them.
#define ECC_ERROR "RuntimeError: CUDA error: uncorrectable ECC error encountered"
#define LAUNCH_ERROR "RuntimeError: CUDA error: unspecified launch failure"
#define ADAPTER_ERROR \
    "DistBackendError: remote process exited or there was a network error\nLast error:\nNET/IB: Got " \
    "completion from peer 10.0.0.2"
#define ECHO_ERROR "RuntimeError: [pair.cc:534] Connection closed by peer [10.0.0.2]:4242"
#define TIMEOUT_ERROR \
    "[PG ID 0 PG GUID 0(default_pg) Rank 0] Process group watchdog thread terminated with exception: [Rank " \
    "0] " \
    "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=600000)"
#define USER_ERROR "KeyError: 'labels'"

// Starts of specs.
#define TWO "learners: 2, results: {pvc: {claimName: models}}, "
#define WORKSPACE "learners: 2, results: {s3: {bucket: b, secretName: k}}, workspace: {size: 1Gi}, "

// `values`, `spec` and `labels` are the members of a YAML mapping. The spec gets an image and a script.
struct cluster *cluster_create(const char *values); // with one node, which has room for everything
struct model *cluster_add_job(struct cluster *cluster, const char *name, const char *spec,
                              const char *labels);
void cluster_free(struct cluster **cluster);

// The only job of a new cluster.
struct model *model_create(const char *spec);
struct model *model_create_with(const char *spec, const char *values, const char *labels);
struct model *model_running(const char *spec); // in its first attempt
// The same on nodes "node1" and so on, of so many GPUs each. Each learner has one.
struct model *model_running_on(size_t nodes, int64_t gpus, const char *spec);
void model_free(struct model **model); // with its cluster
#define automodel CLEANUP(model_free) struct model
size_t model_trainers(const struct model *model); // the slots of its learners, spares and roles
size_t model_slots_of(const struct model *model, const struct group *group);

#define assert_shows(model, phase_, reason_, words) \
    do { \
        assert_string_equal(text_or((model)->cluster->violation, ""), ""); \
        assert_string_equal(text_or((model)->job.status.phase, ""), phase_); \
        assert_string_equal(text_or((model)->job.status.reason, ""), reason_); \
        assert_contains((model)->job.status.message, words); \
    } while (0)

#define assert_first_attempt(model, reason_, words) \
    do { \
        assert_string_equal(text_or((model)->job.status.attempts.items->reason, ""), reason_); \
        assert_contains((model)->job.status.attempts.items->message, words); \
    } while (0)

#define assert_ranks(model, attempt_, ordinals_) \
    do { \
        const struct job_status *status_ = &(model)->job.status; \
        assert_string_equal(text_or((model)->cluster->violation, ""), ""); \
        assert_int_equal(status_->attempt, attempt_); \
        assert_string_equal(status_->attempts.items[status_->attempts.count - 1].ordinals, ordinals_); \
    } while (0)

// cluster.c
void model_run(struct model *model, int64_t seconds); // lets all in its cluster happen promptly and in order
void model_violate(struct model *model, const char *promise);

void cluster_set_nodes(struct cluster *cluster, size_t count, int64_t gpus);
// The results server, as its own plan would tell the job: ready, or else starting or kept from that.
void model_set_server(struct model *model, bool is_ready, const char *obstacle, bool is_refused);

// operator.c
void model_refresh_pods(struct model *model);
void model_refresh_sets(struct model *model);
void cluster_admit(struct cluster *cluster);
void model_plan(struct model *model); // unless requests are in flight
// Ends the request of that index. It lands first, unless it has or it is lost. True if it is a new refusal.
bool model_answer(struct model *model, size_t index, enum luck luck);
// Plans once, and has each request answered in turn. The operator crashes after `writes` of them.
void model_reconcile(struct model *model, int writes);
void model_restart_operator(struct model *model); // requests that have not landed are lost
void model_forget(struct model *model);           // all that the operator remembers of it
struct model_call *model_call_to(const struct model *model, size_t slot); // NULL unless it is to be called
void model_send_call(struct model *model, struct model_call *call, bool is_lost);
void model_make_reply(struct model *model, struct model_call *call);
void model_end_call(struct model *model, struct model_call *call, bool loses_reply);
void model_call(struct model *model, size_t slot); // all three, if it is to be called
bool model_reaches(const struct model *model, size_t slot, const char *pod_uid);

// api_server.c
void model_land(struct model *model, struct model_request *request); // unless it has

// pods.c
void model_advance_pod(struct model *model, size_t slot); // one step of its controller, kubelet or helper
void model_delete_pod(struct model *model, size_t slot, const char *disruption);
void model_remove_pod(struct model *model, size_t slot);
void model_kill_node(struct model *model, size_t slot); // as far as that pod is concerned

// helper.c
void model_start_helper(struct model *model, size_t slot);   // or restarts it, with what it has saved
bool model_advance_helper(struct model *model, size_t slot); // true once it exits
void model_take_order(struct model *model, size_t slot, const struct order *order);
void model_report(struct model *model, size_t slot, struct report *empty_report);
void model_exit(struct model *model, size_t slot, struct ending ending);
void model_exit_all(struct model *model, int64_t exit_code);

// training.c
void model_train(struct model *model, int steps, int64_t seconds_each); // only rank 0 reports them
// One rank goes into that function, and the others wait for it in a collective.
void model_place_ranks(struct model *model, size_t odd, const char *function, bool moves);
void model_look_at_stacks(struct model *model, size_t slot, int64_t interval); // as the helper's actions say

// checkpoints.c
void model_restore(struct model *model, size_t slot, const struct order *preparation);
void model_save(struct model *model, size_t slot, bool is_confirmed); // that pod commits a new generation
void model_check_status(struct model *model, const struct job_status *next); // before it is stored
const char *model_warning(const struct model *model, const char *reason);    // its message, or ""

// ranks.c
int model_rank_of(const struct model *model, const struct job_status *status,
                  size_t slot);                                                      // or -1 for a spare
void model_check_rank(struct model *model, size_t slot, int64_t attempt);            // as its command starts
void model_check_order(struct model *model, size_t slot, const struct order *order); // as it is sent
void model_check_size(struct model *model, const struct job_status *next);           // before it is stored
void model_scale(struct model *model, int64_t learners); // as `kubectl scale` does

// queues.c
void model_check_queue(struct model *model); // after each write

// goodput.c
void model_check_goodput(struct model *model, const struct job_status *next); // before it is stored

// job.c
// Call it before a change of `job` that the operator's cache is to show only later. It takes the status.
void model_change_job(struct model *model, struct job_status *status_or_null);
void model_refresh_job(struct model *model, size_t events);    // at most that many
const struct job *model_cached_job(const struct model *model); // NULL once the cache shows it gone
void model_delete_job(struct model *model, enum propagation propagation);
void model_collect(struct model *model); // one pass of the garbage collector over the job's own children

// kueue.c
#define MODEL_KUEUE "kueue: {enabled: true}"
#define MODEL_KUEUE_LABEL LABEL_KUEUE_QUEUE ": team"
void model_admit_workload(struct model *model); // if it waits, and Kueue is not full
void model_evict_workload(struct model *model, const char *reason);
void model_refresh_workload(struct model *model);
bool model_write_workload(struct model *model, const struct request *request); // false: a conflict
// "True/Admitted", or "" if the Workload has no such condition. It lives until the next call.
const char *model_workload_condition(const struct model *model, const char *type);
