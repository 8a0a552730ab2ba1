// What `kubectl ffdl shell` runs. It is no child of the supervisor, so it neither ends with an attempt nor
// ends one.
#include "parts.h"

#include <ffdl/agent/container.h>
#include <ffdl/protocol/entrypoint.h>
#include <ffdl/protocol/shell.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_in_run_dir(const char *run_dir, const char *name) {
    autofree char *path = path_join(run_dir, name);
    return access(path, F_OK) == 0;
}

// A pod is worth a look also when these fail.
static void enter_attempt(struct texts *environment, const char *run_dir) {
    struct error error;
    const char *folder = text_or(getenv(WORK_DIR_VARIABLE), text_or(getenv("MODEL_DIR"), NULL));
    if (folder && (chdir(folder) != 0 || setenv("PWD", folder, 1) != 0))
        fprintf(stderr, "ffdl: cannot enter the working folder, %s: %s\n", folder, strerror(errno));
    container_raise_limits();
    if (!is_in_run_dir(run_dir, AGENT_ENVIRONMENT_NAME))
        fputs("ffdl: no attempt has begun in this pod, so RANK and its like are not set\n", stderr);
    else if ((is_in_run_dir(run_dir, SHELL_SERVER_NAME) && !command_put_mpi_on_path(run_dir, &error)) ||
             !environment_build(environment, run_dir, &error))
        fprintf(stderr, "ffdl: the attempt's variables are not set: %s\n", error.message);
}

int command_enter(const char *run_dir, char *const *words) {
    autofree char *shell = *words ? NULL : find_shell();
    if (!*words && !shell) {
        fputs("ffdl: this image has neither bash nor sh; name one of its programs after --, such as python\n",
              stderr);
        return EXIT_NOT_FOUND;
    }
    char *const only_shell[] = {shell, NULL};
    words = shell ? only_shell : words;
    autotexts environment = {0};
    enter_attempt(&environment, run_dir);
    *LIST_APPEND(environment) = NULL;
    execvpe(words[0], words, environment.count > 1 ? environment.items : environ);
    int failure = errno;
    fprintf(stderr, "ffdl: cannot run \"%.300s\": %s%s\n", words[0], strerror(failure),
            failure == ENOENT && strchr(words[0], ' ') ? "; give each word by itself, or use sh -c" : "");
    return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
