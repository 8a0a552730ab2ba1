// The test plays the watch, and the server that answers writes.
#include "testing.h"

#include <ffdl/kube/informer.h>

#include <stdlib.h>
#include <string.h>

struct thing {
    char *version;
    char *owner;
};

static struct kube_cache *cache;
static struct kube_watch_handler cache_handler;
static int reads, changes, syncs;

// These three keep the real watch from being linked.
struct kube_watch *kube_watch_start(struct kube_client *client, const struct kube_query *query,
                                    int64_t period, const struct kube_watch_handler *handler, void *context) {
    cache_handler = *handler;
    return NULL;
}

void kube_watch_stop(struct kube_watch *watch) {
}

struct kube_trouble kube_watch_trouble(const struct kube_watch *watch) {
    return (struct kube_trouble){0};
}

static void read_thing(void *context, void *record, json_object *object) {
    reads++;
    *(struct thing *)record = (struct thing){text_copy(json_text_at(object, "metadata.resourceVersion")),
                                             text_copy(json_text_at(object, "owner"))};
}

static void clear_thing(void *record) {
    free(((struct thing *)record)->version);
    free(((struct thing *)record)->owner);
}

static void on_change(void *context, const void *record) {
    changes++;
}

static void on_synced(void *context) {
    syncs++;
}

static void create_cache(const char *const *unread) {
    reads = changes = syncs = 0;
    cache = kube_cache_start(
        NULL, &(struct kube_cache_options){.type = {unread, sizeof(struct thing), read_thing, clear_thing,
                                                    offsetof(struct thing, owner)},
                                           .on_change = on_change,
                                           .on_synced = on_synced});
}

static int set_up(void **state) {
    create_cache(NULL);
    return 0;
}

static int tear_down(void **state) {
    kube_cache_free(cache);
    return 0;
}

enum news { LISTED, CHANGED, DELETED, WRITTEN };

static void tell_owned(enum news news, const char *name, const char *version, const char *owner) {
    autofree char *text = text_format(
        "{\"metadata\":{\"namespace\":\"n\",\"name\":\"%s\",\"resourceVersion\":\"%s\"},\"owner\":\"%s\"}",
        name, version, owner);
    struct span object = {text, strlen(text)};
    if (news == LISTED)
        cache_handler.on_listed(cache, object);
    else if (news == WRITTEN)
        kube_cache_note_write(cache, &(struct kube_reply){.body = text, .length = object.length});
    else
        cache_handler.on_change(cache, object, news == DELETED);
}

static void tell(enum news news, const char *name, const char *version) {
    tell_owned(news, name, version, "o");
}

static const char *version_of(const char *name) {
    const struct thing *thing = kube_cache_get(cache, "n", name);
    return thing ? thing->version : "absent";
}

static void list_a_and_b(void) {
    cache_handler.on_list_start(cache);
    tell(LISTED, "a", "8");
    tell(LISTED, "b", "9");
    cache_handler.on_list_end(cache, "9");
}

static void a_list_shows_nothing_until_it_ends_and_then_only_what_changed(void **state) {
    list_a_and_b();
    cache_handler.on_list_start(cache);
    tell(LISTED, "of-a-list-that-broke-off", "10");
    reads = changes = 0;
    cache_handler.on_list_start(cache);
    tell(LISTED, "a", "8");
    tell(LISTED, "c", "11");
    assert_string_equal(version_of("b"), "9");
    assert_string_equal(version_of("c"), "absent");
    cache_handler.on_list_end(cache, "12");
    assert_string_equal(version_of("b"), "absent");
    assert_string_equal(version_of("c"), "11");
    assert_int_equal(kube_cache_count(cache), 2);
    assert_int_equal(reads, 1);
    assert_int_equal(changes, 2);
    assert_int_equal(syncs, 1);
}

static void the_watch_does_not_undo_our_write_or_read_it_twice(void **state) {
    list_a_and_b();
    reads = 0;
    tell(WRITTEN, "a", "100");
    tell(CHANGED, "a", "20");
    tell(DELETED, "a", "30");
    tell(CHANGED, "a", "100");
    assert_string_equal(version_of("a"), "100");
    assert_int_equal(reads, 1);
    tell(DELETED, "a", "101");
    assert_string_equal(version_of("a"), "absent");
}

static void a_late_reply_brings_nothing_back(void **state) {
    list_a_and_b();
    tell(CHANGED, "c", "10");
    tell(DELETED, "c", "11");
    tell(WRITTEN, "c", "10");
    assert_string_equal(version_of("c"), "absent");
}

static void a_list_does_not_undo_writes_made_since_it_began(void **state) {
    list_a_and_b();
    cache_handler.on_list_start(cache);
    tell(WRITTEN, "a", "21");
    tell(WRITTEN, "c", "22");
    tell(WRITTEN, "gone-before-the-list", "15");
    tell(LISTED, "a", "12");
    cache_handler.on_list_end(cache, "20");
    assert_string_equal(version_of("a"), "21");
    assert_string_equal(version_of("c"), "22");
    assert_int_equal(kube_cache_count(cache), 2);
}

static void a_server_restored_to_an_earlier_version_is_believed(void **state) {
    list_a_and_b();
    tell(WRITTEN, "a", "50");
    cache_handler.on_list_start(cache);
    tell(LISTED, "a", "3");
    cache_handler.on_list_end(cache, "4");
    assert_string_equal(version_of("a"), "3");
    assert_string_equal(version_of("b"), "absent");
}

static void versions_that_are_not_numbers_follow_the_watch(void **state) {
    list_a_and_b();
    tell(CHANGED, "a", "x");
    tell(CHANGED, "a", "w");
    assert_string_equal(version_of("a"), "w");
    tell(DELETED, "b", "v");
    assert_string_equal(version_of("b"), "absent");
}

static void the_index_follows_owners_within_a_namespace(void **state) {
    list_a_and_b();
    assert_non_null(kube_cache_owned_by(cache, "n", "o")->next);
    assert_null(kube_cache_owned_by(cache, "elsewhere", "o"));
    tell_owned(CHANGED, "a", "10", "p");
    assert_ptr_equal(kube_cache_owned_by(cache, "n", "p")->item, kube_cache_get(cache, "n", "a"));
    tell(DELETED, "b", "11");
    assert_null(kube_cache_owned_by(cache, "n", "o"));
}

static void a_change_to_nothing_that_is_read_is_passed_over(void **state) {
    kube_cache_free(cache);
    create_cache((const char *[]){"metadata.resourceVersion", NULL});
    list_a_and_b();
    reads = changes = 0;
    tell(CHANGED, "a", "20");
    cache_handler.on_list_start(cache);
    tell(LISTED, "a", "20");
    tell(LISTED, "b", "9");
    cache_handler.on_list_end(cache, "20");
    assert_int_equal(reads + changes, 0);
    tell_owned(CHANGED, "a", "21", "p");
    assert_non_null(kube_cache_owned_by(cache, "n", "p"));
    tell_owned(DELETED, "a", "22", "p");
    assert_null(kube_cache_get(cache, "n", "a"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_list_shows_nothing_until_it_ends_and_then_only_what_changed),
        TEST(the_watch_does_not_undo_our_write_or_read_it_twice),
        TEST(a_late_reply_brings_nothing_back),
        TEST(a_list_does_not_undo_writes_made_since_it_began),
        TEST(a_server_restored_to_an_earlier_version_is_believed),
        TEST(versions_that_are_not_numbers_follow_the_watch),
        TEST(a_change_to_nothing_that_is_read_is_passed_over),
        TEST(the_index_follows_owners_within_a_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
