// The fields of a job or role that a pod template would leave with no effect.
#include "private.h"

struct search {
    struct texts *fields;
    json_object *pod; // of the template, as is the next
    json_object *learner;
    json_object *own_pod; // of the template that puts them back, as is the next
    json_object *own_learner;
};

static void note(const struct search *search, const char *prefix, const char *name) {
    *LIST_APPEND(*search->fields) = text_format("%s%s", prefix, name);
}

static bool differs(json_object *given, json_object *own) {
    return given && own && !json_object_equal(given, own);
}

static void compare(const struct search *search, json_object *owner, const char *key, bool is_of_learner) {
    json_object *own = json_member(owner, key);
    if (!differs(json_member(is_of_learner ? search->learner : search->pod, key), own))
        return;
    json_set_member(is_of_learner ? search->own_learner : search->own_pod, key, json_clone(own));
    note(search, "", key);
}

// One that refers to its own name adds to the earlier value.
static bool replaces(json_object *env, json_object *own) {
    const char *name = text_or(json_text_at(own, "name"), "");
    autofree char *reference = text_format("$(%s)", name);
    bool is_replaced = false;
    JSON_FOR_EACH (variable, env) {
        if (!text_equal(json_text_at(variable, "name"), name))
            continue;
        is_replaced = differs(variable, own) &&
                      (is_replaced || !text_contains(json_text_at(variable, "value"), reference));
    }
    return is_replaced;
}

static void compare_env(const struct search *search, json_object *owner) {
    JSON_FOR_EACH (variable, json_member(owner, "env")) {
        if (!replaces(json_member(search->learner, "env"), variable))
            continue;
        json_append(list_in(search->own_learner, "env"), json_clone(variable));
        *LIST_APPEND(*search->fields) = text_format("env[%s]", text_or(json_text_at(variable, "name"), ""));
    }
}

static bool has_other_amount(const struct search *search, const char *side, const char *name,
                             json_object *own) {
    json_object *given = json_member(json_member(json_member(search->learner, "resources"), side), name);
    return given && quantity_value(given) != quantity_value(own);
}

// A template may move the request or the limit of CPU, memory or disk, and the field is still the other.
static void compare_amount(const struct search *search, json_object *own, const char *name,
                           const char *field) {
    bool has_one_amount = text_contains(name, "/") || text_starts_with(name, "hugepages-");
    if (!own || !has_other_amount(search, "limits", name, own) ||
        !(has_one_amount || has_other_amount(search, "requests", name, own)))
        return;
    json_object *resources = object_in(search->own_learner, "resources");
    json_set_member(object_in(resources, "requests"), name, json_text(quantity_text(own)));
    json_set_member(object_in(resources, "limits"), name, json_text(quantity_text(own)));
    note(search, "resources.", field);
}

static void compare_amounts(const struct search *search, json_object *resources, const char *gpu_resource) {
    compare_amount(search, json_member(resources, "cpu"), "cpu", "cpu");
    compare_amount(search, json_member(resources, "memory"), "memory", "memory");
    compare_amount(search, json_member(resources, "ephemeralStorage"), "ephemeral-storage",
                   "ephemeralStorage");
    compare_amount(search, json_member(resources, "gpus"), gpu_resource, "gpus");
    json_object *extended = json_member(resources, "extended");
    JSON_FOR_EACH_KEY (name, extended) {
        autofree char *field = text_format("extended.%s", name);
        compare_amount(search, json_member(extended, name), name, field);
    }
}

static void compare_gpu_type(const struct search *search, json_object *resources, const char *label) {
    json_object *own = json_member(resources, "gpuType");
    if (!differs(json_member(json_member(search->pod, "nodeSelector"), label), own))
        return;
    json_set_member(search->own_pod, "nodeSelector", JSON_OBJECT({label, json_clone(own)}));
    note(search, "resources.", "gpuType");
}

static void compare_shared_memory(const struct search *search, json_object *resources) {
    json_object *mount = json_find(json_member(search->learner, "volumeMounts"), "mountPath", SHM_DIR);
    if (!json_member(resources, "sharedMemory") || !mount ||
        text_equal(json_text_at(mount, "name"), SHM_VOLUME))
        return;
    json_append(list_in(search->own_learner, "volumeMounts"),
                JSON_OBJECT({"name", json_text(SHM_VOLUME)}, {"mountPath", json_text(SHM_DIR)}));
    note(search, "resources.", "sharedMemory");
}

json_object *find_overridden(const struct config *config, json_object *owner, const char *gpu_resource,
                             json_object *pod_template, struct texts *fields) {
    if (!is_object(json_member(pod_template, "spec")))
        return NULL;
    json_object *learner = JSON_OBJECT({"name", json_text(CONTAINER_LEARNER)});
    json_object *pod = JSON_OBJECT({"containers", JSON_ARRAY(learner)});
    autojson *restoring = JSON_OBJECT({"spec", pod});
    const struct search search = {fields, json_member(pod_template, "spec"), learner_in(pod_template), pod,
                                  learner};
    json_object *resources = json_member(owner, "resources");
    compare(&search, owner, "image", true);
    compare(&search, owner, "imagePullPolicy", true);
    compare(&search, owner, "serviceAccountName", false);
    compare(&search, owner, "priorityClassName", false);
    compare_env(&search, owner);
    compare_amounts(&search, resources, gpu_resource);
    compare_gpu_type(&search, resources, config->gpu.type_label);
    compare_shared_memory(&search, resources);
    return fields->count > 0 ? STEAL(restoring) : NULL;
}
