// Everything that the helper reads from or writes to a store. Every call blocks, and all calls for one
// `struct storage` come from one thread. Each is safe to repeat, also after the helper restarts.
#pragma once

#include "checkpoints/checkpoints.h"

#include <ffdl/protocol/setup.h>

// How a call keeps in touch. Each member may be NULL, and is called only during a call, on its thread.
// What they are given lasts until they return.
struct storage_observer {
    void *context;
    // A load, restore or last upload has moved on. `what` is NULL once nothing is awaited.
    void (*on_transfer)(void *context, const struct transfer *transfer);
    // A store is down and is being retried. `reason` is NULL once it answers again.
    void (*on_trouble)(void *context, const struct trouble *trouble);
    void (*on_warning)(void *context, const char *reason, const char *message);
    // Asked several times a second. True ends the call soon.
    bool (*is_cancelled)(void *context);
    // The commit to which the operator has pinned an input, or "". False until the operator has
    // called. Without this member, the commit that is resolved here is loaded.
    bool (*find_pin)(void *context, const char *input, char commit[COMMIT_SIZE]);
    // An input with no pin has been resolved. The call waits for a pin, which may be another pod's commit.
    void (*on_resolved)(void *context, const char *input, const char *commit);
    bool (*pins_content)(void *context); // as the operator's latest order says
};

struct storage_options {
    const struct helper_setup *setup; // outlives the storage
    int64_t ordinal;                  // of the pod within its role, from 0
    const char *state_dir;            // HELPER_STATE_DIR; files whose names start with "storage" are ours
    const char *job_dir;              // JOB_DIR
    struct storage_observer observer;
    const char *run_dir; // RUN_DIR; NULL where there is no agent
};

struct storage;

// Does no I/O. Sets the umask of the process to 0, so give every private file its mode.
struct storage *storage_open(const struct storage_options *options);
void storage_close(struct storage *storage);

// A call below that returns false was cancelled if it leaves `trouble` empty. Otherwise the caller owns the
// trouble's texts. A store that is down is no failure: the call retries until it is cancelled.

bool is_work_dir_on_volume(const struct helper_setup *setup); // in the results, for checkpoint.paths

// Modes "learner" and "load". Puts code and data in place, waits for mounts, and checks that results in a
// bucket can be written. Gives the attempt for which an earlier pod in this place left a receipt, or 0.
// For a learner, call it after the agent has made $RESULT_DIR, $CHECKPOINT_DIR and $LOG_DIR, and made them
// writable for the helper. The agent must not start in $MODEL_DIR before this returns.
bool storage_load(struct storage *storage, int64_t *receipt, struct trouble *trouble);

// Marks the attempt in the store, restores or seeds $CHECKPOINT_DIR, and fetches the log of an earlier pod.
// Call it after storage_load and after the flush of any earlier attempt, while no command runs in any pod,
// and just after the agent has made its folders writable. The agent must open the log, for appending, only
// after this returns. Call it again for a new roster.
bool storage_prepare(struct storage *storage, struct checkpoints *checkpoints, const struct order *order,
                     bool overrides_modes, struct trouble *trouble);

// Call it every storage_sync_interval() milliseconds while the command runs, best just after the agent has
// made its output readable. It uploads the results that changed. Cancel it when the command ends. It tries
// once, and its trouble is never final: show it until a later sync or flush succeeds.
bool storage_sync(struct storage *storage, int64_t attempt, struct trouble *trouble);
int64_t storage_sync_interval(const struct storage *storage);

// The last upload of an attempt, and then the receipt if the command succeeded: exit code 0, and no stop
// signal before it. Call it after the command has ended, the log is complete and the agent has made its
// output readable. A refusal that the user can mend is not final at first, here and in
// storage_store_workspace: call again.
bool storage_flush(struct storage *storage, struct checkpoints *checkpoints, int64_t attempt,
                   const struct ending *ending, const struct command_state *command, struct trouble *trouble);
int64_t storage_outage_limit(const struct helper_setup *setup); // how long it waits for a store that is down

// A flush after a failure or a stop leaves the working folder to a restart in place, unless the attempt
// `is_last`. This stores it after all. Trouble is a warning, so false means cancelled.
bool storage_store_workdir(struct storage *storage, int64_t attempt);

// Mode "store". Uploads what the learners left in the workspace, then empties the job's folder there.
bool storage_store_workspace(struct storage *storage, struct checkpoints *checkpoints,
                             struct trouble *trouble);

// Mode "mount": the whole program, with its own signal handling. Holds the mounts until SIGTERM, and then
// until `is_command_running` (may be NULL) says no. Returns the exit code.
int storage_hold_mounts(const struct helper_setup *setup, bool (*is_command_running)(void));
