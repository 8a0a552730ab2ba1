// Why the API server refuses one of a job's objects, or its StatefulSet's pods.
#include "rules.h"

#include <string.h>

// A set's controller normally makes its pods well within this.
#define CREATION_PATIENCE SECONDS(3)
// It may be this far behind when thousands of jobs are applied at once.
#define CONTROLLER_PATIENCE SECONDS(300)

// The first row whose words are in the refusal counts.
static const struct {
    const char *words;
    enum finding_kind kind;
} refusals[] = {
    {"admission webhook", FOUND_WEBHOOK_REFUSAL},
    {"AdmissionPolicy", FOUND_POLICY_REFUSAL},
    {"exceeded quota", FOUND_QUOTA_FULL},
    {"failed quota", FOUND_QUOTA_UNMET},
    {"violates PodSecurity", FOUND_POD_SECURITY},
    {"error looking up service account", FOUND_NO_SERVICE_ACCOUNT},
    {"no PriorityClass", FOUND_NO_POD_CLASS},
    {"usage per ", FOUND_LIMIT_RANGE},
    {"limit to request ratio", FOUND_LIMIT_RATIO},
    {" is invalid: ", FOUND_INVALID_FIELD},
    {"cannot be handled as", FOUND_UNREADABLE_FIELD},
    {"strict decoding error", FOUND_UNREADABLE_FIELD},
    {"", FOUND_REFUSAL},
};

static struct finding classify(const char *refusal) {
    size_t row = 0;
    while (!text_contains(refusal, refusals[row].words))
        row++;
    return (struct finding){refusals[row].kind, .evidence = text_or(refusal, "no reason was given")};
}

bool refusal_is_final(const char *refusal) {
    struct finding finding = classify(refusal);
    return weight_of(&finding) == WEIGHT_FATAL;
}

struct finding diagnose_refusal(const struct view *view) {
    const struct refusal *refusal = &view->observed->refusal;
    if (refusal->code == 404 && text_equal(refusal->kind, "Workload"))
        return (struct finding){FOUND_CRD_MISSING, .name = "kueue"};
    if (refusal->code == 404 && text_equal(refusal->kind, "PodGroup"))
        return (struct finding){FOUND_CRD_MISSING, .name = gang_sections[view->config->gang.kind]};
    return refusal->code ? classify(refusal->message) : NOTHING_FOUND;
}

static const char *after(const char *text, const char *marker) {
    const char *found = strstr(text_or(text, ""), marker);
    return found ? found + strlen(marker) : text;
}

static struct finding diagnose_idle_set(const struct view *view, const struct member *member) {
    // While another cause is on show, a missing pod is one that is being replaced.
    const struct job_status *shown = &view->job->status;
    bool shows_no_other = text_equal(shown->reason, REASON_PODS_STARTING) ||
                          text_equal(shown->reason, REASON_POD_MISSING) ||
                          (shown->attempt > 0 && text_equal(shown->reason, latest_attempt(view)->reason));
    int64_t since = GREATER(member->set->meta.created, shown->controller.phase_time);
    if (!text_equal(shown->reason, REASON_POD_MISSING))
        since = GREATER(since, view->observed->pod_change_time);
    if (!shows_no_other || !text_equal(shown->phase, view->status->phase) ||
        !is_due(view, since + CONTROLLER_PATIENCE))
        return NOTHING_FOUND;
    return (struct finding){FOUND_IDLE_SET, member, .name = member->set->meta.name};
}

struct finding diagnose_missing_pod(const struct view *view, const struct member *member) {
    const struct child *set = member->set;
    // A refusal stays on show while the set is replaced.
    bool was_refused = text_equal(view->job->status.controller.refused_pod, member->name);
    struct finding earlier = was_refused ? still_shown(view, member) : NOTHING_FOUND;
    if (!set || set->meta.deletion_time || !is_due(view, set->meta.created + CREATION_PATIENCE))
        return earlier;
    const struct observed_event *warning = warning_about(view, &set->meta);
    if (!warning || !text_equal(warning->reason, "FailedCreate"))
        return was_refused && !is_due(view, set->meta.created + view->config->timeouts.refusal_retry)
                   ? earlier
                   : diagnose_idle_set(view, member);
    struct finding refusal = classify(after(after(warning->message, "failed error: "), "is forbidden: "));
    refusal.member = member;
    refusal.backoff = BACKOFF_OF_SET;
    return refusal;
}
