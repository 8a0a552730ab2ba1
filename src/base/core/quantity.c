#include <ffdl/base/core/text.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *suffix;
    double factor;
} units[] = {
    {"", 1},        {"n", 1e-9},    {"u", 1e-6},    {"m", 1e-3},    {"k", 1e3},     {"M", 1e6},
    {"G", 1e9},     {"T", 1e12},    {"P", 1e15},    {"E", 1e18},    {"Ki", 0x1p10}, {"Mi", 0x1p20},
    {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60},
};

bool quantity_parse(const char *text, double *value) {
    text = text_or(text, "");
    char *suffix = NULL;
    double number = strtod(text, &suffix);
    size_t length = (size_t)(suffix - text);
    // strtod also takes white space, hexadecimal and "inf".
    if (length == 0 || strspn(text, "+-.0123456789eE") < length)
        return false;
    bool has_exponent = strcspn(text, "eE") < length;
    for (size_t i = 0; i < (has_exponent ? 1 : COUNT_OF(units)); i++) {
        if (text_equal(suffix, units[i].suffix)) {
            *value = number * units[i].factor;
            return isfinite(*value);
        }
    }
    return false;
}
