// A subprocess is held back while its output waits to be collected, and is ended when nobody asks any more.
#include "server.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

#define SUBPROCESS_LIMIT 64
#define OUTPUT_LIMIT MIB
#define NOTES_LIMIT (8 * KIB)
#define PATIENCE SECONDS(90)    // a hidden tab's timers may run only once a minute
#define TIME_TO_END SECONDS(10) // for the child to remove its reader pod
#define READ_SIZE (64 * KIB)

struct subprocess {
    struct dashboard *dashboard; // NULL once it is stopped: it then only waits for the exit
    struct secret id;
    uv_process_t process;
    uv_pipe_t pipe;
    int open_handles;
    int notes; // the child's stderr
    struct wakeup *deadline;
    struct buffer output;
    int64_t output_total;
    bool has_exited;
    bool has_failed;
    bool is_drained;

    char *file_headers; // NULL unless the output is a file
    bool is_file_taken;
    struct http_exchange *download;
    bool is_sending;
    struct subprocess *prev, *next;
};

static bool has_ended(const struct subprocess *child) {
    return child->has_exited && child->is_drained;
}

static void on_handle_closed(uv_handle_t *handle) {
    struct subprocess *child = handle->data;
    if (--child->open_handles > 0)
        return;
    close_descriptor(&child->notes);
    buffer_free(&child->output);
    free(child->file_headers);
    free(child);
}

static void release(struct subprocess *child) {
    wakeup_free(child->deadline);
    uv_close((uv_handle_t *)&child->process, on_handle_closed);
    uv_close((uv_handle_t *)&child->pipe, on_handle_closed);
}

static void on_output(uv_stream_t *pipe, ssize_t length, const uv_buf_t *bytes);

static void lend_space(uv_handle_t *pipe, size_t suggested, uv_buf_t *bytes) {
    (void)pipe;
    (void)suggested;
    static char space[READ_SIZE];
    *bytes = uv_buf_init(space, sizeof space);
}

static void want_more_output(struct subprocess *child) {
    buffer_clear(&child->output);
    if (!child->is_drained)
        uv_read_start((uv_stream_t *)&child->pipe, lend_space, on_output);
}

static void stop(struct subprocess *child) {
    DL_DELETE(child->dashboard->subprocesses, child);
    child->dashboard = NULL;
    if (child->download)
        http_hang_up(STEAL(child->download));
    if (child->has_exited) {
        release(child);
        return;
    }
    want_more_output(child); // a child that is stuck in a write could not clean up
    uv_process_kill(&child->process, SIGTERM);
    wakeup_set(child->deadline, TIME_TO_END);
}

static void on_deadline(void *context) {
    struct subprocess *child = context;
    if (child->dashboard)
        stop(child);
    else
        uv_process_kill(&child->process, SIGKILL);
}

static void send_file(struct subprocess *child);

static void on_part_sent(struct http_exchange *exchange) {
    struct subprocess *child = exchange->context;
    child->is_sending = false;
    send_file(child);
}

static void send_file(struct subprocess *child) {
    if (!child->download || child->is_sending)
        return;
    if (child->output.length > 0) {
        child->is_sending = true;
        http_respond_part(child->download, "application/x-tar", child->output.data, child->output.length,
                          on_part_sent);
        want_more_output(child);
    } else if (has_ended(child)) {
        // A browser marks a reply that is cut short as failed, so no broken archive passes for a whole one.
        if (child->has_failed)
            http_hang_up(STEAL(child->download));
        else
            http_respond_part(STEAL(child->download), "application/x-tar", "", 0, NULL);
        wakeup_set(child->deadline, PATIENCE);
    }
}

static void on_output(uv_stream_t *pipe, ssize_t length, const uv_buf_t *bytes) {
    struct subprocess *child = pipe->data;
    child->is_drained = length < 0;
    if (length > 0 && child->dashboard) {
        buffer_append(&child->output, bytes->base, length);
        child->output_total += length;
    }
    if (child->is_drained || child->output.length >= OUTPUT_LIMIT)
        uv_read_stop(pipe);
    send_file(child);
}

static void on_child_exit(uv_process_t *process, int64_t status, int signal_number) {
    struct subprocess *child = process->data;
    child->has_exited = true;
    child->has_failed = status != 0 || signal_number != 0;
    if (child->dashboard)
        send_file(child);
    else
        release(child);
}

// In memory, since a manifest may hold a Secret. Gives -1, and sets errno, if it fails.
static int memory_file(const char *content) {
    int file = memfd_create("ffdl-subprocess", MFD_CLOEXEC);
    if (file >= 0 && (!file_write_all(file, content, strlen(content)) || lseek(file, 0, SEEK_SET) != 0))
        close_descriptor(&file);
    return file;
}

static int spawn(struct subprocess *child, char **command, int input) {
    uv_loop_t *loop = &child->dashboard->loop;
    uv_pipe_init(loop, &child->pipe, 0);
    uv_stdio_container_t streams[] = {
        {.flags = UV_INHERIT_FD, .data.fd = input},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&child->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = child->notes},
    };
    uv_process_options_t options = {.exit_cb = on_child_exit,
                                    .file = command[0],
                                    .args = command,
                                    .stdio_count = COUNT_OF(streams),
                                    .stdio = streams};
    int fault = uv_spawn(loop, &child->process, &options); // the handle must be closed even if it fails
    child->process.data = child->pipe.data = child;
    child->open_handles = 2;
    return fault;
}

void subprocess_start(const struct call *call, const struct subprocess_options *options) {
    struct dashboard *dashboard = call->dashboard;
    struct subprocess *child = NULL;
    int count = 0;
    DL_COUNT(dashboard->subprocesses, child, count);
    if (count >= SUBPROCESS_LIMIT) {
        reply_error(call->exchange, 429, "%d logs, charts and downloads are open already; close some tabs",
                    count);
        return;
    }
    autoclose int input = memory_file(text_or(options->input, ""));
    child = allocate(sizeof *child);
    *child = (struct subprocess){.dashboard = dashboard,
                                 .id = secret_create(),
                                 .notes = memory_file(""),
                                 .deadline = wakeup_create(&dashboard->loop, on_deadline, child)};
    int fault = spawn(child, options->command, input);
    if (fault) {
        release(child);
        reply_error(call->exchange, 500, "cannot run %s: %s", options->command[0], uv_strerror(fault));
        return;
    }
    if (options->file_name)
        child->file_headers = text_format(
            GUARD_HEADERS "Content-Disposition: attachment; filename=\"%s\"\r\n", options->file_name);
    DL_APPEND(dashboard->subprocesses, child);
    want_more_output(child);
    wakeup_set(child->deadline, PATIENCE);
    autojson *reply = JSON_OBJECT({"task", json_text(child->id.text)});
    reply_json(call->exchange, json_render(reply));
}

static struct subprocess *find(struct dashboard *dashboard, struct http_exchange *exchange, const char *id) {
    for (struct subprocess *child = dashboard->subprocesses; child; child = child->next)
        if (secret_matches(&child->id, id))
            return child;
    reply_error(exchange, 410, "this was stopped, or was left unread for too long; start it again");
    return NULL;
}

static char *last_notes(const struct subprocess *child) {
    char bytes[NOTES_LIMIT];
    off_t size = lseek(child->notes, 0, SEEK_END);
    ssize_t length = pread(child->notes, bytes, sizeof bytes, GREATER(size - (off_t)sizeof bytes, 0));
    return text_printable(bytes, GREATER(length, 0), 3 * sizeof bytes);
}

// Gives the output that has come since the last call; or, if there is none or it is a file, the subprocess's
// state.
void call_read(const struct call *call) {
    struct subprocess *child = find(call->dashboard, call->exchange, json_text_at(call->arguments, "task"));
    if (!child)
        return;
    if (!child->download)
        wakeup_set(child->deadline, PATIENCE);
    if (child->output.length > 0 && !child->file_headers) {
        http_respond(call->exchange, 200, "application/octet-stream", child->output.data,
                     child->output.length);
        want_more_output(child);
        return;
    }
    autofree char *notes = last_notes(child);
    bool is_over = has_ended(child) && !child->download && (child->has_failed || child->output.length == 0);
    autojson *state = JSON_OBJECT({"ended", json_flag(is_over)}, {"failed", json_flag(child->has_failed)},
                                  {"bytes", json_integer(child->output_total)}, {"notes", json_text(notes)});
    reply_json(call->exchange, json_render(state));
}

void call_stop(const struct call *call) {
    struct subprocess *child = find(call->dashboard, call->exchange, json_text_at(call->arguments, "task"));
    if (!child)
        return;
    stop(child);
    reply_json(call->exchange, "{}");
}

static void on_download_abandoned(struct http_exchange *exchange) {
    struct subprocess *child = exchange->context;
    child->download = NULL;
    stop(child);
}

// A browser sends no token when it saves a file. The subprocess's ID stands in for it, once.
void subprocess_serve_file(struct dashboard *dashboard, struct http_exchange *exchange, const char *id) {
    struct subprocess *child = find(dashboard, exchange, id);
    if (!child)
        return;
    if (!child->file_headers || child->is_file_taken) {
        reply_error(exchange, 410, "this download has been used; start another from the job's page");
        return;
    }
    child->is_file_taken = true;
    child->download = exchange;
    exchange->context = child;
    exchange->on_abandoned = on_download_abandoned;
    exchange->reply_headers = child->file_headers;
    wakeup_cancel(child->deadline);
    send_file(child);
}

void subprocesses_stop(struct dashboard *dashboard) {
    while (dashboard->subprocesses)
        stop(dashboard->subprocesses);
}
