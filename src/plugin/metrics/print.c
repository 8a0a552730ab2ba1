// The forms in which `metrics` prints a set of series.
#include "series.h"

#include <ffdl/plugin/output.h>

#include <inttypes.h>
#include <json-c/json.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#define PLOT_ROWS 13
#define PLOT_LIMIT 12
#define WIDEST_PLOT 160
#define TREND_COLUMNS 20

void series_print_table(const struct series_set *set) {
    static const char *const headings[] = {"NAME", "LAST", "MIN", "MAX", "STEP", "POINTS", "TREND"};
    struct table table = {.columns = COUNT_OF(headings) - !isatty(STDOUT_FILENO)};
    for (size_t i = 0; i < table.columns; i++)
        table_add(&table, "%s", headings[i]);
    FOR_EACH (series, set->series) {
        const struct point *last = &series->points.items[series->points.count - 1];
        double low = NAN, high = NAN;
        FOR_EACH (point, series->points) {
            low = fmin(low, point->number);
            high = fmax(high, point->number);
        }
        autofree char *last_text = last->text ? point_text(last) : text_format("%.6g", last->number);
        autofree char *step = last->step < 0 ? NULL : text_format("%" PRId64, last->step);
        table_add(&table, "%s", series->name);
        table_add(&table, "%s", last_text);
        isnan(low) ? table_add(&table, "-") : table_add(&table, "%.6g", low);
        isnan(high) ? table_add(&table, "-") : table_add(&table, "%.6g", high);
        table_add(&table, "%s", text_or(step, "-"));
        table_add(&table, "%" PRId64, series->count);
        autobuffer trend = {0};
        series_sparkline(&trend, series, TREND_COLUMNS, terminal_has_unicode());
        if (table.columns == COUNT_OF(headings))
            table_add(&table, "%s", buffer_text(&trend));
    }
    table_print(stdout, &table);
}

void series_print_plots(const struct series_set *set) {
    struct plot_size size = {LESSER(terminal_columns(STDOUT_FILENO), WIDEST_PLOT), PLOT_ROWS,
                             terminal_has_unicode()};
    for (size_t i = 0; i < LESSER(set->series.count, PLOT_LIMIT); i++) {
        const struct series *series = &set->series.items[i];
        autofree char *name = text_for_cell(series->name);
        autofree char *last = point_text(&series->points.items[series->points.count - 1]);
        autofree char *shown = text_for_cell(last);
        autobuffer picture = {0};
        bool is_drawn = series_plot(&picture, series, size);
        printf("%s%s (last: %s)\n%s", i ? "\n" : "", name, shown,
               is_drawn ? picture.data : "  has no number to draw\n");
    }
    if (set->series.count > PLOT_LIMIT)
        notice("%zu more metrics are not drawn; name those that you want.", set->series.count - PLOT_LIMIT);
}

void series_print_csv(const struct series_set *set) {
    puts("name,attempt,step,time,value");
    FOR_EACH (series, set->series) {
        FOR_EACH (point, series->points) {
            autofree char *value = point_text(point);
            csv_print_text(stdout, series->name);
            printf(",%" PRId32 ",", point->attempt);
            if (point->step >= 0)
                printf("%" PRId64, point->step);
            printf(",%s,", point->time ? time_format_micro(point->time).text : "");
            point->text && !text_equal(value, "-Infinity") ? csv_print_text(stdout, value)
                                                           : (void)fputs(value, stdout);
            putchar('\n');
        }
    }
}

static json_object *point_record(const struct point *point) {
    return JSON_OBJECT({"attempt", json_integer(point->attempt)},
                       {"step", point->step < 0 ? NULL : json_integer(point->step)},
                       {"time", point->time ? json_text(time_format_micro(point->time).text) : NULL},
                       {"value", point_value(point)});
}

// Point by point, since a tree of millions would take gigabytes.
void series_print_json(const struct series_set *set, json_object *heading) {
    const char *members = json_render(heading);
    printf("%.*s,\"series\":[", (int)strlen(members) - 1, members);
    FOR_EACH (series, set->series) {
        autojson *name = json_text(series->name);
        printf("%s\n {\"name\":%s,\"points\":[", series == set->series.items ? "" : ",", json_render(name));
        FOR_EACH (point, series->points) {
            autojson *record = point_record(point);
            printf("%s\n  %s", point == series->points.items ? "" : ",", json_render(record));
        }
        printf("]}");
    }
    puts("]}");
}

void series_print_yaml(const struct series_set *set, json_object *heading) {
    yaml_print(stdout, heading);
    puts(set->series.count ? "series:" : "series: []");
    FOR_EACH (series, set->series) {
        autojson *name = json_text(series->name);
        printf("- name: %s\n  points:\n", json_render(name));
        FOR_EACH (point, series->points) {
            autojson *record = point_record(point);
            const char *lead = "  - ";
            json_object_object_foreach (record, key, value) {
                autofree char *text = yaml_spelling(value);
                printf("%s%s: %s\n", lead, key, text);
                lead = "    ";
            }
        }
    }
}
