// Joins several readings of one pod's log, so that each line is shown once. The container's log and the
// stored file hold the same lines, so a line is known by its attempt's start marker and its number after it.
#pragma once

#include <ffdl/plugin/results/lines.h>

struct log_marker {
    bool is_start;
    int64_t attempt;
    int64_t time;
    int64_t learner; // 0 unless a start marker says, as in a job whose pods change ranks
};

bool log_marker_parse(struct log_marker *marker, struct line line);

struct log_segment {
    int64_t attempt;
    int64_t start_time;
    int64_t shown; // lines, with its markers
    bool has_ended;
    bool is_foreign; // the pod was another learner then, so none of it is shown
};

struct log_cursor {
    void (*show)(void *context, struct line line, int64_t attempt, bool is_marker);
    void *context;
    int64_t learner;
    LIST_OF(struct log_segment) segments;
    int64_t settled; // nothing more of the attempts up to this one is to be shown
    struct buffer last_line;
};

bool log_cursor_has_begun(const struct log_cursor *cursor, int64_t attempt);
bool log_cursor_is_whole(const struct log_cursor *cursor, int64_t first_attempt, int64_t last_attempt);
// For the marker with which a new container ends the attempt of one that died.
void log_cursor_end_attempt(struct log_cursor *cursor, int64_t attempt, struct line marker);
// Shows what follows the last line shown, in the tail that a status keeps. False if lines may be missing.
bool log_cursor_add_tail(struct log_cursor *cursor, int64_t attempt, const char *tail);
void log_cursor_clear(struct log_cursor *cursor);

// One reading, from the start of some attempt on. Zero but for the first two members to begin with.
struct log_reading {
    struct log_cursor *cursor;
    int64_t last_attempt; // later ones are left for another reading; 0: no limit

    bool has_segment;
    size_t segment;
    int64_t number;
    bool is_past_end;
    bool is_showing;
};

int64_t
log_reading_attempt(const struct log_reading *reading); // that it is in; 0 unless that is this learner's
void log_reading_take(void *context, struct line line); // of a log_reading
