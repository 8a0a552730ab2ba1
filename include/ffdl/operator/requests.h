// Sends a status, or a plan's request, to the API server.
#pragma once

#include <ffdl/operator/reconcile/step.h>

#define OPERATOR_NAME "ffdl-operator" // in its Events; also of its Lease and its Secret

// The server would otherwise drop a field that it does not know: a typing error in a template, or a part of
// the status that an outdated CRD lacks.
#define STRICT "?fieldValidation=Strict"

struct sender {
    struct kube_client *kube;
    const char *namespace;
    void (*on_done)(void *context, const struct kube_reply *reply);
    void *context;
};

// With the resourceVersion of `owner`. Takes `status`.
struct kube_call *send_status(struct sender sender, const struct kube_resource *resource,
                              const struct object_meta *owner, json_object *status);
// Only a create needs the job, and only that of a Workload its priority.
struct kube_call *send_request(struct sender sender, const struct request *request,
                               const struct config *config, const struct job *job, struct priority priority);
const char *verb_method(enum verb verb);
// At the level debug. `key` is "job" or "sweep", and `name` is that of the object that was written.
void log_reply(const char *key, const char *namespace, const char *owner, const char *method,
               const char *kind, const char *name, const struct kube_reply *reply);
