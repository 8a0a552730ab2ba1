// The helper's part of the remote shell, in the learners of an MPI job. It runs on threads of its own.
#pragma once

#include <ffdl/helper/pod.h>

struct shell;

// Call it before any thread starts: it changes the umask.
struct shell *shell_start(const struct own_pod *pod, const struct signer *signer, int port,
                          const struct order *order, struct error *error);
void shell_follow(struct shell *shell, const struct order *order); // sessions are for its attempt, until STOP
