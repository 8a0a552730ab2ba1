#include "kubeconfig.h"

#include <json-c/json.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define EXEC_V1 "client.authentication.k8s.io/v1"

// An unquoted name such as 123 is still a name.
static const char *scalar_at(json_object *json, const char *path) {
    json_object *value = json_at(json, path);
    bool is_scalar =
        !json_object_is_type(value, json_type_object) && !json_object_is_type(value, json_type_array);
    const char *text = is_scalar ? json_object_get_string(value) : NULL;
    return text_is_empty(text) ? NULL : text;
}

static void make_paths_absolute(json_object *entry, const char *folder) {
    static const char *const fields[] = {"certificate-authority", "client-certificate", "client-key",
                                         "tokenFile", "exec.command"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *path = json_text_at(entry, fields[i]);
        if (text_is_empty(path) || path[0] == '/' ||
            (text_equal(fields[i], "exec.command") && !strchr(path, '/')))
            continue;
        autofree char *absolute = text_format("%s/%s", folder, path);
        json_set(entry, fields[i], json_text(absolute));
    }
}

static bool merge_entries(json_object *merged, json_object *file, const char *kind, const char *folder,
                          struct error *error) {
    autofree char *plural = text_format("%ss", kind);
    json_object *list = json_member(file, plural);
    if (list && !json_object_is_type(list, json_type_array))
        return error_set(error, "`%s` must be a list of entries, each with `name` and `%s`", plural, kind);
    if (!json_member(merged, kind))
        json_set_member(merged, kind, json_object_new_object());
    json_object *known = json_member(merged, kind);
    JSON_FOR_EACH (item, list) {
        const char *name = scalar_at(item, "name");
        json_object *entry = json_member(item, kind);
        if (!name || json_member(known, name))
            continue;
        if (entry && !json_object_is_type(entry, json_type_object))
            return error_set(error, "%s \"%s\": `%s` must hold fields", kind, name, kind);
        make_paths_absolute(entry, folder);
        json_set_member(known, name, entry ? json_object_get(entry) : json_object_new_object());
    }
    return true;
}

bool kubeconfig_merge(json_object *merged, json_object *file, const char *folder, struct error *error) {
    if (!json_object_is_type(file, json_type_object))
        return error_set(error, "not a kubeconfig: it has no `clusters`, `users` or `contexts`");
    if (!json_member(merged, "current-context"))
        json_set_member(merged, "current-context", json_text(scalar_at(file, "current-context")));
    return merge_entries(merged, file, "cluster", folder, error) &&
           merge_entries(merged, file, "user", folder, error) &&
           merge_entries(merged, file, "context", folder, error);
}

static json_object *find_entry(json_object *merged, const char *kind, const char *name, struct error *error) {
    json_object *known = json_member(merged, kind);
    json_object *entry = json_member(known, name);
    if (entry)
        return entry;
    autobuffer names = {0};
    json_object_object_foreach (known, other, unused) {
        (void)unused;
        buffer_printf(&names, "%s%s", names.length ? ", " : "", other);
    }
    error_set(error, "there is no %s \"%s\"; `%ss` has: %s", kind, text_or(name, ""), kind,
              text_or(names.data, "none"));
    return NULL;
}

// The field `<name>-data` wins over the file that `<name>` points to.
static bool read_pem(char **pem, json_object *entry, const char *name, struct error *error) {
    autofree char *data_name = text_format("%s-data", name);
    const char *data = scalar_at(entry, data_name);
    const char *path = scalar_at(entry, name);
    autobuffer content = {0};
    if (!data && !path)
        return true;
    if (data && !base64_decode(&content, data))
        return error_set(error, "`%s` is not base64; it must be the PEM file, encoded with `base64 -w0`",
                         data_name);
    if (!data && !file_read(&content, path, CREDENTIAL_LIMIT, error))
        return error_wrap(error, "`%s`", name);
    if (!text_contains(content.data, "-----BEGIN "))
        return error_set(error, "`%s` is not in PEM form: it has no -----BEGIN line",
                         data ? data_name : name);
    *pem = text_trim(buffer_take(&content));
    return true;
}

static bool read_server(struct kube_config *config, const char *written, struct error *error) {
    if (!written)
        return error_set(error, "`server` is missing; it is the API server's URL, as in https://host:6443");
    autofree char *server = text_trim(text_copy(written));
    for (size_t length = strlen(server); length > 0 && server[length - 1] == '/';)
        server[--length] = '\0';
    config->server = text_format("%s%s", strstr(server, "://") ? "" : "https://", server);
    if (strncasecmp(config->server, "https://", 8) != 0 && strncasecmp(config->server, "http://", 7) != 0)
        return error_set(error, "`server` is \"%s\"; it must start with https://", written);
    return true;
}

static bool read_cluster(struct kube_config *config, json_object *cluster, struct error *error) {
    json_object *insecure = json_at(cluster, "insecure-skip-tls-verify");
    if (insecure && !json_object_is_type(insecure, json_type_boolean))
        return error_set(error, "`insecure-skip-tls-verify` must be true or false, with no quotes");
    config->insecure = json_flag_at(insecure, "");
    config->server_name = text_copy(scalar_at(cluster, "tls-server-name"));
    config->proxy = text_copy(scalar_at(cluster, "proxy-url"));
    if (!read_server(config, scalar_at(cluster, "server"), error) ||
        !read_pem(&config->ca_pem, cluster, "certificate-authority", error))
        return false;
    if (config->insecure && config->ca_pem)
        return error_set(error,
                         "`insecure-skip-tls-verify` would ignore `certificate-authority`; remove one");
    return true;
}

static json_object *describe_cluster(const struct kube_config *config, json_object *cluster) {
    autofree char *ca = config->ca_pem ? base64_encode(config->ca_pem, strlen(config->ca_pem)) : NULL;
    json_object *extension =
        json_find(json_at(cluster, "extensions"), "name", "client.authentication.k8s.io/exec");
    return JSON_OBJECT({"server", json_text(config->server)},
                       {"tls-server-name", json_text(config->server_name)},
                       {"insecure-skip-tls-verify", json_flag(config->insecure)},
                       {"certificate-authority-data", json_text(ca)}, {"proxy-url", json_text(config->proxy)},
                       {"config", json_clone(json_at(extension, "extension"))});
}

static bool read_exec(struct kube_config *config, json_object *exec, json_object *cluster,
                      struct error *error) {
    const char *version = scalar_at(exec, "apiVersion");
    const char *mode = text_or(scalar_at(exec, "interactiveMode"), "IfAvailable");
    bool is_interactive = !text_equal(mode, "Never") && isatty(STDIN_FILENO);
    if (!scalar_at(exec, "command"))
        return error_set(error, "`exec.command` is missing; it names the program that prints credentials");
    if (!text_equal(version, EXEC_V1) && !text_equal(version, EXEC_V1 "beta1"))
        return error_set(error, "`exec.apiVersion` is \"%s\"; use " EXEC_V1, text_or(version, ""));
    if (text_equal(mode, "Always") && !is_interactive)
        return error_set(error, "`exec.interactiveMode` is Always, but there is no terminal");
    texts_append(&config->exec_command, scalar_at(exec, "command"));
    JSON_FOR_EACH (argument, json_at(exec, "args"))
        texts_append(&config->exec_command, text_or(scalar_at(argument, ""), ""));
    JSON_FOR_EACH (variable, json_at(exec, "env")) {
        autofree char *setting = text_format("%s=%s", text_or(scalar_at(variable, "name"), ""),
                                             text_or(scalar_at(variable, "value"), ""));
        texts_append(&config->exec_environment, setting);
    }
    autojson *info = JSON_OBJECT({"apiVersion", json_text(version)}, {"kind", json_text("ExecCredential")},
                                 {"spec", JSON_OBJECT({"interactive", json_flag(is_interactive)})});
    if (json_flag_at(exec, "provideClusterInfo"))
        json_set(info, "spec.cluster", describe_cluster(config, cluster));
    config->exec_info = text_copy(json_render(info));
    config->exec_hint = text_copy(scalar_at(exec, "installHint"));
    return true;
}

static bool add_header(struct kube_config *config, const char *name, const char *value) {
    autofree char *header = text_format("Impersonate-%s: %s", name, text_or(value, ""));
    if (value)
        texts_append(&config->headers, header);
    return fits_in_header(header);
}

static bool read_impersonation(struct kube_config *config, json_object *user, struct error *error) {
    bool fits = add_header(config, "User", scalar_at(user, "as")) &&
                add_header(config, "Uid", scalar_at(user, "as-uid"));
    JSON_FOR_EACH (group, json_at(user, "as-groups"))
        fits = fits && add_header(config, "Group", scalar_at(group, ""));
    json_object *extras = json_at(user, "as-user-extra");
    if (json_object_is_type(extras, json_type_object)) {
        json_object_object_foreach (extras, key, values) {
            autofree char *encoded = text_url_encode(key, "");
            autofree char *name = text_format("Extra-%s", encoded);
            JSON_FOR_EACH (value, values)
                fits = fits && add_header(config, name, scalar_at(value, ""));
        }
    }
    return fits || error_set(error, "`as` and the fields like it must each be one line");
}

static bool read_user(struct kube_config *config, json_object *user, json_object *cluster,
                      struct error *error) {
    if (json_at(user, "auth-provider") || scalar_at(user, "password"))
        return error_set(
            error, "`auth-provider` and `password` are not supported; use `exec`, `token` or a certificate");
    if (!read_pem(&config->certificate_pem, user, "client-certificate", error) ||
        !read_pem(&config->key_pem, user, "client-key", error) || !read_impersonation(config, user, error))
        return false;
    if (config->certificate_pem && !config->key_pem)
        return error_set(error, "`client-certificate` needs `client-key` or `client-key-data`");
    config->token_file = text_copy(scalar_at(user, "tokenFile"));
    if (scalar_at(user, "token"))
        config->token = text_trim(text_copy(scalar_at(user, "token")));
    if (!fits_in_header(config->token))
        return error_set(error, "`token` must be one line");
    bool has_credentials = config->token || config->token_file || config->certificate_pem;
    return has_credentials || !json_at(user, "exec") ||
           read_exec(config, json_at(user, "exec"), cluster, error);
}

bool kubeconfig_select(struct kube_config *empty_config, json_object *merged, const char *context,
                       struct error *error) {
    const char *name = text_or(context, scalar_at(merged, "current-context"));
    if (text_is_empty(name))
        return error_set(error, "`current-context` is not set; set it, or pass --context");
    json_object *entry = find_entry(merged, "context", name, error);
    if (!entry)
        return false;
    const char *cluster_name = scalar_at(entry, "cluster");
    const char *user_name = scalar_at(entry, "user");
    json_object *cluster = find_entry(merged, "cluster", cluster_name, error);
    json_object *user = cluster && user_name ? find_entry(merged, "user", user_name, error) : NULL;
    if (!cluster || (user_name && !user))
        return error_wrap(error, "context \"%s\"", name);
    empty_config->namespace = text_copy(text_or(scalar_at(entry, "namespace"), "default"));
    if (!read_cluster(empty_config, cluster, error))
        return error_wrap(error, "cluster \"%s\"", cluster_name);
    return !user || read_user(empty_config, user, cluster, error) ||
           error_wrap(error, "user \"%s\"", user_name);
}
