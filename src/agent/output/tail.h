// The last lines of output, as a terminal would show them: a progress bar once, and no colour codes.
#pragma once

#include <ffdl/base/core/escape.h>
#include <ffdl/protocol/report.h>

// Zero is an empty tail.
struct tail {
    char bytes[4 * LOG_TAIL_LIMIT];
    size_t length;
    size_t line_start;
    bool is_cut; // the first line has lost its start
    bool after_return;
    enum escape escape;
};

void tail_append(struct tail *tail, const char *data, size_t length);
void tail_text(const struct tail *tail, char text[LOG_TAIL_LIMIT + 1]); // printable
