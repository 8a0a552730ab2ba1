// status.warnings: what the user should know though the job goes on. There is one for each reason.
#include "notes.h"

#include <string.h>

static void summarize(struct job_status *status) {
    autobuffer reasons = {0};
    FOR_EACH (warning, status->warnings)
        buffer_printf(&reasons, "%s%s", reasons.length ? "," : "", text_or(warning->reason, ""));
    text_replace(&status->warning_summary, reasons.data);
}

static struct warning_source *source_of(const struct planner *planner, const char *reason) {
    return LIST_FIND(source, planner->controller->warning_sources, text_equal(source->reason, reason));
}

void warn(struct planner *planner, const char *reason, const char *format, ...) {
    va_list values;
    va_start(values, format);
    autofree char *message = text_vformat(format, values);
    va_end(values);
    if (warnings_set(&planner->status->warnings, reason, message))
        summarize(planner->status);
    struct warning_source *source = source_of(planner, reason);
    if (source)
        text_replace(&source->pod, NULL);
}

void withdraw_warning(struct job_status *status, const char *reason) {
    struct job_warning *warning = warnings_find(&status->warnings, reason);
    if (!warning)
        return;
    record_clear(&job_warning_type, warning);
    size_t later = (size_t)(status->warnings.items + --status->warnings.count - warning);
    memmove(warning, warning + 1, later * sizeof *warning);
    summarize(status);
}

// Only the first pod to give a reason may change its message, which would otherwise go back and forth.
static void take_from(struct planner *planner, const struct observed_pod *seen) {
    FOR_EACH (reported, seen->sync->report.warnings) {
        const char *pod = seen->pod->meta.name;
        struct warning_source *source = source_of(planner, reported->reason);
        if (warnings_find(&planner->status->warnings, reported->reason) &&
            !(source && text_equal(source->pod, pod)))
            continue;
        autofree char *named = name_pod(planner->view, pod);
        warn(planner, reported->reason, "Pod %s: %s", named, text_or(reported->message, ""));
        source = source ? source : LIST_APPEND(planner->controller->warning_sources);
        text_replace(&source->reason, reported->reason);
        text_replace(&source->pod, pod);
    }
}

static bool has_caught_up(const struct planner *planner) {
    return LIST_ALL(member, planner->members,
                    member->sync->has_report &&
                        !warnings_find(&member->sync->report.warnings, REASON_CHECKPOINT_BEHIND));
}

static void note_exposure(struct planner *planner) {
    if (planner->job->isolated && job_count_host_groups(planner->job) > 0)
        warn(planner, REASON_NOT_ISOLATED,
             "NetworkPolicies do not cover pods with hostNetwork, so whatever reaches their nodes can reach "
             "the command's ports. %s",
             reason_named(REASON_NOT_ISOLATED)->remedy);
    else
        withdraw_warning(planner->status, REASON_NOT_ISOLATED);
}

// Only one end of a closed connection can tell of it, so every learner must have been heard.
static void note_contact(struct planner *planner) {
    int64_t alone = 0;
    FOR_EACH (member, planner->members) {
        if (member->sync->report.contact == CONTACT_MADE) {
            withdraw_warning(planner->status, REASON_NOT_DISTRIBUTED);
            return;
        }
        alone +=
            member->sync->report.contact == CONTACT_NONE && text_equal(member->group->role, ROLE_LEARNER);
    }
    if (alone > 1 && alone == (int64_t)ranked_learners(planner->view).count)
        warn(planner, REASON_NOT_DISTRIBUTED,
             "The %d learners have not connected to each other, so they are not training one model. Check "
             "that the script is distributed, that no flag asks for one machine, and that the command adds "
             "to PYTHONPATH and does not replace it. %s",
             (int)alone, reason_named(REASON_NOT_DISTRIBUTED)->remedy);
}

static void note_ignored(struct planner *planner) {
    if (planner->job->ignored && !job_is_refused(planner->job))
        warn(planner, REASON_FIELD_IGNORED, "The job goes on, but: %s.", planner->job->ignored);
    else
        withdraw_warning(planner->status, REASON_FIELD_IGNORED);
}

void note_warnings(struct planner *planner) {
    note_ignored(planner);
    note_contact(planner);
    note_exposure(planner);
    if (has_caught_up(planner))
        withdraw_warning(planner->status, REASON_CHECKPOINT_BEHIND);
    FOR_EACH (seen, planner->observed->pods)
        take_from(planner, seen);
}
