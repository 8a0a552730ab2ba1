# Learner 1 runs mpirun, which starts a process for each GPU, or one in each learner.
#   kubectl create configmap mpi-code --from-file=examples/mpi --from-file=examples/fashion.py
# The buckets are those of examples/pytorch.
apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: mpi
spec:
  framework: {name: mpi}
  image: registry.example.com/mpi4py:1  # any with an MPI, mpi4py and NumPy; it needs no sshd
  script: mpirun python train.py
  learners: 2
  code:
    configMap: {name: mpi-code}
  data:
    - name: train
      s3: {bucket: datasets, prefix: fashion/, endpoint: "http://minio.default:9000", secretName: s3-keys}
  results:
    s3: {bucket: models, endpoint: "http://minio.default:9000", secretName: s3-keys}
