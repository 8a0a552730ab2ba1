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
    struct connection_pool *pool = context;
    struct epoll_event event = {
        (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0), {.fd = socket}};
    if (wanted == CURL_POLL_REMOVE) {
        epoll_ctl(pool->events, EPOLL_CTL_DEL, socket, NULL);
    } else if (!known || epoll_ctl(pool->events, EPOLL_CTL_MOD, socket, &event) != 0) {
        epoll_ctl(pool->events, EPOLL_CTL_ADD, socket, &event);
        curl_multi_assign(pool->multi, socket, pool);
    }
    return 0;
}

static int set_timer(CURLM *multi, long delay, void *context) {
    (void)multi;
    ((struct connection_pool *)context)->timer = delay < 0 ? -1 : time_monotonic() + delay;
    return 0;
}

static void start_curl(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

bool pool_open(struct connection_pool *pool, const char *ca_file, const struct store_observer *observer,
               struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    *pool = (struct connection_pool){.multi = curl_multi_init(),
                                     .sessions = curl_share_init(),
                                     .events = epoll_create1(EPOLL_CLOEXEC),
                                     .timer = -1,
                                     .trusted = -1};
    if (!pool->multi || !pool->sessions || pool->events < 0)
        return store_fail_errno(error, "cannot start an HTTP client");
    if (observer)
        pool->observer = *observer;
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, (long)POOL_CONNECTIONS + 2);
    curl_share_setopt(pool->sessions, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    return pool_trust(pool, ca_file, error);
}

void pool_close(struct connection_pool *pool) {
    FOR_EACH (handle, pool->spare_handles)
        curl_easy_cleanup(*handle);
    free(pool->spare_handles.items);
    curl_multi_cleanup(pool->multi);
    curl_share_cleanup(pool->sessions);
    close_descriptor(&pool->events);
    close_descriptor(&pool->trusted);
    free(pool->trusted_path);
}

void exchange_start(struct exchange *exchange) {
    curl_easy_setopt(exchange->handle, CURLOPT_HTTPHEADER, exchange->headers);
    exchange->state = EXCHANGE_RUNNING;
    exchange->active_at = time_monotonic();
    exchange->traffic = 0;
    DL_APPEND(exchange->pool->running, exchange);
    curl_multi_add_handle(exchange->pool->multi, exchange->handle);
}

static void end(struct exchange *exchange, CURLcode result) {
    curl_multi_remove_handle(exchange->pool->multi, exchange->handle);
    DL_DELETE(exchange->pool->running, exchange);
    exchange->state = EXCHANGE_ENDED;
    exchange->result = result;
    exchange->pool->finished++;
}

void exchange_clear(struct exchange *exchange) {
    if (exchange->state == EXCHANGE_RUNNING)
        end(exchange, CURLE_ABORTED_BY_CALLBACK);
    if (exchange->handle) {
        curl_easy_reset(exchange->handle);
        *LIST_APPEND(exchange->pool->spare_handles) = STEAL(exchange->handle);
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
    int64_t stall = exchange->pool->observer.stall ? exchange->pool->observer.stall : DEFAULT_STALL;
    // Time in which the pool did not run, because a callback was busy, is not the store's silence.
    exchange->active_at =
        LESSER(now, exchange->active_at + GREATER(0, now - exchange->pool->ticked - 2 * TICK));
    if (now - exchange->active_at < stall << LESSER(exchange->stalls, 3))
        return;
    exchange->stalls++;
    end(exchange, CURLE_OPERATION_TIMEDOUT);
    snprintf(exchange->cause, sizeof exchange->cause, "the connection was silent for %.1f s",
             (double)(now - exchange->active_at) / 1000);
}

void pool_wake(struct connection_pool *pool, int64_t time) {
    if (pool->wake_at == 0 || time < pool->wake_at)
        pool->wake_at = time;
}

static int time_to_sleep(const struct connection_pool *pool) {
    int64_t until = pool->ticked + TICK;
    if (pool->timer >= 0)
        until = LESSER(until, pool->timer);
    if (pool->wake_at > 0)
        until = LESSER(until, pool->wake_at);
    int64_t left = until - time_monotonic();
    return pool->finished > 0 ? 0 : (int)GREATER(0, left);
}

static void move_data(struct connection_pool *pool, int sleep) {
    struct epoll_event events[POOL_CONNECTIONS];
    int running = 0;
    int count = epoll_wait(pool->events, events, COUNT_OF(events), sleep);
    for (int i = 0; i < count; i++) {
        int ready = (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                    (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        curl_multi_socket_action(pool->multi, events[i].data.fd, ready, &running);
    }
    if (pool->timer >= 0 && pool->timer <= time_monotonic()) {
        // curl keeps finer time than we do, and does not set again a timer that we woke it too early for.
        pool->timer = time_monotonic() + 1;
        curl_multi_socket_action(pool->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &running));) {
        char *exchange = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
        ((struct exchange *)exchange)->stalls = 0;
        end((struct exchange *)exchange, message->data.result);
    }
}

bool pool_run(struct connection_pool *pool, bool wait, struct error *error) {
    int sleep = wait ? time_to_sleep(pool) : 0;
    pool->finished = 0;
    pool->wake_at = 0;
    move_data(pool, sleep);
    int64_t now = time_monotonic();
    if (now - pool->ticked < TICK)
        return true;
    struct exchange *exchange, *following;
    DL_FOREACH_SAFE (pool->running, exchange, following)
        end_if_stalled(exchange, now);
    pool->ticked = now;
    return store_report(&pool->observer, pool->moved, error);
}

bool exchange_finish(struct exchange *exchange, struct error *error) {
    while (exchange->state == EXCHANGE_RUNNING)
        if (!pool_run(exchange->pool, true, error))
            return false;
    return true;
}
