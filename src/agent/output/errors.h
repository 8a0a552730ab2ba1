// The errors that a command died of, which are often far above its last lines.
#pragma once

#include <ffdl/protocol/report.h>

#define RECENT_OUTPUT_SIZE (128 * KIB)

// A ring. Zero is an empty one.
struct recent_output {
    size_t written;
    char bytes[RECENT_OUTPUT_SIZE];
};

void recent_output_append(struct recent_output *recent, const char *data, size_t length);
// As ending.errors. Returns how much had been written by the end of the first; or all, with no exception.
size_t find_errors(const struct recent_output *recent, char text[ERRORS_LIMIT + 1]);
// The first line of an exception that no work has followed, or nothing.
void find_last_traceback(const struct recent_output *recent, char text[ERRORS_LIMIT + 1]);
