# Two learners run Hugging Face's Trainer. First:
#   kubectl create configmap huggingface-code --from-file=examples/huggingface/train.py
# It also needs the Secret s3-keys, and the bucket `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: huggingface
spec:
  framework: {name: pytorch}
  image: registry.example.com/transformers:1  # any with PyTorch, transformers and accelerate
  script: torchrun train.py --checkpoints "$CHECKPOINT_DIR" --output "$RESULT_DIR"
  learners: 2
  backoffLimit: 3
  resources: {cpu: 1, memory: 2Gi}
  code:
    configMap: {name: huggingface-code}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
