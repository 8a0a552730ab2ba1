// `submit`, `rerun` and `import`: resources from files, jobs and flags.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command submit_command, rerun_command, import_command;
