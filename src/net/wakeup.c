#include <ffdl/net.h>

#include <stdlib.h>

struct wakeup {
    uv_timer_t timer;
    void (*on_due)(void *context);
    void *context;
};

struct wakeup *wakeup_create(uv_loop_t *loop, void (*on_due)(void *context), void *context) {
    struct wakeup *wakeup = allocate(sizeof *wakeup);
    uv_timer_init(loop, &wakeup->timer);
    wakeup->timer.data = wakeup;
    wakeup->on_due = on_due;
    wakeup->context = context;
    return wakeup;
}

static void on_timer(uv_timer_t *timer) {
    struct wakeup *wakeup = timer->data;
    wakeup->on_due(wakeup->context);
}

void wakeup_set(struct wakeup *wakeup, int64_t delay) {
    // The loop's clock stands still during an iteration, which would make the timer early.
    if (delay > 0)
        uv_update_time(wakeup->timer.loop);
    uv_timer_start(&wakeup->timer, on_timer, GREATER(delay, 0), 0);
}

void wakeup_cancel(struct wakeup *wakeup) {
    uv_timer_stop(&wakeup->timer);
}

bool wakeup_is_set(const struct wakeup *wakeup) {
    return uv_is_active((const uv_handle_t *)&wakeup->timer);
}

static void on_closed(uv_handle_t *handle) {
    free(handle->data);
}

void handle_free(void *handle) {
    uv_close(handle, on_closed);
}

void wakeup_free(struct wakeup *wakeup) {
    if (wakeup)
        handle_free(&wakeup->timer);
}
