// Runs git. In a clone it reads no configuration but ours, and so runs nothing that a repository names.
#include "clone.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK 100
#define RECORD_LIMIT (64 * KIB)
#define COMPLAINT_LIMIT 600

static const char *const settings[] = {
    // Where the remote has moved is known already, and git would take the token along.
    "http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=60", "http.version=HTTP/1.1",
    // To fit in the helper's memory.
    "pack.threads=1", "core.deltaBaseCacheLimit=16m", "core.bigFileThreshold=4m", "core.packedGitLimit=32m",
    "core.packedGitWindowSize=8m",
    // The clone is thrown away.
    "fetch.unpackLimit=1", "gc.auto=0", "maintenance.auto=false", "core.logAllRefUpdates=false",
    "core.fsync=none"};

static void add_variable(struct texts *environment, const char *name, const char *value) {
    autofree char *line = text_format("%s=%s", name, text_or(value, ""));
    if (value)
        texts_append(environment, line);
}

static void describe_environment(const struct git_clone *clone, bool has_work_tree,
                                 struct texts *environment) {
    static const char *const fixed[] = {"LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
                                        "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=http:https"};
    static const char *const kept[] = {"PATH",      "https_proxy", "HTTPS_PROXY", "all_proxy",
                                       "ALL_PROXY", "no_proxy",    "NO_PROXY"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        texts_append(environment, fixed[i]);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        add_variable(environment, kept[i], getenv(kept[i]));
    add_variable(environment, "http_proxy", text_or(getenv("http_proxy"), getenv("HTTP_PROXY")));
    add_variable(environment, "HOME", clone->remote->repository->scratch);
    add_variable(environment, "GIT_DIR", clone->folder);
    add_variable(environment, "GIT_WORK_TREE", has_work_tree ? "." : NULL);
    add_variable(environment, "GIT_SSL_CAINFO", clone->remote->pool.trusted_path);
    // Here, and not among the arguments, which every process on the node can read.
    autotexts headers = {0};
    remote_authorize(clone->remote, clone->url, &headers);
    FOR_EACH (header, headers) {
        texts_append(environment, "GIT_CONFIG_COUNT=1");
        texts_append(environment, "GIT_CONFIG_KEY_0=http.extraHeader");
        add_variable(environment, "GIT_CONFIG_VALUE_0", *header);
    }
}

struct child {
    const struct git_clone *clone; // NULL in a work tree of the user's
    struct texts arguments, environment;
    pid_t process;
    struct pollfd pipes[2]; // its output and its errors
    struct buffer output, complaint;
};

static int spawn(struct child *child, int output, int errors) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    if (child->clone)
        posix_spawn_file_actions_addfchdir_np(&actions, child->clone->root);
    int trusted = child->clone ? child->clone->remote->pool.trusted : -1;
    if (trusted >= 0) // onto itself, which keeps it open
        posix_spawn_file_actions_adddup2(&actions, trusted, trusted);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawnp(&child->process, "git", &actions, &attributes, child->arguments.items,
                               child->clone ? child->environment.items : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool start(struct child *child, struct error *error) {
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    int failure = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0
                      ? spawn(child, output[1], errors[1])
                      : errno;
    close_descriptor(&output[1]);
    close_descriptor(&errors[1]);
    child->pipes[0] = (struct pollfd){output[0], POLLIN};
    child->pipes[1] = (struct pollfd){errors[0], POLLIN};
    return failure == 0 || store_fail(error, STORE_INVALID, "cannot run git: %s; helper.image must hold it",
                                      strerror(failure));
}

static void drain(struct pollfd *pipe, struct buffer *into) {
    if (!pipe->revents)
        return;
    char chunk[16 * KIB];
    ssize_t length = read(pipe->fd, chunk, sizeof chunk);
    if (length > 0)
        buffer_append(into, chunk, (size_t)length);
    else if (length == 0 || errno != EINTR)
        close_descriptor(&pipe->fd);
}

static bool deliver(struct buffer *output, git_reader *reader, void *context, struct error *error) {
    size_t start = 0;
    for (const char *end;
         start < output->length && (end = memchr(output->data + start, '\0', output->length - start));
         start = (size_t)(end + 1 - output->data))
        if (reader && !reader(context, output->data + start, error))
            return false;
    buffer_drop_front(output, start);
    return output->length <= RECORD_LIMIT ||
           store_fail(error, STORE_INVALID, "a path or setting is over the limit of %zu bytes", RECORD_LIMIT);
}

static int64_t size_of_packs(const struct git_clone *clone) {
    autofree char *packs = path_join(clone->folder, "objects/pack");
    autowalk *walk = tree_walk_open(TREE_TOP, packs);
    int64_t bytes = 0;
    for (const struct tree_entry *entry; (entry = tree_walk_next(walk));)
        bytes += entry->status.st_size;
    return bytes;
}

static bool report_growth(const struct git_clone *clone, int64_t *counted, struct error *error) {
    struct connection_pool *pool = &clone->remote->pool;
    int64_t size = size_of_packs(clone);
    pool->moved += size - *counted;
    *counted = size;
    return store_report(&pool->observer, pool->moved, error);
}

static bool follow(struct child *child, git_reader *reader, void *context, struct error *error) {
    const struct git_clone *clone = child->clone;
    for (int64_t counted = clone ? size_of_packs(clone) : 0;
         child->pipes[0].fd >= 0 || child->pipes[1].fd >= 0;) {
        if (poll(child->pipes, COUNT_OF(child->pipes), TICK) > 0) {
            drain(&child->pipes[0], &child->output);
            drain(&child->pipes[1], &child->complaint);
        }
        if (child->complaint.length > COMPLAINT_LIMIT)
            buffer_drop_front(&child->complaint, child->complaint.length - COMPLAINT_LIMIT);
        if (!deliver(&child->output, reader, context, error) ||
            (clone && !report_growth(clone, &counted, error)))
            return false;
    }
    return !reader || child->output.length == 0 || reader(context, child->output.data, error);
}

static bool explain(struct child *child, int status, const char *command, struct error *error) {
    if (WIFSIGNALED(status) || text_contains(child->complaint.data, "died of signal 9"))
        return store_fail(error, STORE_INVALID, "git %s was killed; raise the memory in helper.resources",
                          command);
    autofree char *complaint =
        text_trim(text_printable(buffer_text(&child->complaint), child->complaint.length, COMPLAINT_LIMIT));
    for (char *at = complaint; (at = strchr(at, '\n'));)
        *at = ' ';
    return store_fail(error, git_failure_of(complaint), "git %s: %s", command, complaint);
}

static bool run(struct child child, const char *const *words, git_reader *reader, void *context,
                struct error *error) {
    for (const char *const *word = words; *word; word++)
        texts_append(&child.arguments, *word);
    *LIST_APPEND(child.arguments) = NULL;
    bool is_started = start(&child, error);
    bool has_ended = is_started && follow(&child, reader, context, error);
    if (is_started && !has_ended)
        kill(-child.process, SIGKILL);
    // As the first process of a container, we inherit the rest of the group.
    int status = 0;
    for (int found; is_started;) {
        pid_t ended = waitpid(-child.process, &found, 0);
        status = ended == child.process ? found : status;
        if (ended < 0 && errno != EINTR)
            break;
    }
    bool has_worked = has_ended && (status == 0 || explain(&child, status, *words, error));
    close_descriptor(&child.pipes[0].fd);
    close_descriptor(&child.pipes[1].fd);
    buffer_free(&child.output);
    buffer_free(&child.complaint);
    texts_free(&child.arguments);
    texts_free(&child.environment);
    return has_worked;
}

bool git_run(const struct git_clone *clone, const char *const *words, git_reader *reader, void *context,
             struct error *error) {
    struct child child = {clone};
    texts_append(&child.arguments, "git");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        texts_append(&child.arguments, "-c");
        texts_append(&child.arguments, settings[i]);
    }
    describe_environment(clone, !text_equal(*words, "init"), &child.environment);
    *LIST_APPEND(child.environment) = NULL;
    return run(child, words, reader, context, error);
}

bool git_ask(const char *work_tree, const char *const *words, git_reader *reader, void *context) {
    struct child child = {0};
    // A file system monitor is a program that the work tree's own configuration names.
    for (const char *const *word = GIT_WORDS("git", "-C", work_tree, "-c", "core.fsmonitor=false"); *word;
         word++)
        texts_append(&child.arguments, *word);
    struct error ignored;
    return run(child, words, reader, context, &ignored);
}
