# Caffe2 on one learner.
#   kubectl create configmap caffe2-code --from-file=examples/caffe2 --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: caffe2
spec:
  framework: {name: caffe2}
  image: registry.example.com/caffe2:1  # any with Caffe2 for Python 3, which PyTorch 1.6 includes
  script: python train.py
  code:
    configMap: {name: caffe2-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
