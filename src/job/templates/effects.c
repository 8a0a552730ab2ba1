// Finds what a pod template says that Kubernetes would accept, and that would then not happen.
#include <ffdl/job/templates.h>

#define OUTLIVES "the container starts long before the command, and outlives it"
#define WOULD_KILL \
    OUTLIVES ", so the probe would kill it while files load or are stored; use spec.stallTimeoutSeconds"
#define RESTARTS "the container does not end with the command; spec.backoffLimit and fatalExitCodes decide"

// Of the learner's container, whose first process is the agent.
static const struct {
    const char *path;
    const char *harmless; // the one value that is allowed, as JSON
    const char *why;
} idle_fields[] = {
    {"livenessProbe", NULL, WOULD_KILL},
    {"startupProbe", NULL, WOULD_KILL},
    {"lifecycle.preStop", NULL,
     "suspensions and restarts stop the command and not its container; handle SIGTERM, or use trap in a "
     "script"},
    {"lifecycle.stopSignal", "\"SIGTERM\"",
     "the command always gets SIGTERM; a script's trap can send it another"},
    {"restartPolicy", "\"Always\"", RESTARTS},
    {"restartPolicyRules", NULL, RESTARTS},
    {"terminationMessagePath", "\"/dev/termination-log\"",
     OUTLIVES "; status.failure has the end of its output"},
    {"tty", "false", "the command writes to a pipe, so that its output can be stored"},
};

// What Kubeflow's kinds of job call the container that trains.
static const char *const trainer_names[] = {"pytorch", "tensorflow", "xgboost", "paddle", "jax",
                                            "mxnet",   "mpi",        "node",    "trainer"};

static const struct {
    const char *section;
    const char *prefix;
    const char *why;
} idle_keys[] = {
    {"labels", "statefulset.kubernetes.io/pod-name", "the StatefulSet sets it"},
    {"labels", "apps.kubernetes.io/pod-index", "the StatefulSet sets it"},
    {"labels", "controller-revision-hash", "the StatefulSet sets it"},
    {"annotations", "kueue.x-k8s.io/podset-slice-", "Kueue's topology slices are not supported"},
    {"annotations", "kueue.x-k8s.io/podset-group-name", "Kueue's pod set groups are not supported"},
};

// The schema of a job holds its own templates to this, but nothing does the chart's.
static bool check_metadata(json_object *metadata, const char *field, struct error *error) {
    JSON_FOR_EACH_KEY (key, metadata)
        if (json_member(metadata, key) && !text_equal(key, "labels") && !text_equal(key, "annotations"))
            return error_set(error,
                             "remove %s.metadata.%s: a template gives pods only labels and annotations",
                             field, key);
    for (size_t i = 0; i < COUNT_OF(idle_keys); i++) {
        json_object *section = json_member(metadata, idle_keys[i].section);
        JSON_FOR_EACH_KEY (key, section)
            if (json_member(section, key) && text_starts_with(key, idle_keys[i].prefix))
                return error_set(error, "remove %s.metadata.%s.%s: %s", field, idle_keys[i].section, key,
                                 idle_keys[i].why);
    }
    return true;
}

// Kubernetes would refuse two items of one name, but merging keeps the last.
static bool check_distinct(json_object *owner, const char *list, const char *key, const char *field,
                           struct error *error) {
    JSON_FOR_EACH (item, json_member(owner, list)) {
        const char *name = json_text_at(item, key);
        if (name && json_find(json_member(owner, list), key, name) != item)
            return error_set(error, "%s.%s[%zu] has the %s of an earlier one, %s; join them, or change one",
                             field, list, item_index, key, name);
    }
    return true;
}

static bool check_learner(json_object *learner, const char *field, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(idle_fields); i++) {
        json_object *value = json_at(learner, idle_fields[i].path);
        if (value && !text_equal(json_render(value), idle_fields[i].harmless))
            return error_set(error, "remove %s.%s: %s", field, idle_fields[i].path, idle_fields[i].why);
    }
    return check_distinct(learner, "volumeMounts", "mountPath", field, error);
}

static bool seems_to_train(json_object *container, const char *gpu_resource) {
    for (size_t i = 0; i < COUNT_OF(trainer_names); i++)
        if (text_equal(json_text_at(container, "name"), trainer_names[i]))
            return true;
    return quantity_value(json_member(json_at(container, "resources.limits"), gpu_resource)) > 0;
}

static bool check_containers(json_object *pod_template, const char *field, const char *gpu_resource,
                             struct error *error) {
    json_object *learner = learner_in(pod_template);
    JSON_FOR_EACH (container, json_at(pod_template, "spec.containers")) {
        autofree char *inner = text_format("%s.containers[%zu]", field, container_index);
        if (container == learner && !check_learner(learner, inner, error))
            return false;
        if (!learner && seems_to_train(container, gpu_resource))
            return error_set(
                error,
                "%s, \"%s\", would run beside the command, which gets none of its settings; name it "
                "\"learner\", or if it is a sidecar, add {name: learner} to that list",
                inner, text_or(json_text_at(container, "name"), ""));
    }
    return true;
}

bool template_takes_effect(json_object *pod_template, const char *field, const char *gpu_resource,
                           struct error *error) {
    json_object *pod = json_member(pod_template, "spec");
    json_object *tolerations = json_member(pod, "tolerations");
    autofree char *pod_field = text_format("%s.spec", field);
    if (tolerations && !json_object_is_type(tolerations, json_type_array))
        return error_set(error, "%s.tolerations must be a list; put a dash before each", pod_field);
    return check_metadata(json_member(pod_template, "metadata"), field, error) &&
           check_distinct(pod, "containers", "name", pod_field, error) &&
           check_distinct(pod, "initContainers", "name", pod_field, error) &&
           check_distinct(pod, "volumes", "name", pod_field, error) &&
           check_containers(pod_template, pod_field, gpu_resource, error);
}
