// `mode: Mount`: a bucket that s3fs mounts, in place of a copy.
#pragma once

#include <ffdl/helper/storage/session.h>

bool mount_check_settings(const struct source *from, struct error *error);
bool mount_await(struct storage *storage, const struct input *input, struct error *error);

// Mode "mount": the whole program, with its own signal handling. Holds the mounts until SIGTERM, and then
// until `is_command_running` (may be NULL) says no. Returns the exit code.
int storage_hold_mounts(const struct helper_setup *setup, bool (*is_command_running)(void));
