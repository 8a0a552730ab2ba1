// The cluster's nodes, each reduced to what it offers and what it signals. So a heartbeat changes no record.
#include <ffdl/operator/watches/caches.h>
#include <ffdl/operator/watches/nodes.h>

#include <stdlib.h>

#define NEWS_DELAY 100 // changes that come together are told together
#define ASKERS ""      // the one key of the index

static const struct kube_resource resource = {"v1", "nodes", "Node"};

struct node {
    struct node_offer offer;
    struct node_signal signal;
};

struct nodes {
    const struct config *config;
    void (*on_signals)(void *context);
    void *context;
    struct kube_cache *cache;
    struct index askers;
    struct wakeup *news;
    bool has_new_signals;
    // These borrow from the cache's records, and are made again after any change.
    bool is_stale;
    LIST_OF(struct node_offer) offers;
    struct node_signals signals;
};

static void read_node(void *context, void *record, json_object *object) {
    const struct nodes *nodes = context;
    struct node *node = record;
    node_offer_read(&node->offer, nodes->config, object);
    node_signal_read(&node->signal, nodes->config, object);
}

static void clear_node(void *record) {
    struct node *node = record;
    node_offer_clear(&node->offer);
    record_clear(&node_signal_type, &node->signal);
}

static bool nodes_equal(const void *first, const void *second) {
    const struct node *a = first, *b = second;
    return a->offer.cpu == b->offer.cpu && a->offer.memory == b->offer.memory &&
           text_equal(a->offer.gpu_type, b->offer.gpu_type) &&
           text_equal(a->offer.boot_id, b->offer.boot_id) &&
           text_equal(a->offer.resources, b->offer.resources) &&
           record_equal(&node_signal_type, &a->signal, &b->signal);
}

static void on_change(void *context, const void *record) {
    struct nodes *nodes = context;
    const struct node *node = record;
    nodes->is_stale = true;
    nodes->has_new_signals |= node->signal.evidence != NULL;
    if (!wakeup_is_set(nodes->news))
        wakeup_set(nodes->news, NEWS_DELAY);
}

static void tell_news(void *context) {
    struct nodes *nodes = context;
    for (const struct index_entry *asker = index_find(&nodes->askers, ASKERS); asker; asker = asker->next)
        work_add(asker->item);
    if (nodes->has_new_signals)
        nodes->on_signals(nodes->context);
    nodes->has_new_signals = false;
}

static void refresh(struct nodes *nodes) {
    if (!nodes->is_stale)
        return;
    nodes->is_stale = false;
    nodes->offers.count = nodes->signals.count = 0;
    for (const struct node *node = NULL; (node = kube_cache_next(nodes->cache, node));) {
        *LIST_APPEND(nodes->offers) = node->offer;
        if (node->signal.evidence)
            *LIST_APPEND(nodes->signals) = node->signal;
    }
    sort_and_weigh_signals(&nodes->signals, nodes->offers.items, nodes->offers.count);
}

struct node_signals nodes_signals(struct nodes *nodes) {
    refresh(nodes);
    return nodes->signals;
}

struct listing nodes_listing(const struct nodes *nodes) {
    return cache_listing(nodes->cache);
}

size_t nodes_count(const struct nodes *nodes) {
    return kube_cache_count(nodes->cache);
}

void nodes_follow_plan(struct nodes *nodes, struct asker *asker, const struct plan *plan) {
    index_remove(&nodes->askers, &asker->wants_nodes);
    if (plan->questions.nodes)
        index_add(&nodes->askers, ASKERS, &asker->wants_nodes, asker->work);
}

void nodes_observe(struct nodes *nodes, const struct asker *asker, struct observed *observed) {
    observed->node_signals = nodes_signals(nodes);
    observed->node_listing = nodes_listing(nodes);
    observed->nodes.items = nodes->offers.items;
    observed->nodes.count = nodes->offers.count;
    const struct index_entry *first = index_find(&nodes->askers, ASKERS);
    observed->others_lack_nodes = first && (first != &asker->wants_nodes || first->next);
}

struct nodes *nodes_start(struct kube_client *kube, const struct config *config,
                          void (*on_signals)(void *context), void *context) {
    static const char *const unread[] = {"metadata.annotations", "status.images",    "status.volumesAttached",
                                         "status.capacity",      "status.addresses", NULL};
    struct nodes *nodes = allocate(sizeof *nodes);
    *nodes = (struct nodes){config, on_signals, context};
    nodes->news = wakeup_create(kube_client_loop(kube), tell_news, nodes);
    struct kube_cache_options options = {
        .query = {&resource, .may_be_forbidden = true},
        .watch_period = watch_period(config),
        .type = {unread, sizeof(struct node), read_node, clear_node, .equal = nodes_equal},
        .on_change = on_change,
        .context = nodes};
    nodes->cache = kube_cache_start(kube, &options);
    return nodes;
}

void nodes_stop(struct nodes *nodes) {
    kube_cache_free(nodes->cache);
    wakeup_free(nodes->news);
    free(nodes->offers.items);
    free(nodes->signals.items);
    free(nodes);
}
