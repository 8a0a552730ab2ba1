#include "follower.h"

#include <ffdl/plugin/output.h>
#include <ffdl/plugin/results.h>
#include <ffdl/plugin/tensorboard.h>

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define JOB_LIMIT 100
#define STEP_INTERVAL SECONDS(2)
#define EXIT_PATIENCE SECONDS(5)

static const struct flag flags[] = {
    {"dir", 'd', FLAG_PATH, "FOLDER", "Keep the files here (default: a temporary folder)"},
    {"no-server", 0, FLAG_SWITCH, NULL, "Only keep the files in --dir in step, until the jobs have ended"},
    {0},
};

struct session {
    struct cluster *cluster;
    char *folder;
    bool is_temporary;
    LIST_OF(struct follower *) followers;
    struct child_process *server;
    bool server_runs;
    int server_code;
};

// TensorBoard has a process of its own to stop.
static void session_close(struct session *session) {
    FOR_EACH (follower, session->followers)
        follower_free(*follower);
    free(session->followers.items);
    struct error ignored;
    if (session->server_runs)
        child_process_signal(session->server, SIGTERM);
    for (int64_t end = time_monotonic() + EXIT_PATIENCE; session->server_runs && time_monotonic() < end;)
        cluster_wait(session->cluster, EXIT_PATIENCE, &ignored);
    if (session->server)
        child_process_free(session->server);
    autoclose int root = session->is_temporary ? tree_open_root(session->folder, false, &ignored) : -1;
    if (root >= 0 && tree_remove(root, "", &ignored))
        rmdir(session->folder);
    free(session->folder);
    cluster_close(&session->cluster);
}

static bool open_followers(struct session *session, const struct invocation *invocation,
                           struct error *error) {
    const char *named = flag_text(invocation, "dir");
    session->folder =
        named ? text_copy(named) : path_join(text_or(getenv("TMPDIR"), "/tmp"), "ffdl-tensorboard-XXXXXX");
    if (!named && !(session->is_temporary = mkdtemp(session->folder) != NULL))
        return error_from_errno(error, "cannot make a temporary folder; give --dir");
    autoclose int root = tree_open_root(session->folder, true, error);
    FOR_EACH (operand, invocation->operands) {
        struct follower *follower = root < 0 ? NULL : follower_open(session->cluster, *operand, root, error);
        if (!follower)
            return false;
        *LIST_APPEND(session->followers) = follower;
    }
    return true;
}

static void on_exit_of_server(void *context, int code) {
    struct session *session = context;
    session->server_runs = false;
    session->server_code = code;
}

// Without --reload_multifile, it reads only the newest file of a folder, and files do not come in order.
static bool start_server(struct session *session, const struct invocation *invocation, struct error *error) {
    autotexts words = {0};
    texts_append(&words, "tensorboard");
    *LIST_APPEND(words) = text_format("--logdir=%s", session->folder);
    texts_append(&words, "--reload_multifile=true");
    texts_append(&words, "--reload_multifile_inactive_secs=-1");
    FOR_EACH (word, invocation->trailing)
        texts_append(&words, *word);
    *LIST_APPEND(words) = NULL;
    struct child_process_options options = {words.items,
                                            .streams = {STREAM_NONE, STDOUT_FILENO, STDERR_FILENO},
                                            .on_exit = on_exit_of_server, .context = session};
    int failure = child_process_start(&session->server, &session->cluster->loop, &options);
    session->server_runs = !failure;
    return !failure ||
           error_set(error,
                     "cannot run tensorboard: %s. Put it on the PATH, as with `pip install tensorboard`, "
                     "or give --no-server and --dir",
                     uv_strerror(failure));
}

static bool goes_on(const struct session *session) {
    return session->server ? session->server_runs
                           : !LIST_ALL(each, session->followers, follower_is_done(*each));
}

static bool check_flags(const struct invocation *invocation, struct error *error) {
    if (invocation->operands.count > JOB_LIMIT)
        return error_set(error, "name at most %d jobs", JOB_LIMIT);
    if (flag_is_set(invocation, "no-server") && !flag_is_set(invocation, "dir"))
        return error_set(error, "--no-server needs --dir, for the files to stay in");
    return !flag_is_set(invocation, "no-server") || invocation->trailing.count == 0 ||
           error_set(error, "what follows -- is for TensorBoard, so it does not go with --no-server");
}

static bool run(struct invocation *invocation, struct error *error) {
    CLEANUP(session_close) struct session session = {0};
    if (!check_flags(invocation, error) || !(session.cluster = cluster_open(invocation, error)) ||
        !open_followers(&session, invocation, error) ||
        (!flag_is_set(invocation, "no-server") && !start_server(&session, invocation, error)))
        return false;
    while (goes_on(&session)) {
        FOR_EACH (follower, session.followers)
            if (!interrupting_signal())
                follower_step(*follower, session.cluster, invocation);
        if (!cluster_pause(session.cluster, goes_on(&session) ? STEP_INTERVAL : 1, error))
            return false;
    }
    invocation->exit_code =
        session.server ? session.server_code : LIST_ANY(each, session.followers, follower_has_failed(*each));
    return true;
}

const struct command tensorboard_command = {
    .name = "tensorboard",
    .summary = "Run your TensorBoard on jobs' event files",
    .usage = "JOB... [FLAG...] [-- TENSORBOARD_FLAG...]",
    .description =
        "Copies the jobs' event files to this machine, keeps them in step while the jobs run, and runs the\n"
        "`tensorboard` of your PATH on them until it is interrupted.",
    .examples = "  kubectl ffdl tensorboard mnist mnist-2\n"
                "  kubectl ffdl tensorboard mnist -- --port 6007\n"
                "  kubectl ffdl tensorboard mnist --no-server --dir runs\n",
    .operands = OPERANDS_JOBS,
    .takes_trailing = true,
    .flags = {flags, store_flags},
    .run = run,
};
