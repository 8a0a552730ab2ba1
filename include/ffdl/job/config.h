// The chart's settings, read once from the operator's configuration file.
#pragma once

#include <ffdl/base.h>

#define DEFAULT_GPU_RESOURCE "nvidia.com/gpu"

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
    int64_t no_progress;
    int64_t hang;
    int64_t repeated_hang;
    int64_t api_connect;
    int64_t api_request;
    int64_t api_list;
    int64_t store_silence;
    int64_t store_outage;
    int64_t store_refusal;
    int64_t remote_shell;
};

struct helper_config {
    char *image;
    char *image_pull_policy;
    json_object *image_pull_secrets;
    json_object *resources; // cpu and memory
    json_object *env;
    json_object *ca_bundle; // a ConfigMap's name and key, or both empty
    int64_t sync_seconds;
    int64_t last_upload_seconds;
    int64_t disk_reserve_percent;
    bool node_identity; // helpers with no other keys may use their node's
};

struct default_results {
    json_object *store; // a source; NULL if the chart has none
    bool namespaces_trust_each_other;
};

struct results_claim_config {
    bool is_enabled;
    char *size;
    char *storage_class;
    bool sets_group;
    json_object *resources; // cpu and memory of its server
    int64_t idle, wait;     // in milliseconds
};

struct gpu_config {
    char *resource;
    char *type_label;
    json_object *tolerations;
    char *runtime_class;
    json_object *device_classes; // patterns, as for fnmatch
};

struct framework {
    char *name;
    char *image;
    char *gpu_image;
    char *version;
    char *gpu_version;
    char *launcher;
    json_object *pod_template;
};

struct queue_limit {
    enum { LIMIT_JOBS, LIMIT_GPUS, LIMIT_GPUS_OF_TYPE } kind;
    char *gpu_type;
    int64_t amount;
};

struct queue_config {
    char *name;
    LIST_OF(struct queue_limit) limits; // in the order of their kinds
    struct texts namespaces;            // that may use it; none: all
};

enum gang_kind { GANG_NONE, GANG_VOLCANO, GANG_COSCHEDULING };

extern const char *const gang_sections[3]; // the chart's section for each kind; NULL for none

struct gang_config {
    enum gang_kind kind;
    char *scheduler_name;
    char *volcano_queue;
    int64_t coscheduling_timeout_seconds;
};

// What one vendor puts on a node that is bad or leaving. Each pattern is KEY=VALUE, as for fnmatch.
struct signal_rule {
    struct texts conditions;
    struct texts taints;
    struct texts labels;
    struct texts exceptions; // a condition with one of these in its reason or message does not count
    bool is_leaving;
    int64_t notice_seconds;
};

// What an error's text says of its cause. An error has the first class that one of its lines matches.
enum error_class {
    ERROR_UNKNOWN,
    ERROR_HARDWARE,
    ERROR_NETWORK,
    ERROR_SUSPECT,
    ERROR_TIMEOUT,
    ERROR_ECHO,
    ERROR_USER,
    ERROR_CLASS_COUNT
};

struct node_health_config {
    struct texts errors[ERROR_CLASS_COUNT];
    LIST_OF(struct signal_rule) signals;
    int64_t remember; // milliseconds
    int64_t most_suspected_percent;
};

enum notice_kind { NOTICE_COMPLETED, NOTICE_FAILED, NOTICE_WARNING, NOTICE_KIND_COUNT };

// Its address is in the file WEBHOOK_FILE_PREFIX + name, beside the configuration.
#define WEBHOOK_FILE_PREFIX "webhook-"

struct webhook_config {
    char *name;
    bool gets[NOTICE_KIND_COUNT];
    struct texts namespaces; // none: all
};

// A json_object here goes into manifests as it was given.
struct config {
    struct texts watch_namespaces;
    struct helper_config helper;
    struct default_results default_results;
    struct results_claim_config results_claim;
    bool mount_enabled;
    char *mount_image;
    LIST_OF(struct framework) frameworks;
    struct gpu_config gpu;
    json_object *extra_ingress;
    LIST_OF(struct queue_config) queues;
    char *default_queue;
    bool kueue_enabled;
    struct gang_config gang;
    bool metrics_per_job;
    LIST_OF(struct webhook_config) webhooks;
    struct node_health_config node_health;
    int64_t node_lost_seconds;
    int64_t placement_timeout_seconds;
    int64_t max_disruptions;
    int64_t lease_seconds;
    int64_t renew_seconds;
    int64_t retry_seconds;
    struct timeouts timeouts;

    // Filled in by the operator.
    char *folder; // of its file
    char *own_namespace;
    char *public_key;
};

// Refuses unknown keys and wrong types by name.
bool config_read(struct config *empty_config, json_object *values, struct error *error);
void config_clear(struct config *config);
json_object *config_defaults(void); // every setting, as the file would give it
// Of the chart's store, or of a job's source. Takes NULL.
bool s3_fields_check(json_object *s3, const char *field, struct error *error);
// Each gives NULL if the chart has none of that name. A framework's may be in another case.
const struct queue_config *config_queue(const struct config *config, const char *name);
const struct framework *config_framework(const struct config *config, const char *name);
bool queue_is_open_to(const struct queue_config *queue, const char *namespace);
