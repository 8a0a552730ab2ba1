#include <ffdl/base/core/escape.h>
#include <ffdl/metrics/formats.h>

#include <string.h>

static size_t take_utf8(struct buffer *line, bool *has_end, const uint8_t *bytes, size_t length) {
    size_t at = 0;
    while (at < length && !*has_end) {
        size_t start = at;
        while (at < length && bytes[at] != '\n' && bytes[at] != '\r' && bytes[at] != 0)
            at++;
        buffer_append(line, bytes + start, at - start);
        if (at < length)
            *has_end = bytes[at++] != 0;
    }
    return at;
}

// A line that is broken ends at the fault, and so is not JSON.
static size_t take_utf16(struct buffer *line, bool *has_end, const uint8_t *bytes, size_t length,
                         enum encoding encoding) {
    size_t at = 0, low = encoding == ENCODING_UTF16_BIG;
    for (; at + 2 <= length && !*has_end; at += 2)
        *has_end = bytes[at + !low] == 0 && (bytes[at + low] == '\n' || bytes[at + low] == '\r');
    autobuffer utf8 = {0};
    encoding_to_utf8(&utf8, bytes, at, encoding);
    take_utf8(line, &(bool){false}, (const uint8_t *)utf8.data, utf8.length);
    return at;
}

size_t line_take(struct buffer *line, bool *has_end, const uint8_t *bytes, size_t length,
                 enum encoding encoding) {
    buffer_clear(line);
    buffer_append(line, "", 0);
    *has_end = false;
    size_t taken = encoding == ENCODING_UTF8 ? take_utf8(line, has_end, bytes, length)
                                             : take_utf16(line, has_end, bytes, length, encoding);
    // A program that appends may write a byte order mark each time it opens the file.
    if (text_starts_with(line->data, "\xEF\xBB\xBF"))
        buffer_drop_front(line, 3);
    return taken;
}

bool line_remove_controls(struct buffer *line) {
    if (line->length == 0 || !strpbrk(line->data, "\x1b\b"))
        return false;
    bool moves_up = false;
    size_t kept = 0;
    for (size_t at = 0, size; at < line->length; at += size) {
        const char *rest = line->data + at;
        size = escape_length(rest, line->length - at);
        moves_up |= size > 2 && rest[1] == '[' && rest[size - 1] == 'A';
        if (*rest != ESCAPE && *rest != '\b')
            line->data[kept++] = *rest;
    }
    line->length = kept;
    line->data[kept] = '\0';
    return moves_up;
}
