// What is made of training metrics: an attempt's series, and a summary for the status.
#pragma once

#include <ffdl/protocol/report.h>

// The series of an attempt, in $LOG_DIR. Each line is a JSON object whose "v" is the version.
#define METRICS_SERIES_PREFIX "ffdl-metrics-" // then the attempt
#define METRICS_SERIES_SUFFIX ".jsonl"
#define METRICS_SERIES_VERSION 1

// A value of the series: the fewest digits that read back the same, or the text NaN, Infinity or -Infinity.
json_object *metrics_number(double number);

bool is_telling_metric(const char *name); // it goes before others where only some can be kept

struct metrics_summary {
    int64_t step; // as in the report, as are the next three
    int64_t total_steps;
    int64_t percent;
    int64_t epoch_end;
    int64_t latest_step;       // for checkpoints; below `step` after a script went back, or logged late
    int64_t latest_total;      // that goes with it, though it may be a preparation's
    int64_t pulse;             // changes whenever training shows that it goes on; 0 before its first step
    int64_t seconds_left;      // 0 if unknown
    int64_t last_time;         // when a metric was last read, or 0
    struct metrics latest;     // at most REPORTED_METRICS_LIMIT
    struct metrics milestones; // as in the report, as are the next two
    struct divergence divergence;
    struct texts sound_metrics;
    int64_t sound_time; // until when the model is known to have been finite, or 0
    bool is_doubted;    // the latest value of a loss or gradient norm is not finite
};

extern const struct record_type metrics_summary_type;
