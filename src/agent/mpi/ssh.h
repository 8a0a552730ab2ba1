#pragma once

#include <ffdl/agent/mpi.h>
#include <ffdl/protocol/shell.h>

struct ssh_call {
    const char *host;
    char *command; // the caller frees it
    bool ignores_input;
};

// Takes OpenSSH's options, and ignores all but -n. False if no host is named.
bool ssh_read_arguments(struct ssh_call *call, char *const *arguments);
int ssh_play_frames(int connection, int output, int errors); // the command's exit code, or -1 if none came

// Becomes the next program of this name on the PATH. Returns only if there is none.
int run_shadowed(const char *run_dir, const char *name, char *const *arguments);
