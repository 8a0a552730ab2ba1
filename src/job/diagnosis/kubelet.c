// Why the kubelet has not started a pod's containers, or has not ended them.
#include "rules.h"

#include <ffdl/protocol/entrypoint.h>

#include <string.h>

#define SETUP_PATIENCE SECONDS(4)
#define INIT_PATIENCE SECONDS(20)
#define STUCK_POD_NOTICE SECONDS(20) // past its grace period

static struct finding diagnose_absent_object(const struct member *member, const char *words) {
    static const struct {
        const char *start;
        const char *later;
        const char *reason;
    } absences[] = {
        {"couldn't find key", "", REASON_KEY_MISSING},
        {"references non-existent", "", REASON_KEY_MISSING},
        {"secret \"", "not found", REASON_SECRET_MISSING},
        {"configmap \"", "not found", REASON_CONFIG_MAP_MISSING},
    };
    for (size_t i = 0; i < COUNT_OF(absences); i++) {
        const char *found = strstr(text_or(words, ""), absences[i].start);
        if (found && text_contains(found, absences[i].later))
            return (struct finding){FOUND_OBJECT_MISSING, member, .evidence = found,
                                    .reason = absences[i].reason};
    }
    return NOTHING_FOUND;
}

static struct finding diagnose_pull(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *words = text_or(pod->waiting_message, pod->waiting_reason);
    struct finding finding = {FOUND_PULL_FAILED, member, .name = pod->waiting_image, .evidence = words};
    // The kubelet goes back and forth between the error and its back-off, which would be a write each time.
    if (text_equal(view->job->status.reason, REASON_IMAGE_PULL_FAILED) &&
        text_equal(pod->waiting_reason, "ImagePullBackOff"))
        finding = still_shown(view, member);
    // A registry that asks for a pause should get it.
    if (!text_contains(words, "toomanyrequests") && !text_contains(words, "Too Many Requests"))
        finding.backoff = BACKOFF_OF_PULL;
    return finding;
}

static struct finding diagnose_setup(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    if (pod->address || !is_due(view, pod->scheduled_time + SETUP_PATIENCE))
        return NOTHING_FOUND;
    const struct observed_event *warning = warning_about(view, &pod->meta);
    if (!warning || text_equal(warning->reason, "VolumePermissionChangeInProgress"))
        return NOTHING_FOUND;
    if (text_contains(warning->reason, "SandBox") || text_equal(warning->reason, "NetworkNotReady"))
        return (struct finding){FOUND_SANDBOX_FAILED, member, .evidence = warning->message};
    if (!text_contains(warning->reason, "Mount") && !text_contains(warning->reason, "Volume"))
        return NOTHING_FOUND;
    struct finding finding = diagnose_absent_object(member, warning->message);
    if (!finding.kind)
        finding = (struct finding){FOUND_MOUNT_FAILED, member, .evidence = warning->message};
    // An attachment or a time-out may be slow work that a new pod would only start again.
    if (text_contains(warning->message, "SetUp failed") && !text_contains(warning->message, "timed out"))
        finding.backoff = BACKOFF_OF_MOUNT;
    return finding;
}

struct finding diagnose_unstarted_pod(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *reason = pod->waiting_reason;
    const char *container = pod->waiting_container;
    bool is_entrypoint = text_equal(container, ENTRYPOINT_CONTAINER);
    bool is_ours = text_starts_with(container, RESERVED_PREFIX) && !is_entrypoint;
    if (text_equal(reason, "InvalidImageName"))
        return (struct finding){is_ours ? FOUND_BAD_CHART_IMAGE : FOUND_BAD_IMAGE_NAME, member,
                                .name = container, .evidence = pod->waiting_image};
    if (text_contains(reason, "Image") || text_equal(reason, "RegistryUnavailable"))
        return diagnose_pull(view, member);
    if (is_routine_wait(reason))
        return pod->helper_is_running ? NOTHING_FOUND : diagnose_setup(view, member);
    struct finding absence = diagnose_absent_object(member, pod->waiting_message);
    if (absence.kind)
        return absence;
    bool crashes = text_equal(reason, "CrashLoopBackOff");
    return (struct finding){
        crashes && is_entrypoint ? FOUND_NO_ENTRYPOINT : FOUND_CONTAINER_FAILING, member, .name = container,
        .evidence = pod->waiting_message,
        .backoff = crashes && text_equal(container, CONTAINER_LEARNER) ? BACKOFF_OF_LEARNER : NO_BACKOFF};
}

// An init container may be doing long and useful work, so it is only named.
struct finding diagnose_initializing(const struct view *view, const struct members *members) {
    FOR_EACH (member, *members) {
        const char *container = member_is_current(member) ? member->pod->init_container : NULL;
        if (container && is_due(view, member->pod->init_start_time + INIT_PATIENCE))
            return (struct finding){text_equal(container, ENTRYPOINT_CONTAINER) ? FOUND_SLOW_ENTRYPOINT
                                                                                : FOUND_SLOW_INIT,
                                    member, .name = container};
    }
    return NOTHING_FOUND;
}

struct finding diagnose_lingering_pod(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    int64_t limit = view->config->timeouts.stuck_pod;
    if ((pod_is_gone(pod) && !pod->finalizer) || !pod->meta.deletion_time ||
        !is_due(view, pod->meta.deletion_time + LESSER(STUCK_POD_NOTICE, limit / 2)))
        return NOTHING_FOUND;
    return (struct finding){pod_is_gone(pod) ? FOUND_FINALIZER : FOUND_POD_STUCK, member,
                            .name = pod->finalizer, .time = pod->meta.deletion_time + limit};
}

// One that only refuses a pod says that the node "had condition".
bool was_evicted_for_disk(const struct pod *pod) {
    return text_contains(pod->disruption_message, "low on resource: ephemeral-storage") ||
           text_contains(pod->disruption_message, "low on resource: inodes");
}
