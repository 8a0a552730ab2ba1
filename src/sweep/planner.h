// What the files of this module share.
#pragma once

#include <ffdl/sweep.h>

// docs/sweeps.md has a row for each. A sweep also shows the reason of a trial that waits.
#define REASON_INVALID_SWEEP "InvalidSweep"
#define REASON_INVALID_TEMPLATE "InvalidTemplate"
#define REASON_TOO_MANY_FAILED_TRIALS "TooManyFailedTrials"
#define REASON_NO_RESULT "NoResult"
#define REASON_TRIAL_REFUSED "TrialRefused"
#define REASON_TRIALS_STARTING "TrialsStarting"
#define REASON_SWEEP_SUSPENDED "Suspended"
// Of one trial.
#define REASON_OUTPERFORMED "Outperformed"
#define REASON_OBJECTIVE_NOT_FINITE "ObjectiveNotFinite"
#define REASON_OBJECTIVE_MISSING "ObjectiveMissing"
#define REASON_JOB_DELETED "JobDeleted"
#define REASON_SWEEP_FAILED "SweepFailed"

// These keep a status within etcd's limit on one object.
#define TRIAL_LIMIT 500
#define TRIAL_PARAMETERS_LIMIT KIB // as JSON

struct sweep_planner {
    const struct sweep *sweep;
    const struct sweep_observed *observed;
    int64_t now;
    struct sweep_plan *plan;
    struct sweep_status *status;
};

// ---- search.c

bool parameter_read(struct parameter *empty_parameter, json_object *json, struct error *error);
size_t parameter_widest_entry(const struct parameter *parameter); // in the JSON of a trial's parameters
json_object *search_choose(const struct sweep *sweep, int64_t trial_number); // name to text

// ---- manifests.c

RETURNS_MEMORY char *name_trial(const struct sweep *sweep, int64_t number);
bool job_is_paused_by_sweep(const struct job *job);
json_object *manifest_trial(const struct sweep *sweep, const struct trial *trial);
json_object *patch_for_trial(const struct job *job, enum sweep_action_kind kind);

// ---- pins.c. Each is true once every branch that the template names has its commit

bool learn_commits(struct sweep_planner *planner);                            // from the trials' jobs
bool pin_revisions(const struct sweep_status *status, json_object *job_spec); // puts them in the spec

// ---- trials.c

bool trial_is(const struct trial *trial, const char *state);
bool job_has_diverged(const struct job *job);
bool trial_has_ended(const struct trial *trial);
const struct job *trial_job(const struct sweep_planner *planner, const struct trial *trial); // or NULL
void trial_note_job(struct sweep_planner *planner, struct trial *trial);
void trial_note_failure(struct sweep_planner *planner, struct trial *trial);
void trial_note_end(struct sweep_planner *planner, struct trial *trial);
void trial_stop(struct trial *trial, const char *reason);

// ---- ranking.c

bool objective_is_finite(const char *value);
bool objective_is_better(const struct sweep *sweep, const char *value, const char *other);
char *objective_at(const char *values_json, const char *key); // bounded in length; NULL if it is missing
void judge_rungs(struct sweep_planner *planner);

// ---- presentation.c

void sweep_show_progress(struct sweep_planner *planner);
void sweep_show_verdict(struct sweep_planner *planner);

// ---- plan.c

// The first cause holds.
PRINTF_LIKE(3) void sweep_fail(struct sweep_planner *planner, const char *reason, const char *format, ...);
