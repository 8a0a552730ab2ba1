// `metrics`: a job's series, as a table, a plot or a document.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command metrics_command;
