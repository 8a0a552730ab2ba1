# The image of the operator, the helper and the agent. No registry serves it: deploy/release/build makes it. Push
# it to your own registry or load it onto your nodes.
image:
  # Its name, without a tag.
  repository: localhost/ffdl-operator
  # Its tag. Empty: the chart's version.
  tag: ""
  # When nodes pull it for the operator.
  pullPolicy: IfNotPresent
  # Pull Secrets in the operator's namespace, each as {name: NAME}.
  pullSecrets: []

# The CustomResourceDefinitions. Neither uninstalling nor pruning by Argo CD or Flux removes them, so no job is lost.
crds:
  # Install and upgrade them with this release. Turn off where someone else applies crds/.
  install: true

# Rights of the operator and of users.
rbac:
  # Let the operator watch nodes, for nodeHealth.signals, and so that a job that does not fit is told the most that any
  # node has. Not granted with watchNamespaces.
  readNodes: true
  # With queues or Kueue, let it read PriorityClasses, whose values order jobs. That takes a ClusterRole.
  readPriorityClasses: true
  # Let it read ResourceClaims and their templates, and create templates, for jobs that use DRA.
  resourceClaims: true
  # Add TrainingJobs and TrainingSweeps to the standard view, edit and admin roles. Not made with watchNamespaces.
  aggregateToUserRoles: true

# Namespaces whose jobs this operator runs. Empty: all. Otherwise it gets a Role in each, and a ClusterRole
# only for queues and Kueue.
watchNamespaces: []

# The container that loads data and stores results beside each learner. A job's spec.helper has the last word.
helper:
  # Its image, with a tag. Empty: the operator's.
  image: ""
  # When nodes pull it.
  imagePullPolicy: IfNotPresent
  # Pull Secrets, each as {name: NAME}. They must exist in each job's namespace.
  imagePullSecrets: []
  # Both its requests and its limits.
  resources:
    # Transfers over TLS are bound by this; raise it for large datasets.
    cpu: 250m
    # It streams, so this need not grow with the data.
    memory: 128Mi
  # The time between uploads to a bucket, for a job that gives no results.syncSeconds.
  syncSeconds: 60
  # Added to a pod's grace period for its last upload. The pod ends as soon as that is done.
  lastUploadSeconds: 120
  # The share of a node's disk that its kubelet keeps free by evicting pods (evictionHard's nodefs.available). Data that
  # would leave less is not copied.
  diskReservePercent: 10
  # Environment variables as in a container, such as HTTPS_PROXY.
  env: []
  # Certificates of a private CA, from a ConfigMap that must exist in each job's namespace.
  caBundle:
    # The ConfigMap's name. Empty: the public CAs alone.
    name: ""
    # The key that holds the PEM file.
    key: ""
  # Let a bucket with no Secret and no workload identity be reached with the node's own identity, such as an EC2 instance
  # role. Every job on the node then has those rights.
  nodeIdentity: false

# The store of jobs that name none: one store, as in a job's `results`. Each namespace has a folder in it, and a Secret or
# claim of that name must exist in each. A job keeps the store that it began with. For example:
#   s3: {bucket: training, prefix: results, secretName: results-keys}
# A job fails if its keys reach beyond its namespace's folder, unless you add `namespacesTrustEachOther: true`.
defaultResults: {}

# The claim ffdl-results of each namespace, which keeps the files of jobs that name no store where there is no
# defaultResults. It is made when a job first has files, and is never deleted or changed.
resultsClaim:
  # Make it. Otherwise such a job fails if it leaves files, unless it has results.discard.
  enabled: true
  # Its size.
  size: 100Gi
  # Its StorageClass, which need only offer ReadWriteOnce. Empty: the cluster's default.
  storageClassName: ""
  # Give its server the fsGroup 65532. Turn this off where the cluster assigns one, as OpenShift does.
  setFsGroup: true
  # Both the requests and the limits of the pod that serves it to jobs.
  resources:
    # All transfers of a namespace share this.
    cpu: 250m
    # It streams, so this need not grow with the data.
    memory: 256Mi
  # How long that pod stays after the last job has needed it.
  idleSeconds: 300
  # How long commands that have ended wait for it to start, with their GPUs, before the job goes on without. The
  # results of a success wait for timeouts.storeRefusalSeconds.
  waitSeconds: 600

# S3 sources with `mode: Mount`.
mount:
  # Allow them. Such a job's pods get a privileged container, which Pod Security `baseline` refuses.
  enabled: false
  # The image that holds ffdl-agent, ffdl-helper and s3fs, with a tag. Empty: the operator's, with "-mount" after the
  # repository.
  image: ""

# What a job's framework.name stands for. Add entries of your own, or remove one by setting it to null. Each may have:
#   image, version         the repository with its registry, and the tag for a job that gives no framework.version
#   gpuImage, gpuVersion   the same for a job that asks for GPUs, where they differ
#   launcher               None, Torch, TensorFlow, JAX, XGBoost or MPI
#   podTemplate            merged over the generated pod, before the job's own
# With an entry that has no image, each job names its own.
frameworks:
  # One image serves CPUs, and GPUs from Volta to Blackwell.
  pytorch: {image: docker.io/pytorch/pytorch, version: 2.9.1-cuda12.8-cudnn9-runtime, launcher: Torch}
  # Multi-worker and parameter-server strategies, through TF_CONFIG. The images of later versions, up to 2.21 at least,
  # lack the cuDNN that they need, and train on the CPU.
  tensorflow: {image: docker.io/tensorflow/tensorflow, version: 2.17.0, gpuVersion: 2.17.0-gpu, launcher: TensorFlow}
  # Jobs name their image.
  jax: {launcher: JAX}
  # Jobs name their image.
  xgboost: {launcher: XGBoost}
  # Learner 1 runs mpirun or horovodrun. Horovod's last image serves GPUs up to the A100.
  horovod: {image: docker.io/horovod/horovod-cpu, gpuImage: docker.io/horovod/horovod, version: 0.28.1, launcher: MPI}
  # Any MPI program. Jobs name their image.
  mpi: {launcher: MPI}
  # The job's script forms the cluster from the learners' names.
  h2o3: {image: docker.io/h2oai/h2o-open-source-k8s, version: 3.46.0.1, launcher: None}
  # One learner. Its last image has CUDA 8, for GPUs up to the P100.
  caffe: {image: docker.io/bvlc/caffe, version: cpu, gpuVersion: gpu, launcher: None}
  # One learner.
  caffe2:
    # One repository serves CPUs and GPUs.
    image: docker.io/caffe2ai/caffe2
    # For jobs with no GPU.
    version: c2v0.8.1.cpu.full.ubuntu14.04
    # CUDA 8, for GPUs up to the P100.
    gpuVersion: c2v0.8.1.cuda8.cudnn7.ubuntu16.04

# Pods that ask for GPUs.
gpu:
  # The device plugin's resource, for a job that gives no resources.gpuResource.
  resource: nvidia.com/gpu
  # The node label that a job's resources.gpuType is matched against.
  typeLabel: nvidia.com/gpu.product
  # Tolerations added to them.
  tolerations: []
  # Their RuntimeClass, such as nvidia. Empty: the node's default.
  runtimeClassName: ""
  # The DeviceClasses that count as GPUs in the DRA claims of a podTemplate. A * stands for any text.
  deviceClasses: ["gpu.*", "mig.*"]

# Queues, by name, which jobs choose with spec.queueName. They span namespaces. Each may limit:
#   jobs         the jobs that hold pods at once
#   gpus         their GPUs in all
#   gpusByType   their GPUs by resources.gpuType, as in {NVIDIA-H100-80GB-HBM3: 16}
#   namespaces   who may use it, as in [team-a, team-b]; without this, all
queues: {}
# The queue of jobs that name none. Empty: they start at once.
defaultQueue: ""

# Admission by Kueue, for jobs with the label kueue.x-k8s.io/queue-name.
kueue:
  # Make a Workload for each. Add TrainingJob.v1.ffdl.dev to Kueue's integrations.externalFrameworks too.
  enabled: false
  # Kueue's service account, which is given the right to read TrainingJobs.
  serviceAccount: {namespace: kueue-system, name: kueue-controller-manager}

# Gang scheduling by Volcano.
volcano:
  # Make a PodGroup for each job.
  enabled: false
  # The scheduler's name in pods.
  schedulerName: volcano
  # The PodGroups' Volcano queue. Empty: Volcano's default.
  queue: ""

# Gang scheduling by the coscheduling plugin of scheduler-plugins.
coscheduling:
  # Make a PodGroup for each job.
  enabled: false
  # The scheduler's name in pods.
  schedulerName: scheduler-plugins-scheduler
  # How long that scheduler holds places for a part of a group.
  scheduleTimeoutSeconds: 60

# Webhooks, by name, that are told when jobs and sweeps end and when jobs get warnings, as Slack takes it. Each has:
#   secretName   a Secret in the operator's namespace that holds its address
#   secretKey    the address's key in it; default: url
#   events       some of Completed, Failed and Warning; default: all
#   namespaces   those whose jobs it is told of; default: all
notifications: {}

# The operator's Prometheus metrics, which the Service ffdl-operator serves.
metrics:
  # Also give each running job's progress and training metrics. The number of series then grows with the jobs.
  perJob: false
  # A ServiceMonitor, for the Prometheus Operator, whose CRDs must be installed.
  serviceMonitor:
    # Make it.
    enabled: false
    # The time between scrapes.
    interval: 30s
    # Further labels, such as the one that your Prometheus selects by.
    labels: {}
  # A PrometheusRule with the alerts of docs/monitoring.md.
  alerts:
    # Make it.
    enabled: false
    # Names of alerts to leave out.
    without: []
    # Further labels, such as the one that your Prometheus selects by.
    labels: {}
  # A ConfigMap with the Grafana dashboard, for Grafana's sidecar to load.
  dashboard:
    # Make it.
    enabled: false
    # Its labels, by which the sidecar finds it.
    labels: {grafana_dashboard: "1"}
    # Its annotations, such as the one that names Grafana's folder.
    annotations: {}

# NetworkPolicy ingress rules added to every isolated job, such as one for a monitoring namespace.
extraIngress: []

# How bad nodes are told from good ones; see docs/failures.md.
nodeHealth:
  # What a node says of itself. Add entries of your own, or remove one by setting it to null. Each may have:
  #   conditions, taints, labels   patterns of KEY=VALUE, where * stands for any text
  #   except                       texts; a condition with one of them in its reason or message does not count
  #   leaving                      the node is sound, but about to go. Otherwise it is unhealthy
  #   noticeSeconds                how long such a node stays
  signals:
    # Its stock rules for faults that last.
    node-problem-detector:
      {conditions: [KernelDeadlock=True, ReadonlyFilesystem=True, XfsShutdown=True, CperHardwareErrorFatal=True]}
    # EKS's node monitoring agent.
    eks:
      {conditions: [AcceleratedHardwareReady=False, KernelReady=False, NetworkingReady=False, StorageReady=False,
                    ContainerRuntimeReady=False]}
    # SageMaker HyperPod's health agent.
    hyperpod:
      # It may set either.
      taints: [sagemaker.amazonaws.com/node-health-status=Unschedulable*]
      # The same as a label.
      labels: [sagemaker.amazonaws.com/node-health-status=Unschedulable*]
    # AKS's GPU checks.
    aks: {conditions: [GPUMissing=True, NVLinkStatusInactive=True, XIDErrors=True, IBLinkFlapping=True]}
    # NVIDIA's NVSentinel.
    nvsentinel: {conditions: [Gpu*Watch=True, SysLogsXIDError=True, SysLogsSXIDError=True, SysLogsGPUFallenOff=True]}
    # IBM's Autopilot.
    autopilot: {labels: [autopilot.ibm.com/gpuhealth=EVICT]}
    # aws-node-termination-handler, with its taintNode on.
    aws-spot: {leaving: true, noticeSeconds: 120, taints: [aws-node-termination-handler/spot-itn=*]}
    # The same, for maintenance and scale-in.
    aws-maintenance:
      {leaving: true, taints: [aws-node-termination-handler/scheduled-maintenance=*,
                               aws-node-termination-handler/asg-lifecycle-termination=*]}
    # Karpenter is about to drain the node.
    karpenter: {leaving: true, taints: [karpenter.sh/disrupted=*]}
    # GKE's maintenance has begun.
    gke-maintenance:
      {leaving: true, taints: [cloud.google.com/impending-node-termination=*], labels: [cloud.google.com/active-node-maintenance=ONGOING]}
    # Azure's scheduled events, and the cloud's maintenance as NVSentinel tells it. A freeze is a pause of seconds.
    maintenance: {leaving: true, conditions: [VMEventScheduled=True, CSPMaintenance=True], except: [Freeze]}
  # What the error that a command died of says. Add entries of your own, or remove one by setting it to null. Each has
  # lists of texts, of which the error must contain one. The first of these classes that matches counts:
  #   hardware, network   the pod moves to another node, and no retry is spent
  #   suspect             the node or the script; the pod moves when that happens twice in a row
  #   timeout             a collective has waited too long for another rank; the attempt ends as Hung
  #   echo                what a rank says when another has failed; never the cause while there is another
  #   user                the script's own; it never moves a pod
  errors:
    # NVIDIA's runtime and driver, and PyTorch's words for them.
    cuda:
      # No script can cause these.
      hardware: [uncorrectable ECC error encountered, uncorrectable NVLink error detected, GPU has fallen off the bus]
      # A bad kernel or setting gives these as well as a bad GPU.
      suspect:
        - Invalid access of peer GPU memory
        - unspecified launch failure
        - an illegal memory access was encountered
        - system not yet initialized
        - no CUDA-capable device is detected
        - No CUDA GPUs are available
        - no GPUs found
      # Another GPU of the same type would say the same.
      user: [CUDA out of memory, device-side assert triggered, invalid device ordinal, no kernel image is available]
    # NCCL, and PyTorch's watchdog for it.
    nccl:
      # An InfiniBand or RoCE adapter has failed, or has failed to deliver.
      network: ["async fatal event:", Got completion from peer]
      # The watchdog, and the monitor that ends a process whose watchdog is stuck or was told of a timeout.
      timeout:
        - Watchdog caught collective operation timeout
        - due to ProcessGroupNCCL watchdog hang
        - due to collective timeout or exception
      # A peer has gone.
      echo: [remote process exited or there was a network error, Connection closed by remote peer, NCCL communicator was aborted]
      # Wrong calls, and too small a /dev/shm.
      user: [invalid usage, insufficient shared memory]
    # Gloo, and PyTorch's store.
    sockets:
      # A peer has stopped taking part.
      timeout:
        - ms for recv operation to complete
        - ms for send operation to complete
        - Application timeout caused pair closure
        - failed to pass monitoredBarrier in
        - timed out in monitoredBarrier after
        - Operation timed out!
        - wait timeout after
      # A peer has gone.
      echo: [Connection closed by peer, Connection reset by peer, "Failed to recv, got 0 bytes", Broken pipe, Timed out waiting]
    # Mistakes in a script.
    python:
      # Python's own exceptions for wrong code.
      user:
        ["AttributeError:", "ImportError:", "IndexError:", "KeyError:", "ModuleNotFoundError:", "NameError:",
         "NotImplementedError", "SyntaxError:", "TypeError:", "UnboundLocalError:", "ValueError:", "ZeroDivisionError:"]
  # How long one job's evidence against a node counts for other jobs. 0: not at all.
  rememberSeconds: 86400
  # The largest share of the nodes that jobs prefer not to use on such evidence; at least one node, unless this is 0.
  maxSuspectedPercent: 10

# How long a node may be unreachable before those of its pods that do not answer either are replaced. Pods are made
# to tolerate it for five times as long.
nodeLostSeconds: 60
# How long a job may hold some of its pods while the rest find no place, before it gives them back.
placementTimeoutSeconds: 120
# Disruptions in a row, with no progress between them, that a job survives.
maxDisruptions: 10

# The other waits, each from 1 to 1000000. A change applies to running jobs too, except that podExitSeconds and
# the last four are fixed in a job's StatefulSets when those are made.
timeouts:
  # How long placed pods may be kept from starting, with no file moving, before the job gives them back.
  idlePodsSeconds: 1800
  # In place of placementTimeoutSeconds while a node is on its way. idlePodsSeconds still holds.
  nodeArrivalSeconds: 900
  # How long a job that gave its pods back waits to try again. It doubles, up to 32 times this, while only some pods
  # find a place.
  requeueSeconds: 10
  # The time on its node after which a pod with a failed mount is replaced, which ends the kubelet's back-off.
  mountRetrySeconds: 20
  # The same for a failed pull of an image.
  pullRetrySeconds: 35
  # The age at which a StatefulSet whose pods are all refused is replaced. Kubernetes records 25 Events about one, which
  # last this long, and then only one every five minutes, so a longer time is slower to show a second refusal.
  refusalRetrySeconds: 45
  # How long an operator that has just started lets a job past its startDeadlineSeconds try to start.
  operatorReturnSeconds: 60
  # How long the kubelet may take to say why a learner's container ended, before the attempt ends without that.
  exitCauseSeconds: 15
  # Added to nodeLostSeconds: how long a silent pod holds up the blame for a failure or stall. Then it is a disruption.
  silentPeerSeconds: 180
  # How long past the job's grace period a pod may take to stop its command, before it is deleted.
  stopSeconds: 120
  # Added to the grace period of a pod that uploads nothing; the others get helper.lastUploadSeconds.
  podExitSeconds: 15
  # How long past its grace period a deleted pod may stay, before it is force-deleted.
  stuckPodSeconds: 120
  # How long the garbage collector has for the pods of a deleted StatefulSet, before the operator deletes them.
  abandonedPodSeconds: 5
  # How long it has for what a deleted job has left.
  orphanSeconds: 10
  # For the operator to connect to a helper; at most helperAnswerSeconds.
  helperConnectSeconds: 3
  # For a helper to answer. A pod on an unreachable node is kept for as long as it does.
  helperAnswerSeconds: 5
  # How long a helper may be silent before the status says so, or a new operator acts without its report; more than
  # helperAnswerSeconds.
  helperSilenceSeconds: 10
  # How long a helper may be unreachable before its pod is replaced, unless another learner shows that training goes on.
  helperLostSeconds: 3600
  # The least time with no step before the warning NoProgress. It also takes five times the job's longest gap.
  noProgressSeconds: 60
  # How long all ranks must then stand still, before an attempt of a job with no hangTimeoutSeconds ends as Hung. It
  # takes up to five times this with many steps unsaved, and at least twice the job's longest gap.
  hangSeconds: 120
  # Added to that at the step of the job's last hang. For as long after a hang, other steps get five times hangSeconds.
  repeatedHangSeconds: 7200
  # For the operator to connect to the API server; at most apiRequestSeconds and apiListSeconds.
  apiConnectSeconds: 10
  # For each try of a request. The API server gives a write 34 s.
  apiRequestSeconds: 35
  # For each page of a list. The API server's --request-timeout is 60 s by default.
  apiListSeconds: 65
  # How long a helper's connection to a store may be silent before it tries again. It doubles, up to 8 times this.
  storeSilenceSeconds: 30
  # How long a store may be down for a learner's last upload, before that counts as a refusal.
  storeOutageSeconds: 86400
  # How long a refused last upload is tried again, before the job fails.
  storeRefusalSeconds: 3600
  # How long MPI's remote shell tries to reach another learner.
  remoteShellSeconds: 30

# How replicas agree on the one that acts.
leaderElection:
  # How long the others wait for a silent leader.
  leaseSeconds: 15
  # How long the leader goes on without renewing; less than leaseSeconds.
  renewSeconds: 10
  # The time between tries; less than renewSeconds.
  retrySeconds: 2

# `helm test`, which runs a job of two learners that needs no image but the operator's. Its pods get the operator's
# nodeSelector and tolerations.
test:
  # Where it runs. Empty: the first of watchNamespaces, or else the operator's namespace.
  namespace: ""
  # How long the job may take to start, with the pull of the image.
  startDeadlineSeconds: 240
  # Both the requests and the limits of each learner, and of the pod that submits the job.
  resources: {cpu: 100m, memory: 64Mi}

# The operator's pods. With two or more, they prefer different nodes and get a PodDisruptionBudget.
replicas: 1
# The least severe lines that are logged: debug, info, warning or error.
# debug shows each plan with its findings, each new answer of a queue, and the result of each write.
logLevel: info
# The port of /healthz, /readyz and /metrics.
port: 8080
# The operator's requests and limits.
resources:
  # What the scheduler sets aside.
  requests: {cpu: 50m, memory: 32Mi}
  # Memory grows with the number of jobs.
  limits: {memory: 256Mi}
# When the operator is restarted for not answering /healthz, as in a container's probe.
livenessProbe: {timeoutSeconds: 5, failureThreshold: 6}
# How often /readyz is asked, as in a container's probe.
readinessProbe: {periodSeconds: 2, timeoutSeconds: 5}
# The pod's security context. It names no user, so that clusters that assign one can; the image's own is 65532.
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
# The container's security context.
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
# Environment variables of the operator, as in a container.
env: []
# Further labels of the operator's pods.
podLabels: {}
# Further annotations of the operator's pods.
podAnnotations: {}
# As in a pod.
nodeSelector: {}
# As in a pod.
tolerations: []
# As in a pod.
affinity: {}
# As in a pod.
priorityClassName: ""
