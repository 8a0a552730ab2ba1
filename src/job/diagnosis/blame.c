// Finds the first cause of a failing attempt. When a pod goes, its peers crash at once, long before
// Kubernetes notices; so a disruption outranks an exit, and an exit waits until all have been heard.
#include "rules.h"

#include <ffdl/job/diagnosis/hangs.h>

#include <string.h>

// Answers take milliseconds, and a status write for so short a wait would only slow the restart.
#define ANSWER_PATIENCE SECONDS(2)

static bool exceeded_own_disk(const struct pod *pod) {
    return text_equal(pod->disruption, "Evicted") && text_contains(pod->disruption_message, "exceed") &&
           text_contains(pod->disruption_message, "limit");
}

static enum finding_kind kind_of_removal(const struct pod *pod) {
    if (exceeded_own_disk(pod))
        return FOUND_DISK_LIMIT;
    if (text_equal(pod->disruption, "PreemptionByScheduler"))
        return FOUND_PREEMPTION;
    // A taint may be anyone's, and the eviction may have been meant for an earlier pod of this name.
    if ((text_equal(pod->disruption, EVICTION_FOR_TAINT) && pod->node_silent_since) ||
        text_equal(pod->disruption, "DeletionByPodGC"))
        return FOUND_NODE_GONE;
    return pod->disruption ? FOUND_EVICTION : FOUND_POD_DELETED;
}

struct finding diagnose_removal(const struct member *member, const struct pod *pod) {
    return (struct finding){kind_of_removal(pod), member, pod,
                            .evidence = text_or(pod->disruption_message, "no reason was given")};
}

static struct finding diagnose_loss(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    const struct pod *evicted = view->observed->last_evicted;
    if (!member->is_bound && evicted && text_equal(evicted->meta.name, member->name) &&
        texts_contain(&view->status->controller.bound_pods, evicted->meta.uid))
        return diagnose_removal(member, evicted);
    if (!member->is_bound)
        return (struct finding){FOUND_POD_VANISHED, member};
    if (node_is_lost(view, pod, member->sync))
        return (struct finding){FOUND_NODE_SILENT, member};
    // A pod that is only storing has its grace period to finish in.
    bool is_storing = ended_well(report_on_attempt(view, member->sync));
    return pod_is_gone(pod) || (pod->meta.deletion_time && !is_storing) ? diagnose_removal(member, pod)
                                                                        : NOTHING_FOUND;
}

static struct finding out_of_memory(const struct member *member) {
    int64_t limit = (int64_t)member->group->memory;
    return (struct finding){limit > 0 ? FOUND_MEMORY_LIMIT : FOUND_NODE_OUT_OF_MEMORY, member,
                            .number = limit};
}

static bool kubelet_has_had_time(const struct view *view, const struct member *member) {
    return is_due(view, member->sync->ending_seen + view->config->timeouts.exit_cause);
}

static struct finding diagnose_death(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    bool knows_why = pod->death_time && pod->death_time + member->sync->clock_offset >=
                                            latest_attempt(view)->start_time - SECONDS(1);
    if (!knows_why && !kubelet_has_had_time(view, member))
        return (struct finding){FOUND_UNEXPLAINED_DEATH, member, .certainty = PROVISIONAL};
    // This is what the runtime says of containers that it finds dead after a boot, and the kubelet, with no
    // time, of those that are lost.
    if (text_equal(pod->death_reason, knows_why ? "Unknown" : "ContainerStatusUnknown"))
        return (struct finding){FOUND_NODE_RESTARTED, member};
    struct finding death = knows_why && text_equal(pod->death_reason, "OOMKilled")
                               ? out_of_memory(member)
                               : (struct finding){FOUND_CONTAINER_DIED, member};
    death.exit_code = knows_why ? pod->death_exit_code : member->sync->report.ending.exit_code;
    return death;
}

static struct finding diagnose_failure(const struct view *view, const struct member *member) {
    const struct ending *ending = &member->sync->report.ending;
    struct classified_error error = classify_errors(view->config, ending->errors);
    return (struct finding){ending->signal ? FOUND_SIGNAL : FOUND_EXIT,
                            member,
                            .name = text_or(sigabbrev_np((int)ending->signal), "?"),
                            .evidence = error.line,
                            .number = ending->signal ? ending->signal : ending->exit_code,
                            .exit_code = ending->exit_code,
                            .log_tail = ending->log_tail,
                            .error_class = error.class};
}

static struct finding diagnose_exit(const struct view *view, const struct member *member,
                                    const struct ending *ending) {
    if (ending->out_of_memory)
        return out_of_memory(member);
    if (ending->after_stop)
        return (struct finding){FOUND_CONTAINER_STOPPED, member,
                                .certainty = kubelet_has_had_time(view, member) ? SETTLED : PROVISIONAL};
    if (!ending->signal && (ending->exit_code == 127 || ending->exit_code == 126))
        return (struct finding){ending->exit_code == 127 ? FOUND_NO_COMMAND : FOUND_UNRUNNABLE_COMMAND,
                                member};
    return diagnose_failure(view, member);
}

// A kubelet that evicts a pod or shuts down says nothing until every container has stopped.
static struct finding await_kubelet(const struct view *view, const struct member *member) {
    int64_t since = unreachable_since(view, member->pod, member->sync);
    if (since && is_due(view, since + silent_peer_patience(view)))
        return (struct finding){FOUND_SILENT_STOP, member};
    return (struct finding){FOUND_CONTAINER_STOPPING, member, .certainty = PROVISIONAL};
}

struct finding diagnose_ending(const struct view *view, const struct member *member) {
    const struct report *report = bound_report(view, member);
    if (report && report->is_stopping && !report->ending.time)
        return await_kubelet(view, member);
    if (!report || !report->ending.time || ended_well(report))
        return NOTHING_FOUND;
    const struct ending *ending = &report->ending;
    struct finding finding;
    if (text_equal(report->defect, REASON_GPU_LOST) && !ending->out_of_memory) {
        finding = (struct finding){FOUND_GPU_LOST, member};
    } else if (text_equal(report->defect, REASON_CONTAINER_STUCK) && ending->container_died) {
        finding = (struct finding){FOUND_CONTAINER_STUCK, member};
    } else if (ending->container_died && !ending->out_of_memory) {
        finding = diagnose_death(view, member);
    } else {
        finding = diagnose_exit(view, member, ending);
        finding.exit_code = ending->exit_code;
    }
    finding.log_tail = ending->log_tail;
    return finding;
}

// A peer's crash is an ordinary exit, so every other kind of ending comes before one. Exits go by their
// errors.
static int precedence(const struct finding *finding) {
    int of_hardware = error_rank(ERROR_HARDWARE);
    if (weight_of(finding) != WEIGHT_FAILURE)
        return of_hardware + 2;
    if (finding->kind == FOUND_MEMORY_LIMIT || finding->kind == FOUND_NODE_OUT_OF_MEMORY ||
        finding->kind == FOUND_CONTAINER_DIED)
        return of_hardware + 1;
    return error_rank(finding->error_class);
}

static bool came_first(const struct finding *finding, const struct finding *other) {
    if (!other->kind || precedence(finding) != precedence(other))
        return !other->kind || precedence(finding) > precedence(other);
    return finding->member->sync->ending_time < other->member->sync->ending_time;
}

bool member_matters(const struct member *member, bool deciders_succeeded) {
    return !member->has_finished && (member->decides || !deciders_succeeded);
}

// A member that may yet turn out to be the real cause of a failure seen at `time`.
static struct finding await_answers(const struct view *view, int64_t time, bool deciders_succeeded) {
    ask_again_after(view, time);
    FOR_EACH (member, view->members) {
        const struct sync_state *sync = member->sync;
        if (!member_matters(member, deciders_succeeded) || sync->asked_time >= time ||
            sync->ending_seen == time)
            continue;
        if (is_due(view, time + silent_peer_patience(view)))
            return (struct finding){FOUND_SILENT_PEER, member};
        return (struct finding){is_due(view, time + ANSWER_PATIENCE) ? FOUND_SLOW_PEER : FOUND_AWAITED,
                                member, .certainty = PROVISIONAL};
    }
    return NOTHING_FOUND;
}

bool deciders_have_succeeded(const struct view *view) {
    return LIST_ALL(member, view->members,
                    !member->decides || member->has_finished || ended_well(bound_report(view, member)));
}

// An echo can be quicker to exit than its cause, and a node's own checks take a moment to find a fault.
static bool may_hear_more(const struct view *view, const struct finding *failure) {
    if (failure->error_class == ERROR_SUSPECT || view->observed->node_listing.state == LISTING)
        return true;
    if (failure->error_class == ERROR_TIMEOUT && view->status->controller.stalled_since)
        return false; // they have had all that time
    return may_be_echo(failure->error_class) && anyone_decisive_trains(view);
}

// A pod that is only storing has done its work. One that can go nowhere else is left to try.
static struct finding diagnose_bad_node(const struct view *view, const struct member *member) {
    const struct report *report = bound_report(view, member);
    if (!member->is_bound || ended_well(report) ||
        (member->group->has_node_name && member_is_training(view, member)))
        return NOTHING_FOUND;
    return diagnose_node(view, member);
}

static struct finding interpret_error(const struct view *view, struct finding failure) {
    return failure.error_class == ERROR_TIMEOUT ? diagnose_collective_timeout(view, &failure)
                                                : blame_node_for_text(view, failure);
}

struct finding diagnose_fault(const struct view *view) {
    bool deciders_succeeded = deciders_have_succeeded(view);
    struct finding first = NOTHING_FOUND;
    int64_t first_seen = INT64_MAX;
    FOR_EACH (member, view->members) {
        if (!member_matters(member, deciders_succeeded))
            continue;
        struct finding finding = diagnose_bad_node(view, member);
        if (!finding.kind)
            finding = diagnose_loss(view, member);
        if (finding.kind)
            return finding;
        finding = diagnose_ending(view, member);
        if (!finding.kind)
            continue;
        first_seen = LESSER(first_seen, member->sync->ending_seen);
        if (came_first(&finding, &first))
            first = finding;
    }
    if (weight_of(&first) != WEIGHT_FAILURE)
        return first;
    struct finding doubt = await_answers(view, first_seen, deciders_succeeded);
    if (doubt.kind)
        return doubt;
    if (may_hear_more(view, &first) && !is_due(view, first_seen + view->config->timeouts.exit_cause))
        return (struct finding){FOUND_AWAITED, first.member, .certainty = PROVISIONAL};
    return interpret_error(view, first);
}

struct finding diagnose_blamed(const struct view *view) {
    const struct attempt_record *attempt = latest_attempt(view);
    const struct member *blamed = LIST_FIND(member, view->members, text_equal(member->name, attempt->pod));
    const struct report *report = blamed ? bound_report(view, blamed) : NULL;
    return is_failure_of_command(attempt->reason) && report && report->ending.time
               ? diagnose_failure(view, blamed)
               : NOTHING_FOUND;
}

// Of the commands that have ended: a kill for memory, or else the first error of a known class. With
// `after_echo`, a collective's timeout counts too.
static struct finding find_known_cause(const struct view *view, bool after_echo) {
    struct finding best = NOTHING_FOUND;
    FOR_EACH (member, view->members) {
        const struct report *report = bound_report(view, member);
        if (!report || !report->ending.time)
            continue;
        if (report->ending.out_of_memory)
            return diagnose_ending(view, member);
        struct finding failure = diagnose_failure(view, member);
        bool is_known = error_rank(failure.error_class) > error_rank(ERROR_UNKNOWN) ||
                        (after_echo && failure.error_class == ERROR_TIMEOUT);
        if (is_known && came_first(&failure, &best))
            best = failure;
    }
    return interpret_error(view, best);
}

// A launcher whose worker was killed for memory can outlast the peers that the kill brought down, and a
// process can hang after its error until it is stopped. What else a stopped command prints says nothing.
struct finding diagnose_late_cause(const struct view *view) {
    const char *reason = latest_attempt(view)->reason;
    bool is_open = view->status->controller.owes_failure;
    if (text_equal(reason, REASON_HUNG)) {
        // The script may have caught an error and gone on, so a hang that is free stays so.
        struct finding cause = find_known_cause(view, false);
        return is_open || weight_of(&cause) == WEIGHT_DISRUPTION ? cause : NOTHING_FOUND;
    }
    if (!is_failure_of_command(reason))
        return NOTHING_FOUND;
    struct finding blamed = diagnose_blamed(view);
    struct finding cause = find_known_cause(view, blamed.error_class == ERROR_ECHO);
    bool is_memory = cause.kind == FOUND_MEMORY_LIMIT || cause.kind == FOUND_NODE_OUT_OF_MEMORY;
    return is_memory || (is_open && blamed.kind && may_be_echo(blamed.error_class)) ? cause : NOTHING_FOUND;
}
