// Joins the checkpoints to the rest of the helper's storage.
#pragma once

#include "../storage_private.h"
#include "checkpoints.h"

struct checkpoints_host checkpoints_host_of(struct storage *storage);
bool is_superseded_on_volume(struct storage *storage, int64_t attempt); // where the pods share one
// As `seed` in a host, whose context is the storage.
bool seed_checkpoints(void *storage, struct checkpoints *checkpoints, int64_t attempt, struct texts *left_out,
                      struct error *error);
// legacy.c: the subfolders that `Latest` of format version 1 would not have restored, as paths below the
// results.
bool find_unfinished_folders(struct object_store *results, struct texts *folders, struct error *error);
// from.c
bool load_checkpoint_from(struct storage *storage, struct checkpoints *self, int64_t attempt,
                          struct error *error);
bool place_checkpoints(struct storage *storage, const struct source *from, const char *folder,
                       struct error *error);
