# A registry for the tests to push to. It is only unpacked, since installing it would start a service.
tiers=(slow)
unpacked=(docker-registry)
