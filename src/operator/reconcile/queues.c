// The chart's queues. They keep nothing that the jobs' statuses do not say, but for grants on their way
// there.
#include <ffdl/operator/controller.h>

#include <utlist.h>

// Changes that come together are answered together, and a long queue takes a bounded share of the time.
#define SHORTEST_PAUSE 10
#define PAUSE_FOR_EACH_MILLISECOND_SPENT 10
#define TROUBLE_POLL 250
#define UNFILED "" // the one key of the index

struct ticket {
    struct task *task;
    struct line *line;
    int64_t generation; // of the job that `answer` is for
    bool is_admitted;
    struct queue_answer answer;
    struct ticket *prev, *next;
};

struct line {
    UT_hash_handle hh;
    const struct queue_config *config;
    struct ticket *tickets;
    bool has_changed;
};

struct queues {
    struct controller *controller;
    struct line *lines;
    struct index unfiled;
    struct wakeup *next_round;
    int64_t rest_until;
};

static struct queues *queues_of(const struct task *task) {
    return task->scope->controller->queues;
}

static void ask_for_round(struct queues *queues) {
    if (queues->lines && !wakeup_is_set(queues->next_round))
        wakeup_set(queues->next_round, GREATER(0, queues->rest_until - time_monotonic()));
}

// A queue is shared by all namespaces, so it cannot be counted while one of them is unread.
static struct listing queue_listing(const struct controller *controller) {
    FOR_EACH (scope, controller->scopes)
        if (!kube_cache_is_synced(scope->caches[KIND_JOB]))
            return cache_listing(scope->caches[KIND_JOB]);
    return classes_priority_listing(controller->classes);
}

static void drop_ticket(struct task *task) {
    struct ticket *ticket = STEAL(task->ticket);
    if (!ticket)
        return;
    DL_DELETE(ticket->line->tickets, ticket);
    ticket->line->has_changed = true;
    free(ticket->answer.message);
    free(ticket);
}

// Most changes of a job, such as its progress, are nothing to its queue.
static void file_task(struct queues *queues, struct task *task) {
    const struct job *job = task_job(task);
    bool is_admitted = job && job->status.controller.admission.is_granted;
    const char *name = job && (is_admitted || job_awaits_admission(job)) ? job_queue(job) : NULL;
    struct line *line = NULL;
    if (name)
        HASH_FIND_STR(queues->lines, name, line);
    const struct ticket *old = task->ticket;
    if (old && line && old->line == line && old->generation == job->generation &&
        old->is_admitted == is_admitted)
        return;
    drop_ticket(task);
    if (!line)
        return;
    task->ticket = allocate(sizeof *task->ticket);
    *task->ticket = (struct ticket){task, line, job->generation, is_admitted};
    DL_APPEND(line->tickets, task->ticket);
    line->has_changed = true;
}

static void answer_line(const struct controller *controller, struct line *line) {
    LIST_OF(struct applicant) applicants = {0};
    for (struct ticket *ticket = line->tickets; ticket; ticket = ticket->next) {
        const struct job *job = task_job(ticket->task);
        *LIST_APPEND(applicants) = (struct applicant){job, classes_priority(controller->classes, job),
                                                      &ticket->answer, ticket->task};
    }
    admit(line->config, applicants.items, applicants.count);
    FOR_EACH (applicant, applicants) {
        struct task *task = applicant->context;
        if (!applicant->has_changed || !task->scope->synced_time)
            continue;
        work_add(task->work);
        // GPUs idle until it has started, while those behind it have only their new places to show.
        if (applicant->answer->is_granted)
            work_hurry(task->work);
    }
    free(applicants.items);
    line->has_changed = false;
}

static void run_round(void *context) {
    struct queues *queues = context;
    if (queue_listing(queues->controller).state != LISTED) {
        wakeup_set(queues->next_round, TROUBLE_POLL);
        return;
    }
    int64_t start = time_monotonic();
    for (const struct index_entry *entry; (entry = index_find(&queues->unfiled, UNFILED));) {
        struct task *task = entry->item;
        index_remove(&queues->unfiled, &task->is_unfiled);
        file_task(queues, task);
    }
    for (struct line *line = queues->lines; line; line = line->hh.next)
        if (line->has_changed)
            answer_line(queues->controller, line);
    int64_t end = time_monotonic();
    queues->rest_until = end + GREATER(SHORTEST_PAUSE, PAUSE_FOR_EACH_MILLISECOND_SPENT * (end - start));
}

struct queues *queues_create(struct controller *controller) {
    struct queues *queues = allocate(sizeof *queues);
    queues->controller = controller;
    queues->next_round = wakeup_create(controller->services->loop, run_round, queues);
    FOR_EACH (queue, controller->services->config->queues) {
        struct line *line = allocate(sizeof *line);
        *line = (struct line){.config = queue};
        HASH_ADD_KEYPTR(hh, queues->lines, queue->name, strlen(queue->name), line);
    }
    return queues;
}

void queues_free(struct queues *queues) {
    struct line *line = queues->lines;
    HASH_CLEAR(hh, queues->lines);
    for (struct line *next; line; line = next) {
        next = line->hh.next;
        free(line);
    }
    wakeup_free(queues->next_round);
    free(queues);
}

void queues_note_change(struct task *task) {
    struct queues *queues = queues_of(task);
    if (queues->lines && !task->is_unfiled.bucket)
        index_add(&queues->unfiled, UNFILED, &task->is_unfiled, task);
    ask_for_round(queues);
}

void queues_reconsider(struct queues *queues) {
    for (struct line *line = queues->lines; line; line = line->hh.next)
        line->has_changed = true;
    ask_for_round(queues);
}

void queues_forget(struct task *task) {
    index_remove(&queues_of(task)->unfiled, &task->is_unfiled);
    drop_ticket(task);
    ask_for_round(queues_of(task));
}

void queues_report(const struct task *task, const struct job *job, struct observed *observed) {
    if (!job->queue || job->status.controller.admission.is_granted)
        return;
    observed->queue_listing = queue_listing(task->scope->controller);
    if (task->ticket && task->ticket->generation == job->generation)
        observed->queue_answer = task->ticket->answer;
}
