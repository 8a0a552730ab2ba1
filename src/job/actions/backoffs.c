// Kubernetes' back-offs grow to minutes. Cutting them short keeps the wait after a repair to seconds, and
// lets other jobs have the GPUs that a stuck pod holds.
#include <ffdl/job/actions.h>

#include <stdlib.h>

#define NUDGE_INTERVAL SECONDS(5)

// Only a new pod resets the kubelet's.
static void replace_after(struct planner *planner, const struct pod *pod, int64_t age) {
    if (is_due(planner->view, pod->scheduled_time + age))
        act(planner, DELETE_POD, NULL, &pod->meta);
}

// A set's controller records 25 Events about it, and then one every five minutes. Nudges use those up, so
// only a new set would tell of the refusal behind this one. Quota is checked last, so it hides none.
static void wake_set(struct planner *planner, const struct finding *refusal) {
    const struct child *set = refusal->member->set;
    bool is_of_quota = refusal->kind == FOUND_QUOTA_FULL || refusal->kind == FOUND_QUOTA_UNMET;
    bool has_pods = LIST_ANY(seen, planner->observed->pods, text_equal(seen->pod->set_uid, set->meta.uid));
    if (!is_of_quota && !has_pods &&
        is_due(planner->view, set->meta.created + planner->config->timeouts.refusal_retry))
        remove_set(planner, set, true);
    else if (is_due(planner->view, set->nudged + NUDGE_INTERVAL))
        act(planner, NUDGE_SET, NULL, &set->meta);
}

static void end_backoff(struct planner *planner, const struct finding *finding) {
    const struct member *member = finding->member;
    switch (finding->backoff) {
    case NO_BACKOFF:
        break;
    case BACKOFF_OF_PULL:
        replace_after(planner, member->pod, planner->config->timeouts.pull_retry);
        break;
    case BACKOFF_OF_MOUNT:
        replace_after(planner, member->pod, planner->config->timeouts.mount_retry);
        break;
    case BACKOFF_OF_LEARNER:
        // A container that was killed in an earlier attempt restarts at once in a new pod.
        if (member->is_bound && planner->job->results_source)
            act(planner, DELETE_POD, NULL, &member->pod->meta);
        break;
    case BACKOFF_OF_SET:
        wake_set(planner, finding);
    }
}

struct finding retry_waiting_pods(struct planner *planner, const struct members *members) {
    struct findings all = {0};
    struct finding shown = diagnose_wait(planner->view, members, &all);
    FOR_EACH (finding, all) {
        note_finding(planner, finding);
        end_backoff(planner, finding);
    }
    free(all.items);
    return shown;
}
