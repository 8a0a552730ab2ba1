#include "testing.h"

#include <string.h>

// The documents as JSON, or the error.
static void assert_reads(const char *yaml, size_t length, const char *expected) {
    struct error error;
    autojson *documents = yaml_parse_documents(yaml, length, &error);
    if (*expected == '[')
        assert_string_equal(documents ? json_render(documents) : error.message, expected);
    else
        assert_contains(documents ? "no error" : error.message, expected);
}

static void assert_all_read(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_reads(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void scalars_keep_their_spelling(void **state) {
    static const char *const cases[][2] = {
        {"[2.10, 1e3, -7, 0]", "[[2.10,1e3,-7,0]]"},
        {"[010, 1_000, 1., .5, 1.2.3, 0x1F, 1e, 12345678901234567890]",
         "[[\"010\",\"1_000\",\"1.\",\".5\",\"1.2.3\",\"0x1F\",\"1e\",\"12345678901234567890\"]]"},
        {"[True, FALSE, no, '1', !!str 2, ~, Null]", "[[true,false,\"no\",\"1\",\"2\",null,null]]"},
        {"# nothing\n---\n---\na: 1\n...\n---\nb:\n", "[{\"a\":1},{\"b\":null}]"},
        {"", "[]"},
    };
    assert_all_read(cases, COUNT_OF(cases));
}

static void a_file_reads_the_same_however_it_is_saved(void **state) {
    static const char *const texts[] = {"a: 1\nb: |\n  x\n  y\n", "a: 1\r\nb: |\r\n  x\r\n  y\r\n",
                                        "\n\n---\na: 1  \n\nb: \"x\\ny\\n\""};
    const char *expected = "[{\"a\":1,\"b\":\"x\\ny\\n\"}]";
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        autofree char *with_mark = text_format("\xEF\xBB\xBF%s", texts[i]);
        assert_reads(texts[i], strlen(texts[i]), expected);
        assert_reads(with_mark, strlen(with_mark), expected);
        for (size_t low = 0; low < 2; low++) {
            char wide[100] = {0};
            wide[low] = '\xFF';
            wide[1 - low] = '\xFE';
            for (size_t at = 0; texts[i][at]; at++)
                wide[2 + 2 * at + low] = texts[i][at];
            assert_reads(wide, 2 + 2 * strlen(texts[i]), expected);
            assert_reads(wide + 2, 2 * strlen(texts[i]), "save the file as UTF-8");
        }
    }
}

static void anchors_and_merge_keys_work(void **state) {
    static const char *const cases[][2] = {
        {"[&a {x: 1}, *a, &n ~, *n]", "[[{\"x\":1},{\"x\":1},null,null]]"},
        {"[&a {x: 1, y: 1}, {<<: [*a, {x: 2, z: 2}], y: 3}]",
         "[[{\"x\":1,\"y\":1},{\"y\":3,\"x\":1,\"z\":2}]]"},
        {"'<<': 1", "[{\"<<\":1}]"},
    };
    assert_all_read(cases, COUNT_OF(cases));
}

static void a_fault_is_named_with_its_line(void **state) {
    static const char *const cases[][2] = {
        {"a: 1\na: 2", "line 2: `a` is given twice"},
        {"a:\n\tb: 1", "line 2: found character that cannot start any token; indent with spaces"},
        {"```yaml\na: 1\n```\n", "line 1: ``` is a Markdown code fence"},
        {"\xEF\xBB\xBF~~~ yaml\r\na: 1\r\n~~~", "line 1: ~~~ is a Markdown code fence"},
        {"Here is the job:\n\n   ```yaml\n   a: 1\n   ```", "line 3: ``` is a Markdown code fence"},
        {"a: 1\n```", "line 2: ``` is a Markdown code fence"},
        {"a: |\n  ```\nb:\n\tc: 1", "line 4: found character that cannot start any token; indent"},
        {"a: [1", "line 2"},
        {"a: 1\nb:\xC2\xA0x\nc: 2", "line 2 has a no-break space"},
        {"a: caf\xE9\n", "save the file as UTF-8"},
        {"&a [*a]", "line 1: this alias names no anchor"},
        {"[a]: 1", "a key must be plain text"},
        {"a: \"\\0\"", "NUL"},
        {"\"a\\0b\": 1", "NUL"},
        {"a: 1\n<<: b", "line 2: `<<` takes a mapping"},
    };
    assert_all_read(cases, COUNT_OF(cases));
}

static void assert_repeated_is_refused(const char *start, const char *part, size_t times,
                                       const char *expected) {
    autobuffer yaml = {0};
    buffer_append_text(&yaml, start);
    for (size_t i = 0; i < times; i++)
        buffer_append_text(&yaml, part);
    assert_reads(yaml.data, yaml.length, expected);
}

static void bombs_are_refused(void **state) {
    autofree char *long_text = text_format("- &a '%100000s'\n", "");
    assert_repeated_is_refused("", "[", 100000, "more than 64 levels");
    assert_repeated_is_refused("- &a x\n", "- &a [*a, *a, *a, *a]\n", 30, "once aliases are expanded");
    assert_repeated_is_refused("- &a x\n", "- &a [*a]\n", 100, "more than 64 levels");
    assert_repeated_is_refused(long_text, "- *a\n", 200, "once aliases are expanded");
    assert_repeated_is_refused("", "# a comment of 32 characters...\n", YAML_SIZE_LIMIT / 32 + 1,
                               "limit of 4 MiB");
}

// An empty mapping takes json-c some 800 bytes, so a count of nodes alone would allow 160 MB.
static void a_bomb_of_mappings_is_refused_early(void **state) {
    assert_repeated_is_refused("- &a {}\n", "- &a [*a, *a]\n", 14, "once aliases are expanded");
}

static void a_file_holds_at_most_one_document(void **state) {
    autofolder *folder = create_test_folder();
    autofree char *path = text_format("%s/config.yaml", folder);
    struct error error;
    assert_true(file_replace(path, "", 0, 0600, &error));
    autojson *empty = yaml_read_file(path, &error);
    assert_string_equal(json_render(empty), "{}");
    assert_true(file_replace(path, "a\n---\nb", 7, 0600, &error));
    assert_null(yaml_read_file(path, &error));
    assert_contains(error.message, "config.yaml holds 2 YAML documents");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_keep_their_spelling),
        cmocka_unit_test(a_file_reads_the_same_however_it_is_saved),
        cmocka_unit_test(anchors_and_merge_keys_work),
        cmocka_unit_test(a_fault_is_named_with_its_line),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(a_bomb_of_mappings_is_refused_early),
        cmocka_unit_test(a_file_holds_at_most_one_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
