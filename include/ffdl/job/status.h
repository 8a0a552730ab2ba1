// The status of a TrainingJob.
#pragma once

#include <ffdl/job/status/reasons.h>
#include <ffdl/protocol.h>

struct object_meta {
    char *namespace;
    char *name;
    char *uid;
    char *resource_version;
    int64_t created;
    int64_t deletion_time; // for a pod: the end of its grace period
};

extern const struct record_type object_meta_type;

#define PHASE_QUEUED "Queued"
#define PHASE_PENDING "Pending"
#define PHASE_DOWNLOADING "Downloading"
#define PHASE_RUNNING "Running"
#define PHASE_RESTARTING "Restarting"
#define PHASE_STORING "Storing"
#define PHASE_SUSPENDED "Suspended"
#define PHASE_COMPLETED "Completed"
#define PHASE_FAILED "Failed"

#define STAGE_STARTING ""         // no command runs anywhere
#define STAGE_RUNNING "Running"   // the attempt is bound to its pods
#define STAGE_STOPPING "Stopping" // the attempt has ended, and its commands are being stopped and flushed
#define STAGE_STORING "Storing"   // the outcome is fixed, and a workspace may still have to be uploaded

bool phase_is_verdict(const char *phase); // Completed or Failed

struct condition {
    char *type;
    char *status;
    char *reason;
    char *message;
    int64_t last_transition_time;
};

// What the status of a job and of a sweep start with, and the rows of their record types for it.
#define STATUS_HEAD \
    char *phase; \
    char *reason; \
    char *message; \
    LIST_OF(struct condition) conditions; \
    int64_t observed_generation; \
    int64_t start_time; \
    int64_t completion_time
// clang-format off
#define STATUS_HEAD_FIELDS(type) \
    {"phase", FIELD_TEXT, offsetof(type, phase)}, \
    {"reason", FIELD_TEXT, offsetof(type, reason)}, \
    {"message", FIELD_TEXT, offsetof(type, message)}, \
    {"conditions", FIELD_RECORDS, offsetof(type, conditions), &condition_type}, \
    {"observedGeneration", FIELD_INTEGER, offsetof(type, observed_generation)}, \
    {"startTime", FIELD_TIME, offsetof(type, start_time)}, \
    {"completionTime", FIELD_TIME, offsetof(type, completion_time)}
// clang-format on

struct failure {
    char *reason;
    char *message;
    char *pod;
    char *learner; // "learner-3"
    char *node;
    int64_t exit_code;
    char *log_tail;
};

struct attempt_record {
    int64_t number;
    int64_t start_time;
    int64_t end_time;
    char *reason;
    char *message;
    char *pod;
    char *node;
    char *restored_generation; // JSON, since 0 is one; NULL if the helpers keep no generations
    int64_t learners;
    char *ordinals; // NULL unless the job has_ranks
};

#define POD_LIMIT 1024 // of one job

// Of the learners' pods, in the order of their ranks. As text, "0,4,2-3".
struct ordinals {
    int *items;
    size_t count;
};

struct ordinals ordinals_parse(const char *text); // none unless they are distinct, and below POD_LIMIT
char *ordinals_format(const struct ordinals *ordinals);
void ordinals_free(struct ordinals *ordinals);
#define autoordinals CLEANUP(ordinals_free) struct ordinals

struct checkpoint_status {
    int64_t generation;
    int64_t time;
    int64_t step;
    int64_t bytes;
    int64_t attempt; // as in a checkpoint_report, as is the next
    int64_t elapsed;
};

// What a second of a job's life went into.
enum time_use {
    USE_QUEUED,
    USE_STARTING,
    USE_TRAINING,
    USE_REPEATED,
    USE_STALLED,
    USE_RESTARTING,
    USE_STORING,
    USE_COUNT
};

extern const char *const time_uses[USE_COUNT];

struct period {
    char *state; // one of time_uses
    int64_t seconds;
};

struct goodput {
    int64_t percent;
    char *summary; // "93%", for the printer column
    int64_t gpu_seconds;
    int64_t spare_seconds; // summed over the pods that were on nodes with no rank, while commands ran
    int64_t seconds[USE_COUNT];
    int64_t update_time;
    LIST_OF(struct period) timeline; // the latest, which ends then
};

struct gpus_of_type {
    char *name; // NULL if it is not known
    int64_t held, queued;
};

struct gpu_status {
    int64_t requested, held, queued;
    LIST_OF(struct gpus_of_type) types;
};

extern const struct record_type gpu_status_type;
void gpus_add(struct gpu_status *gpus, const char *type, int64_t held, int64_t queued);

// What src/job/goodput carries from one write of the status to the next.
struct ledger {
    int64_t gpus;          // that were held at update_time
    int64_t unheld;        // seconds in which the job had pods, but no learners
    int64_t rank_seconds;  // as spare_seconds, of the pods that had one
    int64_t command_start; // of the latest attempt, in milliseconds
    int64_t first_step;    // the same; 0 until it is known
    int64_t stalled;       // milliseconds of its stalls that have ended
};

extern const struct record_type period_type;

// The results of another job, as they were when this one first needed them.
struct pinned_source {
    char *job;
    char *source; // JSON: an s3, pvc, nfs or hostPath source whose path ends with that job's training ID
};

// The commit that every pod and attempt loads for a git or huggingFace source.
struct pinned_commit {
    char *name; // "code", "data train", "checkpoint"
    char *commit;
};

extern const struct record_type pinned_commit_type;

// A pod's last output in an attempt, for a job that has no store to keep its logs in.
struct log_tail {
    char *pod;
    int64_t attempt;
    char *text;
};

// The pod whose report gave a warning its message.
struct warning_source {
    char *reason;
    char *pod;
};

// How often in a row new pods have met one fault before an attempt could begin.
struct failed_rounds {
    int64_t count;
    int64_t newest_pod_time; // the latest creation of a pod that is counted
};

struct avoided_node {
    char *name;
    char *reason;
    char *message;
    int64_t time;
    char *boot_id; // of the node at that time
    bool has_rebooted;
};

// The nodes that a job has left on the evidence of its own failures, since an attempt last outlasted those.
// See src/job/bookkeeping/avoided_nodes.c.
struct guesses {
    struct texts nodes;
    int64_t texts;                       // how many of them an error's text has made
    int64_t retries;                     // that were spent on a node which kept being the first to fail
    int64_t step;                        // that an attempt must pass to prove them
    int64_t proof_seconds;               // and for how long it must run
    bool texts_are_own, repeats_are_own; // such a failure has followed the job
    bool are_given_up;                   // no other node took its pods
};

// The divergence that the job is warned of.
struct divergence_record {
    struct divergence first;
    char *pod;
    char *node;
    int64_t attempt;
    int64_t generation; // the last from before it, or 0
};

extern const struct record_type divergence_record_type;

// A job's right to have pods. Its states and transitions are in <ffdl/job/admission.h>.
struct admission {
    bool is_granted;            // it counts against its queue, and may have pods
    int64_t first_time;         // of a grant, since the job was applied or resumed
    int64_t retry_time;         // before which a job that gave its pods back does not ask again
    int64_t placement_failures; // in a row
    int64_t idle_time;          // since when placed pods have been kept from starting
    int64_t usable_pods;        // if its queue need lend it no more than these; else 0
    // What was granted, and by whom.
    char *template_digest;
    int64_t pods;    // of the learners' set, for a job that has_ranks; 0: as many as it wants
    char *queue;     // of the chart
    char *of_kueue;  // tells this admission of a Workload from any other
    char *gang;      // the chart's section for the scheduler that has its PodGroup
    char *placement; // JSON: by role, what Kueue adds to the pod template
};

// The GPUs in the DRA claims of one role's pod templates.
struct claimed_gpus {
    char *role;
    int64_t own;     // of each pod, at most
    int64_t shared;  // by its pods, and by no earlier role's
    int64_t visible; // to each learner container, at least
    bool may_vary;   // it may see more
};

// Counted before each admission, since the claims are other objects. See src/job/gpus/claims.c.
struct claim_count {
    char *template_digest; // of the spec that it is for; NULL if there is no count
    int64_t revision;      // grows with each change
    LIST_OF(struct claimed_gpus) roles;
    bool is_unbounded; // a claim takes all that a node has
};

extern const struct record_type claim_count_type;

// How a job that names no store stands with its namespace's claim; see src/job/claim.
struct claim_state {
    bool is_wanted;          // a pod has had files
    bool is_for_log;         // or only a long log, and the job fails
    bool is_granted;         // its helpers store there, for good
    int64_t forgone_attempt; // that could not wait for it
    int64_t unkept_files;    // the most that a pod has ended this attempt with, and not stored
};

// What keeps an elastic job from growing in vain; see src/job/ranks/resize.c.
struct growth {
    bool is_on_trial;    // the attempt that runs, or comes next, is the result of growth
    int64_t setbacks;    // how often in a row such an attempt did not last
    bool has_begun_anew; // it has grown with no checkpoint, which it does only once
};

// status.controller: what must survive a crash, and is no part of the API.
struct controller_state {
    char *stage;   // a STAGE_ name
    char *outcome; // the phase that follows once the job has stopped and stored
    char *outcome_reason;
    char *outcome_message;
    struct texts bound_pods; // UIDs, in the order of the attempt's peers
    struct texts finished;   // names of the pods whose command succeeded and whose results are stored
    struct admission admission;
    struct claim_count devices;
    int64_t active_seconds;        // of the attempts that have ended
    int64_t fruitless_disruptions; // in a row
    bool workspace_loaded;
    char *workspace_uid; // of the claim that holds the job's files, if the operator made it
    LIST_OF(struct pinned_source) sources;
    int64_t phase_time;  // when the phase was entered
    int64_t reason_time; // when the reason last changed
    char *refused_pod;   // the one whose refusal is the status's reason
    LIST_OF(struct warning_source) warning_sources;

    struct divergence_record divergence;
    struct ledger ledger;

    struct claim_state claim;
    struct failed_rounds gpu_losses;
    struct failed_rounds full_disks;

    // Of a job that has_ranks.
    char *next_ordinals;   // of the attempt that is being prepared
    char *roster;          // of the one that runs
    bool may_have_receipt; // a pod has gone that was not seen to be still training
    struct growth growth;

    struct guesses guesses;
    struct texts barred_nodes, shunned_nodes; // that new pods must not use, and prefer not to
    bool shuns_none; // until the next attempt, since a pod found no room with that preference

    struct progress_floor {
        int64_t attempt; // that status.progress is of
        int64_t percent; // the greatest that it has shown
    } progress;

    // See src/job/bookkeeping/stalls.c.
    struct step_timing pace;        // the slowest of the attempts that have ended
    int64_t stalled_since;          // the last step's time, while the job has the warning NoProgress
    char *stall_stacks, *stall_pod; // where that found the ranks, and the odd one's pod
    int64_t hung_step;              // of the last attempt that ended as Hung
    bool has_hung;

    // The bound pods that have left the attempt.
    struct texts departed_pods; // UIDs
    struct texts unstored_pods; // the names of those that had not stored their results

    // Which generation of checkpoints comes next; see src/job/bookkeeping/checkpoints.c.
    struct restoration restore;
    int64_t trial_generation;  // the unconfirmed one that the attempt began from, until it makes progress
    int64_t spared_generation; // the last that was reinstated, which is never rejected again
    bool owes_failure;         // the attempt failed on trial, and is judged once its pods have settled

    // JSON: the store that a job with none took when it was first seen. A source, or {"claim": {...}}.
    char *results;

    char *framework; // JSON: the images of the chart's entry, as they were for the first attempt

    // For whoever fetches the results once the pods are gone.
    char *helper;       // JSON: the chart's helper image, and how to pull and trust
    struct texts nodes; // those that hold a part of results in a hostPath
};

struct job_status {
    STATUS_HEAD;
    int64_t attempt;
    int64_t restarts;
    int64_t disruptions;
    char *learners; // "3/4"
    int64_t size;   // the latest attempt's learners, for the scale subresource; 0 unless the job has_ranks
    char *spares;   // "1/2"
    struct failure failure;
    LIST_OF(struct attempt_record) attempts;
    LIST_OF(struct avoided_node) avoided_nodes; // the earliest first
    int64_t percent;
    char *percent_text; // progress.summary: "62%", for the printer column
    int64_t step;
    int64_t total_steps;
    int64_t estimated_completion_time;
    char *metrics;      // JSON: name to text
    char *metrics_from; // "learner-1"
    char *milestones;   // JSON: step to text
    struct checkpoint_status checkpoint;
    char *queue; // of the chart, or Kueue's LocalQueue
    struct gpu_status gpus;
    struct goodput goodput;
    struct job_warnings warnings;
    char *warning_summary; // their reasons, for the printer column
    char *results_location;
    LIST_OF(struct pinned_commit) commits; // status.sources
    LIST_OF(struct log_tail) log_tails;
    struct metrics series; // as in metrics/series/thinned.h
    struct controller_state controller;
};

extern const struct record_type job_status_type, condition_type, failure_type, attempt_record_type,
    avoided_node_type, log_tail_type, controller_state_type;

bool status_has_pin(const struct job_status *status, const char *input);
bool status_has_source(const struct job_status *status, const char *job); // it has pinned that one
