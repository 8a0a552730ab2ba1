// Answers a peer's helper. The loop judges who calls, and a thread waits, reads and sends.
#include "statuses.h"

#include <ffdl/net/thread.h>

#include <stdlib.h>

struct serving {
    struct offers *offers;
    json_object *json;
    struct peer_request request;
    bool is_preparing;
};

static void serve(struct http_exchange *exchange) {
    autofree struct serving *serving = exchange->context;
    __attribute__((unused)) autojson *json = serving->json;
    if (http_caller_has_left(exchange))
        return;
    CLEANUP(offered_bytes_free) struct offered_bytes bytes;
    offers_read(serving->offers, &serving->request, serving->is_preparing, PEER_HOLD, &bytes);
    autofree char *header = text_format(COPY_HEADER ": %lld\r\n", (long long)bytes.reply.copy);
    exchange->reply_headers = header;
    struct http_reply reply = {status_of_answer[bytes.reply.answer], "application/octet-stream",
                               .file = bytes.file, serving->request.offset, bytes.length};
    if (bytes.file < 0) {
        reply.data = buffer_text(&bytes.batch);
        reply.length = (int64_t)bytes.batch.length;
    }
    http_send_reply(exchange, &reply);
}

static bool is_from_a_peer(const struct order *order, const struct http_exchange *exchange) {
    const char *key = http_header(exchange, CALLER_KEY_HEADER);
    return !text_is_empty(key) && exchange->length <= PEER_REQUEST_LIMIT &&
           LIST_ANY(peer, order->peers, text_equal(peer->public_key, key)) &&
           signature_is_valid(key, http_header(exchange, SYNC_SIGNATURE_HEADER), exchange->body,
                              exchange->length);
}

static void refuse(struct http_exchange *exchange, int status, const char *why) {
    http_respond_json(exchange, status, JSON_OBJECT({"message", json_text(why)}));
}

// Nothing that is unsigned reaches the JSON parser.
void peer_call_serve(struct offers *offers, const struct helper_state *state, const char *own_key,
                     struct http_exchange *exchange) {
    const struct order *order = &state->order;
    struct error ignored;
    bool is_signed = is_from_a_peer(order, exchange);
    autojson *json = is_signed ? json_parse(exchange->body, exchange->length, &ignored) : NULL;
    autofree struct serving *serving = allocate(sizeof *serving);
    if (is_signed &&
        (!peer_request_read(&serving->request, json) || !text_equal(json_text_at(json, "callee"), own_key))) {
        refuse(exchange, status_of_answer[PEER_FAILED], "the call is no request for this pod's files");
    } else if (!is_signed || !text_equal(serving->request.roster, order->roster)) {
        refuse(exchange, STATUS_OF_STRANGER, "the call is not from a pod of this pod's attempt");
    } else {
        serving->offers = offers;
        serving->json = STEAL(json);
        serving->is_preparing = order->step == STEP_PREPARE &&
                                state->progress.prepared_attempt != order->attempt &&
                                !state->progress.failure.reason;
        exchange->context = STEAL(serving);
        http_serve_in_thread(exchange, serve);
    }
}
