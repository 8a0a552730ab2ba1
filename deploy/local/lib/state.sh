# shellcheck shell=bash disable=SC2034,SC2154
# The cluster's folder, its lock, and the processes of its parts: `control`, `node1` and so on.

dir=$(readlink -m "${CLUSTER_DIR:-/var/tmp/ffdl-cluster}")
cluster_name=ffdl-cluster-$(cksum <<<"$dir" | cut -d' ' -f1)
gateway=10.88.0.1
unpacked=$tools_dir/nodes-debs
disk_floor_gib=${CLUSTER_DISK_FLOOR_GIB:-2}
node_kind=${CLUSTER_NODES:-stand-in}
trouble_hint="The logs are in $dir; '$0 down' removes what has started."

export CLUSTER_DIR=$dir FFDL_TOOLS_DIR=$tools_dir KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/kube-cache
add_tools_to_path nodes

lock() {
  exec 9>"/run/$cluster_name.lock"
  flock -n 9 && return
  say "waiting for another command on this cluster"
  flock 9
}

check_folder_is_ours() {
  [[ -f $dir/.ffdl-cluster || -z $(ls -A "$dir") ]] ||
    die "$dir holds files that this script did not make; set CLUSTER_DIR to a new folder"
  make_private_folder "$dir"
}

create_folder() {
  local path free_gib
  for path in "$dir" "$tools_dir"; do
    [[ $path =~ ^[A-Za-z0-9/._-]+$ ]] || die "$path must be named with letters, digits and . _ - alone"
    [[ ! $path/ =~ ^/(run|var/lib|var/log)/ ]] || die "nodes cannot see $path: each has its own /run, /var/lib and /var/log"
  done
  make_private_folder "$dir"
  chmod 700 "$dir"
  touch "$dir/.ffdl-cluster"
  mkdir "$dir"/{control,images,volumes,nfs}
  free_gib=$(df --output=avail -BG "$dir" | tr -dc 0-9)
  ((free_gib >= disk_floor_gib + 3)) || die "$dir has $free_gib GiB free, and the cluster needs $((disk_floor_gib + 3))"
  { cat /etc/hosts; printf '\n%s minio.default\n' $gateway; } >"$dir/hosts"
}

remove_folder() {
  local target
  while read -r target; do
    [[ $target/ != "$dir"/* ]] || die "$target is a mount, so $dir was not removed; unmount it and try again"
  done < <(findmnt -rn -o TARGET)
  # The marker goes last, so that an interrupted removal can be finished.
  find "$dir" -mindepth 1 -maxdepth 1 ! -name .ffdl-cluster -exec rm -rf --one-file-system {} +
  rm -f "$dir/.ffdl-cluster"
  rmdir "$dir"
}

nodes() {
  local folder
  for folder in "$dir"/node[1-9]; do [[ ! -d $folder ]] || echo "${folder##*/}"; done
}

# Fails if there is no node.
kind_of_nodes() { cat "$dir/node1/kind" 2>/dev/null; }

# A pid file outlives a reboot, so the process that it names must still be ours.
first_process() {
  local pid
  pid=$(cat "$dir/$1/pid" 2>/dev/null) && [[ $pid =~ ^[1-9][0-9]*$ ]] &&
    grep -qszxF "$cluster_name-$1" "/proc/$pid/cmdline" && pgrep -P "$pid"
}

is_running() { [[ -O $dir && -f $dir/started ]] && first_process control >/dev/null; }

forget_proxies() { unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY; }

# Runs a command on the cluster's network.
inside() (
  forget_proxies
  pid=$(first_process control) || die "the control plane is not running"
  exec nsenter -t "$pid" -n "$@"
)

# spawn PART UNSHARE_OPTION...: the part is the first process of a pid namespace, so when it ends, all of it ends.
spawn() {
  local part=$1 enter=()
  shift
  (
    enter_cgroups "$part"
    forget_proxies
    echo $BASHPID >"$dir/$part/pid"
    [[ -z ${on_cluster_network:-} ]] || enter=(nsenter -t "$(first_process control)" -n)
    exec "${enter[@]}" setsid unshare "$@" --pid --fork --mount-proc "$self" "_${part%[1-9]}" "$part" "$cluster_name-$part"
  ) </dev/null >"$dir/$part/init.log" 2>&1 9>&- &
  trouble_hint="See $dir/$part/init.log." wait_for "$part to start" first_process "$part"
}

stop() {
  local pid
  if pid=$(first_process "$1"); then
    kill -KILL "$pid"
    wait_for "$1 to end" test ! -d "/proc/$pid"
  fi
  wait_for "the cgroups of $1 to empty" remove_cgroups_of "$1"
  rm -f "$dir/$1/pid"
}

# supervise NAME COMMAND...: keeps a server running in the background, with NAME.log and NAME.pid in this folder.
supervise() {
  local name=$1
  shift
  while true; do
    "$@" >>"$name.log" 2>&1 &
    echo $! >"$name.pid"
    wait $! || true
    sleep 0.5
  done &
}
