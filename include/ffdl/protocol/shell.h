// The remote shell through which MPI starts its processes, so that images need no sshd. It needs libc alone.
//
//   mpirun ─► `ssh` (the agent) ─► its helper ══ TCP ══► the peer's helper ─► the agent's shell server ─► sh
//
// The helpers prove to each other that they belong to the attempt, and then hand their ends of the connection
// to the two agents. So no key reaches training code, and a helper may restart in mid-session.
#pragma once

#include <ffdl/protocol/order.h>

#include <string.h>
#include <sys/socket.h>

#define SHELL_COMMAND_LIMIT (128 * KIB - 1) // the kernel's, for one argument
#define SHELL_HOST_LIMIT 255
#define SHELL_EXIT_FAILED 255      // as ssh
#define SHELL_PATIENCE SECONDS(30) // for a helper or a shell server that is not there yet

// In RUN_DIR. Both sockets are SOCK_SEQPACKET.
#define SHELL_PROGRAMS_NAME "mpi"               // a folder, first on the PATH: `ssh` and `horovodrun`
#define SHELL_CALLS_NAME "shell-calls.sock"     // the helper's: takes "HOST\0COMMAND", and gives a verdict
#define SHELL_SERVER_NAME "shell-server.sock"   // the agent's: takes a command, with its connection
#define SHELL_HOSTFILE_VARIABLE "FFDL_HOSTFILE" // with lines of "ADDRESS slots=N"
#define SHELL_SLOTS_VARIABLE "FFDL_SLOTS"       // in all

// The first byte of the helper's reply.
enum shell_verdict {
    SHELL_CONNECTED = 'C',    // the connection comes with it
    SHELL_FOREIGN_HOST = 'F', // no learner of this job
    SHELL_FAILED = 'E',       // a message follows
};

// In a session the caller sends its standard input as it is. It gets frames: a kind, a length in two bytes
// with the high one first, and that many bytes.
enum shell_frame { SHELL_FRAME_STDOUT = 1, SHELL_FRAME_STDERR, SHELL_FRAME_EXIT };
#define SHELL_FRAME_HEADER 3
#define SHELL_FRAME_LIMIT UINT16_MAX

static inline void shell_frame_append(struct buffer *frames, enum shell_frame kind, const void *data,
                                      uint16_t length) {
    buffer_append(frames, (uint8_t[]){kind, length >> 8, length & 0xFF}, SHELL_FRAME_HEADER);
    buffer_append(frames, data, length);
}

// A session that consists of a message and a failure.
static inline void shell_refusal_append(struct buffer *frames, const char *why) {
    autofree char *line = text_format("ffdl: %.2000s\n", why);
    shell_frame_append(frames, SHELL_FRAME_STDERR, line, (uint16_t)strlen(line));
    shell_frame_append(frames, SHELL_FRAME_EXIT, (uint8_t[]){SHELL_EXIT_FAILED}, 1);
}
