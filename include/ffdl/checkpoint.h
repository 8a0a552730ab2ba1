// Reads a job's generations in a store; docs/formats.md has the layout.
#pragma once

#include <ffdl/checkpoint/generations.h>

#define CHECKPOINTS_FOLDER "checkpoints" // below the results
#define COMMITS_FOLDER ".ffdl/commits/"  // the last key there is the record that holds
#define COMMIT_SIZE_LIMIT (64 * KIB)

// Leaves it empty, with no version, if the store has none.
bool commit_read(struct object_store *results, struct commit *empty_commit, struct error *error);

// A file, folder or link of a generation, under its plain name.
struct generation_file {
    const char *path; // below the results
    mode_t mode;      // with the kind
    int64_t size;
    int64_t modified;
    const char *link; // a symlink's target
    const char *key;  // of a file's bytes
};

// In the order of their paths. Not for a volume, whose generations are folders.
bool generation_visit(struct object_store *results, const struct generation *generation,
                      bool (*visit)(void *context, const struct generation_file *file, struct error *error),
                      void *context, struct error *error);
