// The JSON names of what the operator and a helper send each other.
#include <ffdl/protocol.h>

static const struct field peer_fields[] = {
    {"role", FIELD_TEXT, offsetof(struct peer, role)},
    {"host", FIELD_TEXT, offsetof(struct peer, host)},
    {"address", FIELD_TEXT, offsetof(struct peer, address)},
    {"node", FIELD_TEXT, offsetof(struct peer, node)},
    {"publicKey", FIELD_TEXT, offsetof(struct peer, public_key)},
    {"portBlock", FIELD_INTEGER, offsetof(struct peer, port_block)},
};
static const struct record_type peer_type = RECORD_TYPE(struct peer, peer_fields);

static const struct field pin_fields[] = {
    {"input", FIELD_TEXT, offsetof(struct pin, input)},
    {"commit", FIELD_TEXT, offsetof(struct pin, commit)},
};
const struct record_type pin_type = RECORD_TYPE(struct pin, pin_fields);

static const struct field order_fields[] = {
    {"attempt", FIELD_INTEGER, offsetof(struct order, attempt)},
    {"step", FIELD_INTEGER, offsetof(struct order, step)},
    {"roster", FIELD_TEXT, offsetof(struct order, roster)},
    {"peers", FIELD_RECORDS, offsetof(struct order, peers), &peer_type},
    {"restore.rejected", FIELD_INTEGER, offsetof(struct order, restore.rejected)},
    {"restore.reinstated", FIELD_INTEGER, offsetof(struct order, restore.reinstated)},
    {"restore.wasCutShort", FIELD_FLAG, offsetof(struct order, restore.was_cut_short)},
    {"isLast", FIELD_FLAG, offsetof(struct order, is_last)},
    {"pins", FIELD_RECORDS, offsetof(struct order, pins), &pin_type},
    {"pinsContent", FIELD_FLAG, offsetof(struct order, pins_content)},
    {"stackInterval", FIELD_INTEGER, offsetof(struct order, stack_interval)},
    {"claim.hasStore", FIELD_FLAG, offsetof(struct order, claim.has_store)},
    {"claim.forgoneAttempt", FIELD_INTEGER, offsetof(struct order, claim.forgone_attempt)},
    {"claim.grant", FIELD_RECORD, offsetof(struct order, claim.grant), &grant_type},
    {"claim.access", FIELD_RECORD, offsetof(struct order, claim.access), &claim_access_type},
    {"learner", FIELD_INTEGER, offsetof(struct order, learner)},
    {"generation", FIELD_INTEGER, offsetof(struct order, generation)},
};
const struct record_type order_type = RECORD_TYPE(struct order, order_fields);

static const struct field sync_call_fields[] = {
    {"version", FIELD_INTEGER, offsetof(struct sync_call, version)},
    {"podUID", FIELD_TEXT, offsetof(struct sync_call, pod_uid)},
    {"sequence", FIELD_INTEGER, offsetof(struct sync_call, sequence)},
    {"order", FIELD_RECORD, offsetof(struct sync_call, order), &order_type},
    {"seen", FIELD_TEXT, offsetof(struct sync_call, seen)},
    {"hold", FIELD_INTEGER, offsetof(struct sync_call, hold)},
    {"progressDelay", FIELD_INTEGER, offsetof(struct sync_call, progress_delay)},
};
const struct record_type sync_call_type = RECORD_TYPE(struct sync_call, sync_call_fields);

static const struct field metric_fields[] = {
    {"name", FIELD_TEXT, offsetof(struct metric, name)},
    {"value", FIELD_TEXT, offsetof(struct metric, value)},
};
const struct record_type metric_type = RECORD_TYPE(struct metric, metric_fields);

static const struct field ending_fields[] = {
    {"time", FIELD_INTEGER, offsetof(struct ending, time)},
    {"exitCode", FIELD_INTEGER, offsetof(struct ending, exit_code)},
    {"signal", FIELD_INTEGER, offsetof(struct ending, signal)},
    {"afterStop", FIELD_FLAG, offsetof(struct ending, after_stop)},
    {"containerDied", FIELD_FLAG, offsetof(struct ending, container_died)},
    {"outOfMemory", FIELD_FLAG, offsetof(struct ending, out_of_memory)},
    {"processKilled", FIELD_FLAG, offsetof(struct ending, process_killed)},
    {"onlyByStop", FIELD_FLAG, offsetof(struct ending, only_by_stop)},
    {"logTail", FIELD_TEXT, offsetof(struct ending, log_tail)},
    {"errors", FIELD_TEXT, offsetof(struct ending, errors)},
};
const struct record_type ending_type = RECORD_TYPE(struct ending, ending_fields);

static const struct field divergence_fields[] = {
    {"metric", FIELD_TEXT, offsetof(struct divergence, metric)},
    {"value", FIELD_TEXT, offsetof(struct divergence, value)},
    {"step", FIELD_INTEGER, offsetof(struct divergence, step)},
};
const struct record_type divergence_type = RECORD_TYPE(struct divergence, divergence_fields);

static const struct field job_warning_fields[] = {
    {"reason", FIELD_TEXT, offsetof(struct job_warning, reason)},
    {"message", FIELD_TEXT, offsetof(struct job_warning, message)},
};
const struct record_type job_warning_type = RECORD_TYPE(struct job_warning, job_warning_fields);

static const struct field checkpoint_fields[] = {
    {"generation", FIELD_INTEGER, offsetof(struct checkpoint_report, generation)},
    {"time", FIELD_INTEGER, offsetof(struct checkpoint_report, time)},
    {"step", FIELD_INTEGER, offsetof(struct checkpoint_report, step)},
    {"bytes", FIELD_INTEGER, offsetof(struct checkpoint_report, bytes)},
    {"hasConfirmed", FIELD_FLAG, offsetof(struct checkpoint_report, has_confirmed)},
    {"attempt", FIELD_INTEGER, offsetof(struct checkpoint_report, attempt)},
    {"elapsed", FIELD_INTEGER, offsetof(struct checkpoint_report, elapsed)},
    {"sound", FIELD_INTEGER, offsetof(struct checkpoint_report, sound)},
    {"hasRestored", FIELD_FLAG, offsetof(struct checkpoint_report, has_restored)},
    {"restored", FIELD_INTEGER, offsetof(struct checkpoint_report, restored)},
    {"isOnTrial", FIELD_FLAG, offsetof(struct checkpoint_report, is_on_trial)},
    {"hasProgressed", FIELD_FLAG, offsetof(struct checkpoint_report, has_progressed)},
    {"isPending", FIELD_FLAG, offsetof(struct checkpoint_report, is_pending)},
};
const struct record_type checkpoint_report_type = RECORD_TYPE(struct checkpoint_report, checkpoint_fields);

static const struct field step_timing_fields[] = {
    {"startup", FIELD_INTEGER, offsetof(struct step_timing, startup)},
    {"longestGap", FIELD_INTEGER, offsetof(struct step_timing, longest_gap)},
    {"stalled", FIELD_INTEGER, offsetof(struct step_timing, stalled)},
};
const struct record_type step_timing_type = RECORD_TYPE(struct step_timing, step_timing_fields);

static const struct field place_fields[] = {
    {"function", FIELD_TEXT, offsetof(struct place, function)},
    {"location", FIELD_TEXT, offsetof(struct place, location)},
    {"firstRank", FIELD_TEXT, offsetof(struct place, first_rank)},
    {"ranks", FIELD_INTEGER, offsetof(struct place, ranks)},
    {"isWaiting", FIELD_FLAG, offsetof(struct place, is_waiting)},
};
const struct record_type place_type = RECORD_TYPE(struct place, place_fields);

static const struct field stack_report_fields[] = {
    {"looks", FIELD_INTEGER, offsetof(struct stack_report, looks)},
    {"stillFor", FIELD_INTEGER, offsetof(struct stack_report, still_for)},
    {"places", FIELD_RECORDS, offsetof(struct stack_report, places), &place_type},
};
const struct record_type stack_report_type = RECORD_TYPE(struct stack_report, stack_report_fields);

static const struct field report_fields[] = {
    {"version", FIELD_INTEGER, offsetof(struct report, version)},
    {"podUID", FIELD_TEXT, offsetof(struct report, pod_uid)},
    {"revision", FIELD_TEXT, offsetof(struct report, revision)},
    {"loaded", FIELD_FLAG, offsetof(struct report, loaded)},
    {"takesRanks", FIELD_FLAG, offsetof(struct report, takes_ranks)},
    {"defect", FIELD_TEXT, offsetof(struct report, defect)},
    {"publicKey", FIELD_TEXT, offsetof(struct report, public_key)},
    {"receipt", FIELD_INTEGER, offsetof(struct report, receipt)},
    {"prepared", FIELD_TEXT, offsetof(struct report, prepared)},
    {"attempt", FIELD_INTEGER, offsetof(struct report, attempt)},
    {"started", FIELD_FLAG, offsetof(struct report, started)},
    {"startTime", FIELD_INTEGER, offsetof(struct report, start_time)},
    {"isStopping", FIELD_FLAG, offsetof(struct report, is_stopping)},
    {"ending", FIELD_RECORD, offsetof(struct report, ending), &ending_type},
    {"stored", FIELD_FLAG, offsetof(struct report, stored)},
    {"lacksStore", FIELD_FLAG, offsetof(struct report, lacks_store)},
    {"files", FIELD_INTEGER, offsetof(struct report, files)},
    {"hasNoResults", FIELD_FLAG, offsetof(struct report, has_no_results)},
    {"contact", FIELD_INTEGER, offsetof(struct report, contact)},
    {"checkpoint", FIELD_RECORD, offsetof(struct report, checkpoint), &checkpoint_report_type},
    {"warnings", FIELD_RECORDS, offsetof(struct report, warnings), &job_warning_type},
    {"trouble.reason", FIELD_TEXT, offsetof(struct report, trouble.reason)},
    {"trouble.message", FIELD_TEXT, offsetof(struct report, trouble.message)},
    {"trouble.isFinal", FIELD_FLAG, offsetof(struct report, trouble.is_final)},
    {"transfer.what", FIELD_TEXT, offsetof(struct report, transfer.what)},
    {"transfer.doneBytes", FIELD_INTEGER, offsetof(struct report, transfer.done_bytes)},
    {"transfer.totalBytes", FIELD_INTEGER, offsetof(struct report, transfer.total_bytes)},
    {"transfer.bytesPerSecond", FIELD_INTEGER, offsetof(struct report, transfer.bytes_per_second)},
    {"quietFor", FIELD_INTEGER, offsetof(struct report, quiet_for)},
    {"time", FIELD_INTEGER, offsetof(struct report, time)},
    {"checkpointTime", FIELD_INTEGER, offsetof(struct report, checkpoint_time)},
    {"step", FIELD_INTEGER, offsetof(struct report, step)},
    {"totalSteps", FIELD_INTEGER, offsetof(struct report, total_steps)},
    {"percent", FIELD_INTEGER, offsetof(struct report, percent)},
    {"epochEnd", FIELD_INTEGER, offsetof(struct report, epoch_end)},
    {"secondsLeft", FIELD_INTEGER, offsetof(struct report, seconds_left)},
    {"steps", FIELD_RECORD, offsetof(struct report, steps), &step_timing_type},
    {"stepAge", FIELD_INTEGER, offsetof(struct report, step_age)},
    {"stacks", FIELD_RECORD, offsetof(struct report, stacks), &stack_report_type},
    {"metrics", FIELD_RECORDS, offsetof(struct report, metrics), &metric_type},
    {"series", FIELD_RECORDS, offsetof(struct report, series), &metric_type},
    {"milestones", FIELD_RECORDS, offsetof(struct report, milestones), &metric_type},
    {"divergence", FIELD_RECORD, offsetof(struct report, divergence), &divergence_type},
    {"soundMetrics", FIELD_TEXTS, offsetof(struct report, sound_metrics)},
    {"pins", FIELD_RECORDS, offsetof(struct report, pins), &pin_type},
};
const struct record_type report_type = RECORD_TYPE(struct report, report_fields);
