// The kinds of object that a job has, and what each action does to which.
#include <ffdl/operator/reconcile/step.h>

const struct kube_resource resources[KIND_COUNT] = {
    [KIND_JOB] = {JOB_API_VERSION, "trainingjobs", JOB_KIND},
    [KIND_SET] = {"apps/v1", "statefulsets", "StatefulSet"},
    [KIND_SERVICE] = {"v1", "services", "Service"},
    [KIND_NETWORK_POLICY] = {"networking.k8s.io/v1", "networkpolicies", "NetworkPolicy"},
    [KIND_CLAIM] = {"v1", "persistentvolumeclaims", "PersistentVolumeClaim"},
    [KIND_POD] = {"v1", "pods", "Pod"},
    [KIND_WORKLOAD] = {KUEUE_API_VERSION, "workloads", "Workload"},
    [KIND_POD_GROUP] = {VOLCANO_API_VERSION, "podgroups", "PodGroup"},
    [KIND_CLAIM_TEMPLATE] = {DRA_API_VERSION, "resourceclaimtemplates", "ResourceClaimTemplate"},
    [KIND_DEVICE_CLAIM] = {DRA_API_VERSION, "resourceclaims", "ResourceClaim"},
    [KIND_REVISION] = {"apps/v1", "controllerrevisions", "ControllerRevision"},
};

const struct kube_resource *resource_of(const struct config *config, enum kind kind) {
    static const struct kube_resource coscheduling = {COSCHEDULING_API_VERSION, "podgroups", "PodGroup"};
    return kind == KIND_POD_GROUP && config->gang.kind == GANG_COSCHEDULING ? &coscheduling
                                                                            : &resources[kind];
}

struct request request_for(enum action_kind action) {
    static const struct {
        enum verb verb;
        enum kind kind;
    } writes[] = {
        [CREATE_SERVICE] = {VERB_CREATE, KIND_SERVICE},
        [CREATE_NETWORK_POLICY] = {VERB_CREATE, KIND_NETWORK_POLICY},
        [CREATE_OPEN_POLICY] = {VERB_CREATE, KIND_NETWORK_POLICY},
        [CREATE_WORKSPACE_CLAIM] = {VERB_CREATE, KIND_CLAIM},
        [CREATE_SET] = {VERB_CREATE, KIND_SET},
        [CREATE_CLAIM_TEMPLATE] = {VERB_CREATE, KIND_CLAIM_TEMPLATE},
        [CREATE_WORKLOAD] = {VERB_CREATE, KIND_WORKLOAD},
        [GROW_WORKLOAD] = {VERB_CREATE, KIND_WORKLOAD},
        [CREATE_POD_GROUP] = {VERB_CREATE, KIND_POD_GROUP},
        [UPDATE_WORKLOAD] = {VERB_PATCH, KIND_WORKLOAD},
        [NUDGE_SET] = {VERB_PATCH, KIND_SET},
        [STEER_SET] = {VERB_PATCH, KIND_SET},
        [SCALE_SET] = {VERB_PATCH, KIND_SET},
        [CANCEL_EVICTION] = {VERB_PATCH, KIND_POD},
        [PROTECT_POD] = {VERB_PATCH, KIND_POD},
        [UNPROTECT_POD] = {VERB_PATCH, KIND_POD},
        [DELETE_SERVICE] = {VERB_DELETE, KIND_SERVICE},
        [DELETE_NETWORK_POLICY] = {VERB_DELETE, KIND_NETWORK_POLICY},
        [DELETE_WORKSPACE_CLAIM] = {VERB_DELETE, KIND_CLAIM},
        [DELETE_SET] = {VERB_DELETE, KIND_SET},
        [DELETE_WORKLOAD] = {VERB_DELETE, KIND_WORKLOAD},
        [DELETE_POD_GROUP] = {VERB_DELETE, KIND_POD_GROUP},
        [DELETE_POD] = {VERB_DELETE, KIND_POD},
        [FORCE_DELETE_POD] = {VERB_DELETE, KIND_POD},
        [DELETE_JOB] = {VERB_DELETE, KIND_JOB},
        [DELETE_REVISIONS] = {VERB_DELETE, KIND_REVISION},
    };
    return (struct request){action, writes[action].verb, writes[action].kind};
}
