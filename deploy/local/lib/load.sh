# shellcheck shell=bash disable=SC2154
# `cluster load`. skopeo checks each image and rewrites it in the one form that nodes read: an archive for each name,
# as `docker save` writes it, with plain layers. Nothing reaches a node until all of the images have passed.

refuse() { die "cannot load $given: $*"; }

# add_image SOURCE NAME
add_image() {
  local output platform name
  output=$(skopeo --insecure-policy --tmpdir "$work" copy --quiet "$1" "docker-archive:$work/new:$2" 2>&1) ||
    refuse "skopeo could not copy it as '$2': ${output#*msg=}"
  platform=$(skopeo inspect --config "docker-archive:$work/new" | jq -r '"\(.os)/\(.architecture)"')
  [[ $platform == "linux/$(architecture)" ]] ||
    refuse "$2 is for $platform; build or save it with --platform linux/$(architecture)"
  # In full, so that an image replaces one whose name was spelled another way.
  name=$(tar -xOf "$work/new" manifest.json | jq -r '.[0].RepoTags[0]')
  mv "$work/new" "$work/checked/$(basename "$(archive_of "$name")")"
  echo "$name" >>"$work/names"
}

# Both print a line for each name of each image, or for an image that has none: its position, and the name.
names_in_docker_archive() {
  jq -r 'to_entries[] | "\(.key) \(.value.RepoTags // [] | if length > 0 then .[] else "" end)"' \
    "$work/contents/manifest.json"
}

# ref.name may be a whole name, as in a release, or only a tag.
names_in_oci_archive() {
  jq -r '.manifests | to_entries[] | "\(.key) \(.value.annotations | .["io.containerd.image.name"]
    // (.["org.opencontainers.image.ref.name"] | strings | select(test("[/:]"))) // "")"' "$work/contents/index.json"
}

# Packed again, since skopeo does not read every compression that tar does.
add_from_docker_archive() {
  [[ -f $work/plain ]] || tar -C "$work/contents" -cf "$work/plain" .
  add_image "docker-archive:$work/plain:@$1" "$2"
}

# skopeo picks from an index by ref.name, which may be missing or repeated, so it is shown one image at a time.
add_from_oci_archive() {
  [[ -f $work/index.json ]] || mv "$work/contents/index.json" "$work"
  jq --argjson position "$1" '.manifests |= [.[$position]]' "$work/index.json" >"$work/contents/index.json"
  add_image "oci:$work/contents" "$2"
}

# add_archive [NAME]
add_archive() {
  local problem format images position name
  rm -rf "$work"/{contents,plain,index.json}
  mkdir "$work/contents"
  problem=$(tar -C "$work/contents" --force-local -xf "$given" 2>&1) ||
    refuse "${problem%%$'\n'*}. Give a whole OCI archive, or what \`docker save\` writes"
  if [[ -f $work/contents/manifest.json ]]; then
    format=docker
  elif [[ -f $work/contents/index.json ]]; then
    format=oci
  else
    refuse "it has neither manifest.json nor index.json; for an image of plain files, unpack them and use: load NAME FOLDER"
  fi
  images=$("names_in_${format}_archive" 2>/dev/null) || images=
  [[ -n $images ]] || refuse "it lists no image"
  if (($#)); then
    [[ ${images##*$'\n'} == "0 "* ]] || refuse "it holds several images, which cannot all be $1; leave the name out"
    images="0 $1"
  fi
  while read -r position name; do
    [[ -n $name ]] || refuse "an image in it has no name; save it by its name, or use: load NAME ARCHIVE"
    "add_from_${format}_archive" "$position" "$name"
  done <<<"$images"
}

add_folder() {
  local name
  name=$(pack_image "$given" "$1" "$work/folder" "$idle_config")
  add_image "docker-archive:$work/folder" "$name"
}

# add [NAME]
add() {
  if [[ -f $given ]]; then
    add_archive "$@"
  elif [[ ! -d $given ]]; then
    refuse "it is neither a file nor a folder. No registry is reached, so first save the image to a file"
  elif [[ -f $given/oci-layout ]]; then
    refuse "it is an OCI layout; pack it with tar, and load that archive"
  elif (($#)); then
    add_folder "$1"
  else
    refuse "a folder needs a name: load NAME FOLDER"
  fi
}

# load ARCHIVE... | load NAME ARCHIVE | load NAME FOLDER
load() (
  (($#)) || die "load takes archives, or an image's name and an archive or a folder"
  work=$(mktemp -d "$dir/load.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  mkdir "$work/checked"
  if [[ $# == 2 && ! -f $1 ]]; then
    given=$2
    [[ $1 != *.@(tar|tar.*|tgz) ]] || die "cannot load $1: there is no such file"
    add "$1"
  else
    for given; do add; done
  fi
  for archive in "$work"/checked/*; do
    mv "$archive" "$dir/images"
    archive=$dir/images/${archive##*/}
    (import_everywhere "$archive") || { rm "$archive" && exit 1; }
  done
  cat "$work/names"
)
