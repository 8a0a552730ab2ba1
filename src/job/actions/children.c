// Which of a job's objects to create and to delete.
#include <ffdl/job/actions.h>
#include <ffdl/job/manifests.h>

static bool keep(struct planner *planner, enum action_kind create, const struct child *child) {
    if (!child)
        act(planner, create, NULL, NULL);
    return child && !child->meta.deletion_time;
}

// They cost nothing, and go with the job.
bool keep_claim_templates(struct planner *planner) {
    const struct observed *observed = planner->observed;
    bool complete = true;
    FOR_EACH (group, planner->job->groups) {
        if (group->claim_template && observed->device_listing.state == LISTED &&
            !find_device_claim(&observed->claim_templates, group->claim_template)) {
            act(planner, CREATE_CLAIM_TEMPLATE, group, NULL);
            complete = false;
        }
    }
    return complete;
}

bool keep_shared_objects(struct planner *planner) {
    const struct observed *observed = planner->observed;
    bool complete = keep(planner, CREATE_SERVICE, observed->service);
    complete &= keep_claim_templates(planner);
    if (planner->job->isolated)
        complete &= keep(planner, CREATE_NETWORK_POLICY, observed->network_policy);
    if (planner->job->workspace_claim)
        complete &= keep(planner, CREATE_WORKSPACE_CLAIM, observed->workspace_claim);
    return complete;
}

void remove_child(struct planner *planner, enum action_kind kind, const struct child *child) {
    if (child && !child->meta.deletion_time)
        act(planner, kind, NULL, &child->meta);
}

// A set that is deleted and made again while the garbage collector's watch is down looks to the collector
// like one that was changed, so the first set's revision and pods stay. A set that lives makes its revision
// anew.
static void remove_revisions(struct planner *planner) {
    act(planner, DELETE_REVISIONS, NULL, planner->view->job_meta);
}

void remove_set(struct planner *planner, const struct child *set, bool may_return) {
    remove_child(planner, DELETE_SET, set);
    if (may_return && !set->meta.deletion_time)
        remove_revisions(planner);
}

// A pod that the garbage collector missed, or that someone orphaned, would keep its name and GPUs for ever.
void remove_if_abandoned(struct planner *planner, const struct pod *pod, int64_t unwanted_since) {
    bool has_owner = LIST_ANY(set, planner->observed->sets, text_equal((*set)->meta.uid, pod->set_uid));
    if (pod->meta.deletion_time || has_owner ||
        (pod->set_uid && !is_due(planner->view, unwanted_since + planner->config->timeouts.abandoned_pod)))
        return;
    act(planner, DELETE_POD, NULL, &pod->meta);
    remove_revisions(planner);
}

void create_set(struct planner *planner, const struct group *group) {
    bool is_scaled = takes_ranks(planner->job, group);
    int64_t wanted = is_scaled ? learner_pods_wanted(planner->view) : group->replicas;
    int64_t pods = paced_replicas(planner->view, group, wanted);
    json_object *size = is_scaled || pods < wanted ? manifest_scaling_patch(pods, NULL) : NULL;
    *LIST_APPEND(planner->plan->actions) = (struct action){CREATE_SET, group, NULL, size};
}

static void scale_set(struct planner *planner, const struct group *group, int64_t wanted) {
    const struct child *set = find_set(planner->view, group);
    int64_t pods = paced_replicas(planner->view, group, wanted);
    if (set && set->replicas != pods)
        *LIST_APPEND(planner->plan->actions) =
            (struct action){SCALE_SET, NULL, &set->meta, manifest_scaling_patch(pods, set->meta.uid)};
}

void keep_set(struct planner *planner, const struct group *group) {
    const struct child *set = find_set(planner->view, group);
    if (!set) {
        create_set(planner, group);
        return;
    }
    if (set_is_outdated(planner->view, set))
        remove_set(planner, set, true);
    else if (set->replicas > 0 && !set->meta.deletion_time && !takes_ranks(planner->job, group))
        scale_set(planner, group, group->replicas);
    // The set adopts an orphan. A pod of an earlier set can be newer than this one, if its controller lags.
    FOR_EACH (seen, planner->observed->pods) {
        const struct pod *pod = seen->pod;
        if (pod->set_uid && ordinal_in(group, pod->meta.name) >= 0)
            remove_if_abandoned(planner, pod, GREATER(set->meta.created, pod->meta.created));
    }
}

void scale_learners(struct planner *planner, int64_t pods) {
    scale_set(planner, planner->job->groups.items, pods);
}

// True once the pods of all other groups are gone.
static bool remove_others(struct planner *planner, const struct group *groups, size_t count) {
    LIST_OF(const struct group) kept = {groups, count};
    const struct job_status *shown = &planner->job->status;
    bool are_gone = true;
    FOR_EACH (set, planner->observed->sets) {
        bool is_kept = LIST_ANY(group, kept, text_equal((*set)->meta.name, group->name));
        if (!is_kept)
            remove_set(planner, *set, count == 0 && !planner->controller->outcome);
        are_gone &= is_kept;
    }
    FOR_EACH (seen, planner->observed->pods) {
        bool is_kept = LIST_ANY(group, kept, ordinal_in(group, seen->pod->meta.name) >= 0);
        if (!is_kept)
            remove_if_abandoned(planner, seen->pod,
                                GREATER(shown->completion_time, shown->controller.phase_time));
        are_gone &= is_kept || pod_is_gone(seen->pod);
    }
    return are_gone;
}

void keep_training_sets(struct planner *planner) {
    remove_others(planner, planner->job->groups.items, planner->job->groups.count);
    FOR_EACH (group, planner->job->groups)
        keep_set(planner, group);
}

bool remove_sets_but(struct planner *planner, const struct group *kept) {
    return remove_others(planner, kept, kept ? 1 : 0);
}

static bool pod_group_is_outdated(const struct planner *planner, const struct child *pod_group) {
    return set_is_outdated(planner->view, pod_group) ||
           (pod_group && planner->job->has_ranks && pod_group->replicas != gang_size(planner->job));
}

bool keep_pod_group(struct planner *planner) {
    const struct child *pod_group = planner->observed->pod_group;
    if (!is_gang(planner->config, &planner->controller->admission))
        return true;
    if (!pod_group && planner->observed->gang_listing.state == LISTED && !planner->job->invalid)
        act(planner, CREATE_POD_GROUP, NULL, NULL);
    return pod_group && !pod_group->meta.deletion_time && !pod_group_is_outdated(planner, pod_group);
}

void remove_idle_pod_group(struct planner *planner) {
    const struct child *pod_group = planner->observed->pod_group;
    if (!is_gang(planner->config, &planner->controller->admission) ||
        pod_group_is_outdated(planner, pod_group))
        remove_child(planner, DELETE_POD_GROUP, pod_group);
}
