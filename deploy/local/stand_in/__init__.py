"""A stand-in for the kubelet, the container runtime and kube-proxy. docs/local-cluster.md says what it leaves out."""
