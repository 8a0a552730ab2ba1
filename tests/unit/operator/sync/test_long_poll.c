// Against a stand-in helper, which checks signatures and answers as each test tells it.
#include "looping.h"

#include <ffdl/operator/sync.h>

#define REPORT(more) "{\"version\":1,\"podUID\":\"pod\",\"revision\":\"r\"" more "}"

static struct world {
    struct http_server *server;
    struct signer *signer;
    struct sync_client client;
    struct timeouts timeouts;
    struct call_plan plan;
    struct calls *of_job;
    struct long_polls *polls;
    const struct sync_state *sync;
    bool leads;
    int news;

    int calls;
    struct sync_call last_call;
    struct http_exchange *held;
    const char *instant_reply;
} world;

static void on_abandoned(struct http_exchange *exchange) {
    if (world.held == exchange)
        world.held = NULL;
}

static void answer(int status, const char *body) {
    RUN_UNTIL(world.held);
    http_respond(STEAL(world.held), status, "application/json", body, strlen(body));
}

static void on_request(void *context, struct http_exchange *exchange) {
    assert_true(signature_is_valid(signer_public_key(world.signer),
                                   http_header(exchange, SYNC_SIGNATURE_HEADER), exchange->body,
                                   exchange->length));
    int64_t last_sequence = world.last_call.sequence;
    autojson *json = json_parse_text(exchange->body);
    record_clear(&sync_call_type, &world.last_call);
    record_read(&sync_call_type, &world.last_call, json);
    assert_true(world.last_call.sequence > last_sequence);
    assert_string_equal(world.last_call.pod_uid, "pod");
    world.calls++;
    exchange->on_abandoned = on_abandoned;
    if (world.instant_reply)
        http_respond(exchange, 200, NULL, world.instant_reply, strlen(world.instant_reply));
    else
        world.held = exchange;
}

static bool may_call(void *context) {
    return world.leads;
}

static void on_news(void *context) {
    world.news++;
}

// As the next plan does, with world.plan's order.
static void direct(const char *address) {
    CLEANUP(call_changes_clear) struct call_changes changes = {0};
    world.plan.targets.items = &(struct call_target){"pod", (char *)address};
    world.plan.targets.count = address != NULL;
    calls_direct(&world.of_job, &world.plan, &changes);
    long_polls_follow(&world.polls, &changes, &world.client, NULL);
}

static int set_up(void **state) {
    uv_loop_t *loop = uv_default_loop();
    struct error error;
    struct http_server_options options = {"127.0.0.1:0", SYNC_CALL_LIMIT, .on_request = on_request};
    autofree char *key = signing_key_generate();
    world =
        (struct world){http_server_start(loop, &options, &error), signer_create(key, &error), .leads = true};
    world.client = (struct sync_client){
        loop, world.signer, &world.timeouts, http_server_port(world.server), may_call, on_news};
    world.timeouts = (struct timeouts){.helper_connect = SECONDS(1000), .helper_answer = SECONDS(1000)};
    direct("127.0.0.1");
    world.sync = &world.of_job->callees->sync;
    return 0;
}

static int tear_down(void **state) {
    CLEANUP(call_changes_clear) struct call_changes changes = {0};
    calls_observe(&world.of_job, NULL, &(struct observed){0}, &changes);
    long_polls_follow(&world.polls, &changes, &world.client, NULL);
    http_server_close(world.server);
    signer_free(world.signer);
    record_clear(&sync_call_type, &world.last_call);
    close_loop();
    return 0;
}

static void reach_long_poll(void) {
    answer(200, REPORT(""));
    assert_int_equal(world.last_call.hold, 0);
    RUN_UNTIL(world.calls == 2);
    assert_string_equal(world.last_call.seen, "r");
    assert_true(world.last_call.hold > 0);
}

static void only_a_new_order_interrupts_a_long_poll(void **state) {
    reach_long_poll();
    direct("127.0.0.1");
    run_for(30);
    assert_int_equal(world.calls, 2);
    world.plan.order = (struct order){.attempt = 1, .step = STEP_STOP};
    direct("127.0.0.1");
    RUN_UNTIL(world.last_call.order.step == STEP_STOP);
    direct(NULL);
    RUN_UNTIL(!world.held);
    assert_true(world.sync->has_report);
}

static void a_question_gets_a_call_that_is_not_held(void **state) {
    reach_long_poll();
    RUN_UNTIL(time_now() > world.sync->asked_time);
    world.plan.ask_after = time_now();
    direct("127.0.0.1");
    RUN_UNTIL(world.calls == 3);
    assert_int_equal(world.last_call.hold, 0);
    answer(200, REPORT(""));
    RUN_UNTIL(world.calls == 4);
    assert_true(world.sync->asked_time >= world.plan.ask_after);
    assert_true(world.last_call.hold > 0);
}

static void only_a_running_command_is_asked_to_delay_its_progress(void **state) {
    world.client.job_count = 5000;
    reach_long_poll();
    assert_int_equal(world.last_call.progress_delay, 0);
    world.plan.order = (struct order){.attempt = 1, .step = STEP_RUN};
    direct("127.0.0.1");
    RUN_UNTIL(world.last_call.order.step == STEP_RUN);
    assert_int_equal(world.last_call.progress_delay, SECONDS(50));
    assert_int_equal(world.last_call.hold, SYNC_HOLD_LIMIT);
}

static void an_ending_is_seen_once(void **state) {
    answer(200, REPORT(",\"attempt\":1,\"ending\":{\"time\":5}"));
    RUN_UNTIL(world.news == 1);
    int64_t seen = world.sync->ending_seen;
    assert_true(seen > 0);
    RUN_UNTIL(time_now() > seen);
    answer(200, REPORT(",\"attempt\":1,\"ending\":{\"time\":5}"));
    RUN_UNTIL(world.news == 2);
    assert_int_equal(world.sync->ending_seen, seen);
    answer(200, REPORT(",\"attempt\":2,\"ending\":{\"time\":5}"));
    RUN_UNTIL(world.sync->ending_seen > seen);
}

static void wrong_answers_are_failures_until_a_right_one(void **state) {
    autofree char *too_long = text_format(REPORT(",\"a\":\"%0*d\""), (int)SYNC_REPLY_LIMIT, 0);
    const struct {
        int status;
        const char *body;
        const char *failure;
    } cases[] = {{200, "{\"version\":1,\"podUID\":\"other\"}", "Another pod"},
                 {200, "<html>", "not JSON"},
                 {200, too_long, "too long"},
                 {401, "", "signing key"},
                 {409, "{\"sequence\":9223372036854775807}", "repeat"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t since = world.sync->failing_since;
        answer(cases[i].status, cases[i].body);
        RUN_UNTIL(text_contains(world.sync->failure, cases[i].failure));
        assert_true(i == 0 || world.sync->failing_since == since);
        assert_false(world.sync->has_report);
    }
    answer(200, REPORT(""));
    RUN_UNTIL(world.sync->failing_since == 0);
}

static void a_sequence_ahead_of_our_clock_is_caught_up_with(void **state) {
    answer(409, "{\"sequence\":4000000000000000}");
    RUN_UNTIL(world.calls == 2);
    assert_int_equal(world.last_call.sequence, 4000000000000001);
    assert_int_equal(world.sync->failing_since, 0);
}

static void a_helper_that_never_holds_a_call_is_paced(void **state) {
    int64_t start = time_monotonic();
    world.instant_reply = REPORT("");
    RUN_UNTIL(world.calls >= 22);
    assert_true(time_monotonic() - start >= 950);
}

static void nothing_is_sent_without_the_lease_or_to_a_name(void **state) {
    world.leads = false;
    run_for(50);
    world.leads = true;
    direct("localhost");
    RUN_UNTIL(text_contains(world.sync->failure, "not an IP address"));
    assert_int_equal(world.calls, 0);
}

static void a_call_that_is_not_answered_ends_at_its_timeout(void **state) {
    world.timeouts.helper_answer = 50;
    RUN_UNTIL(text_contains(world.sync->failure, "Timed out"));
}

static void and_so_does_one_that_does_not_connect(void **state) {
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    autoclose int listener = socket(AF_INET, SOCK_STREAM, 0);
    autoclose int first_in_line = socket(AF_INET, SOCK_STREAM, 0); // fills the backlog
    assert_true(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 0) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
                connect(first_in_line, (struct sockaddr *)&address, size) == 0);
    world.client.port = ntohs(address.sin_port);
    world.timeouts.helper_connect = 50;
    RUN_UNTIL(text_contains(world.sync->failure, "Timed out"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(only_a_new_order_interrupts_a_long_poll),
        TEST(a_question_gets_a_call_that_is_not_held),
        TEST(only_a_running_command_is_asked_to_delay_its_progress),
        TEST(an_ending_is_seen_once),
        TEST(wrong_answers_are_failures_until_a_right_one),
        TEST(a_sequence_ahead_of_our_clock_is_caught_up_with),
        TEST(a_helper_that_never_holds_a_call_is_paced),
        TEST(a_call_that_is_not_answered_ends_at_its_timeout),
        TEST(and_so_does_one_that_does_not_connect),
        TEST(nothing_is_sent_without_the_lease_or_to_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
