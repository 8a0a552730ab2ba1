#include "stamps.h"

#include <stdlib.h>
#include <string.h>

#define STAMP_SIZE 40
#define MILLION 1000000

// Returns the stamp's length, with the space after it; 0 if the line has none.
static size_t parse_stamp(int64_t *nanoseconds, const char *text, size_t length) {
    const char *space = memchr(text, ' ', LESSER(length, STAMP_SIZE));
    char stamp[STAMP_SIZE] = "";
    memcpy(stamp, text, space ? (size_t)(space - text) : 0);
    int64_t time = time_parse(stamp);
    if (time <= 0 || time >= INT64_MAX / MILLION || text + strlen(stamp) != space)
        return 0;
    const char *dot = strchr(stamp, '.');
    *nanoseconds = time * MILLION + (dot ? strtoll(dot + 1, NULL, 10) % MILLION : 0);
    return strlen(stamp) + 1;
}

bool line_has_stamp(const char *text, size_t length) {
    int64_t time;
    return parse_stamp(&time, text, length) > 0;
}

void log_stamps_rewind(struct log_stamps *stamps) {
    *stamps = (struct log_stamps){stamps->last, stamps->latest_time};
}

bool log_stamps_take(struct log_stamps *stamps, struct line *line) {
    int64_t time;
    size_t length = parse_stamp(&time, line->text, line->length);
    if (length == 0)
        return true;
    line->text += length;
    line->length -= length;
    stamps->current =
        (struct stamp_position){time, time == stamps->current.time ? stamps->current.lines + 1 : 1};
    bool is_new = stamps->is_past_last || time > stamps->latest_time; // the last may have been rotated away
    if (is_new)
        stamps->last = stamps->current;
    stamps->latest_time = GREATER(stamps->latest_time, time);
    stamps->is_past_last = time == stamps->last.time && stamps->current.lines == stamps->last.lines;
    return is_new;
}
