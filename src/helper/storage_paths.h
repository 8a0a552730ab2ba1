// Paths: opening them safely, and telling kinds and versions of files apart.
#pragma once

#include <ffdl/checkpoint.h>

#define NOTES_FOLDER ".ffdl" // below the results

// Follows no symlink in the absolute `path`, because training code can plant one that leads to the keys.
int open_folder_safely(const char *path, bool create, struct error *error);
bool is_readable(const struct tree_entry *entry); // sets errno
// The permission bits that the command gave `name` in `folder`, before they were widened for another user.
mode_t own_mode(int folder, const char *name, const struct stat *status);
bool is_draft(const char *name);
bool is_text_log(const char *path); // by its ending

uint64_t fingerprint_text(const char *text);
// Changes when the file is written or replaced, but not when its mode is.
uint64_t fingerprint_file(const struct stat *status);
