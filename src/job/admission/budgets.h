// One pass over a queue: what its limits have left, and what each job takes from them.
#pragma once

#include <ffdl/job/admission.h>

// One of a queue's limits.
struct budget {
    const struct queue_limit *limit;
    int64_t owed;  // to the jobs that are admitted or next, once all have given back what they are asked to
    int64_t taken; // by grants and by pods that exist, and kept free for the jobs that are next
    int64_t owed_to_passers; // those behind the first job that waits
    int64_t largest_waiting;
};

struct queue {
    const struct queue_config *config;
    LIST_OF(struct budget) budgets;
    size_t waiting;
};

// An applicant's part. Its numbers are of the learners' pods.
struct share {
    struct applicant *applicant;
    const struct job *job;
    struct queue_answer answer;
    int64_t has;  // in its status, or in an answer that may be on its way there
    int64_t owed; // what it is to have
};

struct shares {
    struct share *items;
    size_t count;
};

int64_t demand(const struct job *job, int64_t pods, const struct budget *budget);
int64_t taken_by(const struct share *share, int64_t pods, const struct budget *budget); // with its footprint
void set_taken(struct queue *queue, struct share *share, int64_t pods);
void set_owed(struct queue *queue, struct share *share, int64_t pods);

void lend_free_room(struct queue *queue, struct shares shares);
