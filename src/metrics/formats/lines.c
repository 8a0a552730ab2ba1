#include <ffdl/base/core/escape.h>
#include <ffdl/metrics/formats.h>

#include <string.h>

static size_t take_utf16(struct buffer *line, bool *has_end, const uint8_t *bytes, size_t length,
                         enum encoding encoding) {
    size_t at = 0;
    uint32_t point = 0;
    for (size_t size; !*has_end && (size = utf16_take(&point, bytes + at, length - at, encoding));
         at += size) {
        *has_end = point == '\n' || point == '\r';
        if (point != 0 && !*has_end)
            buffer_append_utf8(line, point);
    }
    return at;
}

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
