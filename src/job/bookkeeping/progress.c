// Training progress and transfers, from the reports to the status.
#include "notes.h"

#include <inttypes.h>
#include <stdlib.h>

// Reports come from users' pods, so their sums must not overflow.
static int64_t bounded(int64_t number) {
    return LESSER(GREATER(number, 0), INT64_MAX / 4096);
}

// A helper's progress never falls, but another learner's may take its place.
static void note_steps(struct planner *planner, const struct sync_state *sync) {
    struct job_status *status = planner->status;
    struct progress_floor *shown = &planner->controller->progress;
    const struct report *report = &sync->report;
    int64_t step = bounded(report->step), total = bounded(report->total_steps);
    if (shown->attempt != status->attempt)
        *shown = (struct progress_floor){status->attempt};
    else if (step < status->step)
        return;
    int64_t percent = LESSER(total > 0 ? step * 100 / total : bounded(report->percent), 100);
    bool is_known = (total > 0 || percent > 0) && percent >= shown->percent;
    bool has_moved = status->step != step || status->total_steps != total;
    status->step = step;
    status->total_steps = is_known ? total : 0;
    if (!is_known) {
        status->percent = status->estimated_completion_time = 0;
        free(status->percent_text);
        status->percent_text = text_format("step %" PRId64, status->step);
        return;
    }
    status->percent = shown->percent = percent;
    autofree char *summary = text_format("%" PRId64 "%%", status->percent);
    text_replace(&status->percent_text, summary);
    int64_t ten_years = (int64_t)10 * 365 * 24 * 3600;
    if (has_moved)
        status->estimated_completion_time = report->seconds_left > 0 && report->seconds_left < ten_years
                                                ? sync->report_time + SECONDS(report->seconds_left)
                                                : 0;
}

static void add_if_new(json_object *values, const char *name, const char *value, int limit) {
    if (!text_is_empty(name) && !json_member(values, name) && json_object_object_length(values) < limit)
        json_set_member(values, name, json_text(text_or(value, "")));
}

// The first value for a step stays: a resumed attempt passes the early ones with its later values.
static void note_milestones(struct job_status *status, const struct report *report) {
    if (report->milestones.count == 0)
        return;
    autojson *known = json_parse_text(text_or(status->milestones, "{}"));
    int before = json_object_object_length(known);
    FOR_EACH (milestone, report->milestones)
        add_if_new(known, milestone->name, milestone->value, MILESTONE_LIMIT);
    if (json_object_object_length(known) > before)
        text_replace(&status->milestones, json_render(known));
}

// What this attempt has not reported yet stays.
static void note_metrics(struct job_status *status, json_object *metrics) {
    autojson *shown = json_parse_text(status->metrics);
    JSON_FOR_EACH_KEY (name, shown)
        add_if_new(metrics, name, json_text_at(json_member(shown, name), ""), REPORTED_METRICS_LIMIT);
    // The API server sorts keys, so texts can differ where values do not.
    if (json_object_object_length(metrics) > 0 && !json_object_equal(shown, metrics))
        text_replace(&status->metrics, json_render(metrics));
}

// Each value is taken from the first learner that reports it.
void note_progress(struct planner *planner) {
    bool has_steps = false;
    autojson *metrics = NULL;
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (!report)
            continue;
        if (report->checkpoint_time)
            planner->controller->fruitless_disruptions = 0;
        note_checkpoint(planner, report);
        note_milestones(planner->status, report);
        if (!has_steps && (report->step > 0 || report->total_steps > 0)) {
            has_steps = true;
            note_steps(planner, member->sync);
        }
        if (!metrics && report->metrics.count > 0)
            metrics = json_object_new_object();
        FOR_EACH (metric, report->metrics)
            add_if_new(metrics, metric->name, metric->value, REPORTED_METRICS_LIMIT);
    }
    if (metrics)
        note_metrics(planner->status, metrics);
    note_metrics_source(planner);
    note_divergence(planner);
}

bool show_transfers(struct planner *planner, const struct members *members, const char *phase) {
    struct transfer sum = {0};
    FOR_EACH (member, *members) {
        const struct transfer *transfer = &member->sync->report.transfer;
        if (!member->sync->has_report || text_is_empty(transfer->what))
            continue;
        sum.what = sum.what ? sum.what : transfer->what;
        sum.done_bytes += bounded(transfer->done_bytes);
        sum.total_bytes += bounded(transfer->total_bytes);
        sum.bytes_per_second += bounded(transfer->bytes_per_second);
    }
    if (!sum.what)
        return false;
    autofree char *done = text_from_bytes_count(sum.done_bytes);
    autofree char *total = text_from_bytes_count(GREATER(sum.total_bytes, sum.done_bytes));
    autofree char *rate = text_from_bytes_count(sum.bytes_per_second);
    const char *verb = text_equal(phase, PHASE_STORING) ? "Storing" : "Loading";
    autofree char *message = sum.done_bytes || sum.total_bytes
                                 ? text_format("%s %s: %s of %s, at %s/s.", verb, sum.what, done, total, rate)
                                 : text_format("%s %s.", verb, sum.what);
    show(planner, phase, planner->controller->outcome_reason, message);
    return true;
}

static bool is_finished(const struct planner *planner, const struct member *member) {
    if (member->sync->has_report && member->sync->report.receipt == planner->status->attempt)
        return true;
    const struct report *report = bound_report(planner->view, member);
    return ended_well(report) && is_stored(planner->view, report);
}

void note_finished(struct planner *planner) {
    if (planner->status->attempt == 0)
        return;
    FOR_EACH (member, planner->members) {
        if (!member->has_finished && is_finished(planner, member)) {
            member->has_finished = true;
            texts_append(&planner->controller->finished, member->name);
        }
    }
}
