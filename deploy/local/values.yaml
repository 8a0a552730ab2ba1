# The chart's values in the local cluster, where no registry can be reached.
image: {tag: "@TAG@"}
logLevel: debug
# Tests stop, cut off and drain node2.
nodeSelector: {kubernetes.io/hostname: node1}
mount: {enabled: true, image: "@MOUNT_IMAGE@"}
frameworks:
  # PyTorch as an image would take minutes to load, so `deploy/local/tools pytorch` is mounted into a small one.
  pytorch:
    image: localhost/glibc
    version: "1"
    podTemplate:
      spec:
        containers:
          - name: learner
            env:
              - {name: PATH, value: "@PYTORCH@/bin:/usr/bin:/bin"}
            volumeMounts:
              - {name: pytorch, mountPath: "@PYTORCH@", readOnly: true}
        volumes:
          - name: pytorch
            hostPath: {path: "@PYTORCH@", type: Directory}
  # The same for `deploy/local/tools trainers`, which the guide uses.
  transformers:
    image: localhost/glibc
    version: "1"
    launcher: Torch
    podTemplate:
      spec:
        containers:
          - name: learner
            env:
              - {name: PATH, value: "@TRAINERS@/bin:/usr/bin:/bin"}
              - {name: OMP_NUM_THREADS, value: "1"}
            volumeMounts:
              - {name: trainers, mountPath: "@TRAINERS@", readOnly: true}
        volumes:
          - name: trainers
            hostPath: {path: "@TRAINERS@", type: Directory}
