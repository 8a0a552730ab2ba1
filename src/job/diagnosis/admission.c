// Why a queue of the chart, or Kueue, does not let a job have pods.
#include "rules.h"

#include <ffdl/job/manifests.h>

// Kueue normally answers well within this.
#define KUEUE_PATIENCE SECONDS(10)
// The operator is not told when a list that fails starts to fail in another way.
#define LISTING_POLL SECONDS(2)

static const struct finding awaited = {FOUND_AWAITED};

// `section` is the chart's for the scheduler whose objects they are.
static struct finding diagnose_listing(const struct view *view, const char *section, struct listing listing) {
    is_due(view, view->now + LISTING_POLL);
    if (listing.state == LISTING)
        return awaited;
    return (struct finding){listing.state == LIST_NOT_FOUND ? FOUND_CRD_MISSING : FOUND_KIND_UNREAD,
                            .name = section, .evidence = listing.failure};
}

struct finding diagnose_pod_group(const struct view *view) {
    const struct admission *admission = &view->status->controller.admission;
    if (view->observed->gang_listing.state == LISTED || !is_gang(view->config, admission))
        return NOTHING_FOUND;
    struct finding finding = diagnose_listing(view, admission->gang, view->observed->gang_listing);
    return has_words(&finding) ? finding : NOTHING_FOUND;
}

// Without the API or the right to read it, a template's claims are left to the scheduler, and count as none.
struct finding diagnose_claims(const struct view *view) {
    const struct job *job = view->job;
    const struct observed *observed = view->observed;
    struct listing listing = observed->device_listing;
    if (listing.state != LISTED) {
        is_due(view, view->now + LISTING_POLL);
        if (listing.state == LISTING)
            return awaited;
        if (listing.state != LIST_FAILED && LIST_ALL(group, job->groups, !group->gpu_class))
            return NOTHING_FOUND;
        return (struct finding){listing.state == LIST_NOT_FOUND ? FOUND_NO_DRA : FOUND_DEVICE_CLAIMS_UNREAD,
                                .evidence = listing.failure};
    }
    FOR_EACH (name, job->claim_templates)
        if (!find_device_claim(&observed->claim_templates, *name) &&
            !LIST_ANY(group, job->groups, text_equal(group->claim_template, *name)))
            return (struct finding){FOUND_DEVICE_CLAIM_MISSING, .name = *name,
                                    .evidence = "ResourceClaimTemplate"};
    FOR_EACH (name, job->shared_claims)
        if (!find_device_claim(&observed->shared_claims, *name))
            return (struct finding){FOUND_DEVICE_CLAIM_MISSING, .name = *name, .evidence = "ResourceClaim"};
    return NOTHING_FOUND;
}

static struct finding diagnose_queue(const struct view *view) {
    const char *queue = view->job->queue;
    const struct queue_answer *answer = &view->observed->queue_answer;
    struct listing listing = view->observed->queue_listing;
    if (!config_queue(view->config, queue))
        return (struct finding){FOUND_QUEUE_MISSING, .name = queue};
    if (answer->is_granted)
        return NOTHING_FOUND;
    if (listing.state != LISTED)
        is_due(view, view->now + LISTING_POLL);
    if (listing.failure)
        return (struct finding){FOUND_QUEUE_UNCOUNTED, .name = queue, .evidence = listing.failure};
    if (!answer->reason && has_pods_or_sets(view->observed) && !text_equal(view->status->phase, PHASE_QUEUED))
        return (struct finding){FOUND_EARLIER_PODS};
    return answer->reason
               ? (struct finding){FOUND_VERBATIM, .evidence = answer->message, .reason = answer->reason}
               : awaited;
}

bool knows_workload(const struct view *view) {
    return view->config->kueue_enabled && view->observed->workload_listing.state == LISTED;
}

static bool is_admitted(const struct workload *workload) {
    return workload && workload->admission && !workload->eviction_reason && !workload->is_finished &&
           !workload->child.meta.deletion_time;
}

struct finding diagnose_eviction(const struct view *view) {
    const struct workload *workload = view->observed->workload;
    const char *admission = view->status->controller.admission.of_kueue;
    if (!admission || !knows_workload(view) ||
        (is_admitted(workload) && text_equal(workload->admission, admission)))
        return NOTHING_FOUND;
    if (!workload || !workload->eviction_reason)
        return (struct finding){FOUND_WORKLOAD_LOST};
    bool is_preempted = text_equal(workload->eviction_reason, "Preempted");
    return (struct finding){is_preempted ? FOUND_WORKLOAD_PREEMPTED : FOUND_WORKLOAD_EVICTED,
                            .name = workload->eviction_reason};
}

bool has_pods_or_sets(const struct observed *observed) {
    return observed->sets.count > 0 || LIST_ANY(seen, observed->pods, !pod_is_gone(seen->pod));
}

// A job that queues again may take any of its sizes. A new Workload would undo a deactivation.
static bool asks_for_other_sizes(const struct job *job, const struct workload *workload) {
    return job->has_ranks && workload->is_active &&
           (workload->slice > 0 || workload->has_returned_pods ||
            workload->min_replicas != job->min_learners || workload->child.replicas != job_most_pods(job));
}

// Its pod sets, queue and class are not edited: a new Workload takes its place.
bool workload_is_outdated(const struct view *view, const struct workload *workload) {
    autofree char *class_name = job_workload_class(view->job);
    return workload->is_finished || asks_for_other_sizes(view->job, workload) ||
           set_is_outdated(view, &workload->child) || !text_equal(workload->queue, view->job->kueue_queue) ||
           !text_equal(workload->workload_class, class_name);
}

static struct finding diagnose_flavors(const struct observed *observed) {
    FOR_EACH (name, observed->workload->flavors)
        if (!LIST_ANY(flavor, observed->flavors, text_equal(flavor->name, *name)))
            return (struct finding){FOUND_FLAVOR_MISSING, .name = *name};
    return NOTHING_FOUND;
}

static struct finding diagnose_pending_workload(const struct view *view, const struct workload *workload) {
    if (!workload->is_active)
        return (struct finding){FOUND_WORKLOAD_INACTIVE};
    if (workload->has_quota)
        return workload->eviction_reason ? awaited : (struct finding){FOUND_CHECKS_PENDING};
    autofree char *words = workload_words(workload, "QuotaReserved");
    if (words)
        return (struct finding){FOUND_NO_QUOTA, .name = workload->queue};
    bool is_late = is_due(view, workload->child.meta.created + KUEUE_PATIENCE);
    return (struct finding){is_late ? FOUND_WORKLOAD_UNSEEN : FOUND_WORKLOAD_PENDING,
                            .name = workload->queue};
}

static struct finding diagnose_kueue(const struct view *view) {
    const struct observed *observed = view->observed;
    const struct workload *workload = observed->workload;
    if (!view->config->kueue_enabled)
        return (struct finding){FOUND_KUEUE_DISABLED};
    struct listing listing =
        observed->workload_listing.state > LISTING || observed->class_listing.state == LISTED
            ? observed->workload_listing
            : observed->class_listing;
    if (listing.state != LISTED)
        return diagnose_listing(view, "kueue", listing);
    if (has_pods_or_sets(observed) ||
        (workload && (workload->child.meta.deletion_time || workload_is_outdated(view, workload))))
        return text_equal(view->status->phase, PHASE_QUEUED) ? awaited
                                                             : (struct finding){FOUND_EARLIER_WORKLOAD};
    if (workload)
        return is_admitted(workload) ? diagnose_flavors(observed) : diagnose_pending_workload(view, workload);
    if (!observed->priority.is_missing)
        return (struct finding){FOUND_NO_WORKLOAD};
    autofree char *of_kueue = job_workload_class(view->job);
    return (struct finding){of_kueue ? FOUND_WORKLOAD_CLASS_MISSING : FOUND_CLASS_MISSING,
                            .name = view->job->priority_class};
}

struct finding diagnose_admission(const struct view *view) {
    return view->job->kueue_queue ? diagnose_kueue(view)
           : view->job->queue     ? diagnose_queue(view)
                                  : NOTHING_FOUND;
}

struct finding diagnose_short_grant(const struct view *view) {
    const struct workload *workload = view->observed->workload;
    const char *obstacle = workload ? workload->fixed_by : NULL;
    enum finding_kind of_kueue = obstacle ? FOUND_WORKLOAD_FIXED : FOUND_QUOTA_SHORT;
    return (struct finding){view->status->controller.admission.of_kueue ? of_kueue : FOUND_GRANT_SHORT,
                            .evidence = obstacle, .number = learner_pods_granted(view)};
}
