// Against a stand-in server, for answers that a real one does not give on demand.
#include "looping.h"

#include <ffdl/kube.h>

#include <string.h>

static struct world {
    struct http_server *server;
    struct kube_config config;
    struct kube_client *client;
    int status; // with which to answer; 0: hold
    const char *body;
    struct http_exchange *held;
    int request_count;
    int done_count;
    bool saw_token;
    struct buffer messages;
} world;

static void on_abandoned(struct http_exchange *exchange) {
}

static void on_request(void *context, struct http_exchange *exchange) {
    world.request_count++;
    world.saw_token |= http_header(exchange, "Authorization") != NULL;
    world.held = exchange;
    exchange->on_abandoned = on_abandoned;
    if (world.status)
        http_respond(exchange, world.status, NULL, world.body, strlen(world.body));
}

static void on_done(void *context, const struct kube_reply *reply) {
    world.done_count++;
    buffer_printf(&world.messages, "%d|%s|%s", reply->status, reply->reason, reply->message);
}

static int set_up(void **state) {
    struct error error;
    struct http_server_options options = {"127.0.0.1:0", KIB, .on_request = on_request};
    world = (struct world){.server = http_server_start(uv_default_loop(), &options, &error), .body = ""};
    world.config.server = text_format("http://127.0.0.1:%d", http_server_port(world.server));
    world.client = kube_client_create(uv_default_loop(), &world.config);
    return 0;
}

static int tear_down(void **state) {
    kube_client_close(world.client);
    http_server_close(world.server);
    close_loop();
    kube_config_clear(&world.config);
    buffer_free(&world.messages);
    return 0;
}

static void send_one(const char *method, bool skips_queue) {
    kube_send(world.client,
              &(struct kube_request){
                  .method = method, .path = "/", .skips_queue = skips_queue, .on_done = on_done});
}

static const char *outcome(int status, const char *body) {
    world.status = status;
    world.body = body;
    buffer_clear(&world.messages);
    send_one("GET", false);
    RUN_UNTIL(world.messages.length > 0);
    return world.messages.data;
}

static void errors_are_read_from_a_status_or_from_plain_text(void **state) {
    assert_string_equal(outcome(409, "{\"reason\":\"AlreadyExists\",\"message\":\"it does\"}"),
                        "409|AlreadyExists|it does");
    assert_string_equal(outcome(502, "Bad gateway\n"), "502||HTTP 502: Bad gateway");
    assert_string_equal(outcome(401, ""), "401||HTTP 401: ");
    assert_int_equal(world.request_count, 3);
    assert_int_equal(kube_client_counts(world.client)->count, 3);
}

static void requests_wait_for_a_place_but_a_lease_does_not(void **state) {
    for (int i = 0; i < 40; i++)
        send_one("GET", false);
    RUN_UNTIL(world.request_count == 16);
    run_for(50);
    assert_int_equal(world.request_count, 16);
    http_respond(world.held, 200, NULL, "", 0);
    RUN_UNTIL(world.request_count == 17);
    send_one("PUT", true);
    RUN_UNTIL(world.request_count == 18);
    assert_string_equal(world.held->method, "PUT");
}

static bool never(void *context) {
    return false;
}

static void a_write_that_was_queued_while_leading_is_not_sent_afterwards(void **state) {
    world.status = 200;
    send_one("POST", false);
    send_one("GET", false);
    kube_client_guard_writes(world.client, never, NULL);
    RUN_UNTIL(world.done_count == 2);
    assert_int_equal(world.request_count, 1);
    assert_contains(world.messages.data, "no longer leads");
}

static void a_token_is_not_sent_in_the_clear(void **state) {
    world.config.token = text_copy("secret");
    assert_string_equal(outcome(200, ""), "200||");
    assert_false(world.saw_token);
}

static void on_list_done(void *context, const struct kube_reply *reply, const char *resource_version) {
    on_done(context, reply);
}

static void a_page_that_is_no_list_is_not_an_empty_list(void **state) {
    static const struct kube_resource pods = {"v1", "pods", "Pod"};
    const char *pages[] = {"<html>Log in</html>", "",
                           "{\"metadata\":{\"resourceVersion\":\"1\"},\"items\":["};
    world.status = 200;
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        world.body = pages[i];
        buffer_clear(&world.messages);
        kube_list_start(world.client, &(struct kube_query){&pods}, NULL, on_list_done, NULL);
        RUN_UNTIL(world.messages.length > 0);
        assert_contains(world.messages.data, "not a whole list");
    }
}

static void ignore_list_start(void *context) {
}

static void ignore_list_end(void *context, const char *resource_version) {
}

static void a_watch_that_ends_within_a_line_is_trouble(void **state) {
    world.status = 200;
    world.body = "{\"metadata\":{\"resourceVersion\":\"1\"},\"items\":[]}";
    struct kube_query query = {.resource = &(struct kube_resource){"v1", "pods"}};
    struct kube_watch_handler handler = {.on_list_start = ignore_list_start, .on_list_end = ignore_list_end};
    struct kube_watch *watch = kube_watch_start(world.client, &query, SECONDS(60), &handler, NULL);
    RUN_UNTIL(kube_watch_trouble(watch).message);
    assert_string_equal(kube_watch_trouble(watch).message, "the watch ended within a line");
    kube_watch_stop(watch);
}

static void a_plugin_that_fails_is_named_and_its_output_is_not(void **state) {
    static const char *const cases[][3] = {
        {"ffdl-absent-plugin", "", "Install it from the portal"},
        {"sh", "echo secret; exit 3", "exited with code 3"},
        {"sh", "echo secret", "must print an ExecCredential of v"},
        {"sh", "echo '{\"apiVersion\":\"v\",\"status\":{}}'", "neither a token nor"},
        {"sh", "exec yes secret", "more than 1 MiB"},
    };
    world.config.exec_info = text_copy("{\"apiVersion\":\"v\"}");
    world.config.exec_hint = text_copy("Install it from the portal");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        texts_free(&world.config.exec_command);
        texts_append(&world.config.exec_command, cases[i][0]);
        texts_append(&world.config.exec_command, "-c");
        texts_append(&world.config.exec_command, cases[i][1]);
        const char *message = outcome(200, "");
        assert_contains(message, cases[i][2]);
        assert_false(text_contains(message, "secret"));
    }
    assert_int_equal(world.request_count, 0);
}

static void names_stay_names_in_a_path(void **state) {
    autofree char *path = kube_path(&(struct kube_resource){"apps/v1", "statefulsets"}, "a/b", "c?d");
    assert_string_equal(path, "/apis/apps/v1/namespaces/a%2Fb/statefulsets/c%3Fd");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(errors_are_read_from_a_status_or_from_plain_text),
        TEST(requests_wait_for_a_place_but_a_lease_does_not),
        TEST(a_write_that_was_queued_while_leading_is_not_sent_afterwards),
        TEST(a_token_is_not_sent_in_the_clear),
        TEST(a_page_that_is_no_list_is_not_an_empty_list),
        TEST(a_watch_that_ends_within_a_line_is_trouble),
        TEST(a_plugin_that_fails_is_named_and_its_output_is_not),
        cmocka_unit_test(names_stay_names_in_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
