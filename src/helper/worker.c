#include "worker.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static void on_transfer(void *context, const struct transfer *transfer) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    free(worker->shown.transfer.what);
    worker->shown.transfer = transfer->what ? *transfer : (struct transfer){0};
    worker->shown.transfer.what = text_copy(transfer->what);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->news);
}

static void on_trouble(void *context, const struct trouble *trouble) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    trouble_set(&worker->shown.trouble, trouble->reason, trouble->reason ? trouble->message : NULL, false);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->news);
}

static void on_warning(void *context, const char *reason, const char *message) {
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    warnings_set(&worker->warnings, reason, message);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->news);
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
    return LIST_FIND(pin, *pins, text_equal(pin->input, input));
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
    add_pin(&worker->shown.pins, input, commit);
    pthread_mutex_unlock(&worker->lock);
    uv_async_send(worker->news);
}

static bool pins_content(void *context) {
    return ((struct worker *)context)->pins_content;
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
        worker->outcome.has_succeeded = work_run(worker, worker->work);
        on_transfer(worker, &(struct transfer){0});
        on_trouble(worker, &(struct trouble){0});
        worker->is_done = true;
        uv_async_send(worker->news);
        malloc_trim(0); // a transfer's buffers would stay resident through hours of training
    }
    return NULL;
}

bool worker_open(struct worker *worker, const struct own_pod *pod, uv_async_t *news, struct error *error) {
    *worker = (struct worker){pod, news, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct storage_options options = {
        &pod->setup,
        pod->ordinal,
        pod->state_dir,
        pod->job_dir,
        {worker, on_transfer, on_trouble, on_warning, is_cancelled, find_pin, on_resolved, pins_content},
        pod->run_dir};
    worker->storage = storage_open(&options);
    worker->observer = options.observer;
    uv_sem_init(&worker->has_work, 0);
    worker->metrics = metrics_follower_start(pod, news, error);
    if (!worker->metrics)
        return false;
    worker->watcher = watcher_start(pod, &options, worker->metrics, news, error);
    return worker->watcher && thread_start(serve, worker, error);
}

void worker_start(struct worker *worker, const struct work *work) {
    worker->work = work;
    worker->is_cancelled = false;
    uv_sem_post(&worker->has_work);
}

bool worker_collect(struct worker *worker, struct work_outcome *outcome) {
    if (!atomic_exchange(&worker->is_done, false))
        return false;
    *outcome = worker->outcome;
    worker->outcome = (struct work_outcome){0};
    return true;
}

void worker_describe(struct worker *worker, struct report *empty_report) {
    pthread_mutex_lock(&worker->lock);
    record_copy(&report_type, empty_report, &worker->shown);
    pthread_mutex_unlock(&worker->lock);
}
