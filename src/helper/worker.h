// The one thread on which everything that blocks is done, a piece of work at a time.
#pragma once

#include "peers.h"

#include <ffdl/helper/checkpoints/watcher.h>
#include <ffdl/helper/lifecycle.h>

#include <uv.h>

// What work is done with, on the worker's thread.
struct work_context {
    const struct own_pod *pod;
    struct storage *storage;
    struct storage_observer observer;
    struct resolver resolver;
    struct metrics_follower *metrics;
    struct watcher *watcher;
};

bool work_run(const struct work *work, struct work_context *context, struct work_outcome *outcome);

struct worker;

// `on_news` runs on the loop when work is done, or has another transfer or trouble to show.
struct worker *worker_create(uv_loop_t *loop, const struct own_pod *pod, void (*on_news)(void *context),
                             void *context, struct error *error);
void worker_start(struct worker *worker, const struct work *work); // which must last until it is collected
void worker_cancel(struct worker *worker);
bool worker_collect(struct worker *worker,
                    struct work_outcome *outcome); // false while it runs, or if there is none
struct metrics_follower *worker_metrics(const struct worker *worker);
struct watcher *worker_watcher(const struct worker *worker);
struct job_warnings worker_take_warnings(struct worker *worker); // those that are new
void worker_take_pins(struct worker *worker, const struct order *order);
// Gives the report the running work's transfer and trouble, and the commits that have been resolved.
void worker_describe(struct worker *worker, struct report *report);
