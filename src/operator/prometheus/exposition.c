#include <ffdl/operator/prometheus/exposition.h>

#include <inttypes.h>
#include <math.h>
#include <uthash.h>

#define LABEL_VALUE_LIMIT 253

struct series {
    UT_hash_handle hh;
    double value;
    char labels[];
};

static void append_label(struct buffer *labels, const char *name, const char *value) {
    autofree char *printable = text_printable(value, strlen(value), LABEL_VALUE_LIMIT);
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    for (const char *at = printable; *at; at++) {
        if (strchr("\\\"\n", *at))
            buffer_append_text(labels, "\\");
        buffer_append(labels, *at == '\n' ? "n" : at, 1);
    }
    buffer_append_text(labels, "\"");
}

static struct series *find_series(struct family *family, const char *const *values, bool may_add) {
    autobuffer labels = {0};
    for (size_t i = 0; i < LABELS_LIMIT && family->labels[i]; i++)
        append_label(&labels, family->labels[i], text_or(values[i], ""));
    struct series *series = NULL;
    HASH_FIND_STR(family->series, buffer_text(&labels), series);
    if (series || !may_add)
        return series;
    series = allocate(sizeof *series + labels.length + 1);
    memcpy(series->labels, buffer_text(&labels), labels.length);
    HASH_ADD_STR(family->series, labels, series);
    return series;
}

void family_add(struct family *family, const char *const values[LABELS_LIMIT], double amount) {
    static const char *const others[LABELS_LIMIT] = {"other", "other", "other"};
    size_t limit = family->limit ? family->limit : FAMILY_SERIES_LIMIT;
    struct series *series = find_series(family, values, HASH_COUNT(family->series) < limit);
    (series ? series : find_series(family, others, true))->value += amount;
}

void write_heading(struct buffer *text, const char *name, const char *type, const char *help) {
    buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_value(struct buffer *text, double value) {
    if (isfinite(value))
        buffer_printf(text, " %.15g\n", value);
    else
        buffer_printf(text, " %s\n", isnan(value) ? "NaN" : value > 0 ? "+Inf" : "-Inf");
}

static const char *type_of(const char *name) {
    return text_ends_with(name, "_total") ? "counter" : "gauge";
}

void write_single(struct buffer *text, const char *name, const char *help, double value) {
    write_heading(text, name, type_of(name), help);
    buffer_append_text(text, name);
    write_value(text, value);
}

void family_write(const struct family *family, struct buffer *text) {
    if (family->series)
        write_heading(text, family->name, type_of(family->name), family->help);
    for (const struct series *series = family->series; series; series = series->hh.next) {
        buffer_printf(text, "%s{%s}", family->name, series->labels);
        write_value(text, series->value);
    }
}

void family_clear(struct family *family) {
    struct series *series = family->series;
    HASH_CLEAR(hh, family->series);
    for (struct series *next; series; series = next) {
        next = series->hh.next;
        free(series);
    }
}

void histogram_observe(struct histogram *histogram, double value) {
    for (size_t i = 0; i < BOUNDS_LIMIT && histogram->bounds[i] > 0; i++)
        histogram->counts[i] += value <= histogram->bounds[i];
    histogram->count++;
    histogram->sum += value;
}

void histogram_write(const struct histogram *histogram, const char *name, const char *label,
                     struct buffer *text) {
    const char *comma = *label ? "," : "";
    autofree char *braced = *label ? text_format("{%s}", label) : text_copy("");
    for (size_t i = 0; i < BOUNDS_LIMIT && histogram->bounds[i] > 0; i++)
        buffer_printf(text, "%s_bucket{%s%sle=\"%g\"} %" PRId64 "\n", name, label, comma,
                      histogram->bounds[i], histogram->counts[i]);
    buffer_printf(text, "%s_bucket{%s%sle=\"+Inf\"} %" PRId64 "\n", name, label, comma, histogram->count);
    buffer_printf(text, "%s_sum%s %.15g\n%s_count%s %" PRId64 "\n", name, braced, histogram->sum, name,
                  braced, histogram->count);
}
