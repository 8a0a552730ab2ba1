// Every status.reason that the operator gives, less those in job_status.h; the helper's are in protocol.h.
// docs/troubleshooting.md has a row for each.
#pragma once

// The ordinary course of a job.
#define REASON_SPEC_CHANGED "SpecChanged"

// Waits.
#define REASON_WAITING_FOR_JOB "WaitingForJob"
#define REASON_DEPENDENCY_CYCLE "DependencyCycle"
#define REASON_WAITING_IN_QUEUE "WaitingInQueue"
#define REASON_EXCEEDS_QUEUE "ExceedsQueue"
#define REASON_QUEUE_MISSING "QueueMissing"
#define REASON_QUEUE_UNAVAILABLE "QueueUnavailable"
#define REASON_WAITING_FOR_KUEUE "WaitingForKueue"
#define REASON_WORKLOAD_INACTIVE "WorkloadInactive"
#define REASON_CRD_MISSING "CRDMissing"
#define REASON_PARTLY_PLACED "PartlyPlaced"
#define REASON_UNSCHEDULABLE "Unschedulable"
#define REASON_NO_GPU_NODES "NoGPUNodes"
#define REASON_NOT_SCHEDULED "NotScheduled"
#define REASON_CLAIM_MISSING "ClaimMissing"
#define REASON_CLAIM_UNBOUND "ClaimUnbound"
#define REASON_SECRET_MISSING "SecretMissing"
#define REASON_CONFIG_MAP_MISSING "ConfigMapMissing"
#define REASON_KEY_MISSING "KeyMissing"
#define REASON_SERVICE_ACCOUNT_MISSING "ServiceAccountMissing"
#define REASON_PRIORITY_CLASS_MISSING "PriorityClassMissing"
#define REASON_QUOTA_EXCEEDED "QuotaExceeded"
#define REASON_LIMIT_RANGE_VIOLATED "LimitRangeViolated"
#define REASON_POD_SECURITY_VIOLATED "PodSecurityViolated"
#define REASON_CREATION_REFUSED "CreationRefused"
#define REASON_IMAGE_PULL_FAILED "ImagePullFailed"
#define REASON_MOUNT_FAILED "MountFailed"
#define REASON_POD_SANDBOX_FAILED "PodSandboxFailed"
#define REASON_CONTAINER_FAILING "ContainerFailing"
#define REASON_POD_REJECTED "PodRejected"
#define REASON_POD_MISSING "PodMissing"
#define REASON_POD_STUCK "PodStuck"
#define REASON_WORKSPACE_DELETED "WorkspaceDeleted"
#define REASON_HELPER_OUT_OF_MEMORY "HelperOutOfMemory"
#define REASON_HELPER_UNREACHABLE "HelperUnreachable"
#define REASON_NODE_UNREACHABLE "NodeUnreachable"

// The job's own failures.
#define REASON_DEPENDENCY_FAILED "DependencyFailed"
#define REASON_COMMAND_FAILED "CommandFailed"
#define REASON_COMMAND_NOT_FOUND "CommandNotFound"
#define REASON_KILLED_BY_SIGNAL "KilledBySignal"
#define REASON_OUT_OF_MEMORY "OutOfMemory"
#define REASON_OUT_OF_DISK "OutOfDisk"
#define REASON_CONTAINER_DIED "ContainerDied"
#define REASON_STALLED "Stalled"
#define REASON_START_DEADLINE_EXCEEDED "StartDeadlineExceeded"
#define REASON_DEADLINE_EXCEEDED "DeadlineExceeded"
#define REASON_TOO_MANY_DISRUPTIONS "TooManyDisruptions"

// Warnings.
#define REASON_CHECKPOINT_REJECTED "CheckpointRejected"
#define REASON_FIELD_IGNORED "FieldIgnored"
#define REASON_NOT_ISOLATED "NotIsolated"
#define REASON_NOT_DISTRIBUTED "NotDistributed"

// Disruptions.
#define REASON_PREEMPTED "Preempted"
#define REASON_EVICTED "Evicted"
#define REASON_NODE_LOST "NodeLost"
#define REASON_POD_DELETED "PodDeleted"
#define REASON_CONTAINER_STOPPED "ContainerStopped"
