// What an attempt loses with a pod that leaves it, or with a process that is killed.
#include "notes.h"

#define PODS_NAMED 3

// A pod that the attempt was given.
struct bound_pod {
    const char *uid;
    const char *name;
    const struct pod *pod;       // NULL once it no longer exists
    const struct report *report; // the last on this attempt; NULL if this operator has had none
    bool has_finished;
};

static struct bound_pod find_bound_pod(const struct planner *planner, size_t position) {
    const struct member *member =
        position < planner->members.count ? &planner->members.items[position] : NULL;
    struct bound_pod bound = {.uid = planner->controller->bound_pods.items[position],
                              .name = member ? member->name : "of a role",
                              .has_finished = member && member->has_finished};
    if (member && member->is_bound) {
        bound.pod = member->pod;
        bound.report = report_on_attempt(planner->view, member->sync);
        return bound;
    }
    // An edit may have changed the job's shape since the attempt began.
    FOR_EACH (seen, planner->observed->pods)
        if (text_equal(seen->pod->meta.uid, bound.uid))
            return (struct bound_pod){bound.uid, seen->pod->meta.name, seen->pod,
                                      report_on_attempt(planner->view, seen->sync)};
    FOR_EACH (departure, planner->observed->departures)
        if (text_equal(departure->uid, bound.uid))
            bound.report = report_on_attempt(planner->view, departure->sync);
    return bound;
}

const struct report *last_report(const struct planner *planner, size_t position) {
    return position < planner->controller->bound_pods.count ? find_bound_pod(planner, position).report : NULL;
}

static bool was_killed(const struct report *report) {
    return report && (report->ending.process_killed || report->ending.container_died);
}

static bool has_stored(const struct planner *planner, const struct bound_pod *bound) {
    return bound->has_finished || (bound->report && is_stored(planner->view, bound->report));
}

static bool has_pending_save(const struct bound_pod *bound) {
    return bound->report && bound->report->checkpoint.is_pending;
}

static void warn_of_missing_store(struct planner *planner, const struct bound_pod *bound) {
    const struct job *job = planner->job;
    autofree char *pod = name_pod(planner->view, bound->name);
    if (has_pending_save(bound) && !job->results_source && !job->shares_results &&
        !planner->controller->outcome)
        warn(planner, REASON_CHECKPOINT_LOST,
             "The checkpoints of attempt %d went with pod %s, since the job had no store to keep them in.",
             (int)planner->status->attempt, pod);
}

void warn_of_replacement(struct planner *planner, const struct member *member) {
    warn_of_missing_store(
        planner,
        &(struct bound_pod){.name = member->name, .report = report_on_attempt(planner->view, member->sync)});
}

static void note_departure(struct planner *planner, const struct bound_pod *bound) {
    struct controller_state *controller = planner->controller;
    texts_append(&controller->departed_pods, bound->uid);
    if (bound->report)
        note_checkpoint(planner, bound->report);
    bool has_ended = has_stored(planner, bound) || (bound->report && bound->report->ending.time);
    controller->restore.was_cut_short |= !has_ended || was_killed(bound->report);
    controller->may_have_receipt |=
        planner->job->has_ranks && !bound->has_finished && (!bound->report || ended_well(bound->report));
    if (!has_stored(planner, bound))
        texts_append(&controller->unstored_pods, bound->name);
    autofree char *pod = name_pod(planner->view, bound->name);
    if (!has_stored(planner, bound) && has_pending_save(bound))
        warn(planner, REASON_CHECKPOINT_LOST,
             "Pod %s was lost in attempt %d with a save that was not yet committed. A restart gets the last "
             "checkpoint that was.",
             pod, (int)planner->status->attempt);
    if (!bound->has_finished)
        warn_of_missing_store(planner, bound);
}

// A pod that has stored its files is noted while it is still there, since only this operator would remember.
void note_departures(struct planner *planner) {
    for (size_t position = 0; position < planner->controller->bound_pods.count; position++) {
        struct bound_pod bound = find_bound_pod(planner, position);
        bool has_left =
            pod_is_gone(bound.pod) || (bound.pod->meta.deletion_time && has_stored(planner, &bound));
        if (has_left && !texts_contain(&planner->controller->departed_pods, bound.uid))
            note_departure(planner, &bound);
    }
}

void reopen_endings(struct planner *planner) {
    struct controller_state *controller = planner->controller;
    texts_free(&controller->finished);
    FOR_EACH (member, planner->members)
        member->has_finished = false;
    for (size_t position = 0; position < controller->bound_pods.count; position++) {
        struct bound_pod bound = find_bound_pod(planner, position);
        if (texts_contain(&controller->departed_pods, bound.uid) &&
            !texts_contain(&controller->unstored_pods, bound.name))
            texts_append(&controller->unstored_pods, bound.name);
    }
}

void note_kills(struct planner *planner) {
    bool *was_cut_short = &planner->controller->restore.was_cut_short;
    bool have_all_succeeded = true;
    for (size_t position = 0; position < planner->controller->bound_pods.count; position++) {
        struct bound_pod bound = find_bound_pod(planner, position);
        *was_cut_short |= was_killed(bound.report);
        have_all_succeeded &= bound.has_finished || ended_well(bound.report);
        if (planner->job->suspend) // which takes the pods away next
            warn_of_missing_store(planner, &bound);
    }
    *was_cut_short &= !have_all_succeeded;
}

// Those who decide have succeeded, and a command that has succeeded is not run again for another pod's files.
void warn_of_unstored_results(struct planner *planner) {
    if (!planner->job->results_source || planner->job->shares_results)
        return;
    autobuffer names = {0};
    int count = 0;
    FOR_EACH (name, planner->controller->unstored_pods)
        if (!texts_contain(&planner->controller->finished, *name) && ++count <= PODS_NAMED)
            buffer_printf(&names, "%s%s", names.length ? ", " : "", *name);
    if (count > PODS_NAMED)
        buffer_printf(&names, " and %d more", count - PODS_NAMED);
    if (count > 0)
        warn(planner, REASON_RESULTS_INCOMPLETE,
             "%s %s went before %s last upload was confirmed, so files may be missing from %s. %s",
             count > 1 ? "Pods" : "Pod", names.data, count > 1 ? "their" : "its",
             planner->job->results_location, reason_named(REASON_RESULTS_INCOMPLETE)->remedy);
}
