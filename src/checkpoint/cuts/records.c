// The JSON names of what a job's helpers tell each other.
#include <ffdl/checkpoint/cuts.h>

#define AT(member) offsetof(struct directive, member)
static const struct field directive_fields[] = {
    {"serial", FIELD_INTEGER, AT(serial)},
    {"quiet", FIELD_INTEGER, AT(quiet)},
    {"isUrgent", FIELD_FLAG, AT(is_urgent)},
    {"cut", FIELD_INTEGER, AT(cut)},
    {"epoch", FIELD_INTEGER, AT(epoch)},
    {"confirmedBy", FIELD_TEXT, AT(confirmed_by)},
    {"step", FIELD_INTEGER, AT(step)},
    {"totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"confirmed", FIELD_INTEGER, AT(confirmed)},
    {"storing", FIELD_INTEGER, AT(storing)},
    {"committed", FIELD_INTEGER, AT(committed)},
    {"pruned", FIELD_TEXT, AT(pruned)},
    {"prunedSize", FIELD_INTEGER, AT(pruned_size)},
    {"prunedCut", FIELD_INTEGER, AT(pruned_cut)},
    {"soundness", FIELD_RECORD, AT(soundness), &soundness_type},
};
const struct record_type directive_type = RECORD_TYPE(struct directive, directive_fields);
#undef AT

#define AT(member) offsetof(struct cut_status, member)
static const struct field cut_status_fields[] = {
    {"serial", FIELD_INTEGER, AT(serial)},
    {"epoch", FIELD_INTEGER, AT(epoch)},
    {"blocker", FIELD_TEXT, AT(blocker)},
    {"isBroken", FIELD_FLAG, AT(is_broken)},
    {"hasProgressed", FIELD_FLAG, AT(has_progressed)},
    {"hasNewLogs", FIELD_FLAG, AT(has_new_logs)},
    {"step", FIELD_INTEGER, AT(step)},
    {"totalSteps", FIELD_INTEGER, AT(total_steps)},
    {"soundness", FIELD_RECORD, AT(soundness), &soundness_type},
    {"writtenFiles", FIELD_INTEGER, AT(written.files)},
    {"writtenBytes", FIELD_INTEGER, AT(written.bytes)},
    {"writtenNames", FIELD_INTEGER, AT(written.names)},
    {"writtenSince", FIELD_INTEGER, AT(written_since)},
    {"asked", FIELD_INTEGER, AT(asked)},
    {"accepted", FIELD_INTEGER, AT(accepted)},
    {"marker", FIELD_INTEGER, AT(marker)},
    {"stored", FIELD_INTEGER, AT(stored)},
    {"dropped", FIELD_INTEGER, AT(dropped)},
    {"failure", FIELD_TEXT, AT(failure)},
};
const struct record_type cut_status_type = RECORD_TYPE(struct cut_status, cut_status_fields);
#undef AT
