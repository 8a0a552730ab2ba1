// Reading a report, which comes from a pod that users control.
#include <ffdl/protocol/report.h>

#include <stdlib.h>
#include <string.h>

#define NAME_LIMIT 128
#define MESSAGE_LIMIT KIB
#define PUBLIC_KEY_LIMIT KIB
#define NUMBER_LIMIT ((int64_t)1 << 50)  // so that a sum, or a product with 1000, cannot overflow
#define TIME_LIMIT SECONDS(253402300799) // the end of the year 9999, past which the API server takes no time

static void bound_text(char **text, size_t limit) {
    autofree char *raw = *text;
    *text = raw ? text_printable(raw, strlen(raw), limit) : NULL;
}

static void bound_numbers(const struct record_type *type, void *record) {
    for (size_t i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        void *slot = (char *)record + field->offset;
        if (field->kind == FIELD_INTEGER)
            *(int64_t *)slot = GREATER(0, LESSER(*(int64_t *)slot, NUMBER_LIMIT));
        else if (field->kind == FIELD_RECORD)
            bound_numbers(field->of, slot);
    }
}

static void bound_metrics(struct metrics *metrics, size_t limit, size_t value_limit) {
    size_t kept = 0;
    FOR_EACH (metric, *metrics) {
        text_bound_line(&metric->name, NAME_LIMIT);
        text_bound_line(&metric->value, value_limit);
        if (kept < limit && !text_is_empty(metric->name)) {
            metrics->items[kept++] = *metric;
        } else {
            free(metric->name);
            free(metric->value);
        }
    }
    metrics->count = kept;
}

static bool is_commit(const char *text) {
    size_t length = strspn(text_or(text, ""), "0123456789abcdef");
    return (length == 40 || length == 64) && !text[length];
}

static void bound_pins(struct pins *pins) {
    size_t kept = 0;
    FOR_EACH (pin, *pins) {
        text_bound_line(&pin->input, NAME_LIMIT);
        if (kept < PIN_LIMIT && !text_is_empty(pin->input) && is_commit(pin->commit))
            pins->items[kept++] = *pin;
        else
            record_clear(&pin_type, pin);
    }
    pins->count = kept;
}

// A reason becomes that of a condition and an Event, and a label of a metric, so only known ones pass.
static void bound_trouble(struct trouble *trouble) {
    static char *reasons[] = {
        "",
        REASON_LOAD_FAILED,
        REASON_RESULTS_UNWRITABLE,
        REASON_STORE_FAILED,
        REASON_STORE_UNAVAILABLE,
        REASON_PEER_UNRESOLVED,
        REASON_DATA_CHANGED,
    };
    text_bound_line(&trouble->message, MESSAGE_LIMIT);
    if (!texts_contain(&(struct texts){reasons, COUNT_OF(reasons)}, trouble->reason))
        text_replace(&trouble->reason, REASON_HELPER_FAILED);
}

static bool is_known_warning(const char *reason) {
    static char *reasons[] = {REASON_CHECKPOINT_BEHIND,    REASON_CHECKPOINT_LOST,
                              REASON_CHECKPOINT_ELSEWHERE, REASON_RESULTS_CONFLICT,
                              REASON_RESULTS_INCOMPLETE,   REASON_UNKILLABLE_PROCESS,
                              REASON_HELPER_THROTTLED,     REASON_ERROR_IGNORED};
    return texts_contain(&(struct texts){reasons, COUNT_OF(reasons)}, reason);
}

// Leaves one for each known reason.
static void bound_warnings(struct job_warnings *warnings) {
    struct job_warnings kept = {0};
    FOR_EACH (warning, *warnings) {
        text_bound_line(&warning->message, MESSAGE_LIMIT);
        if (is_known_warning(warning->reason))
            warnings_set(&kept, warning->reason, text_or(warning->message, ""));
    }
    warnings_clear(warnings);
    *warnings = kept;
}

void place_bound(struct place *place) {
    text_bound_line(&place->function, NAME_LIMIT / 2);
    text_bound_line(&place->location, NAME_LIMIT);
    text_bound_line(&place->first_rank, NAME_LIMIT / 4);
}

bool place_equal(const struct place *a, const struct place *b) {
    return a->is_waiting == b->is_waiting && text_equal(a->function, b->function) &&
           text_equal(a->location, b->location);
}

static void bound_places(struct places *places) {
    while (places->count > PLACE_LIMIT)
        record_clear(&place_type, &places->items[--places->count]);
    FOR_EACH (place, *places) {
        place_bound(place);
        place->ranks = GREATER(1, LESSER(place->ranks, INT16_MAX));
    }
}

bool report_parse(struct report *empty_report, const char *text, size_t length, struct error *error) {
    if (length > SYNC_REPLY_LIMIT)
        return error_set(error, "the report has %zu bytes, over the limit of %zu", length, SYNC_REPLY_LIMIT);
    autojson *json = json_parse(text, length, error);
    if (!json)
        return error_wrap(error, "cannot read the report");
    if (json_integer_at(json, "version") < 1 || text_is_empty(json_text_at(json, "podUID")))
        return error_set(error, "the reply is not a helper's report: it lacks a version or a podUID");

    struct report *report = empty_report;
    record_read(&report_type, report, json);
    bound_numbers(&report_type, report);
    report->ending.exit_code = LESSER(report->ending.exit_code, UINT8_MAX);
    report->ending.signal = LESSER(report->ending.signal, INT8_MAX);
    report->files = LESSER(report->files, HOLDS_RESULTS);
    report->checkpoint.time = LESSER(report->checkpoint.time, TIME_LIMIT);
    text_bound_line(&report->pod_uid, NAME_LIMIT);
    text_bound_line(&report->revision, NAME_LIMIT);
    text_bound_line(&report->defect, NAME_LIMIT);
    text_bound_line(&report->prepared, NAME_LIMIT);
    text_bound_line(&report->public_key, PUBLIC_KEY_LIMIT);
    text_bound_line(&report->transfer.what, MESSAGE_LIMIT);
    bound_text(&report->ending.log_tail, LOG_TAIL_LIMIT);
    bound_text(&report->ending.errors, ERRORS_LIMIT);
    bound_trouble(&report->trouble);
    bound_warnings(&report->warnings);
    bound_metrics(&report->metrics, REPORTED_METRICS_LIMIT, NAME_LIMIT);
    bound_metrics(&report->milestones, MILESTONE_LIMIT, NAME_LIMIT);
    bound_metrics(&report->series, THINNED_SERIES_LIMIT, THINNED_TEXT_LIMIT);
    text_bound_line(&report->divergence.metric, NAME_LIMIT);
    text_bound_line(&report->divergence.value, NAME_LIMIT);
    bound_pins(&report->pins);
    bound_places(&report->stacks.places);
    return true;
}
