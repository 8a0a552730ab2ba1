# The compiler and libraries.
tiers=(lint unit fuzz api nodes slow)
debs=(gcc libc6-dev binutils cmake ninja-build pkg-config jq ca-certificates libcurl4-openssl-dev libjson-c-dev
  libyaml-dev libuv1-dev libssl-dev libhttp-parser-dev uthash-dev libarchive-dev libexpat1-dev libpcre2-dev
  zlib1g-dev liblzma-dev libzstd-dev libbz2-dev liblz4-dev libacl1-dev nettle-dev libisal-dev git libcmocka-dev lld)
