// Refuses a pod template that would break the pod that it is merged over.
#include <ffdl/job/templates.h>
#include <ffdl/protocol.h>
#include <ffdl/protocol/pod.h>

#define SHOWS_KEYS "it would show the helper's keys to training code"
#define NAMES_PEERS "learners find each other by the names that their StatefulSet gives them"

static const struct {
    const char *key;
    const char *harmless; // the one value that is allowed, as JSON
    const char *why;
} forbidden[] = {
    {"shareProcessNamespace", "false", SHOWS_KEYS},
    {"hostPID", "false", SHOWS_KEYS},
    {"restartPolicy", "\"Always\"", "spec.backoffLimit decides about restarts"},
    {"activeDeadlineSeconds", NULL, "use spec.activeDeadlineSeconds"},
    {"terminationGracePeriodSeconds", NULL, "use spec.terminationGracePeriodSeconds"},
    {"ephemeralContainers", NULL, "`kubectl debug` adds those to a running pod"},
    {"hostname", NULL, NAMES_PEERS},
    {"hostnameOverride", NULL, NAMES_PEERS},
    {"subdomain", NULL, NAMES_PEERS},
    {"setHostnameAsFQDN", "false", NAMES_PEERS},
};

static bool has_key(json_object *object, const char *key) {
    return json_object_object_get_ex(object, key, NULL);
}

// A null would remove what the pod needs, and so counts as the wrong type.
static bool check_type(json_object *object, const char *key, json_type type, const char *field,
                       struct error *error) {
    return !has_key(object, key) || json_object_is_type(json_member(object, key), type) ||
           error_set(error, "%s.%s must be %s; correct or remove it", field, key,
                     type == json_type_array ? "a list" : "a mapping");
}

static bool check_learner(json_object *learner, const char *field, const struct texts *data_paths,
                          struct error *error) {
    if (has_key(learner, "command") || has_key(learner, "args"))
        return error_set(error, "%s sets command or args; move them to spec.command and spec.args", field);
    if (!check_type(learner, "env", json_type_array, field, error) ||
        !check_type(learner, "volumeMounts", json_type_array, field, error))
        return false;
    JSON_FOR_EACH (mount, json_member(learner, "volumeMounts")) {
        autofree char *path = path_join("/", json_text_at(mount, "mountPath"));
        if (path_is_within(path, RUN_DIR) || path_is_within(path, JOB_DIR) ||
            path_is_within(path, RESULTS_MOUNT) || texts_contain(data_paths, path))
            return error_set(error, "%s.volumeMounts: the job already uses %s; choose another mountPath",
                             field, path);
    }
    return true;
}

static bool check_container(json_object *container, const char *field, bool may_be_learner,
                            const struct texts *data_paths, struct error *error) {
    const char *name = json_text_at(container, "name");
    JSON_FOR_EACH (port, json_member(container, "ports")) {
        int64_t number = json_integer_at(port, "containerPort");
        if (number == SYNC_PORT || number == SHELL_PORT)
            return error_set(error, "%s.ports: the helper listens on %d; choose another port", field,
                             (int)number);
    }
    if (text_equal(name, CONTAINER_LEARNER) && may_be_learner)
        return check_learner(container, field, data_paths, error);
    if (text_is_empty(name) || text_equal(name, CONTAINER_LEARNER) || text_starts_with(name, RESERVED_PREFIX))
        return error_set(
            error,
            "%s needs a name of its own: \"learner\" and names that start with \"ffdl-\" are taken. "
            "spec.helper changes the helper",
            field);
    return true;
}

static bool check_containers(json_object *pod, const char *list, const char *field,
                             const struct texts *data_paths, struct error *error) {
    JSON_FOR_EACH (container, json_member(pod, list)) {
        autofree char *inner = text_format("%s.%s[%zu]", field, list, container_index);
        if (!check_container(container, inner, text_equal(list, "containers"), data_paths, error))
            return false;
    }
    return check_type(pod, list, json_type_array, field, error);
}

static bool check_pod(json_object *pod, const char *field, const struct texts *data_paths,
                      struct error *error) {
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (has_key(pod, forbidden[i].key) &&
            !text_equal(json_render(json_member(pod, forbidden[i].key)), forbidden[i].harmless))
            return error_set(error, "remove %s.%s: %s", field, forbidden[i].key, forbidden[i].why);
    JSON_FOR_EACH (volume, json_member(pod, "volumes"))
        if (text_starts_with(json_text_at(volume, "name"), RESERVED_PREFIX))
            return error_set(error,
                             "%s.volumes[%zu]: names that start with \"ffdl-\" are taken; choose another",
                             field, volume_index);
    return check_type(pod, "volumes", json_type_array, field, error) &&
           check_containers(pod, "containers", field, data_paths, error) &&
           check_containers(pod, "initContainers", field, data_paths, error);
}

static bool check_labels(json_object *metadata, const char *field, struct error *error) {
    JSON_FOR_EACH_KEY (key, json_member(metadata, "labels"))
        if (text_starts_with(key, "ffdl.dev/"))
            return error_set(error, "remove %s.labels.%s: the operator sets the ffdl.dev labels", field, key);
    return check_type(metadata, "labels", json_type_object, field, error) &&
           check_type(metadata, "annotations", json_type_object, field, error);
}

bool template_check(json_object *pod_template, const char *field, const struct texts *data_paths,
                    struct error *error) {
    JSON_FOR_EACH_KEY (key, pod_template)
        if (!text_equal(key, "metadata") && !text_equal(key, "spec"))
            return error_set(error, "%s.%s is not part of a pod template; put it under metadata or spec",
                             field, key);
    autofree char *metadata_field = text_format("%s.metadata", field);
    autofree char *pod_field = text_format("%s.spec", field);
    return check_type(pod_template, "metadata", json_type_object, field, error) &&
           check_type(pod_template, "spec", json_type_object, field, error) &&
           check_labels(json_member(pod_template, "metadata"), metadata_field, error) &&
           check_pod(json_member(pod_template, "spec"), pod_field, data_paths, error);
}
