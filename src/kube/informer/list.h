// What lists and watches share.
#pragma once

#include <ffdl/kube/informer.h>

#define ACCEPT_METADATA(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"

// The path and selectors, ready for another parameter: it ends with "?" or "&".
char *query_path(const struct kube_query *query);
