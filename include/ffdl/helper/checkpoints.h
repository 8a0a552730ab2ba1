// One pod's checkpoints through an attempt: restoring them, taking part in cuts, and storing what is left.
// Calls block, and come from one thread at a time.
#pragma once

#include <ffdl/helper/checkpoints/local/host.h>
#include <ffdl/helper/metrics.h>

struct checkpoints *checkpoints_open(const struct checkpoints_options *options); // does no I/O

// Restores the generation that the order asks for. `keeps_modes`: the command can use files of any mode.
bool checkpoints_prepare(struct checkpoints *self, const struct checkpoints_host *host,
                         const struct order *order, bool keeps_modes, struct error *error);
// A spare: makes the folders hold the head, so that a preparation finds it in place.
bool checkpoints_stand_by(struct checkpoints *self, const struct checkpoints_host *host, bool keeps_modes,
                          struct error *error);
// Goes on with an attempt that an earlier helper of this pod prepared. False if it left no state.
bool checkpoints_resume(struct checkpoints *self, int64_t attempt);

// ---- While the command runs

struct command_state {
    int64_t now; // by the monotonic clock
    struct training_state training;
    bool is_broken;  // as in a status
    bool is_resting; // the folders are looked at only for a cut
    bool is_leaving; // the pod is being deleted, and has little time
    bool is_last;    // no attempt follows
};

// Looks at the folders, and answers the directive. It sends nothing to the store, so that the observer can
// call it during checkpoints_work.
const struct cut_status *checkpoints_look(struct checkpoints *self, const struct checkpoints_host *host,
                                          const struct directive *given, const struct command_state *command);
// Rank 0: takes all pods' statuses, by rank. A pod's directive is the coordinator's, with its own epoch.
const struct coordinator *checkpoints_lead(struct checkpoints *self, const struct cut_status *statuses,
                                           int64_t now);
// Stores, commits or tidies. False if nothing was due.
bool checkpoints_work(struct checkpoints *self, const struct checkpoints_host *host, int64_t now);
bool checkpoints_wants_work(const struct checkpoints *self); // false: the observer should cancel it

// ---- Afterwards

// Stores what the command left. The last pod to do so commits it.
bool checkpoints_finish(struct checkpoints *self, const struct checkpoints_host *host, int64_t attempt,
                        const struct ending *ending, const struct command_state *command,
                        struct error *error);
bool checkpoints_store_workspace(struct checkpoints *self, const struct checkpoints_host *host,
                                 struct error *error);

const struct checkpoints_news *checkpoints_news(const struct checkpoints *self);
