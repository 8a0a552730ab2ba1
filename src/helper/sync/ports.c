#include "ports.h"

#include <netinet/in.h>
#include <string.h>

// A port that only closed connections still hold is free, as it is to the servers that will use it.
static bool is_free(int port) {
    autoclose int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return bind(probe, (struct sockaddr *)&any, sizeof any) == 0;
}

static bool is_block_free(int block) {
    for (int port = block; port < block + PORT_BLOCK_SIZE; port++)
        if (!is_free(port))
            return false;
    return true;
}

// Listening on a block's first port is what keeps other helpers off the rest.
static struct http_server *serve_on(uv_loop_t *loop, struct http_server_options options, int64_t block,
                                    struct error *error) {
    const char *colon = strrchr(options.address, ':');
    autofree char *address =
        text_format("%.*s:%d", colon ? (int)(colon - options.address) : 0, options.address, (int)block);
    options.address = address;
    return http_server_start(loop, &options, error);
}

struct http_server *serve_on_port_block(uv_loop_t *loop, const struct own_pod *pod,
                                        struct http_server_options options, struct error *error) {
    // The operator and the peers keep calling the block that they first found.
    autofree char *path = text_format("%s/port-block", pod->state_dir);
    autobuffer saved = {0};
    int64_t taken = 0;
    if (file_read(&saved, path, KIB, error) && text_to_integer(saved.data, &taken))
        return serve_on(loop, options, taken, error);

    int first = first_port_block(pod->uid), end = first + PORT_BLOCK_CHOICES * PORT_BLOCK_SIZE;
    for (int block = first; block < end; block += PORT_BLOCK_SIZE) {
        struct http_server *server = is_block_free(block) ? serve_on(loop, options, block, error) : NULL;
        if (!server)
            continue;
        autofree char *text = text_format("%d", block);
        if (file_replace(path, text, strlen(text), 0600, error))
            return server;
        http_server_close(server);
        return NULL;
    }
    error_set(error,
              "with hostNetwork this pod needs %d free ports in a row from %d to %d, and its node has none; "
              "delete the pod, and the next one tries others",
              PORT_BLOCK_SIZE, first, end - 1);
    return NULL;
}
