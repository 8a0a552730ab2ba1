// A helper's report: what is true.
#pragma once

#include <ffdl/protocol/order.h>

#define SYNC_REPLY_LIMIT (32 * KIB)
#define LOG_TAIL_LIMIT (2 * KIB)
#define OUTPUT_FOLLOWED " more bytes of output followed" // ends a tail that stops at the error
#define ERRORS_LIMIT (3 * KIB)
#define REPORTED_METRICS_LIMIT 32
#define MILESTONE_LIMIT 16
#define THINNED_SERIES_LIMIT 6       // metrics
#define THINNED_TEXT_LIMIT (2 * KIB) // of each
#define REPORTED_WARNINGS_LIMIT 8

// Something that keeps the helper from going on.
struct trouble {
    char *reason; // one of the REASON_ names below
    char *message;
    bool is_final; // otherwise the helper keeps trying
};

void trouble_set(struct trouble *trouble, const char *reason, const char *message, bool is_final);
void trouble_clear(struct trouble *trouble);

#define REASON_LOAD_FAILED "LoadFailed"               // code, data or a checkpoint cannot be had
#define REASON_RESULTS_UNWRITABLE "ResultsUnwritable" // found before training starts
#define REASON_STORE_FAILED "StoreFailed"
#define REASON_STORE_UNAVAILABLE "StoreUnavailable" // a server is down, and is being retried
#define REASON_PEER_UNRESOLVED "PeerUnresolved"     // a peer's name has not given its address for 10 s
#define REASON_HELPER_FAILED "HelperFailed"         // any other fault, and any reason that is not listed here

#define REASON_DATA_CHANGED "DataChanged" // a source no longer holds what the job began with

// What the user should know, though the job goes on. It stays in the reports until the next attempt is
// prepared.
struct job_warning {
    char *reason; // one of the names below
    char *message;
};

struct job_warnings {
    struct job_warning *items;
    size_t count;
};

// Replaces the message of that reason, or adds it. Returns whether anything changed.
bool warnings_set(struct job_warnings *warnings, const char *reason, const char *message);
struct job_warning *warnings_find(const struct job_warnings *warnings, const char *reason); // or NULL
void warnings_clear(struct job_warnings *warnings);

#define REASON_CHECKPOINT_BEHIND "CheckpointBehind"       // saves are not reaching the store
#define REASON_CHECKPOINT_LOST "CheckpointLost"           // one that was made never did
#define REASON_CHECKPOINT_ELSEWHERE "CheckpointElsewhere" // they seem to go to the working folder
#define REASON_HELPER_THROTTLED "HelperThrottled"         // its CPU limit holds them back
#define REASON_ERROR_IGNORED "ErrorIgnored"               // the command succeeded right after an exception
#define REASON_RESULTS_CONFLICT "ResultsConflict"         // pods wrote different bytes to one path
#define REASON_RESULTS_INCOMPLETE "ResultsIncomplete"     // something could not be stored

// Defects: why a pod can run no further attempt, and must be replaced.
#define REASON_UNKILLABLE_PROCESS "UnkillableProcess" // also a warning, which names the processes
#define REASON_GPU_LOST "GPULost"                     // the container may no longer open its GPUs
#define REASON_CONTAINER_STUCK "ContainerStuck"       // the agent lives, but does not answer
#define REASON_DISK_FULL "DiskFull" // an input does not fit, and a final trouble has the sizes

// Whether a pod's command has been connected to another learner's, in any attempt.
enum contact {
    CONTACT_UNKNOWN, // or it need not have been yet
    CONTACT_NONE,
    CONTACT_MADE,
};

// What a pod that lacks a store would lose, besides its logs and metrics.
enum files_held {
    HOLDS_NO_FILES,
    HOLDS_SCRATCH, // that the command made in its working folder
    HOLDS_RESULTS, // in $RESULT_DIR or checkpoint.paths, or weights in its working folder
};

// What a pod knows of the job's checkpoints. A helper that keeps no generations leaves it all zero.
struct checkpoint_report {
    // The head of the newest commit that this pod made or found; `time` is 0 while that is no save.
    int64_t generation;
    int64_t time;
    int64_t step;
    int64_t bytes;
    bool has_confirmed; // that commit keeps a save that is known to be whole

    // Of the same commit.
    int64_t attempt; // that saved the head,
    int64_t elapsed; // as in a generation
    int64_t sound;   // the last generation from before a divergence; 0 unless there is one of each

    // Of the latest preparation, once that is complete.
    bool has_restored;
    int64_t restored;
    bool is_on_trial; // it may be half of a save, and there is one to go back to

    // Of the attempt that followed it.
    bool has_progressed; // it has passed the restored step, or saved again
    bool is_pending;     // this pod has changes that no commit holds
};

#define GAPS_TO_WARN 5 // a gap of so many times the longest is a stall

// How the steps of an attempt have followed each other, in milliseconds by the helper's monotonic clock.
struct step_timing {
    int64_t startup;     // from the command's start to its first step; 0 until then
    int64_t longest_gap; // between two steps; 0 until the second
    int64_t stalled;     // the sum of the gaps that were stalls, and have ended
};

#define PLACE_LIMIT 8
#define LOOKS_TO_STORE 2 // the first look's stacks are in the logs' folder by the second

// Where some of a pod's ranks are.
struct place {
    char *function;
    char *location;   // "data.py:41"
    char *first_rank; // "local rank 1"; empty in a pod that has only one
    int64_t ranks;
    bool is_waiting; // in a collective
};

struct places {
    struct place *items;
    size_t count;
};

void place_bound(struct place *place);
bool place_equal(const struct place *a, const struct place *b); // whichever ranks are there

// All zero unless the order has a stack_interval.
struct stack_report {
    int64_t looks;     // so far, up to LOOKS_TO_STORE
    int64_t still_for; // milliseconds in which no main thread has moved, and only logs were written
    struct places places;
};

struct transfer {
    char *what; // "data train from s3://datasets/fashion/"; empty when nothing is awaited
    int64_t done_bytes;
    int64_t total_bytes;
    int64_t bytes_per_second;
};

// How the command of an attempt ended.
struct ending {
    int64_t time;        // milliseconds, by the node's clock; 0 while it has not
    int64_t exit_code;   // 128 + signal; 127 if the command was not found; 126 if it could not be run
    int64_t signal;      // that ended it, or 0
    bool after_stop;     // it had been sent a stop signal, by an order or because its container was stopping
    bool container_died; // the agent died with it, and only the pod's status tells why
    bool out_of_memory;  // it failed, and the kernel killed a process of its container for memory meanwhile
    bool process_killed; // it, or a process below it, died of a signal as the attempt broke down
    bool only_by_stop;   // those that did had no handler for the stop signal
    char *log_tail;      // printable, and at most LOG_TAIL_LIMIT bytes
    char *errors; // that its processes died of, with a blank line between two; at most ERRORS_LIMIT bytes
};

struct metric {
    char *name;
    char *value;
};

struct metrics {
    struct metric *items;
    size_t count;
};

// A loss or gradient norm that stays NaN or infinite.
struct divergence {
    char *metric; // NULL: there is none
    char *value;
    int64_t step; // of the first such value; 0 if it had none
};

extern const struct record_type divergence_type;

struct report {
    int64_t version;
    char *pod_uid;
    // Changes at once with every field but transfer, quiet_for and those after it; with those, at most
    // every 5 s. It does not repeat after the helper restarts.
    char *revision;
    bool loaded;      // code and data are in place, the results can be written, and the agent answers
    char *defect;     // one of those reasons; then the pod is never `loaded` again
    char *public_key; // with which this helper signs its calls to the job's others
    int64_t receipt;  // the attempt for which an earlier pod of this name left a receipt, or 0
    char *prepared;   // the roster for which the preparation is complete
    struct pins pins; // what this helper has resolved for lack of a pin

    bool takes_ranks; // from its orders. Otherwise its rank is its ordinal, whatever they say

    // For each step of spec.metrics.milestones that this attempt has reached, in decimal, the value there.
    struct metrics milestones;
    struct divergence divergence;
    struct texts sound_metrics; // the losses and gradient norms that have had a finite value in this attempt
    // With no store, once its command has ended: the attempt's points, as in
    // metrics/series/thinned.h.
    struct metrics series;

    // The latest attempt that this pod was ordered to RUN or STOP with a rank, and what became of it.
    int64_t attempt;
    bool started;
    int64_t start_time; // by the node's clock; 0 from a helper that does not say
    bool is_stopping; // the command still runs, but its container has been told to stop, and not by an order
    struct ending ending;
    bool stored; // the command has ended or will never start, and all that it left is in the store
    // Its store is deferred, and has not been given. It is `stored` only if it has no files, or is told to
    // forgo the store; and is so no longer if the store comes after all.
    bool lacks_store;
    int64_t files;
    // It has been given a deferred store, and its last upload has found only logs and scratch files. If that
    // upload is refused, it can be told to forgo it.
    bool has_no_results;

    int64_t contact;
    struct checkpoint_report checkpoint;
    struct job_warnings warnings;
    struct trouble trouble;
    struct transfer transfer; // a load, restore or last upload; never the periodic ones
    int64_t quiet_for;        // milliseconds since the running command's last output or metric
    int64_t time;             // by the node's clock, as the reply was sent; 0 from a helper that does not say
    int64_t checkpoint_time;  // when $CHECKPOINT_DIR last changed in this attempt, or 0
    int64_t step;
    int64_t total_steps;
    int64_t percent;      // where `step` also counts a preparation's, and so there is no total; or 0
    int64_t epoch_end;    // where there is no total: the step that training goes on to at least, or 0
    int64_t seconds_left; // 0 if unknown
    struct step_timing steps;
    // Milliseconds since the running command's step changed; at most since it, or this helper, started.
    int64_t step_age;
    struct stack_report stacks; // news at once, but for still_for
    struct metrics metrics;
};

extern const struct record_type metric_type, job_warning_type, checkpoint_report_type, step_timing_type,
    place_type, stack_report_type, ending_type, report_type;

// Bounds every text and list, and makes the texts printable: a report comes from a pod that users control.
bool report_parse(struct report *empty_report, const char *text, size_t length, struct error *error);
