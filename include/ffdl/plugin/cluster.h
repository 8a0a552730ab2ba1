// The user's cluster, through calls that wait for their answer. None may be made from a callback of the loop.
#pragma once

#include <ffdl/job/spec.h>
#include <ffdl/kube.h>
#include <ffdl/plugin/command_line.h>

extern const struct kube_resource training_jobs, training_sweeps, pods, namespaces, secrets, config_maps,
    claims, services;

struct cluster {
    struct kube_config config;
    const char *namespace;
    struct texts selection; // the flags that give kubectl the same cluster and identity
    uv_loop_t loop;
    struct kube_client *client;
    struct wakeup *alarm;
};

// The configuration alone; `selection` is as above.
bool cluster_configure(struct kube_config *empty_config, struct texts *selection,
                       const struct invocation *invocation, struct error *error);
// From here on, SIGINT, SIGTERM and SIGHUP make every wait fail, so that what was started can be removed.
struct cluster *cluster_open(const struct invocation *invocation, struct error *error);
void cluster_close(struct cluster **cluster);
#define autocluster CLEANUP(cluster_close) struct cluster

int interrupting_signal(void); // 0 if none has come
bool check_not_interrupted(struct error *error);
// Runs the loop until something has happened, or for `most` milliseconds.
bool cluster_wait(struct cluster *cluster, int64_t most, struct error *error);
bool cluster_pause(struct cluster *cluster, int64_t time, struct error *error); // for all of that time

// error->code is the HTTP status. A write is seen through even after a signal, so that its outcome is known.
json_object *cluster_call(struct cluster *cluster, const struct kube_request *request, struct error *error);
json_object *cluster_get(struct cluster *cluster, const struct kube_resource *resource, const char *name,
                         struct error *error);
void cluster_get_text(struct cluster *cluster, const char *path, struct buffer *text); // none if it fails
json_object *cluster_list(struct cluster *cluster, const struct kube_resource *resource,
                          const char *namespace, const char *query, struct error *error);
json_object *cluster_list_operators(struct cluster *cluster); // their Deployments that the user may see
// `name` is NULL to create, and `query` may be. A PATCH is a merge patch.
json_object *cluster_write(struct cluster *cluster, const char *method, const struct kube_resource *resource,
                           const char *name, const char *query, json_object *body, struct error *error);

// `kubectl exec`, with this cluster and identity, up to and with "--".
struct texts kubectl_exec_words(const struct cluster *cluster, const char *pod, const char *container,
                                bool has_input, bool has_terminal);

// In the namespace. The options need only the query and the type.
struct kube_cache *cluster_watch(struct cluster *cluster, struct kube_cache_options options);

json_object *owner_references(const char *kind, const char *name, const char *uid); // a job or a sweep

// ---- Jobs

#define autojob CLEANUP(job_clear) struct job

void job_from_object(struct job *job, json_object *object); // replaces what it held
bool job_fetch(struct job *job, struct cluster *cluster, const char *operand, struct error *error);

struct jobs {
    struct job *items;
    size_t count;
};

// With no namespace, those of all. The selector of labels may be NULL.
bool jobs_list(struct jobs *empty_jobs, struct cluster *cluster, const char *namespace, const char *selector,
               struct error *error);
void jobs_free(struct jobs *jobs);
#define autojobs CLEANUP(jobs_free) struct jobs

json_object *job_fetch_object(struct cluster *cluster, const char *operand, struct error *error);
bool job_check_attempt(const struct job *job, int64_t attempt, struct error *error);      // that there is one
bool job_explain_failure(struct cluster *cluster, const char *name, struct error *error); // returns false
// Prints those that are not in `told` yet, and adds them. CheckpointBehind is told only once.
void job_tell_warnings(const struct job *job, struct job_warnings *told);

// One of a job's learners, or a pod of a role, whether or not it exists.
struct member {
    char *role;
    int64_t index; // from 1
    char *folder;  // below the results: "learner-1"
    char *pod;     // in the latest attempt; NULL if that had fewer learners
};

struct members {
    struct member *items;
    size_t count;
};

extern const struct flag member_flags[];
// Those that --role, --learner and --all choose.
bool members_choose(struct members *empty_members, const struct job *job, const struct invocation *invocation,
                    struct error *error);
void members_list(struct members *empty_members, const struct job *job); // all of every role
// In that attempt, or with 0 in the latest. NULL if it had fewer learners.
char *member_pod_in(const struct job *job, const struct member *member, int64_t attempt);
void members_clear(struct members *members);
#define automembers CLEANUP(members_clear) struct members

bool pod_runs_container(json_object *pod, const char *container);
