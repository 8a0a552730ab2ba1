// What a job's checkpoints start from: checkpoint.from, or what a release without generations stored.
#pragma once

#include <ffdl/helper/checkpoints/local/host.h>

// As `seed` in a host, whose context is the storage.
bool seed_checkpoints(void *storage, struct checkpoints *checkpoints, int64_t attempt, struct texts *left_out,
                      struct error *error);
