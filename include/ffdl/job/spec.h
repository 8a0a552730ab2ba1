// Reads a TrainingJob, and finds the faults in its spec that the schema cannot see.
#pragma once

#include <ffdl/job/config.h>
#include <ffdl/job/status.h>
#include <ffdl/job/templates.h>

#define JOB_API_VERSION "ffdl.dev/v1"
#define JOB_KIND "TrainingJob"
#define KUEUE_GROUP "kueue.x-k8s.io"
#define KUEUE_API_VERSION KUEUE_GROUP "/v1beta2"
#define VOLCANO_API_VERSION "scheduling.volcano.sh/v1beta1"
#define COSCHEDULING_API_VERSION "scheduling.x-k8s.io/v1alpha1"
#define DRA_API_VERSION "resource.k8s.io/v1"
#define LABEL_JOB_UID "ffdl.dev/job-uid"
#define LABEL_JOB_NAME "ffdl.dev/job-name"
#define LABEL_ROLE "ffdl.dev/role"
#define LABEL_SWEEP_UID "ffdl.dev/sweep-uid"
#define LABEL_HOST_PORTS "ffdl.dev/host-ports" // on a pod whose helper takes a block of its node's ports
#define LABEL_CODE_UPLOADED "ffdl.dev/code-uploaded" // on a job: its UID, once code.upload is in its store
#define LABEL_KUEUE_QUEUE "kueue.x-k8s.io/queue-name"
#define ANNOTATION_TEMPLATE "ffdl.dev/template"   // on a StatefulSet: the job's template_digest
#define ANNOTATION_REPLICAS "ffdl.dev/replicas"   // on a StatefulSet that is scaled, whose spec is not cached
#define ANNOTATION_QUEUE_USE "ffdl.dev/queue-use" // on a StatefulSet and its pods: a queue_use, as JSON
// On a Workload, beside ANNOTATION_REPLICAS for its learners: the fewest that it may be admitted with; how
// many have come before it by growth; and the admission of the last of those.
#define ANNOTATION_MIN_REPLICAS "ffdl.dev/min-replicas"
#define ANNOTATION_SLICE "ffdl.dev/slice"
#define ANNOTATION_REPLACES "ffdl.dev/replaces"
#define ANNOTATION_NUDGED "ffdl.dev/nudged"           // on a StatefulSet: an RFC 3339 time
#define ANNOTATION_PROTECTIONS "ffdl.dev/protections" // on a pod: the autoscalers' annotations that we keep
#define ANNOTATION_AVOIDANCE "ffdl.dev/avoidance" // on a StatefulSet: a digest of the nodes that it keeps off
#define ANNOTATION_BARRED_NODES "ffdl.dev/barred-nodes" // on a pod: the same, of those that it must
#define CONTAINER_HELPER "ffdl-helper"
#define HELPER_PATH "/usr/bin/ffdl-helper"

// The pods of one StatefulSet.
struct group {
    char *role; // "learner" or a role's name; ROLE_BIND, ROLE_LOAD or ROLE_STORE for a helper pod
    char *name; // of the StatefulSet: at most 52 characters, and never the same for two jobs
    int64_t replicas;
    bool wait_for_completion;
    bool has_host_network;
    bool has_node_name; // so its pods can go nowhere else
    double cpu;         // what each pod's learner container asks for
    double memory;
    int64_t gpus;
    char *gpu_resource;
    int64_t other_gpus; // that each pod holds besides: of other resources, or in other containers
    char *gpu_type;
    char *gpu_class;      // `gpus` are then claimed through DRA,
    char *claim_template; // with a ResourceClaimTemplate of this name, which the operator makes
    char *pod_claims;     // JSON: the resourceClaims of its pod templates, or NULL
    char *learner_claims; // JSON: those that the learner container uses
};

#define ROLE_LEARNER "learner"
#define ROLE_BIND "ffdl-bind"
#define ROLE_LOAD "ffdl-load"
#define ROLE_STORE "ffdl-store"

enum results_origin {
    RESULTS_NOWHERE,   // it names no store, and is older than the rest of these
    RESULTS_OWN,       // its spec names a store
    RESULTS_DISCARDED, // results.discard
    RESULTS_DEFAULT,   // its namespace's folder in the chart's defaultResults
    RESULTS_CLAIM,     // its namespace's claim
};

// A job that a source names by its training ID too, and so need not exist any more.
struct past_job {
    char *name;
    char *training_id;
    char *results_source; // JSON: where that job's results would be in this job's store; NULL with no store
};

// What a plan needs of the spec is parsed; the rest stays text until a manifest is made.
struct job {
    struct object_meta meta;
    int64_t generation;
    char *labels; // JSON
    char *spec;   // JSON. With RESULTS_DEFAULT, that store is in its `results`
    char *training_id;
    // Of all in the spec that shapes pods. The same for the same spec in every release.
    char *template_digest;

    LIST_OF(struct group) groups; // the learners, then the roles. One Service, named as the first, serves all
    struct group bind_group;      // no replicas unless a workspace could be bound away from the GPUs
    struct group load_group;      // no replicas without a workspace
    struct group store_group;     // no replicas unless a workspace holds results for a bucket
    char *workspace_claim;        // the claim to create, if the workspace has a size
    char *named_claim;            // workspace.claimName
    // The learners' `replicas` is the largest size that the spec allows, and this is the least.
    int64_t min_learners;
    int64_t learners_multiple;
    int64_t spares;
    bool is_elastic;              // it has minLearners
    bool has_ranks;               // or spares, so the status says which pod is which learner
    struct texts claim_templates; // the ResourceClaimTemplates that its pods use, the operator's too
    struct texts shared_claims;   // the ResourceClaims that they name
    bool isolated;
    bool leader_completes;
    bool has_mpi_leader;        // whose output has that of the ranks on every node
    struct texts source_jobs;   // named by `after` and by `job` sources
    struct texts must_complete; // those of them that may not have failed: all but checkpoint.from
    struct texts read_jobs;     // those of them whose results are read: all but `after`
    char *resumed_job;          // that of checkpoint.from, unless a generation is named
    LIST_OF(struct past_job) past_jobs;
    struct texts pinned_inputs; // "code", "data <name>", "checkpoint": those that a helper may pin
    char *results_source;       // JSON, as in pinned_source; NULL without results
    char *results_location;     // "s3://bucket/prefix/<id>", "pvc://claim/path/<id>"
    bool shares_results;        // they outlive a pod and its node: on a claim, NFS or in the workspace
    bool has_host_results;      // they are in a hostPath
    enum results_origin results_origin;
    char *taken_results; // what status.controller.results holds, or is to hold
    char *code_store;    // JSON, as results_source: the folder that keeps code.upload; NULL for other code
    bool awaits_code;    // that has yet to be uploaded

    int64_t backoff_limit;
    struct texts fatal_exit_codes; // in decimal
    int64_t start_deadline_seconds;
    int64_t active_deadline_seconds;
    int64_t stall_timeout_seconds;
    int64_t hang_timeout_seconds; // -1: learned; 0: never
    int64_t grace_seconds;
    int64_t hold_on_failure_seconds;
    int64_t ttl_seconds; // -1: never
    bool fail_on_divergence;
    bool suspend;
    struct texts excluded_nodes;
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
// The server of a namespace's results claim is planned as a job of one pod, which no API object stands for.
#define RESULTS_SERVER_UID "results" // as its objects' LABEL_JOB_UID
void results_server_job(struct job *empty_job, const struct config *config, const char *namespace);
bool job_is_results_server(const struct job *job);
bool job_needs_results_server(const struct config *config, const struct job *job,
                              const struct job_status *status);
// Those of the jobs that it has pinned, and its own if its code is there.
struct texts claim_folders_read(const struct job *job, const struct job_status *status);
bool job_has_code_on_claim(const struct job *job);
const struct past_job *job_past_source(const struct job *job, const char *name); // NULL if no ID is given
// Whether that is a past job which has been deleted. `named` has its name now, or is NULL.
bool job_source_is_gone(const struct job *job, const char *name, const struct job *named);

bool takes_ranks(const struct job *job, const struct group *group);
int64_t job_most_pods(const struct job *job);              // of its learners, with the spares
int64_t job_pods_for(const struct job *job, int64_t pods); // the most of those that it has a use for, or 0
int64_t job_size_for(const struct job *job, int64_t pods); // the largest that it may run at, or 0

bool job_uses_dra(const struct job *job);
bool job_knows_its_gpus(const struct job *job); // its status has counted the claims of its present spec
struct claimed_gpus claimed_gpus(const struct job *job, const struct group *group); // zero until then
int64_t pod_gpus(const struct job *job, const struct group *group); // all that one of its pods holds alone
int64_t group_gpus(const struct job *job, const struct group *group, int64_t pods); // with those they share

bool job_is_finished(const struct job *job);
bool job_is_in_attempt(const struct job *job);           // its bound pods run, or are being stopped
size_t job_count_host_groups(const struct job *job);     // those on their nodes' networks
char *job_label(const struct job *job, const char *key); // NULL if it is missing or empty
char *job_workload_class(const struct job *job);         // the WorkloadPriorityClass that it names, or NULL

// What a job's priority class is worth. All zero if it has none, or if classes may not be read.
struct priority {
    const char *class_name; // NULL if it is missing
    bool is_of_kueue;       // a WorkloadPriorityClass
    bool is_missing;
    int64_t value;
};

// For admission.gang. A job whose podTemplate names another scheduler is left to that one.
const char *choose_gang(const struct config *config, const struct job *job);

bool name_fits_label(const char *name);
// The spec as it holds for one role's pods, with `image`, `launcher` and the GPUs in `resources` settled.
// `podTemplates` lists those to merge, in order, and `podTemplate` is what they add up to.
json_object *spec_for_role(const struct config *config, json_object *spec, const char *role);
// For status.controller.framework; NULL if the job names its image or its version.
char *describe_framework_images(const struct config *config, const struct job *job);
bool role_may_have_gpus(json_object *role_spec); // in any way
