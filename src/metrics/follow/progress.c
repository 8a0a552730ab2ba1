// Which source speaks for the run's progress, and how long the rest will take.
#include "reader.h"

#define PACE_WHOLE 1e15
// The pace is measured over one to two of these, or of steps if they are longer.
#define PACE_WINDOW SECONDS(600)

static struct steps best_steps(const struct metrics_reader *reader) {
    const struct recorder *recorder = &reader->recorder;
    struct steps drawn = bars_progress(&reader->bars);
    if (recorder->stated.total == 0 && drawn.total > 0)
        return drawn;
    return (struct steps){recorder->stated.done > 0 ? recorder->stated.done : recorder->logged_step,
                          recorder->stated.total};
}

// The clock starts at the first step that is done, so that loading and compiling do not count.
static void note_pace(struct pace *pace, struct pace_point point, bool is_stated) {
    if (point.share == pace->latest.share)
        return;
    bool starts_anew = pace->latest.share == 0 || point.share < pace->latest.share ||
                       point.time < pace->latest.time || is_stated != pace->is_stated;
    if (starts_anew)
        *pace = (struct pace){point, point, point, is_stated};
    pace->latest = point;
    if (point.time - pace->next_base.time >= PACE_WINDOW) {
        pace->base = pace->next_base;
        pace->next_base = point;
    }
}

static int64_t seconds_left(const struct pace *pace) {
    int64_t gained = pace->latest.share - pace->base.share, taken = pace->latest.time - pace->base.time;
    double left = PACE_WHOLE - (double)pace->latest.share;
    if (gained <= 0 || taken <= 0 || left <= 0)
        return 0;
    double seconds = left / (double)gained * (double)taken / 1000 + 0.5;
    return (int64_t)GREATER(1, LESSER(seconds, (double)STEP_LIMIT));
}

void reader_update_progress(struct metrics_reader *reader) {
    struct steps steps = best_steps(reader);
    double share = steps.total > 0 ? LESSER((double)steps.done / (double)steps.total, 1) : 0;
    note_pace(&reader->pace, (struct pace_point){reader->recorder.now, (int64_t)(share * PACE_WHOLE)},
              reader->recorder.stated.total > 0);
    struct metrics_summary *summary = &reader->recorder.summary;
    summary->step = steps.done;
    summary->total_steps = steps.total;
    summary->seconds_left = seconds_left(&reader->pace);
}
