#include "ssh.h"

#include <ffdl/agent/container.h>
#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int run_next(const char *ours, const char *name, char *const *arguments) {
    autofree char *program = find_program(name, ours);
    if (program)
        execv(program, arguments);
    fprintf(stderr, "ffdl: cannot run %s: %s\n", name,
            program ? strerror(errno) : "the image has none on its PATH");
    return program ? EXIT_CANNOT_RUN : EXIT_NOT_FOUND;
}

int run_shadowed(const char *run_dir, const char *name, char *const *arguments) {
    autofree char *ours = text_format("%s/" SHELL_PROGRAMS_NAME, run_dir);
    return run_next(ours, name, arguments);
}

// The script may have replaced PYTHONPATH, and these launchers would then not hear of the other learners.
static char *restore_hooks(const char *run_dir) {
    char *hooks = text_format("%s/" PYTHON_HOOKS_NAME, run_dir);
    const char *before = text_or(getenv("PYTHONPATH"), "");
    autofree char *path = text_format("%s%s%s", hooks, *before ? ":" : "", before);
    if (!text_starts_with(before, hooks))
        setenv("PYTHONPATH", path, 1);
    return hooks;
}

int deepspeed_main(const char *run_dir, char **arguments) {
    autofree char *hooks = restore_hooks(run_dir);
    return run_next(hooks, "deepspeed", arguments);
}

static bool names_hosts(char *const *arguments) {
    static char *options[] = {"-H", "--hosts", "-hostfile", "--hostfile", "--host-discovery-script"};
    for (; *arguments; arguments++) {
        autofree char *option = text_copy_bytes(*arguments, strcspn(*arguments, "="));
        if (texts_contain(&(struct texts){options, COUNT_OF(options)}, option))
            return true;
    }
    return false;
}

// horovodrun takes its hosts and its number of processes from flags alone. A later -np wins over ours.
int horovodrun_main(const char *run_dir, char **arguments) {
    const char *hostfile = getenv(SHELL_HOSTFILE_VARIABLE), *slots = getenv(SHELL_SLOTS_VARIABLE);
    autotexts words = {0};
    texts_append(&words, "horovodrun");
    if (hostfile && slots && !names_hosts(arguments + 1)) {
        const char *defaults[] = {"-np", slots, "--hostfile", hostfile};
        for (size_t i = 0; i < COUNT_OF(defaults); i++)
            texts_append(&words, defaults[i]);
    }
    for (char **word = arguments + 1; *word; word++)
        texts_append(&words, *word);
    *LIST_APPEND(words) = NULL;
    free(restore_hooks(run_dir));
    return run_shadowed(run_dir, "horovodrun", words.items);
}
