// What the plugin reads: a pod's export stream, logs, series, ignore files, addresses and command lines.
#include "plugin/logs/join.h"
#include "plugin/logs/stamps.h"
#include "plugin/metrics/series.h"
#include "plugin/submit/submission.h"
#include "require.h"

#include <ffdl/base/core/ignore.h>
#include <ffdl/export.h>
#include <ffdl/plugin/output.h>

#include <stdlib.h>
#include <string.h>

static void count_line(void *context, struct line line, int64_t attempt, bool is_marker) {
    (void)attempt, (void)is_marker;
    *(size_t *)context += line.length + 1;
}

// A second reading of the same log must add nothing.
static void read_log(const char *text, size_t size) {
    size_t shown[2] = {0};
    struct log_cursor cursor = {count_line};
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        cursor.context = &shown[i];
        struct lines lines = {log_reading_take, &(struct log_reading){&cursor}};
        lines_feed(&lines, text, size);
        lines_finish(&lines);
    }
    if (shown[1] > 0)
        abort();
    log_cursor_add_tail(&cursor, 1, text);
    log_cursor_clear(&cursor);
    autobuffer harmless = {0};
    text_for_terminal(&harmless, text, size);
    if (strstr(buffer_text(&harmless), "\033]"))
        abort();
}

struct stamped_reading {
    struct log_stamps stamps;
    size_t lines, new_lines;
    bool was_set_back;
};

static void take_stamped(void *context, struct line line) {
    struct stamped_reading *reading = context;
    struct line rest = line;
    int64_t time_before = reading->stamps.current.time;
    bool has_stamp = line_has_stamp(line.text, line.length),
         is_new = log_stamps_take(&reading->stamps, &rest);
    REQUIRE(rest.length <= line.length && rest.text + rest.length == line.text + line.length);
    REQUIRE(has_stamp ? rest.text[-1] == ' ' : is_new && rest.text == line.text);
    reading->lines += has_stamp;
    reading->new_lines += has_stamp && is_new;
    reading->was_set_back |= reading->stamps.current.time < time_before;
}

// Each line is new once. Only a clock that was set back can make it seem new again.
static void read_stamps(const char *text, size_t size) {
    struct stamped_reading reading = {0};
    for (size_t readings = 1; readings <= 2; readings++) {
        struct lines lines = {take_stamped, &reading};
        lines_feed(&lines, text, size);
        lines_finish(&lines);
        REQUIRE(reading.new_lines * readings == reading.lines || (readings == 2 && reading.was_set_back));
        log_stamps_rewind(&reading.stamps);
    }
}

static void read_as_utf8(const char *text, size_t size) {
    autofree char *valid = text_valid_utf8(text, size);
    autofree char *again = text_valid_utf8(valid, strlen(valid));
    autofree char *cell = text_for_cell(valid);
    REQUIRE(text_equal(valid, again) && !strpbrk(cell, "\n\r\033"));
}

static void read_series(const char *text, size_t size) {
    struct series_set set = {0};
    struct lines lines = {series_take_line, &set};
    lines_feed(&lines, text, size);
    lines_reset(&lines);
    series_finish(&set);
    FOR_EACH (series, set.series) {
        autobuffer picture = {0};
        series_thin(series, 6);
        series_plot(&picture, series, (struct plot_size){40, 5, true});
        series_sparkline(&picture, series, 3, true);
    }
    series_set_clear(&set);
}

static void read_command_line(char *text) {
    static const struct command command = {"submit", .takes_trailing = true, .flags = {job_flags}};
    char *words[16] = {"submit"};
    int count = 1;
    while (text && count < (int)COUNT_OF(words))
        words[count++] = strsep(&text, " ");
    CLEANUP(invocation_clear) struct invocation invocation = {0};
    autojson *spec = JSON_OBJECT({NULL, NULL});
    struct error error;
    if (command_line_parse(&invocation, (const struct command *[]){&command, NULL}, count, words, &error))
        job_flags_apply(spec, &invocation, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    autofree char *text = text_copy_bytes(data, size);
    struct error error;
    struct export_decoder decoder = {&(struct export_sink){0}};
    export_decode(&decoder, text, size, &error);
    export_decoder_clear(&decoder);
    struct ignore_rules rules = {0};
    ignore_rules_add(&rules, "a/", text, size, &error);
    ignore_rules_judge(&rules, "a/b/b/c.txt", false);
    ignore_rules_cut(&rules, 0);
    read_log(text, size);
    read_stamps(text, size);
    read_as_utf8(text, size);
    read_series(text, size);
    read_command_line(text);
    return 0;
}
