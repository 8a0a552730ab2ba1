// Runs `admit` when a job or its pods enter or leave a queue of the chart.
#include "state.h"

// Changes that come together are answered together, and a long queue takes a bounded share of the time.
#define SHORTEST_PAUSE 10
#define PAUSE_FOR_EACH_MILLISECOND_SPENT 10
#define TROUBLE_POLL 250
#define CHANGED "" // the one key of the index

static void run_soon(struct controller *controller) {
    if (controller->queues.count > 0 && !wakeup_is_set(controller->next_admission))
        wakeup_set(controller->next_admission,
                   GREATER(0, controller->admission_rests_until - time_monotonic()));
}

// A queue is shared by all namespaces, so it cannot be counted while one of them is unread.
static struct listing queue_listing(const struct controller *controller) {
    static const enum kind counted[] = {KIND_JOB, KIND_SET, KIND_POD};
    FOR_EACH (scope, controller->scopes)
        for (size_t i = 0; i < COUNT_OF(counted); i++)
            if (!kube_cache_is_synced(scope->caches.of[counted[i]]))
                return cache_listing(scope->caches.of[counted[i]]);
    return classes_priority_listing(controller->classes);
}

static void describe(void *context, struct applicant *applicant) {
    const struct tracked_job *tracked = context;
    applicant->job = cached_job(tracked);
    applicant->priority = classes_priority(tracked->scope->controller->classes, applicant->job);
}

static void on_new_answer(void *context, const struct applicant *applicant) {
    const struct tracked_job *tracked = context;
    const struct queue_answer *answer = applicant->answer;
    if (log_shows(LOG_LEVEL_DEBUG)) {
        autofree char *name = text_join(tracked->namespace, '/', applicant->job->meta.name);
        log_debug("queue answered", "job", name, "queue", job_queue(applicant->job), "answer",
                  text_or(answer->reason, "Granted"), "why", answer->message);
    }
    if (!tracked->scope->synced_time)
        return;
    work_add(tracked->work);
    // GPUs idle until it has started, while those behind it have only their new positions to show.
    if (answer->is_granted)
        work_hurry(tracked->work);
}

void admission_run(void *context) {
    struct controller *controller = context;
    if (queue_listing(controller).state != LISTED) {
        wakeup_set(controller->next_admission, TROUBLE_POLL);
        return;
    }
    int64_t start = time_monotonic();
    for (const struct index_entry *entry; (entry = index_find(&controller->changed_jobs, CHANGED));) {
        struct tracked_job *tracked = entry->item;
        index_remove(&controller->changed_jobs, &tracked->has_changed);
        CLEANUP(snapshot_clear) struct snapshot children = {0};
        caches_observe(&tracked->scope->caches, tracked->namespace, tracked->uid, NULL, &children.observed);
        queues_update(&controller->queues, &tracked->queue_entry, cached_job(tracked), &children.observed,
                      tracked);
    }
    queues_admit(&controller->queues, &(struct queue_client){describe, on_new_answer});
    int64_t end = time_monotonic();
    controller->admission_rests_until =
        end + GREATER(SHORTEST_PAUSE, PAUSE_FOR_EACH_MILLISECOND_SPENT * (end - start));
}

void admission_reconsider(void *context) {
    struct controller *controller = context;
    FOR_EACH (queue, controller->queues)
        queue->has_changed = true;
    run_soon(controller);
}

void admission_note_change(struct tracked_job *tracked) {
    struct controller *controller = tracked->scope->controller;
    if (controller->queues.count > 0 && !tracked->has_changed.bucket)
        index_add(&controller->changed_jobs, CHANGED, &tracked->has_changed, tracked);
    run_soon(controller);
}

void admission_forget(struct tracked_job *tracked) {
    struct controller *controller = tracked->scope->controller;
    index_remove(&controller->changed_jobs, &tracked->has_changed);
    queues_update(&controller->queues, &tracked->queue_entry, NULL, &(struct observed){0}, NULL);
    run_soon(controller);
}

void admission_observe(const struct tracked_job *tracked, const struct job *job, struct observed *observed) {
    if (!job_queue(job))
        return;
    observed->queue_listing = queue_listing(tracked->scope->controller);
    observed->queue_answer = queue_entry_answer(tracked->queue_entry, job);
}
