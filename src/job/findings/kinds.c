#include "words.h"

#define REFUSED "{object} was refused: {evidence:700}. "
#define WORKSPACE "Claim {workspace}, the job's workspace, "
#define GAVE_BACK ", so the job gave them back and tries again at {time}. {evidence}"
#define COMMAND "The command of {learner} in pod {pod} "
#define MOVED "That pod moves to another node, at no cost."
#define KUEUE_EVICTED \
    "Kueue evicted Workload {workload} ({name}), so the job queues again. Kueue says: {eviction_words}"

static const struct {
    const char *reason;
    const char *sentence;
    enum weight weight; // where it is not its reason's
} kinds[FINDING_KIND_COUNT] = {
    [FOUND_VERBATIM] = {NULL, "{evidence}"},

    [FOUND_JOB_MISSING] = {"WaitingForJob", "TrainingJob {name} does not exist in this namespace. {remedy}"},
    [FOUND_JOB_UNFINISHED] = {"WaitingForJob", "Waiting for TrainingJob {name} to end."},
    [FOUND_JOB_FAILED] =
        {"DependencyFailed",
         "TrainingJob {name} failed ({evidence}), and this job needs it to complete. {remedy}"},
    [FOUND_JOB_WITHOUT_RESULTS] =
        {REASON_INVALID_SPEC,
         "TrainingJob {name} stored no files, so it left nothing to read. Name another source."},
    [FOUND_JOB_GONE] = {REASON_INVALID_SPEC,
                        "TrainingJob {name} has been deleted, and this job has no store in which to look for "
                        "its results. Name another source."},
    [FOUND_CODE_AWAITED] = {REASON_WAITING_FOR_CODE, "The job's code has not been uploaded yet. {remedy}"},
    [FOUND_CODE_WITHOUT_STORE] = {REASON_INVALID_SPEC,
                                  "Code over 1 MiB needs a store that every node reaches, and the chart's "
                                  "resultsClaim is not enabled. "
                                  "Name a bucket, a claim or an NFS export in spec.results."},
    [FOUND_CYCLE] = {"DependencyCycle",
                     "These jobs wait for each other, so none can start: {evidence:800}. {remedy}"},
    [FOUND_QUEUE_MISSING] = {"QueueMissing",
                             "The chart has no queue {name}. {remedy} The queues are: {queues}."},
    [FOUND_QUEUE_UNCOUNTED] = {"QueueUnavailable",
                               "Queue {name} admits no job until the operator can count those of every "
                               "namespace that it watches. The API server says: {evidence}"},
    [FOUND_EARLIER_PODS] = {REASON_WAITING_IN_QUEUE, "The job queues once its earlier pods are gone."},
    [FOUND_KIND_UNREAD] = {"QueueUnavailable", "The operator cannot read what the chart's {name}.enabled "
                                               "needs. Check its roles. The API server says: {evidence}"},
    [FOUND_CRD_MISSING] = {"CRDMissing",
                           "The chart has {name}.enabled, but the cluster has no {crd}, or turn that off."},
    [FOUND_KUEUE_DISABLED] =
        {"QueueUnavailable",
         "The job has the label " LABEL_KUEUE_QUEUE
         ", but the chart's kueue.enabled is false. Have that turned on, or remove the label."},
    [FOUND_CLASS_MISSING] = {REASON_PRIORITY_CLASS_MISSING, "PriorityClass {name} does not exist. {remedy}"},
    [FOUND_WORKLOAD_CLASS_MISSING] = {REASON_PRIORITY_CLASS_MISSING,
                                      "WorkloadPriorityClass {workload_class} does not exist. {remedy}"},
    [FOUND_EARLIER_WORKLOAD] = {"WaitingForKueue",
                                "The job queues once its earlier pods and Workload are gone."},
    [FOUND_WORKLOAD_PENDING] = {"WaitingForKueue", "Workload {workload} waits in LocalQueue {name}."},
    [FOUND_WORKLOAD_UNSEEN] = {"WaitingForKueue",
                               "Workload {workload} waits in LocalQueue {name}. Kueue has not looked at it "
                               "yet: others are ahead of it, or Kueue's controller is not running."},
    [FOUND_NO_QUOTA] = {"WaitingForKueue",
                        "Workload {workload} waits in LocalQueue {name}. Kueue says: {quota_words}"},
    [FOUND_CHECKS_PENDING] = {"WaitingForKueue",
                              "Workload {workload} has its quota, and waits for admission checks: {checks}"},
    [FOUND_FLAVOR_MISSING] =
        {"WaitingForKueue",
         "Workload {workload} was given the ResourceFlavor {name}, which does not exist. Create it."},
    [FOUND_WORKLOAD_INACTIVE] = {"WorkloadInactive",
                                 "Workload {workload} is deactivated. {remedy} Kueue says: {eviction_words}"},
    [FOUND_WORKLOAD_LOST] =
        {"Evicted", "Workload {workload} was deleted or lost its admission, so the job queues again."},
    [FOUND_WORKLOAD_EVICTED] = {"Evicted", KUEUE_EVICTED},
    [FOUND_WORKLOAD_PREEMPTED] = {"Preempted", KUEUE_EVICTED},

    [FOUND_NO_DRA] = {"DRAUnavailable", "resources.gpuClass needs the API " DRA_API_VERSION
                                        " of Kubernetes 1.34, which this cluster lacks. Without that field, "
                                        "a device plugin gives the GPUs."},
    [FOUND_DEVICE_CLAIMS_UNREAD] = {"DRAUnavailable",
                                    "The operator cannot read ResourceClaims or their templates. Check the "
                                    "chart's rbac.resourceClaims. The API server says: {evidence}"},
    [FOUND_DEVICE_CLAIM_MISSING] =
        {"ResourceClaimMissing",
         "podTemplate names the {evidence} {name}, which does not exist in this namespace. {remedy}"},
    [FOUND_DEVICE_CLAIM_REFUSED] = {"ResourceClaimMissing",
                                    "Kubernetes cannot make a ResourceClaim for pod {pod}: {evidence}"},
    [FOUND_DEVICE_CLASS_MISSING] =
        {"DeviceClassMissing",
         "Pod {pod} claims devices of the DeviceClass {word}, which does not exist. {remedy}"},
    [FOUND_NO_GPUS_OF_CLASS] = {"DevicesUnavailable", "Pod {pod} claims {number} of the DeviceClass {name}, "
                                                      "and no node has that many free ({summary}). {remedy}"},
    [FOUND_NO_DEVICES] = {"DevicesUnavailable",
                          "No node has the free devices that pod {pod} claims ({summary}). {remedy}"},

    [FOUND_REFUSAL] = {"CreationRefused", REFUSED "The job goes on when that is mended."},
    [FOUND_WEBHOOK_REFUSAL] = {"CreationRefused", REFUSED "Ask an administrator about that webhook."},
    [FOUND_POLICY_REFUSAL] = {"CreationRefused",
                              REFUSED "Meet that policy, or ask an administrator about it."},
    [FOUND_QUOTA_FULL] = {"QuotaExceeded",
                          REFUSED "The job goes on when that ResourceQuota has room, or is raised."},
    [FOUND_QUOTA_UNMET] = {"QuotaExceeded", REFUSED "Set the resources that this ResourceQuota asks for."},
    [FOUND_POD_SECURITY] = {"PodSecurityViolated", REFUSED "{remedy}"},
    [FOUND_NO_SERVICE_ACCOUNT] = {"ServiceAccountMissing", REFUSED "{remedy}"},
    [FOUND_NO_POD_CLASS] = {REASON_PRIORITY_CLASS_MISSING, REFUSED "Create that PriorityClass."},
    [FOUND_LIMIT_RANGE] = {"LimitRangeViolated", REFUSED "{remedy}"},
    [FOUND_LIMIT_RATIO] = {"LimitRangeViolated",
                           REFUSED "Bring resources within the namespace's LimitRange."},
    [FOUND_INVALID_FIELD] = {REASON_INVALID_SPEC, REFUSED
                             "Correct that field, most likely in podTemplate, and apply the job again."},
    [FOUND_UNREADABLE_FIELD] = {REASON_INVALID_SPEC,
                                REFUSED "Correct that field in podTemplate, and apply the job again."},
    [FOUND_IDLE_SET] = {REASON_POD_MISSING,
                        "StatefulSet {name} has not made pod {pod}, and gives no reason. {remedy}"},

    [FOUND_NOT_SCHEDULED] = {"NotScheduled",
                             "No scheduler has placed or refused pod {pod}. Check that its scheduler runs, "
                             "and that its claims ({name}) can be provisioned."},
    [FOUND_CLAIM_MISSING] =
        {"ClaimMissing",
         "Pod {pod} needs the claim {quoted}, which does not exist in this namespace. {remedy}"},
    [FOUND_CLAIM_UNBOUND] = {"ClaimUnbound",
                             "Pod {pod} waits for a volume for one of its claims: {name}. {remedy}"},
    [FOUND_NO_ROOM] = {"Unschedulable", "Pod {pod} has no node {shortage}"},
    [FOUND_NO_GPUS] = {"NoGPUNodes",
                       "Pod {pod} asks for {number} of {name}, and no node offers any. The device plugin is "
                       "probably not installed; or set resources.gpuResource to what the nodes offer."},
    [FOUND_NO_GPU_TYPE] =
        {"NoGPUNodes", "Pod {pod} asks for GPUs of type {name}, and no node has any. Set resources.gpuType "
                       "to one of the types that nodes are labelled with: {gpu_types}."},
    [FOUND_NODE_NOMINATED] = {"WaitingForNode",
                              "Pod {pod} waits for node {name}, for which it has been nominated."},
    [FOUND_SCALE_UP] = {"WaitingForNode",
                        "Pod {pod} waits for a node that an autoscaler is adding ({evidence:600})."},
    [FOUND_PROVISIONING] = {"WaitingForNode", "Pod {pod} waits for a node of its ProvisioningRequest."},
    [FOUND_NO_SCALE_UP] = {"Unschedulable", "The autoscaler says: {evidence}"},
    [FOUND_PROVISIONING_SPENT] = {"Unschedulable", "Only a new ProvisioningRequest brings another node."},

    [FOUND_OBJECT_MISSING] = {NULL, "Pod {pod} cannot start: {evidence}. {remedy}"},
    [FOUND_PULL_FAILED] = {REASON_IMAGE_PULL_FAILED,
                           "Pod {pod} cannot pull the image {name}. {remedy} The kubelet says: {evidence}"},
    [FOUND_BAD_IMAGE_NAME] = {REASON_INVALID_SPEC, "`{evidence}`, of container {name}, is not the name of an "
                                                   "image. Correct spec.image or podTemplate."},
    [FOUND_BAD_CHART_IMAGE] =
        {REASON_INVALID_SPEC,
         "`{evidence}`, of container {name}, is not the name of an image. Correct the chart's images."},
    [FOUND_MOUNT_FAILED] = {REASON_MOUNT_FAILED,
                            "Pod {pod} cannot mount a volume. {remedy} The kubelet says: {evidence}"},
    [FOUND_SANDBOX_FAILED] = {"PodSandboxFailed",
                              "Node {node} cannot set up pod {pod}. {remedy} The kubelet says: {evidence}"},
    [FOUND_CONTAINER_FAILING] = {"ContainerFailing",
                                 "Container {name} of pod {pod} does not start ({waiting_reason}). See "
                                 "`kubectl describe pod {pod}`. {evidence}"},
    [FOUND_SLOW_INIT] =
        {REASON_PODS_STARTING,
         "Pod {pod} is waiting for its init container {name}. See `kubectl logs {pod} -c {name}`."},
    [FOUND_SLOW_ENTRYPOINT] = {"ContainerFailing",
                               "Pod {pod} cannot learn the image's ENTRYPOINT, which seems to be linked "
                               "statically. Name the program in spec.command."},
    [FOUND_NO_ENTRYPOINT] = {REASON_INVALID_SPEC,
                             "The image's ENTRYPOINT is missing, or is linked statically and so cannot be "
                             "learned. Name the program in spec.command. {evidence}"},
    [FOUND_POD_REJECTED] = {"PodRejected",
                            "Node {node} refused or ended pod {pod} before its command started, and another "
                            "pod is being tried. {remedy} It says: {name}: {evidence}"},
    [FOUND_POD_STUCK] = {"PodStuck", "Node {node} has not ended pod {pod} within its grace period, so the "
                                     "pod is force-deleted at {time}. {remedy}"},
    [FOUND_FINALIZER] = {"PodStuck",
                         "Pod {pod} has ended, but its finalizer {name} keeps it from being replaced. Check "
                         "the controller that set it, or remove it from the pod."},

    [FOUND_TROUBLE] = {NULL, "Pod {pod}: {evidence}"},
    [FOUND_HELPER_OUT_OF_MEMORY] = {"HelperOutOfMemory",
                                    "The helper of pod {pod} was killed at its memory limit. {remedy}"},
    [FOUND_NODE_UNREACHABLE] = {"NodeUnreachable",
                                "Node {node}, which runs pod {pod}, has stopped answering. The pod is kept "
                                "as long as its helper answers, and otherwise for at most {number} s."},
    [FOUND_NO_ADDRESS] = {"HelperUnreachable",
                          "Pod {pod} has no address any more. Check node {node} and its network plugin."},
    [FOUND_HELPER_SILENT] =
        {"HelperUnreachable",
         "The operator cannot reach the helper of pod {pod} at {name}, port {number} ({evidence}). Check "
         "node {node}, NetworkPolicies and firewalls, and `kubectl logs {pod} -c " CONTAINER_HELPER "`."},
    [FOUND_HELPER_LOST] = {"HelperUnreachable",
                           "The helper of pod {pod} on node {node} could not be reached for {number} s, and "
                           "no other learner showed that training went on."},
    [FOUND_UPLOAD_HANGS] = {REASON_STORE_FAILED, "The last upload of pod {pod} never ended. Look for a hung "
                                                 "volume on its node, and see the helper's log."},
    [FOUND_UPLOAD_CUT_OFF] = {REASON_STORE_FAILED, "The last upload of pod {pod} never ended. {because}"},
    [FOUND_GPU_LOST] = {REASON_GPU_LOST,
                        "Node {node} has taken the GPUs from the learner container of pod {pod}, as "
                        "`systemctl daemon-reload` can, so the pod is replaced. {remedy}"},
    [FOUND_CONTAINER_STUCK] = {REASON_CONTAINER_STUCK,
                               "The learner container of pod {pod} stopped answering, so the pod is "
                               "replaced. Look for a hung GPU or mount on node {node}."},
    [FOUND_DISK_FULL] = {REASON_DISK_FULL, "Try {number} of {limit}. Pod {pod} on node {node}: {evidence}"},

    [FOUND_WORKSPACE_GOING] = {"WorkspaceDeleted",
                               WORKSPACE "was deleted, and its files go when the pods do. {remedy}"},
    [FOUND_WORKSPACE_GONE] = {"WorkspaceDeleted", WORKSPACE
                              "is gone, unless it only needs its label " LABEL_JOB_UID " back. {remedy}"},
    [FOUND_WORKSPACE_RENEWED] =
        {"WorkspaceDeleted",
         WORKSPACE "was deleted with its files. The job starts on a new one once no pod uses the old."},
    [FOUND_RESULTS_DELETED] = {REASON_STORE_FAILED,
                               WORKSPACE "was deleted before the last results were uploaded. To go on, apply "
                                         "a job with a new name, whose checkpoint.from names this one."},

    [FOUND_CLAIM_DISABLED] =
        {REASON_CLAIM_UNAVAILABLE,
         "The chart has neither defaultResults nor resultsClaim.enabled. Have one of them set."},
    [FOUND_NO_STORAGE_CLASS] =
        {REASON_CLAIM_UNAVAILABLE,
         "Claim " RESULTS_CLAIM_NAME
         " gets no volume, most likely since the cluster has no default StorageClass. Make one the default; "
         "or have the chart's resultsClaim.storageClassName set, and delete the pending claim."},
    [FOUND_NO_VOLUME] = {REASON_CLAIM_UNAVAILABLE,
                         "Claim " RESULTS_CLAIM_NAME
                         " has no volume ({evidence:400}). Check its StorageClass; after a change of the "
                         "chart's resultsClaim, delete the pending claim."},
    [FOUND_CLAIM_GOING] = {REASON_CLAIM_UNAVAILABLE,
                           "Claim " RESULTS_CLAIM_NAME
                           " was deleted. A new one is made once no pod uses the old."},
    [FOUND_SERVER_REFUSED] = {REASON_CLAIM_UNAVAILABLE,
                              "{object} was refused: {evidence:500}. Make room for it in the namespace's "
                              "quota, limits and policies, or have the chart's resultsClaim changed."},
    [FOUND_SERVER_UNPLACED] = {REASON_CLAIM_UNAVAILABLE,
                               "Pod {pod} has no node ({evidence:400}). Make room on one that reaches its "
                               "volume, or have the chart's resultsClaim.resources lowered."},
    [FOUND_SERVER_OUT_OF_MEMORY] =
        {REASON_CLAIM_UNAVAILABLE,
         "Pod {pod} was killed at its memory limit. Have the chart's resultsClaim.resources.memory raised."},
    [FOUND_SERVER_SLOW] = {REASON_CLAIM_UNAVAILABLE,
                           "Pod " RESULTS_CLAIM_NAME
                           "-0 is not ready. See `kubectl describe pod " RESULTS_CLAIM_NAME
                           "-0` and its log."},
    [FOUND_SERVER_STARTING] = {REASON_PODS_STARTING,
                               "Pod " RESULTS_CLAIM_NAME
                               "-0, which serves the namespace's results claim, is starting."},
    [FOUND_SERVER_DOWN] = {REASON_CLAIM_UNAVAILABLE,
                           "The job waits for the namespace's results claim. {evidence}"},
    [FOUND_FILES_NOT_KEPT] = {REASON_FILES_NOT_KEPT,
                              "The job has files, and nothing keeps them. {evidence:800} {remedy}"},
    [FOUND_RESULTS_NOT_KEPT] =
        {"ResultsNotKept",
         "The command succeeded, but nothing could keep what it left in $RESULT_DIR "
         "or checkpoint.paths, or the weights in its working folder. {evidence:800} {remedy}"},

    [FOUND_POD_DELETED] = {"PodDeleted", "Pod {pod} on node {node} was deleted."},
    [FOUND_POD_VANISHED] = {"PodDeleted", "Pod {pod} was deleted."},
    [FOUND_EVICTION] = {"Evicted", "Pod {pod} was evicted from node {node} ({evidence})."},
    [FOUND_PREEMPTION] = {"Preempted", "Pod {pod} on node {node} was preempted ({evidence}). {remedy}"},
    [FOUND_DISK_LIMIT] = {"OutOfDisk", "Pod {pod} was evicted for its use of disk ({evidence}). {remedy}"},
    [FOUND_NODE_GONE] = {"NodeLost", "Pod {pod} was lost with node {node} ({evidence})."},
    [FOUND_NODE_SILENT] = {"NodeLost", "Pod {pod} was lost with node {node}, which stopped answering."},
    [FOUND_NODE_RESTARTED] = {"NodeLost", "Node {node} restarted under pod {pod}."},
    [FOUND_MEMORY_LIMIT] = {"OutOfMemory", COMMAND "was killed at its memory limit of "
                                                   "{bytes}, which /dev/shm counts towards. {remedy}"},
    [FOUND_NODE_OUT_OF_MEMORY] = {"OutOfMemory",
                                  COMMAND "was killed when node {node}, or a limit of its "
                                          "pod, ran out of memory. Set resources.memory to what it needs."},
    [FOUND_UNEXPLAINED_DEATH] =
        {"ContainerDied", "The learner container of pod {pod} died. Waiting for the kubelet to say why."},
    [FOUND_CONTAINER_DIED] = {"ContainerDied",
                              "The learner container of pod {pod} died under its command. See `kubectl logs "
                              "--previous {pod}` and the logs of node {node}."},
    [FOUND_CONTAINER_STOPPING] =
        {"ContainerStopped",
         "Node {node} is stopping pod {pod}. The job restarts at no cost once its command has ended."},
    [FOUND_CONTAINER_STOPPED] =
        {"ContainerStopped",
         "The learner container of pod {pod} was told to stop from outside the job. {remedy}"},
    [FOUND_SILENT_STOP] = {"HelperUnreachable",
                           "Node {node} began to stop pod {pod}, which never answered again."},
    [FOUND_SIGNAL] = {REASON_KILLED_BY_SIGNAL,
                      COMMAND "was killed by signal {number} (SIG{name}){after}. {remedy}"},
    [FOUND_NO_COMMAND] = {"CommandNotFound",
                          "A command in pod {pod} was not found (exit code 127). {remedy}"},
    [FOUND_UNRUNNABLE_COMMAND] = {"CommandNotFound",
                                  "A command in pod {pod} cannot be run (exit code 126). {remedy}"},
    [FOUND_EXIT] = {REASON_COMMAND_FAILED, COMMAND "exited with code {number}{after}. {remedy}"},
    [FOUND_SLOW_PEER] = {"HelperUnreachable",
                         "A command failed, and pod {pod} on node {node} has not answered since. The job "
                         "restarts at no cost if that node turns out to be lost."},
    [FOUND_SILENT_PEER] = {"HelperUnreachable",
                           "A command failed, and pod {pod} on node {node} never answered again."},
    [FOUND_STALL] = {REASON_STALLED, "No learner wrote output or a metric for {number} s. {remedy}"},
    [FOUND_SILENT_STALL] = {"HelperUnreachable", "No learner was heard from for stallTimeoutSeconds, and pod "
                                                 "{pod} on node {node} never answered again."},
    [FOUND_DEADLINE] = {"DeadlineExceeded",
                        "The job has run for its activeDeadlineSeconds of {number}. {remedy}"},
    [FOUND_DIVERGENCE] = {REASON_DIVERGED, "The job has failOnDivergence. {evidence}"},
    [FOUND_SUSPENSION] = {REASON_SUSPENDED, "spec.suspend was set."},
    [FOUND_SPEC_CHANGE] = {"SpecChanged", "The spec was edited, so the pods are replaced."},

    [FOUND_NODE_UNHEALTHY] =
        {REASON_NODE_UNHEALTHY,
         "Node {node}, which has {learner} in pod {pod}, is unhealthy ({evidence:500}). " MOVED},
    [FOUND_DEVICE_UNHEALTHY] =
        {REASON_NODE_UNHEALTHY,
         "Node {node} reports a device of {learner} in pod {pod} as unhealthy ({evidence:500}). " MOVED},
    [FOUND_NODE_LEAVING] = {REASON_NODE_LEAVING, "Node {node}, which has {learner} in pod {pod}, has given "
                                                 "notice{of_duration} ({evidence:500}). " MOVED},
    [FOUND_NODE_EXCLUDED] =
        {"SpecChanged", "Node {node}, which has {learner} in pod {pod}, is in spec.excludeNodes. " MOVED},
    [FOUND_HARDWARE_FAULT] = {"HardwareFault",
                              COMMAND "met a hardware fault on node {node}: \"{line}\". " MOVED " {remedy}"},
    [FOUND_NETWORK_FAULT] = {"NetworkFault",
                             COMMAND "met a network fault on node {node}: \"{line}\". " MOVED " {remedy}"},
    [FOUND_FAULT_OF_RANK] =
        {NULL, "An MPI rank met a fault: \"{line}\". Its output does not tell its node, so all restart in "
               "place, at no cost. Once you know that node, name it in spec.excludeNodes."},
    [FOUND_FAULT_IN_PLACE] = {NULL,
                              COMMAND "met a fault on node {node}: \"{line}\". It restarts there, at no "
                                      "cost, since {name}. Have an administrator check that node."},
    [FOUND_REPEATED_FAILURE] = {REASON_NODE_SUSPECTED,
                                "{because:700} Node {node} was the first to fail {limit} times in a row, so "
                                "that pod moves to another. If that helps, those retries are given back."},
    [FOUND_OWN_FAULT] =
        {NULL,
         "{because:700} It has kept coming back wherever the job ran, so the fault counts as the job's own."},

    [FOUND_SCALED_DOWN] =
        {REASON_RESIZED,
         "The spec no longer allows {number} learners, so the job restarts at another size, at no cost."},
    [FOUND_GRANT_SHRUNK] = {REASON_RESIZED, "The job may keep only {limit} of its learners' pods, so it "
                                            "restarts without pod {pod}, at no cost."},
    [FOUND_GROWTH] = {REASON_RESIZED, "A checkpoint has just been committed, so the job grows from {number} "
                                      "learners to {limit}, at no cost."},
    [FOUND_GROWTH_ANEW] = {REASON_RESIZED, "The job has no checkpoint, but ends sooner if it begins again "
                                           "with {limit} learners in place of {number}."},
    [FOUND_OTHER_ROSTER] =
        {"RanksReassigned",
         "Pod {pod} was given another rank by a late order, so the job restarts, at no cost."},
    [FOUND_BELOW_FULL_SIZE] = {REASON_BELOW_FULL_SIZE,
                               "The job runs with {number} of its {limit} learners. {evidence}"},
    [FOUND_NO_SPARE] = {REASON_SPARE_UNAVAILABLE,
                        "The job goes on with {number} of its {limit} spares. {evidence}"},
    [FOUND_GRANT_SHORT] = {REASON_BELOW_FULL_SIZE, "Its queue has room for {number} pods."},
    [FOUND_QUOTA_SHORT] = {REASON_BELOW_FULL_SIZE,
                           "Kueue has admitted {number} pods, and is being asked for more."},
    [FOUND_WORKLOAD_FIXED] = {REASON_BELOW_FULL_SIZE,
                              "Kueue has admitted {number} pods, and cannot enlarge a Workload that has "
                              "{evidence}. To ask again, suspend and resume the job."},
    [FOUND_MORE_PODS_STARTING] = {REASON_BELOW_FULL_SIZE, "More pods are starting."},
    [FOUND_AWAITS_COMMIT] = {REASON_BELOW_FULL_SIZE,
                             "It grows to {limit} as soon as its next checkpoint is committed."},
    [FOUND_NOTHING_SAVED] = {REASON_BELOW_FULL_SIZE,
                             "It can grow to {limit} once it commits a checkpoint. To restart at that "
                             "size now, suspend and resume it."},
    [FOUND_GROWTH_HELD_BACK] = {REASON_BELOW_FULL_SIZE, "It lost pods soon after it last grew, so it grows "
                                                        "to {limit} at its first checkpoint after {time}."},
    [FOUND_NEARLY_DONE] = {REASON_BELOW_FULL_SIZE, "It is too near its end to gain from more."},

    [FOUND_NO_PROGRESS] = {REASON_NO_PROGRESS,
                           "No step has followed step {limit} for over {duration}.{stacks:800} {remedy}"},
    [FOUND_HANG] =
        {REASON_HUNG,
         "The job hung at step {limit} for {duration}, and restarts at no cost.{stacks:800} {remedy}"},
    [FOUND_COLLECTIVE_TIMEOUT] =
        {REASON_HUNG,
         "A collective timed out{at_step}, and the job restarts at no cost: \"{line:300}\".{stacks:500} "
         "If a rank was at work, raise the process group's timeout."},
    [FOUND_REPEATED_HANG] =
        {REASON_HUNG,
         "The job hung{at_step} again{after}, so the fault is taken to be its own.{stacks:400} {remedy}",
         WEIGHT_FAILURE},

    [FOUND_START_DEADLINE] =
        {"StartDeadlineExceeded",
         "The command did not start within startDeadlineSeconds, {number} s. {evidence}"},
    [FOUND_PARTIAL_PLACEMENT] = {"PartlyPlaced", "Only {number} of {limit} pods found a place" GAVE_BACK},
    [FOUND_IDLE_PODS] = {NULL, "Its pods have been idle for {duration}" GAVE_BACK},
    [FOUND_LOST_LOAD_POD] = {NULL, "None of its pods could be reached" GAVE_BACK},
    [FOUND_PODS_KEPT] = {NULL, "{evidence:900} The job keeps its other pods until {time}."},
    [FOUND_MANY_DISRUPTIONS] = {"TooManyDisruptions", "The job was disrupted {number} times in a row with no "
                                                      "new checkpoint. {remedy} The last time: {evidence}"},
    [FOUND_MANY_GPU_LOSSES] = {"TooManyDisruptions",
                               "New pods lost their GPUs {number} times in a row. The last time: {because}"},
    [FOUND_MANY_FULL_DISKS] = {REASON_LOAD_FAILED,
                               "{limit} pods in a row had no room. Pod {pod} on node {node}: {evidence}"},
    [FOUND_MANY_DISK_EVICTIONS] = {"OutOfDisk",
                                   "{limit} pods in a row ran out of disk as they loaded their files. Set "
                                   "resources.ephemeralStorage, so that a node with that much is chosen, or "
                                   "give the job a workspace. Node {node} said of pod {pod}: {evidence}"},
    [FOUND_LOST_STORE_POD] = {REASON_STORE_FAILED, "The upload of the workspace never ended. {evidence}"},
    [FOUND_BAD_GENERATION] =
        {REASON_CHECKPOINT_REJECTED,
         "Attempt {number} failed before it made progress from generation {limit} of the checkpoints, which "
         "may be half of a save. The next gets an earlier one, at no cost. {evidence}"},
};

const char *sentence_of(enum finding_kind kind) {
    return kinds[kind].sentence;
}

bool has_words(const struct finding *finding) {
    return sentence_of(finding->kind) != NULL;
}

const char *reason_of(const struct finding *finding) {
    return text_or(kinds[finding->kind].reason, finding->reason);
}

enum weight weight_of(const struct finding *finding) {
    if (!finding->kind)
        return WEIGHT_NONE;
    if (finding->certainty != SETTLED)
        return finding->certainty == FINAL ? WEIGHT_FATAL : WEIGHT_TRANSIENT;
    return kinds[finding->kind].weight ?: reason_named(reason_of(finding))->weight;
}

struct finding weightier(struct finding first, struct finding second) {
    return second.kind && (!first.kind || weight_of(&second) > weight_of(&first)) ? second : first;
}
