// A text file, as the JSON lines, table, progress bars and output that a script may write.
#include <ffdl/metrics/formats.h>
#include <ffdl/metrics/series/thinned.h>

#include <stdlib.h>
#include <string.h>

static void check_series(struct recorder *recorder) {
    char *rest = NULL;
    for (char *line = recorder->series.data; (line = strtok_r(line, "\n", &rest)); line = NULL) {
        autojson *record = json_parse_text(line);
        if (json_integer_at(record, "v") != METRICS_SERIES_VERSION)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct bar_parser *parser;
    parser = parser ? parser : bar_parser_create();
    log_set_level("error");
    struct recorder recorder = {.now = 1};
    buffer_append_text(&recorder.series, "");
    struct bars bars = {0};
    struct printed printed = {0};
    autofree char *header = table_find_header(data, size);
    autobuffer line = {0};
    enum encoding encoding = encoding_of_bom(data, size);
    bool has_end = true;
    for (size_t at = 0; has_end;) {
        at += line_take(&line, &has_end, data + at, size - at, encoding);
        json_line_read(&recorder, "fuzz", line.data, !has_end);
        struct bar_line parsed = bar_parse(parser, &line);
        bars_note(&bars, &parsed);
        printed_note(&printed, &recorder, parser, &bars, &parsed, line.data);
        if (header && !table_is_header(line.data))
            table_row_read(&recorder, "fuzz", header, line.data);
        struct steps steps = bars_progress(&bars);
        if (steps.done < 0 || steps.done > steps.total || steps.total > STEP_LIMIT)
            abort();
    }
    printed_flush(&printed, &recorder);
    divergence_conclude(&recorder, true);
    CLEANUP(thinned_clear) struct metrics thinned = {0};
    FILE *series = fmemopen((void *)data, size, "r"); // training code can write in the series
    if (series) {
        thinned_read(&thinned, series, &(struct metrics){&(struct metric){"loss"}, 1}, INT64_MAX);
        fclose(series);
    }
    check_series(&recorder);
    if (recorder.summary.latest.count > REPORTED_METRICS_LIMIT)
        abort();
    recorder_clear(&recorder);
    return 0;
}
