// A Kubernetes client on a libuv loop. Times are in milliseconds.
// Callbacks never run inside the call that arranges them, and none follows a cancel or a free.
#pragma once

#include <ffdl/base.h>
#include <ffdl/net.h>

// ---- Where the API server is, and who we are

struct kube_config {
    char *server; // with no trailing slash
    char *namespace;
    char *ca_pem;
    char *server_name;
    bool insecure;
    char *proxy;

    char *certificate_pem;
    char *key_pem;
    char *token;
    char *token_file;     // read again as it rotates
    struct texts headers; // for impersonation
    // A credential plugin.
    struct texts exec_command;
    struct texts exec_environment; // "NAME=value"
    char *exec_info;               // JSON: the ExecCredential that it is given
    char *exec_hint;
};

// Takes the first of: `path`, the files in $KUBECONFIG, ~/.kube/config, and the pod's service account.
// `path` and `context` may be NULL. Clear the config even after a failure.
bool kube_config_load(struct kube_config *empty_config, const char *path, const char *context,
                      struct error *error);
void kube_config_clear(struct kube_config *config);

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
    bool skips_queue;         // for streams and leases, which neither wait for a place nor take one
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

// ---- Lists, page by page and object by object

struct kube_query {
    const struct kube_resource *resource;
    const char *namespace; // NULL: all
    const char *labels;    // selectors
    const char *fields;
    bool metadata_only;
};

struct kube_list;

// A list whose pages expire fails with 410. The list is freed once on_done returns.
struct kube_list *kube_list_start(struct kube_client *client, const struct kube_query *query,
                                  void (*on_object)(void *context, struct span object),
                                  void (*on_done)(void *context, const struct kube_reply *last_reply,
                                                  const char *resource_version),
                                  void *context);
void kube_list_cancel(struct kube_list *list); // takes NULL; not from its own callbacks

// ---- Watches: a list and then its changes, started again after every failure until it is stopped

struct kube_watch;

// None of these may stop the watch.
struct kube_watch_handler {
    void (*on_list_start)(void *context); // forget the objects of a list that did not end
    void (*on_listed)(void *context, struct span object);
    void (*on_list_end)(void *context, const char *resource_version);
    void (*on_change)(void *context, struct span object, bool is_deleted); // as from span_from
};

// Each request lasts one to one and a half `period`s, which bounds how long a dead connection goes unseen.
struct kube_watch *kube_watch_start(struct kube_client *client, const struct kube_query *query,
                                    int64_t period, const struct kube_watch_handler *handler, void *context);
void kube_watch_stop(struct kube_watch *watch);

// The last failure, until it is over.
struct kube_trouble {
    const char *message; // NULL if there is none
    int status;
};

struct kube_trouble kube_watch_trouble(const struct kube_watch *watch);

// ---- An index: many items under each key. Zero is an empty index.

struct index {
    struct index_bucket *buckets;
};

struct index_entry {
    void *item;
    struct index_entry *next; // under the same key
    struct index_entry *prev;
    struct index_bucket *bucket;
};

void index_add(struct index *index, const char *key, struct index_entry *entry, void *item);
void index_remove(struct index *index, struct index_entry *entry); // harmless if it was never added
const struct index_entry *index_find(const struct index *index, const char *key);

// ---- Caches: a watch, kept as small structs. A record lives until control returns to the loop.

struct kube_cache;

struct kube_cache_options {
    struct kube_query query;
    int64_t watch_period;
    // As for span_parse. With metadata.resourceVersion among them, a change to them alone is passed over.
    const char *const *unread;
    size_t record_size;
    void (*read)(void *context, void *empty_record, json_object *object);
    void (*clear)(void *record);
    const char *(*owner)(const void *record); // such as a UID; or NULL
    // For a record that has come, and for one that is going; a change is both. A new list shows all its
    // changes in one turn of the loop, so only take note here, and read the cache later.
    void (*on_change)(void *context, const void *record);
    void (*on_synced)(void *context);
    void *context;
};

struct kube_cache *kube_cache_start(struct kube_client *client, const struct kube_cache_options *options);
void kube_cache_free(struct kube_cache *cache);
bool kube_cache_is_synced(const struct kube_cache *cache);
struct kube_trouble kube_cache_trouble(const struct kube_cache *cache);
size_t kube_cache_count(const struct kube_cache *cache);
const void *kube_cache_get(const struct kube_cache *cache, const char *namespace, const char *name);
const struct index_entry *kube_cache_owned_by(const struct kube_cache *cache, const char *namespace,
                                              const char *owner);
// Takes the object with which the server answered a write, and never shows an older one again.
void kube_cache_note_write(struct kube_cache *cache, const struct kube_reply *reply);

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
