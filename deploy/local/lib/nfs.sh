# shellcheck shell=bash disable=SC2154
# The NFS server of qemu nodes, and their client. The server is a process, so this machine's kernel has no part in NFS.

nfs_tools=$tools_dir/nfs-debs

# nfs_export ID PATH SQUASH
nfs_export() {
  cat <<END
EXPORT {
  Export_Id = $1; Path = "$dir/nfs${2%/}"; Pseudo = "$2"; Squash = $3; Anonymous_Uid = 65534; Anonymous_Gid = 65534;
  Access_Type = RW; SecType = sys; Attr_Expiration_Time = 0; FSAL { Name = VFS; }
}
END
}

# It caches nothing, since tests also change its folders directly.
write_nfs_config() {
  cat <<END
NFS_CORE_PARAM {
  Bind_Addr = $gateway; Protocols = 4; Enable_UDP = false; Enable_NLM = false; Enable_RQUOTA = false;
  Plugins_Dir = "$(echo "$nfs_tools"/usr/lib/*/ganesha)";
}
NFSv4 {
  Only_Numeric_Owners = true; UseGetpwnam = true; Lease_Lifetime = 30; Grace_Period = 40;
  RecoveryRoot = "$PWD/nfs-state";
}
NFS_KRB5 { Active_krb5 = false; KeytabPath = /dev/null; }
MDCACHE { Dir_Chunk = 0; }
END
  nfs_export 1 / no_root_squash
  nfs_export 2 /squashed root_squash
}

start_nfs() {
  mkdir -p nfs-state "$dir/nfs/squashed"
  write_nfs_config >nfs.conf
  # With the machine's /run, it would announce itself to D-Bus and rpcbind.
  supervise nfs unshare --mount sh -c 'mount -t tmpfs tmpfs /run && exec env "$@"' sh \
    LD_LIBRARY_PATH="$nfs_tools/usr/lib/ganesha:$(echo "$nfs_tools"/usr/lib/*-linux-gnu)" \
    "$nfs_tools/usr/bin/ganesha.nfsd" -F -f "$PWD/nfs.conf" -L STDERR -p "$PWD/nfs.lock"
}

# In a guest, whose changes to these files are its own.
install_nfs_client() {
  cp "$nfs_tools/sbin/mount.nfs" /sbin
  printf '127.0.0.1 localhost\n%s nfs.local\n' "$gateway" >/etc/hosts
  : >/etc/resolv.conf
  printf '[NFSMount_Global_Options]\nNfsvers=4.2\n' >/etc/nfsmount.conf
  modprobe nfsv4
}

check_nfs_is_real() { [[ -f $dir/control/nfs.pid ]] || die "only a cluster of qemu nodes has an NFS server"; }

freeze_nfs() {
  check_nfs_is_real
  signal_server STOP nfs
}

restart_nfs() {
  check_nfs_is_real
  signal_server KILL nfs
}
