// The two ways to a store: an export request, and the short-lived pod that carries one out.
#pragma once

#include <ffdl/job/spec/sources.h>
#include <ffdl/plugin/results.h>

#define READER_IMAGE_VARIABLE "FFDL_READER_IMAGE" // for a job whose own helper image is gone

bool endpoint_is_in_cluster(const char *endpoint, char **service, char **namespace);

// Fills in where the request reads. `node` may be NULL.
json_object *reader_pod_manifest(const struct job *job, const char *node, bool may_be_root,
                                 const struct results_query *query, struct export_request *empty_request);
char *node_of_claim(struct cluster *cluster, const char *name); // NULL if a pod on any node can have it
bool read_results_claim(struct cluster *cluster, const struct job *job, const struct results_query *query,
                        struct error *error);
bool reader_pod_read(struct cluster *cluster, const struct job *job, const char *node,
                     const struct results_query *query, struct error *error);
void request_set_query(struct export_request *request, const struct results_query *query);

// Runs the request in the pod, and waits for its end.
bool remote_read(struct cluster *cluster, const char *pod, const struct export_request *request,
                 const struct results_query *query, struct error *error);
