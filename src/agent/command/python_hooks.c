// The files of python/, which the agent carries into the learner's container.
#include "parts.h"

#include <ffdl/agent/container.h>

#include <stdlib.h>
#include <string.h>

#define PACKAGE "ffdl_launchers"

// Each is its name and then its text, and a NUL ends both. An empty name ends the list.
#define EMBED(file) ".asciz \"" file "\"\n.incbin \"" PYTHON_SOURCE_FOLDER "/" file "\"\n.byte 0\n"
extern const char python_files[];
// clang-format off
__asm__(".pushsection .rodata\npython_files:\n"
        EMBED("sitecustomize.py")
        EMBED(PACKAGE "/__init__.py")
        EMBED(PACKAGE "/accelerate.py")
        EMBED(PACKAGE "/deepspeed.py")
        EMBED(PACKAGE "/horovod.py")
        EMBED(PACKAGE "/jax.py")
        EMBED(PACKAGE "/job.py")
        EMBED(PACKAGE "/lightning.py")
        EMBED(PACKAGE "/nccl.py")
        EMBED(PACKAGE "/torchrun.py")
        EMBED(PACKAGE "/transformers.py")
        ".byte 0\n.popsection");
// clang-format on

bool python_hooks_install(const char *run_dir, struct error *error) {
    autofree char *package = text_format("%s/" PYTHON_HOOKS_NAME "/" PACKAGE, run_dir);
    if (!folder_create(package, 0755, error))
        return false;
    for (const char *name = python_files; *name;) {
        const char *text = name + strlen(name) + 1;
        autofree char *path = text_format("%s/" PYTHON_HOOKS_NAME "/%s", run_dir, name);
        if (!file_replace(path, text, strlen(text), 0644, error))
            return false;
        name = text + strlen(text) + 1;
    }
    return true;
}

// Only where the image has one, since a script may install it if `command -v` finds none.
static void shadow_deepspeed(struct texts *environment, const char *hooks) {
    autofree char *program = find_program("deepspeed", NULL);
    FOR_EACH (entry, *environment) {
        if (!program || !text_starts_with(*entry, "PATH="))
            continue;
        autofree char *before = *entry;
        *entry = text_format("PATH=%s:%s", hooks, before + strlen("PATH="));
    }
}

void python_add_paths(struct texts *environment, const char *hooks, const char *own) {
    const char *folders[] = {hooks, own, getenv("MODEL_DIR")};
    autobuffer path = {0};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!text_is_empty(folders[i]))
            buffer_printf(&path, "%s%s", path.length ? ":" : PYTHON_PATH, folders[i]);
    if (path.length)
        texts_append(environment, path.data);
    if (hooks)
        shadow_deepspeed(environment, hooks);
}
