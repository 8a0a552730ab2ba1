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
    admission_follow(admission, config, job, observed);
}

// Quota for fewer than the job's minimum, which an edit has raised, leaves it outgrown.
static void follow_workload(struct admission *admission, const struct job *job,
                            const struct workload *workload) {
    if (!workload || !workload->admission)
        return;
    if (text_equal(workload->replaces, admission->of_kueue))
        text_replace(&admission->of_kueue, workload->admission);
    int64_t usable = job_pods_for(job, workload->learner_pods);
    if (text_equal(workload->admission, admission->of_kueue))
        admission->pods = usable > 0 ? usable : GREATER(workload->learner_pods, 1);
}

void admission_follow(struct admission *admission, const struct config *config, const struct job *job,
                      const struct observed *observed) {
    if (!admission->is_granted || !job->has_ranks)
        return;
    if (admission->of_kueue)
        follow_workload(admission, job, observed->workload);
    else if (!config_queue(config, job_queue(job)))
        admission->pods = 0;
    else if (observed->queue_answer.pods > 0)
        admission->pods = observed->queue_answer.pods;
}

void admission_note_start(struct admission *admission) {
    admission->placement_failures = admission->idle_time = 0;
}

void admission_note_idleness(struct admission *admission, int64_t since) {
    admission->idle_time = since;
}

void admission_note_use(struct admission *admission, const struct job *job, int64_t usable_pods) {
    admission->usable_pods = admission->queue && usable_pods < job_most_pods(job) ? usable_pods : 0;
}

// The placement stays, for a store pod must go where the workspace is.
static void release(struct admission *admission) {
    admission->is_granted = false;
    admission->idle_time = admission->usable_pods = admission->pods = 0;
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
           (admission->pods > 0 && admission->pods < job->min_learners) ||
           (admission->queue && job->queue && !text_equal(admission->queue, job->queue));
}

int64_t admission_learner_pods(const struct job *job, const struct admission *admission) {
    return admission->pods > 0 ? LESSER(admission->pods, job_most_pods(job)) : job_most_pods(job);
}
