// The calls by which rank 0 leads the other pods' cuts. They go from helper to helper, so that checkpoints
// are stored while the operator is away.
#pragma once

#include <ffdl/helper/checkpoints/watcher.h>
#include <ffdl/helper/lifecycle.h>
#include <ffdl/net.h>

struct cut_calls {
    // The caller sets these.
    uv_loop_t *loop;
    const struct own_pod *pod;
    const struct helper_state *state;
    const struct signer *signer;
    struct watcher *watcher;

    char *roster;
    LIST_OF(struct callee *) callees; // of rank 0
    struct http_exchange *held;       // of the others, until the pod has looked
    int64_t held_serial;
};

void cut_calls_advance(struct cut_calls *calls, bool is_watching);
void cut_calls_serve(struct cut_calls *calls, struct http_exchange *exchange);
