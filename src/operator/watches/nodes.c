// One list of nodes serves every job that cannot be scheduled.
#include <ffdl/operator/watches/lookups.h>

#include <stdlib.h>

#define SURVEY_PERIOD SECONDS(15)
#define PERIOD_WHEN_FORBIDDEN SECONDS(300)
#define ASKERS "" // the one key of the index

static const struct kube_resource nodes = {"v1", "nodes", "Node"};

struct offers {
    struct node_offer *items;
    size_t count;
};

struct node_survey {
    struct kube_client *kube;
    const struct config *config;
    struct index askers;
    struct wakeup *next_list;
    struct kube_list *list;
    struct offers known;
    struct offers listed;
};

static void free_offers(struct offers *offers) {
    FOR_EACH (offer, *offers)
        node_offer_clear(offer);
    free(offers->items);
    *offers = (struct offers){0};
}

static bool offers_equal(const struct offers *a, const struct offers *b) {
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++) {
        const struct node_offer *one = &a->items[i];
        const struct node_offer *other = &b->items[i];
        equal = text_equal(one->name, other->name) && one->cpu == other->cpu &&
                one->memory == other->memory && text_equal(one->gpu_type, other->gpu_type) &&
                text_equal(one->resources, other->resources);
    }
    return equal;
}

static void on_node(void *context, struct span text) {
    static const char *const unread[] = {"metadata.annotations", "status.images", "status.conditions",
                                         "status.nodeInfo", NULL};
    struct node_survey *survey = context;
    autojson *node = span_parse(text, unread);
    if (node)
        node_offer_read(LIST_APPEND(survey->listed), survey->config, node);
}

static void on_list_done(void *context, const struct kube_reply *reply, const char *resource_version) {
    (void)resource_version;
    struct node_survey *survey = context;
    survey->list = NULL;
    if (!reply->ok)
        log_info("cannot list nodes, so messages about placement say less", "error", reply->message);
    if (reply->ok && !offers_equal(&survey->known, &survey->listed)) {
        free_offers(&survey->known);
        survey->known = survey->listed;
        survey->listed = (struct offers){0};
        for (const struct index_entry *asker = index_find(&survey->askers, ASKERS); asker;
             asker = asker->next)
            work_add(asker->item);
    }
    free_offers(&survey->listed);
    wakeup_set(survey->next_list, reply->status == 403 ? PERIOD_WHEN_FORBIDDEN : SURVEY_PERIOD);
}

static void start_list(void *context) {
    struct node_survey *survey = context;
    if (index_find(&survey->askers, ASKERS))
        survey->list =
            kube_list_start(survey->kube, &(struct kube_query){&nodes}, on_node, on_list_done, survey);
    else
        free_offers(&survey->known);
}

void nodes_follow_plan(struct node_survey *survey, struct asker *asker, const struct plan *plan) {
    index_remove(&survey->askers, &asker->wants_nodes);
    if (!plan->questions.nodes)
        return;
    index_add(&survey->askers, ASKERS, &asker->wants_nodes, asker->work);
    if (!survey->list && !wakeup_is_set(survey->next_list))
        wakeup_set(survey->next_list, 0);
}

void nodes_observe(const struct node_survey *survey, const struct asker *asker, struct observed *observed) {
    observed->nodes.items = survey->known.items;
    observed->nodes.count = survey->known.count;
    const struct index_entry *first = index_find(&survey->askers, ASKERS);
    observed->others_lack_nodes = first && (first != &asker->wants_nodes || first->next);
}

struct node_survey *node_survey_create(struct kube_client *kube, const struct config *config) {
    struct node_survey *survey = allocate(sizeof *survey);
    *survey = (struct node_survey){kube, config};
    survey->next_list = wakeup_create(kube_client_loop(kube), start_list, survey);
    return survey;
}

void node_survey_free(struct node_survey *survey) {
    kube_list_cancel(survey->list);
    wakeup_free(survey->next_list);
    free_offers(&survey->known);
    free_offers(&survey->listed);
    free(survey);
}
