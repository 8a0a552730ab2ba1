// A TrainingSweep, and every rule of its life. Nothing here does I/O, reads a clock or keeps state.
#pragma once

#include <ffdl/job/spec.h>

#define SWEEP_KIND "TrainingSweep"
#define LABEL_SWEEP_NAME "ffdl.dev/sweep-name"
#define LABEL_TRIAL "ffdl.dev/trial"
#define LABEL_SWEEP_PAUSED "ffdl.dev/sweep-paused" // on a job that is suspended only while its sweep is

#define PHASE_STOPPING "Stopping"
#define AWAITED_RECHECK SECONDS(10) // of a sweep or a job whose TTL waits because of the other

// ---- The status

#define TRIAL_CREATING "Creating" // it counts as active, and its job has not been seen yet
#define TRIAL_ACTIVE "Active"
#define TRIAL_STOPPING "Stopping"
#define TRIAL_STOPPED "Stopped"
#define TRIAL_COMPLETED "Completed"
#define TRIAL_FAILED "Failed"

struct trial {
    int64_t number; // from 1
    char *job;
    char *uid;
    char *state;
    char *reason;
    char *parameters;   // JSON: name to text
    struct texts rungs; // the objective at each
    int64_t step;
    char *value;
};

struct trial_counts {
    int64_t total;
    int64_t active;
    int64_t completed;
    int64_t stopped;
    int64_t failed;
};

struct best_trial {
    int64_t number;
    char *job;
    char *value;
    char *parameters;
    char *results_location;
};

struct sweep_status {
    STATUS_HEAD;
    struct trial_counts counts;
    struct best_trial best;
    LIST_OF(struct trial) trials;
    // status.controller: why the sweep will fail once its trials have stopped, and the latest trial's
    // failure.
    char *failure_reason;
    char *failure_message;
    char *trial_failure;
    LIST_OF(struct pinned_commit) commits; // of the template's sources, also in status.controller
};

extern const struct record_type sweep_status_type;

// ---- The sweep

struct parameter {
    char *name;
    struct texts values; // empty if it is drawn from the whole range
    double min;
    double max;
    bool is_logarithmic;
    bool is_integer;
};

struct sweep {
    struct object_meta meta;
    int64_t generation;
    char *template; // JSON
    LIST_OF(struct parameter) parameters;
    int64_t grid_size; // 0 in a random search
    int64_t seed;
    char *metric;
    bool maximizes;
    LIST_OF(int64_t) rung_steps;
    int64_t reduction_factor;

    int64_t trial_count;
    int64_t parallel_trials;
    int64_t max_failed_trials;
    int64_t ttl_seconds; // -1: never
    bool suspend;

    struct failure invalid; // the reason and message, if the schema let through a spec that cannot run
    struct sweep_status status;
};

// Never fails: a sweep that cannot run has `invalid`.
void sweep_read(struct sweep *empty_sweep, json_object *object);
// Makes a new sweep invalid if a field of its template would have no effect, as job_is_refused does a job.
void sweep_check_effects(struct sweep *sweep, const struct config *config);
void sweep_clear(struct sweep *sweep);

// The UID of the sweep that a job's label names, or NULL.
char *sweep_uid_of_job(const struct job *job);

// ---- The plan

struct sweep_observed {
    const struct job *(*find_job)(void *context, const char *name); // in the sweep's namespace
    void *context;
    // The API server's answer to the latest write of a job that it refused, until every write succeeds.
    const char *refused_job;
    const char *refusal;
    bool is_awaited; // an unfinished job depends on one of its trials
};

enum sweep_action_kind { CREATE_TRIAL, STOP_TRIAL, PAUSE_TRIAL, RESUME_TRIAL, DELETE_SWEEP };

struct sweep_action {
    enum sweep_action_kind kind;
    char *name;        // of the job, or of the sweep
    json_object *body; // a TrainingJob, a merge patch or DeleteOptions
};

struct sweep_plan {
    // If it differs from the sweep's, the operator writes it with the sweep's resourceVersion, and carries
    // out the actions only if that succeeds. An action is planned again until its effect is seen.
    struct sweep_status status;
    LIST_OF(struct sweep_action) actions;
    bool announce; // once the status is written, its reason and message are worth an Event
    bool is_warning;
    int64_t wake_at; // 0: no need
};

void plan_sweep(struct sweep_plan *empty_plan, const struct sweep *sweep,
                const struct sweep_observed *observed, int64_t now);
void sweep_plan_clear(struct sweep_plan *plan);
