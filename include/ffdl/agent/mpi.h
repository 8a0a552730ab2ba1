// The agent's part of the remote shell, and the launchers whose place it takes on the PATH. Each is a process
// of its own, and returns its exit code.
#pragma once

#include <ffdl/base.h>

int ssh_main(const char *run_dir, char **arguments);
int shell_server_main(const char *run_dir);
int deepspeed_main(const char *run_dir, char **arguments);
int horovodrun_main(const char *run_dir, char **arguments);
