#include "credentials.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PLUGIN_TIMEOUT SECONDS(300) // long enough to log in with a browser
#define TOKEN_FILE_PERIOD SECONDS(60)
// Even what has expired by our clock is tried for this long, or a wrong clock would run the plugin for ever.
#define SHORTEST_USE SECONDS(1)

// One run of a kubeconfig's credential plugin.
struct plugin_run {
    struct child_process *process;
    struct wakeup *deadline;
    struct buffer output;
    struct error error;
    bool has_exited;
    bool output_has_ended;
};

static void free_run(struct plugin_run *run) {
    child_process_free(run->process);
    wakeup_free(run->deadline);
    buffer_free(&run->output);
    free(run);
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

static void finish_plugin(struct credentials *credentials) {
    const struct kube_config *config = credentials->config;
    struct error error = credentials->plugin->error;
    autojson *credential = json_parse_text(credentials->plugin->output.data);
    json_object *status = error.message[0] ? NULL : read_status(credential, config, &error);
    error_wrap(&error, "the kubeconfig's credential plugin %s failed", config->exec_command.items[0]);
    free_run(STEAL(credentials->plugin));
    if (status) {
        text_replace(&credentials->token, json_text_at(status, "token"));
        text_replace(&credentials->certificate_pem, json_text_at(status, "clientCertificateData"));
        text_replace(&credentials->key_pem, json_text_at(status, "clientKeyData"));
        int64_t expiry = time_parse(json_text_at(status, "expirationTimestamp"));
        int64_t life = expiry - time_now();
        credentials->usable_to = expiry ? time_monotonic() + GREATER(life, SHORTEST_USE) : INT64_MAX;
        credentials->edition++;
    }
    credentials->on_renewed(credentials->context, status ? NULL : error.message);
}

static void on_deadline(void *context) {
    struct plugin_run *run = ((struct credentials *)context)->plugin;
    if (!run->has_exited)
        error_set(&run->error, "it did not end within 5 minutes");
    finish_plugin(context);
}

static void on_plugin_exit(void *context, int code) {
    struct plugin_run *run = ((struct credentials *)context)->plugin;
    run->has_exited = true;
    if (code)
        error_set(&run->error, "it exited with code %d", code);
    // A child of its own, such as a browser, may keep the pipe open.
    wakeup_set(run->deadline, run->output_has_ended ? 0 : SECONDS(1));
}

static void on_output(void *context, int stream, const char *data, size_t length) {
    (void)stream;
    struct plugin_run *run = ((struct credentials *)context)->plugin;
    run->output_has_ended = length == 0;
    buffer_append(&run->output, data, length);
    if (run->output.length > CREDENTIAL_LIMIT)
        error_set(&run->error, "it printed more than 1 MiB");
    if (run->output.length > CREDENTIAL_LIMIT || (run->output_has_ended && run->has_exited))
        finish_plugin(context);
}

static void add_unless_set(struct texts *environment, const char *setting) {
    size_t name_length = strcspn(setting, "=") + 1;
    if (!LIST_ANY(earlier, *environment, strncmp(*earlier, setting, name_length) == 0))
        texts_append(environment, setting);
}

static void start_plugin(struct credentials *credentials) {
    const struct kube_config *config = credentials->config;
    autotexts arguments = {0};
    FOR_EACH (argument, config->exec_command)
        texts_append(&arguments, *argument);
    (void)LIST_APPEND(arguments);
    autotexts environment = {0};
    *LIST_APPEND(environment) = text_format("KUBERNETES_EXEC_INFO=%s", config->exec_info);
    FOR_EACH (setting, config->exec_environment)
        add_unless_set(&environment, *setting);
    for (char **setting = environ; *setting; setting++)
        add_unless_set(&environment, *setting);
    (void)LIST_APPEND(environment);

    autojson *info = json_parse_text(config->exec_info);
    int input = json_flag_at(info, "spec.interactive") ? STDIN_FILENO : STREAM_NONE;
    struct child_process_options options = {
        arguments.items, environment.items, {input, STREAM_PIPE, STDERR_FILENO},
        on_output,       on_plugin_exit,    .context = credentials};
    struct plugin_run *run = credentials->plugin = allocate(sizeof *run);
    int fault = child_process_start(&run->process, credentials->loop, &options);
    run->has_exited = fault != 0;
    if (fault)
        error_set(&run->error, "%s. %s", uv_strerror(fault), text_or(config->exec_hint, "Is it installed?"));
    run->deadline = wakeup_create(credentials->loop, on_deadline, credentials);
    wakeup_set(run->deadline, fault ? 0 : PLUGIN_TIMEOUT);
}

static void read_from_config(struct credentials *credentials) {
    const struct kube_config *config = credentials->config;
    struct error error;
    autofree char *token = config->token_file ? token_file_read(config->token_file, &error) : NULL;
    if (config->token_file && !token)
        log_warning("cannot read the token file", "error", error.message);
    // A file that cannot be read leaves the last token in use.
    if (token || !credentials->token)
        text_replace(&credentials->token, token ? token : config->token);
    text_replace(&credentials->certificate_pem, config->certificate_pem);
    text_replace(&credentials->key_pem, config->key_pem);
    credentials->usable_to = config->token_file ? time_monotonic() + TOKEN_FILE_PERIOD : INT64_MAX;
    credentials->edition++;
}

bool credentials_are_ready(struct credentials *credentials) {
    if (time_monotonic() < credentials->usable_to)
        return true;
    if (credentials->config->exec_command.count == 0) {
        read_from_config(credentials);
        return true;
    }
    if (!credentials->plugin)
        start_plugin(credentials);
    return false;
}

bool credentials_refused(struct credentials *credentials, int64_t edition) {
    if (edition == credentials->edition)
        credentials->usable_to = 0;
    return credentials->config->token_file || credentials->config->exec_command.count > 0;
}

void credentials_clear(struct credentials *credentials) {
    if (credentials->plugin)
        free_run(credentials->plugin);
    free(credentials->token);
    free(credentials->certificate_pem);
    free(credentials->key_pem);
}
