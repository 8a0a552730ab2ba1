# shellcheck shell=bash disable=SC2154
# Stand-in nodes: deploy/local/stand_in runs pods as processes, on the control plane's loopback interface.

stand_in=$checkout/deploy/local/stand_in

prepare_stand_in() {
  local compile=(gcc -O2 -D_GNU_SOURCE -Wall -Wextra -Werror)
  mkdir "$dir/stand-in"
  "${compile[@]}" -static -o "$dir/stand-in/container" "$stand_in/container.c"
  "${compile[@]}" -shared -fPIC -o "$dir/stand-in/own_address.so" "$stand_in/own_address.c"
  inside ip route add local 10.96.0.0/16 dev lo
}

# Drops a node's packets, and its pods', but for those that stay on the node.
cut_stand_in() {
  local addresses
  addresses="{ $(node_address "$1"), 10.244.$1.0/24 }"
  inside nft "table ip node$1 { chain cut { type filter hook input priority 0;
    ip saddr $addresses ip daddr != $addresses drop; ip daddr $addresses ip saddr != $addresses drop; }; }"
}

join_stand_in() { inside nft "add table ip node$1; delete table ip node$1"; }

unplug_stand_in() { cut_stand_in "$1"; }

start_stand_in() {
  [[ -d $dir/stand-in ]] || prepare_stand_in
  inside ip route replace local "$(node_address "$1")" dev lo src "$gateway"
  inside ip route replace local "10.244.$1.0/24" dev lo src "$gateway"
  join_stand_in "$1"
  on_cluster_network=yes spawn "node$1" --mount
}

run_stand_in() {
  # A mount that a container shares must reach its pod's other containers, and no further than this node.
  mount --bind . .
  mount --make-shared "$PWD"
  cd "$stand_in/.." || exit
  "$tools_dir/stand-in/bin/python" -B -m stand_in "$dir" "$gateway" "$1" "$(node_address "$1")" "$(gpu_type "$1")" >"$dir/node$1/kubelet.log" 2>&1 &
  wait
}
