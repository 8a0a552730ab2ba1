// A manifest in YAML. Whatever is imported has a usable name, a script and Secrets that its spec names.
#include "require.h"

#include <ffdl/import.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error;
    autojson *documents = yaml_parse_documents((const char *)data, size, &error);
    struct import_options options = {.no_workspace = size % 4 == 0};
    autoimported result = {0};
    if (!import_manifest(&result, json_item(documents, 0), &options, &error)) {
        REQUIRE(!strchr(error.message, '\n'));
        return 0;
    }
    const char *name = json_text_at(result.job, "metadata.name");
    size_t length = strlen(name);
    REQUIRE(length > 0 && length <= 63 && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == length);
    REQUIRE(*name != '-' && name[length - 1] != '-');
    REQUIRE(!text_is_empty(json_text_at(result.job, "spec.script")));
    JSON_FOR_EACH (secret, result.secrets)
        REQUIRE(
            text_contains(json_render(json_at(result.job, "spec")), json_text_at(secret, "metadata.name")));
    FOR_EACH (line, result.notes)
        REQUIRE(!strchr(*line, '\n'));
    return 0;
}
