#include "series.h"

#include <ffdl/metrics/series.h>

#include <fnmatch.h>
#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WARNING_LIMIT 20
#define TEXT_LIMIT 512

static void warn(struct series_set *set, const char *warning) {
    if (set->warnings.count < WARNING_LIMIT && !texts_contain(&set->warnings, warning))
        texts_append(&set->warnings, warning);
}

static bool is_wanted(const struct series_set *set, const char *name) {
    return set->wanted.count == 0 ||
           LIST_ANY(pattern, set->wanted,
                    text_equal(*pattern, name) || fnmatch(*pattern, name, FNM_CASEFOLD) == 0);
}

static struct series *find_series(struct series_set *set, const char *name) {
    json_object *position = json_member(set->positions, name);
    if (position)
        return &set->series.items[json_integer_at(position, "")];
    if (!is_wanted(set, name))
        return NULL;
    if (set->series.count == SERIES_NAME_LIMIT) {
        warn(set, "there are over 20,000 metrics; name those that you want");
        return NULL;
    }
    set->positions = set->positions ?: json_object_new_object();
    json_set_member(set->positions, name, json_integer((int64_t)set->series.count));
    struct series *series = LIST_APPEND(set->series);
    series->name = text_printable(name, strlen(name), TEXT_LIMIT);
    return series;
}

// A short series, such as one with a point for each epoch, stays whole.
static void thin_all(struct series_set *set) {
    size_t spared = SERIES_POINT_LIMIT / 4 / set->series.count;
    set->is_thinned = true;
    set->points = 0;
    FOR_EACH (series, set->series) {
        series_thin(series, GREATER(series->points.count / 2, spared));
        set->points += series->points.count;
    }
}

void series_add(struct series_set *set, const char *name, struct point point, json_object *value) {
    struct series *series = value && strlen(name) <= TEXT_LIMIT ? find_series(set, name) : NULL;
    if (!series)
        return;
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    point.number = is_number ? json_object_get_double(value) : NAN;
    if (!isfinite(point.number)) {
        const char *given = json_object_get_string(value);
        autofree char *printable = text_printable(given, strlen(given), TEXT_LIMIT);
        autojson *text = json_text(printable);
        point.text = text_copy(json_render(json_object_is_type(value, json_type_boolean) ? value : text));
        point.number = NAN;
    }
    point.order = set->lines;
    *LIST_APPEND(series->points) = point;
    series->count++;
    if (++set->points > SERIES_POINT_LIMIT)
        thin_all(set);
}

void series_take_line(void *context, struct line line) {
    struct series_set *set = context;
    struct error ignored;
    autojson *record = line.is_start && line.is_end ? json_parse(line.text, line.length, &ignored) : NULL;
    int64_t version = json_integer_at(record, "v"), attempt = json_integer_at(record, "attempt");
    json_object *values = json_member(record, "values");
    set->lines++;
    if (version > METRICS_SERIES_VERSION)
        warn(set, "some metrics are in a newer format; upgrade the plugin");
    set->unreadable_lines += line.is_start && version < METRICS_SERIES_VERSION;
    if (version != METRICS_SERIES_VERSION || (set->attempt && attempt != set->attempt))
        return;
    if (json_text_at(record, "warning"))
        warn(set, json_text_at(record, "warning"));
    if (!json_object_is_type(values, json_type_object))
        return;
    struct point point = {
        .time = time_parse(text_or(json_text_at(record, "time"), "")),
        .step = json_member(record, "step") ? GREATER(json_integer_at(record, "step"), -1) : -1,
        .attempt = (int32_t)LESSER(GREATER(attempt, 0), INT32_MAX),
    };
    json_object_object_foreach (values, name, value)
        series_add(set, name, point, value);
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(((const struct series *)a)->name, ((const struct series *)b)->name);
}

static int compare_points(const void *first, const void *second) {
    const struct point *a = first, *b = second;
    return a->attempt != b->attempt ? (a->attempt > b->attempt) - (a->attempt < b->attempt)
                                    : (a->order > b->order) - (a->order < b->order);
}

void series_finish(struct series_set *set) {
    json_release(&set->positions);
    if (set->series.count > 0)
        qsort(set->series.items, set->series.count, sizeof *set->series.items, compare_names);
    FOR_EACH (series, set->series)
        qsort(series->points.items, series->points.count, sizeof *series->points.items, compare_points);
}

void series_thin(struct series *series, size_t most) {
    struct point *points = series->points.items;
    size_t count = series->points.count, stretches = (GREATER(most, 4) - 2) / 2, kept = 1;
    if (count <= GREATER(most, 4))
        return;
    for (size_t stretch = 0; stretch < stretches; stretch++) {
        size_t start = 1 + (count - 2) * stretch / stretches,
               end = 1 + (count - 2) * (stretch + 1) / stretches;
        size_t low = start, high = start;
        // A NaN counts as the highest, so that it stays in sight.
        for (size_t i = start; i < end; i++) {
            low = points[i].number < points[low].number || isnan(points[low].number) ? i : low;
            high = points[i].number > points[high].number || isnan(points[i].number) ? i : high;
        }
        for (size_t i = start; i < end; i++) {
            if (i == low || i == high)
                points[kept++] = points[i];
            else
                free(points[i].text);
        }
    }
    points[kept++] = points[count - 1];
    series->points.count = kept;
}

void series_set_clear(struct series_set *set) {
    FOR_EACH (series, set->series) {
        FOR_EACH (point, series->points)
            free(point->text);
        free(series->points.items);
        free(series->name);
    }
    free(set->series.items);
    json_release(&set->positions);
    texts_free(&set->warnings);
    *set = (struct series_set){.wanted = set->wanted, .attempt = set->attempt};
}

json_object *point_value(const struct point *point) {
    return point->text ? json_parse_text(point->text) : metrics_number(point->number);
}

char *point_text(const struct point *point) {
    autojson *value = point_value(point);
    return text_copy(text_or(json_object_get_string(value), ""));
}
