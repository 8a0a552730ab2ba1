// The steps of a round that this folder has.
#pragma once

#include <ffdl/helper/results/bucket.h>
#include <ffdl/helper/results/round/scratch.h>

// Each enters what is there in the upload index, and marks it.
bool scan_results(struct round *round, struct error *error);
bool scan_workdir(struct round *round, struct error *error);
// What the link at `path` leads to in the scratch.
bool scan_linked(struct round *round, const char *path, const char *source, struct error *error);

// ---- earlier.c

#define EARLIER_FOLDER "earlier" // below a pod's own; then "<the attempt that replaced the file>/"

bool has_inherited_files(struct round *round, const char *path); // there, or beneath it
// Copies the object aside, before a file of `size` bytes that began without its content takes the name.
bool keep_earlier_version(struct round *round, const struct result_entry *entry, int64_t size,
                          struct error *error);

// ---- volume.c and duplicates.c

bool volume_prepare(struct round *round, struct error *error);
bool volume_store(struct round *round, struct error *error);
bool volume_drop_duplicates(struct round *round, struct error *error);
