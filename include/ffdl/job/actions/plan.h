// What the operator is to do for a job.
#pragma once

#include <ffdl/job/observed.h>

enum action_kind {
    CREATE_SERVICE,
    CREATE_NETWORK_POLICY,
    CREATE_OPEN_POLICY, // that of a results server which pods on their nodes' networks call
    CREATE_WORKSPACE_CLAIM,
    CREATE_SET,            // of `group`, with its `patch`, if any, merged over it
    CREATE_CLAIM_TEMPLATE, // of `group`
    CREATE_WORKLOAD,
    GROW_WORKLOAD, // creates its `patch`: a larger one, to replace the job's
    CREATE_POD_GROUP,
    NUDGE_SET,       // set ANNOTATION_NUDGED to now, which ends its controller's back-off
    STEER_SET,       // of `group`: its new pods keep off the nodes that the status lists
    SCALE_SET,       // with its `patch`
    UPDATE_WORKLOAD, // its `patch` is a merge patch of the status, with the resourceVersion
    // These have a JSON Patch, which tests the pod's UID.
    CANCEL_EVICTION,
    PROTECT_POD,
    UNPROTECT_POD,
    // Deletes have a UID precondition, and background propagation. A `patch` has a resourceVersion as
    // another.
    DELETE_SERVICE,
    DELETE_NETWORK_POLICY,
    DELETE_WORKSPACE_CLAIM,
    DELETE_SET,
    DELETE_WORKLOAD,
    DELETE_POD_GROUP,
    DELETE_POD,
    FORCE_DELETE_POD,
    DELETE_JOB,
    DELETE_REVISIONS, // every ControllerRevision with the label of the job, which is the `target`
};

struct action {
    enum action_kind kind;
    const struct group *group;
    const struct object_meta *target;
    json_object *patch;
};

// What a pod is told besides the plan's order, as in `struct order`.
struct call {
    const struct pod *pod;
    int64_t learner;
    int64_t generation;
};

// Everything in a plan that is const points into the job or what was observed.
struct plan {
    // With `writes_status`, the operator writes it with the job's resourceVersion, and carries out the rest
    // only if that succeeds. An action that the caches do not show yet is planned again, so the operator
    // remembers its own writes until they do.
    struct job_status status;
    bool writes_status;
    LIST_OF(struct action) actions;

    // The operator holds a call with `order` to each of these pods, and to no other. It starts a new call
    // at once when the order changes.
    LIST_OF(struct call) calls;
    struct order order;
    struct questions questions;

    bool announce; // once the status is written, its reason and message are worth an Event
    bool is_warning;
    struct texts new_warnings; // the reasons of those in the status that are each worth an Event too
    struct texts findings;     // that it was made for, in words
};

bool plan_has_action(const struct plan *plan, enum action_kind kind);
char *plan_describe(const struct plan *plan); // in one line, for the log
void plan_clear(struct plan *plan);
