// Asks a peer's helper.
#include "statuses.h"

#include <ffdl/store/http.h>

#include <string.h>

#define CONNECT_TIMEOUT SECONDS(2)
#define CALL_TIMEOUT (PEER_HOLD + SECONDS(5)) // so a peer is too slow at PEER_REPLY_LIMIT in this time
#define FIRST_PAUSE 2
#define LONGEST_PAUSE 100

struct client {
    const struct own_pod *pod;
    struct signer *signer;
    struct connection_pool pool;
    int64_t pause; // the least time that the next "not yet" takes
};

static bool receive(struct exchange *exchange, const char *data, size_t length) {
    const struct peer_call *call = exchange->owner;
    exchange->pool->moved += (int64_t)length;
    return call->write ? call->write(call->context, data, length, &exchange->refusal)
                       : store_fail(&exchange->refusal, STORE_INVALID, "it sent what was not asked for");
}

static void start(struct client *self, const struct peer *peer, const struct peer_call *call,
                  struct exchange *exchange) {
    bool is_ipv6 = text_contains(peer->address, ":");
    autofree char *url = text_format("http://%s%s%s:%d" FILES_PATH, is_ipv6 ? "[" : "", peer->address,
                                     is_ipv6 ? "]" : "", pod_sync_port_of(self->pod, peer));
    autojson *json = peer_request_write(&call->request);
    json_set(json, "callee", json_text(peer->public_key));
    const char *body = json_render(json);
    autofree char *signature = signer_sign(self->signer, body, strlen(body));
    exchange_prepare(exchange, &self->pool, url);
    exchange_add_header(exchange, "Content-Type: application/json");
    exchange_add_header(exchange, CALLER_KEY_HEADER ": %s", signer_public_key(self->signer));
    exchange_add_header(exchange, SYNC_SIGNATURE_HEADER ": %s", signature);
    curl_easy_setopt(exchange->handle, CURLOPT_COPYPOSTFIELDS, body);
    curl_easy_setopt(exchange->handle, CURLOPT_PROXY, "");
    curl_easy_setopt(exchange->handle, CURLOPT_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(exchange->handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(exchange->handle, CURLOPT_TIMEOUT_MS, (long)CALL_TIMEOUT);
    exchange_start(exchange);
}

// A pod that takes the caller for a stranger has yet to get the order.
static enum peer_answer read_answer(const struct exchange *exchange, struct error *error) {
    if (!exchange_arrived(exchange, error))
        return PEER_FAILED;
    int status = exchange_status(exchange);
    for (size_t answer = PEER_SENDS; answer < COUNT_OF(status_of_answer); answer++)
        if (status == status_of_answer[answer])
            return (enum peer_answer)answer;
    error_set(error, "it answered HTTP %d", status);
    return status == STATUS_OF_STRANGER ? PEER_NOT_YET : PEER_FAILED;
}

static bool pace(struct client *self, int64_t began, enum peer_answer answer, struct error *error) {
    self->pause =
        answer == PEER_NOT_YET ? LESSER(GREATER(self->pause * 3 / 2, FIRST_PAUSE), LONGEST_PAUSE) : 0;
    while (time_monotonic() < began + self->pause) {
        pool_wake(&self->pool, began + self->pause);
        if (!pool_run(&self->pool, true, error))
            return false;
    }
    return true;
}

static bool can_call(struct client *self, const struct peer *peer, struct error *error) {
    if (text_is_empty(peer->address) || text_is_empty(peer->public_key))
        return error_set(error, "the order lacks its address or key");
    if (!self->signer)
        self->signer = pod_load_key(self->pod, error);
    return self->signer && (self->pool.multi || pool_open(&self->pool, NULL, NULL, error));
}

static bool ask(void *context, const struct peer_call *call, struct peer_reply *reply, struct error *error) {
    struct client *self = context;
    const struct peer *peer = &call->order->peers.items[call->rank];
    int64_t began = time_monotonic();
    *reply = (struct peer_reply){PEER_FAILED};
    if (!can_call(self, peer, error))
        return true;
    self->pool.observer = *call->observer;
    self->pool.moved = 0;
    autoexchange exchange = {receive, (void *)call};
    start(self, peer, call, &exchange);
    if (!exchange_finish(&exchange, error))
        return false;
    reply->answer = read_answer(&exchange, error);
    text_to_integer(text_or(exchange_header(&exchange, COPY_HEADER), ""), &reply->copy);
    bool goes_on = pace(self, began, reply->answer, error);
    reply->duration = time_monotonic() - began;
    return goes_on;
}

struct peer_link peer_link_open(const struct own_pod *pod) {
    struct client *self = allocate(sizeof *self);
    self->pod = pod;
    return (struct peer_link){ask, self};
}
