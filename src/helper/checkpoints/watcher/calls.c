#include <ffdl/helper/checkpoints/watcher/calls.h>

#include <stdlib.h>
#include <string.h>

#define CONNECT_TIMEOUT SECONDS(3)
#define CALL_TIMEOUT SECONDS(10)
#define BODY_LIMIT (8 * KIB)
#define NUMBER_LIMIT ((int64_t)1 << 46) // so that the sum of all pods' cannot overflow
#define TEXT_LIMIT 600

struct callee {
    struct cut_calls *calls;
    size_t rank;
    struct http_channel *channel;
    int64_t serial; // of the last call
};

static void bound_record(const struct record_type *type, void *record) {
    for (const struct field *field = type->fields; field < type->fields + type->field_count; field++) {
        void *slot = (char *)record + field->offset;
        autofree char *raw = field->kind == FIELD_TEXT ? *(char **)slot : NULL;
        if (raw)
            *(char **)slot = text_printable(raw, strlen(raw), TEXT_LIMIT);
        else if (field->kind == FIELD_INTEGER && !text_equal(field->path, "marker"))
            *(int64_t *)slot = GREATER(0, LESSER(*(int64_t *)slot, NUMBER_LIMIT));
    }
}

static void on_reply(void *context, const struct http_response *response) {
    const struct callee *callee = context;
    struct error ignored;
    autojson *json = response->status == 200 ? json_parse(response->body, response->length, &ignored) : NULL;
    struct cut_status status = {0};
    record_read(&cut_status_type, &status, json);
    bound_record(&cut_status_type, &status);
    watcher_take_status(callee->calls->watcher, callee->rank, &status);
    record_clear(&cut_status_type, &status);
}

static void call(struct callee *callee) {
    const struct cut_calls *calls = callee->calls;
    struct directive directive = {0};
    if (!http_channel_is_busy(callee->channel) &&
        watcher_tell_directive(calls->watcher, callee->rank, &directive) &&
        directive.serial != callee->serial) {
        callee->serial = directive.serial;
        autojson *json =
            JSON_OBJECT({"roster", json_text(calls->roster)}, {"rank", json_integer((int64_t)callee->rank)},
                        {"directive", record_write(&directive_type, &directive)});
        const char *body = json_render(json);
        autofree char *signature = signer_sign(calls->signer, body, strlen(body));
        autofree char *header = text_format(SYNC_SIGNATURE_HEADER ": %s", signature);
        const struct peer *peer = &calls->state->order.peers.items[callee->rank];
        http_channel_post(callee->channel,
                          &(struct http_post){text_or(peer->address, ""), pod_sync_port_of(calls->pod, peer),
                                              CUT_PATH, header, body, CONNECT_TIMEOUT, CALL_TIMEOUT,
                                              BODY_LIMIT});
    }
    record_clear(&directive_type, &directive);
}

static void hang_up(struct cut_calls *calls) {
    FOR_EACH (callee, calls->callees) {
        http_channel_free((*callee)->channel);
        free(*callee);
    }
    calls->callees.count = 0;
}

static void answer(struct cut_calls *calls, bool must) {
    if (!calls->held)
        return;
    struct cut_status status = {0};
    watcher_tell_status(calls->watcher, &status);
    if (must || status.serial >= calls->held_serial)
        http_respond_json(STEAL(calls->held), 200, record_write(&cut_status_type, &status));
    record_clear(&cut_status_type, &status);
}

void cut_calls_advance(struct cut_calls *calls, bool is_watching) {
    const struct order *order = &calls->state->order;
    answer(calls, !is_watching);
    if (!is_watching || !text_equal(calls->roster, order->roster))
        hang_up(calls);
    text_replace(&calls->roster, order->roster);
    while (is_watching && pod_is_leader(calls->pod, order->learner) &&
           calls->callees.count + 1 < order->peers.count) {
        struct callee *callee = allocate(sizeof *callee);
        *callee = (struct callee){calls, calls->callees.count + 1,
                                  http_channel_create(calls->loop, on_reply, callee)};
        *LIST_APPEND(calls->callees) = callee;
    }
    FOR_EACH (callee, calls->callees)
        call(*callee);
}

static void on_abandoned(struct http_exchange *exchange) {
    ((struct cut_calls *)exchange->context)->held = NULL;
}

// Nothing that is unsigned reaches the JSON parser.
void cut_calls_serve(struct cut_calls *calls, struct http_exchange *exchange) {
    const struct order *order = &calls->state->order;
    bool is_signed =
        order->peers.count > 1 && exchange->length <= BODY_LIMIT &&
        !pod_is_leader(calls->pod, order->learner) &&
        signature_is_valid(order->peers.items->public_key, http_header(exchange, SYNC_SIGNATURE_HEADER),
                           exchange->body, exchange->length);
    struct error ignored;
    autojson *json = is_signed ? json_parse(exchange->body, exchange->length, &ignored) : NULL;
    struct checkpoints_news news = {0};
    watcher_describe(calls->watcher, &news);
    free(news.delay);
    if (!json || !text_equal(json_text_at(json, "roster"), order->roster) || news.attempt != order->attempt ||
        calls->state->progress.attempt != order->attempt || json_integer_at(json, "rank") != news.rank) {
        http_respond_json(
            exchange, is_signed ? 409 : 401,
            JSON_OBJECT({"message", json_text("the call is not from rank 0 of this pod's attempt")}));
        return;
    }
    struct directive directive = {0};
    record_read(&directive_type, &directive, json_member(json, "directive"));
    bound_record(&directive_type, &directive);
    answer(calls, true);
    exchange->context = calls;
    exchange->on_abandoned = on_abandoned;
    calls->held = exchange;
    calls->held_serial = directive.serial;
    watcher_take_directive(calls->watcher, &directive);
    record_clear(&directive_type, &directive);
}
