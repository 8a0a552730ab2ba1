// What a helper does next, as pure functions: no I/O, clock or thread. The program and the simulation both
// run them. After any event, helper_step looks at all that is known. So no event has to arrive exactly once,
// and a restart is only one more event. Times are by the monotonic clock, unless they are reported.
#pragma once

#include <ffdl/helper/pod.h>

// ---- What blocks is done in the background, one piece at a time.

enum work_kind {
    WORK_NONE,
    WORK_LOAD,
    WORK_PREPARE,
    WORK_SYNC,  // an upload while the command runs
    WORK_FLUSH, // the last upload of an attempt, and its receipt
    WORK_STORE_WORKDIR,
    WORK_STORE_WORKSPACE,
    WORK_CHECK_RESULTS, // what a load does with the store, for one that came after it
    WORK_STAND_BY,      // a spare fetches the newest generation
};

struct work {
    enum work_kind kind;
    int64_t attempt;
    struct membership membership; // in that attempt
    int64_t generation;           // that a spare is to fetch
    struct order order;           // of a preparation
    bool was_in_last;             // of a preparation: this pod had a rank in the attempt before
    bool has_our_hosts;           // of a preparation; as in the agent's status
    bool overrides_modes;         // likewise
    struct ending ending;         // of a flush
    bool is_leaving;              // the pod is being deleted
    bool is_last;                 // no attempt follows, or this pod may have another rank in it
    bool lacks_log;               // then the flush saves the files, but leaves no receipt
    bool lacks_store;             // then a sync or flush only looks for files
};

// Work that did not succeed and has no trouble was cancelled.
struct work_outcome {
    bool has_succeeded;
    struct trouble trouble;
    int64_t receipt;     // that a load or a check of the results found
    int64_t files;       // that work without a store found
    bool has_no_results; // as in the report, whether or not the work succeeded
};

// ---- The state

struct helper_settings {
    enum mode mode;
    const char *pod_uid;
    const char *result_dir, *store_label; // for messages
    bool stores_results;
    bool defers_store, has_peers;
    bool takes_ranks;
    int64_t sync_interval;
    int64_t outage_limit;   // for a volume that hangs
    int64_t stuck_patience; // as the agent's
};

struct helper_progress {
    bool has_loaded;
    int64_t prepared_attempt;     // 0 unless the preparation for the current order is complete
    bool is_released;             // the agent may have been told to run the attempt
    bool keeps_workdir;           // the last flush left the working folder for a restart in place
    struct trouble failure;       // a final one
    int64_t contact;              // as last seen; only kept here
    bool has_store;               // one that was deferred
    bool owes_results_check;      // it loaded without that
    bool awaits_store;            // the last flush found files, and had none
    struct membership membership; // in `attempt`

    // As in the report.
    char *defect;
    int64_t receipt;
    struct job_warnings warnings;
    int64_t attempt;
    bool started;
    int64_t start_time;
    struct ending ending;
    bool stored;
    int64_t files;
    bool has_no_results;
    int64_t checkpoint_time;
    struct checkpoint_report checkpoint;
    struct step_timing steps;
};

extern const struct record_type helper_progress_type;

// A helper begins with its settings, and with the order and progress that an earlier one in its pod saved.
struct helper_state {
    struct helper_settings settings;
    struct order order; // the furthest so far
    struct helper_progress progress;

    struct work work; // that runs; it does not change until its outcome is in
    // Before most work, the agent must open its files to the helper. It does so for each new serial.
    enum work_kind share_for;
    int64_t share_serial;
    int64_t share_time;
    bool awaits_share;
    struct trouble setback; // of work that will be tried again
    int64_t retry_time;
    int64_t sync_time;
    int64_t volume_wait_time; // since when the last upload has waited for the agent, or 0
    int64_t start_time;       // of the latest command that this process saw start, or 0
    struct last_step {
        int64_t step;     // 0 until this process has read one
        int64_t time;     // when it changed, or when this process first knew that the command runs
        bool is_late;     // the operator has asked for stacks since
        bool has_resumed; // its order for them is from before this step
    } last_step;
    int64_t forgone_attempt; // as the operator last said
    struct standby {
        int64_t generation; // likewise
        int64_t fetched_generation, fetched_attempt;
        int64_t retry_time;
    } standby;
    int64_t leaving_since; // once nothing is left to stay for
};

// ---- A step

struct observed_agent {
    struct agent_status status; // the latest; its texts are ended, but not yet printable
    bool is_connected;
    int64_t status_time;
    int64_t asked_time;   // 0 once it has answered
    int64_t absent_since; // 0 while an agent lives
    int64_t return_time;  // when its last absence ended
};

struct observed_checkpoints {
    int64_t attempt; // that is prepared, or 0
    struct checkpoint_report report;
    int64_t changed_time;
    const char *delay;  // why saves are not reaching the store
    bool is_superseded; // a later attempt has begun on the volume that the command still writes to
};

struct helper_inputs {
    int64_t now; // above 0
    int64_t wall_time;
    bool is_terminating;
    const struct observed_agent *agent; // all zero in a pod that has none
    struct observed_checkpoints checkpoints;
    int64_t step;                       // the latest that was read in the progress's attempt, or 0
    const struct work_outcome *outcome; // once, when the state's work is done
    struct job_warnings warnings;       // that work has raised since the last step
    int64_t call_time;                  // when the operator's last call ended; `now` while one is held
};

// Save the progress before acting on these, or reporting.
struct helper_actions {
    enum agent_action agent; // for the progress's attempt; the agent also gets the state's share_serial
    bool asks_agent;         // for its status
    bool starts_work, cancels_work;
    bool logs_setback; // the outcome's trouble, after which the work will be tried again
    // For those who follow the command's files. `has_finished`: it has succeeded, and is stored.
    bool is_running, has_finished, is_broken, lacks_store;
    int64_t stack_interval; // as in an order
    bool may_exit;
    int64_t wake_time; // for the next step, if nothing happens before; or INT64_MAX
};

// False if the order is behind; save the progress even then. Otherwise save the progress and then the order,
// before the next step.
bool helper_take_order(struct helper_state *state, const struct order *order);
// Whose folders the agent is to use, as `learner` in an order.
int64_t helper_learner(const struct helper_state *state);
struct helper_actions helper_step(struct helper_state *state, const struct helper_inputs *inputs);
// Fills in all but the revision, time, key, contact and metrics, and what the running work has to show: its
// transfer, pins and trouble. Put that trouble in first, since only a failure takes its place.
void helper_report(const struct helper_state *state, const struct helper_inputs *inputs,
                   struct report *report);
