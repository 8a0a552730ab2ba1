// Fills in a finding's sentence. What is filled in is not read again, so users' braces stay text.
#include "words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ERROR_LINE_LIMIT 400

static char *list_queues(const struct config *config) {
    autobuffer names = {0};
    FOR_EACH (queue, config->queues)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", queue->name);
    return text_copy(text_or(names.data, "none"));
}

static const char *crd_of(const char *section) {
    return text_equal(section, "kueue") ? "Workload of " KUEUE_API_VERSION ". Install Kueue 0.15 or later"
           : text_equal(section, gang_sections[GANG_VOLCANO])
               ? "PodGroup of " VOLCANO_API_VERSION ". Install Volcano"
               : "PodGroup of " COSCHEDULING_API_VERSION ". Install scheduler-plugins";
}

static char *describe_duration(int64_t seconds) {
    return seconds > 60 && seconds % 60 == 0 ? text_format("%" PRId64 " minutes", seconds / 60)
                                             : text_format("%" PRId64 " s", seconds);
}

static char *or_else(char *words, const char *otherwise) {
    return words ? words : text_copy(otherwise);
}

// As the plugin and the results count them: "learner 1" has rank 0.
static char *name_learner(const struct member *member) {
    return member->rank < 0 ? text_copy("a spare")
                            : text_format("%s %d", member->group->role, member->rank + 1);
}

char *name_pod(const struct view *view, const char *pod) {
    const struct member *member = LIST_FIND(each, view->members, text_equal(each->name, pod));
    bool is_alone = view->members.count + view->spares.count == 1;
    autofree char *learner = member && !is_alone ? name_learner(member) : NULL;
    return learner ? text_format("%s (%s)", pod, learner) : text_copy(pod);
}

static int line_length(const char *text) {
    return (int)LESSER(strcspn(text_or(text, ""), "\n"), ERROR_LINE_LIMIT);
}

static char *compose(const struct view *view, const struct finding *finding, const char *word) {
    const struct observed *observed = view->observed;
    if (text_equal(word, "number") || text_equal(word, "limit"))
        return text_format("%" PRId64, text_equal(word, "limit") ? finding->limit : finding->number);
    if (text_equal(word, "bytes"))
        return text_from_bytes_count(finding->number);
    if (text_equal(word, "duration"))
        return describe_duration(finding->number);
    if (text_equal(word, "time"))
        return text_copy(time_format(finding->time).text);
    if (text_equal(word, "quoted"))
        return text_copy_bytes(finding->evidence, strcspn(finding->evidence, "\""));
    if (text_equal(word, "word")) // the first
        return text_copy_bytes(finding->evidence, strcspn(finding->evidence, " "));
    if (text_equal(word, "summary"))
        return summarize_scheduler(finding->evidence);
    if (text_equal(word, "of_duration")) {
        autofree char *duration = describe_duration(finding->number);
        return finding->number > 0 ? text_format(" of %s", duration) : text_copy("");
    }
    if (text_equal(word, "learner"))
        return name_learner(finding->member);
    if (text_equal(word, "line"))
        return text_format("%.*s", line_length(finding->evidence), text_or(finding->evidence, ""));
    if (text_equal(word, "after"))
        return finding->evidence
                   ? text_format(", after \"%.*s\"", line_length(finding->evidence), finding->evidence)
                   : text_copy("");
    if (text_equal(word, "object")) {
        autofree char *pod = finding->member ? name_pod(view, finding->member->name) : NULL;
        return text_format("%s %s", pod ? "Pod" : observed->refusal.kind, pod ?: observed->refusal.name);
    }
    if (text_equal(word, "shortage"))
        return describe_shortage(view, finding->member);
    if (text_equal(word, "at_step"))
        return finding->limit > 0 ? text_format(" at step %" PRId64, finding->limit) : text_copy("");
    if (text_equal(word, "gpu_types"))
        return list_gpu_types(observed);
    if (text_equal(word, "queues"))
        return list_queues(view->config);
    if (text_equal(word, "workload_class"))
        return job_workload_class(view->job);
    if (text_equal(word, "quota_words") || text_equal(word, "eviction_words"))
        return or_else(
            workload_words(observed->workload, text_equal(word, "quota_words") ? "QuotaReserved" : "Evicted"),
            "no more");
    if (text_equal(word, "checks"))
        return or_else(workload_pending_checks(observed->workload), "none is listed.");
    if (!text_equal(word, "because"))
        return text_format("{%s}", word); // which a test looks for
    struct finding cause = *finding;
    cause.kind = finding->because;
    return text_copy(describe(view, &cause).text);
}

static char *fill_in(const struct view *view, const struct finding *finding, const char *word) {
    const struct member *member = finding->member;
    const struct pod *pod = finding->pod ? finding->pod : member ? member->pod : NULL;
    const struct workload *workload = view->observed->workload;
    const char *const ready[][2] = {
        {"pod", member ? member->name : NULL},
        {"node", pod ? pod->node : NULL},
        {"waiting_reason", pod ? pod->waiting_reason : NULL},
        {"name", finding->name},
        {"evidence", finding->evidence},
        {"stacks", finding->stacks},
        {"remedy", reason_named(reason_of(finding))->remedy},
        {"workload", workload ? workload->child.meta.name : view->job->groups.items->name},
        {"workspace", view->job->workspace_claim},
        {"crd", crd_of(finding->name)},
    };
    for (size_t i = 0; i < COUNT_OF(ready); i++)
        if (text_equal(word, ready[i][0]))
            return text_copy(text_or(ready[i][1], ""));
    return compose(view, finding, word);
}

// {word:700} gives at most that many bytes, so that what follows it is not cut off.
struct description describe(const struct view *view, const struct finding *finding) {
    autobuffer whole = {0};
    const char *rest = text_or(sentence_of(finding->kind), "");
    bool has_named_learner = strstr(rest, "{learner}");
    for (const char *open; (open = strchr(rest, '{')); rest = strchr(open, '}') + 1) {
        size_t length = strcspn(open + 1, ":}");
        autofree char *word = text_copy_bytes(open + 1, length);
        bool is_first_pod = !has_named_learner && finding->member && text_equal(word, "pod");
        has_named_learner |= is_first_pod;
        autofree char *filled =
            is_first_pod ? name_pod(view, finding->member->name) : fill_in(view, finding, word);
        long limit = open[length + 1] == ':' ? strtol(open + length + 2, NULL, 10) : -1;
        buffer_printf(&whole, "%.*s%.*s", (int)(open - rest), rest, (int)limit, filled);
    }
    buffer_append_text(&whole, rest);
    struct description description = {0};
    autofree char *printable = text_printable(whole.data, whole.length, sizeof description.text - 1);
    memcpy(description.text, printable, strlen(printable));
    return description;
}
