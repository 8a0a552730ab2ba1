// Asks Git what only it knows: its configuration, where a linked work tree keeps its files, and what is
// tracked.
#include "code.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANSWER_LIMIT (64 * MIB)

// `words` ends with NULL. False if Git is absent, or says no.
static bool ask(struct buffer *answer, const char *folder, const char *const *words) {
    // A file system monitor is a program that the work tree's own configuration names.
    const char *command[16] = {"git", "-C", folder, "-c", "core.fsmonitor=false"};
    for (size_t count = 5; *words && count < COUNT_OF(command) - 1; count++)
        command[count] = *words++;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    bool has_started = posix_spawnp(&child, "git", &actions, NULL, (char *const *)command, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char chunk[16 * KIB];
    for (ssize_t length; answer->length < ANSWER_LIMIT && (length = read(ends[0], chunk, sizeof chunk)) > 0;)
        buffer_append(answer, chunk, (size_t)length);
    close(ends[0]);
    int status;
    return has_started && waitpid(child, &status, 0) == child && status == 0;
}

static char *ask_for_path(const char *tree, const char *const *question, const char *fallback) {
    autobuffer answer = {0};
    if (!ask(&answer, tree, question) || answer.length < 2)
        return text_copy(fallback);
    return text_format("%s%.*s", answer.data[0] == '/' ? "" : tree, (int)answer.length - 1, answer.data);
}

char *git_excludes_of_user(const char *tree) {
    const char *configuration = getenv("XDG_CONFIG_HOME");
    autofree char *usual = text_format("%s%s/git/ignore", text_or(configuration, text_or(getenv("HOME"), "")),
                                       text_is_empty(configuration) ? "/.config" : "");
    return ask_for_path(tree, (const char *[]){"config", "--path", "--get", "core.excludesFile", NULL},
                        usual);
}

char *git_excludes_of_tree(const char *tree) {
    autofree char *usual = text_format("%s.git/info/exclude", tree);
    return ask_for_path(tree, (const char *[]){"rev-parse", "--git-path", "info/exclude", NULL}, usual);
}

json_object *git_tracked_though_ignored(const char *tree) {
    json_object *tracked = JSON_OBJECT({NULL, NULL});
    autobuffer answer = {0};
    if (!ask(&answer, tree,
             (const char *[]){"ls-files", "-z", "--cached", "--ignored", "--exclude-standard", NULL}))
        return tracked;
    for (size_t at = 0; at < answer.length; at += strlen(answer.data + at) + 1) {
        autofree char *path = text_copy(answer.data + at);
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            json_set_member(tracked, path, json_flag(true));
        }
    }
    return tracked;
}
