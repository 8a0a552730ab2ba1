// The warning Diverged. It outlasts its attempt, until the same learner reports that metric as finite again.
#include "notes.h"

#include <inttypes.h>

static bool has_recovered(const struct planner *planner) {
    const struct divergence_record *known = &planner->controller->divergence;
    const struct member *member = LIST_FIND(each, planner->members, text_equal(each->name, known->pod));
    const struct report *report = member ? bound_report(planner->view, member) : NULL;
    return report && !report->divergence.metric && texts_contain(&report->sound_metrics, known->first.metric);
}

// Ranks pass a NaN on to each other, so it is blamed on the one that had it at the earliest step.
static void take_earliest(struct planner *planner, const struct member *member,
                          const struct divergence *seen) {
    struct divergence_record *known = &planner->controller->divergence;
    bool is_earlier =
        known->attempt == planner->status->attempt && seen->step > 0 && seen->step < known->first.step;
    if (text_is_empty(seen->metric) || (known->first.metric && !is_earlier))
        return;
    record_clear(&divergence_type, &known->first);
    record_copy(&divergence_type, &known->first, seen);
    text_replace(&known->pod, member->name);
    text_replace(&known->node, member->pod->node);
    known->attempt = planner->status->attempt;
}

static void warn_of_divergence(struct planner *planner) {
    const struct divergence_record *known = &planner->controller->divergence;
    const struct member *member = LIST_FIND(each, planner->members, text_equal(each->name, known->pod));
    if (!member)
        return;
    autobuffer text = {0};
    buffer_printf(&text, "%s has been %s", known->first.metric, text_or(known->first.value, "NaN"));
    if (known->first.step > 0)
        buffer_printf(&text, " since step %" PRId64, known->first.step);
    buffer_printf(&text, ", first on %s %d (pod %s, node %s). %s", member->group->role, member->rank + 1,
                  known->pod, text_or(known->node, "unknown"), reason_named(REASON_DIVERGED)->remedy);
    if (known->generation > 0)
        buffer_printf(&text,
                      " Generation %" PRId64 " of the checkpoints is the last from before that, and is kept: "
                      "a new job starts from it with checkpoint.from.job.generation.",
                      known->generation);
    else if (planner->status->checkpoint.generation > 0)
        buffer_append_text(&text, " No checkpoint is known to be from before that.");
    warn(planner, REASON_DIVERGED, "%s", text.data);
}

void note_divergence(struct planner *planner) {
    struct divergence_record *known = &planner->controller->divergence;
    if (known->first.metric && has_recovered(planner)) {
        record_clear(&divergence_record_type, known);
        withdraw_warning(planner->status, REASON_DIVERGED);
    }
    int64_t generation = 0;
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (!report)
            continue;
        take_earliest(planner, member, &report->divergence);
        generation = GREATER(generation, report->checkpoint.sound);
    }
    if (!known->first.metric)
        return;
    known->generation = GREATER(known->generation, generation);
    warn_of_divergence(planner);
}
