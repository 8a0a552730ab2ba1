#include "list.h"
#include "splitter.h"

#include <stdlib.h>

#define PAGE_SIZE 500

struct kube_list {
    struct kube_client *client;
    char *path;
    bool metadata_only;
    struct splitter splitter;
    struct kube_call *call;
    void (*on_done)(void *context, const struct kube_reply *last_reply, const char *resource_version);
    void *context;
};

static void append_parameter(struct buffer *path, const char *name, const char *value) {
    autofree char *encoded = text_url_encode(text_or(value, ""), "");
    if (*encoded)
        buffer_printf(path, "%s=%s&", name, encoded);
}

char *query_path(const struct kube_query *query) {
    struct buffer path = {0};
    autofree char *collection = kube_path(query->resource, query->namespace, NULL);
    buffer_printf(&path, "%s?", collection);
    append_parameter(&path, "labelSelector", query->labels);
    append_parameter(&path, "fieldSelector", query->fields);
    return buffer_take(&path);
}

static void request_page(struct kube_list *list, const char *continue_token);

static bool on_data(void *context, const char *data, size_t length) {
    return splitter_feed(&((struct kube_list *)context)->splitter, data, length);
}

static void on_page(void *context, const struct kube_reply *reply) {
    static const struct kube_reply not_a_list = {
        .reason = "", .message = "the reply is not a whole list", .body = ""};
    struct kube_list *list = context;
    struct span envelope = {list->splitter.envelope.data, list->splitter.envelope.length};
    autofree char *continue_token = span_text(span_at(envelope, "metadata.continue"));
    autofree char *resource_version = span_text(span_at(envelope, "metadata.resourceVersion"));
    // Taken for an empty list, a proxy's login page would say that everything had been deleted.
    if (reply->ok && (!resource_version || list->splitter.depth != 0))
        reply = &not_a_list;
    list->call = NULL;
    if (reply->ok && !text_is_empty(continue_token)) {
        request_page(list, continue_token);
        return;
    }
    list->on_done(list->context, reply, resource_version);
    kube_list_cancel(list);
}

static void request_page(struct kube_list *list, const char *continue_token) {
    autobuffer path = {0};
    buffer_append_text(&path, list->path);
    append_parameter(&path, "continue", continue_token);
    buffer_printf(&path, "limit=%d", PAGE_SIZE);
    splitter_reset(&list->splitter);
    const char *accept = list->metadata_only ? ACCEPT_METADATA("PartialObjectMetadataList") : NULL;
    list->call =
        kube_send(list->client, &(struct kube_request){.path = path.data,
                                                       .accept = accept,
                                                       .timeout = kube_client_timeouts(list->client)->page,
                                                       .on_data = on_data,
                                                       .on_done = on_page,
                                                       .context = list});
}

struct kube_list *kube_list_start(struct kube_client *client, const struct kube_query *query,
                                  void (*on_object)(void *context, struct span object),
                                  void (*on_done)(void *context, const struct kube_reply *last_reply,
                                                  const char *resource_version),
                                  void *context) {
    struct kube_list *list = allocate(sizeof *list);
    *list = (struct kube_list){.client = client,
                               .path = query_path(query),
                               .metadata_only = query->metadata_only,
                               .splitter = {SPLIT_ITEMS, on_object, context},
                               .on_done = on_done,
                               .context = context};
    request_page(list, NULL);
    return list;
}

void kube_list_cancel(struct kube_list *list) {
    if (!list)
        return;
    kube_cancel(list->call);
    splitter_reset(&list->splitter);
    free(list->path);
    free(list);
}
