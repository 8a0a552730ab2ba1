// Everything that the helper reads from or writes to a store. Every call blocks, and all calls for one
// `struct storage` come from one thread. Each is safe to repeat, also after the helper restarts.
#pragma once

#include <ffdl/helper/checkpoints.h>
#include <ffdl/helper/storage/session/options.h>

// Does no I/O. Sets the umask of the process to 0, so give every private file its mode.
struct storage *storage_open(const struct storage_options *options);

// A call below that returns false was cancelled if it leaves `trouble` empty. Otherwise the caller owns the
// trouble's texts. A store that is down is no failure: the call retries until it is cancelled.

// Modes "learner" and "load". Puts code and data in place, waits for mounts, and checks that results in a
// bucket can be written. Gives the attempt for which an earlier pod of this name left a receipt, or 0.
// For a learner, call it after the agent has made $RESULT_DIR, $CHECKPOINT_DIR and $LOG_DIR, and made them
// writable for the helper. The agent must not start in $MODEL_DIR before this returns.
bool storage_load(struct storage *storage, int64_t *receipt, struct trouble *trouble);

// With setup.defers_store, no call uses the bucket until storage_take_store. A pod that loaded before that,
// and is to begin an attempt, then makes the check that the load left out.
void storage_take_store(struct storage *storage);
bool storage_check_results(struct storage *storage, int64_t *receipt, struct trouble *trouble);
bool storage_find_files(struct storage *storage, int64_t attempt, int64_t *files); // false means cancelled

// In a pod that takes ranks, the calls that follow are for this one.
void storage_assign(struct storage *storage, struct membership membership);
// Before storage_prepare. Unless the pod had this rank in the attempt before, it lets go of the results that
// it has stored, and is prepared as a new pod would be.
bool storage_change_rank(struct storage *storage, int64_t attempt, bool was_in_last, struct trouble *trouble);
// A spare fetches the generation that an attempt would begin from. It tries once.
bool storage_stand_by(struct storage *storage, struct checkpoints *checkpoints, bool overrides_modes,
                      struct trouble *trouble);

// Marks the attempt in the store, restores or seeds $CHECKPOINT_DIR, and fetches the log of an earlier pod.
// Call it after storage_load and after the flush of any earlier attempt, while no command runs in any pod,
// and just after the agent has made its folders writable. The agent must open the log, for appending, only
// after this returns. Call it again for a new roster.
bool storage_prepare(struct storage *storage, struct checkpoints *checkpoints, const struct order *order,
                     bool overrides_modes, struct trouble *trouble);

// Call it every sync_interval() milliseconds while the command runs, best just after the agent has
// made its output readable. It uploads the results that changed. Cancel it when the command ends. It tries
// once, and its trouble is never final: show it until a later sync or flush succeeds.
bool storage_sync(struct storage *storage, int64_t attempt, struct trouble *trouble);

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

// For the thread that watches the checkpoints.
struct checkpoints_host checkpoints_host_of(struct storage *storage);
bool is_superseded_on_volume(struct storage *storage, int64_t attempt); // where the pods share one
