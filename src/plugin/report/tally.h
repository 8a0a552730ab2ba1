// Adds up the goodput of jobs. Pure.
#pragma once

#include <ffdl/job/spec.h>

enum grouping { BY_JOB, BY_NAMESPACE, BY_QUEUE };

// What GPUs went into: a time_use, or this. A spare's time counts as its share of that of all ranks.
enum { USE_SPARE = USE_COUNT, KIND_OF_USE_COUNT };

const char *use_name(int use);

// By use. Those of USE_QUEUED hold no GPU, and are no loss.
struct spending {
    double seconds[KIND_OF_USE_COUNT]; // but for USE_QUEUED, with learners on nodes
    double gpu_seconds[KIND_OF_USE_COUNT];
};

// What one job lost in one way.
struct loss {
    const struct job *job;
    int use;
    double seconds, gpu_seconds;
    char *cause;
    size_t row; // of its job, before the rows are sorted
};

struct tally_row {
    const struct job *job; // the first
    const char *queue;     // its queue, or NULL
    int64_t jobs;
    struct spending spending;
    const struct loss *largest_loss; // or NULL
};

struct tally {
    LIST_OF(struct tally_row) rows; // by GPU time, and then by time
    struct tally_row total;
    LIST_OF(struct loss) losses; // in that order too
    int64_t uncounted;           // jobs that ran before goodput was measured
};

// It borrows from the jobs, of which it takes those that had not ended by `since`.
void tally_jobs(struct tally *empty_tally, const struct job *jobs, size_t count, enum grouping grouping,
                int64_t since, int64_t now);
void tally_clear(struct tally *tally);
double spending_sum(const double by_use[KIND_OF_USE_COUNT]); // without USE_QUEUED
double spending_goodput(const struct spending *spending);    // in percent; below 0 if nothing has run
