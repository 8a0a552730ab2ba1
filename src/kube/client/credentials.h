// The token and certificate to send now.
#pragma once

#include <ffdl/kube/client.h>

struct credentials {
    uv_loop_t *loop;
    const struct kube_config *config;
    void (*on_renewed)(void *context, const char *failure);
    void *context;

    char *token;
    char *certificate_pem;
    char *key_pem;
    int64_t edition;   // goes up each time that they are fetched
    int64_t usable_to; // by the monotonic clock
    struct plugin_run *plugin;
};

// If it returns false, on_renewed follows.
bool credentials_are_ready(struct credentials *credentials);
// The server has refused that edition. Returns whether there may be a better one.
bool credentials_refused(struct credentials *credentials, int64_t edition);
void credentials_clear(struct credentials *credentials);
