// What is run: its words or script, its variables and its working folder.
#pragma once

#include <ffdl/protocol/agent.h>

struct command {
    const char *run_dir;
    char *const *words; // or
    const char *script;
    bool follows_entrypoint; // the words are further arguments of the image's
};

// Starts it in a session of its own. On failure gives -1, and error->code is the exit code to report.
pid_t command_start(const struct command *command, const struct share_request *folders, int output,
                    struct error *error);

// Becomes the command, or with none a shell, with the latest attempt's variables and folder. Gives an exit
// code.
int command_enter(const char *run_dir, char *const *words);

bool command_put_mpi_on_path(const char *run_dir, struct error *error);
bool python_hooks_install(const char *run_dir, struct error *error);
