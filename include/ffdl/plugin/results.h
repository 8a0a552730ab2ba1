// Reaches a job's results: a bucket from this machine where it can, and otherwise any store through a reader
// pod.
#pragma once

#include <ffdl/checkpoint.h>
#include <ffdl/export.h>
#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/code.h>

extern const struct flag store_flags[];

struct results_query {
    struct texts paths; // as in export_request
    const char *name_prefix;
    const struct export_sink *sink;
    // Optional: used in place of export_bucket for a bucket that this machine reaches.
    bool (*read_bucket)(struct object_store *store, const struct export_request *request,
                        const struct export_sink *sink, struct error *error);
    bool folders;
    const char *task; // as in export_request, as is the next
    bool recurses;
    const struct packed_code *upload; // for EXPORT_PUT
};

// The job must have a store. A hostPath is read on each of its nodes, so the sink may see a path again.
bool results_read(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                  const struct results_query *query, struct error *error);
// $RESULT_DIR as a running pod has it.
bool results_read_pod(struct cluster *cluster, const struct job *job, const char *pod,
                      const struct results_query *query, struct error *error);

// Leaves it empty if the store has none.
bool results_read_commit(struct commit *empty_commit, struct cluster *cluster,
                         const struct invocation *invocation, const struct job *job, struct error *error);
// Whether the job has saved anything that another could start from. It need have no store.
bool results_find_checkpoint(bool *has_one, struct cluster *cluster, const struct invocation *invocation,
                             const struct job *job, struct error *error);

// Where the job keeps code.upload. Fetching checks it against the spec.
bool uploaded_code_put(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                       const struct packed_code *code, struct error *error);
bool uploaded_code_fetch(struct cluster *cluster, const struct invocation *invocation, const struct job *job,
                         struct packed_code *empty_code, struct error *error);

// As job_fetch, but also takes a training ID. If that job is gone and the namespace has a results claim, it
// gives a finished job with no UID that stores there. With `needs_pods`, its pods and attempts are read from
// the claim.
bool job_fetch_or_recall(struct job *job, struct cluster *cluster, const char *operand, bool needs_pods,
                         struct error *error);
char *job_name_in_training_id(const char *id); // NULL if it is none
// Runs EXPORT_LIST_JOBS or EXPORT_REMOVE_JOBS. With no claim, error->code is 404.
json_object *results_claim_ask(struct cluster *cluster, const char *task, struct texts ids,
                               struct error *error);

// The same with no wait. The sink is called from the loop, and must outlive the read.
struct remote_read *remote_read_start(struct cluster *cluster, const struct job *job, const char *pod,
                                      const struct results_query *query, bool follows);
// The files beneath these folders of the pod, which are relative to its root, whose names begin so, as they
// come and grow.
struct remote_read *remote_watch_start(struct cluster *cluster, const char *pod, struct texts folders,
                                       const char *name_prefix, const struct export_sink *sink);
// The sink gets one file: a dump of the pod's stacks.
struct remote_read *remote_stacks_start(struct cluster *cluster, const char *pod,
                                        const struct export_sink *sink);
bool remote_read_is_over(const struct remote_read *read);
bool remote_read_succeeded(const struct remote_read *read, struct error *error);
void remote_read_free(struct remote_read *read); // stops it; takes NULL
