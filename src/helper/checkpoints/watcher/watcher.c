#include <ffdl/helper/checkpoints/peers/http.h>
#include <ffdl/helper/checkpoints/watcher.h>
#include <ffdl/helper/pod.h>
#include <ffdl/helper/storage/session.h>

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define IDLE_ROUND 400
#define URGENT_ROUND 100
#define LONE_ROUND SECONDS(1) // of a pod that rank 0 does not call
#define ROUND_PER_POD 4       // rank 0 signs a call to each
#define REST_PER_WORK 9       // looking at the folders takes at most a tenth of the time
#define STORE_PATIENCE SECONDS(30)

struct watcher {
    struct metrics_follower *metrics;
    uv_async_t *has_news;
    struct storage_observer observer;
    struct offers *offers;

    pthread_mutex_t using; // of the next seven; held while a command runs
    struct checkpoints *checkpoints;
    struct storage *storage;
    struct checkpoints_host host;
    int64_t own_attempt;
    int64_t next_round;
    int64_t next_look;
    bool is_in_round;

    pthread_mutex_t lock; // of the rest; never held for long
    pthread_cond_t has_changed;
    int64_t attempt;
    bool is_running;
    bool has_finished;
    bool is_broken;
    bool is_superseded;
    bool is_needed; // by the worker
    bool has_store; // or needs none
    struct checkpoints_news news;
    struct directive directive; // for this pod
    struct cut_status status;
    bool is_called;
    // Of rank 0, by rank.
    LIST_OF(struct cut_status) statuses;
    int64_t *epochs;
};

static void replace_record(const struct record_type *type, void *target, const void *source) {
    record_clear(type, target);
    record_copy(type, target, source);
}

// Under both locks.
static void share_news(struct watcher *self) {
    free(self->news.delay);
    self->news = *checkpoints_news(self->checkpoints);
    self->news.delay = text_copy(self->news.delay);
}

static bool leads(const struct checkpoints_news *news) {
    return news->rank == 0 && news->pods > 0;
}

static void lead(struct watcher *self, int64_t now) {
    size_t pods = (size_t)checkpoints_news(self->checkpoints)->pods;
    while (self->statuses.count < pods)
        (void)LIST_APPEND(self->statuses);
    replace_record(&cut_status_type, self->statuses.items, &self->status);
    const struct coordinator *coordinator = checkpoints_lead(self->checkpoints, self->statuses.items, now);
    self->epochs = memcpy(reallocate(self->epochs, pods, sizeof *self->epochs), coordinator->epochs,
                          pods * sizeof *self->epochs);
    replace_record(&directive_type, &self->directive, &coordinator->directive);
    self->directive.epoch = self->epochs[0];
}

static bool finds_successor(struct watcher *self) {
    if (!is_superseded_on_volume(self->storage, self->own_attempt))
        return false;
    log_warning("killing the command, since a later attempt has begun on its volume");
    pthread_mutex_lock(&self->lock);
    self->is_superseded = true;
    pthread_mutex_unlock(&self->lock);
    uv_async_send(self->has_news);
    return true;
}

static void run_round(struct watcher *self) {
    if (finds_successor(self))
        return;
    struct directive directive = {0};
    pthread_mutex_lock(&self->lock);
    record_copy(&directive_type, &directive, &self->directive);
    struct command_state command = {time_monotonic(), .is_broken = self->is_broken};
    bool is_running = self->is_running, is_asked = directive.cut > self->status.asked;
    self->is_called = false;
    pthread_mutex_unlock(&self->lock);
    if (is_running)
        command.training = metrics_follower_training(self->metrics, self->own_attempt, directive.is_urgent);
    int64_t before = time_monotonic();
    command.is_resting = before < self->next_look;
    const struct cut_status *status = checkpoints_look(self->checkpoints, &self->host, &directive, &command);
    if (!command.is_resting && !is_asked)
        self->next_look = before + (REST_PER_WORK + 1) * (time_monotonic() - before);
    record_clear(&directive_type, &directive);

    const struct checkpoints_news *news = checkpoints_news(self->checkpoints);
    pthread_mutex_lock(&self->lock);
    replace_record(&cut_status_type, &self->status, status);
    if (leads(news))
        lead(self, time_monotonic());
    bool is_news = news->pods > 1 || news->changed_time != self->news.changed_time ||
                   !text_equal(news->delay, self->news.delay) ||
                   !record_equal(&checkpoint_report_type, &news->report, &self->news.report);
    share_news(self);
    bool is_urgent = self->directive.is_urgent || self->directive.storing;
    pthread_mutex_unlock(&self->lock);
    if (is_news)
        uv_async_send(self->has_news);
    int64_t round = GREATER(is_urgent ? URGENT_ROUND : IDLE_ROUND, ROUND_PER_POD * news->pods);
    self->next_round = time_monotonic() + (leads(news) ? round : LONE_ROUND);
}

// Under the lock. A pod whose command has succeeded still answers, since the others' saves need its part.
static bool is_wanted(const struct watcher *self) {
    return self->attempt == self->own_attempt && !self->is_needed && !self->is_superseded &&
           (self->is_running || (self->has_finished && !self->news.is_over && !self->is_broken));
}

// The store asks this several times a second, so rounds go on during an upload.
static bool is_cancelled(void *context) {
    struct watcher *self = context;
    pthread_mutex_lock(&self->lock);
    bool is_over = !is_wanted(self), is_due = self->is_called || time_monotonic() >= self->next_round;
    pthread_mutex_unlock(&self->lock);
    if (!is_over && is_due && !self->is_in_round) {
        self->is_in_round = true;
        run_round(self);
        self->is_in_round = false;
    }
    return is_over || (!self->is_in_round && !checkpoints_wants_work(self->checkpoints));
}

static void on_warning(void *context, const char *reason, const char *message) {
    const struct storage_observer *observer = &((struct watcher *)context)->observer;
    observer->on_warning(observer->context, reason, message);
}

// Returns whether the attempt goes on.
static bool await_round(struct watcher *self) {
    struct timespec until = {self->next_round / 1000, self->next_round % 1000 * 1000000};
    pthread_mutex_lock(&self->lock);
    while (is_wanted(self) && !self->is_called &&
           pthread_cond_clockwait(&self->has_changed, &self->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    bool goes_on = is_wanted(self);
    if (self->has_store && self->host.lacks_store) {
        storage_take_store(self->storage);
        self->host = checkpoints_host_of(self->storage);
    }
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

static void watch_attempt(struct watcher *self) {
    bool is_prepared = checkpoints_resume(self->checkpoints, self->own_attempt);
    for (int64_t trimmed = 0; await_round(self);) {
        if (!is_prepared) {
            self->next_round = time_monotonic() + LONE_ROUND;
            continue;
        }
        if (!is_cancelled(self) && checkpoints_work(self->checkpoints, &self->host, time_monotonic())) {
            self->next_round = 0;
            trimmed = 0;
        } else if (!trimmed++) {
            malloc_trim(0); // a transfer's buffers would stay resident through hours of training
        }
    }
}

static void *watch(void *argument) {
    struct watcher *self = argument;
    for (;;) {
        pthread_mutex_lock(&self->lock);
        while (self->own_attempt = self->attempt, !is_wanted(self))
            pthread_cond_wait(&self->has_changed, &self->lock);
        pthread_mutex_unlock(&self->lock);
        pthread_mutex_lock(&self->using);
        watch_attempt(self);
        pthread_mutex_unlock(&self->using);
    }
    return NULL;
}

struct watcher *watcher_start(const struct own_pod *pod, const struct storage_options *options,
                              struct metrics_follower *metrics, uv_async_t *news, struct error *error) {
    struct watcher *self = allocate(sizeof *self);
    *self = (struct watcher){metrics,
                             news,
                             options->observer,
                             offers_create(),
                             .using = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .has_changed = PTHREAD_COND_INITIALIZER};
    raise_descriptor_limit(); // a cut holds each of its files open
    struct storage_options own = *options;
    own.observer = (struct storage_observer){self, .on_warning = on_warning, .is_cancelled = is_cancelled};
    self->storage = storage_open(&own);
    storage_begin_call(self->storage, STORE_PATIENCE);
    self->host = checkpoints_host_of(self->storage);
    self->checkpoints = checkpoints_open(
        &(struct checkpoints_options){&pod->setup, pod->ordinal, pod->run_dir, pod->state_dir, pod->job_dir,
                                      self->offers, peer_link_open(pod)});
    return pod->mode != MODE_LEARNER || thread_start(watch, self, error) ? self : NULL;
}

void watcher_follow(struct watcher *self, int64_t attempt, bool is_running, bool has_finished,
                    bool is_broken) {
    pthread_mutex_lock(&self->lock);
    if (attempt != self->attempt) {
        self->is_superseded = false;
        record_clear(&directive_type, &self->directive);
        record_clear(&cut_status_type, &self->status);
        while (self->statuses.count > 0)
            record_clear(&cut_status_type, &self->statuses.items[--self->statuses.count]);
    }
    bool is_news = attempt != self->attempt || is_running != self->is_running ||
                   has_finished != self->has_finished || is_broken != self->is_broken;
    self->attempt = attempt;
    self->is_running = is_running;
    self->has_finished = has_finished;
    self->is_broken = is_broken;
    if (is_news)
        pthread_cond_signal(&self->has_changed);
    pthread_mutex_unlock(&self->lock);
}

void watcher_take_store(struct watcher *self) {
    pthread_mutex_lock(&self->lock);
    self->has_store = true;
    pthread_mutex_unlock(&self->lock);
}

void watcher_describe(struct watcher *self, struct checkpoints_news *empty_news) {
    pthread_mutex_lock(&self->lock);
    *empty_news = self->news;
    empty_news->delay = text_copy(self->news.delay);
    pthread_mutex_unlock(&self->lock);
}

bool watcher_is_superseded(struct watcher *self) {
    pthread_mutex_lock(&self->lock);
    bool is_superseded = self->is_superseded;
    pthread_mutex_unlock(&self->lock);
    return is_superseded;
}

struct offers *watcher_offers(const struct watcher *self) {
    return self->offers;
}

void watcher_take_directive(struct watcher *self, const struct directive *directive) {
    pthread_mutex_lock(&self->lock);
    if (directive->serial > self->directive.serial) {
        replace_record(&directive_type, &self->directive, directive);
        self->is_called = true;
        pthread_cond_signal(&self->has_changed);
    }
    pthread_mutex_unlock(&self->lock);
}

void watcher_tell_status(struct watcher *self, struct cut_status *empty) {
    pthread_mutex_lock(&self->lock);
    record_copy(&cut_status_type, empty, &self->status);
    pthread_mutex_unlock(&self->lock);
}

bool watcher_tell_directive(struct watcher *self, size_t rank, struct directive *empty) {
    pthread_mutex_lock(&self->lock);
    bool has_one = rank < self->statuses.count;
    if (has_one) {
        record_copy(&directive_type, empty, &self->directive);
        empty->epoch = self->epochs[rank];
    }
    pthread_mutex_unlock(&self->lock);
    return has_one;
}

// Under the lock.
static bool have_others_answered(const struct watcher *self) {
    return LIST_ALL(status, self->statuses,
                    status == self->statuses.items || status->asked >= self->directive.cut);
}

void watcher_take_status(struct watcher *self, size_t rank, const struct cut_status *status) {
    pthread_mutex_lock(&self->lock);
    if (rank < self->statuses.count && status->serial > 0) {
        bool is_answer = status->asked > self->statuses.items[rank].asked;
        replace_record(&cut_status_type, &self->statuses.items[rank], status);
        if (is_answer && have_others_answered(self)) {
            self->is_called = true;
            pthread_cond_signal(&self->has_changed);
        }
    }
    pthread_mutex_unlock(&self->lock);
}

static void set_needed(struct watcher *self, bool is_needed) {
    pthread_mutex_lock(&self->lock);
    if (!is_needed)
        share_news(self);
    self->is_needed = is_needed;
    pthread_cond_signal(&self->has_changed);
    pthread_mutex_unlock(&self->lock);
}

struct checkpoints *watcher_lend(struct watcher *self) {
    set_needed(self, true);
    pthread_mutex_lock(&self->using);
    return self->checkpoints;
}

void watcher_take_back(struct watcher *self) {
    set_needed(self, false);
    pthread_mutex_unlock(&self->using);
}
