// Autoscalers evict pods to pack them onto fewer nodes, which would restart a whole job. So a pod is made
// with the annotations that forbid it, and loses them for as long as it is idle.
#include <ffdl/job/actions.h>

// Learners mostly finish together, and their pods then go.
#define FINISHED_PATIENCE SECONDS(30)

void set_protection(struct planner *planner, const struct pod *pod, bool is_on) {
    unsigned wrong = is_on ? pod->managed_protections & ~pod->protections : pod->protections;
    json_object *patch = wrong ? patch_pod(planner, is_on ? PROTECT_POD : UNPROTECT_POD, pod) : NULL;
    for (size_t i = 0; i < COUNT_OF(protections); i++) {
        const char *value = is_on ? protections[i].on : protections[i].off;
        if (wrong & 1U << i)
            json_append(patch,
                        JSON_OBJECT({"op", json_text(value ? "add" : "remove")},
                                    {"path", json_text(protections[i].path)}, {"value", json_text(value)}));
    }
}

// The first learner's helper commits the checkpoints of all. One that lacks its store owes it a part, once a
// peer has files.
static bool has_done_its_part(struct planner *planner, const struct member *member) {
    return member->has_finished && !member->sync->report.lacks_store && member != planner->members.items &&
           is_due(planner->view, member->sync->ending_seen + FINISHED_PATIENCE);
}

// A store pod always stays protected, since its node may have the only copy of the results.
void reconcile_protections(struct planner *planner) {
    if (plan_has_action(planner->plan, DELETE_SET))
        return;
    const char *stage = planner->controller->stage;
    bool is_in_attempt = text_equal(stage, STAGE_RUNNING) || text_equal(stage, STAGE_STOPPING);
    bool are_all_idle = !is_in_attempt && (planner->controller->outcome || planner->has_idle_pods);
    FOR_EACH (member, planner->members)
        if (member_is_current(member))
            set_protection(planner, member->pod,
                           !are_all_idle && !(is_in_attempt && has_done_its_part(planner, member)));
    FOR_EACH (spare, planner->view->spares)
        if (member_is_current(spare))
            set_protection(planner, spare->pod, !are_all_idle);
}
