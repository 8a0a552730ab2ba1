// The chart's queues. They keep nothing that the jobs' statuses and pods do not say, but for grants on their
// way there.
#pragma once

#include <ffdl/job/admission.h>

// A job that waits in a queue, or counts against it.
struct queue_entry {
    struct queue *queue;
    void *context;      // the caller's own
    int64_t generation; // of the job that `answer` is for
    int64_t claims;     // and the revision of its count of claims
    bool is_admitted;
    bool has_job; // otherwise only its footprint counts
    bool follows;
    int64_t pods, usable_pods; // as in its status
    struct footprint footprint;
    struct queue_answer answer;
    struct queue_entry *prev, *next;
};

struct queue {
    struct queue_entry *entries;
    bool has_changed;
};

struct queues {
    const struct config *config;
    struct queue *items; // as config->queues; free it once they are empty
    size_t count;
};

struct queues queues_create(const struct config *config);
// Call it for each job that has changed, or whose sets or pods have, before the next queues_admit.
void queues_update(struct queues *queues, struct queue_entry **entry, const struct job *job_or_null,
                   const struct observed *observed, void *context);

struct queue_client {
    void (*describe)(void *context, struct applicant *applicant); // sets its job and priority
    void (*on_new_answer)(void *context, const struct applicant *applicant);
};

void queues_admit(struct queues *queues, const struct queue_client *client); // those that have changed
struct queue_answer queue_entry_answer(const struct queue_entry *entry_or_null, const struct job *job);
