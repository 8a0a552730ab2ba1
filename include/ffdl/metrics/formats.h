// The parsers of each kind of source. None of them does I/O.
#pragma once

#include <ffdl/metrics/series/recorder.h>

#include <ffdl/base/bom.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// ---- Lines

// Copies the first line as UTF-8, without NULs or its \n or \r, and returns the number of bytes that it took.
size_t line_take(struct buffer *line, bool *has_end, const uint8_t *bytes, size_t length,
                 enum encoding encoding);
// Removes a terminal's colours and movements. Returns whether one of them moved the cursor up.
bool line_remove_controls(struct buffer *line);

// ---- JSON lines

// A line that may still grow is recorded only if it is whole. Returns whether the line is dealt with.
bool json_line_read(struct recorder *recorder, const char *path, const char *line, bool may_grow);
// The members of a JSON object or a Python dictionary that is the whole text. False if it is neither.
bool json_object_read(struct sample *sample, const char *text);

// ---- Tables, such as Lightning's metrics.csv

// It names a column of steps or epochs, and holds no number.
bool table_is_header(const char *line);
char *table_find_header(const uint8_t *start_of_file, size_t length); // NULL if it has none
bool table_has_a_loss(const char *header);                            // or an accuracy
void table_row_read(struct recorder *recorder, const char *path, const char *header, const char *row);

// ---- TensorBoard

#define EVENT_HEADER_SIZE 12
#define EVENT_FOOTER_SIZE 4

// The size of the whole record that starts with this header, or 0 if it is no header.
uint64_t event_record_size(const uint8_t header[EVENT_HEADER_SIZE]);
// `run` is the file's folder, relative to where the search began. Returns false for a damaged record.
bool event_record_read(struct recorder *recorder, const char *run, const uint8_t *record, size_t size);
bool event_read(struct recorder *recorder, const char *run, const uint8_t *event, size_t size);
uint32_t masked_crc32c(const uint8_t *bytes, size_t length);

// ---- Patterns of spec.metrics.regex

struct pattern {
    char *field; // for messages
    json_object *spec;
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

bool pattern_compile(struct pattern *empty_pattern, json_object *spec, size_t index, struct error *error);
// `window` holds the lines that the pattern has seen since its last match.
void pattern_read(const struct pattern *pattern, char **window, struct recorder *recorder, const char *line);
void pattern_clear(struct pattern *pattern);

// ---- Progress bars

// What one line of output says.
struct bar_line {
    struct steps epoch; // `Epoch i/n`, as printed
    int64_t lone_epoch; // 1 + the number in a bar's name, as in `Epoch 3:`; or 0
    struct steps bar;   // total is 0 if the line has no bar that could be training's
    int64_t elapsed;    // seconds
    int64_t remaining;
    bool is_nested; // drawn below another bar that is still open
    bool has_loss;  // beside its bar or its epoch, or in a Trainer's dictionary
    bool is_named_training;
    bool is_chore;      // its name is words that say nothing of training, and no value is beside it
    bool is_lightnings; // whose epochs count from 0
};

struct bar_parser;

struct bar_parser *bar_parser_create(void);
void bar_parser_free(struct bar_parser *parser);
struct bar_line bar_parse(struct bar_parser *parser, struct buffer *raw_line);
// Adds what the line of a bar shows as `name=1` or `name: 1`.
void bar_parse_values(struct bar_parser *parser, const char *line, struct sample *sample);

// What stays when one main bar follows another.
struct earlier_bars {
    int64_t steps;
    bool has_rounds;         // a bar has begun again, so nobody knows how many will come
    int64_t corrections;     // how often a main bar has turned out to be a preparation's
    int64_t displaced_total; // of the last such bar
    bool is_lightning;
};

// Which of the bars seen so far tell how far the whole run is.
struct bars {
    struct earlier_bars earlier;
    bool is_training;     // a loss or an epoch has come with the main bar
    bool is_labelled;     // its name or a nested bar speaks of training
    int64_t lone_epoch;   // of the main bar
    bool spans_epochs;    // it went on when that changed
    int64_t passed_epoch; // 1 + the i of an `Epoch i/n` that has come since it was drawn
    int64_t outer_elapsed;
    struct steps outer; // epochs, or the main bar
    struct steps inner; // the bar within the current outer step
    bool has_inner;     // otherwise inner.total is that of an earlier outer step
    bool counts_epochs;
    bool epochs_start_at_zero;
    bool inner_spans_epochs;
    int64_t earlier_inner_done; // where the inner bar stood when the epoch changed
    int64_t nested_total;       // of the last bar, if it was nested
    int64_t outer_seconds;      // how long the main bar takes in all
    struct steps other;         // the latest other bar
    int64_t other_elapsed;
    int64_t others_seconds; // taken by earlier such bars since the main bar was last drawn
    bool other_outlasts;    // but it has shown no loss, as the main bar has
    bool other_has_loss;
};

void bars_note(struct bars *bars, const struct bar_line *line); // the same line twice changes nothing
// The steps of all main bars so far. The total is where the latest will end.
struct steps bars_progress(const struct bars *bars);
bool bars_show_training(const struct bars *bars); // by its name, a loss, epochs, or beginning again
bool bars_span_the_run(const struct bars *bars);  // as far as can be told, that is the run's end too

// ---- Values that a framework prints of its own accord

struct printed {
    struct sample dictionary; // it waits for the bar that is drawn right after it, which has its step
    struct sample drawn;      // the latest of each value beside a bar
};

// `bars` has been given the line, of which bar_parse has made `parsed`.
void printed_note(struct printed *printed, struct recorder *recorder, struct bar_parser *parser,
                  const struct bars *bars, const struct bar_line *parsed, const char *line);
// Records what is held. A bar is drawn many times a second, and adds one sample for each call.
void printed_flush(struct printed *printed, struct recorder *recorder);
