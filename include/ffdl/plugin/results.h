// Reaches a job's results: S3 from this machine where it can, and otherwise any store through a reader pod.
#pragma once

#include <ffdl/plugin/results/remote_read.h>

extern const struct flag store_flags[];

struct results_query {
    struct texts paths; // as in export_request
    const char *name_prefix;
    const struct export_sink *sink;
    // Optional: used in place of export_bucket for a bucket that this machine reaches.
    bool (*read_bucket)(struct object_store *store, const struct export_request *request,
                        const struct export_sink *sink, struct error *error);
    bool folders;
};

// The job must have a store. A hostPath is read on each of its nodes, so the sink may see a path again.
bool results_read(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                  const struct results_query *query, struct error *error);
// $RESULT_DIR as a running pod has it. The request borrows from the job and the query.
struct export_request results_request_in_pod(const struct job *job, const struct results_query *query);
