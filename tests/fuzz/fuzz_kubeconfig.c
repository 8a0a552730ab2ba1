// The input is a whole kubeconfig, and also the cluster and the user of one that is otherwise right.
#include "kube/config/kubeconfig.h"

#include <json-c/json.h>
#include <stdlib.h>

// So that no input names a file of this machine.
static void remove_paths(json_object *json) {
    JSON_FOR_EACH (item, json)
        remove_paths(item);
    if (!json_object_is_type(json, json_type_object))
        return;
    json_object_object_del(json, "certificate-authority");
    json_object_object_del(json, "client-certificate");
    json_object_object_del(json, "client-key");
    json_object_object_foreach (json, key, value) {
        (void)key;
        remove_paths(value);
    }
}

static void select_from(json_object *file) {
    autojson *merged = json_object_new_object();
    CLEANUP(kube_config_clear) struct kube_config config = {0};
    struct error error;
    if (kubeconfig_merge(merged, file, "/folder", &error) &&
        kubeconfig_select(&config, merged, NULL, &error) && !fits_in_header(config.token))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length) {
    struct error error;
    autojson *documents = yaml_parse_documents((const char *)data, length, &error);
    json_object *input = json_item(documents, 0);
    if (!input)
        return 0;
    remove_paths(input);
    select_from(input);
    autojson *file = json_parse_text(
        "{\"current-context\":\"x\",\"clusters\":[{\"name\":\"x\"}],\"users\":[{\"name\":\"x\"}],"
        "\"contexts\":[{\"name\":\"x\",\"context\":{\"cluster\":\"x\",\"user\":\"x\"}}]}");
    if (json_object_is_type(input, json_type_object) && !json_member(input, "server"))
        json_set(input, "server", json_text("s"));
    json_set(json_item(json_at(file, "clusters"), 0), "cluster", json_clone(input));
    json_set(json_item(json_at(file, "users"), 0), "user", json_clone(input));
    select_from(file);
    return 0;
}
