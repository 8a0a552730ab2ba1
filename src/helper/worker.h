// The one thread on which everything that blocks is done, a piece of work at a time.
#pragma once

#include <ffdl/helper/checkpoints/watcher.h>
#include <ffdl/helper/launch.h>

#include <pthread.h>
#include <stdatomic.h>

struct worker {
    const struct own_pod *pod;
    uv_async_t *news;
    struct metrics_follower *metrics; // these two have threads of their own
    struct watcher *watcher;

    // The thread's, from `has_work` until `is_done`.
    const struct work *work;
    struct work_outcome outcome;
    struct storage *storage;
    struct storage_observer observer;
    struct resolver resolver;

    uv_sem_t has_work;
    atomic_bool is_done;
    atomic_bool is_cancelled;
    atomic_bool pins_content;

    pthread_mutex_t lock;         // of the rest
    struct report shown;          // the work's transfer and trouble, and the pins that were resolved here
    struct job_warnings warnings; // until the loop takes them
    bool has_heard_pins;
    struct pins pinned; // by the operator
};

// Wakes `news` when work is done, or there is something else to show.
bool worker_open(struct worker *worker, const struct own_pod *pod, uv_async_t *news, struct error *error);
void worker_start(struct worker *worker, const struct work *work); // which must last until it is collected
bool worker_collect(struct worker *worker, struct work_outcome *outcome); // false until work is done
struct job_warnings worker_take_warnings(struct worker *worker);          // those that are new
void worker_take_pins(struct worker *worker, const struct order *order);
void worker_describe(struct worker *worker, struct report *empty_report);

bool work_run(struct worker *worker, const struct work *work); // on the thread; returns whether it succeeded
