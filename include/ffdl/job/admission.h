// A job's right to have pods, and the chart's queues, which grant it.
#pragma once

#include <ffdl/job/observed.h>

struct applicant {
    const struct job *job;
    struct priority priority;
    struct queue_answer *answer; // the last, which `admit` replaces
    void *context;               // the caller's own
    bool has_changed;            // set by `admit`
};

// Answers every job of one queue, and reorders them.
// A grant counts against the queue until the job's status shows that it was taken up, or is not wanted.
void admit(const struct queue_config *config, struct applicant *applicants, size_t count);
const char *job_queue(const struct job *job); // the one that it was admitted by, or else asks for; or NULL
bool job_awaits_admission(const struct job *job); // nothing but its queue holds it back
