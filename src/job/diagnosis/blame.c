// Finds the first cause of a failing attempt. When a pod goes, its peers crash at once, long before
// Kubernetes notices; so a disruption outranks an exit, and an exit waits until all have been heard.
#include "../plan.h"

#include <inttypes.h>
#include <string.h>

static struct cause about(const struct member *member, struct cause cause) {
    cause.member = member;
    return cause;
}

static bool exceeded_own_disk(const struct pod *pod) {
    return text_equal(pod->disruption, "Evicted") && text_contains(pod->disruption_message, "exceed") &&
           text_contains(pod->disruption_message, "limit");
}

struct cause blame_removal(const struct pod *pod) {
    const char *name = pod->meta.name;
    const char *words = text_or(pod->disruption_message, "no reason was given");
    if (exceeded_own_disk(pod))
        return cause_of(CAUSE_FAILURE, REASON_OUT_OF_DISK,
                        "Pod %s was evicted for its use of disk (%s). Raise resources.ephemeralStorage, or "
                        "keep large files on a volume.",
                        name, words);
    if (text_equal(pod->disruption, "PreemptionByScheduler"))
        return cause_of(CAUSE_DISRUPTION, REASON_PREEMPTED,
                        "Pod %s on node %s was preempted (%s). A higher priorityClassName makes that rarer.",
                        name, pod->node, words);
    // A taint may be anyone's, and the eviction may have been meant for an earlier pod of this name.
    if ((text_equal(pod->disruption, EVICTION_FOR_TAINT) && pod->node_silent_since) ||
        text_equal(pod->disruption, "DeletionByPodGC"))
        return cause_of(CAUSE_DISRUPTION, REASON_NODE_LOST, "Pod %s was lost with node %s (%s).", name,
                        pod->node, words);
    if (pod->disruption)
        return cause_of(CAUSE_DISRUPTION, REASON_EVICTED, "Pod %s was evicted from node %s (%s).", name,
                        pod->node, words);
    return cause_of(CAUSE_DISRUPTION, REASON_POD_DELETED, "Pod %s on node %s was deleted.", name, pod->node);
}

static struct cause blame_loss(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    const struct pod *evicted = planner->observed->last_evicted;
    if (!member->is_bound && evicted && text_equal(evicted->meta.name, member->name) &&
        texts_contain(&planner->controller->bound_pods, evicted->meta.uid))
        return blame_removal(evicted);
    if (!member->is_bound)
        return cause_of(CAUSE_DISRUPTION, REASON_POD_DELETED, "Pod %s was deleted.", member->name);
    if (node_is_lost(planner, pod, member->sync))
        return cause_of(CAUSE_DISRUPTION, REASON_NODE_LOST,
                        "Pod %s was lost with node %s, which stopped answering.", member->name, pod->node);
    // A pod that is only storing has its grace period to finish in.
    bool is_storing = ended_well(report_on_attempt(planner, member->sync));
    return pod_is_gone(pod) || (pod->meta.deletion_time && !is_storing) ? blame_removal(pod) : NO_CAUSE;
}

static struct cause out_of_memory(const struct member *member) {
    if (member->group->memory <= 0)
        return cause_of(CAUSE_FAILURE, REASON_OUT_OF_MEMORY,
                        "The command in pod %s was killed when node %s, or a limit of its pod, ran out of "
                        "memory. Set resources.memory to what it needs.",
                        member->name, member->pod->node);
    autofree char *limit = text_from_bytes_count((int64_t)member->group->memory);
    return cause_of(CAUSE_FAILURE, REASON_OUT_OF_MEMORY,
                    "The command in pod %s was killed at its memory limit of %s, which /dev/shm counts "
                    "towards. Raise resources.memory, or use smaller batches.",
                    member->name, limit);
}

static struct cause blame_container(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    bool knows_why = pod->death_time && pod->death_time + member->sync->clock_offset >=
                                            current_attempt(planner)->start_time - SECONDS(1);
    if (!knows_why && !is_due(planner, member->sync->ending_seen + planner->config->timeouts.exit_cause))
        return cause_of(CAUSE_PASSING, REASON_CONTAINER_DIED,
                        "The learner container of pod %s died. Waiting for the kubelet to say why.",
                        member->name);
    // This is what the runtime says of containers that it finds dead after a boot, and the kubelet, with no
    // time, of those that are lost.
    if (text_equal(pod->death_reason, knows_why ? "Unknown" : "ContainerStatusUnknown"))
        return cause_of(CAUSE_DISRUPTION, REASON_NODE_LOST, "Node %s restarted under pod %s.", pod->node,
                        member->name);
    struct cause cause =
        knows_why && text_equal(pod->death_reason, "OOMKilled")
            ? out_of_memory(member)
            : cause_of(CAUSE_FAILURE, REASON_CONTAINER_DIED,
                       "The learner container of pod %s died under its command. See `kubectl logs --previous "
                       "%s` and the logs of node %s.",
                       member->name, member->name, pod->node);
    cause.exit_code = knows_why ? pod->death_exit_code : member->sync->report.ending.exit_code;
    return cause;
}

static struct cause blame_stop(struct planner *planner, const struct member *member) {
    bool gave_up = is_due(planner, member->sync->ending_seen + planner->config->timeouts.exit_cause);
    return cause_of(gave_up ? CAUSE_DISRUPTION : CAUSE_PASSING, REASON_CONTAINER_STOPPED,
                    "The learner container of pod %s was told to stop from outside the job. See the pod's "
                    "Events and probes.",
                    member->name);
}

static struct cause blame_exit(const struct member *member, const struct ending *ending) {
    const char *advice = "status.failure.logTail has its last output.";
    if (ending->out_of_memory)
        return out_of_memory(member);
    if (ending->signal)
        return cause_of(CAUSE_FAILURE, REASON_KILLED_BY_SIGNAL,
                        "The command in pod %s was killed by signal %" PRId64 " (SIG%s). %s", member->name,
                        ending->signal, text_or(sigabbrev_np((int)ending->signal), "?"), advice);
    if (ending->exit_code == 126 || ending->exit_code == 127)
        return cause_of(CAUSE_FAILURE, REASON_COMMAND_NOT_FOUND,
                        "A command in pod %s %s (exit code %" PRId64 "). Check its name and the image. %s",
                        member->name, ending->exit_code == 127 ? "was not found" : "cannot be run",
                        ending->exit_code, advice);
    return cause_of(CAUSE_FAILURE, REASON_COMMAND_FAILED,
                    "The command in pod %s exited with code %" PRId64 ". %s", member->name, ending->exit_code,
                    advice);
}

// A kubelet that evicts a pod or shuts down says nothing until every container has stopped.
static struct cause await_kubelet(struct planner *planner, const struct member *member) {
    int64_t since = unreachable_since(planner, member->pod, member->sync);
    if (since && is_due(planner, since + silent_peer_patience(planner)))
        return cause_of(CAUSE_DISRUPTION, REASON_HELPER_UNREACHABLE,
                        "Node %s began to stop pod %s, which never answered again.", member->pod->node,
                        member->name);
    return cause_of(CAUSE_PASSING, REASON_CONTAINER_STOPPED,
                    "Node %s is stopping pod %s. The job restarts at no cost once its command has ended.",
                    member->pod->node, member->name);
}

struct cause blame_ending(struct planner *planner, const struct member *member) {
    const struct report *report = report_on_attempt(planner, member->sync);
    if (member->is_bound && report && report->is_stopping && !report->ending.time)
        return about(member, await_kubelet(planner, member));
    if (!member->is_bound || !report || !report->ending.time || ended_well(report))
        return NO_CAUSE;
    const struct ending *ending = &report->ending;
    struct cause cause = blame_defect(member, ending);
    if (!cause.reason && ending->container_died && !ending->out_of_memory) {
        cause = blame_container(planner, member);
    } else if (!cause.reason) {
        cause = ending->after_stop && !ending->out_of_memory ? blame_stop(planner, member)
                                                             : blame_exit(member, ending);
        cause.exit_code = ending->exit_code;
    }
    cause.log_tail = ending->log_tail;
    return about(member, cause);
}

// A peer's crash is an ordinary exit, so every other kind of ending comes before one.
static int precedence(const struct cause *cause) {
    if (cause->weight != CAUSE_FAILURE)
        return 2;
    return text_equal(cause->reason, REASON_OUT_OF_MEMORY) ||
           text_equal(cause->reason, REASON_CONTAINER_DIED);
}

static bool came_first(const struct cause *cause, const struct cause *other) {
    if (!other->reason || precedence(cause) != precedence(other))
        return !other->reason || precedence(cause) > precedence(other);
    return cause->member->sync->ending_time < other->member->sync->ending_time;
}

bool member_matters(const struct member *member, bool deciders_succeeded) {
    return !member->has_finished && (member->decides || !deciders_succeeded);
}

// A member that may yet turn out to be the real cause of a failure seen at `time`.
static struct cause await_answers(struct planner *planner, int64_t time, bool deciders_succeeded) {
    ask_again_after(planner, time);
    FOR_EACH (member, planner->members) {
        const struct sync_state *sync = member->sync;
        if (!member_matters(member, deciders_succeeded) || sync->asked_time >= time ||
            sync->ending_seen == time)
            continue;
        if (is_due(planner, time + silent_peer_patience(planner)))
            return about(member, cause_of(CAUSE_DISRUPTION, REASON_HELPER_UNREACHABLE,
                                          "A command failed, and pod %s on node %s never answered again.",
                                          member->name, member->pod->node));
        return cause_of(CAUSE_PASSING, REASON_HELPER_UNREACHABLE,
                        "A command failed, and pod %s on node %s has not answered since. The job restarts "
                        "at no cost if that node turns out to be lost.",
                        member->name, member->pod->node);
    }
    return NO_CAUSE;
}

bool deciders_have_succeeded(const struct planner *planner) {
    FOR_EACH (member, planner->members)
        if (member->decides && !member->has_finished &&
            !(member->is_bound && ended_well(report_on_attempt(planner, member->sync))))
            return false;
    return true;
}

struct cause find_attempt_fault(struct planner *planner) {
    bool deciders_succeeded = deciders_have_succeeded(planner);
    struct cause first = NO_CAUSE;
    int64_t first_seen = INT64_MAX;
    FOR_EACH (member, planner->members) {
        if (!member_matters(member, deciders_succeeded))
            continue;
        struct cause cause = blame_loss(planner, member);
        if (cause.reason)
            return about(member, cause);
        cause = blame_ending(planner, member);
        if (!cause.reason)
            continue;
        first_seen = LESSER(first_seen, member->sync->ending_seen);
        if (came_first(&cause, &first))
            first = cause;
    }
    if (first.weight != CAUSE_FAILURE)
        return first;
    struct cause doubt = await_answers(planner, first_seen, deciders_succeeded);
    if (!doubt.reason)
        return first;
    // Answers take milliseconds, and a status write for so short a wait would only slow the restart.
    if (doubt.weight == CAUSE_PASSING && !is_due(planner, first_seen + SECONDS(2)))
        doubt.message[0] = '\0';
    return doubt;
}
