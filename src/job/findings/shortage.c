// What a pod asks for, beside what the nodes have.
#include "words.h"

#include <inttypes.h>
#include <string.h>

#define NODES_NAMED 3

char *list_gpu_types(const struct observed *observed) {
    autotexts types = {0};
    autobuffer listed = {0};
    FOR_EACH (node, observed->nodes) {
        if (node->gpu_type && !texts_contain(&types, node->gpu_type)) {
            buffer_printf(&listed, "%s%s", types.count ? ", " : "", node->gpu_type);
            texts_append(&types, node->gpu_type);
        }
    }
    return text_copy(text_or(listed.data, "none"));
}

// Says what was asked and what there is, for each resource that is short. True if no node could ever do.
static bool compare_with_offer(struct buffer *text, const struct member *member, struct best_offer best) {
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
    return (!group->gpu_class && (double)group->gpus > best.gpus_of_type) || group->cpu >= best.cpu ||
           group->memory >= best.memory;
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

static void name_barred_nodes(struct buffer *text, const struct view *view) {
    const struct texts *barred = view->status ? &view->status->controller.barred_nodes : &(struct texts){0};
    for (size_t i = 0; i < LESSER(barred->count, NODES_NAMED); i++)
        buffer_printf(text, "%s%s", i ? ", " : " The job keeps off ", barred->items[i]);
    if (barred->count > NODES_NAMED)
        buffer_printf(text, " and %zu more", barred->count - NODES_NAMED);
    if (barred->count > 0)
        buffer_append_text(text, "; see status.avoidedNodes and spec.excludeNodes.");
}

// What the scheduler adds about claims to free and pods to preempt says nothing of the cause.
char *summarize_scheduler(const char *words) {
    const char *end = strstr(words, ". ");
    return text_copy_bytes(words, end ? (size_t)(end - words) : strlen(words));
}

char *describe_shortage(const struct view *view, const struct member *member) {
    autobuffer shortage = {0};
    bool fits_no_node = view->observed->nodes.count > 0 &&
                        compare_with_offer(&shortage, member, find_best_offer(view->observed, member->group));
    name_barred_nodes(&shortage, view);
    autofree char *summary = summarize_scheduler(member->pod->unschedulable);
    return text_format("(%s).%s %s", summary, buffer_text(&shortage), remedy_for(summary, fits_no_node));
}
