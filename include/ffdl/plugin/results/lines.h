// Cuts a stream into lines, and a line of over 1 MiB into pieces.
#pragma once

#include <ffdl/base.h>

#define LINE_PIECE_LIMIT MIB

struct line {
    const char *text; // with no "\n", and not ended by a NUL
    size_t length;
    bool is_start;
    bool is_end;
};

struct lines {
    void (*on_line)(void *context, struct line line);
    void *context;
    struct buffer held;
    bool is_mid_line;
};

void lines_feed(struct lines *lines, const char *data, size_t length);
void lines_finish(struct lines *lines); // passes on a last line that has no end
void lines_reset(struct lines *lines);  // drops it
