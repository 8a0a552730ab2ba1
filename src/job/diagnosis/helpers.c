// Helpers that report a trouble or cannot be reached, and nodes that are lost.
#include "rules.h"

int64_t unreachable_since(const struct view *view, const struct pod *pod, const struct sync_state *sync) {
    if (sync->failing_since || pod->address)
        return sync->failing_since;
    return GREATER(sync->report_time, view->observed->leading_since); // no call is made, so none fails
}

// By then Kubernetes would have noticed a dead node, and its pod would have been lost with it.
int64_t silent_peer_patience(const struct view *view) {
    return SECONDS(view->config->node_lost_seconds) + view->config->timeouts.silent_peer;
}

bool helper_is_lost(const struct view *view, const struct member *member) {
    bool is_called = member->is_bound || (member_is_current(member) && member->sync->failing_since);
    int64_t since = is_called ? unreachable_since(view, member->pod, member->sync) : 0;
    return since && is_due(view, since + view->config->timeouts.helper_lost);
}

bool is_evicted_for_taint(const struct pod *pod) {
    return pod->meta.deletion_time && text_equal(pod->disruption, EVICTION_FOR_TAINT);
}

int64_t node_loss_time(const struct view *view, const struct pod *pod) {
    return pod->node_silent_since + SECONDS(view->config->node_lost_seconds);
}

static bool has_stayed_silent(const struct view *view, const struct sync_state *sync) {
    return sync->failing_since && is_due(view, sync->failing_since + view->config->timeouts.helper_silence);
}

static bool has_files_to_store(const struct view *view, const struct report *report) {
    return view->job->has_host_results ||
           (report->ending.time ? !is_stored(view, report) : report->checkpoint.is_pending);
}

// Whether nothing would be saved if the pod's node came back. A peer must answer, or it may be the operator
// that is cut off.
static bool is_past_saving(const struct view *view, const struct pod *pod) {
    const struct member *member = LIST_FIND(each, view->members, each->pod == pod);
    const struct report *report = member ? bound_report(view, member) : NULL;
    if (!report || has_files_to_store(view, report))
        return false;
    const struct controller_state *controller = &view->status->controller;
    bool is_restarting = text_equal(controller->stage, STAGE_STOPPING);
    if (is_restarting ? controller->outcome || view->job->suspend
                      : !text_equal(controller->stage, STAGE_RUNNING))
        return false;
    return LIST_ANY(peer, view->members,
                    bound_report(view, peer) && !peer->sync->failing_since && !peer->pod->node_silent_since &&
                        (is_restarting || controller->stalled_since || member_has_failed(view, peer)));
}

// A node can look dead to Kubernetes while its pods train on, as when the control plane was away.
// So a pod whose helper still answers is kept.
bool node_is_lost(const struct view *view, const struct pod *pod, const struct sync_state *sync) {
    if (!pod->node_silent_since)
        return false;
    if (!is_evicted_for_taint(pod) && !is_due(view, node_loss_time(view, pod)))
        return has_stayed_silent(view, sync) && is_past_saving(view, pod);
    // The pods of a deleted job are not called any more.
    if (!pod->address || (view->job_meta->deletion_time && pod->meta.deletion_time))
        return true;
    int64_t silence = view->config->timeouts.helper_silence;
    if (has_stayed_silent(view, sync))
        return true;
    // A call that is being held proves nothing.
    ask_again_after(view, node_loss_time(view, pod));
    return pod->meta.deletion_time &&
           (is_due(view, pod->meta.deletion_time) ||
            (!sync->has_report && is_due(view, view->observed->leading_since + silence)));
}

static struct finding diagnose_silence(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    const struct sync_state *sync = member->sync;
    if (pod->node_silent_since)
        return (struct finding){FOUND_NODE_UNREACHABLE, member, .number = view->config->node_lost_seconds};
    if (pod->meta.deletion_time)
        return diagnose_lingering_pod(view, member);
    if (!pod->address && member->is_bound)
        return (struct finding){FOUND_NO_ADDRESS, member, .certainty = PROVISIONAL};
    // A pod has its address, and is called, for as long as the learner's image takes to pull.
    int64_t since = GREATER(sync->failing_since, pod->helper_start_time);
    if (!sync->failing_since || !is_due(view, since + view->config->timeouts.helper_silence))
        return NOTHING_FOUND;
    if (pod->helper_ran_out_of_memory && !pod->helper_is_running)
        return (struct finding){FOUND_HELPER_OUT_OF_MEMORY, member};
    int block = sync->port_block ? sync->port_block : pod->port_block;
    return (struct finding){FOUND_HELPER_SILENT,
                            member,
                            .name = pod->address,
                            .evidence = text_or(sync->failure, "no answer"),
                            .number = block ? block : SYNC_PORT,
                            .certainty = PROVISIONAL};
}

// A volume takes a while to be made and attached, and the waits for that are no trouble.
#define SERVER_PATIENCE SECONDS(60)

struct finding diagnose_claim_obstacle(const struct view *view) {
    const struct results_server *server = &view->observed->results_server;
    if (!job_needs_results_server(view->config, view->job, view->status))
        return view->config->results_claim.is_enabled ? NOTHING_FOUND
                                                      : (struct finding){FOUND_CLAIM_DISABLED};
    if (server->endpoint || !server->since ||
        (!server->is_refused &&
         !is_due(view, server->since + LESSER(SERVER_PATIENCE, view->config->results_claim.wait))))
        return NOTHING_FOUND;
    return server->obstacle ? (struct finding){FOUND_VERBATIM, .evidence = server->obstacle}
                            : (struct finding){FOUND_SERVER_SLOW};
}

static bool needs_claim_now(const struct view *view, const struct member *member) {
    const struct report *report = &member->sync->report;
    const struct controller_state *controller = &view->status->controller;
    if (text_equal(controller->stage, STAGE_RUNNING) || text_equal(controller->stage, STAGE_STOPPING))
        return awaits_store(report) || owes_claim(view, report) ||
               (controller->claim.is_granted && text_equal(report->trouble.reason, REASON_STORE_UNAVAILABLE));
    autotexts read = claim_folders_read(view->job, view->status);
    return controller->claim.is_granted || read.count > 0 || text_equal(controller->stage, STAGE_STORING);
}

struct finding diagnose_claim_wait(const struct view *view, const struct member *member) {
    const struct results_server *server = &view->observed->results_server;
    if (server->endpoint || !job_needs_results_server(view->config, view->job, view->status) ||
        (member && (member->sync->report.trouble.is_final || !needs_claim_now(view, member))))
        return NOTHING_FOUND;
    struct finding obstacle = diagnose_claim_obstacle(view);
    if (obstacle.kind == FOUND_VERBATIM)
        obstacle.kind = FOUND_SERVER_DOWN;
    return obstacle.kind ? obstacle : (struct finding){FOUND_SERVER_STARTING};
}

struct finding diagnose_helper(const struct view *view, const struct member *member) {
    if (pod_is_gone(member->pod))
        return NOTHING_FOUND;
    const struct trouble *trouble = &member->sync->report.trouble;
    struct finding silence = diagnose_silence(view, member);
    if (silence.kind || !member->sync->has_report)
        return silence;
    struct finding wait = diagnose_claim_wait(view, member);
    if (wait.kind || text_is_empty(trouble->reason))
        return wait;
    return (struct finding){FOUND_TROUBLE, member,
                            .evidence = text_or(trouble->message, "its helper gave no details."),
                            .reason = text_or(reason_named(trouble->reason)->name, REASON_HELPER_FAILED),
                            .certainty = trouble->is_final ? FINAL : PROVISIONAL};
}

// A helper that names a trouble has its cause on show, and gives up on a store by itself, when its own
// settings say. One that is dead, cut off or stuck can do neither.
bool last_upload_hangs(const struct view *view, const struct sync_state *sync) {
    const struct report *report = report_on_attempt(view, sync);
    if (!report || !report->ending.time || is_stored(view, report) || moves_files(view, sync) ||
        (!sync->failing_since && report->trouble.reason))
        return false;
    const struct timeouts *timeouts = &view->config->timeouts;
    int64_t last_sign = GREATER(sync->ending_seen, GREATER(sync->moved_time, sync->trouble_time));
    // A pod hears of the grant only while the server is ready, and its upload begins then.
    if (owes_claim(view, report) && view->observed->results_server.endpoint)
        return false;
    if (owes_claim(view, report))
        last_sign = GREATER(last_sign, view->observed->results_server.since);
    return is_due(view, last_sign + timeouts->store_outage + timeouts->store_refusal);
}

struct finding diagnose_upload(const struct view *view, const struct member *member) {
    struct finding finding = diagnose_helper(view, member);
    if (pod_is_gone(member->pod) || member->has_finished || !last_upload_hangs(view, member->sync))
        return finding;
    if (!finding.kind)
        return (struct finding){FOUND_UPLOAD_HANGS, member};
    finding.because = finding.kind;
    finding.kind = FOUND_UPLOAD_CUT_OFF;
    finding.certainty = SETTLED;
    return finding;
}
