apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingsweeps.ffdl.dev
  # Removing a CRD deletes every object of its kind, and all that those own.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: ffdl.dev
  scope: Namespaced
  names:
    {kind: TrainingSweep, listKind: TrainingSweepList, plural: trainingsweeps, singular: trainingsweep, shortNames: [tsw]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Trials, type: integer, jsonPath: .status.counts.total}
    - {name: Active, type: integer, jsonPath: .status.counts.active}
    - {name: Completed, type: integer, jsonPath: .status.counts.completed}
    - {name: Stopped, type: integer, jsonPath: .status.counts.stopped}
    - {name: Failed, type: integer, jsonPath: .status.counts.failed}
    - {name: Best, type: string, jsonPath: .status.best.value}
    - {name: Reason, type: string, jsonPath: .status.reason}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    schema:
      openAPIV3Schema:
        description: Runs one TrainingJob for each choice of parameters, and names the best.
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: >-
            !has(oldSelf.status) || !has(oldSelf.status.phase) || !(oldSelf.status.phase in ['Completed', 'Failed']) ||
            self.spec == oldSelf.spec
          fieldPath: .spec
          message: the sweep has ended, so its spec cannot change; delete it and apply it again, or use another name
        properties:
          apiVersion: {description: Always ffdl.dev/v1., type: string}
          kind: {description: Always TrainingSweep., type: string}
          metadata: {type: object}
          spec:
            description: What to try, how to judge it, and when to stop.
            type: object
            required: [template, parameters, objective]
            x-kubernetes-validations:
            - rule: self.search == 'Grid' || has(self.maxTrials)
              fieldPath: .maxTrials
              message: a random search has no end of its own; set maxTrials
            - rule: self.search != 'Grid' || self.parameters.all(p, !has(p.range) || has(p.range.count))
              fieldPath: .parameters
              message: in a grid, each range needs a count of points; set range.count, or set search to Random
            - rule: has(self.earlyStopping) == has(oldSelf.earlyStopping)
              fieldPath: .earlyStopping
              message: &fixed cannot change once the sweep exists; delete it and apply it again, or use another name
            properties:
              template:
                description: The TrainingJob that each trial is made from.
                type: object
                required: [spec]
                x-kubernetes-validations: &unchanging
                - {rule: self == oldSelf, message: *fixed}
                properties:
                  metadata:
                    description: The trials' labels and annotations.
                    type: object
                    properties:
                      labels:
                        description: Added to each trial's job, and so to its pods.
                        type: object
                        maxProperties: 128
                        additionalProperties: {type: string, maxLength: 63}
                      annotations:
                        description: Added to each trial's job.
                        type: object
                        maxProperties: 128
                        additionalProperties: {type: string, maxLength: 65536}
                  spec:
                    description: >-
                      A TrainingJob's spec, less `suspend` and `ttlSecondsAfterFinished`, which are set on the sweep.
                      The job's own schema checks it as the first trial is created, and a mistake fails the sweep with
                      InvalidTemplate and the name of the field.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              parameters:
                description: What differs between trials. Each reaches the trial as an environment variable.
                type: array
                minItems: 1
                maxItems: 32
                x-kubernetes-validations:
                - {rule: self == oldSelf, message: *fixed}
                - rule: self.all(a, self.exists_one(b, a.name == b.name))
                  message: two parameters have the same name; give each its own
                items:
                  type: object
                  required: [name]
                  # CEL cannot see a list of untyped items.
                  oneOf: [{required: [values]}, {required: [range]}]
                  properties:
                    name:
                      description: The variable's name, such as LEARNING_RATE.
                      type: string
                      maxLength: 63
                      pattern: '^[A-Za-z_]\w*$'
                      x-kubernetes-validations:
                      - rule: "!self.startsWith('FFDL_')"
                        message: names that start with FFDL_ are reserved; choose another
                    values:
                      description: The values to try. A list or a map is passed as JSON. Give this or `range`.
                      type: array
                      minItems: 1
                      maxItems: 500
                      items: {x-kubernetes-preserve-unknown-fields: true, maxLength: 1000}
                    range:
                      description: The numbers to try, with both ends included.
                      type: object
                      required: [min, max]
                      x-kubernetes-validations:
                      - {rule: double(self.min) < double(self.max), fieldPath: .max, message: must be above min}
                      - rule: self.scale != 'Log' || double(self.min) > 0.0
                        fieldPath: .min
                        message: must be above 0 on a Log scale
                      properties:
                        min:
                          description: The least value.
                          <<: &number {type: number, minimum: -1.0e+15, maximum: 1.0e+15}
                        max: {description: The greatest value., <<: *number}
                        scale:
                          description: Whether values are spread evenly, or evenly over their orders of magnitude.
                          type: string
                          enum: [Linear, Log]
                          default: Linear
                        count:
                          description: >-
                            Use only this many evenly spread points. A grid needs it; without it, a random search draws
                            from the whole range.
                          type: integer
                          minimum: 2
                          maximum: 500
                        integer: {description: Whether values are whole numbers., type: boolean, default: false}
              search:
                description: Grid tries each combination once, in a mixed order. Random draws each parameter by itself.
                type: string
                enum: [Grid, Random]
                default: Grid
                x-kubernetes-validations: *unchanging
              seed:
                description: The same seed gives the same trials in the same order.
                type: integer
                default: 0
                minimum: 0
                maximum: 2147483647
                x-kubernetes-validations: *unchanging
              objective:
                description: How trials are compared.
                type: object
                required: [metric, direction]
                x-kubernetes-validations: *unchanging
                properties:
                  metric:
                    description: A name in the jobs' `status.metrics`. A trial's result is its last value.
                    type: string
                    minLength: 1
                    maxLength: 128
                  direction: {description: Which way is better., type: string, enum: [Minimize, Maximize]}
              earlyStopping:
                description: >-
                  Asynchronous successive halving. At each rung, a trial goes on only if it is among the best of those
                  that have reached that rung so far.
                type: object
                required: [firstStep]
                x-kubernetes-validations: *unchanging
                properties:
                  firstStep:
                    description: The first rung, as the `step` that the command reports with the objective.
                    type: integer
                    minimum: 1
                    maximum: 2147483647
                  reductionFactor:
                    description: With 3, the best third go on, and each rung has three times the steps of the last.
                    type: integer
                    default: 3
                    minimum: 2
                    maximum: 100
                  rungs:
                    description: The most rungs. One at a trial's last step stops nothing.
                    type: integer
                    default: 8
                    minimum: 1
                    maximum: 16
              maxTrials:
                description: The most trials in all. Without it, the whole grid.
                <<: &trials {type: integer, minimum: 1, maximum: 500}
              parallelTrials: {description: The most trials at a time., default: 1, <<: *trials}
              maxFailedTrials:
                description: One failed trial more than this stops the others and fails the sweep.
                type: integer
                default: 3
                minimum: 0
                maximum: 500
              suspend:
                description: Suspends the active trials and starts no more. Set it back to false to go on.
                type: boolean
                default: false
              ttlSecondsAfterFinished:
                description: >-
                  Deletes the sweep and its jobs this long after it ends, once no unfinished job depends on them.
                  Results stay.
                type: integer
                minimum: 0
                maximum: 2147483647
          status:
            description: What the operator knows of the sweep.
            type: object
            properties:
              phase: {description: "Pending, Running, Suspended, Stopping, Completed or Failed.", type: string}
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
              startTime: {description: When the first trial was started., <<: *time}
              completionTime: {description: When the sweep ended., <<: *time}
              counts:
                description: How many trials there are.
                type: object
                properties:
                  total: {description: "All of them, with those yet to start.", type: integer}
                  active: {description: Those that have started and not ended., type: integer}
                  completed: {description: Those that ran to their end., type: integer}
                  stopped: {description: Those that were stopped early., type: integer}
                  failed: {description: Those that failed., type: integer}
              best:
                description: The completed trial with the best objective so far. Of equals, the earliest.
                type: object
                properties:
                  trial: &trial {description: "The trial's number, from 1.", type: integer}
                  job: &job {description: The name of its TrainingJob., type: string}
                  value: &value {description: Its last value of the objective., type: string}
                  parameters: &parameters
                    description: Its variables.
                    type: object
                    additionalProperties: {type: string}
                  resultsLocation: &location {description: Where its results are., type: string}
              trials:
                description: Each trial that has been started. Those that have ended also have their last step and value.
                type: array
                items:
                  type: object
                  properties:
                    trial: *trial
                    job: *job
                    uid: {description: That job's UID., type: string}
                    state: {description: "Creating, Active, Stopping, Stopped, Completed or Failed.", type: string}
                    reason: {description: "Why it was stopped, or failed.", type: string}
                    parameters: *parameters
                    rungs:
                      description: Its objective at each rung that it has reached.
                      type: array
                      items: {type: string}
                    step: {description: Its last step., type: integer}
                    value: *value
              controller:
                description: The operator's own notes, which are not for other programs to read or write.
                type: object
                x-kubernetes-preserve-unknown-fields: true
