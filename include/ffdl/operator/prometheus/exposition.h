// Prometheus's text format, with a bound on the series of each metric. As is its convention, a metric whose
// name ends with _total is a counter. The others here are gauges, but for the histograms.
#pragma once

#include <ffdl/base.h>

#define FAMILY_SERIES_LIMIT 256 // any more are summed in one series, whose labels are all "other"
#define LABELS_LIMIT 3
#define BOUNDS_LIMIT 12

struct family {
    const char *name;
    const char *help;
    const char *labels[LABELS_LIMIT];
    size_t limit; // 0: FAMILY_SERIES_LIMIT
    struct series *series;
};

// `values` has one text for each label. NULL counts as "".
void family_add(struct family *family, const char *const values[LABELS_LIMIT], double amount);
#define FAMILY_ADD(family, amount, ...) family_add(family, (const char *[LABELS_LIMIT]){__VA_ARGS__}, amount)
void family_write(const struct family *family, struct buffer *text);
void family_clear(struct family *family);
#define autofamily CLEANUP(family_clear) struct family

struct histogram {
    const double *bounds; // rising, and ended by 0
    int64_t counts[BOUNDS_LIMIT];
    int64_t count;
    double sum;
};

void histogram_observe(struct histogram *histogram, double value);
// `label` is such as `phase="Running"`, or "".
void histogram_write(const struct histogram *histogram, const char *name, const char *label,
                     struct buffer *text);

void write_heading(struct buffer *text, const char *name, const char *type, const char *help);
void write_single(struct buffer *text, const char *name, const char *help, double value);
