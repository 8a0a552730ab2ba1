# shellcheck shell=bash disable=SC2154
# What runs on a real node: containerd, the kubelet and kube-proxy.

write_nfs_stand_in() {
  sed "s|@EXPORTS@|$dir/nfs|" "$checkout/deploy/local/lib/mount.nfs" >"$1"
  chmod 755 "$1"
}

configure_link() {
  wait_for "node$1's link" ip link show eth0
  ip link set lo up
  ip addr add "$(node_address "$1")/24" dev eth0
  ip link set eth0 up
  ip route add default via "$gateway"
  sysctl -qw net.ipv4.ip_forward=1
}

write_runtime_config() {
  cat >cni/10-local.conflist <<END
{"cniVersion": "1.0.0", "name": "local", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24", "dataDir": "/run/cni"}}]}
END
  cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:latest"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = { bin_dir = "$unpacked/usr/lib/cni", conf_dir = "$PWD/cni" }
[plugins."io.containerd.internal.v1.opt"]
  path = "$PWD/opt"
END
}

write_kubelet_config() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $dir/ca.crt}}
cgroupDriver: cgroupfs
clusterDNS: [$gateway]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
failSwapOn: false
failCgroupV1: false
featureGates: {KubeletInUserNamespace: true}
systemReserved: {memory: $(<"$dir/reserved-mib")Mi}
podPidsLimit: 1024
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: ${disk_floor_gib}Gi, imagefs.available: ${disk_floor_gib}Gi}
# The lease is renewed four times within the controller manager's grace period.
nodeLeaseDurationSeconds: 16
nodeStatusUpdateFrequency: 5s
nodeStatusReportFrequency: 1m
kubeAPIQPS: 200
kubeAPIBurst: 400
eventRecordQPS: 200
eventBurst: 400
END
}

# run_kubelet N [KUBELET_FLAG...]
run_kubelet() {
  local n=$1 archive
  PATH=$unpacked/usr/bin:$unpacked/usr/sbin:$PATH
  hostname "node$n"
  configure_link "$n"
  write_runtime_config "$n"
  write_kubelet_config
  containerd -c containerd.toml >containerd.log 2>&1 &
  wait_for containerd ctr version
  for archive in "$dir"/images/*.tar; do import_once "node$n" "$archive"; done
  kubelet --config=kubelet.yaml --kubeconfig="$KUBECONFIG" --node-ip="$(node_address "$n")" \
    --node-labels="nvidia.com/gpu.product=$(gpu_type "$n")" "${@:2}" >kubelet.log 2>&1 &
  # Masquerading lets a Service's pod answer a client on its own bridge, with no br_netfilter in the kernel.
  kube-proxy --kubeconfig="$KUBECONFIG" --masquerade-all --conntrack-max-per-core=0 --oom-score-adj=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 >proxy.log 2>&1 &
  wait
}
