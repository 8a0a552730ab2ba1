#include "join.h"

#include <stdlib.h>
#include <string.h>

#define MARKER_START "[ffdl] attempt "
#define MARKER_LIMIT 512
#define LAST_LINE_LIMIT (2 * KIB) // as much as a tail holds

bool log_marker_parse(struct log_marker *marker, struct line line) {
    if (!line.is_start || !line.is_end || line.length < strlen(MARKER_START) || line.length > MARKER_LIMIT ||
        memcmp(line.text, MARKER_START, strlen(MARKER_START)) != 0)
        return false;
    autofree char *copy = text_copy_bytes(line.text, line.length);
    char *rest = copy + strlen(MARKER_START);
    const char *number = strsep(&rest, " "), *event = strsep(&rest, " "), *at = strsep(&rest, " ");
    char *time = strsep(&rest, " ");
    marker->is_start = text_equal(event, "started");
    marker->learner = 0;
    if (marker->is_start && text_ends_with(time, ":") && text_starts_with(rest, "learner ")) {
        strsep(&rest, " ");
        if (text_to_integer(strsep(&rest, " "), &marker->learner) && text_starts_with(rest, "of "))
            rest = NULL;
    }
    if ((!marker->is_start || marker->learner) && text_ends_with(time, ":"))
        time[strlen(time) - 1] = '\0';
    marker->time = time ? time_parse(time) : 0;
    return marker->time > 0 && (marker->is_start ? !rest : text_equal(event, "ended")) &&
           text_equal(at, "at") && text_to_integer(number, &marker->attempt) && marker->attempt > 0;
}

static struct log_segment *find_attempt(const struct log_cursor *cursor, int64_t attempt) {
    for (size_t i = cursor->segments.count; i-- > 0;)
        if (cursor->segments.items[i].attempt == attempt && !cursor->segments.items[i].is_foreign)
            return &cursor->segments.items[i];
    return NULL;
}

static struct log_segment *segment_of(struct log_cursor *cursor, struct log_marker start) {
    bool is_foreign = start.learner && start.learner != cursor->learner;
    for (size_t i = cursor->segments.count; i-- > 0;) {
        struct log_segment *known = &cursor->segments.items[i];
        if (known->attempt == start.attempt && known->start_time == start.time &&
            known->is_foreign == is_foreign)
            return known;
    }
    struct log_segment *segment = LIST_APPEND(cursor->segments);
    *segment = (struct log_segment){start.attempt, start.time, .is_foreign = is_foreign};
    return segment;
}

bool log_cursor_has_begun(const struct log_cursor *cursor, int64_t attempt) {
    return find_attempt(cursor, attempt) != NULL;
}

bool log_cursor_is_whole(const struct log_cursor *cursor, int64_t first_attempt, int64_t last_attempt) {
    for (int64_t attempt = last_attempt; attempt >= first_attempt && attempt > cursor->settled; attempt--) {
        const struct log_segment *segment = find_attempt(cursor, attempt);
        if (!segment || !segment->has_ended)
            return false;
    }
    return true;
}

static void show(struct log_cursor *cursor, struct line line, int64_t attempt, bool is_marker) {
    buffer_clear(&cursor->last_line);
    buffer_append(&cursor->last_line, line.text, LESSER(line.length, LAST_LINE_LIMIT));
    cursor->show(cursor->context, line, attempt, is_marker);
}

void log_cursor_end_attempt(struct log_cursor *cursor, int64_t attempt, struct line marker) {
    struct log_segment *segment =
        find_attempt(cursor, attempt) ?: segment_of(cursor, (struct log_marker){.attempt = attempt});
    if (!segment->has_ended)
        show(cursor, marker, attempt, true);
    segment->has_ended = true;
}

bool log_cursor_add_tail(struct log_cursor *cursor, int64_t attempt, const char *tail) {
    if (log_cursor_is_whole(cursor, attempt, attempt))
        return true;
    struct log_segment *segment =
        find_attempt(cursor, attempt) ?: segment_of(cursor, (struct log_marker){.attempt = attempt});
    autofree char *whole = text_format("\n%s%s", text_or(tail, ""), text_is_empty(tail) ? "" : "\n");
    autofree char *last = text_format("\n%s\n", buffer_text(&cursor->last_line));
    const char *overlap = NULL;
    for (const char *at = whole; segment->shown > 1 && (at = strstr(at, last)); at++)
        overlap = at;
    const char *rest = overlap ? overlap + strlen(last) : whole + 1;
    for (size_t length; *rest; rest += length + 1) {
        length = strcspn(rest, "\n");
        show(cursor, (struct line){rest, length, true, true}, attempt, false);
    }
    segment->has_ended = true;
    return overlap != NULL;
}

void log_cursor_clear(struct log_cursor *cursor) {
    free(cursor->segments.items);
    buffer_free(&cursor->last_line);
}

// A command may print an older log, its own or another job's, with the markers in it.
static bool is_own_marker(const struct log_reading *reading, const struct log_marker *marker) {
    if (!reading->has_segment)
        return marker->is_start;
    const struct log_segment *current = &reading->cursor->segments.items[reading->segment];
    bool is_recent = marker->time >= current->start_time;
    if (marker->is_start)
        return marker->attempt > current->attempt && (is_recent || reading->is_past_end);
    return marker->attempt == current->attempt && is_recent;
}

int64_t log_reading_attempt(const struct log_reading *reading) {
    const struct log_segment *segment =
        reading->has_segment ? &reading->cursor->segments.items[reading->segment] : NULL;
    return segment && !segment->is_foreign ? segment->attempt : 0;
}

void log_reading_take(void *context, struct line line) {
    struct log_reading *reading = context;
    struct log_cursor *cursor = reading->cursor;
    struct log_marker marker = {0};
    bool is_marker = log_marker_parse(&marker, line) && is_own_marker(reading, &marker);
    if (!reading->has_segment || (is_marker && marker.is_start)) {
        const struct log_segment *next = segment_of(cursor, is_marker ? marker : (struct log_marker){0});
        *reading = (struct log_reading){cursor, reading->last_attempt, true,
                                        (size_t)(next - cursor->segments.items)};
    }
    struct log_segment *segment = &cursor->segments.items[reading->segment];
    if (line.is_start) {
        bool is_wanted = !segment->is_foreign &&
                         (segment->attempt > cursor->settled || cursor->settled == 0) &&
                         (reading->last_attempt == 0 || segment->attempt <= reading->last_attempt);
        reading->number++;
        // Only a reading that came to the end marker in step may add what the agent says after it.
        reading->is_showing = is_wanted && reading->number > segment->shown &&
                              (!segment->has_ended || (reading->is_past_end && reading->is_showing));
    }
    reading->is_past_end |= is_marker && !marker.is_start;
    if (!reading->is_showing)
        return;
    show(cursor, line, segment->attempt, is_marker);
    segment->shown = line.is_end ? reading->number : segment->shown;
    segment->has_ended |= reading->is_past_end;
}
