// The plugin's commands that the page may run. It chooses only names and numbers, never an option.
#include "server.h"

#include <inttypes.h>
#include <string.h>

#define CHART_POINTS "--points=2000"
#define MANIFEST_LIMIT MIB

static bool start_command(const struct call *call, struct texts *command, const char *name) {
    const char *namespace = call_name(call, "namespace");
    if (!namespace)
        return false;
    const char *const *plugin = call->dashboard->options->plugin_command;
    texts_append(command, plugin[0]);
    texts_append(command, name);
    for (const char *const *option = plugin + 1; *option; option++)
        texts_append(command, *option);
    *LIST_APPEND(*command) = text_format("--namespace=%s", namespace);
    return true;
}

static bool start_job_command(const struct call *call, struct texts *command, const char *name) {
    const char *job = start_command(call, command, name) ? call_name(call, "name") : NULL;
    if (job)
        texts_append(command, job);
    return job;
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

void call_submit(const struct call *call) {
    const char *manifest = text_or(json_text_at(call->arguments, "manifest"), "");
    if (strlen(manifest) > MANIFEST_LIMIT) {
        reply_error(call->exchange, 413, "the manifest is over 1 MiB; put code and data in a source instead");
        return;
    }
    autotexts command = {0};
    if (!start_command(call, &command, "submit"))
        return;
    texts_append(&command, "-f");
    texts_append(&command, "-");
    texts_append(&command, "--output=name");
    if (json_flag_at(call->arguments, "dryRun"))
        texts_append(&command, "--dry-run=server");
    run(call, &command, (struct subprocess_options){.input = manifest});
}
