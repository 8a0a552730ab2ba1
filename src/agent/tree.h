// The command and all that descends from it. The agent is a subreaper, so a process that outlives its parent
// stays in the tree; a `kubectl exec` session is never in it.
#pragma once

#include "processes.h"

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

struct exit_wait {
    int64_t began_at; // or 0
    int64_t worked_at;
    int64_t work;
};

struct tree {
    int exits; // an epoll of the members' pidfds
    pid_t leader;
    pid_t shell_server;
    LIST_OF(struct member) members; // each after its parent
    int64_t began_at;
    int64_t next_scan;
    int64_t next_sample;

    int64_t stopped_at;      // or 0
    int64_t handler_seen_at; // by a sweep

    struct exit_wait leader_wait; // for an exit of its own
    struct exit_wait kill_wait;

    bool has_leader_ended;
    bool has_succeeded;     // by itself
    bool is_leader_waiting; // it only waited for a handler, whose status is then the attempt's
    int leader_status;
    int handler_status;
    bool has_foreground_status; // which counts for more than that of a server in the background
    int64_t killed_at;     // the latest death of a process that may have been writing, other than by SIGTERM
    int64_t terminated_at; // and by SIGTERM
};

static inline bool catches_sigterm(const struct member *member) {
    return member->process.caught & SIGNAL_BIT(SIGTERM);
}

// ---- tree.c: who is in it

void tree_begin(struct tree *tree);
bool tree_watch(
    struct tree *tree); // when `exits` is readable, at SIGCHLD and at next_scan; true while any is left
void tree_stop(struct tree *tree); // tree_watch carries it on
void tree_kill(struct tree *tree);
bool member_signal(const struct member *member, int number); // false if it is not permitted

// ---- tree_stopping.c: who gets SIGTERM, and when

bool tree_sweep(struct tree *tree); // returns whether it sent any signal
bool member_is_idle(const struct member *member);

// ---- tree_survivors.c: when to stop waiting. `patience` is for processes that show no sign of life.

void tree_note_stuck_exit(struct tree *tree, int64_t patience); // the leader's, which then counts as ended
bool tree_outlives_kill(struct tree *tree, int64_t patience, bool is_urgent); // after each tree_kill
bool tree_works_as_another_user(const struct tree *tree);       // and has no process that is stuck
void tree_give_up(struct tree *tree, char *names, size_t size); // of the survivors

// ---- tree_ending.c: how it ended

void tree_note_end(struct tree *tree, struct member *member, int wait_status);
int tree_wait_status(const struct tree *tree);
bool tree_has_killed_process(const struct tree *tree);
bool tree_has_struck_process(const struct tree *tree); // one that died of anything but SIGTERM
