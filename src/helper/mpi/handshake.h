// How two helpers open a session of the remote shell. Each signs the other's nonce, so neither a stranger nor
// a recording of an earlier session gets a command run. Both functions block, for a few seconds at most.
//
//   caller: SHELL_HELLO, a nonce, its rank
//   callee: a nonce, and a signature of both nonces, both ranks and the roster
//   caller: the command's length, the command, and a signature of all of that
#pragma once

#include <ffdl/protocol/shell.h>

#define SHELL_HELLO "ffdl-shell-1"

struct shell_party {
    const struct signer *signer;
    const struct order *order;
    uint32_t rank; // of this learner, and its index among the order's peers
};

// A failure with the code EAGAIN came before the command was sent.
bool shell_handshake_call(int connection, const struct shell_party *party, uint32_t callee,
                          const char *command, struct error *error);
char *shell_handshake_answer(int connection, const struct shell_party *party,
                             struct error *error); // the command
