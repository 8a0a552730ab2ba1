// Requests to the API server, with credentials that are kept fresh.
#pragma once

#include <ffdl/kube/config.h>
#include <ffdl/net.h>

// ---- Resources

struct kube_resource {
    const char *api_version; // "v1", "apps/v1"
    const char *plural;
    const char *kind;
};

// With no namespace: of the whole cluster. With no name: the collection.
RETURNS_MEMORY char *kube_path(const struct kube_resource *resource, const char *namespace, const char *name);

// ---- Requests

struct kube_client;
struct kube_call;

struct kube_reply {
    int status;          // 0 if the server gave no whole answer
    bool ok;             // 2xx
    const char *reason;  // of a Status: "AlreadyExists"; never NULL
    const char *message; // why it is not ok; never NULL
    const char *body;
    size_t length;
};

#define KUBE_NO_TIMEOUT (-1)
#define KUBE_JSON_PATCH "application/json-patch+json"
#define KUBE_MERGE_PATCH "application/merge-patch+json"

// Copied by kube_send.
struct kube_request {
    const char *method; // NULL: GET
    const char *path;   // with its query
    json_object *body;
    const char *content_type; // NULL: JSON
    const char *accept;       // NULL: JSON
    int64_t timeout;          // of each try; 0: the client's
    bool skips_queue;         // for streams and leases, which neither wait for a slot nor take one
    bool is_watch;            // a stream, as in http_request
    bool (*on_data)(void *context, const char *data, size_t length); // as in http_request
    void (*on_done)(void *context, const struct kube_reply *reply);
    void *context;
};

struct kube_timeouts {
    int64_t connect;
    int64_t request;
    int64_t page; // of a list
};

// The config must outlive the client.
struct kube_client *kube_client_create(uv_loop_t *loop, const struct kube_config *config);
void kube_client_close(struct kube_client *client); // drops its calls; stop watches and lists first
uv_loop_t *kube_client_loop(const struct kube_client *client);
struct kube_timeouts *kube_client_timeouts(struct kube_client *client); // for its owner to change
// Each queued write asks just before it is sent, and fails if the answer is no.
void kube_client_guard_writes(struct kube_client *client, bool (*may_write)(void *context), void *context);

// Tries again after a 401 with new credentials, and up to ten times when the server asks with Retry-After.
struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request);
void kube_cancel(struct kube_call *call);                     // takes NULL; safe inside any callback
json_object *kube_reply_json(const struct kube_reply *reply); // less managedFields; NULL if it is not JSON

struct kube_request_count {
    const char *verb; // the method, or WATCH
    int status;
    int64_t count;
};

struct kube_request_counts {
    struct kube_request_count *items;
    size_t count;
};

const struct kube_request_counts *kube_client_counts(const struct kube_client *client);

// ---- JSON text, looked into without building a tree. In json-c a pod takes twenty times its text.

struct span {
    const char *data; // NULL: there is none
    size_t length;
};

struct span span_at(struct span object, const char *path); // a path as for json_at
// The value and all that follows it, which spares reading to its end. span_at can look into that.
struct span span_from(struct span object, const char *path);
char *span_text(struct span string); // NULL if it is not a string
// Leaves out metadata.managedFields, and the paths in `unread`, which ends with NULL and may be NULL.
json_object *span_parse(struct span object, const char *const *unread);
// The same as text, of an object that other text may follow. Gives where that begins; NULL if it is broken.
const char *span_trim(struct buffer *empty_copy, struct span object, const char *const *unread);
