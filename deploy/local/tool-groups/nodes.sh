# All that the local cluster runs.
tiers=(nodes slow)
debs=(openssl curl jq iproute2 iptables nftables conntrack procps socat skopeo libseccomp2)
# Installing these would conflict with Docker's packages, start a service or replace the user's busybox.
unpacked=(containerd runc containernetworking-plugins busybox-static)
conda=("${clients[@]}" "${servers[@]}" coredns)
