// Which source speaks for the run's progress, and how long the rest will take.
#include "reader.h"

#define PACE_WHOLE 1e15
// The pace is measured over one to two of these, or of steps if they are longer.
#define PACE_WINDOW SECONDS(600)

// The best source's word on where the run is.
struct position {
    int64_t bar;        // 0 for another source. It changes when a bar proves to have been a preparation's
    struct steps steps; // the total may be the end of an epoch
    bool spans_run;
    int64_t pulse;
    bool is_logged;
    bool is_guess; // the bar may yet prove so
};

static struct position find_position(const struct metrics_reader *reader) {
    const struct recorder *recorder = &reader->recorder;
    const struct bars *bars = &reader->bars;
    struct steps drawn = bars_progress(bars);
    int64_t earlier = recorder->rounds.earlier_steps, total = recorder->stated.total;
    int64_t stated = LESSER(earlier + recorder->stated.done, STEP_LIMIT);
    bool is_stated = stated > 0 || recorder->rounds.lead_step > 0;
    if (total == 0 && drawn.total > 0 && (bars_span_the_run(bars) || !is_stated))
        return (struct position){1 + bars->earlier.corrections, drawn, bars_span_the_run(bars),
                                 drawn.done + (bars->other_outlasts ? bars->other.done : 0),
                                 .is_guess = !bars_show_training(bars)};
    int64_t done = is_stated ? stated : recorder->logged_step,
            pulse = is_stated ? stated : recorder->logged_count;
    if (total == 0)
        return (struct position){
            0, {done, drawn.total ? done + drawn.total - drawn.done : 0}, false, pulse, !is_stated};
    bool spans_run = earlier == 0 || done <= total;
    return (struct position){0, {done, spans_run ? total : earlier + total}, spans_run, pulse, !is_stated};
}

static int64_t share_of(int64_t done, int64_t total) {
    return total > 0 ? (int64_t)(LESSER((double)done / (double)total, 1) * PACE_WHOLE) : 0;
}

// Neither the step nor the share falls, whichever source speaks. A share that would is left out.
static void show(struct metrics_summary *summary, struct shown_progress *shown, struct position position) {
    struct steps steps = position.steps;
    if (shown->guess && shown->guess != position.bar) // it was a preparation's, and no progress
        shown->share = summary->step = summary->total_steps = 0;
    shown->guess = position.is_guess ? position.bar : 0;
    summary->step = GREATER(summary->step, steps.done);
    int64_t share = position.spans_run ? share_of(steps.done, steps.total) : -1;
    bool keeps_total = position.spans_run && (share >= shown->share || steps.total == summary->total_steps);
    if (keeps_total && steps.total != summary->total_steps)
        summary->step = steps.done; // epochs may have taken the place of batches
    summary->total_steps = keeps_total ? steps.total : 0;
    summary->epoch_end =
        steps.total > 0 && !summary->total_steps ? summary->step + GREATER(steps.total - steps.done, 0) : 0;
    shown->share = GREATER(shown->share, share);
    summary->pulse = position.pulse;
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
    struct metrics_summary *summary = &reader->recorder.summary;
    struct position position = find_position(reader);
    show(summary, &reader->shown, position);
    // A writer's timer may flush old events in the middle of a save, which must not look like its end.
    summary->latest_step =
        position.is_logged && !reader->has_ended ? reader->recorder.fresh_step : position.steps.done;
    struct pace_point point = {reader->recorder.now, share_of(position.steps.done, summary->total_steps)};
    note_pace(&reader->pace, point, reader->recorder.stated.total > 0);
    summary->seconds_left = seconds_left(&reader->pace);
}
