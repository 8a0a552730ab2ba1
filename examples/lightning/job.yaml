# One learner runs Lightning. First:
#   kubectl create configmap lightning-code --from-file=examples/lightning/train.py
# It also needs the Secret s3-keys, and the bucket `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: lightning
spec:
  framework: {name: pytorch}
  image: registry.example.com/lightning:1  # any with PyTorch and lightning
  script: python train.py --checkpoints "$CHECKPOINT_DIR" --output "$RESULT_DIR"
  backoffLimit: 3
  resources: {cpu: 1, memory: 2Gi}
  code:
    configMap: {name: lightning-code}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
