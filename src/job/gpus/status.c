// status.gpus rides on other writes. So a pod that has just been made is taken to find its node, since
// nothing is written when it does, and a reason is when it does not.
#include <ffdl/job/gpus.h>

struct census {
    const struct view *view;
    struct gpu_status *gpus;
    bool needs_node_types; // which costs a search of the nodes for each pod
};

static const char *type_of(const struct census *census, const struct member *member) {
    const char *node = census->needs_node_types && member->pod ? member->pod->node : NULL;
    if (member->group->gpu_type || !node)
        return member->group->gpu_type;
    const struct node_offer *offer = find_node(census->view->observed, node);
    return offer ? offer->gpu_type : NULL;
}

static bool wants_pods(const struct view *view) {
    const struct controller_state *controller = &view->status->controller;
    return !controller->outcome && !view->status->completion_time && !view->job->suspend &&
           (controller->workspace_loaded || view->job->load_group.replicas == 0);
}

static void count_pods(const struct census *census, const struct members *members) {
    const struct view *view = census->view;
    bool expects_nodes = text_equal(view->status->reason, REASON_PODS_STARTING);
    FOR_EACH (member, *members) {
        bool is_first = member->ordinal == 0; // it stands for what they share
        int64_t gpus =
            is_first ? group_gpus(view->job, member->group, 1) : pod_gpus(view->job, member->group);
        bool is_placed = !pod_is_gone(member->pod) && member->pod->node;
        bool is_granted =
            !text_equal(member->group->role, ROLE_LEARNER) || member->ordinal < learner_pods_granted(view);
        if (gpus > 0 && is_granted && (is_placed || wants_pods(view)))
            gpus_add(census->gpus, type_of(census, member), is_placed || expects_nodes ? gpus : 0,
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
        int64_t gpus =
            group_gpus(job, group, group == job->groups.items ? job_most_pods(job) : group->replicas);
        census->gpus->requested += gpus;
        if (gpus > 0 && (is_queued || group->gpu_type))
            gpus_add(census->gpus, group->gpu_type, 0, is_queued ? gpus : 0);
    }
    if (!is_granted)
        return;
    count_pods(census, &census->view->members);
    count_pods(census, &census->view->spares);
    const struct group *learners = job->groups.items;
    int64_t withheld =
        (learner_pods_usable(census->view) - learner_pods_granted(census->view)) * pod_gpus(job, learners);
    if (withheld > 0 && wants_pods(census->view))
        gpus_add(census->gpus, learners->gpu_type, 0, withheld);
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
                gpus_add(&gpus, earlier->name, 0, 0);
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
    bool is_wrong = gpus.held != stored->held || gpus.queued != stored->queued;
    record_clear(&gpu_status_type, &gpus);
    return is_wrong &&
           is_due(view, observed->status_written_time + STATUS_PROGRESS_INTERVAL + observed->progress_delay);
}
