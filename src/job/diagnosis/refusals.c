// Why the API server refuses one of a job's objects, or its StatefulSet's pods.
#include "../plan.h"

#include <string.h>

// A set's controller normally makes its pods well within this.
#define CREATION_PATIENCE SECONDS(3)
// It may be this far behind when thousands of jobs are applied at once.
#define CONTROLLER_PATIENCE SECONDS(300)
#define NUDGE_INTERVAL SECONDS(5)

// The first row whose words are in the refusal counts.
static const struct {
    const char *words;
    const char *reason;
    const char *remedy;
} refusals[] = {
    {"admission webhook", REASON_CREATION_REFUSED, "Ask an administrator about that webhook."},
    {"AdmissionPolicy", REASON_CREATION_REFUSED, "Meet that policy, or ask an administrator about it."},
    {"exceeded quota", REASON_QUOTA_EXCEEDED,
     "The job goes on when that ResourceQuota has room, or is raised."},
    {"failed quota", REASON_QUOTA_EXCEEDED, "Set the resources that this ResourceQuota asks for."},
    {"violates PodSecurity", REASON_POD_SECURITY_VIOLATED,
     "Set what it asks for in podTemplate, use claims in place of hostPath and NFS, or relax the namespace's "
     "Pod Security level."},
    {"error looking up service account", REASON_SERVICE_ACCOUNT_MISSING, "Create that service account."},
    {"no PriorityClass", REASON_PRIORITY_CLASS_MISSING, "Create that PriorityClass."},
    {"usage per ", REASON_LIMIT_RANGE_VIOLATED,
     "Bring resources and helper.resources within the namespace's LimitRange, or change it."},
    {"limit to request ratio", REASON_LIMIT_RANGE_VIOLATED,
     "Bring resources within the namespace's LimitRange."},
    {" is invalid: ", REASON_INVALID_SPEC,
     "Correct that field, most likely in podTemplate, and apply the job again."},
    {"cannot be handled as", REASON_INVALID_SPEC,
     "Correct that field in podTemplate, and apply the job again."},
    {"strict decoding error", REASON_INVALID_SPEC,
     "Correct that field in podTemplate, and apply the job again."},
    {"", REASON_CREATION_REFUSED, "The job goes on when that is mended."},
};

static size_t row_of(const char *refusal) {
    size_t row = 0;
    while (!text_contains(refusal, refusals[row].words))
        row++;
    return row;
}

bool refusal_is_final(const char *refusal) {
    return text_equal(refusals[row_of(refusal)].reason, REASON_INVALID_SPEC);
}

static struct cause classify(const char *kind, const char *name, const char *refusal) {
    size_t row = row_of(refusal);
    return cause_of(refusal_is_final(refusal) ? CAUSE_FATAL : CAUSE_PASSING, refusals[row].reason,
                    "%s %s was refused: %.700s. %s", kind, name, text_or(refusal, "no reason was given"),
                    refusals[row].remedy);
}

struct cause explain_refusal(const struct planner *planner) {
    const struct refusal *refusal = &planner->observed->refusal;
    if (refusal->code == 404 &&
        (text_equal(refusal->kind, "Workload") || text_equal(refusal->kind, "PodGroup")))
        return explain_missing_crd(
            text_equal(refusal->kind, "Workload") ? "kueue" : gang_sections[planner->config->gang.kind]);
    return refusal->code ? classify(refusal->kind, refusal->name, refusal->message) : NO_CAUSE;
}

static const char *after(const char *text, const char *marker) {
    const char *found = strstr(text_or(text, ""), marker);
    return found ? found + strlen(marker) : text;
}

static struct cause explain_idle_set(struct planner *planner, const struct member *member) {
    // While another cause is on show, a missing pod is one that is being replaced.
    const struct job_status *shown = &planner->job->status;
    bool shows_no_other = text_equal(shown->reason, REASON_PODS_STARTING) ||
                          text_equal(shown->reason, REASON_POD_MISSING) ||
                          (shown->attempt > 0 && text_equal(shown->reason, current_attempt(planner)->reason));
    int64_t since = GREATER(member->set->meta.created, shown->controller.phase_time);
    if (!text_equal(shown->reason, REASON_POD_MISSING))
        since = GREATER(since, planner->observed->pod_change_time);
    if (!shows_no_other || !text_equal(shown->phase, planner->status->phase) ||
        !is_due(planner, since + CONTROLLER_PATIENCE))
        return NO_CAUSE;
    return cause_of(
        CAUSE_PASSING, REASON_POD_MISSING,
        "StatefulSet %s has not made pod %s, and gives no reason. If it was scaled down, delete it, "
        "and it is made again; otherwise check kube-controller-manager.",
        member->set->meta.name, member->name);
}

static bool has_pods(const struct planner *planner, const struct child *set) {
    FOR_EACH (seen, planner->observed->pods)
        if (text_equal(seen->pod->set_uid, set->meta.uid))
            return true;
    return false;
}

// It stays on show while the set is replaced.
static struct cause earlier_refusal(const struct planner *planner, const struct member *member) {
    const struct job_status *shown = &planner->job->status;
    autofree char *start = text_format("Pod %s was refused: ", member->name);
    return text_starts_with(shown->message, start)
               ? cause_of(CAUSE_PASSING, shown->reason, "%s", shown->message)
               : NO_CAUSE;
}

struct cause explain_missing_pod(struct planner *planner, const struct member *member) {
    const struct child *set = member->set;
    if (!set || set->meta.deletion_time || !is_due(planner, set->meta.created + CREATION_PATIENCE))
        return earlier_refusal(planner, member);
    const struct observed_event *warning = warning_about(planner, &set->meta);
    // A set's controller records 25 Events about it, and then one every five minutes. Nudges use those up.
    int64_t renewal_time = set->meta.created + planner->config->timeouts.refusal_retry;
    if (!warning || !text_equal(warning->reason, "FailedCreate")) {
        struct cause earlier = earlier_refusal(planner, member);
        return earlier.reason && !is_due(planner, renewal_time) ? earlier : explain_idle_set(planner, member);
    }
    struct cause cause =
        classify("Pod", member->name, after(after(warning->message, "failed error: "), "is forbidden: "));
    // Only a new set would tell of the refusal behind this one. Quota is checked last, so it hides none.
    if (!text_equal(cause.reason, REASON_QUOTA_EXCEEDED) && !has_pods(planner, set) &&
        is_due(planner, renewal_time))
        remove_set(planner, set, true);
    // Its controller backs off for up to 1,000 s, and only an update of the set wakes it.
    else if (is_due(planner, set->nudged + NUDGE_INTERVAL))
        act(planner, NUDGE_SET, NULL, &set->meta);
    return cause;
}
