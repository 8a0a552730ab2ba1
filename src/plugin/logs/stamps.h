// The runtime's time stamps, which tell what has been seen of a log whose lines cannot be counted from a
// marker. They are in the node's own zone, several lines may share one, and a clock can be set back.
#pragma once

#include <ffdl/plugin/results/lines.h>

struct stamp_position {
    int64_t time;  // in nanoseconds
    int64_t lines; // in a row with that time
};

// Of one container. Zero to begin with.
struct log_stamps {
    struct stamp_position last; // of the last new line
    int64_t latest_time;
    struct stamp_position current; // of this reading
    bool is_past_last;
};

bool line_has_stamp(const char *text, size_t length);
void log_stamps_rewind(struct log_stamps *stamps); // for a reading that starts from the top again
// Takes the stamp off the start of a line, and returns whether no earlier reading had that line.
bool log_stamps_take(struct log_stamps *stamps, struct line *line);
