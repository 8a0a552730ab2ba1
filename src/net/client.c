// libcurl's multi interface, driven by libuv.
#include "easy_handle.h"
#include "socket_group.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <utlist.h>

// Also bounds the idle connections: libcurl's default would close those of long-polls between two calls.
#define CONNECTION_LIMIT 100000L
#define HEADERS_LIMIT (32 * KIB)

// Replies are left to gather for half the time that the last ones took, so a quick server is not kept
// waiting. Streams are read at once until they exceed their rate, and then every STREAM_REST.
#define LONGEST_REPLY_REST 100
#define STREAM_REST 200
static const struct rate stream_read_rate = {.interval = 10, .burst = 200};

struct http_client {
    CURLM *multi;
    struct wakeup *timeout;
    struct socket_group *replies;
    struct socket_group *streams;
    int64_t quickest_reply; // since the replies were last drained; INT64_MAX if there was none
    int stream_reads;       // since they were last drained; one ready socket can give many
    int64_t stream_bucket;
    struct http_call *calls;
    // libcurl refuses new and removed handles while it runs a callback, so those changes wait here.
    struct http_call *deferred;
    bool is_inside_curl;
    bool is_driving;
    bool is_closed;
};

struct http_call {
    struct http_client *client;
    struct easy_handle handle;
    struct buffer body;
    size_t reply_limit;
    size_t headers_length;
    bool (*on_data)(void *context, const char *data, size_t length);
    void (*on_done)(void *context, const struct http_response *response);
    void *context;
    const char *refusal; // why we ended the call
    int64_t start_time;
    bool is_stream;
    bool is_deferred;
    bool is_cancelled;
    bool is_finishing;
    struct http_call *prev, *next, *next_deferred;
};

static void detach(struct http_call *call) {
    curl_multi_remove_handle(call->client->multi, call->handle.easy);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it does not know that the list is well formed
    DL_DELETE(call->client->calls, call);
}

static void free_call(struct http_call *call) {
    easy_handle_close(&call->handle);
    buffer_free(&call->body);
    free(call);
}

static void apply_change(struct http_call *call) {
    if (call->client->is_inside_curl) {
        if (!call->is_deferred)
            LL_APPEND2(call->client->deferred, call, next_deferred);
        call->is_deferred = true;
    } else if (call->is_cancelled) {
        detach(call);
        free_call(call);
    } else {
        curl_multi_add_handle(call->client->multi, call->handle.easy);
    }
}

static void finish(struct http_call *call, CURLcode result) {
    struct http_response response = {.body = ""};
    if (result == CURLE_OK)
        response = (struct http_response){.status = easy_handle_status(&call->handle),
                                          .body = buffer_text(&call->body),
                                          .length = call->body.length,
                                          .retry_after = easy_handle_retry_after(&call->handle)};
    if (response.status == 0)
        response.failure = text_or(call->refusal, easy_handle_failure(&call->handle, result));
    // The time that a list takes to arrive says nothing of how long its server keeps a caller waiting.
    if (!call->on_data)
        call->client->quickest_reply =
            LESSER(call->client->quickest_reply, time_monotonic() - call->start_time);
    detach(call);
    call->is_finishing = true;
    call->on_done(call->context, &response);
    free_call(call);
}

static void free_client(struct http_client *client) {
    while (client->calls)
        http_cancel(client->calls);
    curl_multi_cleanup(client->multi);
    socket_group_free(client->replies);
    socket_group_free(client->streams);
    wakeup_free(client->timeout);
    free(client);
    curl_global_cleanup();
}

static void drive(struct http_client *client, curl_socket_t socket, int events) {
    int count = 0;
    client->is_driving = client->is_inside_curl = true;
    curl_multi_socket_action(client->multi, socket, events, &count);
    client->is_inside_curl = false;
    while (client->deferred) {
        struct http_call *call = client->deferred;
        client->deferred = call->next_deferred;
        call->is_deferred = false;
        apply_change(call);
    }
    for (CURLMsg *message; !client->is_closed && (message = curl_multi_info_read(client->multi, &count));) {
        char *call = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        finish((struct http_call *)call, message->data.result);
    }
    client->is_driving = false;
    if (client->is_closed)
        free_client(client);
}

static void on_socket_ready(void *client, int socket, uint32_t events) {
    // After an error or a hang-up, reading gives libcurl what came before it, and the cause.
    drive(client, socket,
          (events & (POLLIN | POLLERR | POLLHUP) ? CURL_CSELECT_IN : 0) |
              (events & POLLOUT ? CURL_CSELECT_OUT : 0) | (events & POLLERR ? CURL_CSELECT_ERR : 0));
}

static int64_t rest_from_replies(void *context) {
    struct http_client *client = context;
    int64_t quickest = client->quickest_reply;
    client->quickest_reply = INT64_MAX;
    return quickest == INT64_MAX ? 0 : LESSER(quickest / 2, LONGEST_REPLY_REST);
}

static int64_t rest_from_streams(void *context) {
    struct http_client *client = context;
    int64_t now = time_monotonic();
    int count = client->stream_reads;
    client->stream_reads = 0;
    for (; count > 0; count--) {
        if (rate_wait(stream_read_rate, client->stream_bucket, now) > 0)
            return STREAM_REST;
        rate_spend(stream_read_rate, &client->stream_bucket, now);
    }
    return 0;
}

static int watch_socket(CURL *easy, curl_socket_t socket, int wanted, void *context, void *socket_context) {
    struct http_client *client = context;
    struct socket_group *group = socket_context;
    if (wanted == CURL_POLL_REMOVE) {
        if (group)
            socket_group_forget(group, socket);
        return 0;
    }
    if (!group) {
        char *call = NULL;
        curl_easy_getinfo(easy, CURLINFO_PRIVATE, &call);
        group = call && ((struct http_call *)call)->is_stream ? client->streams : client->replies;
        curl_multi_assign(client->multi, socket, group);
    }
    socket_group_watch(group, socket,
                       (wanted & CURL_POLL_IN ? POLLIN : 0) | (wanted & CURL_POLL_OUT ? POLLOUT : 0));
    return 0;
}

static void on_timeout(void *client) {
    drive(client, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timeout(CURLM *multi, long delay, void *context) {
    (void)multi;
    struct http_client *client = context;
    if (delay < 0)
        wakeup_cancel(client->timeout);
    else
        wakeup_set(client->timeout, delay);
    return 0;
}

struct http_client *http_client_create(uv_loop_t *loop) {
    signal(SIGPIPE, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct http_client *client = allocate(sizeof *client);
    client->timeout = wakeup_create(loop, on_timeout, client);
    client->replies = socket_group_create(loop, on_socket_ready, rest_from_replies, client);
    client->streams = socket_group_create(loop, on_socket_ready, rest_from_streams, client);
    client->quickest_reply = INT64_MAX;
    client->multi = curl_multi_init();
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, CONNECTION_LIMIT);
    curl_multi_setopt(client->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    return client;
}

void http_client_close(struct http_client *client) {
    client->is_closed = true;
    if (!client->is_driving)
        free_client(client);
}

static size_t refuse(struct http_call *call, const char *why) {
    call->refusal = why;
    return CURL_WRITEFUNC_ERROR;
}

static size_t on_header(char *data, size_t size, size_t count, void *context) {
    (void)data;
    struct http_call *call = context;
    call->headers_length += size * count;
    return call->headers_length > HEADERS_LIMIT ? refuse(call, "The reply's headers are too long")
                                                : size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    struct http_call *call = context;
    size_t length = size * count;
    if (call->is_cancelled || call->client->is_closed)
        return CURL_WRITEFUNC_ERROR;
    call->client->stream_reads += call->is_stream;
    if (call->on_data && easy_handle_status(&call->handle) / 100 == 2)
        return call->on_data(call->context, data, length) ? length : refuse(call, "The reply cannot be read");
    if (call->reply_limit > 0 && call->body.length + length > call->reply_limit)
        return refuse(call, "The reply is too long");
    buffer_append(&call->body, data, length);
    return length;
}

struct http_call *http_start(struct http_client *client, const struct http_request *request) {
    struct http_call *call = allocate(sizeof *call);
    *call = (struct http_call){.client = client,
                               .reply_limit = request->reply_limit,
                               .on_data = request->on_data,
                               .on_done = request->on_done,
                               .context = request->context,
                               .start_time = time_monotonic(),
                               .is_stream = request->is_stream};
    easy_handle_open(&call->handle, request);
    curl_easy_setopt(call->handle.easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(call->handle.easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(call->handle.easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(call->handle.easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(call->handle.easy, CURLOPT_WRITEDATA, call);
    DL_APPEND(client->calls, call);
    apply_change(call);
    return call;
}

void http_cancel(struct http_call *call) {
    if (!call || call->is_finishing)
        return;
    call->is_cancelled = true;
    apply_change(call);
}
