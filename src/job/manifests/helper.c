// The containers that we add to a pod. No template reaches them, and neither do the user's variables.
#include "draft.h"

#include <strings.h>

#define TOKEN_PATH "/var/run/secrets/kubernetes.io/serviceaccount"
#define NO_TOKEN_VOLUME "ffdl-no-token"
#define FUSE_STATE_VOLUME "ffdl-mount-state"
#define FUSE_MEMORY_FLOOR "512Mi" // s3fs caches the attributes of up to 100,000 objects

// Requests of ours would turn a BestEffort pod into a Burstable one.
static bool needs_resources(const struct draft *draft, json_object *pod) {
    static const char *const paths[] = {"resources.requests.cpu", "resources.requests.memory",
                                        "resources.limits.cpu", "resources.limits.memory"};
    autojson *containers = all_containers(pod);
    JSON_FOR_EACH (container, containers)
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            if (quantity_value(json_at(container, paths[i])) > 0)
                return true;
    return !draft->runs_learner || json_at(draft->spec, "helper.resources");
}

static void set_helper_resource(json_object *container, const struct draft *draft, const char *name) {
    json_object *own = json_member(json_at(draft->spec, "helper.resources"), name);
    set_resource(container, name,
                 quantity_value(own) > 0 ? own : json_member(draft->config->helper.resources, name));
}

// With no user named, ours is the image's, or the one that the cluster assigns.
static json_object *unprivileged_context(const struct draft *draft, json_object *pod) {
    static const char *const ids[] = {"runAsUser", "runAsGroup"};
    json_object *of_pod = json_member(pod, "securityContext");
    json_object *of_learner =
        json_member(learner_in(json_member(draft->spec, "podTemplate")), "securityContext");
    json_object *context = restricted_context();
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        json_set_member(context, ids[i],
                        json_clone(json_member(json_member(of_pod, ids[i]) ? of_pod : of_learner, ids[i])));
    bool is_root = json_member(context, "runAsUser") && json_integer_at(context, "runAsUser") == 0;
    json_set_member(context, "runAsNonRoot", json_flag(!is_root));
    json_set_member(context, "readOnlyRootFilesystem", json_flag(true));
    if (!json_member(of_pod, "seccompProfile"))
        json_set(context, "seccompProfile.type", json_text("RuntimeDefault"));
    return context;
}

// What all of our containers have in common.
static json_object *common_container(const struct draft *draft, json_object *pod) {
    json_object *common = JSON_OBJECT({"image", json_text(draft->config->helper.image)},
                                      {"imagePullPolicy", json_text(draft->config->helper.image_pull_policy)},
                                      {"securityContext", unprivileged_context(draft, pod)},
                                      {"terminationMessagePolicy", json_text("FallbackToLogsOnError")});
    if (needs_resources(draft, pod)) {
        set_helper_resource(common, draft, "cpu");
        set_helper_resource(common, draft, "memory");
    }
    // Admission mounts the token in every container that has nothing at its path.
    json_object *automount = json_member(pod, "automountServiceAccountToken");
    if (!automount || json_flag_at(automount, "")) {
        json_append(list_in(pod, "volumes"), empty_volume(NO_TOKEN_VOLUME));
        json_append(list_in(common, "volumeMounts"), volume_mount(NO_TOKEN_VOLUME, TOKEN_PATH, NULL, true));
    }
    return common;
}

static json_object *new_container(json_object *common, const char *name, json_object *command,
                                  json_object *mounts) {
    json_object *container =
        JSON_OBJECT({"name", json_text(name)}, {"command", command}, {"volumeMounts", mounts});
    merge_over(container, common);
    return container;
}

json_object *pod_field_variable(const char *name, const char *field) {
    json_object *variable = JSON_OBJECT({"name", json_text(name)});
    json_set(variable, "valueFrom.fieldRef.fieldPath", json_text(field));
    return variable;
}

static bool is_proxy_variable(const char *name) {
    static const char *const names[] = {"http_proxy", "https_proxy", "all_proxy", "no_proxy"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static json_object *helper_env(struct draft *draft, const char *mode) {
    json_object *env = json_object_new_array();
    JSON_FOR_EACH (variable, draft->config->helper.env)
        env_put(env, json_clone(variable));
    // A job's author must not steer the privileged container, as with LD_PRELOAD or PATH.
    JSON_FOR_EACH (variable, json_at(draft->spec, "helper.env"))
        if (!text_equal(mode, "mount") || is_proxy_variable(json_text_at(variable, "name")))
            env_put(env, json_clone(variable));
    text_replace(&draft->setup.mode, mode);
    autojson *setup = record_write(&helper_setup_type, &draft->setup);
    env_put(env, pod_field_variable("FFDL_POD_NAME", "metadata.name"));
    env_put(env, pod_field_variable("FFDL_POD_UID", "metadata.uid"));
    env_put(env, literal_variable(HELPER_SETUP_VARIABLE, json_render(setup)));
    return env;
}

static void describe_files(struct helper_setup *setup, json_object *spec) {
    setup->from_generation = json_integer_at(spec, "checkpoint.from.job.generation");
    setup->restore_own = text_equal(json_text_at(spec, "checkpoint.restore"), "Own");
    setup->checkpoint_paths = checkpoint_paths(spec);
    setup->has_results_exclude = json_at(spec, "results.exclude") != NULL;
    JSON_FOR_EACH (pattern, json_at(spec, "results.exclude"))
        texts_append(&setup->results_exclude, text_or(json_text_at(pattern, ""), ""));
}

static void describe_job(struct draft *draft) {
    struct helper_setup *setup = &draft->setup;
    setup->public_key = text_copy(draft->config->public_key);
    setup->training_id = text_copy(draft->job->training_id);
    setup->role = text_copy(draft->group->role);
    setup->learners = draft->job->groups.items[0].replicas;
    setup->takes_ranks = takes_ranks(draft->job, draft->group);
    setup->has_no_framework =
        !json_at(draft->spec, "framework.name") && !json_at(draft->spec, "framework.launcher");
    bool wants_torch = setup->has_no_framework && refers_to_torch_variables(draft->spec);
    setup->launcher = text_copy(wants_torch ? "Torch" : json_text_at(draft->spec, "launcher"));
    json_object *learner = learner_in(json_member(draft->spec, "podTemplate"));
    setup->has_claims = json_count(json_at(learner, "resources.claims")) > 0;
    struct claimed_gpus claimed = claimed_gpus(draft->job, draft->job->groups.items);
    setup->gpus =
        claimed.may_vary ? 0 : draft->job->groups.items[0].gpus + claimed.visible; // 0: torchrun counts
    setup->leader_completes = draft->job->leader_completes;
    setup->host_network = draft->group->has_host_network;
    setup->grace_seconds = draft->job->grace_seconds;
    setup->node_identity = draft->config->helper.node_identity;
    const struct timeouts *timeouts = &draft->config->timeouts;
    setup->store_silence_seconds = timeouts->store_silence / 1000;
    setup->store_outage_seconds = timeouts->store_outage / 1000;
    setup->store_refusal_seconds = timeouts->store_refusal / 1000;
    setup->remote_shell_seconds = timeouts->remote_shell / 1000;
    json_object *metrics = json_member(draft->spec, "metrics");
    setup->metrics = metrics && draft->runs_learner ? text_copy(json_render(metrics)) : NULL;
}

// The kubelet holds a pod's emptyDirs to the sum of its containers' limits.
static void describe_disk(struct draft *draft, json_object *pod) {
    double limit = 0;
    JSON_FOR_EACH (container, json_member(pod, "containers"))
        limit += quantity_value(json_at(container, "resources.limits.ephemeral-storage"));
    JSON_FOR_EACH (container, json_member(pod, "initContainers"))
        limit += limit > 0 ? quantity_value(json_at(container, "resources.limits.ephemeral-storage")) : 0;
    draft->setup.disk_limit = limit > 0 && limit < (double)INT64_MAX ? (int64_t)limit : 0;
    draft->setup.disk_reserve_percent = draft->config->helper.disk_reserve_percent;
}

static json_object *helper_command(void) {
    return JSON_ARRAY(json_text("/usr/bin/ffdl-agent"), json_text("exec"), json_text(HELPER_PATH));
}

static json_object *helper_container(struct draft *draft, json_object *common) {
    json_object *helper =
        new_container(common, CONTAINER_HELPER, helper_command(), json_clone(draft->helper_mounts));
    if (!draft->runs_learner) {
        autofree char *job_dir = workspace_path(draft, "job");
        json_set_member(helper, "args", JSON_ARRAY(json_text("--job-dir"), literal_text(job_dir)));
    }
    json_set_member(helper, "env", helper_env(draft, helper_mode(draft->group)));
    if (!draft->setup.host_network)
        json_set_member(helper, "ports",
                        JSON_ARRAY(JSON_OBJECT({"name", json_text("ffdl-sync")},
                                               {"containerPort", json_integer(SYNC_PORT)})));
    return helper;
}

static json_object *fuse_container(struct draft *draft, json_object *common, json_object *pod) {
    json_object *fuse =
        new_container(common, CONTAINER_MOUNT, helper_command(), json_clone(draft->fuse_mounts));
    json_append(list_in(pod, "volumes"), empty_volume(FUSE_STATE_VOLUME));
    json_append(list_in(fuse, "volumeMounts"),
                volume_mount(FUSE_STATE_VOLUME, HELPER_STATE_DIR, NULL, false));
    json_set_member(fuse, "image", json_text(draft->config->mount_image));
    json_set_member(fuse, "env", helper_env(draft, "mount"));
    json_set_member(fuse, "securityContext",
                    JSON_OBJECT({"privileged", json_flag(true)}, {"runAsUser", json_integer(0)},
                                {"runAsNonRoot", json_flag(false)}));
    autojson *floor = json_text(FUSE_MEMORY_FLOOR);
    json_object *memory = json_at(fuse, "resources.limits.memory");
    if (memory && quantity_value(memory) < quantity_value(floor))
        set_resource(fuse, "memory", floor);
    return fuse;
}

static void prepend_installer(json_object *spec, json_object *common, json_object *pod) {
    json_object *command =
        JSON_ARRAY(json_text("/usr/bin/ffdl-agent"), json_text("install"), json_text(RUN_DIR));
    json_object *all = JSON_ARRAY(new_container(common, "ffdl-install", command,
                                                JSON_ARRAY(volume_mount(RUN_VOLUME, RUN_DIR, NULL, false))));
    json_object *learner = json_find(json_member(pod, "containers"), "name", CONTAINER_LEARNER);
    json_append(all, entrypoint_container(spec, learner, json_item(all, 0)));
    JSON_FOR_EACH (container, json_member(pod, "initContainers"))
        json_append(all, json_clone(container));
    json_set_member(pod, "initContainers", all);
}

void add_helper_containers(struct draft *draft, json_object *pod) {
    describe_job(draft);
    describe_disk(draft, pod);
    describe_files(&draft->setup, draft->spec);
    autojson *common = common_container(draft, pod);
    if (draft->runs_learner)
        prepend_installer(draft->spec, common, pod);
    json_append(list_in(pod, "containers"), helper_container(draft, common));
    if (json_count(draft->fuse_mounts) > 0)
        json_append(list_in(pod, "containers"), fuse_container(draft, common, pod));
}
