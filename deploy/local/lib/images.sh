# shellcheck shell=bash disable=SC2154
# The images on the nodes. Each is kept as an archive in $dir/images, for a node that starts later.

idle_config='{"Cmd": ["sleep", "infinity"]}'

archive_of() { echo "$dir/images/${1//[\/:]/+}.tar"; }

# import_once NODE ARCHIVE [COMMAND_THAT_ENTERS_THE_NODE...]
import_once() {
  local receipt=$dir/$1/imported/${2##*/} archive=$2
  shift 2
  [[ ! $receipt -nt $archive ]] || return 0
  quietly "$@" "$unpacked/usr/bin/ctr" -n k8s.io images import "$archive" && touch "$receipt"
}

import_everywhere() {
  local name pid
  for name in $(nodes); do
    pid=$(first_process "$name") || continue
    # A guest imports by itself, and a stand-in reads the archive when a pod needs it.
    case $(<"$dir/$name/kind") in
    host) import_once "$name" "$1" nsenter -t "$pid" -a || die "$name could not import $1" ;;
    qemu) wait_for "$name to import $1" test "$dir/$name/imported/${1##*/}" -nt "$1" ;;
    esac
  done
}

# load_product_image IMAGE REPOSITORY prints its name, whose tag is a hash of its contents.
load_product_image() {
  local name archive
  name=$(FFDL_BUILD_DIR=$programs "$checkout/deploy/image/build" "$1" "$2" "$dir/images/new") || exit
  archive=$(archive_of "$name")
  if [[ -f $archive ]]; then rm "$dir/images/new"; else mv "$dir/images/new" "$archive"; fi
  import_everywhere "$archive"
  echo "$name"
}

# assemble_busybox ROOTFS APPLET...
assemble_busybox() {
  local rootfs=$1 first=$2 applet
  shift 2
  install -d -m 755 "$rootfs" "$rootfs/bin"
  install -d -m 1777 "$rootfs/tmp"
  install -m 755 "$(static_busybox)" "$rootfs/bin/$first"
  for applet; do [[ $applet == "$first" ]] || ln -s "$first" "$rootfs/bin/$applet"; done
}

static_busybox() { find "$unpacked" -type f -path '*/bin/busybox' -print -quit; }

# Enough of this machine to run scripts, resolve names, and run a conda environment that is mounted into it.
assemble_glibc() {
  local rootfs=$1 name files=() libc
  create_rootfs "$rootfs"
  for name in bash sh awk basename cat chmod cmp cp cut date dd df dirname du echo env false find getent grep gzip \
    head hostname id kill ln ls md5sum mkdir mktemp mv nproc printenv readlink realpath rm rmdir sed seq setpriv \
    sha256sum sleep sort stat tail tar tee test timeout touch tr true truncate uname uniq wc xargs yes; do
    files+=("$(PATH=/usr/bin:/bin type -P "$name")")
    add_file "$rootfs" "${files[-1]}"
  done
  libc=$(ldd /bin/bash | awk '$1 == "libc.so.6" {print $3}')
  for name in "${libc%/*}"/lib{m,mvec,dl,rt,util,pthread,resolv,anl,nss_dns,nss_files,gcc_s}.so.? \
    /usr/lib/locale/C.[uU]*/LC_CTYPE; do
    [[ ! -f $name ]] || add_file "$rootfs" "$name"
  done
  add_libraries "$rootfs" "${files[@]}"
}

pack_test_images() {
  local work=$dir/rootfs applets name
  mapfile -t applets < <("$(static_busybox)" --list)
  assemble_busybox "$work/busybox" busybox "${applets[@]}"
  assemble_busybox "$work/no-shell" true false echo sleep cat cp touch id env
  assemble_glibc "$work/glibc"
  pack_image "$work/busybox" localhost/pause:latest "$(archive_of pause)" "$idle_config" >/dev/null
  for name in busybox no-shell glibc; do
    pack_image "$work/$name" "localhost/$name:1" "$(archive_of "localhost/$name:1")" "$idle_config" >/dev/null
  done
  rm -r "$work"
}
