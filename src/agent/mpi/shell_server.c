// Runs the commands that the helper has accepted from the job's other learners. It is started as part of the
// attempt, so those commands get its variables and folder, and end with it.
#include "ssh.h"

#include <ffdl/agent/container.h>
#include <ffdl/protocol/agent.h>

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHUNK_SIZE (32 * KIB)

static bool send_frame(int connection, enum shell_frame kind, const void *data, size_t length) {
    autobuffer frame = {0};
    shell_frame_append(&frame, kind, data, (uint16_t)length);
    return write_patiently(connection, frame.data, frame.length);
}

// With no command, as with ssh, the shell reads its commands from its input.
static noreturn void become_shell(const char *command, int input, int output, int errors) {
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    signal(SIGPIPE, SIG_DFL);
    autofree char *shell = find_shell();
    if (shell)
        execl(shell, shell, *command ? "-c" : NULL, command, NULL);
    fprintf(stderr, "ffdl: MPI needs bash or sh in the image: %s\n",
            shell ? strerror(errno) : "it has neither");
    _exit(EXIT_NOT_FOUND);
}

// Until both pipes have ended, or the caller has gone.
static void forward_output(int connection, int output, int errors) {
    struct pollfd pipes[] = {{output, POLLIN}, {errors, POLLIN}};
    bool is_heard = true;
    while (is_heard && (pipes[0].fd >= 0 || pipes[1].fd >= 0) && poll(pipes, COUNT_OF(pipes), -1) > 0) {
        for (size_t i = 0; i < COUNT_OF(pipes); i++) {
            char chunk[CHUNK_SIZE];
            ssize_t length = pipes[i].revents ? read(pipes[i].fd, chunk, sizeof chunk) : -1;
            if (length > 0)
                is_heard = send_frame(connection, i ? SHELL_FRAME_STDERR : SHELL_FRAME_STDOUT, chunk,
                                      (size_t)length);
            else if (pipes[i].revents)
                close_descriptor(&pipes[i].fd);
        }
    }
    close_descriptor(&pipes[0].fd);
    close_descriptor(&pipes[1].fd);
}

static void run_command(int connection, const char *command) {
    int output[2], errors[2];
    pid_t shell = pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 ? fork() : -1;
    if (shell == 0)
        become_shell(command, connection, output[1], errors[1]);
    if (shell < 0) {
        autofree char *why = text_format("cannot start a shell: %s", strerror(errno));
        autobuffer refusal = {0};
        shell_refusal_append(&refusal, why);
        write_patiently(connection, refusal.data, refusal.length);
        return;
    }
    close(output[1]);
    close(errors[1]);
    forward_output(connection, output[0], errors[0]);
    int status = 0;
    waitpid(shell, &status, 0);
    uint8_t exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    send_frame(connection, SHELL_FRAME_EXIT, &exit_code, 1);
}

static void hold_session(int helper) {
    signal(SIGCHLD, SIG_DFL);
    autofree char *command = allocate(SHELL_COMMAND_LIMIT + 2);
    int connection;
    receive_with_descriptor(helper, command, SHELL_COMMAND_LIMIT + 1, &connection);
    close(helper);
    if (connection < 0)
        return;
    run_command(connection, command);
    // Closing with input unread would reset the connection, and could lose the last frames.
    shutdown(connection, SHUT_WR);
    while (poll(&(struct pollfd){connection, POLLIN}, 1, -1) > 0 && read(connection, command, CHUNK_SIZE) > 0)
        continue;
}

int shell_server_main(const char *run_dir) {
    struct error error;
    int listener = listen_in_folder(run_dir, SHELL_SERVER_NAME, 0, &error);
    if (listener < 0) {
        fprintf(stderr, "ffdl-agent: %s\n", error.message);
        return EXIT_CANNOT_RUN;
    }
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        autoclose int helper = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (helper < 0) {
            poll(NULL, 0, 100); // out of descriptors or memory
        } else if (fork() == 0) {
            close(listener);
            hold_session(helper);
            _exit(0);
        }
    }
}
