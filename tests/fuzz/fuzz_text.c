// The readers of single values: text, times, quantities, base64, UTF-16 and JSON.
#include "require.h"

#include <ffdl/base.h>
#include <ffdl/base/core/utf16.h>

#include <iconv.h>
#include <math.h>
#include <string.h>

// As far as iconv reads it, we read the same.
static void check_utf16(const uint8_t *data, size_t size) {
    enum encoding encoding = encoding_detect(data, size);
    if (encoding == ENCODING_UTF8)
        return;
    static iconv_t converters[ENCODING_UTF16_BIG + 1];
    if (!converters[encoding])
        converters[encoding] = iconv_open("UTF-8", encoding == ENCODING_UTF16_BIG ? "UTF-16BE" : "UTF-16LE");
    REQUIRE((intptr_t)converters[encoding] != -1);
    autofree char *expected = allocate(2 * size);
    char *from = (char *)data, *to = expected;
    size_t unread = size, room = 2 * size;
    iconv(converters[encoding], &from, &unread, &to, &room);
    autobuffer ours = {0};
    for (size_t at = 0; at < size - unread;) {
        uint32_t point = 0;
        at += utf16_take(&point, data + at, size - at, encoding);
        buffer_append_utf8(&ours, point);
    }
    REQUIRE(ours.length == (size_t)(to - expected) && memcmp(buffer_text(&ours), expected, ours.length) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_utf16(data, size);
    autofree char *printable = text_printable(data, size, 100);
    autofree char *twice = text_printable(printable, strlen(printable), 100);
    REQUIRE(strlen(printable) <= 100 && text_equal(printable, twice));

    autofree char *text = text_copy_bytes(data, size);
    int64_t time = time_parse(text);
    int64_t written = time_parse(time_format_micro(time).text);
    REQUIRE(time < 0 || written == time || text_starts_with(time_format(written).text, "9999"));

    double value = 0;
    REQUIRE(!quantity_parse(text, &value) || isfinite(value));
    autobuffer decoded = {0};
    REQUIRE(!base64_decode(&decoded, text) || decoded.length <= size);
    struct error error;
    autojson *json = json_parse((const char *)data, size, &error);
    REQUIRE(!json || strlen(text) == size);
    REQUIRE(strlen(text_trim(text)) <= size);
    return 0;
}
