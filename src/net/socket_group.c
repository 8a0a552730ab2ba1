#include "socket_group.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define CALLS_IN_A_TURN 256 // then the loop attends to its other work

struct socket_group {
    uv_poll_t poll;
    int epoll;
    size_t socket_count;
    struct wakeup *rest;
    void (*on_ready)(void *context, int socket, uint32_t events);
    int64_t (*on_drained)(void *context);
    void *context;
    bool is_freed;
};

static void on_readable(uv_poll_t *poll, int status, int events);

// libcurl may leave data unread, so a socket may be ready many times over.
static void drain(void *context) {
    struct socket_group *group = context;
    struct epoll_event ready[32];
    int count = 0;
    for (int found;
         count < CALLS_IN_A_TURN && (found = epoll_wait(group->epoll, ready, COUNT_OF(ready), 0)) > 0;) {
        for (int i = 0; i < found; i++, count++) {
            group->on_ready(group->context, ready[i].data.fd, ready[i].events);
            if (group->is_freed)
                return;
        }
    }
    int64_t rest = count > 0 && count < CALLS_IN_A_TURN ? group->on_drained(group->context) : 0;
    if (rest > 0) {
        uv_poll_stop(&group->poll);
        wakeup_set(group->rest, rest);
    } else if (!uv_is_active((uv_handle_t *)&group->poll)) {
        uv_poll_start(&group->poll, UV_READABLE, on_readable);
    }
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    drain(poll->data);
}

struct socket_group *socket_group_create(uv_loop_t *loop,
                                         void (*on_ready)(void *context, int socket, uint32_t events),
                                         int64_t (*on_drained)(void *context), void *context) {
    struct socket_group *group = allocate(sizeof *group);
    *group = (struct socket_group){.poll.data = group,
                                   .epoll = epoll_create1(EPOLL_CLOEXEC),
                                   .rest = wakeup_create(loop, drain, group),
                                   .on_ready = on_ready,
                                   .on_drained = on_drained,
                                   .context = context};
    // As with memory, and as libuv does for its own: nothing can work without it.
    if (group->epoll < 0 || uv_poll_init(loop, &group->poll, group->epoll) != 0) {
        log_error("cannot create an epoll descriptor; raise the limit on open files");
        abort();
    }
    uv_poll_start(&group->poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&group->poll);
    return group;
}

static void on_closed(uv_handle_t *poll) {
    struct socket_group *group = poll->data;
    close_descriptor(&group->epoll);
    free(group);
}

void socket_group_free(struct socket_group *group) {
    group->is_freed = true;
    wakeup_free(group->rest);
    uv_close((uv_handle_t *)&group->poll, on_closed);
}

// The group keeps the loop running only while it has a socket.
void socket_group_watch(struct socket_group *group, int socket, uint32_t events) {
    struct epoll_event event = {.events = events, .data.fd = socket};
    if (epoll_ctl(group->epoll, EPOLL_CTL_ADD, socket, &event) == 0) {
        group->socket_count++;
        uv_ref((uv_handle_t *)&group->poll);
    } else if (errno == EEXIST) {
        epoll_ctl(group->epoll, EPOLL_CTL_MOD, socket, &event);
    }
}

void socket_group_forget(struct socket_group *group, int socket) {
    if (epoll_ctl(group->epoll, EPOLL_CTL_DEL, socket, NULL) == 0 && --group->socket_count == 0)
        uv_unref((uv_handle_t *)&group->poll);
}
