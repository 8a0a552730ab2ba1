// Pins the commits of git and Hub sources, and the content of S3 and HTTP sources, so that every pod and
// attempt loads the same.
#include "../plan.h"

void pin_commits(struct planner *planner) {
    FOR_EACH (seen, planner->observed->pods)
        FOR_EACH (pin, seen->sync->report.pins)
            if (texts_contain(&planner->job->pinned_inputs, pin->input) &&
                !status_has_pin(planner->status, pin->input))
                *LIST_APPEND(planner->status->commits) =
                    (struct pinned_commit){text_copy(pin->input), text_copy(pin->commit)};
}

void order_commits(struct planner *planner) {
    planner->plan->order.pins_content = true;
    FOR_EACH (commit, planner->status->commits)
        *LIST_APPEND(planner->plan->order.pins) =
            (struct pin){text_copy(commit->name), text_copy(commit->commit)};
}
