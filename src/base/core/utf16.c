// Reads UTF-16, which Windows programs write. iconv would need modules that slim images lack.
#include <ffdl/base/core/utf16.h>

enum encoding encoding_detect(const uint8_t *start_of_file, size_t length) {
    if (length < 2)
        return ENCODING_UTF8;
    uint8_t first = start_of_file[0], second = start_of_file[1];
    if ((first == 0xFF && second == 0xFE) || (first != 0 && second == 0))
        return ENCODING_UTF16_LITTLE;
    if ((first == 0xFE && second == 0xFF) || (first == 0 && second != 0))
        return ENCODING_UTF16_BIG;
    return ENCODING_UTF8;
}

static uint32_t unit_at(const uint8_t *bytes, enum encoding encoding) {
    return encoding == ENCODING_UTF16_BIG ? bytes[0] << 8 | bytes[1] : bytes[1] << 8 | bytes[0];
}

size_t utf16_take(uint32_t *point, const uint8_t *bytes, size_t length, enum encoding encoding) {
    if (length < 2)
        return 0;
    *point = unit_at(bytes, encoding);
    uint32_t next = length >= 4 ? unit_at(bytes + 2, encoding) : 0;
    if (*point >> 10 != 0xD800 >> 10 || next >> 10 != 0xDC00 >> 10)
        return 2;
    *point = 0x10000 + ((*point & 0x3FF) << 10 | (next & 0x3FF));
    return 4;
}

void buffer_append_utf8(struct buffer *buffer, uint32_t point) {
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    uint8_t bytes[4];
    for (size_t i = following; i > 0; i--, point >>= 6)
        bytes[i] = 0x80 | (point & 0x3F);
    bytes[0] = (uint8_t)(leads[following] | point);
    buffer_append(buffer, bytes, following + 1);
}
