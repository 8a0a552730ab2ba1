// The ports of a pod on its node's network.
#include <ffdl/protocol/order.h>

#include <stdlib.h>
#include <string.h>

#define BLOCKS ((LAST_HOST_PORT + 1 - FIRST_HOST_PORT) / PORT_BLOCK_SIZE)

int first_port_block(const char *pod_uid) {
    char digest[SHA256_HEX_SIZE];
    const char *uid = text_or(pod_uid, "");
    sha256_hex(digest, uid, strlen(uid));
    digest[7] = '\0';
    int block = (int)strtol(digest, NULL, 16) % (BLOCKS - PORT_BLOCK_CHOICES + 1);
    return FIRST_HOST_PORT + block * PORT_BLOCK_SIZE;
}

int peer_port(const struct peer *peer, enum block_port which, int usual) {
    bool has_block = peer->port_block >= FIRST_HOST_PORT && peer->port_block <= LAST_HOST_PORT;
    return has_block ? (int)peer->port_block + (int)which : usual;
}
