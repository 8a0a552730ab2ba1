#include "testing.h"

#include "helper/launch/connections.h"

#define MAPPED "0000000000000000FFFF0000"

// As a little-endian kernel prints them.
static void each_family_gives_its_usual_text(void **state) {
    static const char *const examples[][2] = {
        {"   0: 0100000A:733C 0200000A:DE86 01 00000000:00000000", "10.0.0.1 29500 10.0.0.2 56966"},
        {"1234: " MAPPED "0100000A:0001 " MAPPED "0200000A:0002 06 0", "10.0.0.1 1 10.0.0.2 2"},
        {"   1: 000000FD000000000000000001000000:0001 000000FD000000000000000002000000:0002 08",
         "fd00::1 1 fd00::2 2"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct connection found;
        assert_true(connection_parse(&found, examples[i][0]));
        autofree char *text =
            text_format("%s %d %s %d", found.local, found.local_port, found.remote, found.remote_port);
        assert_string_equal(text, examples[i][1]);
    }
}

static void other_lines_are_no_connections(void **state) {
    static const char *const lines[] = {
        "",
        "  sl  local_address rem_address   st",
        "   0: 0100000A:733C 00000000:0000 0A", // listens
        "   0: 0100000A:733C 0200000A:DE86 02", // has had no answer
        "   0: 0100000A:733C 0200000A:DE86",
        "   0: 0100000A0100000A:733C 0200000A:DE86 01",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_false(connection_parse(&(struct connection){0}, lines[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_family_gives_its_usual_text),
        cmocka_unit_test(other_lines_are_no_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
