#include <ffdl/metrics/series/recorder.h>

#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_NAME_LIMIT 128
#define FRESHNESS SECONDS(2)
#define WARNING_LIMIT 32
#define EXAMPLE_LIMIT 80

static const struct field shown_fields[] = {FIELD_OF(metric, TEXT, name), FIELD_OF(metric, TEXT, value)};
static const struct record_type shown_type = RECORD_TYPE(struct metric, shown_fields);

static const struct field summary_fields[] = {
    FIELD_OF(metrics_summary, INTEGER, step),
    FIELD_OF(metrics_summary, INTEGER, total_steps),
    FIELD_OF(metrics_summary, INTEGER, percent),
    FIELD_OF(metrics_summary, INTEGER, epoch_end),
    FIELD_OF(metrics_summary, INTEGER, latest_total),
    FIELD_OF(metrics_summary, INTEGER, latest_step),
    FIELD_OF(metrics_summary, INTEGER, pulse),
    FIELD_OF(metrics_summary, INTEGER, seconds_left),
    FIELD_OF(metrics_summary, INTEGER, last_time),
    FIELD_OF(metrics_summary, RECORDS, latest, &shown_type),
    FIELD_OF(metrics_summary, RECORDS, milestones, &shown_type),
    FIELD_OF(metrics_summary, RECORD, divergence, &divergence_type),
    FIELD_OF(metrics_summary, TEXTS, sound_metrics),
    FIELD_OF(metrics_summary, INTEGER, sound_time),
    FIELD_OF(metrics_summary, FLAG, is_doubted),
};
const struct record_type metrics_summary_type = RECORD_TYPE(struct metrics_summary, summary_fields);

bool is_telling_metric(const char *name) {
    return strcasestr(name, "loss") || strcasestr(name, "acc");
}

static int importance(const struct recorder *recorder, const char *name) {
    return text_equal(name, recorder->tracked) ? 2 : is_telling_metric(name);
}

// Names keep their slots, so that the status does not churn. Only a more important one takes another's.
static struct metric *slot_for(struct recorder *recorder, const char *name) {
    struct metrics_summary *summary = &recorder->summary;
    FOR_EACH (metric, summary->latest)
        if (text_equal(metric->name, name))
            return metric;
    if (summary->latest.count < REPORTED_METRICS_LIMIT)
        return LIST_APPEND(summary->latest);
    for (int lesser = 0; lesser < importance(recorder, name); lesser++)
        for (size_t i = summary->latest.count; i-- > 0;)
            if (importance(recorder, summary->latest.items[i].name) == lesser)
                return &summary->latest.items[i];
    return NULL;
}

static void note_latest(struct recorder *recorder, const char *whole_name, json_object *value) {
    if (recorder->shown.count > 0 && !texts_contain(&recorder->shown, whole_name) &&
        !text_equal(whole_name, recorder->tracked))
        return;
    autofree char *name = text_printable(whole_name, strlen(whole_name), SHOWN_NAME_LIMIT);
    struct metric *metric = slot_for(recorder, name);
    if (!metric)
        return;
    text_replace(&metric->name, name);
    text_replace(&metric->value, json_object_get_string(value));
}

// A sweep stops trials by these. So a bar's guesses make none, nor does a loss that may be a NaN logged as 0.
static void note_milestones(struct recorder *recorder, const struct sample *sample) {
    if (sample->origin == SAMPLE_DRAWN || divergence_is_pending(recorder))
        return;
    json_object *value = recorder->tracked ? json_member(sample->values, recorder->tracked) : NULL;
    int64_t latest_step = recorder->stated.done > 0 ? recorder->stated.done : recorder->logged_step;
    int64_t step = sample->has_step ? sample->steps.done : latest_step;
    struct metrics *reached = &recorder->summary.milestones;
    while (value && reached->count < recorder->milestone_steps.count &&
           recorder->milestone_steps.items[reached->count] <= step) {
        char *name = text_format("%" PRId64, recorder->milestone_steps.items[reached->count]);
        *LIST_APPEND(*reached) = (struct metric){name, text_copy(json_object_get_string(value))};
    }
}

static json_object *new_line(const struct recorder *recorder, int64_t time) {
    return JSON_OBJECT({"v", json_integer(METRICS_SERIES_VERSION)},
                       {"attempt", json_integer(recorder->attempt)},
                       {"time", json_text(time_format_micro(time ? time : recorder->now).text)});
}

static void append_line(struct recorder *recorder, json_object *line) {
    buffer_append_text(&recorder->series, json_render(line));
    buffer_append_text(&recorder->series, "\n");
}

void recorder_add(struct recorder *recorder, const struct sample *sample) {
    if (sample->values)
        suppliers_sift(recorder, sample);
    if (sample->values ? json_object_object_length(sample->values) == 0
                       : !sample->has_step && sample->steps.total == 0)
        return;
    recorder->summary.last_time = recorder->now;
    if (sample->values) {
        json_object_object_foreach (sample->values, name, value)
            note_latest(recorder, name, value);
        divergence_note(recorder, sample);
    }
    note_milestones(recorder, sample);
    autojson *line = new_line(recorder, sample->time);
    json_set_member(line, "source", json_text(sample->source));
    json_set_member(line, "step", sample->has_step ? json_integer(sample->steps.done) : NULL);
    json_set_member(line, "totalSteps", sample->steps.total ? json_integer(sample->steps.total) : NULL);
    json_set_member(line, "labels", json_object_get(sample->labels));
    json_set_member(line, "values",
                    sample->values ? json_object_get(sample->values) : json_object_new_object());
    append_line(recorder, line);
}

// Processes that share a file may be a step apart, and a run may go back to a checkpoint. Neither is an
// epoch.
static void note_round(struct stated_rounds *rounds, const struct sample *sample) {
    if (!rounds->lead && sample->values)
        rounds->lead = text_copy(lh_entry_k(lh_table_head(json_object_get_object(sample->values))));
    if (!rounds->lead || !json_member(sample->values, rounds->lead))
        return;
    if (2 * sample->steps.done <= rounds->lead_step && rounds->lead_step - sample->steps.done > 1)
        rounds->earlier_steps = LESSER(rounds->earlier_steps + rounds->lead_step, STEP_LIMIT);
    rounds->lead_step = sample->steps.done;
}

void recorder_add_logged(struct recorder *recorder, const struct sample *sample) {
    if (sample->steps.done <= STEP_LIMIT)
        recorder->logged_step = GREATER(recorder->logged_step, sample->steps.done);
    if (!sample->time || recorder->now - sample->time <= FRESHNESS)
        recorder->fresh_step = recorder->logged_step;
    recorder->logged_count += recorder->logged_step > 0;
    recorder_add(recorder, sample);
}

void recorder_add_stated(struct recorder *recorder, const struct sample *sample) {
    if (sample->has_step) {
        note_round(&recorder->rounds, sample);
        recorder->stated.done = sample->steps.done;
    }
    if (sample->steps.total > 0)
        recorder->stated.total = sample->steps.total;
    recorder_add(recorder, sample);
}

void recorder_warn(struct recorder *recorder, const char *subject, const char *cause, const char *example) {
    if (recorder->warned.count >= WARNING_LIMIT)
        return;
    autofree char *raw = text_format("%s: %s", subject, cause);
    autofree char *warning = text_printable(raw, strlen(raw), KIB);
    if (texts_contain(&recorder->warned, warning))
        return;
    texts_append(&recorder->warned, warning);
    log_warning("metrics are incomplete", "cause", warning);
    autofree char *start = example ? text_printable(example, strlen(example), EXAMPLE_LIMIT) : NULL;
    autojson *line = new_line(recorder, 0);
    json_set_member(line, "warning", json_text(warning));
    json_set_member(line, "example", json_text(start));
    append_line(recorder, line);
}

void recorder_clear(struct recorder *recorder) {
    record_clear(&metrics_summary_type, &recorder->summary);
    texts_free(&recorder->shown);
    free(recorder->tracked);
    free(recorder->milestone_steps.items);
    FOR_EACH (vital, recorder->vitals)
        record_clear(&vital_type, vital);
    free(recorder->vitals.items);
    FOR_EACH (supplier, recorder->suppliers)
        record_clear(&supplier_type, supplier);
    free(recorder->suppliers.items);
    free(recorder->rounds.lead);
    texts_free(&recorder->warned);
    buffer_free(&recorder->series);
}
