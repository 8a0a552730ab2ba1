// One run of a kubeconfig's credential plugin.
#pragma once

#include <ffdl/kube/client.h>

struct plugin_run;

// `status` is that of the ExecCredential which it printed; or NULL, and `failure` says why.
typedef void plugin_callback(void *context, json_object *status, const char *failure);

struct plugin_run *plugin_start(uv_loop_t *loop, const struct kube_config *config, plugin_callback *on_done,
                                void *context);
void plugin_cancel(struct plugin_run *run); // takes NULL
