// Every reason that a job's status can give. Those that no rule names are only in the table.
#pragma once

#include <ffdl/base.h>

#define REASON_PODS_STARTING "PodsStarting"
#define REASON_SUCCEEDED "Succeeded"
#define REASON_SUSPENDED "Suspended"
#define REASON_WAITING_FOR_CODE "WaitingForCode"
#define REASON_WAITING_IN_QUEUE "WaitingInQueue"
#define REASON_QUEUE_FORBIDDEN "QueueForbidden"
#define REASON_EXCEEDS_QUEUE "ExceedsQueue"
#define REASON_PRIORITY_CLASS_MISSING "PriorityClassMissing"
#define REASON_SECRET_MISSING "SecretMissing"
#define REASON_CONFIG_MAP_MISSING "ConfigMapMissing"
#define REASON_KEY_MISSING "KeyMissing"
#define REASON_IMAGE_PULL_FAILED "ImagePullFailed"
#define REASON_MOUNT_FAILED "MountFailed"
#define REASON_POD_MISSING "PodMissing"
#define REASON_CHECKPOINT_REJECTED "CheckpointRejected"
#define REASON_FIELD_IGNORED "FieldIgnored"
#define REASON_NOT_ISOLATED "NotIsolated"
#define REASON_NOT_DISTRIBUTED "NotDistributed"
#define REASON_DIVERGED "Diverged"
#define REASON_NO_PROGRESS "NoProgress"
#define REASON_CLAIM_UNAVAILABLE "ResultsClaimUnavailable"
#define REASON_FILES_NOT_KEPT "FilesNotKept"
#define REASON_HUNG "Hung"
#define REASON_COMMAND_FAILED "CommandFailed"
#define REASON_KILLED_BY_SIGNAL "KilledBySignal"
#define REASON_NODE_UNHEALTHY "NodeUnhealthy"
#define REASON_NODE_LEAVING "NodeLeaving"
#define REASON_NODE_SUSPECTED "NodeSuspected"
#define REASON_NO_OTHER_NODE "NoOtherNode"
#define REASON_HUNG "Hung"
#define REASON_STALLED "Stalled"
#define REASON_RESIZED "Resized"
#define REASON_BELOW_FULL_SIZE "BelowFullSize"
#define REASON_SPARE_UNAVAILABLE "SpareUnavailable"
#define REASON_INVALID_SPEC "InvalidSpec"

enum weight {
    WEIGHT_NONE,
    WEIGHT_WARNING,    // the job goes on
    WEIGHT_TRANSIENT,  // the job waits
    WEIGHT_PAUSE,      // the attempt ends, and nothing is counted
    WEIGHT_DISRUPTION, // the attempt ends, through no fault of the job
    WEIGHT_FAILURE,    // the attempt ends, and backoffLimit decides
    WEIGHT_FATAL,      // the job ends
};

struct reason {
    const char *name;
    enum weight weight;
    enum event_type { EVENT_WARNING, EVENT_NORMAL, EVENT_NONE } event; // when it becomes status.reason
    const char *remedy; // NULL if there is none, or if it differs from case to case
};

extern const struct reason job_reasons[]; // the last has no name

const struct reason *reason_named(const char *name); // one that is unknown is a wait with no name
bool is_failure_of_command(const char *reason);      // it ended by itself, with a code or a signal
