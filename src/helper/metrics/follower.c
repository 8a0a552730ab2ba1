#include <ffdl/helper/metrics.h>
#include <ffdl/helper/pod.h>
#include <ffdl/metrics/series/thinned.h>
#include <ffdl/protocol/agent.h>

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <time.h>

#define THINNING_PATIENCE SECONDS(2)
#define READ_INTERVAL SECONDS(1)
#define REST_PER_WORK 9 // a reader that is behind takes a tenth of a core
// How long a backlog of metrics may hold up the last upload. After a failure, a restart may be waiting.
#define METRICS_PATIENCE SECONDS(30)
#define METRICS_PATIENCE_AFTER_FAILURE SECONDS(2)

struct metrics_follower {
    const struct own_pod *pod;
    uv_async_t *news;

    pthread_mutex_t reading; // of the next four; held while files are read
    struct metrics_reader *reader;
    int64_t reader_attempt;
    bool is_finished;
    bool is_behind;

    pthread_mutex_t lock; // of the rest; never held for long
    pthread_cond_t has_changed;
    int64_t attempt, learner;
    bool is_running;
    int64_t start_time;
    int64_t summary_attempt;
    struct metrics_summary summary;
    int64_t thinned_attempt;
    struct metrics thinned;
};

static void open_reader(struct metrics_follower *self, int64_t attempt, int64_t learner) {
    const struct own_pod *pod = self->pod;
    const struct helper_setup *setup = &pod->setup;
    autofree char *state_file = text_format("%s/metrics-state.jsonl", pod->state_dir);
    autofree char *log_dir = pod_log_dir(pod, learner);
    autofree char *metrics_file = text_format("%s/" METRICS_FILE_NAME, log_dir);
    autofree char *output_file = text_format("%s/" AGENT_LOG_NAME, log_dir);
    // A folder that the pods share is read by one of them, or its records would be in every series.
    bool reads_job_dir = pod_is_leader(pod, learner) || !setup->has_workspace;
    bool reads_results =
        pod_is_leader(pod, learner) || (!setup->has_workspace && setup->results.kind != SOURCE_VOLUME);
    struct metrics_options options = {
        .spec = setup->metrics,
        .attempt = attempt,
        .state_file = state_file,
        .metrics_file = metrics_file,
        .output_file = output_file,
        .log_dir = log_dir,
        .result_dir = reads_results ? setup->result_dir : NULL,
        .job_dir = reads_job_dir ? pod->job_dir : NULL,
        .model_dir = reads_job_dir ? setup->code.to : NULL,
    };
    struct error refused_at_load;
    metrics_close(self->reader);
    self->reader = metrics_open(&options, &refused_at_load);
    self->reader_attempt = attempt;
    self->is_finished = false;
}

static void share_summary(struct metrics_follower *self) {
    const struct metrics_summary *summary = metrics_summary(self->reader);
    pthread_mutex_lock(&self->lock);
    bool is_news = self->summary_attempt != self->reader_attempt ||
                   !record_equal(&metrics_summary_type, &self->summary, summary);
    self->summary_attempt = self->reader_attempt;
    record_clear(&metrics_summary_type, &self->summary);
    record_copy(&metrics_summary_type, &self->summary, summary);
    pthread_mutex_unlock(&self->lock);
    if (is_news)
        uv_async_send(self->news);
}

// After a restart of the helper, goes on from the saved position. Returns whether the attempt is to be read.
static bool take_up(struct metrics_follower *self, int64_t attempt, bool must_read) {
    if (self->reader_attempt < attempt) {
        pthread_mutex_lock(&self->lock);
        int64_t learner = self->learner;
        pthread_mutex_unlock(&self->lock);
        open_reader(self, attempt, learner);
        if (self->reader && metrics_resume(self->reader))
            share_summary(self);
        else if (self->reader && must_read)
            metrics_begin(self->reader);
    }
    return must_read && self->reader && self->reader_attempt == attempt && !self->is_finished;
}

static int64_t thread_milliseconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return SECONDS(used.tv_sec) + used.tv_nsec / 1000000;
}

// Returns how long to rest.
static int64_t read_once(struct metrics_follower *self, int64_t attempt, bool is_running) {
    int64_t before = thread_milliseconds();
    bool has_more = false;
    pthread_mutex_lock(&self->reading);
    if (take_up(self, attempt, is_running)) {
        has_more = self->is_behind = metrics_read(self->reader, time_now());
        share_summary(self);
    }
    pthread_mutex_unlock(&self->reading);
    if (!has_more)
        malloc_trim(0);
    return GREATER(REST_PER_WORK * (thread_milliseconds() - before), has_more ? 1 : READ_INTERVAL);
}

static void *watch(void *argument) {
    struct metrics_follower *self = argument;
    for (int64_t attempt = 0;;) {
        pthread_mutex_lock(&self->lock);
        while (!self->is_running && self->attempt == attempt)
            pthread_cond_wait(&self->has_changed, &self->lock);
        attempt = self->attempt;
        bool is_running = self->is_running;
        pthread_mutex_unlock(&self->lock);
        poll(NULL, 0, (int)read_once(self, attempt, is_running));
    }
    return NULL;
}

struct metrics_follower *metrics_follower_start(const struct own_pod *pod, uv_async_t *news,
                                                struct error *error) {
    struct metrics_follower *self = allocate(sizeof *self);
    *self = (struct metrics_follower){.pod = pod,
                                      .news = news,
                                      .reading = PTHREAD_MUTEX_INITIALIZER,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_changed = PTHREAD_COND_INITIALIZER};
    return thread_start(watch, self, error) ? self : NULL;
}

void metrics_follower_follow(struct metrics_follower *self, int64_t attempt, int64_t learner, bool is_running,
                             int64_t start_time) {
    pthread_mutex_lock(&self->lock);
    self->start_time = start_time;
    self->attempt = attempt;
    self->learner = learner;
    self->is_running = is_running;
    pthread_cond_signal(&self->has_changed);
    pthread_mutex_unlock(&self->lock);
}

int64_t metrics_follower_step(struct metrics_follower *self, int64_t attempt) {
    pthread_mutex_lock(&self->lock);
    int64_t step = self->summary_attempt == attempt ? self->summary.pulse : 0;
    pthread_mutex_unlock(&self->lock);
    return step;
}

void metrics_follower_describe(struct metrics_follower *self, struct report *report) {
    struct metrics_summary summary = {0};
    pthread_mutex_lock(&self->lock);
    if (self->summary_attempt == report->attempt)
        record_copy(&metrics_summary_type, &summary, &self->summary);
    if (self->thinned_attempt == report->attempt)
        thinned_append(&report->series, &self->thinned);
    pthread_mutex_unlock(&self->lock);
    report->step = summary.step;
    report->total_steps = summary.total_steps;
    report->percent = summary.percent;
    report->epoch_end = summary.epoch_end;
    report->seconds_left = report->ending.time ? 0 : summary.seconds_left;
    report->metrics = summary.latest;
    report->milestones = summary.milestones;
    report->divergence = summary.divergence;
    report->sound_metrics = summary.sound_metrics;
    int64_t since_metric = time_now() - summary.last_time;
    report->quiet_for = LESSER(report->quiet_for, GREATER(since_metric, 0));
}

struct training_state metrics_follower_training(struct metrics_follower *self, int64_t attempt,
                                                bool at_once) {
    if (at_once) {
        pthread_mutex_lock(&self->reading);
        if (!self->is_behind && take_up(self, attempt, true)) {
            self->is_behind = metrics_read(self->reader, time_now());
            share_summary(self);
        }
        pthread_mutex_unlock(&self->reading);
    }
    pthread_mutex_lock(&self->lock);
    const struct metrics_summary *summary =
        self->summary_attempt == attempt ? &self->summary : &(struct metrics_summary){0};
    struct training_state training = {
        summary->latest_step,
        summary->latest_total,
        self->start_time,
        {self->start_time ? GREATER(summary->sound_time - self->start_time, 0) : 0, summary->is_doubted,
         summary->divergence.metric != NULL}};
    pthread_mutex_unlock(&self->lock);
    return training;
}

void metrics_follower_begin(struct metrics_follower *self, int64_t attempt, int64_t learner) {
    pthread_mutex_lock(&self->reading);
    open_reader(self, attempt, learner);
    if (self->reader)
        metrics_begin(self->reader);
    pthread_mutex_unlock(&self->reading);
}

static void read_the_rest(struct metrics_reader *reader, int64_t patience) {
    int64_t deadline = time_monotonic() + patience;
    metrics_end(reader);
    while (metrics_read(reader, time_now())) {
        if (time_monotonic() < deadline)
            continue;
        autofree char *cause = text_format(
            "records were still unread %" PRId64 " s after the command ended; write fewer", patience / 1000);
        metrics_warn(reader, "the series ends early", cause);
        metrics_read(reader, time_now());
        return;
    }
}

void metrics_follower_finish(struct metrics_follower *self, int64_t attempt, const struct ending *ending) {
    bool has_failed = ending->exit_code != 0 || ending->after_stop;
    pthread_mutex_lock(&self->reading);
    if (take_up(self, attempt, true)) {
        read_the_rest(self->reader, has_failed ? METRICS_PATIENCE_AFTER_FAILURE : METRICS_PATIENCE);
        if (!ending->after_stop)
            metrics_conclude(self->reader, !has_failed);
        share_summary(self);
        self->is_finished = true;
    }
    pthread_mutex_unlock(&self->reading);
}

void metrics_follower_thin(struct metrics_follower *self, int64_t attempt) {
    struct metrics thinned = {0};
    pthread_mutex_lock(&self->reading);
    if (self->reader && self->reader_attempt == attempt)
        metrics_thin(self->reader, &thinned, THINNING_PATIENCE);
    pthread_mutex_unlock(&self->reading);
    pthread_mutex_lock(&self->lock);
    thinned_clear(&self->thinned);
    self->thinned = thinned;
    self->thinned_attempt = attempt;
    pthread_mutex_unlock(&self->lock);
}
