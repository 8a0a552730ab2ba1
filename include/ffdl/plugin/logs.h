// `logs`: a job's output, live or stored.
#pragma once

#include <ffdl/plugin/cluster.h>

extern const struct command logs_command;

// As `logs --follow`, with the flags of any command. Leaves the job as it ended.
bool logs_follow(struct cluster *cluster, const struct invocation *invocation, struct job *job,
                 struct error *error);
