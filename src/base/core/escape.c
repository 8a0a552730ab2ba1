#include <ffdl/base/core/escape.h>

bool escape_take(enum escape *within, char byte) {
    unsigned char code = (unsigned char)byte;
    bool belongs = *within == ESCAPE_STRING ? byte == '\a' || (code >= ' ' && code != 0x7F)
                                            : *within != ESCAPE_NONE && code >= ' ' && code <= '~';
    bool is_final = *within == ESCAPE_STRING ? byte == '\a' : code >= (*within == ESCAPE_BEGUN ? '0' : '@');
    if (byte == ESCAPE)
        *within = ESCAPE_BEGUN;
    else if (*within == ESCAPE_BEGUN && (byte == '[' || byte == ']'))
        *within = byte == '[' ? ESCAPE_CONTROL : ESCAPE_STRING;
    else if (!belongs || is_final)
        *within = ESCAPE_NONE;
    return belongs || byte == ESCAPE;
}

size_t escape_length(const char *data, size_t length) {
    enum escape within = data[0] == ESCAPE ? ESCAPE_BEGUN : ESCAPE_NONE;
    size_t at = 1;
    while (at < length && data[at] != ESCAPE && escape_take(&within, data[at]))
        at++;
    return within == ESCAPE_STRING && at == length ? 2 : at;
}
