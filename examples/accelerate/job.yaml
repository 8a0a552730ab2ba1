# Two learners run Accelerate, with no config file.
#   kubectl create configmap accelerate-code --from-file=examples/accelerate --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: accelerate
spec:
  framework: {name: pytorch}
  image: registry.example.com/accelerate:1  # any with PyTorch and accelerate
  script: accelerate launch train.py
  learners: 2
  code:
    configMap: {name: accelerate-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
