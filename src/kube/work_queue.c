#include <ffdl/kube.h>

#include <stdlib.h>
#include <utlist.h>

#define RUNS_IN_A_TURN 64 // then the loop attends to its sockets and to the lease

struct work_queue {
    uv_idle_t turn;
    struct work_queue_options options;
    struct work *queued;
    size_t depth;
    size_t running;
};

enum work_state { WORK_IDLE, WORK_QUEUED, WORK_RUNNING };

struct work {
    struct work_queue *queue;
    void *context;
    enum work_state state;
    bool runs_again;
    int failures;
    int64_t bucket;
    struct wakeup *wakeup; // only while a delay is pending
    int64_t wakeup_time;
    struct work *prev, *next;
};

static bool can_run(const struct work_queue *queue) {
    return queue->queued && queue->running < queue->options.parallel_limit;
}

static void take_turn(uv_idle_t *turn);

static void set_state(struct work *work, enum work_state state) {
    struct work_queue *queue = work->queue;
    if (work->state == WORK_QUEUED)
        DL_DELETE(queue->queued, work);
    if (state == WORK_QUEUED)
        DL_APPEND(queue->queued, work);
    queue->depth += (state == WORK_QUEUED) - (work->state == WORK_QUEUED);
    queue->running += (state == WORK_RUNNING) - (work->state == WORK_RUNNING);
    work->state = state;
    if (can_run(queue))
        uv_idle_start(&queue->turn, take_turn);
    else
        uv_idle_stop(&queue->turn);
}

static void take_turn(uv_idle_t *turn) {
    struct work_queue *queue = turn->data;
    for (int runs = 0; runs < RUNS_IN_A_TURN && can_run(queue); runs++) {
        struct work *work = queue->queued;
        set_state(work, WORK_RUNNING);
        wakeup_free(STEAL(work->wakeup));
        rate_spend(queue->options.rate, &work->bucket, time_monotonic());
        queue->options.run(work->context);
    }
}

struct work_queue *work_queue_create(uv_loop_t *loop, const struct work_queue_options *options) {
    struct work_queue *queue = allocate(sizeof *queue);
    uv_idle_init(loop, &queue->turn);
    queue->turn.data = queue;
    queue->options = *options;
    return queue;
}

void work_queue_free(struct work_queue *queue) {
    handle_free(&queue->turn);
}

size_t work_queue_depth(const struct work_queue *queue) {
    return queue->depth;
}

struct work *work_create(struct work_queue *queue, void *context) {
    struct work *work = allocate(sizeof *work);
    work->queue = queue;
    work->context = context;
    return work;
}

void work_free(struct work *work) {
    set_state(work, WORK_IDLE);
    wakeup_free(work->wakeup);
    free(work);
}

void work_add(struct work *work) {
    work->runs_again = work->state == WORK_RUNNING;
    if (work->state != WORK_IDLE)
        return;
    int64_t wait = rate_wait(work->queue->options.rate, work->bucket, time_monotonic());
    if (wait > 0)
        work_add_after(work, wait);
    else
        set_state(work, WORK_QUEUED);
}

void work_hurry(struct work *work) {
    if (work->state != WORK_QUEUED)
        return;
    DL_DELETE(work->queue->queued, work);
    DL_PREPEND(work->queue->queued, work);
}

static void on_wakeup(void *context) {
    struct work *work = context;
    wakeup_free(STEAL(work->wakeup));
    work_add(work);
}

void work_add_after(struct work *work, int64_t delay) {
    int64_t time = time_monotonic() + delay;
    if (work->wakeup && work->wakeup_time <= time)
        return;
    if (!work->wakeup)
        work->wakeup = wakeup_create(work->queue->turn.loop, on_wakeup, work);
    work->wakeup_time = time;
    wakeup_set(work->wakeup, delay);
}

void work_finish(struct work *work, bool succeeded) {
    const struct work_queue_options *options = &work->queue->options;
    set_state(work, WORK_IDLE);
    if (!succeeded)
        work_add_after(work, backoff_delay(options->first_retry, options->longest_retry, work->failures));
    work->failures = succeeded ? 0 : work->failures + 1;
    if (work->runs_again)
        work_add(work);
}
