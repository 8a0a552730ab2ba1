#include <ffdl/plugin/results/lines.h>

#include <string.h>

static void pass_on(struct lines *lines, const char *text, size_t length, bool is_end) {
    struct line line = {text, length, !lines->is_mid_line, is_end};
    lines->is_mid_line = !is_end;
    lines->on_line(lines->context, line);
    buffer_clear(&lines->held);
}

void lines_feed(struct lines *lines, const char *data, size_t length) {
    for (size_t taken; length > 0; data += taken, length -= taken) {
        taken = LESSER(length, LINE_PIECE_LIMIT - lines->held.length);
        const char *end = memchr(data, '\n', taken);
        size_t text_length = end ? (size_t)(end - data) : taken;
        taken = text_length + (end != NULL);
        if (end && lines->held.length == 0) {
            pass_on(lines, data, text_length, true);
            continue;
        }
        buffer_append(&lines->held, data, text_length);
        if (end || lines->held.length == LINE_PIECE_LIMIT)
            pass_on(lines, lines->held.data, lines->held.length, end != NULL);
    }
}

void lines_finish(struct lines *lines) {
    if (lines->held.length > 0 || lines->is_mid_line)
        pass_on(lines, buffer_text(&lines->held), lines->held.length, true);
    lines_reset(lines);
}

void lines_reset(struct lines *lines) {
    buffer_free(&lines->held);
    lines->is_mid_line = false;
}
