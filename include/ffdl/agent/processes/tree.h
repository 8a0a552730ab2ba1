// The command and all that descends from it. The agent is a subreaper, so a process that outlives its parent
// stays in the tree; a `kubectl exec` session is never in it.
#pragma once

#include <ffdl/base.h>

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

void tree_begin(struct tree *tree);
// When `exits` is readable, at SIGCHLD and at next_scan. True while any is left.
bool tree_watch(struct tree *tree);
void tree_stop(struct tree *tree); // tree_watch carries it on
void tree_kill(struct tree *tree);

// ---- When to stop waiting. `patience` is for processes that show no sign of life.

void tree_note_stuck_exit(struct tree *tree, int64_t patience); // the leader's, which then counts as ended
bool tree_outlives_kill(struct tree *tree, int64_t patience, bool is_urgent); // after each tree_kill
bool tree_works_as_another_user(const struct tree *tree);       // and has no process that is stuck
void tree_give_up(struct tree *tree, char *names, size_t size); // of the survivors

// ---- How it ended

void tree_overrule_success(struct tree *tree, int exit_code); // of the leader, unless that is 0
int tree_wait_status(const struct tree *tree);
bool tree_has_killed_process(const struct tree *tree);
bool tree_has_crashed_process(const struct tree *tree); // one that died of anything but SIGTERM
