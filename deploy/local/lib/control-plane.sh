# shellcheck shell=bash disable=SC2154
# The network's bridge and the servers on it.

create_bridge() {
  ip link set lo up
  # With no address of its own, a bridge would change it as nodes come and go.
  ip link add bridge0 address 02:00:0a:58:00:01 type bridge
  ip addr add "$gateway/24" dev bridge0
  ip link set bridge0 up
  sysctl -qw net.ipv4.ip_forward=1
}

start_apiserver() {
  local extra gates=()
  # Stand-in nodes speak WebSocket, which the API server would turn into SPDY.
  [[ $node_kind != stand-in ]] || gates=(--feature-gates=TranslateStreamCloseWebsocketRequests=false)
  read -ra extra <<<"${APISERVER_FLAGS:-}"
  supervise etcd etcd --data-dir etcd --quota-backend-bytes 2000000000
  supervise apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
    --bind-address="$gateway" --advertise-address="$gateway" \
    --tls-cert-file="$dir/server.crt" --tls-private-key-file="$dir/server.key" --client-ca-file="$dir/ca.crt" \
    --kubelet-client-certificate="$dir/admin.crt" --kubelet-client-key="$dir/admin.key" \
    --kubelet-preferred-address-types=InternalIP \
    --service-account-key-file="$dir/sa.key" --service-account-signing-key-file="$dir/sa.key" \
    --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/16 \
    --authorization-mode=RBAC --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
    --allow-privileged "${gates[@]}" "${extra[@]}"
  wait_for "the API server" kubectl get --raw /readyz
}

start_controllers() {
  local extra common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 --kube-api-qps=500
    --kube-api-burst=1000)
  read -ra extra <<<"${CONTROLLER_MANAGER_FLAGS:-}"
  supervise controller-manager kube-controller-manager "${common[@]}" --root-ca-file="$dir/ca.crt" \
    --service-account-private-key-file="$dir/sa.key" --flex-volume-plugin-dir=volume-plugins \
    --node-monitor-grace-period=16s --node-monitor-period=2s --pvclaimbinder-sync-period=3s "${extra[@]}"
  supervise scheduler kube-scheduler "${common[@]}"
}

# Answers are kept for 30 s, as in real clusters, so that tests meet stale addresses.
start_dns() {
  cat >Corefile <<END
cluster.local:53 {
  bind $gateway
  kubernetes cluster.local {
    kubeconfig $KUBECONFIG local
    ttl 30
  }
  cache 30
}
END
  supervise coredns coredns -conf Corefile
}

control_plane() {
  cd "$dir/control" || exit
  create_bridge
  start_minio
  [[ $node_kind != qemu ]] || start_nfs
  start_apiserver
  start_controllers
  start_dns
  supervise volumes keep_volumes_available
  wait
}

apiserver_was_replaced() { [[ $(<"$dir/control/apiserver.pid") != "$1" ]]; }

# signal_server SIGNAL NAME: its number is one of the control plane's own pid namespace.
signal_server() { nsenter -t "$(first_process control)" -p kill "-$1" "$(<"$dir/control/$2.pid")"; }

freeze_controllers() { signal_server STOP controller-manager; }

thaw_controllers() { signal_server CONT controller-manager; }

restart_apiserver() {
  local pid
  pid=$(<"$dir/control/apiserver.pid")
  signal_server KILL apiserver
  wait_for "a new API server" apiserver_was_replaced "$pid"
  wait_for "the API server" inside kubectl get --raw /readyz
}

compact_etcd() { inside "$checkout/deploy/local/lib/compact-etcd" http://127.0.0.1:2379; }
