// Any script is rewritten by insertions alone, and keeps its lines.
// NOLINTBEGIN(bugprone-suspicious-include): fuzz targets link no program
#include "agent/pipelines/calls.c"
#include "agent/pipelines/parse.c"
#include "agent/pipelines/rewrite.c"
#include "agent/pipelines/scan.c"
#include "agent/pipelines/stage.c"
// NOLINTEND(bugprone-suspicious-include)

#include "require.h"

static void read_as_options(const char *text) {
    autofree char *line = text_format("sh %s", text);
    autotexts words = {0};
    for (char *rest = line, *word; (word = strsep(&rest, " "));)
        texts_append(&words, word);
    char **script = script_in_words(&words, 0);
    REQUIRE(!script || (script > words.items + 1 && strspn(*script, "-+") == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    autofree char *script = text_copy_bytes(data, length);
    read_as_options(script);
    size_t unread_line;
    autofree char *rewritten =
        pipelines_rewrite(&(struct texts){0}, script, "/ffdl", "/ffdl/python", &unread_line);
    size_t line_ends = count_line_ends(script, script + strlen(script));
    REQUIRE(count_line_ends(rewritten, rewritten + strlen(rewritten)) == line_ends);
    REQUIRE(unread_line <= line_ends + 1 &&
            (strpbrk(script, "|=") || strstr(rewritten, "ffdl_remember") || text_equal(script, rewritten)));
    const char *rest = rewritten;
    for (const char *at = script; *at; at++) {
        rest = strchr(rest, *at);
        REQUIRE(rest++);
    }
    return 0;
}
