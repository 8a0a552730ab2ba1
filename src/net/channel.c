// libcurl keeps 12 KiB for each waiting call and builds it anew for the next, which is most of what thousands
// of long-polls would cost. A channel needs no names, proxies or TLS, so it is a socket and http-parser.
#include "easy_handle.h"

#include <http_parser.h>
#include <stdlib.h>
#include <string.h>

#define HEAD_LIMIT (32 * KIB)

// Apart from its channel, since libuv uses it until it has closed.
struct connection {
    uv_tcp_t tcp;
    uv_connect_t connecting;
    struct http_channel *channel; // NULL once it is closing
    struct sockaddr_in6 peer;     // or a sockaddr_in
};

struct sending {
    uv_write_t write;
    char *text;
};

struct http_channel {
    uv_loop_t *loop;
    void (*on_done)(void *context, const struct http_response *response);
    void *context;
    struct connection *connection;
    struct wakeup *deadline;

    bool is_busy;
    int64_t end_time;
    int early_fault; // found inside http_channel_post, and told by the deadline
    http_parser parser;
    size_t received;
    size_t reply_limit;
    struct buffer body;
    bool is_complete;
};

static void hang_up(struct http_channel *channel) {
    struct connection *connection = STEAL(channel->connection);
    if (!connection)
        return;
    connection->channel = NULL;
    handle_free(&connection->tcp);
}

static void finish(struct http_channel *channel, const char *failure) {
    autobuffer body = channel->body;
    struct http_response response = {.failure = failure, .body = ""};
    if (!failure)
        response = (struct http_response){channel->parser.status_code, NULL, buffer_text(&body), body.length};
    channel->body = (struct buffer){0};
    channel->is_busy = false;
    wakeup_cancel(channel->deadline);
    channel->on_done(channel->context, &response);
}

static void fail(struct http_channel *channel, const char *failure) {
    hang_up(channel);
    if (channel->is_busy)
        finish(channel, failure);
}

static void on_deadline(void *context) {
    struct http_channel *channel = context;
    fail(channel, channel->early_fault ? strerror(-channel->early_fault) : "Timed out");
}

static int on_body(http_parser *parser, const char *data, size_t length) {
    buffer_append(&((struct http_channel *)parser->data)->body, data, length);
    return 0;
}

static int on_end(http_parser *parser) {
    ((struct http_channel *)parser->data)->is_complete = true;
    http_parser_pause(parser, 1);
    return 0;
}

// A length of 0 is the end of the stream.
static void take_reply(struct http_channel *channel, const char *data, size_t length) {
    static const http_parser_settings settings = {.on_body = on_body, .on_message_complete = on_end};
    size_t used = http_parser_execute(&channel->parser, &settings, data, length);
    channel->received += length;
    if (channel->body.length > channel->reply_limit ||
        channel->received > channel->reply_limit + HEAD_LIMIT) {
        fail(channel, "The reply is too long");
    } else if (channel->is_complete && channel->parser.status_code >= HTTP_STATUS_OK) {
        if (used < length || length == 0 || !http_should_keep_alive(&channel->parser))
            hang_up(channel);
        finish(channel, NULL);
    } else if (length == 0) {
        fail(channel, "The connection closed before the reply was complete");
    } else if (channel->parser.http_errno != HPE_OK) {
        fail(channel, "The reply is not HTTP");
    }
}

static void lend_buffer(uv_handle_t *tcp, size_t wanted, uv_buf_t *buffer) {
    (void)tcp, (void)wanted;
    static _Thread_local char shared[16 * KIB];
    *buffer = uv_buf_init(shared, sizeof shared);
}

static void on_read(uv_stream_t *tcp, ssize_t length, const uv_buf_t *buffer) {
    struct http_channel *channel = ((struct connection *)tcp->data)->channel;
    if (length == 0)
        return;
    if (!channel->is_busy)
        hang_up(channel);
    else if (length > 0 || length == UV_EOF)
        take_reply(channel, buffer->base, length > 0 ? (size_t)length : 0);
    else
        fail(channel, strerror((int)-length));
}

static void on_connected(uv_connect_t *connecting, int status) {
    struct http_channel *channel = ((struct connection *)connecting->handle->data)->channel;
    if (!channel)
        return;
    if (status == 0)
        status = uv_read_start(connecting->handle, lend_buffer, on_read);
    if (status < 0)
        fail(channel, strerror(-status));
    else
        wakeup_set(channel->deadline, GREATER(channel->end_time - time_monotonic(), 0));
}

static int open_connection(struct http_channel *channel, const struct sockaddr_in6 *peer) {
    struct connection *connection = channel->connection = allocate(sizeof *connection);
    *connection = (struct connection){.tcp.data = connection, .channel = channel, .peer = *peer};
    uv_tcp_init(channel->loop, &connection->tcp);
    uv_tcp_nodelay(&connection->tcp, 1);
    int fault = uv_tcp_connect(&connection->connecting, &connection->tcp, (const struct sockaddr *)peer,
                               on_connected);
    uv_os_fd_t socket = -1;
    if (!fault && uv_fileno((uv_handle_t *)&connection->tcp, &socket) == 0)
        socket_bound_silence(socket);
    return fault;
}

// A write that fails shows in the read that follows.
static void on_sent(uv_write_t *write, int status) {
    (void)status;
    free(((struct sending *)write)->text);
    free(write);
}

static int send_request(struct connection *connection, const struct http_post *post) {
    bool is_v6 = connection->peer.sin6_family == AF_INET6;
    struct sending *sending = allocate(sizeof *sending);
    sending->text = text_format("POST %s HTTP/1.1\r\nHost: %s%s%s:%d\r\nContent-Type: application/json\r\n"
                                "Content-Length: %zu\r\n%s\r\n\r\n%s",
                                post->path, is_v6 ? "[" : "", post->address, is_v6 ? "]" : "", post->port,
                                strlen(post->body), post->header, post->body);
    uv_buf_t whole = uv_buf_init(sending->text, strlen(sending->text));
    int fault = uv_write(&sending->write, (uv_stream_t *)&connection->tcp, &whole, 1, on_sent);
    if (fault)
        on_sent(&sending->write, fault);
    return fault;
}

bool http_channel_post(struct http_channel *channel, const struct http_post *post) {
    struct sockaddr_in6 peer = {0};
    if (strchr(post->address, '%') || (uv_ip4_addr(post->address, post->port, (struct sockaddr_in *)&peer) &&
                                       uv_ip6_addr(post->address, post->port, &peer)))
        return false;
    http_channel_cancel(channel);
    if (channel->connection && memcmp(&channel->connection->peer, &peer, sizeof peer) != 0)
        hang_up(channel);
    bool is_open = channel->connection != NULL;
    http_parser_init(&channel->parser, HTTP_RESPONSE);
    channel->parser.data = channel;
    channel->is_busy = true;
    channel->is_complete = false;
    channel->received = 0;
    channel->reply_limit = post->reply_limit;
    channel->end_time = time_monotonic() + post->timeout;
    int fault = is_open ? 0 : open_connection(channel, &peer);
    channel->early_fault = fault ? fault : send_request(channel->connection, post);
    if (channel->early_fault)
        hang_up(channel);
    wakeup_set(channel->deadline, channel->early_fault ? 0 : is_open ? post->timeout : post->connect_timeout);
    return true;
}

bool http_channel_is_busy(const struct http_channel *channel) {
    return channel->is_busy;
}

void http_channel_cancel(struct http_channel *channel) {
    if (!channel->is_busy)
        return;
    channel->is_busy = false;
    buffer_free(&channel->body);
    wakeup_cancel(channel->deadline);
    hang_up(channel);
}

struct http_channel *http_channel_create(uv_loop_t *loop,
                                         void (*on_done)(void *context, const struct http_response *response),
                                         void *context) {
    signal(SIGPIPE, SIG_IGN);
    struct http_channel *channel = allocate(sizeof *channel);
    *channel = (struct http_channel){loop, on_done, context, NULL, wakeup_create(loop, on_deadline, channel)};
    return channel;
}

void http_channel_free(struct http_channel *channel) {
    hang_up(channel);
    buffer_free(&channel->body);
    wakeup_free(channel->deadline);
    free(channel);
}
