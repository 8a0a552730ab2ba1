// Runs `ffdl-helper export read` in a container, through `kubectl exec`, and passes its stream to a sink.
#pragma once

#include <ffdl/export.h>
#include <ffdl/plugin/cluster.h>

struct remote_read;

// The sink is called from the loop, and must outlive the read.
struct remote_read *remote_read_start(struct cluster *cluster, const char *pod,
                                      const struct export_request *request, const struct export_sink *sink);
bool remote_read_is_over(const struct remote_read *read);
bool remote_read_succeeded(const struct remote_read *read, struct error *error);
void remote_read_free(struct remote_read *read); // stops it; takes NULL

// All of the above, waiting for the end.
bool remote_read(struct cluster *cluster, const char *pod, const struct export_request *request,
                 const struct export_sink *sink, struct error *error);
