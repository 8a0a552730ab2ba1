// The JSON form of a job's status. Stored jobs hold it, so names here never change.
#include <ffdl/job/status.h>

bool phase_is_verdict(const char *phase) {
    return text_equal(phase, PHASE_COMPLETED) || text_equal(phase, PHASE_FAILED);
}

#define AT(member) offsetof(struct object_meta, member)
static const struct field object_meta_fields[] = {
    {"namespace", FIELD_TEXT, AT(namespace)},
    {"name", FIELD_TEXT, AT(name)},
    {"uid", FIELD_TEXT, AT(uid)},
    {"resourceVersion", FIELD_TEXT, AT(resource_version)},
    {"creationTimestamp", FIELD_TIME, AT(created)},
    {"deletionTimestamp", FIELD_TIME, AT(deletion_time)},
};
const struct record_type object_meta_type = RECORD_TYPE(struct object_meta, object_meta_fields);
#undef AT

#define AT(member) offsetof(struct condition, member)
static const struct field condition_fields[] = {
    {"type", FIELD_TEXT, AT(type)},
    {"status", FIELD_TEXT, AT(status)},
    {"reason", FIELD_TEXT, AT(reason)},
    {"message", FIELD_TEXT, AT(message), .keep_zero = true},
    {"lastTransitionTime", FIELD_TIME, AT(last_transition_time)},
};
const struct record_type condition_type = RECORD_TYPE(struct condition, condition_fields);
#undef AT

#define AT(member) offsetof(struct failure, member)
static const struct field failure_fields[] = {
    {"reason", FIELD_TEXT, AT(reason)},    {"message", FIELD_TEXT, AT(message)},
    {"pod", FIELD_TEXT, AT(pod)},          {"node", FIELD_TEXT, AT(node)},
    {"learner", FIELD_TEXT, AT(learner)},  {"exitCode", FIELD_INTEGER, AT(exit_code)},
    {"logTail", FIELD_TEXT, AT(log_tail)},
};
const struct record_type failure_type = RECORD_TYPE(struct failure, failure_fields);
#undef AT

#define AT(member) offsetof(struct attempt_record, member)
static const struct field attempt_fields[] = {
    {"number", FIELD_INTEGER, AT(number)},
    {"startTime", FIELD_TIME, AT(start_time)},
    {"endTime", FIELD_TIME, AT(end_time)},
    {"reason", FIELD_TEXT, AT(reason)},
    {"message", FIELD_TEXT, AT(message)},
    {"pod", FIELD_TEXT, AT(pod)},
    {"node", FIELD_TEXT, AT(node)},
    {"restoredGeneration", FIELD_JSON, AT(restored_generation)},
    {"learners", FIELD_INTEGER, AT(learners)},
    {"ordinals", FIELD_TEXT, AT(ordinals)},
};
const struct record_type attempt_record_type = RECORD_TYPE(struct attempt_record, attempt_fields);
#undef AT

static const struct field avoided_node_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct avoided_node, name)},
    {"reason", FIELD_TEXT, offsetof(struct avoided_node, reason)},
    {"message", FIELD_TEXT, offsetof(struct avoided_node, message)},
    {"time", FIELD_TIME, offsetof(struct avoided_node, time)},
    {"bootID", FIELD_TEXT, offsetof(struct avoided_node, boot_id)},
    {"rebooted", FIELD_FLAG, offsetof(struct avoided_node, has_rebooted)},
};
const struct record_type avoided_node_type = RECORD_TYPE(struct avoided_node, avoided_node_fields);

static const struct field pinned_source_fields[] = {
    {"job", FIELD_TEXT, offsetof(struct pinned_source, job)},
    {"source", FIELD_JSON, offsetof(struct pinned_source, source)},
};
static const struct record_type pinned_source_type = RECORD_TYPE(struct pinned_source, pinned_source_fields);

static const struct field pinned_commit_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct pinned_commit, name)},
    {"commit", FIELD_TEXT, offsetof(struct pinned_commit, commit)},
};
const struct record_type pinned_commit_type = RECORD_TYPE(struct pinned_commit, pinned_commit_fields);

static const struct field warning_source_fields[] = {
    {"reason", FIELD_TEXT, offsetof(struct warning_source, reason)},
    {"pod", FIELD_TEXT, offsetof(struct warning_source, pod)},
};
static const struct record_type warning_source_type =
    RECORD_TYPE(struct warning_source, warning_source_fields);

static const struct field thinned_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct metric, name)},
    {"points", FIELD_TEXT, offsetof(struct metric, value)},
};
static const struct record_type thinned_type = RECORD_TYPE(struct metric, thinned_fields);

static const struct field log_tail_fields[] = {
    {"pod", FIELD_TEXT, offsetof(struct log_tail, pod)},
    {"attempt", FIELD_INTEGER, offsetof(struct log_tail, attempt)},
    {"text", FIELD_TEXT, offsetof(struct log_tail, text)},
};
const struct record_type log_tail_type = RECORD_TYPE(struct log_tail, log_tail_fields);

static const struct field gpus_of_type_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct gpus_of_type, name)},
    {"held", FIELD_INTEGER, offsetof(struct gpus_of_type, held)},
    {"queued", FIELD_INTEGER, offsetof(struct gpus_of_type, queued)},
};
static const struct record_type gpus_of_type_type = RECORD_TYPE(struct gpus_of_type, gpus_of_type_fields);

static const struct field gpu_status_fields[] = {
    {"requested", FIELD_INTEGER, offsetof(struct gpu_status, requested)},
    {"held", FIELD_INTEGER, offsetof(struct gpu_status, held)},
    {"queued", FIELD_INTEGER, offsetof(struct gpu_status, queued)},
    {"types", FIELD_RECORDS, offsetof(struct gpu_status, types), &gpus_of_type_type},
};
const struct record_type gpu_status_type = RECORD_TYPE(struct gpu_status, gpu_status_fields);

#define AT(member) offsetof(struct claimed_gpus, member)
static const struct field claimed_gpus_fields[] = {
    {"role", FIELD_TEXT, AT(role)},        {"own", FIELD_INTEGER, AT(own)},
    {"shared", FIELD_INTEGER, AT(shared)}, {"visible", FIELD_INTEGER, AT(visible)},
    {"mayVary", FIELD_FLAG, AT(may_vary)},
};
static const struct record_type claimed_gpus_type = RECORD_TYPE(struct claimed_gpus, claimed_gpus_fields);
#undef AT

static const struct field claim_count_fields[] = {
    {"template", FIELD_TEXT, offsetof(struct claim_count, template_digest)},
    {"revision", FIELD_INTEGER, offsetof(struct claim_count, revision)},
    {"roles", FIELD_RECORDS, offsetof(struct claim_count, roles), &claimed_gpus_type},
    {"isUnbounded", FIELD_FLAG, offsetof(struct claim_count, is_unbounded)},
};
const struct record_type claim_count_type = RECORD_TYPE(struct claim_count, claim_count_fields);

const char *const time_uses[USE_COUNT] = {"queued",  "starting",   "training", "repeated",
                                          "stalled", "restarting", "storing"};

static const struct field period_fields[] = {
    {"state", FIELD_TEXT, offsetof(struct period, state)},
    {"seconds", FIELD_INTEGER, offsetof(struct period, seconds)},
};
const struct record_type period_type = RECORD_TYPE(struct period, period_fields);

#define AT(member) offsetof(struct goodput, member)
static const struct field goodput_fields[] = {
    {"percent", FIELD_INTEGER, AT(percent), .keep_zero = true},
    {"summary", FIELD_TEXT, AT(summary)},
    {"gpuSeconds", FIELD_INTEGER, AT(gpu_seconds), .keep_zero = true},
    {"spareSeconds", FIELD_INTEGER, AT(spare_seconds)},
    {"seconds.queued", FIELD_INTEGER, AT(seconds[USE_QUEUED]), .keep_zero = true},
    {"seconds.starting", FIELD_INTEGER, AT(seconds[USE_STARTING]), .keep_zero = true},
    {"seconds.training", FIELD_INTEGER, AT(seconds[USE_TRAINING]), .keep_zero = true},
    {"seconds.repeated", FIELD_INTEGER, AT(seconds[USE_REPEATED]), .keep_zero = true},
    {"seconds.stalled", FIELD_INTEGER, AT(seconds[USE_STALLED]), .keep_zero = true},
    {"seconds.restarting", FIELD_INTEGER, AT(seconds[USE_RESTARTING]), .keep_zero = true},
    {"seconds.storing", FIELD_INTEGER, AT(seconds[USE_STORING]), .keep_zero = true},
    {"updateTime", FIELD_TIME, AT(update_time)},
    {"timeline", FIELD_RECORDS, AT(timeline), &period_type},
};
static const struct record_type goodput_type = RECORD_TYPE(struct goodput, goodput_fields);
#undef AT

#define AT(member) offsetof(struct divergence_record, member)
static const struct field divergence_fields[] = {
    {"first", FIELD_RECORD, AT(first), &divergence_type},
    {"pod", FIELD_TEXT, AT(pod)},
    {"node", FIELD_TEXT, AT(node)},
    {"attempt", FIELD_INTEGER, AT(attempt)},
    {"generation", FIELD_INTEGER, AT(generation)},
};
const struct record_type divergence_record_type = RECORD_TYPE(struct divergence_record, divergence_fields);
#undef AT

#define AT(member) offsetof(struct controller_state, member)
static const struct field controller_state_fields[] = {
    {"stage", FIELD_TEXT, AT(stage)},
    {"outcome", FIELD_TEXT, AT(outcome)},
    {"outcomeReason", FIELD_TEXT, AT(outcome_reason)},
    {"outcomeMessage", FIELD_TEXT, AT(outcome_message)},
    {"boundPods", FIELD_TEXTS, AT(bound_pods)},
    {"finished", FIELD_TEXTS, AT(finished)},
    {"holdsPlace", FIELD_FLAG, AT(admission.is_granted)},
    {"admittedTime", FIELD_TIME, AT(admission.first_time)},
    {"requeueTime", FIELD_TIME, AT(admission.retry_time)},
    {"placementFailures", FIELD_INTEGER, AT(admission.placement_failures)},
    {"devices", FIELD_RECORD, AT(devices), &claim_count_type},
    {"activeSeconds", FIELD_INTEGER, AT(active_seconds)},
    {"fruitlessDisruptions", FIELD_INTEGER, AT(fruitless_disruptions)},
    {"workspaceLoaded", FIELD_FLAG, AT(workspace_loaded)},
    {"workspaceUid", FIELD_TEXT, AT(workspace_uid)},
    {"sources", FIELD_RECORDS, AT(sources), &pinned_source_type},
    {"claim.isWanted", FIELD_FLAG, AT(claim.is_wanted)},
    {"claim.isForLog", FIELD_FLAG, AT(claim.is_for_log)},
    {"claim.isGranted", FIELD_FLAG, AT(claim.is_granted)},
    {"claim.forgoneAttempt", FIELD_INTEGER, AT(claim.forgone_attempt)},
    {"claim.unkeptFiles", FIELD_INTEGER, AT(claim.unkept_files)},
    {"phaseTime", FIELD_TIME, AT(phase_time)},
    {"reasonTime", FIELD_TIME, AT(reason_time)},
    {"gpuLosses.count", FIELD_INTEGER, AT(gpu_losses.count)},
    {"gpuLosses.newestPodTime", FIELD_TIME, AT(gpu_losses.newest_pod_time)},
    {"fullDisks.count", FIELD_INTEGER, AT(full_disks.count)},
    {"fullDisks.newestPodTime", FIELD_TIME, AT(full_disks.newest_pod_time)},
    {"nextOrdinals", FIELD_TEXT, AT(next_ordinals)},
    {"roster", FIELD_TEXT, AT(roster)},
    {"mayHaveReceipt", FIELD_FLAG, AT(may_have_receipt)},
    {"growth.isOnTrial", FIELD_FLAG, AT(growth.is_on_trial)},
    {"growth.setbacks", FIELD_INTEGER, AT(growth.setbacks)},
    {"growth.hasBegunAnew", FIELD_FLAG, AT(growth.has_begun_anew)},
    {"guesses.nodes", FIELD_TEXTS, AT(guesses.nodes)},
    {"guesses.texts", FIELD_INTEGER, AT(guesses.texts)},
    {"guesses.retries", FIELD_INTEGER, AT(guesses.retries)},
    {"guesses.step", FIELD_INTEGER, AT(guesses.step)},
    {"guesses.proofSeconds", FIELD_INTEGER, AT(guesses.proof_seconds)},
    {"guesses.textsAreOwn", FIELD_FLAG, AT(guesses.texts_are_own)},
    {"guesses.repeatsAreOwn", FIELD_FLAG, AT(guesses.repeats_are_own)},
    {"guesses.areGivenUp", FIELD_FLAG, AT(guesses.are_given_up)},
    {"barredNodes", FIELD_TEXTS, AT(barred_nodes)},
    {"shunnedNodes", FIELD_TEXTS, AT(shunned_nodes)},
    {"shunsNone", FIELD_FLAG, AT(shuns_none)},
    {"idleTime", FIELD_TIME, AT(admission.idle_time)},
    {"refusedPod", FIELD_TEXT, AT(refused_pod)},
    {"progress.attempt", FIELD_INTEGER, AT(progress.attempt)},
    {"progress.percent", FIELD_INTEGER, AT(progress.percent)},
    {"pace", FIELD_RECORD, AT(pace), &step_timing_type},
    {"stalledSince", FIELD_TIME, AT(stalled_since)},
    {"stallStacks", FIELD_TEXT, AT(stall_stacks)},
    {"stallPod", FIELD_TEXT, AT(stall_pod)},
    {"hungStep", FIELD_INTEGER, AT(hung_step)},
    {"hasHung", FIELD_FLAG, AT(has_hung)},
    {"warningSources", FIELD_RECORDS, AT(warning_sources), &warning_source_type},
    {"divergence", FIELD_RECORD, AT(divergence), &divergence_record_type},
    {"ledger.gpus", FIELD_INTEGER, AT(ledger.gpus)},
    {"ledger.unheld", FIELD_INTEGER, AT(ledger.unheld)},
    {"ledger.rankSeconds", FIELD_INTEGER, AT(ledger.rank_seconds)},
    {"ledger.commandStart", FIELD_INTEGER, AT(ledger.command_start)},
    {"ledger.firstStep", FIELD_INTEGER, AT(ledger.first_step)},
    {"ledger.stalled", FIELD_INTEGER, AT(ledger.stalled)},
    {"departedPods", FIELD_TEXTS, AT(departed_pods)},
    {"unstoredPods", FIELD_TEXTS, AT(unstored_pods)},
    {"rejectedGeneration", FIELD_INTEGER, AT(restore.rejected)},
    {"reinstatedGeneration", FIELD_INTEGER, AT(restore.reinstated)},
    {"wasCutShort", FIELD_FLAG, AT(restore.was_cut_short)},
    {"trialGeneration", FIELD_INTEGER, AT(trial_generation)},
    {"sparedGeneration", FIELD_INTEGER, AT(spared_generation)},
    {"owesFailure", FIELD_FLAG, AT(owes_failure)},
    {"admittedTemplate", FIELD_TEXT, AT(admission.template_digest)},
    {"queue", FIELD_TEXT, AT(admission.queue)},
    {"usablePods", FIELD_INTEGER, AT(admission.usable_pods)},
    {"grantedPods", FIELD_INTEGER, AT(admission.pods)},
    {"kueueAdmission", FIELD_TEXT, AT(admission.of_kueue)},
    {"placement", FIELD_JSON, AT(admission.placement)},
    {"gang", FIELD_TEXT, AT(admission.gang)},
    {"results", FIELD_JSON, AT(results)},
    {"framework", FIELD_JSON, AT(framework)},
    {"helper", FIELD_JSON, AT(helper)},
    {"nodes", FIELD_TEXTS, AT(nodes)},
};
const struct record_type controller_state_type =
    RECORD_TYPE(struct controller_state, controller_state_fields);
#undef AT

#define AT(member) offsetof(struct job_status, member)
static const struct field status_fields[] = {
    STATUS_HEAD_FIELDS(struct job_status),
    {"attempt", FIELD_INTEGER, AT(attempt), .keep_zero = true},
    {"restarts", FIELD_INTEGER, AT(restarts), .keep_zero = true},
    {"disruptions", FIELD_INTEGER, AT(disruptions), .keep_zero = true},
    {"learners", FIELD_TEXT, AT(learners)},
    {"size", FIELD_INTEGER, AT(size)},
    {"spares", FIELD_TEXT, AT(spares)},
    {"failure", FIELD_RECORD, AT(failure), &failure_type},
    {"attempts", FIELD_RECORDS, AT(attempts), &attempt_record_type},
    {"avoidedNodes", FIELD_RECORDS, AT(avoided_nodes), &avoided_node_type},
    {"progress.percent", FIELD_INTEGER, AT(percent)},
    {"progress.summary", FIELD_TEXT, AT(percent_text)},
    {"progress.step", FIELD_INTEGER, AT(step)},
    {"progress.totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"progress.estimatedCompletionTime", FIELD_TIME, AT(estimated_completion_time)},
    {"metrics", FIELD_JSON, AT(metrics)},
    {"metricsFrom", FIELD_TEXT, AT(metrics_from)},
    {"milestones", FIELD_JSON, AT(milestones)},
    {"checkpoint.generation", FIELD_INTEGER, AT(checkpoint.generation)},
    {"checkpoint.time", FIELD_TIME, AT(checkpoint.time)},
    {"checkpoint.step", FIELD_INTEGER, AT(checkpoint.step)},
    {"checkpoint.bytes", FIELD_INTEGER, AT(checkpoint.bytes)},
    {"queue", FIELD_TEXT, AT(queue)},
    {"gpus", FIELD_RECORD, AT(gpus), &gpu_status_type},
    {"goodput", FIELD_RECORD, AT(goodput), &goodput_type},
    {"warnings", FIELD_RECORDS, AT(warnings), &job_warning_type},
    {"warningSummary", FIELD_TEXT, AT(warning_summary)},
    {"resultsLocation", FIELD_TEXT, AT(results_location)},
    {"sources", FIELD_RECORDS, AT(commits), &pinned_commit_type},
    {"logTails", FIELD_RECORDS, AT(log_tails), &log_tail_type},
    {"series", FIELD_RECORDS, AT(series), &thinned_type},
    {"controller", FIELD_RECORD, AT(controller), &controller_state_type},
    {"controller.checkpointAttempt", FIELD_INTEGER, AT(checkpoint.attempt)},
    {"controller.checkpointElapsed", FIELD_INTEGER, AT(checkpoint.elapsed)},
};
const struct record_type job_status_type = RECORD_TYPE(struct job_status, status_fields);

bool status_has_pin(const struct job_status *status, const char *input) {
    return LIST_ANY(commit, status->commits, text_equal(commit->name, input));
}

bool status_has_source(const struct job_status *status, const char *job) {
    return LIST_ANY(source, status->controller.sources, text_equal(source->job, job));
}

void gpus_add(struct gpu_status *gpus, const char *type, int64_t held, int64_t queued) {
    struct gpus_of_type *entry = LIST_FIND(each, gpus->types, text_equal(each->name, type));
    if (!entry)
        *(entry = LIST_APPEND(gpus->types)) = (struct gpus_of_type){text_copy(type)};
    entry->held += held;
    entry->queued += queued;
    gpus->held += held;
    gpus->queued += queued;
}
