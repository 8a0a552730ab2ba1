// What the files on trees share.
#pragma once

#include "failure.h"

#include <limits.h>

// Opens the folder that holds `path`, as O_PATH, and gives the last component: "." for the root itself.
int tree_open_parent(int root, const char *path, bool create, char name[NAME_MAX + 1], struct error *error);
bool tree_write_at(int descriptor, const void *data, size_t length, int64_t offset); // sets errno
// Claims a draft's space at once where the file system can, so that a full disk shows before the transfer.
bool tree_draft_reserve(struct tree_draft *draft, int64_t size, struct error *error);
// As tree_draft_commit, but fails with STORE_CONDITION_FAILED where the path is taken.
bool tree_draft_commit_new(struct tree_draft *draft, struct error *error);
// Checks that an open file has `size` bytes, or at least that many if it may grow. STORE_CHANGED otherwise.
bool tree_has_size(int descriptor, int64_t size, bool may_grow, struct stat *status, struct error *error);
bool tree_is_unchanged(int descriptor, const struct stat *before, struct error *error);
