#include <ffdl/operator/sync.h>

#include <ffdl/kube.h>

#define HOLD SECONDS(30)
#define FIRST_RETRY 50
#define LONGEST_RETRY SECONDS(2)
#define SEQUENCE_LIMIT (INT64_MAX / 2)

static const struct rate call_rate = {.interval = 500, .burst = 20};
// Of one job's calls that list its peers. With 1,024 pods, those at once would take over 200 MB.
static const struct rate roster_rate = {.interval = 5, .burst = 64};

// Whether the plan is waiting for an answer that is newer than the one it has.
static bool owes_answer(const struct pod_link *link) {
    return link->sync.asked_time < link->owner->ask_after;
}

static void call_after(struct pod_link *link, int64_t delay) {
    int64_t wait = rate_wait(call_rate, link->bucket, time_monotonic());
    link->has_turn = false;
    wakeup_set(link->next_call, GREATER(delay, wait));
}

static int called_block(const struct pod_link *link) {
    return link->first_block + link->choice * PORT_BLOCK_SIZE;
}

static void record_failure(struct pod_link *link, const char *failure) {
    struct sync_state *memory = &link->sync;
    bool is_news = !memory->failing_since || !text_equal(memory->failure, failure);
    if (!memory->failing_since)
        memory->failing_since = link->sent_time;
    text_replace(&memory->failure, failure);
    call_after(link, backoff_delay(FIRST_RETRY, LONGEST_RETRY, link->failures));
    link->failures += link->failures < INT8_MAX;
    if (is_news)
        link->owner->on_news(link->owner->context);
}

// A helper that has never answered may be at any of its blocks, so a call has failed once all have been
// tried.
static void note_failure(struct pod_link *link, const char *failure) {
    if (!link->first_block || link->sync.port_block) {
        record_failure(link, failure);
        return;
    }
    if (link->choice == 0)
        text_replace(&link->first_failure, failure);
    link->choice = (link->choice + 1) % PORT_BLOCK_CHOICES;
    if (link->choice == 0)
        record_failure(link, link->first_failure);
    else
        call_after(link, 0);
}

static void note_report(struct pod_link *link, struct report *report) {
    struct sync_state *memory = &link->sync;
    int64_t now = time_now();
    sync_note_changes(memory, report, now);
    record_clear(&report_type, &memory->report);
    memory->report = *report;
    memory->has_report = true;
    memory->port_block = called_block(link);
    memory->report_time = now;
    memory->asked_time = link->sent_time;
    memory->failing_since = 0;
    text_replace(&memory->failure, NULL);
    link->failures = 0;
    call_after(link, 0);
    link->owner->on_news(link->owner->context);
}

static void take_report(struct pod_link *link, const struct http_response *response) {
    struct report report = {0};
    struct error error;
    if (!report_parse(&report, response->body, response->length, &error)) {
        note_failure(link, error.message);
    } else if (!text_equal(report.pod_uid, link->pod_uid)) {
        note_failure(link, "Another pod answers at its address");
    } else {
        note_report(link, &report);
        return;
    }
    record_clear(&report_type, &report);
}

// An earlier leader's clock may have been ahead of ours.
static void catch_up(struct pod_link *link, const struct http_response *response) {
    autojson *reply = span_parse((struct span){response->body, response->length}, NULL);
    int64_t accepted = json_integer_at(reply, "sequence");
    if (accepted >= link->sequence && accepted < SEQUENCE_LIMIT && link->failures == 0) {
        link->sequence = accepted;
        link->failures++;
        call_after(link, 0);
        return;
    }
    if (accepted > link->sequence && accepted < SEQUENCE_LIMIT)
        link->sequence = accepted;
    note_failure(link, "It refuses the call as a repeat");
}

static void on_response(void *context, const struct http_response *response) {
    struct pod_link *link = context;
    if (response->status == 200) {
        take_report(link, response);
    } else if (response->status == 409) {
        catch_up(link, response);
    } else if (response->status == 401) {
        note_failure(
            link,
            "It refuses the operator's signature, so the signing key has changed since the pod was made");
    } else if (response->status == 421) {
        note_failure(link, "Another pod answers at its address");
    } else {
        autofree char *refusal = text_format("It answers with HTTP %d", response->status);
        note_failure(link, response->status ? refusal : response->failure);
    }
}

static void send_call(void *context) {
    struct pod_link *link = context;
    struct link_owner *owner = link->owner;
    if (!owner->may_call(owner->context)) {
        call_after(link, LONGEST_RETRY);
        return;
    }
    int64_t wait = owner->order.peers.count > 0
                       ? rate_book(roster_rate, &owner->roster_bucket, &link->has_turn, time_monotonic())
                       : 0;
    if (wait > 0) {
        wakeup_set(link->next_call, wait);
        return;
    }
    rate_spend(call_rate, &link->bucket, time_monotonic());
    link->sent_time = time_now();
    link->sequence = GREATER(link->sequence + 1, link->sent_time);
    link->is_held = link->sync.has_report && !link->sync.failing_since && !owes_answer(link);
    int64_t delay = owner->order.step == STEP_RUN ? owner->progress_delay : 0;
    struct sync_call call = {.version = SYNC_VERSION,
                             .pod_uid = link->pod_uid,
                             .sequence = link->sequence,
                             .order = owner->order,
                             .seen = link->sync.report.revision,
                             .hold = link->is_held ? LESSER(HOLD + delay, SYNC_HOLD_LIMIT) : 0,
                             .progress_delay = delay};
    autojson *json = record_write(&sync_call_type, &call);
    const char *body = json_render(json);
    autofree char *signature = signer_sign(owner->signer, body, strlen(body));
    autofree char *signature_header = text_format(SYNC_SIGNATURE_HEADER ": %s", signature);
    struct http_post post = {.address = link->address,
                             .port = link->first_block ? called_block(link) + PORT_OF_SYNC : owner->port,
                             .path = SYNC_PATH,
                             .header = signature_header,
                             .body = body,
                             .connect_timeout = owner->timeouts->helper_connect,
                             .timeout = call.hold + owner->timeouts->helper_answer,
                             .reply_limit = SYNC_REPLY_LIMIT};
    if (!http_channel_post(link->channel, &post))
        note_failure(link, "Its address is not an IP address");
}

struct pod_link *link_create(struct link_owner *owner, const char *pod_uid, int first_block) {
    struct pod_link *link = allocate(sizeof *link);
    link->owner = owner;
    link->pod_uid = text_copy(pod_uid);
    link->first_block = first_block;
    link->channel = http_channel_create(owner->loop, on_response, link);
    link->next_call = wakeup_create(owner->loop, send_call, link);
    return link;
}

void link_direct(struct pod_link *link, const char *address, bool order_is_new) {
    bool is_redirected = !text_equal(link->address, address);
    // A call that fails keeps its back-off, and one that is not held will end soon enough.
    bool is_awaited = owes_answer(link) && http_channel_is_busy(link->channel) && link->is_held;
    if (!is_redirected && !order_is_new && !is_awaited)
        return;
    http_channel_cancel(link->channel);
    text_replace(&link->address, text_is_empty(address) ? NULL : address);
    if (link->address)
        call_after(link, 0);
    else
        wakeup_cancel(link->next_call);
}

void link_free(struct pod_link *link) {
    http_channel_free(link->channel);
    wakeup_free(link->next_call);
    record_clear(&report_type, &link->sync.report);
    free(link->sync.failure);
    free(link->first_failure);
    free(link->address);
    free(link->pod_uid);
    free(link);
}
