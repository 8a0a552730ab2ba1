// A job's right to have pods: who grants it, and how long it holds.
#include "../plan.h"

#include <json-c/json.h>

// The operator is not told when a list that fails starts to fail in another way.
#define TROUBLE_POLL SECONDS(2)

struct cause explain_missing_crd(const char *section) {
    const char *kind = text_equal(section, "kueue") ? "Workload of " KUEUE_API_VERSION
                                                      ". Install Kueue 0.15 or later"
                       : text_equal(section, gang_sections[GANG_VOLCANO])
                           ? "PodGroup of " VOLCANO_API_VERSION ". Install Volcano"
                           : "PodGroup of " COSCHEDULING_API_VERSION ". Install scheduler-plugins";
    return cause_of(CAUSE_PASSING, REASON_CRD_MISSING,
                    "The chart has %s.enabled, but the cluster has no %s, or turn that off.", section, kind);
}

struct cause explain_unread_kind(struct planner *planner, const char *section, struct listing listing) {
    is_due(planner, planner->now + TROUBLE_POLL);
    if (listing.state == LISTING)
        return (struct cause){REASON_QUEUE_UNAVAILABLE};
    if (listing.state == LIST_NOT_FOUND)
        return explain_missing_crd(section);
    return cause_of(CAUSE_PASSING, REASON_QUEUE_UNAVAILABLE,
                    "The operator cannot read what the chart's %s.enabled needs. Check its roles. The API "
                    "server says: %s",
                    section, listing.failure);
}

static struct cause explain_unknown_queue(const struct planner *planner) {
    autobuffer names = {0};
    FOR_EACH (queue, planner->config->queues)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", queue->name);
    return cause_of(CAUSE_PASSING, REASON_QUEUE_MISSING,
                    "The chart has no queue %s. Have it added, or suspend the job and change spec.queueName. "
                    "The queues are: %s.",
                    planner->job->queue, text_or(names.data, "none"));
}

static struct cause await_queue(struct planner *planner) {
    const struct observed *observed = planner->observed;
    if (!config_queue(planner->config, planner->job->queue))
        return explain_unknown_queue(planner);
    if (observed->queue_answer.is_granted)
        return NO_CAUSE;
    if (observed->queue_listing.state != LISTED)
        is_due(planner, planner->now + TROUBLE_POLL);
    if (observed->queue_listing.failure)
        return cause_of(CAUSE_PASSING, REASON_QUEUE_UNAVAILABLE,
                        "Queue %s admits no job until the operator can count those of every namespace that "
                        "it watches. The API server says: %s",
                        planner->job->queue, observed->queue_listing.failure);
    return cause_of(CAUSE_PASSING, text_or(observed->queue_answer.reason, REASON_WAITING_IN_QUEUE), "%s",
                    text_or(observed->queue_answer.message, ""));
}

struct cause await_place(struct planner *planner) {
    if (planner->job->kueue_queue)
        return await_kueue(planner);
    return planner->job->queue ? await_queue(planner) : NO_CAUSE;
}

void take_place(struct planner *planner) {
    const struct job *job = planner->job;
    struct controller_state *controller = planner->controller;
    autofree char *placement = job->kueue_queue ? workload_placement(planner->observed) : NULL;
    controller->admission.is_granted = true;
    if (!controller->admission.first_time)
        controller->admission.first_time = planner->now;
    text_replace(&controller->admission.template_digest,
                 job->queue || job->kueue_queue ? job->template_digest : NULL);
    text_replace(&controller->admission.queue, job->queue);
    text_replace(&controller->admission.of_kueue,
                 job->kueue_queue ? planner->observed->workload->admission : NULL);
    text_replace(&controller->admission.placement, placement);
    text_replace(&controller->admission.gang, choose_gang(planner->config, job));
    note_helper_image(planner);
}

// The placement stays, for a store pod must go where the workspace is.
void release_place(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    controller->admission.is_granted = false;
    controller->idle_time = 0;
    text_replace(&controller->admission.template_digest, NULL);
    text_replace(&controller->admission.queue, NULL);
    text_replace(&controller->admission.of_kueue, NULL);
    text_replace(&controller->admission.gang, NULL);
}

// An edit may have made the job larger than the place that it was given, or moved it to another queue.
static bool has_outgrown_place(const struct planner *planner) {
    const struct controller_state *controller = planner->controller;
    return (controller->admission.template_digest &&
            !text_equal(controller->admission.template_digest, planner->job->template_digest)) ||
           (controller->admission.queue && planner->job->queue &&
            !text_equal(controller->admission.queue, planner->job->queue));
}

bool keeps_place(struct planner *planner) {
    struct cause eviction = find_eviction(planner);
    if (eviction.reason)
        show(planner, PHASE_QUEUED, eviction.reason, eviction.message);
    if (eviction.reason || has_outgrown_place(planner)) {
        release_place(planner);
        planner->controller->admission.first_time = 0;
    }
    return planner->controller->admission.is_granted;
}
