#include "testing.h"

#include "kube/config/kubeconfig.h"

#include <stdlib.h>
#include <string.h>

#define autoconfig CLEANUP(kube_config_clear) struct kube_config
#define PEM "-----BEGIN CERTIFICATE-----"
#define CONTEXT "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n"

static void write_file(const char *folder, const char *name, const char *text) {
    autofree char *path = text_format("%s/%s", folder, name);
    struct error error;
    assert_true(file_replace(path, text, strlen(text), 0600, &error));
}

static bool load(struct kube_config *config, const char *folder, const char *text, struct error *error) {
    write_file(folder, "config", text);
    autofree char *path = text_format("%s/config", folder);
    return kube_config_load(config, path, NULL, error);
}

static void paths_are_relative_to_the_file_and_data_wins(void **state) {
    autofolder *folder = create_test_folder();
    write_file(folder, "ca.pem", "\xEF\xBB\xBF" PEM "\r\n");
    autoconfig config = {0};
    struct error error;
    assert_true(
        load(&config, folder,
             CONTEXT
             "clusters: [{name: c, cluster: {server: 'host:6443/base/', certificate-authority: ca.pem}}]\n"
             "users: [{name: u, user: {tokenFile: t, client-key: absent, client-key-data: LS0tLS1CRUdJTiBL,\n"
             "  as: me, as-groups: [a, b], as-user-extra: {a/b: [c]}}}]",
             &error));
    assert_string_equal(config.server, "https://host:6443/base");
    assert_string_equal(config.namespace, "default");
    assert_string_equal(config.ca_pem, PEM);
    assert_string_equal(config.key_pem, "-----BEGIN K");
    assert_true(config.token_file[0] == '/' && text_ends_with(config.token_file, "/t"));
    assert_int_equal(config.headers.count, 4);
    assert_true(texts_contain(&config.headers, "Impersonate-Extra-a%2Fb: c"));
}

static void the_first_file_to_name_something_wins(void **state) {
    autofolder *folder = create_test_folder();
    write_file(folder, "empty", "");
    write_file(folder, "a", "current-context: 1\nclusters: [{name: c, cluster: {server: 'https://a'}}]");
    write_file(
        folder, "b",
        "current-context: two\nusers: null\nclusters: [{name: c, cluster: {server: 'https://b', proxy-url: "
        "p}}]\n"
        "contexts: [{name: 1, context: {cluster: c, namespace: one}}, {name: two, context: {cluster: c}}]");
    autofree char *list = text_format("%s/absent::%s/empty:%s/a:%s/b", folder, folder, folder, folder);
    setenv("KUBECONFIG", list, 1);
    autoconfig config = {0};
    autoconfig other = {0};
    struct error error;
    assert_true(kube_config_load(&config, NULL, NULL, &error));
    assert_string_equal(config.server, "https://a");
    assert_string_equal(config.namespace, "one");
    assert_null(config.proxy);
    assert_true(kube_config_load(&other, NULL, "two", &error));
    assert_string_equal(other.namespace, "default");
}

static void mistakes_are_named_and_secrets_are_not(void **state) {
#define CLUSTER(fields) CONTEXT "users: [{name: u}]\nclusters: [{name: c, cluster: {" fields "}}]"
#define USER(fields) \
    CONTEXT "clusters: [{name: c, cluster: {server: s}}]\nusers: [{name: u, user: {" fields "}}]"
    static const char *const cases[][2] = {
        {"", "`current-context` is not set"},
        {"just text", "not a kubeconfig"},
        {"clusters: {a: b}", "`clusters` must be a list"},
        {"current-context: z\ncontexts: [{name: a}, {name: b}]", "no context \"z\"; `contexts` has: a, b"},
        {CONTEXT, "context \"x\": there is no cluster \"c\""},
        {CLUSTER(""), "cluster \"c\": `server` is missing"},
        {CLUSTER("server: 'ftp://a'"), "must start with https://"},
        {CLUSTER("server: s, certificate-authority: absent"), "`certificate-authority`: cannot"},
        {CLUSTER("server: s, certificate-authority-data: DATA+OMITTED"),
         "`certificate-authority-data` is not"},
        {CLUSTER("server: s, insecure-skip-tls-verify: 'false'"), "true or false"},
        {USER("client-key-data: 'secret!'"), "user \"u\": `client-key-data` is not base64"},
        {USER("client-certificate-data: LS0tLS1CRUdJTiBL"), "needs `client-key`"},
        {USER("token: \"secret\\r\\nHost: x\""), "`token` must be one line"},
        {USER("as: \"a\\nb\""), "must each be one line"},
        {USER("auth-provider: {name: gcp}"), "not supported; use `exec`"},
        {USER("exec: {command: c}"), "`exec.apiVersion`"},
        {USER("exec: {}"), "`exec.command` is missing"},
    };
    autofolder *folder = create_test_folder();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        autoconfig config = {0};
        struct error error;
        assert_false(load(&config, folder, cases[i][0], &error));
        assert_contains(error.message, cases[i][1]);
        assert_contains(error.message, "/config");
        assert_false(text_contains(error.message, "secret"));
    }
}

static void a_pod_uses_its_service_account(void **state) {
    autofolder *folder = create_test_folder();
    setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
    setenv("KUBERNETES_SERVICE_PORT", "6443", 1);
    autoconfig unmounted = {0};
    autoconfig config = {0};
    struct error error;
    assert_false(service_account_read(&unmounted, folder, &error));
    assert_contains(error.message, "automountServiceAccountToken");
    write_file(folder, "ca.crt", PEM);
    write_file(folder, "namespace", "ffdl\n");
    assert_true(service_account_read(&config, folder, &error));
    assert_string_equal(config.server, "https://[::1]:6443");
    assert_string_equal(config.namespace, "ffdl");
    assert_string_equal(config.ca_pem, PEM);
    assert_true(text_ends_with(config.token_file, "/token"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_relative_to_the_file_and_data_wins),
        cmocka_unit_test(the_first_file_to_name_something_wins),
        cmocka_unit_test(mistakes_are_named_and_secrets_are_not),
        cmocka_unit_test(a_pod_uses_its_service_account),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
