// The parts of the agent. The main thread takes signals and orders, and leaves to other threads whatever
// touches the results or the container's output, so that a stuck disk never delays a stop.
#pragma once

#include "tail.h"

#include <ffdl/base/core/ignore.h>
#include <ffdl/protocol/agent.h>

#include <pthread.h>
#include <stdatomic.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

// ---- command.c: what is run

struct command {
    const char *run_dir;
    char *const *words; // or
    const char *script;
    bool follows_entrypoint; // the words are further arguments of the image's
};

// Starts it in a session of its own. On failure gives -1, and error->code is the exit code to report.
pid_t command_start(const struct command *command, const struct share_request *folders, int output,
                    struct error *error);

bool command_put_mpi_on_path(const char *run_dir, struct error *error);
char *find_program(const char *name, const char *skipped_folder); // on the PATH, or in a usual place; or NULL
char *find_shell(void);

// ---- environment.c

#define WORD_LIMIT (128 * KIB) // the kernel's, for one argument or variable

bool environment_build(struct texts *environment, const char *run_dir, struct error *error);
// As Kubernetes does: $(NAME) becomes its value if it has one, and with `unescapes`, $$ becomes $.
char *references_replace(const char *text, const struct texts *environment, bool unescapes);

// ---- entrypoint/

bool entrypoint_install_recorder(const char *run_dir, struct error *error);
bool entrypoint_read(struct texts *words, const char *run_dir, bool has_args, struct error *error);

// ---- exclusion.c

struct exclusion {
    struct ignore_rules rules;
    bool is_own; // the job's, rather than the default
};

struct exclusion exclusion_read(const char *job_dir);
// `name` is its path within the working folder.
bool is_excluded_from_work_dir(const struct exclusion *exclusion, const char *path, const char *name,
                               bool is_folder);
void exclusion_free(struct exclusion *exclusion);

// ---- script.c

char *script_clean(const char *text);                            // no BOM, no CRLF, no blank lines before #!
void script_interpreter(struct texts *words, const char *clean); // from the #! line, if there is one

// ---- container.c

void container_raise_limits(void);
bool container_is_denied_gpus(void);

// ---- python_hooks.c

#define PYTHON_PATH "PYTHONPATH="

bool python_hooks_install(const char *run_dir, struct error *error);
// Takes the hooks' folder and the container's own PYTHONPATH. Either may be NULL.
void python_add_paths(struct texts *environment, const char *hooks, const char *own);

// ---- oom.c

int64_t oom_kill_count(void); // in this container so far; 0 if the kernel does not say

// ---- shared_memory.c

void shared_memory_empty(void);

// ---- log_file.c: the copy of the output that is kept with the results

struct log_file {
    char *folder;
    int descriptor;
    int64_t lost_bytes; // since the last write that worked
    bool is_mid_line;
};

bool log_file_append(struct log_file *log, const char *data, size_t length, struct error *error);
bool log_file_append_line(struct log_file *log, const char *line, struct error *error);
bool log_file_close(struct log_file *log, struct error *error);

// ---- relay.c: one attempt's output, on a thread

struct relay;

// Gives the one pipe for the command's stdout and stderr, which keeps their order, and makes the container's
// log the same as the stored one. Counts up `wake`, an eventfd, when it has news.
struct relay *relay_start(int64_t attempt, const char *log_dir, int wake, int *output, struct error *error);
void relay_finish(struct relay *relay,
                  const char *how_it_ended); // it takes what has been written, and no more
bool relay_is_done(const struct relay *relay);
// Fills in the output's part of the status. Returns whether there has been news since the last call.
bool relay_describe(struct relay *relay, struct agent_status *status);
void relay_free(struct relay *relay); // once it is done
void relay_announce_death(int64_t attempt);

// ---- share.c: opening the results to the helper, on a thread

struct share {
    struct share_request request;
    int wake;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_done;
    struct error fault;
};

struct share *share_start(const struct share_request *request, int wake);
void share_free(struct share *share); // once it is done
struct stat;
void share_path(const char *path, const struct stat *found, mode_t access, int64_t helper_uid);
void share_scratch(const struct share_request *request);
void share_tree(const char *path,
                int64_t helper_uid); // lets that user read every file, and write in every folder
bool can_override_modes(void);

// ---- files/: what the helper asks about the checkpoint folders, on a thread

bool files_serve(const char *run_dir, struct error *error); // call it before any other thread starts
bool link_work_dir(const struct share_request *request, struct error *error);
// For a job with WORK_DIR_VARIABLE, before and after each attempt. The first gives the folder.
const char *own_folder_prepare(const char *folder, const struct share_request *request, struct error *error);
bool own_folder_hand_over(const struct share_request *request, struct error *error);

// ---- link.c: the socket to the helper, and the record that outlasts this process

struct link {
    const char *run_dir;
    int socket; // or -1
    int record;
    int failed_connections;
    bool is_status_owed;
};

// Gives the status that an earlier agent in this pod left, or a new one.
bool link_open(struct link *link, const char *run_dir, struct agent_status *status, struct error *error);
bool link_record(struct link *link, const struct agent_status *status, bool durably);
void link_receive(struct link *link, struct agent_order *order);      // connects if need be; keeps the newest
void link_send(struct link *link, const struct agent_status *status); // if it is owed
int link_retry_delay(const struct link *link);

// ---- supervisor.c and install.c: the two things that the program does

bool supervise(const struct command *command, struct error *error);
bool install(const char *folder, struct error *error);
bool has_installed_hosts(const char *folder); // as this container's /etc/hosts
