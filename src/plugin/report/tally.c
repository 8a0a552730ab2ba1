#include "tally.h"

#include <inttypes.h>
#include <stdlib.h>

#define CAUSES_NAMED 3

const char *use_name(int use) {
    return use == USE_SPARE ? "spare" : time_uses[use];
}

double spending_sum(const double by_use[KIND_OF_USE_COUNT]) {
    double sum = 0;
    for (int use = USE_STARTING; use < KIND_OF_USE_COUNT; use++)
        sum += by_use[use];
    return sum;
}

double spending_goodput(const struct spending *spending) {
    const double *by_use =
        spending_sum(spending->gpu_seconds) > 0 ? spending->gpu_seconds : spending->seconds;
    return spending_sum(by_use) > 0 ? 100 * by_use[USE_TRAINING] / spending_sum(by_use) : -1;
}

// Whoever may edit the status can have put anything there.
static double amount(int64_t number) {
    return (double)GREATER(number, 0);
}

// The status counts time by its use, and GPU time as a whole, so that is shared out by time.
static struct spending spending_of(const struct job *job, int64_t now) {
    const struct goodput *goodput = &job->status.goodput;
    const struct controller_state *controller = &job->status.controller;
    struct spending spent = {0};
    double *seconds = spent.seconds, gpu_seconds = amount(goodput->gpu_seconds);
    for (int use = 0; use < USE_COUNT; use++)
        seconds[use] = amount(goodput->seconds[use]);
    // A workspace's load and store pods hold no GPU.
    double around = seconds[USE_STARTING] + seconds[USE_RESTARTING] + seconds[USE_STORING];
    double held = around > 0 ? GREATER(1 - amount(controller->ledger.unheld) / around, 0) : 0;
    seconds[USE_STARTING] *= held;
    seconds[USE_RESTARTING] *= held;
    seconds[USE_STORING] *= held;
    // The status of a job that shows no steps is not written while it runs or waits.
    double since = job_is_finished(job) ? 0 : amount((now - goodput->update_time) / 1000);
    bool runs = text_equal(controller->stage, STAGE_RUNNING);
    if (runs || controller->ledger.gpus > 0) {
        int use = runs                      ? (controller->stalled_since ? USE_STALLED : USE_TRAINING)
                  : controller->outcome     ? USE_STORING
                  : job->status.attempt > 0 ? USE_RESTARTING
                                            : USE_STARTING;
        seconds[use] += since;
        gpu_seconds += since * amount(controller->ledger.gpus);
    } else if (!controller->admission.is_granted) {
        seconds[USE_QUEUED] += since;
    }
    if (controller->ledger.rank_seconds > 0)
        seconds[USE_SPARE] =
            spending_sum(seconds) * amount(goodput->spare_seconds) / amount(controller->ledger.rank_seconds);
    double all = spending_sum(seconds);
    for (int use = USE_STARTING; all > 0 && use < KIND_OF_USE_COUNT; use++)
        spent.gpu_seconds[use] = gpu_seconds * seconds[use] / all;
    return spent;
}

static bool explains(const struct job *job, const struct attempt_record *attempt, int use) {
    if (!attempt->reason || text_equal(attempt->reason, REASON_SUCCEEDED))
        return false;
    if (use == USE_STALLED)
        return text_equal(attempt->reason, REASON_HUNG) || text_equal(attempt->reason, REASON_STALLED);
    return use == USE_REPEATED || !job_is_finished(job) || attempt->number < job->status.attempt;
}

static int64_t count_reason(const struct job *job, const char *reason, int use) {
    int64_t count = 0;
    FOR_EACH (attempt, job->status.attempts)
        count += explains(job, attempt, use) && text_equal(attempt->reason, reason);
    return count;
}

// The most frequent reasons for which its attempts ended: "NodeLost (3), CommandFailed".
static char *list_reasons(const struct job *job, int use) {
    struct buffer list = {0};
    autotexts named = {0};
    while (named.count < CAUSES_NAMED) {
        const char *reason = NULL;
        int64_t most = 0;
        FOR_EACH (attempt, job->status.attempts) {
            int64_t count =
                texts_contain(&named, attempt->reason) ? 0 : count_reason(job, attempt->reason, use);
            reason = count > most ? attempt->reason : reason;
            most = GREATER(most, count);
        }
        if (!reason)
            break;
        buffer_printf(&list, "%s%s", named.count ? ", " : "", reason);
        if (most > 1)
            buffer_printf(&list, " (%" PRId64 ")", most);
        texts_append(&named, reason);
    }
    return buffer_take(&list);
}

static char *cause_of(const struct job *job, int use) {
    const char *reason = text_or(job->status.reason, REASON_PODS_STARTING);
    if (use == USE_STARTING)
        return text_copy(job->status.attempt == 0 ? reason : "before the first step");
    if (use == USE_STORING || use == USE_SPARE)
        return text_copy(use == USE_SPARE ? "spares stood ready" : "after the last step");
    autofree char *reasons = list_reasons(job, use);
    if (use == USE_REPEATED && job->status.checkpoint.generation == 0)
        return text_format("%s%sno checkpoint", reasons, *reasons ? ", with " : "");
    return text_copy(text_or(reasons, use == USE_STALLED ? REASON_NO_PROGRESS : "not recorded"));
}

// The status of a job that ended before an upgrade lacks it.
static const char *queue_of(const struct job *job) {
    return text_or(job->status.queue, text_or(job->kueue_queue, text_or(job->queue, NULL)));
}

static bool belongs(const struct job *job, const struct tally_row *row, enum grouping grouping) {
    return grouping == BY_NAMESPACE ? text_equal(job->meta.namespace, row->job->meta.namespace)
                                    : text_equal(queue_of(job), row->queue);
}

static void add_to_row(struct tally_row *row, const struct spending *spent) {
    row->jobs++;
    for (int use = 0; use < KIND_OF_USE_COUNT; use++) {
        row->spending.seconds[use] += spent->seconds[use];
        row->spending.gpu_seconds[use] += spent->gpu_seconds[use];
    }
}

static int larger_first(double a, double b) {
    return (a < b) - (a > b);
}

// Of equals, the order of the jobs holds.
static int compare_losses(const void *first, const void *second) {
    const struct loss *a = first, *b = second;
    return larger_first(a->gpu_seconds, b->gpu_seconds)
               ?: larger_first(a->seconds, b->seconds)
               ?: (a->job > b->job) - (a->job < b->job)
               ?: a->use - b->use;
}

static int compare_rows(const void *first, const void *second) {
    const struct tally_row *a = first, *b = second;
    return larger_first(spending_sum(a->spending.gpu_seconds), spending_sum(b->spending.gpu_seconds))
               ?: larger_first(spending_sum(a->spending.seconds), spending_sum(b->spending.seconds))
               ?: (a->job > b->job) - (a->job < b->job);
}

static void add_job(struct tally *tally, const struct job *job, enum grouping grouping, int64_t now) {
    bool is_counted = job->status.goodput.update_time > 0;
    struct spending spent = is_counted ? spending_of(job, now) : (struct spending){0};
    tally->uncounted += !is_counted && job->status.attempt > 0;
    struct tally_row *row =
        grouping == BY_JOB ? NULL : LIST_FIND(each, tally->rows, belongs(job, each, grouping));
    if (!row)
        *(row = LIST_APPEND(tally->rows)) = (struct tally_row){job, queue_of(job)};
    add_to_row(row, &spent);
    add_to_row(&tally->total, &spent);
    for (int use = USE_STARTING; use < KIND_OF_USE_COUNT; use++)
        if (use != USE_TRAINING && spent.seconds[use] >= 1)
            *LIST_APPEND(tally->losses) = (struct loss){
                job,
                use,
                use == USE_SPARE ? amount(job->status.goodput.spare_seconds) : spent.seconds[use],
                spent.gpu_seconds[use],
                cause_of(job, use),
                (size_t)(row - tally->rows.items)};
}

void tally_jobs(struct tally *empty_tally, const struct job *jobs, size_t count, enum grouping grouping,
                int64_t since, int64_t now) {
    struct tally *tally = empty_tally;
    for (const struct job *job = jobs; job && job < jobs + count; job++)
        if (!job_is_finished(job) || job->status.completion_time >= since)
            add_job(tally, job, grouping, now);
    if (tally->losses.count > 1)
        qsort(tally->losses.items, tally->losses.count, sizeof *tally->losses.items, compare_losses);
    FOR_EACH (loss, tally->losses)
        if (!tally->rows.items[loss->row].largest_loss)
            tally->rows.items[loss->row].largest_loss = loss;
    tally->total.largest_loss = tally->losses.items;
    if (tally->rows.count > 1)
        qsort(tally->rows.items, tally->rows.count, sizeof *tally->rows.items, compare_rows);
}

void tally_clear(struct tally *tally) {
    FOR_EACH (loss, tally->losses)
        free(loss->cause);
    free(tally->losses.items);
    free(tally->rows.items);
}
