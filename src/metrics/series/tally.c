#include <ffdl/metrics/series/tally.h>

#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_NAME_LIMIT 128
#define WARNING_LIMIT 32
#define EXAMPLE_LIMIT 80

static const struct field shown_fields[] = {FIELD_OF(metric, TEXT, name), FIELD_OF(metric, TEXT, value)};
static const struct record_type shown_type = RECORD_TYPE(struct metric, shown_fields);

static const struct field summary_fields[] = {
    FIELD_OF(metrics_summary, INTEGER, step),
    FIELD_OF(metrics_summary, INTEGER, total_steps),
    FIELD_OF(metrics_summary, INTEGER, seconds_left),
    FIELD_OF(metrics_summary, INTEGER, last_time),
    FIELD_OF(metrics_summary, RECORDS, latest, &shown_type),
    FIELD_OF(metrics_summary, RECORDS, milestones, &shown_type),
};
const struct record_type metrics_summary_type = RECORD_TYPE(struct metrics_summary, summary_fields);

static int importance(const struct tally *tally, const char *name) {
    return text_equal(name, tally->tracked) ? 2 : strcasestr(name, "loss") || strcasestr(name, "acc");
}

// Names keep their places, so that the status does not churn. Only a more important one takes another's.
static struct metric *place_for(struct tally *tally, const char *name) {
    struct metrics_summary *summary = &tally->summary;
    FOR_EACH (metric, summary->latest)
        if (text_equal(metric->name, name))
            return metric;
    if (summary->latest.count < REPORTED_METRICS_LIMIT)
        return LIST_APPEND(summary->latest);
    for (int lesser = 0; lesser < importance(tally, name); lesser++)
        for (size_t i = summary->latest.count; i-- > 0;)
            if (importance(tally, summary->latest.items[i].name) == lesser)
                return &summary->latest.items[i];
    return NULL;
}

static void note_latest(struct tally *tally, const char *whole_name, json_object *value) {
    if (tally->shown.count > 0 && !texts_contain(&tally->shown, whole_name) &&
        !text_equal(whole_name, tally->tracked))
        return;
    autofree char *name = text_printable(whole_name, strlen(whole_name), SHOWN_NAME_LIMIT);
    struct metric *metric = place_for(tally, name);
    if (!metric)
        return;
    text_replace(&metric->name, name);
    text_replace(&metric->value, json_object_get_string(value));
}

static void note_milestones(struct tally *tally, const struct sample *sample) {
    json_object *value = tally->tracked ? json_member(sample->values, tally->tracked) : NULL;
    int64_t latest_step = tally->stated.done > 0 ? tally->stated.done : tally->logged_step;
    int64_t step = sample->has_step ? sample->steps.done : latest_step;
    struct metrics *reached = &tally->summary.milestones;
    while (value && reached->count < tally->milestone_steps.count &&
           tally->milestone_steps.items[reached->count] <= step) {
        char *name = text_format("%" PRId64, tally->milestone_steps.items[reached->count]);
        *LIST_APPEND(*reached) = (struct metric){name, text_copy(json_object_get_string(value))};
    }
}

static json_object *new_line(const struct tally *tally, int64_t time) {
    return JSON_OBJECT({"v", json_integer(METRICS_SERIES_VERSION)}, {"attempt", json_integer(tally->attempt)},
                       {"time", json_text(time_format_micro(time ? time : tally->now).text)});
}

static void append_line(struct tally *tally, json_object *line) {
    buffer_append_text(&tally->series, json_render(line));
    buffer_append_text(&tally->series, "\n");
}

void tally_record(struct tally *tally, const struct sample *sample) {
    if (!sample->values && !sample->has_step && sample->steps.total == 0)
        return;
    tally->summary.last_time = tally->now;
    if (sample->values) {
        json_object_object_foreach (sample->values, name, value)
            note_latest(tally, name, value);
    }
    note_milestones(tally, sample);
    autojson *line = new_line(tally, sample->time);
    json_set_member(line, "source", json_text(sample->source));
    json_set_member(line, "step", sample->has_step ? json_integer(sample->steps.done) : NULL);
    json_set_member(line, "totalSteps", sample->steps.total ? json_integer(sample->steps.total) : NULL);
    json_set_member(line, "labels", json_object_get(sample->labels));
    json_set_member(line, "values",
                    sample->values ? json_object_get(sample->values) : json_object_new_object());
    append_line(tally, line);
}

void tally_record_stated(struct tally *tally, const struct sample *sample) {
    if (sample->has_step)
        tally->stated.done = sample->steps.done;
    if (sample->steps.total > 0)
        tally->stated.total = sample->steps.total;
    tally_record(tally, sample);
}

void tally_warn(struct tally *tally, const char *subject, const char *cause, const char *example) {
    if (tally->warned.count >= WARNING_LIMIT)
        return;
    autofree char *raw = text_format("%s: %s", subject, cause);
    autofree char *warning = text_printable(raw, strlen(raw), KIB);
    if (texts_contain(&tally->warned, warning))
        return;
    texts_append(&tally->warned, warning);
    log_warning("metrics are incomplete", "cause", warning);
    autofree char *start = example ? text_printable(example, strlen(example), EXAMPLE_LIMIT) : NULL;
    autojson *line = new_line(tally, 0);
    json_set_member(line, "warning", json_text(warning));
    json_set_member(line, "example", json_text(start));
    append_line(tally, line);
}

void tally_clear(struct tally *tally) {
    record_clear(&metrics_summary_type, &tally->summary);
    texts_free(&tally->shown);
    free(tally->tracked);
    free(tally->milestone_steps.items);
    texts_free(&tally->warned);
    buffer_free(&tally->series);
}
