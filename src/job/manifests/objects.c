// The objects that the operator creates for a job.
#include "draft.h"

#include <string.h>

json_object *job_labels(const struct job *job) {
    return JSON_OBJECT({LABEL_JOB_UID, json_text(job->meta.uid)},
                       {LABEL_JOB_NAME, name_fits_label(job->meta.name) ? json_text(job->meta.name) : NULL});
}

bool job_has_peers(const struct job *job) {
    return job->groups.count > 1 || job->groups.items[0].replicas > 1 || job->has_ranks;
}

bool group_trains(const struct group *group) {
    return !text_equal(group->role, ROLE_LOAD) && !text_equal(group->role, ROLE_STORE) &&
           !text_equal(group->role, ROLE_BIND);
}

const char *helper_mode(const struct group *group) {
    return group_trains(group) ? "learner" : group->role + strlen(RESERVED_PREFIX);
}

json_object *group_selector(const struct job *job, const struct group *group) {
    return JSON_OBJECT({LABEL_JOB_UID, json_text(job->meta.uid)},
                       {LABEL_ROLE, json_text(group_trains(group) ? group->role : "helper")},
                       {LABEL_HELPER, group_trains(group) ? NULL : json_text(helper_mode(group))});
}

static json_object *whole_job_selector(const struct job *job) {
    return JSON_OBJECT({LABEL_JOB_UID, json_text(job->meta.uid)});
}

static json_object *matching(json_object *labels) {
    return JSON_OBJECT({"matchLabels", labels});
}

static json_object *owned_object(const struct job *job, const char *api_version, const char *kind,
                                 const char *name, json_object *spec) {
    json_object *owner =
        JSON_OBJECT({"apiVersion", json_text(JOB_API_VERSION)}, {"kind", json_text(JOB_KIND)},
                    {"name", json_text(job->meta.name)}, {"uid", json_text(job->meta.uid)},
                    {"controller", json_flag(true)}, {"blockOwnerDeletion", json_flag(true)});
    json_object *metadata =
        JSON_OBJECT({"name", json_text(name)}, {"namespace", json_text(job->meta.namespace)},
                    {"labels", job_labels(job)}, {"ownerReferences", JSON_ARRAY(owner)});
    return JSON_OBJECT({"apiVersion", json_text(api_version)}, {"kind", json_text(kind)},
                       {"metadata", metadata}, {"spec", spec});
}

json_object *object_of_template(const struct job *job, const char *api_version, const char *kind,
                                const char *name, json_object *spec) {
    json_object *object = owned_object(job, api_version, kind, name, spec);
    json_set(object, "metadata.annotations",
             JSON_OBJECT({ANNOTATION_TEMPLATE, json_text(job->template_digest)}));
    return object;
}

static const char *service_name(const struct job *job) {
    return job->groups.items[0].name;
}

json_object *manifest_scaling_patch(int64_t replicas, const char *set_uid) {
    autofree char *text = text_format("%lld", (long long)replicas);
    json_object *metadata = JSON_OBJECT({"uid", json_text(set_uid)},
                                        {"annotations", JSON_OBJECT({ANNOTATION_REPLICAS, json_text(text)})});
    return JSON_OBJECT({"metadata", metadata}, {"spec", JSON_OBJECT({"replicas", json_integer(replicas)})});
}

struct queue_use queue_use_of(const struct job *job, const struct group *group) {
    struct queue_use use = {group_trains(group) ? job->status.controller.admission.queue : NULL,
                            group->gpu_type, pod_gpus(job, group)};
    FOR_EACH (each, job->groups)
        use.shared_gpus += group_gpus(job, each, 1) - pod_gpus(job, each);
    return use;
}

void annotate_number(json_object *object, const char *key, int64_t number) {
    autofree char *text = text_format("%lld", (long long)number);
    json_set_member(json_at(object, "metadata.annotations"), key, json_text(text));
}

static void note_queue_use(json_object *set, const struct job *job, const struct group *group) {
    struct queue_use use = queue_use_of(job, group);
    json_object *of_pods = object_in(json_at(set, "spec.template.metadata"), "annotations");
    json_object_object_del(of_pods, ANNOTATION_QUEUE_USE); // a template's own
    if (!use.queue)
        return;
    autojson *json = record_write(&queue_use_type, &use);
    json_set_member(of_pods, ANNOTATION_QUEUE_USE, json_text(json_render(json)));
    json_set_member(json_at(set, "metadata.annotations"), ANNOTATION_QUEUE_USE, json_text(json_render(json)));
    annotate_number(set, ANNOTATION_REPLICAS, group->replicas);
}

json_object *manifest_stateful_set(const struct config *config, const struct job *job,
                                   const struct group *group) {
    json_object *pod_template = pod_template_for(config, job, group);
    place_as_admitted(pod_template, job, group);
    // A load or store pod never runs together with the learners.
    if (is_gang(config, &job->status.controller.admission) && group_trains(group))
        join_gang(pod_template, config, job, group);
    json_object *spec = JSON_OBJECT(
        {"replicas", json_integer(group->replicas)}, {"serviceName", json_text(service_name(job))},
        {"podManagementPolicy", json_text("Parallel")},
        {"updateStrategy", JSON_OBJECT({"type", json_text("OnDelete")})},
        {"revisionHistoryLimit", json_integer(1)}, {"selector", matching(group_selector(job, group))},
        {"template", pod_template});
    json_object *set = object_of_template(job, "apps/v1", "StatefulSet", group->name, spec);
    merge_under(json_at(set, "metadata.labels"), json_at(spec, "selector.matchLabels"));
    avoid_nodes(set, job, group);
    note_queue_use(set, job, group);
    return set;
}

json_object *manifest_service(const struct job *job) {
    return owned_object(job, "v1", "Service", service_name(job),
                        JSON_OBJECT({"clusterIP", json_text("None")},
                                    {"publishNotReadyAddresses", json_flag(true)},
                                    {"selector", whole_job_selector(job)}));
}

static json_object *operator_ingress(const struct config *config, const struct job *job) {
    json_object *namespace =
        JSON_OBJECT({"kubernetes.io/metadata.name", json_text(text_or(config->own_namespace, ""))});
    json_object *pods = JSON_OBJECT({"app.kubernetes.io/name", json_text("ffdl-operator")});
    json_object *peer =
        JSON_OBJECT({"namespaceSelector", matching(namespace)}, {"podSelector", matching(pods)});
    json_object *port = JSON_OBJECT({"protocol", json_text("TCP")}, {"port", json_integer(SYNC_PORT)});
    json_object *ports = JSON_ARRAY(port);
    // Most network plugins leave pods on their node's network alone, but Kubernetes lets them do either.
    if (job_count_host_groups(job) > 0)
        json_append(ports,
                    JSON_OBJECT({"protocol", json_text("TCP")}, {"port", json_integer(FIRST_HOST_PORT)},
                                {"endPort", json_integer(LAST_HOST_PORT)}));
    return JSON_OBJECT({"from", JSON_ARRAY(peer)}, {"ports", ports});
}

json_object *manifest_network_policy(const struct config *config, const struct job *job) {
    json_object *own_pods = JSON_OBJECT({"podSelector", matching(whole_job_selector(job))});
    json_object *ingress =
        JSON_ARRAY(JSON_OBJECT({"from", JSON_ARRAY(own_pods)}), operator_ingress(config, job));
    JSON_FOR_EACH (rule, config->extra_ingress)
        json_append(ingress, json_clone(rule));
    return owned_object(job, "networking.k8s.io/v1", "NetworkPolicy", service_name(job),
                        JSON_OBJECT({"podSelector", matching(whole_job_selector(job))},
                                    {"policyTypes", JSON_ARRAY(json_text("Ingress"))}, {"ingress", ingress}));
}

json_object *manifest_workspace_claim(const struct job *job) {
    autojson *job_spec = json_parse_text(job->spec);
    // One pod at a time can use block storage, which is all that many default classes offer.
    const char *access = job_has_peers(job) ? "ReadWriteMany" : "ReadWriteOnce";
    json_object *spec =
        JSON_OBJECT({"accessModes", JSON_ARRAY(json_text(access))},
                    {"storageClassName", json_text(json_text_at(job_spec, "workspace.storageClassName"))});
    json_set(spec, "resources.requests.storage",
             json_text(quantity_text(json_at(job_spec, "workspace.size"))));
    return owned_object(job, "v1", "PersistentVolumeClaim", job->workspace_claim, spec);
}

json_object *manifest_claim_template(const struct job *job, const struct group *group) {
    json_object *exactly =
        JSON_OBJECT({"deviceClassName", json_text(group->gpu_class)},
                    {"allocationMode", json_text("ExactCount")}, {"count", json_integer(group->gpus)});
    json_object *spec = JSON_OBJECT({"metadata", JSON_OBJECT({"labels", job_labels(job)})});
    json_set(spec, "spec.devices.requests",
             JSON_ARRAY(JSON_OBJECT({"name", json_text("gpus")}, {"exactly", exactly})));
    return owned_object(job, DRA_API_VERSION, "ResourceClaimTemplate", group->claim_template, spec);
}
