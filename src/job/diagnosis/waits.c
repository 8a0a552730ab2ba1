// Why a job's pods are not ready: asks each kind of cause in turn.
#include "../plan.h"

#define STUCK_POD_NOTICE SECONDS(20) // past its grace period
// How long a new pod may take to run into the trouble that the pod before it had.
#define RETRY_PATIENCE SECONDS(12)
#define PULL_PATIENCE SECONDS(45) // a registry that drops packets fails a pull after 30 s

const struct observed_event *warning_about(struct planner *planner, const struct object_meta *object) {
    act(planner, LIST_WARNINGS, NULL, object);
    FOR_EACH (warning, planner->observed->warnings)
        if (text_equal(warning->uid, object->uid))
            return warning;
    return NULL;
}

// A helper chooses among these, and cannot put words of its own in the REASON column.
static const char *known_reason(const char *reported) {
    static const char *const known[] = {REASON_LOAD_FAILED,     REASON_RESULTS_UNWRITABLE,
                                        REASON_STORE_FAILED,    REASON_STORE_UNAVAILABLE,
                                        REASON_PEER_UNRESOLVED, REASON_DATA_CHANGED};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(reported, known[i]))
            return known[i];
    return REASON_HELPER_FAILED;
}

static struct cause explain_lingering(struct planner *planner, const struct pod *pod) {
    int64_t limit = planner->config->timeouts.stuck_pod;
    if ((pod_is_gone(pod) && !pod->finalizer) || !pod->meta.deletion_time ||
        !is_due(planner, pod->meta.deletion_time + LESSER(STUCK_POD_NOTICE, limit / 2)))
        return NO_CAUSE;
    if (pod_is_gone(pod))
        return cause_of(CAUSE_PASSING, REASON_POD_STUCK,
                        "Pod %s has ended, but its finalizer %s keeps it from being replaced. Check the "
                        "controller that set it, or remove it from the pod.",
                        pod->meta.name, pod->finalizer);
    return cause_of(CAUSE_PASSING, REASON_POD_STUCK,
                    "Node %s has not ended pod %s within its grace period, so the pod is force-deleted at "
                    "%s. Look for a hung GPU or mount on that node.",
                    pod->node, pod->meta.name, time_format(pod->meta.deletion_time + limit).text);
}

static struct cause explain_helper_memory(const struct member *member) {
    return cause_of(CAUSE_PASSING, REASON_HELPER_OUT_OF_MEMORY,
                    "The helper of pod %s was killed at its memory limit. Suspend the job, raise "
                    "helper.resources.memory, and resume it.",
                    member->name);
}

static struct cause explain_silence(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    if (pod->node_silent_since)
        return cause_of(
            CAUSE_PASSING, REASON_NODE_UNREACHABLE,
            "Node %s, which runs pod %s, has stopped answering. Unless it is back within %d s, the "
            "pod is kept only as long as its helper answers.",
            pod->node, member->name, (int)planner->config->node_lost_seconds);
    if (pod->meta.deletion_time)
        return explain_lingering(planner, pod);
    if (!pod->address && member->is_bound)
        return cause_of(CAUSE_PASSING, REASON_HELPER_UNREACHABLE,
                        "Pod %s has no address any more. Check node %s and its network plugin.", member->name,
                        pod->node);
    // A pod has its address, and is called, for as long as the learner's image takes to pull.
    int64_t since = GREATER(member->sync->failing_since, pod->helper_start_time);
    if (!member->sync->failing_since || !is_due(planner, since + planner->config->timeouts.helper_silence))
        return NO_CAUSE;
    if (pod->helper_ran_out_of_memory && !pod->helper_is_running)
        return explain_helper_memory(member);
    int block = member->sync->port_block ? member->sync->port_block : pod->port_block;
    return cause_of(CAUSE_PASSING, REASON_HELPER_UNREACHABLE,
                    "The operator cannot reach the helper of pod %s at %s, port %d (%s). Check node %s, "
                    "NetworkPolicies and firewalls, and `kubectl logs %s -c " CONTAINER_HELPER "`.",
                    member->name, pod->address, block ? block : SYNC_PORT,
                    text_or(member->sync->failure, "no answer"), pod->node, member->name);
}

struct cause explain_helper(struct planner *planner, const struct member *member) {
    if (pod_is_gone(member->pod))
        return NO_CAUSE;
    const struct trouble *trouble = &member->sync->report.trouble;
    struct cause cause = explain_silence(planner, member);
    if (!cause.reason && member->sync->has_report && !text_is_empty(trouble->reason))
        cause =
            cause_of(trouble->is_final ? CAUSE_FATAL : CAUSE_PASSING, known_reason(trouble->reason),
                     "Pod %s: %s", member->name, text_or(trouble->message, "its helper gave no details."));
    cause.member = member;
    return cause;
}

struct cause explain_upload(struct planner *planner, const struct member *member) {
    struct cause cause = explain_helper(planner, member);
    if (pod_is_gone(member->pod) || member->has_finished || !last_upload_hangs(planner, member->sync))
        return cause;
    struct cause hang = cause_of(
        CAUSE_FATAL, REASON_STORE_FAILED, "The last upload of pod %s never ended. %s", member->name,
        cause.reason ? cause.message : "Look for a hung volume on its node, and see the helper's log.");
    hang.member = member;
    return hang;
}

static struct cause explain_member(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    if (!pod)
        return explain_missing_pod(planner, member);
    if (!member_is_current(member))
        return explain_lingering(planner, pod);
    if (!pod->node)
        return explain_unplaced_pod(planner, member);
    if (pod->helper_ran_out_of_memory && !pod->helper_is_running)
        return explain_helper_memory(member);
    struct cause cause = explain_unstarted_pod(planner, member);
    return cause.reason || !pod->helper_is_running ? cause : explain_helper(planner, member);
}

// Of a pod that was ended before it had a part in an attempt, until its replacement has got further.
static struct cause explain_fall(const struct planner *planner, const struct member *member) {
    const struct pod *evicted = planner->observed->last_evicted;
    int64_t since = GREATER(planner->controller->admission.first_time,
                            planner->status->attempt > 0 ? current_attempt(planner)->start_time : 0);
    if (!evicted || !text_equal(evicted->meta.name, member->name) ||
        planner->observed->eviction_time < since ||
        texts_contain(&planner->controller->bound_pods, evicted->meta.uid) ||
        (member_is_current(member) && member->sync->report.loaded))
        return NO_CAUSE;
    struct cause cause = blame_removal(evicted);
    if (cause.weight != CAUSE_FAILURE)
        return cause_of(
            CAUSE_PASSING, REASON_POD_REJECTED,
            "Node %s refused or ended pod %s before its command started, and another pod is being tried. If "
            "that goes on, check the node's disk and device plugin. It says: %s: %s",
            evicted->node, member->name, evicted->disruption,
            text_or(evicted->disruption_message, "no more"));
    cause.weight = CAUSE_FATAL; // every later pod would load the same files
    return cause;
}

static bool is_new_try(struct planner *planner, const struct member *member) {
    if (!member_is_current(member))
        return true;
    bool is_starting = member->pod->waiting_reason || !member->pod->helper_is_running;
    bool pulls = text_equal(planner->job->status.reason, REASON_IMAGE_PULL_FAILED);
    return is_starting &&
           !is_due(planner, member->pod->meta.created + (pulls ? PULL_PATIENCE : RETRY_PATIENCE));
}

// Stuck pods are replaced to end the kubelet's back-off. Their cause stays on show meanwhile.
static bool is_trying_again(struct planner *planner, const struct members *members) {
    static const char *const retried[] = {REASON_IMAGE_PULL_FAILED, REASON_SECRET_MISSING, REASON_KEY_MISSING,
                                          REASON_CONFIG_MAP_MISSING, REASON_MOUNT_FAILED};
    bool was_stuck = false;
    for (size_t i = 0; i < COUNT_OF(retried); i++)
        was_stuck |= text_equal(planner->job->status.reason, retried[i]);
    FOR_EACH (member, *members)
        if (was_stuck && is_new_try(planner, member))
            return true;
    return false;
}

static bool tells_of_no_room(const struct cause *cause) {
    return text_equal(cause->reason, REASON_UNSCHEDULABLE) || text_equal(cause->reason, REASON_NO_GPU_NODES);
}

struct cause explain_wait(struct planner *planner, const struct members *members) {
    struct cause first = explain_refusal(planner);
    if (!first.reason && members == &planner->members)
        first = explain_pod_group(planner);
    FOR_EACH (member, *members) {
        struct cause fall = explain_fall(planner, member);
        fall.member = member;
        if (fall.weight == CAUSE_FATAL)
            return fall;
        // One stuck pod's Events are enough, however many pods there are.
        if (first.reason && !member->sync->has_report && !(member->pod && member->pod->waiting_message))
            continue;
        struct cause cause = explain_member(planner, member);
        cause.member = member;
        if (!cause.reason)
            cause = fall;
        if (cause.reason && (!first.reason || cause.weight > first.weight))
            first = cause;
    }
    struct arrival arrival = expect_node(planner, members);
    if (arrival.outlook == ARRIVAL_PROMISED && tells_of_no_room(&first))
        return arrival.cause;
    const struct job_status *shown = &planner->job->status;
    if (!first.reason && is_trying_again(planner, members))
        return cause_of(CAUSE_PASSING, shown->reason, "%s", text_or(shown->message, ""));
    return first;
}
