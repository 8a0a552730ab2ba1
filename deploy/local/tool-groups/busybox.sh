# The shell of small images. Installing it would replace the user's own.
tiers=(api)
unpacked=(busybox-static)
