// The operator's configuration file.
#include "spec.h"

#include <ffdl/job/lifecycle.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_LIMIT 1000000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

// Also the list of the known keys, and of their types.
static const char defaults_text[] =
    "{\"watchNamespaces\":[],"
    "\"helper\":{\"image\":\"\",\"imagePullPolicy\":\"IfNotPresent\",\"imagePullSecrets\":[],"
    "\"resources\":{\"cpu\":\"250m\",\"memory\":\"128Mi\"},\"env\":[],"
    "\"syncSeconds\":60,\"lastUploadSeconds\":120,\"diskReservePercent\":10,"
    "\"caBundle\":{\"name\":\"\",\"key\":\"\"}},"
    "\"mount\":{\"enabled\":false,\"image\":\"\"},"
    "\"frameworks\":{},"
    "\"gpu\":{\"resource\":\"" DEFAULT_GPU_RESOURCE "\","
    "\"typeLabel\":\"nvidia.com/gpu.product\",\"tolerations\":[],\"runtimeClassName\":\"\"},"
    "\"extraIngress\":[],"
    "\"queues\":{},\"defaultQueue\":\"\","
    "\"kueue\":{\"enabled\":false},"
    "\"volcano\":{\"enabled\":false,\"schedulerName\":\"volcano\",\"queue\":\"\"},"
    "\"coscheduling\":{\"enabled\":false,\"schedulerName\":\"scheduler-plugins-scheduler\","
    "\"scheduleTimeoutSeconds\":60},"
    "\"metrics\":{\"perJob\":false},"
    "\"nodeLostSeconds\":60,\"placementTimeoutSeconds\":120,\"maxDisruptions\":10,"
    "\"leaderElection\":{\"leaseSeconds\":15,\"renewSeconds\":10,\"retrySeconds\":2}}";

static const struct {
    const char *path;
    size_t offset;
    int default_seconds;
} timeouts[] = {
    {"timeouts.idlePodsSeconds", offsetof(struct timeouts, idle_pods), 1800},
    {"timeouts.nodeArrivalSeconds", offsetof(struct timeouts, node_arrival), 900},
    {"timeouts.requeueSeconds", offsetof(struct timeouts, requeue), 10},
    {"timeouts.mountRetrySeconds", offsetof(struct timeouts, mount_retry), 20},
    {"timeouts.pullRetrySeconds", offsetof(struct timeouts, pull_retry), 35},
    {"timeouts.refusalRetrySeconds", offsetof(struct timeouts, refusal_retry), 45},
    {"timeouts.operatorReturnSeconds", offsetof(struct timeouts, operator_return), 60},
    {"timeouts.exitCauseSeconds", offsetof(struct timeouts, exit_cause), 15},
    {"timeouts.silentPeerSeconds", offsetof(struct timeouts, silent_peer), 180},
    {"timeouts.stopSeconds", offsetof(struct timeouts, stop), 120},
    {"timeouts.podExitSeconds", offsetof(struct timeouts, pod_exit), 15},
    {"timeouts.stuckPodSeconds", offsetof(struct timeouts, stuck_pod), 120},
    {"timeouts.abandonedPodSeconds", offsetof(struct timeouts, abandoned_pod), 5},
    {"timeouts.orphanSeconds", offsetof(struct timeouts, orphan), 10},
    {"timeouts.helperConnectSeconds", offsetof(struct timeouts, helper_connect), 3},
    {"timeouts.helperAnswerSeconds", offsetof(struct timeouts, helper_answer), 5},
    {"timeouts.helperSilenceSeconds", offsetof(struct timeouts, helper_silence), 10},
    {"timeouts.helperLostSeconds", offsetof(struct timeouts, helper_lost), 3600},
    {"timeouts.apiConnectSeconds", offsetof(struct timeouts, api_connect), 10},
    {"timeouts.apiRequestSeconds", offsetof(struct timeouts, api_request), 35},
    {"timeouts.apiListSeconds", offsetof(struct timeouts, api_list), 65},
    {"timeouts.storeSilenceSeconds", offsetof(struct timeouts, store_silence), 30},
    {"timeouts.storeOutageSeconds", offsetof(struct timeouts, store_outage), 86400},
    {"timeouts.storeRefusalSeconds", offsetof(struct timeouts, store_refusal), 3600},
    {"timeouts.remoteShellSeconds", offsetof(struct timeouts, remote_shell), 30},
};

static const char framework_shape_text[] = "{\"image\":\"\",\"gpuImage\":\"\",\"version\":\"\","
                                           "\"gpuVersion\":\"\",\"launcher\":\"\",\"podTemplate\":{}}";

static const char queue_shape_text[] = "{\"jobs\":0,\"gpus\":0,\"gpusByType\":{}}";

static const char *const type_words[] = {
    [json_type_null] = "empty",       [json_type_boolean] = "true or false",
    [json_type_double] = "a number",  [json_type_int] = "a whole number",
    [json_type_object] = "a mapping", [json_type_array] = "a list",
    [json_type_string] = "text",
};

static bool refuse_key(const char *path, json_object *shape, struct error *error) {
    autobuffer known = {0};
    json_object_object_foreach (shape, key, value) {
        (void)value;
        buffer_printf(&known, "%s%s", known.length ? ", " : "", key);
    }
    return error_set(error, "%s is not a setting; use one of %s", path, buffer_text(&known));
}

static bool check_shape(json_object *value, json_object *shape, const char *path, struct error *error) {
    json_type wanted = json_object_get_type(shape);
    bool is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    if (!value || (is_number && text_starts_with(path, "helper.resources.")))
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

// The choices are written as in a message: "A, B, C".
static bool check_choice(const char *value, const char *choices, const char *path, struct error *error) {
    autofree char *all = text_format(", %s,", choices);
    autofree char *one = text_format(", %s,", value);
    return (!strchr(value, ',') && text_contains(all, one)) ||
           error_set(error, "%s is \"%s\"; use one of %s", path, value, choices);
}

static bool check_frameworks(json_object *frameworks, struct error *error) {
    autojson *shape = json_parse_text(framework_shape_text);
    json_object_object_foreach (frameworks, name, entry) {
        autofree char *path = text_format("frameworks.%s", name);
        autofree char *launcher = text_format("%s.launcher", path);
        autofree char *pod_template = text_format("%s.podTemplate", path);
        if (!check_shape(entry, shape, path, error) ||
            !check_choice(text_or(json_text_at(entry, "launcher"), "None"),
                          "None, Torch, TensorFlow, JAX, XGBoost, MPI", launcher, error) ||
            !template_check(json_member(entry, "podTemplate"), pod_template, NULL, error))
            return false;
    }
    return true;
}

static bool check_limit(json_object *limit, const char *path, const char *key, struct error *error) {
    int64_t number = json_integer_at(limit, "");
    return (json_object_is_type(limit, json_type_int) && number >= 0 && number <= NUMBER_LIMIT) ||
           error_set(error, "%s.%s is %.80s; give a whole number from 0 to %d", path, key,
                     limit ? json_render(limit) : "empty", NUMBER_LIMIT);
}

static bool check_queue(json_object *limits, const char *name, struct error *error) {
    autojson *shape = json_parse_text(queue_shape_text);
    autofree char *path = text_format("queues.%s", name);
    autofree char *types_path = text_format("%s.gpusByType", path);
    if (!*name || !name_fits_label(name) || name[strspn(name, NAME_CHARACTERS ".")])
        return error_set(error, "%s: a queue's name has 1 to 63 lower-case letters, digits, dashes and dots",
                         path);
    if (!check_shape(limits, shape, path, error))
        return false;
    json_object_object_foreach (limits, key, limit)
        if (limit && !is_object(limit) && !check_limit(limit, path, key, error))
            return false;
    if (!json_member(limits, "gpusByType"))
        return true;
    json_object_object_foreach (json_member(limits, "gpusByType"), type, count)
        if (!check_limit(count, types_path, type, error))
            return false;
    return true;
}

static bool check_queues(const struct config *config, struct error *error) {
    json_object_object_foreach (json_member(config->values, "queues"), name, limits)
        if (limits && !check_queue(limits, name, error))
            return false;
    if (json_flag_at(config->values, "volcano.enabled") &&
        json_flag_at(config->values, "coscheduling.enabled"))
        return error_set(error,
                         "volcano.enabled and coscheduling.enabled are both true; a pod has one scheduler");
    const char *fallback = json_text_at(config->values, "defaultQueue");
    return text_is_empty(fallback) || config_queue(config, fallback) ||
           error_set(error, "defaultQueue is \"%s\", which is not in queues; add it there", fallback);
}

// Each item is a mapping, with this key if one is given.
static bool check_items(json_object *values, const char *path, const char *key, struct error *error) {
    JSON_FOR_EACH (item, json_at(values, path)) {
        if (!is_object(item))
            return error_set(error, "%s[%zu] must be a mapping, not %.80s", path, item_index,
                             json_render(item));
        if (key && text_is_empty(json_text_at(item, key)))
            return error_set(error, "%s[%zu] needs a %s", path, item_index, key);
    }
    return true;
}

static bool check_quantity(json_object *values, const char *path, struct error *error) {
    json_object *quantity = json_at(values, path);
    return quantity_value(quantity) > 0 ||
           error_set(error, "%s is %s; give a quantity above zero, such as 500m of CPU or 256Mi of memory",
                     path, json_render(quantity));
}

static bool check_helper(json_object *values, struct error *error) {
    if (text_is_empty(json_text_at(values, "helper.caBundle.name")) !=
        text_is_empty(json_text_at(values, "helper.caBundle.key")))
        return error_set(error, "helper.caBundle needs both a ConfigMap's name and its key");
    if (json_flag_at(values, "mount.enabled") && text_is_empty(json_text_at(values, "mount.image")))
        return error_set(error, "mount.enabled needs mount.image, an image with our programs and s3fs");
    JSON_FOR_EACH (variable, json_at(values, "helper.env"))
        if (json_member(variable, "value") && !json_text_at(variable, "value"))
            return error_set(error, "helper.env[%zu].value must be text; put it in quotes", variable_index);
    return check_choice(json_text_at(values, "helper.imagePullPolicy"), "Always, IfNotPresent, Never",
                        "helper.imagePullPolicy", error) &&
           check_quantity(values, "helper.resources.cpu", error) &&
           check_quantity(values, "helper.resources.memory", error) &&
           check_items(values, "helper.imagePullSecrets", "name", error) &&
           check_items(values, "helper.env", "name", error);
}

static bool check_gpu(json_object *values, struct error *error) {
    if (!text_contains(json_text_at(values, "gpu.resource"), "/"))
        return error_set(error, "gpu.resource must be a device plugin's resource, such as amd.com/gpu");
    if (text_is_empty(json_text_at(values, "gpu.typeLabel")))
        return error_set(error, "gpu.typeLabel must be a node label, such as nvidia.com/gpu.product");
    return check_items(values, "gpu.tolerations", NULL, error);
}

static bool read_number(int64_t *number, json_object *values, const char *path, int least,
                        struct error *error) {
    *number = json_integer_at(values, path);
    return (*number >= least && *number <= NUMBER_LIMIT) ||
           error_set(error, "%s is %s; give a number from %d to %d", path, json_render(json_at(values, path)),
                     least, NUMBER_LIMIT);
}

static bool read_numbers(struct config *config, struct error *error) {
    json_object *values = config->values;
    if (!read_number(&config->node_lost_seconds, values, "nodeLostSeconds", 1, error) ||
        !read_number(&config->placement_timeout_seconds, values, "placementTimeoutSeconds", 1, error) ||
        !read_number(&config->max_disruptions, values, "maxDisruptions", 0, error) ||
        !read_number(&config->sync_seconds, values, "helper.syncSeconds", 1, error) ||
        !read_number(&config->last_upload_seconds, values, "helper.lastUploadSeconds", 1, error) ||
        !read_number(&config->disk_reserve_percent, values, "helper.diskReservePercent", 0, error) ||
        !read_number(&config->lease_seconds, values, "leaderElection.leaseSeconds", 1, error) ||
        !read_number(&config->renew_seconds, values, "leaderElection.renewSeconds", 1, error) ||
        !read_number(&config->retry_seconds, values, "leaderElection.retrySeconds", 1, error))
        return false;
    if (config->disk_reserve_percent > 99)
        return error_set(error, "helper.diskReservePercent is %d; give a number from 0 to 99",
                         (int)config->disk_reserve_percent);
    return (config->retry_seconds < config->renew_seconds && config->renew_seconds < config->lease_seconds) ||
           error_set(error, "leaderElection must have retrySeconds below renewSeconds, and that below "
                            "leaseSeconds");
}

static bool check_order(json_object *values, const char *shorter, const char *longer, bool may_equal,
                        struct error *error) {
    json_object *block = json_member(values, "timeouts");
    int low = (int)json_integer_at(block, shorter), high = (int)json_integer_at(block, longer);
    return low < high || (low == high && may_equal) ||
           error_set(error, "timeouts.%s is %d, and must be %s %s, which is %d", shorter, low,
                     may_equal ? "at most" : "below", longer, high);
}

static bool read_timeouts(struct config *config, struct error *error) {
    json_object *values = config->values;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        int64_t seconds;
        if (!read_number(&seconds, values, timeouts[i].path, 1, error))
            return false;
        *(int64_t *)((char *)&config->timeouts + timeouts[i].offset) = SECONDS(seconds);
    }
    // Connecting is a part of a call, and a new operator must have tried a pod before it acts without it.
    return check_order(values, "helperConnectSeconds", "helperAnswerSeconds", true, error) &&
           check_order(values, "helperAnswerSeconds", "helperSilenceSeconds", false, error) &&
           check_order(values, "apiConnectSeconds", "apiRequestSeconds", true, error) &&
           check_order(values, "apiConnectSeconds", "apiListSeconds", true, error);
}

static bool read_namespaces(struct config *config, struct error *error) {
    json_object *list = json_at(config->values, "watchNamespaces");
    // An empty item is not skipped: if it were the only one, the operator would watch every namespace.
    for (size_t i = 0; i < json_count(list); i++) {
        json_object *item = json_item(list, i);
        const char *name = text_or(json_text_at(item, ""), "");
        if (!*name || !name_fits_label(name) || name[strspn(name, NAME_CHARACTERS)])
            return error_set(error,
                             "watchNamespaces[%zu] is %.80s; give a namespace's name, as text of lower-case "
                             "letters, digits and dashes",
                             i, item ? json_render(item) : "empty");
        if (!texts_contain(&config->watch_namespaces, name))
            texts_append(&config->watch_namespaces, name);
    }
    return true;
}

bool config_read(struct config *empty_config, json_object *values, struct error *error) {
    autojson *defaults = json_parse_text(defaults_text);
    for (size_t i = 0; i < COUNT_OF(timeouts); i++)
        json_set(defaults, timeouts[i].path, json_integer(timeouts[i].default_seconds));
    if (!check_shape(values, defaults, "", error))
        return false;
    json_object *filled = values ? json_clone(values) : json_object_new_object();
    merge_under(filled, defaults);
    *empty_config = (struct config){.values = filled};
    if (read_namespaces(empty_config, error) && read_numbers(empty_config, error) &&
        read_timeouts(empty_config, error) && check_helper(filled, error) &&
        check_frameworks(json_member(filled, "frameworks"), error) && check_queues(empty_config, error) &&
        check_gpu(filled, error) && check_items(filled, "extraIngress", NULL, error))
        return true;
    config_clear(empty_config);
    return false;
}

void config_clear(struct config *config) {
    texts_free(&config->watch_namespaces);
    json_release(&config->values);
    free(config->own_namespace);
    free(config->public_key);
    *config = (struct config){0};
}

json_object *config_queue(const struct config *config, const char *name) {
    return json_member(json_member(config->values, "queues"), name);
}

const char *config_gang(const struct config *config) {
    return json_flag_at(config->values, GANG_VOLCANO ".enabled")        ? GANG_VOLCANO
           : json_flag_at(config->values, GANG_COSCHEDULING ".enabled") ? GANG_COSCHEDULING
                                                                        : NULL;
}
