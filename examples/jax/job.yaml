# Two learners form one JAX cluster.
#   kubectl create configmap jax-code --from-file=examples/jax --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: jax
spec:
  framework: {name: jax}
  image: registry.example.com/jax:1  # any with JAX
  script: python train.py
  learners: 2
  code:
    configMap: {name: jax-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
