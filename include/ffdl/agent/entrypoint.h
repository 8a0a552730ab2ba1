// The image's ENTRYPOINT. The agent carries the program that records it, and reads what that wrote.
#pragma once

#include <ffdl/base.h>

bool entrypoint_install_recorder(const char *run_dir, struct error *error);
bool entrypoint_read(struct texts *words, const char *run_dir, bool has_args, struct error *error);
