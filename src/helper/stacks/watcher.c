#include <ffdl/files.h>
#include <ffdl/helper/stacks.h>
#include <ffdl/stacks.h>

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>

struct stack_watcher {
    const struct own_pod *pod;
    uv_async_t *news;
    bool has_thread; // most jobs never need one

    pthread_mutex_t lock; // of the rest; never held for long
    pthread_cond_t has_changed;
    int64_t attempt, learner, interval;
    int64_t episode; // grows whenever the looks begin or end
    struct stack_report report;
};

// The looks of one stall.
struct episode {
    int64_t number, attempt, learner;
    struct motion motion;
    struct stack_report report;
    bool wants_flight_records;
};

static void store(const struct own_pod *pod, const struct episode *episode, const struct buffer *dump) {
    autofree char *log_dir = pod_log_dir(pod, episode->learner);
    autofree char *path =
        text_format("%s/" STACKS_FILE_PREFIX "%" PRId64 STACKS_FILE_SUFFIX, log_dir, episode->attempt);
    struct error error;
    if (!tree_write(TREE_TOP, path, dump->data, dump->length, &error))
        log_warning("cannot store the stacks", "cause", error.message);
}

// False once the episode is over.
static bool share(struct stack_watcher *self, const struct episode *episode) {
    pthread_mutex_lock(&self->lock);
    bool goes_on = self->episode == episode->number;
    if (goes_on) {
        record_clear(&stack_report_type, &self->report);
        record_copy(&stack_report_type, &self->report, &episode->report);
    }
    pthread_mutex_unlock(&self->lock);
    uv_async_send(self->news);
    return goes_on;
}

// Returns whether they differ from those before.
static bool renew_places(struct stack_report *report, const struct stack_dump *dump) {
    struct stack_report before = *report;
    report->places = (struct places){0};
    places_find(&report->places, dump);
    bool differ = !record_equal(&stack_report_type, &before, report);
    record_clear(&stack_report_type, &before);
    return differ;
}

// Of ranks that keep moving, the first stacks are as good as any. Later ones count when all have come to
// rest.
static void look(struct stack_watcher *self, struct episode *episode) {
    struct stack_report *report = &episode->report;
    autobuffer text = {0};
    autodump dump = {0};
    struct error error;
    if (!(stacks_fetch(&text, self->pod->run_dir, episode->wants_flight_records, &error) &&
          stack_dump_parse(&dump, buffer_text(&text), text.length, &error)) &&
        report->looks == 0)
        log_warning("cannot look at the stacks", "cause", error.message);
    int64_t still_for = motion_note(&episode->motion, &dump, time_monotonic());
    bool is_first = report->places.count == 0;
    bool is_kept = dump.processes.count > 0 && (is_first || (still_for > 0 && report->still_for == 0));
    episode->wants_flight_records = is_kept && renew_places(report, &dump) && !is_first;
    report->still_for = still_for;
    report->looks = LESSER(report->looks + 1, LOOKS_TO_STORE);
    // The operator is told first, since the command may be hanging on the very disk of the logs.
    if (share(self, episode) && is_kept)
        store(self->pod, episode, &text);
}

// Under the lock. Returns whether the episode goes on.
static bool await_look(struct stack_watcher *self, const struct episode *episode) {
    int64_t end = time_monotonic() + self->interval;
    struct timespec until = {end / 1000, end % 1000 * 1000000};
    while (self->episode == episode->number &&
           pthread_cond_clockwait(&self->has_changed, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    return self->episode == episode->number;
}

static void *watch(void *argument) {
    struct stack_watcher *self = argument;
    pthread_mutex_lock(&self->lock);
    for (;;) {
        while (self->interval == 0)
            pthread_cond_wait(&self->has_changed, &self->lock);
        struct episode episode = {self->episode, self->attempt, self->learner, .wants_flight_records = true};
        do {
            pthread_mutex_unlock(&self->lock);
            look(self, &episode);
            malloc_trim(0);
            pthread_mutex_lock(&self->lock);
        } while (await_look(self, &episode));
        motion_clear(&episode.motion);
        record_clear(&stack_report_type, &episode.report);
    }
    return NULL;
}

struct stack_watcher *stack_watcher_create(const struct own_pod *pod, uv_async_t *news) {
    struct stack_watcher *self = allocate(sizeof *self);
    *self = (struct stack_watcher){pod, news, .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .has_changed = PTHREAD_COND_INITIALIZER};
    return self;
}

void stack_watcher_follow(struct stack_watcher *self, int64_t attempt, int64_t learner, int64_t interval) {
    pthread_mutex_lock(&self->lock);
    if (attempt != self->attempt || (interval > 0) != (self->interval > 0)) {
        self->episode++;
        record_clear(&stack_report_type, &self->report);
        pthread_cond_signal(&self->has_changed);
    }
    self->attempt = attempt;
    self->learner = learner;
    self->interval = interval;
    pthread_mutex_unlock(&self->lock);
    if (interval > 0 && !self->has_thread)
        self->has_thread = thread_start(watch, self, &(struct error){0}); // or at the next step
}

void stack_watcher_describe(struct stack_watcher *self, struct stack_report *empty_report) {
    pthread_mutex_lock(&self->lock);
    record_copy(&stack_report_type, empty_report, &self->report);
    pthread_mutex_unlock(&self->lock);
}
