// A script draws many bars. These rules pick those that tell how far the whole run is.
#include <ffdl/metrics/formats.h>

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

// A count that starts at 0 may end at n - 1 or at n. Taking n never shows more than is done.
static void note_epoch(struct bars *bars, struct steps epoch) {
    bool is_same_run = bars->counts_epochs && bars->outer.total == epoch.total + bars->epochs_start_at_zero;
    if (!is_same_run || (epoch.done == 0 && !bars->epochs_start_at_zero))
        *bars = (struct bars){.counts_epochs = true, .epochs_start_at_zero = epoch.done == 0};
    bars->outer.total = epoch.total + bars->epochs_start_at_zero;
    move_outer(bars, epoch.done - !bars->epochs_start_at_zero);
}

// Of bars that follow each other, the main one is that which takes the most time.
static bool outlasts_main(struct bars *bars, const struct bar_line *line) {
    if (line->bar.total != bars->other.total || line->bar.done < bars->other.done)
        bars->others_seconds += bars->other_elapsed;
    bars->other = line->bar;
    bars->other_elapsed = line->elapsed;
    return bars->others_seconds + line->elapsed + line->remaining >= bars->outer_seconds;
}

static void note_top_bar(struct bars *bars, const struct bar_line *line) {
    if (line->bar.total != bars->outer.total) {
        if (!outlasts_main(bars, line))
            return;
        *bars = (struct bars){.outer = line->bar};
    }
    if (line->bar.done > bars->outer.done && !bars->has_inner)
        bars->inner.total = 0;
    move_outer(bars, line->bar.done);
    if (line->bar.done > 0)
        bars->outer_seconds = line->elapsed + line->remaining;
    bars->other_elapsed = bars->others_seconds = 0;
}

void bars_note(struct bars *bars, const struct bar_line *line) {
    if (line->epoch.total > 0)
        note_epoch(bars, line->epoch);
    if (line->bar.total == 0)
        return;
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
}

struct steps bars_progress(const struct bars *bars) {
    if (bars->inner_spans_epochs)
        return bars->inner;
    int64_t length = bars->inner.total;
    if (length == 0 || bars->outer.total > STEP_LIMIT / length)
        return bars->outer;
    int64_t total = bars->outer.total * length;
    return (struct steps){LESSER(bars->outer.done * length + (bars->has_inner ? bars->inner.done : 0), total),
                          total};
}
