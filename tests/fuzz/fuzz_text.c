// The readers of single values: text, times, quantities, base64, UTF-16 and JSON.
#include "require.h"

#include <ffdl/base/bom.h>

#include <math.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autobuffer utf8 = {0};
    encoding_to_utf8(&utf8, data, size, encoding_of_bom(data, size));
    REQUIRE(utf8.length <= 2 * size);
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
