# shellcheck shell=bash disable=SC2154
# Real nodes in virtual machines, with Debian's kernel and cgroup v2. A guest sees this machine's files read-only,
# and can write to the cluster's folder alone.

guest_kernel=$tools_dir/qemu-debs
# With random addresses each new process is translated anew, and with huge pages each clears megabytes.
cheap_to_emulate=(mitigations=off tsc=reliable init_on_alloc=0 norandmaps transparent_hugepage=never audit=0 nowatchdog)

prepare_qemu() {
  local initrd=$dir/initrd release module
  release=$(basename "$guest_kernel"/lib/modules/*)
  depmod -b "$guest_kernel" "$release"
  mkdir -p "$initrd"/{bin,modules}
  cp "$(static_busybox)" "$initrd/bin"
  for module in $(modprobe -d "$guest_kernel" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p overlay |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    cp "$module" "$initrd/modules"
    basename "$module" >>"$initrd/modules/order"
  done
  cat >"$initrd/init" <<END
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in \$(cat /modules/order); do insmod /modules/\$module; done
mkdir -p /host /changes /guest
mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose host /host
mount -t tmpfs tmpfs /changes && mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /guest
mount -t 9p -o trans=virtio,msize=512000,cache=mmap cluster /guest$dir
for kind in proc:proc sysfs:sys devtmpfs:dev cgroup2:sys/fs/cgroup tmpfs:run; do
  mount -t \${kind%:*} none /guest/\${kind#*:}
done
ln -s /proc/self/fd /guest/dev/fd
export PATH=/usr/bin:/bin CLUSTER_DIR=$dir FFDL_TOOLS_DIR=$tools_dir
exec switch_root /guest '$self' _guest \$node
END
  chmod 755 "$initrd/init"
  (cd "$initrd" && find . | "$(static_busybox)" cpio -o -H newc 2>/dev/null) >"$dir/initrd.cpio"
  echo 384 >"$dir/reserved-mib"
}

start_qemu() {
  local name=node$1
  [[ -f $dir/initrd.cpio ]] || prepare_qemu
  [[ -f $dir/$name/disk ]] || quietly mkfs.ext4 -q -E lazy_itable_init=1,lazy_journal_init=1 "$dir/$name/disk" 20G
  inside ip tuntap add "to-$name" mode tap
  inside ip link set "to-$name" master bridge0 up
  route_to_pods "$1"
  on_cluster_network=yes spawn "$name"
}

run_qemu() {
  local processor=(-accel tcg -cpu Nehalem -smp 1) share=local,security_model=passthrough,multidevs=remap
  ! grep -qwE 'vmx|svm' /proc/cpuinfo || [[ ! -w /dev/kvm ]] || processor=(-accel kvm -cpu host -smp 2)
  qemu-system-x86_64 -nodefaults -display none -serial file:console.log -no-reboot "${processor[@]}" \
    -m "${CLUSTER_GUEST_MIB:-4096}" -kernel "$guest_kernel"/boot/vmlinuz-* -initrd "$dir/initrd.cpio" \
    -append "console=ttyS0 quiet panic=-1 apparmor=0 ${cheap_to_emulate[*]} node=$1" \
    -virtfs "$share,path=/,mount_tag=host,readonly=on" -virtfs "$share,path=$dir,mount_tag=cluster" \
    -drive file=disk,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci \
    -netdev "tap,id=link,ifname=to-node$1,script=no,downscript=no" \
    -device "virtio-net-pci,netdev=link,mac=$(hardware_address "$1"),romfile=" &
  wait
}

# The guest's first process.
guest() {
  local folder
  cd "$dir/node$1" || exit
  mkdir -p /lib/modules /dev/{pts,shm} /disk containerd cni imported
  mount --bind "$guest_kernel/lib/modules" /lib/modules
  mount -t devpts devpts /dev/pts
  modprobe -a virtio_net virtio_blk virtio_rng crc32c_generic ext4 fuse
  mount -o noinit_itable /dev/vda /disk
  for folder in /var/lib /var/log "$PWD/containerd"; do
    mkdir -p "/disk/${folder##*/}"
    mount --bind "/disk/${folder##*/}" "$folder"
  done
  install_nfs_client
  mount --make-rshared /
  keep_importing "node$1" &
  # A container takes seconds to start here. If the kubelet tidied up meanwhile, its predecessor's log would go.
  GOGC=400 run_kubelet "$1" --housekeeping-interval=1m --maximum-dead-containers-per-container=2
}

keep_importing() {
  local archive
  until [[ -f kubelet.log ]]; do sleep 1; done
  while sleep 3; do
    for archive in "$dir"/images/*.tar; do import_once "$1" "$archive" || true; done
  done
}

cut_qemu() { cut_host "$1"; }

join_qemu() { join_host "$1"; }

unplug_qemu() { unplug_host "$1"; }
