# Two nodes of eight GPUs train over InfiniBand or RoCE. docs/networks.md explains the fields. First:
#   kubectl create configmap rdma-code --from-file=examples/rdma/all_reduce.py
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: infiniband
spec:
  image: nvcr.io/nvidia/pytorch:25.06-py3  # any with PyTorch and libibverbs
  framework: {launcher: Torch}
  script: torchrun all_reduce.py
  learners: 2
  resources:
    gpus: 8
    memory: 256Gi
    extended: {rdma/rdma_shared_device_a: 1}  # as your RDMA device plugin names it
  env:
    - {name: NCCL_NET, value: IB}  # so that NCCL fails, rather than falling back to TCP
  code:
    configMap: {name: rdma-code}
  # The namespace must allow Pod Security `privileged` for both of these.
  networkIsolation: false
  podTemplate:
    spec:
      hostNetwork: true  # RoCE needs the node's addresses, unless pods get RDMA interfaces of their own
      containers:
        - name: learner
          securityContext: {capabilities: {add: [IPC_LOCK]}}  # unless the nodes lift the limit on locked memory
