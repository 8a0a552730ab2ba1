// `submit` and `import`: resources from files and flags.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command submit_command, import_command;
