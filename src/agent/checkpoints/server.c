// One thread takes the requests in turn. The agent exits without waiting for it.
#include "operations.h"

#include <ffdl/agent/checkpoints.h>

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#define REQUEST_PATIENCE SECONDS(5) // the helper sends as soon as it has connected
#define ACCEPT_RETRY_DELAY 100

static bool send_node(struct walk *walk, const struct node *node) {
    const struct stat *found = &node->found;
    struct file_entry entry = {.mode = found->st_mode,
                               .size = S_ISDIR(found->st_mode) ? 0 : found->st_size,
                               .inode = (int64_t)found->st_ino,
                               .modified = modified_time(found)};
    return !is_kept_kind(found->st_mode) || call_send(walk->call, &entry, node->path);
}

static bool list(struct file_call *call) {
    FOR_EACH_ROOT (root, call->request)
        if (!walk_beneath(&(struct walk){call, send_node}, root))
            return false;
    return true;
}

bool files_perform(struct file_call *call) {
    switch (call->request->operation) {
    case FILES_FIND_WRITERS:
        return files_find_writers(call);
    case FILES_LIST:
        return list(call);
    case FILES_LINK:
        return files_link(call);
    case FILES_COPY:
        return files_copy(call);
    case FILES_SET_ASIDE:
        return files_set_aside(call);
    case FILES_BRING_BACK:
        return files_bring_back(call);
    case FILES_DISCARD:
        return files_discard(call);
    case FILES_ADOPT:
        return files_adopt(call);
    default:
        return call_fail(call, ENOSYS, "the agent knows no operation %lld",
                         (long long)call->request->operation);
    }
}

static bool receive_request(struct file_call *call, struct file_request *request) {
    if (poll(&(struct pollfd){call->socket, POLLIN}, 1, REQUEST_PATIENCE) != 1 ||
        recv(call->socket, request, sizeof *request, MSG_TRUNC) != (ssize_t)sizeof *request ||
        request->version != AGENT_PROTOCOL_VERSION)
        return call_fail(call, EPROTO, "the agent got no request of its own version");
    request->result_dir[AGENT_PATH_SIZE - 1] = '\0';
    for (size_t i = 0; i < FILE_ROOT_LIMIT; i++)
        request->roots[i][AGENT_PATH_SIZE - 1] = '\0';
    FOR_EACH_ROOT (root, request)
        if (*root != '/')
            return call_fail(call, EINVAL, "the root %s is not an absolute path", root);
    return call_goes_on(call); // it may have waited behind a slow one
}

static void *serve(void *argument) {
    const int *listener = argument;
    for (;;) {
        autoclose int connection = accept4(*listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0) {
            poll(NULL, 0, ACCEPT_RETRY_DELAY);
            continue;
        }
        struct file_request request;
        struct file_call call = {&request, connection};
        call_finish(&call, receive_request(&call, &request) && files_perform(&call));
        malloc_trim(0); // the memory is the learner's
    }
    return NULL;
}

bool files_serve(const char *run_dir, struct error *error) {
    static int listener;
    listener = listen_in_folder(run_dir, FILE_SOCKET_NAME, 0, error);
    if (listener < 0)
        return false;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, &listener);
    return errno == 0 || error_from_errno(error, "cannot start a thread");
}
