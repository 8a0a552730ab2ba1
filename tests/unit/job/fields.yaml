# What each field of a TrainingJob's spec does. A field with no row fails test_fields.c.
#
# A row's name is the end of a field's path, and the longest that fits counts. The test gives the field the row's
# `value`, and looks at the job's manifests and at what its plan reads. The row's sign must be there, and not without
# the value:
#   shows     the sign; by default the value itself. A row that is only a text is its value
#   refused   the sign, which must be in the job's refusal
#   inert     why nothing is to change
#   beside    further fields of the same object
#   spec      further fields of the spec
spec: {image: docker.io/library/busybox, command: [train]}

# What an object on the way to a field holds already.
parents:
  roles[]: {name: ps}
  imagePullSecrets[]: {name: x}
  env[]: {name: X}
  envFrom[]: {}
  data[]: {name: x}
  after[]: {name: x}
  secretKeyRef: {name: x, key: x}
  configMapKeyRef: {name: x, key: x}
  secretRef: {name: x}
  configMapRef: {name: x}
  s3: {bucket: x}
  gcs: {bucket: x}
  azure: {account: x, container: x}
  pvc: {claimName: x}
  nfs: {server: x, path: /x}
  hostPath: {path: /x}
  configMap: {name: x}
  http: {url: "http://x"}
  git: {url: "http://x"}
  huggingFace: {repo: x}
  job: {name: x}
  upload: {file: x, sha256: x}
  caBundle: {name: x, key: x}
  regex[]: {pattern: "(?<x>.)"}
  milestones: {metric: x}
  containers[]: {name: learner}

# The fields of a container, which the CRD leaves to Kubernetes. tests/cluster/api holds this list to the API server's.
untyped:
  containers:
    [args, command, env, envFrom, image, imagePullPolicy, lifecycle.postStart, lifecycle.preStop, lifecycle.stopSignal,
     livenessProbe, name, ports, readinessProbe, resizePolicy, resources, restartPolicy, restartPolicyRules,
     securityContext, startupProbe, stdin, stdinOnce, terminationMessagePath, terminationMessagePolicy, tty,
     volumeDevices, volumeMounts, workingDir]

rows:
  description: {value: words, inert: it is for people}
  image: marked
  imagePullPolicy: Never
  serviceAccountName: marked
  priorityClassName: marked
  name: marked
  key: marked
  optional: {value: false, shows: '"optional":false'}
  prefix: marked
  envFrom[].prefix: {value: marked, beside: {secretRef: {name: x}}}
  value: marked
  fieldRef: {value: {fieldPath: marked}, shows: marked}
  resourceFieldRef: {value: {resource: marked}, shows: marked}
  fileKeyRef: {value: {path: marked}, shows: marked}

  framework.name: {value: pytorch, shows: "launcher:Torch"}
  framework.version: {value: marked, shows: "busybox:marked"}
  framework.launcher: {value: JAX, shows: "launcher:JAX"}
  command: {value: [marked], shows: marked}
  args: {value: [marked], shows: marked}
  script: {value: marked, beside: {command: null}}
  learners: {value: 7, shows: '"replicas":7'}
  minLearners: {value: 3, shows: at least 3, spec: {learners: 7}}
  learnersMultipleOf: {value: 3, shows: in steps of 3, spec: {learners: 6}}
  spares: {value: 3, shows: 3 spares}
  roles[].replicas: {value: 7, shows: '"replicas":7'}
  roles[].waitForCompletion: {value: true, shows: waits for ps}
  completeOn: {value: Leader, shows: leader completes}

  cpu: 7001m
  memory: 7001Mi
  ephemeralStorage: 7001Mi
  sharedMemory: 7001Mi
  gpus: {value: 7, shows: '"nvidia.com/gpu":"7"'}
  gpuType: {value: marked, beside: {gpus: 1}}
  gpuResource: {value: marked.io/gpu, beside: {gpus: 1}, shows: '"marked.io/gpu":"1"'}
  gpuClass: {value: marked, beside: {gpus: 1}, shows: '"resourceClaimTemplateName"'}
  extended: {value: {rdma/hca: 7}, shows: '"rdma/hca":"7"'}

  bucket: marked
  account: marked
  container: marked
  endpoint: http://marked
  region: marked
  secretName: marked
  anonymous: {value: true, shows: "anonymous:true"}
  s3.requesterPays: {value: true, shows: "requesterPays:true"}
  encryption.type: {value: AES256, refused: encryption is for results}
  encryption.kmsKeyId: {value: marked, beside: {type: AES256}, refused: takes no kmsKeyId}
  results.s3.encryption.type: {value: AES256, shows: "encryption:AES256"}
  results.s3.encryption.kmsKeyId: {value: marked, beside: {type: "aws:kms"}}
  s3.mode: {value: Mount, shows: "mount:true"}  # which the CRD refuses but for data
  mode: {value: Copy, inert: "it has one value, and is there to refuse Mount with the remedy"}
  claimName: marked
  subPath: marked
  server: marked
  path: /marked
  url: http://marked
  sha256: marked
  revision: marked
  repo: marked
  huggingFace.type: {value: Dataset, shows: "hubDataset:true"}
  include: {value: [marked], shows: marked}
  exclude: {value: [marked], shows: marked}
  data[].mountPath: {value: /marked, beside: {pvc: {claimName: x}}}
  data[].readOnly:
    {value: false, beside: {pvc: {claimName: x}}, shows: '{"name":"ffdl-data-0","mountPath":"/mnt/data/x"}'}
  results.discard: {value: true, shows: 'GracePeriodSeconds":45'}
  results.syncSeconds: {value: 7, beside: {s3: {bucket: x}}, shows: "syncSeconds:7"}
  job.trainingID: {value: marked, shows: "or else marked"}
  upload.file: {value: marked, inert: "the plugin reads it, and a helper takes the folder's one archive"}
  upload.sha256: {value: marked, inert: the plugin checks a copy by it}
  job.generation: {value: 7, shows: "fromGeneration:7"}
  checkpoint.paths: {value: [marked], shows: marked}
  checkpoint.restore: {value: Own, spec: {results: {s3: {bucket: x}}}, shows: "restoreOwn:true"}
  workspace.size: 7001Mi
  workspace.storageClassName: {value: marked, beside: {size: 1Gi}}
  caBundle.name: {value: marked, spec: {results: {s3: {bucket: x}}}}
  caBundle.key: {value: marked, spec: {results: {s3: {bucket: x}}}}

  # The helper gets these as they are; tests/unit/metrics has what it does with them.
  file.paths: {value: [marked], shows: marked}
  tensorboard.enabled: {value: false, shows: "enabled:false"}
  tensorboard.paths: {value: [marked], shows: marked}
  regex[].pattern: (?<marked>.)
  regex[].lines: {value: 7, shows: "lines:7"}
  regex[].group: marked
  regex[].values: {value: {marked: $x}, shows: marked}
  regex[].labels: {value: {marked: $x}, shows: marked}
  metrics.progressBars: {value: false, shows: "progressBars:false"}
  metrics.printed: {value: false, shows: "printed:false"}
  milestones.metric: marked
  milestones.steps: {value: [7001], shows: "7001"}
  metrics.show: {value: [marked], shows: marked}

  backoffLimit: {value: 7, shows: retries 7}
  fatalExitCodes: {value: [7], shows: fatal 7}
  failOnDivergence: {value: true, shows: fails on divergence}
  startDeadlineSeconds: {value: 7, shows: start within 7}
  activeDeadlineSeconds: {value: 7, shows: active for 7}
  hangTimeoutSeconds: {value: 7, shows: hangs after 7}
  stallTimeoutSeconds: {value: 7, shows: stalls after 7}
  terminationGracePeriodSeconds: {value: 7, shows: "graceSeconds:7"}
  holdOnFailureSeconds: {value: 7, shows: held for 7}
  ttlSecondsAfterFinished: {value: 7, shows: kept for 7}
  excludeNodes: {value: [node7], shows: keeps off node7}
  suspend: {value: true, shows: suspended}
  queueName: {value: marked, shows: queue marked}
  networkIsolation: {value: false, shows: not isolated}

  metadata.labels: {value: {marked: x}, shows: marked}
  metadata.annotations: {value: {marked: x}, shows: marked}
  spec.activeDeadlineSeconds: {value: 7, refused: use spec.activeDeadlineSeconds}
  spec.terminationGracePeriodSeconds: {value: 7, refused: use spec.terminationGracePeriodSeconds}
  spec.ephemeralContainers: {value: [], refused: spec.ephemeralContainers}
  spec.hostPID: {value: true, refused: spec.hostPID}
  spec.shareProcessNamespace: {value: true, refused: spec.shareProcessNamespace}
  spec.hostname: {value: x, refused: spec.hostname}
  spec.hostnameOverride: {value: x, refused: spec.hostnameOverride}
  spec.subdomain: {value: x, refused: spec.subdomain}
  spec.setHostnameAsFQDN: {value: true, refused: spec.setHostnameAsFQDN}
  spec.restartPolicy: {value: OnFailure, refused: spec.restartPolicy}
  spec.affinity: {value: {nodeAffinity: {marked: x}}, shows: marked}
  spec.automountServiceAccountToken: {value: true, shows: '"automountServiceAccountToken":true'}
  spec.containers: {value: [{name: marked, image: x}], shows: marked}
  spec.initContainers: {value: [{name: marked, image: x}], shows: marked}
  spec.dnsConfig: {value: {searches: [marked]}, shows: marked}
  spec.dnsPolicy: ClusterFirstWithHostNet
  spec.enableServiceLinks: {value: true, shows: '"enableServiceLinks":true'}
  spec.hostAliases: {value: [{ip: marked}], shows: marked}
  spec.hostIPC: {value: true, shows: '"hostIPC":true'}
  spec.hostNetwork: {value: true, spec: {networkIsolation: false}, shows: "hostNetwork:true"}
  spec.hostUsers: {value: false, shows: '"hostUsers":false'}
  spec.imagePullSecrets: {value: [{name: marked}], shows: marked}
  spec.nodeName: marked
  spec.nodeSelector: {value: {marked: x}, shows: marked}
  spec.os: {value: {name: marked}, shows: marked}
  spec.overhead: {value: {cpu: 7001m}, shows: 7001m}
  spec.preemptionPolicy: Never
  spec.priority: {value: 7001, shows: '"priority":7001'}
  spec.readinessGates: {value: [{conditionType: marked}], shows: marked}
  spec.resourceClaims: {value: [{name: marked}], shows: marked}
  spec.resources: {value: {limits: {cpu: 7001m}}, shows: 7001m}
  spec.runtimeClassName: marked
  spec.schedulerName: marked
  spec.schedulingGates: {value: [{name: marked}], shows: marked}
  spec.securityContext: {value: {runAsUser: 7001}, shows: '"runAsUser":7001'}
  spec.serviceAccount: marked
  spec.tolerations: {value: [{key: marked}], shows: marked}
  spec.topologySpreadConstraints: {value: [{topologyKey: marked}], shows: marked}
  spec.volumes: {value: [{name: marked}], shows: marked}

  containers[].name: {value: pytorch, beside: {image: docker.io/library/busybox}, refused: name it "learner"}
  containers[].command: {value: [x], refused: move them to spec.command}
  containers[].args: {value: [x], refused: move them to spec.command}
  containers[].image: {value: marked, spec: {image: null, framework: {name: pytorch}}}
  containers[].env: {value: [{name: X, value: marked}], shows: marked}
  containers[].envFrom: {value: [{secretRef: {name: marked}}], shows: marked}
  containers[].ports: {value: [{containerPort: 7001}], shows: '"containerPort":7001'}
  containers[].resources: {value: {limits: {cpu: 7001m}}, shows: 7001m}
  containers[].resizePolicy: {value: [{resourceName: marked}], shows: marked}
  containers[].securityContext: {value: {runAsUser: 7001}, shows: '"runAsUser":7001'}
  containers[].stdin: {value: true, shows: '"stdin":true'}
  containers[].stdinOnce: {value: true, shows: '"stdinOnce":true'}
  containers[].terminationMessagePolicy: {value: File, shows: '"terminationMessagePolicy":"File"'}
  containers[].volumeDevices: {value: [{devicePath: /marked}], shows: /marked}
  containers[].volumeMounts: {value: [{mountPath: /marked}], shows: /marked}
  containers[].workingDir: /marked
  containers[].readinessProbe: {value: {exec: {command: [marked]}}, shows: marked}
  containers[].lifecycle.postStart: {value: {exec: {command: [marked]}}, shows: marked}
  containers[].lifecycle.preStop: {value: {sleep: {seconds: 1}}, refused: "lifecycle.preStop: "}
  containers[].lifecycle.stopSignal: {value: SIGINT, refused: "lifecycle.stopSignal: "}
  containers[].livenessProbe: {value: {tcpSocket: {port: 1}}, refused: "livenessProbe: "}
  containers[].startupProbe: {value: {tcpSocket: {port: 1}}, refused: "startupProbe: "}
  containers[].restartPolicy: {value: Never, refused: "containers[0].restartPolicy: "}
  containers[].restartPolicyRules: {value: [], refused: "restartPolicyRules: "}
  containers[].terminationMessagePath: {value: /x, refused: "terminationMessagePath: "}
  containers[].tty: {value: true, refused: "tty: "}
