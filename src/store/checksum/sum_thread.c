#include <ffdl/store/checksum.h>

#include <pthread.h>

#define STEP ((int64_t)(4 * MIB))

struct sum_thread {
    pthread_t thread;
    struct etag_sum *sum;
    unsigned char scratch[ETAG_SCRATCH_SIZE];

    pthread_mutex_t lock; // of the rest
    pthread_cond_t news;
    int64_t available;
    bool is_stopped, has_ended;
    struct error failure;
};

static void *work(void *argument) {
    struct sum_thread *self = argument;
    struct error error = {0};
    pthread_mutex_lock(&self->lock);
    for (bool is_working = true; is_working && !self->is_stopped;) {
        int64_t available = self->available, budget = STEP;
        pthread_mutex_unlock(&self->lock);
        is_working = etag_sum_advance(self->sum, available, &budget, self->scratch, &error) &&
                     !etag_sum_is_done(self->sum);
        pthread_mutex_lock(&self->lock);
        while (is_working && budget > 0 && self->available == available && !self->is_stopped)
            pthread_cond_wait(&self->news, &self->lock);
    }
    self->failure = error;
    self->has_ended = true;
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

struct sum_thread *sum_thread_start(struct etag_sum *sum) {
    autofree struct sum_thread *self = allocate(sizeof *self);
    self->sum = sum;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->news, NULL);
    return pthread_create(&self->thread, NULL, work, self) == 0 ? STEAL(self) : NULL;
}

bool sum_thread_offer(struct sum_thread **thread, int64_t available, struct error *error) {
    struct sum_thread *self = *thread;
    pthread_mutex_lock(&self->lock);
    if (available - self->available >= STEP || available == self->sum->size) {
        self->available = available;
        pthread_cond_signal(&self->news);
    }
    bool has_ended = self->has_ended, has_failed = self->failure.code != 0;
    if (has_failed)
        *error = self->failure;
    pthread_mutex_unlock(&self->lock);
    if (has_ended)
        sum_thread_stop(thread);
    return !has_failed;
}

void sum_thread_stop(struct sum_thread **thread) {
    autofree struct sum_thread *self = STEAL(*thread);
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_stopped = true;
    pthread_cond_signal(&self->news);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
}
