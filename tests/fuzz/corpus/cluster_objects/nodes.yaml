nodes:
- status: {conditions: [{type: GpuWatch, status: "True", reason: Xid, message: Freeze}]}
- status: {conditions: [{type: GpuWatch, status: "True", reason: Xid}], allocatable: {nvidia.com/gpu: "8"}}
- spec: {taints: [{key: spot, value: a, effect: NoSchedule}]}
- metadata: {labels: {health: EVICT}}
- metadata: {labels: {health: EVICT}}
- metadata: {labels: {health: EVICT}}
