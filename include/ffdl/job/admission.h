// A job's right to have pods, and the chart's queues, which grant it.
#pragma once

#include <ffdl/job/observed.h>

//   Waiting ── grant ──► Granted ── back off ──► BackingOff ── retry ──► Waiting
//
// A reset leads from any state to Waiting, and the job's end gives up a grant.
enum admission_state { ADMISSION_WAITING, ADMISSION_GRANTED, ADMISSION_BACKING_OFF };

enum admission_state admission_state(const struct admission *admission);
void admission_grant(struct admission *admission, const struct config *config, const struct job *job,
                     const struct observed *observed, int64_t now);
// Before each plan: takes up what its queue or Kueue has since given a job that has_ranks, or taken back.
void admission_follow(struct admission *admission, const struct config *config, const struct job *job,
                      const struct observed *observed);
void admission_note_start(struct admission *admission);                   // of an attempt
void admission_note_idleness(struct admission *admission, int64_t since); // 0: its pods are not idle
void admission_note_use(struct admission *admission, const struct job *job, int64_t usable_pods);
void admission_back_off(struct admission *admission, int64_t retry_time, bool is_partly_placed);
void admission_retry(struct admission *admission);
void admission_reset(struct admission *admission); // so that startDeadlineSeconds counts anew
void admission_end(struct admission *admission);
// An edit may have made the job larger than what it was granted, or moved it to another queue.
bool admission_is_outgrown(const struct admission *admission, const struct job *job);
// How many pods its learners' StatefulSet may have now, with the spares.
int64_t admission_learner_pods(const struct job *job, const struct admission *admission);

// ---- Queues

// What a job's sets and pods take from a queue, whatever its status says, and for as long as they exist.
struct footprint {
    char *queue;            // NULL if nothing
    struct gpu_status gpus; // its `held`, also by type
};

extern const struct record_type footprint_type;
void footprint_read(struct footprint *empty_footprint, const struct observed *observed);

struct applicant {
    const struct job *job;             // NULL if it has nothing in the queue but its footprint
    const struct footprint *footprint; // NULL if it has none there
    struct priority priority;
    struct queue_answer *answer; // the last, which `admit` replaces
    void *context;               // the caller's own
    bool has_changed;            // set by `admit`
};

// Answers every job of one queue, and reorders them.
// A grant counts against the queue until the job's status shows that it was taken up, or is not wanted.
void admit(const struct queue_config *config, struct applicant *applicants, size_t count);
const char *job_queue(const struct job *job);  // the one that it was admitted by, or else asks for; or NULL
bool job_follows_queue(const struct job *job); // it is admitted, and would take another size
bool job_awaits_admission(const struct job *job); // nothing but its queue holds it back
