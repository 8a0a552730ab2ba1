# shellcheck shell=bash disable=SC2154
# One cgroup for the whole cluster, which bounds its memory and processes, and one below it for each part.
# $dir/cgroups lists the cluster's folder in each hierarchy: one on cgroup v2, about ten on v1.

cgroup_root=/sys/fs/cgroup

is_cgroup_v2() { [[ -e $cgroup_root/cgroup.controllers ]]; }

# Each node keeps back all of the machine's memory but its share, so a greedy pod is killed before the control plane.
choose_limits() {
  local count=$(($1 ? $1 : 1)) machine_mib control_mib=1536 share_mib
  machine_mib=$(awk '/^MemTotal:/ {print int($2 / 1024)}' /proc/meminfo)
  memory_mib=${CLUSTER_MEMORY_MIB:-$((machine_mib > 24576 ? 16384 : machine_mib * 2 / 3))}
  pids=${CLUSTER_PIDS:-8192}
  [[ $memory_mib =~ ^[1-9][0-9]*$ && $pids =~ ^[1-9][0-9]*$ ]] ||
    die "CLUSTER_MEMORY_MIB and CLUSTER_PIDS take whole numbers"
  ((memory_mib <= machine_mib)) || die "CLUSTER_MEMORY_MIB is more than the machine's $machine_mib"
  share_mib=$(((memory_mib - control_mib) / count))
  ((share_mib >= 512)) ||
    die "$memory_mib MiB is too little; set CLUSTER_MEMORY_MIB to at least $((control_mib + 512 * count))"
  echo $((machine_mib - share_mib)) >"$dir/reserved-mib"
}

make_cgroup() {
  local setting
  mkdir -p "$1"
  if ! is_cgroup_v2 && [[ -e $1/cpuset.mems ]]; then
    for setting in cpuset.cpus cpuset.mems; do cat "${1%/*}/$setting" >"$1/$setting"; done
  fi
}

enable_controllers() { sed 's/[^ ]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# On v2 a cgroup hands controllers to its children only once it has no process itself.
move_to_leaf() {
  local folder=$1 leaf=$1/$2 pid
  mkdir -p "$leaf"
  while read -r pid; do
    ((pid == 0)) || echo "$pid" 2>/dev/null >"$leaf/cgroup.procs" || true
  done <<<"$(<"$folder/cgroup.procs")"
  enable_controllers "$folder"
}

# systemd owns the tree, so it is asked for a branch, which lasts as long as the unit's idle process.
# With the type exec, that process is in the branch on return; later it could not enter.
delegated_parent() {
  systemd-run --quiet --collect --unit="$cluster_name" --service-type=exec \
    -p Delegate=yes -p TasksMax=infinity -p CPUWeight=400 sleep infinity
  echo "$cgroup_root$(systemctl show -p ControlGroup --value "$cluster_name")"
}

v2_parent() {
  local parent
  if [[ -d /run/systemd/system ]]; then
    parent=$(delegated_parent)
  else
    parent=$cgroup_root$(sed -n 's/^0:://p' /proc/self/cgroup)
    parent=${parent%/} parent=${parent%/ffdl-leaf}
  fi
  [[ $parent != "$cgroup_root" || ! -d /run/systemd/system ]] || die "systemd did not delegate a cgroup"
  # The machine's own root, which has no type, may keep its processes.
  if [[ -e $parent/cgroup.type ]]; then
    wait_for "the controllers of $parent" move_to_leaf "$parent" ffdl-leaf
  else
    enable_controllers "$parent" || exit
  fi
  echo "$parent"
}

# The cgroups that this shell is in, so that every limit on it still applies.
v1_parents() {
  local controllers path hierarchy
  while IFS=: read -r _ controllers path; do
    hierarchy=${controllers#name=}
    hierarchy=$cgroup_root/${hierarchy:-unified}
    [[ ! -d $hierarchy ]] || echo "$hierarchy${path%/}"
  done <"/proc/$$/cgroup"
}

# Writes a setting in the hierarchy that has it, and fails if none does.
set_limit() {
  local folder
  while read -r folder; do
    [[ -e $folder/$1 ]] && echo "$2" >"$folder/$1" && return
  done <"$dir/cgroups"
  return 1
}

create_cgroups() {
  local parents parent bytes=$((memory_mib << 20))
  if is_cgroup_v2; then parents=$(v2_parent); else parents=$(v1_parents); fi
  while read -r parent; do
    echo "$parent/$cluster_name" >>"$dir/cgroups"
    make_cgroup "$parent/$cluster_name"
    ! is_cgroup_v2 || enable_controllers "$parent/$cluster_name"
  done <<<"$parents"
  set_limit memory.use_hierarchy 1 || true
  set_limit memory.max $bytes || set_limit memory.limit_in_bytes $bytes ||
    die "there is no memory cgroup controller here, so the cluster cannot be bounded"
  set_limit memory.swap.max 0 || set_limit memory.memsw.limit_in_bytes $bytes || true
  set_limit pids.max "$pids" || die "there is no pids cgroup controller here, so the cluster cannot be bounded"
  # By default all of it would weigh as much as one compiler beside it, and nodes would miss their heartbeats.
  set_limit cpu.weight 400 || set_limit cpu.shares 4096 || true
}

enter_cgroups() {
  local folder
  [[ -f $dir/cgroups ]] || return 0
  while read -r folder; do
    make_cgroup "$folder/$1"
    echo $BASHPID >"$folder/$1/cgroup.procs"
  done <"$dir/cgroups"
}

# Lets a node's kubelet make cgroups with limits below the node's own.
delegate_cgroup_of() {
  ! is_cgroup_v2 || wait_for "the cgroup of $1" move_to_leaf "$(<"$dir/cgroups")/$1" daemons
}

# With an empty name, the cluster's own.
remove_cgroups_of() {
  local folder
  [[ -f $dir/cgroups ]] || return 0
  while read -r folder; do
    [[ $folder == "$cgroup_root"/*"$cluster_name" && -d $folder/$1 ]] || continue
    find "$folder/$1" -depth -type d -exec rmdir {} + || return
  done <"$dir/cgroups"
}

remove_cgroups() {
  wait_for "the cluster's cgroups to empty" remove_cgroups_of ""
  if [[ -d /run/systemd/system ]] && systemctl is-active --quiet "$cluster_name"; then
    systemctl stop "$cluster_name"
  fi
}
