// One process of the tree.
#pragma once

#include <ffdl/agent/processes/proc.h>
#include <ffdl/agent/processes/tree.h>

#include <signal.h>

#define STATUS_UNKNOWN (-1)

enum kind {
    KIND_PROGRAM,
    KIND_UTILITY, // writes no checkpoint
    KIND_SHELL,
    // These would pass SIGTERM on to a whole process group, or cut the grace period short.
    KIND_WRAPPER,
    KIND_TORCHRUN,
    KIND_MPI,
};

struct member {
    struct process process; // as last seen alive
    struct member *parent;  // NULL for a child of the agent
    enum kind kind;
    int pidfd; // or -1
    bool has_ended;
    int64_t lost_child_at;  // when a child ended, and nobody could tell how
    int64_t cpu_samples[2]; // its ticks one to two seconds ago, and since

    // What a stop has found and done.
    bool predates_stop;
    bool is_handler;   // it handles SIGTERM, so the signal goes no further
    bool is_reader;    // of a handler's output; it ends with its input
    bool is_capturing; // the same, but above the handler, as `conda run` is
    bool is_sheltered; // it has been below a program that handles the signal
    bool is_bystander; // its death tears no checkpoint
    bool is_paused;    // by SIGSTOP
    bool is_signalled;
    bool has_refused_kill;
    bool is_foreground;
    bool predates_trap;  // its parent had it before that was signalled
    bool is_released;    // it is no longer left to its parent's trap
    int64_t acted_on_at; // when it was last paused or signalled

    // Of one sweep.
    bool is_reached;
    bool has_handler_below;
    bool has_work_below;
    bool is_awaiting_job; // its trap must not run yet
    struct member *job;   // the command, left to a trap, by way of which the signal would reach it
};

static inline bool catches_sigterm(const struct member *member) {
    return member->process.caught & SIGNAL_BIT(SIGTERM);
}

bool member_signal(const struct member *member, int number); // false if it is not permitted
bool member_is_idle(const struct member *member);
bool tree_sweep(struct tree *tree); // a round of a stop; returns whether it sent any signal
void tree_note_end(struct tree *tree, struct member *member, int wait_status);
