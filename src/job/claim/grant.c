// A job's side: it is granted the claim once it has files and the server is ready, and waits only so long.
#include <ffdl/job/bookkeeping.h>
#include <ffdl/job/claim.h>

#include <string.h>

#define LOG_PATIENCE SECONDS(120) // the pods hold their GPUs meanwhile

// A tail that is cut begins with a whole line, and so may fall short of its limit.
static bool outgrows_tail(const struct report *report) {
    const char *tail = report && report->lacks_store ? text_or(report->ending.log_tail, "") : "";
    return strlen(tail) >= LOG_TAIL_LIMIT * 3 / 4 - 1 || text_ends_with(tail, OUTPUT_FOLLOWED);
}

static bool has_log_to_keep(const struct planner *planner) {
    bool fails_for_good = text_equal(planner->controller->outcome, PHASE_FAILED) ||
                          (planner->controller->owes_failure && !may_retry_failure(planner->view));
    return fails_for_good &&
           LIST_ANY(member, planner->members, outgrows_tail(bound_report(planner->view, member)));
}

static void note_files(struct planner *planner) {
    struct claim_state *claim = &planner->controller->claim;
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (!report || !report->lacks_store)
            continue;
        if (report->files != HOLDS_NO_FILES) {
            claim->is_wanted = true;
            claim->is_for_log = false;
        }
        if (report->stored)
            claim->unkept_files = GREATER(claim->unkept_files, report->files);
    }
}

// Pods that finished with no store have yet to put their logs and their parts of a checkpoint there.
static void grant(struct planner *planner) {
    planner->controller->claim = (struct claim_state){.is_wanted = true, .is_granted = true};
    if (job_is_in_attempt(planner->job))
        reopen_endings(planner);
    withdraw_warning(planner->status, REASON_FILES_NOT_KEPT);
    note_helper_image(planner);
}

static struct finding explain(const struct planner *planner, enum finding_kind kind,
                              struct description *why) {
    struct finding obstacle = diagnose_claim_obstacle(planner->view);
    *why = describe(planner->view, obstacle.kind ? &obstacle : &(struct finding){FOUND_SERVER_SLOW});
    return (struct finding){kind, .evidence = why->text};
}

static void warn_of_files(struct planner *planner) {
    struct description why;
    struct finding finding = explain(planner, FOUND_FILES_NOT_KEPT, &why);
    warn(planner, reason_of(&finding), "%s", describe(planner->view, &finding).text);
}

// The results of a success are nowhere else, so a person gets as long to mend the claim as to mend a bucket.
// A refusal is waited out only for those, and for the saves of a job that may lose its pods and go on.
static int64_t patience(const struct planner *planner, bool risks_results) {
    const struct config *config = planner->config;
    const char *outcome = planner->controller->outcome;
    if (!config->results_claim.is_enabled || planner->observed->results_server.will_never_come)
        return 0;
    if (risks_results &&
        (text_equal(planner->controller->stage, STAGE_RUNNING) || text_equal(outcome, PHASE_COMPLETED)))
        return config->timeouts.store_refusal;
    enum weight end = reason_named(current_attempt(planner)->reason)->weight;
    bool risks_saves = risks_results && !outcome && (end == WEIGHT_PAUSE || end == WEIGHT_DISRUPTION);
    return planner->observed->results_server.is_refused && !risks_saves ? 0 : config->results_claim.wait;
}

static bool is_wait_over(const struct planner *planner) {
    bool is_running = text_equal(planner->controller->stage, STAGE_RUNNING);
    if (is_running && anyone_decisive_trains(planner->view))
        return false;
    bool has_results = false;
    int64_t since = 0;
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (!awaits_store(report))
            continue;
        since = GREATER(since, member->sync->ending_seen);
        has_results |= report->files == HOLDS_RESULTS;
    }
    bool risks_results = has_results && planner->job->store_group.replicas == 0;
    return since && is_due(planner->view, since + patience(planner, risks_results));
}

static bool may_have_results(const struct view *view, const struct member *member) {
    const struct report *report = bound_report(view, member);
    if (!report || !report->started)
        return !report || !report->stored;
    return report->ending.time ? !report->has_no_results : member->decides || report->checkpoint_time;
}

static bool is_upload_refused(const struct report *report) {
    return report && report->has_no_results && !report->stored && report->trouble.reason;
}

// A claim that is full fails no job for its logs and scratch files. A further attempt would need room to
// begin, so before one the pods wait for that.
static void forgo_refused_uploads(struct planner *planner) {
    const struct view *view = planner->view;
    bool is_last =
        planner->controller->outcome ||
        LIST_ALL(member, planner->members, !member->decides || ended_well(bound_report(view, member)));
    if (is_last && LIST_ANY(member, planner->members, is_upload_refused(bound_report(view, member))) &&
        !LIST_ANY(member, planner->members, may_have_results(view, member)))
        planner->controller->claim.forgone_attempt = planner->status->attempt;
}

// What a failed job saved last may be torn, and it takes a store to keep the generation before that as well.
// Of one that has been deleted, it is not known whether it failed.
static bool may_go_back(const struct planner *planner) {
    const char *name = planner->job->resumed_job;
    const struct job *source = find_source_job(planner->observed, name);
    if (planner->status->attempt > 0 || !name)
        return false;
    if (job_source_is_gone(planner->job, name, source))
        return status_has_source(planner->status, name);
    return source && source->status.controller.claim.is_granted &&
           text_equal(source->status.phase, PHASE_FAILED);
}

// Not between attempts: pods may hold files from the last, and a preparation with the store would drop them.
void provide_claim(struct planner *planner) {
    struct claim_state *claim = &planner->controller->claim;
    if (planner->job->results_origin != RESULTS_CLAIM) {
        *claim = (struct claim_state){0}; // it may have been given a store of its own since
        return;
    }
    if (claim->is_granted) {
        forgo_refused_uploads(planner);
        return;
    }
    bool is_ready = planner->config->results_claim.is_enabled && planner->observed->results_server.endpoint;
    if (text_is_empty(planner->controller->stage)) {
        if (is_ready && may_go_back(planner))
            grant(planner);
        return;
    }
    if (!claim->is_wanted && has_log_to_keep(planner))
        claim->is_wanted = claim->is_for_log = true;
    note_files(planner);
    if (!claim->is_wanted)
        return;
    if (is_ready) {
        grant(planner);
        return;
    }
    bool forgoes = job_is_in_attempt(planner->job) && is_wait_over(planner);
    if (forgoes)
        claim->forgone_attempt = planner->status->attempt;
    if (!claim->is_for_log && (forgoes || diagnose_claim_obstacle(planner->view).kind))
        warn_of_files(planner);
}

bool awaits_claim_for_log(struct planner *planner) {
    struct claim_state *claim = &planner->controller->claim;
    if (planner->job->results_origin != RESULTS_CLAIM || claim->is_granted || !has_log_to_keep(planner))
        return false;
    int64_t since = GREATER(current_attempt(planner)->end_time, planner->observed->leading_since);
    return !is_due(planner->view, since + LESSER(patience(planner, false), LOG_PATIENCE));
}

void order_claim(struct planner *planner) {
    const struct claim_state *claim = &planner->controller->claim;
    struct claim_order *order = &planner->plan->order.claim;
    const char *endpoint = planner->observed->results_server.endpoint;
    order->forgone_attempt = claim->forgone_attempt;
    if (!endpoint || !job_needs_results_server(planner->config, planner->job, planner->status))
        return;
    order->has_store = claim->is_granted;
    order->access.endpoint = text_copy(endpoint);
    order->grant = (struct grant){.namespace = text_copy(planner->job->meta.namespace),
                                  .folder = claim->is_granted ? text_copy(planner->job->training_id) : NULL,
                                  .readable = claim_folders_read(planner->job, planner->status)};
}

static bool loses_results(const struct planner *planner) {
    return text_equal(planner->controller->outcome, PHASE_COMPLETED) &&
           planner->controller->claim.unkept_files == HOLDS_RESULTS;
}

bool awaits_claim(struct planner *planner) {
    int64_t since = GREATER(current_attempt(planner)->end_time, planner->observed->leading_since);
    if (!loses_results(planner) || is_due(planner->view, since + patience(planner, true)))
        return false;
    remove_sets_but(planner, NULL);
    struct finding wait = diagnose_claim_wait(planner->view, NULL);
    show_finding(planner, PHASE_STORING, &wait);
    return true;
}

void judge_unkept_files(struct planner *planner) {
    if (!loses_results(planner))
        return;
    struct description why;
    struct finding loss = explain(planner, FOUND_RESULTS_NOT_KEPT, &why);
    conclude(planner, &loss);
}
