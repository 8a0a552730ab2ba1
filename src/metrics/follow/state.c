// The series, and the state that lets another process go on with it.
// The series is written first, and the state records its size. What a crash leaves beyond that size is cut
// off and read again, so each record is in the series once.
#include "reader.h"

#include <ffdl/metrics/series/thinned.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERIES_LIMIT ((int64_t)1 << 30)
#define UNWRITTEN_LIMIT (4 * MIB)
#define STATE_LIMIT (16 * MIB)

static const struct field source_fields[] = {
    FIELD_OF(source, INTEGER, kind),  FIELD_OF(source, TEXT, path),
    FIELD_OF(source, TEXT, run),      FIELD_OF(source, INTEGER, offset),
    FIELD_OF(source, INTEGER, mark),  FIELD_OF(source, FLAG, is_skipping),
    FIELD_OF(source, INTEGER, lines), FIELD_OF(source, INTEGER, known_lines),
    FIELD_OF(source, TEXT, header),   FIELD_OF(source, FLAG, is_inherited),
    FIELD_OF(source, FLAG, is_copy),
};
static const struct record_type file_type = RECORD_TYPE(struct source, source_fields);

#define SAVED(...) FIELD_OF(metrics_reader, __VA_ARGS__)
#define RECORDED(kind, member, ...) \
    { "tally." #member, FIELD_##kind, offsetof(struct metrics_reader, recorder.member), __VA_ARGS__ }
static const struct field state_fields[] = {
    RECORDED(INTEGER, attempt),
    RECORDED(RECORD, summary, &metrics_summary_type),
    RECORDED(INTEGER, stated.done),
    RECORDED(INTEGER, stated.total),
    RECORDED(TEXT, rounds.lead),
    RECORDED(INTEGER, rounds.lead_step),
    RECORDED(INTEGER, rounds.earlier_steps),
    RECORDED(INTEGER, logged_step),
    RECORDED(INTEGER, fresh_step),
    RECORDED(INTEGER, logged_count),
    RECORDED(TEXTS, warned),
    SAVED(RECORDS, sources, &file_type),
    SAVED(TEXTS, windows),
    SAVED(INTEGER, series_size),
    SAVED(INTEGER, bars.earlier.steps),
    SAVED(FLAG, bars.earlier.has_rounds),
    SAVED(INTEGER, bars.earlier.corrections),
    SAVED(INTEGER, bars.earlier.displaced_total),
    SAVED(FLAG, bars.earlier.is_lightning),
    SAVED(FLAG, bars.is_training),
    SAVED(FLAG, bars.is_labelled),
    SAVED(INTEGER, bars.lone_epoch),
    SAVED(FLAG, bars.spans_epochs),
    SAVED(INTEGER, bars.outer.done),
    SAVED(INTEGER, bars.outer.total),
    SAVED(INTEGER, bars.inner.done),
    SAVED(INTEGER, bars.inner.total),
    SAVED(FLAG, bars.has_inner),
    SAVED(FLAG, bars.counts_epochs),
    SAVED(FLAG, bars.epochs_start_at_zero),
    SAVED(FLAG, bars.inner_spans_epochs),
    SAVED(INTEGER, bars.earlier_inner_done),
    SAVED(INTEGER, bars.nested_total),
    SAVED(INTEGER, bars.outer_seconds),
    SAVED(INTEGER, pace.base.time),
    SAVED(INTEGER, pace.base.share),
    SAVED(INTEGER, pace.next_base.time),
    SAVED(INTEGER, pace.next_base.share),
    SAVED(INTEGER, pace.latest.time),
    SAVED(INTEGER, pace.latest.share),
    SAVED(FLAG, pace.is_stated),
    SAVED(INTEGER, bar_at_record.records),
    SAVED(INTEGER, bar_at_record.bar),
    SAVED(INTEGER, bar_at_record.step),
    SAVED(FLAG, bar_at_record.is_idle),
    SAVED(INTEGER, shown.source),
    SAVED(INTEGER, shown.total),
    SAVED(INTEGER, shown.earlier_steps),
    SAVED(INTEGER, shown.share_total),
    SAVED(INTEGER, shown.share),
    SAVED(INTEGER, begin_time),
    RECORDED(RECORDS, vitals, &vital_type),
    RECORDED(RECORDS, suppliers, &supplier_type),
};
static const struct record_type state_type = RECORD_TYPE(struct metrics_reader, state_fields);

void reader_measure_series(struct metrics_reader *reader) {
    autoclose int file = open_regular_file(reader->series_file, O_RDONLY);
    struct stat found;
    reader->series_size = file >= 0 && fstat(file, &found) == 0 ? found.st_size : 0;
}

void metrics_thin(const struct metrics_reader *reader, struct metrics *empty, int64_t patience) {
    int file = open_regular_file(reader->series_file, O_RDONLY);
    FILE *series = file < 0 ? NULL : fdopen(file, "r");
    if (!series) {
        close_descriptor(&file);
        return;
    }
    thinned_read(empty, series, &reader->recorder.summary.latest, time_monotonic() + patience);
    fclose(series);
}

// The file is opened each time, because scripts empty $LOG_DIR. Sets errno.
static bool append_series(struct metrics_reader *reader) {
    struct buffer *lines = &reader->recorder.series;
    autoclose int file = open_regular_file(reader->series_file, O_WRONLY | O_APPEND | O_CREAT);
    struct stat found;
    if (file < 0 || fstat(file, &found) != 0)
        return false;
    if (found.st_size >= SERIES_LIMIT) {
        buffer_clear(lines);
        recorder_warn(&reader->recorder, reader->series_file, "the series ends here, at its limit of 1 GiB",
                      NULL);
    }
    if (!file_write_all(file, lines->data, lines->length)) {
        int cause = errno;
        if (ftruncate(file, found.st_size) == 0)
            errno = cause;
        return false;
    }
    reader->series_size = found.st_size + (int64_t)lines->length;
    buffer_free(lines);
    return true;
}

void reader_save(struct metrics_reader *reader) {
    struct recorder *recorder = &reader->recorder;
    reader->has_changed |= recorder->series.length > 0;
    if (recorder->series.length > 0 && !append_series(reader)) {
        autofree char *cause = text_format("cannot be written for now: %s", strerror(errno));
        if (recorder->series.length > UNWRITTEN_LIMIT) {
            buffer_free(&recorder->series);
            recorder_warn(recorder, reader->series_file, "records were lost while it could not be written",
                          NULL);
        }
        recorder_warn(recorder, reader->series_file, cause, NULL);
        return;
    }
    if (!reader->has_changed)
        return;
    autojson *state = record_write(&state_type, reader);
    struct error error;
    reader->has_changed = !json_save(reader->state_file, state, &error);
    if (reader->has_changed)
        recorder_warn(recorder, "the readers' place cannot be saved", error.message, NULL);
}

bool metrics_resume(struct metrics_reader *reader) {
    struct error ignored;
    autojson *state = json_load_saved(reader->state_file, STATE_LIMIT, &ignored);
    if (!state || json_integer_at(state, "tally.attempt") != reader->recorder.attempt)
        return false;
    record_read(&state_type, reader, state);
    while (reader->windows.count < reader->patterns.count)
        texts_append(&reader->windows, "");

    autoclose int file = open_regular_file(reader->series_file, O_WRONLY);
    struct stat found;
    if (file >= 0 && fstat(file, &found) == 0 && found.st_size > reader->series_size &&
        ftruncate(file, reader->series_size) != 0)
        recorder_warn(&reader->recorder, reader->series_file, "its last records may be repeated", NULL);
    return true;
}
