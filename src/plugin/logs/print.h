// Prints one pod's lines in the form that the user chose.
#pragma once

#include <ffdl/plugin/cluster.h>
#include <ffdl/plugin/results/lines.h>

struct log_style {
    const char *format; // "json", "yaml" or NULL
    bool has_prefix;
    bool is_terminal;
    int64_t attempt; // only this one; 0: all
    int64_t tail;    // of what is there to begin with; -1: all
};

struct log_printer {
    const struct log_style *style;
    const struct member *member;
    bool is_released;
    LIST_OF(struct buffer) held; // a ring, of the last lines
    size_t oldest;
};

// The context is a log_printer.
void log_printer_show(void *context, struct line line, int64_t attempt, bool is_marker);
void log_printer_release(struct log_printer *printer); // prints the tail, and from then on each line at once
