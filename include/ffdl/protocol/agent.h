// What the agent and the helper of one pod agree on. It needs libc alone.
//
// The helper listens on a SOCK_SEQPACKET socket and the agent connects. Each sends its whole
// state when they meet and whenever it changes, so either may restart at any moment and nothing is missed.
// Both come from one image and run on one machine, so a message is simply the struct.
#pragma once

#include <ffdl/protocol/pod.h>
#include <ffdl/protocol/report.h>

#include <stdlib.h>

#define AGENT_PROTOCOL_VERSION 0x66666416 // changes with the layout of either struct
#define AGENT_PATH_SIZE 1024
#define AGENT_MESSAGE_SIZE 1024
#define CHECKPOINT_PATH_LIMIT 16
#define LINKED_PATHS_FOLDER "learner-1/workdir" // below the results, where checkpoint.paths lie

// These lie in RUN_DIR itself: a mount point is the one folder that training code cannot swap for a symlink.
#define AGENT_SOCKET_NAME "helper.sock"
#define AGENT_RECORD_NAME "agent.record"     // the latest agent_status; write-locked while an agent lives
#define AGENT_ENVIRONMENT_NAME "environment" // from the helper: "NAME=value", each ended by a NUL
#define AGENT_ENVIRONMENT_LIMIT (2 * MIB)
#define PYTHON_HOOKS_NAME "python"            // a folder, for PYTHONPATH
#define LAUNCHER_USED_NAME "launcher-used"    // its hooks make this file
#define STOP_MARK_NAME "stopping-"            // and the attempt: a folder that tells them of a stop
#define AGENT_LOG_NAME "training-log.txt"     // in $LOG_DIR
#define AGENT_SHM_DIR_VARIABLE "FFDL_SHM_DIR" // emptied between attempts
#define AGENT_RUN_DIR_VARIABLE "FFDL_RUN_DIR" // in place of RUN_DIR, for an agent outside a pod

enum agent_action { AGENT_WAIT, AGENT_RUN, AGENT_STOP, AGENT_KILL }; // the last: with no time to save

// Every learner of an MPI job serves the remote shell, and only the leader also runs the command.
enum mpi_part { MPI_PART_NONE, MPI_PART_LEADER, MPI_PART_WORKER };

// The learner's user owns the results, so only the agent can open them to a helper of another user.
struct share_request {
    int64_t serial; // a new value asks again; 0 asks nothing
    int64_t helper_uid;
    bool make_folders; // also make the three folders, and check that they can be written
    bool is_uploaded;  // the helper reads every file and writes in every folder
    bool is_seeded;    // the helper writes in the checkpoint folder
    char result_dir[AGENT_PATH_SIZE];
    char log_dir[AGENT_PATH_SIZE];
    char job_dir[AGENT_PATH_SIZE]; // if given, the helper stores parts of it once the command has ended
    bool has_ended;                // the agent fills this in

    bool links_work_dir; // to <result_dir>/LINKED_PATHS_FOLDER, which begins as its copy
    char work_dir[AGENT_PATH_SIZE];
    char paths[CHECKPOINT_PATH_LIMIT][AGENT_PATH_SIZE]; // in it, for checkpoint.from; "" ends them
    bool swaps_logs; // the helper may put another rank's in place of those in the working folder
};

struct agent_order {
    int64_t version;
    int64_t attempt;
    int64_t action;
    struct share_request share;
    int64_t mpi_part;
    int64_t learner, learners; // for the log, in a pod that takes ranks; otherwise 0
};

enum agent_phase {
    AGENT_IDLE,
    AGENT_RUNNING,
    AGENT_ENDED,   // and every process of the attempt is gone, or among the survivors
    AGENT_SKIPPED, // stopped before it started, so it never will
};

// Training code can forge this, so it has no type in which some values are invalid.
struct agent_status {
    int64_t version;
    int64_t attempt;
    int64_t phase;
    int64_t quiet_for;

    // As in struct ending.
    int64_t end_time;
    int64_t exit_code;
    int64_t signal;
    int64_t after_stop;
    int64_t container_died;
    int64_t out_of_memory;
    int64_t process_killed;
    int64_t only_by_stop;
    char log_tail[LOG_TAIL_LIMIT + 1];
    char errors[ERRORS_LIMIT + 1];          // after a success, an exception that the output ends with
    char survivors[AGENT_MESSAGE_SIZE / 2]; // names what SIGKILL has not ended; then no attempt follows
    int64_t has_lost_gpus;

    int64_t is_output_stuck; // then log_fault says where; otherwise it says why the log lacks output
    char log_fault[AGENT_MESSAGE_SIZE];

    int64_t shared; // the serial of the last request that is done; after an ending, the log is complete too
    char share_fault[AGENT_MESSAGE_SIZE];
    int64_t has_our_hosts; // its /etc/hosts was then HOSTS_FILE_NAME

    int64_t overrides_modes; // it has CAP_DAC_OVERRIDE, so the command can use files whatever their modes
};

// Whether `length` bytes that were read into `status` are one. Ends its texts.
static inline bool agent_status_accept(struct agent_status *status, ssize_t length) {
    status->log_tail[sizeof status->log_tail - 1] = '\0';
    status->errors[sizeof status->errors - 1] = '\0';
    status->survivors[sizeof status->survivors - 1] = '\0';
    status->log_fault[sizeof status->log_fault - 1] = '\0';
    status->share_fault[sizeof status->share_fault - 1] = '\0';
    return length == (ssize_t)sizeof *status && status->version == AGENT_PROTOCOL_VERSION;
}

// How long a killed process may show no sign of life. The helper's bounds on the agent are multiples of it.
static inline int64_t stuck_patience(void) {
    int64_t seconds;
    bool is_set = text_to_integer(getenv("FFDL_STUCK_SECONDS"), &seconds) && seconds > 0;
    return SECONDS(is_set ? LESSER(seconds, INT32_MAX) : 30);
}

// ---- Sockets within a pod, of the type SOCK_SEQPACKET with `flags`. -1 is a failure.

// Any user may connect. It changes the umask for a moment, so call it before a thread may make a file.
int listen_in_folder(const char *folder, const char *name, int flags, struct error *error);
int connect_in_folder(const char *folder, const char *name, int flags);
bool send_with_descriptor(int socket, const void *data, size_t length, int descriptor);
ssize_t receive_with_descriptor(int socket, void *data, size_t size,
                                int *descriptor); // -1 there if none came
bool write_patiently(int descriptor, const void *data,
                     size_t length); // also where another has made it non-blocking
