// The API request for a status, and for each action that writes.
#pragma once

#include <ffdl/operator/controller.h>

// An action that no longer points into the caches.
struct write {
    enum action_kind kind;
    char *name; // of the target or the group; of a created object, once it is sent
    char *uid;
    json_object *patch;
};

bool action_creates(enum action_kind kind);
bool action_patches_pod(enum action_kind kind);
bool action_deletes(enum action_kind kind);
enum kind action_resource(enum action_kind kind);

typedef void reply_callback(void *context, const struct kube_reply *reply);

struct kube_call *send_status(const struct task *task, const struct job *job, const struct job_status *status,
                              reply_callback *on_done, void *context);
// Only a create needs the job.
struct kube_call *send_write(const struct task *task, const struct job *job, struct write *write,
                             reply_callback *on_done, void *context);
