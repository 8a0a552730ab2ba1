// Reads UTF-16.
#pragma once

#include <ffdl/base/core/text.h>

enum encoding { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG };

enum encoding encoding_detect(const uint8_t *start_of_file, size_t length); // by a BOM or a NUL in two bytes
// Gives the size of the first character, or 0 if under two bytes are left. Half of a pair is given as it is.
size_t utf16_take(uint32_t *point, const uint8_t *bytes, size_t length, enum encoding encoding);
void buffer_append_utf8(struct buffer *buffer, uint32_t point);
