# Trains on four learners, or on two while there is no room for four. First:
#   kubectl create configmap elastic-code --from-file=examples/elastic/train.py
# It also needs the Secret s3-keys, and the bucket `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: elastic
spec:
  framework: {name: pytorch}
  script: torchrun train.py --checkpoints "$CHECKPOINT_DIR" --output "$RESULT_DIR"
  learners: 4
  minLearners: 2
  learnersMultipleOf: 2
  resources: {cpu: 250m, memory: 1Gi}
  code:
    configMap: {name: elastic-code}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
