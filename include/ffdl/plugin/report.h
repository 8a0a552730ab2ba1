// `report`: where the GPU hours of many jobs went.
#pragma once

#include <ffdl/plugin/command_line.h>

extern const struct command report_command;
