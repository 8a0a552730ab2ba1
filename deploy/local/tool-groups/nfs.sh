# An NFS server that runs as a process, and the mount helper of the kernel's client.
debs=(libacl1 libcap2 libdbus-1-3 libgssapi-krb5-2 libtirpc3)
# Installing these would start a server, and rpcbind, on the machine's own network.
unpacked=(nfs-ganesha nfs-ganesha-vfs nfs-common libnfsidmap1 libntirpc4.3 liburcu8 libwbclient0)
