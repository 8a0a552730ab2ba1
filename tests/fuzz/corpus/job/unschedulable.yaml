pod:
  spec: {volumes: [{persistentVolumeClaim: {claimName: c}}]}
  status: {conditions: [{type: PodScheduled, status: "False", message: "0/1 nodes are available: 1 Insufficient cpu. preemption: none"}]}
node: {metadata: {name: a}, status: {allocatable: {cpu: 500m, memory: 1Gi, nvidia.com/gpu: "1"}}}
