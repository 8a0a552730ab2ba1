// Finds the configuration.
#include "kubeconfig.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"

bool fits_in_header(const char *text) {
    return !text || !strpbrk(text, "\r\n");
}

char *token_file_read(const char *path, struct error *error) {
    autobuffer content = {0};
    if (!file_read(&content, path, CREDENTIAL_LIMIT, error))
        return NULL;
    char *token = text_trim(buffer_take(&content));
    if (*token && fits_in_header(token))
        return token;
    error_set(error, "%s must hold a token, on one line", path);
    free(token);
    return NULL;
}

bool service_account_read(struct kube_config *empty_config, const char *folder, struct error *error) {
    const char *host = text_or(getenv("KUBERNETES_SERVICE_HOST"), "");
    empty_config->server = text_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                                       text_or(getenv("KUBERNETES_SERVICE_PORT"), "443"));
    empty_config->token_file = text_format("%s/token", folder);
    autofree char *ca_path = text_format("%s/ca.crt", folder);
    autofree char *namespace_path = text_format("%s/namespace", folder);
    autobuffer ca = {0};
    autobuffer namespace = {0};
    if (!file_read(&ca, ca_path, CREDENTIAL_LIMIT, error) ||
        !file_read(&namespace, namespace_path, KIB, error))
        return error_wrap(error,
                          "the pod's service account is not mounted (see automountServiceAccountToken)");
    empty_config->ca_pem = buffer_take(&ca);
    empty_config->namespace = text_trim(buffer_take(&namespace));
    return true;
}

// As for kubectl, files in $KUBECONFIG that do not exist are passed over.
static void find_files(struct texts *paths) {
    autofree char *usual = text_format("%s/.kube/config", text_or(getenv("HOME"), ""));
    autofree char *listed = text_copy(text_or(getenv("KUBECONFIG"), usual));
    for (char *rest = listed, *path; (path = strsep(&rest, ":"));)
        if (access(path, F_OK) == 0)
            texts_append(paths, path);
}

static bool merge_file(json_object *merged, const char *path, struct error *error) {
    autojson *file = yaml_read_file(path, error);
    if (!file)
        return false;
    autofree char *scratch = text_copy(path);
    autofree char *folder = realpath(dirname(scratch), NULL);
    return kubeconfig_merge(merged, file, text_or(folder, "."), error) || error_wrap(error, "%s", path);
}

bool kube_config_load(struct kube_config *empty_config, const char *path, const char *context,
                      struct error *error) {
    autotexts paths = {0};
    if (text_is_empty(path))
        find_files(&paths);
    else
        texts_append(&paths, path);
    if (paths.count == 0 && text_is_empty(context) && !text_is_empty(getenv("KUBERNETES_SERVICE_HOST")))
        return service_account_read(empty_config, SERVICE_ACCOUNT_FOLDER, error);
    if (paths.count == 0)
        return error_set(error, "no kubeconfig at %s; name one with --kubeconfig or $KUBECONFIG",
                         text_or(getenv("KUBECONFIG"), "~/.kube/config"));
    autojson *merged = JSON_OBJECT({NULL, NULL});
    FOR_EACH (each, paths)
        if (!merge_file(merged, *each, error))
            return false;
    return kubeconfig_select(empty_config, merged, context, error) ||
           error_wrap(error, "%s", paths.count == 1 ? paths.items[0] : "$KUBECONFIG");
}

void kube_config_clear(struct kube_config *config) {
    char *texts[] = {config->server,          config->namespace, config->ca_pem,   config->server_name,
                     config->proxy,           config->key_pem,   config->token,    config->token_file,
                     config->certificate_pem, config->exec_info, config->exec_hint};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    texts_free(&config->headers);
    texts_free(&config->exec_command);
    texts_free(&config->exec_environment);
    *config = (struct kube_config){0};
}
