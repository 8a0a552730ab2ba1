// Merges a pod template over a pod, much as `kubectl patch` would.
#include <ffdl/job/templates.h>

enum item_rule { MERGE_ITEM, REPLACE_ITEM, APPEND_ITEM, PUT_VARIABLE };

// Every other list is replaced whole.
static const struct list_rule {
    const char *list;
    enum item_rule rule;
    const char *key;
} list_rules[] = {
    {"containers", MERGE_ITEM, "name"},
    {"initContainers", MERGE_ITEM, "name"},
    {"volumes", REPLACE_ITEM, "name"},
    {"volumeMounts", REPLACE_ITEM, "mountPath"},
    {"ports", REPLACE_ITEM, "name"},
    {"imagePullSecrets", REPLACE_ITEM, "name"},
    {"resourceClaims", REPLACE_ITEM, "name"},
    {"schedulingGates", REPLACE_ITEM, "name"},
    {"claims", REPLACE_ITEM, "name"},
    {"sysctls", REPLACE_ITEM, "name"},
    {"hostAliases", REPLACE_ITEM, "ip"},
    {"env", PUT_VARIABLE},
    {"envFrom", APPEND_ITEM},
    {"tolerations", APPEND_ITEM},
};

bool is_object(json_object *json) {
    return json_object_is_type(json, json_type_object);
}

json_object *list_in(json_object *object, const char *key) {
    if (!json_object_is_type(json_member(object, key), json_type_array))
        json_set_member(object, key, json_object_new_array());
    return json_member(object, key);
}

json_object *object_in(json_object *object, const char *key) {
    if (!is_object(json_member(object, key)))
        json_set_member(object, key, json_object_new_object());
    return json_member(object, key);
}

const char *quantity_text(json_object *quantity) {
    return !quantity || json_object_is_type(quantity, json_type_string) ? json_text_at(quantity, "")
                                                                        : json_render(quantity);
}

double quantity_value(json_object *quantity) {
    double value = 0;
    return quantity_parse(quantity_text(quantity), &value) ? value : 0;
}

json_object *learner_in(json_object *pod_template) {
    return json_find(json_at(pod_template, "spec.containers"), "name", CONTAINER_LEARNER);
}

json_object *all_containers(json_object *pod) {
    json_object *all = json_object_new_array();
    JSON_FOR_EACH (container, json_member(pod, "containers"))
        json_append(all, json_object_get(container));
    JSON_FOR_EACH (container, json_member(pod, "initContainers"))
        json_append(all, json_object_get(container));
    return all;
}

void env_put(json_object *env, json_object *variable) {
    const char *name = text_or(json_text_at(variable, "name"), "");
    autofree char *reference = text_format("$(%s)", name);
    if (!text_contains(json_text_at(variable, "value"), reference))
        for (size_t i = json_count(env); i-- > 0;)
            if (text_equal(json_text_at(json_item(env, i), "name"), name))
                json_object_array_del_idx(env, i, 1);
    json_append(env, variable);
}

static size_t index_of_match(json_object *list, json_object *item, const char *key) {
    const char *wanted = key ? json_text_at(item, key) : NULL;
    size_t index = wanted ? 0 : json_count(list);
    while (index < json_count(list) && !text_equal(json_text_at(json_item(list, index), key), wanted))
        index++;
    return index;
}

static void merge_item(json_object *list, json_object *item, const struct list_rule *rule) {
    size_t index = index_of_match(list, item, rule->key);
    if (rule->rule == PUT_VARIABLE)
        env_put(list, json_clone(item));
    else if (rule->rule == MERGE_ITEM && index < json_count(list))
        merge_over(json_item(list, index), item);
    else
        json_object_array_put_idx(list, index, json_clone(item));
}

static const struct list_rule *rule_for(const char *key, json_object *value) {
    for (size_t i = 0; json_object_is_type(value, json_type_array) && i < COUNT_OF(list_rules); i++)
        if (text_equal(list_rules[i].list, key))
            return &list_rules[i];
    return NULL;
}

void merge_over(json_object *target, json_object *patch) {
    if (!is_object(target) || !is_object(patch))
        return;
    json_object_object_foreach (patch, key, value) {
        const struct list_rule *rule = rule_for(key, value);
        if (!value) {
            json_object_object_del(target, key);
        } else if (is_object(value)) {
            merge_over(object_in(target, key), value);
        } else if (rule) {
            json_object *list = list_in(target, key);
            JSON_FOR_EACH (item, value)
                merge_item(list, item, rule);
        } else {
            json_set_member(target, key, json_clone(value));
        }
    }
}

void merge_under(json_object *target, json_object *defaults) {
    if (!is_object(target) || !is_object(defaults))
        return;
    json_object_object_foreach (defaults, key, value) {
        if (json_member(target, key))
            merge_under(json_member(target, key), value);
        else
            json_set_member(target, key, json_clone(value));
    }
}
