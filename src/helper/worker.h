// The one thread on which everything that blocks is done, a task at a time.
#pragma once

#include "checkpoints/watcher.h"
#include "peers.h"

#include <uv.h>

enum task_kind {
    TASK_NONE,
    TASK_LOAD,
    TASK_PREPARE,
    TASK_SYNC,
    TASK_FLUSH,
    TASK_STORE_WORKDIR,
    TASK_STORE_WORKSPACE
};

struct task {
    enum task_kind kind;
    int64_t attempt;
    struct order order;   // of a preparation
    bool has_our_hosts;   // of a preparation; as in the agent's status
    bool overrides_modes; // likewise
    struct ending ending; // of a flush
    bool is_leaving;      // the pod is being deleted
    bool is_last;         // no attempt follows
    bool lacks_log;       // then the flush saves the files, but leaves no receipt

    // The outcome. A task that did not succeed and has no trouble was cancelled.
    bool has_succeeded;
    struct trouble trouble;
    int64_t receipt;
};

// What tasks work with, on the worker's thread.
struct workshop {
    const struct own_pod *pod;
    struct storage *storage;
    struct storage_observer observer;
    struct resolver resolver;
    struct metrics_follower *metrics;
    struct watcher *watcher;
};

void task_run(struct task *task, struct workshop *workshop);
void task_clear(struct task *task);

struct worker;

// `on_news` runs on the loop when a task is done, or has another transfer or trouble to show.
struct worker *worker_create(uv_loop_t *loop, const struct own_pod *pod, void (*on_news)(void *context),
                             void *context, struct error *error);
int64_t worker_sync_interval(const struct worker *worker);
void worker_start(struct worker *worker, struct task task); // takes it over; only while there is none
const struct task *
worker_task(const struct worker *worker); // until it is collected; read only what was given
void worker_cancel(struct worker *worker);
bool worker_collect(struct worker *worker, struct task *done); // false while it runs, or if there is none
struct metrics_follower *worker_metrics(const struct worker *worker);
struct watcher *worker_watcher(const struct worker *worker);
void worker_take_warnings(struct worker *worker, struct job_warnings *warnings); // those that are new
void worker_take_pins(struct worker *worker, const struct order *order);
// Gives the report the running task's transfer and trouble, and the commits that have been resolved.
void worker_describe(struct worker *worker, struct report *report);
