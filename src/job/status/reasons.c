// A test checks docs/troubleshooting.md against this table.
#include <ffdl/job/status.h>

// spec.results cannot be edited.
#define NEW_JOB_REMEDY \
    "A new job can name a store in spec.results, or set results.discard if its files do not matter."

const struct reason job_reasons[] = {
    {REASON_PODS_STARTING, WEIGHT_NONE, EVENT_NONE},
    {REASON_SUCCEEDED, WEIGHT_NONE, EVENT_NONE},
    {REASON_SUSPENDED, WEIGHT_PAUSE, EVENT_NORMAL},
    {"SpecChanged", WEIGHT_PAUSE},
    {REASON_RESIZED, WEIGHT_PAUSE, EVENT_NORMAL},
    {"RanksReassigned", WEIGHT_PAUSE},
    {REASON_BELOW_FULL_SIZE, WEIGHT_NONE, EVENT_NORMAL},

    {"WaitingForJob", WEIGHT_TRANSIENT, EVENT_NORMAL, "Apply it, and this job goes on."},
    {REASON_WAITING_FOR_CODE, WEIGHT_TRANSIENT, EVENT_NORMAL,
     "If no `kubectl ffdl submit` or `rerun` is at work on it, delete the job and submit it again."},
    {"DependencyCycle", WEIGHT_TRANSIENT,
     .remedy = "Delete one, and apply it again without that `after` or `job` source."},
    {REASON_WAITING_IN_QUEUE, WEIGHT_TRANSIENT, EVENT_NORMAL},
    {REASON_EXCEEDS_QUEUE, WEIGHT_TRANSIENT,
     .remedy = "Ask for less, use another queue, or have the limit raised."},
    {"QueueMissing", WEIGHT_TRANSIENT,
     .remedy = "Have it added, or suspend the job and change spec.queueName."},
    {REASON_QUEUE_FORBIDDEN, WEIGHT_TRANSIENT,
     .remedy = "Have the namespace added to it, or suspend the job and change spec.queueName."},
    {"QueueUnavailable", WEIGHT_TRANSIENT},
    {"CRDMissing", WEIGHT_TRANSIENT},
    {"WaitingForKueue", WEIGHT_TRANSIENT, EVENT_NORMAL},
    {"WorkloadInactive", WEIGHT_TRANSIENT,
     .remedy = "Set its spec.active to true, or suspend and resume the job."},
    {"PartlyPlaced", WEIGHT_TRANSIENT},
    {"WaitingForNode", WEIGHT_TRANSIENT, EVENT_NORMAL},
    {"Unschedulable", WEIGHT_TRANSIENT},
    {"NoGPUNodes", WEIGHT_TRANSIENT},
    {"DRAUnavailable", WEIGHT_TRANSIENT},
    {"ResourceClaimMissing", WEIGHT_TRANSIENT, .remedy = "Create it."},
    {"DeviceClassMissing", WEIGHT_TRANSIENT,
     .remedy = "Install its DRA driver, or use one that `kubectl get deviceclasses` lists."},
    {"DevicesUnavailable", WEIGHT_TRANSIENT,
     .remedy = "The job goes on when they are free. If `kubectl get resourceslices` lists none, the DRA "
               "driver is not running."},
    {"NotScheduled", WEIGHT_TRANSIENT},
    {"ClaimMissing", WEIGHT_TRANSIENT, .remedy = "Create it."},
    {"ClaimUnbound", WEIGHT_TRANSIENT,
     .remedy = "`kubectl describe pvc` tells why; check the storage class and access modes."},
    {REASON_SECRET_MISSING, WEIGHT_TRANSIENT,
     .remedy = "Create that Secret in the job's namespace, and the job goes on."},
    {REASON_CONFIG_MAP_MISSING, WEIGHT_TRANSIENT,
     .remedy = "Create that ConfigMap in the job's namespace, and the job goes on."},
    {REASON_KEY_MISSING, WEIGHT_TRANSIENT, .remedy = "Add that key, and the job goes on."},
    {"ServiceAccountMissing", WEIGHT_TRANSIENT, .remedy = "Create that service account."},
    {REASON_PRIORITY_CLASS_MISSING, WEIGHT_TRANSIENT, .remedy = "Create it."},
    {"QuotaExceeded", WEIGHT_TRANSIENT},
    {"LimitRangeViolated", WEIGHT_TRANSIENT,
     .remedy = "Bring resources and helper.resources within the namespace's LimitRange, or change it."},
    {"PodSecurityViolated", WEIGHT_TRANSIENT,
     .remedy = "Set what it asks for in podTemplate, use claims in place of hostPath and NFS, or relax the "
               "namespace's Pod Security level."},
    {"CreationRefused", WEIGHT_TRANSIENT},
    {REASON_IMAGE_PULL_FAILED, WEIGHT_TRANSIENT, .remedy = "Check its name and tag, and imagePullSecrets."},
    {REASON_MOUNT_FAILED, WEIGHT_TRANSIENT, .remedy = "Check its path, server and driver."},
    {"PodSandboxFailed", WEIGHT_TRANSIENT, .remedy = "Check its network plugin and runtime class."},
    {"ContainerFailing", WEIGHT_TRANSIENT},
    {"PodRejected", WEIGHT_TRANSIENT, .remedy = "If that goes on, check the node's disk and device plugin."},
    {REASON_DISK_FULL, WEIGHT_TRANSIENT},
    {REASON_POD_MISSING, WEIGHT_TRANSIENT,
     .remedy =
         "If it was scaled down, delete it, and it is made again; otherwise check kube-controller-manager."},
    {"PodStuck", WEIGHT_TRANSIENT, .remedy = "Look for a hung GPU or mount on that node."},
    {"WorkspaceDeleted", WEIGHT_TRANSIENT,
     .remedy = "Copy out what you need. Then suspend and resume the job to start on a new one."},
    {"HelperOutOfMemory", WEIGHT_TRANSIENT,
     .remedy = "Suspend the job, raise helper.resources.memory, and resume it."},
    {"NodeUnreachable", WEIGHT_TRANSIENT},
    {REASON_NODE_SUSPECTED, WEIGHT_TRANSIENT},
    {REASON_PEER_UNRESOLVED, WEIGHT_TRANSIENT},
    {REASON_STORE_UNAVAILABLE, WEIGHT_TRANSIENT},
    {REASON_CLAIM_UNAVAILABLE, WEIGHT_TRANSIENT},

    {REASON_CHECKPOINT_REJECTED, WEIGHT_WARNING, EVENT_NONE}, // its warning is the Event
    {REASON_CHECKPOINT_BEHIND, WEIGHT_WARNING},
    {REASON_CHECKPOINT_LOST, WEIGHT_WARNING},
    {REASON_CHECKPOINT_ELSEWHERE, WEIGHT_WARNING},
    {REASON_HELPER_THROTTLED, WEIGHT_WARNING},
    {REASON_DIVERGED, WEIGHT_WARNING, .remedy = "Check the learning rate, the precision and the data."},
    {REASON_FILES_NOT_KEPT, WEIGHT_WARNING,
     .remedy = "While a pod runs, `kubectl ffdl download` fetches its $RESULT_DIR. " NEW_JOB_REMEDY},
    {REASON_ERROR_IGNORED, WEIGHT_WARNING},
    {REASON_FIELD_IGNORED, WEIGHT_WARNING},
    {REASON_NOT_ISOLATED, WEIGHT_WARNING,
     .remedy = "Guard the nodes with a firewall, and set spec.networkIsolation to false."},
    {REASON_NOT_DISTRIBUTED, WEIGHT_WARNING,
     .remedy = "If they are meant to work apart, set framework.launcher to None."},
    {REASON_RESULTS_CONFLICT, WEIGHT_WARNING},
    {REASON_RESULTS_INCOMPLETE, WEIGHT_WARNING,
     .remedy = "A claim or a workspace keeps files that only one pod has."},
    {REASON_UNKILLABLE_PROCESS, WEIGHT_WARNING},
    {REASON_SPARE_UNAVAILABLE, WEIGHT_WARNING},
    {REASON_NO_OTHER_NODE, WEIGHT_WARNING, .remedy = "To wait for another, name them in spec.excludeNodes."},
    {REASON_NO_PROGRESS, WEIGHT_WARNING,
     .remedy = "See `kubectl ffdl stacks`. hangTimeoutSeconds ends such a wait."},

    {REASON_COMMAND_FAILED, WEIGHT_FAILURE, .remedy = "status.failure.logTail has its last output."},
    {"CommandNotFound", WEIGHT_FAILURE,
     .remedy = "Check its name and the image. status.failure.logTail has its last output."},
    {REASON_KILLED_BY_SIGNAL, WEIGHT_FAILURE, .remedy = "status.failure.logTail has its last output."},
    {"OutOfMemory", WEIGHT_FAILURE, .remedy = "Raise resources.memory, or use smaller batches."},
    {"OutOfDisk", WEIGHT_FAILURE,
     .remedy = "Raise resources.ephemeralStorage, or keep large files on a volume."},
    {"ContainerDied", WEIGHT_FAILURE},
    {REASON_STALLED, WEIGHT_FAILURE, .remedy = "Look for a hang in the logs, or raise stallTimeoutSeconds."},

    {"Evicted", WEIGHT_DISRUPTION},
    {"Preempted", WEIGHT_DISRUPTION, .remedy = "A higher priorityClassName makes that rarer."},
    {"NodeLost", WEIGHT_DISRUPTION},
    {REASON_NODE_UNHEALTHY, WEIGHT_DISRUPTION},
    {REASON_NODE_LEAVING, WEIGHT_DISRUPTION},
    {"HardwareFault", WEIGHT_DISRUPTION, .remedy = "Have an administrator check that node."},
    {"NetworkFault", WEIGHT_DISRUPTION, .remedy = "Have an administrator check that node's adapters."},
    {"PodDeleted", WEIGHT_DISRUPTION},
    {"ContainerStopped", WEIGHT_DISRUPTION, .remedy = "See the pod's Events and probes."},
    {REASON_CONTAINER_STUCK, WEIGHT_DISRUPTION},
    {REASON_GPU_LOST, WEIGHT_DISRUPTION, .remedy = "Have the node inject GPUs by CDI."},
    {"HelperUnreachable", WEIGHT_DISRUPTION},
    {REASON_HUNG, WEIGHT_DISRUPTION,
     .remedy = "See `kubectl ffdl stacks`. If it was at work, raise hangTimeoutSeconds or the framework's "
               "timeout."},

    {REASON_INVALID_SPEC, WEIGHT_FATAL},
    {"DependencyFailed", WEIGHT_FATAL, .remedy = "Mend that one, then apply both again."},
    {REASON_LOAD_FAILED, WEIGHT_FATAL},
    {REASON_DATA_CHANGED, WEIGHT_FATAL},
    {REASON_RESULTS_UNWRITABLE, WEIGHT_FATAL},
    {REASON_STORE_FAILED, WEIGHT_FATAL},
    {"ResultsNotKept", WEIGHT_FATAL, .remedy = NEW_JOB_REMEDY},
    {REASON_HELPER_FAILED, WEIGHT_FATAL},
    {"StartDeadlineExceeded", WEIGHT_FATAL},
    {"DeadlineExceeded", WEIGHT_FATAL,
     .remedy = "To go on, apply a new job with a higher limit and with checkpoint.from naming this one."},
    {"TooManyDisruptions", WEIGHT_FATAL,
     .remedy = "Save to $CHECKPOINT_DIR more often, or run it on steadier nodes."},

    {NULL, WEIGHT_TRANSIENT},
};

const struct reason *reason_named(const char *name) {
    const struct reason *reason = job_reasons;
    while (reason->name && !text_equal(reason->name, name))
        reason++;
    return reason;
}

bool is_failure_of_command(const char *reason) {
    return text_equal(reason, REASON_COMMAND_FAILED) || text_equal(reason, REASON_KILLED_BY_SIGNAL);
}
