// A TrainingJob's spec and manifests. Nothing here does I/O, reads a clock or keeps state.
#pragma once

#include <ffdl/base.h>
#include <ffdl/job/status.h>
#include <ffdl/protocol.h>

#define JOB_API_VERSION "ffdl.dev/v1"
#define JOB_KIND "TrainingJob"
#define LABEL_JOB_UID "ffdl.dev/job-uid"
#define LABEL_JOB_NAME "ffdl.dev/job-name"
#define LABEL_ROLE "ffdl.dev/role"
#define LABEL_SWEEP_UID "ffdl.dev/sweep-uid"
#define LABEL_HOST_PORTS "ffdl.dev/host-ports" // on a pod whose helper takes a block of its node's ports
#define LABEL_KUEUE_QUEUE "kueue.x-k8s.io/queue-name"
#define ANNOTATION_TEMPLATE "ffdl.dev/template"       // on a StatefulSet: the job's template_digest
#define ANNOTATION_NUDGED "ffdl.dev/nudged"           // on a StatefulSet: an RFC 3339 time
#define ANNOTATION_PROTECTIONS "ffdl.dev/protections" // on a pod: the autoscalers' annotations that we keep
#define CONTAINER_LEARNER "learner"
#define CONTAINER_HELPER "ffdl-helper"
#define HELPER_PATH "/usr/bin/ffdl-helper"
#define RESULTS_MOUNT "/mnt/results"

// ---- The operator's configuration

// The chart's `timeouts`, which says what each is; in milliseconds.
struct timeouts {
    int64_t idle_pods;
    int64_t node_arrival;
    int64_t requeue;
    int64_t mount_retry;
    int64_t pull_retry;
    int64_t refusal_retry;
    int64_t operator_return;
    int64_t exit_cause;
    int64_t silent_peer;
    int64_t stop;
    int64_t pod_exit;
    int64_t stuck_pod;
    int64_t abandoned_pod;
    int64_t orphan;
    int64_t helper_connect;
    int64_t helper_answer;
    int64_t helper_silence;
    int64_t helper_lost;
    int64_t api_connect;
    int64_t api_request;
    int64_t api_list;
    int64_t store_silence;
    int64_t store_outage;
    int64_t store_refusal;
    int64_t remote_shell;
};

struct config {
    struct texts watch_namespaces;
    int64_t node_lost_seconds;
    int64_t placement_timeout_seconds;
    int64_t max_disruptions;
    int64_t sync_seconds;
    int64_t last_upload_seconds;
    int64_t disk_reserve_percent;
    int64_t lease_seconds;
    int64_t renew_seconds;
    int64_t retry_seconds;
    struct timeouts timeouts;
    json_object *values; // the whole file, with defaults filled in

    // Filled in by the operator.
    char *own_namespace;
    char *public_key;
};

// Refuses unknown keys and wrong types by name.
bool config_read(struct config *empty_config, json_object *values, struct error *error);
void config_clear(struct config *config);
// A queue's limits: `jobs`, `gpus` and `gpusByType`, each optional. NULL if the chart has no such queue.
json_object *config_queue(const struct config *config, const char *name);

// ---- The job

struct object_meta {
    char *namespace;
    char *name;
    char *uid;
    char *resource_version;
    int64_t created;
    int64_t deletion_time; // for a pod: the end of its grace period
};

extern const struct record_type object_meta_type;

// The pods of one StatefulSet.
struct group {
    char *role; // "learner" or a role's name; ROLE_BIND, ROLE_LOAD or ROLE_STORE for a helper pod
    char *name; // of the StatefulSet: at most 52 characters, and never the same for two jobs
    int64_t replicas;
    bool wait_for_completion;
    bool has_host_network;
    double cpu; // what each pod's learner container asks for
    double memory;
    int64_t gpus;
    char *gpu_resource;
    char *gpu_type;
};

#define ROLE_LEARNER "learner"
#define ROLE_BIND "ffdl-bind"
#define ROLE_LOAD "ffdl-load"
#define ROLE_STORE "ffdl-store"

// What `plan` needs of the spec is parsed; the rest stays text until a manifest is made.
struct job {
    struct object_meta meta;
    int64_t generation;
    char *labels; // JSON
    char *spec;   // JSON
    char *training_id;
    // Of all in the spec that shapes pods. The same for the same spec in every release.
    char *template_digest;

    LIST_OF(struct group) groups; // the learners, then the roles. One Service, named as the first, serves all
    struct group bind_group;      // no replicas unless a workspace could be bound away from the GPUs
    struct group load_group;      // no replicas without a workspace
    struct group store_group;     // no replicas unless a workspace holds results for S3
    char *workspace_claim;        // the claim to create, if the workspace has a size
    char *named_claim;            // workspace.claimName
    bool isolated;
    bool leader_completes;
    struct texts source_jobs;   // named by `after` and by `job` sources
    struct texts must_complete; // those of them that may not have failed: all but checkpoint.from
    struct texts read_jobs;     // those of them whose results are read: all but `after`
    struct texts pinned_inputs; // "code", "data <name>", "checkpoint": those that a helper may pin
    char *results_source;       // JSON, as in pinned_source; NULL without results
    char *results_location;     // "s3://bucket/prefix/<id>", "pvc://claim/path/<id>"
    bool shares_results;        // they outlive a pod and its node: on a claim, NFS or in the workspace
    bool has_host_results;      // they are in a hostPath

    int64_t backoff_limit;
    struct texts fatal_exit_codes; // in decimal
    int64_t start_deadline_seconds;
    int64_t active_deadline_seconds;
    int64_t stall_timeout_seconds;
    int64_t grace_seconds;
    int64_t hold_on_failure_seconds;
    int64_t ttl_seconds; // -1: never
    bool suspend;
    char *queue;          // NULL if no queue of the chart holds it back; config_queue may not know it
    char *kueue_queue;    // its LABEL_KUEUE_QUEUE, whether or not Kueue is enabled; `queue` is then NULL
    char *priority_class; // the learners', as is the next
    char *scheduler_name;

    char *invalid;       // what is wrong with a spec that the schema let through, and the remedy
    char *ignored;       // the same of a field that would have no effect; see job_is_refused
    bool is_ignored_own; // that field is the job's, and not the chart's
    struct job_status status;
};

// Never fails: a job that cannot run has `invalid`.
void job_read(struct job *empty_job, const struct config *config, json_object *object);
void job_clear(struct job *job);
// Only a new job is refused for a field with no effect. One that has a status may be older than that rule, or
// have been edited with work to lose, and a trial's sweep has been judged for it; those are warned.
bool job_is_refused(const struct job *job);
bool job_is_finished(const struct job *job);
bool job_is_in_attempt(const struct job *job);           // its bound pods run, or are being stopped
size_t job_count_host_groups(const struct job *job);     // those on their nodes' networks
char *job_label(const struct job *job, const char *key); // NULL if it is missing or empty

// ---- Kueue and gang schedulers

#define KUEUE_GROUP "kueue.x-k8s.io"
#define KUEUE_API_VERSION KUEUE_GROUP "/v1beta2"
#define VOLCANO_API_VERSION "scheduling.volcano.sh/v1beta1"
#define COSCHEDULING_API_VERSION "scheduling.x-k8s.io/v1alpha1"
#define GANG_VOLCANO "volcano"
#define GANG_COSCHEDULING "coscheduling"

bool config_has_kueue(const struct config *config);
const char *config_gang(const struct config *config); // a GANG_ name, or NULL
char *job_workload_class(const struct job *job);      // the WorkloadPriorityClass that it names, or NULL

// What a job's priority class is worth. All zero if it has none, or if classes may not be read.
struct priority {
    const char *class_name; // NULL if it is missing
    bool is_of_kueue;       // a WorkloadPriorityClass
    bool is_missing;
    int64_t value;
};

// ---- Manifests. Those that mount `job` sources take them from status.controller.sources.

json_object *manifest_stateful_set(const struct config *config, const struct job *job,
                                   const struct group *group);
json_object *manifest_service(const struct job *job);
json_object *manifest_network_policy(const struct config *config, const struct job *job);
json_object *manifest_workspace_claim(const struct job *job);
json_object *manifest_workload(const struct config *config, const struct job *job, struct priority priority);
json_object *manifest_pod_group(const struct config *config, const struct job *job);
// As manifest_stateful_set, with what the job's admission adds to its pods.
json_object *manifest_admitted_set(const struct config *config, const struct job *job,
                                   const struct group *group);
const char *choose_gang(const struct config *config, const struct job *job); // as in `admission`
// It was admitted as a gang, and the chart has not changed its mind since.
bool is_gang(const struct config *config, const struct admission *admission);
struct observed;
char *workload_placement(const struct observed *observed); // as in `admission`

// ---- For whoever makes jobs

bool name_fits_label(const char *name);
json_object *literal_variable(const char *name, const char *value); // the kubelet expands no $(NAME) in it
// Of the API server's answer to a create. A policy or a webhook may change its mind; a schema does not.
bool refusal_is_final(const char *refusal);
