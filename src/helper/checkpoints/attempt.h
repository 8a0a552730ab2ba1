// What the files of this folder share.
#pragma once

#include <ffdl/helper/checkpoints.h>
#include <ffdl/helper/checkpoints/backends.h>
#include <ffdl/helper/storage/session/paths.h>

void forget_attempt(struct checkpoints *self);
bool open_history(struct checkpoints *self, const struct checkpoints_host *host, struct error *error);
