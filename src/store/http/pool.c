// Drives curl's multi interface with epoll, and watches for stalls and cancellation.
#include <ffdl/store/http.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

#define TICK 100
#define DEFAULT_STALL SECONDS(30)

static int watch_socket(CURL *handle, curl_socket_t socket, int wanted, void *context, void *known) {
    (void)handle;
    struct wire *wire = context;
    struct epoll_event event = {
        (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0), {.fd = socket}};
    if (wanted == CURL_POLL_REMOVE) {
        epoll_ctl(wire->events, EPOLL_CTL_DEL, socket, NULL);
    } else if (!known || epoll_ctl(wire->events, EPOLL_CTL_MOD, socket, &event) != 0) {
        epoll_ctl(wire->events, EPOLL_CTL_ADD, socket, &event);
        curl_multi_assign(wire->multi, socket, wire);
    }
    return 0;
}

static int set_timer(CURLM *multi, long delay, void *context) {
    (void)multi;
    ((struct wire *)context)->timer = delay < 0 ? -1 : time_monotonic() + delay;
    return 0;
}

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool wire_open(struct wire *wire, const char *ca_file, const struct store_observer *observer,
               struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    *wire = (struct wire){
        .multi = curl_multi_init(), .events = epoll_create1(EPOLL_CLOEXEC), .timer = -1, .trusted = -1};
    if (!wire->multi || wire->events < 0)
        return store_fail_errno(error, "cannot start an HTTP client");
    if (observer)
        wire->observer = *observer;
    curl_multi_setopt(wire->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(wire->multi, CURLMOPT_SOCKETDATA, wire);
    curl_multi_setopt(wire->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(wire->multi, CURLMOPT_TIMERDATA, wire);
    curl_multi_setopt(wire->multi, CURLMOPT_MAXCONNECTS, (long)WIRE_CONNECTIONS + 2);
    return wire_trust(wire, ca_file, error);
}

void wire_close(struct wire *wire) {
    FOR_EACH (handle, wire->spare_handles)
        curl_easy_cleanup(*handle);
    free(wire->spare_handles.items);
    curl_multi_cleanup(wire->multi);
    close_descriptor(&wire->events);
    close_descriptor(&wire->trusted);
    free(wire->trusted_path);
}

void exchange_start(struct exchange *exchange) {
    curl_easy_setopt(exchange->handle, CURLOPT_HTTPHEADER, exchange->headers);
    exchange->state = EXCHANGE_RUNNING;
    exchange->active_at = time_monotonic();
    exchange->traffic = 0;
    DL_APPEND(exchange->wire->running, exchange);
    curl_multi_add_handle(exchange->wire->multi, exchange->handle);
}

static void end(struct exchange *exchange, CURLcode result) {
    curl_multi_remove_handle(exchange->wire->multi, exchange->handle);
    DL_DELETE(exchange->wire->running, exchange);
    exchange->state = EXCHANGE_ENDED;
    exchange->result = result;
    exchange->wire->finished++;
}

void exchange_clear(struct exchange *exchange) {
    if (exchange->state == EXCHANGE_RUNNING)
        end(exchange, CURLE_ABORTED_BY_CALLBACK);
    if (exchange->handle) {
        curl_easy_reset(exchange->handle);
        *LIST_APPEND(exchange->wire->spare_handles) = STEAL(exchange->handle);
    }
    curl_slist_free_all(STEAL(exchange->headers));
    buffer_free(&exchange->reply);
    exchange->state = EXCHANGE_IDLE;
    exchange->refusal.code = 0;
}

static void end_if_stalled(struct exchange *exchange, int64_t now) {
    curl_off_t sent = 0, received = 0;
    curl_easy_getinfo(exchange->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(exchange->handle, CURLINFO_SIZE_DOWNLOAD_T, &received);
    if (sent + received != exchange->traffic) {
        exchange->traffic = sent + received;
        exchange->active_at = now;
    }
    int64_t stall = exchange->wire->observer.stall ? exchange->wire->observer.stall : DEFAULT_STALL;
    // Time in which the wire did not run, because a callback was busy, is not the store's silence.
    exchange->active_at =
        LESSER(now, exchange->active_at + GREATER(0, now - exchange->wire->ticked - 2 * TICK));
    if (now - exchange->active_at < stall << LESSER(exchange->stalls, 3))
        return;
    exchange->stalls++;
    end(exchange, CURLE_OPERATION_TIMEDOUT);
    snprintf(exchange->cause, sizeof exchange->cause, "the connection was silent for %.1f s",
             (double)(now - exchange->active_at) / 1000);
}

void wire_wake(struct wire *wire, int64_t time) {
    if (wire->wake_at == 0 || time < wire->wake_at)
        wire->wake_at = time;
}

static int time_to_sleep(const struct wire *wire) {
    int64_t until = wire->ticked + TICK;
    if (wire->timer >= 0)
        until = LESSER(until, wire->timer);
    if (wire->wake_at > 0)
        until = LESSER(until, wire->wake_at);
    int64_t left = until - time_monotonic();
    return wire->finished > 0 ? 0 : (int)GREATER(0, left);
}

static void move_data(struct wire *wire, int sleep) {
    struct epoll_event events[WIRE_CONNECTIONS];
    int running = 0;
    int count = epoll_wait(wire->events, events, COUNT_OF(events), sleep);
    for (int i = 0; i < count; i++) {
        int ready = (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(wire->multi, events[i].data.fd, ready, &running);
    }
    if (wire->timer >= 0 && wire->timer <= time_monotonic()) {
        // curl keeps finer time than we do, and does not set again a timer that we woke it too early for.
        wire->timer = time_monotonic() + 1;
        curl_multi_socket_action(wire->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(wire->multi, &running));) {
        char *exchange = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
        ((struct exchange *)exchange)->stalls = 0;
        end((struct exchange *)exchange, message->data.result);
    }
}

bool wire_run(struct wire *wire, bool wait, struct error *error) {
    int sleep = wait ? time_to_sleep(wire) : 0;
    wire->finished = 0;
    wire->wake_at = 0;
    move_data(wire, sleep);
    int64_t now = time_monotonic();
    if (now - wire->ticked < TICK)
        return true;
    struct exchange *exchange, *following;
    DL_FOREACH_SAFE (wire->running, exchange, following)
        end_if_stalled(exchange, now);
    wire->ticked = now;
    return store_report(&wire->observer, wire->moved, error);
}

bool exchange_finish(struct exchange *exchange, struct error *error) {
    while (exchange->state == EXCHANGE_RUNNING)
        if (!wire_run(exchange->wire, true, error))
            return false;
    return true;
}
