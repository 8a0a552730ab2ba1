// A learner's metrics by name, read from the lines of its series files.
#pragma once

#include <ffdl/plugin/results/lines.h>

#define SERIES_NAME_LIMIT 20000
#define SERIES_POINT_LIMIT 4000000 // past it, the long series are thinned to half

struct point {
    int64_t time;
    int64_t step; // -1 if it has none
    double number;
    char *text; // a value that is no finite number, as JSON; `number` is then NaN
    int32_t attempt;
    uint32_t order; // of reading
};

struct series {
    char *name;
    LIST_OF(struct point) points;
    int64_t count; // before any thinning
};

struct series_set {
    struct texts wanted; // names or patterns; none: all
    int64_t attempt;     // 0: all

    LIST_OF(struct series) series;
    json_object *positions; // name to index
    size_t points;
    uint32_t lines;
    int64_t unreadable_lines;
    bool is_thinned;
    struct texts warnings;
};

void series_take_line(void *context, struct line line); // of a series_set
void series_add(struct series_set *set, const char *name, struct point point, json_object *value);
void series_finish(struct series_set *set); // sorts by name, and the points by attempt
// Leaves at most `most` points, at least 4: the first, the last, and the extremes of each stretch between.
void series_thin(struct series *series, size_t most);
void series_set_clear(struct series_set *set);

json_object *point_value(const struct point *point);
RETURNS_MEMORY char *point_text(const struct point *point);

struct plot_size {
    int columns;
    int rows;
    bool has_unicode;
};

// False if it has no finite value.
bool series_plot(struct buffer *picture, const struct series *series, struct plot_size size);
// One line of `columns` characters; empty if it has fewer than two finite values.
void series_sparkline(struct buffer *line, const struct series *series, int columns, bool has_unicode);

// To stdout. `heading` has the members that go before the series.
void series_print_table(const struct series_set *set);
void series_print_plots(const struct series_set *set);
void series_print_csv(const struct series_set *set);
void series_print_json(const struct series_set *set, json_object *heading);
void series_print_yaml(const struct series_set *set, json_object *heading);
