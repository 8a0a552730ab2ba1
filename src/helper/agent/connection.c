#include <ffdl/helper/agent/connection.h>

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOOK_INTERVAL 250 // at an agent that lives but has not connected

struct connection_to_agent {
    uv_poll_t poll;
    struct agent_link *link;
    int socket;
    bool has_spoken;
    bool is_order_owed;
};

bool agent_record_read(const char *run_dir, struct agent_status *status) {
    autofree char *path = text_format("%s/" AGENT_RECORD_NAME, run_dir);
    autoclose int record = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (record < 0)
        return false;
    // The lock is looked at first: what a dead agent has left can no longer change.
    struct flock lock = {.l_type = F_RDLCK};
    bool is_alive = fcntl(record, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    struct agent_status found = {0};
    struct agent_status again = {0};
    // Twice, as a living agent may be halfway through a write.
    if (agent_status_accept(&found, pread(record, &found, sizeof found, 0)) &&
        agent_status_accept(&again, pread(record, &again, sizeof again, 0)) &&
        memcmp(&found, &again, offsetof(struct agent_status, log_tail)) == 0)
        *status = found;
    return is_alive;
}

static void note_absence(struct agent_link *link) {
    if (!link->absent_since)
        link->absent_since = time_monotonic();
}

static void note_presence(struct agent_link *link) {
    if (link->absent_since)
        link->return_time = time_monotonic();
    link->absent_since = 0;
}

static void look_at_record(struct agent_link *link) {
    link->status_time = time_monotonic();
    if (agent_record_read(link->run_dir, &link->status)) {
        note_presence(link);
        wakeup_set(link->look_again, LOOK_INTERVAL);
    } else {
        note_absence(link);
    }
}

static void on_look_due(void *context) {
    struct agent_link *link = context;
    look_at_record(link);
    link->on_news(link->context);
}

static void free_connection(uv_handle_t *poll) {
    struct connection_to_agent *connection = poll->data;
    close_descriptor(&connection->socket);
    free(connection);
}

// An agent never hangs up, so it has died. Its record may hold an ending that it had no time to send.
static void drop_connection(struct agent_link *link) {
    struct connection_to_agent *connection = STEAL(link->connection);
    link->asked_time = 0;
    if (connection->has_spoken) {
        agent_record_read(link->run_dir, &link->status);
        note_absence(link);
    }
    uv_close((uv_handle_t *)&connection->poll, free_connection);
}

static void receive_status(struct agent_link *link) {
    struct agent_status status = {0};
    ssize_t length = recv(link->connection->socket, &status, sizeof status, MSG_TRUNC);
    if (length < 0 && errno == EAGAIN)
        return;
    if (!agent_status_accept(&status, length)) {
        drop_connection(link);
        return;
    }
    link->connection->has_spoken = true;
    link->status = status;
    link->status_time = time_monotonic();
    link->asked_time = 0;
    note_presence(link);
    wakeup_cancel(link->look_again);
}

static void on_socket_ready(uv_poll_t *poll, int fault, int events);

static void send_order(struct connection_to_agent *connection) {
    const struct agent_order *order = &connection->link->order;
    if (connection->is_order_owed)
        connection->is_order_owed =
            send(connection->socket, order, sizeof *order, MSG_NOSIGNAL) < 0 && errno == EAGAIN;
    uv_poll_start(&connection->poll, UV_READABLE | (connection->is_order_owed ? UV_WRITABLE : 0),
                  on_socket_ready);
}

static void on_socket_ready(uv_poll_t *poll, int fault, int events) {
    struct connection_to_agent *connection = poll->data;
    struct agent_link *link = connection->link;
    if (fault)
        drop_connection(link);
    else if (events & UV_READABLE)
        receive_status(link);
    if (link->connection && connection->is_order_owed)
        send_order(connection);
    link->on_news(link->context);
}

// A second caller is turned away. If it is a restarted agent, it tries again after the old one's end is seen.
static void on_caller(uv_poll_t *poll, int fault, int events) {
    struct agent_link *link = poll->data;
    autoclose int socket =
        fault || !events ? -1 : accept4(link->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 || (link->connection && link->connection->has_spoken))
        return;
    if (link->connection)
        drop_connection(link);
    struct connection_to_agent *connection = allocate(sizeof *connection);
    *connection = (struct connection_to_agent){.link = link, .socket = socket, .is_order_owed = true};
    socket = -1;
    uv_poll_init(poll->loop, &connection->poll, connection->socket);
    connection->poll.data = link->connection = connection;
    send_order(connection);
}

bool agent_link_open(struct agent_link *link, uv_loop_t *loop, struct error *error) {
    link->listener = listen_in_folder(link->run_dir, AGENT_SOCKET_NAME, SOCK_NONBLOCK, error);
    if (link->listener < 0)
        return false;
    uv_poll_init(loop, &link->listener_poll, link->listener);
    link->listener_poll.data = link;
    uv_poll_start(&link->listener_poll, UV_READABLE, on_caller);
    link->look_again = wakeup_create(loop, on_look_due, link);
    look_at_record(link);
    return true;
}

static bool orders_equal(const struct agent_order *a, const struct agent_order *b) {
    return a->version == b->version && a->attempt == b->attempt && a->action == b->action &&
           a->share.serial == b->share.serial;
}

void agent_link_ask(struct agent_link *link) {
    link->asked_time = time_monotonic();
    link->connection->is_order_owed = true;
    send_order(link->connection);
}

void agent_link_order(struct agent_link *link, const struct agent_order *order) {
    if (orders_equal(&link->order, order))
        return;
    link->order = *order;
    if (link->connection) {
        link->connection->is_order_owed = true;
        send_order(link->connection);
    }
}
