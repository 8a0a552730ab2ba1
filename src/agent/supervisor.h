// The agent's main thread takes signals and orders. It leaves to other threads whatever touches the results
// or the container's output, so that a stuck disk never delays a stop.
#pragma once

#include "connection.h"

#include <ffdl/agent/command.h>
#include <ffdl/agent/container.h>
#include <ffdl/agent/processes/tree.h>

struct supervisor {
    const struct command *command;
    int64_t grace;
    int signals;
    int wake;
    struct helper_connection helper;
    struct agent_order order;
    struct agent_status status;
    struct share *share;
    bool is_terminating;
    bool is_restarting;   // the container, so the helper hears of the ending from the record
    bool was_denied_gpus; // from the start, which a new container would be too
    bool has_unshared_output;
    bool is_sharing_output; // rather than making folders for a command that is yet to run

    // Of the latest attempt.
    struct tree tree;
    bool has_processes;
    int64_t kill_at;         // 0 until the tree is being ended
    int64_t leader_end_time; // if it ended by itself
    int64_t oom_kills_before;
    struct relay *relay;
    int64_t next_news;
};

bool supervise(const struct command *command, struct error *error);

// ---- attempt.c

void start_attempt(struct supervisor *self);
void skip_attempt(struct supervisor *self);
void stop_attempt(struct supervisor *self);
void watch_processes(struct supervisor *self);
void watch_output(struct supervisor *self);
void check_gpus(struct supervisor *self);
void account_for_earlier_agent(struct supervisor *self);
