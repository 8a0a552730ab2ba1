# Two learners run DeepSpeed, with no hostfile and no ssh.
#   kubectl create configmap deepspeed-code --from-file=examples/deepspeed --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: deepspeed
spec:
  framework: {name: pytorch}
  image: registry.example.com/deepspeed:1  # any with PyTorch and deepspeed
  script: deepspeed train.py
  learners: 2
  code:
    configMap: {name: deepspeed-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
