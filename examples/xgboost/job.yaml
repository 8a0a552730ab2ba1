# Two learners grow the same trees. A pattern turns XGBoost's own output into metrics.
#   kubectl create configmap xgboost-code --from-file=examples/xgboost --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: xgboost
spec:
  framework: {name: xgboost}
  image: registry.example.com/xgboost:1  # any with XGBoost 3.2; the tracker of 2.1 ignores the port that it is given
  script: python train.py
  learners: 2
  metrics:
    regex:
      - pattern: '\[%{INT:step}\]\s+train-mlogloss:%{FLOAT:loss}'
  code:
    configMap: {name: xgboost-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
