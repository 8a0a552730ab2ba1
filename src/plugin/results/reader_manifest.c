// The pod that reaches a job's store for the user. It has the job's identity, and mounts the store read-only
// unless its task is to write.
#include "reader.h"

#include <ffdl/protocol/grant.h>
#include <ffdl/protocol/pod.h>

#include <json-c/json.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_READER_OF "ffdl.dev/reader-of" // the job's UID. The operator leaves such a pod alone
#define STORE_MOUNT "/mnt/store"
#define USUAL_GPU_TAINT "nvidia.com/gpu"
#define KEYS_MOUNT "/etc/ffdl/keys"
#define CA_MOUNT "/etc/ffdl/ca"
#define LOCK_FILE HELPER_STATE_DIR "/reading"
#define IDLE_SECONDS "60" // after which it ends by itself, if the plugin was killed

static const char *const inherited_fields[] = {
    "serviceAccountName", "imagePullSecrets", "securityContext", "hostUsers",
    "tolerations",        "hostAliases",      "dnsConfig",
};

static json_object *container_of(json_object *pod) {
    return json_item(json_member(pod, "containers"), 0);
}

static void add_volume(json_object *pod, const char *name, const char *kind, json_object *fields,
                       const char *path) {
    json_append(list_in(pod, "volumes"), JSON_OBJECT({"name", json_text(name)}, {kind, fields}));
    json_append(list_in(container_of(pod), "volumeMounts"),
                JSON_OBJECT({"name", json_text(name)}, {"mountPath", json_text(path)},
                            {"readOnly", json_flag(!text_equal(kind, "emptyDir"))}));
}

static void add_bucket(json_object *pod, json_object *source, json_object *ca_bundle,
                       struct export_request *request) {
    source_describe(&request->bucket, source);
    const char *secret = request->bucket.secret_name;
    if (secret) {
        add_volume(pod, "keys", "secret", JSON_OBJECT({"secretName", json_text(secret)}), KEYS_MOUNT);
        request->secret_folder = text_copy(KEYS_MOUNT);
    }
    if (!text_is_empty(json_text_at(ca_bundle, "name"))) {
        json_object *item =
            JSON_OBJECT({"key", json_text(json_text_at(ca_bundle, "key"))}, {"path", json_text("ca.pem")});
        add_volume(
            pod, "ca", "configMap",
            JSON_OBJECT({"name", json_text(json_text_at(ca_bundle, "name"))}, {"items", JSON_ARRAY(item)}),
            CA_MOUNT);
        request->ca_file = text_copy(CA_MOUNT "/ca.pem");
    }
}

// A claim is read with no subPath, which the kubelet would have to create if it were missing. But no other
// namespace's folder may show, and one that is to be written is made as the learners' would be.
static void add_store_volume(json_object *pod, json_object *results, const struct job *job, bool is_written,
                             struct export_request *request) {
    bool is_default = job->results_origin == RESULTS_DEFAULT;
    autofree char *sub_path = is_written && is_default && source_form(results)->is_absolute
                                  ? source_step_up(results)
                                  : text_copy(text_or(json_text_at(results, "pvc.subPath"), ""));
    request->volume = text_copy(STORE_MOUNT);
    bool is_confined = (is_default || is_written) && *sub_path;
    request->folder =
        is_confined || !*sub_path ? text_copy(job->training_id) : text_join(sub_path, '/', job->training_id);
    const char *kind = json_member(results, "nfs") ? "nfs" : "hostPath";
    if (json_member(results, "pvc"))
        add_volume(pod, "store", "persistentVolumeClaim",
                   JSON_OBJECT({"claimName", json_text(json_text_at(results, "pvc.claimName"))}),
                   STORE_MOUNT);
    else
        add_volume(pod, "store", kind, json_clone(json_member(results, kind)), STORE_MOUNT);
    json_object *mount = json_find(json_member(container_of(pod), "volumeMounts"), "name", "store");
    autofree char *relative = path_join("", sub_path);
    json_set_member(mount, "subPath", is_confined ? json_text(relative) : NULL);
    json_set_member(mount, "readOnly", json_flag(!is_written));
    // A learner that is root can write in another user's folder.
    if (is_written && !json_flag_at(container_of(pod), "securityContext.runAsNonRoot"))
        json_set(container_of(pod), "securityContext.capabilities.add",
                 JSON_ARRAY(json_text("DAC_OVERRIDE")));
}

static void add_results_claim(json_object *pod, json_object *source, bool is_written,
                              struct export_request *request) {
    source_describe(&request->bucket, source);
    request->volume = text_copy(STORE_MOUNT);
    // As its server may, it runs on a GPU node if the volume's zone has no other.
    json_append(list_in(pod, "tolerations"),
                JSON_OBJECT({"key", json_text(USUAL_GPU_TAINT)}, {"operator", json_text("Exists")}));
    add_volume(pod, "store", "persistentVolumeClaim",
               JSON_OBJECT({"claimName", json_text(RESULTS_CLAIM_NAME)}), STORE_MOUNT);
    json_set(json_find(json_member(container_of(pod), "volumeMounts"), "name", "store"), "readOnly",
             json_flag(!is_written));
}

// The learner's user, who can read what it wrote. Most images' is root, which here has no capability.
static json_object *security_context(json_object *template, bool may_be_root) {
    json_object *of_pod = json_member(template, "securityContext");
    json_object *of_learner = json_member(
        json_find(json_member(template, "containers"), "name", CONTAINER_LEARNER), "securityContext");
    json_object *user = json_member(of_learner, "runAsUser") ?: json_member(of_pod, "runAsUser");
    json_object *group = json_member(of_learner, "runAsGroup") ?: json_member(of_pod, "runAsGroup");
    bool is_root = user ? json_integer_at(user, "") == 0
                        : may_be_root && !json_flag_at(of_learner, "runAsNonRoot") &&
                              !json_flag_at(of_pod, "runAsNonRoot");
    return JSON_OBJECT({"runAsUser", is_root ? json_integer(0) : json_clone(user)},
                       {"runAsGroup", json_clone(group)}, {"runAsNonRoot", json_flag(!is_root)},
                       {"allowPrivilegeEscalation", json_flag(false)},
                       {"readOnlyRootFilesystem", json_flag(true)},
                       {"capabilities", JSON_OBJECT({"drop", JSON_ARRAY(json_text("ALL"))})},
                       {"seccompProfile", JSON_OBJECT({"type", json_text("RuntimeDefault")})});
}

static json_object *resources(const char *cpu) {
    return JSON_OBJECT({"cpu", json_text(cpu)}, {"memory", json_text("128Mi")});
}

static json_object *container(json_object *spec, json_object *helper, bool may_be_root) {
    const char *image = text_or(getenv(READER_IMAGE_VARIABLE), json_text_at(helper, "image"));
    return JSON_OBJECT(
        {"name", json_text(CONTAINER_HELPER)}, {"image", json_text(image)},
        {"imagePullPolicy", json_clone(json_member(helper, "imagePullPolicy"))},
        {"command", JSON_ARRAY(json_text(HELPER_PATH), json_text("export"), json_text("wait"),
                               json_text(LOCK_FILE), json_text(IDLE_SECONDS))},
        {"env", json_clone(json_at(spec, "helper.env"))},
        {"resources", JSON_OBJECT({"requests", resources("100m")}, {"limits", resources("400m")})},
        {"securityContext", security_context(json_at(spec, "podTemplate.spec"), may_be_root)});
}

static void inherit(json_object *pod, const struct job *job, json_object *spec, json_object *helper) {
    for (size_t i = 0; i < COUNT_OF(inherited_fields); i++)
        json_set(pod, inherited_fields[i],
                 json_clone(json_at(json_at(spec, "podTemplate.spec"), inherited_fields[i])
                                ?: json_at(spec, inherited_fields[i])));
    JSON_FOR_EACH (secret, json_member(helper, "imagePullSecrets"))
        if (!json_find(json_member(pod, "imagePullSecrets"), "name", json_text_at(secret, "name")))
            json_append(list_in(pod, "imagePullSecrets"), json_clone(secret));
    // An export may admit only the learners' nodes. Any other store is better off without them: they may be
    // GPU nodes that have been scaled away, and the scheduler follows a claim's own affinity.
    if (json_at(spec, "results.nfs")) {
        json_set(pod, "nodeSelector", json_clone(json_at(spec, "podTemplate.spec.nodeSelector")));
        json_set(pod, "affinity.nodeAffinity",
                 json_clone(json_at(spec, "podTemplate.spec.affinity.nodeAffinity")));
    }
    // The volume may be bound to a GPU node.
    const struct group *learners = &job->groups.items[0];
    if (learners->gpus > 0)
        json_append(list_in(pod, "tolerations"), JSON_OBJECT({"key", json_text(learners->gpu_resource)},
                                                             {"operator", json_text("Exists")}));
}

json_object *reader_pod_manifest(const struct job *job, const char *node, bool may_be_root,
                                 const struct results_query *query, struct export_request *empty_request) {
    autojson *helper = json_parse_text(job->status.controller.helper);
    autojson *source = json_parse_text(job->results_source);
    // The claim's files are its server's, whoever the job ran as. The job's fsGroup would be put on all of
    // them.
    bool is_on_claim = source_form(source)->kind == SOURCE_CLAIM;
    autojson *spec = is_on_claim ? NULL : json_parse_text(job->spec);
    bool is_bucket = source_form(source)->is_bucket;
    json_object *pod =
        JSON_OBJECT({"restartPolicy", json_text("Never")}, {"terminationGracePeriodSeconds", json_integer(1)},
                    {"automountServiceAccountToken", json_flag(false)},
                    {"enableServiceLinks", json_flag(false)}, {"nodeName", json_text(node)},
                    {"containers", JSON_ARRAY(container(spec, helper, may_be_root && !is_bucket))});
    inherit(pod, job, spec, helper);
    add_volume(pod, "state", "emptyDir", json_object_new_object(), HELPER_STATE_DIR);
    empty_request->lock_file = text_copy(LOCK_FILE);
    empty_request->node_identity = json_flag_at(helper, "nodeIdentity");
    if (is_on_claim)
        add_results_claim(pod, source, query->upload || text_equal(query->task, EXPORT_REMOVE_JOBS),
                          empty_request);
    else if (is_bucket)
        add_bucket(pod, source, json_at(spec, "helper.caBundle") ?: json_member(helper, "caBundle"),
                   empty_request);
    else
        add_store_volume(pod, json_member(spec, "results"), job, query->upload != NULL, empty_request);

    autofree char *stem =
        text_format("%.*s-reader-", (int)LESSER(strcspn(job->meta.name, "."), 40), job->meta.name);
    json_object *metadata = JSON_OBJECT(
        {"generateName", json_text(stem)},
        {"ownerReferences", job->meta.uid ? owner_references(JOB_KIND, job->meta.name, job->meta.uid) : NULL},
        {"labels", JSON_OBJECT({LABEL_READER_OF, json_text(text_or(job->meta.uid, RESULTS_CLAIM_NAME))},
                               {LABEL_CLAIM_READER, is_on_claim ? json_text("true") : NULL},
                               {"sidecar.istio.io/inject", json_text("false")})},
        {"annotations", JSON_OBJECT({"linkerd.io/inject", json_text("disabled")})});
    if (source_uses_azure_identity(&empty_request->bucket))
        json_set_member(json_member(metadata, "labels"), LABEL_AZURE_IDENTITY, json_text("true"));
    return JSON_OBJECT({"apiVersion", json_text("v1")}, {"kind", json_text("Pod")}, {"metadata", metadata},
                       {"spec", pod});
}
