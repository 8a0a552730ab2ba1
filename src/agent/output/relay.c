#include "errors.h"
#include "log_file.h"
#include "tail.h"

#include <ffdl/agent/output.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define CHUNK_SIZE (32 * KIB)
#define PIPE_SIZE (1 * MIB)
#define OUTPUT_PIPE_SIZE (512 * KIB) // more than a runtime reads in a PAUSE
#define TRICKLE (16 * KIB)
#define PAUSE 1 // milliseconds
#define STUCK_AFTER SECONDS(10)

struct relay {
    pthread_t thread;
    int64_t attempt, learner, learners;
    int pipe;
    int finish; // an eventfd
    int wake;
    atomic_bool is_done;

    // The thread's own.
    struct log_file log;
    bool is_mid_line;
    char *chunk;
    struct recent_output *recent; // the main thread's, once it is done
    int output_size; // of the container's pipe; 0 until the first flood, and -1 if it is no pipe or cannot
                     // grow

    pthread_mutex_t lock; // of the rest
    char *how_it_ended;
    struct tail tail;
    bool has_news;
    int64_t last_output;
    int64_t writing_since; // 0 between writes
    bool is_writing_log;
    struct error log_fault;
};

static void note_write(struct relay *relay, bool is_log) {
    pthread_mutex_lock(&relay->lock);
    relay->writing_since = time_monotonic();
    relay->is_writing_log = is_log;
    pthread_mutex_unlock(&relay->lock);
}

static void note_written(struct relay *relay, const struct error *log_fault) {
    pthread_mutex_lock(&relay->lock);
    relay->writing_since = 0;
    snprintf(relay->log_fault.message, sizeof relay->log_fault.message, "%s",
             log_fault ? log_fault->message : "");
    pthread_mutex_unlock(&relay->lock);
}

static void note_output(struct relay *relay, size_t length) {
    pthread_mutex_lock(&relay->lock);
    tail_append(&relay->tail, relay->chunk, length);
    relay->last_output = time_monotonic();
    if (!relay->has_news)
        eventfd_write(relay->wake, 1);
    relay->has_news = true;
    pthread_mutex_unlock(&relay->lock);
}

static void print_line(const char *line, bool is_mid_line) {
    autofree char *text = text_format("%s%s\n", is_mid_line ? "\n" : "", line);
    file_write_all(STDOUT_FILENO, text, strlen(text));
}

static char *marker(int64_t attempt, const char *event, const char *detail) {
    return text_format("[ffdl] attempt %" PRId64 " %s at %s%s%s", attempt, event,
                       time_format(time_now()).text, detail ? ": " : "", text_or(detail, ""));
}

static void write_marker(struct relay *relay, const char *event, const char *how_it_ended) {
    // A container's log may hold the attempts of several ranks.
    autofree char *rank =
        relay->learner ? text_format("learner %" PRId64 " of %" PRId64, relay->learner, relay->learners)
                       : NULL;
    autofree char *line = marker(relay->attempt, event, how_it_ended ?: rank);
    note_write(relay, false);
    print_line(line, relay->is_mid_line);
    note_write(relay, true);
    struct error fault;
    bool is_kept = log_file_append_line(&relay->log, line, &fault);
    if (how_it_ended)
        is_kept &= log_file_close(&relay->log, &fault);
    note_written(relay, is_kept ? NULL : &fault);
}

static int widen_output(void) {
    int size = fcntl(STDOUT_FILENO, F_GETPIPE_SZ);
    return size >= (int)OUTPUT_PIPE_SIZE ? size : fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)OUTPUT_PIPE_SIZE);
}

// A writer that blocks on a full pipe is woken for each page that the runtime reads, which slows both. A wide
// pipe keeps the runtime busy while this thread pauses instead, and while it writes the log.
static void pace_flood(struct relay *relay) {
    if (relay->output_size == 0)
        relay->output_size = widen_output();
    if (relay->output_size > 0 && poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) == 0)
        poll(NULL, 0, PAUSE);
}

// Gives the container's pipe the pages themselves, which spares a copy, and leaves them to be read for the
// log. Each short line then takes up a page, so only a pipe that has been widened has room for this.
static size_t print_in_place(const struct relay *relay) {
    if (relay->output_size <= 0)
        return 0;
    ssize_t printed = tee(relay->pipe, STDOUT_FILENO, CHUNK_SIZE, SPLICE_F_NONBLOCK);
    return printed > 0 ? (size_t)printed : 0;
}

// Passes on what the pipe holds, and closes it at its end.
static size_t pass_on(struct relay *relay) {
    if (relay->pipe < 0)
        return 0;
    size_t printed = print_in_place(relay);
    ssize_t got = read(relay->pipe, relay->chunk, printed > 0 ? printed : CHUNK_SIZE);
    if (got == 0)
        close_descriptor(&relay->pipe);
    if (got <= 0)
        return 0;
    size_t length = (size_t)got;
    note_output(relay, length);
    recent_output_append(relay->recent, relay->chunk, length);
    if (length == CHUNK_SIZE)
        pace_flood(relay);
    if (printed == 0) {
        note_write(relay, false);
        file_write_all(STDOUT_FILENO, relay->chunk, length);
    }
    relay->is_mid_line = relay->chunk[length - 1] != '\n';
    note_write(relay, true);
    struct error fault;
    note_written(relay, log_file_append(&relay->log, relay->chunk, length, &fault) ? NULL : &fault);
    return length;
}

static void *run_relay(void *argument) {
    struct relay *relay = argument;
    write_marker(relay, "started", NULL);
    for (;;) {
        struct pollfd waits[] = {{relay->finish, POLLIN}, {relay->pipe, POLLIN}};
        if (poll(waits, COUNT_OF(waits), -1) > 0 && waits[0].revents)
            break;
        // Let short lines gather, or the command would pay to wake this thread for each one.
        if (pass_on(relay) < TRICKLE)
            poll(waits, 1, PAUSE);
    }
    // Not to the end of the pipe, which a process from outside the attempt could hold open.
    for (size_t drained = 0, length = 1; length > 0 && drained < 2 * PIPE_SIZE; drained += length)
        length = pass_on(relay);
    pthread_mutex_lock(&relay->lock);
    const char *how_it_ended = relay->how_it_ended;
    pthread_mutex_unlock(&relay->lock);
    write_marker(relay, "ended", how_it_ended);
    relay->is_done = true;
    eventfd_write(relay->wake, 1);
    return NULL;
}

static bool open_pipe(int *read_end, int *write_end) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    *read_end = ends[0];
    *write_end = ends[1];
    fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE); // where this is refused, the usual size is only slower
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

static void release(struct relay *relay) {
    close_descriptor(&relay->pipe);
    close_descriptor(&relay->finish);
    free(relay->log.folder);
    free(relay->chunk);
    free(relay->recent);
    free(relay->how_it_ended);
    free(relay);
}

struct relay *relay_start(const struct agent_order *order, int wake, int *output, struct error *error) {
    struct relay *relay = allocate(sizeof *relay);
    *relay = (struct relay){
        .attempt = order->attempt,
        .learner = order->learner,
        .learners = order->learners,
        .pipe = -1,
        .finish = eventfd(0, EFD_CLOEXEC),
        .wake = wake,
        .log = {.folder = text_copy(order->share.log_dir), .descriptor = -1},
        .chunk = reallocate(NULL, CHUNK_SIZE, 1),
        .recent = allocate(sizeof *relay->recent),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .last_output = time_monotonic(),
    };
    if (relay->finish >= 0 && open_pipe(&relay->pipe, output)) {
        errno = pthread_create(&relay->thread, NULL, run_relay, relay);
        if (errno == 0)
            return relay;
    }
    error_from_errno(error, "cannot set up the command's output");
    release(relay);
    return NULL;
}

void relay_finish(struct relay *relay, const char *how_it_ended) {
    pthread_mutex_lock(&relay->lock);
    text_replace(&relay->how_it_ended, how_it_ended);
    pthread_mutex_unlock(&relay->lock);
    eventfd_write(relay->finish, 1);
}

bool relay_is_done(const struct relay *relay) {
    return relay->is_done;
}

// A launcher's own report, such as torchrun's, would push the error and what led to it out of the tail.
static void end_tail_at(const struct recent_output *recent, size_t end, char text[LOG_TAIL_LIMIT + 1]) {
    autofree struct tail *tail = allocate(sizeof *tail);
    for (size_t at = recent->written - LESSER(recent->written, RECENT_OUTPUT_SIZE); at < end; at++)
        tail_append(tail, &recent->bytes[at % RECENT_OUTPUT_SIZE], 1);
    autofree char *note = text_format("[ffdl] %zu" OUTPUT_FOLLOWED, recent->written - end);
    tail_append(tail, note, strlen(note));
    tail_text(tail, text);
}

static void describe_errors(const struct recent_output *recent, struct agent_status *status) {
    if (status->exit_code == 0 && !status->after_stop) {
        find_last_traceback(recent, status->errors);
        return;
    }
    size_t end = find_errors(recent, status->errors);
    if (recent->written > LOG_TAIL_LIMIT && recent->written - end > LOG_TAIL_LIMIT * 3 / 4)
        end_tail_at(recent, end, status->log_tail);
}

bool relay_describe(struct relay *relay, struct agent_status *status) {
    pthread_mutex_lock(&relay->lock);
    int64_t now = time_monotonic();
    bool had_news = relay->has_news;
    relay->has_news = false;
    if (had_news)
        tail_text(&relay->tail, status->log_tail);
    status->quiet_for = now - relay->last_output;
    status->is_output_stuck = relay->writing_since && now - relay->writing_since >= STUCK_AFTER;
    if (status->is_output_stuck)
        snprintf(status->log_fault, sizeof status->log_fault,
                 "a write to %s%s has not returned for over %d s",
                 relay->is_writing_log ? "the log in " : "the container's output",
                 relay->is_writing_log ? relay->log.folder : "", (int)(STUCK_AFTER / 1000));
    else
        snprintf(status->log_fault, sizeof status->log_fault, "%s", relay->log_fault.message);
    pthread_mutex_unlock(&relay->lock);
    if (relay->is_done)
        describe_errors(relay->recent, status);
    return had_news;
}

void relay_free(struct relay *relay) {
    pthread_join(relay->thread, NULL);
    release(relay);
}

void relay_announce_death(int64_t attempt) {
    autofree char *line = marker(attempt, "ended", "its container died");
    print_line(line, false);
}
