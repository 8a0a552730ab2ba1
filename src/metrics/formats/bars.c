// A script draws many bars. These rules pick those that tell how far the whole run is.
#include <ffdl/metrics/formats.h>

#define CLOCK_SLACK 5 // seconds by which the bars of a learner's processes may differ

static struct steps own_progress(const struct bars *bars) {
    if (bars->inner_spans_epochs)
        return bars->inner;
    int64_t length = bars->inner.total;
    if (length == 0 || bars->outer.total > STEP_LIMIT / length)
        return bars->outer;
    int64_t total = bars->outer.total * length;
    return (struct steps){LESSER(bars->outer.done * length + (bars->has_inner ? bars->inner.done : 0), total),
                          total};
}

// A bar that is cleared at its end may never be drawn full.
static void count_on(struct bars *bars) {
    struct steps own = own_progress(bars);
    bars->earlier.steps =
        LESSER(bars->earlier.steps + (2 * own.done > own.total ? own.total : own.done), STEP_LIMIT);
    bars->earlier.has_rounds = true;
    *bars = (struct bars){.earlier = bars->earlier, .is_training = bars->is_training};
}

// The steps of a bar stay counted unless it may have been a preparation's.
static void replace_main(struct bars *bars, int64_t total) {
    bool has_trained = (bars->is_training || bars->counts_epochs) && own_progress(bars).done > 0;
    if (has_trained || bars->earlier.has_rounds || total == bars->earlier.displaced_total) {
        count_on(bars);
        return;
    }
    *bars = (struct bars){.earlier = {.corrections = bars->earlier.corrections + 1,
                                      .displaced_total = bars->outer.total,
                                      .is_lightning = bars->earlier.is_lightning}};
}

static void move_outer(struct bars *bars, int64_t done) {
    if (done == bars->outer.done)
        return;
    bars->outer.done = done;
    bars->earlier_inner_done = bars->has_inner ? bars->inner.done : 0;
    bars->has_inner = false;
}

// An epoch's first bar is its training. Later ones, such as its validation, add nothing.
static void note_inner(struct bars *bars, struct steps bar) {
    if (bars->has_inner) {
        if (bar.total == bars->inner.total)
            bars->inner.done = GREATER(bars->inner.done, bar.done);
        return;
    }
    // A bar that goes on where the last epoch left it counts the whole run by itself.
    bool goes_on = bar.total == bars->inner.total && bars->earlier_inner_done > 0 &&
                   bar.done >= bars->earlier_inner_done;
    bars->inner_spans_epochs =
        bars->counts_epochs && goes_on && (bars->inner_spans_epochs || bar.done < bar.total);
    bars->inner = bar;
    bars->has_inner = true;
}

// `Epoch i/n` after each of its own bars adds nothing to them. Two with no bar between are the progress.
static bool only_follows_bar(struct bars *bars, const struct bar_line *line) {
    bool follows = !bars->counts_epochs && line->bar.total == 0 && bars->outer.done > 0 &&
                   (bars->is_training || line->has_loss) &&
                   (!bars->passed_epoch || bars->passed_epoch == line->epoch.done + 1);
    bars->passed_epoch = line->epoch.done + 1;
    return follows;
}

// A count that starts at 0 may end at n - 1 or at n. Taking n never shows more than is done.
// Returns false for a line about an earlier epoch, such as the best.
static bool note_epoch(struct bars *bars, const struct bar_line *line) {
    struct steps epoch = line->epoch;
    if (only_follows_bar(bars, line))
        return false;
    bool is_same_run = bars->counts_epochs && bars->outer.total == epoch.total + bars->epochs_start_at_zero;
    int64_t done = epoch.done - !bars->epochs_start_at_zero;
    bool goes_back = is_same_run && done < bars->outer.done;
    if (goes_back && (done > 0 || 2 * line->bar.done > line->bar.total))
        return false;
    if (!is_same_run || goes_back) {
        replace_main(bars, -1);
        bars->counts_epochs = true;
        bars->epochs_start_at_zero = epoch.done == 0;
    }
    bars->outer.total = epoch.total + bars->epochs_start_at_zero;
    move_outer(bars, epoch.done - !bars->epochs_start_at_zero);
    return true;
}

// Of bars that follow each other, the main one is that which takes the most time.
static bool outlasts_main(struct bars *bars, const struct bar_line *line) {
    if (line->bar.total != bars->other.total || line->bar.done < bars->other.done)
        bars->others_seconds += bars->other_elapsed;
    bars->other = line->bar;
    bars->other_elapsed = line->elapsed;
    return bars->others_seconds + line->elapsed + line->remaining >= bars->outer_seconds;
}

static bool displaces_main(struct bars *bars, const struct bar_line *line) {
    if (line->lone_epoch && line->lone_epoch != bars->lone_epoch)
        return true;
    bars->other_outlasts = outlasts_main(bars, line);
    return bars->other_outlasts && (!bars->is_training || line->has_loss || bars->other_has_loss);
}

// The processes of a learner may each draw a bar, of which one is a little behind.
static bool begins_again(const struct bars *bars, const struct bar_line *line) {
    struct steps main = bars->outer;
    if (line->lone_epoch > bars->lone_epoch && bars->lone_epoch)
        return true;
    return 2 * line->bar.done <= main.done &&
           (2 * main.done > main.total || line->elapsed + CLOCK_SLACK <= bars->outer_elapsed);
}

// A run that resumes has made the steps of the epochs before. Most loops but Lightning's count those from 1.
static void note_lone_epoch(struct bars *bars, const struct bar_line *line) {
    struct earlier_bars *earlier = &bars->earlier;
    if (!bars->lone_epoch && !earlier->has_rounds && (line->bar.done == 0 || line->is_lightnings)) {
        int64_t epochs = GREATER(line->lone_epoch - (earlier->is_lightning ? 1 : 2), 0);
        earlier->steps = epochs < STEP_LIMIT / line->bar.total ? epochs * line->bar.total : 0;
    } else if (bars->lone_epoch && line->lone_epoch > bars->lone_epoch && !earlier->has_rounds) {
        bars->spans_epochs |= line->bar.done > 0 && !earlier->is_lightning;
        earlier->steps = bars->spans_epochs ? 0 : earlier->steps;
    }
    bars->lone_epoch = line->lone_epoch;
}

static void note_top_bar(struct bars *bars, const struct bar_line *line) {
    if (line->bar.total != bars->outer.total) {
        if (!displaces_main(bars, line) || line->is_chore)
            return;
        replace_main(bars, line->bar.total);
        bars->outer = line->bar;
    } else if (line->bar.done < bars->outer.done) {
        if (!begins_again(bars, line))
            return;
        count_on(bars);
        bars->outer = line->bar;
    }
    if (line->lone_epoch)
        note_lone_epoch(bars, line);
    bars->is_training |= line->has_loss || line->lone_epoch;
    bars->is_labelled |= line->is_named_training;
    bars->outer_elapsed = line->elapsed;
    bars->other_outlasts = bars->other_has_loss = false;
    bars->passed_epoch = 0;
    if (line->bar.done > bars->outer.done && !bars->has_inner)
        bars->inner.total = 0;
    move_outer(bars, line->bar.done);
    if (line->bar.done > 0)
        bars->outer_seconds = line->elapsed + line->remaining;
    bars->other_elapsed = bars->others_seconds = 0;
}

void bars_note(struct bars *bars, const struct bar_line *line) {
    bars->earlier.is_lightning |= line->is_lightnings;
    if (line->epoch.total > 0 && !note_epoch(bars, line))
        return;
    if (line->bar.total == 0) {
        if (line->has_loss && bars->outer.total > 0)
            *(bars->other_outlasts ? &bars->other_has_loss : &bars->is_training) = true;
        return;
    }
    // tqdm draws a nested bar for the last time as if it were not nested.
    bool closes_nested = line->bar.total == bars->nested_total && line->bar.done == line->bar.total;
    bars->nested_total = line->is_nested ? line->bar.total : 0;
    // A bar of epochs may stand above those of batches, beside a printed `Epoch i/n`.
    bool repeats_epochs = bars->counts_epochs && !line->is_nested && line->bar.total == bars->outer.total &&
                          bars->inner.total > 0 && bars->inner.total != line->bar.total;
    if (repeats_epochs)
        return;
    if (!bars->counts_epochs && !line->is_nested && !closes_nested)
        note_top_bar(bars, line);
    // A nested bar that first comes in mid-run is an evaluation, and no part of each step.
    else if (bars->counts_epochs || bars->outer.done == 0 || bars->inner.total > 0)
        note_inner(bars, line->bar);
    bars->is_labelled |= line->is_nested && (line->has_loss || line->is_named_training);
}

struct steps bars_progress(const struct bars *bars) {
    struct steps own = own_progress(bars);
    return (struct steps){LESSER(bars->earlier.steps + own.done, STEP_LIMIT),
                          LESSER(bars->earlier.steps + own.total, STEP_LIMIT)};
}

bool bars_show_training(const struct bars *bars) {
    return bars->is_training || bars->is_labelled || bars->counts_epochs || bars->earlier.has_rounds;
}

bool bars_span_the_run(const struct bars *bars) {
    return bars->outer.total > 0 && !bars->earlier.has_rounds && (!bars->lone_epoch || bars->spans_epochs);
}
