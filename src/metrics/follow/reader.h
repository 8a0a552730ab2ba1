#pragma once

#include "files.h"

#include <ffdl/metrics/follow.h>
#include <ffdl/metrics/formats.h>

#define FORBIDDEN "the helper's user cannot read it; use the umask 022, or set runAsUser in spec.podTemplate"

// Bars and patterns follow the output separately, so that a slow pattern does not hold up progress.
enum source_kind { SOURCE_JSON_LINES, SOURCE_BARS, SOURCE_PATTERNS, SOURCE_EVENTS, SOURCE_TABLE };

// A file that is followed.
struct source {
    int64_t kind;
    char *path;
    char *run;           // of an event file
    int64_t offset;      // of the first byte that is not dealt with
    int64_t mark;        // a checksum of bytes before the offset, which tells a rewritten file; 0 if unknown
    bool is_skipping;    // within a line that is too long
    bool is_inherited;   // it was there when the attempt began
    bool is_copy;        // so far it has held nothing but what another has
    char *header;        // of a table
    int64_t lines;       // its rows before the offset,
    int64_t known_lines; // and those that were read before it was written again with more columns

    // Not saved: the file as it was when it was last read to its end, and whether it stayed so for a round.
    int64_t seen_size;
    int64_t seen_change;
    bool is_settled;
};

// A folder that is searched for event files and tables.
struct root {
    char *path;
    bool is_guessed; // nobody has named it for logs, so it may hold code, data and other runs
    int64_t next_search;
};

// What the progress that has been shown rests on.
struct shown_progress {
    int64_t source; // of the step, and that source's total
    int64_t total;
    int64_t earlier_steps; // of sources that counted something else
    int64_t share;         // the greatest, in parts of PACE_WHOLE
    int64_t share_total;   // what it is a share of; 0 while it is left out
};

// Where the main bar stood when the script last recorded a step in a file.
struct bar_at_record {
    int64_t records;
    int64_t bar; // from 1
    int64_t step;
    bool is_idle; // it was full, or stood there at the record before too
};

// Progress at a time, in parts of PACE_WHOLE.
struct pace_point {
    int64_t time;
    int64_t share;
};

struct pace {
    struct pace_point base, next_base, latest;
    bool is_stated;
};

struct metrics_reader {
    // Saved, with the recorder
    struct recorder recorder;
    LIST_OF(struct source) sources;
    struct texts windows; // of each pattern
    struct bars bars;
    struct shown_progress shown;
    struct bar_at_record bar_at_record;
    int64_t begin_time;
    struct pace pace;
    int64_t series_size;

    char *state_file;
    char *series_file;
    LIST_OF(struct pattern) patterns;
    struct bar_parser *bar_parser;
    struct printed printed;
    LIST_OF(struct root) roots;
    char *output_name;
    bool reads_bars, reads_printed;

    struct search search;
    struct root *searched; // by that search; NULL if none goes on
    int64_t entries_searched;
    int64_t guessing_deadline; // for a search that the command or the verdict waits for; otherwise 0
    size_t next_source;
    int64_t round_time;   // when this round through the sources began
    int64_t settled_time; // the same, of the last that left nothing unread
    bool is_behind;       // a source of this round has more to give
    bool has_changed;
    bool has_ended;
    bool has_succeeded;
};

// config.c
bool reader_configure(struct metrics_reader *reader, const struct metrics_options *options,
                      struct error *error);
struct source *reader_find_source(struct metrics_reader *reader, int64_t kind, const char *path);
struct source *reader_add_source(struct metrics_reader *reader, int64_t kind, const char *path);

// discovery.c
bool reader_search(struct metrics_reader *reader);      // true if more is due
void reader_search_anew(struct metrics_reader *reader); // every root at once, within a limit of time

// source.c
char *table_header_of(int file); // or NULL
void source_skip_to_end(struct source *source);
bool source_read(struct metrics_reader *reader, struct source *source); // true if it has more

// progress.c
void reader_update_progress(struct metrics_reader *reader);

// state.c
void reader_save(struct metrics_reader *reader);
void reader_measure_series(struct metrics_reader *reader);
