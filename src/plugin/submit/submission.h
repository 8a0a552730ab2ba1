// What `submit`, `rerun` and `import` make of a file or a job, and flags.
#pragma once

#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/code.h>

struct submission {
    json_object *others;      // objects of the user's file, which are applied first
    json_object *attachments; // made for the one job, and deleted with it
    json_object *jobs;        // TrainingJobs and TrainingSweeps
    char *namespace;          // of them all; NULL for the context's
    struct packed_code code;  // for the one job's store, if it is too large for a ConfigMap
};

extern const struct flag sending_flags[], submission_flags[], import_flags[], job_flags[];

// `path` may be "-", or NULL for flags alone. Notes go to stderr.
bool submission_read(struct submission *empty_submission, const struct invocation *invocation,
                     const char *path, struct error *error);
// Takes over the job, and applies the flags to it.
bool submission_of_job(struct submission *empty_submission, const struct invocation *invocation,
                       json_object *job, struct error *error);
json_object *submission_documents(const struct submission *submission); // all, in the order of applying
void submission_clear(struct submission *submission);
#define autosubmission CLEANUP(submission_clear) struct submission

bool sending_flags_check(const struct invocation *invocation, struct error *error);
const char *dry_run_of(const struct invocation *invocation); // "" or "client", "server", or NULL
// Creates it, and prints or follows it, as `sending_flags` say. With no cluster, it opens one if need be.
bool submission_send(struct cluster *cluster, const struct submission *submission,
                     struct invocation *invocation, struct error *error);
// Deletes the job if that fails, since it could never start.
bool code_upload(struct cluster *cluster, const struct invocation *invocation, json_object *created,
                 const struct packed_code *code, struct error *error);

bool job_flags_are_given(const struct invocation *invocation);
bool job_flags_apply(json_object *spec, const struct invocation *invocation, struct error *error);
// "s3://bucket/prefix" and its like, as a source. Buckets take --s3-endpoint and so on.
json_object *source_from_address(const char *address, const struct invocation *invocation,
                                 struct error *error);
