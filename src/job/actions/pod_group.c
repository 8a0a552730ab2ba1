#include "../plan.h"

bool keep_pod_group(struct planner *planner) {
    const struct child *pod_group = planner->observed->pod_group;
    if (!is_gang(planner->config, &planner->controller->admission))
        return true;
    if (!pod_group && planner->observed->gang_listing.state == LISTED && !planner->job->invalid)
        act(planner, CREATE_POD_GROUP, NULL, NULL);
    return pod_group && !pod_group->meta.deletion_time && !set_is_outdated(planner, pod_group);
}

struct cause explain_pod_group(struct planner *planner) {
    struct listing trouble = planner->observed->gang_listing;
    if (trouble.state == LISTED || !is_gang(planner->config, &planner->controller->admission))
        return NO_CAUSE;
    struct cause cause = explain_unread_kind(planner, planner->controller->admission.gang, trouble);
    return cause.message[0] ? cause : NO_CAUSE;
}

void remove_idle_pod_group(struct planner *planner) {
    const struct child *pod_group = planner->observed->pod_group;
    if (!is_gang(planner->config, &planner->controller->admission) || set_is_outdated(planner, pod_group))
        remove_child(planner, DELETE_POD_GROUP, pod_group);
}
