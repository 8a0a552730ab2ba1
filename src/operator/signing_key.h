// The signing key in its Secret. Pods outlive operators and trust only this key, so it is never overwritten.
#pragma once

#include <ffdl/operator/controller.h>
#include <ffdl/operator/requests.h>
#include <ffdl/protocol/signature.h>

struct key_keeper {
    struct services *services;
    // services->signer is set by then. `is_new`: no pod that exists can know the key.
    void (*on_ready)(void *context, bool is_new);
    void *context;

    char *key; // kept from term to term, to put back a Secret that someone has deleted
    bool is_new;
    struct kube_call *call;
    struct wakeup *retry;
    char *trouble;
};

void key_keeper_fetch(struct key_keeper *keeper); // tries until it succeeds or is cancelled
void key_keeper_cancel(struct key_keeper *keeper);
void key_keeper_clear(struct key_keeper *keeper);
