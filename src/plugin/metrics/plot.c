// Curves for a terminal: Braille characters of 2 by 4 dots, or asterisks.
#include "series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_WIDTH 11

struct range {
    double low, high;
};

struct extent {
    bool by_step; // otherwise by the points' order
    size_t finite;
    struct range x, y;
};

static void widen(struct range *range, double value) {
    *range = (struct range){fmin(range->low, value), fmax(range->high, value)};
}

static double x_of(const struct series *series, const struct point *point, bool by_step) {
    return by_step ? (double)point->step : (double)(point - series->points.items + 1);
}

static struct extent measure(const struct series *series) {
    struct extent extent = {true, 0, {INFINITY, -INFINITY}, {INFINITY, -INFINITY}};
    bool steps_differ = false;
    FOR_EACH (point, series->points) {
        extent.by_step &= point->step >= 0;
        steps_differ |= point->step != series->points.items[0].step;
    }
    extent.by_step &= steps_differ || series->points.count == 1;
    FOR_EACH (point, series->points) {
        widen(&extent.x, x_of(series, point, extent.by_step));
        extent.finite += !point->text;
        widen(&extent.y, point->number); // fmin and fmax pass over a NaN
    }
    return extent;
}

// From 0 to positions - 1. Halves keep the span of the largest numbers finite.
static int scaled(struct range range, double value, int positions) {
    double span = range.high / 2 - range.low / 2;
    return (int)lround((span > 0 ? (value / 2 - range.low / 2) / span : 0.5) * (positions - 1));
}

struct canvas {
    int columns, rows;
    int across, down; // dots in a character
    unsigned char *cells;
};

static void draw_dot(struct canvas *canvas, int x, int y) {
    static const unsigned char braille_bits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    canvas->cells[y / canvas->down * canvas->columns + x / canvas->across] |=
        braille_bits[y % canvas->down][x % canvas->across];
}

// The line breaks at a value that is no number, and where the steps go back after a restart.
static void draw_curve(struct canvas *canvas, const struct series *series, const struct extent *extent) {
    int width = canvas->columns * canvas->across, height = canvas->rows * canvas->down;
    int last_x = -1, last_y = 0;
    FOR_EACH (point, series->points) {
        if (point->text) {
            last_x = -1;
            continue;
        }
        int x = scaled(extent->x, x_of(series, point, extent->by_step), width);
        int y = height - 1 - scaled(extent->y, point->number, height);
        int steps = last_x >= 0 && last_x <= x ? GREATER(x - last_x, abs(y - last_y)) : 0;
        for (int i = 1; i < steps; i++)
            draw_dot(canvas, last_x + (int)lround((double)(x - last_x) * i / steps),
                     last_y + (int)lround((double)(y - last_y) * i / steps));
        draw_dot(canvas, x, y);
        last_x = x;
        last_y = y;
    }
}

static void append_row(struct buffer *picture, const struct canvas *canvas, int row) {
    const unsigned char *cells = canvas->cells + row * canvas->columns;
    int length = canvas->columns;
    while (length > 0 && !cells[length - 1])
        length--;
    for (int i = 0; i < length; i++) {
        char braille[] = {(char)0xE2, (char)(0xA0 | cells[i] >> 6), (char)(0x80 | (cells[i] & 0x3F)), '\0'};
        buffer_append_text(picture, !cells[i] ? " " : canvas->down > 1 ? braille : "*");
    }
    buffer_append_text(picture, "\n");
}

static void append_x_axis(struct buffer *picture, const struct extent *extent, int columns,
                          bool has_unicode) {
    buffer_printf(picture, "%*s %s", LABEL_WIDTH, "", has_unicode ? "└" : "+");
    for (int i = 0; i < columns; i++)
        buffer_append_text(picture, has_unicode ? "─" : "-");
    autofree char *first = text_format("%.0f", extent->x.low);
    autofree char *last = text_format("%s %.0f", extent->by_step ? "step" : "point", extent->x.high);
    buffer_printf(picture, "\n%*s  %s %*s\n", LABEL_WIDTH, "", first,
                  GREATER(columns - (int)strlen(first) - 1, 0), last);
}

bool series_plot(struct buffer *picture, const struct series *series, struct plot_size size) {
    struct extent extent = measure(series);
    if (extent.finite == 0)
        return false;
    struct canvas canvas = {GREATER(size.columns - LABEL_WIDTH - 3, 8), GREATER(size.rows, 2),
                            size.has_unicode ? 2 : 1, size.has_unicode ? 4 : 1};
    autofree unsigned char *cells = allocate((size_t)canvas.columns * (size_t)canvas.rows);
    canvas.cells = cells;
    draw_curve(&canvas, series, &extent);
    for (int row = 0; row < canvas.rows; row++) {
        double share = (double)row / (canvas.rows - 1);
        if (row == 0 || row == canvas.rows - 1 || 2 * row == canvas.rows - 1)
            buffer_printf(picture, "%*.4g %s", LABEL_WIDTH,
                          extent.y.high * (1 - share) + extent.y.low * share, size.has_unicode ? "┤" : "+");
        else
            buffer_printf(picture, "%*s %s", LABEL_WIDTH, "", size.has_unicode ? "│" : "|");
        append_row(picture, &canvas, row);
    }
    append_x_axis(picture, &extent, canvas.columns, size.has_unicode);
    return true;
}

void series_sparkline(struct buffer *line, const struct series *series, int columns, bool has_unicode) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {"_", ".", "-", "~", "=", "+", "*", "#"};
    struct extent extent = measure(series);
    size_t count = series->points.count, stretches = LESSER(count, (size_t)columns);
    for (size_t stretch = 0; extent.finite > 1 && stretch < stretches; stretch++) {
        double mean = 0, finite = 0;
        for (size_t i = count * stretch / stretches; i < count * (stretch + 1) / stretches; i++)
            if (!series->points.items[i].text) {
                finite++;
                mean = mean * (1 - 1 / finite) + series->points.items[i].number / finite;
            }
        int level = scaled(extent.y, fmin(fmax(mean, extent.y.low), extent.y.high), COUNT_OF(blocks));
        buffer_append_text(line, finite == 0 ? " " : has_unicode ? blocks[level] : marks[level]);
    }
}
