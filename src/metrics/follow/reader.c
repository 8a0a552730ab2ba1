// Gives each source its turn.
#include "reader.h"

#include <stdlib.h>
#include <string.h>

#define READ_MILLISECONDS 100

struct metrics_reader *metrics_open(const struct metrics_options *options, struct error *error) {
    struct metrics_reader *reader = allocate(sizeof *reader);
    reader->recorder.attempt = options->attempt;
    reader->state_file = text_copy(options->state_file);
    reader->bar_parser = bar_parser_create();
    if (reader_configure(reader, options, error))
        return reader;
    metrics_close(reader);
    return NULL;
}

void metrics_close(struct metrics_reader *reader) {
    if (!reader)
        return;
    FOR_EACH (source, reader->sources) {
        free(source->path);
        free(source->run);
        free(source->header);
    }
    FOR_EACH (pattern, reader->patterns)
        pattern_clear(pattern);
    free(reader->sources.items);
    free(reader->patterns.items);
    recorder_clear(&reader->recorder);
    texts_free(&reader->windows);
    FOR_EACH (root, reader->roots)
        free(root->path);
    free(reader->roots.items);
    free(reader->output_name);
    search_stop(&reader->search);
    bar_parser_free(reader->bar_parser);
    free(reader->state_file);
    free(reader->series_file);
    free(reader);
}

bool metrics_check(const char *spec, struct error *error) {
    struct metrics_reader *reader = metrics_open(&(struct metrics_options){.spec = spec}, error);
    bool is_valid = reader != NULL;
    metrics_close(reader);
    return is_valid;
}

void metrics_begin(struct metrics_reader *reader) {
    reader->recorder.now = reader->begin_time = time_now();
    reader_search_anew(reader);
    while (reader_search(reader))
        continue;
    reader_search_anew(reader);
    reader->guessing_deadline = 0;
    FOR_EACH (source, reader->sources)
        source_skip_to_end(source);
    reader_measure_series(reader);
    reader->has_changed = true;
    reader_save(reader);
}

void metrics_end(struct metrics_reader *reader) {
    reader_search_anew(reader);
    reader->next_source = 0;
    reader->has_ended = true;
}

// Returns whether the round is unfinished, or left a source behind.
static bool read_sources(struct metrics_reader *reader) {
    int64_t deadline = time_monotonic() + READ_MILLISECONDS;
    if (reader->next_source == 0) {
        reader->is_behind = false;
        reader->round_time = reader->recorder.now;
    }
    while (reader->next_source < reader->sources.count) {
        struct source *source = &reader->sources.items[reader->next_source++];
        reader->is_behind |= source->kind != SOURCE_BARS && source_read(reader, source);
        if (time_monotonic() > deadline && reader->next_source < reader->sources.count)
            return true;
    }
    // Last, so that a value which is both logged and printed is found in its file first.
    FOR_EACH (source, reader->sources)
        reader->is_behind |= source->kind == SOURCE_BARS && source_read(reader, source);
    reader->next_source = 0;
    return reader->is_behind;
}

bool metrics_read(struct metrics_reader *reader, int64_t now) {
    reader->recorder.now = now;
    bool is_searching = reader_search(reader);
    bool has_more = read_sources(reader);
    if (!has_more) {
        divergence_settle(&reader->recorder, reader->settled_time);
        reader->settled_time = reader->round_time;
    }
    reader_update_progress(reader);
    reader_save(reader);
    return is_searching || has_more;
}

void metrics_conclude(struct metrics_reader *reader, bool has_succeeded) {
    divergence_conclude(&reader->recorder, has_succeeded);
    reader->has_succeeded = has_succeeded;
    reader_update_progress(reader);
    reader->has_changed = true;
    reader_save(reader);
}

void metrics_warn(struct metrics_reader *reader, const char *subject, const char *cause) {
    recorder_warn(&reader->recorder, subject, cause, NULL);
}

const struct metrics_summary *metrics_summary(const struct metrics_reader *reader) {
    return &reader->recorder.summary;
}
