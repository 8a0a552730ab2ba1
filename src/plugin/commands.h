#pragma once

#include "cluster.h"

extern const struct command submit_command, logs_command, metrics_command, download_command,
    checkpoints_command, suspend_command, resume_command, import_command, ui_command, version_command;

// As `logs --follow`, with the flags of any command. Leaves the job as it ended.
bool logs_follow(struct cluster *cluster, const struct invocation *invocation, struct job *job,
                 struct error *error);
