# Lightning starts its own processes in each of two learners. `torchrun train.py` works too.
#   kubectl create configmap lightning-distributed-code --from-file=examples/lightning-distributed --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: lightning-distributed
spec:
  framework: {name: pytorch}
  image: registry.example.com/lightning:1  # any with PyTorch and lightning
  script: python train.py
  learners: 2
  code:
    configMap: {name: lightning-distributed-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
