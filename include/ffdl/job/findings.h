// A finding is a fact about a job. Diagnosis makes it, the lifecycle acts on it, and `describe` words it.
#pragma once

#include <ffdl/job/view.h>

// Each has its reason and its sentence in src/job/findings/kinds.c.
// clang-format off
enum finding_kind {
    FOUND_NOTHING,
    FOUND_AWAITED,     // an answer is on its way, and what is shown stays meanwhile
    FOUND_NO_WORKLOAD, // the same
    FOUND_VERBATIM,    // its reason and words come from elsewhere: a queue, the spec's checks, the status
    // Admission
    FOUND_JOB_MISSING, FOUND_JOB_UNFINISHED, FOUND_JOB_FAILED, FOUND_JOB_WITHOUT_RESULTS, FOUND_CYCLE,
    FOUND_JOB_GONE, FOUND_CODE_AWAITED, FOUND_CODE_WITHOUT_STORE, FOUND_EARLIER_PODS,
    FOUND_QUEUE_MISSING, FOUND_QUEUE_UNCOUNTED, FOUND_KIND_UNREAD, FOUND_CRD_MISSING, FOUND_KUEUE_DISABLED,
    FOUND_CLASS_MISSING, FOUND_WORKLOAD_CLASS_MISSING, FOUND_EARLIER_WORKLOAD, FOUND_WORKLOAD_PENDING,
    FOUND_WORKLOAD_UNSEEN, FOUND_NO_QUOTA, FOUND_CHECKS_PENDING, FOUND_FLAVOR_MISSING,
    FOUND_WORKLOAD_INACTIVE, FOUND_WORKLOAD_LOST, FOUND_WORKLOAD_EVICTED, FOUND_WORKLOAD_PREEMPTED,
    // DRA
    FOUND_NO_DRA, FOUND_DEVICE_CLAIMS_UNREAD, FOUND_DEVICE_CLAIM_MISSING, FOUND_DEVICE_CLAIM_REFUSED,
    FOUND_DEVICE_CLASS_MISSING, FOUND_NO_GPUS_OF_CLASS, FOUND_NO_DEVICES,
    // Refusals
    FOUND_REFUSAL, FOUND_WEBHOOK_REFUSAL, FOUND_POLICY_REFUSAL, FOUND_QUOTA_FULL, FOUND_QUOTA_UNMET,
    FOUND_POD_SECURITY, FOUND_NO_SERVICE_ACCOUNT, FOUND_NO_POD_CLASS, FOUND_LIMIT_RANGE, FOUND_LIMIT_RATIO,
    FOUND_INVALID_FIELD, FOUND_UNREADABLE_FIELD, FOUND_IDLE_SET,
    // Scheduling
    FOUND_NOT_SCHEDULED, FOUND_CLAIM_MISSING, FOUND_CLAIM_UNBOUND, FOUND_NO_ROOM, FOUND_NO_GPUS,
    FOUND_NO_GPU_TYPE, FOUND_NODE_NOMINATED, FOUND_SCALE_UP, FOUND_PROVISIONING, FOUND_NO_SCALE_UP,
    FOUND_PROVISIONING_SPENT,
    // The kubelet
    FOUND_OBJECT_MISSING, FOUND_PULL_FAILED, FOUND_BAD_IMAGE_NAME, FOUND_BAD_CHART_IMAGE, FOUND_MOUNT_FAILED,
    FOUND_SANDBOX_FAILED, FOUND_CONTAINER_FAILING, FOUND_SLOW_INIT, FOUND_SLOW_ENTRYPOINT,
    FOUND_NO_ENTRYPOINT, FOUND_POD_REJECTED, FOUND_POD_STUCK, FOUND_FINALIZER,
    // Helpers
    FOUND_TROUBLE, FOUND_HELPER_OUT_OF_MEMORY, FOUND_NODE_UNREACHABLE, FOUND_NO_ADDRESS, FOUND_HELPER_SILENT,
    FOUND_HELPER_LOST, FOUND_UPLOAD_HANGS, FOUND_UPLOAD_CUT_OFF, FOUND_GPU_LOST, FOUND_CONTAINER_STUCK,
    FOUND_DISK_FULL,
    // The workspace
    FOUND_WORKSPACE_GOING, FOUND_WORKSPACE_GONE, FOUND_WORKSPACE_RENEWED, FOUND_RESULTS_DELETED,
    // The namespace's results claim
    FOUND_CLAIM_DISABLED, FOUND_NO_STORAGE_CLASS, FOUND_NO_VOLUME, FOUND_CLAIM_GOING, FOUND_SERVER_REFUSED,
    FOUND_SERVER_UNPLACED, FOUND_SERVER_OUT_OF_MEMORY, FOUND_SERVER_SLOW, FOUND_SERVER_STARTING,
    FOUND_SERVER_DOWN, FOUND_FILES_NOT_KEPT, FOUND_RESULTS_NOT_KEPT,
    // The end of an attempt
    FOUND_POD_DELETED, FOUND_POD_VANISHED, FOUND_EVICTION, FOUND_PREEMPTION, FOUND_DISK_LIMIT,
    FOUND_NODE_GONE, FOUND_NODE_SILENT, FOUND_NODE_RESTARTED, FOUND_MEMORY_LIMIT, FOUND_NODE_OUT_OF_MEMORY,
    FOUND_UNEXPLAINED_DEATH, FOUND_CONTAINER_DIED, FOUND_CONTAINER_STOPPING, FOUND_CONTAINER_STOPPED,
    FOUND_SILENT_STOP, FOUND_SIGNAL, FOUND_NO_COMMAND, FOUND_UNRUNNABLE_COMMAND, FOUND_EXIT, FOUND_SLOW_PEER,
    FOUND_SILENT_PEER, FOUND_STALL, FOUND_SILENT_STALL, FOUND_DEADLINE, FOUND_SUSPENSION, FOUND_SPEC_CHANGE,
    FOUND_DIVERGENCE,
    // Bad nodes
    FOUND_NODE_UNHEALTHY, FOUND_DEVICE_UNHEALTHY, FOUND_NODE_LEAVING, FOUND_NODE_EXCLUDED,
    FOUND_HARDWARE_FAULT, FOUND_NETWORK_FAULT, FOUND_FAULT_OF_RANK, FOUND_FAULT_IN_PLACE,
    FOUND_REPEATED_FAILURE, FOUND_OWN_FAULT,
    // The job's size
    FOUND_SCALED_DOWN, FOUND_GRANT_SHRUNK, FOUND_GROWTH, FOUND_GROWTH_ANEW, FOUND_OTHER_ROSTER,
    FOUND_BELOW_FULL_SIZE, FOUND_NO_SPARE, FOUND_GRANT_SHORT, FOUND_QUOTA_SHORT, FOUND_WORKLOAD_FIXED,
    FOUND_MORE_PODS_STARTING, FOUND_AWAITS_COMMIT,
    FOUND_NOTHING_SAVED, FOUND_GROWTH_HELD_BACK, FOUND_NEARLY_DONE,
    // Steps that have stopped
    FOUND_NO_PROGRESS, FOUND_HANG, FOUND_COLLECTIVE_TIMEOUT, FOUND_REPEATED_HANG,
    // What the lifecycle concludes from others
    FOUND_START_DEADLINE, FOUND_PARTIAL_PLACEMENT, FOUND_IDLE_PODS, FOUND_LOST_LOAD_POD, FOUND_PODS_KEPT,
    FOUND_MANY_DISRUPTIONS, FOUND_MANY_GPU_LOSSES, FOUND_MANY_FULL_DISKS, FOUND_MANY_DISK_EVICTIONS,
    FOUND_LOST_STORE_POD, FOUND_BAD_GENERATION,
    FINDING_KIND_COUNT
};
// clang-format on

struct finding {
    enum finding_kind kind;
    const struct member *member; // that it is about, if any
    const struct pod *pod;       // that it is about, where that is no longer the member's
    const char *name;            // of another object that it is about
    const char *evidence;        // a message of the kubelet, a helper or the like; borrowed, as all here is
    int64_t number, limit, time;
    const char *reason;        // where its kind has none
    enum finding_kind because; // fills {because} in its sentence, from these same fields
    enum {
        SETTLED,     // it has the weight of its reason
        PROVISIONAL, // it is too early to end anything for it
        FINAL,       // no further attempt could go otherwise
    } certainty;
    // What Kubernetes waits ever longer to try again, while a fresh try would do no harm.
    enum { NO_BACKOFF, BACKOFF_OF_PULL, BACKOFF_OF_MOUNT, BACKOFF_OF_LEARNER, BACKOFF_OF_SET } backoff;
    int64_t exit_code;
    const char *log_tail;
    const char *stacks;           // as describe_stacks gave them
    enum error_class error_class; // of a command that failed; its line is the evidence
};

struct findings {
    struct finding *items;
    size_t count;
};

#define NOTHING_FOUND ((struct finding){FOUND_NOTHING})

const char *reason_of(const struct finding *finding);
enum weight weight_of(const struct finding *finding);
struct finding weightier(struct finding first, struct finding second); // of equals, the first
bool has_words(const struct finding *finding);                         // its kind has a sentence

struct description {
    char text[1024];
};

struct description describe(const struct view *view, const struct finding *finding);
// "job-2 (learner 3)", since a pod's number is not its learner's. A job's only pod needs no more than its
// name.
RETURNS_MEMORY char *name_pod(const struct view *view, const char *pod);
// Where the ranks are, in sentences that each follow a space. `odd` becomes the member that the others wait
// for or differ from, or NULL.
RETURNS_MEMORY char *describe_stacks(const struct view *view, const struct member **odd);
