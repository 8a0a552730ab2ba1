// Our client against our server, on loopback.
#include "looping.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MANY 300

static struct world {
    struct http_server *server;
    struct http_client *client;
    struct http_exchange *held[MANY];
    size_t held_count;
    size_t abandoned_count;
    size_t done_count;
    int status;
    struct buffer body;
    struct buffer failure;
    struct http_call *victim;
} world;

static void on_abandoned(struct http_exchange *exchange) {
    world.abandoned_count++;
}

static void on_request(void *context, struct http_exchange *exchange) {
    if (text_starts_with(exchange->path, "/hold")) {
        exchange->on_abandoned = text_equal(exchange->path, "/hold") ? on_abandoned : NULL;
        world.held[world.held_count++] = exchange;
        return;
    }
    autofree char *echo = text_format("%s %s ?%s [%s] %s", exchange->method, exchange->path, exchange->query,
                                      text_or(http_header(exchange, "x-note"), ""), exchange->body);
    http_respond(exchange, text_equal(exchange->path, "/missing") ? 404 : 200, "text/plain", echo,
                 strlen(echo));
}

static void on_done(void *context, const struct http_response *response) {
    world.done_count++;
    world.status = response->status;
    buffer_append(&world.body, response->body, response->length);
    buffer_append_text(&world.failure, response->failure);
}

static void start_server(size_t connection_limit, int64_t idle_timeout) {
    struct error error;
    if (world.server)
        http_server_close(world.server);
    struct http_server_options options = {"127.0.0.1:0", 64 * KIB, connection_limit, idle_timeout,
                                          on_request};
    world.server = http_server_start(uv_default_loop(), &options, &error);
    assert_non_null(world.server);
}

static int set_up(void **state) {
    world = (struct world){.client = http_client_create(uv_default_loop())};
    start_server(MANY, SECONDS(60));
    return 0;
}

static int tear_down(void **state) {
    if (world.client)
        http_client_close(world.client);
    http_server_close(world.server);
    buffer_free(&world.body);
    buffer_free(&world.failure);
    close_loop();
    return 0;
}

static struct http_call *start(const char *path, struct http_request request) {
    autofree char *url = text_format("http://127.0.0.1:%d%s", http_server_port(world.server), path);
    request.url = url;
    request.proxy = "";
    request.on_done = request.on_done ? request.on_done : on_done;
    request.body_length = request.body ? strlen(request.body) : 0;
    return http_start(world.client, &request);
}

static void call(const char *path, struct http_request request) {
    size_t done_before = world.done_count;
    buffer_clear(&world.body);
    start(path, request);
    assert_int_equal(world.done_count, done_before);
    RUN_UNTIL(world.done_count > done_before);
}

static int connect_and_send(const char *text) {
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", http_server_port(world.server), &address);
    int raw = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(raw, (struct sockaddr *)&address, sizeof address), 0);
    assert_true(file_write_all(raw, text, strlen(text)));
    return raw;
}

// Collects what has arrived, and tells whether the server has closed the connection.
static bool has_ended(int raw) {
    char data[KIB];
    ssize_t length = 0;
    while ((length = recv(raw, data, sizeof data, MSG_DONTWAIT)) > 0)
        buffer_append(&world.body, data, length);
    return length == 0 || errno != EAGAIN;
}

static void a_request_arrives_as_it_was_written(void **state) {
    const char *headers[] = {"X-Note: a: b", NULL};
    call("/a/../b%20?x=1&y", (struct http_request){.method = "PATCH", .headers = headers, .body = "hello"});
    assert_int_equal(world.status, 200);
    assert_string_equal(world.body.data, "PATCH /a/../b%20 ?x=1&y [a: b] hello");
    call("/", (struct http_request){.method = "HEAD"});
    assert_int_equal(world.status, 200);
    assert_int_equal(world.body.length, 0);
}

static void a_reply_can_have_more_headers(void **state) {
    autoclose int raw = connect_and_send("GET /hold HTTP/1.1\r\nConnection: close\r\n\r\n");
    RUN_UNTIL(world.held_count == 1);
    world.held[0]->reply_headers = "A: 1\r\n";
    http_respond(world.held[0], 200, NULL, "x", 1);
    RUN_UNTIL(has_ended(raw));
    assert_string_equal(world.body.data,
                        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nA: 1\r\nConnection: close\r\n\r\nx");
}

static void end_parts(struct http_exchange *exchange) {
    http_respond_part(exchange, NULL, "", 0, NULL);
}

static void send_second_part(struct http_exchange *exchange) {
    http_respond_part(exchange, NULL, "and a second part", 17, end_parts);
}

static void a_reply_in_parts_is_whole_only_if_it_is_ended(void **state) {
    start("/hold", (struct http_request){.method = "GET"});
    RUN_UNTIL(world.held_count == 1);
    http_respond_part(world.held[0], "text/plain", "one, ", 5, send_second_part);
    RUN_UNTIL(world.done_count == 1);
    assert_int_equal(world.status, 200);
    assert_string_equal(world.body.data, "one, and a second part");

    start("/hold", (struct http_request){.method = "GET"});
    RUN_UNTIL(world.held_count == 2);
    http_respond_part(world.held[1], "text/plain", "one, ", 5, http_hang_up);
    RUN_UNTIL(world.done_count == 2);
    assert_int_equal(world.status, 0);
    assert_int_equal(world.abandoned_count, 0);
}

static size_t first_free_descriptor(void) {
    autoclose int next = dup(STDIN_FILENO);
    return next;
}

static void many_long_polls_keep_their_connections(void **state) {
    size_t after_round[2];
    for (size_t round = 0; round < 2; round++) {
        world.held_count = world.done_count = 0;
        for (size_t i = 0; i < MANY; i++)
            start("/hold", (struct http_request){.method = "POST", .body = "poll"});
        RUN_UNTIL(world.held_count == MANY);
        for (size_t i = 0; i < MANY; i++)
            http_respond(world.held[i], 200, NULL, "x", 1);
        RUN_UNTIL(world.done_count == MANY);
        after_round[round] = first_free_descriptor();
    }
    assert_int_equal(world.body.length, 2 * MANY);
    assert_true(after_round[0] >= (size_t)2 * MANY);
    assert_int_equal(after_round[0], after_round[1]);
}

static int bind_any_port(int *port) {
    int bound = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    assert_int_equal(bind(bound, (struct sockaddr *)&address, size), 0);
    getsockname(bound, (struct sockaddr *)&address, &size);
    *port = ntohs(address.sin_port);
    return bound;
}

// Plays a SOCKS proxy until it is told where to connect.
static void expect_socks_call_for(int listener, const char *name) {
    autoclose int peer = -1;
    RUN_UNTIL(peer >= 0 || (peer = accept(listener, NULL, NULL)) >= 0);
    buffer_clear(&world.body);
    RUN_UNTIL(has_ended(peer) || world.body.length > 0);
    buffer_clear(&world.body);
    assert_true(file_write_all(peer, "\5\0", 2)); // version 5, with no login
    RUN_UNTIL(has_ended(peer) || world.body.length > 0);
    assert_non_null(memmem(world.body.data, world.body.length, name, strlen(name)));
}

static void a_socks_proxy_is_given_the_name_to_resolve(void **state) {
    int port = 0;
    autoclose int listener = bind_any_port(&port);
    assert_int_equal(listen(listener, 1), 0);
    autofree char *proxy = text_format("socks5://127.0.0.1:%d", port);
    http_start(world.client,
               &(struct http_request){.url = "http://localhost:1/", .proxy = proxy, .on_done = on_done});
    expect_socks_call_for(listener, "localhost");
}

static void a_socks_proxy_in_https_proxy_is_for_https_alone(void **state) {
    static const char *const others[] = {"http_proxy", "https_proxy", "all_proxy",
                                         "ALL_PROXY",  "no_proxy",    "NO_PROXY"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        unsetenv(others[i]);
    int port = 0;
    autoclose int listener = bind_any_port(&port);
    assert_int_equal(listen(listener, 1), 0);
    autofree char *proxy = text_format("socks5://127.0.0.1:%d", port);
    setenv("HTTPS_PROXY", proxy, true);

    autofree char *plain = text_format("http://127.0.0.1:%d/", http_server_port(world.server));
    http_start(world.client, &(struct http_request){.url = plain, .on_done = on_done});
    autoclose int stray = -1;
    RUN_UNTIL(world.done_count == 1 || stray >= 0 || (stray = accept(listener, NULL, NULL)) >= 0);
    assert_int_equal(stray, -1);
    assert_int_equal(world.status, 200);

    autofree char *secure = text_format("https://localhost:%d/", http_server_port(world.server));
    http_start(world.client, &(struct http_request){.url = secure, .on_done = on_done});
    expect_socks_call_for(listener, "localhost");
    unsetenv("HTTPS_PROXY");
}

static size_t parts_left;

static void send_next_part(struct http_exchange *exchange) {
    if (parts_left > 0)
        http_respond_part(exchange, NULL, "x", --parts_left > 0, send_next_part);
}

static bool keep_piece(void *context, const char *data, size_t length) {
    buffer_append(&world.body, data, length);
    return true;
}

static void a_stream_that_exceeds_its_rate_still_arrives_whole(void **state) {
    start("/hold", (struct http_request){.is_stream = true, .on_data = keep_piece});
    RUN_UNTIL(world.held_count == 1);
    parts_left = 5000;
    send_next_part(world.held[0]);
    RUN_UNTIL(world.done_count == 1);
    assert_int_equal(world.status, 200);
    assert_int_equal(world.body.length, 4999);
}

static void failures_say_why(void **state) {
    call("/", (struct http_request){.reply_limit = 4});
    assert_int_equal(world.status, 0);
    assert_contains(world.failure.data, "too long");
    call("/hold", (struct http_request){.timeout = 50});
    assert_contains(world.failure.data, "Timed out");

    // Bound but not listening, so nobody else can have the port.
    int port = 0;
    autoclose int reserved = bind_any_port(&port);
    autofree char *url = text_format("http://127.0.0.1:%d/", port);
    http_start(world.client, &(struct http_request){.url = url, .proxy = "", .on_done = on_done});
    RUN_UNTIL(world.done_count == 3);
    assert_contains(world.failure.data, "Connection refused");
}

static void a_cancelled_call_is_silent_and_the_server_learns_of_it(void **state) {
    struct http_call *held = start("/hold", (struct http_request){0});
    RUN_UNTIL(world.held_count == 1);
    http_cancel(held);
    RUN_UNTIL(world.abandoned_count == 1);
    assert_int_equal(world.done_count, 0);
}

static void a_handler_that_does_not_listen_for_hang_ups_may_still_answer(void **state) {
    struct http_call *held = start("/hold-deaf", (struct http_request){0});
    RUN_UNTIL(world.held_count == 1);
    http_cancel(held);
    call("/", (struct http_request){0});
    assert_string_equal(world.held[0]->path, "/hold-deaf");
    http_respond(world.held[0], 200, NULL, "late", 4);
}

static bool cancel_and_start_another(void *context, const char *data, size_t length) {
    http_cancel(world.victim);
    start("/next", (struct http_request){0});
    return true;
}

static void calls_can_be_cancelled_and_started_while_data_arrives(void **state) {
    world.victim = start("/", (struct http_request){.on_data = cancel_and_start_another});
    RUN_UNTIL(world.done_count == 1);
    assert_contains(world.body.data, "GET /next");
    call("/missing", (struct http_request){.on_data = cancel_and_start_another});
    assert_int_equal(world.status, 404);
    assert_contains(world.body.data, "GET /missing");
}

static void close_client(void *context, const struct http_response *response) {
    http_client_close(STEAL(world.client));
}

static void the_client_can_be_closed_from_a_callback(void **state) {
    start("/hold", (struct http_request){0});
    RUN_UNTIL(world.held_count == 1);
    start("/", (struct http_request){.on_done = close_client});
    RUN_UNTIL(world.abandoned_count == 1);
    assert_int_equal(world.done_count, 0);
}

static void pipelined_requests_are_answered_in_order(void **state) {
    autoclose int raw = connect_and_send("GET /hold HTTP/1.1\r\n\r\n"
                                         "POST /two HTTP/1.1\r\nEmpty:\r\nX-NOTE: n\r\nConnection: close\r\n"
                                         "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n");
    RUN_UNTIL(world.held_count == 1);
    http_respond(world.held[0], 200, NULL, "one", 3);
    RUN_UNTIL(has_ended(raw));
    assert_contains(world.body.data, "oneHTTP/1.1 200");
    assert_true(text_ends_with(world.body.data, "POST /two ? [n] ab"));
}

static void bad_requests_are_refused(void **state) {
    autofree char *long_header = text_format("GET / HTTP/1.1\r\nA: %0*d\r\n\r\n", 17000, 0);
    const char *cases[][2] = {{"hello there\r\n\r\n", " 400 "},
                              {"POST / HTTP/1.1\r\nContent-Length: 65537\r\n\r\n", " 413 "},
                              {long_header, " 431 "}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoclose int raw = connect_and_send(cases[i][0]);
        RUN_UNTIL(has_ended(raw));
        assert_contains(world.body.data, cases[i][1]);
    }
}

static void idle_connections_make_room_and_held_ones_stay(void **state) {
    start_server(2, SECONDS(60));
    start("/hold", (struct http_request){0});
    RUN_UNTIL(world.held_count == 1);
    autoclose int idle = connect_and_send("GET /");
    call("/", (struct http_request){0});
    assert_int_equal(world.status, 200);
    RUN_UNTIL(has_ended(idle));
    assert_int_equal(world.abandoned_count, 0);
}

static void an_unfinished_request_times_out_and_a_held_one_does_not(void **state) {
    start_server(10, 200);
    autoclose int held = connect_and_send("GET /hold HTTP/1.1\r\n\r\n");
    RUN_UNTIL(world.held_count == 1);
    autoclose int unfinished = connect_and_send("GET /");
    RUN_UNTIL(has_ended(unfinished));
    assert_false(has_ended(held));
}

static void a_wrong_address_is_named(void **state) {
    autofree char *taken = text_format("127.0.0.1:%d", http_server_port(world.server));
    const char *cases[][2] = {{"8080", "an address and a port"},
                              {"127.0.0.1:70000", "an address and a port"},
                              {"example:0", "not an IP address"},
                              {taken, "already in use"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(http_server_start(uv_default_loop(), &(struct http_server_options){cases[i][0]}, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void a_rate_allows_its_burst_and_then_one_each_interval(void **state) {
    struct rate rate = {.interval = 100, .burst = 3};
    int64_t bucket = 0;
    for (int use = 0; use < 3; use++) {
        assert_int_equal(rate_wait(rate, bucket, 5000), 0);
        rate_spend(rate, &bucket, 5000);
    }
    assert_int_equal(rate_wait(rate, bucket, 5000), 100);
    assert_int_equal(rate_wait(rate, bucket, 5100), 0);
    assert_in_range(backoff_delay(100, 5000, 2), 300, 400);
    assert_in_range(backoff_delay(100, 5000, 1000), 3750, 5000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_request_arrives_as_it_was_written),
        TEST(a_reply_can_have_more_headers),
        TEST(a_reply_in_parts_is_whole_only_if_it_is_ended),
        TEST(many_long_polls_keep_their_connections),
        TEST(a_socks_proxy_is_given_the_name_to_resolve),
        TEST(a_socks_proxy_in_https_proxy_is_for_https_alone),
        TEST(a_stream_that_exceeds_its_rate_still_arrives_whole),
        TEST(failures_say_why),
        TEST(a_cancelled_call_is_silent_and_the_server_learns_of_it),
        TEST(a_handler_that_does_not_listen_for_hang_ups_may_still_answer),
        TEST(calls_can_be_cancelled_and_started_while_data_arrives),
        TEST(the_client_can_be_closed_from_a_callback),
        TEST(pipelined_requests_are_answered_in_order),
        TEST(bad_requests_are_refused),
        TEST(idle_connections_make_room_and_held_ones_stay),
        TEST(an_unfinished_request_times_out_and_a_held_one_does_not),
        TEST(a_wrong_address_is_named),
        cmocka_unit_test(a_rate_allows_its_burst_and_then_one_each_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
