# Two p5.48xlarge nodes of EKS train over EFA, within Pod Security `baseline`. First:
#   kubectl create configmap rdma-code --from-file=examples/rdma/all_reduce.py
# The nodes need the EFA device plugin, and must lift the limit on locked memory, as Amazon's images for them do.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: efa
spec:
  image: registry.example.com/pytorch-efa:1  # any with PyTorch, libfabric and aws-ofi-nccl
  framework: {launcher: Torch}
  script: torchrun all_reduce.py
  learners: 2
  resources:
    gpus: 8
    memory: 256Gi
    extended: {vpc.amazonaws.com/efa: 32, hugepages-2Mi: 5120Mi}
  env:
    - {name: FI_PROVIDER, value: efa}
    - {name: NCCL_DEBUG, value: INFO}  # the log then names the network that NCCL chose
  code:
    configMap: {name: rdma-code}
