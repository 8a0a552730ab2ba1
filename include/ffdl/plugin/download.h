// `download`: a job's results, into a folder or a tar stream.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command download_command;
