#include <ffdl/operator/prometheus/totals.h>

#include <ffdl/job/lifecycle.h>

#include <stdlib.h>
#include <string.h>

const char *const phases[PHASE_COUNT] = {PHASE_QUEUED,    PHASE_PENDING,    PHASE_DOWNLOADING,
                                         PHASE_RUNNING,   PHASE_RESTARTING, PHASE_STORING,
                                         PHASE_SUSPENDED, PHASE_COMPLETED,  PHASE_FAILED};

size_t phase_index(const char *phase) {
    size_t index = 0;
    while (index < PHASE_COUNT && !text_equal(phases[index], phase))
        index++;
    return index;
}

struct totals totals_create(void) {
    static const double plan_bounds[] = {0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.1, 0};
    static const double phase_bounds[] = {1, 5, 15, 60, 300, 900, 3600, 14400, 86400, 604800, 0};
    struct totals totals = {
        .start_time = time_now(),
        .plans = {plan_bounds},
        .verdicts = {"ffdl_jobs_finished_total", "Jobs that got their verdict.", {"phase", "reason"}},
        .restarts = {"ffdl_restarts_total", "Restarts that spent one of backoffLimit.", {"reason"}},
        .disruptions = {"ffdl_disruptions_total",
                        "Attempts that ended through no fault of the job.",
                        {"reason"}},
        .finished_seconds = {"ffdl_finished_job_seconds_total",
                             "Where the time of jobs that got their verdict went.",
                             {"state"}},
        .notifications = {"ffdl_notifications_total", "Tries to post to a webhook.", {"webhook", "result"}},
    };
    for (size_t i = 0; i < OPEN_PHASE_COUNT; i++)
        totals.phase_times[i].bounds = phase_bounds;
    // Prometheus sees no increase in a series that is born at 1.
    FAMILY_ADD(&totals.verdicts, 0, PHASE_COMPLETED);
    for (size_t use = 0; use < USE_COUNT; use++)
        FAMILY_ADD(&totals.finished_seconds, 0, time_uses[use]);
    for (const struct reason *reason = job_reasons; reason->name; reason++) {
        if (reason->weight >= WEIGHT_FAILURE)
            FAMILY_ADD(&totals.verdicts, 0, PHASE_FAILED, reason->name);
        if (reason->weight == WEIGHT_FAILURE)
            FAMILY_ADD(&totals.restarts, 0, reason->name);
        if (reason->weight == WEIGHT_DISRUPTION)
            FAMILY_ADD(&totals.disruptions, 0, reason->name);
    }
    return totals;
}

void totals_clear(struct totals *totals) {
    family_clear(&totals->verdicts);
    family_clear(&totals->restarts);
    family_clear(&totals->disruptions);
    family_clear(&totals->finished_seconds);
    family_clear(&totals->notifications);
}

struct status_change status_change_between(const struct job_status *old, const struct job_status *new) {
    struct status_change change = {.left_phase = PHASE_COUNT,
                                   .restarts = new->restarts - old->restarts,
                                   .disruptions = new->disruptions - old->disruptions,
                                   .gpu_seconds = new->goodput.gpu_seconds - old->goodput.gpu_seconds};
    if (change.restarts + change.disruptions > 0 && new->attempts.count > 0)
        change.attempt_reason = text_copy(new->attempts.items[new->attempts.count - 1].reason);
    if (text_equal(old->phase, new->phase))
        return change;
    if (old->controller.phase_time)
        change.left_phase = phase_index(old->phase);
    // A stored time has whole seconds.
    change.time_in_phase = GREATER(0, new->controller.phase_time / 1000 - old->controller.phase_time / 1000);
    size_t entered = phase_index(new->phase);
    if (entered >= OPEN_PHASE_COUNT && entered < PHASE_COUNT) {
        change.verdict = phases[entered];
        change.verdict_reason = text_copy(new->reason);
        memcpy(change.seconds, new->goodput.seconds, sizeof change.seconds);
    }
    return change;
}

void status_change_clear(struct status_change *change) {
    free(change->verdict_reason);
    free(change->attempt_reason);
}

void totals_add_change(struct totals *totals, const struct status_change *change) {
    if (change->left_phase < OPEN_PHASE_COUNT)
        histogram_observe(&totals->phase_times[change->left_phase], (double)change->time_in_phase);
    if (change->verdict)
        FAMILY_ADD(&totals->verdicts, 1, change->verdict, change->verdict_reason);
    for (size_t use = 0; change->verdict && use < USE_COUNT; use++)
        FAMILY_ADD(&totals->finished_seconds, (double)GREATER(change->seconds[use], 0), time_uses[use]);
    totals->gpu_seconds += change->gpu_seconds;
    if (change->restarts > 0)
        FAMILY_ADD(&totals->restarts, (double)change->restarts, change->attempt_reason);
    if (change->disruptions > 0)
        FAMILY_ADD(&totals->disruptions, (double)change->disruptions, change->attempt_reason);
}

void totals_write(const struct totals *totals, struct buffer *text) {
    family_write(&totals->verdicts, text);
    family_write(&totals->restarts, text);
    family_write(&totals->disruptions, text);
    family_write(&totals->finished_seconds, text);
    family_write(&totals->notifications, text);
    write_single(text, "ffdl_gpu_seconds_total", "The seconds that pods were on nodes, times their GPUs.",
                 (double)totals->gpu_seconds);
    write_heading(text, "ffdl_phase_duration_seconds", "histogram",
                  "Time that jobs spent in a phase that they have left.");
    for (size_t i = 0; i < OPEN_PHASE_COUNT; i++) {
        autofree char *label = text_format("phase=\"%s\"", phases[i]);
        histogram_write(&totals->phase_times[i], "ffdl_phase_duration_seconds", label, text);
    }
    write_heading(text, "ffdl_reconcile_duration_seconds", "histogram",
                  "Time to plan one job and to send its writes.");
    histogram_write(&totals->plans, "ffdl_reconcile_duration_seconds", "", text);
}
