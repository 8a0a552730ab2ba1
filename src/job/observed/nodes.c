#include <ffdl/job/observed.h>

#include <stdlib.h>
#include <string.h>

void node_offer_read(struct node_offer *offer, const struct config *config, json_object *node) {
    json_object *allocatable = json_at(node, "status.allocatable");
    offer->name = text_copy(json_text_at(node, "metadata.name"));
    offer->boot_id = text_copy(json_text_at(node, "status.nodeInfo.bootID"));
    offer->gpu_type =
        text_copy(json_text_at(json_member(json_at(node, "metadata.labels"), config->gpu.type_label), ""));
    quantity_parse(json_text_at(allocatable, "cpu"), &offer->cpu);
    quantity_parse(json_text_at(allocatable, "memory"), &offer->memory);
    autojson *extended = json_object_new_object();
    JSON_FOR_EACH_KEY (resource, allocatable)
        if (strchr(resource, '/'))
            json_set_member(extended, resource, json_clone(json_member(allocatable, resource)));
    offer->resources = text_copy(json_render(extended));
}

void node_offer_clear(struct node_offer *offer) {
    free(offer->name);
    free(offer->gpu_type);
    free(offer->resources);
    free(offer->boot_id);
    *offer = (struct node_offer){0};
}

const struct node_offer *find_node(const struct observed *observed, const char *name) {
    return LIST_FIND(node, observed->nodes, text_equal(node->name, name));
}

struct best_offer find_best_offer(const struct observed *observed, const struct group *group) {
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
