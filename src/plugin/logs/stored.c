// Fills in what a pod's live log does not have.
#include "logs.h"

#include <ffdl/plugin/output.h>

#include <inttypes.h>
#include <string.h>

// A sink for the log files of any of the job's pods.
struct file_reader {
    struct job_log *job_log;
    int64_t last_attempt;
    bool is_last_read; // nothing will be added to a line that has no end
    struct log_reading reading;
    struct lines lines;
};

static bool on_begin(void *context, const struct export_file *file, struct error *error) {
    (void)error;
    struct file_reader *reader = context;
    reader->reading = (struct log_reading){.last_attempt = reader->last_attempt};
    reader->lines = (struct lines){log_reading_take, &reader->reading};
    FOR_EACH (log, reader->job_log->logs)
        if (text_starts_with(file->path, log->member->folder) &&
            text_equal(file->path + strlen(log->member->folder), "/" AGENT_LOG_NAME))
            reader->reading.cursor = &log->cursor;
    return true;
}

static bool on_data(void *context, const void *data, size_t length, struct error *error) {
    struct file_reader *reader = context;
    if (reader->reading.cursor)
        lines_feed(&reader->lines, data, length);
    return output_flush(error);
}

static bool on_end(void *context, struct error *error) {
    struct file_reader *reader = context;
    if (reader->is_last_read)
        lines_finish(&reader->lines);
    lines_reset(&reader->lines);
    return output_flush(error);
}

static bool on_skip(void *context, const char *path, const char *cause, struct error *error) {
    (void)error;
    struct file_reader *reader = context;
    lines_reset(&reader->lines);
    notice("warning: cannot read %s: %s", path, cause);
    return true;
}

// From the store, or from the pod if one is named.
static bool read_files(struct file_reader reader, struct texts folders, const char *pod,
                       struct error *error) {
    struct job_log *job_log = reader.job_log;
    struct export_sink sink = {NULL, on_begin, on_data, on_end, on_skip, &reader};
    struct results_query query = {folders, AGENT_LOG_NAME, &sink};
    bool is_read = pod ? results_read_pod(job_log->cluster, job_log->job, pod, &query, error)
                       : results_read(job_log->cluster, job_log->invocation, job_log->job, &query, error);
    lines_reset(&reader.lines);
    return is_read;
}

static bool will_read_on(const struct job_log *job_log) {
    return flag_is_set(job_log->invocation, "follow") && !job_is_finished(job_log->job);
}

// A log that has been rotated starts with lines that have no number, and one that is gone is a complaint.
static void take_from_start(void *context, struct line line) {
    struct log_reading *reading = context;
    struct log_marker marker;
    if (reading->has_segment || (log_marker_parse(&marker, line) && marker.is_start))
        log_reading_take(reading, line);
}

// What the container wrote before it died, for a user who may read logs but not run programs in pods.
static void read_previous_container(struct pod_log *log, int64_t last_attempt) {
    struct cluster *cluster = log->job_log->cluster;
    autobuffer text = {0};
    autofree char *pod = kube_path(&pods, cluster->namespace, log->member->pod);
    autofree char *path = text_format("%s/log?container=" CONTAINER_LEARNER "&previous=true", pod);
    cluster_get_text(cluster, path, &text);
    struct log_reading reading = {&log->cursor, last_attempt};
    struct lines lines = {take_from_start, &reading};
    lines_feed(&lines, text.data, text.length);
    lines_finish(&lines);
}

static void add_tail(struct pod_log *log, int64_t attempt, const char *tail) {
    if (attempt <= log->drained_attempt && log_cursor_has_begun(&log->cursor, attempt))
        return;
    if (!log_cursor_add_tail(&log->cursor, attempt, tail))
        notice("warning: of %s's attempt %" PRId64
               ", only the last 2 KiB are kept. Give a job `results` to keep its logs.",
               log->member->folder, attempt);
}

static void show_tails(struct pod_log *log, int64_t last_attempt) {
    const struct job_status *status = &log->job_log->job->status;
    int64_t first_attempt = first_wanted(log->job_log);
    FOR_EACH (tail, status->log_tails) {
        autofree char *pod = member_pod_in(log->job_log->job, log->member, tail->attempt);
        if (pod && text_equal(tail->pod, pod) && tail->attempt >= first_attempt &&
            tail->attempt <= last_attempt)
            add_tail(log, tail->attempt, tail->text);
    }
    if (text_equal(status->phase, PHASE_FAILED) && status->failure.log_tail &&
        last_attempt == status->attempt && log->member->pod &&
        text_equal(status->failure.pod, log->member->pod))
        add_tail(log, last_attempt, status->failure.log_tail);
}

static int64_t first_missing_attempt(const struct pod_log *log, int64_t last_attempt) {
    for (int64_t attempt = GREATER(first_wanted(log->job_log), log->cursor.settled + 1);
         attempt <= last_attempt; attempt++) {
        autofree char *pod = member_pod_in(log->job_log->job, log->member, attempt);
        if (pod && !log_cursor_has_begun(&log->cursor, attempt))
            return attempt;
    }
    return 0;
}

static void explain_missing(const struct pod_log *log, int64_t last_attempt) {
    int64_t missing = first_missing_attempt(log, last_attempt);
    if (missing && log->job_log->job->results_source)
        notice("warning: the store has no log of %s's attempt %" PRId64 ".", log->member->folder, missing);
    else if (missing)
        notice("warning: no log of %s's attempt %" PRId64 " is kept. Give a job `results` to keep its logs.",
               log->member->folder, missing);
}

void pod_log_catch_up(struct pod_log *log, int64_t last_attempt) {
    struct job_log *job_log = log->job_log;
    last_attempt = last_wanted(job_log, last_attempt);
    if (log_cursor_is_whole(&log->cursor, first_wanted(job_log), last_attempt))
        return;
    struct pod_state state = *pod_state_of(log);
    struct texts folders = {(char *[]){log->member->folder}, 1};
    struct error error;
    struct file_reader reader = {job_log, last_attempt, .is_last_read = true};
    bool is_read = state.helper_runs && read_files(reader, folders, log->member->pod, &error);
    if (!is_read && state.has_restarted)
        read_previous_container(log, last_attempt);
    log->drained_attempt = GREATER(log->drained_attempt, last_attempt);
    if (!job_log->job->results_source) {
        show_tails(log, last_attempt);
    } else if ((!is_read || first_missing_attempt(log, last_attempt)) &&
               !read_files(reader, folders, NULL, &error)) {
        if (!interrupting_signal())
            notice("warning: earlier lines of %s may be missing: %s", log->member->folder, error.message);
        return;
    }
    explain_missing(log, last_attempt);
    log->cursor.settled = GREATER(log->cursor.settled, last_attempt);
}

bool pod_log_look_at_file(struct pod_log *log) {
    struct job_log *job_log = log->job_log;
    int64_t attempt = job_log->job->status.attempt;
    pod_log_catch_up(log, attempt - 1);
    struct file_reader reader = {job_log, .is_last_read = !will_read_on(job_log)};
    struct error error;
    if (read_files(reader, (struct texts){(char *[]){log->member->folder}, 1}, log->member->pod, &error))
        return log_cursor_has_begun(&log->cursor, attempt);
    if (!interrupting_signal())
        notice("warning: the log of %s's container is empty, as after a rotation, and %s",
               log->member->folder, error.message);
    return false;
}

bool job_log_complete(struct job_log *job_log, struct error *error) {
    const struct job *job = job_log->job;
    int64_t last_attempt = last_wanted(job_log, job->status.attempt);
    autotexts folders = {0};
    FOR_EACH (log, job_log->logs)
        if (!(log->is_current && !job_log->follows) &&
            !log_cursor_is_whole(&log->cursor, first_wanted(job_log), last_attempt))
            texts_append(&folders, log->member->folder);
    struct file_reader reader = {job_log, .is_last_read = job_log->follows || !will_read_on(job_log)};
    if (folders.count > 0 && job->results_source && !read_files(reader, folders, NULL, error))
        return false;
    FOR_EACH (log, job_log->logs) {
        if (!texts_contain(&folders, log->member->folder))
            continue;
        if (!job->results_source)
            show_tails(log, last_attempt);
        explain_missing(log, last_attempt - !job_is_finished(job));
    }
    return true;
}
