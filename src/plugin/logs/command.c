#include "logs.h"

#include <ffdl/plugin/logs.h>
#include <ffdl/plugin/output.h>

#include <stdlib.h>
#include <unistd.h>

#define MESSAGE_INTERVAL SECONDS(10) // between messages of one phase and reason, such as a download's

static const struct flag flags[] = {
    {"follow", 'f', FLAG_SWITCH, NULL, "Go on across restarts, until the job ends"},
    {"all", 0, FLAG_SWITCH, NULL, "Every pod, or every one of --role, with a prefix on each line"},
    {"attempt", 0, FLAG_NUMBER, "N", "Only this attempt, from 1", 1, INT32_MAX},
    {"tail", 0, FLAG_NUMBER, "N", "Begin with the last N lines of each pod (default -1: all)", -1, 1000000},
    {"output", 'o', FLAG_CHOICE, "json|yaml", "A record for each line"},
    {0},
};

// ---- The job, as it changes

struct job_watch {
    struct kube_cache *cache;
    char *state; // the phase and reason that were last told
    char *message;
    int64_t told_time;
    int64_t start_time;
    bool has_changed;
    char *last_seen; // JSON
    char *trouble;
    struct job_warnings told_warnings;
};

static void keep_object(void *context, void *record, json_object *object) {
    (void)context;
    *(char **)record = text_copy(json_render(object));
}

// A job with a short TTL can end and go between two looks at the cache.
static void note_change(void *context, const void *record) {
    struct job_watch *watch = context;
    watch->has_changed = true;
    text_replace(&watch->last_seen, *(char *const *)record);
}

static void job_watch_clear(struct job_watch *watch) {
    kube_cache_free(watch->cache);
    free(watch->state);
    free(watch->message);
    free(watch->trouble);
    free(watch->last_seen);
    warnings_clear(&watch->told_warnings);
}

static void tell_state(struct job_watch *watch, const struct job *job) {
    const struct job_status *status = &job->status;
    job_tell_warnings(job, &watch->told_warnings);
    autofree char *state = text_format("%s%s%s%s", text_or(status->phase, ""), status->reason ? " (" : "",
                                       text_or(status->reason, ""), status->reason ? ")" : "");
    if (!*state && !watch->told_time && time_monotonic() > watch->start_time + MESSAGE_INTERVAL)
        text_replace(&state, "no operator has taken it up; see that one runs, and watches this namespace");
    bool has_news = !text_equal(status->message, watch->message) &&
                    time_monotonic() > watch->told_time + MESSAGE_INTERVAL;
    if (!*state || (text_equal(state, watch->state) && !has_news))
        return;
    notice("%s: %s%s%s", job->meta.name, state, text_is_empty(status->message) ? "" : ": ",
           text_or(status->message, ""));
    text_replace(&watch->state, state);
    text_replace(&watch->message, status->message);
    watch->told_time = time_monotonic();
}

// Fails once the job has been deleted, or if it may not be watched.
static bool refresh(struct job_watch *watch, struct job *job, struct error *error) {
    const char *trouble = kube_cache_trouble(watch->cache).message;
    if (text_contains(trouble, "forbidden"))
        return error_set(error, "%s", trouble);
    if (trouble && !watch->trouble)
        notice("warning: lost sight of %s, and will keep trying: %s", job->meta.name, trouble);
    if (!trouble && watch->trouble)
        notice("%s is in sight again.", job->meta.name);
    text_replace(&watch->trouble, trouble);
    if (!kube_cache_is_synced(watch->cache) || !watch->has_changed)
        return true;
    watch->has_changed = false;
    char *const *text = kube_cache_get(watch->cache, job->meta.namespace, job->meta.name);
    autojson *object = json_parse_text(text ? *text : watch->last_seen);
    bool is_same = text_equal(json_text_at(object, "metadata.uid"), job->meta.uid);
    if (is_same)
        job_from_object(job, object);
    return (text && is_same) || job_is_finished(job) ||
           error_set(error, "%s was deleted before it ended", job->meta.name);
}

// ---- Whose logs

// With --all, more are chosen as a job grows.
static bool add_logs(struct job_log *job_log, struct error *error) {
    automembers chosen = {0};
    if (!members_choose(&chosen, job_log->job, job_log->invocation, error))
        return false;
    struct members *members = &job_log->members;
    if (!members->items) {
        size_t room = chosen.count + (job_log->job->is_elastic ? POD_LIMIT : 0);
        members->items = allocate(room * sizeof *members->items);
        job_log->logs.items = allocate(room * sizeof *job_log->logs.items);
    }
    // An elastic job has no roles, so the new ones come last.
    for (size_t i = members->count; i < chosen.count; i++) {
        struct member *member = &members->items[members->count++];
        struct pod_log *log = &job_log->logs.items[job_log->logs.count++];
        *member = chosen.items[i];
        chosen.items[i] = (struct member){0};
        *log = (struct pod_log){job_log, member,
                                .printer = {&job_log->style, member, .is_released = job_log->follows}};
        log->cursor = (struct log_cursor){log_printer_show, &log->printer, member->index};
    }
    return true;
}

// ---- Following

static bool nothing_more_will_come(const struct job_log *job_log) {
    int64_t attempt = job_log->style.attempt;
    bool has_ended = attempt > 0;
    FOR_EACH (log, job_log->logs)
        has_ended =
            has_ended && log_cursor_is_whole(&log->cursor, attempt, attempt) && log->source != SOURCE_ROTATED;
    return has_ended || job_is_finished(job_log->job) ||
           (attempt > 0 && job_log->job->status.attempt > attempt);
}

static bool follow(struct job_log *job_log, struct error *error) {
    struct job *job = job_log->job;
    autofree char *fields = text_format("metadata.name=%s", job->meta.name);
    CLEANUP(job_watch_clear) struct job_watch watch = {.has_changed = true, .start_time = time_monotonic()};
    struct kube_cache_options options = {.query = {&training_jobs, .fields = fields},
                                         .type = {NULL, sizeof(char *), keep_object, free_pointer},
                                         .on_change = note_change,
                                         .context = &watch};
    watch.cache = cluster_watch(job_log->cluster, options);
    job_log->follows = true;
    raise_descriptor_limit(); // each pod takes a connection, or kubectl's three pipes
    for (int64_t end_time = 0;;) {
        bool may_have_moved = watch.has_changed && job->has_ranks;
        if (!end_time && !refresh(&watch, job, error))
            return false;
        if (may_have_moved && job->is_elastic && job_log->style.has_prefix && !add_logs(job_log, error))
            return false;
        FOR_EACH (log, job_log->logs)
            if (may_have_moved || log->moved_time)
                pod_log_follow_rank(log);
        if (!job_is_finished(job))
            tell_state(&watch, job);
        bool is_drained = true;
        FOR_EACH (log, job_log->logs)
            pod_log_advance(log);
        if (!end_time && nothing_more_will_come(job_log))
            end_time = time_monotonic();
        FOR_EACH (log, job_log->logs)
            is_drained = is_drained && end_time && pod_log_is_drained(log, end_time);
        if (!output_flush(error) || (!is_drained && !cluster_wait(job_log->cluster, SECONDS(1), error)))
            return false;
        if (is_drained)
            break;
    }
    FOR_EACH (log, job_log->logs)
        pod_log_disconnect(log);
    bool is_complete = job_log_complete(job_log, error);
    if (job_is_finished(job))
        tell_state(&watch, job);
    return is_complete;
}

// ---- The command

static bool read_backlog(struct job_log *job_log, struct error *error) {
    FOR_EACH (log, job_log->logs) {
        pod_log_read_once(log);
        if (!check_not_interrupted(error) || !output_flush(error))
            return false;
    }
    bool is_complete = job_log_complete(job_log, error);
    FOR_EACH (log, job_log->logs)
        log_printer_release(&log->printer);
    return is_complete;
}

static bool await_pods(struct job_log *job_log, struct error *error) {
    job_log->pods = pod_states_start(job_log->cluster, job_log->job);
    while (!kube_cache_is_synced(job_log->pods) && !kube_cache_trouble(job_log->pods).message)
        if (!cluster_wait(job_log->cluster, SECONDS(1), error))
            return false;
    if (!kube_cache_is_synced(job_log->pods))
        notice("warning: only what is stored can be shown: %s", kube_cache_trouble(job_log->pods).message);
    return true;
}

static void job_log_clear(struct job_log *job_log) {
    FOR_EACH (log, job_log->logs) {
        pod_log_disconnect(log);
        log_printer_release(&log->printer);
        log_cursor_clear(&log->cursor);
        free(log->container);
    }
    free(job_log->logs.items);
    members_clear(&job_log->members);
    kube_cache_free(job_log->pods);
}

static bool show(struct cluster *cluster, const struct invocation *invocation, struct job *job,
                 const char *format, struct error *error) {
    CLEANUP(job_log_clear) struct job_log job_log = {cluster, invocation, job};
    job_log.style =
        (struct log_style){format, flag_is_set(invocation, "all"), isatty(STDOUT_FILENO),
                           flag_number(invocation, "attempt", 0), flag_number(invocation, "tail", -1)};
    if (!add_logs(&job_log, error) || !await_pods(&job_log, error))
        return false;
    if (!flag_is_set(invocation, "follow") || !job->meta.uid)
        return read_backlog(&job_log, error);
    return (job_log.style.tail < 0 || read_backlog(&job_log, error)) && follow(&job_log, error);
}

bool logs_follow(struct cluster *cluster, const struct invocation *invocation, struct job *job,
                 struct error *error) {
    return show(cluster, invocation, job, NULL, error);
}

static bool run(struct invocation *invocation, struct error *error) {
    autocluster *cluster = cluster_open(invocation, error);
    autojob job = {0};
    if (!cluster || !job_fetch_or_recall(&job, cluster, invocation->operands.items[0], true, error))
        return false;
    const struct job_status *status = &job.status;
    bool may_come = flag_is_set(invocation, "follow") && !job_is_finished(&job);
    if (status->attempt == 0 && !may_come)
        return error_set(error, "%s has not run%s. It is %s%s%s", job.meta.name,
                         job_is_finished(&job) ? "" : " yet, and --follow waits for it",
                         text_or(status->phase, "new"), text_is_empty(status->message) ? "" : ": ",
                         text_or(status->message, ""));
    if (!may_come && !job_check_attempt(&job, flag_number(invocation, "attempt", 0), error))
        return false;
    return show(cluster, invocation, &job, flag_text(invocation, "output"), error);
}

const struct command logs_command = {
    .name = "logs",
    .summary = "Print a job's output, live or stored",
    .usage = "JOB [FLAG...]",
    .description =
        "Prints the output of a job's commands, over all attempts. Once the pods are gone it comes from\n"
        "the job's results, and for a job with none, from the short tail in its status.",
    .examples = "  # Learner 1, from before its start until the job ends\n"
                "  kubectl ffdl logs mnist --follow\n\n"
                "  # How each pod's second attempt ended\n"
                "  kubectl ffdl logs mnist --all --attempt 2 --tail 20\n",
    .operands = OPERANDS_JOB,
    .flags = {flags, member_flags, store_flags},
    .run = run,
};
