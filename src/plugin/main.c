// kubectl-ffdl. Under the name kubectl_complete-ffdl, it completes a command line for the shell.
#include "commands.h"

#include <ffdl/plugin/download.h>
#include <ffdl/plugin/logs.h>
#include <ffdl/plugin/metrics.h>
#include <ffdl/plugin/output.h>
#include <ffdl/plugin/report.h>
#include <ffdl/plugin/stacks.h>
#include <ffdl/plugin/submit.h>
#include <ffdl/plugin/tensorboard.h>

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <string.h>

#define EXIT_USAGE 2

static const struct command *const commands[] = {
    &submit_command,  &rerun_command,    &logs_command,
    &shell_command,   &metrics_command,  &tensorboard_command,
    &stacks_command,  &download_command, &checkpoints_command,
    &results_command, &suspend_command,  &resume_command,
    &report_command,  &nodes_command,    &import_command,
    &ui_command,      &version_command,  NULL,
};

static int run(int count, char **words) {
    CLEANUP(invocation_clear) struct invocation invocation = {0};
    struct error error = {0};
    bool is_parsed = command_line_parse(&invocation, commands, count, words, &error);
    const struct command *command = invocation.command;
    if (is_parsed && (!command || flag_is_set(&invocation, "help"))) {
        help_print(stdout, commands, command);
        return 0;
    }
    if (!is_parsed || !command_line_check(&invocation, &error)) {
        notice("error: %s\nSee `kubectl ffdl %s%s--help`.", error.message, command ? command->name : "",
               command ? " " : "");
        return EXIT_USAGE;
    }
    if (command->run(&invocation, &error) && output_flush(&error))
        return invocation.exit_code;
    if (interrupting_signal())
        raise(interrupting_signal());
    if (error.code == EPIPE) // as after `| head`, which needs no message
        return 128 + SIGPIPE;
    notice("error: %s", error.message);
    return 1;
}

int main(int count, char **words) {
    setlocale(LC_CTYPE, "");
    signal(SIGPIPE, SIG_IGN); // so that a reader pod is removed even then
    log_set_level("error");
    if (count > 0 && text_starts_with(basename(words[0]), "kubectl_complete-"))
        completion_print(commands, count - 1, words + 1);
    else if (count > 1 && text_equal(words[1], "__complete"))
        completion_print(commands, count - 2, words + 2);
    else
        return run(count - 1, words + 1);
    return 0;
}
