// The running helper. Every event ends in one function, which looks at all that is known and does what is
// next. So no event has to arrive exactly once, and a restart is only one more event.
#pragma once

#include "checkpoints/calls.h"
#include "worker.h"

#include <ffdl/helper/agent/connection.h>
#include <ffdl/helper/mpi.h>
#include <ffdl/helper/sync/server.h>

// Times are by the monotonic clock.
struct helper {
    const struct own_pod *pod;
    uv_loop_t *loop;
    struct state state;
    struct sync_server server;
    struct agent_link agent; // in the mode "learner" alone
    struct worker *worker;
    struct cut_calls cuts; // likewise
    char *checkpoint_delay;
    bool is_superseded;  // as in the watcher's news
    struct shell *shell; // in a learner of an MPI job alone

    enum task_kind next_task; // waits for the agent to serve `share`
    struct share_request share;
    int64_t share_time;
    struct trouble setback; // of a task that will be tried again
    int64_t retry_time;
    int64_t sync_time;
    int64_t contact_time;
    int64_t volume_wait_time; // since when the last upload has waited for the agent, or 0
    int64_t start_time;       // of the latest command that this process saw start, or 0

    struct wakeup *timer;
    int64_t wake_time;
    uv_signal_t signals[2];
    bool is_terminating;
    int64_t leaving_since; // once nothing is left to stay for
};

bool helper_serve(const struct own_pod *pod,
                  struct error *error); // until SIGTERM, and then until all is stored

// Whether the time has come. If not, the helper will wake then.
bool helper_is_due(struct helper *helper, int64_t time);

// ---- attempt.c: what becomes of the command

void attempt_advance(struct helper *helper);
enum agent_action attempt_action(const struct helper *helper);
bool attempt_is_running(const struct progress *progress);
bool attempt_has_finished(const struct progress *progress); // it has succeeded, and is stored
bool attempt_is_broken(const struct helper *helper);        // it has failed, or is being stopped
bool attempt_is_interrupted(const struct helper *helper);   // as is_stopping in the report
bool attempt_is_unsettled(const struct helper *helper);     // it may be running, or has yet to be stored
bool attempt_owes_workdir(const struct helper *helper);     // there will be no restart in place after all

// ---- defects.c

void defects_note(struct helper *helper);
bool container_is_stuck(const struct helper *helper);

// ---- schedule.c: what the worker does

void schedule_init(struct helper *helper); // in the mode "learner"
void schedule_collect(struct helper *helper);
void schedule_start(struct helper *helper);
