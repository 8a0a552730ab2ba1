# Two learners train one network on Fashion-MNIST. deploy/local/demo runs this, and first makes what it names:
#   kubectl create configmap fashion-code --from-file=examples/pytorch/train.py
# It also needs the Secret s3-keys, and the buckets `datasets`, with the four idx files below fashion/, and `models`.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: fashion
spec:
  framework: {name: pytorch}
  script: torchrun train.py
  learners: 2
  resources: {cpu: 1, memory: 1Gi}  # for GPUs, add `gpus: 1`
  env:
    - {name: OMP_NUM_THREADS, value: "1"}
  code:
    configMap: {name: fashion-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
