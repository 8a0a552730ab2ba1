// A Kubernetes client on a libuv loop: what a controller needs, with the headers of the folders below. Times
// are in milliseconds. Callbacks never run inside the call that arranges them, and none follows a cancel or a
// free.
#pragma once

#include <ffdl/kube/informer.h>

// ---- A work queue. A piece of work is queued at most once, and is never run twice at a time.

struct work_queue;
struct work;

struct work_queue_options {
    size_t parallel_limit; // of work that has been run and has not finished
    struct rate rate;      // at which each piece may run
    int64_t first_retry;
    int64_t longest_retry;
    void (*run)(void *context); // leads to work_finish or work_free, at once or later
};

struct work_queue *work_queue_create(uv_loop_t *loop, const struct work_queue_options *options);
void work_queue_free(struct work_queue *queue); // free its work first
size_t work_queue_depth(const struct work_queue *queue);

struct work *work_create(struct work_queue *queue, void *context);
void work_free(struct work *work);
void work_add(struct work *work);                      // while it runs: once more afterwards
void work_hurry(struct work *work);                    // if it is queued, it runs next
void work_add_after(struct work *work, int64_t delay); // the earliest holds, until the work next runs
void work_finish(struct work *work, bool succeeded);   // a failure is run again, after a back-off

// ---- Events

struct kube_event {
    const struct kube_resource *resource; // of the object that it is about
    const char *namespace;
    const char *name;
    const char *uid;
    bool is_warning;
    const char *reason;
    const char *message;
    const char *component; // who says so
};

// Best effort. `*bucket`, kept with the object and at first 0, allows 25 at once and then one a minute.
void kube_event_send(struct kube_client *client, const struct kube_event *event, int64_t *bucket);

// ---- Leader election on a Lease

struct elector;

struct elector_options {
    const char *namespace; // these three must outlive the elector
    const char *name;
    const char *identity;
    int64_t lease_duration;
    int64_t renew_deadline;
    int64_t retry_period;
    void (*on_elected)(void *context);
    void (*on_deposed)(void *context); // it then stands again
    void *context;
};

struct elector *elector_start(struct kube_client *client, const struct elector_options *options);
// By the clock, so it is false in a process that has been frozen, even before on_deposed has run.
bool elector_leads(const struct elector *elector);
const char *elector_trouble(const struct elector *elector); // why the Lease cannot be used; or NULL
// Gives up the Lease if we hold it, waiting at most 2 s. Only on_released is called from then on.
void elector_release(struct elector *elector, void (*on_released)(void *context));
void elector_free(struct elector *elector);
