// The plugin's commands that the page may run. It chooses only names and numbers, never an option.
#include "server.h"

#include <inttypes.h>
#include <string.h>

#define CHART_POINTS "--points=2000"
#define MANIFEST_LIMIT MIB

static void start_command(const struct call *call, struct texts *command, const char *name,
                          const char *namespace) {
    const char *const *plugin = call->dashboard->options->plugin_command;
    texts_append(command, plugin[0]);
    texts_append(command, name);
    for (const char *const *option = plugin + 1; *option; option++)
        texts_append(command, *option);
    *LIST_APPEND(*command) = text_format("--namespace=%s", namespace);
}

static bool start_job_command(const struct call *call, struct texts *command, const char *name) {
    const char *namespace = call_name(call, "namespace");
    const char *job = namespace ? call_name(call, "name") : NULL;
    if (!job)
        return false;
    start_command(call, command, name, namespace);
    texts_append(command, job);
    return true;
}

static bool add_learner(const struct call *call, struct texts *command) {
    const char *role = call_name(call, "role");
    if (!role)
        return false;
    *LIST_APPEND(*command) = text_format("--role=%s", role);
    *LIST_APPEND(*command) = text_format("--learner=%" PRId64, json_integer_at(call->arguments, "learner"));
    return true;
}

static void run(const struct call *call, struct texts *command, struct subprocess_options options) {
    *LIST_APPEND(*command) = NULL;
    options.command = command->items;
    subprocess_start(call, &options);
}

void call_logs(const struct call *call) {
    autotexts command = {0};
    if (!start_job_command(call, &command, "logs") || !add_learner(call, &command))
        return;
    texts_append(&command, "--follow");
    run(call, &command, (struct subprocess_options){0});
}

void call_metrics(const struct call *call) {
    autotexts command = {0};
    if (!start_job_command(call, &command, "metrics") || !add_learner(call, &command))
        return;
    texts_append(&command, CHART_POINTS);
    texts_append(&command, "--output=json");
    run(call, &command, (struct subprocess_options){0});
}

void call_download(const struct call *call) {
    autotexts command = {0};
    if (!start_job_command(call, &command, "download"))
        return;
    texts_append(&command, "--tar");
    autofree char *file_name = text_format("%s.tar", json_text_at(call->arguments, "name"));
    run(call, &command, (struct subprocess_options){.file_name = file_name});
}

void call_checkpoints(const struct call *call) {
    autotexts command = {0};
    if (!start_job_command(call, &command, "checkpoints"))
        return;
    texts_append(&command, "--output=json");
    run(call, &command, (struct subprocess_options){0});
}

void call_stacks(const struct call *call) {
    autotexts command = {0};
    if (!start_job_command(call, &command, "stacks"))
        return;
    int64_t attempt = json_integer_at(call->arguments, "attempt");
    if (attempt)
        *LIST_APPEND(command) = text_format("--attempt=%" PRId64, attempt);
    run(call, &command, (struct subprocess_options){0});
}

void call_rerun(const struct call *call) {
    autotexts command = {0};
    bool is_named = json_member(call->arguments, "newName");
    if (!start_job_command(call, &command, "rerun") || (is_named && !call_name(call, "newName")))
        return;
    if (is_named)
        *LIST_APPEND(command) = text_format("--name=%s", json_text_at(call->arguments, "newName"));
    if (json_flag_at(call->arguments, "fresh"))
        texts_append(&command, "--fresh");
    texts_append(&command, "--output=json");
    run(call, &command, (struct subprocess_options){0});
}

// The first that one of them names, or NULL.
static const char *namespace_in(json_object *objects) {
    JSON_FOR_EACH (object, objects) {
        bool is_list = text_equal(json_text_at(object, "kind"), "List");
        const char *named =
            is_list ? namespace_in(json_member(object, "items")) : json_text_at(object, "metadata.namespace");
        if (!text_is_empty(named))
            return named;
    }
    return NULL;
}

// A manifest's own namespace wins. One that cannot be read is left for the command to explain.
void call_submit(const struct call *call) {
    const struct dashboard_options *options = call->dashboard->options;
    const char *manifest = text_or(json_text_at(call->arguments, "manifest"), "");
    if (strlen(manifest) > MANIFEST_LIMIT) {
        reply_error(call->exchange, 413, "the manifest is over 1 MiB; put code and data in a source instead");
        return;
    }
    struct error ignored;
    autojson *documents = yaml_parse_documents(manifest, strlen(manifest), &ignored);
    if (!documents) // not all JSON is YAML
        documents = JSON_ARRAY(json_parse_text(manifest));
    const char *own = namespace_in(documents);
    if (own && !name_is_valid(own)) {
        reply_error(call->exchange, 400, "metadata.namespace must be lower-case letters, digits and -");
        return;
    }
    if (own && !options->all_namespaces && !text_equal(own, options->config->namespace)) {
        reply_error(call->exchange, 400,
                    "the manifest is for namespace %s, and this dashboard shows only %s; take out "
                    "metadata.namespace, or use a dashboard that shows %s",
                    own, options->config->namespace, own);
        return;
    }
    const char *namespace = own ?: call_name(call, "namespace");
    if (!namespace)
        return;
    autotexts command = {0};
    start_command(call, &command, "submit", namespace);
    texts_append(&command, "-f");
    texts_append(&command, "-");
    texts_append(&command, "--output=json");
    if (json_flag_at(call->arguments, "dryRun"))
        texts_append(&command, "--dry-run=server");
    run(call, &command, (struct subprocess_options){.input = manifest});
}
