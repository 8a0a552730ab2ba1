// Why the scheduler has not placed a pod.
#include "../plan.h"

#include <inttypes.h>
#include <string.h>

// A new claim takes a moment to bind, and a scheduler a moment to look.
#define BINDING_PATIENCE SECONDS(2)
#define SCHEDULER_PATIENCE SECONDS(20)

// The most that any one node has, whether it is free or not.
struct best_offer {
    double cpu;
    double memory;
    double gpus;
    double gpus_of_type;
};

static struct best_offer find_best_offer(const struct observed *observed, const struct group *group) {
    struct best_offer best = {0};
    FOR_EACH (node, observed->nodes) {
        autojson *resources = group->gpus > 0 ? json_parse_text(node->resources) : NULL;
        double gpus = 0;
        quantity_parse(json_text_at(json_member(resources, group->gpu_resource), ""), &gpus);
        best.cpu = GREATER(best.cpu, node->cpu);
        best.memory = GREATER(best.memory, node->memory);
        best.gpus = GREATER(best.gpus, gpus);
        if (text_is_empty(group->gpu_type) || text_equal(node->gpu_type, group->gpu_type))
            best.gpus_of_type = GREATER(best.gpus_of_type, gpus);
    }
    return best;
}

static struct cause explain_absent_gpus(const struct planner *planner, const struct member *member,
                                        struct best_offer best) {
    const struct group *group = member->group;
    if (best.gpus <= 0)
        return cause_of(CAUSE_PASSING, REASON_NO_GPU_NODES,
                        "Pod %s asks for %" PRId64 " of %s, and no node offers any. The device plugin is "
                        "probably not installed; or set resources.gpuResource to what the nodes offer.",
                        member->name, group->gpus, group->gpu_resource);
    autotexts types = {0};
    autobuffer listed = {0};
    FOR_EACH (node, planner->observed->nodes) {
        if (node->gpu_type && !texts_contain(&types, node->gpu_type)) {
            buffer_printf(&listed, "%s%s", types.count ? ", " : "", node->gpu_type);
            texts_append(&types, node->gpu_type);
        }
    }
    return cause_of(CAUSE_PASSING, REASON_NO_GPU_NODES,
                    "Pod %s asks for GPUs of type %s, and no node has any. Set resources.gpuType to one of "
                    "the types that nodes are labelled with: %s.",
                    member->name, group->gpu_type, text_or(listed.data, "none"));
}

// Says what was asked and what there is, for each resource that is short. True if no node could ever do.
static bool describe_shortage(struct buffer *text, const struct member *member, struct best_offer best) {
    const struct group *group = member->group;
    const char *words = member->pod->unschedulable;
    autofree char *no_gpus = text_format("Insufficient %s", text_or(group->gpu_resource, "GPUs"));
    if (group->gpus > 0 && text_contains(words, no_gpus))
        buffer_printf(text, " It asks for %" PRId64 " of %s, and the most that any node has is %g.",
                      group->gpus, group->gpu_resource, best.gpus_of_type);
    if (text_contains(words, "Insufficient cpu"))
        buffer_printf(text,
                      " It asks for %g CPUs and its helper's share, and the most that any node has is %g.",
                      group->cpu, best.cpu);
    if (text_contains(words, "Insufficient memory")) {
        autofree char *asked = text_from_bytes_count((int64_t)group->memory);
        autofree char *most = text_from_bytes_count((int64_t)best.memory);
        buffer_printf(
            text, " It asks for %s of memory and its helper's share, and the most that any node has is %s.",
            asked, most);
    }
    return (double)group->gpus > best.gpus_of_type || group->cpu >= best.cpu || group->memory >= best.memory;
}

static const char *remedy_for(const char *words, bool fits_no_node) {
    if (fits_no_node)
        return "Ask for less in resources, or add a larger node.";
    if (text_contains(words, "Insufficient") || text_contains(words, "Too many pods"))
        return "The job goes on when there is room; or ask for less in resources.";
    if (text_contains(words, "scheduling gates"))
        return "`kubectl describe pod` names the gate. If Kueue has claimed the pods one by one, suspend the "
               "job, give it the label " LABEL_KUEUE_QUEUE ", and resume it.";
    if (text_contains(words, "taint"))
        return "Add a toleration in podTemplate, or free a node of that taint.";
    if (text_contains(words, "affinity") || text_contains(words, "selector"))
        return "Check the node selector and affinity in podTemplate against the nodes' labels.";
    return "The job goes on when a node can take it.";
}

static struct cause explain_no_room(struct planner *planner, const struct member *member) {
    act(planner, LIST_NODES, NULL, NULL);
    is_due(planner, planner->now + SECONDS(15));
    const char *words = member->pod->unschedulable;
    autobuffer shortage = {0};
    bool fits_no_node = false;
    if (planner->observed->nodes.count > 0) {
        struct best_offer best = find_best_offer(planner->observed, member->group);
        if (member->group->gpus > 0 && best.gpus_of_type <= 0)
            return explain_absent_gpus(planner, member, best);
        fits_no_node = describe_shortage(&shortage, member, best);
    }
    // What the scheduler adds about claims to free and pods to preempt says nothing of the cause.
    const char *end = strstr(words, ". ");
    autofree char *summary = text_copy_bytes(words, end ? (size_t)(end - words) : strlen(words));
    return cause_of(CAUSE_PASSING, REASON_UNSCHEDULABLE, "Pod %s has no node (%s).%s %s", member->name,
                    summary, buffer_text(&shortage), remedy_for(summary, fits_no_node));
}

struct cause explain_unplaced_pod(struct planner *planner, const struct member *member) {
    const struct pod *pod = member->pod;
    const char *words = pod->unschedulable;
    if (!is_due(planner, pod->meta.created + (words ? BINDING_PATIENCE : SCHEDULER_PATIENCE)))
        return NO_CAUSE;
    if (!words)
        return cause_of(CAUSE_PASSING, REASON_NOT_SCHEDULED,
                        "No scheduler has placed or refused pod %s. Check that its scheduler runs, and that "
                        "its claims (%s) can be provisioned.",
                        member->name, text_or(pod->claims, "none"));
    const char *claim = strstr(words, "persistentvolumeclaim \"");
    if (claim && text_contains(claim, "not found")) {
        claim = strchr(claim, '"') + 1;
        return cause_of(CAUSE_PASSING, REASON_CLAIM_MISSING,
                        "Pod %s needs the claim %.*s, which does not exist in this namespace. Create it.",
                        member->name, (int)strcspn(claim, "\""), claim);
    }
    if (text_contains(words, "unbound immediate") || text_contains(words, "persistent volumes to bind"))
        return cause_of(CAUSE_PASSING, REASON_CLAIM_UNBOUND,
                        "Pod %s waits for a volume for one of its claims: %s. `kubectl describe pvc` tells "
                        "why; check the storage class and access modes.",
                        member->name, text_or(pod->claims, "none"));
    return explain_no_room(planner, member);
}
