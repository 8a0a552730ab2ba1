// Why the kubelet has not started a pod's containers.
#include "../plan.h"

#include <ffdl/protocol/entrypoint.h>

#include <string.h>

#define SETUP_PATIENCE SECONDS(4)
#define INIT_PATIENCE SECONDS(20)

// The kubelet's back-off grows to minutes, and only a new pod resets it. Replacing a stuck pod keeps the wait
// after a repair to seconds, and lets other jobs have the GPUs that it holds.
static void replace_after(struct planner *planner, const struct pod *pod, int64_t age) {
    if (is_due(planner, pod->scheduled_time + age))
        act(planner, DELETE_POD, NULL, &pod->meta);
}

static struct cause explain_absent_object(const struct member *member, const char *words) {
    static const struct {
        const char *words;
        const char *reason;
        const char *remedy;
    } absences[] = {
        {"couldn't find key", REASON_KEY_MISSING, "Add that key"},
        {"references non-existent", REASON_KEY_MISSING, "Add that key"},
        {"secret \"", REASON_SECRET_MISSING, "Create that Secret in the job's namespace"},
        {"configmap \"", REASON_CONFIG_MAP_MISSING, "Create that ConfigMap in the job's namespace"},
    };
    for (size_t i = 0; i < COUNT_OF(absences); i++) {
        const char *found = strstr(text_or(words, ""), absences[i].words);
        if (found &&
            (text_equal(absences[i].reason, REASON_KEY_MISSING) || text_contains(found, "not found")))
            return cause_of(CAUSE_PASSING, absences[i].reason,
                            "Pod %s cannot start: %s. %s, and the job goes on.", member->name, found,
                            absences[i].remedy);
    }
    return NO_CAUSE;
}

static struct cause explain_pull(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *words = text_or(pod->waiting_message, pod->waiting_reason);
    if (!text_contains(words, "toomanyrequests") && !text_contains(words, "Too Many Requests"))
        replace_after(planner, pod, planner->config->timeouts.pull_retry);
    // The kubelet goes back and forth between the error and its back-off, which would be a write each time.
    const struct job_status *shown = &planner->job->status;
    if (text_equal(shown->reason, REASON_IMAGE_PULL_FAILED) &&
        text_equal(pod->waiting_reason, "ImagePullBackOff"))
        return cause_of(CAUSE_PASSING, REASON_IMAGE_PULL_FAILED, "%s", text_or(shown->message, ""));
    return cause_of(CAUSE_PASSING, REASON_IMAGE_PULL_FAILED,
                    "Pod %s cannot pull the image %s. Check its name and tag, and imagePullSecrets. The "
                    "kubelet says: %s",
                    member->name, pod->waiting_image, words);
}

static struct cause explain_setup(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    if (pod->address || !is_due(planner, pod->scheduled_time + SETUP_PATIENCE))
        return NO_CAUSE;
    const struct observed_event *warning = warning_about(planner, &pod->meta);
    if (!warning || text_equal(warning->reason, "VolumePermissionChangeInProgress"))
        return NO_CAUSE;
    if (text_contains(warning->reason, "SandBox") || text_equal(warning->reason, "NetworkNotReady"))
        return cause_of(
            CAUSE_PASSING, REASON_POD_SANDBOX_FAILED,
            "Node %s cannot set up pod %s. Check its network plugin and runtime class. The kubelet "
            "says: %s",
            pod->node, member->name, text_or(warning->message, ""));
    if (!text_contains(warning->reason, "Mount") && !text_contains(warning->reason, "Volume"))
        return NO_CAUSE;
    // An attachment or a time-out may be slow work that a new pod would only start again.
    if (text_contains(warning->message, "SetUp failed") && !text_contains(warning->message, "timed out"))
        replace_after(planner, pod, planner->config->timeouts.mount_retry);
    struct cause cause = explain_absent_object(member, warning->message);
    return cause.reason ? cause
                        : cause_of(CAUSE_PASSING, REASON_MOUNT_FAILED,
                                   "Pod %s cannot mount a volume. Check its path, server and driver. The "
                                   "kubelet says: %s",
                                   member->name, text_or(warning->message, ""));
}

struct cause explain_unstarted_pod(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *reason = pod->waiting_reason;
    bool is_entrypoint = text_equal(pod->waiting_container, ENTRYPOINT_CONTAINER);
    if (text_equal(reason, "InvalidImageName"))
        return cause_of(CAUSE_FATAL, REASON_INVALID_SPEC,
                        "`%s`, of container %s, is not the name of an image. Correct %s.", pod->waiting_image,
                        pod->waiting_container,
                        text_starts_with(pod->waiting_container, RESERVED_PREFIX) && !is_entrypoint
                            ? "the chart's images"
                            : "spec.image or podTemplate");
    if (text_contains(reason, "Image") || text_equal(reason, "RegistryUnavailable"))
        return explain_pull(planner, member);
    if (text_is_empty(reason) || text_equal(reason, "ContainerCreating") ||
        text_equal(reason, "PodInitializing"))
        return pod->helper_is_running ? NO_CAUSE : explain_setup(planner, member);
    struct cause cause = explain_absent_object(member, pod->waiting_message);
    if (cause.reason)
        return cause;
    if (is_entrypoint && text_equal(reason, "CrashLoopBackOff"))
        return cause_of(
            CAUSE_FATAL, REASON_INVALID_SPEC,
            "The image's ENTRYPOINT is missing, or is linked statically and so cannot be learned. Name "
            "the program in spec.command. %s",
            text_or(pod->waiting_message, ""));
    // A container that was killed in an earlier attempt restarts at once in a new pod.
    if (member->is_bound && text_equal(reason, "CrashLoopBackOff") &&
        text_equal(pod->waiting_container, CONTAINER_LEARNER) && planner->job->results_source)
        act(planner, DELETE_POD, NULL, &pod->meta);
    return cause_of(CAUSE_PASSING, REASON_CONTAINER_FAILING,
                    "Container %s of pod %s does not start (%s). See `kubectl describe pod %s`. %s",
                    pod->waiting_container, member->name, reason, member->name,
                    text_or(pod->waiting_message, ""));
}

// An init container may be doing long and useful work, so it is only named.
struct cause explain_initializing(struct planner *planner, const struct members *members) {
    FOR_EACH (member, *members) {
        const char *container = member_is_current(member) ? member->pod->init_container : NULL;
        if (!container || !is_due(planner, member->pod->init_start_time + INIT_PATIENCE))
            continue;
        if (text_equal(container, ENTRYPOINT_CONTAINER))
            return cause_of(
                CAUSE_PASSING, REASON_CONTAINER_FAILING,
                "Pod %s cannot learn the image's ENTRYPOINT, which seems to be linked statically. "
                "Name the program in spec.command.",
                member->name);
        return cause_of(CAUSE_PASSING, REASON_PODS_STARTING,
                        "Pod %s is waiting for its init container %s. See `kubectl logs %s -c %s`.",
                        member->name, container, member->name, container);
    }
    return NO_CAUSE;
}
