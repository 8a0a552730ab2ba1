// What the learner's agent is told to run, and where.
#include "draft.h"

#include <ffdl/protocol/entrypoint.h>
#include <string.h>

// The loaders of glibc and musl, and the shell, which BusyBox images have without one.
static const char *const first_programs[] = {
    "/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1", "/lib64/ld64.so.2",
    "/lib/ld-musl-x86_64.so.1",    "/lib/ld-musl-aarch64.so.1",  "/bin/sh",
};

static bool runs_entrypoint(json_object *spec) {
    return json_count(json_member(spec, "command")) == 0 && text_is_empty(json_text_at(spec, "script"));
}

// The agent replaces each $(NAME), since it also knows the launcher's variables.
json_object *agent_command(json_object *spec) {
    const char *script = json_text_at(spec, "script");
    if (!text_is_empty(script))
        return JSON_ARRAY(json_text(AGENT_PATH), json_text("script"), literal_text(script));
    json_object *command = JSON_ARRAY(
        json_text(AGENT_PATH), json_text(runs_entrypoint(spec) ? "entrypoint" : "run"), json_text("--"));
    JSON_FOR_EACH (word, json_member(spec, "command"))
        json_append(command, literal_text(json_text_at(word, "")));
    JSON_FOR_EACH (word, json_member(spec, "args"))
        json_append(command, literal_text(json_text_at(word, "")));
    return command;
}

static bool has_reference(const char *value) {
    for (const char *at = text_or(value, ""); (at = strchr(at, '$')); at += at[1] == '$' ? 2 : 1)
        if (at[1] == '(')
            return true;
    return false;
}

// A lone learner with no framework gets them only then, since some scripts take RANK for a sign of a
// launcher.
bool refers_to_torch_variables(json_object *spec) {
    static const char *const references[] = {"$(RANK)", "$(NODE_RANK)", "$(WORLD_SIZE)", "$(MASTER_",
                                             "$(PET_"};
    autojson *texts =
        JSON_ARRAY(json_clone(json_member(spec, "command")), json_clone(json_member(spec, "args")),
                   json_clone(json_member(spec, "env")),
                   json_clone(json_member(learner_in(json_member(spec, "podTemplate")), "env")));
    for (size_t i = 0; i < COUNT_OF(references); i++)
        if (text_contains(json_render(texts), references[i]))
            return true;
    return false;
}

static void add_lines(json_object *env, const char *name, const struct buffer *lines) {
    if (lines->length > 0)
        json_append(env, literal_variable(name, buffer_text(lines)));
}

static void list_referring_variables(json_object *env) {
    autobuffer names = {0};
    JSON_FOR_EACH (variable, env)
        if (has_reference(json_text_at(variable, "value")))
            buffer_printf(&names, "%s\n", text_or(json_text_at(variable, "name"), ""));
    add_lines(env, REFERRING_VARIABLE, &names);
}

static void list_lasting_volumes(json_object *learner, json_object *pod) {
    autobuffer paths = {0};
    JSON_FOR_EACH (mount, json_member(learner, "volumeMounts")) {
        const char *path = text_or(json_text_at(mount, "mountPath"), "");
        json_object *volume = json_find(json_member(pod, "volumes"), "name", json_text_at(mount, "name"));
        if (!json_member(volume, "emptyDir") && !json_member(volume, "ephemeral") &&
            !text_equal(path, JOB_DIR))
            buffer_printf(&paths, "%s\n", path);
    }
    add_lines(list_in(learner, "env"), LASTING_DIRS_VARIABLE, &paths);
}

void finish_command(json_object *spec, json_object *learner, json_object *pod) {
    list_referring_variables(list_in(learner, "env"));
    bool is_in_images_folder = runs_entrypoint(spec) && !json_member(spec, "code");
    const char *folder = text_or(json_text_at(learner, "workingDir"), is_in_images_folder ? "." : NULL);
    if (!folder)
        return;
    json_append(list_in(learner, "env"), literal_variable(WORK_DIR_VARIABLE, folder));
    list_lasting_volumes(learner, pod);
    // The runtime would make it as root, where the helper is about to put the code.
    if (path_is_within(folder, JOB_DIR))
        json_object_object_del(learner, "workingDir");
}

// See src/agent/entrypoint/main.c. It gets none of the job's variables, volumes or GPUs.
json_object *entrypoint_container(json_object *spec, json_object *learner, json_object *installer) {
    if (!runs_entrypoint(spec))
        return NULL;
    json_object *container = json_clone(installer);
    json_object_object_del(container, "command");
    json_set_member(container, "name", json_text(ENTRYPOINT_CONTAINER));
    static const char *const of_learner[] = {"image", "imagePullPolicy", "workingDir", "securityContext"};
    for (size_t i = 0; i < COUNT_OF(of_learner); i++) {
        json_object_object_del(container, of_learner[i]);
        json_set_member(container, of_learner[i], json_clone(json_member(learner, of_learner[i])));
    }
    if (json_count(json_member(spec, "args")) > 0)
        json_set_member(container, "args", JSON_ARRAY(json_text(ENTRYPOINT_ARGS_MARK)));
    hide_gpus(container);
    for (size_t i = 0; i < COUNT_OF(first_programs); i++)
        json_append(list_in(container, "volumeMounts"),
                    volume_mount(RUN_VOLUME, first_programs[i], ENTRYPOINT_RECORDER_NAME, true));
    return container;
}
