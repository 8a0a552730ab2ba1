# shellcheck shell=bash disable=SC2154
# Starting, stopping and cutting off nodes. Each kind has start_, run_, cut_, join_ and unplug_ functions.

node_address() { echo "10.88.0.1$1"; }

gpu_type() { (($1 % 2)) && echo Stand-In-A || echo Stand-In-B; }

# for_kind VERB N
for_kind() { "$1_$(tr - _ <"$dir/node$2/kind")" "$2"; }

# start_node N [KIND]
start_node() {
  local folder=$dir/node$1
  mkdir -p "$folder"
  [[ -z ${2:-} ]] || echo "$2" >"$folder/kind"
  [[ ! -f $folder/kubelet.log ]] || mv "$folder/kubelet.log" "$folder/kubelet.previous.log"
  for_kind start "$1"
}

is_ready() { [[ $(inside kubectl get node "$1" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}') == True ]]; }

has_no_taint() { [[ $(inside kubectl get node "$1" -o 'jsonpath={.spec.taints[*].key}') != *@(not-ready|unreachable)* ]]; }

# Stand-ins: numbers for the scheduler and the kubelet to count, with no device behind them.
offers_gpus() {
  inside kubectl patch node "$1" --subresource=status --type=merge \
    -p '{"status": {"capacity": {"nvidia.com/gpu": "4"}}}' -o 'jsonpath={.status.allocatable}' |
    grep -F '"nvidia.com/gpu":"4"'
}

wait_until_schedulable() {
  wait_for "$1 to be Ready" is_ready "$1"
  wait_for "$1 to take pods" has_no_taint "$1"
}

wait_for_node() {
  local name=node$1
  # A kubelet that registers again sets its GPUs to zero, and until then the Node says what was true before.
  wait_for "the kubelet of $name" grep -qs 'Successfully registered node' "$dir/$name/kubelet.log"
  wait_for "the GPUs of $name" offers_gpus "$name"
  wait_until_schedulable "$name"
}

node_up() {
  if ! first_process "node$1" >/dev/null; then
    node_down "$1"
    start_node "$1"
  fi
  for_kind join "$1"
  wait_for_node "$1"
}

node_down() {
  # First, so that its peers hear nothing of its end, as when a machine loses power.
  for_kind unplug "$1"
  stop "node$1"
}

node_cut() {
  first_process "node$1" >/dev/null || die "node$1 is down"
  for_kind cut "$1"
}

node_join() {
  first_process "node$1" >/dev/null || die "node$1 is down; start it with: $0 node-up $1"
  for_kind join "$1"
  wait_until_schedulable "node$1"
}
