// The server finds Events by reading all those of a namespace, whatever the selector. So one list answers
// every question about a namespace, and a thousand stuck pods cost it no more reads than one.
#include <ffdl/operator/controller.h>

#include <utlist.h>

#define ROUND_PERIOD SECONDS(4)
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
struct question {
    UT_hash_handle hh;
    struct round *round;
    struct task *task;
    char *uid;
    struct observed_event warning, scale_up; // each has no reason until there is an Event
    bool is_news;
    bool wants_warning, wants_scale_up; // the latest plan does
    struct question *next;
};

// The questions about one namespace. It lives until a period has passed with none.
struct round {
    UT_hash_handle hh;
    char *namespace;
    struct controller *controller;
    struct question *questions;
    struct wakeup *next_list;
    struct kube_list *list;
    int64_t list_start;
    bool has_turn; // under list_rate, once next_list is due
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

static void keep_if_newer(struct question *question, struct observed_event *answer,
                          const struct observed_event *event) {
    if (answer->reason && event->time <= answer->time)
        return;
    clear_answer(answer);
    *answer = (struct observed_event){question->uid, text_copy(event->reason), text_copy(event->message),
                                      event->time};
    question->is_news = true;
}

static void on_event(void *context, struct span text) {
    static const char *const times[] = {"lastTimestamp", "series.lastObservedTime", "eventTime"};
    struct round *round = context;
    autofree char *uid = span_text(span_at(text, "involvedObject.uid"));
    struct question *question = NULL;
    if (uid)
        HASH_FIND_STR(round->questions, uid, question);
    if (!question)
        return;
    autofree char *type = span_text(span_at(text, "type"));
    CLEANUP(clear_answer)
    struct observed_event event = {uid, printable_at(text, "reason"), printable_at(text, "message")};
    for (size_t i = 0; !event.time && i < COUNT_OF(times); i++)
        event.time = time_at(text, times[i]);
    if (question->wants_warning && text_equal(type, "Warning"))
        keep_if_newer(question, &question->warning, &event);
    if (question->wants_scale_up && event_tells_of_scale_up(event.reason, event.message))
        keep_if_newer(question, &question->scale_up, &event);
}

static void on_list_done(void *context, const struct kube_reply *reply, const char *resource_version) {
    (void)resource_version;
    struct round *round = context;
    round->list = NULL;
    if (!reply->ok && !round->is_failing)
        log_warning("cannot list Events", "namespace", round->namespace, "error", reply->message);
    round->is_failing = !reply->ok;
    for (struct question *question = round->questions; question; question = question->hh.next) {
        if (question->is_news)
            work_add(question->task->work);
        question->is_news = false;
    }
    int64_t pause = PAUSE_FOR_EACH_MILLISECOND_SPENT * (time_monotonic() - round->list_start);
    wakeup_set(round->next_list, GREATER(ROUND_PERIOD, LESSER(pause, 4 * ROUND_PERIOD)));
}

static void free_round(struct round *round) {
    HASH_DEL(round->controller->warning_rounds, round);
    kube_list_cancel(round->list);
    wakeup_free(round->next_list);
    free(round->namespace);
    free(round);
}

static char *select_events(const struct round *round) {
    bool wants_scale_ups = false;
    for (const struct question *question = round->questions; question; question = question->hh.next)
        wants_scale_ups |= question->wants_scale_up;
    const char *kinds = wants_scale_ups ? UNCOMMON : "type=Warning";
    return HASH_COUNT(round->questions) == 1
               ? text_format("%s,involvedObject.uid=%s", kinds, round->questions->uid)
               : text_copy(kinds);
}

static void start_list(void *context) {
    struct round *round = context;
    if (!round->questions) {
        free_round(round);
        return;
    }
    int64_t wait =
        rate_book(list_rate, &round->controller->warning_bucket, &round->has_turn, time_monotonic());
    if (wait > 0) {
        wakeup_set(round->next_list, wait);
        return;
    }
    autofree char *fields = select_events(round);
    struct kube_query query = {.resource = &events, .namespace = round->namespace, .fields = fields};
    round->list_start = time_monotonic();
    round->list = kube_list_start(round->controller->services->kube, &query, on_event, on_list_done, round);
}

static struct round *find_or_create_round(struct controller *controller, const char *namespace) {
    struct round *round = NULL;
    HASH_FIND_STR(controller->warning_rounds, namespace, round);
    if (round)
        return round;
    round = allocate(sizeof *round);
    round->namespace = text_copy(namespace);
    round->controller = controller;
    round->next_list = wakeup_create(controller->services->loop, start_list, round);
    HASH_ADD_STR(controller->warning_rounds, namespace, round);
    wakeup_set(round->next_list, 0);
    return round;
}

static struct question *find_question(const struct task *task, const char *uid) {
    struct question *question = NULL;
    if (task->questions)
        HASH_FIND_STR(task->questions->round->questions, uid, question);
    return question && question->task == task ? question : NULL;
}

static struct question *ask(struct task *task, const char *uid) {
    struct question *question = find_question(task, uid);
    if (question)
        return question;
    struct round *round = find_or_create_round(task->scope->controller, task->namespace);
    question = allocate(sizeof *question);
    *question = (struct question){.round = round, .task = task, .uid = text_copy(uid)};
    HASH_ADD_STR(round->questions, uid, question);
    LL_PREPEND(task->questions, question);
    return question;
}

static void free_question(struct question *question) {
    HASH_DEL(question->round->questions, question);
    free(question->uid);
    clear_answer(&question->warning);
    clear_answer(&question->scale_up);
    free(question);
}

void warnings_follow_plan(struct task *task, const struct plan *plan, const struct observed *observed) {
    for (struct question *question = task->questions; question; question = question->next)
        question->wants_warning = question->wants_scale_up = false;
    FOR_EACH (action, plan->actions) {
        if (action->kind == LIST_WARNINGS)
            ask(task, action->target->uid)->wants_warning = true;
        if (action->kind == LIST_SCALE_UPS)
            FOR_EACH (seen, observed->pods)
                ask(task, seen->pod->meta.uid)->wants_scale_up = true;
    }
    for (struct question **place = &task->questions, *question; (question = *place);) {
        if (question->wants_warning || question->wants_scale_up) {
            place = &question->next;
        } else {
            *place = question->next;
            free_question(question);
        }
    }
}

void warnings_report(const struct task *task, struct observed *observed) {
    for (const struct question *question = task->questions; question; question = question->next)
        if (question->wants_warning && question->warning.reason)
            *LIST_APPEND(observed->warnings) = question->warning;
    FOR_EACH (seen, observed->pods) {
        const struct question *question = find_question(task, seen->pod->meta.uid);
        seen->scale_up = question && question->scale_up.reason ? &question->scale_up : NULL;
    }
}

void warnings_stop(struct controller *controller) {
    while (controller->warning_rounds)
        free_round(controller->warning_rounds);
}
