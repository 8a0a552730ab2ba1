// The links of one job. Each keeps its memory for as long as its pod exists or its attempt lasts.
#include <ffdl/operator/controller.h>
#include <ffdl/operator/sync.h>

// The share of a second that one job's status, or one pod's report, may take for progress alone. Past 200
// jobs or 400 pods, progress is passed on less often, so that its cost to us and to etcd stays the same.
#define TURN_OF_A_JOB 50
#define TURN_OF_A_POD 25
#define LONGEST_PROGRESS_DELAY SECONDS(50)

struct links {
    struct link_owner owner;
    struct pod_link *by_uid;
};

static struct pod_link *find_link(const struct task *task, const char *pod_uid) {
    struct pod_link *link = NULL;
    if (task->links && pod_uid)
        HASH_FIND_STR(task->links->by_uid, pod_uid, link);
    return link;
}

const struct sync_state *links_get(const struct task *task, const struct pod *pod) {
    static const struct sync_state never_called;
    const struct pod_link *link = find_link(task, pod->meta.uid);
    return link ? &link->sync : &never_called;
}

int64_t links_progress_delay(const struct controller *controller) {
    int64_t round = GREATER(controller->linked_jobs * TURN_OF_A_JOB, controller->linked_pods * TURN_OF_A_POD);
    return LESSER(GREATER(round - STATUS_PROGRESS_INTERVAL, 0), LONGEST_PROGRESS_DELAY);
}

static bool may_call(void *task) {
    struct services *services = task_services(task);
    bool leads = elector_leads(services->elector);
    services->sync_call_count += leads;
    return leads;
}

static void on_news(void *context) {
    struct task *task = context;
    work_add(task->work);
}

static struct links *create_links(struct task *task) {
    const struct services *services = task_services(task);
    struct links *links = allocate(sizeof *links);
    links->owner = (struct link_owner){
        services->loop, services->signer, SYNC_PORT, may_call, on_news, task, &services->config->timeouts};
    task->scope->controller->linked_jobs++;
    return links;
}

void links_direct(struct task *task, const struct callee *callees, size_t count, const struct order *order,
                  int64_t ask_after) {
    if (!task->links && count == 0)
        return;
    if (!task->links)
        task->links = create_links(task);
    struct link_owner *owner = &task->links->owner;
    bool order_is_new = !record_equal(&order_type, &owner->order, order);
    if (order_is_new) {
        record_clear(&order_type, &owner->order);
        record_copy(&order_type, &owner->order, order);
    }
    owner->ask_after = ask_after;
    owner->progress_delay = links_progress_delay(task->scope->controller);
    for (size_t i = 0; i < count; i++) {
        struct pod_link *link = find_link(task, callees[i].uid);
        if (!link) {
            link = link_create(owner, callees[i].uid, callees[i].port_block);
            HASH_ADD_STR(task->links->by_uid, pod_uid, link);
            task->scope->controller->linked_pods++;
        }
        link->is_marked = true;
        link_direct(link, callees[i].address, order_is_new);
    }
    for (struct pod_link *link = task->links->by_uid; link; link = link->hh.next) {
        if (!link->is_marked)
            link_direct(link, NULL, false);
        link->is_marked = false;
    }
}

static void mark_links_of_pods(const struct task *task, const struct observed *observed, bool is_marked) {
    FOR_EACH (seen, observed->pods) {
        struct pod_link *link = find_link(task, seen->pod->meta.uid);
        if (link)
            link->is_marked = is_marked;
    }
}

void links_report_departures(const struct task *task, const struct job *job, struct observed *observed) {
    if (!task->links || !job || !job_is_in_attempt(job))
        return;
    mark_links_of_pods(task, observed, true);
    FOR_EACH (uid, job->status.controller.bound_pods) {
        const struct pod_link *link = find_link(task, *uid);
        if (link && !link->is_marked)
            *LIST_APPEND(observed->departures) = (struct departure){*uid, &link->sync};
    }
    mark_links_of_pods(task, observed, false);
}

void links_forget_absent(struct task *task, const struct observed *observed) {
    struct links *links = task->links;
    if (!links)
        return;
    struct pod_link *link = NULL;
    struct pod_link *next = NULL;
    mark_links_of_pods(task, observed, true);
    FOR_EACH (departure, observed->departures)
        if ((link = find_link(task, departure->uid)))
            link->is_marked = true;
    HASH_ITER (hh, links->by_uid, link, next) {
        if (link->is_marked) {
            link->is_marked = false;
        } else {
            HASH_DEL(links->by_uid, link);
            link_free(link);
            task->scope->controller->linked_pods--;
        }
    }
    if (links->by_uid)
        return;
    record_clear(&order_type, &links->owner.order);
    free(STEAL(task->links));
    task->scope->controller->linked_jobs--;
}
