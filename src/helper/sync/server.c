#include "ports.h"

#include <ffdl/helper/sync.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define CONNECTION_LIMIT 32 // about a dozen peers may call at once
#define IDLE_TIMEOUT SECONDS(90)

static void refuse(struct http_exchange *exchange, int status, const char *why) {
    http_respond_json(exchange, status, JSON_OBJECT({"message", json_text(why)}));
}

void sync_server_answer(struct sync_server *server) {
    if (!server->held)
        return;
    wakeup_cancel(server->hold_over);
    server->is_delivered = true;
    server->last_call_time = time_monotonic();
    struct report stamped = server->report;
    stamped.time = time_now();
    http_respond_json(STEAL(server->held), 200, record_write(&report_type, &stamped));
}

static void new_revision(struct sync_server *server) {
    free(server->report.revision);
    server->report.revision = text_format("%s-%" PRId64, server->run_id, ++server->revision_count);
    server->revision_time = time_monotonic();
    server->is_delivered = false;
    wakeup_cancel(server->progress_due);
    sync_server_answer(server);
}

// These two share their texts with the report. Silence alone is no news: the operator asks when it matters.
static struct report without_clock(struct report report) {
    report.revision = NULL;
    report.quiet_for = report.step_age = 0;
    return report;
}

static struct report without_progress(struct report report) {
    report.transfer = (struct transfer){0};
    report.checkpoint_time = report.step = report.total_steps = report.percent = report.epoch_end =
        report.seconds_left = 0;
    report.steps = (struct step_timing){0};
    report.stacks.still_for = 0;
    report.metrics.count = 0;
    return without_clock(report);
}

static bool differ(struct report a, struct report b) {
    return !record_equal(&report_type, &a, &b);
}

void sync_server_publish(struct sync_server *server, const struct report *report) {
    bool is_urgent = differ(without_progress(*report), without_progress(server->report));
    bool has_progressed = differ(without_clock(*report), without_clock(server->report));
    char *revision = STEAL(server->report.revision);
    record_clear(&report_type, &server->report);
    record_copy(&report_type, &server->report, report);
    server->report.revision = revision;
    if (is_urgent)
        new_revision(server);
    else if (has_progressed && !wakeup_is_set(server->progress_due))
        wakeup_set(server->progress_due, GREATER(server->revision_time + SYNC_PROGRESS_INTERVAL +
                                                     server->progress_delay - time_monotonic(),
                                                 0));
}

// Each brings the report up to date first, for the sake of quiet_for.
static void on_hold_over(void *context) {
    struct sync_server *server = context;
    server->on_call(server->context);
    sync_server_answer(server);
}

static void on_progress_due(void *context) {
    struct sync_server *server = context;
    server->on_call(server->context);
    new_revision(server);
}

static void on_abandoned(struct http_exchange *exchange) {
    struct sync_server *server = exchange->context;
    server->held = NULL;
    server->last_call_time = time_monotonic();
    wakeup_cancel(server->hold_over);
}

static void accept_call(struct sync_server *server, struct http_exchange *exchange,
                        const struct sync_call *call) {
    server->progress_delay = LESSER(GREATER(call->progress_delay, 0), SYNC_HOLD_LIMIT);
    server->on_order(server->context, &call->order);
    server->on_call(server->context);
    sync_server_answer(server);
    exchange->context = server;
    exchange->on_abandoned = on_abandoned;
    server->held = exchange;
    server->last_call_time = time_monotonic();
    if (call->hold > 0 && text_equal(call->seen, server->report.revision))
        wakeup_set(server->hold_over, LESSER(call->hold, SYNC_HOLD_LIMIT));
    else
        sync_server_answer(server);
}

static bool is_understood(const struct sync_call *call) {
    const struct order *order = &call->order;
    return call->version == SYNC_VERSION && order->step >= STEP_REPORT && order->step <= STEP_STOP &&
           (order->step == STEP_REPORT || order->attempt > 0);
}

// In place: it is written for every call, and needs no room on a disk that has since filled up.
static bool save_sequence(struct sync_server *server, int64_t sequence, struct error *error) {
    if (pwrite(server->sequence_file, &sequence, sizeof sequence, 0) != (ssize_t)sizeof sequence)
        return error_from_errno(error, "cannot write %s/sequence", server->pod->state_dir);
    server->sequence = sequence;
    return true;
}

static bool load_sequence(struct sync_server *server, struct error *error) {
    autofree char *path = text_format("%s/sequence", server->pod->state_dir);
    server->sequence_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (server->sequence_file < 0)
        return error_from_errno(error, "cannot open %s", path);
    if (pread(server->sequence_file, &server->sequence, sizeof server->sequence, 0) < 0)
        return error_from_errno(error, "cannot read %s", path);
    return save_sequence(server, server->sequence, error);
}

static void take_signed_call(struct sync_server *server, struct http_exchange *exchange) {
    struct error error;
    struct sync_call call = {0};
    autojson *json = json_parse(exchange->body, exchange->length, &error);
    record_read(&sync_call_type, &call, json);
    if (!is_understood(&call))
        refuse(exchange, 400, "this helper does not know the call's version or order");
    else if (!text_equal(call.pod_uid, server->pod->uid))
        refuse(exchange, 421, "the call is for another pod");
    else if (call.sequence <= server->sequence)
        http_respond_json(exchange, 409, JSON_OBJECT({"sequence", json_integer(server->sequence)}));
    else if (!save_sequence(server, call.sequence, &error))
        refuse(exchange, 500, error.message);
    else
        accept_call(server, exchange, &call);
    record_clear(&sync_call_type, &call);
}

// Nothing that is unsigned reaches the JSON parser.
static void on_request(void *context, struct http_exchange *exchange) {
    struct sync_server *server = context;
    bool is_of_peer = text_equal(exchange->path, CUT_PATH) || text_equal(exchange->path, FILES_PATH);
    if (!is_of_peer && !text_equal(exchange->path, SYNC_PATH))
        refuse(exchange, 404, "only " SYNC_PATH ", " CUT_PATH " and " FILES_PATH " are served");
    else if (!text_equal(exchange->method, "POST"))
        refuse(exchange, 405, "a call is a POST");
    else if (is_of_peer)
        server->on_peer(server->context, exchange);
    else if (!signature_is_valid(server->pod->setup.public_key, http_header(exchange, SYNC_SIGNATURE_HEADER),
                                 exchange->body, exchange->length))
        refuse(exchange, 401, "the call is not signed with the key that this pod was given");
    else
        take_signed_call(server, exchange);
}

bool sync_server_start(struct sync_server *server, uv_loop_t *loop, struct error *error) {
    if (!load_sequence(server, error))
        return false;
    unsigned char random[sizeof server->run_id / 2];
    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        return error_set(error, "the kernel gives no random bytes");
    hex_encode(server->run_id, random, sizeof random);
    server->hold_over = wakeup_create(loop, on_hold_over, server);
    server->progress_due = wakeup_create(loop, on_progress_due, server);
    struct http_server_options options = {
        .address = server->pod->listen,
        .body_limit = SYNC_CALL_LIMIT,
        .connection_limit = CONNECTION_LIMIT,
        .idle_timeout = IDLE_TIMEOUT,
        .on_request = on_request,
        .context = server,
    };
    server->http = server->pod->setup.host_network ? serve_on_port_block(loop, server->pod, options, error)
                                                   : http_server_start(loop, &options, error);
    return server->http != NULL;
}
