#include "testing.h"

#include "kube/informer/splitter.h"

#include <json-c/json.h>
#include <string.h>

static struct span span_of(const char *text) {
    return (struct span){text, strlen(text)};
}

static void members_are_found_past_brackets_in_strings(void **state) {
    struct span object =
        span_of(" { \"a\" : \"}\\\\\", \"b\":[{\"name\":\"no\"}], \"m\": {\"name\" : \"x\\\"\\u003cy\" } }");
    autofree char *name = span_text(span_at(object, "m.name"));
    assert_string_equal(name, "x\"<y");
    assert_null(span_at(object, "name").data);
    assert_null(span_at(object, "a.name").data);
    assert_null(span_text(span_at(object, "b")));
    assert_null(span_at(object, "m.b").data);
    assert_null(span_at(span_of("{\"m\":{},\"b\":1}"), "m.b").data);
    assert_null(span_at(span_of("{\"m.b\":1}"), "m.b").data);
    assert_null(span_at(span_of("{\"a\":\"cut"), "a").data);
}

static void an_object_is_read_apart_from_what_follows_it(void **state) {
    struct span object = span_from(span_of("{\"object\": {\"a\":1,\"b\":2},\"c\":{\"d\":3}}"), "object");
    assert_memory_equal(span_at(object, "b").data, "2}", 2);
    assert_null(span_at(object, "c").data);
    autobuffer copy = {0};
    assert_string_equal(span_trim(&copy, object, (const char *[]){"a", NULL}), ",\"c\":{\"d\":3}}");
    assert_string_equal(copy.data, "{\"b\":2}");
}

static void only_the_unread_paths_are_left_out(void **state) {
    const char *unread[] = {"spec.containers", "status", NULL};
    autojson *json =
        span_parse(span_of("{\"status\":1,\"metadata\":{\"managedFields\":[{}],\"name\":\"a\"},"
                           "\"spec\":{\"status\":2,\"containers\":[],\"metadata\":{\"managedFields\":3}}}"),
                   unread);
    assert_string_equal(
        json_render(json),
        "{\"metadata\":{\"name\":\"a\"},\"spec\":{\"status\":2,\"metadata\":{\"managedFields\":3}}}");
    const char *broken[] = {"",       "{",          "{\"a\":1", "{\"a\"}",       "{\"metadata\":{\"a\":1]}",
                            "<html>", "{\"a\":1,}", "{} x",     "{\"status\":[}"};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_null(span_parse(span_of(broken[i]), unread));
}

static json_object *random_value(uint64_t *seed, int depth, bool is_object) {
    static const char *const texts[] = {"", "}", "]", "{\"", "\\", "\\\"", ",[", "é\n", "items"};
    uint64_t kind = is_object ? 2 : random_below(seed, depth < 4 ? 4 : 2);
    if (kind < 2)
        return kind ? json_integer(depth) : json_text(texts[random_below(seed, COUNT_OF(texts))]);
    json_object *value = kind == 2 ? json_object_new_object() : json_object_new_array();
    for (uint64_t left = random_below(seed, 4); left > 0; left--) {
        json_object *inner = random_value(seed, depth + 1, false);
        if (kind == 2)
            json_set_member(value, texts[random_below(seed, COUNT_OF(texts))], inner);
        else
            json_append(value, inner);
    }
    return value;
}

static void collect(void *array, struct span object) {
    json_append(array, span_parse(object, NULL));
}

static void feed_in_pieces(struct splitter *splitter, const char *text, uint64_t *seed) {
    for (size_t left = strlen(text); left > 0;) {
        size_t length = 1 + random_below(seed, LESSER(left, 60));
        assert_true(splitter_feed(splitter, text, length));
        text += length;
        left -= length;
    }
}

static void lists_and_watches_give_the_same_objects_however_they_are_cut(void **state) {
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        autojson *items = json_object_new_array();
        autobuffer lines = {0};
        for (uint64_t left = random_below(&seed, 5); left > 0; left--) {
            json_append(items, random_value(&seed, 0, true));
            buffer_printf(&lines, "%s\n", json_render(json_item(items, json_count(items) - 1)));
        }
        autojson *list = JSON_OBJECT({"kind", json_text("[{")}, {"items", json_object_get(items)},
                                     {"metadata", JSON_OBJECT({"inner", JSON_OBJECT({"a", json_integer(1)})},
                                                              {"continue", json_text("next")})});
        const char *list_text = json_object_to_json_string_ext(list, round % 2 ? JSON_C_TO_STRING_PRETTY : 0);
        for (int is_list = 0; is_list < 2; is_list++) {
            autojson *found = json_object_new_array();
            struct splitter splitter = {is_list ? SPLIT_ITEMS : SPLIT_EVENTS, collect, found};
            feed_in_pieces(&splitter, is_list ? list_text : buffer_text(&lines), &seed);
            assert_true(json_object_equal(found, items));
            autofree char *token =
                span_text(span_at(span_of(buffer_text(&splitter.envelope)), "metadata.continue"));
            assert_true(text_equal(token, is_list ? "next" : NULL));
            splitter_reset(&splitter);
        }
    }
}

static void an_endless_object_is_refused(void **state) {
    autofree char *filler = text_format("%0*d", (int)MIB, 0);
    for (enum split_kind kind = SPLIT_EVENTS; kind <= SPLIT_ITEMS; kind++) {
        struct splitter splitter = {kind, collect};
        const char start[] = "{\"items\":[{\"";
        assert_true(splitter_feed(&splitter, start, strlen(start)));
        size_t accepted = 0;
        while (accepted < 100 && splitter_feed(&splitter, filler, MIB))
            accepted++;
        assert_int_equal(accepted, OBJECT_LIMIT / MIB - 1);
        splitter_reset(&splitter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_found_past_brackets_in_strings),
        cmocka_unit_test(an_object_is_read_apart_from_what_follows_it),
        cmocka_unit_test(only_the_unread_paths_are_left_out),
        cmocka_unit_test(lists_and_watches_give_the_same_objects_however_they_are_cut),
        cmocka_unit_test(an_endless_object_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
