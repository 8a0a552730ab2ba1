#include <ffdl/job/actions.h>

#include <inttypes.h>
#include <stdlib.h>

#define FINDINGS_NOTED 8

struct planner start_plan(struct plan *plan, struct view *view) {
    return (struct planner){view,          view->config, view->job,     view->observed,          view->now,
                            view->members, plan,         &plan->status, &plan->status.controller};
}

void act(struct planner *planner, enum action_kind kind, const struct group *group,
         const struct object_meta *target) {
    if (!LIST_ANY(old, planner->plan->actions,
                  old->kind == kind && old->group == group && old->target == target))
        *LIST_APPEND(planner->plan->actions) = (struct action){kind, group, target};
}

bool plan_has_action(const struct plan *plan, enum action_kind kind) {
    return LIST_ANY(action, plan->actions, action->kind == kind);
}

json_object *patch_pod(struct planner *planner, enum action_kind kind, const struct pod *pod) {
    json_object *patch =
        JSON_ARRAY(JSON_OBJECT({"op", json_text("test")}, {"path", json_text("/metadata/uid")},
                               {"value", json_text(pod->meta.uid)}));
    *LIST_APPEND(planner->plan->actions) = (struct action){kind, NULL, &pod->meta, patch};
    return patch;
}

void call_members(struct planner *planner, const struct members *members) {
    // An order about an attempt goes to that attempt's pods alone, and to the spares as such.
    bool bound_only = planner->plan->order.step >= STEP_RUN;
    FOR_EACH (member, *members) {
        bool is_spare = member->rank < 0;
        if (!(bound_only && !is_spare ? member->is_bound : member_is_current(member)) ||
            pod_is_gone(member->pod) || !member->pod->address)
            continue;
        *LIST_APPEND(planner->plan->calls) =
            (struct call){member->pod, takes_ranks(planner->job, member->group) ? member->rank + 1 : 0,
                          is_spare && !member->is_bound ? planner->status->checkpoint.generation : 0};
    }
}

static void clear_requests(struct plan *plan) {
    FOR_EACH (action, plan->actions)
        json_release(&action->patch);
    free(plan->actions.items);
    free(plan->calls.items);
    free(plan->questions.warnings_about.items);
    record_clear(&order_type, &plan->order);
    *plan = (struct plan){.status = plan->status, .findings = plan->findings};
}

// What the stage before asked for is dropped: only the last stage of a plan acts.
void enter_stage(struct planner *planner, const char *stage) {
    planner->has_moved |= !text_equal(planner->controller->stage, stage);
    text_replace(&planner->controller->stage, stage);
    clear_requests(planner->plan);
}

void plan_clear(struct plan *plan) {
    texts_free(&plan->new_warnings);
    texts_free(&plan->findings);
    clear_requests(plan);
    record_clear(&job_status_type, &plan->status);
    *plan = (struct plan){0};
}

void note_finding(struct planner *planner, const struct finding *finding) {
    static const char *const weights[] = {"none",       "warning", "transient", "pause",
                                          "disruption", "failure", "fatal"};
    struct texts *noted = &planner->plan->findings;
    if (!finding->kind || noted->count == FINDINGS_NOTED)
        return;
    // Not its description, whose evidence may quote the spec or a pod's output.
    const char *subject = finding->member ? finding->member->name : finding->name;
    autofree char *words = has_words(finding)
                               ? text_format("%s (%s)%s%s", reason_of(finding), weights[weight_of(finding)],
                                             subject ? " of " : "", text_or(subject, ""))
                               : text_copy("an answer is awaited");
    if (!texts_contain(noted, words))
        texts_append(noted, words);
}

char *plan_describe(const struct plan *plan) {
    static const char *const steps[] = {"report", "prepare", "run", "stop"};
#define NAMED(kind) [kind] = #kind
    static const char *const actions[] = {NAMED(CREATE_SERVICE),
                                          NAMED(CREATE_NETWORK_POLICY),
                                          NAMED(CREATE_OPEN_POLICY),
                                          NAMED(CREATE_WORKSPACE_CLAIM),
                                          NAMED(CREATE_SET),
                                          NAMED(CREATE_CLAIM_TEMPLATE),
                                          NAMED(CREATE_WORKLOAD),
                                          NAMED(GROW_WORKLOAD),
                                          NAMED(CREATE_POD_GROUP),
                                          NAMED(UPDATE_WORKLOAD),
                                          NAMED(NUDGE_SET),
                                          NAMED(STEER_SET),
                                          NAMED(SCALE_SET),
                                          NAMED(CANCEL_EVICTION),
                                          NAMED(PROTECT_POD),
                                          NAMED(UNPROTECT_POD),
                                          NAMED(DELETE_SERVICE),
                                          NAMED(DELETE_NETWORK_POLICY),
                                          NAMED(DELETE_WORKSPACE_CLAIM),
                                          NAMED(DELETE_SET),
                                          NAMED(DELETE_WORKLOAD),
                                          NAMED(DELETE_POD_GROUP),
                                          NAMED(DELETE_POD),
                                          NAMED(FORCE_DELETE_POD),
                                          NAMED(DELETE_JOB),
                                          NAMED(DELETE_REVISIONS)};
    autobuffer line = {0};
    buffer_printf(&line, "phase %s, stage %s%s", text_or(plan->status.phase, "none"),
                  text_or(plan->status.controller.stage, "Starting"),
                  plan->writes_status ? "; writes the status" : "");
    FOR_EACH (finding, plan->findings)
        buffer_printf(&line, "; found %s", *finding);
    FOR_EACH (action, plan->actions) {
        const char *name = action->group ? action->group->name : action->target ? action->target->name : NULL;
        buffer_printf(&line, "; %s%s%s", actions[action->kind], name ? " " : "", text_or(name, ""));
    }
    if (plan->calls.count > 0)
        buffer_printf(&line, "; orders %zu pods to %s, attempt %" PRId64, plan->calls.count,
                      steps[plan->order.step], plan->order.attempt);
    if (plan->questions.wake_at)
        buffer_printf(&line, "; wakes at %s", time_format(plan->questions.wake_at).text);
    return STEAL(line.data);
}
