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

// Most changes of a job, such as its progress, are nothing to its queue.
void queues_update(struct queues *queues, struct queue_entry **entry, const struct job *job, void *context) {
    bool is_admitted = job && job->status.controller.admission.is_granted;
    const char *name = job && (is_admitted || job_awaits_admission(job)) ? job_queue(job) : NULL;
    const struct queue_config *config = name ? config_queue(queues->config, name) : NULL;
    struct queue *queue = config ? &queues->items[config - queues->config->queues.items] : NULL;
    struct queue_entry *old = *entry;
    if (old && queue && old->queue == queue && is_about(old, job))
        return;
    if (old) {
        DL_DELETE(old->queue->entries, old);
        old->queue->has_changed = true;
        free(old->answer.message);
        free(STEAL(*entry));
    }
    if (!queue)
        return;
    *entry = allocate(sizeof **entry);
    **entry = (struct queue_entry){queue, context, job->generation, job->status.controller.devices.revision,
                                   is_admitted};
    DL_APPEND(queue->entries, *entry);
    queue->has_changed = true;
}

static void admit_to(struct queue *queue, const struct queue_config *config,
                     const struct queue_client *client) {
    LIST_OF(struct applicant) applicants = {0};
    for (struct queue_entry *entry = queue->entries; entry; entry = entry->next) {
        struct applicant *applicant = LIST_APPEND(applicants);
        *applicant = (struct applicant){.answer = &entry->answer, .context = entry->context};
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
    return entry && is_about(entry, job) ? entry->answer : (struct queue_answer){0};
}
