#include <ffdl/job/admission.h>
#include <ffdl/job/manifests.h>

enum admission_state admission_state(const struct admission *admission) {
    return admission->is_granted   ? ADMISSION_GRANTED
           : admission->retry_time ? ADMISSION_BACKING_OFF
                                   : ADMISSION_WAITING;
}

void admission_grant(struct admission *admission, const struct config *config, const struct job *job,
                     const struct observed *observed, int64_t now) {
    autofree char *placement = job->kueue_queue ? workload_placement(observed) : NULL;
    admission->is_granted = true;
    if (!admission->first_time)
        admission->first_time = now;
    text_replace(&admission->template_digest, job->queue || job->kueue_queue ? job->template_digest : NULL);
    text_replace(&admission->queue, job->queue);
    text_replace(&admission->of_kueue, job->kueue_queue ? observed->workload->admission : NULL);
    text_replace(&admission->placement, placement);
    text_replace(&admission->gang, choose_gang(config, job));
}

void admission_note_start(struct admission *admission) {
    admission->placement_failures = admission->idle_time = 0;
}

void admission_note_idleness(struct admission *admission, int64_t since) {
    admission->idle_time = since;
}

// The placement stays, for a store pod must go where the workspace is.
static void release(struct admission *admission) {
    admission->is_granted = false;
    admission->idle_time = 0;
    text_replace(&admission->template_digest, NULL);
    text_replace(&admission->queue, NULL);
    text_replace(&admission->of_kueue, NULL);
    text_replace(&admission->gang, NULL);
}

void admission_back_off(struct admission *admission, int64_t retry_time, bool is_partly_placed) {
    release(admission);
    admission->retry_time = retry_time;
    admission->placement_failures += is_partly_placed;
}

void admission_retry(struct admission *admission) {
    admission->retry_time = 0;
}

void admission_reset(struct admission *admission) {
    release(admission);
    admission->first_time = admission->retry_time = 0;
}

void admission_end(struct admission *admission) {
    release(admission);
    text_replace(&admission->placement, NULL);
}

bool admission_is_outgrown(const struct admission *admission, const struct job *job) {
    return (admission->template_digest && !text_equal(admission->template_digest, job->template_digest)) ||
           (admission->queue && job->queue && !text_equal(admission->queue, job->queue));
}

int64_t admission_learner_pods(const struct job *job, const struct admission *admission) {
    (void)admission;
    return job->groups.items->replicas + job->spares;
}
