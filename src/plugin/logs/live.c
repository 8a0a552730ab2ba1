// Reads a pod that exists. Each connection starts from the top, and the cursor drops what has been shown.
#include "logs.h"

#include <ffdl/plugin/output.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define INBOX_LIMIT (64 * MIB)
#define QUIET_ENOUGH SECONDS(3) // for a stream that may never close, as from a lost node
#define MUTE_ENOUGH SECONDS(2)  // for the first line of a log that has one
#define ANSWER_TIMEOUT SECONDS(30)
#define FAILURES_BEFORE_WARNING 4

static void read_pod_state(void *context, void *record, json_object *pod) {
    (void)context;
    struct pod_state *state = record;
    json_object *status = json_find(json_at(pod, "status.containerStatuses"), "name", CONTAINER_LEARNER);
    int64_t restarts = json_integer_at(status, "restartCount");
    state->is_running = pod_runs_container(pod, CONTAINER_LEARNER);
    state->has_restarted = restarts > 0;
    state->helper_runs = pod_runs_container(pod, CONTAINER_HELPER);
    if (state->is_running || json_at(status, "state.terminated") || json_at(status, "lastState.terminated"))
        state->container = text_format("%s/%" PRId64, json_text_at(pod, "metadata.uid"), restarts);
}

static void clear_pod_state(void *record) {
    free(((struct pod_state *)record)->container);
}

struct kube_cache *pod_states_start(struct cluster *cluster, const struct job *job) {
    autofree char *labels = text_format(LABEL_JOB_UID "=%s", text_or(job->meta.uid, "deleted"));
    static const char *const unread[] = {"spec", NULL};
    struct kube_record_type type = {unread, sizeof(struct pod_state), read_pod_state, clear_pod_state};
    return cluster_watch(cluster, (struct kube_cache_options){{&pods, .labels = labels}, .type = type});
}

static const struct pod_state *find_pod(const struct pod_log *log) {
    const struct job_log *job_log = log->job_log;
    return log->member->pod ? kube_cache_get(job_log->pods, job_log->cluster->namespace, log->member->pod)
                            : NULL;
}

const struct pod_state *pod_state_of(const struct pod_log *log) {
    static const struct pod_state absent;
    return find_pod(log) ?: &absent;
}

// ---- Lines

// Such lines have no number, so no other source can add to their attempt.
static void show_rotated(struct pod_log *log, struct line line) {
    int64_t attempt = log->job_log->job->status.attempt;
    struct log_marker marker;
    if (log->skips_line)
        return;
    if (log_marker_parse(&marker, line))
        attempt = marker.attempt;
    log->cursor.settled = GREATER(log->cursor.settled, attempt);
    log_printer_show(&log->printer, line, attempt, false);
}

static void on_container_line(void *context, struct line line) {
    struct pod_log *log = context;
    struct log_stream *stream = &log->stream;
    if (stream->is_stale)
        return;
    stream->may_be_emptied = false;
    struct log_stamps stamps_before = log->stamps;
    if (line.is_start)
        log->skips_line = !log_stamps_take(&log->stamps, &line);
    struct log_marker marker;
    bool is_marker = !stream->reading.has_segment && log_marker_parse(&marker, line);
    if (is_marker && marker.is_start) {
        pod_log_catch_up(log, marker.attempt - 1);
        log->cursor.settled = LESSER(log->cursor.settled, marker.attempt - 1);
    }
    // Another pod may have been this learner since the last attempt that this log has of it.
    if (stream->reading.has_segment && log_marker_parse(&marker, line) &&
        marker.learner == log->member->index)
        pod_log_catch_up(log, marker.attempt - 1);
    if (stream->reading.has_segment || (is_marker && marker.is_start)) {
        log_reading_take(&stream->reading, line);
    } else if (log->source == SOURCE_ROTATED) {
        show_rotated(log, line);
    } else if (is_marker) {
        pod_log_catch_up(log, marker.attempt);
        log_cursor_end_attempt(&log->cursor, marker.attempt, line);
    } else {
        log->stamps = stamps_before;
        log->source = SOURCE_FILE;
        stream->is_stale = true;
    }
}

static void on_file_line(void *context, struct line line) {
    struct pod_log *log = context;
    struct log_marker marker;
    log->file_has_worked = true;
    if (!log->stream.reading.has_segment && log_marker_parse(&marker, line) && marker.is_start)
        pod_log_catch_up(log, marker.attempt - 1);
    log_reading_take(&log->stream.reading, line);
}

// ---- Connections

static bool on_container_data(void *context, const char *data, size_t length) {
    struct log_stream *stream = context;
    buffer_append(&stream->inbox, data, length);
    return stream->inbox.length < INBOX_LIMIT;
}

static bool on_file_data(void *context, const void *data, size_t length, struct error *error) {
    return on_container_data(context, data, length) || error_set(error, "the output cannot keep up");
}

static void on_container_done(void *context, const struct kube_reply *reply) {
    struct log_stream *stream = context;
    stream->call = NULL;
    stream->has_closed = true;
    error_set(&stream->failure, "%s", reply->ok ? "" : text_or(reply->message, "the connection was lost"));
    stream->failure.code = reply->status;
}

static void connect_stream(struct pod_log *log) {
    struct job_log *job_log = log->job_log;
    struct log_stream *stream = &log->stream;
    *stream = (struct log_stream){
        .is_open = true,
        .sink = {.on_data = on_file_data, .context = stream},
        .lines = {log->source == SOURCE_FILE ? on_file_line : on_container_line, log},
        .reading = {&log->cursor},
        .last_heard = time_monotonic(),
        .may_be_emptied = log->source == SOURCE_CONTAINER,
    };
    log_stamps_rewind(&log->stamps);
    if (log->source == SOURCE_FILE) {
        struct results_query query = {{(char *[]){log->member->folder}, 1}, AGENT_LOG_NAME, &stream->sink};
        stream->file =
            remote_read_start(job_log->cluster, job_log->job, log->member->pod, &query, job_log->follows);
        return;
    }
    autofree char *pod = kube_path(&pods, job_log->cluster->namespace, log->member->pod);
    autofree char *path = text_format("%s/log?container=" CONTAINER_LEARNER "&timestamps=true&follow=%s", pod,
                                      job_log->follows ? "true" : "false");
    stream->call = kube_send(job_log->cluster->client, &(struct kube_request){.path = path,
                                                                              .accept = "*/*",
                                                                              .timeout = KUBE_NO_TIMEOUT,
                                                                              .skips_queue = true,
                                                                              .on_data = on_container_data,
                                                                              .on_done = on_container_done,
                                                                              .context = stream});
}

void pod_log_disconnect(struct pod_log *log) {
    struct log_stream *stream = &log->stream;
    kube_cancel(stream->call);
    remote_read_free(stream->file);
    buffer_free(&stream->inbox);
    lines_reset(&stream->lines);
    *stream = (struct log_stream){0};
}

// Once the file has given lines, the container's log would repeat them.
static bool gives_up_on_file(const struct pod_log *log) {
    const char *cause = log->stream.failure.message;
    bool is_final = !*cause || strcasestr(cause, "forbidden") || text_contains(cause, "cannot run kubectl");
    return log->source == SOURCE_FILE && !log->file_has_worked &&
           (is_final || !log->job_log->follows || log->failures >= FAILURES_BEFORE_WARNING);
}

static void note_failure(struct pod_log *log) {
    const struct log_stream *stream = &log->stream;
    bool is_refused = stream->failure.code == 403;
    log->failures = stream->reading.has_segment ? 1 : log->failures + 1;
    if (gives_up_on_file(log)) {
        notice("warning: the start of %s's output has been rotated out of its container's log, and %s",
               log->member->folder, text_or(stream->failure.message, "its file is empty"));
        log->source = SOURCE_ROTATED;
        return;
    }
    if (is_refused || log->failures == FAILURES_BEFORE_WARNING ||
        (!log->job_log->follows && stream->failure.code != 404)) {
        notice("warning: cannot read pod %s (%s %" PRId64 "): %s", log->member->pod, log->member->role,
               log->member->index, stream->failure.message);
        log->is_unreadable = log->job_log->follows;
    }
    log->source = is_refused ? SOURCE_NONE : log->source;
    // Each new connection reads all again.
    int64_t first_delay = stream->reading.has_segment ? SECONDS(1) : 200;
    log->retry_time = time_monotonic() + backoff_delay(first_delay, SECONDS(5), log->failures - 1);
}

// A kubelet writes its own failure after the lines, with no time stamp and no end.
static void take_kubelet_error(struct pod_log *log) {
    const struct lines *lines = &log->stream.lines;
    if (log->source != SOURCE_FILE && !lines->is_mid_line && lines->held.length > 0 &&
        !*log->stream.failure.message && !line_has_stamp(lines->held.data, lines->held.length))
        error_set(&log->stream.failure, "%s", lines->held.data);
}

// Then the container's log has lines, unless the kubelet has rotated it and nothing has been printed since.
static bool attempt_has_output(const struct pod_log *log) {
    const char *phase = log->job_log->job->status.phase;
    return (text_equal(phase, PHASE_RUNNING) || text_equal(phase, PHASE_FAILED)) &&
           log->job_log->job->status.attempt > 0 && pod_state_of(log)->helper_runs;
}

static void note_close(struct pod_log *log) {
    struct log_stream *stream = &log->stream;
    bool is_empty_file = log->source == SOURCE_FILE && !stream->reading.has_segment;
    take_kubelet_error(log);
    if (*stream->failure.message || is_empty_file) {
        note_failure(log);
        return;
    }
    // A command that still runs may be in the middle of a line, which a later reading has in full.
    // The API server ends its reply in good order even where it has lost the kubelet.
    bool is_cut = log->job_log->follows ? pod_state_of(log)->is_running
                                        : flag_is_set(log->job_log->invocation, "follow");
    bool has_rest = stream->lines.held.length > 0 || stream->lines.is_mid_line;
    if (!is_cut)
        lines_finish(&stream->lines);
    int64_t attempt = log_reading_attempt(&stream->reading);
    log->is_current = !log->job_log->follows && (attempt || log->source == SOURCE_ROTATED);
    if (!log->job_log->follows && stream->may_be_emptied && attempt_has_output(log))
        log->is_current = pod_log_look_at_file(log);
    log->was_read_to_end = log->job_log->follows && !(is_cut && has_rest);
    if (log->was_read_to_end && attempt)
        log->drained_attempt = attempt;
    log->retry_time = time_monotonic() + (log->job_log->follows ? SECONDS(1) : 0);
}

static void drain(struct pod_log *log) {
    struct log_stream *stream = &log->stream;
    if (log->is_unreadable && stream->reading.has_segment) {
        notice("Pod %s can be read again.", log->member->pod);
        log->is_unreadable = false;
    }
    while (stream->inbox.length > 0) {
        autobuffer taken = stream->inbox;
        stream->inbox = (struct buffer){0};
        lines_feed(&stream->lines, taken.data, taken.length);
        fflush(stdout);
        stream->last_heard = time_monotonic();
    }
    if (stream->file && remote_read_is_over(stream->file)) {
        stream->has_closed = true;
        remote_read_succeeded(stream->file, &stream->failure);
    }
    if (stream->has_closed && !stream->is_stale)
        note_close(log);
    if (stream->has_closed || stream->is_stale)
        pod_log_disconnect(log);
}

static void note_container(struct pod_log *log, const char *container) {
    if (text_equal(log->container, container))
        return;
    text_replace(&log->container, container);
    log->source = log->source == SOURCE_NONE ? SOURCE_NONE : SOURCE_CONTAINER;
    log->was_read_to_end = log->file_has_worked = false;
    log->failures = 0;
    log->retry_time = 0;
    log->stamps = (struct log_stamps){0};
}

static bool is_quiet(const struct pod_log *log, int64_t since, int64_t enough) {
    return time_monotonic() - GREATER(log->stream.last_heard, since) > enough;
}

void pod_log_read_once(struct pod_log *log) {
    note_container(log, pod_state_of(log)->container);
    struct error ignored;
    for (enum log_source tried = SOURCE_NONE;
         log->container && log->source != tried && log->source != SOURCE_NONE;) {
        tried = log->source;
        connect_stream(log);
        while (log->stream.is_open && cluster_wait(log->job_log->cluster, SECONDS(1), &ignored)) {
            if (log->stream.inbox.length == 0 && is_quiet(log, 0, ANSWER_TIMEOUT))
                log->stream.has_closed = !error_set(&log->stream.failure, "it has sent nothing for 30 s");
            drain(log);
        }
        pod_log_disconnect(log);
    }
}

static void check_not_emptied(struct pod_log *log) {
    struct log_stream *stream = &log->stream;
    if (!stream->may_be_emptied || !attempt_has_output(log)) {
        stream->mute_since = 0;
        return;
    }
    stream->mute_since = stream->mute_since ?: time_monotonic();
    if (time_monotonic() - stream->mute_since > MUTE_ENOUGH) {
        stream->may_be_emptied = false;
        pod_log_look_at_file(log);
    }
}

// The pod that had the rank is read to the end of its attempt first, if that comes soon.
void pod_log_follow_rank(struct pod_log *log) {
    autofree char *pod = member_pod_in(log->job_log->job, log->member, 0);
    int64_t attempt = log_reading_attempt(&log->stream.reading);
    log->moved_time = text_equal(pod, log->member->pod) ? 0 : log->moved_time ?: time_monotonic();
    if (!log->moved_time || (attempt && !log_cursor_is_whole(&log->cursor, attempt, attempt) &&
                             time_monotonic() < log->moved_time + QUIET_ENOUGH))
        return;
    pod_log_disconnect(log);
    text_replace(&log->member->pod, pod);
    log->moved_time = 0;
}

void pod_log_advance(struct pod_log *log) {
    drain(log);
    check_not_emptied(log);
    const struct pod_state *state = pod_state_of(log);
    if (log->stream.is_open && !text_equal(state->container, log->container) &&
        is_quiet(log, 0, QUIET_ENOUGH))
        pod_log_disconnect(log);
    if (log->stream.is_open)
        return;
    note_container(log, state->container);
    if (log->container && log->source != SOURCE_NONE && (state->is_running || !log->was_read_to_end) &&
        time_monotonic() >= log->retry_time)
        connect_stream(log);
}

bool pod_log_is_drained(const struct pod_log *log, int64_t since) {
    const struct job_log *job_log = log->job_log;
    int64_t last = last_wanted(job_log, job_log->job->status.attempt);
    if (log->moved_time)
        return false;
    if (log->source != SOURCE_ROTATED && log_cursor_is_whole(&log->cursor, first_wanted(job_log), last))
        return true;
    // A short command can be over before its pod's status shows that the container has started.
    if (last > 0 && !log->container && find_pod(log))
        return is_quiet(log, since, QUIET_ENOUGH);
    return !log->stream.is_open || (log->stream.inbox.length == 0 && is_quiet(log, since, QUIET_ENOUGH));
}
