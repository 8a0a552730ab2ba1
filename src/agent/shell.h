// The agent's parts of the remote shell. Each *_main is a process of its own, and returns its exit code.
#pragma once

#include <ffdl/protocol/shell.h>

// ---- shell_client.c

struct ssh_call {
    const char *host;
    char *command; // the caller frees it
    bool ignores_input;
};

// Takes OpenSSH's options, and ignores all but -n. False if no host is named.
bool ssh_read_arguments(struct ssh_call *call, char *const *arguments);
int ssh_play_frames(int connection, int output, int errors); // the command's exit code, or -1 if none came
int ssh_main(const char *run_dir, char **arguments);

// ---- shell_server.c

int shell_server_main(const char *run_dir);

// ---- shadow.c: taking the place of programs on the PATH

// Becomes the next program of this name on the PATH. Returns only if there is none.
int run_shadowed(const char *run_dir, const char *name, char *const *arguments);
int deepspeed_main(const char *run_dir, char **arguments);
int horovodrun_main(const char *run_dir, char **arguments);
