// The Workload that a job asks Kueue with, and what its admission adds to the job's pods.
#include "draft.h"

#define KUEUE_KEY(name) KUEUE_GROUP "/" name

// As in Kueue's own integrations, the strictest annotation counts.
static json_object *topology_request(json_object *pod_template) {
    json_object *annotations = json_at(pod_template, "metadata.annotations");
    json_object *required = json_member(annotations, KUEUE_KEY("podset-required-topology"));
    json_object *preferred = json_member(annotations, KUEUE_KEY("podset-preferred-topology"));
    json_object *unconstrained = json_member(annotations, KUEUE_KEY("podset-unconstrained-topology"));
    struct json_pair level;
    if (required)
        level = (struct json_pair){"required", json_clone(required)};
    else if (preferred)
        level = (struct json_pair){"preferred", json_clone(preferred)};
    else if (text_equal(json_text_at(unconstrained, ""), "true"))
        level = (struct json_pair){"unconstrained", json_flag(true)};
    else
        return NULL;
    return JSON_OBJECT(level, {"podIndexLabel", json_text("apps.kubernetes.io/pod-index")});
}

static json_object *class_reference(struct priority priority) {
    if (!priority.class_name)
        return NULL;
    return JSON_OBJECT({"group", json_text(priority.is_of_kueue ? KUEUE_GROUP : "scheduling.k8s.io")},
                       {"kind", json_text(priority.is_of_kueue ? "WorkloadPriorityClass" : "PriorityClass")},
                       {"name", json_text(priority.class_name)});
}

// Load and store pods have no pod set. They run before and after the learners, within the learners' quota,
// and must be given the learners' flavor, or the workspace could be bound where the learners cannot go.
static json_object *workload_for(const struct config *config, const struct job *job, struct priority priority,
                                 int64_t least, int64_t most) {
    json_object *pod_sets = json_object_new_array();
    FOR_EACH (group, job->groups) {
        json_object *pod_template = pod_template_for(config, job, group);
        bar_nodes(pod_template, job);
        bool are_learners = group == job->groups.items;
        json_append(pod_sets,
                    JSON_OBJECT({"name", json_text(group->role)},
                                {"count", json_integer(are_learners ? most : group->replicas)},
                                {"minCount", are_learners && least < most ? json_integer(least) : NULL},
                                {"template", pod_template},
                                {"topologyRequest", topology_request(pod_template)}));
    }
    autofree char *time_limit = job_label(job, KUEUE_KEY("max-exec-time-seconds"));
    int64_t seconds = 0;
    json_object *spec = JSON_OBJECT(
        {"queueName", json_text(job->kueue_queue)}, {"podSets", pod_sets},
        {"priority", json_integer(priority.value)}, {"priorityClassRef", class_reference(priority)},
        // One that is no number is passed on, for the API server to refuse by name.
        {"maximumExecutionTimeSeconds",
         text_to_integer(time_limit, &seconds) ? json_integer(seconds) : json_text(time_limit)});
    // It has no finalizer, so a namespace can be deleted while the operator is away.
    json_object *workload =
        object_of_template(job, KUEUE_API_VERSION, "Workload", job->groups.items->name, spec);
    json_set_member(json_at(workload, "metadata.labels"), KUEUE_KEY("job-uid"), json_text(job->meta.uid));
    if (job->has_ranks) {
        annotate_number(workload, ANNOTATION_REPLICAS, most);
        annotate_number(workload, ANNOTATION_MIN_REPLICAS, least);
    }
    return workload;
}

json_object *manifest_workload(const struct config *config, const struct job *job, struct priority priority) {
    return workload_for(config, job, priority, job->min_learners, job_most_pods(job));
}

// A workload slice: Kueue asks only for the difference, and finishes the old one as it admits this. A Kueue
// without slices wants room for both, and could choose another flavor if the pod sets did not name this one's
// nodes.
json_object *manifest_larger_workload(const struct config *config, const struct job *job,
                                      const struct observed *observed, int64_t pods) {
    const struct workload *old = observed->workload;
    const char *first_name = job->groups.items->name;
    json_object *workload = workload_for(config, job, observed->priority, pods, pods);
    autofree char *name = text_format("%s-%lld", first_name, (long long)old->slice + 1);
    autofree char *old_key = text_join(job->meta.namespace, '/', old->child.meta.name);
    autojson *changes = JSON_OBJECT(
        {"name", json_text(name)},
        {"annotations", JSON_OBJECT({KUEUE_KEY("elastic-job"), json_text("true")},
                                    {KUEUE_KEY("workload-slice-name"), json_text(first_name)},
                                    {KUEUE_KEY("workload-slice-replacement-for"), json_text(old_key)},
                                    {ANNOTATION_REPLACES, json_text(old->admission)})});
    merge_over(json_member(workload, "metadata"), changes);
    annotate_number(workload, ANNOTATION_SLICE, old->slice + 1);
    json_set(workload, "spec.queueName", json_text(old->queue));
    autojson *by_role = json_parse_text(job->status.controller.admission.placement);
    JSON_FOR_EACH (pod_set, json_at(workload, "spec.podSets"))
        merge_over(object_in(json_at(pod_set, "template.spec"), "nodeSelector"),
                   json_at(json_member(by_role, json_text_at(pod_set, "name")), "spec.nodeSelector"));
    return workload;
}

// ---- Placement

static void add_to_template(json_object *pod_template, json_object *from, const char *selector_key) {
    autojson *addition =
        JSON_OBJECT({"metadata", JSON_OBJECT({"labels", json_clone(json_member(from, "labels"))},
                                             {"annotations", json_clone(json_member(from, "annotations"))})},
                    {"spec", JSON_OBJECT({"nodeSelector", json_clone(json_member(from, selector_key))},
                                         {"tolerations", json_clone(json_member(from, "tolerations"))})});
    merge_over(pod_template, addition);
}

static json_object *place_pod_set(const struct observed *observed, json_object *status,
                                  json_object *assignment) {
    const struct workload *workload = observed->workload;
    const char *name = json_text_at(assignment, "name");
    const char *cluster_queue = json_text_at(status, "admission.clusterQueue");
    json_object *labels = JSON_OBJECT(
        {KUEUE_KEY("podset"), json_text(name)}, {KUEUE_KEY("local-queue-name"), json_text(workload->queue)},
        {KUEUE_KEY("cluster-queue-name"), name_fits_label(cluster_queue) ? json_text(cluster_queue) : NULL});
    json_object *annotations = JSON_OBJECT({KUEUE_KEY("workload"), json_text(workload->child.meta.name)});
    json_object *addition =
        JSON_OBJECT({"metadata", JSON_OBJECT({"labels", labels}, {"annotations", annotations})});
    if (json_member(assignment, "topologyAssignment"))
        json_set(addition, "spec.schedulingGates",
                 JSON_ARRAY(JSON_OBJECT({"name", json_text(KUEUE_KEY("topology"))})));
    autotexts given = {0};
    workload_add_flavors(&given, assignment);
    FOR_EACH (flavor, observed->flavors) {
        autojson *spec = texts_contain(&given, flavor->name) ? json_parse_text(flavor->spec) : NULL;
        add_to_template(addition, spec, "nodeLabels");
    }
    JSON_FOR_EACH (check, json_member(status, "admissionChecks"))
        add_to_template(addition, json_find(json_member(check, "podSetUpdates"), "name", name),
                        "nodeSelector");
    return addition;
}

char *workload_placement(const struct observed *observed) {
    autojson *status = json_parse_text(observed->workload->status);
    autojson *by_role = json_object_new_object();
    JSON_FOR_EACH (assignment, json_at(status, "admission.podSetAssignments"))
        json_set_member(by_role, text_or(json_text_at(assignment, "name"), ""),
                        place_pod_set(observed, status, assignment));
    return text_copy(json_render(by_role));
}

void place_as_admitted(json_object *pod_template, const struct job *job, const struct group *group) {
    autojson *by_role = json_parse_text(job->status.controller.admission.placement);
    if (!by_role)
        return;
    if (!group_trains(group)) {
        add_to_template(pod_template, json_at(by_role, ROLE_LEARNER ".spec"), "nodeSelector");
        return;
    }
    json_object *addition = json_member(by_role, group->role);
    autojson *request = topology_request(pod_template);
    // Kueue lifts its gate only from pods that have one of its topology annotations.
    if (json_at(addition, "spec.schedulingGates") && !request)
        json_set_member(json_at(addition, "metadata.annotations"), KUEUE_KEY("podset-unconstrained-topology"),
                        json_text("true"));
    if (addition)
        merge_over(pod_template, addition);
}
