// What the parts of `logs` share. A pod's lines come from its container's log while that has them, and
// otherwise from training-log.txt: in the pod, or in the store. Last comes the tail in the job's status.
#pragma once

#include "join.h"
#include "print.h"
#include "stamps.h"

#include <ffdl/plugin/results.h>
#include <ffdl/protocol/agent.h>

struct pod_state {
    char *container; // tells one run of the learner's container from every other; NULL before the first
    bool is_running;
    bool has_restarted;
    bool helper_runs;
};

enum log_source {
    SOURCE_CONTAINER,
    SOURCE_FILE,    // the container's log has been rotated, and lacks the start of the attempt
    SOURCE_ROTATED, // so it has, and the file cannot be had
    SOURCE_NONE,    // the user may not read it
};

// A connection to a live source. Callbacks only fill the inbox, since a line can lead to calls that wait.
struct log_stream {
    bool is_open;
    bool is_stale; // its remaining lines are dropped
    struct kube_call *call;
    struct remote_read *file;
    struct export_sink sink;
    struct buffer inbox;
    bool has_closed;
    struct error failure; // no message if it closed well
    struct lines lines;
    struct log_reading reading;
    int64_t last_heard;
    bool may_be_emptied; // it is the container's log, and has given no line
    int64_t mute_since;
};

struct pod_log {
    struct job_log *job_log;
    struct member *member;
    int64_t moved_time; // since when its rank has been another pod's, or 0
    struct log_printer printer;
    struct log_cursor cursor;
    bool is_current;         // a live source has given all that there was of the latest attempt
    int64_t drained_attempt; // up to this one, a tail in the status is no newer than what was read

    struct log_stream stream;
    char *container; // that the rest is about
    enum log_source source;
    bool was_read_to_end;
    bool is_unreadable; // as the user has been told
    bool file_has_worked;
    int failures;
    int64_t retry_time;
    struct log_stamps stamps;
    bool skips_line;
};

struct job_log {
    struct cluster *cluster;
    const struct invocation *invocation;
    struct job *job;
    struct log_style style;
    bool follows;
    struct kube_cache *pods;
    // Streams point into these, so both have room for every learner that the job may grow to.
    struct members members;
    LIST_OF(struct pod_log) logs;
};

static inline int64_t first_wanted(const struct job_log *job_log) {
    return GREATER(job_log->style.attempt, 1);
}

static inline int64_t last_wanted(const struct job_log *job_log, int64_t most) {
    return job_log->style.attempt ? LESSER(job_log->style.attempt, most) : most;
}

// ---- live.c

struct kube_cache *pod_states_start(struct cluster *cluster, const struct job *job);
const struct pod_state *pod_state_of(const struct pod_log *log); // never NULL; until the loop next runs
void pod_log_follow_rank(struct pod_log *log); // once the job has changed, and while moved_time is set
void pod_log_read_once(struct pod_log *log);
void pod_log_advance(struct pod_log *log); // a step of following, between turns of the loop
bool pod_log_is_drained(const struct pod_log *log, int64_t since);
void pod_log_disconnect(struct pod_log *log);

// ---- stored.c

void pod_log_catch_up(struct pod_log *log, int64_t last_attempt);
// Shows what the pod's file holds now. Returns whether that includes the latest attempt.
bool pod_log_look_at_file(struct pod_log *log);
// Shows what the live sources did not, for every pod.
bool job_log_complete(struct job_log *job_log, struct error *error);
