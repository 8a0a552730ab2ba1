// The ring's calls on the helpers' port. A pod signs each with its own key, and the order has all pods' keys.
#pragma once

#include <ffdl/helper/checkpoints/peers.h>
#include <ffdl/helper/lifecycle.h>
#include <ffdl/helper/pod.h>
#include <ffdl/net.h>

struct peer_link peer_link_open(const struct own_pod *pod); // does no I/O; for one thread at a time
// On the loop. `own_key` is this pod's public one.
void peer_call_serve(struct offers *offers, const struct helper_state *state, const char *own_key,
                     struct http_exchange *exchange);
