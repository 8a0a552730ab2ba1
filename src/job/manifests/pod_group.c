// PodGroups, by which Volcano and the coscheduling plugin place all of a job's pods or none.
#include "draft.h"

bool is_gang(const struct config *config, const struct admission *admission) {
    return admission->gang && text_equal(admission->gang, gang_sections[config->gang.kind]);
}

// Spares, and what an elastic job has above its minimum, are placed one by one.
static int64_t least_pods(const struct job *job, const struct group *group) {
    return group == job->groups.items ? job->min_learners : group->replicas;
}

int64_t gang_size(const struct job *job) {
    int64_t pods = 0;
    FOR_EACH (group, job->groups)
        pods += least_pods(job, group);
    return pods;
}

// Or a spare could be counted in place of a role's pod.
static json_object *least_of_each_role(const struct job *job) {
    json_object *by_role = json_object_new_object();
    FOR_EACH (group, job->groups)
        json_set_member(by_role, group->role, json_integer(least_pods(job, group)));
    return by_role;
}

// `sum` is in thousandths, the finest unit of a request.
static void add_requests(json_object *sum, json_object *container, int64_t times) {
    json_object *resources = object_in(container, "resources");
    merge_under(object_in(resources, "requests"), object_in(resources, "limits"));
    json_object_object_foreach (json_member(resources, "requests"), resource, amount) {
        double more = (double)times * 1000 * quantity_value(amount);
        json_set_member(sum, resource,
                        json_object_new_double(json_object_get_double(json_member(sum, resource)) + more));
    }
}

// Of the containers that keep running. Init containers end before they start, and seldom ask for more.
static json_object *total_requests(const struct config *config, const struct job *job) {
    autojson *sum = json_object_new_object();
    FOR_EACH (group, job->groups) {
        autojson *pod_template = pod_template_for(config, job, group);
        JSON_FOR_EACH (container, json_at(pod_template, "spec.containers"))
            add_requests(sum, container, least_pods(job, group));
        JSON_FOR_EACH (container, json_at(pod_template, "spec.initContainers"))
            if (text_equal(json_text_at(container, "restartPolicy"), "Always"))
                add_requests(sum, container, least_pods(job, group));
    }
    json_object *total = json_object_new_object();
    json_object_object_foreach (sum, resource, thousandths) {
        double amount = json_object_get_double(thousandths);
        autofree char *quantity =
            text_equal(resource, "cpu") ? text_format("%.0fm", amount) : text_format("%.0f", amount / 1000);
        json_set_member(total, resource, json_text(quantity));
    }
    return total;
}

json_object *manifest_pod_group(const struct config *config, const struct job *job) {
    bool is_volcano = config->gang.kind == GANG_VOLCANO;
    json_object *spec = JSON_OBJECT({"minMember", json_integer(gang_size(job))},
                                    {"minResources", total_requests(config, job)});
    if (is_volcano) {
        autofree char *own_queue = job_label(job, "volcano.sh/queue-name");
        json_set(spec, "queue", json_text(text_or(own_queue, text_or(config->gang.volcano_queue, NULL))));
        json_set(spec, "priorityClassName", json_text(job->priority_class));
        if (job->spares > 0 && job->groups.count > 1)
            json_set(spec, "minTaskMember", least_of_each_role(job));
    } else {
        json_set(spec, "scheduleTimeoutSeconds", json_integer(config->gang.coscheduling_timeout_seconds));
    }
    json_object *pod_group =
        object_of_template(job, is_volcano ? VOLCANO_API_VERSION : COSCHEDULING_API_VERSION, "PodGroup",
                           job->groups.items->name, spec);
    if (job->has_ranks)
        annotate_number(pod_group, ANNOTATION_REPLICAS, gang_size(job));
    return pod_group;
}

void join_gang(json_object *pod_template, const struct config *config, const struct job *job,
               const struct group *group) {
    const char *name = job->groups.items->name;
    json_object *metadata = object_in(pod_template, "metadata");
    json_set(pod_template, "spec.schedulerName", json_text(config->gang.scheduler_name));
    if (config->gang.kind == GANG_VOLCANO) {
        json_set_member(object_in(metadata, "annotations"), "scheduling.k8s.io/group-name", json_text(name));
        json_set_member(object_in(metadata, "annotations"), "volcano.sh/task-spec", json_text(group->role));
    } else {
        json_set_member(object_in(metadata, "labels"), "scheduling.x-k8s.io/pod-group", json_text(name));
    }
}
