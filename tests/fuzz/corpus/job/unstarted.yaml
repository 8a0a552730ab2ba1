pod:
  spec: {nodeName: a}
  status:
    phase: Pending
    containerStatuses: [{name: learner, image: i, state: {waiting: {reason: CreateContainerConfigError, message: 'secret "s" not found'}}}]
event: {reason: FailedMount, message: 'configmap "c" not found'}
