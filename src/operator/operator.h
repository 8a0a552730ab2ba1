// The operator's life: stand for election, control while leading, and stop cleanly on a signal.
#pragma once

#include <ffdl/job/lifecycle.h>
#include <ffdl/kube.h>

// Returns after SIGTERM or SIGINT, or at once if it cannot listen. Sets config->public_key.
bool operator_run(struct config *config, const struct kube_config *kube_config, const char *listen_address,
                  struct error *error);
