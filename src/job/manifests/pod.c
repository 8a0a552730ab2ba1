// A pod template: the generated pod, the user's templates over it, and then our own containers.
#include "draft.h"

// Labels by which other controllers would adopt, queue or prune a pod.
static const char *const foreign_label_prefixes[] = {
    "ffdl.dev/",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "kueue.x-k8s.io/",
    "batch.kubernetes.io/",
    "jobset.sigs.k8s.io/",
    "statefulset.kubernetes.io/",
    "apps.kubernetes.io/",
};
static const char *const foreign_labels[] = {
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "controller-revision-hash",
    "pod-template-hash",
    "controller-uid",
    "job-name",
};

// A mesh's proxy would stand between the operator and the helper, and between the learners.
static const struct {
    const char *section;
    const char *key;
    const char *off;
} mesh_switches[] = {
    {"labels", "sidecar.istio.io/inject", "false"},
    {"labels", "kuma.io/sidecar-injection", "disabled"},
    {"annotations", "linkerd.io/inject", "disabled"},
    {"annotations", "consul.hashicorp.com/connect-inject", "false"},
};

// What a load or store pod takes from the learners' template: their nodes, their identity and their network.
static const char *const helper_pod_fields[] = {
    "nodeName",          "nodeSelector",     "affinity.nodeAffinity", "tolerations", "schedulerName",
    "priorityClassName", "runtimeClassName", "securityContext",       "hostUsers",   "serviceAccountName",
    "serviceAccount",    "imagePullSecrets", "hostAliases",           "dnsPolicy",   "dnsConfig",
};

static bool is_foreign_label(const char *key) {
    if (text_starts_with(key, "ffdl.dev/sweep-") || text_equal(key, "ffdl.dev/trial"))
        return false;
    for (size_t i = 0; i < COUNT_OF(foreign_label_prefixes); i++)
        if (text_starts_with(key, foreign_label_prefixes[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(foreign_labels); i++)
        if (text_equal(key, foreign_labels[i]))
            return true;
    return false;
}

static json_object *pod_metadata(const struct draft *draft, const char *default_container) {
    json_object *labels = job_labels(draft->job);
    autojson *selector = group_selector(draft->job, draft->group);
    merge_over(labels, selector);
    autojson *own = json_parse_text(draft->job->labels);
    JSON_FOR_EACH_KEY (key, own)
        if (!is_foreign_label(key))
            json_set_member(labels, key, json_clone(json_member(own, key)));
    json_object *annotations =
        JSON_OBJECT({"kubectl.kubernetes.io/default-container", json_text(default_container)});
    return JSON_OBJECT({"labels", labels}, {"annotations", annotations});
}

void switch_meshes_off(json_object *metadata) {
    for (size_t i = 0; i < COUNT_OF(mesh_switches); i++) {
        const char *key = mesh_switches[i].key;
        if (!json_member(json_member(metadata, "labels"), key) &&
            !json_member(json_member(metadata, "annotations"), key))
            json_set_member(object_in(metadata, mesh_switches[i].section), key,
                            json_text(mesh_switches[i].off));
    }
}

// Admission may give the last to pods, but only to those that ask for the resource.
void tolerate_gpu_nodes(json_object *pod, const struct config *config, const char *gpu_resource) {
    JSON_FOR_EACH (toleration, config->gpu.tolerations)
        json_append(list_in(pod, "tolerations"), json_clone(toleration));
    if (gpu_resource)
        json_append(list_in(pod, "tolerations"),
                    JSON_OBJECT({"key", json_text(gpu_resource)}, {"operator", json_text("Exists")},
                                {"effect", json_text("NoSchedule")}));
}

static void place_on_gpus(const struct draft *draft, json_object *pod) {
    const struct gpu_config *gpu = &draft->config->gpu;
    const char *type = json_text_at(draft->spec, "resources.gpuType");
    if (!text_is_empty(type))
        json_set_member(pod, "nodeSelector", JSON_OBJECT({gpu->type_label, json_text(type)}));
    if (json_integer_at(draft->spec, "resources.gpus") == 0)
        return; // they may be another vendor's
    bool asks_for_resource = draft->runs_learner && !draft->group->gpu_class;
    tolerate_gpu_nodes(pod, draft->config,
                       asks_for_resource ? NULL : json_text_at(draft->spec, "resources.gpuResource"));
    if (draft->group->claim_template)
        json_set_member(
            pod, "resourceClaims",
            JSON_ARRAY(JSON_OBJECT({"name", json_text(GPU_CLAIM)},
                                   {"resourceClaimTemplateName", json_text(draft->group->claim_template)})));
    if (draft->runs_learner)
        json_set_member(pod, "runtimeClassName", json_text(text_or(gpu->runtime_class, NULL)));
}

static json_object *generated_pod(const struct draft *draft) {
    bool uploads = source_form(json_member(draft->spec, "results"))->is_bucket;
    int64_t allowance =
        uploads ? draft->config->helper.last_upload_seconds : draft->config->timeouts.pod_exit / 1000;
    json_object *pod =
        JSON_OBJECT({"enableServiceLinks", json_flag(false)},
                    {"terminationGracePeriodSeconds",
                     json_integer(LESSER(draft->job->grace_seconds, INT32_MAX) + allowance)},
                    {"serviceAccountName", json_clone(json_member(draft->spec, "serviceAccountName"))},
                    {"priorityClassName", json_clone(json_member(draft->spec, "priorityClassName"))},
                    {"imagePullSecrets", json_clone(json_member(draft->spec, "imagePullSecrets"))},
                    {"containers", JSON_ARRAY(draft->runs_learner ? learner_container(draft) : NULL)},
                    {"volumes", json_clone(draft->volumes)});
    JSON_FOR_EACH (secret, draft->config->helper.image_pull_secrets)
        if (!json_find(json_member(pod, "imagePullSecrets"), "name", json_text_at(secret, "name")))
            json_append(list_in(pod, "imagePullSecrets"), json_clone(secret));
    // Helper pods too, so that a workspace is bound where the learners can reach it.
    if (role_may_have_gpus(draft->spec))
        place_on_gpus(draft, pod);
    return pod;
}

static json_object *template_for_helper_pod(json_object *learner_template) {
    json_object *pod = json_object_new_object();
    for (size_t i = 0; i < COUNT_OF(helper_pod_fields); i++)
        json_set(pod, helper_pod_fields[i],
                 json_clone(json_at(json_member(learner_template, "spec"), helper_pod_fields[i])));
    return JSON_OBJECT({"metadata", json_clone(json_member(learner_template, "metadata"))}, {"spec", pod});
}

// An operator has nodeLostSeconds to act. This is for when it is away, and for pods that show no sign of
// their node's silence. With the defaults it is Kubernetes' own 300 s.
#define TOLERATION_FACTOR 5

void tolerate_silent_node(json_object *pod, const struct config *config) {
    for (size_t i = 0; i < COUNT_OF(node_taints); i++)
        if (!json_find(json_member(pod, "tolerations"), "key", node_taints[i]))
            json_append(list_in(pod, "tolerations"),
                        JSON_OBJECT({"key", json_text(node_taints[i])}, {"operator", json_text("Exists")},
                                    {"effect", json_text("NoExecute")},
                                    {"tolerationSeconds",
                                     json_integer(TOLERATION_FACTOR * config->node_lost_seconds)}));
}

// A template's own settings stay.
static void protect_from_consolidation(json_object *metadata) {
    json_object *annotations = object_in(metadata, "annotations");
    autobuffer managed = {0};
    for (size_t i = 0; i < COUNT_OF(protections); i++) {
        if (json_member(annotations, protections[i].key))
            continue;
        json_set_member(annotations, protections[i].key, json_text(protections[i].on));
        buffer_printf(&managed, "%s%s", managed.length ? "," : "", protections[i].name);
    }
    json_set_member(annotations, ANNOTATION_PROTECTIONS, json_text(managed.data));
}

static bool names_account(json_object *pod) {
    return !text_is_empty(json_text_at(pod, "serviceAccountName")) ||
           !text_is_empty(json_text_at(pod, "serviceAccount"));
}

static void withhold_token(const struct draft *draft, json_object *pod) {
    if (!draft->runs_learner || (!names_account(pod) && !json_member(pod, "automountServiceAccountToken")))
        json_set_member(pod, "automountServiceAccountToken", json_flag(false));
}

// A cloud's webhook gives its token to every container that the annotation does not name.
static void skip_all_but_helpers(json_object *whole, const char *annotation, const char *separator) {
    static const char *const lists[] = {"spec.initContainers", "spec.containers"};
    autobuffer names = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_FOR_EACH (container, json_at(whole, lists[i])) {
            const char *name = text_or(json_text_at(container, "name"), "");
            if (!text_equal(name, CONTAINER_HELPER) && !text_equal(name, CONTAINER_MOUNT))
                buffer_printf(&names, "%s%s", names.length ? separator : "", name);
        }
    json_set_member(json_at(whole, "metadata.annotations"), annotation, json_text(names.data));
}

// The role of the namespace's default account is then the administrator's, and reaches all its jobs' results.
static void keep_aws_identity_to_helper(const struct config *config, json_object *whole) {
    json_object *bucket = json_member(config->default_results.store, "s3");
    if (bucket && text_is_empty(json_text_at(bucket, "secretName")) &&
        !names_account(json_member(whole, "spec")))
        skip_all_but_helpers(whole, "eks.amazonaws.com/skip-containers", ",");
}

// A job that sets the label itself means the learner to have a token.
static void give_helper_azure_identity(const struct helper_setup *setup, json_object *whole) {
    json_object *labels = json_at(whole, "metadata.labels");
    bool is_needed = source_uses_azure_identity(&setup->results) ||
                     source_uses_azure_identity(&setup->code.from) ||
                     source_uses_azure_identity(&setup->checkpoint_from) ||
                     LIST_ANY(input, setup->data, source_uses_azure_identity(&input->from));
    if (!is_needed || json_member(labels, LABEL_AZURE_IDENTITY))
        return;
    json_set_member(labels, LABEL_AZURE_IDENTITY, json_text("true"));
    skip_all_but_helpers(whole, "azure.workload.identity/skip-containers", ";");
}

// A new block volume belongs to root. The load pod has no other writable claim, so this walks no dataset.
static void open_new_workspace(const struct draft *draft, json_object *pod) {
    if (!text_equal(draft->group->role, ROLE_LOAD) || !draft->job->workspace_claim ||
        json_at(pod, "securityContext.fsGroup"))
        return;
    json_set(pod, "securityContext.fsGroup", json_integer(HELPER_GROUP));
    json_set(pod, "securityContext.fsGroupChangePolicy", json_text("OnRootMismatch"));
}

static void add_claims_of(json_object *pod_template, json_object *pod) {
    JSON_FOR_EACH (volume, json_at(pod_template, "spec.volumes"))
        if (json_member(volume, "persistentVolumeClaim"))
            json_append(list_in(pod, "volumes"), json_clone(volume));
}

// It is only there to be scheduled, so it asks for what a learner does, mounts nothing and ends at once. It
// names every claim that will be used together with the workspace, since each may be tied to a zone or node.
static void stand_in_for_learner(const struct draft *draft, json_object *pod) {
    autojson *of_learners = pod_template_for(draft->config, draft->job, draft->job->groups.items);
    autojson *of_load = pod_template_for(draft->config, draft->job, &draft->job->load_group);
    add_claims_of(of_learners, pod);
    add_claims_of(of_load, pod);
    if (draft->group->gpu_class)
        json_set_member(pod, "resourceClaims", json_clone(json_at(of_learners, "spec.resourceClaims")));
    json_object *helper = json_find(json_member(pod, "containers"), "name", CONTAINER_HELPER);
    autojson *resources = json_clone(json_member(learner_in(of_learners), "resources"));
    if (is_object(resources))
        json_object_object_del(resources, "claims");
    json_set_member(helper, "resources", STEAL(resources));
    json_set_member(helper, "args", JSON_ARRAY(json_text("--version")));
    json_object_object_del(helper, "volumeMounts");
}

static json_object *assemble(struct draft *draft) {
    json_object *whole = JSON_OBJECT(
        {"metadata", pod_metadata(draft, draft->runs_learner ? CONTAINER_LEARNER : CONTAINER_HELPER)},
        {"spec", generated_pod(draft)});
    if (draft->runs_learner) {
        JSON_FOR_EACH (each, json_member(draft->spec, "podTemplates"))
            merge_over(whole, each);
    } else {
        autojson *part = template_for_helper_pod(json_member(draft->spec, "podTemplate"));
        merge_over(whole, part);
    }
    json_object *pod = object_in(whole, "spec");
    switch_meshes_off(object_in(whole, "metadata"));
    protect_from_consolidation(object_in(whole, "metadata"));
    withhold_token(draft, pod);
    tolerate_silent_node(pod, draft->config);
    open_new_workspace(draft, pod);
    if (learner_in(whole))
        finish_learner(draft, learner_in(whole), pod);
    if (learner_in(whole) && draft->group->has_host_network)
        finish_host_network(draft, whole);
    add_helper_containers(draft, pod);
    keep_aws_identity_to_helper(draft->config, whole);
    give_helper_azure_identity(&draft->setup, whole);
    if (draft->group == &draft->job->bind_group)
        stand_in_for_learner(draft, pod);
    fold_claims(pod);
    return whole;
}

json_object *pod_template_for(const struct config *config, const struct job *job, const struct group *group) {
    autojson *job_spec = json_parse_text(job->spec);
    autojson *spec = spec_for_role(config, job_spec, group->role);
    autojson *volumes = json_object_new_array();
    autojson *learner_mounts = json_object_new_array();
    autojson *helper_mounts = json_object_new_array();
    autojson *fuse_mounts = json_object_new_array();
    struct draft draft = {.config = config,
                          .job = job,
                          .group = group,
                          .runs_learner = group_trains(group),
                          .spec = spec,
                          .volumes = volumes,
                          .learner_mounts = learner_mounts,
                          .helper_mounts = helper_mounts,
                          .fuse_mounts = fuse_mounts};
    draft_storage(&draft);
    json_object *whole = assemble(&draft);
    record_clear(&helper_setup_type, &draft.setup);
    return whole;
}
