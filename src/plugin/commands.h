// The commands that fit in one file. The others have a folder each.
#pragma once

#include <ffdl/plugin/cluster.h>

extern const struct command checkpoints_command, results_command, suspend_command, resume_command, ui_command,
    nodes_command, shell_command, version_command;

// Answers kubectl's question about the last of `words`, in Cobra's format.
void completion_print(const struct command *const *commands, int count, char **words);
