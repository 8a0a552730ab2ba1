// A workspace.claimName has none of our labels, so no watch shows whether it is bound.
#include <ffdl/operator/reconcile/step.h>
#include <ffdl/operator/watches/lookups.h>

#define LOOKUP_PERIOD SECONDS(15)

struct claim_lookup {
    struct kube_client *kube;
    const struct asker *asker;
    char *name;
    struct wakeup *next_list;
    struct kube_list *list;
    bool found_bound; // by the list that is in flight
    enum binding binding;
};

static void on_claim(void *context, struct span text) {
    struct claim_lookup *lookup = context;
    autojson *object = span_parse(text, NULL);
    CLEANUP(child_clear) struct child claim = {0};
    child_read(&claim, object);
    lookup->found_bound = claim.is_bound;
}

static void on_list_done(void *context, const struct kube_reply *reply, const char *resource_version) {
    (void)resource_version;
    struct claim_lookup *lookup = context;
    lookup->list = NULL;
    if (!reply->ok)
        log_warning("cannot list a claim", "job", lookup->asker->key, "error", reply->message);
    // In doubt the bind pod goes first, which costs only time.
    enum binding binding = lookup->found_bound ? BINDING_DONE : BINDING_PENDING;
    if (binding != lookup->binding)
        work_add(lookup->asker->work);
    lookup->binding = binding;
    if (binding == BINDING_PENDING)
        wakeup_set(lookup->next_list, LOOKUP_PERIOD);
}

static void start_list(void *context) {
    struct claim_lookup *lookup = context;
    autofree char *fields = text_format("metadata.name=%s", lookup->name);
    struct kube_query query = {.resource = &resources[KIND_CLAIM],
                               .namespace = lookup->asker->namespace,
                               .fields = fields,
                               .metadata_only = true};
    lookup->list = kube_list_start(lookup->kube, &query, on_claim, on_list_done, lookup);
}

static void free_lookup(struct claim_lookup *lookup) {
    kube_list_cancel(lookup->list);
    wakeup_free(lookup->next_list);
    free(lookup->name);
    free(lookup);
}

void claims_follow_plan(struct kube_client *kube, struct asker *asker, const struct job *job,
                        const struct plan *plan) {
    const char *name = plan->questions.claim ? job->named_claim : NULL;
    if (asker->claim_lookup && !text_equal(asker->claim_lookup->name, name))
        free_lookup(STEAL(asker->claim_lookup));
    if (asker->claim_lookup || !name)
        return;
    struct claim_lookup *lookup = asker->claim_lookup = allocate(sizeof *lookup);
    *lookup = (struct claim_lookup){kube, asker, text_copy(name)};
    lookup->next_list = wakeup_create(kube_client_loop(kube), start_list, lookup);
    wakeup_set(lookup->next_list, 0);
}

void claims_observe(const struct asker *asker, const struct job *job, struct observed *observed) {
    if (asker->claim_lookup && text_equal(asker->claim_lookup->name, job->named_claim))
        observed->named_claim = asker->claim_lookup->binding;
}
