# Two learners each save their shard with torch.distributed.checkpoint. First:
#   kubectl create configmap distributed-checkpoint-code --from-file=examples/distributed-checkpoint/train.py
# It also needs the Secret s3-keys, and the bucket `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: distributed-checkpoint
spec:
  framework: {name: pytorch}
  script: torchrun train.py --checkpoints "$CHECKPOINT_DIR" --output "$RESULT_DIR"
  learners: 2
  backoffLimit: 3
  resources: {cpu: 1, memory: 2Gi}
  code:
    configMap: {name: distributed-checkpoint-code}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
