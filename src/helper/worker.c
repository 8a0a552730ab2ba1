#include "worker.h"

#include <ffdl/helper/pod.h>

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct worker {
    uv_async_t news;
    void (*on_news)(void *context);
    void *context;
    struct work_context tools;

    const struct work *work;
    struct work_outcome outcome; // the thread's from `has_work` until `is_done`
    uv_sem_t has_work;
    atomic_bool is_done;
    atomic_bool is_cancelled;

    pthread_mutex_t lock; // of the rest
    struct transfer transfer;
    struct trouble trouble;
    struct job_warnings warnings; // until the loop takes them
    bool has_heard_pins, pins_content;
    struct pins pinned;   // by the operator
    struct pins resolved; // here
};

static void copy_transfer(struct transfer *target, const struct transfer *source) {
    free(target->what);
    *target = source->what ? *source : (struct transfer){0};
    target->what = text_copy(source->what);
}

static void on_transfer(void *context, const struct transfer *transfer) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    copy_transfer(&worker->transfer, transfer);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(&worker->news);
}

static void on_trouble(void *context, const struct trouble *trouble) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    trouble_set(&worker->trouble, trouble->reason, trouble->reason ? trouble->message : NULL, false);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(&worker->news);
}

static void on_warning(void *context, const char *reason, const char *message) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    warnings_set(&worker->warnings, reason, message);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(&worker->news);
}

struct job_warnings worker_take_warnings(struct worker *worker) {
    pthread_mutex_lock(&worker->lock);
    struct job_warnings warnings = worker->warnings;
    worker->warnings = (struct job_warnings){0};
    pthread_mutex_unlock(&worker->lock);
    return warnings;
}

static bool is_cancelled(void *context) {
    return ((struct worker *)context)->is_cancelled;
}

static struct pin *pin_of(struct pins *pins, const char *input) {
    FOR_EACH (pin, *pins)
        if (text_equal(pin->input, input))
            return pin;
    return NULL;
}

// A pin never changes, so the first is kept.
static void add_pin(struct pins *pins, const char *input, const char *commit) {
    if (!pin_of(pins, input))
        *LIST_APPEND(*pins) = (struct pin){text_copy(input), text_copy(commit)};
}

static bool find_pin(void *context, const char *input, char commit[COMMIT_SIZE]) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    const struct pin *pin = pin_of(&worker->pinned, input);
    snprintf(commit, COMMIT_SIZE, "%s", pin ? text_or(pin->commit, "") : "");
    bool has_heard = worker->has_heard_pins;
    pthread_mutex_unlock(&worker->lock);
    return has_heard;
}

static void on_resolved(void *context, const char *input, const char *commit) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    add_pin(&worker->resolved, input, commit);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(&worker->news);
}

static bool pins_content(void *context) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    bool pins = worker->pins_content;
    pthread_mutex_unlock(&worker->lock);
    return pins;
}

void worker_take_pins(struct worker *worker, const struct order *order) {
    pthread_mutex_lock(&worker->lock);
    worker->has_heard_pins = true;
    worker->pins_content = order->pins_content;
    FOR_EACH (pin, order->pins)
        add_pin(&worker->pinned, pin->input, pin->commit);
    pthread_mutex_unlock(&worker->lock);
}

static void *serve(void *argument) {
    struct worker *worker = argument;
    for (;;) {
        uv_sem_wait(&worker->has_work);
        worker->outcome.has_succeeded = work_run(worker->work, &worker->tools, &worker->outcome);
        on_transfer(worker, &(struct transfer){0});
        on_trouble(worker, &(struct trouble){0});
        worker->is_done = true;
        uv_async_send(&worker->news);
        malloc_trim(0); // a transfer's buffers would stay resident through hours of training
    }
    return NULL;
}

static void deliver_news(uv_async_t *handle) {
    struct worker *worker = handle->data;
    worker->on_news(worker->context);
}

struct worker *worker_create(uv_loop_t *loop, const struct own_pod *pod, void (*on_news)(void *context),
                             void *context, struct error *error) {
    struct worker *worker = allocate(sizeof *worker);
    *worker = (struct worker){.on_news = on_news, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct storage_options options = {
        &pod->setup,
        pod->ordinal,
        pod->state_dir,
        pod->job_dir,
        {worker, on_transfer, on_trouble, on_warning, is_cancelled, find_pin, on_resolved, pins_content},
        pod->run_dir};
    worker->tools = (struct work_context){pod, storage_open(&options), options.observer};
    uv_sem_init(&worker->has_work, 0);
    uv_async_init(loop, &worker->news, deliver_news);
    worker->news.data = worker;
    worker->tools.metrics = metrics_follower_start(pod, &worker->news, error);
    if (!worker->tools.metrics)
        return NULL;
    worker->tools.watcher = watcher_start(pod, &options, worker->tools.metrics, &worker->news, error);
    return worker->tools.watcher && thread_start(serve, worker, error) ? worker : NULL;
}

struct metrics_follower *worker_metrics(const struct worker *worker) {
    return worker->tools.metrics;
}

struct watcher *worker_watcher(const struct worker *worker) {
    return worker->tools.watcher;
}

void worker_start(struct worker *worker, const struct work *work) {
    worker->work = work;
    worker->is_cancelled = false;
    uv_sem_post(&worker->has_work);
}

void worker_cancel(struct worker *worker) {
    worker->is_cancelled = true;
}

bool worker_collect(struct worker *worker, struct work_outcome *outcome) {
    if (!atomic_exchange(&worker->is_done, false))
        return false;
    *outcome = worker->outcome;
    worker->outcome = (struct work_outcome){0};
    return true;
}

void worker_describe(struct worker *worker, struct report *report) {
    pthread_mutex_lock(&worker->lock);
    copy_transfer(&report->transfer, &worker->transfer);
    trouble_set(&report->trouble, worker->trouble.reason, worker->trouble.message, false);
    FOR_EACH (pin, worker->resolved)
        add_pin(&report->pins, pin->input, pin->commit);
    pthread_mutex_unlock(&worker->lock);
}
