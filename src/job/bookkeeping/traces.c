// What the status keeps so that logs and results can be found after the pods are gone.
#include "notes.h"

#include <ffdl/job/manifests.h>
#include <ffdl/metrics/series/thinned.h>

#include <stdlib.h>

#define LEARNERS_WITH_TAILS 4
#define NODES_KEPT 64

void note_helper_image(struct planner *planner) {
    if (!planner->job->results_source && !planner->job->code_store && !planner->controller->claim.is_granted)
        return;
    free(planner->controller->helper);
    planner->controller->helper = describe_helper_image(planner->config);
}

void note_nodes(struct planner *planner) {
    struct texts *nodes = &planner->controller->nodes;
    FOR_EACH (member, planner->members)
        if (planner->job->has_host_results && nodes->count < NODES_KEPT && member->pod->node &&
            !texts_contain(nodes, member->pod->node))
            texts_append(nodes, member->pod->node);
}

void note_log_tails(struct planner *planner) {
    if (planner->job->results_source)
        return;
    struct job_status *status = planner->status;
    __typeof__(status->log_tails) tails = {0};
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        bool is_among_first = member->group == planner->job->groups.items &&
                              member - planner->members.items < LEARNERS_WITH_TAILS;
        if (report && !text_is_empty(report->ending.log_tail) &&
            (is_among_first || text_equal(member->name, current_attempt(planner)->pod)))
            *LIST_APPEND(tails) = (struct log_tail){text_copy(member->name), status->attempt,
                                                    text_copy(report->ending.log_tail)};
    }
    if (tails.count == 0)
        return;
    FOR_EACH (tail, status->log_tails)
        record_clear(&log_tail_type, tail);
    free(status->log_tails.items);
    status->log_tails = tails;
}

static bool gives_metrics(const struct planner *planner, const struct member *member) {
    autofree char *label = member_label(member);
    return label && text_equal(label, planner->status->metrics_from);
}

// Only an earlier learner takes over, so a restart in which another reports first changes nothing.
void note_metrics_source(struct planner *planner) {
    FOR_EACH (member, planner->members) {
        const struct report *report = bound_report(planner->view, member);
        if (report && report->metrics.count > 0) {
            free(planner->status->metrics_from);
            planner->status->metrics_from = member_label(member);
            return;
        }
        if (planner->status->metrics_from && gives_metrics(planner, member))
            return;
    }
}

void note_series(struct planner *planner) {
    const struct member *source = LIST_FIND(member, planner->members, gives_metrics(planner, member));
    const struct report *report =
        last_report(planner, source ? (size_t)(source - planner->members.items) : 0);
    if (report && !planner->job->results_source)
        thinned_append(&planner->status->series, &report->series);
}
