// What this process has counted since it started.
#pragma once

#include <ffdl/operator/prometheus/exposition.h>

#include <ffdl/job/status.h>

#define OPEN_PHASE_COUNT 7
#define PHASE_COUNT 9
extern const char *const phases[PHASE_COUNT]; // the verdicts come last

struct totals {
    int64_t start_time;
    int64_t sync_calls;
    struct histogram plans;
    struct histogram phase_times[OPEN_PHASE_COUNT];
    struct family verdicts;
    struct family restarts;
    struct family disruptions;
    struct family finished_seconds;
    struct family notifications;
    int64_t gpu_seconds;
};

struct totals totals_create(void);
void totals_clear(struct totals *totals);
size_t phase_index(const char *phase); // PHASE_COUNT if it is none

// What one write of a status changes. It is counted only once the write has succeeded.
struct status_change {
    size_t left_phase; // PHASE_COUNT if it left none, or if its start is not known
    int64_t time_in_phase;
    const char *verdict;
    char *verdict_reason;
    int64_t restarts;
    int64_t disruptions;
    char *attempt_reason;
    int64_t gpu_seconds;
    int64_t seconds[USE_COUNT]; // with the verdict, since until then training may turn out to be lost
};

struct status_change status_change_between(const struct job_status *old, const struct job_status *new);
void status_change_clear(struct status_change *change);
void totals_add_change(struct totals *totals, const struct status_change *change);
void totals_write(const struct totals *totals, struct buffer *text);
