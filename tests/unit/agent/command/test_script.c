#include "testing.h"

#include "agent/command/parts.h"

static void scripts_are_cleaned_and_their_interpreter_found(void **state) {
    static const char *const cases[][3] = {
        {"\n  echo a\rb\r\n", "\n  echo a\rb\n", ""},
        {"\xEF\xBB\xBF#!/bin/sh\r\nx\r", "#!/bin/sh\nx", "/bin/sh|"},
        {"\n #! /usr/bin/env \t-S python -u \nx", "#! /usr/bin/env \t-S python -u \nx",
         "/usr/bin/env|-S python -u|"},
        {"#!/bin/sh\rx\r", "#!/bin/sh\nx\n", "/bin/sh|"},
        {"#!\nx", "#!\nx", ""},
        {"x\n#!/bin/sh", "x\n#!/bin/sh", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autofree char *clean = script_clean(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
        autotexts words = {0};
        autobuffer joined = {0};
        script_interpreter(&words, clean);
        FOR_EACH (word, words)
            buffer_printf(&joined, "%s|", *word);
        assert_string_equal(buffer_text(&joined), cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(scripts_are_cleaned_and_their_interpreter_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
