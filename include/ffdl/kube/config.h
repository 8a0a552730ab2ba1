// Where the API server is, and who we are: from a kubeconfig or a service account.
#pragma once

#include <ffdl/base.h>

#define CREDENTIAL_LIMIT (1 * MIB)

struct kube_config {
    char *server; // with no trailing slash
    char *namespace;
    char *ca_pem;
    char *server_name;
    bool insecure;
    char *proxy;

    char *certificate_pem;
    char *key_pem;
    char *token;
    char *token_file;     // read again as it rotates
    struct texts headers; // for impersonation
    // A credential plugin.
    struct texts exec_command;
    struct texts exec_environment; // "NAME=value"
    char *exec_info;               // JSON: the ExecCredential that it is given
    char *exec_hint;
};

// Takes the first of: `path`, the files in $KUBECONFIG, ~/.kube/config, and the pod's service account.
// `path` and `context` may be NULL. Clear the config even after a failure.
bool kube_config_load(struct kube_config *empty_config, const char *path, const char *context,
                      struct error *error);
void kube_config_clear(struct kube_config *config);

char *token_file_read(const char *path, struct error *error);
bool fits_in_header(const char *text);
