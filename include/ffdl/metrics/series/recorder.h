// Where every reader hands in what it finds: the latest values, the steps and the lines of the series.
#pragma once

#include <ffdl/metrics/series.h>

#define STEP_LIMIT ((int64_t)1 << 50)

#define FIELD_OF(type, kind, member, ...) \
    { #member, FIELD_##kind, offsetof(struct type, member), __VA_ARGS__ }

struct steps {
    int64_t done;
    int64_t total;
};

// A loss or a gradient norm. Its positions are steps, or for values that have none, a count of them.
struct vital {
    char *name;
    char *value;
    int64_t position; // of the latest value
    int64_t interval; // between that and the one before
    int64_t streak;   // of the latest values, those that are not finite
    int64_t streak_position;
    int64_t streak_step;
    bool was_finite;
};

extern const struct record_type vital_type;

// Where a metric is taken from, since a framework may give it in several ways.
struct supplier {
    char *key; // its name, less what differs between those ways
    char *name;
    char *source;
    int64_t origin;
};

extern const struct record_type supplier_type;

// The steps of a metrics file or a pattern may begin again in each epoch.
struct stated_rounds {
    char *lead; // the first metric that came with a step; another may have a count of its own
    int64_t lead_step;
    int64_t earlier_steps;
};

struct recorder {
    int64_t attempt;
    int64_t now;
    struct texts shown;               // spec.metrics.show
    char *tracked;                    // spec.metrics.milestones.metric
    LIST_OF(int64_t) milestone_steps; // ascending
    struct metrics_summary summary;
    struct steps stated; // by a metrics file or a pattern
    struct stated_rounds rounds;
    int64_t logged_step;  // the highest in event files and tables
    int64_t fresh_step;   // the same, of those that did not lie in a buffer
    int64_t logged_count; // of their records
    LIST_OF(struct vital) vitals;
    int64_t finite_time; // of the latest finite one, until divergence_settle
    LIST_OF(struct supplier) suppliers;
    struct texts warned;
    struct buffer series; // lines that are not in the file yet
};

// One line of the series.
struct sample {
    const char *source;
    const char *group; // goes before the name of each value; may be NULL
    int64_t time;      // 0: now
    bool has_step;
    struct steps steps;
    json_object *labels;
    json_object *values;
    // The best first. What a program shows by the way is rounded, and a bar repeats a value until there is a
    // new one.
    enum { SAMPLE_STATED, SAMPLE_LOGGED, SAMPLE_PRINTED, SAMPLE_DRAWN, SAMPLE_BY_EPOCH } origin;
};

void sample_clear(struct sample *sample);
#define autosample CLEANUP(sample_clear) struct sample

// Each takes over the value, which may be NULL. sample_add_field knows `step` and `totalSteps` by name.
void sample_add_value(struct sample *sample, const char *name, json_object *value);
void sample_add_field(struct sample *sample, const char *name, json_object *value);
void sample_add_label(struct sample *sample, const char *name, const char *text);

json_object *value_from_float(float number);    // as metrics_number
json_object *value_from_text(const char *text); // a number, where it spells one

void recorder_add(struct recorder *recorder, const struct sample *sample);
void recorder_add_stated(struct recorder *recorder,
                         const struct sample *sample); // its steps count as progress
void recorder_add_logged(struct recorder *recorder, const struct sample *sample); // they do if no others do
// Once for each subject and cause. `example` may be NULL.
void recorder_warn(struct recorder *recorder, const char *subject, const char *cause, const char *example);
void recorder_clear(struct recorder *recorder);

// ---- suppliers.c

// Removes the values that come by another way too.
void suppliers_sift(struct recorder *recorder, const struct sample *sample);

// ---- divergence.c

bool names_a_loss(const char *name);
void divergence_note(struct recorder *recorder, const struct sample *sample);
// Whether a gradient norm is not finite, and it is too early to tell an overflow from a divergence.
bool divergence_is_pending(const struct recorder *recorder);
// Once all that was written has been read. What has been noted since the last call was written after `since`.
void divergence_settle(struct recorder *recorder, int64_t since);
void divergence_conclude(struct recorder *recorder, bool has_succeeded); // the command has ended by itself
