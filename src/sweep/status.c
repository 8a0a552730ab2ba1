// The JSON form of a sweep's status. Stored sweeps hold it, so names here never change.
#include <ffdl/sweep.h>

#define AT(member) offsetof(struct trial, member)
static const struct field trial_fields[] = {
    {"trial", FIELD_INTEGER, AT(number)}, {"job", FIELD_TEXT, AT(job)},
    {"uid", FIELD_TEXT, AT(uid)},         {"state", FIELD_TEXT, AT(state)},
    {"reason", FIELD_TEXT, AT(reason)},   {"parameters", FIELD_JSON, AT(parameters)},
    {"rungs", FIELD_TEXTS, AT(rungs)},    {"step", FIELD_INTEGER, AT(step)},
    {"value", FIELD_TEXT, AT(value)},
};
static const struct record_type trial_type = RECORD_TYPE(struct trial, trial_fields);
#undef AT

#define AT(member) offsetof(struct sweep_status, member)
static const struct field status_fields[] = {
    STATUS_HEAD_FIELDS(struct sweep_status),
    {"counts.total", FIELD_INTEGER, AT(counts.total), .keep_zero = true},
    {"counts.active", FIELD_INTEGER, AT(counts.active), .keep_zero = true},
    {"counts.completed", FIELD_INTEGER, AT(counts.completed), .keep_zero = true},
    {"counts.stopped", FIELD_INTEGER, AT(counts.stopped), .keep_zero = true},
    {"counts.failed", FIELD_INTEGER, AT(counts.failed), .keep_zero = true},
    {"best.trial", FIELD_INTEGER, AT(best.number)},
    {"best.job", FIELD_TEXT, AT(best.job)},
    {"best.value", FIELD_TEXT, AT(best.value)},
    {"best.parameters", FIELD_JSON, AT(best.parameters)},
    {"best.resultsLocation", FIELD_TEXT, AT(best.results_location)},
    {"trials", FIELD_RECORDS, AT(trials), &trial_type},
    {"controller.failureReason", FIELD_TEXT, AT(failure_reason)},
    {"controller.failureMessage", FIELD_TEXT, AT(failure_message)},
    {"controller.trialFailure", FIELD_TEXT, AT(trial_failure)},
    {"controller.sources", FIELD_RECORDS, AT(commits), &pinned_commit_type},
};
const struct record_type sweep_status_type = RECORD_TYPE(struct sweep_status, status_fields);
