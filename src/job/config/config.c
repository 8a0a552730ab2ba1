// The operator's configuration file.
#include "private.h"

#include <ffdl/job/templates.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NUMBER_LIMIT 1000000
#define NAME_LIMIT 63
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define AT(member) offsetof(struct config, member)

const char *const gang_sections[] = {[GANG_VOLCANO] = "volcano", [GANG_COSCHEDULING] = "coscheduling"};

static const struct setting {
    const char *path;
    const char *fallback; // as JSON, which also gives the setting's type
    enum {
        OTHER,    // a read_ function takes it
        TEXT,     // char *
        FLAG,     // bool
        NUMBER,   // int64_t
        DURATION, // int64_t: seconds in the file, and milliseconds in the struct
        VERBATIM, // json_object *
    } kind;
    size_t offset;
    int least;
} settings[] = {
    {"watchNamespaces", "[]"},
    {"helper.image", "\"\"", TEXT, AT(helper.image)},
    {"helper.imagePullPolicy", "\"IfNotPresent\"", TEXT, AT(helper.image_pull_policy)},
    {"helper.imagePullSecrets", "[]", VERBATIM, AT(helper.image_pull_secrets)},
    {"helper.resources", "{\"cpu\":\"250m\",\"memory\":\"128Mi\"}", VERBATIM, AT(helper.resources)},
    {"helper.env", "[]", VERBATIM, AT(helper.env)},
    {"helper.syncSeconds", "60", NUMBER, AT(helper.sync_seconds), 1},
    {"helper.lastUploadSeconds", "120", NUMBER, AT(helper.last_upload_seconds), 1},
    {"helper.diskReservePercent", "10", NUMBER, AT(helper.disk_reserve_percent), 0},
    {"helper.caBundle", "{\"name\":\"\",\"key\":\"\"}", VERBATIM, AT(helper.ca_bundle)},
    {"helper.nodeIdentity", "false", FLAG, AT(helper.node_identity)},
    {"defaultResults", "{}"},
    {"resultsClaim.enabled", "true", FLAG, AT(results_claim.is_enabled)},
    {"resultsClaim.size", "\"100Gi\"", TEXT, AT(results_claim.size)},
    {"resultsClaim.storageClassName", "\"\"", TEXT, AT(results_claim.storage_class)},
    {"resultsClaim.setFsGroup", "true", FLAG, AT(results_claim.sets_group)},
    {"resultsClaim.resources", "{\"cpu\":\"250m\",\"memory\":\"256Mi\"}", VERBATIM,
     AT(results_claim.resources)},
    {"resultsClaim.idleSeconds", "300", DURATION, AT(results_claim.idle), 1},
    {"resultsClaim.waitSeconds", "600", DURATION, AT(results_claim.wait), 1},
    {"mount.enabled", "false", FLAG, AT(mount_enabled)},
    {"mount.image", "\"\"", TEXT, AT(mount_image)},
    {"frameworks", "{}"},
    {"gpu.resource", "\"" DEFAULT_GPU_RESOURCE "\"", TEXT, AT(gpu.resource)},
    {"gpu.typeLabel", "\"nvidia.com/gpu.product\"", TEXT, AT(gpu.type_label)},
    {"gpu.tolerations", "[]", VERBATIM, AT(gpu.tolerations)},
    {"gpu.runtimeClassName", "\"\"", TEXT, AT(gpu.runtime_class)},
    {"gpu.deviceClasses", "[\"gpu.*\",\"mig.*\"]", VERBATIM, AT(gpu.device_classes)},
    {"extraIngress", "[]", VERBATIM, AT(extra_ingress)},
    {"queues", "{}"},
    {"defaultQueue", "\"\"", TEXT, AT(default_queue)},
    {"kueue.enabled", "false", FLAG, AT(kueue_enabled)},
    {"volcano", "{\"enabled\":false,\"schedulerName\":\"volcano\"}"},
    {"volcano.queue", "\"\"", TEXT, AT(gang.volcano_queue)},
    {"coscheduling", "{\"enabled\":false,\"schedulerName\":\"scheduler-plugins-scheduler\"}"},
    {"coscheduling.scheduleTimeoutSeconds", "60"},
    {"metrics.perJob", "false", FLAG, AT(metrics_per_job)},
    {"notifications", "{}"},
    {"nodeHealth.signals", "{}"},
    {"nodeHealth.errors", "{}"},
    {"nodeHealth.rememberSeconds", "86400", DURATION, AT(node_health.remember), 0},
    {"nodeHealth.maxSuspectedPercent", "10", NUMBER, AT(node_health.most_suspected_percent), 0},
    {"nodeLostSeconds", "60", NUMBER, AT(node_lost_seconds), 1},
    {"placementTimeoutSeconds", "120", NUMBER, AT(placement_timeout_seconds), 1},
    {"maxDisruptions", "10", NUMBER, AT(max_disruptions), 0},
    {"leaderElection.leaseSeconds", "15", NUMBER, AT(lease_seconds), 1},
    {"leaderElection.renewSeconds", "10", NUMBER, AT(renew_seconds), 1},
    {"leaderElection.retrySeconds", "2", NUMBER, AT(retry_seconds), 1},
    {"timeouts.idlePodsSeconds", "1800", DURATION, AT(timeouts.idle_pods), 1},
    {"timeouts.nodeArrivalSeconds", "900", DURATION, AT(timeouts.node_arrival), 1},
    {"timeouts.requeueSeconds", "10", DURATION, AT(timeouts.requeue), 1},
    {"timeouts.mountRetrySeconds", "20", DURATION, AT(timeouts.mount_retry), 1},
    {"timeouts.pullRetrySeconds", "35", DURATION, AT(timeouts.pull_retry), 1},
    {"timeouts.refusalRetrySeconds", "45", DURATION, AT(timeouts.refusal_retry), 1},
    {"timeouts.operatorReturnSeconds", "60", DURATION, AT(timeouts.operator_return), 1},
    {"timeouts.exitCauseSeconds", "15", DURATION, AT(timeouts.exit_cause), 1},
    {"timeouts.silentPeerSeconds", "180", DURATION, AT(timeouts.silent_peer), 1},
    {"timeouts.stopSeconds", "120", DURATION, AT(timeouts.stop), 1},
    {"timeouts.podExitSeconds", "15", DURATION, AT(timeouts.pod_exit), 1},
    {"timeouts.stuckPodSeconds", "120", DURATION, AT(timeouts.stuck_pod), 1},
    {"timeouts.abandonedPodSeconds", "5", DURATION, AT(timeouts.abandoned_pod), 1},
    {"timeouts.orphanSeconds", "10", DURATION, AT(timeouts.orphan), 1},
    {"timeouts.helperConnectSeconds", "3", DURATION, AT(timeouts.helper_connect), 1},
    {"timeouts.helperAnswerSeconds", "5", DURATION, AT(timeouts.helper_answer), 1},
    {"timeouts.helperSilenceSeconds", "10", DURATION, AT(timeouts.helper_silence), 1},
    {"timeouts.helperLostSeconds", "3600", DURATION, AT(timeouts.helper_lost), 1},
    {"timeouts.noProgressSeconds", "60", DURATION, AT(timeouts.no_progress), 1},
    {"timeouts.hangSeconds", "120", DURATION, AT(timeouts.hang), 1},
    {"timeouts.repeatedHangSeconds", "7200", DURATION, AT(timeouts.repeated_hang), 1},
    {"timeouts.apiConnectSeconds", "10", DURATION, AT(timeouts.api_connect), 1},
    {"timeouts.apiRequestSeconds", "35", DURATION, AT(timeouts.api_request), 1},
    {"timeouts.apiListSeconds", "65", DURATION, AT(timeouts.api_list), 1},
    {"timeouts.storeSilenceSeconds", "30", DURATION, AT(timeouts.store_silence), 1},
    {"timeouts.storeOutageSeconds", "86400", DURATION, AT(timeouts.store_outage), 1},
    {"timeouts.storeRefusalSeconds", "3600", DURATION, AT(timeouts.store_refusal), 1},
    {"timeouts.remoteShellSeconds", "30", DURATION, AT(timeouts.remote_shell), 1},
};

static const char *const type_words[] = {
    [json_type_null] = "empty",       [json_type_boolean] = "true or false",
    [json_type_double] = "a number",  [json_type_int] = "a whole number",
    [json_type_object] = "a mapping", [json_type_array] = "a list",
    [json_type_string] = "text",
};

static bool refuse_key(const char *path, json_object *shape, struct error *error) {
    autobuffer known = {0};
    JSON_FOR_EACH_KEY (key, shape)
        buffer_printf(&known, "%s%s", known.length ? ", " : "", key);
    return error_set(error, "%s is not a setting; use one of %s", path, buffer_text(&known));
}

bool check_shape(json_object *value, json_object *shape, const char *path, struct error *error) {
    json_type wanted = json_object_get_type(shape);
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    if (!value || (is_number && text_contains(path, ".resources.")))
        return true;
    if (!json_object_is_type(value, wanted))
        return error_set(error, "%s must be %s, not %.80s%s", text_or(path, "the configuration"),
                         type_words[wanted], json_render(value),
                         is_number && wanted == json_type_string ? "; put it in quotes" : "");
    if (wanted != json_type_object || json_object_object_length(shape) == 0)
        return true;
    json_object_object_foreach (value, key, member) {
        autofree char *inner = text_format("%s%s%s", path, *path ? "." : "", key);
        if (!json_member(shape, key))
            return refuse_key(inner, shape, error);
        if (!check_shape(member, json_member(shape, key), inner, error))
            return false;
    }
    return true;
}

bool check_choice(const char *value, const char *choices, const char *path, struct error *error) {
    autofree char *all = text_format(", %s,", choices);
    autofree char *one = text_format(", %s,", value);
    return (!strchr(value, ',') && text_contains(all, one)) ||
           error_set(error, "%s is \"%s\"; use one of %s", path, value, choices);
}

static bool is_name(const char *text, const char *characters) {
    return !text_is_empty(text) && strlen(text) <= NAME_LIMIT && !text[strspn(text, characters)];
}

static bool read_setting(struct config *config, const struct setting *setting, json_object *value,
                         struct error *error) {
    void *slot = (char *)config + setting->offset;
    if (setting->kind == TEXT)
        text_replace(slot, json_text_at(value, ""));
    if (setting->kind == FLAG)
        *(bool *)slot = json_flag_at(value, "");
    if (setting->kind == VERBATIM)
        *(json_object **)slot = json_object_get(value);
    if (setting->kind != NUMBER && setting->kind != DURATION)
        return true;
    int64_t number = json_integer_at(value, "");
    if (number < setting->least || number > NUMBER_LIMIT)
        return error_set(error, "%s is %s; give a number from %d to %d", setting->path, json_render(value),
                         setting->least, NUMBER_LIMIT);
    *(int64_t *)slot = setting->kind == DURATION ? SECONDS(number) : number;
    return true;
}

static bool read_namespaces(struct texts *names, json_object *list, const char *path, struct error *error) {
    // An empty item is not skipped: if it were the only one, the list would stand for every namespace.
    for (size_t i = 0; i < json_count(list); i++) {
        json_object *item = json_item(list, i);
        const char *name = json_text_at(item, "");
        if (!is_name(name, NAME_CHARACTERS))
            return error_set(error,
                             "%s[%zu] is %.80s; give a namespace's name, as text of lower-case "
                             "letters, digits and dashes",
                             path, i, item ? json_render(item) : "empty");
        if (!texts_contain(names, name))
            texts_append(names, name);
    }
    return true;
}

static const struct field framework_fields[] = {
    {"image", FIELD_TEXT, offsetof(struct framework, image), .keep_zero = true},
    {"gpuImage", FIELD_TEXT, offsetof(struct framework, gpu_image), .keep_zero = true},
    {"version", FIELD_TEXT, offsetof(struct framework, version), .keep_zero = true},
    {"gpuVersion", FIELD_TEXT, offsetof(struct framework, gpu_version), .keep_zero = true},
    {"launcher", FIELD_TEXT, offsetof(struct framework, launcher), .keep_zero = true},
};
static const struct record_type framework_type = RECORD_TYPE(struct framework, framework_fields);

static bool read_framework(struct framework *framework, const char *name, json_object *entry,
                           struct error *error) {
    framework->name = text_copy(name);
    framework->pod_template = json_clone(json_member(entry, "podTemplate"));
    record_read(&framework_type, framework, entry);
    autojson *shape = record_write(&framework_type, framework);
    json_set_member(shape, "podTemplate", json_object_new_object());
    autofree char *path = text_format("frameworks.%s", name);
    autofree char *launcher = text_format("%s.launcher", path);
    autofree char *pod_template = text_format("%s.podTemplate", path);
    return check_shape(entry, shape, path, error) &&
           check_choice(text_or(framework->launcher, "None"), "None, Torch, TensorFlow, JAX, XGBoost, MPI",
                        launcher, error) &&
           template_check(framework->pod_template, pod_template, &(struct texts){0}, error);
}

static bool read_limit(struct queue_config *queue, int kind, json_object *owner, const char *path,
                       const char *key, struct error *error) {
    json_object *limit = json_member(owner, key);
    if (!limit && kind != LIMIT_GPUS_OF_TYPE)
        return true;
    int64_t amount = json_integer_at(limit, "");
    *LIST_APPEND(queue->limits) =
        (struct queue_limit){kind, kind == LIMIT_GPUS_OF_TYPE ? text_copy(key) : NULL, amount};
    return (json_object_is_type(limit, json_type_int) && amount >= 0 && amount <= NUMBER_LIMIT) ||
           error_set(error, "%s.%s is %.80s; give a whole number from 0 to %d", path, key,
                     limit ? json_render(limit) : "empty", NUMBER_LIMIT);
}

static bool read_queue(struct queue_config *queue, const char *name, json_object *limits,
                       struct error *error) {
    queue->name = text_copy(name);
    autojson *shape = json_parse_text("{\"jobs\":0,\"gpus\":0,\"gpusByType\":{},\"namespaces\":[]}");
    autofree char *path = text_format("queues.%s", name);
    autofree char *types_path = text_format("%s.gpusByType", path);
    if (!is_name(name, NAME_CHARACTERS "."))
        return error_set(error, "%s: a queue's name has 1 to 63 lower-case letters, digits, dashes and dots",
                         path);
    if (!check_shape(limits, shape, path, error) ||
        !read_limit(queue, LIMIT_JOBS, limits, path, "jobs", error) ||
        !read_limit(queue, LIMIT_GPUS, limits, path, "gpus", error))
        return false;
    json_object *types = json_member(limits, "gpusByType");
    JSON_FOR_EACH_KEY (type, types)
        if (!read_limit(queue, LIMIT_GPUS_OF_TYPE, types, types_path, type, error))
            return false;
    json_object *namespaces = json_member(limits, "namespaces");
    autofree char *namespaces_path = text_format("%s.namespaces", path);
    if (namespaces && json_count(namespaces) == 0)
        return error_set(error, "%s is empty; name those that may use the queue, or remove it for all",
                         namespaces_path);
    return read_namespaces(&queue->namespaces, namespaces, namespaces_path, error);
}

static bool read_gang(struct gang_config *gang, json_object *values, struct error *error) {
    gang->coscheduling_timeout_seconds = json_integer_at(values, "coscheduling.scheduleTimeoutSeconds");
    for (enum gang_kind kind = GANG_VOLCANO; kind < COUNT_OF(gang_sections); kind++) {
        json_object *section = json_member(values, gang_sections[kind]);
        if (!json_flag_at(section, "enabled"))
            continue;
        if (gang->kind != GANG_NONE)
            return error_set(error, "%s.enabled and %s.enabled are both true; a pod has one scheduler",
                             gang_sections[gang->kind], gang_sections[kind]);
        gang->kind = kind;
        gang->scheduler_name = text_copy(json_text_at(section, "schedulerName"));
    }
    return true;
}

// A null entry is how Helm's users remove one.
static bool read_settings(struct config *config, json_object *values, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!read_setting(config, &settings[i], json_at(values, settings[i].path), error))
            return false;
    json_object_object_foreach (json_member(values, "frameworks"), framework, entry)
        if (entry && !read_framework(LIST_APPEND(config->frameworks), framework, entry, error))
            return false;
    json_object_object_foreach (json_member(values, "queues"), queue, limits)
        if (limits && !read_queue(LIST_APPEND(config->queues), queue, limits, error))
            return false;
    return read_namespaces(&config->watch_namespaces, json_member(values, "watchNamespaces"),
                           "watchNamespaces", error) &&
           read_default_results(config, json_member(values, "defaultResults"), error) &&
           read_node_health(&config->node_health, json_member(values, "nodeHealth"), error) &&
           read_notifications(config, json_member(values, "notifications"), error) &&
           read_gang(&config->gang, values, error);
}

// Each item is a mapping, with this key if one is given.
static bool check_items(json_object *list, const char *path, const char *key, struct error *error) {
    JSON_FOR_EACH (item, list) {
        if (!is_object(item))
            return error_set(error, "%s[%zu] must be a mapping, not %.80s", path, item_index,
                             json_render(item));
        if (key && text_is_empty(json_text_at(item, key)))
            return error_set(error, "%s[%zu] needs a %s", path, item_index, key);
    }
    return true;
}

static bool check_resources(json_object *resources, const char *section, struct error *error) {
    json_object_object_foreach (resources, resource, quantity)
        if (quantity_value(quantity) <= 0)
            return error_set(error,
                             "%s.resources.%s is %s; give a quantity above zero, such as 500m of CPU or "
                             "256Mi of memory",
                             section, resource, json_render(quantity));
    return true;
}

static bool check_results_claim(const struct results_claim_config *claim, struct error *error) {
    autojson *size = json_text(claim->size);
    if (quantity_value(size) < (double)MIB)
        return error_set(error, "resultsClaim.size is \"%.80s\"; give a size of at least 1Mi, such as 100Gi",
                         claim->size);
    return check_resources(claim->resources, "resultsClaim", error);
}

static bool check_helper(const struct helper_config *helper, struct error *error) {
    if (helper->disk_reserve_percent > 99)
        return error_set(error, "helper.diskReservePercent is %d; give a number from 0 to 99",
                         (int)helper->disk_reserve_percent);
    if (text_is_empty(json_text_at(helper->ca_bundle, "name")) !=
        text_is_empty(json_text_at(helper->ca_bundle, "key")))
        return error_set(error, "helper.caBundle needs both a ConfigMap's name and its key");
    JSON_FOR_EACH (variable, helper->env)
        if (json_member(variable, "value") && !json_text_at(variable, "value"))
            return error_set(error, "helper.env[%zu].value must be text; put it in quotes", variable_index);
    return check_resources(helper->resources, "helper", error) &&
           check_choice(helper->image_pull_policy, "Always, IfNotPresent, Never", "helper.imagePullPolicy",
                        error) &&
           check_items(helper->image_pull_secrets, "helper.imagePullSecrets", "name", error) &&
           check_items(helper->env, "helper.env", "name", error);
}

static bool check_settings(const struct config *config, struct error *error) {
    if (config->retry_seconds >= config->renew_seconds || config->renew_seconds >= config->lease_seconds)
        return error_set(error, "leaderElection must have retrySeconds below renewSeconds, and that below "
                                "leaseSeconds");
    if (config->mount_enabled && text_is_empty(config->mount_image))
        return error_set(error, "mount.enabled needs mount.image, an image with our programs and s3fs");
    if (!text_is_empty(config->default_queue) && !config_queue(config, config->default_queue))
        return error_set(error, "defaultQueue is \"%s\", which is not in queues; add it there",
                         config->default_queue);
    if (!text_contains(config->gpu.resource, "/"))
        return error_set(error, "gpu.resource must be a device plugin's resource, such as amd.com/gpu");
    if (text_is_empty(config->gpu.type_label))
        return error_set(error, "gpu.typeLabel must be a node label, such as nvidia.com/gpu.product");
    JSON_FOR_EACH (pattern, config->gpu.device_classes)
        if (text_is_empty(json_text_at(pattern, "")))
            return error_set(error, "gpu.deviceClasses[%zu] must be a name or a pattern, such as gpu.*",
                             pattern_index);
    return check_helper(&config->helper, error) && check_results_claim(&config->results_claim, error) &&
           check_items(config->gpu.tolerations, "gpu.tolerations", NULL, error) &&
           check_items(config->extra_ingress, "extraIngress", NULL, error);
}

static bool check_order(json_object *timeouts, const char *shorter, const char *longer, bool may_equal,
                        struct error *error) {
    int low = (int)json_integer_at(timeouts, shorter), high = (int)json_integer_at(timeouts, longer);
    return low < high || (low == high && may_equal) ||
           error_set(error, "timeouts.%s is %d, and must be %s %s, which is %d", shorter, low,
                     may_equal ? "at most" : "below", longer, high);
}

// Connecting is a part of a call, and a new operator must have tried a pod before it acts without it.
static bool check_timeouts(json_object *timeouts, struct error *error) {
    return check_order(timeouts, "helperConnectSeconds", "helperAnswerSeconds", true, error) &&
           check_order(timeouts, "helperAnswerSeconds", "helperSilenceSeconds", false, error) &&
           check_order(timeouts, "apiConnectSeconds", "apiRequestSeconds", true, error) &&
           check_order(timeouts, "apiConnectSeconds", "apiListSeconds", true, error);
}

json_object *config_defaults(void) {
    json_object *defaults = json_object_new_object();
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        json_set(defaults, settings[i].path, json_parse_text(settings[i].fallback));
    return defaults;
}

bool config_read(struct config *empty_config, json_object *values, struct error *error) {
    autojson *defaults = config_defaults();
    if (!check_shape(values, defaults, "", error))
        return false;
    autojson *filled = values ? json_clone(values) : json_object_new_object();
    merge_under(filled, defaults);
    *empty_config = (struct config){0};
    if (read_settings(empty_config, filled, error) && check_settings(empty_config, error) &&
        check_timeouts(json_member(filled, "timeouts"), error))
        return true;
    config_clear(empty_config);
    return false;
}

void config_clear(struct config *config) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        void *slot = (char *)config + settings[i].offset;
        if (settings[i].kind == TEXT)
            text_replace(slot, NULL);
        if (settings[i].kind == VERBATIM)
            json_release(slot);
    }
    FOR_EACH (framework, config->frameworks) {
        free(framework->name);
        json_release(&framework->pod_template);
        record_clear(&framework_type, framework);
    }
    FOR_EACH (queue, config->queues) {
        FOR_EACH (limit, queue->limits)
            free(limit->gpu_type);
        free(queue->limits.items);
        texts_free(&queue->namespaces);
        free(queue->name);
    }
    node_health_clear(&config->node_health);
    texts_free(&config->watch_namespaces);
    json_release(&config->default_results.store);
    free(config->frameworks.items);
    free(config->queues.items);
    free(config->gang.scheduler_name);
    notifications_clear(config);
    free(config->folder);
    free(config->own_namespace);
    free(config->public_key);
    *config = (struct config){0};
}

const struct queue_config *config_queue(const struct config *config, const char *name) {
    return LIST_FIND(queue, config->queues, text_equal(queue->name, name));
}

bool queue_is_open_to(const struct queue_config *queue, const char *namespace) {
    return queue->namespaces.count == 0 || texts_contain(&queue->namespaces, namespace);
}

const struct framework *config_framework(const struct config *config, const char *name) {
    const struct framework *exact = LIST_FIND(each, config->frameworks, text_equal(each->name, name));
    return exact || !name ? exact : LIST_FIND(each, config->frameworks, strcasecmp(each->name, name) == 0);
}
