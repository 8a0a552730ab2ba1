// `tensorboard`: the user's own TensorBoard, on local copies of jobs' event files.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command tensorboard_command;
