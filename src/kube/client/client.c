#include "credentials.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <utlist.h>

#define IN_FLIGHT_LIMIT 16
#define REPLY_LIMIT (32 * MIB)
#define RETRY_LIMIT 10
#define LONGEST_PAUSE SECONDS(60)

// The server gives a write 34 s, and a read 60 s.
static const struct kube_timeouts default_timeouts = {SECONDS(10), SECONDS(35), SECONDS(65)};

struct kube_client {
    uv_loop_t *loop;
    const struct kube_config *config;
    struct kube_timeouts timeouts;
    struct http_client *http;
    struct credentials credentials;
    char *credentials_failure;
    struct wakeup *dispatch;
    struct kube_call *waiting; // those that skip the queue come first
    struct kube_call *started; // in flight, or pausing between tries
    size_t slots_taken;
    bool (*may_write)(void *context);
    void *guard_context;
    struct kube_request_counts counts;
    bool is_dispatching;
    bool is_closed;
};

struct kube_call {
    struct kube_client *client;
    struct kube_request request; // less its texts, which follow
    char *method;
    char *url;
    char *body;
    struct texts headers;
    struct kube_call **list; // the one that it is in; NULL while on_done runs
    struct http_call *http;
    struct wakeup *pause;
    int64_t credentials_edition;
    int retries;
    bool was_unauthorized;
    struct kube_call *prev, *next;
};

char *kube_path(const struct kube_resource *resource, const char *namespace, const char *name) {
    struct buffer path = {0};
    autofree char *encoded_namespace = text_url_encode(text_or(namespace, ""), "");
    autofree char *encoded_name = text_url_encode(text_or(name, ""), "");
    buffer_printf(&path, "/%s/%s", strchr(resource->api_version, '/') ? "apis" : "api",
                  resource->api_version);
    if (*encoded_namespace)
        buffer_printf(&path, "/namespaces/%s", encoded_namespace);
    buffer_printf(&path, "/%s%s%s", resource->plural, name ? "/" : "", encoded_name);
    return buffer_take(&path);
}

json_object *kube_reply_json(const struct kube_reply *reply) {
    return span_parse((struct span){reply->body, reply->length}, NULL);
}

static void leave_list(struct kube_call *call) {
    struct kube_client *client = call->client;
    if (call->list == &client->started && !call->request.skips_queue)
        client->slots_taken--;
    if (call->list)
        DL_DELETE(*call->list, call);
    call->list = NULL;
    if (client->waiting)
        wakeup_set(client->dispatch, 0);
}

static void enqueue(void *context) {
    struct kube_call *call = context;
    leave_list(call);
    call->list = &call->client->waiting;
    if (call->request.skips_queue)
        DL_PREPEND(*call->list, call);
    else
        DL_APPEND(*call->list, call);
    wakeup_set(call->client->dispatch, 0);
}

static void free_call(struct kube_call *call) {
    wakeup_free(call->pause);
    texts_free(&call->headers);
    free(call->method);
    free(call->url);
    free(call->body);
    free(call);
}

void kube_cancel(struct kube_call *call) {
    if (!call || !call->list)
        return;
    http_cancel(call->http);
    leave_list(call);
    free_call(call);
}

static void finish(struct kube_call *call, const struct kube_reply *reply) {
    leave_list(call);
    call->request.on_done(call->request.context, reply);
    free_call(call);
}

static void fail(struct kube_call *call, const char *message) {
    finish(call, &(struct kube_reply){.reason = "", .message = message, .body = ""});
}

// Not every error is a Status: proxies and the server's own rate limiter answer in plain text.
static void finish_with_error(struct kube_call *call, const struct http_response *response) {
    struct span body = {response->body, response->length};
    autofree char *reason = span_text(span_at(body, "reason"));
    autofree char *message = span_text(span_at(body, "message"));
    autofree char *excerpt = text_trim(text_printable(body.data, body.length, 200));
    autofree char *fallback = text_format("HTTP %d: %s", response->status, excerpt);
    finish(call, &(struct kube_reply){.status = response->status,
                                      .reason = text_or(reason, ""),
                                      .message = text_or(message, fallback),
                                      .body = body.data,
                                      .length = body.length});
}

static void count_request(struct kube_call *call, int status) {
    static const char *const methods[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};
    const char *verb = "OTHER";
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (text_equal(call->method, methods[i]))
            verb = call->request.is_watch ? "WATCH" : methods[i];
    FOR_EACH (each, call->client->counts) {
        if (each->status == status && text_equal(each->verb, verb)) {
            each->count++;
            return;
        }
    }
    *LIST_APPEND(call->client->counts) = (struct kube_request_count){verb, status, 1};
}

static bool try_again(struct kube_call *call, const struct http_response *response) {
    struct kube_client *client = call->client;
    if (response->status == 401 && credentials_refused(&client->credentials, call->credentials_edition) &&
        !call->was_unauthorized) {
        call->was_unauthorized = true;
        enqueue(call);
        return true;
    }
    bool is_asked_to = response->status == 429 || (response->status >= 500 && response->retry_after > 0);
    if (!is_asked_to || call->retries++ >= RETRY_LIMIT)
        return false;
    // The call keeps its slot meanwhile, so a server under load hears less from us.
    if (!call->pause)
        call->pause = wakeup_create(client->loop, enqueue, call);
    wakeup_set(call->pause,
               response->retry_after ? LESSER(response->retry_after, LONGEST_PAUSE) : SECONDS(1));
    return true;
}

static void on_response(void *context, const struct http_response *response) {
    struct kube_call *call = context;
    call->http = NULL;
    count_request(call, response->status);
    if (response->status == 0) {
        autofree char *message = text_format("no answer from the API server at %s: %s",
                                             call->client->config->server, response->failure);
        fail(call, message);
    } else if (response->status / 100 == 2) {
        finish(call, &(struct kube_reply){response->status, true, "", "", response->body, response->length});
    } else if (!try_again(call, response)) {
        finish_with_error(call, response);
    }
}

static bool on_data(void *context, const char *data, size_t length) {
    struct kube_call *call = context;
    return call->request.on_data(call->request.context, data, length);
}

// As for kubectl, the environment's proxy does not apply to this machine.
static const char *choose_proxy(const struct kube_config *config) {
    const char *host = strstr(config->server, "://") + 3;
    bool is_local = text_starts_with(host, "127.") || text_starts_with(host, "[::1]") ||
                    text_starts_with(host, "localhost:") || text_equal(host, "localhost");
    return config->proxy || !is_local ? config->proxy : "";
}

static void transmit(struct kube_call *call) {
    struct kube_client *client = call->client;
    const struct kube_config *config = client->config;
    const struct credentials *credentials = &client->credentials;
    leave_list(call);
    call->list = &client->started;
    DL_APPEND(client->started, call);
    client->slots_taken += !call->request.skips_queue;
    call->credentials_edition = credentials->edition;

    autofree char *authorization = NULL;
    // As for kubectl, a token never travels in the clear.
    if (!text_is_empty(credentials->token) && strncasecmp(config->server, "https:", 6) == 0)
        authorization = text_format("Authorization: Bearer %s", credentials->token);
    autofree const char **headers = allocate((call->headers.count + 2) * sizeof *headers);
    memcpy(headers, call->headers.items, call->headers.count * sizeof *headers);
    headers[call->headers.count] = authorization;
    struct http_tls tls = {config->ca_pem, credentials->certificate_pem, credentials->key_pem,
                           config->server_name, config->insecure};
    int64_t timeout = call->request.timeout ? call->request.timeout : client->timeouts.request;
    call->http =
        http_start(client->http, &(struct http_request){.method = call->method,
                                                        .url = call->url,
                                                        .headers = headers,
                                                        .body = call->body,
                                                        .body_length = call->body ? strlen(call->body) : 0,
                                                        .tls = &tls,
                                                        .proxy = choose_proxy(config),
                                                        .connect_timeout = client->timeouts.connect,
                                                        .timeout = GREATER(timeout, 0),
                                                        .reply_limit = REPLY_LIMIT,
                                                        .is_stream = call->request.is_watch,
                                                        .on_data = call->request.on_data ? on_data : NULL,
                                                        .on_done = on_response,
                                                        .context = call});
}

static bool is_barred(const struct kube_call *call) {
    const struct kube_client *client = call->client;
    return client->may_write && !call->request.skips_queue && !text_equal(call->method, "GET") &&
           !client->may_write(client->guard_context);
}

static void free_client(struct kube_client *client) {
    while (client->waiting || client->started)
        kube_cancel(client->waiting ? client->waiting : client->started);
    http_client_close(client->http);
    credentials_clear(&client->credentials);
    wakeup_free(client->dispatch);
    free(client->credentials_failure);
    free(client->counts.items);
    free(client);
}

static void dispatch(void *context) {
    struct kube_client *client = context;
    autofree char *failure = STEAL(client->credentials_failure);
    // Calls that a callback adds wait for the next turn, and so for new credentials.
    size_t count = 0;
    struct kube_call *call = NULL;
    if (failure)
        DL_COUNT(client->waiting, call, count);
    client->is_dispatching = true;
    while (!client->is_closed && (call = client->waiting)) {
        if (count > 0 && count--)
            fail(call, failure);
        else if (is_barred(call))
            fail(call, "not sent, because this process no longer leads");
        else if ((call->request.skips_queue || client->slots_taken < IN_FLIGHT_LIMIT) &&
                 credentials_are_ready(&client->credentials))
            transmit(call);
        else
            break;
    }
    client->is_dispatching = false;
    wakeup_cancel(client->dispatch);
    if (client->is_closed)
        free_client(client);
}

static void on_credentials_renewed(void *context, const char *failure) {
    struct kube_client *client = context;
    text_replace(&client->credentials_failure, failure);
    wakeup_set(client->dispatch, 0);
}

struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request) {
    struct kube_call *call = allocate(sizeof *call);
    call->client = client;
    call->request = *request;
    call->method = text_copy(text_or(request->method, "GET"));
    call->url = text_format("%s%s", client->config->server, request->path);
    call->body = request->body ? text_copy(json_render(request->body)) : NULL;
    texts_append(&call->headers, "User-Agent: ffdl/" FFDL_VERSION);
    *LIST_APPEND(call->headers) = text_format("Accept: %s", text_or(request->accept, "application/json"));
    if (request->body)
        *LIST_APPEND(call->headers) =
            text_format("Content-Type: %s", text_or(request->content_type, "application/json"));
    FOR_EACH (header, client->config->headers)
        texts_append(&call->headers, *header);
    enqueue(call);
    return call;
}

struct kube_client *kube_client_create(uv_loop_t *loop, const struct kube_config *config) {
    struct kube_client *client = allocate(sizeof *client);
    client->loop = loop;
    client->config = config;
    client->timeouts = default_timeouts;
    client->http = http_client_create(loop);
    client->dispatch = wakeup_create(loop, dispatch, client);
    client->credentials = (struct credentials){loop, config, on_credentials_renewed, client};
    return client;
}

void kube_client_close(struct kube_client *client) {
    client->is_closed = true;
    if (!client->is_dispatching)
        free_client(client);
}

void kube_client_guard_writes(struct kube_client *client, bool (*may_write)(void *context), void *context) {
    client->may_write = may_write;
    client->guard_context = context;
}

struct kube_timeouts *kube_client_timeouts(struct kube_client *client) {
    return &client->timeouts;
}

uv_loop_t *kube_client_loop(const struct kube_client *client) {
    return client->loop;
}

const struct kube_request_counts *kube_client_counts(const struct kube_client *client) {
    return &client->counts;
}
