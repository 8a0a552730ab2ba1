# A script that saves over one file in ./outputs, and knows nothing of $CHECKPOINT_DIR. First:
#   kubectl create configmap torch-save-code --from-file=examples/torch-save/train.py
# It also needs the Secret s3-keys, and the bucket `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: torch-save
spec:
  framework: {name: pytorch}
  script: python train.py --output "$RESULT_DIR"
  checkpoint:
    paths: [outputs]
  backoffLimit: 3
  resources: {cpu: 1, memory: 2Gi}
  code:
    configMap: {name: torch-save-code}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
