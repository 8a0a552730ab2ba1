apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata:
  name: hello
spec:
  image: localhost/busybox:1  # the local cluster's; elsewhere, docker.io/library/busybox
  learners: 2
  script: echo hello from learner $LEARNER_ID of $NUM_LEARNERS
