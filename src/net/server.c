#include "server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define BACKLOG 128

static void free_request(struct request *request) {
    request_reader_clear(&request->reader);
    free(request);
}

static bool is_with_handler(const struct connection *connection) {
    return connection->request && connection->request->reader.is_complete;
}

static void abandon_request(struct connection *connection) {
    bool was_with_handler = is_with_handler(connection);
    struct request *request = STEAL(connection->request);
    if (!request)
        return;
    request->connection = NULL;
    if (was_with_handler && !request->exchange.on_abandoned)
        return; // the handler will still answer it
    if (was_with_handler)
        request->exchange.on_abandoned(&request->exchange);
    free_request(request);
}

static void on_connection_closed(uv_handle_t *socket) {
    struct connection *connection = socket->data;
    buffer_free(&connection->unread);
    buffer_free(&connection->output);
    free(connection);
}

static void close_connection(void *context) {
    struct connection *connection = context;
    struct http_server *server = STEAL(connection->server);
    if (!server)
        return;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it does not know that the list is well formed
    DL_DELETE(server->connections, connection);
    server->connection_count--;
    wakeup_free(connection->idle_timeout);
    uv_close((uv_handle_t *)&connection->socket, on_connection_closed);
    abandon_request(connection);
}

// Bytes that trickle in do not put the timeout off.
static void start_idling(struct connection *connection) {
    struct http_server *server = connection->server;
    if (server->options.idle_timeout > 0)
        wakeup_set(connection->idle_timeout, server->options.idle_timeout);
    DL_DELETE(server->connections, connection);
    DL_APPEND(server->connections, connection);
}

static void read_request(struct connection *connection) {
    const struct http_server_options *options = &connection->server->options;
    if (connection->is_draining)
        buffer_clear(&connection->unread);
    if (is_with_handler(connection) || connection->output.length > 0 || connection->unread.length == 0)
        return;
    if (!connection->request) {
        connection->request = allocate(sizeof *connection->request);
        connection->request->connection = connection;
        request_reader_start(&connection->request->reader, options->body_limit);
        connection->request->reader.streams_body = options->streams_bodies;
    }
    struct request *request = connection->request;
    struct buffer *unread = &connection->unread;
    buffer_drop_front(unread, request_reader_feed(&request->reader, unread->data, unread->length));
    if (request->reader.refusal) {
        const char *why = http_status_str(request->reader.refusal);
        http_respond(&request->exchange, request->reader.refusal, "text/plain", why, strlen(why));
    } else if (request->reader.is_complete) {
        wakeup_cancel(connection->idle_timeout);
        request_reader_describe(&request->reader, &request->exchange);
        options->on_request(options->context, &request->exchange);
    }
}

static void on_written(uv_write_t *write, int status) {
    struct connection *connection = write->handle->data;
    buffer_free(&connection->output);
    if (status == 0 && connection->request && connection->request->on_part_sent)
        connection->request->on_part_sent(&connection->request->exchange);
    else if (status < 0 || (connection->is_last_reply && !connection->is_draining))
        close_connection(connection);
    else if (connection->server)
        read_request(connection);
}

void request_append_head(struct request *request, int status, const char *content_type, const char *framing) {
    struct buffer *output = &request->connection->output;
    if (request->received < request->reader.streamed_length) {
        request->reader.keep_alive = false;
        request->connection->is_draining = true;
    }
    request->connection->is_last_reply = !request->reader.keep_alive;
    buffer_printf(output, "HTTP/1.1 %d %s\r\n%s\r\n", status, http_status_str(status), framing);
    if (content_type)
        buffer_printf(output, "Content-Type: %s\r\n", content_type);
    buffer_append_text(output, text_or(request->exchange.reply_headers, ""));
    buffer_append_text(output, request->reader.keep_alive ? "\r\n" : "Connection: close\r\n\r\n");
}

static void send_output(struct connection *connection) {
    uv_buf_t bytes = uv_buf_init(connection->output.data, connection->output.length);
    if (uv_write(&connection->write, (uv_stream_t *)&connection->socket, &bytes, 1, on_written) != 0)
        wakeup_set(connection->idle_timeout, 0); // closes it, but not inside the handler's call
}

static void end_reply(struct request *request) {
    struct connection *connection = request->connection;
    connection->request = NULL;
    start_idling(connection);
    send_output(connection);
}

void http_respond(struct http_exchange *exchange, int status, const char *content_type, const char *body,
                  size_t length) {
    struct request *request = (struct request *)exchange;
    if (request->connection) {
        autofree char *framing = text_format("Content-Length: %zu", length);
        request_append_head(request, status, content_type, framing);
        buffer_append(&request->connection->output, body, text_equal(exchange->method, "HEAD") ? 0 : length);
        end_reply(request);
    }
    free_request(request);
}

void http_respond_json(struct http_exchange *exchange, int status, json_object *body) {
    autojson *owned = body;
    const char *text = json_render(owned);
    http_respond(exchange, status, "application/json", text, strlen(text));
}

void http_respond_part(struct http_exchange *exchange, const char *content_type, const char *part,
                       size_t length, void (*on_sent)(struct http_exchange *exchange)) {
    struct request *request = (struct request *)exchange;
    struct buffer *output = &request->connection->output;
    if (!request->on_part_sent)
        request_append_head(request, HTTP_STATUS_OK, content_type, "Transfer-Encoding: chunked");
    request->on_part_sent = on_sent;
    buffer_printf(output, "%zx\r\n", length);
    buffer_append(output, part, length);
    buffer_append_text(output, "\r\n");
    if (length > 0) {
        send_output(request->connection);
        return;
    }
    end_reply(request);
    free_request(request);
}

void http_hang_up(struct http_exchange *exchange) {
    struct request *request = (struct request *)exchange;
    if (request->connection) {
        request->connection->request = NULL;
        close_connection(request->connection);
    }
    free_request(request);
}

struct timestamp http_date(int64_t time) {
    struct timestamp date;
    strftime(date.text, sizeof date.text, "%a, %d %b %Y %H:%M:%S GMT",
             gmtime_r(&(time_t){time / 1000}, &(struct tm){0}));
    return date;
}

const char *http_header(const struct http_exchange *exchange, const char *name) {
    return request_reader_header(&((const struct request *)exchange)->reader, name);
}

static void lend_input(uv_handle_t *socket, size_t suggested, uv_buf_t *bytes) {
    (void)suggested;
    struct http_server *server = ((struct connection *)socket->data)->server;
    *bytes = uv_buf_init(server->input, sizeof server->input);
}

// Reading goes on while a request is held, since that is how a caller's hanging up is seen.
static void on_read(uv_stream_t *socket, ssize_t length, const uv_buf_t *bytes) {
    struct connection *connection = socket->data;
    const struct http_server_options *options = &connection->server->options;
    if (length < 0 || connection->unread.length >
                          REQUEST_HEAD_LIMIT + (options->streams_bodies ? 0 : options->body_limit)) {
        close_connection(connection);
        return;
    }
    buffer_append(&connection->unread, bytes->base, length);
    read_request(connection);
}

void request_end_in_thread(uv_work_t *work, int status) {
    struct request *request = work->data;
    struct connection *connection = request->connection;
    bool is_over =
        status != 0 || request->is_broken || (connection->is_last_reply && !connection->is_draining);
    connection->request = NULL;
    free_request(request);
    if (is_over || uv_read_start((uv_stream_t *)&connection->socket, lend_input, on_read) != 0) {
        close_connection(connection);
        return;
    }
    start_idling(connection);
    read_request(connection);
}

// The newest connection is idle too, so there always is one.
static void close_longest_idle(struct http_server *server) {
    struct connection *connection = server->connections;
    while (connection->next && is_with_handler(connection))
        connection = connection->next;
    close_connection(connection);
}

static void on_connection(uv_stream_t *listener, int status) {
    struct http_server *server = listener->data;
    if (status < 0)
        return;
    struct connection *connection = allocate(sizeof *connection);
    uv_tcp_init(listener->loop, &connection->socket);
    connection->socket.data = connection;
    connection->server = server;
    connection->idle_timeout = wakeup_create(listener->loop, close_connection, connection);
    DL_APPEND(server->connections, connection);
    server->connection_count++;
    uv_stream_t *socket = (uv_stream_t *)&connection->socket;
    if (uv_accept(listener, socket) != 0 || uv_read_start(socket, lend_input, on_read) != 0) {
        close_connection(connection);
        return;
    }
    uv_tcp_nodelay(&connection->socket, 1);
    start_idling(connection);
    if (server->options.connection_limit > 0 && server->connection_count > server->options.connection_limit)
        close_longest_idle(server);
}

static int bind_host(uv_tcp_t *listener, const char *host, int port) {
    struct sockaddr_storage address;
    int fault = strchr(host, ':') ? uv_ip6_addr(host, port, (struct sockaddr_in6 *)&address)
                                  : uv_ip4_addr(host, port, (struct sockaddr_in *)&address);
    return fault ? fault : uv_tcp_bind(listener, (struct sockaddr *)&address, 0);
}

static bool start_listening(uv_tcp_t *listener, const char *address, struct error *error) {
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || !text_to_integer(colon + 1, &port) || port < 0 || port > UINT16_MAX)
        return error_set(error, "cannot listen on \"%s\": write an address and a port, as in 127.0.0.1:8080",
                         address);
    size_t brackets = address[0] == '[' && colon[-1] == ']';
    autofree char *host = text_copy_bytes(address + brackets, colon - address - 2 * brackets);
    int fault = bind_host(listener, text_or(host, "::"), (int)port);
    if (fault == UV_EAFNOSUPPORT && text_is_empty(host))
        fault = bind_host(listener, "0.0.0.0", (int)port);
    if (!fault)
        fault = uv_listen((uv_stream_t *)listener, BACKLOG, on_connection);
    if (fault == UV_EINVAL)
        return error_set(error, "cannot listen on \"%s\": \"%s\" is not an IP address", address, host);
    return !fault || error_set(error, "cannot listen on \"%s\": %s", address, uv_strerror(fault));
}

struct http_server *http_server_start(uv_loop_t *loop, const struct http_server_options *options,
                                      struct error *error) {
    signal(SIGPIPE, SIG_IGN);
    struct http_server *server = allocate(sizeof *server);
    server->options = *options;
    uv_tcp_init(loop, &server->listener);
    server->listener.data = server;
    if (start_listening(&server->listener, options->address, error))
        return server;
    http_server_close(server);
    return NULL;
}

int http_server_port(const struct http_server *server) {
    struct sockaddr_in6 address = {0}; // the port has the same offset in both families
    int size = sizeof address;
    uv_tcp_getsockname(&server->listener, (struct sockaddr *)&address, &size);
    return ntohs(address.sin6_port);
}

void http_server_close(struct http_server *server) {
    while (server->connections)
        close_connection(server->connections);
    handle_free(&server->listener);
}
