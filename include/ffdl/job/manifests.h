// The Kubernetes objects that the operator creates for a job.
#pragma once

#include <ffdl/job/observed.h>

// Its pods have what the job's admission adds, and take `job` sources from status.controller.sources.
json_object *manifest_stateful_set(const struct config *config, const struct job *job,
                                   const struct group *group);
// A merge patch that gives such a set the job's present avoidance of nodes.
json_object *manifest_steering_patch(const struct config *config, const struct job *job,
                                     const struct group *group, const char *set_uid);
json_object *manifest_scaling_patch(int64_t replicas, const char *set_uid);
json_object *manifest_service(const struct job *job);
json_object *manifest_network_policy(const struct config *config, const struct job *job);
json_object *manifest_workspace_claim(const struct job *job);
json_object *manifest_claim_template(const struct job *job, const struct group *group);
json_object *manifest_workload(const struct config *config, const struct job *job, struct priority priority);
json_object *manifest_larger_workload(const struct config *config, const struct job *job,
                                      const struct observed *observed, int64_t pods);
int64_t gang_size(const struct job *job); // the pods that it cannot start without
json_object *manifest_pod_group(const struct config *config, const struct job *job);

// Those of a job from results_server_job. No object owns them.
json_object *manifest_results_claim(const struct config *config, const struct job *server);
json_object *manifest_results_set(const struct config *config, const struct job *server);
json_object *manifest_results_service(const struct job *server);
json_object *manifest_results_policy(const struct job *server, bool admits_nodes);
const char *results_policy_digest(bool admits_nodes);     // its ANNOTATION_TEMPLATE
char *describe_helper_image(const struct config *config); // JSON, for whoever is to read results

// It was admitted as a gang, and the chart has not changed its mind since.
bool is_gang(const struct config *config, const struct admission *admission);
struct queue_use queue_use_of(const struct job *job, const struct group *group); // it borrows from the job
char *workload_placement(const struct observed *observed);                       // for admission.placement

// For ANNOTATION_AVOIDANCE and ANNOTATION_BARRED_NODES; NULL if there are no such nodes.
char *digest_avoidance(const struct controller_state *controller);
char *digest_barred_nodes(const struct controller_state *controller);

json_object *literal_variable(const char *name, const char *value); // the kubelet expands no $(NAME) in it
