// What a helper is told as it starts. Pods outlive operators, so fields are only ever added.
#pragma once

#include <ffdl/protocol.h>
#include <ffdl/protocol/pod.h>

#define LABEL_AZURE_IDENTITY "azure.workload.identity/use" // has the webhook of AKS give a pod its token

// Switch on it with no default, so that the compiler names every spot that a new kind must fill.
enum source_kind {
    SOURCE_UNSET,
    SOURCE_VOLUME,
    SOURCE_S3,
    SOURCE_GCS,
    SOURCE_AZURE,
    SOURCE_HTTP,
    SOURCE_GIT,
    SOURCE_HUB,
    SOURCE_CLAIM
};

// Where files come from, or the results go to, as the helper's container sees it.
struct source {
    enum source_kind kind;
    char *label;       // for messages: "s3://datasets/fashion/", "claim models"
    char *path;        // where a volume is mounted, or the prefix in a bucket
    char *secret_name; // for messages
    char *secret_dir;  // where that Secret is mounted
    union {
        struct {
            bool is_per_node; // a hostPath
        } volume;
        struct {
            char *bucket, *endpoint, *region;
            bool anonymous;
            bool mount; // in place of copying it
            bool requester_pays;
            char *encryption, *kms_key_id;
        } s3;
        struct {
            char *bucket, *endpoint;
            bool anonymous;
        } gcs;
        struct {
            char *account, *container, *endpoint;
            bool anonymous;
        } azure;
        struct {
            char *url, *sha256;
        } http;
        struct {
            char *url, *revision;
        } git;
        struct {
            char *repo, *revision, *endpoint;
            bool is_dataset;
            struct texts include, exclude;
        } hub;
        struct {
            char *name;
        } claim; // the namespace's own, for results
    };
};

bool source_is_bucket(const struct source *source); // of any object store
bool source_is_mounted_bucket(const struct source *source);
bool source_uses_azure_identity(const struct source *source); // so its pod needs LABEL_AZURE_IDENTITY
bool source_is_per_node(const struct source *source);

struct input {
    char *name; // "code", "data train"
    struct source from;
    char *to; // a folder that the learner sees too
    // Where `to` is shared with other jobs: the job's own folder, which learners mount once it is pinned.
    char *snapshot;
};

// The JSON in HELPER_SETUP_VARIABLE.
struct helper_setup {
    // "learner"; "load": fill the workspace and report `loaded`; "store": upload it and report `stored`;
    // "mount": the privileged container, which only holds the mounts of `data`.
    char *mode;
    char *public_key;
    char *training_id;
    char *role; // "learner", or a role's name
    int64_t learners;
    bool takes_ranks;      // a learner whose orders give it a rank for each attempt, or none
    char *launcher;        // as in the spec
    int64_t gpus;          // of each learner
    bool leader_completes; // completeOn: Leader
    bool host_network;     // so the helper takes a block of ports
    bool has_no_framework; // and so its command may use any
    bool has_claims;       // the learner's container has resource claims, which may be for GPUs

    struct input code;
    LIST_OF(struct input) data; // only those that are copied or mounted by a helper
    struct source checkpoint_from;
    int64_t from_generation;       // of checkpoint.from.job; 0: the one that it would resume from
    struct texts checkpoint_paths; // clean, relative to code.to, and none within another
    bool restore_own;

    // $RESULT_DIR has the same path in both containers. With a volume it lies there, and is made by the
    // learner's user. With a bucket it is uploaded; `path` ends with the training ID.
    struct source results;
    bool needs_narrow_keys; // the folder above `path` is the namespace's, and they must reach no other
    bool defers_store;      // the bucket is not used until an order says so, and is empty until then
    int64_t pods;           // that store a part of their own there; given only with defers_store
    char *result_dir;
    int64_t sync_seconds;
    bool has_results_exclude; // otherwise the helper has its own patterns
    struct texts results_exclude;
    int64_t grace_seconds;

    // JOB_DIR, the copies of code and data, and a $RESULT_DIR that is uploaded, are shared by all pods.
    bool has_workspace;
    int64_t disk_limit;           // bytes: the pod's limit of ephemeral storage, or 0
    int64_t disk_reserve_percent; // of the node's disk, which the kubelet keeps free
    char *ca_file;
    bool node_identity; // the chart lets it use its node's keys. No variable can, since a job sets those
    char *metrics;      // spec.metrics, as JSON

    // Of the chart's `timeouts`.
    int64_t store_silence_seconds;
    int64_t store_outage_seconds;
    int64_t store_refusal_seconds;
    int64_t remote_shell_seconds;
};

#define NO_RANK (-1)

// Within its role and from 0, of the pod whose order has that `learner`.
int64_t rank_of(const struct helper_setup *setup, int64_t ordinal, int64_t learner);
RETURNS_MEMORY char *member_name(const struct helper_setup *setup, int64_t rank); // "learner-1"
bool is_work_dir_on_volume(const struct helper_setup *setup); // in the results, for checkpoint.paths
int64_t
sync_interval(const struct helper_setup *setup); // milliseconds between uploads while the command runs

extern const struct record_type source_type, helper_setup_type;
