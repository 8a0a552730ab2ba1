#include "credentials.h"

#include <stdlib.h>

#define TOKEN_FILE_PERIOD SECONDS(60)
// Even what has expired by our clock is tried for this long, or a wrong clock would run the plugin for ever.
#define SHORTEST_USE SECONDS(1)

static void on_plugin_done(void *context, json_object *status, const char *failure) {
    struct credentials *credentials = context;
    credentials->plugin = NULL;
    if (status) {
        text_replace(&credentials->token, json_text_at(status, "token"));
        text_replace(&credentials->certificate_pem, json_text_at(status, "clientCertificateData"));
        text_replace(&credentials->key_pem, json_text_at(status, "clientKeyData"));
        int64_t expiry = time_parse(json_text_at(status, "expirationTimestamp"));
        int64_t life = expiry - time_now();
        credentials->usable_to = expiry ? time_monotonic() + GREATER(life, SHORTEST_USE) : INT64_MAX;
        credentials->edition++;
    }
    credentials->on_renewed(credentials->context, status ? NULL : failure);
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
        credentials->plugin =
            plugin_start(credentials->loop, credentials->config, on_plugin_done, credentials);
    return false;
}

bool credentials_refused(struct credentials *credentials, int64_t edition) {
    if (edition == credentials->edition)
        credentials->usable_to = 0;
    return credentials->config->token_file || credentials->config->exec_command.count > 0;
}

void credentials_clear(struct credentials *credentials) {
    plugin_cancel(credentials->plugin);
    free(credentials->token);
    free(credentials->certificate_pem);
    free(credentials->key_pem);
}
