apiVersion: v2
name: ffdl-operator
description: Deep-learning training on Kubernetes, with one controller and a TrainingJob resource
type: application
# The project's one version number: the programs, the image's tag and the release all take it from here.
version: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [training, machine-learning, gpu, operator]
