// Which source speaks for the run's progress, and how long the rest will take.
#include "reader.h"

#define PACE_WHOLE 1e15
// The pace is measured over one to two of these, or of steps if they are longer.
#define PACE_WINDOW SECONDS(600)
#define BRIEF_SECONDS 10 // the status is written no more often

enum { STATED = -1, LOGGED = -2 };

// The best source's word on where the run is.
struct position {
    int64_t source;     // one of those, or the number of a bar, from 1
    struct steps steps; // the total may be the end of an epoch
    bool spans_run;
    int64_t pulse;
    bool is_guess; // the bar may be a preparation's
};

// A bar is no preparation's if it goes on after the script has recorded a step, or shows that very step.
static void note_records(struct metrics_reader *reader) {
    struct bar_at_record *last = &reader->bar_at_record;
    struct bars *bars = &reader->bars;
    struct steps drawn = bars_progress(bars);
    int64_t stated = reader->recorder.stated.done, bar = drawn.total > 0 ? 1 + bars->earlier.corrections : 0;
    int64_t records = stated + reader->recorder.logged_count;
    bars->is_training |= last->records > 0 ? bar && bar == last->bar && drawn.done > last->step
                                           : stated > 1 && stated == drawn.done;
    if (records != last->records)
        *last =
            (struct bar_at_record){records, bar, drawn.done, bar == last->bar || drawn.done == drawn.total};
}

static struct position find_position(const struct metrics_reader *reader) {
    const struct recorder *recorder = &reader->recorder;
    const struct bars *bars = &reader->bars;
    struct steps drawn = bars_progress(bars);
    int64_t earlier = recorder->rounds.earlier_steps, total = recorder->stated.total;
    int64_t stated = LESSER(earlier + recorder->stated.done, STEP_LIMIT);
    bool is_stated = stated > 0 || recorder->rounds.lead_step > 0;
    bool is_guess = !bars_show_training(bars);
    bool is_left_behind =
        reader->bar_at_record.is_idle && reader->bar_at_record.bar > bars->earlier.corrections;
    if (total == 0 && drawn.total > 0 && (is_guess ? !is_left_behind : bars_span_the_run(bars) || !is_stated))
        return (struct position){1 + bars->earlier.corrections, drawn, bars_span_the_run(bars),
                                 drawn.done + (bars->other_outlasts ? bars->other.done : 0),
                                 is_guess && !reader->has_succeeded};
    int64_t source = is_stated ? STATED : LOGGED, done = is_stated ? stated : recorder->logged_step,
            pulse = is_stated ? stated : recorder->logged_count;
    if (total == 0)
        return (struct position){
            source, {done, is_guess ? 0 : done + drawn.total - drawn.done}, false, pulse};
    bool spans_run = earlier == 0 || done <= total;
    return (struct position){source, {done, spans_run ? total : earlier + total}, spans_run, pulse};
}

static int64_t share_of(int64_t done, int64_t total) {
    return total > 0 ? (int64_t)(LESSER((double)done / (double)total, 1) * PACE_WHOLE) : 0;
}

// A source that takes over a little behind catches up. One that counts something else is counted on.
static void show_step(struct metrics_summary *summary, struct shown_progress *shown,
                      struct position position) {
    struct steps steps = position.steps;
    if (steps.done == 0)
        return;
    if (position.source != shown->source && (!steps.total || steps.total != shown->total))
        shown->earlier_steps = 2 * steps.done <= summary->step ? summary->step : 0;
    shown->source = position.source;
    shown->total = position.spans_run ? steps.total : 0;
    summary->step = GREATER(summary->step, LESSER(shown->earlier_steps + steps.done, STEP_LIMIT));
}

// A share that would fall is left out, and so is a total that the step is no part of.
static void show_share(struct metrics_summary *summary, struct shown_progress *shown,
                       struct position position) {
    struct steps steps = position.steps;
    bool is_part =
        !shown->earlier_steps && (summary->step == steps.done || steps.total == summary->total_steps);
    int64_t done = is_part ? summary->step : steps.done, share = share_of(done, steps.total);
    bool is_shown = position.spans_run && !position.is_guess &&
                    (share >= shown->share || steps.total == shown->share_total);
    shown->share_total = is_shown ? steps.total : 0;
    summary->total_steps = is_shown && is_part ? steps.total : 0;
    summary->percent =
        is_shown && !is_part ? GREATER(summary->percent, LESSER(done, steps.total) * 100 / steps.total) : 0;
    if (is_shown)
        shown->share = GREATER(shown->share, share);
    summary->epoch_end =
        steps.total > 0 && !summary->total_steps ? summary->step + GREATER(steps.total - steps.done, 0) : 0;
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
    note_records(reader);
    struct position position = find_position(reader);
    // The steps of a preparation, once shown, would stay in the count.
    if (!position.is_guess || reader->bars.outer_seconds >= BRIEF_SECONDS)
        show_step(summary, &reader->shown, position);
    show_share(summary, &reader->shown, position);
    summary->pulse = position.pulse;
    // A writer's timer may flush old events in the middle of a save, which must not look like its end.
    summary->latest_step =
        position.source == LOGGED && !reader->has_ended ? reader->recorder.fresh_step : position.steps.done;
    summary->latest_total = position.spans_run ? position.steps.total : 0;
    struct pace_point point = {reader->recorder.now,
                               share_of(position.steps.done, reader->shown.share_total)};
    note_pace(&reader->pace, point, reader->recorder.stated.total > 0);
    summary->seconds_left = seconds_left(&reader->pace);
}
