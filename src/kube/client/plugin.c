#include "plugin.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLUGIN_TIMEOUT SECONDS(300) // long enough to log in with a browser

struct plugin_run {
    uv_process_t process;
    uv_pipe_t pipe;
    int open_handles;
    struct wakeup *deadline;
    const struct kube_config *config;
    plugin_callback *on_done;
    void *context;
    struct buffer output;
    struct error error;
    bool is_running;
    bool output_has_ended;
    char input[4 * KIB];
};

static void on_closed(uv_handle_t *handle) {
    struct plugin_run *run = handle->data;
    if (--run->open_handles > 0)
        return;
    buffer_free(&run->output);
    free(run);
}

void plugin_cancel(struct plugin_run *run) {
    if (!run)
        return;
    run->on_done = NULL;
    wakeup_free(run->deadline);
    uv_close((uv_handle_t *)&run->pipe, on_closed);
    // A process that still runs is closed when it has been reaped.
    if (run->is_running)
        uv_process_kill(&run->process, SIGKILL);
    else
        uv_close((uv_handle_t *)&run->process, on_closed);
}

// The output may hold a secret, so no message quotes it.
static json_object *read_status(json_object *credential, const struct kube_config *config,
                                struct error *error) {
    autojson *info = json_parse_text(config->exec_info);
    const char *version = json_text_at(info, "apiVersion");
    json_object *status = json_at(credential, "status");
    const char *token = json_text_at(status, "token");
    bool has_certificate =
        json_text_at(status, "clientCertificateData") && json_text_at(status, "clientKeyData");
    if (!text_equal(json_text_at(credential, "apiVersion"), version))
        error_set(error, "it must print an ExecCredential of %s", version);
    else if ((text_is_empty(token) && !has_certificate) || !fits_in_header(token))
        error_set(error, "it printed neither a token nor a certificate with its key");
    else
        return status;
    return NULL;
}

static void finish(struct plugin_run *run) {
    autojson *credential = json_parse_text(run->output.data);
    json_object *status = run->error.message[0] ? NULL : read_status(credential, run->config, &run->error);
    error_wrap(&run->error, "the kubeconfig's credential plugin %s failed",
               run->config->exec_command.items[0]);
    plugin_callback *on_done = run->on_done;
    plugin_cancel(run);
    on_done(run->context, status, run->error.message);
}

static void on_deadline(void *context) {
    struct plugin_run *run = context;
    if (run->is_running)
        error_set(&run->error, "it did not end within 5 minutes");
    finish(run);
}

static void on_process_exit(uv_process_t *process, int64_t code, int signal) {
    struct plugin_run *run = process->data;
    run->is_running = false;
    if (!run->on_done) {
        uv_close((uv_handle_t *)process, on_closed);
        return;
    }
    if (code || signal)
        error_set(&run->error, "it exited with code %d", signal ? 128 + signal : (int)code);
    // A child of its own, such as a browser, may keep the pipe open.
    wakeup_set(run->deadline, run->output_has_ended ? 0 : SECONDS(1));
}

static void lend_input(uv_handle_t *pipe, size_t suggested, uv_buf_t *bytes) {
    (void)suggested;
    struct plugin_run *run = pipe->data;
    *bytes = uv_buf_init(run->input, sizeof run->input);
}

static void on_output(uv_stream_t *pipe, ssize_t length, const uv_buf_t *bytes) {
    struct plugin_run *run = pipe->data;
    run->output_has_ended = length < 0;
    buffer_append(&run->output, bytes->base, GREATER(length, 0));
    if (run->output.length > CREDENTIAL_LIMIT)
        error_set(&run->error, "it printed more than 1 MiB");
    if (run->output.length > CREDENTIAL_LIMIT || (run->output_has_ended && !run->is_running))
        finish(run);
}

static void add_unless_set(struct texts *environment, const char *setting) {
    size_t name_length = strcspn(setting, "=") + 1;
    FOR_EACH (earlier, *environment)
        if (strncmp(*earlier, setting, name_length) == 0)
            return;
    texts_append(environment, setting);
}

static int spawn(uv_loop_t *loop, struct plugin_run *run) {
    const struct kube_config *config = run->config;
    autotexts arguments = {0};
    FOR_EACH (argument, config->exec_command)
        texts_append(&arguments, *argument);
    (void)LIST_APPEND(arguments);
    autotexts environment = {0};
    autofree char *info_setting = text_format("KUBERNETES_EXEC_INFO=%s", config->exec_info);
    texts_append(&environment, info_setting);
    FOR_EACH (setting, config->exec_environment)
        add_unless_set(&environment, *setting);
    for (char **setting = environ; *setting; setting++)
        add_unless_set(&environment, *setting);
    (void)LIST_APPEND(environment);

    autojson *info = json_parse_text(config->exec_info);
    uv_stdio_container_t streams[] = {
        {.flags = json_flag_at(info, "spec.interactive") ? UV_INHERIT_FD : UV_IGNORE,
         .data.fd = STDIN_FILENO},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&run->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    uv_process_options_t options = {.exit_cb = on_process_exit,
                                    .file = arguments.items[0],
                                    .args = arguments.items,
                                    .env = environment.items,
                                    .stdio = streams,
                                    .stdio_count = COUNT_OF(streams)};
    return uv_spawn(loop, &run->process, &options);
}

struct plugin_run *plugin_start(uv_loop_t *loop, const struct kube_config *config, plugin_callback *on_done,
                                void *context) {
    struct plugin_run *run = allocate(sizeof *run);
    run->process.data = run->pipe.data = run;
    run->open_handles = 2;
    run->config = config;
    run->on_done = on_done;
    run->context = context;
    run->deadline = wakeup_create(loop, on_deadline, run);
    uv_pipe_init(loop, &run->pipe, 0);
    int fault = spawn(loop, run);
    run->is_running = !fault;
    if (fault)
        error_set(&run->error, "%s. %s", uv_strerror(fault), text_or(config->exec_hint, "Is it installed?"));
    else
        uv_read_start((uv_stream_t *)&run->pipe, lend_input, on_output);
    wakeup_set(run->deadline, fault ? 0 : PLUGIN_TIMEOUT);
    return run;
}
