#include "parts.h"

#include <ffdl/agent/container.h>
#include <ffdl/agent/entrypoint.h>
#include <ffdl/agent/pipelines.h>
#include <ffdl/agent/workdir.h>
#include <ffdl/protocol/entrypoint.h>
#include <ffdl/protocol/shell.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool failed_with(int exit_code, struct error *error) {
    error->code = exit_code;
    return false;
}

// In our own environment, since that is where posix_spawnp looks for the command.
bool command_put_mpi_on_path(const char *run_dir, struct error *error) {
    autofree char *ours = text_format("%s/" SHELL_PROGRAMS_NAME ":", run_dir);
    autofree char *path = text_format("%s%s", ours, text_or(getenv("PATH"), USUAL_PATH));
    return text_starts_with(getenv("PATH"), ours) || setenv("PATH", path, 1) == 0 ||
           error_from_errno(error, "cannot set PATH");
}

static bool choose_shell(struct texts *words, struct error *error) {
    autofree char *shell = find_shell();
    if (!shell)
        return error_set(error, "spec.script needs a shell, and this image has neither bash nor sh; use "
                                "spec.command, or start the script with a #! line that names an interpreter");
    texts_append(words, shell);
    texts_append(words, "-e");
    return true;
}

// The helper decides whether the job has them.
static char *find_hooks(const char *run_dir, const struct texts *environment) {
    autofree char *assignment = text_format(PYTHON_PATH "%s/" PYTHON_HOOKS_NAME, run_dir);
    bool has_hooks = LIST_ANY(entry, *environment, text_starts_with(*entry, assignment));
    return has_hooks ? text_copy(assignment + strlen(PYTHON_PATH)) : NULL;
}

static char *rewrite(const struct texts *shell, const char *script, const char *run_dir,
                     const struct texts *environment, int output, struct error *error) {
    if (!pipelines_install(run_dir, error))
        return NULL;
    size_t unread_line;
    autofree char *hooks = find_hooks(run_dir, environment);
    char *checked = pipelines_rewrite(shell, script, run_dir, hooks, &unread_line);
    if (unread_line)
        dprintf(output,
                "ffdl-agent: cannot parse the script from line %zu on, so there a pipeline fails only by its "
                "last command\n",
                unread_line);
    return checked;
}

static bool add_script(struct texts *words, const struct command *command, const struct texts *environment,
                       int output, struct error *error) {
    autofree char *clean = script_clean(command->script);
    script_interpreter(words, clean);
    if (words->count == 0 && !choose_shell(words, error))
        return failed_with(EXIT_NOT_FOUND, error);
    autofree char *script = is_shell_line(words)
                                ? rewrite(words, clean, command->run_dir, environment, output, error)
                                : STEAL(clean);
    autofree char *path = text_format("%s/script", command->run_dir);
    if (!script || !file_replace(path, script, strlen(script), 0644, error))
        return failed_with(EXIT_CANNOT_RUN, error);
    texts_append(words, path);
    return true;
}

static bool rewrite_word(const struct texts *words, char **word, const char *run_dir,
                         const struct texts *environment, int output, struct error *error) {
    struct texts shell = {words->items, (size_t)(word - words->items)};
    autofree char *checked = rewrite(&shell, *word, run_dir, environment, output, error);
    if (!checked)
        return failed_with(EXIT_CANNOT_RUN, error);
    if (strlen(checked) >= WORD_LIMIT) {
        dprintf(output, "ffdl-agent: the shell's text is so long that a pipeline fails only by its last "
                        "command; use spec.script\n");
        return true;
    }
    free(*word);
    *word = STEAL(checked);
    return true;
}

static bool add_words(struct texts *words, const struct command *command, const struct texts *environment,
                      int output, struct error *error) {
    if (command->follows_entrypoint && !entrypoint_read(words, command->run_dir, *command->words, error))
        return failed_with(EXIT_CANNOT_RUN, error);
    size_t first_own = words->count;
    for (char *const *word = command->words; *word; word++)
        *LIST_APPEND(*words) = references_replace(*word, environment, true);
    char **script = script_in_words(words, 0) ?: script_in_words(words, first_own);
    return !script || rewrite_word(words, script, command->run_dir, environment, output, error);
}

static bool enter_work_dir(const struct share_request *folders, struct error *error) {
    const char *folder = text_or(getenv("MODEL_DIR"), NULL);
    if (folder && !folder_create(folder, 0777, error))
        return error_wrap(error, "cannot make $MODEL_DIR");
    const char *own = getenv(WORK_DIR_VARIABLE);
    if (own && !(folder = own_folder_prepare(own, folders, error)))
        return false;
    if (folder && chdir(folder) != 0)
        return error_from_errno(error, "user %u cannot enter the working folder, %s", geteuid(), folder);
    return !folder || setenv("PWD", folder, 1) == 0 || error_from_errno(error, "cannot set PWD");
}

static bool is_input_null(void) {
    struct stat input, null;
    return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 && S_ISCHR(input.st_mode) &&
           input.st_rdev == null.st_rdev;
}

static int spawn(pid_t *pid, const char *program, char *const *words, char *const *environment, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (is_input_null()) // see process_is_background
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawnp(pid, program, &actions, &attributes, words, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static const char *remedy_for(int failure, const char *program) {
    if (failure == ENOENT && strchr(program, '/') && access(program, F_OK) == 0)
        return "the file is there, so the image lacks its interpreter or loader, or its #! line ends with "
               "CRLF";
    if (failure == ENOENT && strchr(program, ' '))
        return "give each word of spec.command as an item of its own, or use spec.script";
    if (failure == ENOENT)
        return "check that the image has it, and that it is on the PATH";
    if (failure == EACCES)
        return "make it executable, or name its interpreter first";
    if (failure == ENOEXEC)
        return "it needs a #! line, or was built for another kind of processor";
    return "check the command and the container's limits";
}

pid_t command_start(const struct command *command, const struct share_request *folders, int output,
                    struct error *error) {
    autotexts words = {0};
    autotexts environment = {0};
    if (!enter_work_dir(folders, error) || !environment_build(&environment, command->run_dir, error)) {
        error->code = EXIT_CANNOT_RUN;
        return -1;
    }
    if (command->script ? !add_script(&words, command, &environment, output, error)
                        : !add_words(&words, command, &environment, output, error))
        return -1;
    *LIST_APPEND(words) = NULL;
    *LIST_APPEND(environment) = NULL;
    pid_t pid = -1;
    const char *program = text_or(words.items[0], "");
    int failure = spawn(&pid, program, words.items, environment.items, output);
    if (failure == 0)
        return pid;
    error_set(error, "cannot run \"%.300s\": %s; %s", program, strerror(failure),
              remedy_for(failure, program));
    error->code = failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return -1;
}
