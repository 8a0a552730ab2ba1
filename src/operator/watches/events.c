// The server finds Events by reading all those of a namespace, whatever the selector. So one list answers
// every query about a namespace, and a thousand stuck pods cost it no more reads than one.
#include <ffdl/operator/watches/lookups.h>

#include <uthash.h>
#include <utlist.h>

#define LIST_PERIOD SECONDS(4)
#define PAUSE_FOR_EACH_MILLISECOND_SPENT 4 // a slow server is asked less often
#define MESSAGE_LIMIT KIB

// Of all namespaces together. Up to 600 with stuck jobs still get an answer within half a minute.
static const struct rate list_rate = {.interval = 50, .burst = 20};

// An autoscaler's Events are Normal too, and a selector has no "or". So this leaves out the common ones.
#define UNCOMMON \
    "source!=default-scheduler,reason!=Pulling,reason!=Pulled,reason!=Created,reason!=Started," \
    "reason!=Killing,reason!=SuccessfulCreate"

static const struct kube_resource events = {"v1", "events", "Event"};

// About one object.
struct event_query {
    UT_hash_handle hh;
    struct event_list *list;
    struct asker *asker;
    char *uid;
    struct observed_event warning, scale_up; // each has no reason until there is an Event
    bool is_news;
    bool wants_warning, wants_scale_up; // the latest plan does
    struct event_query *next;
};

// The queries about one namespace. It lives until a period has passed with none.
struct event_list {
    UT_hash_handle hh;
    char *namespace;
    struct event_lists *lists;
    struct event_query *queries;
    struct wakeup *next_list;
    struct kube_list *request;
    int64_t list_start;
    bool is_booked; // under list_rate, once next_list is due
    bool is_failing;
};

static int64_t time_at(struct span event, const char *path) {
    autofree char *text = span_text(span_at(event, path));
    return time_parse(text);
}

static char *printable_at(struct span event, const char *path) {
    autofree char *text = span_text(span_at(event, path));
    return text_printable(text_or(text, ""), text ? strlen(text) : 0, MESSAGE_LIMIT);
}

static void clear_answer(struct observed_event *answer) {
    free(answer->reason);
    free(answer->message);
}

static void keep_if_newer(struct event_query *query, struct observed_event *answer,
                          const struct observed_event *event) {
    if (answer->reason && event->time <= answer->time)
        return;
    clear_answer(answer);
    *answer =
        (struct observed_event){query->uid, text_copy(event->reason), text_copy(event->message), event->time};
    query->is_news = true;
}

static void on_event(void *context, struct span text) {
    static const char *const times[] = {"lastTimestamp", "series.lastObservedTime", "eventTime"};
    struct event_list *list = context;
    autofree char *uid = span_text(span_at(text, "involvedObject.uid"));
    struct event_query *query = NULL;
    if (uid)
        HASH_FIND_STR(list->queries, uid, query);
    if (!query)
        return;
    autofree char *type = span_text(span_at(text, "type"));
    CLEANUP(clear_answer)
    struct observed_event event = {uid, printable_at(text, "reason"), printable_at(text, "message")};
    for (size_t i = 0; !event.time && i < COUNT_OF(times); i++)
        event.time = time_at(text, times[i]);
    if (query->wants_warning && text_equal(type, "Warning"))
        keep_if_newer(query, &query->warning, &event);
    if (query->wants_scale_up && event_tells_of_scale_up(event.reason, event.message))
        keep_if_newer(query, &query->scale_up, &event);
}

static void on_list_done(void *context, const struct kube_reply *reply, const char *resource_version) {
    (void)resource_version;
    struct event_list *list = context;
    list->request = NULL;
    if (!reply->ok && !list->is_failing)
        log_warning("cannot list Events", "namespace", list->namespace, "error", reply->message);
    list->is_failing = !reply->ok;
    for (struct event_query *query = list->queries; query; query = query->hh.next) {
        if (query->is_news)
            work_add(query->asker->work);
        query->is_news = false;
    }
    int64_t pause = PAUSE_FOR_EACH_MILLISECOND_SPENT * (time_monotonic() - list->list_start);
    wakeup_set(list->next_list, GREATER(LIST_PERIOD, LESSER(pause, 4 * LIST_PERIOD)));
}

static void free_list(struct event_list *list) {
    HASH_DEL(list->lists->by_namespace, list);
    kube_list_cancel(list->request);
    wakeup_free(list->next_list);
    free(list->namespace);
    free(list);
}

static char *select_events(const struct event_list *list) {
    bool wants_scale_ups = false;
    for (const struct event_query *query = list->queries; query; query = query->hh.next)
        wants_scale_ups |= query->wants_scale_up;
    const char *kinds = wants_scale_ups ? UNCOMMON : "type=Warning";
    return HASH_COUNT(list->queries) == 1 ? text_format("%s,involvedObject.uid=%s", kinds, list->queries->uid)
                                          : text_copy(kinds);
}

static void start_list(void *context) {
    struct event_list *list = context;
    if (!list->queries) {
        free_list(list);
        return;
    }
    int64_t wait = rate_book(list_rate, &list->lists->bucket, &list->is_booked, time_monotonic());
    if (wait > 0) {
        wakeup_set(list->next_list, wait);
        return;
    }
    autofree char *fields = select_events(list);
    struct kube_query selection = {.resource = &events, .namespace = list->namespace, .fields = fields};
    list->list_start = time_monotonic();
    list->request = kube_list_start(list->lists->kube, &selection, on_event, on_list_done, list);
}

static struct event_list *find_or_create_list(struct event_lists *lists, const char *namespace) {
    struct event_list *list = NULL;
    HASH_FIND_STR(lists->by_namespace, namespace, list);
    if (list)
        return list;
    list = allocate(sizeof *list);
    list->namespace = text_copy(namespace);
    list->lists = lists;
    list->next_list = wakeup_create(kube_client_loop(lists->kube), start_list, list);
    HASH_ADD_STR(lists->by_namespace, namespace, list);
    wakeup_set(list->next_list, 0);
    return list;
}

static struct event_query *find_query(const struct asker *asker, const char *uid) {
    struct event_query *query = NULL;
    if (asker->event_queries)
        HASH_FIND_STR(asker->event_queries->list->queries, uid, query);
    return query && query->asker == asker ? query : NULL;
}

static struct event_query *ask(struct event_lists *lists, struct asker *asker, const char *uid) {
    struct event_query *query = find_query(asker, uid);
    if (query)
        return query;
    struct event_list *list = find_or_create_list(lists, asker->namespace);
    query = allocate(sizeof *query);
    *query = (struct event_query){.list = list, .asker = asker, .uid = text_copy(uid)};
    HASH_ADD_STR(list->queries, uid, query);
    LL_PREPEND(asker->event_queries, query);
    return query;
}

static void free_query(struct event_query *query) {
    HASH_DEL(query->list->queries, query);
    free(query->uid);
    clear_answer(&query->warning);
    clear_answer(&query->scale_up);
    free(query);
}

void events_follow_plan(struct event_lists *lists, struct asker *asker, const struct plan *plan,
                        const struct observed *observed) {
    for (struct event_query *query = asker->event_queries; query; query = query->next)
        query->wants_warning = query->wants_scale_up = false;
    FOR_EACH (object, plan->questions.warnings_about)
        ask(lists, asker, (*object)->uid)->wants_warning = true;
    if (plan->questions.scale_ups)
        FOR_EACH (seen, observed->pods)
            ask(lists, asker, seen->pod->meta.uid)->wants_scale_up = true;
    for (struct event_query **slot = &asker->event_queries, *query; (query = *slot);) {
        if (query->wants_warning || query->wants_scale_up) {
            slot = &query->next;
        } else {
            *slot = query->next;
            free_query(query);
        }
    }
}

void events_observe(const struct asker *asker, struct observed *observed) {
    for (const struct event_query *query = asker->event_queries; query; query = query->next)
        if (query->wants_warning && query->warning.reason)
            *LIST_APPEND(observed->warnings) = query->warning;
    FOR_EACH (seen, observed->pods) {
        const struct event_query *query = find_query(asker, seen->pod->meta.uid);
        seen->scale_up = query && query->scale_up.reason ? &query->scale_up : NULL;
    }
}

void events_stop(struct event_lists *lists) {
    while (lists->by_namespace)
        free_list(lists->by_namespace);
}
