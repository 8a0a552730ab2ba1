#include "tail.h"

#include <string.h>

#define EXAMINED_LIMIT (16 * KIB) // of one append, so that a flood of output costs next to nothing
#define PLAIN_SIZE ((size_t)2 * LOG_TAIL_LIMIT)

static void drop_older_half(struct tail *tail) {
    size_t half = sizeof tail->bytes / 2;
    memmove(tail->bytes, tail->bytes + half, half);
    tail->length -= half;
    tail->line_start -= LESSER(tail->line_start, half);
    tail->is_cut = true;
}

static void append_byte(struct tail *tail, char byte) {
    if (escape_take(&tail->escape, byte))
        return;
    // Keras rubs its bar out with backspaces before it draws it again.
    if (byte == '\r' || byte == '\b') {
        tail->after_return = true;
        return;
    }
    if (tail->after_return && byte != '\n')
        tail->length = tail->line_start;
    tail->after_return = false;
    if (tail->length == sizeof tail->bytes)
        drop_older_half(tail);
    tail->bytes[tail->length++] = byte;
    if (byte == '\n')
        tail->line_start = tail->length;
}

// Lines with no control in them, enough to fill the tail, need not be looked at byte by byte.
static bool take_if_plain(struct tail *tail, const char *last) {
    const char *line_end = memrchr(last, '\n', PLAIN_SIZE);
    if (!line_end || memchr(last, ESCAPE, PLAIN_SIZE) || memchr(last, '\r', PLAIN_SIZE) ||
        memchr(last, '\b', PLAIN_SIZE))
        return false;
    memcpy(tail->bytes, last, PLAIN_SIZE);
    tail->length = PLAIN_SIZE;
    tail->line_start = (size_t)(line_end + 1 - last);
    tail->is_cut = true;
    tail->after_return = false;
    tail->escape = ESCAPE_NONE;
    return true;
}

void tail_append(struct tail *tail, const char *data, size_t length) {
    if (length > PLAIN_SIZE && take_if_plain(tail, data + length - PLAIN_SIZE))
        return;
    size_t skipped = length - LESSER(length, EXAMINED_LIMIT);
    if (skipped > 0 && memchr(data, '\n', skipped)) {
        tail->length = tail->line_start = 0;
        tail->is_cut = true;
    }
    for (size_t at = skipped; at < length; at++)
        append_byte(tail, data[at]);
}

void tail_text(const struct tail *tail, char text[LOG_TAIL_LIMIT + 1]) {
    size_t length = tail->length;
    while (length > 0 && tail->bytes[length - 1] == '\n')
        length--;
    autofree char *whole = text_printable(tail->bytes, length, SIZE_MAX);
    length = strlen(whole);
    const char *start = whole + length - LESSER(length, LOG_TAIL_LIMIT);
    bool is_mid_line = start > whole ? start[-1] != '\n' : tail->is_cut;
    const char *line_end = strchr(start, '\n');
    // Start with a whole line, unless that would give up most of the tail.
    if (is_mid_line && line_end && (size_t)(line_end - start) < LOG_TAIL_LIMIT / 4)
        start = line_end + 1;
    while ((*start & 0xC0) == 0x80)
        start++;
    memcpy(text, start, strlen(start) + 1);
}
