#include "testing.h"

#include <errno.h>
#include <string.h>

#define BAD "\xEF\xBF\xBD"

static void null_reads_as_empty(void **state) {
    assert_true(text_equal(NULL, "") && text_is_empty(NULL) && text_starts_with(NULL, ""));
    assert_false(text_contains(NULL, "a") || text_ends_with(NULL, "a") || text_ends_with("a", "ba"));
    assert_string_equal(text_or("", "fallback"), "fallback");
    assert_null(text_copy(NULL));
}

static void a_text_may_be_replaced_by_part_of_itself(void **state) {
    autofree char *text = text_copy("prefix");
    text_replace(&text, text + 3);
    assert_string_equal(text, "fix");
}

static void trimming_removes_what_editors_add(void **state) {
    static const char *const cases[][2] = {
        {"\xEF\xBB\xBFkey\r\n", "key"}, {" \ta b\n\n", "a b"}, {" \n", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *text = text_copy(cases[i][0]);
        assert_string_equal(text_trim(text), cases[i][1]);
    }
}

static void an_integer_is_the_whole_text(void **state) {
    static const char *const wrong[] = {NULL, "", " 1", "1 ", "1.0", "0x1", "-", "9223372036854775808"};
    int64_t number = 0;
    assert_true(text_to_integer("-010", &number));
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(text_to_integer(wrong[i], &number));
    assert_int_equal(number, -10);
}

static void any_bytes_become_printable(void **state) {
    static const char *const cases[][2] = {
        {"é€😀\n\t", "é€😀\n\t"},        {"\x1B[0m\r", BAD "[0m" BAD},          {"\xC0\xAF", BAD BAD},
        {"\xED\xA0\x80", BAD BAD BAD}, {"\xF4\x90\x80\x80", BAD BAD BAD BAD}, {"\xC2\x9B", BAD BAD},
        {"a\xE2\x82", "a" BAD BAD},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *text = text_printable(cases[i][0], strlen(cases[i][0]), 100);
        assert_string_equal(text, cases[i][1]);
    }
    autofree char *cut = text_printable("a\0€", 5, 6);
    assert_string_equal(cut, "a" BAD);
}

static void sizes_are_shown_in_their_unit(void **state) {
    static const struct {
        int64_t bytes;
        const char *text;
    } cases[] = {{0, "0 B"},           {1023, "1023 B"},          {1536, "1.5 KiB"},
                 {1048575, "1.0 MiB"}, {INT64_MAX, "8192.0 PiB"}, {-5000000000, "-5000000000 B"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *text = text_from_bytes_count(cases[i].bytes);
        assert_string_equal(text, cases[i].text);
    }
}

static void encodings_match_their_standards(void **state) {
    autofree char *url = text_url_encode("a b/é+%=~", "/");
    assert_string_equal(url, "a%20b/%C3%A9%2B%25%3D~");
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, "abc", 3);
    assert_string_equal(digest, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    autofree char *encoded = base64_encode("fooba", 5);
    assert_string_equal(encoded, "Zm9vYmE=");
    autobuffer decoded = {0};
    assert_true(base64_decode(&decoded, " Zm9v\r\nYmE=\n"));
    assert_false(base64_decode(&decoded, "Zm9v-mFy") || base64_decode(&decoded, "Zm9") ||
                 base64_decode(&decoded, "Zm9*"));
    assert_string_equal(decoded.data, "fooba");
}

static void base64_keeps_any_bytes(void **state) {
    uint64_t seed = 1;
    unsigned char bytes[200];
    for (size_t length = 0; length < sizeof bytes; length++) {
        bytes[length] = (unsigned char)random_below(&seed, 256);
        autofree char *text = base64_encode(bytes, length);
        autobuffer back = {0};
        assert_true(base64_decode(&back, text));
        assert_int_equal(back.length, length);
        assert_memory_equal(back.data, bytes, length);
    }
}

static void a_buffer_stays_terminated(void **state) {
    autobuffer buffer = {0};
    assert_string_equal(buffer_text(&buffer), "");
    for (int i = 0; i < 100; i++)
        buffer_printf(&buffer, "%02d", i);
    buffer_drop_front(&buffer, 196);
    assert_string_equal(buffer.data, "9899");
    buffer_drop_front(&buffer, 5);
    assert_string_equal(buffer.data, "");
}

static void errors_wrap_and_stay_printable(void **state) {
    struct error error;
    errno = ENOENT;
    assert_false(error_from_errno(&error, "open %s", "\xFF"));
    assert_false(error_wrap(&error, "load"));
    assert_string_equal(error.message, "load: open " BAD ": No such file or directory");
    assert_int_equal(error.code, ENOENT);
    error_set(&error, "%1022s€", "");
    assert_int_equal(strlen(error.message), 1022);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_reads_as_empty),
        cmocka_unit_test(a_text_may_be_replaced_by_part_of_itself),
        cmocka_unit_test(trimming_removes_what_editors_add),
        cmocka_unit_test(an_integer_is_the_whole_text),
        cmocka_unit_test(any_bytes_become_printable),
        cmocka_unit_test(sizes_are_shown_in_their_unit),
        cmocka_unit_test(encodings_match_their_standards),
        cmocka_unit_test(base64_keeps_any_bytes),
        cmocka_unit_test(a_buffer_stays_terminated),
        cmocka_unit_test(errors_wrap_and_stay_printable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
