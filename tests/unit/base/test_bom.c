#include "testing.h"

#include <ffdl/base/bom.h>
#include <ffdl/base/core/ignore.h>

#define BYTES(text) text, sizeof(text) - 1

static bool add_file(struct ignore_rules *rules, const char *text, size_t length, struct error *error) {
    autobuffer utf8 = {0};
    return encoding_to_utf8(&utf8, text, length, encoding_of_bom(text, length)) &&
           ignore_rules_add(rules, "", utf8.data, utf8.length, error);
}

static void utf16_is_read_in_either_order_by_its_mark(void **state) {
    static const struct {
        const char *text;
        size_t length;
        const char *ignored;
    } cases[] = {
        {BYTES("\xFF\xFEx\0\r\0\n\0"), "x"},
        {BYTES("\xFE\xFF\0x"), "x"},
        {BYTES("\xFF\xFEx\0\xE9\0"), "x\u00E9"},
        {BYTES("\xFE\xFF\x65\x70\0x"), "\u6570x"},
        {BYTES("\xFF\xFE\x3D\xD8\x80\xDE"), "\U0001F680"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ignore_rules rules = {0};
        struct error error;
        assert_true(add_file(&rules, cases[i].text, cases[i].length, &error));
        assert_int_equal(ignore_rules_judge(&rules, cases[i].ignored, false), 1);
        ignore_rules_cut(&rules, 0);
    }
}

static void what_is_not_text_is_refused(void **state) {
    static const struct {
        const char *text;
        size_t length;
        const char *message; // "" where the caller words it
    } cases[] = {
        {BYTES("x\0y\0"), "UTF-16 without a byte order mark; save it as UTF-8"},
        {BYTES("\xFF\xFEx\0\0\0"), "it is not text"},
        {BYTES("\xFF\xFEx"), ""},
        {BYTES("\xFF\xFE\x3D\xD8x\0"), ""},
        {BYTES("\xFF\xFE\x80\xDE"), ""},
        {BYTES("\xFF\xFEx\0\x3D\xD8"), ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ignore_rules rules = {0};
        struct error error = {0};
        assert_false(add_file(&rules, cases[i].text, cases[i].length, &error));
        assert_contains(error.message, cases[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf16_is_read_in_either_order_by_its_mark),
        cmocka_unit_test(what_is_not_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
