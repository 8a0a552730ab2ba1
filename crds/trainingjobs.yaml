# docs/reference.md is generated from this file: run docs/generate_reference.py after a change.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingjobs.ffdl.dev
  # Removing a CRD deletes every object of its kind, and all that those own.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: ffdl.dev
  scope: Namespaced
  names: {kind: TrainingJob, listKind: TrainingJobList, plural: trainingjobs, singular: trainingjob, shortNames: [tj]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.learners, statusReplicasPath: .status.size}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Learners, type: string, jsonPath: .status.learners}
    - {name: Progress, type: string, jsonPath: .status.progress.summary}
    - {name: Restarts, type: integer, jsonPath: .status.restarts}
    - {name: Reason, type: string, jsonPath: .status.reason}
    - {name: Warnings, type: string, jsonPath: .status.warningSummary}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Spares, type: string, jsonPath: .status.spares, priority: 1}
    - {name: Goodput, type: string, jsonPath: .status.goodput.summary, priority: 1}
    - {name: GPU-Seconds, type: integer, jsonPath: .status.goodput.gpuSeconds, priority: 1}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Runs a training command on one or more learner pods, and stores its results.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: >-
            !has(oldSelf.status) || !has(oldSelf.status.phase) || !(oldSelf.status.phase in ['Completed', 'Failed']) ||
            self.spec == oldSelf.spec
          fieldPath: .spec
          message: >-
            the job has ended, so its spec cannot change; `kubectl ffdl rerun JOB` starts a new one from its checkpoint,
            or with --fresh from the beginning, and takes changes as flags
        # Edits. Every rule also runs on each write of the status, and each field of the spec that it reads costs the
        # server a copy of the spec's schema. No write changes both, so these stop at a status that has changed.
        # A rule on an optional field itself would not see it come or go. The server overestimates the cost of comparing
        # two optional values, unless each is in a list.
        - rule: >-
            [self.?status] != [oldSelf.?status] ||
            ['completeOn', 'code', 'data', 'results', 'checkpoint', 'workspace', 'after',
            'networkIsolation']
            .all(field, [dyn(self.spec)[?field]] == [dyn(oldSelf.spec)[?field]])
          fieldPath: .spec
          messageExpression: >-
            'spec.%s cannot change once the job exists; delete the job and apply it again, or use another name'
            .format([['completeOn', 'code', 'data', 'results', 'checkpoint', 'workspace', 'after',
            'networkIsolation']
            .filter(field, [dyn(self.spec)[?field]] != [dyn(oldSelf.spec)[?field]])[0]])
        - rule: >-
            [self.?status] != [oldSelf.?status] || self.spec.learners == oldSelf.spec.learners ||
            has(self.spec.minLearners) && has(oldSelf.spec.minLearners)
          fieldPath: .spec
          message: >-
            spec.learners cannot change once the job exists, unless it is elastic; delete the job and apply it again, or
            use another name, and give it spec.minLearners to be able to scale it
        - rule: >-
            [self.?status] != [oldSelf.?status] ||
            (has(self.spec.minLearners) || self.spec.?spares.orValue(0) > 0) ==
            (has(oldSelf.spec.minLearners) || oldSelf.spec.?spares.orValue(0) > 0)
          fieldPath: .spec
          message: >-
            whether it has any spec.minLearners or spec.spares cannot change once the job exists; delete the job and
            apply it again, or use another name
        - rule: >-
            [self.?status] != [oldSelf.?status] || oldSelf.spec.suspend ||
            ['image', 'imagePullPolicy', 'imagePullSecrets', 'serviceAccountName', 'framework', 'command', 'args',
            'script', 'env', 'envFrom', 'resources', 'roles', 'helper', 'terminationGracePeriodSeconds',
            'priorityClassName', 'podTemplate', 'queueName', 'metrics']
            .all(field, [dyn(self.spec)[?field]] == [dyn(oldSelf.spec)[?field]])
          fieldPath: .spec
          messageExpression: >-
            'spec.%s can change only while the job is suspended; set spec.suspend to true first'
            .format([['image', 'imagePullPolicy', 'imagePullSecrets', 'serviceAccountName', 'framework', 'command', 'args',
            'script', 'env', 'envFrom', 'resources', 'roles', 'helper', 'terminationGracePeriodSeconds',
            'priorityClassName', 'podTemplate', 'queueName', 'metrics']
            .filter(field, [dyn(self.spec)[?field]] != [dyn(oldSelf.spec)[?field]])[0]])
        properties:
          apiVersion: {description: Always ffdl.dev/v1., type: string}
          kind: {description: Always TrainingJob., type: string}
          metadata: {type: object}
          spec:
            description: What to run, on what, and where its files come from and go.
            type: object
            properties:
              description: {description: Free text for people., type: string, maxLength: 4096}
              image:
                description: The learners' image. Without it, the framework's image is used.
                <<: &image {type: string, maxLength: 1024, pattern: '^\S+$'}
              imagePullPolicy:
                description: When nodes pull the image, as in a container.
                type: string
                enum: [Always, IfNotPresent, Never]
              imagePullSecrets:
                description: Secrets with which to pull images, as in a pod.
                type: array
                maxItems: 32
                items:
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: The Secret's name.
                      <<: &name {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
              serviceAccountName:
                description: The pods' service account. The learner gets a Kubernetes token only if one is named.
                <<: *name
              framework:
                description: The framework, which supplies a default image, a launcher and pod defaults.
                type: object
                properties:
                  name:
                    description: An entry of the chart's `frameworks` table, such as pytorch or tensorflow.
                    type: string
                    minLength: 1
                    maxLength: 63
                  version:
                    description: >-
                      The tag of an image that has none. Put it in quotes, since YAML reads 2.10 as the number 2.1. With
                      GPUs, a bare number gets the ending of the entry's `gpuVersion`, such as -gpu. Without it, the
                      entry's version is used.
                    type: string
                    maxLength: 200
                    pattern: '^\w[\w.-]*(@sha256:[0-9a-f]{64})?$'
                  launcher:
                    description: >-
                      Whose variables the command gets. Learner 1 is the master or chief; with MPI, only it runs the
                      command. Without it, the entry's. With no entry, several learners get those of Torch and JAX.
                    type: string
                    enum: [None, Torch, TensorFlow, JAX, XGBoost, MPI]
              command:
                description: >-
                  The program and its arguments, as in a container, with no shell. Without this and `script`, the
                  image's ENTRYPOINT runs.
                <<: &command {type: array, minItems: 1, maxItems: 1024, items: {type: string, maxLength: 120000}}
              args:
                description: Further arguments of `command`, or of the image's ENTRYPOINT in place of its CMD.
                <<: &args {type: array, maxItems: 4096, items: {type: string, maxLength: 120000}}
              script:
                description: >-
                  A script. It runs under `bash -e` if the image has bash, or else `sh -e`, and a pipeline fails if any
                  of its commands does. A `#!` line picks another interpreter.
                <<: &script
                  type: string
                  minLength: 1
                  maxLength: 120000
                  x-kubernetes-validations:
                  - rule: size(bytes(self)) <= 120000
                    message: the script is over 120,000 bytes; put it in a file under spec.code
              env:
                description: Variables, as in a container. They win over those that the operator and the launcher set.
                <<: &env
                  type: array
                  maxItems: 512
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {description: The variable's name., type: string, maxLength: 253, pattern: '^[ -<>-~]+$'}
                      value:
                        description: Its value. Put numbers in quotes. `$(NAME)` stands for an earlier variable.
                        type: string
                        maxLength: 120000
                      valueFrom:
                        description: Where its value comes from, such as `secretKeyRef`, as in a container.
                        type: object
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          secretKeyRef: &keyRef
                            description: A key of a Secret or ConfigMap.
                            type: object
                            required: [name, key]
                            properties:
                              name: {description: The object's name., <<: *name}
                              key: {description: The key., type: string, minLength: 1, maxLength: 253}
                              optional: &optional {description: Whether it may be missing., type: boolean}
                          configMapKeyRef: *keyRef
                          fieldRef: &asInContainer
                            description: As in a container.
                            x-kubernetes-preserve-unknown-fields: true
                          resourceFieldRef: *asInContainer
                          fileKeyRef: *asInContainer
              envFrom:
                description: >-
                  Secrets and ConfigMaps whose keys become variables, as in a container. Only `env` wins over them.
                type: array
                maxItems: 32
                items:
                  type: object
                  x-kubernetes-validations:
                  - rule: has(self.secretRef) != has(self.configMapRef)
                    message: give one of secretRef and configMapRef
                  properties:
                    prefix: {description: Put before each key., type: string, maxLength: 253}
                    secretRef: &objectRef
                      description: A Secret or ConfigMap.
                      type: object
                      required: [name]
                      properties:
                        name: {description: The object's name., <<: *name}
                        optional: *optional
                    configMapRef: *objectRef
              learners:
                description: >-
                  The number of learner pods. With the spares and the roles' pods, a job has at most 1,024. With
                  `minLearners` it can be edited, also by `kubectl scale`.
                type: integer
                default: 1
                minimum: 1
                maximum: 1024
              minLearners:
                description: >-
                  Makes the job elastic: it starts, and goes on, with as few as this, and grows to `learners` when there
                  is room. It can be edited.
                type: integer
                minimum: 1
                maximum: 1024
              learnersMultipleOf:
                description: The job's size is always a multiple of this. Without it, 1. It can be edited.
                type: integer
                minimum: 1
                maximum: 1024
              spares:
                description: >-
                  Further pods that stand ready, with the image, code, data and checkpoint, to take a lost learner's
                  place. Their number can be edited.
                type: integer
                minimum: 0
                maximum: 1023
              resources:
                description: What each learner gets, as both request and limit.
                <<: &resources
                  type: object
                  properties:
                    # Quantities have no type, since int-or-string refuses 0.5.
                    cpu: &cpu
                      description: Cores, such as 2, 0.5 or 500m.
                      x-kubernetes-preserve-unknown-fields: true
                      minimum: 0
                      maxLength: 32
                      pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)m?$'
                      not: {enum: [true, false, [], {}]}
                    memory: &memory
                      description: Memory, such as 512Mi or 32Gi.
                      <<: &size
                        x-kubernetes-preserve-unknown-fields: true
                        minimum: 0
                        maxLength: 32
                        pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[kMGTPE]|[eE][0-9]+)?$'
                        not: {enum: [true, false, [], {}]}
                    ephemeralStorage:
                      description: >-
                        Local disk, such as 100Gi. Without a workspace, leave room for copied data and results.
                      <<: *size
                    sharedMemory:
                      description: The size of /dev/shm, whose use counts towards `memory`. Without it, all of `memory`.
                      <<: *size
                    gpus:
                      description: "The number of GPUs. With none, the learner sees none."
                      type: integer
                      minimum: 0
                      maximum: 1024
                    gpuType:
                      description: >-
                        The kind of GPU, as a value of the node label that the chart's `gpu.typeLabel` names. It needs
                        `gpus`.
                      type: string
                      maxLength: 63
                      pattern: '^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$'
                    gpuResource:
                      description: >-
                        The device plugin's resource, such as amd.com/gpu or a MIG slice. Without it, the chart's
                        `gpu.resource`, normally nvidia.com/gpu.
                      type: string
                      maxLength: 317
                      pattern: '^[a-z0-9][-.a-z0-9]*/[A-Za-z0-9][-\w.]*$'
                    gpuClass:
                      description: >-
                        A DeviceClass, such as gpu.nvidia.com. `gpus` are then claimed through DRA, and not from a device
                        plugin. It needs Kubernetes 1.34.
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                    extended:
                      description: 'Other resources by name, such as `rdma/hca: 1` or `hugepages-2Mi: 1Gi`.'
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        maxLength: 32
                        pattern: '^[0-9]+([KMGTPE]i|[kMGTPE])?$'
                      x-kubernetes-validations:
                      - rule: self.all(name, !(name in ['cpu', 'memory', 'ephemeral-storage']))
                        message: cpu, memory and ephemeralStorage have fields of their own in resources
              roles:
                description: >-
                  Further groups of pods, such as `ps` or `evaluator`. They inherit all but GPUs from the learners, fail
                  an attempt as a learner does, and are stopped when the learners finish.
                type: array
                maxItems: 16
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                  - {rule: "!has(self.command) || !has(self.script)", message: "give command or script, not both"}
                  - &argsNeedCommand
                    rule: "!has(self.args) || !has(self.script)"
                    fieldPath: .args
                    message: a script takes no args; write them into it, or use command
                  properties:
                    name:
                      description: The role's name, which its pods have in `$FFDL_ROLE` and the label ffdl.dev/role.
                      type: string
                      maxLength: 20
                      pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
                      x-kubernetes-validations:
                      - rule: "!(self in ['learner', 'helper']) && !self.startsWith('ffdl-')"
                        message: learner, helper and names that start with ffdl- are reserved; choose another
                    replicas:
                      description: The number of its pods.
                      type: integer
                      default: 1
                      minimum: 1
                      maximum: 1023
                      x-kubernetes-validations: &unchanging
                      - rule: self == oldSelf
                        message: >-
                          cannot change once the job exists; delete the job and apply it again, or use another name
                    waitForCompletion:
                      description: Whether the job also waits for this role's commands to end.
                      type: boolean
                      default: false
                      x-kubernetes-validations: *unchanging
                    image: {description: In place of the learners' image., <<: *image}
                    command: {description: "In place of the learners' command, arguments or script.", <<: *command}
                    args: {description: In place of the learners' arguments., <<: *args}
                    script: {description: "In place of the learners' command, arguments or script.", <<: *script}
                    env: {description: Added to the learners' variables., <<: *env}
                    resources: {description: "Merged over the learners' resources, less their `gpus`.", <<: *resources}
                    podTemplate:
                      description: Merged over the job's `podTemplate`.
                      <<: &podTemplate
                        type: object
                        properties:
                          metadata:
                            description: The pods' labels and annotations.
                            type: object
                            properties:
                              labels:
                                description: Added to the job's own labels, which the pods have too.
                                type: object
                                maxProperties: 128
                                additionalProperties: {type: string, maxLength: 63}
                              annotations:
                                description: The pods' annotations.
                                type: object
                                maxProperties: 128
                                additionalProperties: {type: string, maxLength: 65536}
                          # Each key is listed, so that a misspelt one is refused and the rules on edits see it come and
                          # go.
                          spec:
                            description: Fields of a pod's spec.
                            type: object
                            properties:
                              shareProcessNamespace:
                                description: Must not be true.
                                type: boolean
                                x-kubernetes-validations:
                                - rule: "!self"
                                  message: >-
                                    it would show the helper's keys to training code; remove shareProcessNamespace
                              activeDeadlineSeconds: &refused
                                description: A job whose template sets this fails, since the operator needs it as it is.
                                x-kubernetes-preserve-unknown-fields: true
                              ephemeralContainers: *refused
                              hostPID: *refused
                              hostname: *refused
                              hostnameOverride: *refused
                              restartPolicy: *refused
                              setHostnameAsFQDN: *refused
                              subdomain: *refused
                              terminationGracePeriodSeconds: *refused
                              affinity: &asInPod {description: As in a pod., x-kubernetes-preserve-unknown-fields: true}
                              automountServiceAccountToken: *asInPod
                              containers: *asInPod
                              dnsConfig: *asInPod
                              dnsPolicy: *asInPod
                              enableServiceLinks: *asInPod
                              hostAliases: *asInPod
                              hostIPC: *asInPod
                              hostNetwork: *asInPod
                              hostUsers: *asInPod
                              imagePullSecrets: *asInPod
                              initContainers: *asInPod
                              nodeName: *asInPod
                              nodeSelector: *asInPod
                              os: *asInPod
                              overhead: *asInPod
                              preemptionPolicy: *asInPod
                              priority: *asInPod
                              priorityClassName: *asInPod
                              readinessGates: *asInPod
                              resourceClaims: *asInPod
                              resources: *asInPod
                              runtimeClassName: *asInPod
                              schedulerName: *asInPod
                              schedulingGates: *asInPod
                              securityContext: *asInPod
                              serviceAccount: *asInPod
                              serviceAccountName: *asInPod
                              tolerations: *asInPod
                              topologySpreadConstraints: *asInPod
                              volumes: *asInPod
              completeOn:
                description: >-
                  Whose success completes the job; with Leader, learner 1 decides. Without it, AllLearners, or Leader
                  with the MPI launcher.
                type: string
                enum: [AllLearners, Leader]
              code:
                description: One source, which is copied to `$MODEL_DIR`. Zip and tar archives are unpacked.
                type: object
                x-kubernetes-validations:
                - rule: >-
                    [has(self.s3), has(self.gcs), has(self.azure), has(self.pvc), has(self.nfs), has(self.hostPath),
                    has(self.configMap), has(self.http), has(self.git), has(self.huggingFace), has(self.job),
                    has(self.upload)].exists_one(given, given)
                  message: &giveOneSource >-
                    give exactly one of s3, gcs, azure, pvc, nfs, hostPath, configMap, http, git, huggingFace and job
                - &notMounted
                  rule: "!has(self.s3) || self.s3.mode != 'Mount'"
                  fieldPath: .s3.mode
                  message: only spec.data can be mounted; remove mode
                properties:
                  s3: &s3
                    description: >-
                      A bucket of S3 or a server like it. With neither `secretName` nor `anonymous`, the service
                      account's IRSA or Pod Identity role is used.
                    type: object
                    required: [bucket]
                    x-kubernetes-validations:
                    - &oneIdentity
                      rule: "!has(self.secretName) || !has(self.anonymous) || !self.anonymous"
                      message: give secretName or anonymous, not both
                    properties:
                      bucket:
                        description: The bucket's name.
                        type: string
                        maxLength: 255
                        x-kubernetes-validations:
                        - rule: self.matches('^[A-Za-z0-9][-\\w.]*$')
                          message: give the bucket's name alone, with no s3:// and no slash; the rest belongs in prefix
                      prefix: &prefix
                        description: A folder or one object. Without it the whole bucket.
                        type: string
                        maxLength: 1024
                      endpoint:
                        description: The server's URL. Without it, AWS.
                        <<: &endpoint
                          type: string
                          maxLength: 512
                          x-kubernetes-validations:
                          - rule: self.matches('^https?://[^\\s/@?#]+(/[^\\s?#]*)?$')
                            message: >-
                              give a URL such as https://files.example.com or http://minio:9000; keys belong in
                              secretName
                      region: {description: The region to sign for., type: string, maxLength: 63, pattern: '^[-\w.]+$'}
                      secretName:
                        description: >-
                          A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and optionally AWS_SESSION_TOKEN. Only
                          the helper sees it.
                        <<: *name
                      anonymous: &anonymous {description: Whether to send no credentials., type: boolean}
                      requesterPays:
                        description: Whether to accept the charges of a bucket whose requesters pay.
                        type: boolean
                      encryption:
                        description: >-
                          For `results`: how the store is asked to encrypt each object. Without it, the bucket's default.
                        type: object
                        required: [type]
                        properties:
                          type:
                            description: The value of the header x-amz-server-side-encryption.
                            type: string
                            enum: [AES256, "aws:kms", "aws:kms:dsse"]
                          kmsKeyId:
                            description: A KMS key's ARN, ID or alias. Without it, the key that AWS manages.
                            type: string
                            maxLength: 2048
                            pattern: '^[!-~]+$'
                      mode:
                        description: >-
                          Copy the objects, or Mount the bucket read-only. Mount is for `data` alone, and needs the
                          chart's `mount.enabled`.
                        type: string
                        default: Copy
                        enum: [Copy, Mount]
                  gcs: &gcs
                    description: >-
                      A bucket of Google Cloud Storage. With neither `secretName` nor `anonymous`, the service account's
                      workload identity is used.
                    type: object
                    required: [bucket]
                    x-kubernetes-validations: [*oneIdentity]
                    properties:
                      bucket:
                        description: The bucket's name.
                        type: string
                        maxLength: 222
                        x-kubernetes-validations:
                        - rule: self.matches('^[a-z0-9][-a-z0-9_.]*$')
                          message: >-
                            give the bucket's name alone, in lower case, with no gs:// and no slash; the rest belongs in
                            prefix
                      prefix: *prefix
                      endpoint:
                        description: The URL of its XML API, such as a private one. Without it, Google's.
                        <<: *endpoint
                      secretName:
                        description: >-
                          A Secret with a service account's key as key.json, or HMAC keys as AWS_ACCESS_KEY_ID and
                          AWS_SECRET_ACCESS_KEY. Only the helper sees it.
                        <<: *name
                      anonymous: *anonymous
                      mode:
                        description: Only Copy. To mount the bucket, name a `pvc` of the Cloud Storage FUSE CSI driver.
                        type: string
                        maxLength: 8
                        x-kubernetes-validations:
                        - rule: self == 'Copy'
                          message: gcs is always copied; remove mode, or name a pvc of the Cloud Storage FUSE CSI driver
                  azure: &azure
                    description: >-
                      A container of Azure Blob Storage. With neither `secretName` nor `anonymous`, the service
                      account's workload identity is used.
                    type: object
                    required: [account, container]
                    x-kubernetes-validations: [*oneIdentity]
                    properties:
                      account:
                        description: The storage account's name.
                        type: string
                        maxLength: 24
                        x-kubernetes-validations:
                        - rule: self.matches('^[a-z0-9]{3,}$')
                          message: give the account's name alone, in lower-case letters and digits; a URL is an endpoint
                      container:
                        description: The container's name.
                        type: string
                        maxLength: 63
                        x-kubernetes-validations:
                        - rule: self.matches('^[$]?[-a-z0-9]{3,}$')
                          message: give the container's name alone, in lower case; the rest belongs in prefix
                      prefix: *prefix
                      endpoint:
                        description: The account's URL. Without it, `https://<account>.blob.core.windows.net`.
                        <<: *endpoint
                      secretName:
                        description: >-
                          A Secret with AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_CONNECTION_STRING,
                          or with AZURE_CLIENT_SECRET, AZURE_CLIENT_ID and AZURE_TENANT_ID. Only the helper sees it.
                        <<: *name
                      anonymous: *anonymous
                      mode:
                        description: Only Copy. To mount the container, name a `pvc` of the Azure Blob CSI driver.
                        type: string
                        maxLength: 8
                        x-kubernetes-validations:
                        - rule: self == 'Copy'
                          message: azure is always copied; remove mode, or name a pvc of the Azure Blob CSI driver
                  pvc: &pvc
                    description: A PersistentVolumeClaim.
                    type: object
                    required: [claimName]
                    properties:
                      claimName: {description: The claim's name., <<: *name}
                      subPath:
                        description: A path within the volume.
                        <<: &subPath
                          type: string
                          maxLength: 1024
                          x-kubernetes-validations:
                          - &noParent
                            rule: "!self.matches('(^|/)[.][.](/|$)')"
                            message: the path must not hold `..`; write it out
                  nfs: &nfs
                    description: An NFS export. Pod Security `restricted` refuses it; use a claim there.
                    type: object
                    required: [server, path]
                    properties:
                      server:
                        description: The server's name or address.
                        type: string
                        maxLength: 253
                        pattern: '^[^\s/]+$'
                      path:
                        description: The exported path.
                        <<: &absolutePath
                          type: string
                          maxLength: 1024
                          x-kubernetes-validations:
                          - {rule: self.startsWith('/'), message: the path must start with /}
                          - *noParent
                  hostPath: &hostPath
                    description: A folder on each pod's node. Pod Security `baseline` refuses it.
                    type: object
                    required: [path]
                    properties:
                      path: {description: The folder. It must exist unless it is for results., <<: *absolutePath}
                  configMap: &configMap
                    description: A ConfigMap, whose keys become executable files.
                    type: object
                    required: [name]
                    properties:
                      name: {description: The ConfigMap's name., <<: *name}
                  http: &http
                    description: One file from a web server.
                    type: object
                    required: [url]
                    properties:
                      url:
                        description: Its URL.
                        type: string
                        maxLength: 4096
                        x-kubernetes-validations:
                        - rule: self.matches('^https?://[^\\s/]\\S*$')
                          message: give a URL that starts with https:// or http://, with %20 for each space
                      sha256:
                        description: The checksum that it must have, in hexadecimal.
                        type: string
                        pattern: '^[0-9a-fA-F]{64}$'
                  git: &git
                    description: >-
                      A commit of a Git repository, with its submodules and LFS files. It is pinned in `status.sources`,
                      so every pod and attempt gets the same one.
                    type: object
                    required: [url]
                    properties:
                      url:
                        description: The repository's http or https address.
                        type: string
                        maxLength: 2048
                        x-kubernetes-validations:
                        - rule: self.matches('^https?://[^\\s/@?#]+(/[^\\s?#]*)?$')
                          message: >-
                            use the https address, with no user or password in it; a token belongs in secretName
                      revision:
                        description: A branch, a tag, a full ref or a commit. Without it, the repository's HEAD.
                        <<: &revision {type: string, maxLength: 255, pattern: '^[^-\s][^\s]*$'}
                      secretName:
                        description: >-
                          A Secret with `password` or `token`, and optionally `username`. Only the helper sees it.
                        <<: *name
                  huggingFace: &huggingFace
                    description: >-
                      A model or dataset on the Hugging Face Hub. Its commit is pinned in `status.sources`, so every pod
                      and attempt gets the same one.
                    type: object
                    required: [repo]
                    properties:
                      repo:
                        description: Its name, as `owner/name` or `name`.
                        type: string
                        maxLength: 193
                        x-kubernetes-validations:
                        - rule: self.matches('^\\w[-\\w.]*(/\\w[-\\w.]*)?$')
                          message: >-
                            give owner/name alone, with no URL; for a dataset, also set type to Dataset
                      type: {description: What it holds., type: string, default: Model, enum: [Model, Dataset]}
                      revision: {description: "A branch, a tag or a commit. Without it, main.", <<: *revision}
                      secretName:
                        description: A Secret with `HF_TOKEN` or `token`. Only the helper sees it.
                        <<: *name
                      endpoint:
                        description: A mirror's URL. Without it, `HF_ENDPOINT` of `helper.env`, or else the public Hub.
                        <<: *endpoint
                      include:
                        description: Patterns such as `*.safetensors`, of which a file must match one. Without it, all.
                        <<: &globs {type: array, maxItems: 32, items: {type: string, minLength: 1, maxLength: 255}}
                      exclude: {description: Patterns of files that are left out., <<: *globs}
                  job: &job
                    description: The results of another job in this namespace. This job waits until that one has ended.
                    type: object
                    required: [name]
                    properties:
                      name: &jobName {description: That job's name., <<: *name}
                      trainingID: &jobID
                        description: >-
                          That job's `$TRAINING_ID`. If it has been deleted, its results are then read from this job's
                          own store.
                        type: string
                        maxLength: 211
                        pattern: '^[a-z0-9][-.a-z0-9]*-[0-9a-f]{10}$'
                      subPath: &jobSubPath
                        description: A path within its results. For `checkpoint.from` the default is `checkpoints`.
                        <<: *subPath
                  upload:
                    description: >-
                      Set by `kubectl ffdl submit` for local code over 1 MiB, which it then uploads to the job's store.
                      The job waits for that.
                    type: object
                    required: [file, sha256]
                    properties:
                      file: {description: The archive's name., type: string, maxLength: 128, pattern: '^\w[-\w.]*$'}
                      sha256: {description: Its checksum., type: string, pattern: '^[0-9a-f]{64}$'}
              data:
                description: Datasets. Each is at `$DATA_DIR_<NAME>`, and the first also at `$DATA_DIR`.
                type: array
                maxItems: 32
                x-kubernetes-validations:
                - rule: >-
                    self.all(a, self.exists_one(b,
                    a.name.upperAscii().replace('-', '_') == b.name.upperAscii().replace('-', '_')))
                  message: >-
                    two entries would both be $DATA_DIR_<NAME>; their names must differ in more than case, - and _
                - rule: >-
                    self.all(a, !has(a.mountPath) || self.all(b, a.name == b.name ||
                    !((has(b.mountPath) ? b.mountPath : '/mnt/data/' + b.name) + '/')
                    .startsWith(a.mountPath.endsWith('/') ? a.mountPath : a.mountPath + '/') &&
                    !(a.mountPath + '/').startsWith('/mnt/data/' + b.name + (has(b.mountPath) ? ':' : '/'))))
                  message: one entry's mountPath is, holds or lies in another's; give each a folder of its own
                items:
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                  - &oneSource
                    rule: >-
                      [has(self.s3), has(self.gcs), has(self.azure), has(self.pvc), has(self.nfs), has(self.hostPath),
                      has(self.configMap), has(self.http), has(self.git), has(self.huggingFace),
                      has(self.job)].exists_one(given, given)
                    message: *giveOneSource
                  - rule: self.readOnly || !has(self.configMap) && !(has(self.s3) && self.s3.mode == 'Mount')
                    fieldPath: .readOnly
                    message: a ConfigMap or a mounted bucket cannot be written; remove readOnly
                  properties:
                    s3: *s3
                    gcs: *gcs
                    azure: *azure
                    pvc: *pvc
                    nfs: *nfs
                    hostPath: *hostPath
                    configMap: *configMap
                    http: *http
                    git: *git
                    huggingFace: *huggingFace
                    job: *job
                    name:
                      description: Its name. In `$DATA_DIR_<NAME>` it is in capitals, with _ for -.
                      type: string
                      maxLength: 63
                      pattern: '^[A-Za-z0-9][-\w]*$'
                    mountPath:
                      description: Where the learner sees it. Without it, `/mnt/data/<name>`.
                      type: string
                      maxLength: 255
                      x-kubernetes-validations:
                      - rule: self.matches('^(/[^/:]+)+/?$') && !self.matches('/[.][.]?(/|$)')
                        message: give an absolute path such as /data, with no colon, `.`, `..` or doubled slash
                      - rule: "!self.matches('^/(mnt/?$|(ffdl|job|mnt/results|dev|proc|sys)(/|$))')"
                        message: >-
                          /mnt itself and all in /ffdl, /job, /mnt/results, /dev, /proc and /sys are reserved; choose
                          another
                    readOnly:
                      description: Whether the learner is kept from writing. Changes to a copy never reach its source.
                      type: boolean
                      default: true
              results:
                description: >-
                  The store in which `<TRAINING_ID>/` gets the contents of `$RESULT_DIR` and each learner's log. With none,
                  the chart's default store, or else the namespace's results claim.
                type: object
                x-kubernetes-validations:
                - rule: >-
                    [has(self.s3), has(self.gcs), has(self.azure), has(self.pvc), has(self.nfs), has(self.hostPath),
                    has(self.discard) && self.discard].filter(given, given).size() <= 1
                  message: give at most one of s3, gcs, azure, pvc, nfs, hostPath and discard
                - *notMounted
                - rule: "!has(self.syncSeconds) || !(has(self.pvc) || has(self.nfs) || has(self.hostPath))"
                  fieldPath: .syncSeconds
                  message: only results in a bucket are uploaded; remove syncSeconds
                - rule: "!has(self.discard) || !self.discard || !(has(self.syncSeconds) || has(self.exclude))"
                  fieldPath: .discard
                  message: nothing is stored, so remove syncSeconds and exclude
                properties:
                  s3: *s3
                  gcs: *gcs
                  azure: *azure
                  pvc: *pvc
                  nfs: *nfs
                  hostPath: *hostPath
                  discard:
                    description: True in place of a store, if the files are meant to go with the pods.
                    type: boolean
                  syncSeconds:
                    description: >-
                      The time between uploads to a bucket while the command runs. Without it, the chart's, normally 60.
                    <<: &seconds {type: integer, minimum: 1, maximum: 2147483647}
                  exclude:
                    description: >-
                      Patterns of files that are not stored. Without it, the caches, virtual environments and dot
                      folders of the working folder; an empty list leaves nothing out.
                    type: array
                    maxItems: 32
                    items:
                      type: string
                      minLength: 1
                      maxLength: 255
                      x-kubernetes-validations:
                      - rule: "!self.startsWith('$')"
                        message: >-
                          variables are not expanded; give a pattern that is relative to $RESULT_DIR or the working
                          folder, such as /data
              checkpoint:
                description: Which folders hold checkpoints, and how they are filled before an attempt.
                type: object
                properties:
                  from:
                    description: One source, such as a job that failed, that seeds an empty `$CHECKPOINT_DIR`.
                    type: object
                    x-kubernetes-validations: [*oneSource, *notMounted]
                    properties:
                      s3: *s3
                      gcs: *gcs
                      azure: *azure
                      pvc: *pvc
                      nfs: *nfs
                      hostPath: *hostPath
                      configMap: *configMap
                      http: *http
                      git: *git
                      huggingFace: *huggingFace
                      job:
                        description: >-
                          The checkpoints of another job in this namespace. This job waits until that one has ended.
                        type: object
                        required: [name]
                        x-kubernetes-validations:
                        - rule: "!has(self.generation) || !has(self.subPath)"
                          message: give generation or subPath, not both
                        properties:
                          name: *jobName
                          trainingID: *jobID
                          subPath: *jobSubPath
                          generation:
                            description: >-
                              One of those that `kubectl ffdl checkpoints` lists. Without it, the one that that job
                              would resume from.
                            type: integer
                            minimum: 1
                            maximum: 1125899906842624
                  paths:
                    description: >-
                      Further folders, such as `outputs`, that are saved and restored with `$CHECKPOINT_DIR`. Each is
                      relative to the working folder, and none lies within another.
                    type: array
                    maxItems: 16
                    items:
                      type: string
                      maxLength: 255
                      x-kubernetes-validations:
                      - *noParent
                      - rule: "!self.matches('^[/$~]')"
                        message: give a path that is relative to the working folder, such as outputs
                      - rule: "!self.matches('^([.](/+|$))*$')"
                        message: name a folder within the working folder, such as outputs, and not all of it
                      - rule: "!self.matches('[*?$]')"
                        message: >-
                          patterns and variables are not expanded; name each folder in full, or one that holds them all
                  restore:
                    description: >-
                      What a pod gets back from a bucket. All is the whole generation, and Latest means the same. Own is
                      what this rank and rank 0 wrote.
                    type: string
                    default: All
                    enum: [All, Latest, Own]
              workspace:
                description: >-
                  A volume that all of the job's pods share. A load pod fills it before any learner starts, and a store
                  pod uploads from it after they are gone.
                type: object
                x-kubernetes-validations:
                # CEL cannot see the untyped `size`, so `oneOf` below checks for it.
                - rule: "!has(self.claimName) || !has(self.storageClassName)"
                  message: storageClassName is for a claim that the job creates; give size in place of claimName
                oneOf: [{required: [claimName]}, {required: [size]}]
                properties:
                  claimName:
                    description: An existing claim. Jobs that name the same one share its copies of datasets.
                    <<: *name
                  size:
                    description: >-
                      The size of a claim that is made for this job, such as 100Gi. With several pods it is
                      ReadWriteMany.
                    <<: *size
                  storageClassName: {description: That claim's class. Without it the cluster's default., <<: *name}
              helper:
                description: Settings of the container that loads and stores files, over the chart's.
                type: object
                properties:
                  env: {description: "Its variables, such as HTTPS_PROXY.", <<: *env}
                  caBundle:
                    description: Certificates of a private CA, in PEM form.
                    type: object
                    required: [name, key]
                    properties:
                      name: {description: A ConfigMap's name., <<: *name}
                      key: {description: The key that holds them., type: string, maxLength: 253, pattern: '^[-\w.]+$'}
                  resources:
                    description: What it gets, as both request and limit.
                    type: object
                    properties: {cpu: *cpu, memory: *memory}
              metrics:
                description: >-
                  Where metrics and progress are read. `$FFDL_METRICS_FILE`, TensorBoard and CSV logs, printed
                  losses and progress bars need no setting.
                type: object
                properties:
                  file:
                    description: Files of JSON lines, besides `$FFDL_METRICS_FILE`.
                    type: object
                    properties:
                      paths: &metricPaths
                        description: >-
                          Each is relative to `$LOG_DIR`, or starts with `$LOG_DIR`, `$RESULT_DIR`, `$CHECKPOINT_DIR`,
                          `$MODEL_DIR` or `$JOB_STATE_DIR`.
                        type: array
                        maxItems: 16
                        items:
                          type: string
                          maxLength: 1024
                          x-kubernetes-validations:
                          - *noParent
                          - rule: >-
                              !self.startsWith('/') && !self.startsWith('$') || self.matches(
                              '^[$]((LOG|RESULT|CHECKPOINT|MODEL|JOB_STATE)_DIR|[{](LOG|RESULT|CHECKPOINT|MODEL|JOB_STATE)_DIR[}])(/|$)')
                            message: >-
                              give a path that is relative to $LOG_DIR, or starts with $LOG_DIR, $RESULT_DIR,
                              $CHECKPOINT_DIR, $MODEL_DIR or $JOB_STATE_DIR
                  tensorboard:
                    description: Folders that are searched for TensorBoard and CSV logs, besides the usual ones.
                    type: object
                    properties:
                      enabled: {description: Set it to false to read no such files., type: boolean}
                      paths: *metricPaths
                  regex:
                    description: Patterns that find metrics in the command's output.
                    type: array
                    maxItems: 16
                    items:
                      type: object
                      required: [pattern]
                      properties:
                        pattern:
                          description: >-
                            A PCRE2 expression, whose named captures are metrics. `%{FLOAT:loss}` captures a number as
                            `loss`; the other macros are INT, INT_ANY, HEX, TIMESTAMP and GLOG_STAMP.
                          type: string
                          minLength: 1
                          maxLength: 4096
                        lines:
                          description: The most lines that one match spans. Without it, 1.
                          type: integer
                          minimum: 1
                          maximum: 32
                        group:
                          description: Put before its metrics' names, so that with `test`, `loss` becomes `test/loss`.
                          type: string
                          maxLength: 128
                        values:
                          description: 'The metrics, in place of the captures themselves, as in `loss: $l`.'
                          <<: &captures
                            type: object
                            maxProperties: 64
                            additionalProperties: {type: string, maxLength: 256}
                        labels:
                          description: 'Labels that are stored with them, as in `phase: $phase` or `phase: test`.'
                          <<: *captures
                  progressBars:
                    description: Set it to false to take no progress from tqdm and Keras bars in the output.
                    type: boolean
                  printed:
                    description: >-
                      Set it to false to take no metrics from the values that frameworks show beside their bars, or
                      print as Hugging Face's Trainer does.
                    type: boolean
                  milestones:
                    description: Steps at which one metric is noted in `status.milestones`. A sweep sets this.
                    type: object
                    required: [metric]
                    properties:
                      metric:
                        description: The metric's name. It always has a place in `status.metrics`.
                        type: string
                        minLength: 1
                        maxLength: 128
                      steps:
                        description: The steps, in ascending order.
                        type: array
                        maxItems: 16
                        items: {type: integer, minimum: 1, maximum: 1125899906842624}
                        x-kubernetes-validations:
                        - {rule: self.isSorted(), message: list the steps in ascending order}
                  show:
                    description: The names of the metrics to keep in `status.metrics`. Without it, the first 32.
                    type: array
                    maxItems: 32
                    items: {type: string, minLength: 1, maxLength: 256}
              backoffLimit:
                description: >-
                  How often the job restarts after its own failures. Disruptions, such as a lost node, do not count.
                default: 0
                <<: &count {type: integer, minimum: 0, maximum: 2147483647}
              fatalExitCodes:
                description: Exit codes that are never retried.
                type: array
                maxItems: 255
                items: {type: integer, minimum: 1, maximum: 255}
              failOnDivergence:
                description: Fail the job, with no retry, when a loss or gradient norm stays NaN or infinite.
                type: boolean
              startDeadlineSeconds: {description: The most time from admission to the command's start., <<: *seconds}
              activeDeadlineSeconds: {description: The most running time over all attempts., <<: *seconds}
              stallTimeoutSeconds:
                description: An attempt fails if no learner gives output or a metric for this long.
                <<: *seconds
              hangTimeoutSeconds:
                description: >-
                  An attempt that has made steps ends as Hung when it makes none for this long; 0 turns that off.
                  Without it, only a plain hang ends, by the job's own pace.
                <<: *count
              terminationGracePeriodSeconds:
                description: The time that the command has after SIGTERM, to save a checkpoint.
                default: 30
                <<: *count
              holdOnFailureSeconds:
                description: "How long a failed job keeps its pods, for `kubectl ffdl shell`."
                default: 0
                <<: *count
              excludeNodes:
                description: >-
                  Names of nodes to keep off. It can be edited while the job runs: a pod on such a node then moves, and
                  that spends no retry.
                type: array
                maxItems: 256
                items: *name
              suspend:
                description: >-
                  Stops the command and releases the pods. Set it back to false to resume from the checkpoint.
                type: boolean
                default: false
              ttlSecondsAfterFinished:
                description: >-
                  Deletes the job this long after it ends, once no unfinished job depends on it. Results stay.
                <<: *count
              queueName:
                description: One of the chart's `queues`. Without it, the chart's `defaultQueue`, if there is one.
                type: string
                maxLength: 63
                pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
              priorityClassName:
                description: The pods' PriorityClass, whose value also orders the queue.
                <<: *name
              after:
                description: >-
                  Jobs of this namespace that must complete first. One that is missing is waited for, and one that
                  failed fails this job.
                type: array
                maxItems: 64
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {description: That job's name., <<: *name}
              networkIsolation:
                description: >-
                  Whether only the job's own pods, the operator and the chart's `extraIngress` may connect to its pods.
                  Connections out are not limited.
                type: boolean
                default: true
              podTemplate:
                description: >-
                  Merged over the generated pod. Lists merge by name, and the container that trains is named `learner`.
                <<: *podTemplate
            x-kubernetes-validations:
            - rule: "!has(self.command) || !has(self.script)"
              message: give spec.command or spec.script, not both
            - rule: has(self.command) || has(self.script) || has(self.args) || has(self.image) && !has(self.code)
              message: >-
                give spec.command or spec.script; only a job with its own spec.image and no spec.code may leave that to
                the image
            - *argsNeedCommand
            - rule: has(self.image) || has(self.framework) && has(self.framework.name)
              message: give spec.image, or spec.framework.name to use that framework's image
            - rule: "!has(self.roles) || self.learners + self.roles.map(role, role.replicas).sum() <= 1024"
              fieldPath: .roles
              message: a job has at most 1,024 pods; lower spec.learners or the roles' replicas
            - rule: >-
                !has(self.spares) ||
                self.learners + self.spares + (has(self.roles) ? self.roles.map(role, role.replicas).sum() : 0) <= 1024
              fieldPath: .spares
              message: a job has at most 1,024 pods; lower spec.learners or spec.spares
            - rule: "!has(self.minLearners) || self.minLearners <= self.learners"
              fieldPath: .minLearners
              message: spec.minLearners is above spec.learners; lower it, or raise spec.learners
            - rule: >-
                !has(self.learnersMultipleOf) || self.learnersMultipleOf < 1 || self.?minLearners.orValue(0) > self.learners ||
                self.learners - self.learners % self.learnersMultipleOf >= self.?minLearners.orValue(self.learners)
              fieldPath: .learnersMultipleOf
              message: >-
                no size from spec.minLearners to spec.learners is a multiple of spec.learnersMultipleOf; change one of them
            - rule: "!has(self.minLearners) || !has(self.roles) || size(self.roles) == 0"
              fieldPath: .minLearners
              messageExpression: >-
                'the role %s cannot be resized, since its pods count on a fixed set of learners; remove spec.roles or
                spec.minLearners, and use spec.spares against lost nodes'.format([self.roles[0].name])
            - rule: "!has(self.minLearners) || self.?checkpoint.?restore.orValue('All') != 'Own'"
              fieldPath: .minLearners
              message: >-
                with spec.checkpoint.restore: Own, a job of another size would lack the other ranks' files; remove one of
                the two
            - rule: >-
                !has(self.script) || !has(self.roles) || self.roles.all(role, has(role.command) || !has(role.args))
              fieldPath: .roles
              message: a role has args, but no command of its own or from the job; give it a command
            - rule: >-
                (has(self.roles) ? self.roles.map(role, role.name) : []) ==
                (has(oldSelf.roles) ? oldSelf.roles.map(role, role.name) : [])
              fieldPath: .roles
              message: >-
                the list of roles cannot change once the job exists; delete the job and apply it again, or use another
                name
          status:
            description: What the operator knows of the job.
            type: object
            properties:
              phase:
                description: Queued, Pending, Downloading, Running, Restarting, Storing, Suspended, Completed or Failed.
                type: string
              reason: &reason {description: "The cause, as one CamelCase word.", type: string}
              message: &message {description: A sentence that names the object at fault and the remedy., type: string}
              conditions:
                description: Standard conditions. Complete and Failed are as on a Job, so `kubectl wait` works.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {description: The condition's name., type: string}
                    status: {description: "True, False or Unknown.", type: string}
                    reason: *reason
                    message: *message
                    lastTransitionTime:
                      description: When its status last changed.
                      <<: &time {type: string, format: date-time}
              observedGeneration: {description: The generation of the spec that this status reflects., type: integer}
              startTime: {description: When the job started., <<: *time}
              completionTime: {description: When the job ended., <<: *time}
              attempt: {description: "The number of the latest attempt, from 1.", type: integer}
              restarts: {description: Restarts after the job's own failures., type: integer}
              disruptions: {description: "Restarts after evictions, preemptions and lost nodes.", type: integer}
              learners: {description: "Learners at work out of those wanted, such as 3/4.", type: string}
              size:
                description: With `minLearners` or `spares`, the learners of the latest attempt, which `kubectl scale` reads.
                type: integer
              spares: {description: "Spares that are ready out of those wanted, such as 1/2.", type: string}
              failure:
                description: The first cause of the latest failure.
                type: object
                properties:
                  reason: *reason
                  message: *message
                  pod: &pod {description: The pod at fault., type: string}
                  learner: {description: "The learner in that pod, such as `learner-3`.", type: string}
                  node: &node {description: That pod's node., type: string}
                  exitCode:
                    description: "The command's exit code, or 128 plus the signal that ended it."
                    type: integer
                  logTail: {description: The last lines of its output., type: string}
              attempts:
                description: The last ten attempts.
                type: array
                items:
                  type: object
                  properties:
                    number: {description: "The attempt's number, from 1.", type: integer}
                    startTime: {description: When it started., <<: *time}
                    endTime: {description: When it ended., <<: *time}
                    reason: *reason
                    message: *message
                    pod: *pod
                    node: *node
                    restoredGeneration:
                      description: The generation of checkpoints that it began from; 0 is what the job started with.
                      type: integer
                    learners: {description: How many learners it had., type: integer}
                    ordinals:
                      description: >-
                        With `minLearners` or `spares`, the numbers at the end of the learners' pods' names, in the order
                        of their ranks. In `0,4,2-3`, learner 2 is pod 4.
                      type: string
              checkpoint:
                description: The committed generation of checkpoints that the job would resume from.
                type: object
                properties:
                  generation: {description: "Its number, from 1.", type: integer}
                  time: {description: When it was saved., <<: *time}
                  step: {description: The step that training had reached., type: integer}
                  bytes: {description: The size of its files., type: integer}
              queue: {description: "The chart's queue that the job is in, or Kueue's LocalQueue.", type: string}
              gpus:
                description: The GPUs of all of the job's pods, however they are asked for.
                type: object
                properties:
                  requested: {description: At the job's full size., type: integer}
                  held: {description: By pods that are on nodes. Pods that have just been made count too., type: integer}
                  queued:
                    description: >-
                      Those that it waits for, in a queue or at the scheduler. None while it is suspended or waits for
                      another job.
                    type: integer
                  types:
                    description: The same by type. The names stay after the job has ended.
                    type: array
                    items:
                      type: object
                      properties:
                        name: {description: "`resources.gpuType`, or else the node's label. Absent if unknown.", type: string}
                        held: {description: Of this type., type: integer}
                        queued: {description: Of this type., type: integer}
              goodput:
                description: Where the job's time went, as of the last write of this status.
                type: object
                properties:
                  percent: {description: "`training`, as a share of the time in which learners and spares were on nodes.", type: integer}
                  spareSeconds: {description: "The seconds that each pod was on a node with no rank, while the others trained.", type: integer}
                  summary: {description: The text of the GOODPUT column., type: string}
                  gpuSeconds: {description: "The seconds that each pod was on a node, times its GPUs.", type: integer}
                  seconds:
                    description: These add up to the time from the job's creation to `updateTime`.
                    type: object
                    properties:
                      queued: {description: "With no pod on a node: waiting, or suspended.", type: integer}
                      starting: {description: From the first pod on a node to the first step., type: integer}
                      training: {description: In steps that are kept., type: integer}
                      repeated: {description: In steps that no checkpoint kept when their attempt ended., type: integer}
                      stalled: {description: "With steps that had stopped, as `NoProgress` warns.", type: integer}
                      restarting: {description: From the end of an attempt to the first step of the next., type: integer}
                      storing: {description: From the end of training to the verdict or the suspension., type: integer}
                  updateTime: {description: Until when it is counted., <<: *time}
                  timeline:
                    description: The last 40 periods, oldest first. The last ends at `updateTime`.
                    type: array
                    items:
                      type: object
                      properties:
                        state: {description: One of the names in `seconds`., type: string}
                        seconds: {description: Its length., type: integer}
              warnings:
                description: What you should know though the job goes on or has completed. There is one for each reason.
                type: array
                items:
                  type: object
                  properties:
                    reason: *reason
                    message: *message
              warningSummary: {description: The text of the WARNINGS column., type: string}
              progress:
                description: How far training has come, by the `step` and `totalSteps` that the command reports.
                type: object
                properties:
                  percent: {description: From 0 to 100; absent where the total is unknown., type: integer}
                  summary: {description: The text of the PROGRESS column., type: string}
                  step: {description: The steps made so far through all epochs., type: integer}
                  totalSteps: {description: The number of steps in all., type: integer}
                  estimatedCompletionTime: {description: When it will end at its present rate., <<: *time}
              metrics:
                description: The latest value of each metric.
                type: object
                additionalProperties: {type: string}
              metricsFrom:
                description: The first learner that reports metrics, such as `learner-1`. Its curves are the job's.
                type: string
              resultsLocation:
                description: "Where the results are, such as `s3://bucket/prefix/<TRAINING_ID>`."
                type: string
              milestones:
                description: For each of `spec.metrics.milestones.steps`, the metric's first value at or after it.
                type: object
                additionalProperties: {type: string}
              avoidedNodes:
                description: The last 32 nodes that the job has moved off. One is taken out if the failure follows the job.
                type: array
                items:
                  type: object
                  properties:
                    name: {description: The node., type: string}
                    reason:
                      description: NodeUnhealthy, NodeLeaving, HardwareFault, NetworkFault or NodeSuspected.
                      type: string
                    message: {description: The evidence., type: string}
                    time: {description: When that was found., type: string, format: date-time}
                    bootID: {description: The node's `bootID` at that time., type: string}
                    rebooted: {description: "The node has been rebooted since, so pods may use it again where no other has room.", type: boolean}
              logTails:
                description: For a job that stores nothing, the last output of its first learners and of a failing pod.
                type: array
                items:
                  type: object
                  properties:
                    pod: {description: The pod., type: string}
                    attempt: {description: The attempt's number., type: integer}
                    text: {description: The last lines of its output., type: string}
              series:
                description: For a job that stores nothing, up to 40 points of up to 6 metrics of `metricsFrom`.
                type: array
                items:
                  type: object
                  properties:
                    name: {description: The metric., type: string}
                    points: {description: "Each as `attempt,step,time,value`, with spaces between. The time is in seconds since 1970.", type: string}
              sources:
                description: What each source is pinned to, so that every pod and attempt loads the same files.
                type: array
                items:
                  type: object
                  properties:
                    name: {description: "`code`, `checkpoint`, or `data` and the entry's name.", type: string}
                    commit: {description: "The commit. For `http`, the file's SHA-256; for a bucket, a digest of the listing.", type: string}
              controller:
                description: The operator's own notes, which are not for other programs to read or write.
                type: object
                x-kubernetes-preserve-unknown-fields: true
