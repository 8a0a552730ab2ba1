// What runs as `ssh` in an MPI job.
#include "ssh.h"

#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTIONS_WITH_VALUES "BbcDEeFIiJLlmOoPpQRSWw"
#define RETRY_PAUSE 50

// Returns what follows the options.
static char *const *read_options(struct ssh_call *call, char *const *arguments) {
    while (*arguments && **arguments == '-' && !text_equal(*arguments, "--")) {
        const char *letters = *arguments++ + 1;
        size_t flags = strcspn(letters, OPTIONS_WITH_VALUES);
        call->ignores_input |= memchr(letters, 'n', flags) != NULL;
        if (letters[flags] && !letters[flags + 1] && *arguments)
            arguments++;
    }
    return arguments + (*arguments && text_equal(*arguments, "--"));
}

bool ssh_read_arguments(struct ssh_call *call, char *const *arguments) {
    *call = (struct ssh_call){0};
    arguments = read_options(call, arguments);
    if (!*arguments)
        return false;
    const char *user_end = strrchr(*arguments, '@');
    call->host = user_end ? user_end + 1 : *arguments;
    struct buffer command = {0};
    for (arguments = read_options(call, arguments + 1); *arguments; arguments++)
        buffer_printf(&command, "%s%s", *arguments, arguments[1] ? " " : "");
    call->command = buffer_take(&command);
    return true;
}

static bool read_exactly(int source, uint8_t *bytes, size_t length) {
    for (ssize_t got; length > 0; bytes += got, length -= (size_t)got)
        if ((got = TEMP_FAILURE_RETRY(read(source, bytes, length))) <= 0)
            return false;
    return true;
}

int ssh_play_frames(int connection, int output, int errors) {
    static uint8_t frame[SHELL_FRAME_LIMIT];
    for (uint8_t header[SHELL_FRAME_HEADER]; read_exactly(connection, header, sizeof header);) {
        size_t length = (size_t)header[1] << 8 | header[2];
        if (!read_exactly(connection, frame, length))
            break;
        if (header[0] == SHELL_FRAME_EXIT)
            return length == 1 ? frame[0] : -1;
        write_patiently(header[0] == SHELL_FRAME_STDOUT ? output : errors, frame, length);
    }
    return -1;
}

static void *forward_input(void *argument) {
    int connection = *(int *)argument;
    char chunk[16 * KIB];
    for (;;) {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1); // a launcher may have made it non-blocking
        ssize_t length = read(STDIN_FILENO, chunk, sizeof chunk);
        if (length < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (length <= 0 || send(connection, chunk, (size_t)length, MSG_NOSIGNAL) != length)
            break;
    }
    shutdown(connection, SHUT_WR);
    return NULL;
}

static int fail(const struct ssh_call *call, const char *why) {
    fprintf(stderr, "ffdl: ssh %s: %s\n", call->host, why);
    return SHELL_EXIT_FAILED;
}

static int hold_session(const struct ssh_call *call, int given) {
    static int connection; // the thread outlives this function
    connection = given;
    pthread_t thread;
    if (call->ignores_input)
        shutdown(connection, SHUT_WR);
    else if (pthread_create(&thread, NULL, forward_input, &connection) != 0)
        return fail(call, "cannot start a thread");
    int exit_code = ssh_play_frames(connection, STDOUT_FILENO, STDERR_FILENO);
    return exit_code >= 0 ? exit_code : fail(call, "the connection ended before the command did");
}

static int connect_to_helper(const char *run_dir) {
    int64_t deadline = time_monotonic() + SHELL_PATIENCE;
    int helper;
    while ((helper = connect_in_folder(run_dir, SHELL_CALLS_NAME, 0)) < 0 && time_monotonic() < deadline)
        poll(NULL, 0, RETRY_PAUSE);
    return helper;
}

static int call_host(const char *run_dir, const struct ssh_call *call, char **arguments) {
    if (strlen(call->host) > SHELL_HOST_LIMIT || strlen(call->command) > SHELL_COMMAND_LIMIT)
        return fail(call, "the host is over 255 bytes, or the command over 128 KiB");
    autobuffer request = {0};
    buffer_append(&request, call->host, strlen(call->host) + 1);
    buffer_append_text(&request, call->command);
    autoclose int helper = connect_to_helper(run_dir);
    char reply[2 * KIB] = "";
    int connection = -1;
    if (helper < 0 || send(helper, request.data, request.length, MSG_NOSIGNAL) < 0 ||
        receive_with_descriptor(helper, reply, sizeof reply - 1, &connection) <= 0)
        return fail(call, "this pod's helper does not answer; see the log of its container, ffdl-helper");
    close_descriptor(&helper);
    if (reply[0] == SHELL_CONNECTED)
        return hold_session(call, connection);
    if (reply[0] != SHELL_FOREIGN_HOST)
        return fail(call, reply + 1);
    run_shadowed(run_dir, "ssh", arguments);
    return fail(call, "that is none of this job's learners; they are listed in $" SHELL_HOSTFILE_VARIABLE);
}

int ssh_main(const char *run_dir, char **arguments) {
    struct ssh_call call;
    if (!ssh_read_arguments(&call, arguments + 1))
        return run_shadowed(run_dir, "ssh", arguments);
    int exit_code = call_host(run_dir, &call, arguments);
    free(call.command);
    return exit_code;
}
