// What a learner's pod needs once it has its node's address and host name.
#include "draft.h"

// mpirun takes an address of its own node for its own pod, and would start that learner's ranks there.
static void keep_apart(const struct draft *draft, json_object *pod) {
    json_object *others = JSON_OBJECT({"matchLabels", group_selector(draft->job, draft->group)});
    json_append(list_in(object_in(object_in(pod, "affinity"), "podAntiAffinity"),
                        "requiredDuringSchedulingIgnoredDuringExecution"),
                JSON_OBJECT({"labelSelector", others}, {"topologyKey", json_text("kubernetes.io/hostname")}));
}

// NCCL takes ranks with one host name to see each other's GPUs and shared memory, which two pods do not.
static void tell_pods_apart(json_object *learner) {
    json_object *env = list_in(learner, "env");
    if (!json_find(env, "name", "NCCL_HOSTID"))
        json_append(env, pod_field_variable("NCCL_HOSTID", "metadata.name"));
}

void finish_host_network(const struct draft *draft, json_object *pod_template) {
    json_object *pod = object_in(pod_template, "spec");
    json_set_member(object_in(object_in(pod_template, "metadata"), "labels"), LABEL_HOST_PORTS,
                    json_text("true"));
    if (!json_member(pod, "dnsPolicy"))
        json_set_member(pod, "dnsPolicy", json_text("ClusterFirstWithHostNet"));
    // mpirun, and whatever a job with no launcher uses, may hand one pod's variables to all.
    const char *launcher = json_text_at(draft->spec, "launcher");
    bool is_mpi = text_equal(launcher, "MPI");
    if (!is_mpi && !text_equal(launcher, "None"))
        tell_pods_apart(learner_in(pod_template));
    if (is_mpi && text_equal(draft->group->role, ROLE_LEARNER) &&
        (draft->group->replicas > 1 || draft->job->has_ranks))
        keep_apart(draft, pod);
}
