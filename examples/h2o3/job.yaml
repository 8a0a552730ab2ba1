# Two learners form an H2O cluster from their addresses.
#   kubectl create configmap h2o3-code --from-file=examples/h2o3 --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: h2o3
spec:
  framework: {name: h2o3}
  image: registry.example.com/h2o:1  # any with Java, NumPy and the Python package h2o
  script: python train.py
  learners: 2
  completeOn: Leader  # the other nodes serve until they are stopped
  code:
    configMap: {name: h2o3-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
