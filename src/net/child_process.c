#include <ffdl/net.h>

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct child_process {
    uv_process_t process;
    uv_pipe_t pipes[STANDARD_STREAMS];
    struct child_process_options options;
    int open_handles;
    bool is_running;
};

static void on_closed(uv_handle_t *handle) {
    struct child_process *child = handle->data;
    if (--child->open_handles == 0)
        free(child);
}

static void on_process_exit(uv_process_t *process, int64_t code, int signal) {
    struct child_process *child = process->data;
    child->is_running = false;
    if (uv_is_closing((uv_handle_t *)child->pipes))
        uv_close((uv_handle_t *)process, on_closed);
    else if (child->options.on_exit)
        child->options.on_exit(child->options.context, signal ? 128 + signal : (int)code);
}

static void lend_space(uv_handle_t *pipe, size_t wanted, uv_buf_t *bytes) {
    (void)pipe, (void)wanted;
    static char space[256 * KIB];
    *bytes = uv_buf_init(space, sizeof space);
}

static void on_read(uv_stream_t *pipe, ssize_t length, const uv_buf_t *bytes) {
    struct child_process *child = pipe->data;
    if (length < 0)
        uv_read_stop(pipe);
    if (length != 0)
        child->options.on_output(child->options.context, (int)((uv_pipe_t *)pipe - child->pipes), bytes->base,
                                 GREATER(length, 0));
}

void child_process_read(struct child_process *child, int stream, bool is_wanted) {
    uv_stream_t *pipe = (uv_stream_t *)&child->pipes[stream];
    if (is_wanted)
        uv_read_start(pipe, lend_space, on_read);
    else
        uv_read_stop(pipe);
}

int child_process_start(struct child_process **slot, uv_loop_t *loop,
                        const struct child_process_options *options) {
    struct child_process *child = *slot = allocate(sizeof *child);
    *child = (struct child_process){.options = *options, .open_handles = STANDARD_STREAMS + 1};
    uv_stdio_container_t streams[STANDARD_STREAMS] = {0};
    for (int i = 0; i < STANDARD_STREAMS; i++) {
        uv_pipe_init(loop, &child->pipes[i], 0);
        child->pipes[i].data = child;
        if (options->streams[i] == STREAM_PIPE)
            streams[i] = (uv_stdio_container_t){UV_CREATE_PIPE |
                                                    (i == STDIN_FILENO ? UV_READABLE_PIPE : UV_WRITABLE_PIPE),
                                                {.stream = (uv_stream_t *)&child->pipes[i]}};
        else if (options->streams[i] != STREAM_NONE)
            streams[i] = (uv_stdio_container_t){UV_INHERIT_FD, {.fd = options->streams[i]}};
    }
    uv_process_options_t spawning = {on_process_exit,
                                     options->command[0],
                                     options->command,
                                     options->environment,
                                     .stdio_count = STANDARD_STREAMS,
                                     .stdio = streams};
    int fault = uv_spawn(loop, &child->process, &spawning);
    child->process.data = child;
    child->is_running = !fault;
    for (int i = STDOUT_FILENO; !fault && i < STANDARD_STREAMS; i++)
        child_process_read(child, i, options->streams[i] == STREAM_PIPE);
    return fault;
}

void child_process_signal(struct child_process *child, int signal) {
    if (child->is_running)
        uv_process_kill(&child->process, signal);
}

void child_process_free(struct child_process *child) {
    for (int i = 0; i < STANDARD_STREAMS; i++)
        uv_close((uv_handle_t *)&child->pipes[i], on_closed);
    child_process_signal(child, SIGKILL);
    if (!child->is_running) // otherwise it is closed once it has been reaped
        uv_close((uv_handle_t *)&child->process, on_closed);
}
