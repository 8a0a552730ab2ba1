# shellcheck shell=bash disable=SC2154
# Giving a cluster that the user already has what the local one comes with: the operator and an S3 server.

# Works on a copy of the kubeconfig, so that the user's current context stays as it is.
select_context() {
  [[ -n $load || $context == kind-* ]] || die "give --load COMMAND, to say how images reach the nodes of $context"
  [[ -n $load ]] || command -v kind >/dev/null || die "kind is not on the PATH; add it, or give --load COMMAND"
  kubectl config view --context "$context" --minify --flatten >"$work/kubeconfig"
  export KUBECONFIG=$work/kubeconfig
  kubectl get --raw /readyz --request-timeout=10s >/dev/null || die "the cluster of $context does not answer"
}

# load_image ARCHIVE IMAGE
load_image() {
  say "loading $2"
  if [[ -n $load ]]; then
    sh -c "$load \"\$@\"" sh "$1" "$2"
  else
    kind load image-archive --name "${context#kind-}" "$1"
  fi
}

install_operator() {
  local image
  image=$("$checkout/deploy/image/build" operator "${repository%/}/ffdl-operator" "$work/operator.tar")
  load_image "$work/operator.tar" "$image"
  install_chart --set-string "image.repository=${image%:*},image.tag=${image##*:}" --reset-then-reuse-values
}

create_s3_keys() {
  kubectl -n "$namespace" get secret s3-keys >/dev/null 2>&1 ||
    kubectl -n "$namespace" create secret generic s3-keys --from-literal=AWS_ACCESS_KEY_ID=ffdl-demo \
      --from-file=AWS_SECRET_ACCESS_KEY=<(head -c 30 /dev/urandom | base64 -w0) >/dev/null
}

install_minio() {
  local image minio=$tools_dir/client/bin/minio
  create_rootfs "$work/minio"
  add_file "$work/minio" "$minio" /usr/bin/minio
  add_libraries "$work/minio" "$minio"
  image=$(pack_image "$work/minio" "${repository%/}/ffdl-demo-minio" "$work/minio.tar" '{"User": "65532:65532"}')
  load_image "$work/minio.tar" "$image"
  say "starting MinIO in the namespace $namespace"
  kubectl create namespace "$namespace" --dry-run=client -o yaml | kubectl apply -f - >/dev/null
  create_s3_keys
  sed "s|@IMAGE@|$image|" "$checkout/deploy/local/minio.yaml" | kubectl -n "$namespace" apply -f - >/dev/null
  kubectl -n "$namespace" rollout status deployment/minio --timeout=$((3 * ${FFDL_PATIENCE:-1}))m >/dev/null
}

s3_key() { kubectl -n "$namespace" get secret s3-keys -o "jsonpath={.data.$1}" | base64 -d; }

# Points s5cmd at it, through a free port on loopback.
forward_minio() {
  kubectl -n "$namespace" port-forward --address 127.0.0.1 service/minio :9000 >"$work/forward.log" 2>&1 &
  forwarder=$!
  wait_for "a port forward to MinIO" grep -q '^Forwarding from' "$work/forward.log"
  S3_ENDPOINT_URL=http://$(awk '/^Forwarding from/ {print $3; exit}' "$work/forward.log")
  AWS_ACCESS_KEY_ID=$(s3_key AWS_ACCESS_KEY_ID)
  AWS_SECRET_ACCESS_KEY=$(s3_key AWS_SECRET_ACCESS_KEY)
  export S3_ENDPOINT_URL AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION=us-east-1
  unset AWS_SESSION_TOKEN AWS_PROFILE
}

stop_forwarding() { [[ -z ${forwarder:-} ]] || kill "$forwarder" 2>/dev/null || true; }
