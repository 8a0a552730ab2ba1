// A workspace.claimName has none of our labels, so no watch shows whether it is bound.
#include <ffdl/operator/controller.h>

#define LOOKUP_PERIOD SECONDS(15)

struct claim_lookup {
    struct task *task;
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
        log_warning("cannot list a claim", "job", lookup->task->key, "error", reply->message);
    // In doubt the bind pod goes first, which costs only time.
    enum binding binding = lookup->found_bound ? BINDING_DONE : BINDING_PENDING;
    if (binding != lookup->binding)
        work_add(lookup->task->work);
    lookup->binding = binding;
    if (binding == BINDING_PENDING)
        wakeup_set(lookup->next_list, LOOKUP_PERIOD);
}

static void start_list(void *context) {
    struct claim_lookup *lookup = context;
    autofree char *fields = text_format("metadata.name=%s", lookup->name);
    struct kube_query query = {.resource = &resources[KIND_CLAIM],
                               .namespace = lookup->task->namespace,
                               .fields = fields,
                               .metadata_only = true};
    lookup->list = kube_list_start(task_services(lookup->task)->kube, &query, on_claim, on_list_done, lookup);
}

static void free_lookup(struct claim_lookup *lookup) {
    kube_list_cancel(lookup->list);
    wakeup_free(lookup->next_list);
    free(lookup->name);
    free(lookup);
}

void claims_follow_plan(struct task *task, const struct job *job, const struct plan *plan) {
    const char *name = plan_has_action(plan, LIST_CLAIM) ? job->named_claim : NULL;
    if (task->claim_lookup && !text_equal(task->claim_lookup->name, name))
        free_lookup(STEAL(task->claim_lookup));
    if (task->claim_lookup || !name)
        return;
    struct claim_lookup *lookup = task->claim_lookup = allocate(sizeof *lookup);
    *lookup = (struct claim_lookup){.task = task, .name = text_copy(name)};
    lookup->next_list = wakeup_create(task_services(task)->loop, start_list, lookup);
    wakeup_set(lookup->next_list, 0);
}

void claims_report(const struct task *task, const struct job *job, struct observed *observed) {
    if (task->claim_lookup && text_equal(task->claim_lookup->name, job->named_claim))
        observed->named_claim = task->claim_lookup->binding;
}
