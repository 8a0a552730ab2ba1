#include <ffdl/operator/reconcile/queues.h>

#include <stdlib.h>
#include <utlist.h>

struct queues queues_create(const struct config *config) {
    return (struct queues){config, allocate(config->queues.count * sizeof(struct queue)),
                           config->queues.count};
}

static bool is_about(const struct queue_entry *entry, const struct job *job) {
    const struct controller_state *controller = &job->status.controller;
    return entry->generation == job->generation && entry->claims == controller->devices.revision &&
           entry->is_admitted == controller->admission.is_granted;
}

static struct queue *find_queue(const struct queues *queues, const char *name, const char *namespace) {
    const struct queue_config *config = name ? config_queue(queues->config, name) : NULL;
    return config && (!namespace || queue_is_open_to(config, namespace))
               ? &queues->items[config - queues->config->queues.items]
               : NULL;
}

static void remove_entry(struct queue_entry **entry) {
    struct queue_entry *old = STEAL(*entry);
    if (!old)
        return;
    DL_DELETE(old->queue->entries, old);
    old->queue->has_changed = true;
    record_clear(&footprint_type, &old->footprint);
    free(old->answer.message);
    free(old);
}

// Anyone who may make pods could claim to be in a queue.
static const char *namespace_of(const struct observed *observed) {
    return observed->sets.count   ? (*observed->sets.items)->meta.namespace
           : observed->pods.count ? observed->pods.items->pod->meta.namespace
                                  : NULL;
}

// A job that moves to another queue stays in the first until its pods are gone. Most changes of a job, such
// as its progress, are nothing to its queue.
void queues_update(struct queues *queues, struct queue_entry **entry, const struct job *job,
                   const struct observed *observed, void *context) {
    struct footprint footprint = {0};
    footprint_read(&footprint, observed);
    bool is_admitted = job && job->status.controller.admission.is_granted;
    struct queue *own =
        is_admitted || (job && job_awaits_admission(job)) ? find_queue(queues, job_queue(job), NULL) : NULL;
    struct queue *of_pods = find_queue(queues, footprint.queue, is_admitted ? NULL : namespace_of(observed));
    struct queue *queue = (is_admitted && own) || !of_pods ? own : of_pods;
    bool has_job = queue && queue == own;
    if (!queue || queue != of_pods)
        record_clear(&footprint_type, &footprint);
    if (*entry && (!queue || (*entry)->queue != queue || (*entry)->has_job != has_job ||
                   (has_job && !is_about(*entry, job))))
        remove_entry(entry);
    if (!queue)
        return;
    if (!*entry) {
        *entry = allocate(sizeof **entry);
        **entry = has_job ? (struct queue_entry){queue,           context,
                                                 job->generation, job->status.controller.devices.revision,
                                                 is_admitted,     true}
                          : (struct queue_entry){queue, context};
        DL_APPEND(queue->entries, *entry);
        queue->has_changed = true;
    }
    struct queue_entry *kept = *entry;
    int64_t pods = has_job ? job->status.controller.admission.pods : 0;
    int64_t usable_pods = has_job ? job->status.controller.admission.usable_pods : 0;
    bool follows = has_job && job_follows_queue(job);
    queue->has_changed |= kept->pods != pods || kept->usable_pods != usable_pods ||
                          kept->follows != follows ||
                          !record_equal(&footprint_type, &kept->footprint, &footprint);
    record_clear(&footprint_type, &kept->footprint);
    kept->footprint = footprint;
    kept->pods = pods;
    kept->usable_pods = usable_pods;
    kept->follows = follows;
}

static void admit_to(struct queue *queue, const struct queue_config *config,
                     const struct queue_client *client) {
    LIST_OF(struct applicant) applicants = {0};
    for (struct queue_entry *entry = queue->entries; entry; entry = entry->next) {
        struct applicant *applicant = LIST_APPEND(applicants);
        *applicant = (struct applicant){.answer = &entry->answer, .context = entry->context};
        applicant->footprint = entry->footprint.queue ? &entry->footprint : NULL;
        if (entry->has_job)
            client->describe(entry->context, applicant);
    }
    admit(config, applicants.items, applicants.count);
    FOR_EACH (applicant, applicants)
        if (applicant->has_changed)
            client->on_new_answer(applicant->context, applicant);
    free(applicants.items);
    queue->has_changed = false;
}

void queues_admit(struct queues *queues, const struct queue_client *client) {
    for (size_t i = 0; i < queues->count; i++)
        if (queues->items[i].has_changed)
            admit_to(&queues->items[i], &queues->config->queues.items[i], client);
}

struct queue_answer queue_entry_answer(const struct queue_entry *entry, const struct job *job) {
    return entry && entry->has_job && is_about(entry, job) ? entry->answer : (struct queue_answer){0};
}
