// Where a helper listens if its pod is on the node's network.
#pragma once

#include <ffdl/helper/pod.h>
#include <ffdl/net.h>

// Starts the server on a free block of ports, or on the one that an earlier helper of this pod took.
struct http_server *serve_on_port_block(uv_loop_t *loop, const struct own_pod *pod,
                                        struct http_server_options options, struct error *error);
