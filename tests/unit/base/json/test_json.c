// JSON, and the records that are read from it.
#include "testing.h"

#include <fcntl.h>
#include <string.h>

static void only_one_whole_value_parses(void **state) {
    static const char *const wrong[] = {"", " ", "null", "{", "{\"a\":1,}", "{} {}", "[1]x", "\"open", "1 2"};
    struct error error;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_null(json_parse(wrong[i], strlen(wrong[i]), &error));
        assert_contains(error.message, "not JSON");
    }
    assert_null(json_parse("{}\0{}", 5, &error));
    autojson *number = json_parse("123", 2, &error);
    assert_int_equal(json_integer_at(number, ""), 12);
    autojson *line = json_parse_text(" {\"a\": \"/\"}\r\n");
    assert_string_equal(json_render(line), "{\"a\":\"/\"}");
}

static json_object *nested_lists(size_t depth) {
    autobuffer text = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buffer_append_text(&text, i < depth ? "[" : "]");
    return json_parse_text(text.data);
}

static void nesting_is_limited(void **state) {
    autojson *deep = nested_lists(JSON_DEPTH_LIMIT);
    assert_non_null(deep);
    assert_null(nested_lists(JSON_DEPTH_LIMIT + 1));
}

static void readers_take_what_is_missing_or_of_another_type(void **state) {
    autojson *json =
        json_parse_text("{\"a\":{\"n\":5,\"t\":\"7\"},\"a.b\":true,\"l\":[null,{\"k\":\"v\"},3]}");
    assert_int_equal(json_integer_at(json, "a.n"), 5);
    assert_int_equal(json_integer_at(json, "a.t") + json_count(json) + json_count(NULL), 0);
    assert_true(!json_text_at(json, "a.n") && !json_flag_at(json, "a.n") && !json_at(json, "a.n.deeper"));
    assert_true(json_flag_at(json_member(json, "a.b"), ""));
    assert_ptr_equal(json_find(json_at(json, "l"), "k", "v"), json_item(json_at(json, "l"), 1));
    assert_null(json_item(json_at(json, "l"), 3));
}

static void builders_leave_out_null(void **state) {
    autojson *json = JSON_OBJECT({"gone", json_text(NULL)}, {"list", JSON_ARRAY(NULL, json_integer(1))});
    json_set(json, "a.b", json_flag(false));
    json_set(json, "c.d", NULL);
    autojson *clone = json_clone(json);
    json_set(clone, "a.b", json_flag(true));
    assert_string_equal(json_render(json), "{\"list\":[1],\"a\":{\"b\":false}}");
}

struct part {
    char *name;
};

struct whole {
    char *text;
    int64_t count;
    bool flag;
    int64_t time;
    char *json;
    struct texts words;
    struct part part;
    LIST_OF(struct part) parts;
};

static const struct field part_fields[] = {{"name", FIELD_TEXT, offsetof(struct part, name)}};
static const struct record_type part_type = RECORD_TYPE(struct part, part_fields);
static const struct field whole_fields[] = {
    {"deep.text", FIELD_TEXT, offsetof(struct whole, text)},
    {"count", FIELD_INTEGER, offsetof(struct whole, count), .keep_zero = true},
    {"flag", FIELD_FLAG, offsetof(struct whole, flag)},
    {"time", FIELD_TIME, offsetof(struct whole, time)},
    {"json", FIELD_JSON, offsetof(struct whole, json)},
    {"words", FIELD_TEXTS, offsetof(struct whole, words)},
    {"part", FIELD_RECORD, offsetof(struct whole, part), &part_type},
    {"parts", FIELD_RECORDS, offsetof(struct whole, parts), &part_type},
};
static const struct record_type whole_type = RECORD_TYPE(struct whole, whole_fields);
static const char full[] =
    "{\"deep\":{\"text\":\"a\"},\"count\":2,\"flag\":true,\"time\":\"2024-02-29T12:00:00Z\","
    "\"json\":[{}],\"words\":[\"b\",\"\"],\"part\":{\"name\":\"c\"},\"parts\":[{},{\"name\":\"d\"}]}";

static void whole_clear(struct whole *whole) {
    record_clear(&whole_type, whole);
}

static void read_text(struct whole *whole, const char *text) {
    autojson *json = json_parse_text(text);
    record_read(&whole_type, whole, json);
}

static void a_record_is_written_as_it_was_read(void **state) {
    struct whole whole = {0};
    read_text(&whole, full);
    read_text(&whole, full);
    CLEANUP(whole_clear) struct whole copy;
    record_copy(&whole_type, &copy, &whole);
    whole_clear(&whole);
    autojson *written = record_write(&whole_type, &copy);
    autojson *empty = record_write(&whole_type, &whole);
    assert_string_equal(json_render(written), full);
    assert_string_equal(json_render(empty), "{\"count\":0}");
}

static void records_differ_by_any_field(void **state) {
    static const char *const changes[] = {
        "{\"deep\":{\"text\":\"z\"}}",
        "{\"count\":3}",
        "{\"flag\":false}",
        "{\"time\":\"2024-02-29T12:00:01Z\"}",
        "{\"json\":1}",
        "{\"words\":[\"b\",\"z\"]}",
        "{\"part\":{\"name\":7}}",
        "{\"parts\":[{}]}",
        "{\"parts\":[{},{}]}",
    };
    CLEANUP(whole_clear) struct whole whole = {0};
    read_text(&whole, full);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        CLEANUP(whole_clear) struct whole other;
        record_copy(&whole_type, &other, &whole);
        other.time += 999; // which JSON does not keep
        assert_true(record_equal(&whole_type, &whole, &other));
        read_text(&other, changes[i]);
        assert_false(record_equal(&whole_type, &whole, &other));
    }
}

static int64_t saved_number(const char *path) {
    autojson *json = json_load_saved(path, KIB, &(struct error){0});
    return json ? json_integer_at(json, "n") : -1;
}

static void the_last_value_that_was_saved_in_full_is_loaded(void **state) {
    char *folder = create_test_folder();
    autofree char *path = path_join(folder, "state");
    assert_int_equal(saved_number(path), -1);
    for (int64_t n = 0; n < 150; n++) {
        autofree char *padding = text_format("%*s", n == 100 ? 100000 : 1000, "\n");
        autojson *value = JSON_OBJECT({"n", json_integer(n)}, {"padding", json_text(padding)});
        assert_true(json_save(path, value, &(struct error){0}));
        autoclose int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        assert_true(n % 7 || file_write_all(file, "\n{\"n\":9", 7));
        assert_int_equal(saved_number(path), n == 100 ? -1 : n); // over the limit
    }
    remove_test_folder(&folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_one_whole_value_parses),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(readers_take_what_is_missing_or_of_another_type),
        cmocka_unit_test(builders_leave_out_null),
        cmocka_unit_test(a_record_is_written_as_it_was_read),
        cmocka_unit_test(records_differ_by_any_field),
        cmocka_unit_test(the_last_value_that_was_saved_in_full_is_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
