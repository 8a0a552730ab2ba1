// The container that runs the user's command.
#include "draft.h"

#include <ctype.h>
#include <ffdl/protocol/agent.h>
#include <string.h>

#define MODEL_DIR JOB_DIR "/" MODEL_FOLDER
#define GRACE_VARIABLE "FFDL_GRACE_SECONDS"

json_object *literal_text(const char *text) {
    autobuffer doubled = {0};
    for (const char *at = text_or(text, ""); *at; at++)
        buffer_append(&doubled, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
    return json_text(buffer_text(&doubled));
}

json_object *literal_variable(const char *name, const char *value) {
    return JSON_OBJECT({"name", json_text(name)}, {"value", literal_text(value)});
}

void set_resource(json_object *container, const char *name, json_object *quantity) {
    if (quantity_value(quantity) <= 0)
        return;
    json_object *resources = object_in(container, "resources");
    json_set_member(object_in(resources, "requests"), name, json_text(quantity_text(quantity)));
    json_set_member(object_in(resources, "limits"), name, json_text(quantity_text(quantity)));
}

json_object *restricted_context(void) {
    return JSON_OBJECT({"allowPrivilegeEscalation", json_flag(false)},
                       {"capabilities", JSON_OBJECT({"drop", JSON_ARRAY(json_text("ALL"))})});
}

// `env` beats `envFrom` in a container. So each of our variables is followed by an optional reference to the
// same key of each source: the kubelet keeps the last definition that exists.
static void add_default(json_object *env, json_object *spec, const char *name, const char *value) {
    json_append(env, literal_variable(name, value));
    JSON_FOR_EACH (source, json_member(spec, "envFrom")) {
        const char *prefix = text_or(json_text_at(source, "prefix"), "");
        if (!text_starts_with(name, prefix) || text_equal(name, prefix))
            continue;
        bool is_secret = json_member(source, "secretRef") != NULL;
        json_object *key = JSON_OBJECT(
            {"name", json_text(json_text_at(source, is_secret ? "secretRef.name" : "configMapRef.name"))},
            {"key", json_text(name + strlen(prefix))}, {"optional", json_flag(true)});
        json_append(env, JSON_OBJECT({"name", json_text(name)},
                                     {"valueFrom",
                                      JSON_OBJECT({is_secret ? "secretKeyRef" : "configMapKeyRef", key})}));
    }
}

static void add_number(json_object *env, json_object *spec, const char *name, int64_t number) {
    autofree char *text = text_format("%lld", (long long)number);
    add_default(env, spec, name, text);
}

static void add_data_variables(json_object *env, json_object *spec) {
    JSON_FOR_EACH (data, json_member(spec, "data")) {
        autofree char *path = data_mount_path(data);
        autofree char *name = text_format("DATA_DIR_%s", text_or(json_text_at(data, "name"), ""));
        for (char *at = name; *at; at++)
            *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
        if (data_index == 0)
            add_default(env, spec, "DATA_DIR", path);
        add_default(env, spec, name, path);
    }
}

static json_object *learner_env(const struct draft *draft) {
    json_object *spec = draft->spec;
    const struct group *learners = &draft->job->groups.items[0];
    autofree char *checkpoints = path_join(draft->setup.result_dir, "checkpoints");
    autofree char *grace = text_format("%lld", (long long)draft->job->grace_seconds);
    json_object *env = JSON_ARRAY(literal_variable(GRACE_VARIABLE, grace));
    add_default(env, spec, "TRAINING_ID", draft->job->training_id);
    add_default(env, spec, "MODEL_DIR", MODEL_DIR);
    add_default(env, spec, "JOB_STATE_DIR", JOB_DIR);
    add_default(env, spec, "RESULT_DIR", draft->setup.result_dir);
    add_default(env, spec, "CHECKPOINT_DIR", checkpoints);
    add_default(env, spec, "LEARNER_NAME_PREFIX", learners->name);
    add_default(env, spec, "FFDL_ROLE", draft->group->role);
    if (!takes_ranks(draft->job, draft->group))
        add_number(env, spec, "NUM_LEARNERS", learners->replicas);
    add_number(env, spec, "GPU_COUNT", draft->group->gpus + claimed_gpus(draft->job, draft->group).visible);
    add_data_variables(env, spec);
    JSON_FOR_EACH (variable, json_member(spec, "env"))
        env_put(env, json_clone(variable));
    return env;
}

json_object *learner_container(const struct draft *draft) {
    json_object *spec = draft->spec;
    json_object *learner =
        JSON_OBJECT({"name", json_text(CONTAINER_LEARNER)}, {"image", json_clone(json_member(spec, "image"))},
                    {"imagePullPolicy", json_clone(json_member(spec, "imagePullPolicy"))},
                    {"command", agent_command(spec)}, {"env", learner_env(draft)},
                    {"envFrom", json_clone(json_member(spec, "envFrom"))},
                    {"volumeMounts", json_clone(draft->learner_mounts)},
                    {"terminationMessagePolicy", json_text("FallbackToLogsOnError")});
    json_object *extended = json_at(spec, "resources.extended");
    JSON_FOR_EACH_KEY (name, extended)
        set_resource(learner, name, json_member(extended, name));
    set_resource(learner, "cpu", json_at(spec, "resources.cpu"));
    set_resource(learner, "memory", json_at(spec, "resources.memory"));
    set_resource(learner, "ephemeral-storage", json_at(spec, "resources.ephemeralStorage"));
    if (draft->group->gpu_class)
        json_set(learner, "resources.claims", JSON_ARRAY(JSON_OBJECT({"name", json_text(GPU_CLAIM)})));
    else
        set_resource(learner, draft->group->gpu_resource, json_at(spec, "resources.gpus"));
    return learner;
}

// GPUs may also be asked for under `extended`, in a template, or by a resource claim.
static bool may_have_gpus(json_object *learner, const char *gpu_resource) {
    json_object *limits = json_at(learner, "resources.limits");
    JSON_FOR_EACH_KEY (name, limits) {
        bool is_gpu = text_equal(name, gpu_resource) || text_contains(name, "gpu") ||
                      text_starts_with(name, "nvidia.com/") || text_starts_with(name, "amd.com/");
        if (is_gpu && quantity_value(json_member(limits, name)) > 0)
            return true;
    }
    return json_count(json_at(learner, "resources.claims")) > 0;
}

// CUDA and ROCm images ask their container runtime for every GPU of the node.
void hide_gpus(json_object *container) {
    json_object *env = list_in(container, "env");
    if (!json_find(env, "name", "NVIDIA_VISIBLE_DEVICES"))
        json_append(env, literal_variable("NVIDIA_VISIBLE_DEVICES", "void"));
    if (!json_find(env, "name", "AMD_VISIBLE_DEVICES"))
        json_append(env, literal_variable("AMD_VISIBLE_DEVICES", "none"));
}

// Root images need their capabilities, as for apt-get. One that is said not to be root loses nothing by this.
static void restrict_if_not_root(json_object *learner, json_object *pod) {
    json_object *own = json_member(learner, "securityContext");
    json_object *deciding = json_member(own, "runAsNonRoot") ? own : json_member(pod, "securityContext");
    if (!json_flag_at(deciding, "runAsNonRoot") || json_flag_at(own, "privileged"))
        return;
    autojson *defaults = restricted_context();
    if (text_contains(json_render(json_at(own, "capabilities.add")), "SYS_ADMIN"))
        json_object_object_del(defaults, "allowPrivilegeEscalation");
    if (!json_at(pod, "securityContext.seccompProfile"))
        json_set(defaults, "seccompProfile.type", json_text("RuntimeDefault"));
    merge_under(object_in(learner, "securityContext"), defaults);
}

// The agent then empties it between attempts, which it must not do to the node's or to a sidecar's files.
static bool has_own_shared_memory(json_object *learner, json_object *pod) {
    json_object *mount = json_find(json_member(learner, "volumeMounts"), "mountPath", SHM_DIR);
    autojson *containers = all_containers(pod);
    JSON_FOR_EACH (container, containers)
        if (container != learner && json_find(json_member(container, "volumeMounts"), "name", SHM_VOLUME))
            return false;
    return text_equal(json_text_at(mount, "name"), SHM_VOLUME);
}

void finish_learner(const struct draft *draft, json_object *learner, json_object *pod) {
    if (!may_have_gpus(learner, draft->group->gpu_resource))
        hide_gpus(learner);
    if (has_own_shared_memory(learner, pod))
        json_append(list_in(learner, "env"), literal_variable(AGENT_SHM_DIR_VARIABLE, SHM_DIR));
    restrict_if_not_root(learner, pod);
    finish_command(draft->spec, learner, pod);
}
