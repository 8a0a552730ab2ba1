// The sources of a kube_config.
#pragma once

#include <ffdl/kube/config.h>

// Adds a file's entries to `merged`, an object that starts empty. The first file to name something wins.
// Paths in the entries are made absolute, from `folder`.
bool kubeconfig_merge(json_object *merged, json_object *file, const char *folder, struct error *error);
bool kubeconfig_select(struct kube_config *empty_config, json_object *merged, const char *context,
                       struct error *error);
bool service_account_read(struct kube_config *empty_config, const char *folder, struct error *error);
