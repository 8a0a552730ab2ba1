# Tries twelve learning rates on Fashion-MNIST, two at a time, and stops the poor ones early. First make what it names:
#   kubectl create configmap sweep-code --from-file=examples/sweep/train.py
# The buckets are those of examples/pytorch, which deploy/local/demo leaves.
apiVersion: ffdl.dev/v1
kind: TrainingSweep
metadata:
  name: rates
spec:
  parameters:
    - name: LEARNING_RATE
      range: {min: 0.0001, max: 10, scale: Log, count: 12}
  objective: {metric: accuracy, direction: Maximize}
  earlyStopping: {firstStep: 500, reductionFactor: 3}  # an epoch has 500 steps
  parallelTrials: 2
  template:
    spec:
      framework: {name: pytorch}
      script: python train.py
      resources: {cpu: 500m, memory: 1Gi}
      env:
        - {name: OMP_NUM_THREADS, value: "1"}
      code:
        configMap: {name: sweep-code}
      data:
        - name: train
          s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
      results:
        s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
