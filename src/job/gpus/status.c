// status.gpus rides on other writes. So a pod that has just been made is taken to find its node, since
// nothing is written when it does, and a reason is when it does not.
#include <ffdl/job/gpus.h>

struct census {
    const struct view *view;
    struct gpu_status *gpus;
    bool needs_types; // which costs a search of the nodes for each pod
};

static void add(const struct census *census, const char *type, int64_t held, int64_t queued) {
    struct gpu_status *gpus = census->gpus;
    gpus->held += held;
    gpus->queued += queued;
    if (!census->needs_types)
        return;
    struct gpus_of_type *entry =
        LIST_FIND(each, gpus->types, text_equal(text_or(each->name, ""), text_or(type, "")));
    if (!entry)
        *(entry = LIST_APPEND(gpus->types)) = (struct gpus_of_type){text_copy(type)};
    entry->held += held;
    entry->queued += queued;
}

static const char *type_of(const struct census *census, const struct member *member) {
    const char *node = census->needs_types && member->pod ? member->pod->node : NULL;
    if (member->group->gpu_type || !node)
        return member->group->gpu_type;
    const struct node_offer *offer =
        LIST_FIND(each, census->view->observed->nodes, text_equal(each->name, node));
    return offer ? offer->gpu_type : NULL;
}

static void count_pods(const struct census *census, const struct members *members) {
    const struct view *view = census->view;
    const struct controller_state *controller = &view->status->controller;
    bool needs_pods = !controller->outcome && !view->status->completion_time && !view->job->suspend &&
                      (controller->workspace_loaded || view->job->load_group.replicas == 0);
    bool expects_nodes = text_equal(view->status->reason, REASON_PODS_STARTING);
    FOR_EACH (member, *members) {
        bool is_first = ordinal_in(member->group, member->name) == 0; // it stands for what they share
        int64_t gpus =
            is_first ? group_gpus(view->job, member->group, 1) : pod_gpus(view->job, member->group);
        bool is_placed = !pod_is_gone(member->pod) && member->pod->node;
        if (gpus > 0 && (is_placed || needs_pods))
            add(census, type_of(census, member), is_placed || expects_nodes ? gpus : 0,
                is_placed || expects_nodes ? 0 : gpus);
    }
}

static void count(const struct census *census) {
    const struct job *job = census->view->job;
    const struct job_status *status = census->view->status;
    bool is_granted = status->controller.admission.is_granted;
    bool is_queued = !is_granted && text_equal(status->phase, PHASE_QUEUED) && !job->awaits_code &&
                     status->controller.sources.count >= job->source_jobs.count;
    FOR_EACH (group, job->groups) {
        int64_t gpus = group_gpus(job, group, group->replicas);
        census->gpus->requested += gpus;
        if (gpus > 0 && (is_queued || group->gpu_type))
            add(census, group->gpu_type, 0, is_queued ? gpus : 0);
    }
    if (is_granted)
        count_pods(census, &census->view->members);
}

void update_gpus(struct job_status *planned, const struct view *view) {
    const struct job *job = view->job;
    if (!planned->phase)
        return;
    if (!job_is_finished(job))
        text_replace(&planned->queue,
                     text_or(planned->controller.admission.queue, text_or(job->queue, job->kueue_queue)));
    struct gpu_status gpus = {0};
    const struct census census = {view, &gpus, true};
    count(&census);
    if (gpus.held == 0 && gpus.queued == 0 && gpus.requested > 0)
        FOR_EACH (earlier, planned->gpus.types)
            if (earlier->name)
                add(&census, earlier->name, 0, 0);
    record_clear(&gpu_status_type, &planned->gpus);
    planned->gpus = gpus;
}

bool gpus_are_outdated(const struct view *view) {
    const struct observed *observed = view->observed;
    const struct gpu_status *stored = &view->status->gpus;
    struct gpu_status gpus = {0};
    if (!view->status->phase || job_is_finished(view->job))
        return false;
    count(&(struct census){view, &gpus});
    return (gpus.held != stored->held || gpus.queued != stored->queued) &&
           is_due(view, observed->status_written_time + STATUS_PROGRESS_INTERVAL + observed->progress_delay);
}
