// Text that starts with a byte order mark, as PowerShell's `>` and Notepad write it.
#pragma once

#include <ffdl/base.h>

enum encoding { ENCODING_UTF8, ENCODING_UTF16_LITTLE, ENCODING_UTF16_BIG };

enum encoding encoding_of_bom(const void *start_of_file, size_t length); // UTF-8 if there is none
// Appends the bytes as UTF-8. False if they are UTF-16 that is broken.
bool encoding_to_utf8(struct buffer *utf8, const void *bytes, size_t length, enum encoding encoding);
