// The first process of a learner's container. It runs in any image, so it is static, and must never look up a
// host or a user: glibc would load libraries for that.
#include "install.h"
#include "supervisor.h"

#include <ffdl/agent/mpi.h>
#include <ffdl/agent/pipelines.h>

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Runs a TrainingJob's command, each time that the pod's helper says so.\n"
    "\n"
    "Usage:\n"
    "  ffdl-agent install DIR        copy this program to DIR/bin\n"
    "  ffdl-agent run -- COMMAND...  run a command\n"
    "  ffdl-agent entrypoint -- ARG...  run the image's ENTRYPOINT\n"
    "  ffdl-agent script TEXT        run a script: by its #! line, bash -e or sh -e\n"
    "  ffdl-agent enter [COMMAND...] become a shell or command, with the attempt's variables and folder\n"
    "  ffdl-agent shell-server       run the commands of an MPI job's other learners\n"
    "  ffdl-agent exec PROGRAM...    become the helper, with SIGTERM held until it can be handled\n"
    "  ffdl-agent cut-short CODE     whether a pipeline's stage ended so because its reader left\n"
    "  ffdl-agent --version\n"
    "\n"
    "Under the names ssh, horovodrun and deepspeed, it points those programs at the job's learners.\n"
    "\n"
    "Variables:\n"
    "  FFDL_GRACE_SECONDS  from SIGTERM to SIGKILL (default 30)\n"
    "  " AGENT_RUN_DIR_VARIABLE "        shared with the helper (default " RUN_DIR ")\n"
    "  " AGENT_SHM_DIR_VARIABLE "        emptied between attempts (default none)\n"
    "  MODEL_DIR           where the command starts\n";

// A container's first process loses a signal that it neither handles nor blocks, and the kubelet sends only
// one. The helper spends its first moments loading libraries, and they are long under a CPU limit.
static int exec_holding_sigterm(char **words) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    execv(words[0], words);
    fprintf(stderr, "ffdl-agent: cannot run %s: %s\n", words[0], strerror(errno));
    return EXIT_CANNOT_RUN;
}

int main(int count, char **arguments) {
    mallopt(M_ARENA_MAX, 1);
    const char *verb = count > 1 ? arguments[1] : "";
    struct command command = {.run_dir = text_or(getenv(AGENT_RUN_DIR_VARIABLE), RUN_DIR)};
    const char *name = count > 0 ? basename(arguments[0]) : "";
    if (text_equal(name, "ssh"))
        return ssh_main(command.run_dir, arguments);
    if (text_equal(name, "deepspeed"))
        return deepspeed_main(command.run_dir, arguments);
    if (text_equal(name, "horovodrun"))
        return horovodrun_main(command.run_dir, arguments);
    if (text_equal(verb, "shell-server"))
        return shell_server_main(command.run_dir);
    if (text_equal(verb, "enter"))
        return command_enter(command.run_dir, arguments + 2);
    if (text_equal(verb, "cut-short") && count == 3)
        return !was_stage_cut_short(arguments[2]);
    if (text_equal(verb, "exec") && count > 2)
        return exec_holding_sigterm(arguments + 2);
    if (text_equal(verb, "--help") || text_equal(verb, "--version"))
        return fputs(text_equal(verb, "--help") ? usage : "ffdl-agent " FFDL_VERSION "\n", stdout) < 0;
    command.follows_entrypoint = text_equal(verb, "entrypoint");
    if ((command.follows_entrypoint ? count > 2 : text_equal(verb, "run") && count > 3) &&
        text_equal(arguments[2], "--")) {
        command.words = arguments + 3;
    } else if (text_equal(verb, "script") && count == 3) {
        command.script = arguments[2];
    } else if (!text_equal(verb, "install") || count != 3) {
        fputs(usage, stderr);
        return 2;
    }
    struct error error;
    if (text_equal(verb, "install") ? install(arguments[2], &error) : supervise(&command, &error))
        return 0;
    fprintf(stderr, "ffdl-agent: %s\n", error.message);
    return 1;
}
