// Why the scheduler has not placed a pod.
#include "rules.h"

#include <string.h>

// A new claim takes a moment to bind, and a scheduler a moment to look.
#define BINDING_PATIENCE SECONDS(2)
#define SCHEDULER_PATIENCE SECONDS(20)

static struct finding diagnose_lack_of_room(const struct view *view, const struct member *member) {
    const struct group *group = member->group;
    view->questions->nodes = true;
    const char *words = member->pod->unschedulable;
    if (text_contains(words, "cannot allocate all claims"))
        return (struct finding){group->gpu_class && !group->pod_claims ? FOUND_NO_GPUS_OF_CLASS
                                                                       : FOUND_NO_DEVICES,
                                member, .name = group->gpu_class, .evidence = words, .number = group->gpus};
    struct best_offer best = find_best_offer(view->observed, group);
    if (view->observed->nodes.count == 0 || group->gpus == 0 || group->gpu_class || best.gpus_of_type > 0)
        return (struct finding){FOUND_NO_ROOM, member};
    if (best.gpus > 0)
        return (struct finding){FOUND_NO_GPU_TYPE, member, .name = group->gpu_type};
    return (struct finding){FOUND_NO_GPUS, member, .name = group->gpu_resource, .number = group->gpus};
}

// The scheduler does not look at a pod until its ResourceClaims exist.
static struct finding diagnose_unmade_claim(const struct view *view, const struct member *member) {
    const struct observed_event *warning = member->group->gpu_class || member->group->pod_claims
                                               ? warning_about(view, &member->pod->meta)
                                               : NULL;
    return warning && text_equal(warning->reason, "FailedResourceClaimCreation")
               ? (struct finding){FOUND_DEVICE_CLAIM_REFUSED, member, .evidence = warning->message}
               : NOTHING_FOUND;
}

struct finding diagnose_unscheduled_pod(const struct view *view, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *words = pod->unschedulable;
    if (!is_due(view, pod->meta.created + BINDING_PATIENCE))
        return NOTHING_FOUND;
    if (!words) {
        struct finding unmade = diagnose_unmade_claim(view, member);
        return unmade.kind || !is_due(view, pod->meta.created + SCHEDULER_PATIENCE)
                   ? unmade
                   : (struct finding){FOUND_NOT_SCHEDULED, member, .name = text_or(pod->claims, "none")};
    }
    const char *device_class = strstr(words, "device class ");
    if (text_contains(device_class, "does not exist"))
        return (struct finding){FOUND_DEVICE_CLASS_MISSING, member,
                                .evidence = device_class + strlen("device class ")};
    const char *claim = strstr(words, "persistentvolumeclaim \"");
    if (claim && text_contains(claim, "not found"))
        return (struct finding){FOUND_CLAIM_MISSING, member, .evidence = strchr(claim, '"') + 1};
    if (text_contains(words, "unbound immediate") || text_contains(words, "persistent volumes to bind"))
        return (struct finding){FOUND_CLAIM_UNBOUND, member, .name = text_or(pod->claims, "none")};
    return diagnose_lack_of_room(view, member);
}
