#include "pod_stacks.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>

#include <inttypes.h>

static const struct flag flags[] = {
    {"attempt", 0, FLAG_NUMBER, "N", "The stacks that were stored in that attempt", 1, 1000000},
    {"all", 0, FLAG_SWITCH, NULL, "Every thread of every process, and not only the ranks' main threads"},
    {"output", 'o', FLAG_CHOICE, "text|json|yaml", "Text (default), or a document with all that was read"},
    {0},
};

// Of that attempt; with 0, the last. NULL if there is none.
static const struct attempt_record *find_hang(const struct job *job, int64_t attempt) {
    const struct attempt_record *hang = NULL;
    FOR_EACH (record, job->status.attempts)
        if (text_equal(record->reason, REASON_HUNG) && (!attempt || record->number == attempt))
            hang = record;
    return hang;
}

// A job with no store still has the words of its hang.
static bool explain_absence(const struct job *job, int64_t attempt, struct error *error) {
    const struct attempt_record *hang = find_hang(job, attempt);
    if (hang)
        return error_set(error, "no stacks of %s are stored%s. Its status says: %s", job->meta.name,
                         job->results_source ? "" : "; give a job `results` to keep them",
                         text_or(hang->message, ""));
    return error_set(error, "%s has no stored stacks%s. They are stored when a job's steps stop",
                     job->meta.name, attempt ? " of that attempt" : "");
}

static bool run(struct invocation *invocation, struct error *error) {
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    int64_t attempt = flag_number(invocation, "attempt", 0);
    if (!cluster || !job_fetch_or_recall(&job, cluster, invocation->operands.items[0], true, error) ||
        !job_check_attempt(&job, attempt, error))
        return false;
    bool is_live =
        !attempt && !job_is_finished(&job) && text_equal(job.status.controller.stage, STAGE_RUNNING);
    automembers members = {0};
    members_list(&members, &job);
    CLEANUP(job_stacks_free) struct job_stacks stacks = {0};
    FOR_EACH (member, members)
        if (member->pod || !is_live)
            *LIST_APPEND(stacks) = (struct pod_stacks){member};
    // A later attempt may have stored those of a harmless pause.
    if (!is_live && find_hang(&job, attempt))
        attempt = find_hang(&job, attempt)->number;
    if (is_live ? !stacks_read_live(&stacks, cluster, &job, error)
                : job.status.attempt > 0 &&
                      !stacks_read_stored(&stacks, cluster, invocation, &job, attempt, error))
        return false;
    const struct pod_stacks *first = LIST_FIND(pod, stacks, pod->dump.processes.count > 0);
    if (!first)
        return is_live ? error_set(error, "no pod of %s has shown a process", job.meta.name)
                       : explain_absence(&job, attempt, error);
    if (!is_live)
        notice("As stored in attempt %" PRId64 ", at %s.", first->attempt,
               time_format(first->dump.time).text);
    const char *format = flag_text(invocation, "output");
    if (format_is_document(format)) {
        autojson *document = stacks_document(&stacks, &job, first->attempt);
        document_print(stdout, document, format);
    } else {
        stacks_print(&stacks, flag_is_set(invocation, "all"));
    }
    return true;
}

const struct command stacks_command = {
    .name = "stacks",
    .summary = "Show where each of a job's ranks is, or was when it hung",
    .usage = "JOB [FLAG...]",
    .description =
        "Reads the Python stacks of a running job's ranks, which does not disturb them, groups those\n"
        "that are equal and names the odd one. For a job that does not run, shows those that were stored\n"
        "at its last hang, or else when its steps last stopped.",
    .examples = "  kubectl ffdl stacks mnist\n"
                "  kubectl ffdl stacks mnist --attempt 1 --all\n",
    .operands = OPERANDS_JOB,
    .flags = {flags, store_flags},
    .run = run,
};
