// What the files of this folder share.
#pragma once

#include <ffdl/helper/checkpoints/local/files.h>
#include <ffdl/helper/checkpoints/seed.h>
#include <ffdl/helper/inputs.h>

// legacy.c: the subfolders that `Latest` of format version 1 would not restore, below the results.
bool find_unfinished_folders(struct object_store *results, struct texts *folders, struct error *error);
// from.c
bool load_checkpoint_from(struct storage *storage, struct checkpoints *self, int64_t attempt,
                          struct error *error);
bool load_checkpoint_files(struct storage *storage, const struct source *from, const char *folder,
                           struct error *error);
