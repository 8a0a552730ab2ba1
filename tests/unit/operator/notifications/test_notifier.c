// Against a stand-in for Slack on loopback.
#include "looping.h"

#include <ffdl/operator/notifications.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

static struct {
    char *folder;
    struct config config;
    struct family posts;
    struct http_server *server;
    struct notifier *notifier;
    int status; // of each reply; 0: there is none
    struct texts bodies;
    char *path; // of the last request
} world;

static void ignore(struct http_exchange *exchange) {
}

static void on_request(void *context, struct http_exchange *exchange) {
    texts_append(&world.bodies, exchange->body);
    text_replace(&world.path, exchange->path);
    assert_string_equal(http_header(exchange, "Content-Type"), "application/json");
    exchange->on_abandoned = ignore;
    if (world.status)
        http_respond(exchange, world.status, "text/plain", "ok", 2);
}

static void set_address(const char *path) {
    autofree char *file = text_format("%s/" WEBHOOK_FILE_PREFIX "team", world.folder);
    autofree char *address = text_format("http://127.0.0.1:%d%s\n", http_server_port(world.server), path);
    struct error error;
    assert_true(file_replace(file, address, strlen(address), 0600, &error));
}

static void start(const char *webhook, struct rate posts, int64_t timeout) {
    struct error error;
    world = (__typeof__(world)){create_test_folder(), .posts = {"posts_total", "", {"webhook", "result"}},
                                .status = 200};
    autojson *values = JSON_OBJECT({"notifications", JSON_OBJECT({"team", json_parse_text(webhook)})},
                                   {"helper", JSON_OBJECT({"image", json_text("i")})});
    assert_true(config_read(&world.config, values, &error));
    world.config.folder = text_copy(world.folder);
    world.server = http_server_start(
        uv_default_loop(), &(struct http_server_options){"127.0.0.1:0", MIB, 16, SECONDS(60), on_request},
        &error);
    set_address("/first");
    world.notifier = notifier_create(uv_default_loop(), &world.config,
                                     (struct notifier_pace){1, posts, 1, timeout, timeout}, &world.posts);
}

#define FREELY ((struct rate){1, 100})

static int stop(void **state) {
    if (world.notifier)
        notifier_close(world.notifier);
    http_server_close(world.server);
    close_loop();
    config_clear(&world.config);
    family_clear(&world.posts);
    texts_free(&world.bodies);
    free(world.path);
    remove_test_folder(&world.folder);
    return 0;
}

static void tell(const char *namespace, const char *name, enum notice_kind kind, const char *reason,
                 const char *message) {
    struct job job = {.meta = {(char *)namespace, (char *)name, (char *)name}};
    notify_of_job(world.notifier, &job, kind, reason, message);
}

static bool has_counted(const char *result, int count) {
    autobuffer text = {0};
    family_write(&world.posts, &text);
    autofree char *line = text_format("result=\"%s\"} %d\n", result, count);
    return text_contains(text.data, line);
}

static void assert_text(size_t post, const char *text) {
    autojson *body = json_parse_text(world.bodies.items[post]);
    assert_string_equal(json_text_at(body, "text"), text);
}

static void users_text_is_plain_escaped_and_within_slacks_limit(void **state) {
    start("{}", FREELY, SECONDS(20));
    char long_text[5000] = "";
    memset(long_text, '&', sizeof long_text - 1);
    tell("a", "one", NOTICE_FAILED, "Bad <!here>",
         "<!channel> <https://example.com|x>\nJob a/two failed \xff");
    tell("a", "two", NOTICE_WARNING, "Diverged", long_text);
    RUN_UNTIL(has_counted("sent", 1));
    assert_text(0, "Job a/one failed: Bad\nJob a/two has a warning: Diverged");
    assert_null(strchr(world.bodies.items[0], '<'));
    autojson *body = json_parse_text(world.bodies.items[0]);
    assert_int_equal(json_count(json_member(body, "blocks")), 2);
    JSON_FOR_EACH (block, json_member(body, "blocks")) {
        const char *text = json_text_at(block, "text.text");
        assert_string_equal(json_text_at(block, "text.type"), "plain_text");
        assert_true(strlen(text) <= 3000 && strchr(text, '\n') == strrchr(text, '\n'));
        assert_contains(text, block_index ? "&amp;&amp;" : "&lt;!channel&gt;");
    }
}

static void a_webhook_gets_its_events_and_namespaces_and_each_warning_once(void **state) {
    start("{\"events\": [\"Failed\", \"Warning\"], \"namespaces\": [\"a\"]}", FREELY, SECONDS(20));
    tell("a", "good", NOTICE_COMPLETED, NULL, NULL);
    tell("b", "theirs", NOTICE_FAILED, "Error", NULL);
    for (int i = 0; i < 3; i++)
        tell("a", "slow", NOTICE_WARNING, "NoProgress", NULL);
    tell("a", "slow", NOTICE_FAILED, "Hung", NULL);
    RUN_UNTIL(has_counted("sent", 1));
    assert_text(0, "Job a/slow has a warning: NoProgress\nJob a/slow failed: Hung");
}

static void a_flood_is_one_post_that_keeps_the_failures_and_the_rate_holds(void **state) {
    start("{}", (struct rate){SECONDS(3600), 2}, SECONDS(20));
    for (int i = 0; i < 1000; i++)
        tell("a", "good", NOTICE_COMPLETED, NULL, NULL);
    tell("a", "bad", NOTICE_FAILED, "Error", NULL);
    RUN_UNTIL(has_counted("sent", 1));
    assert_contains(world.bodies.items[0], "bad failed: Error\\nAnd more: 991 completed");
    tell("a", "second", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(has_counted("sent", 2));
    tell("a", "third", NOTICE_COMPLETED, NULL, NULL);
    run_for(100);
    assert_int_equal(world.bodies.count, 2);
}

static void a_passing_fault_is_retried_at_the_present_address(void **state) {
    start("{}", FREELY, SECONDS(20));
    world.status = 429;
    tell("a", "one", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(world.bodies.count == 1);
    world.status = 200;
    set_address("/second");
    tell("a", "two", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(has_counted("sent", 2));
    assert_text(1, "Job a/one completed");
    assert_text(2, "Job a/two completed");
    assert_string_equal(world.path, "/second");
}

static void a_refusal_is_final_and_silence_gets_eight_tries(void **state) {
    start("{}", FREELY, 50);
    world.status = 0;
    tell("a", "one", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(has_counted("dropped", 1));
    assert_true(has_counted("retried", 7));
    stop(NULL);

    start("{}", FREELY, SECONDS(20));
    world.status = 404;
    tell("a", "one", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(has_counted("dropped", 1));
    assert_true(has_counted("retried", 0));
}

static void what_is_under_way_or_held_back_is_sent_before_it_closes(void **state) {
    start("{}", (struct rate){SECONDS(3600), 1}, SECONDS(20));
    tell("a", "one", NOTICE_COMPLETED, NULL, NULL);
    RUN_UNTIL(world.bodies.count == 1);
    tell("a", "two", NOTICE_FAILED, "Error", NULL);
    notifier_close(STEAL(world.notifier));
    RUN_UNTIL(has_counted("sent", 2));
    assert_int_equal(world.bodies.count, 2);
    assert_text(1, "Job a/two failed: Error");
}

static void a_post_gets_one_try_while_it_closes(void **state) {
    start("{}", FREELY, SECONDS(20));
    world.status = 503;
    tell("a", "one", NOTICE_FAILED, "Error", NULL);
    notifier_close(STEAL(world.notifier));
    RUN_UNTIL(has_counted("dropped", 1));
    assert_int_equal(world.bodies.count, 1);
}

int main(void) {
    log_set_level("error");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(users_text_is_plain_escaped_and_within_slacks_limit, stop),
        cmocka_unit_test_teardown(a_webhook_gets_its_events_and_namespaces_and_each_warning_once, stop),
        cmocka_unit_test_teardown(a_flood_is_one_post_that_keeps_the_failures_and_the_rate_holds, stop),
        cmocka_unit_test_teardown(a_passing_fault_is_retried_at_the_present_address, stop),
        cmocka_unit_test_teardown(a_refusal_is_final_and_silence_gets_eight_tries, stop),
        cmocka_unit_test_teardown(what_is_under_way_or_held_back_is_sent_before_it_closes, stop),
        cmocka_unit_test_teardown(a_post_gets_one_try_while_it_closes, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
